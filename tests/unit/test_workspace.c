/* The store of workspaces, as far as it works without mounting anything. */
#include "policy_fixture.h"

#include <sys/stat.h>

#include "lib/base/text.h"
#include "lib/state/workspace/layer.h"

static char state_dir[PATH_MAX];
static struct error err;

static struct workspace create(const char *account, const char *run, const char *workdir)
{
	AUTO_LAYER struct layer layer = { .fd = -1 };
	AUTO_CLOSE int folder = -1;
	struct workspace ws;

	assert_non_null(getcwd(state_dir, sizeof(state_dir)));
	assert_int_equal(workspace_locate(&ws, state_dir, account, run, workdir, &err), 0);
	folder = record_create(&ws, 1000, &err);
	assert_true(folder >= 0);
	assert_int_equal(layer_provide(&layer, &ws, folder, SETTING_OFF, false, &err), 0);
	assert_int_equal(mkdirat(layer.fd, "upper", 0700), 0);
	return ws;
}

static void write_in(const struct workspace *ws, const char *name, const char *text)
{
	char path[2 * PATH_MAX];

	text_format(path, sizeof(path), "%s/%s", ws->path, name);
	fixture_write(path, text);
}

static size_t count_of(const char *account)
{
	struct workspace_list list;

	assert_int_equal(workspace_list(state_dir, account, &list, &err), 0);
	free(list.items);
	return list.count;
}

static void any_folder_name_comes_back_from_the_record(void **state)
{
	const char *odd = "/course/a\nworkdir=b\n";
	struct workspace ws = create("ann", "v1.2", odd);

	(void)state;
	assert_int_equal(workspace_locate(&ws, state_dir, "ann", "v1.2", odd, &err), 1);
	assert_string_equal(ws.workdir, odd);
	assert_string_equal(ws.run, "v1.2");
	assert_int_equal(ws.uid, 1000);
}

static void names_cannot_leave_the_store(void **state)
{
	struct workspace ws = create("ann", NULL, "/course");

	(void)state;
	assert_int_equal(workspace_locate(&ws, state_dir, "..", NULL, "/course", &err), -1);
	assert_int_equal(workspace_locate(&ws, state_dir, "ann", "a/b", "/course", &err), -1);
	assert_int_equal(workspace_remove(state_dir, "../workspaces/ann", NULL, &err), -1);
	assert_int_equal(count_of("ann"), 1);
}

static void removing_takes_one_sandbox_and_even_a_damaged_workspace(void **state)
{
	struct workspace damaged = create("ann", NULL, "/one");

	(void)state;
	create("ann", NULL, "/two");
	create("ann", "job", "/one");
	create("bob", NULL, "/one");
	assert_int_equal(count_of(NULL), 4);
	write_in(&damaged, "record", "format=1\n");
	assert_int_equal(count_of("ann"), 2);
	assert_int_equal(workspace_remove(state_dir, "ann", NULL, &err), 2);
	assert_int_equal(workspace_remove(state_dir, "ann", NULL, &err), 0);
	assert_int_equal(count_of("ann"), 1);
	assert_int_equal(count_of("bob"), 1);
}

static void changes_count_until_they_are_exported(void **state)
{
	struct workspace ws = create("ann", NULL, "/course");
	int64_t exported;
	int folder;

	(void)state;
	assert_int_equal(workspace_unexported(&ws, &err), 0);
	assert_int_equal(workspace_used(&ws, &err), 0);
	write_in(&ws, "data/upper/answer", "one");
	assert_int_equal(workspace_unexported(&ws, &err), 1);

	exported = layer_checkpoint(&ws, &err);
	folder = record_lock(&ws, &err);
	ws.exported = exported;
	assert_int_equal(record_write(&ws, folder, &err), 0);
	fd_close(&folder);
	assert_int_equal(workspace_unexported(&ws, &err), 0);
	write_in(&ws, "data/upper/answer", "two");
	assert_int_equal(workspace_unexported(&ws, &err), 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		policy_test(any_folder_name_comes_back_from_the_record),
		policy_test(names_cannot_leave_the_store),
		policy_test(removing_takes_one_sandbox_and_even_a_damaged_workspace),
		policy_test(changes_count_until_they_are_exported),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
