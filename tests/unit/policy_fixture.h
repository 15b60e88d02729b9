/* What the unit tests of the policy share: a scratch folder, short assertions, seeded randomness.
 */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>
#undef fail /* the product has its own */

#include "lib/policy/policy.h"

/* The main file and the drop-in folder, in the scratch folder that each test runs in. */
#define POLICY_FILE "p.conf"
#define POLICY_FOLDER "p.d"

int fixture_enter(void **state);
int fixture_leave(void **state);
#define policy_test(test) cmocka_unit_test_setup_teardown(test, fixture_enter, fixture_leave)

void fixture_write(const char *path, const char *text);
void fixture_write_bytes(const char *path, const char *bytes, size_t size);

/* Every problem of that policy, a line each; empty if it loads. Valid until the next call. */
const char *fixture_problems(const char *path, unsigned int flags);

/* Makes `text` the main file. Its problems must have `part` in them. */
void fixture_refuse(const char *text, const char *part);

/* An account, ann, whose home is /home/ann. She is in the group root, which every host has. */
void fixture_account(struct spec *spec);

/* Makes `text` the main file, which must load, and resolves it for ann. */
enum verdict fixture_resolve(const char *text, struct spec *spec, struct error *err);

/* Resolves a policy whose one rule gives ann these settings. She must be confined. */
void fixture_confine(const char *settings, struct spec *spec);

/* The value as `explain` shows it. Valid until the next call. */
const char *fixture_shown(const struct spec *spec, enum setting_id id);

void assert_contains(const char *text, const char *part);

/* A number below `limit`. Each test gets the same sequence on every run. */
uint64_t fixture_random(uint64_t limit);
