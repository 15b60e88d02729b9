/* What `sandlock check` has found. */
#pragma once

#include <json-c/json.h>

#include "lib/base/text.h"

enum level {
	LEVEL_OK,
	LEVEL_NOTE,    /* meant, but worth knowing */
	LEVEL_WARNING, /* probably not meant */
	LEVEL_PROBLEM, /* logins are refused, or go unconfined where the module is enabled */
	LEVEL_COUNT
};

enum area {
	AREA_POLICY,
	AREA_KERNEL,
	AREA_DISKS,
	AREA_SITE,
	AREA_INSTALL,
	AREA_PAM,
	AREA_SSH,
	AREA_PROCESSES,
	AREA_LOGIN,
	AREA_COUNT
};

#define FINDING_NAMES 5
#define FIX_SIZE 512

struct finding {
	char *text; /* first, for compare_named() */
	enum level level;
	enum area area;
	char fix[FIX_SIZE];
	/* The first few accounts that it concerns, and how many there are. */
	char names[FINDING_NAMES][64];
	size_t name_count;
};

/* Zero it before use. */
struct check_report {
	struct finding **findings;
	size_t count;
	size_t totals[LEVEL_COUNT];
	void *by_text;
	/* Given to what is added from now on. The account may be NULL. */
	enum area area;
	const char *account;
	char digest[17];      /* of the policy; empty if that is wrong */
	json_object *login;   /* what --login saw, or NULL */
	struct finding spare; /* takes what there is no memory for */
};

/* A text that is there already only gains the account, so 300 students make one finding. */
struct finding *report_add(struct check_report *report, enum level level, const char *format, ...)
	PRINTF_LIKE(3, 4);
#define finding_fix(finding, ...) (void)text_format((finding)->fix, FIX_SIZE, __VA_ARGS__)

/* Prints the findings from that level up. */
void report_print(const struct check_report *report, enum level least, FILE *out);
/* Prints it all, with `verdict` before the totals, and returns the exit status. */
int report_conclude(const struct check_report *report, bool json, const char *verdict);
void report_free(struct check_report *report);
