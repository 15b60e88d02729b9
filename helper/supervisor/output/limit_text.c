/* What a limit did, in words. */
#include "supervisor/output/limit_text.h"

#include <inttypes.h>

#include "lib/base/text.h"

#define SAY(...) text_format(out->text, sizeof(out->text), __VA_ARGS__)

const char *limit_action_name(const struct limit_hit *hit)
{
	static const char *const names[][2] = {
		[LIMIT_REFUSED] = { "refused", "would-refuse" },
		[LIMIT_KILLED] = { "killed", "would-kill" },
		[LIMIT_THROTTLED] = { "throttled", "would-throttle" },
		[LIMIT_STOPPED] = { "stopped", "would-stop" },
	};

	return names[hit->action][hit->not_enforced];
}

static void describe_kernel_kill(const struct limit_hit *hit, struct limit_sentence *out,
				 const char *who)
{
	struct short_text cap = text_size(MAX(hit->cap, 0));

	if (hit->scope == SCOPE_SANDBOX)
		SAY("max_memory is %s and %s is in use: killed %s, as the kernel chose", cap.text,
		    text_size(hit->use).text, who);
	else if (hit->scope == SCOPE_POOL)
		SAY("the pool %s ran out of its %s of memory: the kernel killed %s", hit->pool,
		    cap.text, who);
	else if (hit->scope == SCOPE_SLICE)
		SAY("a memory limit of %s that the host sets above the sandbox was reached: the "
		    "kernel killed %s",
		    cap.text, who);
	else
		SAY("the host ran out of memory: the kernel killed %s", who);
}

static void describe_memory(const struct limit_hit *hit, struct limit_sentence *out,
			    const char *who)
{
	struct short_text cap = text_size(hit->cap), use = text_size(hit->use);
	char files[80] = "";

	if (hit->in_files >= hit->use / 4 && hit->in_files > 0)
		text_format(files, sizeof(files), "; files in memory, as in /dev/shm, take %s",
			    text_size(hit->in_files).text);
	if (hit->action == LIMIT_REFUSED)
		SAY("max_memory is %s and %s is in use: refused %s more to %s%s", cap.text,
		    use.text, text_size(hit->amount).text, who, files);
	else if (hit->as_writer)
		SAY("max_memory is %s and %s is in use: killed %s, which was adding to it%s",
		    cap.text, use.text, who, files);
	else
		SAY("max_memory is %s and %s is in use: killed %s, the largest process at %s%s",
		    cap.text, use.text, who, text_size(hit->amount).text, files);
}

static void describe_processes(const struct limit_hit *hit, struct limit_sentence *out,
			       const char *who)
{
	int64_t cap = hit->cap;

	if (hit->scope == SCOPE_POOL)
		SAY("the pool %s has all of its %" PRId64 " processes and threads: %s cannot start "
		    "another",
		    hit->pool, cap, who);
	else if (hit->scope == SCOPE_SLICE)
		SAY("a limit of %" PRId64 " processes and threads that the host sets above the "
		    "sandbox was reached: %s cannot start another",
		    cap, who);
	else if (hit->setting == SET_MAX_TASKS)
		SAY("max_tasks is %" PRId64 " and %" PRId64 " processes and threads are running, "
		    "%" PRId64 " of them in %s: no more can start",
		    cap, hit->use, hit->amount, who);
	else if (hit->action == LIMIT_KILLED)
		SAY("max_processes is %" PRId64 " and %" PRId64
		    " are running: killed %s, the newest",
		    cap, hit->use, who);
	else
		SAY("max_processes is %" PRId64 " and %" PRId64
		    " are running: %s cannot start another",
		    cap, hit->use, who);
}

static void describe_lack(const struct limit_hit *hit, struct limit_sentence *out, const char *who)
{
	char limit[64];

	text_format(limit, sizeof(limit), "%s %s %s", setting_name(hit->setting),
		    hit->setting == SET_FS_BASE ? "gives" : "is", text_size(hit->cap).text);
	if (hit->setting == SET_MAX_TERMINALS)
		SAY("max_terminals is %" PRId64 " and all are in use: no more can be opened",
		    hit->cap);
	else if (hit->scope == SCOPE_HOST)
		SAY("the host's %s allows a sandbox %" PRId64 " %s: refused more to %s", hit->name,
		    hit->count, hit->lacking, who);
	else if (!hit->where)
		SAY("%s, which allows %" PRId64 " %s: refused more to %s", limit, hit->count,
		    hit->lacking, who);
	else if (hit->count)
		SAY("%s, which allows %" PRId64 " files and folders in %s: no more can be made",
		    limit, hit->count, hit->where);
	else if (hit->amount)
		SAY("%s and files in %s take %s: refused %s more to %s", limit, hit->where,
		    text_size(hit->use).text, text_size(hit->amount).text, who);
	else
		SAY("%s and files in %s take %s: no room is left there", limit, hit->where,
		    text_size(hit->use).text);
}

struct limit_sentence limit_describe(const struct limit_hit *hit)
{
	struct limit_sentence sentence, *out = &sentence;
	char who[96] = "a process";

	if (hit->pid)
		text_format(who, sizeof(who), "%s (pid %d)", hit->command, hit->pid);
	if (hit->by_kernel)
		describe_kernel_kill(hit, out, who);
	else if (hit->lacking)
		describe_lack(hit, out, who);
	else if (hit->setting == SET_MAX_MEMORY)
		describe_memory(hit, out, who);
	else if (hit->action == LIMIT_THROTTLED)
		SAY("max_cpu is %" PRId64 "%%: the sandbox wanted more", hit->cap);
	else if (hit->setting == SET_MAX_CPU)
		SAY("max_cpu is %" PRId64 "%%: killed %s, which evaded the throttle", hit->cap,
		    who);
	else if (hit->setting == SET_MAX_TOTAL_CPU_TIME)
		SAY("ending this run: it has used its %s of CPU time (max_total_cpu_time)",
		    text_nanoseconds(hit->cap).text);
	else if (hit->setting == SET_MAX_CPU_TIME)
		SAY("max_cpu_time is %s: killed %s", text_nanoseconds(hit->cap).text, who);
	else
		describe_processes(hit, out, who);
	return sentence;
}
