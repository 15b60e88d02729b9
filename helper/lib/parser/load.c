/* Finds the policy's files, reads them in order, and checks what spans them. */
#include "lib/parser/load.h"

#include <limits.h>
#include <sys/stat.h>

#include "lib/base/array.h"
#include "lib/base/path.h"
#include "lib/parser/hosts.h"
#include "lib/parser/parse.h"
#include "lib/parser/scan.h"
#include "lib/policy/file.h"
#include "lib/policy/records.h"
#include "lib/spec/value.h"

#define SUFFIX ".conf"
#define DEFAULT_UID_MIN 1000

struct loader {
	struct policy *policy;
	struct problems *problems;
	unsigned int flags;
	struct sources *sources; /* NULL unless they are wanted */
	bool bare;		 /* the file holds only settings */
	bool partial; /* a file was not parsed, so what seems to be missing may be in it */
};

void sources_add(struct sources *sources, const char *path, mode_t type, struct stamp stamp,
		 const char *text)
{
	struct source source = { strdup(path), type, stamp, text ? strdup(text) : NULL };

	if (source.path && (source.text || !text) && ARRAY_GROW(sources->items, sources->count)) {
		sources->items[sources->count++] = source;
		return;
	}
	sources->incomplete = true;
	free(source.path);
	free(source.text);
}

void sources_free(struct sources *sources)
{
	for (size_t i = 0; i < sources->count; i++) {
		free(sources->items[i].path);
		free(sources->items[i].text);
	}
	free(sources->items);
}

/* Notes something that is about to be read. */
static void note_source(const struct loader *loader, const char *path, mode_t type)
{
	struct stamp stamp;

	if (!loader->sources)
		return;
	loader->sources->incomplete |= !stamp_take(&stamp, path, type);
	sources_add(loader->sources, path, type, stamp, NULL);
}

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

bool policy_text_is_blank(const char *text, size_t size)
{
	for (size_t i = text_starts(text, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0; i < size;
	     i++)
		if (text[i] && !strchr(" \t\r\n\f\v", text[i]))
			return false;
	return true;
}

static void cannot_read(struct loader *loader, const char *path, const struct error *err)
{
	struct policy *policy = loader->policy;

	loader->partial = true;
	loader->problems->untrusted |= err->errnum == EPERM;
	if (loader->sources)
		sources_add(loader->sources, path, S_IFREG, (struct stamp){ 0 }, "");
	if ((loader->flags & POLICY_OPTIONAL) && err->errnum == EACCES && !policy->unreadable)
		policy->unreadable = strdup(path);
	if (!policy->unreadable || err->errnum != EACCES)
		problems_add(loader->problems, path, 0, "%s", err->text);
}

static void load_text(struct loader *loader, const char *path, const char *text, size_t size)
{
	struct policy *policy = loader->policy;
	AUTO_FREE char *scanned = NULL;
	struct error err;

	if (strings_add(&policy->files, &policy->file_count, path, &err) < 0) {
		cannot_read(loader, path, &err);
		return;
	}
	policy->digest = records_hash(policy->digest, text, size);
	scanned = scan_policy(path, text, size, loader->problems);
	if (!scanned || !policy_parse(policy, path, scanned, loader->bare, loader->problems))
		loader->partial = true;
}

/* Where a NUL is, the file is broken, and the text serves only to tell whom it may concern. */
static void drop_nuls(char *text, size_t size)
{
	char *end = text;

	for (size_t i = 0; i < size; i++)
		if (text[i])
			*end++ = text[i];
	*end = '\0';
}

static void load_file(struct loader *loader, const char *path, unsigned int flags)
{
	struct stat status;
	struct error err;
	AUTO_FREE char *text = file_read_stat(path, flags & POLICY_TRUSTED, &status, &err);

	if (!text && !(err.errnum == ENOENT && (flags & POLICY_OPTIONAL)))
		cannot_read(loader, path, &err);
	if (!text)
		return;
	if (!loader->bare && policy_text_is_blank(text, (size_t)status.st_size)) {
		problems_add(loader->problems, path, 1, POLICY_BLANK);
		loader->partial = true;
		status.st_size = 0;
	} else {
		load_text(loader, path, text, (size_t)status.st_size);
	}
	if (!loader->sources)
		return;
	drop_nuls(text, (size_t)status.st_size);
	sources_add(loader->sources, path, S_IFREG, stamp_of(&status), text);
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

	note_source(loader, folder, S_IFDIR);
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

/* Looking for a near name is costly, so it is left out for the errors that are only counted. */
static const struct profile *link_name(const struct catalog *catalog, const char *kind,
				       const char *name, const char *source,
				       struct problems *problems)
{
	struct error err = { 0 };
	const struct profile *found = problems->total < MAX_PROBLEMS
					      ? catalog_find(catalog, kind, name, &err)
					      : catalog_get(catalog, name);

	if (!found)
		problems_add(problems, source, 0, "%s", err.text);
	return found;
}

static void link_rule(const struct policy *policy, struct rule *rule, bool elsewhere,
		      struct problems *problems)
{
	if (rule->profile_name && rule->profile_source)
		rule->profile = link_name(&policy->profiles, "profile", rule->profile_name,
					  rule->profile_source, problems);
	if (rule->profile)
		((struct profile *)rule->profile)->users |= elsewhere ? OTHER_HOSTS : THIS_HOST;
	if (rule->group_count || rule->prefix_count)
		return;
	refuse_group_mark(&rule->settings, "this rule", problems);
	refuse_group_mark(&rule->added, "this rule", problems);
}

static void link_pool(const struct assignment *item, void *context)
{
	struct loader *loader = context;

	if (item->id == SET_POOL && item->value.text && item->value.source)
		(void)link_name(&loader->policy->pools, "pool", item->value.text,
				item->value.source, loader->problems);
}

/* A mistake in another host's rule is one here too, so that all hosts accept the same files. */
static void link_rules(struct loader *loader, struct policy *of)
{
	policy_each_value(of, link_pool, loader);
	for (size_t i = 0; i < of->rule_count; i++)
		link_rule(loader->policy, &of->rules[i], of != loader->policy, loader->problems);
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
}

static void load_groups(struct loader *loader, const char *path)
{
	struct policy *policy = loader->policy;
	size_t remote = policy->group_count;

	if (remote < MANY_GROUPS)
		return;
	note_source(loader, "/etc/nsswitch.conf", 0);
	note_source(loader, "/etc/group", 0);
	remote -= groups_preload(policy);
	if (remote > MAX_REMOTE_GROUPS)
		problems_add(loader->problems, path, 0,
			     "the rules name %zu groups that /etc/group does not settle, and the "
			     "limit is %d; one wildcard, as in \"team*\", can stand for many",
			     remote, MAX_REMOTE_GROUPS);
}

/* Checks what spans the files. Returns the policy if it has no problem. */
static struct policy *finish(struct loader *loader, const char *path)
{
	struct policy *policy = loader->policy;

	if (!policy) {
		problems_add(loader->problems, path, 0, "out of memory");
	} else if (!loader->partial) {
		link_rules(loader, policy);
		if (policy->elsewhere)
			link_rules(loader, policy->elsewhere);
		refuse_group_mark(&policy->defaults, "defaults", loader->problems);
		load_groups(loader, path);
		note_source(loader, "/etc/login.defs", 0);
		policy->uid_min = read_uid_min();
	}
	if (loader->problems->total == 0)
		return policy;
	problems_finish(loader->problems);
	policy_free(policy);
	return NULL;
}

struct policy *policy_load_candidate(const char *path, const char *replaced, const char *candidate,
				     const char *host, unsigned int flags,
				     struct problems *problems)
{
	struct loader loader = { policy_new(), problems, .flags = flags };

	if (candidate && !replaced)
		replaced = policy_is_drop_in(path, candidate) ? candidate : path;
	if (loader.policy && host)
		hosts_identify(&loader.policy->host, host);
	if (loader.policy)
		load_all(&loader, path, replaced, candidate);
	return finish(&loader, path);
}

struct policy *policy_load_sources(const char *path, struct sources *sources,
				   struct problems *problems)
{
	struct loader loader = { policy_new(), problems, POLICY_TRUSTED, .sources = sources };

	/* What the texts mean depends on these too. */
	note_source(&loader, SANDLOCK_COMPILER, 0);
	note_source(&loader, "/etc/localtime", 0);
	note_source(&loader, HOSTS_FILE, 0);
	if (loader.policy)
		load_all(&loader, path, NULL, NULL);
	return finish(&loader, path);
}

struct policy *policy_load_texts(const char *path, const struct sources *sources,
				 struct problems *problems)
{
	struct loader loader = { policy_new(), problems, .flags = 0 };

	for (size_t i = 0; loader.policy && i < sources->count; i++)
		load_text(&loader, sources->items[i].path, sources->items[i].text,
			  strlen(sources->items[i].text));
	return finish(&loader, path);
}

struct policy *policy_load(const char *path, unsigned int flags, struct problems *problems)
{
	return policy_load_candidate(path, NULL, NULL, NULL, flags, problems);
}

int policy_apply_file(const char *path, struct settings *settings, struct problems *problems)
{
	struct loader loader = { policy_new(), problems, .bare = true };
	struct error err;

	if (!loader.policy) {
		problems_add(problems, path, 0, "out of memory");
		return -1;
	}
	load_file(&loader, path, 0);
	refuse_group_mark(&loader.policy->defaults, "a file of settings", problems);
	if (problems->total == 0 &&
	    layer_apply(settings, &loader.policy->defaults, value_replace, NULL, &err) < 0)
		problems_add(problems, path, 0, "%s", err.text);
	policy_free(loader.policy);
	problems_finish(problems);
	return problems->total == 0 ? 0 : -1;
}
