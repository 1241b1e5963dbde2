/* One HTML page about a table. It has no script and loads nothing, and all text from the table is escaped. */
#pragma once

#include "health/doctor.h"

void report_print(const checkup *c, buf *out);

/* ---- The parts of the page ---- */

void report_timeline(const tl_timeline *timeline, buf *out);
void report_groups(const checkup *c, buf *out);

/* Escaped for text and for quoted attributes. */
void report_text(buf *out, const char *text);
/* `markup`, then the escaped `text`, then `closing`. */
void report_element(buf *out, const char *markup, const char *text, const char *closing);

static inline double report_percent(uint64_t part, uint64_t whole) {
    return 100.0 * (double)part / (double)MAX(whole, 1);
}
