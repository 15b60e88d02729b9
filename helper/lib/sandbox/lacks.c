/* The list of what a sandbox lacks of its policy. */
#include "lib/sandbox/lacks.h"

#include "lib/base/text.h"

const struct lack *lacks_find(const struct lacks *lacks, const char *setting)
{
	for (const struct lack *lack = lacks->items; lack < lacks->items + lacks->count; lack++)
		if (strcmp(lack->setting, setting) == 0)
			return lack;
	return NULL;
}

void lacks_add(struct lacks *lacks, const char *setting, enum lack_origin origin, const char *cause)
{
	struct lack *lack;

	if (lacks->count == LACKS_MAX || lacks_find(lacks, setting))
		return;
	lack = &lacks->items[lacks->count++];
	*lack = (struct lack){ .origin = origin };
	text_format(lack->setting, sizeof(lack->setting), "%s", setting);
	text_format(lack->cause, sizeof(lack->cause), "%s", cause);
}

void lacks_merge(struct lacks *into, const struct lacks *from)
{
	for (const struct lack *lack = from->items; lack < from->items + from->count; lack++)
		lacks_add(into, lack->setting, lack->origin, lack->cause);
}
