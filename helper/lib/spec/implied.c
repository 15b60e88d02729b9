/* Settings that another brings with it. */
#include "lib/spec/implied.h"

#include "lib/base/array.h"
#include "lib/base/path.h"
#include "lib/spec/value.h"

#define IMPLIED_TMP_SIZE (256 * MIB)

/* Software needs a /tmp, and the host's holds other people's files. */
static bool lacks_tmp(const struct setting_value *values)
{
	const struct setting_value *writable = &values[SET_FS_WRITABLE];

	if (values[SET_FS_BASE].number != FS_BASE_FULL || values[SET_PRIVATE_TMP].given ||
	    !(writable->given || values[SET_FS_READABLE].given))
		return false;
	for (size_t i = 0; i < writable->count; i++)
		if (path_within("/tmp", writable->strings[i]))
			return false;
	return true;
}

int settings_add_implied(struct settings *settings, struct error *err)
{
	struct setting_value *values = settings->values, *best_effort = &values[SET_BEST_EFFORT];
	const struct setting_value size = { .given = true,
					    .number = IMPLIED_TMP_SIZE,
					    .source = values[SET_FS_BASE].source };

	if (!lacks_tmp(values))
		return 0;
	if (value_replace(SET_PRIVATE_TMP, &values[SET_PRIVATE_TMP], &size, err) < 0)
		return -1;
	/* It is dropped along with the setting that brought it. */
	for (size_t i = 0; i < best_effort->count; i++)
		if (strcmp(best_effort->strings[i], setting_name(SET_FS_BASE)) == 0)
			return value_parse_item(SET_BEST_EFFORT, setting_name(SET_PRIVATE_TMP),
						best_effort, err);
	return 0;
}
