/* Builds the indexes of the metadata table from the data files, and drops them. The caller holds the table's lock.
 *
 * An index is listed if the data table's properties name it, and readers use only listed indexes. So a new index is
 * listed after it is built, and an index is unlisted before its files go. The build itself is one deltacommit that
 * gives every file group a new base file, so it takes effect whole or not at all. */
#pragma once

#include "commit/locked_table.h"
#include "metadata/layout.h"

/* Builds the listed indexes anew, from the commits that `state` sees. */
parka_status mdt_build_again(const locked_table *locked, const tbl_state *state, parka_error *err);
/* Builds the listed indexes and the `wanted` ones, and refreshes the locked table's state. To want a named kind of
 * which none is listed is to want all of that kind that are still defined. `out_instant` may be NULL. */
parka_status mdt_build_indexes(locked_table *locked, mdt_indexes wanted, tl_time *out_instant, parka_error *err);
/* The same with one more secondary index, which must not exist, and the record index that it needs. */
parka_status mdt_build_secondary(locked_table *locked, const mdt_definition *index, tl_time *out_instant,
                                 parka_error *err);
/* Builds any that the settings ask for and the table lacks, unless a write is under way. */
parka_status mdt_build_wanted(locked_table *locked, parka_error *err);

/* Fails as a new build of the listed record index would, over a key that is stored twice. It stores nothing. */
parka_status mdt_build_check_keys(const locked_table *locked, parka_error *err);

/* Unlists the indexes of these names, which need not be ones that parka knows, and deletes them. It keeps their
 * definitions, from which they can be built again. */
parka_status mdt_build_drop(const tbl_state *state, text_list names, parka_error *err);

/* Gives a write that is under way, and so might not notice a change of the indexes; or NULL. */
const tl_instant *mdt_build_obstacle(const tbl_state *state);
