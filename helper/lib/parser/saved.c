/* An editor empties a file and then fills it. A login that comes in between must not be refused. */
#include "lib/parser/load.h"

#include "lib/base/clock.h"

#define SAVING_TIME (2 * SECOND)
#define SAVING_GAP (50 * MSEC)

bool saved_needs_another_look(const struct source *source, int64_t began, bool first)
{
	int64_t changed = source->stamp.changed;
	/* One that is further ahead is from before the clock was set back. */
	bool recent = changed > began - SAVING_TIME && changed < began + SAVING_TIME;

	if (!source->text)
		return false;
	/* ext4 shows the new size before the new time, so an old time proves nothing at first. */
	if (!source->text[0])
		return first || recent;
	return !first && recent && !stamp_is_settled(&source->stamp, began);
}

struct policy *saved_load(const char *conf, struct sources *sources, struct problems *problems,
			  int64_t *began)
{
	int64_t deadline = clock_now() + SAVING_TIME;

	for (bool first = true;; first = false) {
		struct policy *policy;
		bool again = false;

		*began = clock_read(CLOCK_REALTIME);
		policy = policy_load_sources(conf, sources, problems);
		for (size_t i = 0; i < sources->count; i++)
			again |= saved_needs_another_look(&sources->items[i], *began, first);
		if (!again || clock_now() >= deadline)
			return policy;
		policy_free(policy);
		sources_free(sources);
		problems_free(problems);
		*sources = (struct sources){ 0 };
		*problems = (struct problems){ 0 };
		clock_pause(SAVING_GAP);
	}
}
