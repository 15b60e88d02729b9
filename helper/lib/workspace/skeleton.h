/*
 * A plain overlay shows root's files as root's, so the user cannot edit them. The skeleton is a
 * layer between the folder and the changes that gives the user what they can already read.
 */
#pragma once

#include "lib/base/error.h"
#include "lib/base/rights.h"

/*
 * Returns a detached tmpfs with the skeleton of `lower`. *left_out counts the files that an
 * ordinary user, whose skeleton must hold real copies, had no room for.
 */
int skeleton_build(int lower, const struct rights *user, size_t *left_out, struct error *err);
