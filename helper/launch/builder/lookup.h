/* Looking up a path from the policy without letting the confined account steer it. */
#pragma once

#include <limits.h>

#include "launch/builder/grants.h"
#include "lib/spec/path.h"
#include "lib/spec/spec.h"

/* The errno for a path that leads through a link which the account could have made. */
#define LOOKUP_STEERED EMLINK
/* The errno for a folder of the account's own that not even root can enter. */
#define LOOKUP_LOCKED ENOLCK

/*
 * An O_PATH descriptor for an absolute path, or -1 with errno set. The caller has borrowed the
 * account's rights. Whoever types `sandlock run` wrote the rules too, so a run that is not graded
 * follows the account's links as well, except where the command may write.
 */
int lookup_path(const struct spec *spec, const char *path);
/* The same, and it says where the file is. */
int lookup_canonical(const struct spec *spec, const char *path, char real[PATH_MAX]);

/*
 * lookup_path() for a run's program; with `wary`, as if the run were graded. *planted says whether
 * a submission could have written the file.
 */
int lookup_program(const struct spec *spec, const char *path, bool wary, bool *planted);

/* A graded run follows only root's links. Call this before a user namespace hides their owner. */
void lookup_note_roots_links(const struct spec *spec);

/* The host was short of something, so the failure says nothing about the path. */
bool lookup_was_starved(int errnum);

/* strerror(), for the errors of lookup_path(). */
const char *lookup_strerror(int errnum);

/*
 * Follows every link, whoever made it. Each link and folder on the way that the account could
 * rename is first pinned: it is made a mount point, which cannot be renamed.
 */
int lookup_pinned(const struct spec *spec, const char *path);

/* The same, with borrowed rights, and also through folders that the account itself has locked. */
int lookup_unlocked(const struct spec *spec, const char *path);

/* Lists the links that lookup_path() follows. Fails only if one cannot be recorded. */
MUST_CHECK int lookup_links(const struct spec *spec, const char *path, struct grants *links);

/*
 * The entry of `binds` at that index. False past the last. It is false for a malformed one too,
 * but binds_collect() and files_allow() refuse that.
 */
static inline bool lookup_bind(const struct spec *spec, size_t index, struct bind *bind)
{
	const struct setting_value *list = spec_value(spec, SET_BINDS);
	struct error ignored;

	return index < list->count && bind_parse(bind, list->strings[index], &ignored) == 0;
}
