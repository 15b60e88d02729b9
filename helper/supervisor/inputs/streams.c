/*
 * `run --user`: /dev/stdin and its like, where the stream is a file that the account may not open.
 * The path only picks one of the caller's descriptors. What decides is the file behind it, which
 * must be one that root gave as a stream, and the access that root's descriptor had.
 */
#include "supervisor/inputs/inputs.h"

#include "lib/base/caps.h"
#include "lib/base/path.h"
#include "lib/base/proc.h"
#include "lib/spec/path.h"

/* The caller's file that the path at `address` names, if that is a descriptor's name; or -1. */
static int find_named(const struct call *call, uint64_t address)
{
	char path[64] = "";
	int fd;

	if (call_read(call, address, path, sizeof(path) - 1) <= 0 || path[0] != '/')
		return -1;
	path_tidy(path);
	fd = path_descriptor(path);
	return fd < 0 ? -1 : open(proc_fd_path(call->tid, fd).text, O_PATH | O_CLOEXEC);
}

static int find_stream(const struct login *login, const struct call *call, uint64_t address,
		       uint64_t access)
{
	const struct view_plan *plan = &login->view;
	AUTO_CLOSE int handle = -1;
	struct statx file;

	if (!(plan->traps & (VIEW_TRAP_READING | VIEW_TRAP_WRITING)) || !access ||
	    (handle = find_named(call, address)) < 0 ||
	    statx(handle, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_INO | STATX_BTIME, &file) <
		    0)
		return -1;
	for (size_t i = 0; i < ARRAY_SIZE(plan->streams); i++)
		if (stream_same_file(plan->streams[i].file, stream_file(&file)) &&
		    !(access & ~plan->streams[i].access))
			return take_fd(&handle);
	return -1;
}

/* Without O_NONBLOCK, a FIFO would keep us waiting for its other end. */
static int open_again(int handle, int flags)
{
	int kept = O_ACCMODE | (flags & O_ACCMODE ? O_TRUNC : 0);
	AUTO_CLOSE int fd = -1;

	if (caps_switch(CAP_DAC_OVERRIDE, true) < 0)
		return -1;
	fd = open(path_of_fd(handle).text, (flags & kept) | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
	if (caps_switch(CAP_DAC_OVERRIDE, false) < 0 || fd < 0 ||
	    fcntl(fd, F_SETFL, flags & (O_APPEND | O_NONBLOCK)) < 0)
		return -1;
	return take_fd(&fd);
}

void streams_open(struct sandbox *sandbox, struct login *login, const struct call *call)
{
	const uint64_t *args = call->args + (call->kind == CALL_OPENAT);
	int flags = call->kind == CALL_CREAT ? O_WRONLY | O_TRUNC : (int)args[1];
	AUTO_CLOSE int handle = -1, fd = -1;

	if (!(flags & (O_PATH | O_DIRECTORY | O_NOFOLLOW | O_EXCL)))
		handle = find_stream(login, call, args[0], (uint64_t)stream_access(flags));
	if (handle >= 0 && (fd = open_again(handle, flags)) >= 0)
		call_return_fd(call, fd, flags & O_CLOEXEC);
	else if (call->kind != CALL_CREAT && login->view.traps & VIEW_TRAP_OPEN)
		view_open(sandbox, login, call);
	else
		call_continue(call);
}

void streams_access(struct sandbox *sandbox, struct login *login, const struct call *call)
{
	const uint64_t *args = call->args + (call->kind == CALL_ACCESSAT);
	AUTO_CLOSE int handle = find_stream(login, call, args[0], (uint32_t)args[1]);

	(void)sandbox;
	if (handle >= 0)
		call_return(call, 0);
	else
		call_continue(call);
}
