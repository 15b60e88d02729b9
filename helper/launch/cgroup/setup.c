/* The `cgroup` setting, from the side that prepares a login. */
#include "launch/cgroup/setup.h"

#include "launch/cgroup/create.h"
#include "launch/cgroup/files.h"
#include "launch/cgroup/systemd.h"
#include "lib/base/clock.h"
#include "lib/protocol/client.h"

/* Leaves time to build the walls, if systemd does not answer. */
#define SYSTEMD_TIME (3 * SECOND)

static int hand_over(int session, struct cgroup_files *files, int64_t deadline, struct error *err)
{
	struct message message = { .type = WIRE_CGROUP, .data = files, .size = sizeof(*files) };
	int result;

	wire_pack_fds(&message, files->fds, CGROUP_FILE_COUNT);
	result = message_send(session, &message, deadline);
	cgroup_close_files(files);
	if (result < 0)
		return fail_errno(err, "cannot write to the supervisor");
	return client_expect_ok(session, deadline, err);
}

static int go_without(const struct spec *spec, struct ticket *ticket, const char *lack,
		      struct error *err)
{
	if (spec_number(spec, SET_CGROUP) != CGROUP_REQUIRED)
		return 0;
	return ticket_cannot_enforce(ticket, spec, SET_CGROUP, lack, err);
}

int cgroup_set_up(const struct spec *spec, bool started, int64_t deadline, struct welcome *welcome,
		  struct ticket *ticket, struct error *err)
{
	int64_t mode = spec_number(spec, SET_CGROUP);
	struct cgroup_request request = { .uid = spec->account.uid,
					  .sandbox = welcome->tag.sandbox,
					  .pids = { welcome->supervisor, welcome->keeper },
					  .supervisor_uid = welcome->supervisor_uid,
					  .deadline = MIN(deadline, clock_now() + SYSTEMD_TIME) };
	struct cgroup_files files;
	struct error lack;

	ticket->attach =
		spec->kind == SPEC_LOGIN && spec_number(spec, SET_ENFORCE) && systemd_is_running();
	if (!started)
		return welcome->has_cgroup
			       ? 0
			       : go_without(spec, ticket, "the running sandbox began without one",
					    err);
	/* A run stays in its caller's cgroup, with the limits and the lifetime of that, unless
	 * asked. */
	if (spec->kind == SPEC_RUN && (mode != CGROUP_REQUIRED || geteuid() != 0))
		return go_without(spec, ticket, "only root can make a cgroup", err);
	if (systemd_is_running() && cgroup_start_scope(&request, &lack) < 0) {
		ticket_warn(ticket, "the supervisor has no unit of its own: %s", lack.text);
		return go_without(spec, ticket, lack.text, err);
	}
	if (mode == CGROUP_OFF)
		return 0;
	if (cgroup_create(&request, &files, &lack) < 0)
		return go_without(spec, ticket, lack.text, err);
	welcome->has_cgroup = true;
	return hand_over(ticket->fds[TICKET_SESSION], &files, deadline, err);
}
