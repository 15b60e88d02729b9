/* Logging. Every line is escaped. */
#include "lib/base/log.h"

#include <stdarg.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "lib/base/text.h"

#define LINE_SIZE 2048

static bool debug_enabled;

static PRINTF_LIKE(2, 0) void format_line(char out[LINE_SIZE], const char *format, va_list args)
{
	char raw[LINE_SIZE];

	(void)vsnprintf(raw, sizeof(raw), format, args);
	/* A record's values come from log_value(). */
	(text_starts(format, "event=") ? text_escape_record : text_escape)(out, LINE_SIZE, raw);
}

/* syslog(3) waits for a full queue, which would stall every fork in the sandbox. */
static bool send_to_syslog(int type, const char *packet)
{
	static const struct sockaddr_un address = { AF_UNIX, _PATH_LOG };
	AUTO_CLOSE int fd = socket(AF_UNIX, type | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

	return fd >= 0 && connect(fd, (const void *)&address, sizeof(address)) == 0 &&
	       send(fd, packet, strlen(packet) + (type == SOCK_STREAM), MSG_NOSIGNAL) >= 0;
}

void log_system(int priority, const char *format, ...)
{
	char line[LINE_SIZE], packet[LINE_SIZE + 64];
	int saved = errno;
	va_list args;

	va_start(args, format);
	format_line(line, format, args);
	va_end(args);
	text_format(packet, sizeof(packet), "<%d>sandlock[%d]: %s", LOG_AUTHPRIV | priority,
		    getpid(), line);
	if (!send_to_syslog(SOCK_DGRAM, packet) && errno == EPROTOTYPE)
		send_to_syslog(SOCK_STREAM, packet);
	errno = saved;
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
