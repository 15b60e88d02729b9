/* The per-process part of a ticket: rlimits, priority, cores and privileges. */
#include "launch/rlimits.h"

#include <inttypes.h>

#include "launch/builder/walls.h"
#include "lib/base/caps.h"
#include "lib/base/text.h"
#include "lib/spec/value.h"

static const struct {
	enum setting_id setting;
	int resource;
} resources[] = {
	{ SET_MAX_TASKS, RLIMIT_NPROC },      { SET_MAX_OPEN_FILES, RLIMIT_NOFILE },
	{ SET_MAX_ADDRESS_SPACE, RLIMIT_AS }, { SET_MAX_FILE_SIZE, RLIMIT_FSIZE },
	{ SET_MAX_CPU_TIME, RLIMIT_CPU },     { SET_MAX_CORE_SIZE, RLIMIT_CORE },
	{ SET_MAX_STACK, RLIMIT_STACK },
};

static void add_limit(struct ticket *ticket, int resource, enum setting_id setting, int64_t value)
{
	struct ticket_limit *limit = &ticket->limits[ticket->limit_count++];

	*limit = (struct ticket_limit){ .resource = resource, .value = (rlim_t)value };
	text_format(limit->setting, sizeof(limit->setting), "%s", setting_name(setting));
}

int64_t rlimits_value(const struct spec *spec, enum setting_id id)
{
	int64_t value = value_external(id, spec_number(spec, id));

	/* RLIMIT_CPU counts ticks, which may run ahead. The supervisor ends a reported run on time.
	 */
	return id == SET_MAX_CPU_TIME && spec->tallied ? value + 1 : value;
}

static int plan_rlimits(const struct spec *spec, struct ticket *ticket, struct error *err)
{
	int least = spec->kind == SPEC_LOGIN ? MIN_FILES_LOGIN : MIN_FILES_RUN;

	if (spec_limited(spec, SET_MAX_OPEN_FILES) && spec_number(spec, SET_MAX_OPEN_FILES) < least)
		return fail(err,
			    "max_open_files = %" PRId64
			    " is too low to start a program; set it to %d or more",
			    spec_number(spec, SET_MAX_OPEN_FILES), least);
	for (size_t i = 0; i < ARRAY_SIZE(resources); i++)
		if (spec_limited(spec, resources[i].setting))
			add_limit(ticket, resources[i].resource, resources[i].setting,
				  rlimits_value(spec, resources[i].setting));
	/* Linux does not enforce it. sort and gcc size their buffers by it, and sort fills it. */
	if (spec_limited(spec, SET_MAX_MEMORY) && spec_number(spec, SET_VIRTUAL_PROC))
		add_limit(ticket, RLIMIT_RSS, SET_MAX_MEMORY,
			  spec_number(spec, SET_MAX_MEMORY) / 5 * 4);
	/* A real-time process would outrank both its nice value and the supervisor. */
	if (spec_limited(spec, SET_NICE) || spec_limited(spec, SET_MAX_CPU))
		add_limit(ticket, RLIMIT_RTPRIO, SET_NICE, 0);
	return 0;
}

static int plan_nice(const struct spec *spec, struct ticket *ticket, struct error *err)
{
	int nice = (int)spec_number(spec, SET_NICE);
	struct rlimit allowed;

	if (!spec_limited(spec, SET_NICE))
		return 0;
	if (getrlimit(RLIMIT_NICE, &allowed) < 0)
		return fail_errno(err, "cannot read RLIMIT_NICE");
	if (nice < 0 && !caps_have(CAP_SYS_NICE) && allowed.rlim_cur < (rlim_t)(20 - nice))
		return ticket_cannot_enforce(ticket, spec, SET_NICE,
					     "a value below 0 needs CAP_SYS_NICE", err);
	ticket->set_nice = true;
	ticket->nice = nice;
	add_limit(ticket, RLIMIT_NICE, SET_NICE, 20 - nice);
	return 0;
}

/* Only the kernel knows which cores are online and inside our cpuset, so ask it by trying. */
static int usable_cores(const cpu_set_t *wanted, cpu_set_t *usable, struct error *err)
{
	struct wide_affinity before, after;

	CPU_ZERO(usable);
	if (affinity_read(&before) < 0)
		return fail_errno(err, "cannot read the CPU affinity");
	CPU_AND(usable, wanted, before.sets);
	if (CPU_EQUAL(usable, wanted))
		return 0;
	if (sched_setaffinity(0, sizeof(*wanted), wanted) < 0)
		return errno == EINVAL ? 0 : fail_errno(err, "cannot try the cores of cpu_cores");
	if (affinity_read(&after) < 0 || sched_setaffinity(0, sizeof(before), before.sets) < 0)
		return fail_errno(err, "cannot restore the CPU affinity");
	*usable = after.sets[0];
	return 0;
}

static int plan_cores(const struct spec *spec, struct ticket *ticket, struct error *err)
{
	const struct setting_value *cores = spec_value(spec, SET_CPU_CORES);
	cpu_set_t wanted;
	char lack[64];

	if (cores->count == 0)
		return 0;
	CPU_ZERO(&wanted);
	for (size_t i = 0; i < cores->count; i++)
		CPU_SET(cores->numbers[i], &wanted);
	if (usable_cores(&wanted, &ticket->cores, err) < 0)
		return -1;
	ticket->set_cores = CPU_COUNT(&ticket->cores) > 0;
	for (size_t i = 0; i < cores->count; i++) {
		if (CPU_ISSET(cores->numbers[i], &ticket->cores))
			continue;
		text_format(lack, sizeof(lack), "core %" PRIu32 " is not available",
			    cores->numbers[i]);
		return ticket_cannot_enforce(ticket, spec, SET_CPU_CORES, lack, err);
	}
	return 0;
}

static int plan_privileges(const struct spec *spec, struct ticket *ticket, struct error *err)
{
	ticket->drop_capabilities = spec_number(spec, SET_DROP_CAPABILITIES);
	ticket->no_new_privs = spec_number(spec, SET_NO_NEW_PRIVS);
	if (ticket->no_new_privs || caps_have(CAP_SYS_ADMIN))
		return 0;
	ticket->no_new_privs = true;
	return ticket_cannot_enforce(ticket, spec, SET_NO_NEW_PRIVS,
				     "without CAP_SYS_ADMIN, seccomp needs it to be true", err);
}

int rlimits_plan(const struct spec *spec, struct ticket *ticket, struct error *err)
{
	if (!spec_number(spec, SET_ENFORCE)) {
		/* Even a filter that only watches needs one or the other. */
		ticket->no_new_privs = !caps_have(CAP_SYS_ADMIN);
		return 0;
	}
	if (plan_rlimits(spec, ticket, err) < 0 || plan_nice(spec, ticket, err) < 0 ||
	    plan_cores(spec, ticket, err) < 0)
		return -1;
	return plan_privileges(spec, ticket, err);
}
