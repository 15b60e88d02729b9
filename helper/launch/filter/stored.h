/* Compiled filters, kept for later logins. Whatever goes wrong here only costs a compilation. */
#pragma once

#include "lib/enter/ticket.h"

/* Not under state_dir: they serve every policy. */
#define STORED_FILTERS DEFAULT_STATE_DIR "/.filters"

/* All that a filter is made from. */
struct recipe {
	char *data;
	size_t size;
};

/* True if the ticket now has the filter that was made from just this recipe. */
bool stored_filter_load(const char *folder, const struct recipe *recipe, struct ticket *ticket);
void stored_filter_save(const char *folder, const struct recipe *recipe,
			const struct ticket *ticket);
