/*
 * The program that loaded us. The fork hand-off is safe only for hosts that are known to fork:
 * systemd forks too, but there the parent becomes the service. So they are known by their
 * executable, which unlike the service name no configuration or caller can change.
 */
#include <limits.h>
#include <string.h>
#include <sys/stat.h>

#include "module.h"

static const struct {
	const char *name;
	struct host host;
} known[] = {
	{ "sshd", { .forks = true, .carrier = true } },
	{ "sshd-session", { .forks = true, .carrier = true } },
	{ "su", { .forks = true } },
	{ "runuser", { .forks = true } },
	{ "sudo", { .forks = true, .early = true } },
	{ "sudo.ws", { .forks = true, .early = true } },
	{ "sudo-rs", { .forks = true, .early = true } },
	{ "doas", { .forks = true, .no_env = true } },
	{ "systemd", { .sets_securebits = true } },
	{ "systemd-executor", { .sets_securebits = true } },
	{ "login", { .forks = true } },
	{ "sandlock", { .forks = true } }, /* check --login */
	{ "cron", { .forks = true, .batch = true } },
	{ "crond", { .forks = true, .batch = true, .early = true } },
	{ "atd", { .forks = true, .batch = true, .no_env = true } },
};

static struct host find_by_executable(void)
{
	char path[PATH_MAX] = "";
	char *name;

	if (readlink("/proc/self/exe", path, sizeof(path) - 1) < 0 || !(name = strrchr(path, '/')))
		return (struct host){ 0 };
	/* After an upgrade the name is followed by " (deleted)", or by dpkg's own suffix. */
	name++;
	name[strcspn(name, " ")] = '\0';
	if (strstr(name, ".dpkg-"))
		*strstr(name, ".dpkg-") = '\0';
	for (size_t i = 0; i < ARRAY_SIZE(known); i++)
		if (strcmp(name, known[i].name) == 0)
			return known[i].host;
	return (struct host){ 0 };
}

struct host host_identify(const char *service)
{
	static const char *const schedulers[] = { "cron", "crond", "fcron", "atd" };
	struct host host = find_by_executable();

	/* This only takes rights away, so here the service's name will do too. */
	for (size_t i = 0; i < ARRAY_SIZE(schedulers); i++)
		host.batch |= strcmp(service, schedulers[i]) == 0;
	return host;
}

bool host_has_threads(void)
{
	struct stat threads;

	/* Two links for the folder itself, and one for each thread. */
	return stat("/proc/self/task", &threads) < 0 || threads.st_nlink != 3;
}
