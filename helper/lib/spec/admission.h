/* The settings that refuse a login outright. */
#pragma once

#include "lib/spec/spec.h"

/* Fails with the reason if deny_login or not_after keeps the account out at this moment. */
MUST_CHECK int admission_check(const struct spec *spec, struct error *err);

/*
 * True under a final rule with dates or hours, such as an exam's. Nothing that the account has
 * arranged beforehand may then start by itself.
 */
bool admission_is_sealed(const struct spec *spec);

/* Fails with the reason if the account's cron and at jobs are kept out. */
MUST_CHECK int admission_check_job(const struct spec *spec, struct error *err);
