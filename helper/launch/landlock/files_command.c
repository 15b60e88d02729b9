/* What `sandlock run` always allows: the command and its interpreter. */
#include <fcntl.h>
#include <string.h>

#include "launch/builder/lookup.h"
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

/* Fills in the whole path, so that the tree gets the links on the way. */
static int open_program(const struct spec *spec, const char *name, char path[PATH_MAX],
			bool *planted)
{
	char found[PATH_MAX], cwd[PATH_MAX] = "";
	int fd;

	errno = ENOENT;
	if (!find_program(name, found) || (found[0] != '/' && !getcwd(cwd, sizeof(cwd))) ||
	    !text_format(path, PATH_MAX, "%s%s%s", cwd, cwd[0] ? "/" : "", found))
		return -1;
	/* The caller chose what PATH holds. */
	fd = lookup_program(spec, path, spec_is_graded(spec) || strchr(name, '/'), planted);
	if (fd >= 0 || errno != EACCES || !cwd[0])
		return fd;
	/* A folder above the working one is closed. */
	memcpy(path, found, sizeof(found));
	return path_open(AT_FDCWD, path, O_PATH, RESOLVE_NO_SYMLINKS);
}

void files_find_command(struct builder *b)
{
	const char *name = b->walls->command;
	char path[PATH_MAX];
	struct stat status;
	bool planted;
	AUTO_CLOSE int fd = name ? open_program(b->spec, name, path, &planted) : -1;

	b->command = fd < 0 || path_canonical(fd, path) < 0 ? NULL : strdup(path);
	b->foreign_command = fd >= 0 && (fstat(fd, &status) < 0 || status.st_uid != 0);
}

/* Opens nothing. If the rules let the program run, the tree gets the links that lead to it. */
static int allow_way(struct builder *b, const char *path)
{
	AUTO_CLOSE int fd = open(path, O_PATH | O_CLOEXEC);
	char real[PATH_MAX];

	return fd >= 0 && path_canonical(fd, real) == 0 &&
			       grants_rights_at(&b->grants, real) & FS_EXECUTE
		       ? files_allow_open(b, fd, path, 0)
		       : 0;
}

static int allow_program(struct builder *b, const char *name, int depth)
{
	char path[PATH_MAX], line[SHEBANG_SIZE], *rest, *word;
	bool planted;
	AUTO_CLOSE int fd =
		depth > MAX_INTERPRETERS ? -1 : open_program(b->spec, name, path, &planted);

	/* One that cannot be found is for exec to report. */
	if (fd < 0)
		return depth <= MAX_INTERPRETERS && errno == LOOKUP_STEERED ? allow_way(b, path)
									    : 0;
	if (files_allow_open(b, fd, path, FS_READ_FILE | FS_EXECUTE) < 0)
		return -1;
	if (fd_read_file(AT_FDCWD, path_of_fd(fd).text, line, sizeof(line)) < 2 ||
	    strncmp(line, "#!", 2) != 0)
		return 0;
	line[strcspn(line, "\n")] = '\0';
	word = strtok_r(line + 2, " \t", &rest);
	if (!word)
		return 0;
	if (planted || b->foreign_command)
		return word[0] == '/' ? allow_way(b, word) : 0;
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
