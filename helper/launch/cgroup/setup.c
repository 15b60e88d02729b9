/* The `cgroup` setting and those that need one, from the side that prepares a login. */
#include "launch/cgroup/setup.h"

#include <string.h>

#include "launch/cgroup/create.h"
#include "launch/cgroup/files.h"
#include "launch/cgroup/share.h"
#include "launch/cgroup/systemd.h"
#include "lib/base/clock.h"
#include "lib/base/text.h"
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

static bool needs_cgroup(const struct spec *spec, enum setting_id id)
{
	return id == SET_CGROUP ? spec_number(spec, id) == CGROUP_REQUIRED
				: share_is_asked(spec, id);
}

static bool asks_for_cgroup(const struct spec *spec)
{
	for (enum setting_id id = 0; id < SET_COUNT; id++)
		if (needs_cgroup(spec, id))
			return true;
	return false;
}

int cgroup_go_without(const struct spec *spec, struct ticket *ticket, const char *lack,
		      struct error *err)
{
	for (enum setting_id id = 0; id < SET_COUNT; id++)
		if (needs_cgroup(spec, id) &&
		    ticket_cannot_enforce(ticket, spec, id, lack, err) < 0)
			return -1;
	return 0;
}

/* A cap that could not be lifted is no reason to refuse a login. */
static int fall_short(const struct spec *spec, struct ticket *ticket, enum setting_id id,
		      const char *lack, struct error *err)
{
	if (share_is_asked(spec, id))
		return ticket_cannot_enforce(ticket, spec, id, lack, err);
	ticket_warn(ticket, "%s is left as it was: %s", setting_name(id), lack);
	return 0;
}

static int join_pool(const struct spec *spec, const struct cgroup_id *id, int64_t deadline,
		     struct ticket *ticket, struct error *err)
{
	static const enum setting_id optional[] = { SET_MAX_IO_READ, SET_MAX_IO_WRITE };
	struct error lack;

	/* The kernel would not move the memory that it has charged. */
	if (strcmp(id->pool, spec->pool.name) != 0)
		return ticket_cannot_enforce(ticket, spec, SET_POOL,
					     "the running sandbox began outside that pool, and "
					     "`sandlock stop` must end it",
					     err);
	for (size_t i = 0; i < ARRAY_SIZE(optional); i++)
		if (spec->pool.of[optional[i]] != SETTING_OFF && share_lack(optional[i]) &&
		    ticket_cannot_enforce(ticket, spec, optional[i], share_lack(optional[i]), err) <
			    0)
			return -1;
	if (share_set_pool(id, spec->pool.of, deadline, &lack) < 0)
		return ticket_cannot_enforce(ticket, spec, SET_POOL, lack.text, err);
	return 0;
}

static bool counts_swap(const struct cgroup_id *id)
{
	AUTO_CLOSE int work = cgroup_open_work(id);

	return access("/proc/swaps", F_OK) < 0 ||
	       (work >= 0 && faccessat(work, "memory.swap.max", F_OK, 0) == 0);
}

static int take_share(const struct spec *spec, struct cgroup_id id, int64_t deadline,
		      struct ticket *ticket, struct error *err)
{
	struct error lack;

	if (!cgroup_find(&id)) {
		for (enum setting_id each = 0; each < SET_COUNT; each++)
			if (share_is_asked(spec, each) &&
			    fall_short(spec, ticket, each, "its cgroup cannot be found", err) < 0)
				return -1;
		return 0;
	}
	if (share_is_asked(spec, SET_POOL) && join_pool(spec, &id, deadline, ticket, err) < 0)
		return -1;
	if (share_set_weight(&id, spec, deadline, &lack) < 0 &&
	    fall_short(spec, ticket, SET_WEIGHT, lack.text, err) < 0)
		return -1;
	if (share_set_io(&id, spec, &lack) < 0 &&
	    (fall_short(spec, ticket, SET_MAX_IO_READ, lack.text, err) < 0 ||
	     fall_short(spec, ticket, SET_MAX_IO_WRITE, lack.text, err) < 0))
		return -1;
	if (share_is_asked(spec, SET_MAX_SWAP) && !counts_swap(&id))
		return fall_short(spec, ticket, SET_MAX_SWAP, "the kernel does not count swap",
				  err);
	return 0;
}

/* Returns -1 with the reason if the sandbox gets no cgroup. */
static int make_cgroup(const struct spec *spec, struct cgroup_request *request,
		       struct cgroup_files *files, struct ticket *ticket, struct error *lack)
{
	bool off = spec_number(spec, SET_CGROUP) == CGROUP_OFF;

	/* Unless asked, a run stays in its caller's cgroup, with the limits and lifetime of that.
	 */
	if (spec->kind == SPEC_RUN && geteuid() != 0)
		return fail(lack, "only root can make a cgroup");
	if (spec->kind == SPEC_RUN && (off || !asks_for_cgroup(spec)))
		return fail(lack, "cgroup is \"off\"");
	if (!off && share_is_asked(spec, SET_POOL))
		text_format(request->id.pool, sizeof(request->id.pool), "%s", spec->pool.name);
	if (systemd_is_running() && cgroup_start_scope(request, lack) < 0) {
		ticket_warn(ticket, "the supervisor has no unit of its own: %s", lack->text);
		return -1;
	}
	return off ? fail(lack, "cgroup is \"off\"") : cgroup_create(request, files, lack);
}

int cgroup_set_up(const struct spec *spec, bool started, int64_t deadline, struct welcome *welcome,
		  struct ticket *ticket, struct error *err)
{
	struct cgroup_request request = {
		.id = { spec->account.uid, welcome->tag.sandbox, welcome->supervisor, "" },
		.keeper = welcome->keeper,
		.supervisor_uid = welcome->supervisor_uid,
		.deadline = MIN(deadline, clock_now() + SYSTEMD_TIME),
	};
	struct cgroup_files files;
	struct error lack;

	ticket->attach =
		spec->kind == SPEC_LOGIN && spec_number(spec, SET_ENFORCE) && systemd_is_running();
	if (!started && !welcome->has_cgroup)
		return cgroup_go_without(spec, ticket, "the running sandbox began without a cgroup",
					 err);
	if (started && make_cgroup(spec, &request, &files, ticket, &lack) < 0)
		return cgroup_go_without(spec, ticket, lack.text, err);
	welcome->has_cgroup = true;
	if (started && hand_over(ticket->fds[TICKET_SESSION], &files, deadline, err) < 0)
		return -1;
	return take_share(spec, request.id, request.deadline, ticket, err);
}
