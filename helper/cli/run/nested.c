/* A run inside a sandbox: asking that sandbox's supervisor to hold its limits. */
#include "lib/sandbox/nested.h"

#include <string.h>

#include "cli/run/run.h"
#include "lib/base/clock.h"

/* The supervisor paces new runs. */
#define RETRY_PAUSE (10 * MSEC)
#define RETRY_TIME (20 * SECOND)

static int ask(enum nested_request request, size_t argument, uint64_t value)
{
	return (int)TEMP_FAILURE_RETRY(syscall(NESTED_CALL, (long)request, argument,
					       (unsigned long)(value & UINT32_MAX),
					       (unsigned long)(value >> 32)));
}

/* A default binds only a run that needs the supervisor anyway. */
static bool needs_supervisor(const struct spec *spec, enum setting_id id)
{
	/* The supervisor only reports on these. */
	bool by_rlimit = id == SET_MAX_FILE_SIZE || id == SET_MAX_STACK ||
			 (id == SET_MAX_CPU_TIME && !clock_has_fraction(spec_number(spec, id)));

	return spec_value(spec, id)->given && spec_limited(spec, id) && !by_rlimit;
}

static const char *cause_of(int errnum)
{
	if (errnum == ENOSYS)
		return "the sandbox around this run began before sandlock was upgraded; end it "
		       "with `sandlock stop`, and log in again";
	if (errnum == EOPNOTSUPP)
		return "the throttle needs CAP_SYS_PTRACE";
	if (errnum == EUSERS)
		return "the sandbox around this run has too many runs at once";
	if (errnum == ELOOP)
		return "it is inside too many other runs";
	return strerror(errnum);
}

int run_nested_open(struct run *run, struct ticket *ticket, struct error *err)
{
	int64_t deadline = clock_now() + RETRY_TIME;
	const struct spec *spec = run->spec;
	bool wanted = spec->tallied;
	int errnum;

	for (size_t i = 0; i < ARRAY_SIZE(nested_settings); i++)
		wanted |= needs_supervisor(spec, nested_settings[i]);
	if (!wanted)
		return 0;
	while ((run->session = ask(NESTED_OPEN, spec->tallied, 0)) < 0 && errno == EAGAIN &&
	       clock_now() < deadline)
		clock_pause(RETRY_PAUSE);
	errnum = errno;
	if (run->session < 0 && errnum != ENOSYS)
		return fail(err, "cannot start a run: %s", cause_of(errnum));
	for (size_t i = 0; i < ARRAY_SIZE(nested_settings); i++) {
		enum setting_id id = nested_settings[i];
		const char *cause = "inside a sandbox a limit is enforced, or left out";

		if (spec_limited(spec, id) && spec_number(spec, SET_ENFORCE)) {
			if (ask(NESTED_LIMIT, i, (uint64_t)spec_number(spec, id)) == 0)
				continue;
			cause = cause_of(errno);
		}
		if (needs_supervisor(spec, id) &&
		    ticket_cannot_enforce(ticket, spec, id, cause, err) < 0)
			return -1;
	}
	return 0;
}

int run_nested_enter(const struct run *run, struct error *err)
{
	if (tag_set_nested() < 0)
		return fail_errno(err, "cannot set RLIMIT_RTTIME, which marks a run in a sandbox");
	if (run->session >= 0 && ask(NESTED_ENTER, 0, 0) < 0)
		return fail_errno(err, "the supervisor did not admit the command");
	return 0;
}

int run_nested_close(const struct run *run)
{
	return ask(NESTED_CLOSE, 0, (uint64_t)(run_children_cpu(NULL) - run->cpu_before));
}
