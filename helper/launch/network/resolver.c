/* The resolver. It alone reads what name servers say, and all that it can pass on is addresses. */
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>

#include "launch/network/names.h"
#include "launch/network/privileges.h"
#include "lib/base/child.h"
#include "lib/base/clock.h"
#include "lib/base/log.h"
#include "lib/base/timeout.h"
#include "lib/wire/fields.h"

#define PAUSE (20 * SECOND)
#define LATER_WAIT (5 * SECOND)

struct first_answers {
	struct firewall_answers answers;
	int failures[FIREWALL_MAX_RULES];
};

static const struct field first_answers_fields[] = {
	{ FIELD_LIST(first_answers, answers.of, answers.count, FIELD_ARRAY) },
	{ FIELD(first_answers, failures, FIELD_BYTES) },
	{ 0 },
};

static void wake(int signal)
{
	(void)signal;
}

/* False once the firewall has hung up. SIGHUP, which is blocked elsewhere, cuts the pause short. */
static bool rest(int socket)
{
	const struct timespec pause = clock_timespec(PAUSE);
	sigset_t none;
	int ready;

	sigemptyset(&none);
	ready = ppoll(&(struct pollfd){ .fd = socket, .events = POLLIN }, 1, &pause, &none);
	return ready == 0 || (ready < 0 && errno == EINTR);
}

static int publish(int hosts, const struct net_rules *rules, const struct names *names)
{
	if (hosts < 0 || hosts_write(hosts, rules, names) == 0)
		return 0;
	log_system(LOG_ERR, "cannot write the " _PATH_HOSTS " of uid %u: %s", rules->request.uid,
		   strerror(errno));
	return -1;
}

static int resolve(struct net_rules *rules, int hosts, int socket, int64_t first_deadline)
{
	static struct first_answers sent;
	static struct names names;
	const struct firewall_answers *answers = &rules->request.answers;
	sigset_t hangup;

	sigemptyset(&hangup);
	sigaddset(&hangup, SIGHUP);
	if (child_detach((int[]){ socket, hosts }, 2) < 0 ||
	    prctl(PR_SET_NAME, "sandlock-names") < 0 ||
	    process_drop_privileges(geteuid() == 0 ? IDENTITY(UNUSED_ID, UNUSED_ID) : NULL, 0) <
		    0 ||
	    sigprocmask(SIG_BLOCK, &hangup, NULL) < 0 || signal(SIGHUP, wake) == SIG_ERR)
		return -1;
	names_look_up(&names, rules, first_deadline);
	sent.answers = *answers;
	for (uint32_t i = 0; i < rules->request.count; i++)
		sent.failures[i] = rules->origins[i].failure;
	if (publish(hosts, rules, &names) < 0 ||
	    fields_send(socket, WIRE_OK, first_answers_fields, &sent, NEVER) < 0)
		return -1;
	while (rest(socket)) {
		names_look_up(&names, rules, clock_now() + LATER_WAIT);
		if (memcmp(&sent.answers, answers, sizeof(*answers)) != 0 &&
		    message_send_data(socket, WIRE_OK, answers, sizeof(*answers), NEVER) < 0)
			return -1;
		sent.answers = *answers;
		/* After the rules, and in each round, since the host's own lines may have changed.
		 */
		if (publish(hosts, rules, &names) < 0)
			return -1;
	}
	return 0;
}

int resolver_start(struct net_rules *rules, int hosts, pid_t supervisor, int64_t deadline,
		   struct error *err)
{
	static struct first_answers first;
	int64_t now = clock_now();
	/* A name server that is down must leave time for the rest of the login. */
	int64_t wait = MIN(timeout_under_load(NAMES_FIRST_WAIT), (deadline - now) / 2);
	AUTO_CLOSE int socket = -1;
	pid_t pid;

	if ((pid = child_fork(&socket)) < 0)
		return fail_errno(err, "cannot start the process that looks names up");
	if (pid == 0)
		_exit(resolve(rules, hosts, socket, now + wait) < 0 ? EXIT_FAILURE : EXIT_SUCCESS);
	if (process_move_beside(pid, supervisor) < 0)
		return fail_errno(err, "the process that looks names up failed");
	if (fields_expect(socket, WIRE_OK, first_answers_fields, &first, FIELDS_TO_SHOW,
			  "the process that looks names up", deadline, err) < 0)
		return -1;
	rules->request.answers = first.answers;
	for (uint32_t i = 0; i < rules->request.count; i++)
		rules->origins[i].failure = rules->origins[i].name ? first.failures[i] : 0;
	return take_fd(&socket);
}
