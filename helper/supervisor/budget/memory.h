/* max_memory: how much the sandbox uses, and what happens when that is too much. */
#pragma once

#include "supervisor/budget/decide.h"
#include "supervisor/state/sandbox.h"

/* Exact figures that nothing depends on take at most this part of the time. */
#define LEISURE_RATIO 100

/* What a shell needs to remove the files that fill its sandbox. */
#define ROOM_TO_TIDY (8 * MIB)

/* Reads the member's cheap figures. `faults` is how many it has had since the last sample. */
void memory_sample(struct sandbox *sandbox, struct member *member, int64_t faults);
void memory_part(struct sandbox *sandbox, struct member *member);
void memory_sample_claimants(struct sandbox *sandbox);

/* Makes each member's part exact, and memory.used their sum. This walks all their page tables. */
void memory_weigh(struct sandbox *sandbox);

/* Exact figures, if anything has changed and the last walk is long enough ago to afford another. */
void memory_refresh(struct sandbox *sandbox);

/* The cap, and as much of the reserve as the logins entitled to it are using. */
int64_t memory_allowance(const struct sandbox *sandbox);

/* What decide_blame() goes by. Its rises are those since memory_note_use(). */
struct memory_facts memory_facts(const struct sandbox *sandbox);
void memory_note_use(struct sandbox *sandbox);

/* No death frees a file, so however many there are, the processes keep some room. */
void memory_excuse(struct sandbox *sandbox, int64_t at_least);

/* These act on the figures of the last weighing. A kill returns how much it takes off the use. */
struct member *memory_victim(const struct sandbox *sandbox, enum blame blame);
int64_t memory_kill(struct sandbox *sandbox, struct member *victim, int64_t use, enum blame blame);
void memory_kill_until_it_fits(struct sandbox *sandbox, int64_t use, int64_t allowed);

/* Brings the files of the smaller machine up to date, if the figures have moved. */
void memory_show(struct sandbox *sandbox);

/* True if a new login could not start a shell without the reserve. */
bool memory_pressed(struct sandbox *sandbox);

struct view_figures memory_figures(const struct sandbox *sandbox);

/* True if the use lies within the reserve's size of the cap. */
bool memory_is_short(const struct sandbox *sandbox);
