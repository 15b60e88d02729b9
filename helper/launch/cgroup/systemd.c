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

#include "launch/cgroup/disks.h"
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
	__typeof__(sd_bus_message_new_method_call) *message_new_method_call;
	__typeof__(sd_bus_message_append) *message_append;
	__typeof__(sd_bus_message_open_container) *message_open_container;
	__typeof__(sd_bus_message_close_container) *message_close_container;
	__typeof__(sd_bus_message_unref) *message_unref;
	__typeof__(sd_bus_call) *call;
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
	    !LOAD(handle, call_method) || !LOAD(handle, close_unref) || !LOAD(handle, error_free) ||
	    !LOAD(handle, message_new_method_call) || !LOAD(handle, message_append) ||
	    !LOAD(handle, message_open_container) || !LOAD(handle, message_close_container) ||
	    !LOAD(handle, message_unref) || !LOAD(handle, call))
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

int systemd_start_scope(const char *unit, const char *slice, const pid_t pids[2], int64_t deadline,
			struct error *err)
{
	struct request request = { 0 };

	if (begin(&request, deadline, err) < 0)
		return -1;
	/* clang-format off */
	return finish(&request, library.call_method(request.bus, MANAGER, "StartTransientUnit",
		&request.error, NULL, "ssa(sv)a(sa(sv))", unit, "fail", 6,
		"Description", "s", "sandlock sandbox",
		"Slice", "s", slice,
		"Delegate", "b", 1,
		/* The default, a share of the host's, may lie below max_tasks. */
		"TasksMax", "t", UINT64_MAX,
		"CollectMode", "s", "inactive-or-failed",
		"PIDs", "au", 2, (uint32_t)pids[0], (uint32_t)pids[1],
		0), unit, err);
	/* clang-format on */
}

struct disk_list {
	sd_bus_message *message;
	uint64_t value;
};

static int append_disk(const char *device, void *context)
{
	const struct disk_list *list = context;
	char path[64];

	text_format(path, sizeof(path), "/dev/block/%s", device);
	return library.message_append(list->message, "(st)", path, list->value);
}

static bool append_property(sd_bus_message *message, const struct unit_property *property)
{
	struct disk_list list = { message, property->value };

	if (!property->per_disk)
		return library.message_append(message, "(sv)", property->name, "t", list.value) >=
		       0;
	/* An empty list lifts the cap from every disk. */
	return library.message_open_container(message, 'r', "sv") >= 0 &&
	       library.message_append(message, "s", property->name) >= 0 &&
	       library.message_open_container(message, 'v', "a(st)") >= 0 &&
	       library.message_open_container(message, 'a', "(st)") >= 0 &&
	       (list.value == UINT64_MAX || disks_each(append_disk, &list) >= 0) &&
	       library.message_close_container(message) >= 0 &&
	       library.message_close_container(message) >= 0 &&
	       library.message_close_container(message) >= 0;
}

int systemd_set_properties(const char *unit, const struct unit_property *properties, size_t count,
			   int64_t deadline, struct error *err)
{
	struct request request = { 0 };
	sd_bus_message *message = NULL;
	bool whole;
	int result;

	if (begin(&request, deadline, err) < 0)
		return -1;
	whole = library.message_new_method_call(request.bus, &message, MANAGER,
						"SetUnitProperties") >= 0 &&
		library.message_append(message, "sb", unit, 1) >= 0 &&
		library.message_open_container(message, 'a', "(sv)") >= 0;
	for (size_t i = 0; whole && i < count; i++)
		whole = append_property(message, &properties[i]);
	result = whole && library.message_close_container(message) >= 0
			 ? library.call(request.bus, message, 0, &request.error, NULL)
			 : -1;
	library.message_unref(message);
	return finish(&request, result, unit, err);
}

int systemd_reset_failed(const char *unit, int64_t deadline, struct error *err)
{
	struct request request = { 0 };

	if (begin(&request, deadline, err) < 0)
		return -1;
	return finish(&request,
		      library.call_method(request.bus, MANAGER, "ResetFailedUnit", &request.error,
					  NULL, "s", unit),
		      unit, err);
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

int systemd_start_scope(const char *unit, const char *slice, const pid_t pids[2], int64_t deadline,
			struct error *err)
{
	(void)slice;
	(void)pids;
	(void)deadline;
	return fail(err, WITHOUT_SD_BUS, unit);
}

int systemd_set_properties(const char *unit, const struct unit_property *properties, size_t count,
			   int64_t deadline, struct error *err)
{
	(void)properties;
	(void)count;
	(void)deadline;
	return fail(err, WITHOUT_SD_BUS, unit);
}

int systemd_reset_failed(const char *unit, int64_t deadline, struct error *err)
{
	(void)deadline;
	return fail(err, WITHOUT_SD_BUS, unit);
}

int systemd_kill_unit(const char *unit, int64_t deadline, struct error *err)
{
	(void)deadline;
	return fail(err, WITHOUT_SD_BUS, unit);
}

#endif
