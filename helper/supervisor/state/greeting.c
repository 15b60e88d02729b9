/* What an interactive login is told after its limits. */
#include "supervisor/state/greeting.h"

#include "lib/spec/units.h"
#include "supervisor/state/terminal.h"

#define NEAR ((int64_t)86400)

static struct short_text time_left(int64_t seconds)
{
	return text_duration(seconds < 600 ? MAX(seconds, 0) : seconds - seconds % 60);
}

void greeting_write(struct sandbox *sandbox, pid_t tid, dev_t terminal)
{
	int64_t now = clock_unix(), deadline = sandbox->terms.of[SET_NOT_AFTER];
	int64_t final = timeline_next_final(sandbox->course.timeline, now);
	char line[2 * GREETING_SIZE];

	if (sandbox->course.greeting[0])
		terminal_write(sandbox, tid, terminal,
			       text_escape(line, sizeof(line), sandbox->course.greeting), false);
	if (deadline != SETTING_OFF) {
		text_format(line, sizeof(line), "access ends at %s, in %s",
			    units_time_text(deadline).text, time_left(deadline - now).text);
		terminal_write(sandbox, tid, terminal, line, false);
	}
	if (final && final - now < NEAR && !sandbox->course.final_since) {
		text_format(line, sizeof(line),
			    "all that runs here ends at %s, in %s, when a final rule starts",
			    units_time_text(final).text, time_left(final - now).text);
		terminal_write(sandbox, tid, terminal, line, false);
	}
}
