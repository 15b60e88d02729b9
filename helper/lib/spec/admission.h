/* The settings that refuse a login outright. */
#pragma once

#include "lib/spec/spec.h"

/* Fails with the reason if deny_login or not_after keeps the account out at this moment. */
MUST_CHECK int admission_check(const struct spec *spec, struct error *err);
