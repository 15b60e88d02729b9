/* The specification: who is confined and how. It is all that the helper is told. */
#pragma once

#include "lib/spec/account.h"
#include "lib/spec/settings.h"

#define SPEC_MAX_SIZE ((size_t)(16 * MIB))
#define DEFAULT_RUNTIME_DIR "/run/sandlock"
#define DEFAULT_STATE_DIR "/var/lib/sandlock"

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
