/* Finds the policy's files, reads them in order, and checks what spans them. */
#include <limits.h>
#include <sys/stat.h>

#include "lib/base/array.h"
#include "lib/base/path.h"
#include "lib/policy/file.h"
#include "lib/policy/rules.h"
#include "lib/policy/scan.h"
#include "lib/spec/value.h"

#define SUFFIX ".conf"
#define DEFAULT_UID_MIN 1000

struct loader {
	struct policy *policy;
	struct problems *problems;
	unsigned int flags;
	bool bare;    /* the file holds only settings */
	bool partial; /* a file was not parsed, so what seems to be missing may be in it */
};

static bool has_suffix(const char *name)
{
	size_t length = strlen(name);

	return length > strlen(SUFFIX) && strcmp(name + length - strlen(SUFFIX), SUFFIX) == 0;
}

/* Editors keep their locks and swap files under names that start with a dot. */
static bool is_drop_in_name(const char *name)
{
	return name[0] != '.' && has_suffix(name);
}

static bool drop_in_folder(char out[PATH_MAX], const char *path)
{
	size_t stem = strlen(path) - (has_suffix(path) ? strlen(SUFFIX) : 0);

	return text_format(out, PATH_MAX, "%.*s.d", (int)stem, path);
}

bool policy_is_drop_in(const char *path, const char *file)
{
	const char *name = basename(file);
	char folder[PATH_MAX], parent[PATH_MAX] = ".";

	if (name != file)
		text_format(parent, sizeof(parent), "%.*s", (int)(name - 1 - file), file);
	return is_drop_in_name(name) && drop_in_folder(folder, path) &&
	       file_is_same(folder, parent);
}

static void cannot_read(struct loader *loader, const char *path, const struct error *err)
{
	struct policy *policy = loader->policy;

	loader->partial = true;
	if ((loader->flags & POLICY_OPTIONAL) && err->errnum == EACCES && !policy->unreadable)
		policy->unreadable = strdup(path);
	if (!policy->unreadable || err->errnum != EACCES)
		problems_add(loader->problems, path, 0, "%s", err->text);
}

static void load_file(struct loader *loader, const char *path, unsigned int flags)
{
	struct policy *policy = loader->policy;
	struct error err;
	size_t size = 0;
	AUTO_FREE char *text = file_read(path, flags & POLICY_TRUSTED, &size, &err);
	AUTO_FREE char *scanned = NULL;

	if (!text && err.errnum == ENOENT && (flags & POLICY_OPTIONAL))
		return;
	if (!text || strings_add(&policy->files, &policy->file_count, path, &err) < 0) {
		cannot_read(loader, path, &err);
		return;
	}
	scanned = scan_policy(path, text, size, loader->problems);
	if (!scanned || !policy_parse(policy, path, scanned, loader->bare, loader->problems))
		loader->partial = true;
}

struct names {
	char **items;
	size_t count;
};

/* Lists the drop-ins, but for the one named `skipped`. */
static int list_folder(const char *folder, bool trusted, const char *skipped, struct names *names,
		       struct error *err)
{
	AUTO_CLOSE int fd = file_open(folder, S_IFDIR, trusted, err);
	AUTO_CLOSEDIR DIR *dir = NULL;
	const struct dirent *entry;

	if (fd < 0)
		return err->errnum == ENOENT ? 0 : -1;
	dir = path_list(fd);
	while (dir && (entry = path_next(dir)))
		if (is_drop_in_name(entry->d_name) && strcmp(entry->d_name, skipped) != 0 &&
		    strings_add(&names->items, &names->count, entry->d_name, err) < 0)
			return -1;
	return errno ? fail_errno(err, "cannot list it") : 0;
}

/* `replaced` is the name of the drop-in that `candidate` stands for, or empty. */
static void load_drop_ins(struct loader *loader, const char *folder, const char *replaced,
			  const char *candidate)
{
	unsigned int flags = loader->flags & POLICY_TRUSTED;
	struct names names = { 0 };
	struct error err;

	if (list_folder(folder, flags, replaced, &names, &err) < 0 ||
	    (*replaced && strings_add(&names.items, &names.count, replaced, &err) < 0))
		cannot_read(loader, folder, &err);
	/* By bytes, not by the locale: the order must not depend on who logs in. */
	if (names.count > 1)
		qsort(names.items, names.count, sizeof(char *), compare_named);
	for (size_t i = 0; i < names.count; i++) {
		char path[PATH_MAX + NAME_MAX + 1];

		text_format(path, sizeof(path), "%s/%s", folder, names.items[i]);
		if (candidate && strcmp(names.items[i], replaced) == 0)
			load_file(loader, candidate, 0);
		else
			load_file(loader, path, flags);
	}
	strings_free(names.items, names.count);
}

static void refuse_group_mark(const struct layer *layer, const char *place,
			      struct problems *problems)
{
	const struct assignment *item = layer_find_group_mark(layer);

	if (item && item->value.source)
		problems_add(problems, item->value.source, 0,
			     "%s: %%g stands for a group that the rule names, and %s names none",
			     setting_name(item->id), place);
}

static void link_rule(const struct policy *policy, struct rule *rule, struct problems *problems)
{
	struct error err;

	if (rule->profile_name && rule->profile_source &&
	    !(rule->profile = catalog_find(&policy->profiles, "profile", rule->profile_name, &err)))
		problems_add(problems, rule->profile_source, 0, "%s", err.text);
	if (rule->group_count || rule->prefix_count)
		return;
	refuse_group_mark(&rule->settings, "this rule", problems);
	refuse_group_mark(&rule->added, "this rule", problems);
}

static void link_pool(const struct assignment *item, void *context)
{
	struct loader *loader = context;
	struct error err;

	if (strcmp(setting_name(item->id), "pool") == 0 && item->value.text && item->value.source &&
	    !catalog_find(&loader->policy->pools, "pool", item->value.text, &err))
		problems_add(loader->problems, item->value.source, 0, "%s", err.text);
}

static uid_t read_uid_min(void)
{
	AUTO_FCLOSE FILE *file = fopen("/etc/login.defs", "re");
	AUTO_FREE char *line = NULL;
	uid_t uid_min = DEFAULT_UID_MIN;
	size_t room = 0;

	while (file && getline(&line, &room, file) > 0) {
		char *rest = NULL, *key = strtok_r(line, " \t\r\n", &rest);
		char *value = strtok_r(NULL, " \t\r\n\"", &rest), *end;
		unsigned long number;

		if (!value || strcmp(key, "UID_MIN") != 0)
			continue;
		/* Base 0, as useradd reads it. */
		number = strtoul(value, &end, 0);
		if (!*end && number < UINT32_MAX)
			uid_min = (uid_t)number;
	}
	return uid_min;
}

static void load_all(struct loader *loader, const char *path, const char *replaced,
		     const char *candidate)
{
	bool replaces_drop_in = replaced && policy_is_drop_in(path, replaced);
	char folder[PATH_MAX];

	if (!drop_in_folder(folder, path)) {
		problems_add(loader->problems, path, 0, "the path is too long");
		return;
	}
	if (!replaced || replaces_drop_in)
		load_file(loader, path, loader->flags);
	else if (file_is_same(path, replaced))
		load_file(loader, candidate, 0);
	else
		problems_add(loader->problems, replaced, 0,
			     "it is not part of the policy, which is %s and %s/*" SUFFIX, path,
			     folder);
	load_drop_ins(loader, folder, replaces_drop_in ? basename(replaced) : "", candidate);
	if (loader->partial)
		return;
	for (size_t i = 0; i < loader->policy->rule_count; i++)
		link_rule(loader->policy, &loader->policy->rules[i], loader->problems);
	refuse_group_mark(&loader->policy->defaults, "defaults", loader->problems);
	policy_each_value(loader->policy, link_pool, loader);
	groups_preload(loader->policy);
	loader->policy->uid_min = read_uid_min();
}

struct policy *policy_load_candidate(const char *path, const char *replaced, const char *candidate,
				     unsigned int flags, struct problems *problems)
{
	struct loader loader = { policy_new(), problems, flags, false, false };
	size_t before = problems->total;

	if (loader.policy)
		load_all(&loader, path, replaced, candidate);
	else
		problems_add(problems, path, 0, "out of memory");
	if (problems->total == before)
		return loader.policy;
	problems_finish(problems);
	policy_free(loader.policy);
	return NULL;
}

struct policy *policy_load(const char *path, unsigned int flags, struct problems *problems)
{
	return policy_load_candidate(path, NULL, NULL, flags, problems);
}

int policy_apply_file(const char *path, struct settings *settings, struct problems *problems)
{
	struct loader loader = { policy_new(), problems, 0, true, false };
	size_t before = problems->total;
	struct error err;

	if (!loader.policy) {
		problems_add(problems, path, 0, "out of memory");
		return -1;
	}
	load_file(&loader, path, 0);
	refuse_group_mark(&loader.policy->defaults, "a file of settings", problems);
	if (problems->total == before &&
	    layer_apply(settings, &loader.policy->defaults, value_replace, NULL, &err) < 0)
		problems_add(problems, path, 0, "%s", err.text);
	policy_free(loader.policy);
	problems_finish(problems);
	return problems->total == before ? 0 : -1;
}
