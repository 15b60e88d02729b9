/* Where the name service gets its answers from. libc does not tell, so each source is asked. */
#include "lib/policy/nss.h"

#include <dlfcn.h>
#include <fnmatch.h>
#include <grp.h>
#include <nss.h>

#include "lib/base/text.h"

struct nss_line nss_line(const char *database)
{
	AUTO_FCLOSE FILE *file = fopen("/etc/nsswitch.conf", "re");
	struct nss_line found = { "" };
	AUTO_FREE char *line = NULL;
	size_t room = 0;

	while (file && getline(&line, &room, file) > 0) {
		char *rest = NULL;
		const char *name = strtok_r(line, NSS_BLANKS ":", &rest);

		if (!name || strcmp(name, database) != 0)
			continue;
		rest += strspn(rest, NSS_BLANKS ":");
		text_format(found.text, sizeof(found.text), "%.*s", (int)strcspn(rest, "#"), rest);
	}
	return found;
}

/* Passes over the actions in brackets. False after the last source. */
static bool next_source(const char **rest, struct nss_source *source)
{
	size_t length;

	while (*(*rest += strspn(*rest, NSS_BLANKS "]")) == '[')
		*rest = strchrnul(*rest, ']');
	length = strcspn(*rest, NSS_BLANKS "[");
	text_format(source->name, sizeof(source->name), "%.*s", (int)length, *rest);
	*rest += length;
	return length;
}

bool nss_is_local(const char *source)
{
	return fnmatch("@(files|compat|systemd|altfiles|db|extrausers|mymachines)", source,
		       FNM_EXTMATCH) == 0;
}

struct nss_source nss_directory(void)
{
	struct nss_line line = nss_line("passwd");
	const char *rest = line.text;
	struct nss_source source;

	while (next_source(&rest, &source) && nss_is_local(source.name))
		continue;
	return source;
}

int nss_source_has(const char *source, const char *group)
{
	AUTO_FREE char *buffer = malloc(NSS_GROUP_SIZE);
	enum nss_status status = NSS_STATUS_UNAVAIL;
	nss_getgrnam_r *find = NULL;
	struct group entry;
	char name[64];
	void *library;
	int cause = 0;

	text_format(name, sizeof(name), "libnss_%s.so.2", source);
	/* It stays loaded, as when libc loads it. Of "files", libc may have the code itself. */
	library = dlopen(name, RTLD_NOW);
	text_format(name, sizeof(name), "_nss_%s_getgrnam_r", source);
	if (buffer && (find = (nss_getgrnam_r *)dlsym(library ? library : RTLD_DEFAULT, name)))
		status = find(group, &entry, buffer, NSS_GROUP_SIZE, &cause);
	if (status == NSS_STATUS_SUCCESS || (status == NSS_STATUS_TRYAGAIN && cause == ERANGE))
		return 1;
	return status == NSS_STATUS_NOTFOUND ? 0 : -1;
}

struct nss_source nss_source_of(const char *group)
{
	struct nss_line line = nss_line("group");
	/* First, because "compat" has the local groups too. */
	struct nss_source source = { NSS_FILES };
	const char *rest = line.text;

	while (nss_source_has(source.name, group) <= 0 && next_source(&rest, &source))
		continue;
	return source;
}
