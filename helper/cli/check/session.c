/*
 * A real PAM session. A child plays the host, as sshd or su would but for the password: only it
 * loads libpam and the modules. The module knows this program as a host that forks.
 */
#include "cli/check/session.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <grp.h>
#include <poll.h>
#include <security/pam_appl.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include "lib/base/child.h"
#include "lib/base/clock.h"
#include "lib/base/identity.h"
#include "lib/base/landlock.h"
#include "lib/base/log.h"
#include "lib/base/timeout.h"
#include "lib/wire/fields.h"

#define OPEN_TIME (20 * SECOND)
#define CLOSE_TIME (5 * SECOND)

static struct {
	__typeof__(pam_start) *start;
	__typeof__(pam_set_item) *set_item;
	__typeof__(pam_acct_mgmt) *acct_mgmt;
	__typeof__(pam_setcred) *setcred;
	__typeof__(pam_open_session) *open_session;
	__typeof__(pam_close_session) *close_session;
	__typeof__(pam_end) *end;
	__typeof__(pam_strerror) *strerror;
} pam;

#define LOAD(handle, name) (pam.name = dlsym(handle, "pam_" #name))

static int load_pam(struct error *err)
{
	void *handle = dlopen("libpam.so.0", RTLD_NOW | RTLD_GLOBAL);

	if (!handle || !LOAD(handle, start) || !LOAD(handle, set_item) ||
	    !LOAD(handle, acct_mgmt) || !LOAD(handle, setcred) || !LOAD(handle, open_session) ||
	    !LOAD(handle, close_session) || !LOAD(handle, end) || !LOAD(handle, strerror))
		return fail(err, "cannot load libpam: %s", dlerror());
	return 0;
}

/* Keeps the modules' last complaint. Nobody is there to answer a question. */
static int converse(int count, const struct pam_message **messages, struct pam_response **responses,
		    void *complaint)
{
	for (int i = 0; i < count; i++) {
		if (messages[i]->msg_style == PAM_ERROR_MSG)
			error_format(complaint, 0, "%s", messages[i]->msg);
		else if (messages[i]->msg_style != PAM_TEXT_INFO)
			return PAM_CONV_ERR;
	}
	*responses = calloc((size_t)count, sizeof(**responses));
	return *responses ? PAM_SUCCESS : PAM_BUF_ERR;
}

static const struct field result_fields[] = {
	{ FIELD(session_result, outcome, FIELD_UNSIGNED) },
	{ FIELD(session_result, err.errnum, FIELD_SIGNED) },
	{ FIELD(session_result, err.text, FIELD_TEXT) },
	{ FIELD(session_result, pid, FIELD_SIGNED) },
	{ FIELD(session_result, probe.no_new_privs, FIELD_BOOLEAN) },
	{ FIELD(session_result, probe.landlock, FIELD_BOOLEAN) },
	{ FIELD(session_result, probe.hard_limits, FIELD_BYTES) },
	{ FIELD(session_result, probe.errnums, FIELD_BYTES) },
	{ 0 },
};

static void tell(int socket, const struct session_result *result)
{
	if (fields_send(socket, WIRE_OK, result_fields, result, clock_now() + CLOSE_TIME) < 0)
		_exit(EXIT_FAILURE);
}

#define MAX_LANDLOCK_LAYERS 16

const struct probe_access probe_accesses[PROBE_ACCESSES] = {
	{ "read_shell", "read its shell", NULL, O_RDONLY },
	{ "read_home", "list its home", "~", O_RDONLY | O_DIRECTORY },
	{ "write_home", "write in its home", "~", O_TMPFILE | O_WRONLY },
	{ "write_tmp", "write in /tmp", "/tmp", O_TMPFILE | O_WRONLY },
	{ "read_homes", "list /home", "/home", O_RDONLY | O_DIRECTORY },
	{ "read_root", "list /", "/", O_RDONLY | O_DIRECTORY },
};

static int try_access(const struct probe_access *attempt, const struct passwd *entry)
{
	const char *path = !attempt->path	     ? entry->pw_shell
			   : attempt->path[0] == '~' ? entry->pw_dir
						     : attempt->path;
	AUTO_CLOSE int fd = open(*path ? path : "/bin/sh",
				 attempt->flags | O_CLOEXEC | O_NONBLOCK | O_NOCTTY, 0600);

	/* NFS has no nameless files. */
	if (fd < 0 && errno == EOPNOTSUPP && access(path, W_OK) == 0)
		return 0;
	return fd < 0 ? errno : 0;
}

/* Nothing shows a Landlock domain, but each one takes a layer of the few that there can be. */
static int count_landlock_layers(void)
{
	AUTO_CLOSE int ruleset = landlock_create(&(struct landlock_handled){ .files = FS_EXECUTE });
	int added = 0;

	if (ruleset < 0 || prctl(PR_SET_NO_NEW_PRIVS, 1L, 0L, 0L, 0L) < 0)
		return 0;
	while (added < MAX_LANDLOCK_LAYERS && syscall(SYS_landlock_restrict_self, ruleset, 0) == 0)
		added++;
	return MAX_LANDLOCK_LAYERS - added;
}

/*
 * Becomes the account, and tries. It runs none of the user's programs and leaves no file, but the
 * process is good for nothing afterwards.
 */
static int probe_as(const struct passwd *entry, struct probe *probe, struct error *err)
{
	if (identity_set_ids(entry->pw_uid, entry->pw_gid) < 0)
		return fail_errno(err, "cannot become the account");
	probe->no_new_privs = prctl(PR_GET_NO_NEW_PRIVS, 0L, 0L, 0L, 0L) == 1;
	for (int resource = 0; resource < RLIM_NLIMITS; resource++) {
		struct rlimit limit;

		if (getrlimit(resource, &limit) < 0)
			return fail_errno(err, "cannot read a limit");
		probe->hard_limits[resource] = limit.rlim_max;
	}
	for (size_t i = 0; i < PROBE_ACCESSES; i++)
		probe->errnums[i] = try_access(&probe_accesses[i], entry);
	probe->landlock = count_landlock_layers() > 0;
	return 0;
}

/* It stays until the examiner hangs up. */
static _Noreturn void be_session(int socket, const struct passwd *entry)
{
	struct session_result result = { .outcome = TRIAL_OPEN, .pid = getpid() };
	char byte;

	if (probe_as(entry, &result.probe, &result.err) < 0)
		result.outcome = TRIAL_REFUSED;
	tell(socket, &result);
	_exit(TEMP_FAILURE_RETRY(poll(&(struct pollfd){ socket, POLLIN, 0 }, 1, -1)) < 0 ||
	      recv(socket, &byte, 1, 0) < 0);
}

/* Returns the step that failed, or NULL. */
static const char *open_session(pam_handle_t *handle, const char *service, const char *remote,
				int *status)
{
	if (strcmp(service, "sshd") == 0 &&
	    ((*status = pam.set_item(handle, PAM_TTY, "ssh")) != PAM_SUCCESS ||
	     (*status = pam.set_item(handle, PAM_RHOST, remote)) != PAM_SUCCESS))
		return "pam_set_item";
	if ((*status = pam.set_item(handle, PAM_RUSER, "root")) != PAM_SUCCESS)
		return "pam_set_item";
	if ((*status = pam.acct_mgmt(handle, 0)) != PAM_SUCCESS)
		return "the account stack";
	if ((*status = pam.setcred(handle, PAM_ESTABLISH_CRED)) != PAM_SUCCESS)
		return "setting credentials";
	*status = pam.open_session(handle, PAM_SILENT);
	return *status == PAM_SUCCESS ? NULL : "the session stack";
}

/* Modules look accounts up too, which overwrites libc's one entry. */
static int find_account(const char *user, struct passwd *entry, struct error *err)
{
	static char strings[64 * KIB];
	struct passwd *found;

	errno = getpwnam_r(user, entry, strings, sizeof(strings), &found);
	if (!found)
		return fail_errno(err, "cannot look up %s", user);
	return initgroups(user, entry->pw_gid) < 0 ? fail_errno(err, "cannot set the groups") : 0;
}

/* Returns true if the session's process has spoken for itself. */
static bool run_session(int socket, const struct passwd *entry, struct session_result *result)
{
	pid_t child = child_fork(NULL);
	int status;

	if (child == 0)
		be_session(socket, entry);
	if ((status = child_wait(child)) < 0) {
		error_format(&result->err, errno, "cannot run the session's process");
		return false;
	}
	result->outcome = TRIAL_REFUSED;
	error_format(&result->err, 0, "its first process was ended; the system log has the cause");
	return status == 0;
}

static _Noreturn void be_host(int socket, const char *service, const char *user, const char *remote)
{
	struct session_result result = { .outcome = TRIAL_FAILED };
	struct error complaint = { 0 };
	const struct pam_conv conversation = { converse, &complaint };
	pam_handle_t *handle = NULL;
	struct passwd entry;
	const char *failed;
	bool sent_result = false;
	int status;

	/* What a module prints must not end up in the JSON. */
	if (setsid() < 0 || chdir("/") < 0 || dup2(STDERR_FILENO, STDOUT_FILENO) < 0) {
		error_format(&result.err, errno, "cannot set the trial up");
	} else if (load_pam(&result.err) == 0 && find_account(user, &entry, &result.err) == 0) {
		status = pam.start(service, user, &conversation, &handle);
		failed = status == PAM_SUCCESS ? open_session(handle, service, remote, &status)
					       : "pam_start";
		if (failed) {
			result.outcome = TRIAL_REFUSED;
			error_format(&result.err, 0, "%s says: %s", failed,
				     complaint.text[0] ? complaint.text
						       : pam.strerror(handle, status));
		} else {
			sent_result = run_session(socket, &entry, &result);
			status = pam.close_session(handle, PAM_SILENT);
			(void)pam.setcred(handle, PAM_DELETE_CRED);
		}
		(void)pam.end(handle, status);
	}
	if (!sent_result)
		tell(socket, &result);
	_exit(EXIT_SUCCESS);
}

int session_open(struct trial *trial, const char *service, const char *user, struct error *err)
{
	if (signal(SIGCHLD, SIG_DFL) == SIG_ERR || (trial->host = child_fork(&trial->socket)) < 0)
		return fail_errno(err, "cannot start the trial");
	if (trial->host == 0)
		be_host(trial->socket, service, user, trial->remote);
	if (fields_expect(trial->socket, WIRE_OK, result_fields, &trial->result, FIELDS_TO_SHOW,
			  "the trial", clock_now() + timeout_under_load(OPEN_TIME), err) < 0)
		return fail(err, "a module of the %s stack has %s", service,
			    err->errnum == ETIMEDOUT ? "hung" : "crashed");
	if (trial->result.outcome == TRIAL_FAILED)
		return fail(err, "%s", trial->result.err.text);
	return 0;
}

void session_close(struct trial *trial)
{
	int status;

	if (trial->host <= 0)
		return;
	fd_close(&trial->socket);
	if (!child_reap(trial->host, clock_now() + timeout_under_load(CLOSE_TIME), &status))
		log_stderr("the session did not close, and was killed");
	trial->host = 0;
}
