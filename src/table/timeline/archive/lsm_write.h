/* Writes the archive of version 8 and later, which is an LSM tree: Parquet files named
 * <first instant>_<last instant>_<level>.parquet, with a row for each instant, under a manifest. Ten files of one level
 * merge into one of the next. write.h describes the two functions. */
#pragma once

#include "table/state.h"
#include "table/timeline/archive/record.h"

parka_status tl_lsm_add(const tbl_state *state, const tl_instant *const *instants, size_t count,
                        const store_listing *names, parka_error *err);
parka_status tl_lsm_rewind(const tbl_state *state, const char *target, text_list discarded, parka_error *err);

/* For a change of format: calls `visit` for each archived instant, and adds records, which are sorted. */
parka_status tl_lsm_visit(const tbl_state *state, tl_archived_fn *visit, void *context, parka_error *err);
parka_status tl_lsm_append(const tbl_state *state, const tl_archived *records, size_t count, parka_error *err);
