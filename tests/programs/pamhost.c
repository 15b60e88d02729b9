/*
 * pamhost USER exec|child|parent COMMAND: a PAM application that the module has never heard of.
 * It opens a session, and runs COMMAND as USER: with no fork, in a child, or (as systemd does) in
 * the parent of a fork. It exits with 3 if the session is refused.
 */
#include <err.h>
#include <grp.h>
#include <pwd.h>
#include <security/pam_appl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static int converse(int count, const struct pam_message **messages, struct pam_response **responses,
		    void *unused)
{
	(void)unused;
	for (int i = 0; i < count; i++)
		warnx("%s", messages[i]->msg);
	*responses = calloc(count, sizeof(**responses));
	return *responses ? PAM_SUCCESS : PAM_BUF_ERR;
}

static _Noreturn void run_as(const char *name, const char *command)
{
	const struct passwd *user = getpwnam(name);

	if (!user || initgroups(name, user->pw_gid) < 0 || setgid(user->pw_gid) < 0 ||
	    setuid(user->pw_uid) < 0)
		err(1, "becoming %s", name);
	execl("/bin/sh", "sh", "-c", command, NULL);
	err(1, "/bin/sh");
}

int main(int argc, char **argv)
{
	const struct pam_conv conversation = { converse, NULL };
	pam_handle_t *pam;
	int result, status;
	pid_t child;

	if (argc != 4)
		errx(2, "usage: pamhost USER exec|child|parent COMMAND");
	if (pam_start("pamhost", argv[1], &conversation, &pam) != PAM_SUCCESS)
		errx(1, "pam_start failed");
	result = pam_open_session(pam, 0);
	if (result != PAM_SUCCESS)
		errx(3, "no session: %s", pam_strerror(pam, result));
	if (strcmp(argv[2], "exec") == 0)
		run_as(argv[1], argv[3]);

	child = fork();
	if (child < 0)
		err(1, "fork");
	if ((child == 0) == (strcmp(argv[2], "child") == 0))
		run_as(argv[1], argv[3]);
	if (child == 0)
		_exit(0);
	if (waitpid(child, &status, 0) < 0)
		err(1, "waitpid");
	pam_end(pam, pam_close_session(pam, 0));
	return WIFEXITED(status) ? WEXITSTATUS(status) : 1;
}
