/* Reads a real file and writes the virtual one. */
#include "lib/view/view.h"

#include <fcntl.h>

const char *view_path(enum view_file file)
{
	static const char *const paths[] = { [VIEW_MEMINFO] = "/proc/meminfo",
					     [VIEW_STAT] = "/proc/stat",
					     [VIEW_CPUINFO] = "/proc/cpuinfo",
					     [VIEW_ONLINE] = (VIEW_CPU_DIR "/online") };

	return paths[file];
}

static char *read_whole(const char *path)
{
	AUTO_FCLOSE FILE *file = fopen(path, "re");
	AUTO_FREE char *text = NULL;
	size_t room = 0;

	return file && getdelim(&text, &room, '\0', file) >= 0 ? take_ptr(text) : NULL;
}

int view_write(int fd, enum view_file file, const struct view_cpus *cpus,
	       const struct view_figures *figures)
{
	AUTO_FREE char *real = NULL, *text = NULL;
	size_t size = 0;
	FILE *out;

	if (file != VIEW_ONLINE && !(real = read_whole(view_path(file))))
		return -1;
	out = open_memstream(&text, &size);
	if (!out)
		return -1;
	if (file == VIEW_MEMINFO)
		view_meminfo(out, real, figures);
	else if (file == VIEW_STAT)
		view_stat(out, real, cpus);
	else if (file == VIEW_CPUINFO)
		view_cpuinfo(out, real, cpus);
	else
		view_online(out, cpus);
	/* Overwritten, then cut: a reader never finds the file empty. */
	if (fclose(out) != 0 || pwrite(fd, text, size, 0) != (ssize_t)size)
		return -1;
	return ftruncate(fd, (off_t)size);
}
