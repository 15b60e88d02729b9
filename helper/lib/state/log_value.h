/* Values as they stand in the key=value records of the log. */
#pragma once

#include "lib/wire/protocol.h"

/* Quoted if it needs to be. */
struct log_value {
	char text[320];
};

struct log_value log_value(const char *text);

/* The three limits as key=value pairs. */
struct log_value log_budget(const struct budget *budget);
