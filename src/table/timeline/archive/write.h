/* Writes the archive: Parquet files named <first instant>_<last instant>_<level>.parquet, with a row for each instant.
 * Ten files of one level merge into one of the next. The caller holds the lock. */
#pragma once

#include "table/state.h"

/* Adds the instants, which are completed and active, in order. `names` is a listing of the timeline. */
parka_status tl_archive_add(const tbl_state *state, const tl_instant *const *instants, size_t count,
                            const store_listing *names, parka_error *err);

/* Drops the `discarded` instants, which are sorted, and every instant from `target` on. Those of the latter that are
 * commits and not discarded become active again, so that the last commit to complete is active. */
parka_status tl_archive_rewind(const tbl_state *state, const char *target, text_list discarded, parka_error *err);
