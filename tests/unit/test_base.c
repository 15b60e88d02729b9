/* The base library: text that stays text, and messages between our programs. */
#include "policy_fixture.h"

#include <fcntl.h>
#include <sys/socket.h>

#include "lib/base/clock.h"
#include "lib/base/message.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

#define assert_fails(call, errnum) assert_int_equal((call) < 0 ? errno : 0, errnum)

static void escaping_leaves_only_harmless_text(void **state)
{
	static const char *const cases[][2] = {
		{ "na\u00efve \u65e5\u672c", "na\u00efve \u65e5\u672c" },
		{ "a\033[2J\n", "a\\x1b[2J\\x0a" },
		{ "a\\xff\xff", "a\\x5cxff\\xff" },
		{ "LAB\\xavier\\", "LAB\\xavier\\" },
		{ "\xc2\x9b", "\\xc2\\x9b" },	       /* the one-character CSI */
		{ "\xe2\x80\xa8", "\\xe2\\x80\\xa8" }, /* a line separator */
		{ "\xc0\xaf", "\\xc0\\xaf" },	       /* overlong */
		{ "\xe2\x80", "\\xe2\\x80" },	       /* cut short */
	};
	char out[64];

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		assert_string_equal(text_escape(out, sizeof(out), cases[i][0]), cases[i][1]);
	assert_string_equal(text_quote(out, sizeof(out), "a\"b\\"), "\"a\\x22b\\x5c\"");
}

static void escaping_fits_any_buffer_and_settles(void **state)
{
	(void)state;
	for (int round = 0; round < 20000; round++) {
		size_t size = 1 + fixture_random(40);
		AUTO_FREE char *once = malloc(size);
		char text[16] = "", twice[256];

		for (size_t i = 0; i + 1 < sizeof(text); i++)
			text[i] = (char)fixture_random(256);
		assert_in_range(strlen(text_escape(once, size, text)), 0, size - 1);
		assert_string_equal(text_escape_record(twice, sizeof(twice), once), once);
	}
}

static void sizes_and_durations_are_short(void **state)
{
	(void)state;
	assert_string_equal(text_size(512).text, "512B");
	assert_string_equal(text_size(1536 * MIB).text, "1.5G");
	assert_string_equal(text_duration(0).text, "0s");
	assert_string_equal(text_duration(5400).text, "1h30m");
}

static void a_message_carries_data_and_descriptors(void **state)
{
	AUTO_CLOSE int one = -1, other = -1;
	char sent[] = "hello", received[16];
	struct message out = { 7, sent, sizeof(sent), .fds = { STDERR_FILENO }, .fd_count = 1 };
	struct message in = { .data = received, .size = sizeof(received) };

	(void)state;
	assert_int_equal(message_pair(&one, &other), 0);
	assert_int_equal(message_send(one, &out, 0), 0);
	assert_int_equal(message_receive(other, &in, 0), 0);
	assert_int_equal(in.type, 7);
	assert_string_equal(received, sent);
	assert_int_equal(in.fd_count, 1);
	assert_int_equal(fcntl(in.fds[0], F_GETFD), FD_CLOEXEC);
	message_close_fds(&in);
}

static void each_fault_of_a_peer_has_its_errno(void **state)
{
	AUTO_CLOSE int one = -1, other = -1;
	char room[4];
	struct message in = { .data = room, .size = sizeof(room) };

	(void)state;
	assert_int_equal(message_pair(&one, &other), 0);
	assert_fails(message_receive(other, &in, clock_now() + MSEC), ETIMEDOUT);
	assert_int_equal(send(one, "x", 1, 0), 1);
	assert_fails(message_receive(other, &in, 0), EPROTO);
	assert_int_equal(send(one, "xxxx", 4, 0), 4);
	assert_fails(message_receive(other, &in, 0), EPROTONOSUPPORT);
	assert_int_equal(send(one, (uint16_t[]){ 0, 1 }, 4, 0), 4);
	assert_fails(message_receive(other, &in, 0), EPROTONOSUPPORT);
	assert_int_equal(message_send_data(one, 1, "too long", 8, 0), 0);
	assert_fails(message_receive(other, &in, 0), EPROTO);
	fd_close(&one);
	assert_fails(message_receive(other, &in, 0), ECONNRESET);
}

static void a_walk_gives_each_name_and_its_canonical_path(void **state)
{
	static const char *const steps[][3] = {
		/* The name, its path, and its target if it is a link. */
		{ "a", "/a" }, { "near", "/a/near", "../b/" },
		{ "..", "/" }, { "b", "/b" },
		{ ".", "/b" }, { "far", "/b/far", "/c" },
		{ "c", "/c" }, { "top", "/c/top", "/" },
		{ ".", "/" },
	};
	struct path_walk walk;

	(void)state;
	path_walk_begin(&walk, "//a/near/./far/top/");
	for (size_t i = 0; i < ARRAY_SIZE(steps); i++) {
		assert_true(path_walk_next(&walk));
		assert_string_equal(walk.name, steps[i][0]);
		assert_string_equal(walk.real, steps[i][1]);
		assert_int_equal(walk.last, i + 2 >= ARRAY_SIZE(steps));
		if (steps[i][2])
			assert_int_equal(path_walk_follow(&walk, steps[i][2]), 0);
	}
	assert_false(path_walk_next(&walk));
}

static void a_walk_is_bounded_in_links_and_length(void **state)
{
	char name[PATH_MAX / 2 + 1] = "";
	struct path_walk walk;

	(void)state;
	path_walk_begin(&walk, "/loop");
	for (int i = 0; path_walk_next(&walk) && i < 40; i++)
		assert_int_equal(path_walk_follow(&walk, "loop"), 0);
	assert_fails(path_walk_follow(&walk, "loop"), ELOOP);

	memset(name, 'x', sizeof(name) - 1);
	path_walk_begin(&walk, name);
	assert_true(path_walk_next(&walk) && !walk.too_long);
	path_walk_begin(&walk, "/link/link");
	assert_true(path_walk_next(&walk));
	assert_int_equal(path_walk_follow(&walk, name), 0);
	assert_true(path_walk_next(&walk) && path_walk_next(&walk));
	assert_int_equal(path_walk_follow(&walk, name), 0);
	assert_true(path_walk_next(&walk) && walk.too_long);
	assert_string_equal(walk.name, name);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		policy_test(escaping_leaves_only_harmless_text),
		policy_test(escaping_fits_any_buffer_and_settles),
		policy_test(sizes_and_durations_are_short),
		policy_test(a_walk_gives_each_name_and_its_canonical_path),
		policy_test(a_walk_is_bounded_in_links_and_length),
		policy_test(a_message_carries_data_and_descriptors),
		policy_test(each_fault_of_a_peer_has_its_errno),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
