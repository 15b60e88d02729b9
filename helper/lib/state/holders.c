/* Which name each uid had when it was given something. */
#include "lib/state/holders.h"

#include <pwd.h>
#include <string.h>
#include <sys/stat.h>

#include "lib/base/log.h"
#include "lib/base/text.h"

/* The sticky bit marks a list that is being filled. It comes with the folder, in one step. */
#define COMPLETE_MODE 0700
#define INCOMPLETE S_ISVTX

struct entry {
	char path[sizeof(HOLDERS_FOLDER) + 16];
};

static struct entry entry_of(uid_t uid)
{
	struct entry entry;

	text_format(entry.path, sizeof(entry.path), HOLDERS_FOLDER "/%u", uid);
	return entry;
}

bool holders_can_begin(void)
{
	if (mkdir(HOLDERS_FOLDER ".try", 0700) < 0 && errno != EEXIST)
		return errno == ENOENT;
	(void)rmdir(HOLDERS_FOLDER ".try");
	return true;
}

bool holders_begin(bool complete)
{
	/* Accounts read their history beneath it, whatever the administrator's umask is. */
	mode_t mask = umask(022);
	bool made = (mkdir(DEFAULT_STATE_DIR, 0755) == 0 || errno == EEXIST) &&
		    mkdir(HOLDERS_FOLDER, COMPLETE_MODE | (complete ? 0 : INCOMPLETE)) == 0;

	umask(mask);
	return made;
}

bool holders_are_complete(void)
{
	struct stat folder;

	return stat(HOLDERS_FOLDER, &folder) == 0 && !(folder.st_mode & INCOMPLETE);
}

int holders_mark_complete(void)
{
	return chmod(HOLDERS_FOLDER, COMPLETE_MODE);
}

bool holder_read(uid_t uid, char name[ACCOUNT_NAME_SIZE])
{
	ssize_t length = readlink(entry_of(uid).path, name, ACCOUNT_NAME_SIZE - 1);

	name[MAX(length, 0)] = '\0';
	return length >= 0;
}

bool holder_differs(uid_t uid, const char *name)
{
	char held[ACCOUNT_NAME_SIZE];

	return holder_read(uid, held) && strncmp(held, name, sizeof(held) - 1) != 0;
}

void holder_note(uid_t uid, const char *name)
{
	char held[ACCOUNT_NAME_SIZE];
	const struct passwd *present;

	if (uid == 0 || holder_read(uid, held))
		return;
	if (!name)
		name = (present = getpwuid(uid)) ? present->pw_name : HOLDER_UNKNOWN;
	if (symlink(name, entry_of(uid).path) < 0 && errno != EEXIST && errno != ENOENT)
		log_system(LOG_WARNING, "cannot make %s: %s", entry_of(uid).path, strerror(errno));
}

/* In one step, because a uid with no entry passes for one that has never had a holder. */
int holder_replace(uid_t uid, const char *name)
{
	char draft[sizeof(struct entry) + 8];

	text_format(draft, sizeof(draft), "%s.new", entry_of(uid).path);
	(void)unlink(draft);
	if (uid != 0 && symlink(name, draft) == 0 && rename(draft, entry_of(uid).path) == 0)
		return 0;
	/* Removing takes no room, so a full disk keeps nobody out. */
	if (unlink(entry_of(uid).path) < 0 && errno != ENOENT)
		return -1;
	holder_note(uid, name);
	return 0;
}
