/*
 * The smaller machine. The virtual files are made once for the sandbox and kept fresh by its
 * supervisor. Each login mounts them over the real ones; with no namespace, the supervisor hands
 * them out when they are opened.
 */
#include <sys/mman.h>

#include "launch/builder/walls.h"
#include "launch/mounts/mounts.h"
#include "lib/base/clock.h"
#include "lib/base/path.h"

static bool limits_cpus(const struct spec *spec)
{
	return spec_limited(spec, SET_NUM_CPUS) || spec_value(spec, SET_CPU_CORES)->count > 0;
}

bool machine_is_smaller(const struct builder *b)
{
	return spec_number(b->spec, SET_VIRTUAL_PROC) &&
	       (limits_cpus(b->spec) || spec_limited(b->spec, SET_MAX_MEMORY));
}

/* perf samples only on the cores that it finds there, and num_cpus pins the sandbox to none. */
bool machine_keeps_real_cpus(const struct builder *b)
{
	return spec_allows(b->spec, ALLOW_PERF) && spec_limited(b->spec, SET_NUM_CPUS);
}

/* The sandbox is not pinned for num_cpus: the scheduler spreads the load better than we could. */
static int plan_cpus(struct builder *b, struct view_cpus *cpus)
{
	struct wide_affinity all = { { b->ticket->cores } };
	int64_t cores;

	if (!b->ticket->set_cores && affinity_read(&all) < 0)
		return fail_errno(b->err, "num_cpus: cannot tell which cores there are");
	cores = CPU_COUNT_S(sizeof(all), all.sets);
	cpus->cores = all.sets[0];
	/* With cores past the first set, the figures are those of the average one in it. */
	if (cores > CPU_COUNT(&cpus->cores))
		memset(&cpus->cores, 0xff, sizeof(cpus->cores));
	cpus->count = (uint32_t)MIN(cores, CPU_SETSIZE);
	if (spec_limited(b->spec, SET_NUM_CPUS))
		cpus->count = MIN(cpus->count, (uint32_t)spec_number(b->spec, SET_NUM_CPUS));
	if (cpus->count < cores || !view_cpus_are_cores(cpus))
		b->walls->plan.view.traps |= VIEW_TRAP_GETAFFINITY;
	b->walls->plan.view.num_cpus = cpus->count;
	return 0;
}

/* The files about CPUs are made anew for each set of CPUs. */
static struct short_text shared_file(const struct builder *b, enum view_file file)
{
	struct short_text out;

	text_format(out.text, sizeof(out.text), "%s.%u", basename(view_path(file)),
		    file == VIEW_MEMINFO ? 0 : b->walls->shared.state.generation);
	return out;
}

static int create_file(struct builder *b, enum view_file file)
{
	struct view_figures figures = { spec_number(b->spec, SET_MAX_MEMORY), 0 };
	int *fd = &b->walls->shared.fds[SHARED_VIEW + file];

	b->walls->shared.state.view_in_shared_folder = b->has_mounts;
	if (b->has_mounts)
		*fd = openat(b->shared_folder, shared_file(b, file).text,
			     O_RDWR | O_CREAT | O_CLOEXEC, 0444);
	else
		*fd = memfd_create(basename(view_path(file)), MFD_CLOEXEC);
	if (*fd < 0 || fchmod(*fd, 0444) < 0 ||
	    view_write(*fd, file, &b->walls->shared.state.cpus, &figures) < 0)
		return fail_errno(b->err, "virtual_proc: cannot make %s", view_path(file));
	return 0;
}

int machine_show(struct builder *b, const char *name, const char *path)
{
	AUTO_CLOSE int place = path_open(AT_FDCWD, path, O_PATH, RESOLVE_NO_SYMLINKS);

	/* What the host lacks cannot contradict the other files. */
	if (place < 0 && errno == ENOENT)
		return 0;
	if (place < 0 || shared_folder_show(b, name, place) < 0)
		return fail_errno(b->err, "virtual_proc: cannot mount %s", path);
	return 0;
}

struct short_text machine_figure(enum view_file file)
{
	struct short_text out;

	text_format(out.text, sizeof(out.text), MACHINE_FIGURES "/%s", basename(view_path(file)));
	return out;
}

/* The supervisor opens these by name, as an account of its own. A sandbox's mounts are sealed. */
static int create_figures(struct builder *b)
{
	struct view_figures figures = { spec_number(b->spec, SET_MAX_MEMORY), 0 };
	int *folder = &b->walls->shared.fds[SHARED_FIGURES];

	fd_close(folder);
	*folder = path_make_dir(b->shared_folder, MACHINE_FIGURES, 0755);
	for (enum view_file file = VIEW_FILE_COUNT; file < VIEW_NONE; file++) {
		AUTO_CLOSE int fd = *folder < 0 ? -1
						: openat(*folder, basename(view_path(file)),
							 O_WRONLY | O_CREAT | O_CLOEXEC, 0666);

		/* A filled file is left alone: the supervisor may have lowered its cap. */
		if (fd < 0 || (lseek(fd, 0, SEEK_END) == 0 &&
			       view_write(fd, file, NULL, &figures) < 0 && errno != ENOENT))
			return fail_errno(b->err, "virtual_proc: cannot make %s", view_path(file));
	}
	return 0;
}

static int show_file(struct builder *b, enum view_file file)
{
	if (file == VIEW_ONLINE && b->has_mounts)
		return 0;
	if (b->walls->shared.fds[SHARED_VIEW + file] < 0 && create_file(b, file) < 0)
		return -1;
	if (!b->has_mounts)
		return 0;
	return machine_show(b, shared_file(b, file).text, view_path(file));
}

static void forget_files(struct builder *b, enum view_file first)
{
	for (enum view_file file = first; file < VIEW_FILE_COUNT; file++)
		fd_close(&b->walls->shared.fds[SHARED_VIEW + file]);
	b->walls->shared.state.cpus.count = 0;
}

static int show_cpus(struct builder *b)
{
	if (b->cpus.count != b->walls->shared.state.cpus.count ||
	    !CPU_EQUAL(&b->cpus.cores, &b->walls->shared.state.cpus.cores)) {
		forget_files(b, VIEW_STAT);
		b->walls->shared.state.cpus = b->cpus;
		/* Not a counter: a login that failed later on has left its files in the shared
		 * folder. */
		b->walls->shared.state.generation = (uint32_t)clock_now();
	}
	for (enum view_file file = VIEW_STAT; file < VIEW_FILE_COUNT; file++)
		if (show_file(b, file) < 0)
			return -1;
	return 0;
}

static int show_memory(struct builder *b)
{
	if (show_file(b, VIEW_MEMINFO) < 0)
		return -1;
	if (!b->has_mounts)
		return 0;
	for (enum view_file file = VIEW_VMSTAT; file <= VIEW_SWAPS; file++)
		if (machine_show(b, machine_figure(file).text, view_path(file)) < 0)
			return -1;
	return 0;
}

/* A nested run has no supervisor of its own. It goes on seeing what the outer sandbox sees. */
static int refuse_nested(struct builder *b)
{
	if (spec_limited(b->spec, SET_NUM_CPUS))
		return builder_cannot(b, SET_NUM_CPUS, b->no_mounts);
	return builder_given(b, SET_VIRTUAL_PROC)
		       ? builder_cannot(b, SET_VIRTUAL_PROC, b->no_mounts)
		       : 0;
}

int machine_plan(struct builder *b)
{
	if (!machine_is_smaller(b))
		return 0;
	if (b->walls->nested)
		return refuse_nested(b);
	if (!b->has_mounts && machine_keeps_real_cpus(b) &&
	    builder_cannot(b, SET_ALLOW,
			   "perf would lose samples under num_cpus without a mount namespace") < 0)
		return -1;
	if (!b->has_mounts)
		b->walls->plan.view.traps |= VIEW_TRAP_OPEN;
	if (spec_limited(b->spec, SET_MAX_MEMORY))
		b->walls->plan.view.traps |= VIEW_TRAP_SYSINFO;
	return limits_cpus(b->spec) ? plan_cpus(b, &b->cpus) : 0;
}

int machine_shrink(struct builder *b)
{
	if (!machine_is_smaller(b) || b->walls->nested)
		return 0;
	if (b->has_mounts && shared_folder_open(b) < 0)
		return -1;
	/* Logins can come through several hosts, not all of which may mount. */
	if (b->has_mounts && !b->walls->shared.state.view_in_shared_folder)
		forget_files(b, VIEW_MEMINFO);
	if (limits_cpus(b->spec) && show_cpus(b) < 0)
		return -1;
	if (b->has_mounts && create_figures(b) < 0)
		return -1;
	return spec_limited(b->spec, SET_MAX_MEMORY) ? show_memory(b) : 0;
}
