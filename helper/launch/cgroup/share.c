/* A sandbox's weight, its caps on I/O, and its pool's caps. */
#include "launch/cgroup/share.h"

#include <inttypes.h>

#include "launch/cgroup/disks.h"
#include "launch/cgroup/systemd.h"
#include "lib/base/text.h"

#define DEFAULT_WEIGHT 100
#define MAX_BFQ_WEIGHT 1000
#define CPU_PERIOD_USEC 100000
#define MAX_PIDS ((int64_t)1 << 22)

bool share_is_asked(const struct spec *spec, enum setting_id id)
{
	if (!spec_number(spec, SET_ENFORCE))
		return false;
	switch (id) {
	case SET_POOL:
		return spec_value(spec, id)->text;
	case SET_WEIGHT:
		return spec_limited(spec, id) && spec_number(spec, id) != DEFAULT_WEIGHT;
	case SET_MAX_SWAP:
	case SET_MAX_IO_READ:
	case SET_MAX_IO_WRITE:
		return spec_limited(spec, id);
	default:
		return false;
	}
}

const char *share_lack(enum setting_id id)
{
	if (!cgroup_has_controller("memory") || !cgroup_has_controller("cpu") ||
	    !cgroup_has_controller("pids"))
		return "it needs cgroup v2 with the memory, cpu and pids controllers";
	if ((id == SET_MAX_IO_READ || id == SET_MAX_IO_WRITE) && !cgroup_has_controller("io"))
		return "it needs the io controller of cgroup v2";
	return NULL;
}

static int64_t asked_or_off(const struct spec *spec, enum setting_id id)
{
	return share_is_asked(spec, id) ? spec_number(spec, id) : SETTING_OFF;
}

static int64_t or_default(int64_t weight)
{
	return weight == SETTING_OFF ? DEFAULT_WEIGHT : weight;
}

static struct short_text for_kernel(int64_t limit)
{
	struct short_text text = { "max" };

	if (limit != SETTING_OFF)
		text_format(text.text, sizeof(text.text), "%" PRId64, limit);
	return text;
}

static uint64_t for_systemd(int64_t limit)
{
	return limit == SETTING_OFF ? UINT64_MAX : (uint64_t)limit;
}

struct io_caps {
	int dir;
	int64_t read, write;
};

static int write_io_of(const char *device, void *context)
{
	const struct io_caps *caps = context;

	if (cgroup_write(caps->dir, "io.max", "%s rbps=%s wbps=%s", device,
			 for_kernel(caps->read).text, for_kernel(caps->write).text) == 0)
		return 0;
	return errno == ENODEV ? 0 : -1;
}

static int write_io(struct io_caps caps)
{
	/* The file is empty until there is a cap. */
	if (caps.read == SETTING_OFF && caps.write == SETTING_OFF &&
	    cgroup_value(caps.dir, "io.max", "") == SETTING_OFF)
		return 0;
	return disks_each(write_io_of, &caps);
}

int share_set_io(const struct cgroup_id *id, const struct spec *spec, struct error *err)
{
	AUTO_CLOSE int work = cgroup_open_work(id);

	if (work < 0 || write_io((struct io_caps){ work, asked_or_off(spec, SET_MAX_IO_READ),
						   asked_or_off(spec, SET_MAX_IO_WRITE) }) < 0)
		return fail_errno(err, "cannot write the cgroup's io.max");
	return 0;
}

static int write_weight(int dir, int64_t weight)
{
	/* These exist only with the io controller, and with BFQ. */
	(void)cgroup_write(dir, "io.weight", "%" PRId64, weight);
	(void)cgroup_write(dir, "io.bfq.weight", "%" PRId64, MIN(weight, MAX_BFQ_WEIGHT));
	return cgroup_write(dir, "cpu.weight", "%" PRId64, weight);
}

static int set_unit_weight(const char *unit, int64_t weight, int64_t deadline, struct error *err)
{
	const struct unit_property properties[] = {
		{ "CPUWeight", for_systemd(weight), false },
		{ "IOWeight", for_systemd(weight), false },
	};

	return systemd_set_properties(unit, properties, ARRAY_SIZE(properties), deadline, err);
}

/*
 * Outside a pool it is the accounts' slices that compete. The site may have weighted one itself,
 * so a mark says that the weight is ours to take back. Both last until the next boot.
 */
static int set_account_weight(const struct cgroup_id *id, const struct spec *spec, int64_t deadline,
			      struct error *err)
{
	int64_t weight = asked_or_off(spec, SET_WEIGHT);
	char mark[PATH_MAX];
	AUTO_CLOSE int fd = -1;

	if (!text_format(mark, sizeof(mark), "%s/%u.weight", spec->runtime_dir, id->uid))
		return fail(err, "runtime_dir is too long");
	fd = open(mark, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | (weight == SETTING_OFF ? 0 : O_CREAT),
		  0600);
	if (fd < 0)
		return errno == ENOENT && weight == SETTING_OFF
			       ? 0
			       : fail_errno(err, "cannot open %s", mark);
	if (set_unit_weight(cgroup_slice_name(id).text, weight, deadline, err) < 0)
		return -1;
	return weight == SETTING_OFF && unlink(mark) < 0 ? fail_errno(err, "cannot remove %s", mark)
							 : 0;
}

int share_set_weight(const struct cgroup_id *id, const struct spec *spec, int64_t deadline,
		     struct error *err)
{
	int64_t weight = asked_or_off(spec, SET_WEIGHT);
	AUTO_CLOSE int sandbox = -1;

	if (systemd_is_running() && !id->pool[0] && spec->kind == SPEC_LOGIN)
		return set_account_weight(id, spec, deadline, err);
	sandbox = cgroup_open_sandbox(id);
	if (sandbox >= 0 && cgroup_value(sandbox, "cpu.weight", "") == or_default(weight))
		return 0;
	if (systemd_is_running())
		return set_unit_weight(cgroup_sandbox_name(id).text, weight, deadline, err);
	if (sandbox < 0 || write_weight(sandbox, or_default(weight)) < 0)
		return fail_errno(err, "cannot write the cgroup's cpu.weight");
	return 0;
}

/* As for a sandbox: without a cap of its own, swap may hold no more than memory. */
static int64_t swap_of(const int64_t *caps)
{
	return caps[SET_MAX_SWAP] == SETTING_OFF ? caps[SET_MAX_MEMORY] : caps[SET_MAX_SWAP];
}

static int64_t cpu_usec_of(const int64_t *caps, int64_t period)
{
	return caps[SET_MAX_CPU] == SETTING_OFF ? SETTING_OFF : caps[SET_MAX_CPU] * (period / 100);
}

static int64_t tasks_of(const int64_t *caps)
{
	return MIN(caps[SET_MAX_TASKS], MAX_PIDS);
}

static int set_slice(const char *unit, const int64_t *caps, int64_t deadline, struct error *err)
{
	const struct unit_property properties[] = {
		{ "MemoryMax", for_systemd(caps[SET_MAX_MEMORY]), false },
		{ "MemorySwapMax", for_systemd(swap_of(caps)), false },
		{ "CPUQuotaPerSecUSec", for_systemd(cpu_usec_of(caps, 1000000)), false },
		{ "TasksMax", for_systemd(tasks_of(caps)), false },
		{ "CPUWeight", for_systemd(caps[SET_WEIGHT]), false },
		{ "IOWeight", for_systemd(caps[SET_WEIGHT]), false },
		{ "IOReadBandwidthMax", for_systemd(caps[SET_MAX_IO_READ]), true },
		{ "IOWriteBandwidthMax", for_systemd(caps[SET_MAX_IO_WRITE]), true },
	};

	return systemd_set_properties(unit, properties, ARRAY_SIZE(properties), deadline, err);
}

static int write_pool(int pool, const int64_t *caps)
{
	const struct io_caps io = { pool, caps[SET_MAX_IO_READ], caps[SET_MAX_IO_WRITE] };

	/* A kernel may be built without swap. */
	if ((cgroup_write(pool, "memory.swap.max", "%s", for_kernel(swap_of(caps)).text) < 0 &&
	     errno != ENOENT) ||
	    cgroup_write(pool, "memory.max", "%s", for_kernel(caps[SET_MAX_MEMORY]).text) < 0 ||
	    cgroup_write(pool, "cpu.max", "%s %d",
			 for_kernel(cpu_usec_of(caps, CPU_PERIOD_USEC)).text,
			 CPU_PERIOD_USEC) < 0 ||
	    cgroup_write(pool, "pids.max", "%s", for_kernel(tasks_of(caps)).text) < 0 ||
	    write_weight(pool, or_default(caps[SET_WEIGHT])) < 0)
		return -1;
	return cgroup_has_controller("io") ? write_io(io) : 0;
}

int share_set_pool(const struct cgroup_id *id, const int64_t *caps, int64_t deadline,
		   struct error *err)
{
	AUTO_CLOSE int pool = -1;

	if (systemd_is_running())
		return set_slice(cgroup_slice_name(id).text, caps, deadline, err);
	pool = cgroup_open_slice(id);
	if (pool < 0 || write_pool(pool, caps) < 0)
		return fail_errno(err, "cannot set the caps of the pool %s", id->pool);
	return 0;
}
