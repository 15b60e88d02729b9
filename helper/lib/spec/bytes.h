/* Numbers, strings and values as bytes: a number has 64 bits, and a string ends with NUL. */
#pragma once

#include "lib/spec/settings.h"

/* A failed write shows in ferror(), which is asked once at the end. NULL is written as "". */
void put_number(FILE *out, int64_t number);
void put_string(FILE *out, const char *text);

/* A value that is given, without its ranges and sources. */
void put_value(FILE *out, enum setting_id id, const struct setting_value *value);

/* After the first bad field, every read gives a harmless value, and `bad` is asked at the end. */
struct reader {
	const char *next;
	size_t left;
	bool bad;
};

void get_bytes(struct reader *in, void *out, size_t size);
int64_t get_number(struct reader *in, int64_t min, int64_t max);
int64_t get_any_number(struct reader *in);

/* The string where it lies, and a copy of it for the caller to free. */
const char *get_text(struct reader *in);
char *get_string(struct reader *in);

/* Reads a count and makes room for the items. Each takes two bytes or more of what is left. */
void *get_array(struct reader *in, size_t *count, size_t max_count, size_t item_size);
void get_value(struct reader *in, enum setting_id id, struct setting_value *value);
