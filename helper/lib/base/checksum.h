/* FNV-1a: it detects accidental damage, and is no defence against forgery. */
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

#define CHECKSUM_START 0xcbf29ce484222325

/* The same in 64 bits, to be made in parts. */
static inline uint64_t checksum_add(uint64_t sum, const void *data, size_t size)
{
	const unsigned char *bytes = data;

	for (size_t i = 0; i < size; i++)
		sum = (sum ^ bytes[i]) * 0x100000001b3;
	return sum;
}
