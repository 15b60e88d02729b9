/* The user's editor. */
#include "cli/common/cli.h"

#include <limits.h>

#include "lib/base/child.h"
#include "lib/base/text.h"

static const char *choose_editor(void)
{
	const char *visual = getenv("VISUAL"), *editor = getenv("EDITOR");

	if (visual && *visual)
		return visual;
	if (editor && *editor)
		return editor;
	return access("/usr/bin/editor", X_OK) == 0 ? "/usr/bin/editor" : "vi";
}

/* The editor may come with arguments, so a shell reads it. The file's name stays a word. */
int editor_run(const char *path, struct error *err)
{
	const char *editor = choose_editor();
	char script[PATH_MAX];
	sigset_t keys, before;
	const char *const argv[] = { "sh", "-c", script, "sh", path, NULL };
	const struct child_program shell = { "/bin/sh", argv, environ, .blocked = &before };
	pid_t child;
	int status;

	if (!text_format(script, sizeof(script), "%s \"$1\"", editor))
		return fail(err, "the editor's command is too long");
	/* Ctrl-C is the editor's. */
	sigemptyset(&keys);
	sigaddset(&keys, SIGINT);
	sigaddset(&keys, SIGQUIT);
	if (sigprocmask(SIG_BLOCK, &keys, &before) < 0 || (child = child_spawn(&shell)) < 0)
		return fail_errno(err, "cannot start the editor");
	if ((status = child_wait(child)) < 0)
		return fail_errno(err, "cannot wait for the editor");
	while (sigtimedwait(&keys, NULL, &(struct timespec){ 0 }) > 0)
		;
	if (sigprocmask(SIG_SETMASK, &before, NULL) < 0)
		return fail_errno(err, "cannot unblock signals");
	return status == 0 ? 0 : fail(err, "the editor (%s) failed", editor);
}
