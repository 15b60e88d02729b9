/*
 * /sys/devices/system for the smaller machine: one node with one block of memory, and one socket
 * with a thread for each core. The folders are made in the shared folder, once for each set of
 * CPUs.
 */
#include <ctype.h>

#include "launch/mounts/mounts.h"
#include "lib/base/fd.h"
#include "lib/base/mount.h"
#include "lib/base/path.h"

/* Where the real CPU folder shows inside the virtual one. */
#define REAL ".host"
/* Made last, so that what a failed login has begun is finished by the next. */
#define COMPLETE "complete"
#define NAME_SIZE 96

/* The first failure is kept, so that a list of entries is checked once, at its end. */
struct maker {
	int shared_folder, top, errnum;
};

static void check(struct maker *m, bool failed)
{
	if (failed && errno != EEXIST && !m->errnum)
		m->errnum = errno;
}

static int enter(struct maker *m, int parent, const char *name)
{
	int folder = path_make_dir(parent, name, 0755);

	check(m, folder < 0);
	return folder;
}

/* Files with the same text, whose names are parted by spaces. */
static void put(struct maker *m, int folder, const char *names, const char *text)
{
	char list[256], first[NAME_SIZE] = "", *rest;
	AUTO_CLOSE int fd = -1;

	text_format(list, sizeof(list), "%s", names);
	text_format(first, sizeof(first), "%s", strtok_r(list, " ", &rest));
	fd = openat(folder, first, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0444);
	check(m, fd < 0 || fd_write_all(fd, text, strlen(text)) < 0);
	for (const char *name; (name = strtok_r(NULL, " ", &rest));)
		check(m, linkat(folder, first, folder, name, 0) < 0);
}

static void put_cpus(struct maker *m, int folder, const char *masks, const char *lists,
		     const struct view_cpus *cpus)
{
	for (int is_list = !masks; is_list < 2; is_list++) {
		char text[4 * CPU_SETSIZE] = "";
		AUTO_FCLOSE FILE *out = fmemopen(text, sizeof(text), "w");

		if (out)
			(is_list ? view_online : view_mask)(out, cpus);
		check(m, !out || fflush(out) != 0);
		put(m, folder, is_list ? lists : masks, text);
	}
}

static bool is_numbered(const char *name, const char *prefix)
{
	return text_starts(name, prefix) && isdigit((unsigned char)name[strlen(prefix)]);
}

/* Each entry that has not been made leads to the host's, except its other CPUs and nodes. */
static void link_the_rest(struct maker *m, int folder, const char *real_path, const char *way)
{
	AUTO_CLOSEDIR DIR *real = opendir(real_path);
	const struct dirent *entry;
	char target[PATH_MAX];

	while (real && (entry = path_next(real))) {
		text_format(target, sizeof(target), "%s/%s", way, entry->d_name);
		if (!is_numbered(entry->d_name, "cpu") && !is_numbered(entry->d_name, "node"))
			check(m, symlinkat(target, folder, entry->d_name) < 0);
	}
	check(m, errno != 0 && errno != ENOENT);
}

static void make_cpu(struct maker *m, int parent, const struct view_cpus *cpus, uint32_t number,
		     uint32_t index)
{
	struct view_cpus one = { .count = 1 };
	char name[16], real[NAME_SIZE], way[NAME_SIZE];
	AUTO_CLOSE int folder = -1, topology = -1;

	CPU_SET(number, &one.cores);
	text_format(name, sizeof(name), "cpu%u", number);
	text_format(real, sizeof(real), VIEW_CPU_DIR "/%s", name);
	text_format(way, sizeof(way), "../" REAL "/%s", name);
	folder = enter(m, parent, name);
	topology = enter(m, folder, "topology");
	text_format(name, sizeof(name), "%u\n", index);
	put(m, topology, "core_id", name);
	put(m, topology, "physical_package_id die_id", "0\n");
	put_cpus(m, topology, "thread_siblings core_cpus", "thread_siblings_list core_cpus_list",
		 &one);
	put_cpus(m, topology, "core_siblings package_cpus die_cpus",
		 "core_siblings_list package_cpus_list die_cpus_list", cpus);
	check(m, symlinkat("../../node/node0", folder, "node0") < 0);
	link_the_rest(m, folder, real, way);
}

/*
 * htop and others count the cpuN folders. `possible` stays real: programs size arrays by it, and
 * index them with sched_getcpu(), which gives true numbers.
 */
static void make_cpus(struct maker *m, const struct view_cpus *cpus)
{
	AUTO_CLOSE int folder = enter(m, m->top, "cpu");
	uint32_t index = 0;

	check(m, mkdirat(folder, REAL, 0755) < 0);
	put_cpus(m, folder, NULL, "online present enabled", cpus);
	put(m, folder, "offline", "\n");
	for (uint32_t cpu = 0; cpu < CPU_SETSIZE; cpu++)
		if (view_shows_cpu(cpus, cpu))
			make_cpu(m, folder, cpus, cpu, index++);
	link_the_rest(m, folder, VIEW_CPU_DIR, REAL);
}

static void link_figure(struct maker *m, int folder, enum view_file file)
{
	check(m, linkat(m->shared_folder, machine_figure(file).text, folder,
			basename(view_path(file)), 0) < 0);
}

static void make_node(struct maker *m, const struct view_cpus *cpus)
{
	AUTO_CLOSE int nodes = enter(m, m->top, "node");
	AUTO_CLOSE int node = enter(m, nodes, "node0");

	put(m, nodes, "online possible has_cpu has_memory has_normal_memory", "0\n");
	put(m, node, "distance", "10\n");
	put_cpus(m, node, "cpumap", "cpulist", cpus);
	link_figure(m, node, VIEW_NODE_MEMINFO);
}

static void make_memory(struct maker *m)
{
	AUTO_CLOSE int blocks = enter(m, m->top, "memory");
	AUTO_CLOSE int block = enter(m, blocks, "memory0");

	link_figure(m, blocks, VIEW_BLOCK_SIZE);
	put(m, block, "state", "online\n");
	put(m, block, "online", "1\n");
	put(m, block, "removable", "0\n");
	put(m, block, "valid_zones", "Normal\n");
	check(m, symlinkat("../../node/node0", block, "node0") < 0);
}

/* With no limit on CPUs, the node has all that are online. */
static void read_online(struct maker *m, struct view_cpus *cpus)
{
	AUTO_FREE char *list = view_read(view_path(VIEW_ONLINE));

	check(m, !list && errno != ENOENT);
	for (char *at = list; at && isdigit((unsigned char)*at); at += *at == ',') {
		unsigned long first = strtoul(at, &at, 10);
		unsigned long last = *at == '-' ? strtoul(at + 1, &at, 10) : first;

		for (; first <= last && first < CPU_SETSIZE; first++)
			CPU_SET(first, &cpus->cores);
	}
	cpus->count = (uint32_t)CPU_COUNT(&cpus->cores);
}

static int make_all(struct builder *b, const char *name)
{
	AUTO_CLOSE int top = path_make_dir(b->shared_folder, name, 0755);
	struct maker m = { b->shared_folder, top, top < 0 ? errno : 0 };
	struct view_cpus cpus = b->cpus;

	if (faccessat(top, COMPLETE, F_OK, 0) == 0)
		return 0;
	if (cpus.count)
		make_cpus(&m, &cpus);
	else
		read_online(&m, &cpus);
	make_node(&m, &cpus);
	make_memory(&m);
	check(&m, !m.errnum && mkdirat(top, COMPLETE, 0755) < 0);
	errno = m.errnum;
	return errno ? fail_errno(b->err, "virtual_proc: cannot copy /sys/devices/system") : 0;
}

static int show_folder(struct builder *b, const char *top, const char *path)
{
	char name[NAME_SIZE];

	text_format(name, sizeof(name), "%s/%s", top, basename(path));
	return machine_show(b, name, path);
}

static int show_cpus(struct builder *b, const char *top)
{
	AUTO_CLOSE int real = mount_clone(AT_FDCWD, VIEW_CPU_DIR);

	if (real < 0 && errno == ENOENT)
		return 0;
	if (real >= 0 && show_folder(b, top, VIEW_CPU_DIR) < 0)
		return -1;
	if (real < 0 || mount_attach(real, AT_FDCWD, VIEW_CPU_DIR "/" REAL) < 0)
		return fail_errno(b->err, "virtual_proc: cannot fill " VIEW_CPU_DIR);
	return 0;
}

int machine_show_devices(struct builder *b)
{
	char top[32];

	if (!machine_is_smaller(b) || !b->has_mounts)
		return 0;
	text_format(top, sizeof(top), "system.%u",
		    b->cpus.count ? b->walls->shared.state.generation : 0);
	if (make_all(b, top) < 0 ||
	    (b->cpus.count && !machine_keeps_real_cpus(b) && show_cpus(b, top) < 0) ||
	    show_folder(b, top, VIEW_NODE_DIR) < 0)
		return -1;
	return spec_limited(b->spec, SET_MAX_MEMORY) ? show_folder(b, top, VIEW_MEMORY_DIR) : 0;
}
