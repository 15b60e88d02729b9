/* What the subcommands of `sandlock` share. */
#pragma once

#include <getopt.h>
#include <json-c/json.h>

#include "lib/base/array.h"
#include "lib/base/text.h"
#include "lib/policy/policy.h"

#define EXIT_USAGE 2

struct cli {
	const struct command *command;
	const char *conf;
	bool conf_given;
	bool json;
	bool dry_run; /* it must change nothing */
};

struct command {
	const char *name;
	const char *summary;
	const char *arguments; /* the rest of the usage line */
	const char *help;      /* the lines for its own options, or NULL */
	bool reports;	       /* takes --json */
	/* It has one of these two. What `parse` returns is given to action_run(). */
	int (*main)(struct cli *cli, int argc, char **argv);
	struct action (*parse)(struct cli *cli, int argc, char **argv);
};

/* An option, and where it is stored. It takes an argument if it has `value` or `values`. */
struct cli_flag {
	const char *name;
	const char **value; /* the last one given */
	char letter;
	bool *given;
	int *count; /* for options that exclude each other */
	struct string_set *values;
	const struct cli_flag *more; /* in the last entry, which has no name: a further list */
};

#define CLI_FLAGS(...) ((const struct cli_flag[]){ __VA_ARGS__, { 0 } })

/* Reads all options, and leaves optind at the first other argument. `flags` may be NULL. */
void cli_parse(struct cli *cli, int argc, char **argv, const struct cli_flag *flags);

/* For cli_option(), a command's own long options take values from here up, or a letter. */
#define CLI_OWN_OPTION 0x200

/*
 * getopt_long() for a command's own options, which may be NULL. It deals with --conf, --json,
 * --debug and --help itself, and exits on a usage error. Returns -1 at the end.
 */
int cli_option(struct cli *cli, int argc, char **argv, const char *letters,
	       const struct option *options);

/* Prints the message and the usage line, and exits with the command's status for misuse. */
_Noreturn void cli_usage_error(const struct cli *cli, const char *format, ...) PRINTF_LIKE(2, 3);

/* Prints the error and returns EXIT_FAILURE. */
int cli_fail(const struct error *err);

/* Loads cli->conf, or prints every problem and returns NULL. */
struct policy *cli_load_policy(const struct cli *cli, unsigned int flags);

/* Prints both texts, escaped, as one line. */
void cli_print_line(const char *first, const char *second);

/* A JSON string that is valid UTF-8 whatever the bytes of text are; null for NULL. */
json_object *cli_json_text(const char *text);

/* A number, or null for SETTING_OFF. */
json_object *cli_json_limit(int64_t number);

/* Each adds a field. SETTING_OFF becomes null. */
void cli_add_number(json_object *json, const char *key, int64_t number);
void cli_add_seconds(json_object *json, const char *key, int64_t nanoseconds);
void cli_add_bool(json_object *json, const char *key, bool truth);
void cli_add_text(json_object *json, const char *key, const char *text);
json_object *cli_add_array(json_object *json, const char *key);

/* Prints the value and releases it. */
void cli_print_json(json_object *value);

/* An empty specification for a login, with an account that stays its owner's to free. */
static inline void spec_borrow(struct spec *spec, const struct account *account)
{
	spec_init(spec, SPEC_LOGIN);
	spec->account = *account;
}

static inline void spec_free_borrowed(struct spec *spec)
{
	spec->account = (struct account){ 0 };
	spec_free(spec);
}

#define AUTO_BORROWED __attribute__((cleanup(spec_free_borrowed)))
#define AUTO_ACCOUNT __attribute__((cleanup(account_free)))

/* Runs $VISUAL, $EDITOR or the system's on the file, and waits. */
MUST_CHECK int editor_run(const char *path, struct error *err);
