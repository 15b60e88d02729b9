/* `run --callback`: the program, and the lines of JSON that go to it and come back. */
#include <poll.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include "cli/common/cli.h"
#include "cli/run/run.h"
#include "lib/base/array.h"
#include "lib/base/child.h"
#include "lib/base/clock.h"
#include "lib/base/fd.h"
#include "lib/base/timeout.h"
#include "lib/spec/value.h"

#define ANSWER_TIME (5 * SECOND)
#define EXIT_TIME (2 * SECOND)
#define MAX_ANSWER 4096

/* In a session of its own, so that Ctrl-C is for the command alone. */
static pid_t spawn(const char *program, int socket, int errors)
{
	const char *const argv[] = { program, NULL };

	return child_spawn(&(struct child_program){
		program, argv, environ,
		CHILD_FDS({ socket, STDIN_FILENO }, { socket, STDOUT_FILENO },
			  { errors, STDERR_FILENO }),
		.search = true, .own_session = true, .only_stdio = true });
}

int callback_start(struct callback *callback, const char *program, struct error *err)
{
	AUTO_CLOSE int theirs = -1;
	int ends[2];
	pid_t pid;

	/* Unlike a pipe, a socket cannot be opened through /proc. */
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
		return fail_errno(err, "cannot make a socket for the callback");
	callback->socket = ends[0];
	theirs = ends[1];
	/* It must neither write into the command's output nor hold that open. */
	if (streams_are_merged() && (callback->errors = memfd_create("errors", MFD_CLOEXEC)) < 0)
		return fail_errno(err, "cannot make a file for the callback's errors");
	pid = spawn(program, theirs, callback->errors < 0 ? STDERR_FILENO : callback->errors);
	if (pid < 0 || (callback->pidfd = (int)syscall(SYS_pidfd_open, pid, 0)) < 0)
		return fail_errno(err, "cannot start the callback %s", program);
	return 0;
}

static json_object *describe(const struct run_event *event)
{
	const char *argument = event->arguments, *end = argument + sizeof(event->arguments);
	json_object *json = json_object_new_object(), *argv;

	json_object_object_add(json, "event", cli_json_text(event->limit[0] ? "limit" : "exec"));
	json_object_object_add(json, "pid", event->pid ? json_object_new_int(event->pid) : NULL);
	if (event->limit[0]) {
		json_object_object_add(json, "limit", cli_json_text(event->limit));
		json_object_object_add(json, "action", cli_json_text(event->action));
		return json;
	}
	argv = json_object_new_array();
	for (uint32_t i = 0;
	     i < event->argument_count && memchr(argument, 0, (size_t)(end - argument)); i++) {
		json_object_array_add(argv, cli_json_text(argument));
		argument += strlen(argument) + 1;
	}
	json_object_object_add(json, "path", cli_json_text(event->path));
	json_object_object_add(json, "argv", argv);
	return json;
}

static int fail_silent(struct error *err)
{
	if (errno == ETIMEDOUT)
		return fail(err,
			    "the callback did not answer within %d s; it must print one line for "
			    "each that it reads, and flush it",
			    (int)(ANSWER_TIME / SECOND));
	return fail(err, "the callback ended before the run did");
}

static int send_event(int socket, const struct run_event *event, int64_t deadline,
		      struct error *err)
{
	json_object *json = describe(event);
	AUTO_FREE char *line = NULL;
	int length = asprintf(&line, "%s\n",
			      json_object_to_json_string_ext(json, JSON_C_TO_STRING_NOSLASHESCAPE));

	json_object_put(json);
	if (length < 0) {
		line = NULL;
		return fail_memory(err);
	}
	for (ssize_t sent = 0, part; sent < length; sent += MAX(part, 0)) {
		part = send(socket, line + sent, (size_t)(length - sent),
			    MSG_DONTWAIT | MSG_NOSIGNAL);
		if (part < 0 && (errno != EAGAIN || fd_wait(socket, POLLOUT, deadline) < 0))
			return fail_silent(err);
	}
	return 0;
}

static int read_line(int socket, char line[MAX_ANSWER], int64_t deadline, struct error *err)
{
	size_t used = 0;

	while (!memchr(line, '\n', used)) {
		ssize_t got;

		if (used == MAX_ANSWER - 1)
			return fail(err, "the callback's answer is longer than %d bytes",
				    MAX_ANSWER - 1);
		if (fd_wait(socket, POLLIN, deadline) < 0)
			return fail_silent(err);
		errno = 0;
		got = read(socket, line + used, MAX_ANSWER - 1 - used);
		if (got <= 0)
			return fail_silent(err);
		used += (size_t)got;
	}
	line[used] = '\0';
	if (strcspn(line, "\n") != used - 1)
		return fail(err, "the callback's answer is not one line of text");
	line[used - 1] = '\0';
	return 0;
}

static int take_key(const char *key, json_object *json, struct run_answer *answer,
		    struct error *err)
{
	enum setting_id id = setting_find(key);
	struct setting_value value = { 0 };
	bool is_text = json_object_is_type(json, json_type_string);
	int64_t *limit = id == SET_MAX_MEMORY	   ? &answer->budget.memory
			 : id == SET_MAX_PROCESSES ? &answer->budget.processes
			 : id == SET_MAX_CPU	   ? &answer->budget.cpu
						   : NULL;

	if (strcmp(key, "stop") == 0) {
		if (!is_text && !json_object_is_type(json, json_type_boolean))
			return fail(err, "stop is true, false or a reason in quotes");
		answer->stop = is_text || json_object_get_boolean(json);
		return 0;
	}
	if (!limit)
		return fail(err, "%.64s is not one of max_memory, max_processes, max_cpu, stop",
			    key);
	if (!is_text && !json_object_is_type(json, json_type_int))
		return fail(err, "%s is a whole number or a string", key);
	if (value_parse(id, json_object_get_string(json), &value, err) < 0)
		return fail(err, "%s: %s", key, err->text);
	*limit = value.number;
	return 0;
}

static int take_answer(json_object *json, struct run_answer *answer, struct error *err)
{
	json_object *stop;

	*answer = (struct run_answer){ .budget = BUDGET_UNLIMITED };
	if (!json_object_is_type(json, json_type_object))
		return fail(err, "it is not a JSON object, such as {}");
	json_object_object_foreach(json, key, value)
	{
		if (take_key(key, value, answer, err) < 0)
			return -1;
	}
	stop = json_object_object_get(json, "stop");
	if (json_object_is_type(stop, json_type_string))
		error_format(err, 0, "the callback ended this run: %s",
			     json_object_get_string(stop));
	else
		error_format(err, 0, "the callback ended this run");
	return 0;
}

int callback_ask(struct callback *callback, const struct run_event *event,
		 struct run_answer *answer, struct error *err)
{
	int64_t deadline = clock_now() + timeout_under_load(ANSWER_TIME);
	char line[MAX_ANSWER] = "";
	json_tokener *reader;
	json_object *json;
	int result;

	if (send_event(callback->socket, event, deadline, err) < 0 ||
	    read_line(callback->socket, line, deadline, err) < 0)
		return -1;
	reader = json_tokener_new();
	if (!reader)
		return fail_memory(err);
	json_tokener_set_flags(reader, JSON_TOKENER_STRICT);
	json = json_tokener_parse_ex(reader, line, (int)strlen(line) + 1);
	result = take_answer(json, answer, err);
	json_object_put(json);
	json_tokener_free(reader);
	return result < 0 ? fail(err, "the callback answered `%.100s`: %s", line, err->text) : 0;
}

int callback_check(const struct callback *callback, struct error *err)
{
	char byte;
	ssize_t got;

	if (callback->socket < 0)
		return 0;
	errno = 0;
	got = recv(callback->socket, &byte, 1, MSG_DONTWAIT | MSG_PEEK);
	if (got > 0)
		return fail(err, "the callback printed a line that answers nothing; its standard "
				 "output is for answers alone");
	return errno == EAGAIN ? 0 : fail_silent(err);
}

void callback_close(struct callback *callback)
{
	/* A child of ours that has yet to exec may hold a copy. */
	if (callback->socket >= 0)
		(void)shutdown(callback->socket, SHUT_WR);
	fd_close(&callback->socket);
}

void callback_end(struct callback *callback, bool print_errors)
{
	char text[4096];
	ssize_t got;

	callback_close(callback);
	if (callback->pidfd >= 0 && fd_wait(callback->pidfd, POLLIN, clock_now() + EXIT_TIME) < 0)
		(void)syscall(SYS_pidfd_send_signal, callback->pidfd, SIGKILL, NULL, 0);
	fd_close(&callback->pidfd);
	for (off_t at = 0; print_errors && callback->errors >= 0; at += got)
		if ((got = pread(callback->errors, text, sizeof(text), at)) <= 0 ||
		    fd_write_all(STDERR_FILENO, text, (size_t)got) < 0)
			break;
	fd_close(&callback->errors);
}
