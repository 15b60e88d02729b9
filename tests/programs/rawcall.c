/*
 * rawcall NUMBER [ARGUMENT...]: makes one system call, and prints "ok" or the name of its errno.
 * An argument that is not a number is passed as a string.
 */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static long argument(const char *text)
{
	char *end;
	unsigned long long number = strtoull(text, &end, 0);

	return end == text || *end ? (long)text : (long)number;
}

int main(int argc, char **argv)
{
	long values[7] = { 0 };
	pid_t self = getpid();
	long result;

	if (argc < 2 || argc > 8)
		return 2;
	for (int i = 1; i < argc; i++)
		values[i - 1] = argument(argv[i]);
	result = syscall(values[0], values[1], values[2], values[3], values[4], values[5],
			 values[6]);
	/* The call may have been a kind of fork. */
	if (getpid() == self)
		puts(result == -1 ? strerrorname_np(errno) : "ok");
	return 0;
}
