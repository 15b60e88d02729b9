/*
 * The host's programs that have to work inside a root image. The image's libraries may be too old
 * or missing, so a script in each one's place starts it with the host's loader and libraries.
 */
#include <dlfcn.h>
#include <glob.h>
#include <gnu/libc-version.h>
#include <sys/auxv.h>

#include "launch/mounts/root.h"
#include "lib/base/path.h"
#include "lib/wire/broker.h"

#define HOST "/usr/lib/sandlock-host"

/* The loader need not be beside libc: on arm64 Fedora they are in /usr/lib and /usr/lib64. */
static int find_file_at(uintptr_t address, char path[PATH_MAX])
{
	Dl_info info;

	errno = ENOENT;
	/* NOLINTNEXTLINE(performance-no-int-to-ptr) */
	return dladdr((void *)address, &info) && realpath(info.dli_fname, path) ? 0 : -1;
}

static int add_libraries(struct root_layer *layer, char folder[PATH_MAX])
{
	char loader[PATH_MAX];

	if (find_file_at(getauxval(AT_BASE), loader) < 0 ||
	    find_file_at((uintptr_t)gnu_get_libc_version(), folder) < 0)
		return -1;
	*strrchr(folder, '/') = '\0';
	return layer_carry(layer, loader, HOST "/ld.so", false) < 0
		       ? -1
		       : layer_carry(layer, folder, HOST "/lib", false);
}

static int add_script(struct root_layer *layer, const char *path)
{
	AUTO_CLOSE int script = layer_create(layer, path, 0755);

	return script < 0 ? -1
			  : dprintf(script,
				    "#!/bin/sh\nexec " HOST
				    "/ld.so --inhibit-cache --library-path " HOST "/lib " HOST
				    "/%s \"$@\"\n",
				    basename(path));
}

static int add_program(struct root_layer *layer, const char *path)
{
	char inside[PATH_MAX];

	text_format(inside, sizeof(inside), HOST "/%s", basename(path));
	return layer_carry(layer, path, inside, false) < 0 ? -1 : add_script(layer, path);
}

/* `sandlock` goes by the name that it is started under. */
static int add_account_tools(struct root_layer *layer)
{
	const struct setting_value *tools = spec_value(layer->b->spec, SET_ACCOUNT_TOOLS);

	for (size_t i = 0; spec_has_broker(layer->b->spec) && i < tools->count; i++) {
		char path[64], inside[64];

		text_format(path, sizeof(path), BROKER_TOOL_DIR "%s", tools->strings[i]);
		text_format(inside, sizeof(inside), HOST "/%s", tools->strings[i]);
		if ((layer_link(layer, inside, "sandlock") < 0 || add_script(layer, path) < 0) &&
		    errno != EEXIST)
			return -1;
	}
	return 0;
}

/* NVIDIA's libraries work only with the very driver that they came with. */
static int add_gpu_libraries(struct root_layer *layer, const char *folder)
{
	char pattern[PATH_MAX + 64];
	glob_t found = { 0 };
	int result;

	if (access("/dev/nvidiactl", F_OK) < 0)
		return 0;
	text_format(pattern, sizeof(pattern), "%s/lib{cuda,nvcuvid,nvidia-*}.so*", folder);
	result = glob(pattern, GLOB_BRACE, NULL, &found) == GLOB_NOSPACE ? -1 : 0;
	for (size_t i = 0; result == 0 && i < found.gl_pathc; i++)
		result = layer_carry(layer, found.gl_pathv[i], found.gl_pathv[i], false);
	globfree(&found);
	return result < 0 ? -1
			  : layer_carry(layer, "/usr/bin/nvidia-smi", "/usr/bin/nvidia-smi", false);
}

int root_add_programs(struct root_layer *layer)
{
	/* What sshd starts by the host's name for it. */
	static const char *const if_missing[] = { "/usr/lib/openssh/sftp-server",
						  "/usr/libexec/openssh/sftp-server",
						  "/usr/lib/ssh/sftp-server",
						  "/usr/libexec/ssh/sftp-server", "/usr/bin/scp" };
	struct error *err = layer->b->err;
	char folder[PATH_MAX];

	if (add_libraries(layer, folder) < 0 || add_program(layer, SANDLOCK_COMMAND) < 0 ||
	    add_account_tools(layer) < 0)
		return fail_errno(err, "root: cannot put " SANDLOCK_COMMAND " in the image");
	for (size_t i = 0; layer->b->spec->kind == SPEC_LOGIN && i < ARRAY_SIZE(if_missing); i++)
		if (access(if_missing[i], X_OK) == 0 && !layer_image_has(layer, if_missing[i]) &&
		    add_program(layer, if_missing[i]) < 0)
			return fail_errno(err, "root: cannot put %s in the image", if_missing[i]);
	if (add_gpu_libraries(layer, folder) < 0)
		return fail_errno(err, "root: cannot put the GPU driver's libraries in the image");
	return 0;
}
