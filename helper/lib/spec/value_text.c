/* A setting's number, as the policy would spell it. */
#include <inttypes.h>

#include "lib/base/clock.h"
#include "lib/spec/table.h"
#include "lib/spec/units.h"
#include "lib/spec/value.h"

struct short_text value_number_text(enum setting_id id, int64_t number)
{
	const struct setting_info *info = setting_info(id);
	struct short_text out;

	if (number == SETTING_OFF)
		return (struct short_text){ "unlimited" };
	if (info->type == TYPE_SIZE && number > 0)
		return text_size(number);
	if (info->type == TYPE_DURATION && number >= 0)
		return text_duration(clock_seconds(number));
	if (info->type == TYPE_TIME)
		return units_time_text(number);
	if (info->type == TYPE_BOOLEAN && !info->words)
		text_format(out.text, sizeof(out.text), "%s", number ? "true" : "false");
	else if (info->words && number >= 0 && number <= info->max)
		text_format(out.text, sizeof(out.text), "%s", info->words[number]);
	else
		text_format(out.text, sizeof(out.text), "%" PRId64 "%s", number,
			    info->type == TYPE_PERCENT ? "%" : "");
	return out;
}
