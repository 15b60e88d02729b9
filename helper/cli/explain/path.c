/* sandlock explain USER --path P: whether a login could read, write and run it, and why. */
#include <fcntl.h>

#include "cli/explain/explain.h"
#include "cli/query/query.h"
#include "lib/base/path.h"
#include "lib/base/rights.h"
#include "lib/sandbox/tag.h"
#include "lib/spec/allow.h"

enum {
	READ,
	WRITE,
	EXECUTE,
	ACCESS_COUNT
};

static const struct {
	const char *name;
	uint64_t of_file, of_folder;
	int mode;
} accesses[ACCESS_COUNT] = {
	[READ] = { "read", FS_READ_FILE, FS_READ_DIR, R_OK },
	[WRITE] = { "write", FS_WRITE_FILE, FS_WRITE_FILE, W_OK },
	[EXECUTE] = { "execute", FS_EXECUTE, FS_EXECUTE, X_OK },
};

enum decider {
	BY_WALLS,
	BY_MODE,
	BY_HIDING
};

struct answer {
	struct decision decision;
	enum decider decider;
	const char *opener; /* a name of `allow` that would open it, or NULL */
	bool allowed;
};

struct question {
	const struct spec *spec;
	char path[PATH_MAX], real[PATH_MAX];
	bool confined, exists, folder;
	bool judges_modes; /* the caller has the account's rights, or can borrow them */
	struct answer answers[ACCESS_COUNT];
};

/* A file that is yet to be made gets what its nearest folder gives. */
static bool mode_allows(const struct question *q, int mode)
{
	return faccessat(AT_FDCWD, q->path, mode, AT_EACCESS) == 0 ||
	       (errno == ENOENT &&
		nearest_folder_allows(q->real, mode == W_OK ? W_OK | X_OK : X_OK));
}

static enum decider decide(const struct question *q, const struct decision *decision, int mode)
{
	struct tag tag;
	bool inside = tag_get(0, &tag);

	if (!decision->allowed)
		return BY_WALLS;
	if (decision->own && !inside)
		return q->exists ? BY_HIDING : BY_WALLS;
	/* In a workspace the account can change all that it can read. */
	if (decision->setting == SET_WORKDIR && mode == W_OK)
		mode = R_OK;
	return !q->judges_modes || mode_allows(q, mode) ? BY_WALLS : BY_MODE;
}

static int answer_all(void *question, struct error *err)
{
	struct question *q = question;
	const struct rights user = account_rights(&q->spec->account);
	struct survey *survey = NULL;
	enum allow_id row;
	struct stat status;

	if (q->confined && !(survey = survey_open(q->spec, err)))
		return -1;
	q->exists = stat(q->path, &status) == 0;
	q->folder = q->exists && S_ISDIR(status.st_mode);
	q->judges_modes = geteuid() == 0 || geteuid() == user.uid;
	path_resolve(q->path, q->real);
	for (size_t i = 0; i < ACCESS_COUNT; i++) {
		uint64_t rights = q->folder ? accesses[i].of_folder : accesses[i].of_file;

		q->answers[i].decision = survey ? survey_ask(survey, q->path, rights)
						: decision_by(q->spec, true, SET_COUNT, SIZE_MAX);
	}
	survey_free(survey);
	row = allow_find_path(q->real);
	if (row != ALLOW_COUNT && !spec_allows(q->spec, row) &&
	    !q->answers[READ].decision.allowed &&
	    q->answers[READ].decision.setting == SET_FS_READABLE)
		q->answers[READ].opener = allow_table[row].name;
	if (rights_borrow(&user) < 0)
		return fail_errno(err, "cannot take the rights of %s", q->spec->account.name);
	for (size_t i = 0; i < ACCESS_COUNT; i++) {
		struct answer *answer = &q->answers[i];

		answer->decider = decide(q, &answer->decision, accesses[i].mode);
		answer->allowed = answer->decision.allowed && answer->decider == BY_WALLS;
	}
	return rights_return(&user) < 0 ? fail_errno(err, "cannot take root's rights back") : 0;
}

static void describe(char *out, size_t size, const struct answer *answer)
{
	const struct decision *decision = &answer->decision;
	const char *name = decision->setting < SET_COUNT ? setting_name(decision->setting) : NULL;

	if (answer->decider == BY_MODE)
		text_format(out, size, "no wall denies it, but the file system's permissions do");
	else if (answer->opener)
		text_format(out, size, "allow lacks \"%s\"", answer->opener);
	else if (!name && decision->own)
		text_format(out, size,
			    "the sandbox has message queues of its own, unless allow has host_ipc");
	else if (!name)
		text_format(out, size, "no setting denies it");
	else if (decision->setting == SET_ALLOW && decision->allowed && !decision->entry)
		text_format(out, size, "allow has host_ipc, which shares the host's");
	else if (decision->setting == SET_ALLOW && !decision->allowed)
		text_format(out, size,
			    "the mail server reads it, and allow lacks \"mail_forwarding\"");
	else if (decision->setting == SET_FS_NOEXEC)
		text_format(out, size, "%s lets nothing run from there", name);
	else if (!decision->allowed &&
		 (decision->setting == SET_ROOT || decision->setting == SET_BINDS))
		text_format(out, size, "%s shows it read-only", name);
	else if (answer->decider == BY_HIDING)
		text_format(out, size, "hidden by a folder of the sandbox's own, from %s", name);
	else if (decision->own)
		text_format(out, size, "in a folder of the sandbox's own, from %s", name);
	else if (decision->entry)
		text_format(out, size, "%s has %s", name, decision->entry);
	else
		text_format(out, size, decision->allowed ? "%s has it" : "%s does not have it",
			    name);
}

static const char *source_of(const struct answer *answer)
{
	if (answer->decision.setting == SET_COUNT)
		return NULL;
	return answer->decision.source ? answer->decision.source : "default";
}

static void add_json(const struct question *q, json_object *into)
{
	const struct answer *answers = q->answers;
	json_object *reasons = json_object_new_object();
	char reason[2 * PATH_MAX];

	cli_add_text(into, "path", q->real);
	for (size_t i = 0; i < ACCESS_COUNT; i++) {
		enum setting_id id = answers[i].decision.setting;
		json_object *entry = json_object_new_object();

		describe(reason, sizeof(reason), &answers[i]);
		cli_add_bool(into, accesses[i].name, answers[i].allowed);
		cli_add_text(entry, "setting", id < SET_COUNT ? setting_name(id) : NULL);
		cli_add_text(entry, "source", source_of(&answers[i]));
		cli_add_text(entry, "reason", reason);
		json_object_object_add(reasons, accesses[i].name, entry);
	}
	/* The line that gives the most, or else the one that closes it. */
	cli_add_text(into, "source",
		     source_of(&answers[answers[WRITE].decision.allowed ? WRITE : READ]));
	json_object_object_add(into, "reasons", reasons);
}

static void print_text(const struct question *q)
{
	char text[2 * PATH_MAX], shown[4 * PATH_MAX];

	text_format(text, sizeof(text), "%s, for %s:", q->real, q->spec->account.name);
	puts(text_escape(shown, sizeof(shown), text));
	for (size_t i = 0; i < ACCESS_COUNT; i++) {
		const struct answer *answer = &q->answers[i];
		const char *source = answer->decider == BY_MODE ? NULL : source_of(answer);

		describe(text, sizeof(text), answer);
		printf("  %-8s %-8s %s", accesses[i].name, answer->allowed ? "allowed" : "denied",
		       text_escape(shown, sizeof(shown), text));
		if (source)
			printf(" (%s)", text_escape(shown, sizeof(shown), source));
		putchar('\n');
	}
	if (!q->judges_modes)
		puts("File modes are left out: only root and the account itself can judge those.");
}

static int make_absolute(struct question *q, const char *path, struct error *err)
{
	bool in_home = path[0] == '~' && (!path[1] || path[1] == '/');
	char cwd[PATH_MAX] = "";

	if (!path[0])
		return fail(err, "--path needs a path");
	if (path[0] != '/' && !in_home && !getcwd(cwd, sizeof(cwd)))
		return fail_errno(err, "cannot tell the working directory");
	if (!text_format(q->path, sizeof(q->path), "%s%s%s", in_home ? q->spec->account.home : cwd,
			 cwd[0] ? "/" : "", path + in_home))
		return fail(err, "the path is longer than %d bytes", PATH_MAX - 1);
	return 0;
}

int explain_path(const struct explanation *e, const char *path, json_object *into,
		 struct error *err)
{
	const struct spec *spec = &e->spec;
	struct question q = { .spec = spec, .confined = e->confined };
	/* From inside its own sandbox, the account sees those mounts already. */
	bool mounts = e->confined && trial_needs_mounts(spec) &&
		      !(getuid() == spec->account.uid && tag_get(0, &(struct tag){ 0 }));

	if (make_absolute(&q, path, err) < 0 ||
	    (mounts ? trial_run(spec, TRIAL_MOUNTS, answer_all, &q, sizeof(q), err)
		    : answer_all(&q, err)) < 0)
		return -1;
	if (into)
		add_json(&q, into);
	else
		print_text(&q);
	return 0;
}
