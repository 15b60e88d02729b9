/* The `cgroup` setting and those that need one, from the side that prepares a login. */
#include "launch/cgroup/setup.h"

#include <string.h>

#include "launch/cgroup/sharing.h"
#include "launch/cgroup/systemd.h"
#include "lib/base/clock.h"
#include "lib/base/log.h"
#include "lib/base/text.h"
#include "lib/wire/client.h"

#define SCOPE_TRIES 3
/* With less time left than this, a failure refuses the login: haste may have caused it. */
#define FAIR_TIME (2 * SECOND)
#define NEW_DISK_TIME (300 * MSEC)

/* Leaves time to build the walls, if systemd does not answer. */
static int64_t most_of_the_time(int64_t deadline)
{
	return deadline - (deadline - clock_now()) / 4;
}

static int hand_over(int session, struct cgroup_files *files, int64_t deadline, struct error *err)
{
	int result = client_call(session, WIRE_CGROUP, files, NULL, deadline, err);

	cgroup_close_files(files);
	return result;
}

static bool is_wanted(const struct spec *spec)
{
	bool asked = spec->kind == SPEC_LOGIN;

	/* Unless asked, a run stays in its caller's cgroup, with its limits and lifetime. */
	for (enum setting_id id = 0; id < SET_COUNT; id++)
		asked |= share_needs_cgroup(spec, id);
	return asked && geteuid() == 0 && spec_number(spec, SET_CGROUP) != CGROUP_OFF;
}

bool cgroup_is_possible(const struct spec *spec)
{
	return is_wanted(spec) && !share_lack(SET_CGROUP);
}

int cgroup_go_without(const struct spec *spec, struct ticket *ticket, enum lack_origin origin,
		      const char *lack, struct error *err)
{
	for (enum setting_id id = 0; id < SET_COUNT; id++)
		if (share_needs_cgroup(spec, id) &&
		    ticket_go_without(ticket, spec, id, origin, lack, err) < 0)
			return -1;
	/* "auto" asks for a cgroup wherever the host has them. */
	if (origin == LACK_FAILURE && spec_number(spec, SET_CGROUP) == CGROUP_AUTO)
		ticket_lack(ticket, setting_name(SET_CGROUP), origin,
			    "the sandbox has no cgroup: %s", lack);
	return 0;
}

/* A cap that could not be lifted is no reason to refuse a login. */
static int fall_short(const struct spec *spec, struct ticket *ticket, enum setting_id id,
		      const char *lack, struct error *err)
{
	if (share_is_asked(spec, id))
		return ticket_go_without(ticket, spec, id, LACK_FAILURE, lack, err);
	ticket_warn(ticket, "%s is left as it was: %s", setting_name(id), lack);
	return 0;
}

static int join_pool(const struct spec *spec, const struct cgroup_id *id, bool started,
		     int64_t deadline, struct ticket *ticket, struct error *err)
{
	static const enum setting_id optional[] = { SET_MAX_IO_READ, SET_MAX_IO_WRITE };
	struct error lack, before;
	bool differed;

	/* The kernel would not move the memory that it has charged. */
	if (strcmp(id->pool, spec->pool.name) != 0)
		return ticket_go_without(ticket, spec, SET_POOL, LACK_CHANGE, BEGAN_OUTSIDE_POOL,
					 err);
	for (size_t i = 0; i < ARRAY_SIZE(optional); i++)
		if (spec->pool.of[optional[i]] != SETTING_OFF && share_lack(optional[i]) &&
		    ticket_cannot_enforce(ticket, spec, optional[i], share_lack(optional[i]), err) <
			    0)
			return -1;
	differed = share_verify(id, spec, SET_POOL, &before) < 0;
	/* A further login need not wait for systemd, unless there may be a new disk to cap. */
	if (!started && !differed && spec->pool.of[SET_MAX_IO_READ] == SETTING_OFF &&
	    spec->pool.of[SET_MAX_IO_WRITE] == SETTING_OFF)
		return 0;
	if (!started && !differed)
		deadline = MIN(deadline, clock_now() + NEW_DISK_TIME);
	if (share_set_pool(id, spec->pool.of, deadline, &lack) < 0)
		return differed ? fall_short(spec, ticket, SET_POOL, lack.text, err) : 0;
	if (differed)
		log_system(LOG_NOTICE, "%s; a login has set it", before.text);
	return 0;
}

static int take_share(const struct spec *spec, struct cgroup_id id, bool started, int64_t deadline,
		      struct ticket *ticket, struct error *err)
{
	struct error lack, ignored;

	if (!cgroup_find(&id)) {
		for (enum setting_id each = 0; each < SET_COUNT; each++)
			if (share_is_asked(spec, each) &&
			    fall_short(spec, ticket, each, "its cgroup cannot be found", err) < 0)
				return -1;
		return 0;
	}
	for (enum setting_id each = 0; each < SET_COUNT; each++)
		if (share_is_asked(spec, each) && share_lack_in(&id, each) &&
		    ticket_cannot_enforce(ticket, spec, each, share_lack_in(&id, each), err) < 0)
			return -1;
	if (share_is_asked(spec, SET_POOL) &&
	    join_pool(spec, &id, started, deadline, ticket, err) < 0)
		return -1;
	if (share_set_weight(&id, spec, deadline, &lack) < 0 &&
	    share_verify(&id, spec, SET_WEIGHT, &ignored) < 0 &&
	    fall_short(spec, ticket, SET_WEIGHT, lack.text, err) < 0)
		return -1;
	if (!share_lack(SET_MAX_IO_READ) && share_set_io(&id, spec, &lack) < 0 &&
	    (fall_short(spec, ticket, SET_MAX_IO_READ, lack.text, err) < 0 ||
	     fall_short(spec, ticket, SET_MAX_IO_WRITE, lack.text, err) < 0))
		return -1;
	return 0;
}

/* A scope can fail to start because its slice is just being stopped. */
static int start_scope(struct cgroup_request *request, struct error *err)
{
	for (int tries = 1; cgroup_start_scope(request, err) < 0; tries++)
		if (err->errnum != ECANCELED || tries == SCOPE_TRIES)
			return -1;
	return 0;
}

/* Returns -1 with the reason if the sandbox gets no cgroup. `origin` is set for a failure alone. */
static int make_cgroup(const struct spec *spec, struct cgroup_request *request,
		       struct cgroup_files *files, struct ticket *ticket, enum lack_origin *origin,
		       struct error *lack)
{
	bool off = !is_wanted(spec);

	if (spec->kind == SPEC_RUN && geteuid() != 0)
		return fail(lack, "only root can make a cgroup");
	if (spec->kind == SPEC_RUN && off)
		return fail(lack, "cgroup is \"off\"");
	if (!off && share_is_asked(spec, SET_POOL))
		text_format(request->id.pool, sizeof(request->id.pool), "%s", spec->pool.name);
	if (systemd_is_running() && start_scope(request, lack) < 0)
		ticket_warn(ticket, "the supervisor has no unit of its own: %s", lack->text);
	else if (!off && cgroup_create(request, files, lack) == 0)
		return 0;
	if (off)
		return fail(lack, "cgroup is \"off\"");
	/* A container may show the controllers, and keep its tree from us in any other way. */
	if (!share_lack(SET_CGROUP) &&
	    (systemd_is_running() || lack->errnum == ENOMEM || lack->errnum == EAGAIN ||
	     lack->errnum == EMFILE || lack->errnum == ENFILE))
		*origin = LACK_FAILURE;
	return -1;
}

int cgroup_set_up(const struct spec *spec, bool started, int64_t deadline, struct welcome *welcome,
		  struct ticket *ticket, struct error *err)
{
	struct cgroup_request request = {
		.id = { spec->account.uid, welcome->tag.sandbox, welcome->supervisor, "" },
		.keeper = welcome->keeper,
		.supervisor_uid = welcome->supervisor_uid,
		.home = spec->kind == SPEC_LOGIN ? spec->account.home : NULL,
		.deadline = most_of_the_time(deadline),
	};
	bool hurried = deadline - clock_now() < FAIR_TIME;
	enum lack_origin origin = LACK_HOST;
	struct cgroup_files files;
	struct error lack;

	ticket->attach =
		spec->kind == SPEC_LOGIN && spec_number(spec, SET_ENFORCE) && systemd_is_running();
	if (!started && !welcome->has_cgroup)
		return cgroup_go_without(spec, ticket, LACK_HOST, BEGAN_WITHOUT_CGROUP, err);
	if (started && make_cgroup(spec, &request, &files, ticket, &origin, &lack) < 0)
		return hurried && origin == LACK_FAILURE
			       ? fail(err, "no time was left to get a cgroup (%s); try again",
				      lack.text)
			       : cgroup_go_without(spec, ticket, origin, lack.text, err);
	welcome->has_cgroup = true;
	if (started && hand_over(ticket->fds[TICKET_SESSION], &files, deadline, err) < 0)
		return -1;
	return take_share(spec, request.id, started, most_of_the_time(deadline), ticket, err);
}
