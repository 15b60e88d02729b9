/* The members of the sandbox: finding them, and reading what they use. */
#pragma once

#include "supervisor/budget/decide_limits.h"
#include "supervisor/state/sandbox.h"

/* members.c: who is in the sandbox. Processes are found by their tag, and held by pidfd. */

MUST_CHECK int members_setup(struct sandbox *sandbox);

/* Takes in a process that is known to belong to the login. NULL if it is gone, or the carrier. */
struct member *member_adopt(struct sandbox *sandbox, struct login *login, pid_t pid);

/* The process of the thread that made a trapped call. */
struct member *member_of_thread(struct sandbox *sandbox, struct login *login, pid_t tid);

/* Our number for the thread that `caller` knows as `tid`. -1 if a run's PID namespace has none. */
pid_t member_named_thread(struct sandbox *sandbox, pid_t caller, pid_t tid);

typedef bool member_test(const struct sandbox *sandbox, const struct login *login, pid_t pid);

/*
 * Takes the process in if it has the sandbox's tag, and passes the test unless that is NULL.
 * Returns false if it could not tell, as for want of memory or descriptors.
 */
bool members_consider(struct sandbox *sandbox, pid_t pid, member_test *is_genuine);

/* Drops those that have exited. A zombie is no member. */
void members_collect_dead(struct sandbox *sandbox);
void members_drop_login(struct sandbox *sandbox, const struct login *login);

/* Reads the member's cheap figures. */
void sample_member(struct sandbox *sandbox, struct member *member, int64_t now);

/* Brings its bytes_read and bytes_written up to date, unless that could mean a long wait. */
void sample_io(struct sandbox *sandbox, struct member *member);

/* cpu_time.c: telling the user when max_cpu_time has ended a process. */

MUST_CHECK int cpu_time_setup(struct sandbox *sandbox);
void cpu_time_watch(struct member *member);
void cpu_time_part(struct sandbox *sandbox, struct member *member);

/* pacing.c: when the meter has to look next. */

/* How long that many threads can be left alone, for the limits of the sandbox and of its runs. */
int64_t pacing_gap(const struct sandbox *sandbox, int threads);

/* How long the sandbox can be left alone, even if it fills every core. */
int64_t pacing_leeway(const struct sandbox *sandbox);

/* Something is happening: makes sure that a poll follows soon. */
void pacing_wake(struct sandbox *sandbox);

void pacing_doorbell(struct sandbox *sandbox, pid_t pid);

/* meter.c: reading what the members use: often while they run, and never while they sleep. */

/* Samples every member that has run, and applies the memory and CPU limits. */
void meter_poll(struct sandbox *sandbox);

/* cpu.c: the CPU time that the members use, and the balance that max_cpu and cpu_burst allow. */

bool cpu_has_run(const struct member *member);

/* Charges what the member, and the children that it has waited for, used since last time. */
void cpu_sample(struct sandbox *sandbox, struct member *member);
void cpu_part(struct sandbox *sandbox, struct member *member);

struct cpu_terms cpu_terms_of(const struct sandbox *sandbox);

/* Brings the balance up to now. */
void cpu_settle(struct sandbox *sandbox, int64_t used);

void cpu_set_paused(struct sandbox *sandbox, bool paused);

/* balance.c: carrying an account's balance of CPU time from one sandbox to the next. */

/* As root. If there can be no file, this sandbox starts with a balance of 0. */
void balance_load(struct sandbox *sandbox, bool has_cpu_burst);

/* After each settlement. It writes only once enough has been spent, so never while nothing runs. */
void balance_follow(const struct sandbox *sandbox, int64_t used);

void balance_save(const struct sandbox *sandbox);
