/*
 * sandlock-compiler: turns the policy's files into the compiled policy, and stores it.
 *
 *   sandlock-compiler CONF ACCOUNT ON_ERROR        for the module, answering on its socket
 *   sandlock-compiler CONF ACCOUNT ON_ERROR again  the same, after a group did not resolve
 *   sandlock-compiler --store CONF                 for `sandlock edit` and `sandlock reload`
 *
 * The second result is without the groups that have lapsed. It is for that login, and never stored.
 */
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "compiler/compile.h"
#include "lib/base/child.h"
#include "lib/base/clock.h"
#include "lib/base/fd.h"
#include "lib/base/identity.h"
#include "lib/base/log.h"
#include "lib/policy/compiled.h"
#include "lib/policy/lapse.h"
#include "lib/wire/wire.h"

/* The module keeps the real deadline, and kills us at it. */
#define ANSWER_TIME (120 * SECOND)

/* Under su and sudo, much of this process is as the calling user left it. */
static int take_control(struct error *err)
{
	umask(022);
	if (geteuid() == 0 && identity_set_ids(0, 0) < 0)
		return fail_errno(err, "the policy's compiler cannot become root");
	if (fd_close_others((int[]){ WIRE_HELPER_FD }, 1) < 0 ||
	    signal(SIGXFSZ, SIG_IGN) == SIG_ERR)
		return fail_errno(err, "the policy's compiler cannot set itself up");
	own_limits_lift();
	return 0;
}

/* In a file of its own, because it may be one that is not stored. */
static int send_result(const struct compilation *result, int64_t deadline, struct error *err)
{
	AUTO_CLOSE int file = memfd_create("sandlock-policy", MFD_CLOEXEC);
	struct message message = { .type = WIRE_OK, .fds = { file }, .fd_count = 1 };

	if (file >= 0 && fd_write_all(file, result->data, result->size) == 0 &&
	    message_send(WIRE_HELPER_FD, &message, deadline) == 0)
		return 0;
	if (errno == EFBIG)
		return fail(err,
			    "the policy cannot be compiled under this limit on file size; raise "
			    "`ulimit -f`, or have the administrator run `sandlock reload`");
	return fail_errno(err, "the policy's compiler cannot hand over its result");
}

/* The groups come last, because the module does not wait long for a slow directory. */
static int store(const struct compilation *result, const char *conf, const char *user,
		 struct error *err)
{
	int stored = result->valid ? compile_store(result, conf, err) : 0;

	/* All policies share the groups, and one on the side must not forget those of the main. */
	if (result->valid && strcmp(conf, SANDLOCK_CONF) == 0)
		lapse_forget_others(result->policy);
	if (result->policy)
		lapse_remember(result->policy, user);
	return stored;
}

static int answer_module(const char *conf, const char *user, bool last_good, bool again)
{
	int64_t deadline = clock_now() + ANSWER_TIME;
	struct account account = { 0 };
	struct compile_request request = { user, last_good, again ? &account : NULL };
	struct compilation result = { 0 };
	struct error err;
	bool sent;

	/* Answer first: a full or slow disk then costs later logins time, and refuses none. */
	sent = take_control(&err) == 0 && (!again || account_by_name(&account, user, &err) == 0) &&
	       compile_policy(&result, conf, &request, &err) == 0 &&
	       send_result(&result, deadline, &err) == 0;
	if (!sent && wire_send_error(WIRE_HELPER_FD, &err, deadline) < 0)
		log_system(LOG_ERR, "%s", err.text);
	if (sent && geteuid() == 0 && store(&result, conf, user, &err) < 0)
		log_system(LOG_WARNING, COMPILED_NOT_STORED ": %s", err.text);
	account_free(&account);
	compile_free(&result);
	return sent ? EXIT_SUCCESS : EXIT_FAILURE;
}

static int store_only(const char *conf)
{
	struct compilation result = { 0 };
	struct error err;
	bool failed = compile_policy(&result, conf, &(struct compile_request){ 0 }, &err) < 0 ||
		      store(&result, conf, NULL, &err) < 0;

	if (failed)
		log_stderr("warning: " COMPILED_NOT_STORED ": %s", err.text);
	compile_free(&result);
	return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}

int main(int argc, char **argv)
{
	if (argc == 3 && strcmp(argv[1], "--store") == 0)
		return store_only(argv[2]);
	if (argc < 4)
		return EXIT_FAILURE;
	return answer_module(argv[1], argv[2], strcmp(argv[3], "last_good") == 0, argc > 4);
}
