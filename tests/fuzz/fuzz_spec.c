/* The helper's reading of a specification: what it accepts survives another round unchanged. */
#include <string.h>

#include "fuzz.h"
#include "lib/protocol/protocol.h"

static void check_round_trip(const struct spec *spec)
{
	AUTO_FREE char *first = NULL;
	AUTO_FREE char *second = NULL;
	size_t first_size, second_size;
	AUTO_SPEC struct spec copy;
	struct error err;

	spec_init(&copy, SPEC_LOGIN);
	require(spec_encode(spec, &first, &first_size, &err) == 0);
	require(spec_decode(&copy, first, first_size, &err) == 0);
	require(spec_encode(&copy, &second, &second_size, &err) == 0);
	require(first_size == second_size && memcmp(first, second, first_size) == 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO_SPEC struct spec spec;
	struct error err = { 0 };
	static struct join join;

	spec_init(&spec, SPEC_LOGIN);
	if (spec_decode(&spec, (const char *)data, size, &err) < 0) {
		require(err.text[0]);
		return 0;
	}
	check_round_trip(&spec);
	terms_from_spec(&join.terms, &spec);
	terms_wall_digests(&join.digests, &spec);
	return 0;
}
