/* Where the metadata table keeps what, and everything about it that differs between table versions.
 *
 * The metadata table is a merge-on-read table of HFiles inside the data table, with a timeline of its own. Hudi
 * calls its folders partitions. Here they are called indexes, and a partition is always one of the data table.
 *
 * A table has at most one index of each of the first kinds. Of secondary and expression indexes it may have many. They
 * are called named indexes, since the user gives each a name, and a definition says what it holds. */
#pragma once

#include "table/config/index_definitions.h"
#include "table/state.h"

#define MDT_ROOT ".hoodie/metadata"
#define MDT_BEING_BUILT "hoodie.table.metadata.partitions.inflight"

#define MDT_FIRST_NAMED MDT_SECONDARY
#define MDT_NAMED (MDT_BIT(MDT_SECONDARY) | MDT_BIT(MDT_EXPRESSION))
#define MDT_MOST_NAMED 32
#define MDT_MOST_INDEXES (MDT_FIRST_NAMED + MDT_MOST_NAMED)

typedef struct {
    mdt_index kind;
    const char *name, *folder;
    const char *id_prefix; /* What the ids of its file groups start with. A number follows, in four digits. */

    /* Of a named index. */
    const char *column;   /* With dots for struct members. */
    const char *function; /* Spark's name for what is made of the column. */
    properties arguments; /* Of the function. */
    bool has_blooms;      /* An expression index holds bloom filters, or else statistics. */
    bool is_v2;           /* Statistics say their type, and the value alone picks a secondary index's file group. */
} mdt_definition;

/* Of a kind that is not named. */
const mdt_definition *mdt_fixed(mdt_index kind);
/* Fills in the kind, the name and what follows from them. */
parka_status mdt_definition_start(const char *name, arena *a, mdt_definition *out, parka_error *err);
/* Whether the rows that were made for one also serve the other. */
bool mdt_definitions_agree(const mdt_definition *a, const mdt_definition *b);

/* For a named kind, what the names of its indexes start with. */
const char *mdt_index_name(mdt_index index);
mdt_index mdt_index_named(const char *name); /* MDT_INDEXES for one that parka does not know. */
const char *mdt_folder(mdt_index index);
/* What the ids of a partition's file groups start with, in a partitioned record index. NULL when out of memory. */
const char *mdt_partition_id_prefix(const char *partition, arena *a);

/* The kinds of the indexes that the data table's properties list, of those that parka knows. There are none unless
 * `files` is listed. */
mdt_indexes mdt_listed(const tbl_config *config);
size_t mdt_count_listed(const tbl_config *config, mdt_index kind);
/* Whether the set has a global record index, under which a key is unique in the whole table. */
static inline bool mdt_has_global_keys(mdt_indexes indexes) {
    return indexes & MDT_BIT(MDT_RECORD_INDEX) && !(indexes & MDT_PER_PARTITION);
}
/* The names of the listed named indexes of these kinds. */
parka_status mdt_listed_names(const tbl_config *config, mdt_indexes kinds, arena *a, text_list *out, parka_error *err);
/* Adds the indexes that the given ones need, and removes those that the table cannot have. */
mdt_indexes mdt_complete_set(const tbl_config *config, mdt_indexes indexes);
/* PARKA_UNSUPPORTED, with its name, if the table has an index that a write of ours would leave stale. */
parka_status mdt_check_writable(const tbl_state *state, parka_error *err);
/* That error, for an index of which `what` says more. */
parka_status mdt_refuse(const char *what, const char *name, parka_error *err);

/* Enough of the metadata table's config to read and write its timeline through the data table's store. */
tbl_config mdt_config(const tbl_config *data);
/* The text of its hoodie.properties. */
parka_status mdt_print_properties(const tbl_config *data, buf *out, parka_error *err);
