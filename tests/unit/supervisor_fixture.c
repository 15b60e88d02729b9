/* A supervisor's state inside the test's own process. The linker puts each __wrap_ in place. */
#include "supervisor_fixture.h"

#include <poll.h>
#include <pthread.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "lib/base/text.h"
#include "lib/wire/protocol.h"
#include "supervisor/budget/meter.h"
#include "supervisor/inputs/inputs.h"
#include "supervisor/logins/logins.h"
#include "supervisor/loop.h"
#include "supervisor/output/terminal.h"

#define MAX_CHILDREN 48
#define MAX_LOGINS 32
#define ORDER_ANSWER 0
#define ORDER_THREAD (-1) /* an order above 0 is for that many mebibytes */

struct sandbox box;
struct output output;
struct error refusal;

static struct child children[MAX_CHILDREN];
static size_t child_count;
static int sessions[MAX_LOGINS], first_free_fd;
static int64_t now, date_at_zero;

int __real_clock_gettime(clockid_t clock, struct timespec *time);
int __wrap_clock_gettime(clockid_t clock, struct timespec *time);
void __wrap_log_system(int priority, const char *format, ...) PRINTF_LIKE(2, 3);
struct terminal_count __wrap_terminal_write_all(struct sandbox *sandbox, const struct login *login,
						const char *line);
void __wrap_call_continue(const struct call *call);
void __wrap_call_fail(const struct call *call, int errnum);

int __wrap_clock_gettime(clockid_t clock, struct timespec *time)
{
	if (clock != CLOCK_MONOTONIC && clock != CLOCK_REALTIME)
		return __real_clock_gettime(clock, time);
	*time = clock_timespec(clock == CLOCK_REALTIME ? date_at_zero + now : now);
	return 0;
}

static void append(char *text, size_t size, const char *line)
{
	text_format(text + strlen(text), size - strlen(text), "%s\n", line);
}

void __wrap_log_system(int priority, const char *format, ...)
{
	char line[1024];
	va_list args;

	(void)priority;
	va_start(args, format);
	(void)vsnprintf(line, sizeof(line), format, args);
	va_end(args);
	append(output.log, sizeof(output.log), line);
}

struct terminal_count __wrap_terminal_write_all(struct sandbox *sandbox, const struct login *login,
						const char *line)
{
	(void)sandbox, (void)login;
	append(output.terminals, sizeof(output.terminals), line);
	return (struct terminal_count){ 0 };
}

void __wrap_call_continue(const struct call *call)
{
	__wrap_call_fail(call, 0);
}

void __wrap_call_fail(const struct call *call, int errnum)
{
	(void)call;
	output.answer = errnum;
}

void forget_output(void)
{
	output = (struct output){ .answer = -1 };
}

void assert_lacks(const char *text, const char *part)
{
	assert_string_equal(strstr(text, part) ? text : "", "");
}

int supervisor_enter(void **state)
{
	struct error err;
	sigset_t timers;

	sigemptyset(&timers);
	sigaddset(&timers, DOORBELL_SIGNAL);
	sigaddset(&timers, CPU_TIME_SIGNAL);
	now = 1000 * SECOND;
	/* The timer for dates runs on the real clock, and must not go off. */
	date_at_zero = (time(NULL) + 365 * 86400) * SECOND;
	child_count = 0;
	forget_output();
	box = (struct sandbox){ .address.uid = getuid(),
				.user = "ann",
				.id = (uint32_t)getpid(),
				.dir = -1,
				.began = now,
				.narrowed = BUDGET_UNLIMITED,
				.budget = BUDGET_UNLIMITED,
				.keeper_pipe = -1 };
	memset(box.shared.fds, -1, sizeof(box.shared.fds));
	first_free_fd = dup(STDERR_FILENO);
	if (first_free_fd < 0 || fixture_enter(state) < 0 || signal(SIGPIPE, SIG_IGN) == SIG_ERR ||
	    sigprocmask(SIG_BLOCK, &timers, NULL) < 0 || loop_setup(&box, &err) < 0)
		return -1;
	box.meter.cores = 4;
	return 0;
}

int supervisor_leave(void **state)
{
	for (size_t i = 0; i < child_count; i++)
		child_kill(&children[i]);
	while (!LIST_EMPTY(&box.logins))
		login_retire(&box, LIST_FIRST(&box.logins));
	while (wait(NULL) > 0)
		continue;
	box.backend->close();
	free(box.tracer.holds);
	free(box.tracer.stops);
	free(box.account.timeline);
	return close_range((unsigned int)first_free_fd, ~0U, 0) < 0 ? -1 : fixture_leave(state);
}

void pass_time(int64_t time)
{
	int64_t end = now + time;

	for (int turns = 0; turns < 1000000; turns++) {
		struct epoll_event event;
		int64_t next;

		while (epoll_wait(box.epoll, &event, 1, 0) > 0) {
			struct source *source = event.data.ptr;

			source->ready(&box, source, event.events);
		}
		next = loop_run_due(&box);
		if (now == end && next > now)
			return;
		now = MAX(now, MIN(next, end));
	}
	assert_string_equal("the event loop spins", "");
}

struct terms terms_of(const char *settings)
{
	struct terms terms;
	struct spec spec;

	fixture_confine(settings, &spec);
	terms_from_spec(&terms, &spec);
	spec_free(&spec);
	return terms;
}

struct login *try_login(const char *settings, bool batch)
{
	struct join join = { .terms = terms_of(settings),
			     .session = { .service = "test", .batch = batch, .silent = true },
			     .traps = TRAP_FORK };
	AUTO_CLOSE int ours = -1;
	AUTO_CLOSE int theirs = -1;
	struct login *login;

	assert_int_equal(message_pair(&ours, &theirs), 0);
	if (login_open(&box, &theirs, &join, &refusal) < 0)
		return NULL;
	login = LIST_FIRST(&box.logins);
	assert_in_range(login->id, 1, MAX_LOGINS - 1);
	sessions[login->id] = take_fd(&ours);
	login->entered = true;
	return login;
}

struct login *log_in(const char *settings)
{
	struct login *login = try_login(settings, false);

	assert_string_equal(login ? "" : refusal.text, "");
	return login;
}

void log_out(const struct login *login)
{
	fd_close(&sessions[login->id]);
	pass_time(0);
}

const char *request(enum client_rank rank, enum wire_type type, const void *data)
{
	static char buffer[REQUEST_MAX_SIZE];
	struct message message = { .data = buffer, .size = sizeof(buffer) };
	AUTO_CLOSE int ours = -1;
	AUTO_CLOSE int theirs = -1;
	struct client client = { .rank = rank, .uid = rank == RANK_ROOT ? 0 : box.address.uid };

	assert_int_equal(message_pair(&ours, &theirs), 0);
	assert_int_equal(messages_send(ours, type, data, 0), 0);
	assert_int_equal(message_receive(theirs, &message, 0), 0);
	client.source.fd = theirs;
	return requests_dispatch(&box, &client, &message, &refusal) < 0 ? refusal.text : "";
}

const char *reload(const char *settings)
{
	return request(RANK_ROOT, WIRE_RELOAD,
		       &(struct reload_request){ .terms = terms_of(settings) });
}

static void *sleep_for_ever(void *unused)
{
	(void)pause();
	return unused;
}

static bool carry_out(int order)
{
	pthread_t thread;

	if (order == ORDER_THREAD)
		return pthread_create(&thread, NULL, sleep_for_ever, NULL) == 0;
	return order == ORDER_ANSWER ||
	       mmap(NULL, (size_t)(order * MIB), PROT_READ | PROT_WRITE,
		    MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0) != MAP_FAILED;
}

/* It ends by itself if the test dies, since nobody else holds the socket's other end. */
static _Noreturn void obey(int socket, const struct login *login, bool stubborn)
{
	int order;

	if (setsid() < 0 || dup2(socket, STDIN_FILENO) < 0 || close_range(1, ~0U, 0) < 0 ||
	    signal(SIGHUP, stubborn ? SIG_IGN : SIG_DFL) == SIG_ERR ||
	    signal(SIGTERM, stubborn ? SIG_IGN : SIG_DFL) == SIG_ERR ||
	    (login && tag_set((struct tag){ box.id, login->id }) < 0))
		_exit(EXIT_FAILURE);
	while (read(STDIN_FILENO, &order, sizeof(order)) == sizeof(order) && carry_out(order) &&
	       write(STDIN_FILENO, &order, sizeof(order)) == sizeof(order))
		continue;
	_exit(EXIT_SUCCESS);
}

static void await_exit(const struct child *child)
{
	assert_int_equal(poll(&(struct pollfd){ .fd = child->pidfd, .events = POLLIN }, 1, -1), 1);
}

static bool give_order(const struct child *child, int order)
{
	struct proc_stat stat;

	if (write(child->orders, &order, sizeof(order)) < 0 ||
	    read(child->orders, &order, sizeof(order)) != sizeof(order)) {
		await_exit(child);
		return false;
	}
	while (proc_thread_stat(child->pid, &stat) && (stat.state == 'R' || stat.state == 'D'))
		(void)sched_yield();
	return true;
}

const struct child *start_child(const struct login *login, bool stubborn)
{
	struct child *child = &children[child_count];
	int ends[2];

	assert_true(child_count < MAX_CHILDREN);
	assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
	child->pid = fork();
	if (child->pid == 0)
		obey(ends[1], login, stubborn);
	assert_true(child->pid > 0);
	fd_close(&ends[1]);
	child->orders = ends[0];
	child->pidfd = (int)syscall(SYS_pidfd_open, child->pid, 0);
	assert_true(child->pidfd >= 0);
	child_count++;
	assert_true(is_alive(child));
	return child;
}

const struct child *start_member(struct login *login, bool stubborn)
{
	const struct child *child = start_child(login, stubborn);

	assert_non_null(member_adopt(&box, login, child->pid));
	return child;
}

void child_grow(const struct child *child, int mebibytes)
{
	assert_true(give_order(child, mebibytes));
}

void child_start_thread(const struct child *child)
{
	assert_true(give_order(child, ORDER_THREAD));
}

void child_kill(const struct child *child)
{
	(void)syscall(SYS_pidfd_send_signal, child->pidfd, SIGKILL, NULL, 0);
	await_exit(child);
}

bool is_alive(const struct child *child)
{
	return give_order(child, ORDER_ANSWER);
}
