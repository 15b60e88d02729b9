/* Reading, comparing and spelling destinations. */
#include "lib/base/destination.h"

#include <arpa/inet.h>
#include <string.h>

#include "lib/base/text.h"

#define MAPPED_BITS 96
#define MAX_LABEL 63

static struct in6_addr mapped(struct in_addr address)
{
	return (struct in6_addr){ .s6_addr32 = { 0, 0, htonl(0xffff), address.s_addr } };
}

static struct in6_addr masked(struct in6_addr address, unsigned int prefix)
{
	for (unsigned int bit = prefix; bit < 128; bit++)
		address.s6_addr[bit / 8] &= (uint8_t) ~(0x80U >> bit % 8);
	return address;
}

void destination_set_address(struct destination *to, const struct in6_addr *address)
{
	to->address = *address;
	to->family = IN6_IS_ADDR_V4MAPPED(address) ? AF_INET : AF_INET6;
	to->prefix = 128;
}

/* -1 for anything but a number up to `most`. */
static long small_number(const char *text, long most)
{
	size_t length = strspn(text, DIGITS);
	long number = length > 0 && length <= 5 && !text[length] ? strtol(text, NULL, 10) : -1;

	return number <= most ? number : -1;
}

static int parse_ports(char *text, struct destination *to, struct error *err)
{
	long first = small_number(strsep(&text, "-"), UINT16_MAX);
	long last = text ? small_number(text, UINT16_MAX) : first;

	if (first < 1 || last < first)
		return fail(err, "a port is a number from 1 to 65535, or a rising range such as "
				 "8000-8999");
	to->first_port = (uint16_t)first;
	to->last_port = (uint16_t)last;
	return 0;
}

static int parse_name(const char *text, char name[HOST_NAME_SIZE], struct error *err)
{
	const char *label = text;

	if (strchr(text, '*'))
		return fail(err, "a name cannot have a wildcard; list each name, or a range");
	for (;;) {
		size_t length = strspn(label, LETTERS DIGITS "-_");
		bool last = !label[length] || strcmp(label + length, ".") == 0;

		if (length == 0 || length > MAX_LABEL || (!last && label[length] != '.') ||
		    (last && strspn(label, DIGITS) == length))
			return fail(err, "that is no address, range or host name");
		if (last)
			break;
		label += length + 1;
	}
	return text_format(name, HOST_NAME_SIZE, "%s", text) ? 0
							     : fail(err, "the name is too long");
}

static int parse_prefix(const char *text, int skipped, struct destination *to, struct error *err)
{
	long bits = small_number(text, 128 - skipped);
	struct in6_addr start;
	char spelt[INET6_ADDRSTRLEN];

	if (bits < 0)
		return fail(err, "the length after / is a number from 0 to %d", 128 - skipped);
	to->prefix = (uint8_t)(skipped + bits);
	start = masked(to->address, to->prefix);
	if (!IN6_ARE_ADDR_EQUAL(&start, &to->address))
		return fail(err, "that range starts at %s; write that, or leave /%ld out",
			    inet_ntop(skipped ? AF_INET : AF_INET6, &start.s6_addr[skipped / 8],
				      spelt, sizeof(spelt)),
			    bits);
	return 0;
}

static int parse_host(char *text, bool bracketed, struct destination *to, char name[HOST_NAME_SIZE],
		      struct error *err)
{
	const char *host = strsep(&text, "/");
	struct in6_addr address;
	struct in_addr four;
	int skipped = 0;

	if (!bracketed && inet_pton(AF_INET, host, &four) == 1) {
		address = mapped(four);
		skipped = MAPPED_BITS;
	} else if (inet_pton(AF_INET6, host, &address) != 1) {
		if (bracketed || strchr(host, ':'))
			return fail(err, "that is no IPv6 address, nor tcp: or udp: and a host");
		if (text)
			return fail(err, "only an address can have a / after it");
		return strcmp(host, "*") == 0 ? 0 : parse_name(host, name, err);
	}
	destination_set_address(to, &address);
	return text ? parse_prefix(text, skipped, to, err) : 0;
}

static int parse(char *text, struct destination *to, char name[HOST_NAME_SIZE], struct error *err)
{
	char *colon, *bracket;

	if (strstr(text, "://"))
		return fail(err, "write a host and a port, such as mirror.example:443, not a URL");
	if (strncasecmp(text, "tcp:", 4) == 0 || strncasecmp(text, "udp:", 4) == 0) {
		to->protocol = strncasecmp(text, "tcp:", 4) == 0 ? IPPROTO_TCP : IPPROTO_UDP;
		text += 4;
	}
	bracket = text[0] == '[' ? strchr(text, ']') : NULL;
	colon = strchr(bracket ? bracket : text, ':');
	/* An IPv6 address without brackets has several colons, and no port. */
	if (colon && !strchr(colon + 1, ':')) {
		*colon = '\0';
		if (parse_ports(colon + 1, to, err) < 0)
			return -1;
	}
	if (bracket && bracket[1] && bracket[1] != '/')
		return fail(err, "after ] comes :PORT or /LENGTH");
	if (bracket)
		memmove(bracket, bracket + 1, strlen(bracket));
	return parse_host(text + (bracket != NULL), bracket, to, name, err);
}

int destination_parse(const char *text, struct destination *to, char name[HOST_NAME_SIZE],
		      struct error *err)
{
	char copy[HOST_NAME_SIZE + 20];

	*to = (struct destination){ .family = AF_UNSPEC };
	name[0] = '\0';
	if (!text_format(copy, sizeof(copy), "%s", text))
		return fail(err, "\"%.64s...\" is too long for a destination", text);
	return parse(copy, to, name, err) < 0 ? fail(err, "\"%.80s\": %s", text, err->text) : 0;
}

int destination_check(const char *text, struct error *err)
{
	char name[HOST_NAME_SIZE];
	struct destination to;

	return destination_parse(text, &to, name, err);
}

struct destination destination_from_socket(int protocol, const struct sockaddr *address)
{
	const struct sockaddr_in6 *six = (const void *)address;
	const struct sockaddr_in *four = (const void *)address;
	bool is_four = address->sa_family == AF_INET;
	struct in6_addr host = is_four ? mapped(four->sin_addr) : six->sin6_addr;
	uint16_t port = ntohs(is_four ? four->sin_port : six->sin6_port);
	struct destination one = { .protocol = (uint16_t)protocol, port, port };

	if (IN6_IS_ADDR_UNSPECIFIED(&host))
		host = in6addr_loopback;
	if (IN6_IS_ADDR_V4MAPPED(&host) && host.s6_addr32[3] == 0)
		host.s6_addr32[3] = htonl(INADDR_LOOPBACK);
	destination_set_address(&one, &host);
	return one;
}

bool destination_is_loopback(const struct destination *one)
{
	return one->family == AF_INET ? one->address.s6_addr[12] == IN_LOOPBACKNET
				      : IN6_IS_ADDR_LOOPBACK(&one->address);
}

bool destination_covers(const struct destination *range, const struct destination *one)
{
	struct in6_addr start = masked(one->address, range->prefix);

	if (range->protocol && range->protocol != one->protocol)
		return false;
	if (range->first_port &&
	    (one->first_port < range->first_port || one->first_port > range->last_port))
		return false;
	return range->family == AF_UNSPEC ||
	       (range->family == one->family && IN6_ARE_ADDR_EQUAL(&start, &range->address));
}

struct destination_text destination_address_text(const struct destination *one)
{
	bool four = one->family == AF_INET;
	struct destination_text out = { "" };

	(void)inet_ntop(four ? AF_INET : AF_INET6, &one->address.s6_addr[four ? 12 : 0], out.text,
			sizeof(out.text));
	return out;
}

struct destination_text destination_text(const struct destination *one)
{
	struct destination_text out;

	text_format(out.text, sizeof(out.text), one->family == AF_INET ? "%s:%s:%u" : "%s:[%s]:%u",
		    one->protocol == IPPROTO_UDP ? "udp" : "tcp",
		    destination_address_text(one).text, one->first_port);
	return out;
}
