/* Requests to systemd, over sd-bus. */
#include "launch/cgroup/systemd.h"

bool systemd_is_running(void)
{
	return access("/run/systemd/system", F_OK) == 0;
}

#ifdef HAVE_SD_BUS

#include <dlfcn.h>
#include <signal.h>
#include <systemd/sd-bus.h>

#include "lib/base/clock.h"
#include "lib/base/text.h"

#define MANAGER                                                                                    \
	"org.freedesktop.systemd1", "/org/freedesktop/systemd1", "org.freedesktop.systemd1.Manager"

/* Linking it would cost every login a millisecond, and every supervisor its pages. */
static struct {
	__typeof__(sd_bus_open_system) *open_system;
	__typeof__(sd_bus_set_method_call_timeout) *set_method_call_timeout;
	__typeof__(sd_bus_call_method) *call_method;
	__typeof__(sd_bus_close_unref) *close_unref;
	__typeof__(sd_bus_error_free) *error_free;
} library;

#define LOAD(handle, name) (library.name = dlsym(handle, "sd_bus_" #name))

struct request {
	sd_bus *bus;
	sd_bus_error error;
};

static int begin(struct request *request, int64_t deadline, struct error *err)
{
	void *handle = dlopen("libsystemd.so.0", RTLD_NOW | RTLD_LOCAL);
	int result;

	if (!handle || !LOAD(handle, open_system) || !LOAD(handle, set_method_call_timeout) ||
	    !LOAD(handle, call_method) || !LOAD(handle, close_unref) || !LOAD(handle, error_free))
		return fail(err, "cannot load libsystemd: %s", dlerror());
	result = library.open_system(&request->bus);
	if (result >= 0)
		result = library.set_method_call_timeout(
			request->bus, (uint64_t)MAX(deadline - clock_now(), MSEC) / 1000);
	if (result >= 0)
		return 0;
	library.close_unref(request->bus);
	errno = -result;
	return fail_errno(err, "cannot reach systemd on the system bus");
}

static int finish(struct request *request, int result, const char *unit, struct error *err)
{
	if (result < 0)
		error_format(err, 0, "systemd refused a request for %s: %s", unit,
			     request->error.message ? request->error.message : "no reason given");
	library.error_free(&request->error);
	library.close_unref(request->bus);
	return result < 0 ? -1 : 0;
}

int systemd_start_scope(const char *unit, uid_t uid, const pid_t pids[2], int64_t deadline,
			struct error *err)
{
	struct request request = { 0 };
	char slice[32];

	if (begin(&request, deadline, err) < 0)
		return -1;
	/* In the user's own slice, so that whatever the site has set on that still binds. */
	text_format(slice, sizeof(slice), "user-%u.slice", uid);
	/* clang-format off */
	return finish(&request, library.call_method(request.bus, MANAGER, "StartTransientUnit",
		&request.error, NULL, "ssa(sv)a(sa(sv))", unit, "fail", 5,
		"Description", "s", "sandlock sandbox",
		"Slice", "s", slice,
		"Delegate", "b", 1,
		"CollectMode", "s", "inactive-or-failed",
		"PIDs", "au", 2, (uint32_t)pids[0], (uint32_t)pids[1],
		0), unit, err);
	/* clang-format on */
}

int systemd_kill_unit(const char *unit, int64_t deadline, struct error *err)
{
	struct request request = { 0 };

	if (begin(&request, deadline, err) < 0)
		return -1;
	return finish(&request,
		      library.call_method(request.bus, MANAGER, "KillUnit", &request.error, NULL,
					  "ssi", unit, "all", SIGKILL),
		      unit, err);
}

#else

#define WITHOUT_SD_BUS "sandlock was built without libsystemd, and cannot ask for %s"

int systemd_start_scope(const char *unit, uid_t uid, const pid_t pids[2], int64_t deadline,
			struct error *err)
{
	(void)uid;
	(void)pids;
	(void)deadline;
	return fail(err, WITHOUT_SD_BUS, unit);
}

int systemd_kill_unit(const char *unit, int64_t deadline, struct error *err)
{
	(void)deadline;
	return fail(err, WITHOUT_SD_BUS, unit);
}

#endif
