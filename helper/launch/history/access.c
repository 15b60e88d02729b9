/* The ACL is written in the kernel's own form: every login would have to load libacl. */
#include "launch/history/access.h"

#include <endian.h>
#include <linux/posix_acl.h>
#include <linux/posix_acl_xattr.h>
#include <pwd.h>
#include <string.h>
#include <sys/xattr.h>

#define ATTRIBUTE "system.posix_acl_access"
#define READ (ACL_READ | ACL_EXECUTE)
/* What fits in a block of ext4. */
#define MAX_ENTRIES 500

struct acl {
	struct posix_acl_xattr_header header;
	struct posix_acl_xattr_entry entries[MAX_ENTRIES];
};

static void add(struct acl *acl, size_t *count, int tag, int rights, uint32_t id)
{
	if (*count < MAX_ENTRIES)
		acl->entries[(*count)++] =
			(struct posix_acl_xattr_entry){ htole16((uint16_t)tag),
							htole16((uint16_t)rights), htole32(id) };
}

/* One that does not resolve is left out. */
static void add_manager(struct acl *acl, size_t *count, const char *name)
{
	const struct passwd *user = name[0] == '@' ? NULL : getpwnam(name);
	struct error ignored;
	gid_t gid;

	if (user)
		add(acl, count, ACL_USER, READ, user->pw_uid);
	else if (name[0] == '@' && group_by_name(&gid, name + 1, &ignored) == 0)
		add(acl, count, ACL_GROUP, READ, gid);
}

static int by_tag_and_id(const void *one, const void *other)
{
	const struct posix_acl_xattr_entry *a = one, *b = other;

	if (a->e_tag != b->e_tag)
		return le16toh(a->e_tag) - le16toh(b->e_tag);
	return (le32toh(a->e_id) > le32toh(b->e_id)) - (le32toh(a->e_id) < le32toh(b->e_id));
}

int history_grant(int folder, const struct spec *spec)
{
	struct acl acl = { { htole32(POSIX_ACL_XATTR_VERSION) }, { { 0 } } }, present;
	const uint32_t nobody = (uint32_t)ACL_UNDEFINED_ID;
	size_t count = 0, distinct = 1, size;

	add(&acl, &count, ACL_USER_OBJ, READ | ACL_WRITE, nobody);
	add(&acl, &count, ACL_GROUP_OBJ, 0, nobody);
	add(&acl, &count, ACL_MASK, READ, nobody);
	add(&acl, &count, ACL_OTHER, 0, nobody);
	if (spec) {
		const struct setting_value *managers = spec_value(spec, SET_MANAGERS);

		add(&acl, &count, ACL_USER, READ, spec->account.uid);
		for (size_t i = 0; i < managers->count; i++)
			add_manager(&acl, &count, managers->strings[i]);
	}
	qsort(acl.entries, count, sizeof(acl.entries[0]), by_tag_and_id);
	for (size_t i = 1; i < count; i++)
		if (by_tag_and_id(&acl.entries[i], &acl.entries[distinct - 1]) != 0)
			acl.entries[distinct++] = acl.entries[i];
	size = sizeof(acl.header) + distinct * sizeof(acl.entries[0]);
	if (fgetxattr(folder, ATTRIBUTE, &present, sizeof(present)) == (ssize_t)size &&
	    memcmp(&present, &acl, size) == 0)
		return 0;
	return fsetxattr(folder, ATTRIBUTE, &acl, size, 0);
}
