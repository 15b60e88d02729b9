/* CSV on standard output. */
#pragma once

/* One field, which a spreadsheet will not take for a formula. */
void csv_text(const char *text);

/* The same for text that is escaped already. */
void csv_escaped(const char *escaped);
