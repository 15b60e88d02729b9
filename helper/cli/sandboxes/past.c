/* The history, as the other commands meet it. */
#include "cli/sandboxes/past.h"

#include <fcntl.h>
#include <inttypes.h>
#include <pwd.h>
#include <string.h>
#include <time.h>

#include "cli/sandboxes/caller.h"
#include "cli/sandboxes/table.h"
#include "launch/history/access.h"
#include "launch/history/admit.h"
#include "lib/base/child.h"
#include "lib/base/log.h"
#include "lib/base/path.h"
#include "lib/history/ledger.h"
#include "lib/history/losses.h"
#include "lib/policy/rules.h"

#define LATELY (14 * HISTORY_DAY)

static char acts_dir[PATH_MAX];

static void find_losses(struct losses *losses, const struct inventory *inventory,
			const struct target *target)
{
	AUTO_CLOSE int store =
		target_is_run(target) ? -1 : history_open_store(inventory->state_dir);
	int64_t keep = inventory->policy_binds ? policy_history(inventory->policy) : LATELY;
	struct history_reader reader;

	*losses = (struct losses){ 0 };
	if (store < 0)
		return;
	history_reader_start(&reader, store, target->account.name, HISTORY_EVENTS, 0);
	losses_find(losses, &reader, target->address.uid, time(NULL) - MIN(keep, LATELY), false);
}

void past_print_losses(const struct inventory *inventory, const struct target *target)
{
	struct losses losses;

	find_losses(&losses, inventory, target);
	if (losses.count)
		puts("\nKilled or ended lately:");
	for (const struct loss *loss = losses.latest; loss < losses.latest + losses.count; loss++)
		printf("  %s ago: %s\n", table_age(time(NULL) - loss->time).text, loss->text);
	if (losses.total > losses.count)
		printf("  and %zu more; `sandlock history` lists them\n",
		       losses.total - losses.count);
}

void past_add_losses(const struct inventory *inventory, const struct target *target,
		     json_object *json)
{
	json_object *list = json_object_new_array();
	struct losses losses;

	find_losses(&losses, inventory, target);
	for (const struct loss *loss = losses.latest; loss < losses.latest + losses.count; loss++) {
		json_object *entry = json_object_new_object();

		json_object_object_add(entry, "time", json_object_new_int64(loss->time));
		/* It is escaped already. */
		json_object_object_add(entry, "message", json_object_new_string(loss->text));
		json_object_array_add(list, entry);
	}
	json_object_object_add(json, "losses", list);
}

static bool is_word(const char *text)
{
	return !text[strspn(text, "abcdefghijklmnopqrstuvwxyz_-")];
}

void past_print_metrics(const struct inventory *inventory)
{
	AUTO_CLOSE int store = history_open_store(inventory->state_dir);
	AUTO_CLOSE int fd = store < 0 ? -1 : ledger_open(store, 0);
	struct ledger ledger;
	int64_t refused = 0;

	printf("# HELP sandlock_policy_valid Whether the policy's files can be used.\n"
	       "# TYPE sandlock_policy_valid gauge\nsandlock_policy_valid %d\n",
	       inventory->policy_binds);
	if (geteuid() != 0)
		return;
	ledger_read(fd, &ledger);
	puts("# HELP sandlock_limit_events_total Times that a limit was met.\n"
	     "# TYPE sandlock_limit_events_total counter");
	for (struct ledger_counter *c = ledger.counters; c < ledger.counters + LEDGER_COUNTERS;
	     c++) {
		if (!c->limit[0])
			refused += c->count;
		else if (is_word(c->limit) && is_word(c->action))
			printf("sandlock_limit_events_total{limit=\"%s\",action=\"%s\"} %" PRId64
			       "\n",
			       c->limit, c->action, c->count);
	}
	printf("# HELP sandlock_refused_logins_total Logins that were refused.\n"
	       "# TYPE sandlock_refused_logins_total counter\n"
	       "sandlock_refused_logins_total %" PRId64 "\n",
	       refused);
}

void past_use_store(const char *state_dir)
{
	text_format(acts_dir, sizeof(acts_dir), "%s", state_dir);
}

void past_record(const char *event, const char *user, const char *pairs)
{
	AUTO_CLOSE int store = geteuid() == 0 && acts_dir[0] ? history_open_store(acts_dir) : -1;
	const struct passwd *account = store < 0 ? NULL : getpwnam(user);
	char all[EVENT_LINE_SIZE];

	text_format(all, sizeof(all), "by_uid=%u %s", caller_uid(), pairs);
	if (store >= 0 &&
	    history_record(store, user, account ? account->pw_uid : 0, event, all) < 0)
		log_stderr("warning: cannot record this in the history of %s: %s", user,
			   strerror(errno));
}

static void regrant(const struct inventory *inventory, int store, const char *name)
{
	AUTO_CLOSE int folder = -1;
	AUTO_SPEC struct spec spec;
	struct error ignored;
	const struct spec *readers = NULL;
	struct spec bare;
	bool known, made;

	spec_init(&spec, SPEC_LOGIN);
	spec_init(&bare, SPEC_LOGIN);
	known = account_by_name(&spec.account, name, &ignored) == 0;
	bare.account.uid = spec.account.uid;
	folder = history_open_account(store, name, known ? spec.account.uid : 0, &made);
	if (known)
		readers = policy_resolve(inventory->policy, &spec, &ignored) == VERDICT_CONFINED
				  ? &spec
				  : &bare;
	if (folder < 0 || history_grant(folder, readers, &inventory->policy->nss->managers) < 0)
		log_stderr("warning: cannot set who reads the history of %s: %s", name,
			   strerror(errno));
}

void past_apply_policy(const struct inventory *inventory)
{
	AUTO_CLOSE int store = geteuid() == 0 && inventory->policy_binds
				       ? history_open_store(inventory->state_dir)
				       : -1;
	AUTO_CLOSE int fd = -1;
	AUTO_CLOSEDIR DIR *accounts = NULL;
	const struct dirent *entry;
	struct ledger ledger;

	if (store < 0)
		return;
	fd = ledger_open(store, O_CREAT);
	if (ledger_begin_pass(fd, policy_history(inventory->policy), &ledger) < 0)
		log_stderr("warning: cannot write the history's ledger: %s", strerror(errno));
	(void)child_wait(history_start_expiry(store, &ledger));
	accounts = path_list(store);
	while (accounts && (entry = path_next(accounts)))
		if (history_valid_name(entry->d_name))
			regrant(inventory, store, entry->d_name);
}
