/*
 * The fork hand-off. pam_open_session() runs in the host's privileged parent, which must stay
 * unconfined. So a fork handler enters the ticket in each child that the host itself forks.
 */
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>

#include "lib/base/clock.h"
#include "lib/base/fd.h"
#include "lib/base/identity.h"
#include "lib/base/log.h"
#include "lib/enter/enter.h"
#include "module.h"

#define DATA_KEY "pam_sandlock"

enum stage {
	STAGE_PASS,	 /* children are left alone: no confined session, or inside it already */
	STAGE_REFUSE,	 /* the session failed; a host that goes on regardless gets no child */
	STAGE_TURN_AWAY, /* it failed, and sshd's child has a short time in which to say so */
	STAGE_CONFINE,	 /* children enter the ticket */
	STAGE_CARRIER,	 /* this process is inside the walls; its children take on the budget */
};

static struct {
	enum stage stage;
	enum entry_role role;
	uid_t uid;
	int64_t lifetime;   /* of that child */
	pam_handle_t *pamh; /* NULL after pam_end() */
	bool registered, has_ticket, batch;
	struct ticket ticket;
} handoff;

struct ticket *handoff_ticket(void)
{
	return &handoff.ticket;
}

/* libpam lets only modules read module data, which tells a module's fork from the host's. */
static bool forked_by_module(void)
{
	const void *data;

	return handoff.pamh && pam_get_data(handoff.pamh, DATA_KEY, &data) != PAM_SYSTEM_ERR;
}

static _Noreturn void abandon_child(const char *reason)
{
	log_system(LOG_ERR, "a process was not started, because it could not be confined: %s",
		   reason);
	log_stderr("refused: %s", reason);
	_exit(EXIT_FAILURE);
}

static void ignore(int signal)
{
	(void)signal;
}

static int take_budget(struct error *err)
{
	/*
	 * login writes wtmp after the fork, and that file may be above max_file_size. A handler
	 * makes it an error, not a death, and exec() puts the default back.
	 */
	struct sigaction action;

	if (sigaction(SIGXFSZ, NULL, &action) < 0 ||
	    (action.sa_handler == SIG_DFL &&
	     sigaction(SIGXFSZ, &(struct sigaction){ .sa_handler = ignore }, NULL) < 0))
		return fail_errno(err, "cannot handle SIGXFSZ");
	if (environment_apply(handoff.pamh, err) < 0)
		return -1;
	/* They are the user's now, whatever this process goes on to fork. */
	environment_forget();
	if (enter_terminal(&handoff.ticket, err) < 0)
		return -1;
	return enter_rlimits(&handoff.ticket, err);
}

static void drop_ticket(void)
{
	if (handoff.has_ticket)
		ticket_close(&handoff.ticket);
	handoff.has_ticket = false;
}

/* Its children need the descriptors for their terminals, and no others. */
static void become_carrier(void)
{
	for (size_t i = 0; i < TICKET_FD_COUNT; i++)
		if (i != TICKET_TERMINAL_RULES && i != TICKET_TERMINALS)
			fd_close(&handoff.ticket.fds[i]);
	handoff.has_ticket = false;
	handoff.stage = STAGE_CARRIER;
}

static int enter(enum entry_role role, struct error *err)
{
	uid_t euid = geteuid();

	/* atd forks as `daemon`. */
	if (euid != 0 && identity_set_uids(SAME_UID, 0, SAME_UID) < 0)
		return fail_errno(err, "cannot regain root");
	/* Only now is it certain that pam_systemd has run, wherever it stands in the stack. */
	if (handoff.ticket.attach &&
	    spawn_for_attach(handoff.uid, handoff.ticket.fds[TICKET_SESSION], err) < 0)
		return -1;
	if (enter_walls(&handoff.ticket, role, err) < 0 ||
	    (role == ENTRY_WORK && take_budget(err) < 0))
		return -1;
	return euid != 0 && identity_set_uids(SAME_UID, euid, SAME_UID) < 0
		       ? fail_errno(err, "cannot give up root again")
		       : 0;
}

/* A command that was meant for some folder may do harm in another. A job picks its own later. */
static int enter_child(struct error *err)
{
	char before[PATH_MAX], after[PATH_MAX];
	bool known = !handoff.batch && getcwd(before, sizeof(before));

	if (enter(handoff.role, err) < 0)
		return -1;
	if (known && getcwd(after, sizeof(after)) && strcmp(before, after) != 0)
		log_stderr("warning: the working directory, %s, cannot be entered in the sandbox",
			   before);
	return 0;
}

/* sshd keeps a connection whose session failed, and `ssh -N` never asks for one. */
static int limit_lifetime(void)
{
	/* The account could stop the process, and so hold off any other signal. */
	struct sigevent end = { .sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGKILL };
	struct itimerspec when = { .it_value = clock_timespec(handoff.lifetime) };
	timer_t timer;

	return timer_create(CLOCK_MONOTONIC, &end, &timer) < 0
		       ? -1
		       : timer_settime(timer, 0, &when, NULL);
}

static void in_child(void)
{
	int saved = errno;
	struct error err;

	if (handoff.stage == STAGE_CARRIER) {
		/* The supervisor logs its own refusals. */
		if (enter_from_carrier(&err) < 0 ? err.errnum || refusal_at_start(err.text) < 0
						 : take_budget(&err) < 0)
			abandon_child(err.text);
		ticket_close(&handoff.ticket);
		handoff.stage = STAGE_PASS;
	} else if (handoff.stage == STAGE_PASS || forked_by_module()) {
		if (environment_withdraw(handoff.pamh, &err) < 0)
			abandon_child(err.text);
		handoff.stage = STAGE_PASS;
	} else if (handoff.stage == STAGE_TURN_AWAY && limit_lifetime() == 0 &&
		   environment_withdraw(handoff.pamh, &err) == 0) {
		handoff.stage = STAGE_PASS;
	} else if (handoff.stage != STAGE_CONFINE) {
		abandon_child("the session was not opened; see the system log");
	} else {
		if (enter_child(&err) < 0)
			abandon_child(err.text);
		handoff.stage = STAGE_PASS;
		if (handoff.role == ENTRY_CARRIER)
			become_carrier();
	}
	/* By hand: sshd's first child never calls exec(). */
	drop_ticket();
	errno = saved;
}

/* The stage stays: a host that ends PAM before it forks must not get an unconfined child. */
static void forget_handle(pam_handle_t *pamh, void *data, int status)
{
	(void)data;
	if (handoff.pamh == pamh && !(status & PAM_DATA_REPLACE))
		handoff.pamh = NULL;
}

bool handoff_is_taken(const pam_handle_t *pamh)
{
	return handoff.stage == STAGE_CONFINE && handoff.pamh != pamh;
}

bool handoff_is_open(const pam_handle_t *pamh)
{
	return handoff.has_ticket && handoff.pamh == pamh;
}

int handoff_arm(pam_handle_t *pamh, struct error *err)
{
	if (!handoff.registered && (errno = pthread_atfork(NULL, NULL, in_child)) != 0)
		return fail_errno(err, "cannot register the fork handler");
	handoff.registered = true;
	handoff.stage = STAGE_REFUSE;
	handoff.pamh = NULL;
	if (pam_set_data(pamh, DATA_KEY, &handoff, forget_handle) != PAM_SUCCESS)
		return fail(err, "cannot store the module's data");
	handoff.pamh = pamh;
	return 0;
}

void handoff_disarm(void)
{
	handoff.stage = STAGE_PASS;
	drop_ticket();
}

void handoff_turn_away(int64_t lifetime)
{
	handoff_disarm();
	handoff.stage = STAGE_TURN_AWAY;
	handoff.lifetime = lifetime;
}

int handoff_confine(struct host host, uid_t uid, struct error *err)
{
	handoff.uid = uid;
	handoff.batch = host.batch;
	handoff.ticket.leave_securebits = host.sets_securebits;
	handoff.has_ticket = true;
	if (host.forks) {
		handoff.role = host.carrier ? ENTRY_CARRIER : ENTRY_WORK;
		if (host.early && environment_apply(handoff.pamh, err) < 0) {
			drop_ticket();
			return -1;
		}
		handoff.stage = STAGE_CONFINE;
		return 0;
	}
	/* The ticket stays open, and with it the login, until close or exec(). */
	if (enter(ENTRY_WORK, err) < 0) {
		drop_ticket();
		return -1;
	}
	handoff.stage = STAGE_PASS;
	return 0;
}

void handoff_close(const pam_handle_t *pamh)
{
	if (handoff_is_open(pamh))
		handoff_disarm();
}
