/* A sandbox's weight, its caps on I/O, and its pool's caps. */
#include "launch/cgroup/sharing.h"

#include <inttypes.h>

#include "launch/cgroup/disks.h"
#include "launch/cgroup/systemd.h"
#include "lib/base/fd.h"
#include "lib/base/text.h"
#include "lib/spec/value.h"

#define DEFAULT_WEIGHT 100
#define MAX_BFQ_WEIGHT 1000
#define CPU_PERIOD_USEC 100000
#define MAX_PIDS ((int64_t)1 << 22)

bool share_governs(enum setting_id id)
{
	return id == SET_CGROUP || id == SET_POOL || id == SET_WEIGHT || id == SET_MAX_SWAP ||
	       id == SET_MAX_IO_READ || id == SET_MAX_IO_WRITE;
}

bool share_is_asked(const struct spec *spec, enum setting_id id)
{
	if (!share_governs(id) || id == SET_CGROUP || !spec_number(spec, SET_ENFORCE))
		return false;
	if (id == SET_POOL)
		return spec_value(spec, id)->text;
	return spec_limited(spec, id) &&
	       (id != SET_WEIGHT || spec_number(spec, id) != DEFAULT_WEIGHT);
}

bool share_needs_cgroup(const struct spec *spec, enum setting_id id)
{
	return id == SET_CGROUP ? spec_number(spec, id) == CGROUP_REQUIRED
				: share_is_asked(spec, id);
}

static bool is_io(enum setting_id id)
{
	return id == SET_MAX_IO_READ || id == SET_MAX_IO_WRITE;
}

const char *share_lack(enum setting_id id)
{
	if (!cgroup_has_controller("memory") || !cgroup_has_controller("cpu") ||
	    !cgroup_has_controller("pids"))
		return "it needs cgroup v2 with the memory, cpu and pids controllers";
	if (is_io(id) && !cgroup_has_controller("io"))
		return "it needs the io controller of cgroup v2";
	return systemd_lack() && systemd_is_running() ? systemd_lack() : NULL;
}

const char *share_lack_for(const struct spec *spec, enum setting_id id)
{
	return spec_number(spec, SET_CGROUP) == CGROUP_OFF ? "cgroup is \"off\"" : share_lack(id);
}

static bool counts_swap(const struct cgroup_id *id)
{
	AUTO_CLOSE int work = cgroup_open_work(id);

	return work >= 0 && faccessat(work, "memory.swap.max", F_OK, 0) == 0;
}

const char *share_lack_in(const struct cgroup_id *cgroup, enum setting_id id)
{
	if (id == SET_MAX_SWAP && !counts_swap(cgroup) && access("/proc/swaps", F_OK) == 0)
		return "the kernel does not count swap";
	return is_io(id) ? share_lack(id) : NULL;
}

int64_t share_read(int dir, enum setting_id id)
{
	static const char *const files[SET_COUNT][2] = {
		[SET_MAX_MEMORY] = { "memory.max", "" },
		[SET_MAX_SWAP] = { "memory.swap.max", "" },
		[SET_MAX_CPU] = { "cpu.max", "" },
		[SET_MAX_TASKS] = { "pids.max", "" },
		[SET_WEIGHT] = { "cpu.weight", "" },
		[SET_MAX_IO_READ] = { "io.max", "rbps=" },
		[SET_MAX_IO_WRITE] = { "io.max", "wbps=" },
	};
	int64_t value = cgroup_value(dir, files[id][0], files[id][1]);

	if (id != SET_MAX_CPU || value == SETTING_OFF)
		return value;
	return value * 100 / MAX(cgroup_value(dir, "cpu.max", " "), 1);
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

	if (fd_write_file(caps->dir, "io.max", "%s rbps=%s wbps=%s", device,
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
	(void)fd_write_file(dir, "io.weight", "%" PRId64, weight);
	(void)fd_write_file(dir, "io.bfq.weight", "%" PRId64, MIN(weight, MAX_BFQ_WEIGHT));
	return fd_write_file(dir, "cpu.weight", "%" PRId64, weight);
}

static int set_unit_weight(const char *unit, int64_t weight, int64_t deadline, struct error *err)
{
	const struct unit_property properties[] = {
		{ "CPUWeight", for_systemd(weight), false },
		{ "IOWeight", for_systemd(weight), false },
	};

	return systemd_set_properties(unit, properties, ARRAY_SIZE(properties), deadline, err);
}

/* Outside a pool it is the accounts' slices that compete. */
static bool weighs_account(const struct cgroup_id *id, const struct spec *spec)
{
	return systemd_is_running() && !id->pool[0] && spec->kind == SPEC_LOGIN;
}

/*
 * The site may have weighted the slice itself, so a mark says that the weight is ours to take back.
 * Both last until the next boot.
 */
static int set_account_weight(const struct cgroup_id *id, const struct spec *spec, int64_t deadline,
			      struct error *err)
{
	int64_t weight = asked_or_off(spec, SET_WEIGHT);
	char mark[PATH_MAX];
	AUTO_CLOSE int fd = -1, slice = cgroup_open_slice(id);

	if (!text_format(mark, sizeof(mark), "%s/%u.weight", spec->runtime_dir, id->uid))
		return fail(err, "runtime_dir is too long");
	fd = open(mark, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | (weight == SETTING_OFF ? 0 : O_CREAT),
		  0600);
	if (fd < 0)
		return errno == ENOENT && weight == SETTING_OFF
			       ? 0
			       : fail_errno(err, "cannot open %s", mark);
	/* A further login need not wait for systemd. */
	if (weight != SETTING_OFF && share_read(slice, SET_WEIGHT) == weight)
		return 0;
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

	if (weighs_account(id, spec))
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
	if ((fd_write_file(pool, "memory.swap.max", "%s", for_kernel(swap_of(caps)).text) < 0 &&
	     errno != ENOENT) ||
	    fd_write_file(pool, "memory.max", "%s", for_kernel(caps[SET_MAX_MEMORY]).text) < 0 ||
	    fd_write_file(pool, "cpu.max", "%s %d",
			  for_kernel(cpu_usec_of(caps, CPU_PERIOD_USEC)).text,
			  CPU_PERIOD_USEC) < 0 ||
	    fd_write_file(pool, "pids.max", "%s", for_kernel(tasks_of(caps)).text) < 0 ||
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

static int stop_at_disk(const char *device, void *context)
{
	(void)device;
	(void)context;
	return -1;
}

static int compare(int dir, const char *owner, enum setting_id id, int64_t wanted,
		   struct error *err)
{
	int64_t held = share_read(dir, id);
	int64_t unit = id == SET_MAX_MEMORY || id == SET_MAX_SWAP ? getpagesize() : 1;

	if (held == (wanted == SETTING_OFF ? wanted : wanted - wanted % unit) ||
	    (is_io(id) && disks_each(stop_at_disk, NULL) == 0))
		return 0;
	return fail(err, "%s's %s is %s, and the policy gives %s", owner, setting_name(id),
		    value_number_text(id, held).text, value_number_text(id, wanted).text);
}

static int verify_pool(const struct cgroup_id *cgroup, const int64_t *caps, struct error *err)
{
	AUTO_CLOSE int dir = cgroup_open_slice(cgroup);
	char owner[POOL_NAME_MAX + 16];
	int64_t wanted[SET_COUNT];

	memcpy(wanted, caps, sizeof(wanted));
	wanted[SET_MAX_SWAP] = counts_swap(cgroup) ? swap_of(caps) : SETTING_OFF;
	wanted[SET_MAX_TASKS] = tasks_of(caps);
	wanted[SET_WEIGHT] = or_default(caps[SET_WEIGHT]);
	text_format(owner, sizeof(owner), "the pool %s", cgroup->pool);
	for (enum setting_id id = 0; id < SET_COUNT; id++)
		if (pool_takes(id) && !(is_io(id) && share_lack(id)) &&
		    compare(dir, owner, id, wanted[id], err) < 0)
			return -1;
	return 0;
}

int share_verify(const struct cgroup_id *cgroup, const struct spec *spec, enum setting_id id,
		 struct error *err)
{
	AUTO_CLOSE int dir = -1;

	if (id == SET_POOL)
		return verify_pool(cgroup, spec->pool.of, err);
	/* The supervisor holds max_swap. */
	if (id != SET_WEIGHT && !is_io(id))
		return 0;
	dir = is_io(id)			     ? cgroup_open_work(cgroup)
	      : weighs_account(cgroup, spec) ? cgroup_open_slice(cgroup)
					     : cgroup_open_sandbox(cgroup);
	return compare(dir, "the sandbox", id, spec_number(spec, id), err);
}
