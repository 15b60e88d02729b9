/* Who refused a path: a wall or a mode. The answers about walls come from their builder. */
#include <fcntl.h>
#include <pwd.h>
#include <sys/prctl.h>
#include <sys/statvfs.h>

#include "cli/common/cli.h"
#include "cli/trace/why.h"
#include "lib/base/path.h"
#include "lib/base/proc.h"

#define ANYONE_READS (S_IRUSR | S_IRGRP | S_IROTH)

#define BY_SMTP                                                                                    \
	"no setting helps by itself, since the mail server takes mail through a setuid or setgid " \
	"program; "                                                                                \
	"have the mail program use SMTP to localhost"
#define LEADS_OUT "no rule is proposed, since that service starts programs outside the sandbox"

static const char *const verbs[] = {
	[ACCESS_LOOK] = "reach",  [ACCESS_READ] = "read",	  [ACCESS_LIST] = "list",
	[ACCESS_WRITE] = "write", [ACCESS_MAKE] = "create",	  [ACCESS_REMOVE] = "remove",
	[ACCESS_RUN] = "run",	  [ACCESS_SOCKET] = "connect to",
};

/* Opening these would only move the failure, or would open everything. */
static const struct {
	const char *pattern;
	enum access_kind kind; /* ACCESS_NONE for any, if setuid programs gain nothing */
	const char *instead;
} dead_ends[] = {
	{ "/var/spool/postfix*", ACCESS_NONE, BY_SMTP },
	{ "*/postdrop", ACCESS_NONE, BY_SMTP },
	{ "*/exim4", ACCESS_RUN, BY_SMTP },
	{ "*/new[ug]idmap", ACCESS_NONE,
	  "no setting helps, since the sandbox keeps subordinate ids closed; map only your own id, "
	  "as `unshare -r` does, and as Podman and Apptainer do in a new login with containers" },
	{ "/run/*postgresql/*", ACCESS_MAKE,
	  "no setting helps, since that folder is the host's server's; give your own server "
	  "another for its socket, as with `-o \"-k /tmp\"`" },
	{ "/run/*mysqld/*", ACCESS_MAKE,
	  "no setting helps, since that folder is the host's server's; give your own server "
	  "another for its socket and pid file, as with `--socket=/tmp/mysql.sock`" },
	{ "/run/user/*/bus", ACCESS_SOCKET, LEADS_OUT },
	{ "/run/user/*/systemd/*", ACCESS_SOCKET, LEADS_OUT },
	{ "/run/docker.sock", ACCESS_SOCKET, LEADS_OUT },
};

static bool loses_privileges(void)
{
	return prctl(PR_GET_NO_NEW_PRIVS, 0L, 0L, 0L, 0L) == 1;
}

static bool blame_dead_end(struct blame *blame, enum access_kind kind, const char *path)
{
	for (size_t i = 0; i < ARRAY_SIZE(dead_ends) && !blame->dead_end; i++) {
		blame->dead_end =
			(dead_ends[i].kind ? dead_ends[i].kind == kind : loses_privileges()) &&
			path_matches(dead_ends[i].pattern, path);
		if (blame->dead_end)
			BLAME_SAY(blame, "%s", dead_ends[i].instead);
	}
	return blame->dead_end;
}

static bool blame_setuid(struct blame *blame, const struct access *access)
{
	char path[PATH_MAX];
	const char *name;
	struct stat status;

	/* In a user namespace a program such as mount has what it needs. */
	if (!blame->around->confined || stat(access->path, &status) < 0 ||
	    !(status.st_mode & (S_ISUID | S_ISGID)) || !loses_privileges() ||
	    (proc_has_own(blame->thread->tid, "ns/user") && path_matches("*mount*", access->path)))
		return false;
	path_resolve(access->path, path);
	name = basename(path);
	BLAME_WHAT(blame, "gain the privileges of %s", access->path);
	if (access_is_probe(access)) {
		blame->certainty = HARMLESS;
		return BLAME_SAY(blame, "no_new_privs keeps setuid and setgid programs from that");
	}
	if (path_matches("*mount*", name)) {
		blame->certainty = POSSIBLE;
		blame_mounting(blame);
	} else if (strcmp(name, "passwd") == 0 || strcmp(name, "crontab") == 0) {
		if (!blame->around->spec ||
		    !spec_lists(blame->around->spec, SET_ACCOUNT_TOOLS, name))
			advise_add(blame, SET_ACCOUNT_TOOLS, name);
		else if (!advise_beyond_policy(blame, SET_NO_NEW_PRIVS, NULL))
			BLAME_SAY(blame, "the host has replaced the program; log in again");
	} else if (!blame_dead_end(blame, ACCESS_RUN, path)) {
		BLAME_SAY(blame, "no_new_privs keeps setuid and setgid programs from that, and no "
				 "setting lifts it for one program; ask an administrator to do the "
				 "job");
	}
	return blame->dead_end = true;
}

static void read_arguments(const struct traced_thread *thread, const char *path,
			   struct naming *naming)
{
	const char *arguments = thread->arguments;
	size_t length = thread->arguments_length;
	char located[PATH_MAX];

	naming->above[0] = naming->below[0] = naming->last[0] = '\0';
	for (size_t at = length ? strlen(arguments) + 1 : 0; at < length;
	     at += strlen(arguments + at) + 1) {
		const char *equals = strchr(arguments + at, '=');

		if (!access_locate(thread, AT_FDCWD, equals ? equals + 1 : arguments + at, located))
			continue;
		path_resolve(located, naming->last);
		naming->last_is_folder = path_matches("*/", arguments + at);
		if (arguments[at] == '/' && path_within(naming->last, path))
			memcpy(naming->below, naming->last, PATH_MAX);
		if (path_within(path, naming->last) && strlen(naming->last) > strlen(naming->above))
			memcpy(naming->above, naming->last, PATH_MAX);
	}
}

/* Programs look at the folders above the working one, and a search meets closed ones. */
static bool is_on_the_way(const struct traced_thread *thread, const struct access *access)
{
	char cwd[PATH_MAX], name[NAME_MAX + 1] = "";
	unsigned long first = 0;
	struct stat status;

	if (access->kind == ACCESS_READ)
		return access_locate(thread, AT_FDCWD, "", cwd) && strcmp(cwd, access->path) != 0 &&
		       path_within(cwd, access->path);
	if (stat(access->path, &status) == 0)
		return false;
	/* A shell looks before it runs, and its own PATH cannot be seen from here. */
	if (access->kind == ACCESS_LOOK)
		return path_matches("*bin/*", access->path) || path_matches("*/man", access->path);
	if (!trace_call_is(thread, " execve "))
		return false;
	trace_read(thread, thread->args[1], &first, sizeof(first));
	return trace_read(thread, first, name, sizeof(name) - 1) > 0 && !strchr(name, '/');
}

/* Finds the file, or the folder on the way, whose mode refuses. Landlock leaves access() alone. */
static bool mode_refuses(const struct access *refused, char culprit[PATH_MAX], struct stat *status)
{
	uint64_t right = access_right(refused);
	int mode = right == FS_EXECUTE			       ? X_OK
		   : right & (FS_WRITE_FILE | FS_RESOLVE_UNIX) ? W_OK
							       : R_OK;

	if (refused->kind == ACCESS_LOOK)
		mode = right == FS_READ_DIR ? X_OK : F_OK;
	if (refused->kind == ACCESS_MAKE || refused->kind == ACCESS_REMOVE)
		path_cut_name(culprit);
	if (access(culprit, mode) == 0 || errno != EACCES)
		return false;
	while (stat(culprit, status) < 0) {
		if (!culprit[1])
			return false;
		path_cut_name(culprit);
	}
	return true;
}

/* What a wall covers, or leads through, is a stand-in: nobody may read it, and it is read-only. */
static bool is_stand_in(const char *path, const struct stat *status)
{
	struct statvfs mount;

	return !(status->st_mode & ANYONE_READS) && statvfs(path, &mount) == 0 &&
	       mount.f_flag & ST_RDONLY;
}

/* On such a mount access() refuses X_OK, whatever the file's mode. */
static bool is_program_on_noexec_mount(const char *path)
{
	struct statvfs mount;
	struct stat status;

	return stat(path, &status) == 0 && S_ISREG(status.st_mode) && status.st_mode & 0111 &&
	       statvfs(path, &mount) == 0 && mount.f_flag & ST_NOEXEC;
}

/* Neither the policy as it is now nor a mode refuses it. */
static void blame_other(struct blame *blame, const struct access *access, int errnum,
			const struct naming *naming, char path[PATH_MAX])
{
	const struct surroundings *around = blame->around;
	struct stat status;
	bool is_folder =
		access->kind == ACCESS_RUN && stat(path, &status) == 0 && S_ISDIR(status.st_mode);
	enum setting_id list = advise_choose_path(blame, access, naming, path);

	/* A call with two paths does not say which one was refused. */
	if (blame->thread->notes.of[1].kind)
		blame->certainty = MAX(blame->certainty, POSSIBLE);
	if (!around->confined || is_folder) {
		blame->ours = false;
		BLAME_SAY(blame, "%s", strerror(errnum));
	} else if (advise_beyond_policy(blame, list, path)) {
		return;
	} else if (!around->survey) {
		BLAME_SAY(blame, "its mode allows it, so probably %s lacks \"%s\"",
			  setting_name(list), path);
	} else if (errnum == EROFS) {
		BLAME_SAY(blame, "no setting helps, since it lies on a read-only mount");
	} else {
		blame->certainty = MAX(blame->certainty, POSSIBLE);
		BLAME_SAY(blame, "neither its mode nor the policy explains that; if the host has "
				 "made or mounted it since this login began, log in again");
	}
}

static void blame_refusal(struct blame *blame, const struct access *access, int errnum,
			  const struct naming *naming, char path[PATH_MAX])
{
	const struct surroundings *around = blame->around;
	struct decision decision = { .allowed = true };
	char culprit[PATH_MAX];
	struct stat status;
	bool by_mode = mode_refuses(access, memcpy(culprit, path, PATH_MAX), &status);
	bool hidden = by_mode && around->confined && is_stand_in(culprit, &status);

	if (around->survey)
		decision = survey_ask(around->survey, access->path, access_right(access));
	if (around->confined && blame_dead_end(blame, access->kind, path))
		return;
	if (!decision.allowed && (hidden || !by_mode || decision.setting == SET_FS_NOEXEC)) {
		if (hidden)
			blame->outcome = "would allow it, if it exists and its own mode does";
		advise_path(blame, access, decision, naming, path);
	} else if (access->kind == ACCESS_RUN && is_program_on_noexec_mount(path)) {
		if (!around->older || !advise_beyond_policy(blame, SET_FS_NOEXEC, NULL))
			BLAME_SAY(blame,
				  "no setting helps, since it lies on a mount that is noexec");
	} else if (by_mode && !hidden) {
		const struct passwd *owner = getpwuid(status.st_uid);
		enum allow_id row = access_allowed_by(access);

		blame->ours = !decision.allowed;
		BLAME_SAY(blame, "file permissions deny it: %s has mode %04o and belongs to %s",
			  culprit, status.st_mode & ALLPERMS,
			  owner ? owner->pw_name : "another account");
		if (!decision.allowed && row != ALLOW_COUNT)
			BLAME_SAY(blame, "; allow has to list \"%s\" too", allow_table[row].name);
		else if (!decision.allowed)
			BLAME_SAY(blame, "; the sandbox's %s would keep it closed too",
				  setting_name(decision.setting));
		BLAME_SAY(blame, "; no setting overrides a mode");
	} else {
		blame_other(blame, access, errnum, naming, path);
	}
}

/* A closed folder may show as empty, and an own one hides the host's. */
static bool blame_absent(struct blame *blame, const struct access *access,
			 const struct naming *naming, const char *path)
{
	const struct spec *spec = blame->around->spec;
	struct decision decision = survey_ask(blame->around->survey, access->path, FS_READ_FILE);
	bool named = strcmp(naming->above, path) == 0 || access->kind == ACCESS_SOCKET;
	/* Programs look for many files in a home that are not there. */
	bool sought = named || (access->kind != ACCESS_LOOK && !strstr(path, "/.") &&
				path_within(path, spec->account.home));

	blame->certainty = MAX(blame->certainty, POSSIBLE);
	blame->outcome = "would allow it, if it exists on the host";
	/* sshd leaves a forwarded ticket in the host's /tmp. */
	if (decision.own && path_matches("/tmp/krb5cc_*", path) &&
	    !spec_allows(spec, ALLOW_KERBEROS)) {
		advise_allow(blame, ALLOW_KERBEROS);
		return true;
	}
	if (named && spec_value(spec, SET_ROOT)->text && !path_within(path, spec->account.home))
		return BLAME_SAY(blame, "the sandbox has another system as /; if this is a file of "
					"the host's, it needs an entry in binds");
	if (!(decision.own ? named && access_right(access) != FS_WRITE_FILE
			   : sought && !decision.allowed) ||
	    (path_within(path, "/dev") && !decision.own))
		return false;
	if (blame_dead_end(blame, access->kind, path))
		return true;
	if (decision.own) {
		BLAME_SAY(blame, "the sandbox has a folder of its own there");
		advise_add(blame, access->kind == ACCESS_SOCKET ? SET_FS_WRITABLE : SET_FS_READABLE,
			   path);
	} else {
		advise_path(blame, access, decision, naming, path);
	}
	return true;
}

/* A snap's command is a link to snap(8), and whatever that is refused later is beside the point. */
static bool blame_snap(struct blame *blame, const struct access *access, int errnum)
{
	if (!blame->around->confined || access->kind != ACCESS_RUN ||
	    !path_matches("*/snap/bin/*", access->path) ||
	    (errnum && is_on_the_way(blame->thread, access)))
		return false;
	BLAME_WHAT(blame, "run the snap %s", access->path);
	BLAME_SAY(blame, "no setting helps, since snaps need a privileged launcher; ask for the "
			 "program from a package");
	return blame->dead_end = true;
}

bool blame_file(struct blame *blame, const struct access *access, int errnum)
{
	struct naming naming;
	char path[PATH_MAX];

	if (blame_snap(blame, access, errnum))
		return true;
	if (access->kind == ACCESS_RUN && errnum == 0)
		return blame_setuid(blame, access);
	if (errnum != EACCES && errnum != EROFS && (errnum != ENOENT || !blame->around->survey))
		return false;
	path_resolve(access->path, path);
	read_arguments(blame->thread, path, &naming);
	BLAME_WHAT(blame, "%s %s", verbs[access->kind], access->path);
	if (strcmp(naming.above, path) != 0 &&
	    (access_is_probe(access) || is_on_the_way(blame->thread, access)))
		blame->certainty = HARMLESS;
	if (errnum == ENOENT)
		return blame->certainty != HARMLESS && blame_absent(blame, access, &naming, path);
	blame_refusal(blame, access, errnum, &naming, path);
	return true;
}
