/* The contents of the virtual files, for machines larger than the one that runs the tests. */
#include "policy_fixture.h"

#include "lib/view/view.h"

#define assert_renders(expected, function, ...)                                                    \
	do {                                                                                       \
		AUTO_FREE char *text = NULL;                                                       \
		size_t size;                                                                       \
		FILE *out = open_memstream(&text, &size);                                          \
                                                                                                   \
		function(out, __VA_ARGS__);                                                        \
		assert_int_equal(fclose(out), 0);                                                  \
		assert_string_equal(text, expected);                                               \
	} while (0)

static const char meminfo[] = "MemTotal:        8388608 kB\n"
			      "MemFree:         4000000 kB\n"
			      "Cached:          3000000 kB\n"
			      "AnonPages:        900000 kB\n"
			      "HugePages_Total:       0\n"
			      "Hugepagesize:       2048 kB\n";

static const char proc_stat[] = "cpu  100 0 0 1000 0 0 0 0 0 0\n"
				"cpu0 10 0 0 100 0 0 0 0 0 0\n"
				"cpu1 20 0 0 200 0 0 0 0 0 0\n"
				"cpu10 30 0 0 300 0 0 0 0 0 0\n"
				"cpu11 40 0 0 400 0 0 0 0 0 0\n"
				"btime 5\n";

static struct view_cpus cpus_of(uint32_t count, unsigned int mask)
{
	struct view_cpus cpus = { .count = count };

	for (unsigned int core = 0; core < 32; core++)
		if (mask >> core & 1)
			CPU_SET(core, &cpus.cores);
	return cpus;
}

static void memory_is_the_cap_and_its_use(void **state)
{
	struct view_figures figures = { 512 * MIB, 112 * MIB };

	(void)state;
	assert_renders("MemTotal:         524288 kB\n"
		       "MemFree:          409600 kB\n"
		       "Cached:                0 kB\n"
		       "AnonPages:        114688 kB\n"
		       "HugePages_Total:       0\n"
		       "Hugepagesize:       2048 kB\n",
		       view_meminfo, meminfo, &figures);
	figures.max_memory = SETTING_OFF;
	assert_renders(meminfo, view_meminfo, meminfo, &figures);
}

static void memory_stays_between_nothing_and_the_host(void **state)
{
	(void)state;
	assert_int_equal(view_memory_free(&(struct view_figures){ MIB, 2 * MIB }, GIB), 0);
	assert_int_equal(view_memory_total(&(struct view_figures){ 9 * GIB, 0 }, GIB), GIB);
}

static void pinned_cores_keep_their_own_times(void **state)
{
	struct view_cpus cpus = cpus_of(2, 1 << 1 | 1 << 11);

	(void)state;
	assert_renders("cpu  60 0 0 600 0 0 0 0 0 0\n"
		       "cpu1 20 0 0 200 0 0 0 0 0 0\n"
		       "cpu11 40 0 0 400 0 0 0 0 0 0\n"
		       "btime 5\n",
		       view_stat, proc_stat, &cpus);
}

static void floating_cpus_are_the_average(void **state)
{
	struct view_cpus cpus = cpus_of(2, 0xc03);

	(void)state;
	assert_renders("cpu  50 0 0 500 0 0 0 0 0 0\n"
		       "cpu0 25 0 0 250 0 0 0 0 0 0\n"
		       "cpu1 25 0 0 250 0 0 0 0 0 0\n"
		       "btime 5\n",
		       view_stat, proc_stat, &cpus);
}

static void cpuinfo_is_renumbered_and_keeps_its_trailer(void **state)
{
	struct view_cpus cpus = cpus_of(2, 0xe);

	(void)state;
	assert_renders("processor\t: 0\nmodel\t: b\ncpu cores\t: 2\n\n"
		       "processor\t: 1\nmodel\t: c\ncpu cores\t: 2\n\n"
		       "Hardware\t: board",
		       view_cpuinfo,
		       "processor\t: 0\nmodel\t: a\ncpu cores\t: 4\n\n"
		       "processor\t: 1\nmodel\t: b\ncpu cores\t: 4\n\n"
		       "processor\t: 2\nmodel\t: c\ncpu cores\t: 4\n\n"
		       "processor\t: 3\nmodel\t: d\ncpu cores\t: 4\n\n"
		       "Hardware\t: board",
		       &cpus);
}

static void online_has_true_cores_or_a_range_from_zero(void **state)
{
	struct view_cpus one = cpus_of(1, 0x30), three = cpus_of(3, 0xf0),
			 pinned = cpus_of(4, 0x72);

	(void)state;
	assert_renders("0\n", view_online, &one);
	assert_renders("0-2\n", view_online, &three);
	assert_renders("1,4-6\n", view_online, &pinned);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(memory_is_the_cap_and_its_use),
		cmocka_unit_test(memory_stays_between_nothing_and_the_host),
		cmocka_unit_test(pinned_cores_keep_their_own_times),
		cmocka_unit_test(floating_cpus_are_the_average),
		cmocka_unit_test(cpuinfo_is_renumbered_and_keeps_its_trailer),
		cmocka_unit_test(online_has_true_cores_or_a_range_from_zero),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
