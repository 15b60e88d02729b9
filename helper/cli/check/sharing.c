/* Whether the host can share itself as the policy says, and whether the policy leaves it room. */
#include <fnmatch.h>
#include <glob.h>
#include <inttypes.h>

#include "cli/check/parts.h"
#include "launch/cgroup/sharing.h"
#include "launch/cgroup/systemd.h"
#include "launch/cgroup/tree.h"
#include "lib/base/text.h"

/* Accounts seldom all fill their caps at once, so some excess is only good sense. */
#define TOLERATED_EXCESS 2

static void check_lack(struct check *check, const struct spec *spec, enum setting_id id,
		       const char *source)
{
	const char *lack = share_lack_for(spec, id);
	bool dropped = spec_best_effort(spec, id);

	if (!lack)
		return;
	finding_fix(add_finding(check, dropped ? LEVEL_WARNING : LEVEL_PROBLEM,
				"%s: this host cannot enforce %s (%s), so %s", source,
				setting_name(id), lack,
				dropped ? "best_effort drops it" : "logins are refused"),
		    "%s%s",
		    share_lack(id) ? "boot with cgroup v2 and its controllers"
				   : "set cgroup = \"auto\"",
		    dropped ? "" : "; or name the setting in best_effort");
}

static bool is_pooled(const struct spec *spec)
{
	return spec->pool.name && share_is_asked(spec, SET_POOL) && !share_lack_for(spec, SET_POOL);
}

static void check_lacks(struct check *check, const struct spec *spec)
{
	for (enum setting_id id = 0; id < SET_COUNT; id++) {
		if (share_is_asked(spec, id))
			check_lack(check, spec, id, check_source(spec, id));
		else if (is_pooled(spec) && spec->pool.of[id] != SETTING_OFF)
			check_lack(check, spec, id, check_source(spec, SET_POOL));
	}
}

/* The kernel shares the CPU among cgroups, or else sessions, and only then reads nice values. */
static void check_nice(struct check *check, const struct spec *spec)
{
	if (!spec_limited(spec, SET_NICE) || spec_number(spec, SET_NICE) == 0 ||
	    share_is_asked(spec, SET_WEIGHT))
		return;
	if (cgroup_has_controller("cpu") ||
	    cgroup_value(AT_FDCWD, "/proc/sys/kernel/sched_autogroup_enabled", "") == 1)
		finding_fix(
			add_note(check,
				 "%s: nice has no effect between accounts, since this kernel first "
				 "gives each %s an equal share of the CPU",
				 check_source(spec, SET_NICE),
				 cgroup_has_controller("cpu") ? "cgroup" : "session (autogroup)"),
			"to make an account yield to others, give it a weight below 100%s",
			share_lack(SET_WEIGHT) ? ", which needs cgroup v2" : "");
}

/* One account's slice stands for all: systemd gives each a third of the host's tasks. */
static int64_t tasks_of_a_slice(void)
{
	int64_t most = SETTING_OFF;
	glob_t found;

	if (glob(CGROUP_ROOT "/user.slice/user-*.slice/pids.max", 0, NULL, &found) == 0)
		most = cgroup_value(AT_FDCWD, found.gl_pathv[0], "");
	globfree(&found);
	return most;
}

static void check_tasks(struct check *check, const struct spec *spec)
{
	int64_t most;

	if (!spec_limited(spec, SET_MAX_TASKS) || is_pooled(spec))
		return;
	most = tasks_of_a_slice();
	if (most != SETTING_OFF && most < spec_number(spec, SET_MAX_TASKS))
		finding_fix(add_warning(check,
					"%s: max_tasks is never reached: systemd stops an "
					"account's slice at %" PRId64 " tasks",
					check_source(spec, SET_MAX_TASKS), most),
			    "lower it, or raise TasksMax= in /etc/systemd/system/user-.slice.d");
}

/* Not /usr/lib, which has the distribution's defaults. */
#define SITE_FOLDERS "/{etc,run}/systemd/system{,.control}"
/* Where systemd writes down the caps that we ask for. */
#define OUR_FOLDER "/run/systemd/system.control/"

/* Patterns for the keys that a pool's slice gets from us, and for all that are limits. */
#define CAPS "Memory?(Swap)Max|CPUQuota|TasksMax|IO*BandwidthMax"
#define POOL_KEYS "@(" CAPS "|*Weight)"
#define LIMIT_KEYS "@(" CAPS "|Memory@(High|Limit)|IO*IOPSMax|Allowed*|*Deny|Device*|Restrict*)"

/* `pool` is the pool's name if the unit is its slice, and otherwise NULL. */
static void judge_line(struct check *check, const char *unit, const char *pool, const char *file,
		       const char *line)
{
	char name[32], value[128] = "";

	if (sscanf(line, " %31[A-Za-z] = %127[^\n]", name, value) < 1)
		return;
	if (pool && fnmatch(POOL_KEYS, name, FNM_EXTMATCH) == 0 && !text_starts(file, OUR_FOLDER))
		finding_fix(add_warning(check,
					"%s sets %s=%s on the pool %s, so that cap can change at "
					"each login and `systemctl daemon-reload`",
					file, name, value, pool),
			    "run `systemctl revert %s`, then `sandlock reload`; a pool's caps "
			    "belong in the policy",
			    unit);
	if (!pool && fnmatch(LIMIT_KEYS, name, FNM_EXTMATCH) == 0 && value[0] &&
	    !text_starts(value, "infinity"))
		finding_fix(add_warning(check,
					"pool takes the account out of %s, where %s sets %s=%s",
					unit, file, name, value),
			    "put the limit in the policy; remove that line unless accounts outside "
			    "the pool need it");
}

static void judge_unit(struct check *check, const char *unit, const char *pool)
{
	AUTO_FREE char *line = NULL;
	char pattern[PATH_MAX];
	glob_t found = { 0 };
	size_t size = 0;

	/* A pool's caps are drop-ins, and so always win over its unit file. */
	text_format(pattern, sizeof(pattern), SITE_FOLDERS "/%s%s", unit,
		    pool ? ".d/*.conf" : "{,.d/*.conf}");
	if (glob(pattern, GLOB_BRACE, NULL, &found) != 0)
		return;
	for (size_t i = 0; i < found.gl_pathc; i++) {
		AUTO_FCLOSE FILE *file = fopen(found.gl_pathv[i], "re");

		while (file && getline(&line, &size, file) >= 0)
			judge_line(check, unit, pool, found.gl_pathv[i], line);
	}
	globfree(&found);
}

/* Limits that the site has set on systemd's slices, where they meet a pool. */
static void check_slices(struct check *check, const struct spec *spec)
{
	struct cgroup_id id = { .uid = spec->account.uid };

	judge_unit(check, "user.slice", NULL);
	judge_unit(check, "user-.slice", NULL);
	if (check->report.account)
		judge_unit(check, cgroup_slice_name(&id).text, NULL);
	text_format(id.pool, sizeof(id.pool), "%s", spec->pool.name);
	judge_unit(check, cgroup_slice_name(&id).text, id.pool);
}

void check_sharing(struct check *check, const struct spec *spec)
{
	check_lacks(check, spec);
	check_nice(check, spec);
	check_tasks(check, spec);
	if (is_pooled(spec) && systemd_is_running())
		check_slices(check, spec);
	if (!check->report.account || !spec_limited(spec, SET_MAX_MEMORY) ||
	    (is_pooled(spec) && spec->pool.of[SET_MAX_MEMORY] != SETTING_OFF))
		return;
	check->unpooled.accounts++;
	check->unpooled.memory += (double)spec_number(spec, SET_MAX_MEMORY);
}

void check_overcommit(struct check *check)
{
	int64_t ram = (int64_t)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);

	if (check->unpooled.accounts < 2 ||
	    check->unpooled.memory <= TOLERATED_EXCESS * (double)ram)
		return;
	finding_fix(
		add_warning(check,
			    "the max_memory of %zu accounts adds up to %s, this host has %s, and "
			    "no pool bounds them",
			    check->unpooled.accounts,
			    text_size((int64_t)MIN(check->unpooled.memory, 0x1p62)).text,
			    text_size(ram).text),
		"%sadd pools = { all = { max_memory = \"80%%\"; }; }; and give them pool = \"all\"",
		share_lack(SET_POOL) ? "lower the caps; or boot with cgroup v2, " : "");
}
