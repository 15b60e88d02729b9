/* gpu_devices: Landlock rules on the device nodes, and the variables that frameworks read. */
#include <glob.h>

#include "launch/landlock/rules.h"
#include "lib/base/fd.h"
#include "lib/base/path.h"

#define FIRST_RENDER_NODE 128

/* None of these gives the use of a GPU whose own node stays closed. */
static const char *const control_nodes[] = { "/dev/nvidiactl", "/dev/nvidia-uvm",
					     "/dev/nvidia-uvm-tools", "/dev/nvidia-modeset",
					     "/dev/kfd" };

static bool exists(const char *path)
{
	return access(path, F_OK) == 0;
}

static struct short_text node(const char *prefix, uint32_t number)
{
	struct short_text out;

	text_format(out.text, sizeof(out.text), "/dev/%s%u", prefix, number);
	return out;
}

static int allow_matches(struct builder *b, const char *pattern, const char *folder)
{
	glob_t found = { 0 };
	int status =
		glob(pattern, 0, NULL, &found) == GLOB_NOSPACE ? fail(b->err, "out of memory") : 0;

	for (size_t i = 0; status == 0 && i < found.gl_pathc; i++) {
		char path[PATH_MAX];

		text_format(path, sizeof(path), "%s/%s", folder, basename(found.gl_pathv[i]));
		status = files_allow_if_present(b, path, FS_DEVICE);
	}
	globfree(&found);
	return status;
}

static bool has_minor(int gpus, const char *address, uint32_t number)
{
	char path[PATH_MAX], text[2048];
	const char *minor;

	text_format(path, sizeof(path), "%s/information", address);
	if (fd_read_file(gpus, path, text, sizeof(text)) < 0)
		return false;
	minor = strstr(text, "Device Minor:");
	return minor && strtoul(minor + strlen("Device Minor:"), NULL, 10) == number;
}

/* A card with no render node, such as the server's console, puts the two numberings out of step. */
static int allow_render_node(struct builder *b, uint32_t number)
{
	char card[64], pattern[PATH_MAX];

	text_format(card, sizeof(card), "/sys/class/drm/renderD%u/device/drm",
		    FIRST_RENDER_NODE + number);
	text_format(pattern, sizeof(pattern), "%s/*", card);
	if (exists(card))
		return allow_matches(b, pattern, "/dev/dri");
	if (files_allow_if_present(b, node("dri/card", number).text, FS_DEVICE) < 0)
		return -1;
	return files_allow_if_present(b, node("dri/renderD", FIRST_RENDER_NODE + number).text,
				      FS_DEVICE);
}

/* The numbers in /dev/dri count every graphics card, the server's own console among them. */
static int allow_dri(struct builder *b, uint32_t number)
{
	AUTO_CLOSEDIR DIR *gpus = opendir(NVIDIA_DIR);
	struct dirent *entry;
	char pattern[PATH_MAX];

	if (!gpus)
		return allow_render_node(b, number);
	while ((entry = path_next(gpus)) && !has_minor(dirfd(gpus), entry->d_name, number))
		;
	if (!entry)
		return 0;
	text_format(pattern, sizeof(pattern), "/sys/bus/pci/devices/%s/drm/*", entry->d_name);
	return allow_matches(b, pattern, "/dev/dri");
}

/* Without NVIDIA's driver, GPU N is the Nth render node. */
static bool is_present(uint32_t number)
{
	return exists(node("nvidia", number).text) ||
	       (!exists("/dev/nvidiactl") &&
		exists(node("dri/renderD", FIRST_RENDER_NODE + number).text));
}

/* Both return how many GPUs the sandbox gets. */
static int allow_chosen(struct builder *b)
{
	const struct setting_value *chosen = spec_value(b->spec, SET_GPU_DEVICES);
	int count = 0;

	for (size_t i = 0; i < chosen->count; i++) {
		uint32_t number = chosen->numbers[i];

		if (!is_present(number)) {
			ticket_lack(b->ticket, setting_name(SET_GPU_DEVICES), LACK_HOST,
				    "gpu_devices: this host has no GPU %u (%s)", number,
				    node("nvidia", number).text);
			continue;
		}
		if (files_allow_if_present(b, node("nvidia", number).text, FS_DEVICE) < 0 ||
		    allow_dri(b, number) < 0)
			return -1;
		count++;
	}
	return count;
}

static int allow_every_one(struct builder *b)
{
	glob_t found = { 0 };
	int count = 0;

	if (allow_matches(b, "/dev/nvidia*", "/dev") < 0 ||
	    files_allow_if_present(b, "/dev/dri", FS_DEVICE) < 0)
		return -1;
	if (glob("/dev/nvidia[0-9]*", 0, NULL, &found) == 0 ||
	    (!exists("/dev/nvidiactl") && glob("/dev/dri/renderD*", 0, NULL, &found) == 0))
		count = (int)found.gl_pathc;
	globfree(&found);
	return count;
}

static int allow_driver(struct builder *b)
{
	for (size_t i = 0; i < ARRAY_SIZE(control_nodes); i++)
		if (files_allow_if_present(b, control_nodes[i], FS_DEVICE) < 0)
			return -1;
	if (exists(NVIDIA_DIR) && !exists("/dev/nvidia-uvm"))
		ticket_lack(b->ticket, setting_name(SET_GPU_DEVICES), LACK_HOST,
			    "gpu_devices: /dev/nvidia-uvm is missing, and cannot be made "
			    "from inside; run `nvidia-modprobe -u -c 0` at boot");
	if (files_allow_if_present(b, "/run/nvidia-persistenced", FS_READ | FS_RESOLVE_UNIX) < 0 ||
	    files_allow_if_present(b, "/sys", FS_READ) < 0)
		return -1;
	return files_allow_proc(b);
}

/* The libraries number the devices that they can open from 0, whatever the nodes are called. */
static int set_variable(struct builder *b, const char *name, int count)
{
	struct ticket *ticket = b->ticket;
	char *text = ticket->env[ticket->env_count];
	bool fits = ticket->env_count < TICKET_MAX_ENV &&
		    text_format(text, TICKET_TEXT_SIZE, "%s=", name);

	for (int i = 0; fits && i < count; i++)
		fits = text_append(text, TICKET_TEXT_SIZE, "%s%d", i ? "," : "", i);
	if (!fits)
		return fail(b->err, "gpu_devices: too many GPUs for %s", name);
	ticket->env_count++;
	return 0;
}

int gpu_allow(struct builder *b)
{
	int count;

	/* If best_effort has dropped the setting, all GPUs show, and the numbers would be wrong. */
	if (!builder_given(b, SET_GPU_DEVICES) || (b->guard_gpus && !b->handled.files))
		return 0;
	b->cause.setting = SET_GPU_DEVICES;
	count = b->guard_gpus ? allow_chosen(b) : allow_every_one(b);
	if (count < 0 || (count > 0 && allow_driver(b) < 0) ||
	    set_variable(b, "CUDA_VISIBLE_DEVICES", count) < 0)
		return -1;
	return set_variable(b, "ROCR_VISIBLE_DEVICES", count);
}
