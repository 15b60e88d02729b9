/* Logging. Every line is escaped. */
#include "lib/base/log.h"

#include <stdarg.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "lib/base/clock.h"
#include "lib/base/text.h"

#define LINE_SIZE 2048
#define PACKET_SIZE (LINE_SIZE + 64)
#define WAIT_TIME (500 * MSEC)
#define SHORTEST_RETRY (2 * MSEC)
#define LONGEST_RETRY (5 * SECOND)

static bool debug_enabled;

/* What syslog has not taken yet. Any account can fill its queue. */
static struct {
	pid_t owner;   /* a child starts afresh */
	bool deferred; /* the owner retries, and never waits */
	bool stuck;    /* a wait was in vain, and nothing has gone since */
	int64_t moved; /* when a packet last went, or began to wait */
	size_t size, count, lost;
} backlog;
static char packets[64 * KIB]; /* each ends with NUL */

static PRINTF_LIKE(2, 0) void format_line(char out[LINE_SIZE], const char *format, va_list args)
{
	char raw[LINE_SIZE];

	(void)vsnprintf(raw, sizeof(raw), format, args);
	/* A record's values come from log_value(). */
	(text_starts(format, "event=") ? text_escape_record : text_escape)(out, LINE_SIZE, raw);
}

/* A blocking send queues behind other senders. A non-blocking one fails while syslog is full. */
static bool send_as(int type, const char *packet, int64_t deadline)
{
	static const struct sockaddr_un address = { AF_UNIX, _PATH_LOG };
	int wait_ms = clock_timeout_ms(deadline);
	struct timeval wait = { wait_ms / 1000, wait_ms % 1000 * 1000L };
	AUTO_CLOSE int fd = socket(AF_UNIX, type | SOCK_CLOEXEC | (wait_ms ? 0 : SOCK_NONBLOCK), 0);

	return fd >= 0 &&
	       (!wait_ms || setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &wait, sizeof(wait)) == 0) &&
	       connect(fd, (const void *)&address, sizeof(address)) == 0 &&
	       send(fd, packet, strlen(packet) + (type == SOCK_STREAM), MSG_NOSIGNAL) >= 0;
}

static void own_backlog(void)
{
	if (backlog.owner != getpid())
		backlog = (__typeof__(backlog)){ .owner = getpid() };
}

static bool add_packet(int priority, const char *line)
{
	char *packet = packets + backlog.size;

	if (sizeof(packets) - backlog.size < PACKET_SIZE)
		return false;
	if (backlog.count++ == 0)
		backlog.moved = clock_now();
	text_format(packet, PACKET_SIZE, "<%d>sandlock[%d]: %s", LOG_AUTHPRIV | priority, getpid(),
		    line);
	backlog.size += strlen(packet) + 1;
	return true;
}

static void send_backlog(int64_t deadline)
{
	while (backlog.count > 0) {
		size_t size = strlen(packets) + 1;
		bool sent = send_as(SOCK_DGRAM, packets, deadline) ||
			    (errno == EPROTOTYPE && send_as(SOCK_STREAM, packets, deadline));
		char line[64];

		backlog.stuck = !sent && (errno == EAGAIN || errno == EINTR);
		if (backlog.stuck)
			return;
		memmove(packets, packets + size, backlog.size -= size);
		backlog.count--;
		backlog.moved = clock_now();
		/* No syslog is running. The count of lost lines is logged once one is. */
		backlog.lost += !sent;
		if (!sent || backlog.lost == 0)
			continue;
		text_format(line, sizeof(line), "event=log-loss records=%zu", backlog.lost);
		if (add_packet(LOG_WARNING, line))
			backlog.lost = 0;
	}
}

void log_system(int priority, const char *format, ...)
{
	char line[LINE_SIZE];
	int saved = errno;
	va_list args;

	va_start(args, format);
	format_line(line, format, args);
	va_end(args);
	own_backlog();
	backlog.lost += !add_packet(priority, line);
	send_backlog(backlog.deferred || backlog.stuck ? 0 : clock_now() + WAIT_TIME);
	errno = saved;
}

void log_defer(void)
{
	own_backlog();
	backlog.deferred = true;
}

int64_t log_retry(void)
{
	send_backlog(0);
	if (backlog.count == 0)
		return NEVER;
	return clock_now() +
	       MIN(MAX((clock_now() - backlog.moved) / 16, SHORTEST_RETRY), LONGEST_RETRY);
}

size_t log_finish(void)
{
	size_t before;

	do {
		before = backlog.count;
		send_backlog(clock_now() + WAIT_TIME);
	} while (backlog.count < before);
	return backlog.count ? backlog.count + backlog.lost : 0;
}

static PRINTF_LIKE(1, 0) void print_line(const char *format, va_list args)
{
	char line[LINE_SIZE];
	int saved = errno;

	format_line(line, format, args);
	(void)fprintf(stderr, "sandlock: %s\n", line);
	errno = saved;
}

void log_stderr(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	print_line(format, args);
	va_end(args);
}

void log_debug(const char *format, ...)
{
	va_list args;

	if (!debug_enabled)
		return;
	va_start(args, format);
	print_line(format, args);
	va_end(args);
}

void log_enable_debug(void)
{
	debug_enabled = true;
}
