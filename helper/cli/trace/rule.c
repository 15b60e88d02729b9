/*
 * The rule that makes the changes which `why` proposes. It names the one account, so it comes after
 * the rules of its groups, and it goes in a new file after all others that name the account.
 */
#include "cli/trace/why.h"
#include "lib/base/log.h"
#include "lib/spec/path.h"
#include "lib/spec/table.h"
#include "lib/spec/units.h"

#define DAY_MINUTES 1440
#define SUFFIX ".conf"

#define put(...) ((void)fprintf(stderr, __VA_ARGS__))

struct short_text rule_spell_number(enum setting_id id, int64_t number)
{
	enum setting_type type = setting_info(id)->type;
	const char *quote = type == TYPE_COUNT || (type == TYPE_BOOLEAN && number <= 1) ? "" : "\"";
	struct short_text out;

	text_format(out.text, sizeof(out.text), "%s%s%s", quote, value_number_text(id, number).text,
		    quote);
	return out;
}

int advice_take(struct advice *advice, const struct blame *blame, struct error *err)
{
	for (const struct change *change = blame->changes;
	     change < blame->changes + blame->change_count; change++) {
		enum setting_id id = change->setting;

		if (change->kind == CHANGE_SET) {
			/* Of two values for the network, the host's is the wider. */
			if (!advice->sets[id] ||
			    (id == SET_NETWORK) != (change->number > advice->numbers[id]))
				advice->numbers[id] = change->number;
			advice->sets[id] = true;
		} else if (string_set_add(change->kind == CHANGE_ADD ? &advice->added[id]
								     : &advice->removed[id],
					  change->item, err) < 0) {
			return -1;
		}
	}
	return 0;
}

void advice_free(struct advice *advice)
{
	for (enum setting_id id = 0; id < SET_COUNT; id++) {
		string_set_free(&advice->added[id]);
		string_set_free(&advice->removed[id]);
	}
}

static bool changes(const struct advice *advice, enum setting_id id)
{
	return advice->sets[id] || advice->added[id].count || advice->removed[id].count;
}

/* Whether another path of the advice makes this one needless. */
static bool is_covered(const struct advice *advice, enum setting_id id, const char *item)
{
	char path[PATH_MAX];

	if (id != SET_FS_READABLE && id != SET_FS_WRITABLE)
		return false;
	if (id == SET_FS_READABLE && string_set_has(&advice->added[SET_FS_WRITABLE], item))
		return true;
	for (text_format(path, sizeof(path), "%s", item); path[1];) {
		path_cut_name(path);
		if (string_set_has(&advice->added[SET_FS_WRITABLE], path) ||
		    string_set_has(&advice->added[id], path))
			return true;
	}
	return false;
}

/* A rule that the account's logins would be refused for must not be printed. */
static int try_on(struct spec *spec, const struct advice *advice, struct error *err)
{
	for (enum setting_id id = 0; id < SET_COUNT; id++) {
		struct setting_value *value = &spec->settings.values[id];
		size_t kept = 0;

		for (size_t i = 0; advice->removed[id].count && i < value->count; i++) {
			if (string_set_has(&advice->removed[id], value->strings[i]))
				free(value->strings[i]);
			else
				value->strings[kept++] = value->strings[i];
		}
		if (advice->removed[id].count)
			value->count = kept;
		if (advice->sets[id])
			value->number = advice->numbers[id];
		value->given |= changes(advice, id);
		for (size_t i = 0; i < advice->added[id].count; i++)
			if (value_parse_item(id, advice->added[id].items[i], value, err) < 0)
				return -1;
	}
	return spec_finish(spec, err);
}

static void put_string(const char *before, const char *text)
{
	char quoted[4 * PATH_MAX];

	put("%s%s", before, text_quote(quoted, sizeof(quoted), text));
}

static void put_list(const struct advice *advice, enum setting_id id, char *const *items,
		     size_t count)
{
	const char *separator = " ";

	put(" %s = [", setting_name(id));
	for (size_t i = 0; i < count; i++) {
		if (is_covered(advice, id, items[i]))
			continue;
		if (setting_info(id)->type == TYPE_NUMBERS)
			put("%s%s", separator, items[i]);
		else
			put_string(separator, items[i]);
		separator = ", ";
	}
	put(" ];");
}

static bool adds_to(const struct advice *advice, enum setting_id id)
{
	for (size_t i = 0; !advice->removed[id].count && i < advice->added[id].count; i++)
		if (!is_covered(advice, id, advice->added[id].items[i]))
			return true;
	return false;
}

static void put_time(const char *key, int64_t when)
{
	char text[32];
	struct tm local;

	if (when && units_local_time(when, &local) && strftime(text, sizeof(text), "%F %T", &local))
		put("\n    %s = \"%s%+03ld:%02ld\";", key, text, local.tm_gmtoff / 3600,
		    labs(local.tm_gmtoff) / 60 % 60);
}

static void put_schedule(const struct schedule *schedule)
{
	put_time("from", schedule->from);
	put_time("until", schedule->until);
	for (size_t i = 0; i < schedule->span_count; i++) {
		int start = schedule->spans[i].start,
		    end = (schedule->spans[i].end - 1) % DAY_MINUTES + 1;

		put("%s \"%.3s %02d:%02d-%02d:%02d\"%s", i ? "," : "\n    hours = [",
		    &"MonTueWedThuFriSatSun"[(size_t)start / DAY_MINUTES * 3],
		    start % DAY_MINUTES / 60, start % 60, end / 60, end % 60,
		    i + 1 == schedule->span_count ? " ];" : "");
	}
}

static bool gives_a_changed_setting(const struct rule *rule, const struct advice *advice)
{
	for (enum setting_id id = 0; id < SET_COUNT; id++)
		if ((changes(advice, id) ||
		     (id == SET_FS_WRITABLE && changes(advice, SET_FS_READABLE))) &&
		    (rule_find(rule, id) || layer_find(&rule->added, id)))
			return true;
	return false;
}

/*
 * The rule whose times the new one has to keep. At other times an `add` could begin an allow-list,
 * and a final rule would be the account's only one.
 */
static const struct rule *find_companion(const struct surroundings *around,
					 const struct advice *advice)
{
	const struct policy *policy = around->policy;
	const struct rule *best = NULL;
	int best_score = -1;

	for (const struct rule *rule = policy->rules; rule < policy->rules + policy->rule_count;
	     rule++) {
		int score = 2 * gives_a_changed_setting(rule, advice) + !rule_is_timed(rule);

		if (score > best_score &&
		    rule->final == (around->spec->timing.final_rule != NULL) &&
		    schedule_covers(&rule->schedule, clock_unix()) &&
		    rule_rank(policy, rule, &around->spec->account) != RANK_NONE) {
			best = rule;
			best_score = score;
		}
	}
	return best;
}

/* Makes `file` a name that sorts after the first `length` bytes of `other`, which it may be. */
static void name_after(char file[PATH_MAX], const char *other, size_t length)
{
	size_t stem = MIN(length - strlen(SUFFIX), PATH_MAX - 16);

	memmove(file, other, stem);
	if (file[stem - 2] == '_' && file[stem - 1] >= '2' && file[stem - 1] < '9')
		file[stem - 1]++;
	else
		stem = (size_t)(stpcpy(file + stem, "_2") - file);
	text_format(file + stem, PATH_MAX - stem, SUFFIX);
}

static void choose_file(const struct surroundings *around, const char *conf, char file[PATH_MAX])
{
	const struct policy *policy = around->policy;
	const char *suffix = strrchr(conf, '.');

	text_format(file, PATH_MAX, "%.*s.d/zz-%s" SUFFIX,
		    suffix && strcmp(suffix, SUFFIX) == 0 ? (int)(suffix - conf) : PATH_MAX, conf,
		    around->spec->account.name);
	for (const struct rule *rule = policy->rules; rule < policy->rules + policy->rule_count;
	     rule++)
		if (strcmp(rule->source, file) > 0 && !text_starts(rule->source, conf) &&
		    rule_rank(policy, rule, &around->spec->account) == RANK_USER)
			name_after(file, rule->source,
				   (size_t)(strrchr(rule->source, ':') - rule->source));
	while (access(file, F_OK) == 0)
		name_after(file, file, strlen(file));
}

/* So that a course which gives more later is not held back. No private_tmp counts as unlimited. */
static bool raises(const struct advice *advice, enum setting_id id)
{
	return advice->sets[id] && setting_is_limit(id) && id != SET_PRIVATE_TMP;
}

static void put_number(const struct advice *advice, enum setting_id id)
{
	put(" %s = %s;", setting_name(id), rule_spell_number(id, advice->numbers[id]).text);
}

static void put_added(const struct advice *advice, enum setting_id id)
{
	put_list(advice, id, advice->added[id].items, advice->added[id].count);
}

static void put_block(const struct advice *advice, const char *key, __typeof__(raises) *has,
		      __typeof__(put_number) *put_one)
{
	bool begun = false;

	for (enum setting_id id = 0; id < SET_COUNT; id++) {
		if (!has(advice, id))
			continue;
		if (!begun)
			put("\n    %s = {", key);
		put_one(advice, id);
		begun = true;
	}
	if (begun)
		put(" };");
}

static void put_rule(const struct advice *advice, const struct spec *spec,
		     const struct rule *companion)
{
	put_string("rules = (\n  { users = [ ", spec->account.name);
	put(" ];%s", companion->final ? " final = true;" : "");
	put_schedule(&companion->schedule);
	for (size_t i = 0; i < companion->host_count; i++)
		put_string(i ? ", " : " hosts = [ ", companion->hosts[i]);
	put("%s", companion->host_count ? " ];" : "");
	for (enum setting_id id = 0; id < SET_COUNT; id++) {
		const struct setting_value *value = spec_value(spec, id);

		if (advice->sets[id] && !raises(advice, id)) {
			put("\n   ");
			put_number(advice, id);
		}
		if (advice->removed[id].count) {
			put("\n    # What other rules add to this list later will not count.\n   ");
			put_list(advice, id, value->strings, value->count);
		}
	}
	put_block(advice, "at_least", raises, put_number);
	put_block(advice, "add", adds_to, put_added);
	put(" }\n);\n");
}

void advice_print(const struct advice *advice, const struct surroundings *around, const char *conf)
{
	const struct rule *companion;
	char file[PATH_MAX];
	enum setting_id id = 0;
	struct error err;

	while (id < SET_COUNT && !changes(advice, id))
		id++;
	if (id == SET_COUNT || !around->spec || !(companion = find_companion(around, advice)))
		return;
	if (try_on(around->spec, advice, &err) < 0) {
		log_stderr("but no rule for this account alone can make that change: %s", err.text);
		return;
	}
	choose_file(around, conf, file);
	/* A workspace grows only while nothing uses it. */
	log_stderr("an administrator can put this in %s; then %slog in again:", file,
		   advice->sets[SET_MAX_DISK] ? "run `sandlock stop`, and " : "");
	if (companion->final) {
		put_string("# Remove this file when you remove the final rule at ",
			   companion->source);
		put(".\n");
	}
	put_rule(advice, around->spec, companion);
}
