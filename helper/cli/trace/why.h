/* The parts of `sandlock why`: who refused a call, and the narrowest change that would allow it. */
#pragma once

#include "cli/trace/trace.h"
#include "lib/base/array.h"
#include "lib/policy/rules.h"
#include "lib/wire/address.h"

/* surroundings.c: the sandbox that the command runs in. */

struct surroundings {
	bool confined;
	bool in_run; /* inside a `sandlock run`, whose own settings cannot be seen */
	bool older;  /* the login began under other walls than the policy's */
	struct policy *policy;
	/*
	 * What the policy gives now, less what best_effort has dropped. Each is NULL if the policy
	 * cannot be read, or does not say what these walls are.
	 */
	struct spec *spec;
	struct survey *survey;
	struct net_rules *net;
	struct lacks lacks;
	int64_t tmp_size, disk_size; /* that the sandbox really has; SETTING_OFF if not known */
	struct address address;
	int64_t began; /* Unix time */
};

void surroundings_find(struct surroundings *around, const char *conf);
void surroundings_free(struct surroundings *around);

/* The supervisor's report, which lasts until the next call. NULL if it cannot be had. */
const struct report *surroundings_ask(const struct surroundings *around);

/* advice.c: one refusal, and the changes that would lift it. */

enum certainty {
	CERTAIN,
	POSSIBLE, /* shown if the command fails, and nothing certain explains that */
	HARMLESS, /* what programs try and then do without */
};

enum change_kind {
	CHANGE_ADD,
	CHANGE_REMOVE,
	CHANGE_SET,
};

#define MAX_CHANGES 4

struct blame {
	const struct surroundings *around;
	const struct traced_thread *thread;
	enum certainty certainty;
	bool ours;
	bool dead_end; /* nothing helps, so what else the program is refused is beside the point */
	char what[PATH_MAX + 32];
	char cause[4 * PATH_MAX];
	const char *outcome; /* follows the changes in the sentence */
	size_t change_count;
	struct change {
		enum change_kind kind;
		enum setting_id setting;
		int64_t number;
		char item[PATH_MAX];
	} changes[MAX_CHANGES];
};

#define BLAME_WHAT(blame, ...) text_format((blame)->what, sizeof((blame)->what), __VA_ARGS__)
#define BLAME_SAY(blame, ...) text_append((blame)->cause, sizeof((blame)->cause), __VA_ARGS__)

/* Each adds a change, and its words. */
void advise_add(struct blame *blame, enum setting_id list, const char *item);
void advise_remove(struct blame *blame, enum setting_id list, const char *item);
void advise_set(struct blame *blame, enum setting_id id, int64_t number);

/* Proposes a name of `allow`, or says why the name that the policy has was of no use. */
void advise_allow(struct blame *blame, enum allow_id row);

/* For what the policy allows: true if older walls or a run explain the refusal, which it says. */
bool advise_beyond_policy(struct blame *blame, enum setting_id id, const char *value);

/* "NAME (FILE:LINE)". */
void blame_name_setting(struct blame *blame, enum setting_id id, const char *source);

/* advise_paths.c: the change that opens a path. */

/* What the program's own arguments say about a path. */
struct naming {
	char above[PATH_MAX]; /* the longest argument that is the path, or holds it; or empty */
	char below[PATH_MAX]; /* an absolute argument that lies in the path; or empty */
	char last[PATH_MAX];
	bool last_is_folder; /* it ends in a slash */
};

/*
 * A closed folder cannot be looked into, and the program stops at its first refusal. So this goes
 * by what such a program needs next. `path` begins as the refused one. Returns the list for it.
 */
enum setting_id advise_choose_path(const struct blame *blame, const struct access *access,
				   const struct naming *naming, char path[PATH_MAX]);

/* `path` is canonical, and `decision` has refused it. */
void advise_path(struct blame *blame, const struct access *access, struct decision decision,
		 const struct naming *naming, const char *path);

/* rule.c: the rule that makes all the changes. */

struct advice {
	struct string_set added[SET_COUNT], removed[SET_COUNT];
	bool sets[SET_COUNT];
	int64_t numbers[SET_COUNT];
};

MUST_CHECK int advice_take(struct advice *advice, const struct blame *blame, struct error *err);
/* Prints a drop-in file, unless there is no change. It leaves the changes in around->spec. */
void advice_print(const struct advice *advice, const struct surroundings *around, const char *conf);
void advice_free(struct advice *advice);

/* As a policy has to spell it, with any quotes. */
struct short_text rule_spell_number(enum setting_id id, int64_t number);

/* The blame_*.c files. Each function fills in `blame`, and is false if it has nothing to say. */

bool blame_file(struct blame *blame, const struct access *access, int errnum);
bool blame_network(struct blame *blame, const struct access *access, int errnum);
bool blame_call(struct blame *blame, int errnum);
bool blame_limit(struct blame *blame, const struct access *access, int errnum);
bool blame_signal(struct blame *blame, int signal);

/* Only a user namespace lets an account mount. Says so, unless the thread is in one. */
void blame_mounting(struct blame *blame);
