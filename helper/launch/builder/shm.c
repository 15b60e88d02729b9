/* When a sandbox keeps the host's /dev/shm, although max_memory would bring one of its own. */
#include "launch/builder/builder.h"
#include "lib/base/path.h"

/* The caller of a run expects to find there afterwards what it has written. */
static bool run_asks_for_it(const struct spec *spec)
{
	const struct setting_value *writable = spec_value(spec, SET_FS_WRITABLE);
	char shm[PATH_MAX], real[PATH_MAX];

	path_resolve("/dev/shm", shm);
	for (size_t i = 0; i < writable->count; i++) {
		path_resolve(writable->strings[i], real);
		if (strcmp(real, shm) == 0)
			return true;
	}
	return getcwd(real, sizeof(real)) && strcmp(real, shm) == 0;
}

void builder_choose_shm(struct builder *b)
{
	b->keeps_host_shm = b->walls->ipc_uncounted ||
			    (b->spec->kind == SPEC_RUN && spec_limited(b->spec, SET_MAX_MEMORY) &&
			     run_asks_for_it(b->spec));
}
