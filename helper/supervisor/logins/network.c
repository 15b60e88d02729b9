/* Watching the firewall and the relay. The supervisor neither reads nor changes any rule. */
#include "supervisor/logins/logins.h"

#include <poll.h>
#include <sys/syscall.h>

#include "lib/base/fd.h"
#include "lib/base/log.h"
#include "supervisor/budget/backend.h"
#include "supervisor/budget/meter.h"
#include "supervisor/output/notice.h"

static struct part {
	struct source process; /* its pidfd; `ready` is NULL until there is one */
	int table;	       /* a firewall's rules outlast it for as long as this is open */
} parts[PART_COUNT];

/* The relay counts against the budget, but must not end with any one login. */
static struct login relay_login = { .session.fd = -1, .anchor.fd = -1, .carrier_fd = -1 };

static void firewall_exited(struct sandbox *sandbox, struct source *source, uint32_t events)
{
	(void)events;
	events_close(sandbox, source);
	ending_begin_all(sandbox, "failure", "the process that keeps its address rules has died");
}

static void relay_exited(struct sandbox *sandbox, struct source *source, uint32_t events)
{
	(void)events;
	events_close(sandbox, source);
	if (sandbox->ending.whole)
		return;
	notice_log(sandbox, LOG_WARNING, "failure", "reason=relay-exited");
	notice_users(sandbox, NULL, "the network's relay has ended; the next %s starts another",
		     sandbox_is_run(sandbox) ? "run in this sandbox" : "login");
}

void network_end(void)
{
	const struct source *relay = &parts[PART_RELAY].process;

	if (relay->ready && relay->fd >= 0 &&
	    syscall(SYS_pidfd_send_signal, relay->fd, SIGKILL, NULL, 0) == 0 &&
	    fd_wait(relay->fd, POLLIN, clock_now() + SECOND) < 0)
		log_system(LOG_WARNING, "the network's relay is slow to end");
}

int network_take(struct sandbox *sandbox, const struct login *login, struct message *message)
{
	const struct wire_network *about = message->data;
	struct part *part;
	bool is_relay;

	if (message->size != sizeof(*about) || about->part >= PART_COUNT)
		return -1;
	is_relay = about->part == PART_RELAY;
	if (message->fd_count != (is_relay ? 1 : 2) || sandbox->ending.whole)
		return -1;
	part = &parts[about->part];
	if (is_relay)
		network_end();
	if (part->process.ready) {
		events_close(sandbox, &part->process);
		fd_close(&part->table);
	}
	part->process = (struct source){ take_fd(&message->fds[0]),
					 is_relay ? relay_exited : firewall_exited };
	part->table = is_relay ? -1 : take_fd(&message->fds[1]);
	if (events_add(sandbox, &part->process) < 0) {
		if (!is_relay)
			ending_begin_all(sandbox, "failure", "its address rules cannot be watched");
		return -1;
	}
	if (is_relay && (!member_adopt(sandbox, &relay_login, about->pid) ||
			 sandbox->backend->place(sandbox, about->pid) < 0))
		return -1;
	return message_send_data(login->session.fd, WIRE_OK, NULL, 0, 0);
}
