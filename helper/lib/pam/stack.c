/* The host's PAM session stacks, read as libpam reads them. libpam has no call that lists them. */
#include "lib/pam/stack.h"

#include <glob.h>
#include <grp.h>
#include <strings.h>

#include "lib/base/array.h"
#include "lib/base/path.h"
#include "lib/policy/file.h"

#define BLANKS " \t\r"
/* Both end a file that includes itself. */
#define MAX_DEPTH 16
#define MAX_INCLUDES 256

/* The administrator's file hides the vendor's. */
static const char *const folders[] = { "/etc/pam.d", "/usr/lib/pam.d" };

struct reading {
	struct stack *stack;
	const char *type; /* of the lines to keep */
	struct error *err;
	unsigned int depth, level, includes;
};

static int read_file(struct reading *reading, const char *name);

/* The next word, or all that is between [ and ]. Empty at the end. */
static char *next_field(char **rest)
{
	char *field = *rest + strspn(*rest, BLANKS);
	bool bracketed = *field == '[';
	char *end = field + strcspn(field, bracketed ? "]" : BLANKS);

	*rest = end + (*end != '\0');
	*end = '\0';
	return field + bracketed;
}

static const char *long_form(const char *control)
{
	static const char *const forms[][2] = {
		{ "required", "success=ok new_authtok_reqd=ok ignore=ignore default=bad" },
		{ "requisite", "success=ok new_authtok_reqd=ok ignore=ignore default=die" },
		{ "sufficient", "success=done new_authtok_reqd=done default=ignore" },
		{ "optional", "success=ok new_authtok_reqd=ok default=ignore" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(forms); i++)
		if (strcasecmp(control, forms[i][0]) == 0)
			return forms[i][1];
	return control;
}

static int add_line(struct reading *reading, const char *place, const char *control,
		    const char *module, char *arguments)
{
	struct stack *stack = reading->stack;
	struct stack_line *line;

	if (!array_grow(&stack->lines, stack->count, sizeof(*line)))
		return fail_memory(reading->err);
	line = &stack->lines[stack->count++];
	*line = (struct stack_line){ .place = strdup(place),
				     .control = control ? strdup(long_form(control)) : NULL,
				     .module = strdup(module),
				     .level = reading->level };
	if (!line->place || (control && !line->control) || !line->module)
		return fail_memory(reading->err);
	while (arguments && *arguments) {
		const char *word = next_field(&arguments);

		if (*word && strings_add(&line->words, &line->word_count, word, reading->err) < 0)
			return -1;
	}
	return 0;
}

static int read_line(struct reading *reading, const char *place, char *text)
{
	const char *type = next_field(&text), *control = next_field(&text), *module;
	int result;

	if (strcasecmp(type, "@include") == 0)
		return read_file(reading, control);
	if (strcasecmp(type + (*type == '-'), reading->type) != 0)
		return 0;
	module = next_field(&text);
	if (strcasecmp(control, "include") == 0)
		return read_file(reading, module);
	if (strcasecmp(control, "substack") != 0)
		return add_line(reading, place, control, module, text);
	if (add_line(reading, place, NULL, "", NULL) < 0)
		return -1;
	reading->level++;
	result = read_file(reading, module);
	reading->level--;
	return result;
}

/* Cuts the next line off *rest, joining those that end in a backslash, and counts them. */
static char *next_line(char **rest, unsigned int *number)
{
	char *line = *rest, *end = strchr(line, '\n');

	for (++*number; end && end > line && end[-1] == '\\'; ++*number) {
		if (memchr(line, '#', (size_t)(end - line)))
			break;
		end[-1] = end[0] = ' ';
		end = strchr(end, '\n');
	}
	*rest = end ? end + 1 : NULL;
	line[strcspn(line, "#\n")] = '\0';
	return line;
}

static void find_file(char path[PATH_MAX], const char *name)
{
	text_format(path, PATH_MAX, "%s", name);
	for (size_t i = 0; name[0] != '/' && i < ARRAY_SIZE(folders); i++)
		if (text_format(path, PATH_MAX, "%s/%s", folders[i], name) &&
		    access(path, F_OK) == 0)
			return;
}

static int read_file(struct reading *reading, const char *name)
{
	char path[PATH_MAX], place[PATH_MAX];
	AUTO_FREE char *text = NULL;
	unsigned int number = 0;
	struct error ignored;
	int result = 0;
	size_t size;

	find_file(path, name);
	if (reading->depth < MAX_DEPTH && reading->includes++ < MAX_INCLUDES)
		text = file_read(path, &size, &ignored);
	if (!text && !reading->stack->unread && !(reading->stack->unread = strdup(path)))
		return fail_memory(reading->err);
	reading->depth++;
	for (char *rest = text; rest && result == 0;) {
		text_format(place, sizeof(place), "%s:%u", path, number + 1);
		result = read_line(reading, place, next_line(&rest, &number));
	}
	reading->depth--;
	return result;
}

static int add_stack(struct stacks *stacks, const char *path, const char *type, struct error *err)
{
	struct reading reading = { .type = type, .err = err };
	const char *service = basename(path);

	if (!array_grow(&stacks->items, stacks->count, sizeof(*stacks->items)))
		return fail_memory(err);
	reading.stack = &stacks->items[stacks->count++];
	*reading.stack = (struct stack){ .service = strdup(service), .file = strdup(path) };
	if (!reading.stack->service || !reading.stack->file)
		return fail_memory(err);
	return read_file(&reading, path);
}

int stacks_read(struct stacks *stacks, struct error *err)
{
	int result = 0;

	for (size_t i = 0; i < ARRAY_SIZE(folders); i++) {
		char pattern[PATH_MAX];
		glob_t found = { 0 };

		text_format(pattern, sizeof(pattern), "%s/*", folders[i]);
		if (glob(pattern, 0, NULL, &found) == GLOB_NOSPACE)
			result = fail_memory(err);
		for (size_t j = 0; result == 0 && j < found.gl_pathc; j++) {
			const char *service = basename(found.gl_pathv[j]);

			/* sshd.bak and sshd~ are nobody's service. */
			if (!strpbrk(service, ".~") && !stacks_find(stacks, service))
				result = add_stack(stacks, found.gl_pathv[j], "session", err);
		}
		globfree(&found);
	}
	return result;
}

void stacks_free(struct stacks *stacks)
{
	for (size_t i = 0; i < stacks->count; i++) {
		struct stack *stack = &stacks->items[i];

		for (size_t j = 0; j < stack->count; j++) {
			free(stack->lines[j].place);
			free(stack->lines[j].control);
			free(stack->lines[j].module);
			strings_free(stack->lines[j].words, stack->lines[j].word_count);
		}
		free(stack->lines);
		free(stack->service);
		free(stack->file);
		free(stack->unread);
	}
	free(stacks->items);
	*stacks = (struct stacks){ 0 };
}

const struct stack *stacks_find(const struct stacks *stacks, const char *service)
{
	for (size_t i = 0; i < stacks->count; i++)
		if (strcasecmp(stacks->items[i].service, service) == 0)
			return &stacks->items[i];
	return NULL;
}

const struct stack *stacks_in_force(const struct stacks *stacks, const char *service)
{
	const struct stack *stack = stacks_find(stacks, service);

	return stack && (stack->count || stack->unread) ? stack : stacks_find(stacks, "other");
}

bool stack_line_loads(const struct stack_line *line, const char *module)
{
	return strcmp(basename(line->module), module) == 0;
}

bool stack_enforces_expiry(const char *service, bool by_password)
{
	AUTO_STACKS struct stacks stacks = { 0 };
	struct error ignored;

	if (add_stack(&stacks, service, "account", &ignored) < 0 || stacks.items->unread)
		return true;
	for (size_t i = 0; i < stacks.items->count; i++) {
		const struct stack_line *line = &stacks.items->lines[i];
		bool enforces = stack_line_loads(line, "pam_unix.so");

		for (size_t j = 0; !by_password && j < line->word_count; j++)
			enforces &= strcmp(line->words[j], "no_pass_expiry") != 0;
		if (enforces)
			return true;
	}
	return false;
}

const struct stack_line *stack_our_line(const struct stack *stack)
{
	for (size_t i = 0; stack && i < stack->count; i++)
		if (stack_line_loads(&stack->lines[i], MODULE_NAME))
			return &stack->lines[i];
	return NULL;
}

/* Copies the value of the last NAME=VALUE in a list of them. False if there is none. */
static bool stack_lookup(const char *list, const char *name, char *value, size_t size)
{
	AUTO_FREE char *copy = strdup(list);
	size_t length = strlen(name);
	bool found = false;

	for (char *rest = copy; rest && *rest;) {
		const char *field = next_field(&rest);

		if (strncasecmp(field, name, length) == 0 && field[length] == '=')
			found = text_format(value, size, "%s", field + length + 1);
	}
	return found;
}

bool stack_line_refusal_counts(const struct stack_line *line)
{
	char action[16] = "bad";

	if (!stack_lookup(line->control, "perm_denied", action, sizeof(action)))
		stack_lookup(line->control, "default", action, sizeof(action));
	return strcasecmp(action, "bad") == 0 || strcasecmp(action, "die") == 0;
}

size_t stack_line_reach(const struct stack_line *line)
{
	size_t most = 0;

	for (const char *c = strchr(line->control, '='); c; c = strchr(c + 1, '=')) {
		const char *action = c + 1 + strspn(c + 1, " \t");

		if (strncasecmp(action, "done", strlen("done")) == 0)
			return SIZE_MAX;
		most = MAX(most, strtoul(action, NULL, 10));
	}
	return most;
}

/* A substack counts as one line, and nothing jumps out of one. */
bool stack_line_can_skip(const struct stack_line *line, const struct stack_line *ours)
{
	size_t distance = 0;

	if (!line->control || stack_line_loads(line, "pam_deny.so"))
		return false;
	for (const struct stack_line *next = line + 1; next <= ours; next++) {
		if (next->level < line->level)
			return false;
		distance += next->level == line->level;
	}
	return stack_line_reach(line) >= distance;
}

struct arguments stack_line_arguments(const struct stack_line *line)
{
	return arguments_parse((const char *const *)line->words, line->word_count);
}

bool stack_line_reads(const struct stack_line *line, const char *conf)
{
	return file_is_same(stack_line_arguments(line).conf, conf);
}

struct stacks_use stacks_use_of(const struct stacks *stacks, const char *conf)
{
	struct stacks_use use = { 0 };

	for (size_t i = 0; i < stacks->count; i++) {
		const struct stack_line *line = stack_our_line(&stacks->items[i]);

		if (!line || !stack_line_reads(line, conf))
			continue;
		use.enabled = true;
		use.last_good |= stack_line_arguments(line).last_good;
		use.bad_argument |= stack_line_arguments(line).bad != NULL;
	}
	return use;
}

static struct line_text required_line(const struct stack_line *line)
{
	struct line_text out;
	bool whole = text_format(out.text, sizeof(out.text), "session required %s", line->module);

	for (size_t i = 0; whole && i < line->word_count; i++)
		whole = text_format(strchr(out.text, 0), sizeof(out.text) - strlen(out.text),
				    strpbrk(line->words[i], BLANKS) ? " [%s]" : " %s",
				    line->words[i]);
	/* Half of the arguments would look like all of them. */
	if (!whole)
		text_format(out.text, sizeof(out.text),
			    "session required " MODULE_NAME " <the arguments at %s>", line->place);
	return out;
}

struct line_text stacks_advised_line(const struct stacks *stacks, const char *conf,
				     const struct stack_line *line)
{
	bool usual_conf = file_is_same(conf, SANDLOCK_CONF);
	struct line_text out;

	if (line && line->word_count)
		return required_line(line);
	for (size_t i = 0; i < stacks->count; i++) {
		const struct stack_line *other = stack_our_line(&stacks->items[i]);
		bool is_sshd = &stacks->items[i] == stacks_in_force(stacks, "sshd");

		/* A line without arguments is no example while another has some. */
		if (other && stack_line_reads(other, conf) && !stack_line_arguments(other).bad &&
		    (!line || !line->word_count || (is_sshd && other->word_count)))
			line = other;
	}
	if (line)
		return required_line(line);
	text_format(out.text, sizeof(out.text),
		    "session required " MODULE_NAME
		    "%s%s exempt=@%s minimum_uid=1000 on_error=last_good",
		    usual_conf ? "" : " conf=", usual_conf ? "" : conf,
		    getgrnam("wheel") ? "wheel" : "sudo");
	return out;
}

const struct stack_line *stacks_spare(const struct stacks *stacks, const char *conf,
				      const struct account *account)
{
	const struct stack_line *spares = NULL;

	for (size_t i = 0; i < stacks->count; i++) {
		const struct stack_line *line = stack_our_line(&stacks->items[i]);
		struct arguments arguments;
		struct error ignored;

		if (!line || (spares && strcmp(line->place, spares->place) == 0) ||
		    !stack_line_reads(line, conf))
			continue;
		arguments = stack_line_arguments(line);
		if (!arguments_spare(&arguments, account, &ignored))
			return NULL;
		spares = spares ? spares : line;
	}
	return spares;
}
