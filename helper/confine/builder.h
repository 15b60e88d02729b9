/*
 * The steps of walls_build(). They run in a child of the caller, which may change its namespaces
 * and its rights freely, in the order that walls.c gives. Each does nothing unless a setting
 * needs it.
 */
#pragma once

#include "base/rights.h"
#include "confine/landlock.h"
#include "confine/walls.h"

struct builder {
	const struct spec *spec;
	struct walls *walls;
	struct ticket *ticket;
	struct error *err;
	struct rights user;

	int abi; /* of Landlock */
	struct landlock_handled handled;
};

static inline bool builder_given(const struct builder *b, enum setting_id id)
{
	return spec_value(b->spec, id)->given;
}

static inline bool builder_has_allow_list(const struct builder *b)
{
	return builder_given(b, SET_FS_READABLE) || builder_given(b, SET_FS_WRITABLE);
}

static inline int builder_cannot(struct builder *b, enum setting_id id, const char *lack)
{
	return ticket_cannot_enforce(b->ticket, b->spec, id, lack, b->err);
}

/* ruleset.c */
MUST_CHECK int ruleset_create(struct builder *b);
MUST_CHECK int ruleset_allow(struct builder *b, int fd, uint64_t rights);

/* files.c, files_base.c and files_command.c: the file rules. */
MUST_CHECK int files_allow(struct builder *b);
MUST_CHECK int files_allow_base(struct builder *b);
MUST_CHECK int files_allow_command(struct builder *b);
/* For paths that we chose and that a host may well lack: a missing one is passed over. */
MUST_CHECK int files_allow_if_present(struct builder *b, const char *path, uint64_t rights);
