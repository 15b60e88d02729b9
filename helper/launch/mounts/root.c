/*
 * root: another system as /. It is an overlay with nothing to write to: the image, under a small
 * layer that has places for the host's mounts. The later steps then work on it as on the host's.
 */
#include <pwd.h>

#include "launch/mounts/mounts.h"
#include "launch/mounts/root.h"
#include "lib/base/fd.h"
#include "lib/base/mount.h"
#include "lib/base/path.h"
#include "lib/base/selinux.h"
#include "lib/spec/path.h"
#include "lib/spec/uids.h"
#include "lib/state/history/store.h"

static void free_layer(struct root_layer *layer)
{
	fd_close(&layer->image);
	fd_close(&layer->scratch);
	fd_close(&layer->files);
	grants_free(&layer->carried);
}

static int carry(struct root_layer *layer, const char *path, bool writable)
{
	if (path && layer_carry(layer, path, path, writable) < 0)
		return fail_errno(layer->b->err, "root: cannot bring %s into the image", path);
	return 0;
}

static int carry_from_host(struct root_layer *layer)
{
	static const char *const live[] = { "/proc", "/sys", "/dev", "/run", "/tmp", "/var/tmp" };
	static const char *const settings[] = { "/etc/resolv.conf", "/etc/hosts", "/etc/localtime",
						"/etc/profile.d/sandlock.sh", SANDLOCK_CONF };
	const struct spec *spec = layer->b->spec;
	char drop_ins[PATH_MAX], history[PATH_MAX], home[PATH_MAX];

	text_format(drop_ins, sizeof(drop_ins), "%.*s.d", (int)strlen(SANDLOCK_CONF) - 5,
		    SANDLOCK_CONF);
	text_format(history, sizeof(history), "%s/" HISTORY_FOLDER, spec->state_dir);
	text_format(home, sizeof(home), "%s", spec->account.home);
	path_tidy(home);
	for (size_t i = 0; i < ARRAY_SIZE(live); i++)
		if (carry(layer, live[i], true) < 0)
			return -1;
	for (size_t i = 0; i < ARRAY_SIZE(settings); i++)
		if (carry(layer, settings[i], false) < 0)
			return -1;
	if (carry(layer, drop_ins, false) < 0 || carry(layer, spec->runtime_dir, true) < 0 ||
	    (selinux_is_on() && carry(layer, "/etc/selinux", false) < 0) ||
	    (spec->kind == SPEC_LOGIN &&
	     (carry(layer, history, false) < 0 || carry(layer, SEEN_GROUPS_FOLDER, false) < 0)))
		return -1;
	if (layer->b->has_workdir && carry(layer, spec_value(spec, SET_WORKDIR)->text, true) < 0)
		return -1;
	/* Service accounts have homes such as / and /bin. */
	return home[0] != '/' || strstr(home, "/../") || path_is_system_folder(home)
		       ? 0
		       : carry(layer, home, true);
}

/* A client finds its server by the host's configuration. */
static int carry_allowed(struct root_layer *layer)
{
	for (enum allow_id id = 0; id < ALLOW_COUNT; id++)
		FOR_EACH_ALLOWED_PATH(entry, id)
			if (spec_allows(layer->b->spec, id) && !path_within(entry->path, "/run") &&
			    entry->use != ALLOW_AS_DEVICE && carry(layer, entry->path, false) < 0)
				return -1;
	return 0;
}

static int make_places_for_binds(struct root_layer *layer)
{
	struct builder *b = layer->b;
	char real[PATH_MAX];

	for (size_t i = 0; i < b->binds.count; i++)
		if (layer_make_place(layer, b->binds.items[i].path, b->binds.items[i].folder,
				     real) < 0)
			return fail_errno(b->err, "binds: cannot make %s in the image",
					  b->binds.items[i].path);
	return 0;
}

static int open_layers(struct root_layer *layer)
{
	struct builder *b = layer->b;
	char path[PATH_MAX];

	layer->image = root_image_open(b->spec, &layer->detached, b->err);
	if (layer->image < 0)
		return -1;
	layer->scratch = mount_new("tmpfs", MOUNT_OPTIONS("source", "sandlock"), MOUNT_INERT);
	if (layer->scratch < 0 ||
	    (layer->files = path_make_dir(layer->scratch, "layer", 0755)) < 0 ||
	    path_canonical(layer->image, path) < 0)
		return fail_errno(b->err, "root: cannot make a layer over the image");
	layer->prefix = path[1] ? strlen(path) : 0;
	return 0;
}

/* Before Linux 6.15 an overlay's layers have to be attached. They end up beneath the new root. */
static int attach_layers(const struct root_layer *layer)
{
	if (mount_attach(layer->scratch, AT_FDCWD, "/") < 0)
		return -1;
	if (!layer->detached)
		return 0;
	return mkdirat(layer->scratch, "image", 0) < 0
		       ? -1
		       : mount_attach(layer->image, layer->scratch, "image");
}

static int assemble(struct root_layer *layer)
{
	struct builder *b = layer->b;
	AUTO_CLOSE int root = -1;
	char layers[128];
	const char *const *options =
		MOUNT_OPTIONS("source", "sandlock", "lowerdir", layers,
			      SELINUX_LABEL(selinux_is_helper(), "context", "sandlock_root_t"));

	if (attach_layers(layer) < 0)
		return fail_errno(b->err, "root: cannot mount the layers of the image");
	text_format(layers, sizeof(layers), "%s:%s", path_of_fd(layer->files).text,
		    path_of_fd(layer->image).text);
	root = mount_new("overlay", options, MOUNT_INERT | MOUNT_ATTR_RDONLY);
	if (root < 0 || mount_attach(root, AT_FDCWD, "/") < 0)
		return fail_errno(b->err, "root: cannot mount %s with overlayfs",
				  spec_value(b->spec, SET_ROOT)->text);
	grants_sort(&layer->carried);
	for (size_t i = 0; i < layer->carried.count; i++) {
		const struct grant *entry = &layer->carried.items[i];
		AUTO_CLOSE int place =
			rights_open(&b->user, root, entry->path + 1, O_PATH, RESOLVE_NO_SYMLINKS);

		if (place < 0 || mount_attach(entry->mount, place, "") < 0)
			return fail_errno(b->err, "root: cannot mount %s", entry->path);
	}
	/* The rule that guards the GPUs knows / by its inode. */
	if (setns(b->ticket->fds[TICKET_MOUNT_NS], CLONE_NEWNS) < 0 || stat("/", &b->root) < 0)
		return fail_errno(b->err, "root: cannot enter the image");
	return 0;
}

int root_check_shell(struct builder *b)
{
	const char *image = spec_value(b->spec, SET_ROOT)->text;
	char start[8];

	if (!b->shell)
		return 0;
	if (builder_as_user(b) < 0)
		return -1;
	if (faccessat(AT_FDCWD, b->shell, X_OK, AT_EACCESS) < 0)
		return fail_errno(b->err, "root: %s lacks the account's shell; install %s in it",
				  image, b->shell);
	/* EACCES: it can be run, but not read. */
	if (fd_read_file(AT_FDCWD, b->shell, start, sizeof(start)) < 0 && errno != EACCES)
		return fail_errno(b->err, "root: %s is damaged: cannot read %s", image, b->shell);
	return builder_as_self(b);
}

static int find_shell(struct builder *b)
{
	const struct passwd *entry = getpwnam(b->spec->account.name);

	if (!entry)
		return fail(b->err, "root: cannot look up %s", b->spec->account.name);
	b->shell = strdup(entry->pw_shell[0] ? entry->pw_shell : "/bin/sh");
	return b->shell ? 0 : fail_errno(b->err, "root: cannot keep track of the shell");
}

int root_enter(struct builder *b)
{
	__attribute__((cleanup(free_layer))) struct root_layer layer = {
		.b = b, .image = -1, .scratch = -1, .files = -1
	};
	bool needs_shared_folder = spec_limited(b->spec, SET_PRIVATE_TMP) ||
				   builder_lists_root(b) || builder_given(b, SET_ALLOW);

	if (!spec_value(b->spec, SET_ROOT)->text)
		return 0;
	if (!b->has_mounts)
		return builder_cannot(b, SET_ROOT, b->no_mounts);
	/* Made later, the shared folder would hold the image for as long as the sandbox lives. */
	if ((needs_shared_folder && shared_folder_open(b) < 0) ||
	    (b->spec->kind == SPEC_LOGIN && find_shell(b) < 0) || open_layers(&layer) < 0)
		return -1;
	if (root_add_accounts(&layer) < 0 || root_add_programs(&layer) < 0 ||
	    carry_from_host(&layer) < 0 || carry_allowed(&layer) < 0 ||
	    make_places_for_binds(&layer) < 0)
		return -1;
	return assemble(&layer);
}
