/* The fields of the message that starts a supervisor. */
#include "lib/protocol/supervisor_setup.h"

const struct field supervisor_setup_fields[] = {
	{ FIELD(supervisor_setup, release, FIELD_TEXT) },
	{ FIELD(supervisor_setup, dir, FIELD_TEXT) },
	{ FIELD(supervisor_setup, file, FIELD_TEXT) },
	{ FIELD(supervisor_setup, fds, FIELD_FDS) },
	{ FIELD(supervisor_setup, user, FIELD_TEXT) },
	{ FIELD(supervisor_setup, uid, FIELD_UNSIGNED) },
	{ FIELD(supervisor_setup, gid, FIELD_UNSIGNED) },
	{ FIELD(supervisor_setup, limits_brk, FIELD_BOOLEAN) },
	{ FIELD(supervisor_setup, command, FIELD_SIGNED) },
	{ FIELD(supervisor_setup, system_uid, FIELD_UNSIGNED) },
	{ FIELD(supervisor_setup, system_gid, FIELD_UNSIGNED) },
	{ FIELD(supervisor_setup, state_dir, FIELD_TEXT) },
	{ FIELD(supervisor_setup, keeps_history, FIELD_BOOLEAN) },
	{ FIELD(supervisor_setup, has_cpu_burst, FIELD_BOOLEAN) },
	{ 0 },
};
