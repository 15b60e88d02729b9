/* Access control lists, through libacl. The module calls none of this, and does not link that. */
#include "lib/base/acl.h"

#include <acl/libacl.h>

#include "lib/base/path.h"

static void auto_acl(acl_t *acl)
{
	if (*acl)
		acl_free(*acl);
}

#define AUTO_ACL __attribute__((cleanup(auto_acl)))

static acl_t read_list(int fd)
{
	return acl_get_file(path_of_fd(fd).text, ACL_TYPE_ACCESS);
}

/* `uid` is NULL unless the tag is ACL_USER. */
static int add_entry(acl_t *acl, acl_tag_t tag, const uid_t *uid, int rights)
{
	acl_permset_t permissions;
	acl_entry_t entry;

	if (acl_create_entry(acl, &entry) < 0 || acl_set_tag_type(entry, tag) < 0 ||
	    (uid && acl_set_qualifier(entry, uid) < 0) || acl_get_permset(entry, &permissions) < 0)
		return -1;
	return acl_add_perm(permissions, (acl_perm_t)rights);
}

int acl_grant(int fd, int rights, const uid_t *uids, size_t count)
{
	AUTO_ACL acl_t present = read_list(fd), acl = acl_init(0);

	if (!acl || add_entry(&acl, ACL_USER_OBJ, NULL, rights | ACL_WRITE) < 0 ||
	    add_entry(&acl, ACL_GROUP_OBJ, NULL, 0) < 0 ||
	    add_entry(&acl, ACL_MASK, NULL, rights) < 0 || add_entry(&acl, ACL_OTHER, NULL, 0) < 0)
		return -1;
	for (size_t i = 0; i < count; i++)
		if (add_entry(&acl, ACL_USER, &uids[i], rights) < 0)
			return -1;
	if (present && acl_cmp(present, acl) == 0)
		return 0;
	return acl_set_file(path_of_fd(fd).text, ACL_TYPE_ACCESS, acl);
}

ssize_t acl_list(int fd, uid_t **uids)
{
	AUTO_ACL acl_t acl = read_list(fd);
	ssize_t count = 0;
	acl_entry_t entry;
	acl_tag_t tag;

	if (!acl)
		return errno == EOPNOTSUPP ? 0 : -1;
	*uids = calloc((size_t)acl_entries(acl), sizeof(**uids));
	if (!*uids)
		return -1;
	for (int at = ACL_FIRST_ENTRY; acl_get_entry(acl, at, &entry) > 0; at = ACL_NEXT_ENTRY) {
		uid_t *uid;

		if (acl_get_tag_type(entry, &tag) < 0 || tag != ACL_USER)
			continue;
		if (!(uid = acl_get_qualifier(entry)))
			return -1;
		(*uids)[count++] = *uid;
		acl_free(uid);
	}
	return count;
}

int acl_copy(int from, int to)
{
	AUTO_ACL acl_t acl = read_list(from);

	if (acl && acl_set_file(path_of_fd(to).text, ACL_TYPE_ACCESS, acl) == 0)
		return 0;
	/* Where `to` can hold no list, there is nothing to lose unless `from` has one. */
	return errno == EOPNOTSUPP && (!acl || acl_equiv_mode(acl, NULL) == 0) ? 0 : -1;
}

bool acl_writers_may_read(int fd)
{
	AUTO_ACL acl_t acl = read_list(fd);
	acl_permset_t permissions;
	acl_entry_t entry;

	if (!acl)
		return errno == EOPNOTSUPP;
	if (acl_equiv_mode(acl, NULL) == 0)
		return true;
	for (int at = ACL_FIRST_ENTRY; acl_get_entry(acl, at, &entry) > 0; at = ACL_NEXT_ENTRY)
		if (acl_get_permset(entry, &permissions) < 0 ||
		    (acl_get_perm(permissions, ACL_WRITE) && !acl_get_perm(permissions, ACL_READ)))
			return false;
	return true;
}
