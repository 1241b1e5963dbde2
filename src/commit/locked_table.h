/* Holds the table's lock, and a state that was loaded after the lock was taken. No other writer can commit while this
 * is open, so checks against the state stay true. */
#pragma once

#include "table/config/options.h"
#include "table/state.h"
#include "table/timeline/time/instant_time.h"

typedef struct {
    parka_table *table;
    const tbl_settings *settings;
    store_lease *lock;
    bool borrowed; /* The lock is the caller's, and leaving does not release it. */
    tbl_state *state;
} locked_table;

/* `held_lock` is the lock if the caller has it already, and else NULL. Checks that parka can write the table. The
 * caller leaves even after a failure. */
parka_status locked_table_enter(parka_table *table, const tbl_settings *settings, store_lease *held_lock,
                                locked_table *out, parka_error *err);
/* Reads the table again. What was borrowed from the last state ends. */
parka_status locked_table_refresh(locked_table *locked, bool archive, parka_error *err);
void locked_table_leave(locked_table *locked); /* Accepts a zeroed one. */

/* PARKA_UNSUPPORTED, with the feature's name, if a write of ours could break the table or its metadata table. */
parka_status locked_table_check_writable(const tbl_state *state, parka_error *err);

/* Gives a new instant time. It is later than every time on the timeline and on the metadata table's. It is also never
 * ahead of the clock, since Spark takes its own times from the clock alone; so this may wait for the clock. */
parka_status locked_table_new_time(const locked_table *locked, tl_time *out, parka_error *err);
