/* A stored baseline is its version, and then its files in order, in the host's byte order. */
#include "lib/state/workspace/baseline.h"

#include <fcntl.h>

#include "lib/base/array.h"
#include "lib/base/clock.h"
#include "lib/base/draft.h"
#include "lib/base/fd.h"

#define VERSION "files 1"

void baseline_free(struct baseline *baseline)
{
	free(baseline->files);
}

static int compare(const void *one, const void *other)
{
	const struct baseline_file *a = one, *b = other;

	return (a->path > b->path) - (a->path < b->path);
}

static const struct baseline_file *find(const struct baseline *baseline, uint64_t path)
{
	const struct baseline_file key = { .path = path };

	return baseline->count
		       ? bsearch(&key, baseline->files, baseline->count, sizeof(key), compare)
		       : NULL;
}

static struct baseline_file describe(uint64_t path, const struct stat *status)
{
	return (struct baseline_file){ path, tree_hash_file(path, status),
				       clock_of(status->st_ctim), (int64_t)status->st_nlink };
}

const struct baseline_file *baseline_find(const struct baseline *baseline, const char *path)
{
	return find(baseline, tree_hash_path(path));
}

bool baseline_matches(const struct baseline *baseline, const char *path, const struct stat *status,
		      bool relinked)
{
	const struct baseline_file now = describe(tree_hash_path(path), status);
	const struct baseline_file *then = find(baseline, now.path);

	return then && then->identity == now.identity &&
	       (then->changed == now.changed || (relinked && now.links < then->links));
}

static bool add(struct baseline *baseline, struct baseline_file file)
{
	if (!ARRAY_GROW(baseline->files, baseline->count))
		return false;
	baseline->files[baseline->count++] = file;
	return true;
}

int baseline_read(struct baseline *baseline, int store)
{
	AUTO_FCLOSE FILE *in = fd_open_stream(store, BASELINE);
	char version[sizeof(VERSION)];
	struct baseline_file file;

	if (!in)
		return errno == ENOENT ? 0 : -1;
	if (fread(version, sizeof(version), 1, in) != 1 ||
	    memcmp(version, VERSION, sizeof(version)) != 0)
		return ferror(in) ? -1 : 0;
	while (fread(&file, sizeof(file), 1, in) == 1)
		if (!add(baseline, file))
			return -1;
	return ferror(in) ? -1 : 1;
}

/* No login waits for the disk: what a power cut takes from the file can only add conflicts. */
static int save(struct baseline *baseline, int store)
{
	AUTO_DRAFT struct draft draft = { 0 };

	if (baseline->count)
		qsort(baseline->files, baseline->count, sizeof(*baseline->files), compare);
	if (draft_open(&draft, store, BASELINE ".new", 0600) < 0 ||
	    fd_write_all(draft.fd, VERSION, sizeof(VERSION)) < 0 ||
	    fd_write_all(draft.fd, baseline->files, baseline->count * sizeof(*baseline->files)) < 0)
		return -1;
	return draft_commit(&draft, BASELINE, DRAFT_CACHED);
}

struct scan {
	struct baseline *baseline;
	size_t known; /* how many of its files were read, and are in order */
	bool later, failed;
};

static void note(uint64_t path, const struct stat *status, void *context)
{
	struct scan *scan = context;
	const struct baseline known = { scan->baseline->files, scan->known };

	if (!S_ISDIR(status->st_mode) && !find(&known, path))
		scan->failed |=
			!add(scan->baseline, scan->later ? (struct baseline_file){ .path = path }
							 : describe(path, status));
}

static int update(struct baseline *baseline, int store, int folder, const struct rights *user,
		  bool later)
{
	struct scan scan = { baseline, baseline->count, later, false };
	int errnum;

	if (!user || rights_borrow(user) == 0) {
		(void)tree_walk(folder, ".", note, &scan);
		errnum = scan.failed ? ENOMEM : 0;
	} else {
		errnum = errno;
	}
	if (user && rights_return(user) < 0)
		abort();
	errno = errnum;
	if (errnum)
		return -1;
	return later && baseline->count == scan.known ? 0 : save(baseline, store);
}

int baseline_take(int store, int folder, const struct rights *user)
{
	AUTO_BASELINE struct baseline baseline = { 0 };

	return update(&baseline, store, folder, user, false);
}

int baseline_extend(int store, int folder, const struct rights *user)
{
	AUTO_BASELINE struct baseline baseline = { 0 };
	int found = baseline_read(&baseline, store);

	return found <= 0 ? found : update(&baseline, store, folder, user, true);
}
