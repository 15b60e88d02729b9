/* Telling of members that the kernel killed because the host, or a slice, ran out of memory. */
#include "supervisor/budget/metered/metered.h"

#include <fcntl.h>
#include <limits.h>

#include "lib/base/fd.h"
#include "lib/base/text.h"

/* The host's own count is a long file. It is followed only for a process that could be chosen. */
#define LIKELY_VICTIM (32 * MIB)
#define HOST_GAP SECOND

/* The work is in the same cgroup as the supervisor. */
static struct slice_limit slice_shortages(void)
{
	char text[PATH_MAX], path[PATH_MAX] = "";
	const char *own;

	if (fd_read_file(AT_FDCWD, "/proc/self/cgroup", text, sizeof(text)) >= 0 &&
	    (own = strstr(text, "0::/"))) {
		own += strlen("0::");
		text_format(path, sizeof(path), "/sys/fs/cgroup%.*s", (int)strcspn(own, "\n"), own);
	}
	return slices_memory(AT_FDCWD, path);
}

/* The rise in the host's count, which includes the kills in any cgroup, since it was last read. */
static int64_t new_host_kills(void)
{
	AUTO_FCLOSE FILE *table = fopen("/proc/vmstat", "re");
	int64_t before = metered.host_kills;
	bool known = metered.host_kills_seen != 0;
	char line[96];

	while (table && fgets(line, sizeof(line), table)) {
		if (strncmp(line, "oom_kill ", strlen("oom_kill ")) != 0)
			continue;
		metered.host_kills = strtoll(line + strlen("oom_kill "), NULL, 10);
		metered.host_kills_seen = clock_now();
		break;
	}
	if (!known)
		metered.slice_shortages.count = slice_shortages().times;
	return known ? metered.host_kills - before : 0;
}

/* 1 or 0; -1 if its parent has waited for it, and this kernel keeps no record of how it ended. */
static int is_likely_victim(const struct member *member)
{
	return oom_is_explained(member) || member->last_size < LIKELY_VICTIM
		       ? 0
		       : oom_died_of_sigkill(member);
}

/* Names the victims that are still dying, as their kills will not be counted a second time. */
static void find_host_victims(struct sandbox *sandbox, int64_t kills,
			      const struct member *already_reported, struct oom_cause cause)
{
	struct member *member;

	LIST_FOREACH(member, &sandbox->members.all, link) {
		if (kills <= 0 || member == already_reported || is_likely_victim(member) <= 0)
			continue;
		member->dying = true;
		oom_report(sandbox, oom_departure(member), cause);
		kills--;
	}
}

void metered_oom_watch(struct sandbox *sandbox)
{
	int64_t kills;

	if (sandbox->memory.resident >= LIKELY_VICTIM &&
	    clock_now() - metered.host_kills_seen >= HOST_GAP && (kills = new_host_kills()) > 0)
		find_host_victims(sandbox, kills, NULL,
				  oom_above(slice_shortages(), &metered.slice_shortages));
}

void metered_oom_departed(struct sandbox *sandbox, const struct member *member)
{
	int victim = is_likely_victim(member);
	int64_t kills = victim ? new_host_kills() : 0;
	struct oom_cause cause;

	if (kills <= 0)
		return;
	cause = oom_above(slice_shortages(), &metered.slice_shortages);
	/* With no record, the kill could be anyone's on the host, unless our own slice ran out. */
	if (victim > 0 || cause.scope == SCOPE_SLICE) {
		oom_report(sandbox, oom_departure(member), cause);
		kills--;
	}
	find_host_victims(sandbox, kills, member, cause);
}
