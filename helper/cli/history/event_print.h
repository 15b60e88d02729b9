/* One event as a line of text, JSON or CSV. */
#pragma once

#include "lib/state/history/events.h"

void event_print_text(const char *user, int width, const struct history_event *event);
void event_print_json(const char *user, const struct history_event *event);
void event_print_csv_heading(void);
void event_print_csv(const char *user, const struct history_event *event);

/* One field of CSV, which a spreadsheet will not take for a formula. */
void csv_text(const char *text);
