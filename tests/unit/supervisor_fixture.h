/*
 * A supervisor's state inside the test's own process. The test sets the clock and chooses the back
 * end. The members are real processes: its children, which sleep until they are given an order.
 */
#pragma once

#include "policy_fixture.h"

#include "supervisor/budget/backend.h"

extern struct sandbox box;

/* What the supervisor has said since the test began, or since forget_output(). */
extern struct output {
	char log[16384], terminals[16384];
	int answer; /* to the last trapped call: 0 or an errno; -1 before the first */
} output;

void forget_output(void);
void assert_lacks(const char *text, const char *part);

int supervisor_enter(void **state);
int supervisor_leave(void **state);

/* Each file of tests has an enter() that calls supervisor_enter() and then sets the back end. */
#define supervisor_test(test) cmocka_unit_test_setup_teardown(test, enter, supervisor_leave)
#define TEST(name) static void name(__attribute__((unused)) void **state)

/* Moves both clocks on, and runs the event loop's work as it falls due. */
void pass_time(int64_t time);

/* The terms of a policy with these settings. */
struct terms terms_of(const char *settings);

/* NULL if the login is refused, and `refusal` then says why. */
struct login *try_login(const char *settings, bool batch);
struct login *log_in(const char *settings);
extern struct error refusal;

/* Closes the host's end of the session. */
void log_out(const struct login *login);

/* Sends a request as a client of this rank. Returns the error's text, or "". */
const char *request(enum client_rank rank, enum wire_type type, const void *data);
const char *reload(const char *settings);

struct child {
	pid_t pid;
	int pidfd, orders;
};

/* It bears the login's tag, or none for NULL. A stubborn one ignores SIGHUP and SIGTERM. */
const struct child *start_child(const struct login *login, bool stubborn);

/* The same, taken in as a member. */
const struct child *start_member(struct login *login, bool stubborn);

/* Each returns once the child has done it and sleeps again. */
void child_grow(const struct child *child, int mebibytes);
void child_start_thread(const struct child *child);
void child_kill(const struct child *child);

/* No timing is involved: a child that has been sent a deadly signal cannot answer. */
bool is_alive(const struct child *child);
