/* Having a workspace to oneself, in order to change it from outside. */
#include "cli/workspace/actions.h"
#include "lib/base/clock.h"

#define LOCK_TIMEOUT (10 * SECOND)
/* A supervisor outlives its last login by a moment. */
#define EXIT_TIMEOUT (500 * MSEC)

static bool is_running(const struct address *address)
{
	int64_t deadline = clock_now() + EXIT_TIMEOUT;

	while (access(address->socket.sun_path, F_OK) == 0)
		if (!clock_retry(5 * MSEC, deadline))
			return true;
	return false;
}

int exclusive_take(struct exclusive *exclusive, const struct workspace *ws, uid_t uid,
		   const char *runtime_dir, struct error *err)
{
	const char *run = ws->run[0] ? ws->run : NULL;
	bool ours = geteuid() == (run ? uid : 0), taken = false;
	struct address address;

	if (address_make(&address, runtime_dir, uid, run, err) < 0 ||
	    (ours && address_lock(&exclusive->lock, &address, clock_now() + LOCK_TIMEOUT, err) < 0))
		return -1;
	/* An ordinary user's workspace with no name is that of their unnamed runs alone. */
	if ((ours || run) && is_running(&address))
		return fail(err, "the sandbox of %s is running; end it with `sandlock stop` first",
			    run ? run : ws->account);
	if (access(ws->path, F_OK) < 0)
		return 0;
	exclusive->hold = workspace_hold(ws, &taken, err);
	if (taken)
		return fail(err,
			    "an unnamed run is using the workspace of %s; find that in `sandlock "
			    "list` and stop it",
			    ws->account);
	return exclusive->hold < 0 ? -1 : 0;
}

void exclusive_release(struct exclusive *exclusive)
{
	fd_close(&exclusive->hold);
	address_unlock(&exclusive->lock);
}
