/* The list is written in the kernel's own form, or every login would have to load libacl. */
#include "lib/base/acl.h"

#include <endian.h>
#include <linux/limits.h>
#include <linux/posix_acl.h>
#include <linux/posix_acl_xattr.h>
#include <string.h>
#include <sys/xattr.h>

#include "lib/base/path.h"

#define ATTRIBUTE "system.posix_acl_access"
/* The owner, the group, the mask and the others. */
#define FIXED_ENTRIES 4

struct acl {
	struct posix_acl_xattr_header header;
	struct posix_acl_xattr_entry entries[];
};

static struct posix_acl_xattr_entry entry(int tag, int rights, uint32_t id)
{
	return (struct posix_acl_xattr_entry){ htole16((uint16_t)tag), htole16((uint16_t)rights),
					       htole32(id) };
}

int acl_grant(int fd, int rights, const uid_t *uids, size_t count)
{
	const uint32_t no_id = (uint32_t)ACL_UNDEFINED_ID;
	size_t size =
		sizeof(struct acl) + (count + FIXED_ENTRIES) * sizeof(struct posix_acl_xattr_entry);
	AUTO_FREE struct acl *acl = malloc(size);
	AUTO_FREE void *present = malloc(size);
	struct posix_acl_xattr_entry *next;

	if (!acl || !present)
		return -1;
	acl->header.a_version = htole32(POSIX_ACL_XATTR_VERSION);
	next = acl->entries;
	*next++ = entry(ACL_USER_OBJ, rights | ACL_WRITE, no_id);
	for (size_t i = 0; i < count; i++)
		*next++ = entry(ACL_USER, rights, uids[i]);
	*next++ = entry(ACL_GROUP_OBJ, 0, no_id);
	*next++ = entry(ACL_MASK, rights, no_id);
	*next = entry(ACL_OTHER, 0, no_id);
	if (getxattr(path_of_fd(fd).text, ATTRIBUTE, present, size) == (ssize_t)size &&
	    memcmp(present, acl, size) == 0)
		return 0;
	return setxattr(path_of_fd(fd).text, ATTRIBUTE, acl, size, 0);
}

ssize_t acl_list(int fd, uid_t **uids)
{
	AUTO_FREE struct acl *acl = malloc(XATTR_SIZE_MAX);
	ssize_t size = acl ? getxattr(path_of_fd(fd).text, ATTRIBUTE, acl, XATTR_SIZE_MAX) : -1;
	size_t entries;
	ssize_t count = 0;

	if (size < (ssize_t)sizeof(*acl))
		return size >= 0 || errno == ENODATA || errno == EOPNOTSUPP ? 0 : -1;
	entries = ((size_t)size - sizeof(*acl)) / sizeof(acl->entries[0]);
	*uids = calloc(entries + 1, sizeof(**uids));
	if (!*uids)
		return -1;
	for (size_t i = 0; i < entries; i++)
		if (le16toh(acl->entries[i].e_tag) == ACL_USER)
			(*uids)[count++] = le32toh(acl->entries[i].e_id);
	return count;
}
