/* Requests to systemd, over sd-bus. */
#include "launch/cgroup/systemd.h"

#include <signal.h>

#include "lib/base/clock.h"
#include "lib/base/text.h"

bool systemd_is_running(void)
{
	return access("/run/systemd/system", F_OK) == 0;
}

/* A scope that fails is unloaded at once, and its file goes with it. */
int systemd_check_start(const char *unit, int64_t deadline, struct error *err)
{
	char path[128];

	text_format(path, sizeof(path), "/run/systemd/transient/%s", unit);
	if (access(path, F_OK) < 0 && errno == ENOENT) {
		error_format(err, 0, "systemd could not start the scope, and its journal says why");
		err->errnum = ECANCELED;
		return -1;
	}
	return clock_now() < deadline ? 0 : fail(err, "systemd did not start the scope in time");
}

/* A call of a method on a unit. At most one of the groups below is given. */
struct request {
	const char *method, *unit;

	const char *slice, *home;
	const pid_t *pids;

	const struct unit_property *properties;
	size_t count;

	int signal;
};

#ifdef HAVE_SD_BUS

#include <ctype.h>
#include <dlfcn.h>
#include <systemd/sd-bus.h>

#include "launch/cgroup/disks.h"
#include "lib/spec/path.h"

/* Root's own way in, which systemctl takes too. No user can flood it, and it needs no D-Bus. */
#define DIRECT_ADDRESS "unix:path=/run/systemd/private"
#define RETRY_PAUSE (50 * MSEC)
#define OUTAGE_PATIENCE (300 * MSEC)

#define MANAGER                                                                                    \
	"org.freedesktop.systemd1", "/org/freedesktop/systemd1", "org.freedesktop.systemd1.Manager"

/* Linking it would cost every login a millisecond. */
static struct {
	__typeof__(sd_bus_open_system) *open_system;
	__typeof__(sd_bus_new) *new;
	__typeof__(sd_bus_set_address) *set_address;
	__typeof__(sd_bus_start) *start;
	__typeof__(sd_bus_is_ready) *is_ready;
	__typeof__(sd_bus_process) *process;
	__typeof__(sd_bus_wait) *wait;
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

const char *systemd_lack(void)
{
	return NULL;
}

static int load_library(struct error *err)
{
	void *handle = dlopen("libsystemd.so.0", RTLD_NOW | RTLD_LOCAL);

	if (!handle || !LOAD(handle, open_system) || !LOAD(handle, new) ||
	    !LOAD(handle, set_address) || !LOAD(handle, start) || !LOAD(handle, is_ready) ||
	    !LOAD(handle, process) || !LOAD(handle, wait) || !LOAD(handle, close_unref) ||
	    !LOAD(handle, error_free) || !LOAD(handle, message_new_method_call) ||
	    !LOAD(handle, message_append) || !LOAD(handle, message_open_container) ||
	    !LOAD(handle, message_close_container) || !LOAD(handle, message_unref) ||
	    !LOAD(handle, call))
		return fail(err, "cannot load libsystemd: %s", dlerror());
	return 0;
}

static uint64_t microseconds_until(int64_t deadline)
{
	return (uint64_t)MAX(deadline - clock_now(), MSEC) / 1000;
}

/* Returns a negative errno on failure. */
static int reach(sd_bus **bus, int64_t deadline)
{
	int result = library.new(bus);

	if (result >= 0 && (result = library.set_address(*bus, DIRECT_ADDRESS)) >= 0)
		result = library.start(*bus);
	/* A container may lack the socket, and a security module may close it. */
	if (result == -ENOENT || result == -EACCES || result == -EPERM) {
		*bus = library.close_unref(*bus);
		result = library.open_system(bus);
	}
	/* A call would wait 90 seconds for the handshake, whatever its own timeout. */
	while (result >= 0 && (result = library.is_ready(*bus)) == 0) {
		if (clock_now() >= deadline)
			return -ETIMEDOUT;
		if ((result = library.process(*bus, NULL)) == 0)
			result = library.wait(*bus, microseconds_until(deadline));
	}
	return result;
}

/* The connection broke, or the bus answered for a systemd that is away or late. */
static bool may_pass(int errnum)
{
	return errnum == ECONNRESET || errnum == ENOTCONN || errnum == EPIPE || errnum == EINTR ||
	       errnum == ETIMEDOUT || errnum == EHOSTUNREACH || errnum == ENXIO ||
	       errnum == ENOBUFS || errnum == EIO;
}

/* With "fail", the stop of a slice that the last sandbox has just left would refuse this one. */
static bool append_scope(sd_bus_message *message, const struct request *request)
{
	char home[PATH_MAX] = "/";

	/* systemd would refuse the scope for a path that is not tidy, or not UTF-8. */
	if (request->home && request->home[0] == '/' && !strstr(request->home, "/.."))
		text_format(home, sizeof(home), "%s", request->home);
	path_tidy(home);
	for (char *letter = home; *letter; letter++)
		if (!isascii(*letter))
			*letter = '_';
	/* clang-format off */
	return library.message_append(message, "s", "replace") >= 0 &&
	       library.message_append(message, "a(sv)", request->home ? 8 : 6,
		"Description", "s", "sandlock sandbox",
		"Slice", "s", request->slice,
		"Delegate", "b", 1,
		/* The default, a share of the host's, may lie below max_tasks. */
		"TasksMax", "t", UINT64_MAX,
		"CollectMode", "s", "inactive-or-failed",
		"PIDs", "au", 2, (uint32_t)request->pids[0], (uint32_t)request->pids[1],
		/* The first comes after the network, the directory and the remote file systems. */
		"After", "as", 2, "systemd-user-sessions.service", "autofs.service",
		"RequiresMountsFor", "as", 1, home) >= 0 &&
	       library.message_append(message, "a(sa(sv))", 0) >= 0;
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

static bool append_properties(sd_bus_message *message, const struct request *request)
{
	bool whole = library.message_append(message, "b", 1) >= 0 &&
		     library.message_open_container(message, 'a', "(sv)") >= 0;

	for (size_t i = 0; whole && i < request->count; i++)
		whole = append_property(message, &request->properties[i]);
	return whole && library.message_close_container(message) >= 0;
}

static bool append_arguments(sd_bus_message *message, const struct request *request)
{
	if (library.message_append(message, "s", request->unit) < 0)
		return false;
	if (request->pids)
		return append_scope(message, request);
	if (request->properties)
		return append_properties(message, request);
	return !request->signal ||
	       library.message_append(message, "si", "all", request->signal) >= 0;
}

/* Returns 1 if there was no answer. */
static int try_once(const struct request *request, int64_t deadline, struct error *err)
{
	sd_bus_error error = SD_BUS_ERROR_NULL;
	sd_bus_message *message = NULL;
	sd_bus *bus = NULL;
	int reached = reach(&bus, deadline), result = reached;

	if (result >= 0)
		result = library.message_new_method_call(bus, &message, MANAGER, request->method);
	if (result >= 0 && !append_arguments(message, request))
		result = -EINVAL;
	if (result >= 0)
		result = library.call(bus, message, microseconds_until(deadline), &error, NULL);
	/* An earlier try has made the scope, and its answer was lost. */
	if (result >= 0 || (result == -EEXIST && request->pids)) {
		result = 0;
	} else if (reached < 0 || may_pass(-result)) {
		error_format(err, -result, "cannot reach systemd");
		result = 1;
	} else {
		result = fail(err, "systemd refused a request for %s: %s", request->unit,
			      error.message ? error.message : strerror(-result));
	}
	library.error_free(&error);
	library.message_unref(message);
	library.close_unref(bus);
	return result;
}

static int ask(const struct request *request, int64_t deadline, struct error *err)
{
	/* `reload` must not wait in vain once for each sandbox. */
	static bool unanswered;
	int result;

	if (load_library(err) < 0)
		return -1;
	if (unanswered)
		deadline = MIN(deadline, clock_now() + OUTAGE_PATIENCE);
	while ((result = try_once(request, deadline, err)) > 0 && clock_now() < deadline)
		clock_pause(RETRY_PAUSE);
	unanswered = result > 0;
	return result == 0 ? 0 : -1;
}

#else

const char *systemd_lack(void)
{
	return "sandlock was built without libsystemd";
}

static int ask(const struct request *request, int64_t deadline, struct error *err)
{
	(void)deadline;
	return fail(err, "%s, and cannot ask for %s", systemd_lack(), request->unit);
}

#endif

int systemd_start_scope(const char *unit, const char *slice, const pid_t pids[2], const char *home,
			int64_t deadline, struct error *err)
{
	return ask(&(struct request){ "StartTransientUnit", unit, .slice = slice, .home = home,
				      .pids = pids },
		   deadline, err);
}

int systemd_set_properties(const char *unit, const struct unit_property *properties, size_t count,
			   int64_t deadline, struct error *err)
{
	return ask(&(struct request){ "SetUnitProperties", unit, .properties = properties,
				      .count = count },
		   deadline, err);
}

int systemd_reset_failed(const char *unit, int64_t deadline, struct error *err)
{
	return ask(&(struct request){ "ResetFailedUnit", .unit = unit }, deadline, err);
}

int systemd_kill_unit(const char *unit, int64_t deadline, struct error *err)
{
	return ask(&(struct request){ "KillUnit", unit, .signal = SIGKILL }, deadline, err);
}
