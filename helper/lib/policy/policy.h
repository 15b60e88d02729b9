/* The policy: files in, a specification for one account out. It changes nothing on the system. */
#pragma once

#include "lib/spec/spec.h"

/* Further errors are only counted. */
#define MAX_PROBLEMS 500

/* Every error found, each as "FILE:LINE: cause". Zero it before use. */
struct problems {
	char **lines;
	size_t count;
	size_t total;	/* with those that were not kept, for their number or for want of memory */
	bool untrusted; /* one of them is that others than root could change the policy */
};

/* Line 0 stands for the file as a whole. */
void problems_add(struct problems *problems, const char *file, unsigned int line,
		  const char *format, ...) PRINTF_LIKE(4, 5);

/* Puts the lines in order of file and line, and adds one that counts those left out. */
void problems_finish(struct problems *problems);
void problems_free(struct problems *problems);
#define AUTO_PROBLEMS __attribute__((cleanup(problems_free)))

struct policy;

enum policy_flags {
	/* As for a login: the files, and the folders above them, are root's alone to write. */
	POLICY_TRUSTED = 1 << 0,
	/* A missing file is an empty policy. So is one closed to the caller, but for profiles. */
	POLICY_OPTIONAL = 1 << 1,
};

/*
 * Reads X.conf and then the .conf files in X.d. Returns NULL and at least one problem (memory
 * permitting) if anything is wrong.
 */
struct policy *policy_load(const char *path, unsigned int flags, struct problems *problems);

/*
 * The same, as if the policy file `replaced` (which need not exist) held `candidate`'s text, and as
 * another `host` would read it. Each may be NULL; `replaced` then follows from the candidate's
 * path.
 */
struct policy *policy_load_candidate(const char *path, const char *replaced, const char *candidate,
				     const char *host, unsigned int flags,
				     struct problems *problems);
void policy_free(struct policy *policy);

/* True if `file`, which need not exist, has the name and place of a drop-in of the policy. */
bool policy_is_drop_in(const char *path, const char *file);

/* True if it has only white space and NULs. That is an error, and POLICY_BLANK says why. */
bool policy_text_is_blank(const char *text, size_t size);
#define POLICY_BLANK                                                                               \
	"the file is empty, as a full disk or a crash can leave it; restore its text, or put "     \
	"a comment (#) in it if it is meant to confine nobody"

/* These two give the default if there is no policy. */
const char *policy_runtime_dir(const struct policy *policy);
const char *policy_state_dir(const struct policy *policy);

/* How long records are kept, in seconds; 0 for none. */
int64_t policy_history(const struct policy *policy);

enum verdict {
	VERDICT_ERROR = -1,
	VERDICT_UNMATCHED, /* no rule matches */
	VERDICT_EXEMPT,	   /* root, or `exempt = true` won */
	VERDICT_CONFINED,
};

/* Decides for spec->account. With VERDICT_CONFINED the specification is finished. */
MUST_CHECK enum verdict policy_resolve(const struct policy *policy, struct spec *spec,
				       struct error *err);

/* The same for another moment than now. Both fill in spec->timing, whatever the verdict. */
MUST_CHECK enum verdict policy_resolve_at(const struct policy *policy, struct spec *spec,
					  int64_t unix_time, struct error *err);

/* Fills in spec->pool from the setting `pool`. Resolving and applying a profile do it too. */
MUST_CHECK int policy_choose_pool(const struct policy *policy, struct spec *spec,
				  struct error *err);

/* Lays a file of bare settings over `settings`. Returns -1 and a problem if anything is wrong. */
MUST_CHECK int policy_apply_file(const char *path, struct settings *settings,
				 struct problems *problems);

/* For `run`: sets the folders and, if profile is not NULL, applies `defaults` and that profile. */
MUST_CHECK int policy_apply_profile(const struct policy *policy, const char *profile,
				    struct spec *spec, struct error *err);
