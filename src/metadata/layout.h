/* Where the metadata table keeps what, and everything about it that differs between table versions.
 *
 * The metadata table is a merge-on-read table of HFiles inside the data table, with a timeline of its own. Hudi
 * calls its folders partitions. Here they are called indexes, and a partition is always one of the data table. */
#pragma once

#include "table/state.h"

#define MDT_ROOT ".hoodie/metadata"
#define MDT_LISTED "hoodie.table.metadata.partitions"
#define MDT_BEING_BUILT "hoodie.table.metadata.partitions.inflight"

const char *mdt_index_name(mdt_index index);
mdt_index mdt_index_named(const char *name); /* MDT_INDEXES for one that parka does not know. */
const char *mdt_folder(mdt_index index);
/* What the ids of the index's file groups start with. The file group's number follows, in four digits. */
const char *mdt_id_prefix(mdt_index index);

/* The indexes that the data table's properties list, of those that parka knows. There are none unless `files` is
 * listed. */
mdt_indexes mdt_listed(const tbl_config *config);
/* Adds the indexes that the given ones need, and removes those that the table cannot have. */
mdt_indexes mdt_complete_set(const tbl_config *config, mdt_indexes indexes);
/* PARKA_UNSUPPORTED, with its name, if the table has an index that a write of ours would leave stale. */
parka_status mdt_check_writable(const tbl_state *state, parka_error *err);

/* Enough of the metadata table's config to read and write its timeline through the data table's store. */
tbl_config mdt_config(const tbl_config *data);
/* The text of its hoodie.properties. */
parka_status mdt_print_properties(const tbl_config *data, buf *out, parka_error *err);
