/* The names of `allow` that this host calls for, and the host's settings that defeat one. */
#include "lib/spec/allow.h"
#include <fcntl.h>
#include <sys/stat.h>

#include "cli/check/parts.h"
#include "lib/base/fd.h"
#include "lib/base/proc.h"

/* The host is looked at once, for all accounts. */
static struct {
	bool known, kerberos, keyring;
	const char *slurm_conf; /* NULL without Slurm */
	bool limits_follow, jobs_bounded;
} host;

struct value {
	char text[256];
};

/* The first value of `key` in a file of `key = value` lines; empty if there is none. */
static struct value value_in(const char *path, const char *key)
{
	AUTO_FCLOSE FILE *file = fd_open_stream(AT_FDCWD, path);
	struct value value = { "" };
	AUTO_FREE char *line = NULL;

	for (size_t size = 0; file && !value.text[0] && getline(&line, &size, file) > 0;) {
		char *rest, *name = strtok_r(line, " \t=\n", &rest), *word;

		if (name && strcasecmp(name, key) == 0 && (word = strtok_r(NULL, " \t=\n#", &rest)))
			text_format(value.text, sizeof(value.text), "%s", word);
	}
	return value;
}

static bool has_value(const char *path, const char *key, const char *part)
{
	return strcasestr(value_in(path, key).text, part);
}

static void look_at_slurm(const char *conf)
{
	char cgroup_conf[PATH_MAX];

	text_format(cgroup_conf, sizeof(cgroup_conf), "%.*scgroup.conf",
		    (int)(basename(conf) - conf), conf);
	host.slurm_conf = conf;
	/* Without either key, Slurm copies every limit. */
	if (value_in(conf, "PropagateResourceLimitsExcept").text[0])
		host.limits_follow = !has_value(conf, "PropagateResourceLimitsExcept", "NPROC") &&
				     !has_value(conf, "PropagateResourceLimitsExcept", "ALL");
	else
		host.limits_follow = !value_in(conf, "PropagateResourceLimits").text[0] ||
				     has_value(conf, "PropagateResourceLimits", "NPROC") ||
				     has_value(conf, "PropagateResourceLimits", "ALL");
	host.jobs_bounded = has_value(conf, "SelectTypeParameters", "Memory") &&
			    (has_value(conf, "JobAcctGatherParams", "OverMemoryKill") ||
			     (has_value(conf, "TaskPlugin", "cgroup") &&
			      has_value(cgroup_conf, "ConstrainRAMSpace", "yes")));
}

static void look_at_host(void)
{
	/* The second is that of a client which gets its configuration from the controller. */
	static const char *const slurm[] = { "/etc/slurm/slurm.conf",
					     "/run/slurm/conf/slurm.conf" };
	struct value realm = value_in("/etc/krb5.conf", "default_realm");

	host.known = true;
	/* Debian's package names MIT's realm until it is given another. */
	host.kerberos = (realm.text[0] && strcmp(realm.text, "ATHENA.MIT.EDU") != 0) ||
			access("/etc/krb5.keytab", F_OK) == 0 ||
			value_in("/etc/sssd/sssd.conf", "krb5_realm").text[0];
	host.keyring = has_value("/etc/krb5.conf", "default_ccache_name", "KEYRING:");
	for (size_t i = 0; i < ARRAY_SIZE(slurm) && !host.slurm_conf; i++)
		if (access(slurm[i], F_OK) == 0)
			look_at_slurm(slurm[i]);
}

/* An exam is meant to go without. */
static void check_lacking(struct check *check, const struct spec *spec, enum allow_id id,
			  const char *service)
{
	if (!spec_allows(spec, id) && !admission_is_sealed(spec))
		finding_fix(
			add_warning(check,
				    "this host uses %s, and the policy does not let an account %s",
				    service, allow_table[id].lets),
			"add \"%s\" to allow", allow_table[id].name);
}

static void check_slurm(struct check *check, const struct spec *spec)
{
	if (spec_has_allow_list(spec) && !spec_allows(spec, ALLOW_SLURM) &&
	    !check_setting_holds(spec, SET_FS_WRITABLE, "/run/munge")) {
		check_lacking(check, spec, ALLOW_SLURM, "Slurm");
		return;
	}
	if (host.limits_follow)
		finding_fix(add_warning(check, "Slurm copies the sandbox's rlimits into each job, "
					       "max_tasks among them"),
			    "set PropagateResourceLimits=NONE in %s", host.slurm_conf);
	if (host.jobs_bounded)
		add_ok(check,
		       "Slurm's jobs run unconfined, within the memory that Slurm gives them");
	else
		finding_fix(add_warning(check,
					"Slurm's jobs run unconfined, outside the walls and the "
					"budget, and Slurm does not bound their memory either"),
			    "in %s, set SelectType=select/cons_tres, "
			    "SelectTypeParameters=CR_Core_Memory, DefMemPerNode and MaxMemPerNode, "
			    "and enforce them with JobAcctGatherType=jobacct_gather/linux and "
			    "JobAcctGatherParams=OverMemoryKill, or with task/cgroup; to keep the "
			    "walls, take \"slurm\" out of allow",
			    host.slurm_conf);
	if (spec_number(spec, SET_NETWORK) != NETWORK_HOST)
		finding_fix(add_warning(check, "%s: srun needs the nodes to connect back to it",
					check_source(spec, SET_NETWORK)),
			    "set network = \"host\" for the accounts that use Slurm");
}

static void check_kvm(struct check *check, const struct spec *spec)
{
	const char *source = check_source(spec, SET_ALLOW);
	struct stat node;
	int shift = 0;

	if (stat("/dev/kvm", &node) < 0) {
		add_warning(check, "%s: allow has kvm, but this host has no /dev/kvm", source);
		return;
	}
	for (size_t i = 0; i < spec->account.group_count; i++)
		shift = spec->account.groups[i] == node.st_gid ? 3 : shift;
	shift = node.st_uid == spec->account.uid ? 6 : shift;
	if (spec->account.name && (node.st_mode >> shift & 6) != 6)
		finding_fix(add_warning(check,
					"%s: allow has kvm, but the mode of /dev/kvm keeps "
					"the account out",
					source),
			    "give /dev/kvm the mode 660, and a group that the accounts are in");
}

void check_allow(struct check *check, const struct spec *spec)
{
	const char *source = check_source(spec, SET_ALLOW);

	if (!spec_number(spec, SET_ENFORCE))
		return;
	if (!host.known)
		look_at_host();
	if (host.kerberos &&
	    (host.keyring || spec_has_allow_list(spec) || spec_limited(spec, SET_PRIVATE_TMP)))
		check_lacking(check, spec, ALLOW_KERBEROS, "Kerberos");
	if (host.slurm_conf)
		check_slurm(check, spec);
	if (spec_allows(spec, ALLOW_KVM))
		check_kvm(check, spec);
	if (spec_allows(spec, ALLOW_PERF) && proc_sysctl("kernel/perf_event_paranoid") > 2)
		finding_fix(add_warning(check,
					"%s: allow has perf, but the kernel lets only root "
					"profile",
					source),
			    "set the sysctl kernel.perf_event_paranoid to 2");
	/* Each of these keeps something for the account outside the sandbox. */
	for (enum allow_id id = ALLOW_KERBEROS; id <= ALLOW_PRINTING; id++)
		if (spec_allows(spec, id) && admission_is_sealed(spec))
			finding_fix(add_warning(check,
						"%s: through \"%s\", notes can pass into "
						"and out of an exam",
						source, allow_table[id].name),
				    "take it out of allow in the final rule");
}
