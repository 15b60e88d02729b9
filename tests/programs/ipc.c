/*
 * ipc put KIND TEXT   leaves TEXT in a queue, segment, semaphore (as its length) or mqueue
 * ipc get KIND        prints what is there
 * ipc fill KIND MOST  makes up to MOST large ones, and prints how many and what stopped it
 * A failure prints the name of its errno.
 */
#include <errno.h>
#include <fcntl.h>
#include <mqueue.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/msg.h>
#include <sys/sem.h>
#include <sys/shm.h>

#define KEY 0x5a4d
#define NAME "/note"
#define ROOM 8192

static struct {
	long type;
	char text[ROOM];
} message = { 1, "" };

static int pass(const char *kind, const char *text)
{
	int make = text ? IPC_CREAT | 0666 : 0, id;
	char *memory;

	snprintf(message.text, ROOM, "%s", text ? text : "");
	if (strcmp(kind, "queue") == 0) {
		if ((id = msgget(KEY, make)) < 0)
			return -1;
		return text ? msgsnd(id, &message, strlen(text), 0)
			    : (int)msgrcv(id, &message, ROOM, 0, IPC_NOWAIT);
	}
	if (strcmp(kind, "semaphore") == 0) {
		if ((id = semget(KEY, 1, make)) < 0)
			return -1;
		return text ? semctl(id, 0, SETVAL, (int)strlen(text))
			    : snprintf(message.text, ROOM, "%d", semctl(id, 0, GETVAL));
	}
	if (strcmp(kind, "segment") == 0) {
		if ((id = shmget(KEY, ROOM, make)) < 0 || (long)(memory = shmat(id, NULL, 0)) == -1)
			return -1;
		memcpy(text ? memory : message.text, text ? message.text : memory, ROOM);
		return 0;
	}
	if ((id = mq_open(NAME, O_RDWR | O_NONBLOCK | (text ? O_CREAT : 0), 0666, NULL)) < 0)
		return -1;
	return text ? mq_send(id, text, strlen(text), 0)
		    : (int)mq_receive(id, message.text, ROOM, NULL);
}

static int make_one(const char *kind)
{
	int id;

	if (strcmp(kind, "semaphore") == 0)
		return semget(IPC_PRIVATE, 32000, 0600);
	if (strcmp(kind, "segment") == 0)
		return shmget(IPC_PRIVATE, 1, 0600);
	/* Empty messages take the most room. */
	id = msgget(IPC_PRIVATE, 0600);
	while (id >= 0 && msgsnd(id, &message, 0, IPC_NOWAIT) == 0)
		;
	return id;
}

int main(int argc, char **argv)
{
	long made = 0;

	if (argc < 3)
		return 2;
	if (strcmp(argv[1], "fill") == 0 && argc == 4) {
		long most = strtol(argv[3], NULL, 10);

		while (made < most && make_one(argv[2]) >= 0)
			made++;
		printf("%ld %s\n", made, made < most ? strerrorname_np(errno) : "done");
		return made < most;
	}
	if (pass(argv[2], argv[3]) < 0) {
		puts(strerrorname_np(errno));
		return 1;
	}
	puts(message.text);
	return 0;
}
