/*
 * STATE_DIR/.balances/UID holds one line, "1 BOOT BALANCE PERCENT SETTLED UNSEEN_EARNED", and NULs.
 * The times are monotonic ones of that boot, so setting the clock earns nothing. The line lies
 * within one sector and is overwritten in place, so it needs no room and is never half written.
 */
#include "supervisor/budget/meter.h"

#include <fcntl.h>
#include <inttypes.h>

#include "lib/base/fd.h"
#include "lib/base/log.h"
#include "lib/base/path.h"

#define FORMAT "1 "
#define FILE_SIZE 160
#define BOOT_LENGTH 36
/* The most CPU time that a killed supervisor forgets. */
#define UNSAVED_MAX (200 * MSEC)
#define LARGEST_BALANCE ((int64_t)1 << 60)

static struct {
	int fd;
	char boot[BOOT_LENGTH + 1];
	int64_t percent, unsaved;
	bool complained;
} stored = { .fd = -1 };

static int open_file(const char *state_dir, uid_t uid)
{
	AUTO_CLOSE int folder = -1;
	AUTO_CLOSE int fd = -1;
	char path[PATH_MAX];
	struct stat status;

	text_format(path, sizeof(path), "%s/" BALANCES_FOLDER, state_dir);
	folder = path_make_dir(AT_FDCWD, path, 0700);
	if (folder < 0 || fstat(folder, &status) < 0)
		return -1;
	errno = EPERM;
	if (status.st_uid != 0 || (status.st_mode & (S_IWGRP | S_IWOTH)))
		return -1;
	text_format(path, sizeof(path), "%u", uid);
	fd = openat(folder, path, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
	if (fd < 0 || fstat(fd, &status) < 0 ||
	    (status.st_size < FILE_SIZE && (errno = posix_fallocate(fd, 0, FILE_SIZE))))
		return -1;
	return take_fd(&fd);
}

/* Anything else than a whole line, such as the NULs of a new file, means a full balance. */
static void parse(struct sandbox *sandbox, char *text)
{
	const char *boot = text + strlen(FORMAT);
	char *rest = text + strlen(FORMAT) + BOOT_LENGTH;
	int64_t balance = strtoll(rest, &rest, 10), percent = strtoll(rest, &rest, 10);
	int64_t settled = strtoll(rest, &rest, 10), unseen_earned = strtoll(rest, &rest, 10);

	if (!text_starts(text, FORMAT) || *rest != '\n' || percent <= 0 ||
	    balance < -LARGEST_BALANCE || balance > LARGEST_BALANCE)
		return;
	sandbox->cpu.balance = balance;
	sandbox->cpu.percent = percent;
	/* Only the clock could say how long the host was down, so earning begins with this boot. */
	if (strncmp(boot, stored.boot, BOOT_LENGTH) != 0 || settled < 0 || settled > sandbox->began)
		return;
	sandbox->cpu.settled = settled;
	sandbox->cpu.unseen_earned = MIN(unseen_earned, sandbox->began);
}

void balance_load(struct sandbox *sandbox, bool has_cpu_burst)
{
	char text[FILE_SIZE + 1] = "";

	if (fd_read_file(AT_FDCWD, "/proc/sys/kernel/random/boot_id", stored.boot,
			 sizeof(stored.boot)) != BOOT_LENGTH)
		memset(stored.boot, '-', BOOT_LENGTH);
	stored.fd = open_file(sandbox->account.state_dir, sandbox->address.uid);
	if (stored.fd >= 0 && pread(stored.fd, text, FILE_SIZE, 0) >= 0) {
		parse(sandbox, text);
		return;
	}
	if (has_cpu_burst)
		log_system(LOG_WARNING,
			   "the cpu_burst of %s starts empty: cannot keep it in %s/" BALANCES_FOLDER
			   ": %s",
			   sandbox->user, sandbox->account.state_dir, strerror(errno));
	sandbox->cpu.percent = INT64_MAX;
	sandbox->cpu.settled = sandbox->cpu.unseen_earned = sandbox->began;
}

/* The rate at which it earns while it has no sandbox. Its own restrictions end with this one. */
static int64_t accounts_percent(const struct sandbox *sandbox)
{
	return budget_lower(terms_budget(&sandbox->terms), sandbox->account.restricted).cpu;
}

void balance_save(const struct sandbox *sandbox)
{
	char text[FILE_SIZE] = "";

	stored.percent = accounts_percent(sandbox);
	stored.unsaved = 0;
	if (stored.fd < 0 || stored.percent == SETTING_OFF)
		return;
	text_format(text, sizeof(text),
		    FORMAT "%s %" PRId64 " %" PRId64 " %" PRId64 " %" PRId64 "\n", stored.boot,
		    sandbox->cpu.balance, stored.percent, sandbox->cpu.settled,
		    sandbox->cpu.unseen_earned);
	if (pwrite(stored.fd, text, sizeof(text), 0) >= 0 || stored.complained)
		return;
	log_system(LOG_WARNING, "cannot store the CPU balance of %s: %s", sandbox->user,
		   strerror(errno));
	stored.complained = true;
}

void balance_follow(const struct sandbox *sandbox, int64_t used)
{
	stored.unsaved += used;
	if (stored.unsaved >= UNSAVED_MAX || stored.percent != accounts_percent(sandbox))
		balance_save(sandbox);
}
