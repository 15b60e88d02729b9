/* One setting's value: reading it from text, checking it, and laying one over another. */
#pragma once

#include "lib/base/clock.h"
#include "lib/base/text.h"
#include "lib/spec/settings.h"

struct setting_value value_default(enum setting_id id);

/*
 * A setting's number as JSON, rlimits, digests and messages between programs have it, and back.
 * The two differ only for a duration, which outside is in seconds, rounded up.
 */
int64_t value_external(enum setting_id id, int64_t number);
int64_t value_internal(enum setting_id id, int64_t number);

/* Frees the value and leaves the built-in default. */
void value_reset(enum setting_id id, struct setting_value *value);

/* Reads anything but a list of strings or of programs into a value that holds the default. */
MUST_CHECK int value_parse(enum setting_id id, const char *text, struct setting_value *value,
			   struct error *err);

/* Appends to a list: a path, a name, or numbers such as "0-3,8". */
MUST_CHECK int value_parse_item(enum setting_id id, const char *text, struct setting_value *value,
				struct error *err);

/* An entry of on_exec: start one, set its keys, then append it. */
struct on_exec_rule on_exec_empty(void);
MUST_CHECK int on_exec_set(struct on_exec_rule *rule, const char *key, const char *text,
			   struct error *err);
MUST_CHECK int on_exec_append(struct setting_value *value, const struct on_exec_rule *rule,
			      struct error *err);

/* Copies `from` over `to`, or to the end of its list. */
MUST_CHECK int value_replace(enum setting_id id, struct setting_value *to,
			     const struct setting_value *from, struct error *err);
MUST_CHECK int value_append(enum setting_id id, struct setting_value *to,
			    const struct setting_value *from, struct error *err);

/* Whether that number of a limit allows less than the other. */
bool value_is_lower(enum setting_id id, int64_t number, int64_t other);

/* Copies the limit `from` over `to` if that is lower. */
MUST_CHECK int value_raise(enum setting_id id, struct setting_value *to,
			   const struct setting_value *from, struct error *err);

/* fs_base = "full" and `kerberos` bring a private_tmp, unless it is given or /tmp is writable. */
MUST_CHECK int settings_add_implied_tmp(struct settings *settings, struct error *err);

/* The source of one item of a list of strings, which may be that of an `add`. */
const char *value_item_source(const struct setting_value *value, size_t item);

/* Spells out the ranges of a list of numbers, and drops repeats from any list. */
MUST_CHECK int value_settle(enum setting_id id, struct setting_value *value, struct error *err);

/* The number of a system call that libseccomp may be too old to know, or 0 for any other name. */
int value_newer_syscall(const char *name);

/* The checks that both reading and spec_finish() make. Their errors do not name the setting. */
MUST_CHECK int value_check_number(enum setting_id id, int64_t number, struct error *err);
MUST_CHECK int value_check_string(enum setting_id id, const char *text, struct error *err);
MUST_CHECK int on_exec_check(const struct on_exec_rule *rule, struct error *err);

/* A number as the policy would spell it: 512M, 50%, unlimited, true, host. Seconds are rounded up.
 */
struct short_text value_number_text(enum setting_id id, int64_t number);

/* Puts the value's source and the setting's name before the error. Returns -1. */
int value_blame(enum setting_id id, const struct setting_value *value, struct error *err);

#define NEEDS_WORKDIR "it caps the changes to a workdir, and there is none; set workdir too"
