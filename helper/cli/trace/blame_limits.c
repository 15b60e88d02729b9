/*
 * Which limit refused a call or ended a process. An error alone does not tell, so the budget is
 * blamed only on its supervisor's word, and another limit only if it is really the one in force.
 */
#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/shm.h>
#include <sys/statvfs.h>

#include "cli/trace/why.h"
#include "lib/base/proc.h"
#include "lib/spec/table.h"

/* A program may be refused without end, and each question costs the supervisor a survey. */
#define MAX_QUESTIONS 8
#define SIZE_STEP (16 * MIB)

static void name_limit(struct blame *blame, enum setting_id id, int64_t limit, const char *source)
{
	blame_name_setting(blame, id, source);
	BLAME_SAY(blame, " is %s", value_number_text(id, limit).text);
}

/* Proposes twice the policy's limit, or a quarter more than `need` if that is known. */
static bool advise_more(struct blame *blame, enum setting_id id, int64_t need)
{
	const struct setting_value *value = spec_value(blame->around->spec, id);
	int64_t more = 2 * value->number;

	name_limit(blame, id, value->number, value->source);
	if (need > setting_info(id)->max / 2)
		return BLAME_SAY(blame, ", and no setting would be enough");
	if (need + need / 4 > more)
		more = roundup(need + need / 4, SIZE_STEP);
	blame->outcome = "would allow more";
	advise_set(blame, id, MIN(more, setting_info(id)->max));
	return true;
}

/* The latest event since the command began, about that process unless it is 0. */
static const struct limit_event *find_event(const struct blame *blame, const struct report *report,
					    const char *action, enum setting_id id, pid_t pid)
{
	for (size_t i = report ? report->event_count : 0; i-- > 0;) {
		const struct limit_event *event = &report->events[i];

		if (event->time >= blame->around->began && strcmp(event->action, action) == 0 &&
		    (id == SET_COUNT || event->setting == (int)id) &&
		    (!pid || event->pid == pid || event->count > 1))
			return event;
	}
	return NULL;
}

static int64_t limit_in(struct budget budget, enum setting_id id, int64_t otherwise)
{
	return id == SET_MAX_MEMORY	 ? budget.memory
	       : id == SET_MAX_PROCESSES ? budget.processes
					 : otherwise;
}

static bool blame_event(struct blame *blame, const struct report *report,
			const struct limit_event *event, int64_t asked)
{
	const struct spec *spec = blame->around->spec;
	enum setting_id id = (enum setting_id)event->setting;
	int64_t given, in_force;

	/* A pool's limit, the host's, or one that no larger number would get around. */
	if (id >= SET_COUNT || id == SET_MAX_CPU || !text_starts(event->text, setting_name(id)))
		return BLAME_SAY(blame, "%s; no rule for this account helps", event->text);
	given = report->terms.of[id];
	in_force = limit_in(report->budget, id, given);
	if (in_force != given) {
		bool lasting = false;

		for (size_t i = 0; i < report->overrides.restriction_count; i++)
			lasting |= limit_in(report->overrides.restrictions[i].budget, id, 0) ==
				   in_force;
		name_limit(blame, id, in_force, NULL);
		if (lasting)
			return BLAME_SAY(blame,
					 " under a restriction; root or a manager can lift it with "
					 "`sandlock restrict %s --reset`",
					 report->user);
		return BLAME_SAY(blame,
				 ", as `sandlock restrict` or on_exec has lowered it until the "
				 "sandbox ends; run `sandlock stop`, and log in again");
	}
	if (spec && spec_limited(spec, id) &&
	    (id == SET_MAX_CPU_TIME || spec_number(spec, id) <= given))
		return advise_more(blame, id, asked ? report->memory + asked : 0);
	BLAME_SAY(blame, "%s", event->text);
	return !spec || BLAME_SAY(blame, "; the policy now allows more, from the next login on");
}

/* A run inside the sandbox keeps its events to itself. */
static bool blame_unrecorded(struct blame *blame, enum setting_id id, const char *error)
{
	blame->certainty = POSSIBLE;
	if (blame->around->older || !advise_beyond_policy(blame, id, NULL))
		BLAME_SAY(blame, "%s, and the supervisor has no record that a limit caused it",
			  error);
	return true;
}

static bool blame_rlimit(struct blame *blame, enum setting_id id, int resource, char option,
			 int64_t need)
{
	const struct spec *spec = blame->around->spec;
	struct rlimit limit;

	if ((prlimit(blame->thread->process, resource, NULL, &limit) < 0 &&
	     getrlimit(resource, &limit) < 0) ||
	    limit.rlim_cur == RLIM_INFINITY)
		return false;
	if (limit.rlim_cur == limit.rlim_max && spec && spec_limited(spec, id) &&
	    limit.rlim_max == (rlim_t)value_external(id, spec_number(spec, id)))
		return advise_more(blame, id, need);
	if (limit.rlim_cur == limit.rlim_max && advise_beyond_policy(blame, id, NULL))
		return true;
	blame->ours = blame->around->confined && !spec && limit.rlim_cur == limit.rlim_max;
	if (limit.rlim_cur < limit.rlim_max)
		return BLAME_SAY(blame,
				 "its own soft limit is reached; `ulimit -%c hard` raises that",
				 option);
	return BLAME_SAY(blame, "its hard limit, `ulimit -H%c`, is reached, which %s", option,
			 blame->ours ? "the policy may have set" : "the policy did not set");
}

/* For a refused call. `id` is the limit that it most likely met; processes count as tasks too. */
static bool blame_budget(struct blame *blame, enum setting_id id, int64_t asked)
{
	static int questions[SET_COUNT];
	const struct limit_event *event;
	const struct report *report;

	if (!blame->around->confined || questions[id]++ >= MAX_QUESTIONS)
		return false;
	report = surroundings_ask(blame->around);
	event = find_event(blame, report, "refused", id,
			   id == SET_MAX_MEMORY ? blame->thread->tid : 0);
	if (!event && id == SET_MAX_PROCESSES)
		event = find_event(blame, report, "refused", SET_MAX_TASKS, 0);
	if (!event)
		return blame_unrecorded(blame, id, "it was refused");
	questions[id] = MAX_QUESTIONS;
	return blame_event(blame, report, event, asked);
}

static bool blame_memory(struct blame *blame)
{
	const struct traced_thread *thread = blame->thread;
	int64_t asked = (int64_t)MIN(thread->args[trace_call_is(thread, " mremap ") ? 2 : 1],
				     INT64_MAX / 4);
	struct proc_status status;
	struct rlimit space;

	/* A host without huge pages refuses them, and programs go on with small ones. */
	if (trace_call_is(thread, " mmap mmap2 ")
		    ? thread->args[3] & MAP_HUGETLB
		    : trace_call_is(thread, " shmget ") && thread->args[2] & SHM_HUGETLB)
		return false;
	BLAME_WHAT(blame, "take more memory");
	if (prlimit(thread->process, RLIMIT_AS, NULL, &space) == 0 &&
	    proc_status(thread->tid, &status) &&
	    (rlim_t)(status.address_space + asked) > space.rlim_cur)
		return blame_rlimit(blame, SET_MAX_ADDRESS_SPACE, RLIMIT_AS, 'v',
				    status.address_space + asked);
	return blame_budget(blame, SET_MAX_MEMORY, asked);
}

static bool blame_full_folder(struct blame *blame, const char *path, int64_t need)
{
	const struct surroundings *around = blame->around;
	struct decision decision = { .setting = SET_COUNT };
	enum setting_id id;

	if (around->survey)
		decision = survey_ask(around->survey, path, FS_WRITE_FILE);
	id = decision.setting == SET_WORKDIR ? SET_MAX_DISK : decision.setting;
	BLAME_WHAT(blame, "put more in %s", path);
	if (around->confined && !around->survey)
		return BLAME_SAY(blame,
				 "its file system is full, perhaps by private_tmp or max_disk");
	if (id == SET_PRIVATE_TMP && !limit_covers(around->tmp_size, spec_number(around->spec, id)))
		return advise_beyond_policy(blame, id, NULL) || advise_more(blame, id, need);
	if (id == SET_MAX_DISK && !limit_covers(around->disk_size, spec_number(around->spec, id)))
		return BLAME_SAY(blame, "the policy now gives a larger max_disk; run `sandlock "
					"stop`, and log in again");
	if (decision.own && id == SET_FS_BASE)
		return BLAME_SAY(blame,
				 "no setting helps, since the sandbox's own run-time folders "
				 "have a fixed size; use /tmp");
	if ((id == SET_PRIVATE_TMP || id == SET_MAX_MEMORY || id == SET_MAX_DISK) &&
	    spec_limited(around->spec, id))
		return advise_more(blame, id, need);
	blame->ours = false;
	return BLAME_SAY(blame, "it is full, by no limit of the sandbox's");
}

static bool blame_space(struct blame *blame, const struct access *access)
{
	const struct traced_thread *thread = blame->thread;
	int fd = (int)thread->args[trace_call_is(thread, " copy_file_range splice ") ? 2 : 0];
	char path[PATH_MAX];

	if (trace_call_is(thread, " shmget semget msgget mq_open ")) {
		BLAME_WHAT(blame, "make another object with %s()", thread->call);
		return blame_budget(blame, SET_MAX_MEMORY, 0);
	}
	if (access->kind && strcmp(basename(access->path), "ptmx") == 0) {
		BLAME_WHAT(blame, "open another terminal");
		return blame_budget(blame, SET_MAX_TERMINALS, 0);
	}
	if (access->kind)
		return blame_full_folder(blame, access->path, 0);
	return access_locate(thread, fd, "", path) &&
	       blame_full_folder(blame, path,
				 trace_call_is(thread, " fallocate ") ? (int64_t)thread->args[3]
								      : 0);
}

bool blame_limit(struct blame *blame, const struct access *access, int errnum)
{
	const struct traced_thread *thread = blame->thread;
	bool threads = trace_call_is(thread, " clone ") && thread->args[0] & CLONE_THREAD;

	if (errnum == ENOSPC)
		return blame_space(blame, access);
	if (errnum == ENOMEM && trace_call_is(thread, " mmap mmap2 mremap shmget "))
		return blame_memory(blame);
	if (errnum == EAGAIN && trace_call_is(thread, " fork vfork clone "))
		return BLAME_WHAT(blame, "start another %s", threads ? "thread" : "process") &&
		       blame_budget(blame, threads ? SET_MAX_TASKS : SET_MAX_PROCESSES, 0);
	if (errnum == EMFILE)
		return BLAME_WHAT(blame, "open another file") &&
		       blame_rlimit(blame, SET_MAX_OPEN_FILES, RLIMIT_NOFILE, 'n', 0);
	if (errnum == EFBIG)
		return BLAME_WHAT(blame, "make a file larger") &&
		       blame_rlimit(blame, SET_MAX_FILE_SIZE, RLIMIT_FSIZE, 'f',
				    trace_call_is(thread, " truncate ftruncate ")
					    ? (int64_t)thread->args[1]
					    : 0);
	/* The kernel gives the same error for its quota of keys. */
	if (errnum != EDQUOT || trace_call_is(thread, " add_key request_key keyctl "))
		return false;
	BLAME_WHAT(blame, "store more");
	blame->ours = false;
	return BLAME_SAY(
		blame,
		"the account's disk quota is used up, in space or in the number of files; "
		"`sandlock status` shows those of local disks, and deleting files makes room");
}

bool blame_signal(struct blame *blame, int signal)
{
	const struct spec *spec = blame->around->spec;
	const struct limit_event *event;
	const struct report *report;
	struct statvfs shm;

	BLAME_WHAT(blame, "go on after SIG%s", sigabbrev_np(signal) ?: "RT");
	if (!blame->around->confined)
		return false;
	/* A write to a mapped file gives this where a call would give ENOSPC. */
	if (signal == SIGBUS)
		return statvfs("/dev/shm", &shm) == 0 && shm.f_bavail == 0 &&
		       blame_full_folder(blame, "/dev/shm", 0);
	if (signal == SIGSEGV && spec && spec_limited(spec, SET_MAX_STACK)) {
		blame->certainty = POSSIBLE;
		advise_more(blame, SET_MAX_STACK, 0);
		blame->outcome = "would allow more, if it ran out of stack";
		return true;
	}
	if (signal != SIGKILL && signal != SIGXCPU)
		return false;
	report = surroundings_ask(blame->around);
	event = find_event(blame, report, "killed", SET_COUNT, blame->thread->process);
	return event ? blame_event(blame, report, event, 0)
		     : blame_unrecorded(blame, SET_MAX_MEMORY, "it was killed");
}
