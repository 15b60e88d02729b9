/* The table of `allow`. The walls, `explain`, `why`, `learn` and `check` all read it. */
#include "lib/spec/allow.h"

#include <string.h>

#include "lib/base/path.h"
#include "lib/spec/settings.h"
#include "lib/spec/suggest.h"

/* clang-format off */
#define CALLS(...) .calls = (const char *const[]){ __VA_ARGS__, NULL }
#define PATHS(...) .paths = (const struct allow_path[]){ __VA_ARGS__, { 0 } }
#define READ(path) { path, ALLOW_TO_READ }
#define SERVER(path) { path, ALLOW_TO_CONNECT }
#define SOCKET(path) { path, ALLOW_ONE_SOCKET }
#define DEVICE(path) { path, ALLOW_AS_DEVICE }

const struct allow_row allow_table[ALLOW_COUNT] = {
	[ALLOW_CONTAINERS] = { "containers", "make user namespaces, and mount inside them",
		CALLS("unshare", "setns", "mount", "umount", "umount2", "pivot_root",
		      "mount_setattr"),
		PATHS(DEVICE("/dev/fuse"), DEVICE("/dev/net/tun")) },
	[ALLOW_PERF] = { "perf", "profile its own processes", CALLS("perf_event_open") },
	[ALLOW_KVM] = { "kvm", "use /dev/kvm, as its mode allows", PATHS(DEVICE("/dev/kvm")) },
	[ALLOW_KERBEROS] = { "kerberos", "use and renew its own Kerberos tickets",
		CALLS("add_key", "keyctl"),
		PATHS(SOCKET("/run/.heim_org.h5l.kcm-socket"), READ("/etc/krb5.conf"),
		      READ("/etc/krb5.conf.d"), READ("/var/lib/sss/pubconf")) },
	[ALLOW_SLURM] = { "slurm", "submit and watch Slurm jobs",
		PATHS(SERVER("/run/munge"), SERVER("/run/slurm"), SERVER("/run/slurmctld"),
		      READ("/etc/slurm"), READ("/var/spool/slurmd/conf-cache")) },
	[ALLOW_POSTGRESQL] = { "postgresql", "reach the host's PostgreSQL server by its socket",
		PATHS(SERVER("/run/postgresql")) },
	[ALLOW_MYSQL] = { "mysql", "reach the host's MySQL or MariaDB server by its socket",
		PATHS(SERVER("/run/mysqld"), SERVER("/var/lib/mysql")) },
	[ALLOW_PRINTING] = { "printing", "reach the host's CUPS server by its socket",
		PATHS(SERVER("/run/cups")) },
	[ALLOW_HOST_IPC] = { "host_ipc",
		"share the host's System V objects, message queues and /dev/shm" },
	[ALLOW_CRON] = { "cron",
		"have its cron and at jobs run under a final rule with dates or hours" },
	[ALLOW_MAIL_FORWARDING] = { "mail_forwarding",
		"write ~/.forward on a host with a mail server" },
};
/* clang-format on */

enum allow_id allow_find(const char *name)
{
	enum allow_id id = 0;

	while (id < ALLOW_COUNT && strcmp(name, allow_table[id].name) != 0)
		id++;
	return id;
}

bool allow_opens_call(enum allow_id id, const char *call)
{
	for (const char *const *opened = allow_table[id].calls; opened && *opened; opened++)
		if (strcmp(call, *opened) == 0)
			return true;
	return false;
}

enum allow_id allow_find_call(const char *call)
{
	enum allow_id id = 0;

	while (id < ALLOW_COUNT && !allow_opens_call(id, call))
		id++;
	return id;
}

enum allow_id allow_find_path(const char *path)
{
	if (path_within(path, "/var/run"))
		path += strlen("/var");
	for (enum allow_id id = 0; id < ALLOW_COUNT; id++)
		FOR_EACH_ALLOWED_PATH(entry, id)
			if (path_within(path, entry->path))
				return id;
	return ALLOW_COUNT;
}

bool allow_path_is_remade(const struct allow_path *entry)
{
	return path_within(entry->path, "/run");
}

int allow_check(const char *name, struct error *err)
{
	struct suggestion suggestion = { .typed = name };

	if (allow_find(name) != ALLOW_COUNT)
		return 0;
	for (enum allow_id id = 0; id < ALLOW_COUNT; id++)
		suggest_offer(&suggestion, allow_table[id].name);
	return fail(err, "\"%.64s\" is not a name that it takes%s; sandlock.conf(5) lists them",
		    name, suggestion.hint);
}
