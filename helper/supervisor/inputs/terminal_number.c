/*
 * Under max_terminals the kernel numbers the sandbox's terminals from 0, as it does the host's.
 * In /dev/pts they stand from OWN_TERMINALS_FIRST. This only names them; the cap is the kernel's.
 */
#include "supervisor/inputs/inputs.h"

#include <fcntl.h>
#include <string.h>

#include "lib/sandbox/traps.h"
#include "supervisor/budget/backend.h"
#include "supervisor/budget/containers.h"
#include "supervisor/budget/meter.h"
#include "supervisor/budget/room.h"
#include "supervisor/output/notice.h"

#define INDEX_KEY "tty-index:"

/* The number of one of the sandbox's own; 0 if the descriptor is anything else, -1 if unknown. */
static int find_number(const struct call *call)
{
	char file[64] = "", info[512];
	int fd = (int)call->args[0];
	const char *index;

	if (readlinkat(AT_FDCWD, proc_fd_path(call->tid, fd).text, file, sizeof(file) - 1) < 0)
		return errno == ENOENT ? 0 : -1;
	if (strcmp(file, OWN_TERMINALS_PTMX) != 0)
		return 0;
	if (!proc_fd_info(call->tid, fd, info, sizeof(info)))
		return -1;
	index = strstr(info, INDEX_KEY);
	return index ? OWN_TERMINALS_FIRST + (int)strtol(index + strlen(INDEX_KEY), NULL, 10) : 0;
}

/* A container's devpts has no cap. The caller's new terminal is among those that are counted. */
static bool refuse_in_container(struct sandbox *sandbox, struct login *login,
				const struct call *call)
{
	int64_t most = sandbox->shared.state.terminals;

	if (!sandbox->container_uid || most <= 0)
		return false;
	(void)member_of_thread(sandbox, login, call->tid);
	members_sweep(sandbox);
	if (containers_count_terminals(sandbox) <= most)
		return false;
	notice_limit(sandbox, &(struct limit_hit){ .setting = SET_MAX_TERMINALS,
						   .cap = most,
						   .use = most,
						   .lacking = "terminals",
						   .pid = call->tid });
	call_fail(call, ENOSPC);
	return true;
}

void terminal_number_request(struct sandbox *sandbox, struct login *login, const struct call *call)
{
	int number = find_number(call);

	if (refuse_in_container(sandbox, login, call))
		return;
	/* The refusal of the next one is not trapped. */
	if (number > 0)
		room_count_terminals(sandbox, call->tid);
	/* In doubt it fails: the kernel's own answer would name one of the host's terminals. */
	if (number == 0)
		call_continue(call);
	else if (number < 0)
		call_fail(call, EIO);
	else if (call_write(call, call->args[2], &number, sizeof(number)) != sizeof(number))
		call_fail(call, EFAULT);
	else
		call_return(call, 0);
}
