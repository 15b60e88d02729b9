/* Values as they stand in the key=value records of the log. */
#include "lib/state/log_value.h"

#include <inttypes.h>
#include <string.h>

#include "lib/base/text.h"

struct log_value log_value(const char *text)
{
	struct log_value value;

	text_quote(value.text, sizeof(value.text), text);
	if (text[0] && !strpbrk(value.text, " =\\"))
		text_escape(value.text, sizeof(value.text), text);
	return value;
}

static struct short_text log_limit(int64_t limit)
{
	struct short_text out = { "unlimited" };

	if (limit != SETTING_OFF)
		text_format(out.text, sizeof(out.text), "%" PRId64, limit);
	return out;
}

struct log_value log_budget(const struct budget *budget)
{
	struct log_value value;

	text_format(value.text, sizeof(value.text), "max_memory=%s max_processes=%s max_cpu=%s",
		    log_limit(budget->memory).text, log_limit(budget->processes).text,
		    log_limit(budget->cpu).text);
	return value;
}
