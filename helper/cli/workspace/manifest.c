/* The list of what an export has collected, and of those who never came. */
#include "cli/workspace/manifest.h"

#include <fcntl.h>
#include <nettle/base16.h>
#include <nettle/sha2.h>
#include <nettle/version.h>
#include <search.h>
#include <string.h>

#include "cli/workspace/transfer.h"
#include "lib/base/draft.h"
#include "lib/base/log.h"
#include "lib/base/path.h"

/* Holes cost a user nothing and us the time to hash them, so each account gets this many bytes. */
#define MAX_HOLES GIB
#define DRAFT ".sandlock-manifest"
#define HASH_SIZE (BASE16_ENCODE_LENGTH(SHA256_DIGEST_SIZE) + 1)

int manifest_open(struct manifest *manifest, const char *path, struct error *err)
{
	const char *name = basename(path);
	AUTO_FREE char *folder = strndup(path, (size_t)(name - path));
	struct stat status;

	*manifest = (struct manifest){ .path = path };
	manifest->folder = folder ? own_folder_open(*folder ? folder : ".", NULL, err)
				  : fail(err, "out of memory");
	if (manifest->folder < 0)
		return -1;
	if (!*name || (fstatat(manifest->folder, name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
		       S_ISDIR(status.st_mode))) {
		fd_close(&manifest->folder);
		return fail(err, "--manifest takes a file, and %s is a folder", path);
	}
	manifest->accounts = json_object_new_array();
	manifest->absent = json_object_new_array();
	return 0;
}

void manifest_add_absent(struct manifest *manifest, const char *account)
{
	json_object_array_add(manifest->absent, cli_json_text(account));
}

void manifest_add_account(struct manifest *manifest, const char *account)
{
	json_object *entry = json_object_new_object();

	manifest->holes_left = MAX_HOLES;
	tdestroy(take_ptr(manifest->hashes), free);
	cli_add_text(entry, "user", account);
	json_object_object_add(entry, "files", manifest->files = json_object_new_array());
	json_object_object_add(entry, "deleted", manifest->deleted = json_object_new_array());
	json_object_object_add(entry, "closed", manifest->closed = json_object_new_array());
	json_object_array_add(manifest->accounts, entry);
}

void manifest_add_closed(struct manifest *manifest, const char *path)
{
	json_object_array_add(manifest->closed, cli_json_text(path));
}

/* Of a link, the target's path is hashed. */
static int add_contents(struct sha256_ctx *sum, int copy, bool is_link)
{
	AUTO_CLOSE int file = is_link ? -1 : open(path_of_fd(copy).text, O_RDONLY | O_CLOEXEC);
	char bytes[16 * PATH_MAX];
	ssize_t length;

	if (!is_link && file < 0)
		return -1;
	do {
		length = is_link ? readlinkat(copy, "", bytes, sizeof(bytes))
				 : TEMP_FAILURE_RETRY(read(file, bytes, sizeof(bytes)));
		if (length < 0)
			return -1;
		sha256_update(sum, (size_t)length, (const uint8_t *)bytes);
	} while (length > 0 && !is_link);
	return 0;
}

/* Leaves `hash` empty for a file that is mostly holes. */
static int hash_copy(struct manifest *manifest, int copy, const struct stat *status,
		     char hash[HASH_SIZE])
{
	bool is_link = S_ISLNK(status->st_mode);
	int64_t holes = is_link ? 0 : MAX(status->st_size - status->st_blocks * S_BLKSIZE, 0);
	uint8_t digest[SHA256_DIGEST_SIZE];
	struct sha256_ctx sum;

	if (holes > manifest->holes_left)
		return 0;
	manifest->holes_left -= holes;
	sha256_init(&sum);
	if (add_contents(&sum, copy, is_link) < 0)
		return -1;
#if NETTLE_VERSION_MAJOR < 4
	sha256_digest(&sum, sizeof(digest), digest);
#else
	sha256_digest(&sum, digest);
#endif
	base16_encode_update(hash, sizeof(digest), digest);
	hash[HASH_SIZE - 1] = '\0';
	return 0;
}

struct hashed {
	ino_t copy;
	char hash[HASH_SIZE];
};

static int compare_hashed(const void *one, const void *other)
{
	const struct hashed *a = one, *b = other;

	return (a->copy > b->copy) - (a->copy < b->copy);
}

/* A user can make any number of hard links to a large file, so each file is hashed once. */
static int hash_once(struct manifest *manifest, int copy, const struct stat *status,
		     char hash[HASH_SIZE])
{
	struct hashed **known = tfind(&(struct hashed){ .copy = status->st_ino }, &manifest->hashes,
				      compare_hashed);
	struct hashed *file;

	if (known) {
		memcpy(hash, (*known)->hash, sizeof((*known)->hash));
		return 0;
	}
	if (hash_copy(manifest, copy, status, hash) < 0 || !(file = malloc(sizeof(*file))))
		return -1;
	file->copy = status->st_ino;
	memcpy(file->hash, hash, sizeof(file->hash));
	if (tsearch(file, &manifest->hashes, compare_hashed))
		return 0;
	free(file);
	return -1;
}

static int add_file(struct manifest *manifest, const struct change *change, int top)
{
	AUTO_CLOSE int copy =
		path_open(top, change->path, O_PATH | O_NOFOLLOW, RESOLVE_NO_SYMLINKS);
	char hash[HASH_SIZE] = "";
	json_object *entry;
	struct stat status;

	if (copy < 0 || fstat(copy, &status) < 0 ||
	    (change->status.st_nlink > 1 ? hash_once : hash_copy)(manifest, copy, &status, hash) <
		    0)
		return -1;
	if (!hash[0])
		log_stderr("%.200s is copied, but has no hash: it is mostly holes", change->path);
	entry = json_object_new_object();
	cli_add_text(entry, "path", change->path);
	json_object_object_add(entry, "sha256", hash[0] ? cli_json_text(hash) : NULL);
	json_object_object_add(entry, "size", json_object_new_int64(status.st_size));
	json_object_object_add(entry, "modified", json_object_new_int64(change->status.st_mtime));
	if (S_ISLNK(status.st_mode))
		cli_add_bool(entry, "link", true);
	return json_object_array_add(manifest->files, entry);
}

int manifest_add_change(struct manifest *manifest, const struct change *change, int top)
{
	if (change->kind == CHANGE_DELETED)
		return json_object_array_add(manifest->deleted, cli_json_text(change->path));
	return S_ISREG(change->status.st_mode) || S_ISLNK(change->status.st_mode)
		       ? add_file(manifest, change, top)
		       : 0;
}

static int save(const struct manifest *manifest, json_object *whole)
{
	const char *text = json_object_to_json_string_ext(
		whole, JSON_C_TO_STRING_PRETTY | JSON_C_TO_STRING_NOSLASHESCAPE);
	AUTO_DRAFT struct draft draft = { 0 };

	if (!text || draft_open(&draft, manifest->folder, DRAFT, 0600) < 0 ||
	    dprintf(draft.fd, "%s\n", text) < 0)
		return -1;
	return draft_commit(&draft, basename(manifest->path), DRAFT_SYNCED);
}

int manifest_close(struct manifest *manifest, struct error *err)
{
	json_object *whole = json_object_new_object();
	int result;

	json_object_object_add(whole, "accounts", manifest->accounts);
	json_object_object_add(whole, "absent", manifest->absent);
	result = save(manifest, whole) < 0 ? fail_errno(err, "cannot write %s", manifest->path) : 0;
	json_object_put(whole);
	tdestroy(take_ptr(manifest->hashes), free);
	fd_close(&manifest->folder);
	return result;
}
