/* Writing a sandbox's /etc/hosts. It is mounted there, so it is changed in place. */
#include <arpa/inet.h>
#include <string.h>
#include <sys/stat.h>

#include "launch/network/names.h"

/* Several items may have one name, for several ports. */
static bool is_first_allowed(const struct net_rules *rules, uint32_t rule)
{
	const struct net_origin *origins = rules->origins;

	for (uint32_t i = 0; i < rule; i++)
		if (origins[i].setting == SET_NET_ALLOW && origins[i].name &&
		    strcmp(origins[i].name, origins[rule].name) == 0)
			return false;
	return origins[rule].setting == SET_NET_ALLOW;
}

/* The rules still let a name's former addresses through, but programs are told only the latest. */
static int print_names(FILE *out, const struct net_rules *rules, const struct names *names)
{
	const struct firewall_answers *answers = &rules->request.answers;

	for (uint32_t i = 0; i < answers->count; i++) {
		const struct in6_addr *address = &answers->of[i].address;
		bool four = IN6_IS_ADDR_V4MAPPED(address);
		uint32_t rule = answers->of[i].rule;
		char text[INET6_ADDRSTRLEN];

		if (names->seen[i] < names->answered[rule] || !is_first_allowed(rules, rule))
			continue;
		if (!inet_ntop(four ? AF_INET : AF_INET6, address->s6_addr + (four ? 12 : 0), text,
			       sizeof(text)) ||
		    fprintf(out, "%s %s\n", text, rules->origins[rule].name) < 0)
			return -1;
	}
	return 0;
}

static int print_hosts_own(FILE *out)
{
	AUTO_FCLOSE FILE *host = fopen(_PATH_HOSTS, "re");
	char block[4096];
	size_t size;

	if (!host)
		return errno == ENOENT ? 0 : -1;
	while ((size = fread(block, 1, sizeof(block), host)) > 0)
		if (fwrite(block, 1, size, out) != size)
			return -1;
	return ferror(host) ? -1 : 0;
}

int hosts_write(int fd, const struct net_rules *rules, const struct names *names)
{
	AUTO_FREE char *text = NULL;
	size_t size = 0;
	AUTO_FCLOSE FILE *out = open_memstream(&text, &size);
	struct stat before;
	off_t length;

	if (!out || fstat(fd, &before) < 0 || print_names(out, rules, names) < 0 ||
	    print_hosts_own(out) < 0 || (length = ftello(out)) < 0)
		return -1;
	/* Until the file is cut, a reader must not find the rest of a longer text behind it. */
	if (fprintf(out, "%*s", (int)MAX(before.st_size - length, 0), "") < 0 || fflush(out) != 0)
		return -1;
	errno = ENOSPC;
	return pwrite(fd, text, size, 0) == (ssize_t)size ? ftruncate(fd, length) : -1;
}
