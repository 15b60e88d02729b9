/* Trying files as an account would, from inside its real file walls. */
#include "cli/exam/exam.h"

#include <fcntl.h>
#include <fts.h>

#include "cli/query/query.h"
#include "lib/base/array.h"
#include "lib/base/identity.h"
#include "lib/base/path.h"

static int add_files(struct string_set *list, const char *top, bool *refused, struct error *err)
{
	FTS *tree = fts_open((char *[]){ (char *)top, NULL },
			     FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR, NULL);
	const FTSENT *entry;
	int result = 0;

	if (!tree)
		return fail_errno(err, "cannot list %s", top);
	while (result == 0 && (entry = fts_read(tree))) {
		bool closed = path_is_refusal(entry->fts_errno);
		bool wanted = closed || entry->fts_info == FTS_F;

		*refused |= closed;
		errno = entry->fts_errno;
		if (entry->fts_errno && !closed)
			result = fail_errno(err, "cannot read %s", entry->fts_path);
		else if (wanted && list->count == PROBE_MAX_PATHS)
			result = fail(err, "with %s there are more than %d files to try", top,
				      PROBE_MAX_PATHS);
		else if (wanted)
			result = string_set_add(list, entry->fts_path, err);
	}
	(void)fts_close(tree);
	return result;
}

int probe_list_add(struct string_set *list, const char *top, const struct rights *user,
		   struct error *err)
{
	bool refused = false;

	if (add_files(list, top, &refused, err) < 0)
		return -1;
	if (!refused)
		return 0;
	return rights_end(user, rights_add(user) < 0
					? fail_errno(err, "cannot take the account's rights")
					: add_files(list, top, &refused, err));
}

static int try_paths(void *data, struct error *err)
{
	struct probe *probe = data;
	const struct string_set *list = probe->list;
	const char *workdir = spec_value(probe->spec, SET_WORKDIR)->text;
	const struct rights account = account_rights(&probe->spec->account);

	if (identity_become(&account) < 0)
		return fail_errno(err, "cannot become the account");
	for (size_t i = 0; i < list->count; i++) {
		AUTO_CLOSE int fd = open(list->items[i], O_RDONLY | O_NONBLOCK | O_CLOEXEC);

		probe->opens[i] = fd >= 0;
	}
	/* The process is about to end, which closes this descriptor. */
	probe->workdir_is_open = probe->confined && workdir &&
				 open(workdir, O_RDONLY | O_DIRECTORY | O_CLOEXEC) >= 0 &&
				 access(workdir, W_OK) == 0;
	return 0;
}

int probe_paths(struct probe *probe, struct error *err)
{
	return trial_run(probe->spec, probe->confined ? TRIAL_FILE_WALLS : TRIAL_NO_WALLS,
			 try_paths, probe, sizeof(*probe), err);
}
