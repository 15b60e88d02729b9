/* The specification: who is confined and how. It is all that the helper is told. */
#pragma once

#include <sys/types.h>

#include "lib/base/rights.h"
#include "lib/spec/settings.h"

#define SPEC_MAX_SIZE ((size_t)(16 * MIB))
#define DEFAULT_RUNTIME_DIR "/run/sandlock"
#define DEFAULT_STATE_DIR "/var/lib/sandlock"

struct account {
	char *name; /* canonical: as NSS spells it */
	char *home;
	uid_t uid;
	gid_t gid;
	gid_t *groups; /* primary and supplementary */
	size_t group_count;
};

static inline struct rights account_rights(const struct account *account)
{
	return (struct rights){ account->uid, account->gid, account->groups, account->group_count };
}

/* Both look through NSS. err->errnum is ENOENT if there is no such account. */
MUST_CHECK int account_by_name(struct account *account, const char *name, struct error *err);
MUST_CHECK int account_by_uid(struct account *account, uid_t uid, struct error *err);

/* 1 if the account is in the group, 0 if not, -1 if the group does not resolve. */
MUST_CHECK int account_in_group(const struct account *account, const char *group,
				struct error *err);
bool account_has_gid(const struct account *account, gid_t gid);

/* err->errnum is ENOENT if there is no such group. */
MUST_CHECK int group_by_name(gid_t *gid, const char *name, struct error *err);
MUST_CHECK int group_with_members(gid_t *gid, char **members, const char *name, struct error *err);

/* The names one after another, and an empty one last. The caller frees it. */
char *group_members(char *const *names);
void account_free(struct account *account);

enum spec_kind {
	SPEC_LOGIN, /* a PAM session */
	SPEC_RUN,   /* sandlock run */
};

struct spec {
	enum spec_kind kind;
	struct account account;
	char *runtime_dir;
	char *state_dir;
	struct settings settings; /* paths are absolute once spec_finish() has passed */
};

/* An empty specification with the built-in defaults. Allocates nothing. */
void spec_init(struct spec *spec, enum spec_kind kind);
void spec_free(struct spec *spec);
#define AUTO_SPEC __attribute__((cleanup(spec_free)))

/* Expands ~ and %u, fills in the folders that are still NULL, and validates the whole. */
MUST_CHECK int spec_finish(struct spec *spec, struct error *err);

/* Checks a finished specification. */
MUST_CHECK int spec_validate(const struct spec *spec, struct error *err);

/* The caller frees *data. Decoding trusts nothing and validates again. */
MUST_CHECK int spec_encode(const struct spec *spec, char **data, size_t *size, struct error *err);
MUST_CHECK int spec_decode(struct spec *spec, const char *data, size_t size, struct error *err);

/* True if best_effort lists the setting. */
bool spec_best_effort(const struct spec *spec, enum setting_id id);

static inline const struct setting_value *spec_value(const struct spec *spec, enum setting_id id)
{
	return &spec->settings.values[id];
}

static inline int64_t spec_number(const struct spec *spec, enum setting_id id)
{
	return spec->settings.values[id].number;
}

static inline bool spec_limited(const struct spec *spec, enum setting_id id)
{
	return spec_number(spec, id) != SETTING_OFF;
}
