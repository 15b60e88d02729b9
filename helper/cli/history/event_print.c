/* Printing events. */

#include <string.h>

#include "cli/history/archive.h"
#include "lib/base/text.h"

/* Other keys share the last column. */
static const char *const csv_keys[] = { "login", "service", "limit",  "action", "cap",	    "use",
					"pid",	 "command", "reason", "by_uid", "processes" };

static bool is_among(const char *key, const char *const *keys, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (strcmp(key, keys[i]) == 0)
			return true;
	return false;
}

/* A program may be called 42. */
static bool is_name(const char *key)
{
	static const char *const names[] = { "command", "program", "service",
					     "reason",	"error",   "text" };

	return is_among(key, names, ARRAY_SIZE(names));
}

static bool is_integer(const char *value)
{
	return value[0] && !value[strspn(value, DIGITS)];
}

static void format_pair(char *out, size_t size, const char *key, const char *value)
{
	char text[2 * EVENT_LINE_SIZE];

	if (value[0] && !strpbrk(value, " =\"\\"))
		text_escape(text, sizeof(text), value);
	else
		text_quote(text, sizeof(text), value);
	text_format(out, size, " %s=%s", key, text);
}

static bool is_size(const struct history_event *event, const char *key)
{
	static const char *const of_limit[] = { "cap", "use", "amount" };
	static const char *const of_files[] = { "private_tmp", "max_disk", "fs_base" };
	const char *limit = history_event_text(event, "limit");

	return (strstr(key, "memory") && !strstr(key, "pressure")) || strstr(key, "_bytes") ||
	       (is_among(key, of_limit, ARRAY_SIZE(of_limit)) &&
		(strstr(limit, "memory") || is_among(limit, of_files, ARRAY_SIZE(of_files))));
}

void event_print_text(const char *host, int host_width, const char *user, int width,
		      const struct history_event *event)
{
	char text[2 * EVENT_LINE_SIZE];

	printf("%s  ", archive_time(event->time, "%F %T").text);
	if (host)
		printf("%-*s  ", host_width, text_escape(text, sizeof(text), host));
	printf("%-*s  ", width, text_escape(text, sizeof(text), user));
	printf("%-8s", text_escape(text, sizeof(text), event->name));
	for (size_t i = 0; i < event->count; i++) {
		const char *key = event->pairs[i].key, *value = event->pairs[i].value;
		struct short_text size;

		if (strcmp(value, "unlimited") == 0 && !is_name(key))
			continue;
		if (strcmp(key, "suppressed") == 0 && strcmp(value, "0") == 0)
			continue;
		if (is_integer(value) && is_size(event, key)) {
			size = text_size(strtoll(value, NULL, 10));
			value = size.text;
		}
		format_pair(text, sizeof(text), key, value);
		(void)fputs(text, stdout);
	}
	putchar('\n');
}

static json_object *json_value(const char *key, const char *value)
{
	size_t whole = strspn(value, DIGITS);

	if (is_name(key))
		return cli_json_text(value);
	if (is_integer(value))
		return json_object_new_int64(strtoll(value, NULL, 10));
	/* JSON has no leading zeros. */
	if ((whole == 1 || (whole && *value != '0')) && value[whole] == '.' &&
	    is_integer(value + whole + 1))
		return json_object_new_double_s(strtod(value, NULL), value);
	return strcmp(value, "unlimited") == 0 ? NULL : cli_json_text(value);
}

void event_print_json(const char *host, const char *user, const struct history_event *event)
{
	json_object *json = json_object_new_object();

	json_object_object_add(json, "time", json_object_new_int64(event->time));
	json_object_object_add(json, "user", cli_json_text(user));
	json_object_object_add(json, "event", cli_json_text(event->name));
	json_object_object_add(json, "host", cli_json_text(host));
	/* A forged record must not pass for another account's, or another host's. */
	for (size_t i = 0; i < event->count; i++)
		if (!json_object_object_get_ex(json, event->pairs[i].key, NULL))
			json_object_object_add(
				json, event->pairs[i].key,
				json_value(event->pairs[i].key, event->pairs[i].value));
	puts(json_object_to_json_string_ext(json, JSON_C_TO_STRING_NOSLASHESCAPE));
	json_object_put(json);
}

/* Quotes a field as RFC 4180 does. */
void csv_escaped(const char *escaped)
{
	const char *first = escaped + strspn(escaped, " ");
	/* A leading ' is always ours, so that a reader can take it off. */
	bool formula = *escaped == '\'' || (*first && strchr("=+-@", *first));

	if (!formula && !strpbrk(escaped, ",;\" ")) {
		(void)fputs(escaped, stdout);
		return;
	}
	printf("\"%s", formula ? "'" : "");
	for (const char *c = escaped; *c; c++)
		printf("%s%c", *c == '"' ? "\"" : "", *c);
	putchar('"');
}

static void csv_text(const char *text)
{
	char escaped[8 * KIB];

	csv_escaped(text_escape(escaped, sizeof(escaped), text));
}

void event_print_csv_heading(void)
{
	printf("time,user,event");
	for (size_t i = 0; i < ARRAY_SIZE(csv_keys); i++)
		printf(",%s", csv_keys[i]);
	puts(",other,host");
}

void event_print_csv(const char *host, const char *user, const struct history_event *event)
{
	char other[2 * EVENT_LINE_SIZE] = "";

	printf("%s,", archive_time(event->time, "%FT%T%z").text);
	csv_text(user);
	putchar(',');
	csv_text(event->name);
	for (size_t i = 0; i < ARRAY_SIZE(csv_keys); i++) {
		putchar(',');
		csv_text(history_event_text(event, csv_keys[i]));
	}
	for (size_t i = 0; i < event->count; i++)
		if (!is_among(event->pairs[i].key, csv_keys, ARRAY_SIZE(csv_keys)))
			format_pair(other + strlen(other), sizeof(other) - strlen(other),
				    event->pairs[i].key, event->pairs[i].value);
	putchar(',');
	csv_escaped(other + (other[0] == ' '));
	putchar(',');
	csv_text(host);
	putchar('\n');
}
