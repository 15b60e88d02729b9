/*
 * fs_base = "full": where Debian and Fedora put installed software, and the folders in which each
 * account keeps something. Those hold other people's files too, and sockets that lead out of the
 * sandbox, so it gets empty ones of its own in their place.
 */
#include <fcntl.h>

#include "launch/builder/lookup.h"
#include "launch/landlock/rules.h"
#include "lib/base/path.h"

/* clang-format off */
static const char *const software[] = {
	/* Add-on packages, and the variable data of all packages. */
	"/opt", "/var/opt", "/var/lib", "/var/cache", "/var/db", "/var/local", "/var/games",
	"/libx32", "/var/yp",
	/* Who is logged in, and who was. */
	"/var/log/wtmp", "/var/log/lastlog", "/run/systemd/sessions", "/run/systemd/users",
	"/run/systemd/seats",
};
/* clang-format on */

static bool locate(const struct builder *b, const char *path, char real[PATH_MAX])
{
	AUTO_CLOSE int fd = lookup_canonical(b->spec, path, real);

	return fd >= 0;
}

static bool is_writable(const struct builder *b, const char *real)
{
	return grants_rights_at(&b->grants, real) & FS_WRITE_FILE;
}

/* Gives an own folder, unless the policy opens the host's. pam_systemd may make that later. */
static int replace(struct builder *b, const char *path, const char *name, mode_t mode)
{
	char real[PATH_MAX];

	if (!locate(b, path, real)) {
		if (errno != ENOENT)
			return 0;
		path_resolve(path, real);
	}
	return is_writable(b, real) ? 0 : files_give_own(b, real, name, mode);
}

/* Setgid helpers do not work here, so an own setgid folder takes the mailbox's lock files. */
static int allow_mail(struct builder *b)
{
	char path[PATH_MAX];
	AUTO_CLOSE int mailbox = -1;
	struct stat status;

	if (b->has_mounts && replace(b, "/var/mail", "mail", 03777) < 0)
		return -1;
	if (text_format(path, sizeof(path), "/var/mail/%s", b->spec->account.name))
		mailbox = lookup_path(b->spec, path);
	if (mailbox < 0 || fstat(mailbox, &status) < 0 || status.st_uid != b->user.uid)
		return 0;
	return files_allow_open(b, mailbox, path, FS_EVERYTHING);
}

/* From 10.1, sshd puts a forwarded agent's socket in the home. */
static int allow_agent(struct builder *b, const char *home)
{
	char path[PATH_MAX];

	if (b->spec->kind != SPEC_LOGIN || strcmp(home, "/") == 0 ||
	    !text_format(path, sizeof(path), "%s/.ssh/agent", home) || is_writable(b, path))
		return 0;
	return files_give_own(b, path, "agent", 0700);
}

static int allow_own_folders(struct builder *b, const char *home)
{
	char runtime[32];

	text_format(runtime, sizeof(runtime), "/run/user/%u", b->user.uid);
	/* screen insists on that mode wherever it has no group of its own. */
	if (replace(b, runtime, "runtime", 0700) < 0 ||
	    replace(b, "/run/screen", "screen", 0777) < 0 ||
	    replace(b, "/run/lock", "lock", 01777) < 0)
		return -1;
	return home ? allow_agent(b, home) : 0;
}

/* A site may keep its homes among the software, as in /opt/home. */
static int allow_software(struct builder *b, const char *path, const char *home)
{
	char real[PATH_MAX], homes[PATH_MAX];

	if (!locate(b, path, real))
		return 0;
	text_format(homes, sizeof(homes), "%.*s", (int)(strrchr(home, '/') - home), home);
	if (path_within(homes, real) && strcmp(homes, real) != 0 &&
	    !(grants_rights_at(&b->grants, homes) & FS_READ_FILE)) {
		if (!b->has_mounts)
			return 0;
		if (files_give_own(b, homes, "homes", builder_opens_containers(b) ? 0555 : 0111) <
		    0)
			return -1;
	}
	return files_allow_if_present(b, path, FS_READ);
}

int files_allow_full(struct builder *b)
{
	char home[PATH_MAX];
	bool has_home = locate(b, b->spec->account.home, home);

	/* The homes beside it stay closed even if it is missing. */
	if (!has_home)
		path_resolve(b->spec->account.home, home);
	if (!b->has_mounts && builder_cannot(b, SET_FS_BASE, b->no_mounts) < 0)
		return -1;
	for (size_t i = 0; i < ARRAY_SIZE(software); i++)
		if (allow_software(b, software[i], home) < 0)
			return -1;
	if (b->has_mounts && allow_own_folders(b, has_home ? home : NULL) < 0)
		return -1;
	return allow_mail(b);
}
