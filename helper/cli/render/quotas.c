/* An account's disk quotas, as `status` shows them. */
#include <inttypes.h>
#include <time.h>

#include "cli/common/disks.h"
#include "cli/render/describe.h"
#include "cli/render/table.h"
#include "lib/base/path.h"

#define MAX_SHOWN 64

struct account_quotas {
	struct {
		const char *point;
		struct quota quota;
	} of[MAX_SHOWN];
	size_t count;
};

static void add_disk(struct account_quotas *quotas, const struct disk *disk, uid_t uid)
{
	struct quota quota = disk_quota(disk, uid);

	for (size_t i = 0; i < quotas->count; i++)
		if (quotas->of[i].quota.device == quota.device)
			return;
	if (!quota.enforced)
		quota.bytes.soft = quota.bytes.hard = quota.files.soft = quota.files.hard = 0;
	if (!quota.known || quotas->count == MAX_SHOWN ||
	    !(quota.files.used || quota.files.soft || quota.files.hard || quota.bytes.soft ||
	      quota.bytes.hard))
		return;
	quotas->of[quotas->count].point = disk->point;
	quotas->of[quotas->count++].quota = quota;
}

static struct account_quotas find_quotas(uid_t uid)
{
	struct account_quotas quotas = { .count = 0 };

	/* /run has a mount for each account that is logged in, and none has quotas. */
	for (const struct disk *disk = disks_list(); disk && disk->point; disk++)
		if (!disk->read_only && !path_within(disk->point, "/run"))
			add_disk(&quotas, disk, uid);
	return quotas;
}

static struct short_text amount_text(int64_t number, bool bytes)
{
	struct short_text text;

	text_format(text.text, sizeof(text.text), "%" PRId64 " files", number);
	return bytes ? text_size(number) : text;
}

static void add_row(struct table *table, const char *point, struct quota_amount amount, bool bytes)
{
	struct short_text used = amount_text(amount.used, bytes);
	int64_t left = amount.grace_ends - time(NULL);

	table_row(table);
	table_cell(table, NULL, "%s", point);
	table_cell(table, NULL, "%s", amount.hard ? amount_text(amount.hard, bytes).text : "none");
	if (amount.hard && amount.used >= amount.hard)
		table_cell(table, "red", "%s: full", used.text);
	else if (amount.soft && amount.used > amount.soft)
		table_cell(table, "red", "%s: past the soft limit of %s, %s%s", used.text,
			   amount_text(amount.soft, bytes).text,
			   left > 0 ? table_age(left).text : "so writes fail",
			   left > 0 ? " left to get below it" : "");
	else
		table_cell(table,
			   table_pressure(amount.used, amount.hard ? amount.hard : SETTING_OFF),
			   "%s", used.text);
}

int quotas_print(uid_t uid, struct error *err)
{
	struct account_quotas quotas = find_quotas(uid);
	struct table table;

	if (quotas.count == 0)
		return 0;
	table_start(&table, (const char *const[]){ "DISK", "QUOTA", "USE", NULL });
	for (size_t i = 0; i < quotas.count; i++) {
		add_row(&table, quotas.of[i].point, quotas.of[i].quota.bytes, true);
		add_row(&table, quotas.of[i].point, quotas.of[i].quota.files, false);
	}
	putchar('\n');
	return table_print(&table, stdout, err);
}

static json_object *json_amount(struct quota_amount amount)
{
	json_object *json = json_object_new_object();

	cli_add_number(json, "used", amount.used);
	cli_add_number(json, "limit", amount.hard ? amount.hard : SETTING_OFF);
	cli_add_number(json, "soft_limit", amount.soft ? amount.soft : SETTING_OFF);
	cli_add_number(json, "grace_ends",
		       amount.soft && amount.used > amount.soft ? amount.grace_ends : SETTING_OFF);
	return json;
}

json_object *quotas_json(uid_t uid)
{
	struct account_quotas quotas = find_quotas(uid);
	json_object *list = json_object_new_array();

	for (size_t i = 0; i < quotas.count; i++) {
		json_object *entry = json_object_new_object();

		cli_add_text(entry, "path", quotas.of[i].point);
		json_object_object_add(entry, "bytes", json_amount(quotas.of[i].quota.bytes));
		json_object_object_add(entry, "files", json_amount(quotas.of[i].quota.files));
		json_object_array_add(list, entry);
	}
	return list;
}
