/* What `sandlock run` always allows: the command and its interpreter. */
#include <fcntl.h>
#include <string.h>

#include "launch/landlock/rules.h"
#include "lib/base/fd.h"
#include "lib/base/path.h"

/* The kernel's own bounds on a #! line, and on scripts that are run by scripts. */
#define SHEBANG_SIZE 256
#define MAX_INTERPRETERS 5

static bool is_program(const char *path)
{
	struct stat status;

	return stat(path, &status) == 0 && S_ISREG(status.st_mode) && access(path, X_OK) == 0;
}

/* As execvp() would. */
static bool find_program(const char *name, char out[PATH_MAX])
{
	const char *folder = getenv("PATH");

	if (strchr(name, '/'))
		return text_format(out, PATH_MAX, "%s", name) && is_program(out);
	for (folder = folder ? folder : "/bin:/usr/bin";; folder++) {
		int length = (int)strcspn(folder, ":");

		if (text_format(out, PATH_MAX, "%.*s%s%s", length, folder, length ? "/" : "",
				name) &&
		    is_program(out))
			return true;
		folder += length;
		if (!*folder)
			return false;
	}
}

char *files_find_program(const char *name)
{
	char path[PATH_MAX];

	return find_program(name, path) ? realpath(path, NULL) : NULL;
}

/* By its whole path, so that the tree gets the links on the way. */
static int allow_found(struct builder *b, const char *path)
{
	char cwd[PATH_MAX], whole[PATH_MAX];
	bool joined = path[0] != '/' && getcwd(cwd, sizeof(cwd)) &&
		      text_format(whole, sizeof(whole), "%s/%s", cwd, path) &&
		      rights_allow(AT_FDCWD, whole, F_OK);

	return files_allow_if_present(b, joined ? whole : path, FS_READ_FILE | FS_EXECUTE);
}

static int allow_program(struct builder *b, const char *name, int depth)
{
	char path[PATH_MAX], line[SHEBANG_SIZE], *rest, *word;

	/* One that cannot be found is for exec to report. */
	if (depth > MAX_INTERPRETERS || !find_program(name, path))
		return 0;
	if (allow_found(b, path) < 0)
		return -1;
	if (fd_read_file(AT_FDCWD, path, line, sizeof(line)) < 2 || strncmp(line, "#!", 2) != 0)
		return 0;
	line[strcspn(line, "\n")] = '\0';
	word = strtok_r(line + 2, " \t", &rest);
	if (!word)
		return 0;
	if (allow_program(b, word, depth + 1) < 0)
		return -1;
	if (strcmp(basename(word), "env") != 0)
		return 0;
	do
		word = strtok_r(NULL, " \t", &rest);
	while (word && (word[0] == '-' || strchr(word, '=')));
	return word ? allow_program(b, word, depth + 1) : 0;
}

int files_allow_command(struct builder *b)
{
	if (!b->walls->command)
		return 0;
	return allow_program(b, b->walls->command, 0);
}
