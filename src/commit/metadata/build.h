/* Builds the metadata table from the data files, and drops it, under the lock.
 *
 * A build is one deltacommit that gives every group a new base file, so it takes effect whole or not at all. The data
 * table's properties list a new index after that, and stop listing one before its files go. */
#pragma once

#include "commit/locked_table.h"
#include "metadata/layout.h"

/* Builds the indexes that are listed from the commits that `state` sees. */
parka_status mdt_build_again(const locked_table *locked, const tbl_state *state, parka_error *err);
/* Builds those and the `wanted` ones, and refreshes the locked table's state. `out_instant` may be NULL. */
parka_status mdt_build_indexes(locked_table *locked, mdt_indexes wanted, tl_time *out_instant, parka_error *err);
/* Builds any that the settings ask for and the table lacks, unless a write is under way. */
parka_status mdt_build_wanted(locked_table *locked, parka_error *err);

/* Unlists the indexes of these names, which need not be ones that parka knows, and deletes them. */
parka_status mdt_build_drop(const tbl_state *state, text_list names, parka_error *err);

/* A write that is under way, and may not notice that the indexes change; or NULL. */
const tl_instant *mdt_build_obstacle(const tbl_state *state);
