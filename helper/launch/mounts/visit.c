/* A look at the files as `root` and `binds` would show them. */
#include "launch/mounts/visit.h"

#include "launch/mounts/mounts.h"
#include "lib/base/log.h"

bool visit_is_needed(const struct spec *spec)
{
	return spec_number(spec, SET_ENFORCE) &&
	       (spec_value(spec, SET_ROOT)->text || spec_value(spec, SET_BINDS)->count);
}

static int build(struct builder *b)
{
	if (namespaces_enter(b) < 0)
		return -1;
	/* A survey takes the namespace as given, and this is the host's own without one. */
	if (b->ticket->fds[TICKET_MOUNT_NS] < 0)
		return fail(b->err, "root and binds cannot be tried: %s", b->no_mounts);
	b->surveying = true;
	if (binds_collect(b) < 0 || root_enter(b) < 0 || binds_attach(b) < 0)
		return -1;
	return root_check_shell(b);
}

int visit_begin(struct visit *visit, const struct spec *spec, struct error *err)
{
	static struct ticket ticket;
	struct walls walls = { 0 };
	struct builder b = { .spec = spec,
			     .walls = &walls,
			     .ticket = &ticket,
			     .err = err,
			     .user = account_rights(&spec->account),
			     .store = -1,
			     .has_workdir = spec_value(spec, SET_WORKDIR)->text };
	mode_t mask;
	int result;

	if (geteuid() != 0)
		return fail(err,
			    "%s has the setting %s, which only root can look into from outside",
			    spec->account.name,
			    setting_name(spec_value(spec, SET_ROOT)->text ? SET_ROOT : SET_BINDS));
	visit->folder = open(".", O_PATH | O_CLOEXEC);
	visit->namespace = open("/proc/self/ns/mnt", O_RDONLY | O_CLOEXEC);
	if (visit->folder < 0 || visit->namespace < 0)
		return fail_errno(err, "cannot note the way back from the sandbox's files");
	ticket_init(&ticket);
	mask = umask(0);
	result = build(&b);
	umask(mask);
	if (ticket.fds[TICKET_MOUNT_NS] < 0)
		fd_close(&visit->namespace);
	ticket_close(&ticket);
	grants_free(&b.binds);
	free(b.shell);
	return rights_return(&b.user) < 0 ? fail_errno(err, "cannot take root's rights back")
					  : result;
}

void visit_end(struct visit *visit)
{
	if (visit->namespace >= 0 && visit->folder >= 0 &&
	    (setns(visit->namespace, CLONE_NEWNS) < 0 || fchdir(visit->folder) < 0)) {
		log_stderr("cannot return from the sandbox's files: %s", strerror(errno));
		exit(EXIT_FAILURE);
	}
	fd_close(&visit->namespace);
	fd_close(&visit->folder);
}
