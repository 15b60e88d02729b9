/* FNV-1a: it has to tell damage, not forgery. */
#pragma once

#include <stddef.h>
#include <stdint.h>

static inline uint32_t checksum_of(const void *data, size_t size)
{
	const unsigned char *bytes = data;
	uint32_t sum = 2166136261U;

	for (size_t i = 0; i < size; i++)
		sum = (sum ^ bytes[i]) * 16777619U;
	return sum;
}
