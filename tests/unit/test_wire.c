/* Named fields: what one release makes of another's messages, and of damaged ones. */
#include "policy_fixture.h"

#include "lib/wire/protocol.h"

struct earlier {
	int32_t number;
	char text[8];
};

struct later {
	int32_t number;
	char text[8];
	int64_t limit;
	bool wall;
};

static const struct field earlier_fields[] = {
	{ FIELD(earlier, number, FIELD_SIGNED) },
	{ FIELD(earlier, text, FIELD_TEXT) },
	{ NULL },
};

static const struct field later_fields[] = {
	{ FIELD(later, limit, FIELD_SIGNED), .initial = SETTING_OFF },
	{ FIELD(later, wall, FIELD_BOOLEAN), .essential = true },
	{ FIELD(later, text, FIELD_TEXT) },
	{ FIELD(later, number, FIELD_SIGNED) },
	{ NULL },
};

static int pass(const struct field *writer, const void *sent, const struct field *reader, void *got,
		enum fields_reading reading, struct error *err)
{
	struct message message = { 0 };
	int result;

	assert_int_equal(fields_encode(writer, sent, &message), 0);
	result = fields_decode(reader, &message, got, reading, err);
	free(message.data);
	return result;
}

static void a_newer_reader_fills_in_defaults(void **state)
{
	struct later got = { .limit = 7, .wall = true };
	struct error err;

	(void)state;
	assert_int_equal(pass(earlier_fields, &(struct earlier){ -3, "seven.." }, later_fields,
			      &got, FIELDS_TO_OBEY, &err),
			 0);
	assert_true(got.number == -3 && got.limit == SETTING_OFF && !got.wall);
	assert_string_equal(got.text, "seven..");
}

static void an_older_reader_skips_all_but_the_essential(void **state)
{
	struct later sent = { 5, "x", 0, false };
	struct earlier got;
	struct error err;

	(void)state;
	assert_int_equal(pass(later_fields, &sent, earlier_fields, &got, FIELDS_TO_OBEY, &err), 0);
	assert_int_equal(got.number, 5);
	sent.wall = true;
	assert_int_equal(pass(later_fields, &sent, earlier_fields, &got, FIELDS_TO_OBEY, &err), -1);
	assert_int_equal(err.errnum, EOPNOTSUPP);
	assert_string_equal(err.text, "wall");
	assert_int_equal(pass(later_fields, &sent, earlier_fields, &got, FIELDS_TO_SHOW, &err), 0);
}

static void a_value_that_does_not_fit_is_refused(void **state)
{
	struct wide {
		int64_t number;
		char text[16];
	} sent[] = { { (int64_t)1 << 31, "" }, { 0, "eight..." } };
	const struct field wide_fields[] = { { FIELD(wide, number, FIELD_SIGNED) },
					     { FIELD(wide, text, FIELD_TEXT) },
					     { NULL } };
	struct earlier got;
	struct error err;

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(sent); i++) {
		assert_int_equal(
			pass(wide_fields, &sent[i], earlier_fields, &got, FIELDS_TO_SHOW, &err),
			-1);
		assert_int_equal(err.errnum, EPROTO);
	}
}

static void fill_report(struct report *report)
{
	AUTO_SPEC struct spec spec;

	fixture_confine("max_memory = \"1G\"; on_exec = ({ program = \"/bin/x\"; max_cpu = 3; });",
			&spec);
	memset(report, 0, sizeof(*report));
	terms_from_spec(&report->terms, &spec);
	terms_wall_digests(&report->digests, &spec);
	report->listed_count = REPORT_MAX_PROCESSES;
	for (int i = 0; i < REPORT_MAX_PROCESSES; i++)
		report->listed[i] = (struct report_process){ .pid = i + 1,
							     .login = 1,
							     .stale = 1,
							     .command = "fifteen letters",
							     .memory = i,
							     .cpu = 1 };
}

static void the_largest_report_arrives_whole(void **state)
{
	const struct field *fields = messages_fields(WIRE_REPORT);
	static struct report sent, got;
	AUTO_CLOSE int ours = -1, theirs = -1;
	struct error err;

	(void)state;
	fill_report(&sent);
	assert_int_equal(message_pair(&ours, &theirs), 0);
	assert_int_equal(messages_send(theirs, WIRE_REPORT, &sent, 0), 0);
	assert_int_equal(
		fields_expect(ours, WIRE_REPORT, fields, &got, FIELDS_TO_SHOW, "", 0, &err), 0);
	assert_memory_equal(&got.terms, &sent.terms, sizeof(sent.terms));
	assert_memory_equal(&got.digests, &sent.digests, sizeof(sent.digests));
	assert_int_equal(got.listed_count, REPORT_MAX_PROCESSES);
	assert_int_equal(got.listed[REPORT_MAX_PROCESSES - 1].pid, REPORT_MAX_PROCESSES);
}

static void damage_never_carries_a_list_or_a_text_past_its_room(void **state)
{
	const struct field *fields = messages_fields(WIRE_REPORT);
	struct message whole = { 0 };
	static struct report sent, got;
	size_t accepted = 0;

	(void)state;
	fill_report(&sent);
	sent.listed_count = 3;
	assert_int_equal(fields_encode(fields, &sent, &whole), 0);
	for (int round = 0; round < 20000; round++) {
		struct message damaged = whole;
		AUTO_FREE char *bytes = NULL;
		struct error err;

		damaged.size = fixture_random(4) ? whole.size : 1 + fixture_random(whole.size);
		damaged.data = bytes = memcpy(malloc(damaged.size), whole.data, damaged.size);
		for (uint64_t hits = fixture_random(4); hits > 0; hits--)
			bytes[fixture_random(damaged.size)] = (char)fixture_random(256);
		if (fields_decode(fields, &damaged, &got, FIELDS_TO_SHOW, &err) < 0)
			continue;
		accepted++;
		assert_in_range(got.listed_count, 0, 3);
		assert_in_range(got.terms.on_exec_count, 0, 1);
		for (size_t i = 0; i < got.listed_count; i++)
			assert_non_null(
				memchr(got.listed[i].command, 0, sizeof(got.listed[i].command)));
	}
	assert_in_range(accepted, 1000, 19000);
	free(whole.data);
}

static void descriptors_keep_their_places_and_must_all_come(void **state)
{
	const struct field *fields = messages_fields(WIRE_WELCOME);
	struct welcome sent = { 0 }, got;
	struct message message = { 0 };
	struct error err;

	(void)state;
	memset(sent.shared.fds, -1, sizeof(sent.shared.fds));
	sent.shared.fds[1] = 70;
	sent.shared.fds[SHARED_MAX_FDS - 1] = 71;
	assert_int_equal(fields_encode(fields, &sent, &message), 0);
	message.fd_count--;
	assert_int_equal(fields_decode(fields, &message, &got, FIELDS_TO_OBEY, &err), -1);
	assert_int_equal(got.shared.fds[1], -1);
	message.fd_count++;
	assert_int_equal(fields_decode(fields, &message, &got, FIELDS_TO_OBEY, &err), 0);
	assert_memory_equal(got.shared.fds, sent.shared.fds, sizeof(sent.shared.fds));
	free(message.data);
}

/* What these names mean is fixed: a running supervisor may be of any release. */
static void durations_go_as_seconds_with_their_milliseconds_beside(void **state)
{
	struct times {
		int64_t timeout, stop_grace, idle_timeout;
	};
	struct plain {
		struct times of, exact;
	} plain;
	static const struct field times_fields[] = {
		{ FIELD(times, timeout, FIELD_SIGNED) },
		{ FIELD(times, stop_grace, FIELD_SIGNED) },
		{ FIELD(times, idle_timeout, FIELD_SIGNED) },
		{ NULL },
	};
	static const struct field of_first[] = {
		{ FIELD(plain, of, FIELD_RECORD), .fields = times_fields },
		{ FIELD(plain, exact, FIELD_RECORD), .fields = times_fields },
		{ NULL },
	};
	AUTO_SPEC struct spec spec;
	struct terms terms, got;
	struct error err;

	(void)state;
	fixture_confine("timeout = \"1.5s\"; stop_grace = \"9.5s\"; idle_timeout = \"1h\";", &spec);
	terms_from_spec(&terms, &spec);
	assert_int_equal(pass(terms_fields, &terms, of_first, &plain, FIELDS_TO_OBEY, &err), 0);
	/* stop_grace rounds up to its default, which is not sent. */
	assert_memory_equal(&plain, (&(struct plain){ { 2, 0, 3600 }, { 1500, 9500, 0 } }),
			    sizeof(plain));
	assert_int_equal(pass(of_first, &plain, terms_fields, &got, FIELDS_TO_OBEY, &err), 0);
	assert_memory_equal(got.of, terms.of, sizeof(terms.of));
	assert_int_equal(pass(terms_fields, &terms, terms_fields, &got, FIELDS_TO_OBEY, &err), 0);
	assert_memory_equal(got.of, terms.of, sizeof(terms.of));
	plain.of.idle_timeout = INT64_MAX;
	assert_int_equal(pass(of_first, &plain, terms_fields, &got, FIELDS_TO_OBEY, &err), 0);
	assert_int_equal(terms_check(&got, &err), -1);
	assert_contains(err.text, "out of range");
	plain.exact.timeout = INT64_MAX;
	assert_int_equal(pass(of_first, &plain, terms_fields, &got, FIELDS_TO_OBEY, &err), -1);
	assert_int_equal(err.errnum, EPROTO);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		policy_test(durations_go_as_seconds_with_their_milliseconds_beside),
		policy_test(a_newer_reader_fills_in_defaults),
		policy_test(an_older_reader_skips_all_but_the_essential),
		policy_test(a_value_that_does_not_fit_is_refused),
		policy_test(the_largest_report_arrives_whole),
		policy_test(damage_never_carries_a_list_or_a_text_past_its_room),
		policy_test(descriptors_keep_their_places_and_must_all_come),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
