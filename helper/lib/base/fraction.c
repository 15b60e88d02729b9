/* Durations with a fraction of a second. */
#include "lib/base/fraction.h"

struct short_text fraction_text(int64_t seconds, int64_t milliseconds)
{
	int64_t minutes = milliseconds / 60000;
	struct short_text out;

	if (milliseconds % 1000 == 0)
		return text_duration(milliseconds ? milliseconds / 1000 : seconds);
	text_format(out.text, sizeof(out.text), "%s%gs",
		    minutes ? text_duration(minutes * 60).text : "",
		    (double)(milliseconds % 60000) / 1000);
	return out;
}
