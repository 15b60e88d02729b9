/* What running sandboxes lack of their policy, for `check`. */
#include "cli/inventory/degraded.h"

#include "cli/inventory/inventory.h"

/* Runs are left out: they follow no rule, and a user's own supervisor could report anything. */
int degraded_each(const char *conf, lack_visitor *visit, void *context, struct error *err)
{
	const struct cli cli = { .conf = conf };
	AUTO_INVENTORY struct inventory inventory = { 0 };

	if (inventory_open(&inventory, &cli, INVENTORY_LOOK, err) < 0 ||
	    inventory_find(&inventory, NULL, "", err) < 0)
		return -1;
	ask_status(&inventory, false, QUERY_SHORT_TIMEOUT);
	inventory_mark_stale(&inventory);
	FOR_EACH_TARGET(target, &inventory)
		for (size_t i = 0; target->report && i < target->report->lacks.count; i++)
			visit(target->account.name, &target->report->lacks.items[i], context);
	return 0;
}
