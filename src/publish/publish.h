/* Brings a table's views, and its catalog, up to its latest committed state.
 *
 * It goes by the stored head and the timeline alone, so it does not matter who made the commits, or whether the last
 * publisher crashed. One attempt is:
 *
 *   1. Read the head, and only then the table. The state is thus no older than the one that the head shows.
 *   2. Write the side files of the next version, under random names.
 *   3. Under the table's lock, replace the head if it is still the one that was read, and write the commit files.
 *
 * So no writer can put an older state over a newer. One that loses in step 3 holds the lock for its next attempt. */
#pragma once

#include "table/config/options.h"
#include "table/state.h"

typedef struct {
    wait_policy lock;     /* Only its callback counts. */
    const char *horizon;  /* After a clean: the time from which the table keeps its snapshots. Else NULL. */
    bool forgets_history; /* An erasure: no file of an earlier version may stay. */
    bool is_thorough;     /* The user asked, or files may have changed with no commit: compare every file group. */
    /* Takes what the user should know although the views are current, such as that the catalog is down. With NULL the
     * next call that has one gets it. Its code starts as PARKA_OK. */
    parka_error *warning;
} publish_request;

/* Touches no file if, by the state that the handle read last, the table is not published. */
parka_status publish_catch_up(parka_table *table, const publish_request *request, parka_error *err);

/* Lowers a clean's horizon, so that it keeps the files that the views and the catalog still name. */
parka_status publish_lower_horizon(const tbl_state *state, arena *a, tl_time *horizon, parka_error *err);
