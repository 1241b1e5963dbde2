/* Spark keeps a timeline in the local time of its JVM by default, and records no zone. An instant drawn in a zone
 * further east would be ahead of Spark's clock, and hide its next commits. So parka writes such a table only in a zone
 * that it was given, or that the table's own files establish. */
#pragma once

#include "table/state.h"

#define OPTION_ZONE "parka.timeline.timezone"

/* Sets the state's zone: the one that is known, or else the likeliest, which is good enough for reading. `known` is an
 * earlier state, or NULL. */
parka_status writer_zone_follow(tbl_state *state, const properties *options, const tbl_state *known, parka_error *err);

typedef struct {
    tl_zone zone;
    const char *name; /* For the table to store; NULL if there is nothing to store. */
    int64_t until_ms; /* When the name stops being true, as an offset does when the clocks change; 0 for never. */
} writer_zone;

/* The zone in which to draw instants now. PARKA_BAD_INPUT, naming OPTION_ZONE, if it cannot be established. The result
 * borrows from `state` and `a`. */
parka_status writer_zone_establish(const tbl_state *state, arena *a, writer_zone *out, parka_error *err);

bool writer_zone_is_stored(const properties *table, const writer_zone *zone);
void writer_zone_store(properties *table, const writer_zone *zone);

/* The time for a new instant, which is the clock's except in the hour before the clocks go back. `latest` is the last
 * time on the timeline. */
tl_time writer_zone_now(tl_zone zone, int64_t now_ms, const char *latest);
