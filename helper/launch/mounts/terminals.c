/*
 * max_terminals: a devpts of the sandbox's own, which the kernel caps.
 *
 * The login's terminal is made outside, later, and has to keep its name. So /dev/pts becomes a
 * folder of links, with both file systems beneath it: the host's terminals keep their numbers,
 * and the sandbox's are numbered from OWN_TERMINALS_FIRST. The supervisor tells programs so.
 */
#include <inttypes.h>

#include "launch/mounts/mounts.h"
#include "lib/base/fd.h"
#include "lib/base/mount.h"
#include "lib/base/path.h"
#include "lib/enter/enter.h"

#define PTS "/dev/pts"
#define SHARED_DEVPTS "devpts"
#define SHARED_LINKS "pts"
/* The host gives out its lowest free number, but other logins may take theirs first. */
#define HOST_HEADROOM 128

static int provide(struct builder *b)
{
	char most[24];
	const char *const *options =
		MOUNT_OPTIONS("source", "devpts", "mode", "0600", "ptmxmode", "0666", "max", most);
	AUTO_CLOSE int mount = -1;

	text_format(most, sizeof(most), "%" PRId64, builder_own_terminals(b));
	b->walls->shared.state.terminals = MAX(spec_number(b->spec, SET_MAX_TERMINALS), 0);
	if (shared_folder_holds(b, SHARED_DEVPTS)) {
		mount = openat(b->shared_folder, SHARED_DEVPTS, O_PATH | O_CLOEXEC);
		return mount < 0 ? -1 : mount_reconfigure(mount, options);
	}
	mount = mount_new("devpts", options, MOUNT_ATTR_NOSUID | MOUNT_ATTR_NOEXEC);
	return mount < 0 || builder_show_supervisor(b, SHARED_TERMINALS, mount) < 0
		       ? -1
		       : shared_folder_keep(b, mount, SHARED_DEVPTS);
}

/* Links are made in rising order, so an earlier login has left those up to some number. */
static int add_links(int links, bool fresh, const char *folder, long first, long count)
{
	char name[24], target[32];
	long done = fresh ? 0 : count;

	for (; done > 0; done--) {
		text_format(name, sizeof(name), "%ld", first + done - 1);
		if (faccessat(links, name, F_OK, AT_SYMLINK_NOFOLLOW | AT_EACCESS) == 0)
			break;
	}
	for (; done < count; done++) {
		text_format(name, sizeof(name), "%ld", first + done);
		text_format(target, sizeof(target), "%s/%ld", folder, done);
		if (symlinkat(target, links, name) < 0)
			return -1;
	}
	return 0;
}

static int fill_links(struct builder *b)
{
	AUTO_CLOSE int links = path_make_dir(b->shared_folder, SHARED_LINKS, 0755);
	AUTO_CLOSEDIR DIR *host = opendir(PTS);
	struct dirent *entry;
	long highest = 0;
	bool fresh;

	if (links < 0 || !host)
		return -1;
	while ((entry = path_next(host)))
		highest = MAX(highest, strtol(entry->d_name, NULL, 10));
	if (errno)
		return -1;
	fresh = mkdirat(links, "host", 0) == 0;
	highest = MIN(highest + HOST_HEADROOM, OWN_TERMINALS_FIRST);
	if ((!fresh && errno != EEXIST) || (mkdirat(links, "own", 0) < 0 && errno != EEXIST) ||
	    (symlinkat(OWN_TERMINALS_PTMX, links, "ptmx") < 0 && errno != EEXIST) ||
	    add_links(links, fresh, "host", 0, highest) < 0)
		return -1;
	return add_links(links, fresh, "own", OWN_TERMINALS_FIRST, builder_own_terminals(b));
}

static int cover(const char *path, const char *with)
{
	AUTO_CLOSE int file = open(with, O_PATH | O_NOFOLLOW | O_CLOEXEC);

	return file < 0 ? -1 : mount_bind(file, 0, AT_FDCWD, path);
}

static int show(struct builder *b)
{
	AUTO_CLOSE int host = mount_clone(AT_FDCWD, PTS), links = -1, own = -1;

	if (host < 0 || (links = shared_folder_clone(b, SHARED_LINKS)) < 0 ||
	    (own = shared_folder_clone(b, SHARED_DEVPTS)) < 0 ||
	    mount_restrict(links, "", MOUNT_SEALED) < 0)
		return -1;
	/* The work holds its terminal by this mount, and so cannot chmod it open to others. */
	if (b->ticket->fds[TICKET_TERMINAL_RULES] >= 0 &&
	    mount_restrict(host, "", MOUNT_ATTR_RDONLY) < 0)
		return -1;
	if (mount_replace(links, AT_FDCWD, PTS) < 0 ||
	    mount_attach(host, AT_FDCWD, PTS "/host") < 0 ||
	    mount_attach(own, AT_FDCWD, PTS "/own") < 0 || cover(PTS "/host/ptmx", PTS "/ptmx") < 0)
		return -1;
	/* With a link: TIOCGPTPEER would take a mounted device for one beside /dev/pts. */
	return cover("/dev/ptmx", PTS "/ptmx");
}

static bool applies(const struct builder *b)
{
	return builder_own_terminals(b) > 0 && b->has_mounts;
}

int terminals_plan(struct builder *b)
{
	if (applies(b))
		b->walls->plan.view.traps |= VIEW_TRAP_TERMINALS;
	else if (spec_limited(b->spec, SET_MAX_TERMINALS))
		return builder_cannot(b, SET_MAX_TERMINALS, b->no_mounts);
	return 0;
}

int terminals_limit(struct builder *b)
{
	if (!applies(b))
		return 0;
	if (shared_folder_open(b) < 0)
		return -1;
	if (provide(b) < 0 || fill_links(b) < 0 || show(b) < 0)
		return fail_errno(b->err, "max_terminals: cannot make the sandbox's " PTS);
	return 0;
}

int terminals_hand_over(struct builder *b)
{
	int *fds = b->ticket->fds;
	AUTO_CLOSE int host = -1, links = -1;
	char label[8];

	if (!b->has_mounts || (fds[TICKET_TERMINAL_RULES] < 0 &&
			       fd_read_file(AT_FDCWD, ENTER_LABEL_FILE, label, sizeof(label)) < 0))
		return 0;
	host = applies(b) ? mount_clone(AT_FDCWD, PTS "/host") : open(PTS, O_PATH | O_CLOEXEC);
	if (host < 0 && (errno == ENOENT || errno == EACCES))
		return 0;
	/* Opened through a mount that lies beneath the links, a terminal keeps its name. */
	if (host < 0 || (applies(b) && ((links = mount_clone(AT_FDCWD, PTS)) < 0 ||
					mount_replace(host, AT_FDCWD, PTS) < 0 ||
					mount_attach(links, AT_FDCWD, PTS) < 0)))
		return fail_errno(b->err, "cannot prepare the way to the login's terminal");
	fds[TICKET_TERMINALS] = take_fd(&host);
	return 0;
}
