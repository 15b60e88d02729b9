/* The fields of the messages between the module and the helper. */
#include "lib/wire/helper_messages.h"

/* clang-format off */
const struct field helper_request_fields[] = {
	{ FIELD(helper_request, fds, FIELD_FDS) },
	{ FIELD(helper_request, uid, FIELD_UNSIGNED) },
	{ FIELD(helper_request, user, FIELD_TEXT) },
	{ FIELD(helper_request, service, FIELD_TEXT) },
	{ FIELD(helper_request, reason, FIELD_TEXT) },
	{ FIELD(helper_request, state_dir, FIELD_TEXT) },
	{ FIELD(helper_request, keep, FIELD_SIGNED) },
	{ FIELD(helper_request, suppressed, FIELD_SIGNED) },
	{ FIELD(helper_request, decided_at, FIELD_SIGNED) },
	{ FIELD(helper_request, batch, FIELD_BOOLEAN), .essential = true },
	{ FIELD(helper_request, silent, FIELD_BOOLEAN) },
	{ FIELD(helper_request, check_only, FIELD_BOOLEAN), .essential = true },
	{ FIELD(helper_request, no_env, FIELD_BOOLEAN) },
	{ FIELD(helper_request, expired, FIELD_BOOLEAN) },
	{ FIELD(helper_request, by_password, FIELD_BOOLEAN) },
	{ FIELD(helper_request, may_clear_env, FIELD_BOOLEAN), .essential = true },
	{ FIELD(helper_request, lists_too_long, FIELD_BOOLEAN), .essential = true },
	{ FIELD(helper_request, gid, FIELD_UNSIGNED) },
	{ FIELD(helper_request, home, FIELD_TEXT) },
	{ FIELD(helper_request, remote, FIELD_TEXT) },
	{ FIELD_LIST(helper_request, groups, group_count, FIELD_ARRAY), .essential = true },
	{ FIELD_LIST(helper_request, rules, rule_count, FIELD_ARRAY), .essential = true },
	{ 0 },
};

const struct field helper_answer_fields[] = {
	{ FIELD(helper_answer, clear_env, FIELD_BOOLEAN), .essential = true },
	{ FIELD(helper_answer, expiry_ignored, FIELD_BOOLEAN) },
	{ FIELD(helper_answer, would_refuse, FIELD_TEXT) },
	{ 0 },
};

const struct field helper_variable_fields[] = {
	{ FIELD(helper_variable, text, FIELD_TEXT), .essential = true },
	{ 0 },
};
/* clang-format on */
