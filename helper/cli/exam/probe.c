/* Trying files as an account would, from inside its real file walls. */
#include "cli/exam/probe.h"

#include <fcntl.h>
#include <fts.h>

#include "cli/query/query.h"
#include "lib/base/array.h"
#include "lib/base/identity.h"

struct findings {
	const struct spec *spec;
	const struct probe_list *list;
	bool confined;
	bool opens[PROBE_MAX_PATHS + 1];
};

void probe_list_free(struct probe_list *list)
{
	strings_free(list->paths, list->count);
}

int probe_list_add(struct probe_list *list, const char *top, struct error *err)
{
	FTS *tree = fts_open((char *[]){ (char *)top, NULL },
			     FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR, NULL);
	const FTSENT *entry;
	int result = 0;

	if (!tree)
		return fail_errno(err, "cannot list %s", top);
	while (result == 0 && (entry = fts_read(tree))) {
		errno = entry->fts_errno;
		if (entry->fts_errno)
			result = fail_errno(err, "cannot read %s", entry->fts_path);
		else if (entry->fts_info == FTS_F && list->count == PROBE_MAX_PATHS)
			result = fail(err, "with %s there are more than %d files to try", top,
				      PROBE_MAX_PATHS);
		else if (entry->fts_info == FTS_F)
			result = strings_add(&list->paths, &list->count, entry->fts_path, err);
	}
	(void)fts_close(tree);
	return result;
}

static int try_paths(void *data, struct error *err)
{
	struct findings *findings = data;
	const struct probe_list *list = findings->list;
	const char *workdir = spec_value(findings->spec, SET_WORKDIR)->text;
	const struct rights account = account_rights(&findings->spec->account);

	if (identity_become(&account) < 0)
		return fail_errno(err, "cannot become the account");
	for (size_t i = 0; i < list->count; i++) {
		AUTO_CLOSE int fd = open(list->paths[i], O_RDONLY | O_NONBLOCK | O_CLOEXEC);

		findings->opens[i] = fd >= 0;
	}
	/* The process is about to end, which closes this descriptor. */
	findings->opens[list->count] = findings->confined && workdir &&
				       open(workdir, O_RDONLY | O_DIRECTORY | O_CLOEXEC) >= 0 &&
				       access(workdir, W_OK) == 0;
	return 0;
}

bool *probe_paths(const struct spec *spec, bool confined, const struct probe_list *list,
		  struct error *err)
{
	struct findings findings = { spec, list, .confined = confined };
	bool *opens;

	if (trial_run(spec, confined ? TRIAL_FILE_WALLS : TRIAL_NO_WALLS, try_paths, &findings,
		      sizeof(findings), err) < 0)
		return NULL;
	opens = malloc(sizeof(findings.opens));
	if (opens)
		return memcpy(opens, findings.opens, sizeof(findings.opens));
	(void)fail_memory(err);
	return NULL;
}
