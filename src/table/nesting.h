/* Keeps tables and other files out of each other's folders. Other engines take every Parquet file below a table's
 * folder that has a name like Hudi's for its data, and clean it away in time. */
#pragma once

#include "table/state.h"

/* Where a pipeline's hop keeps the groups of its aggregates, as tables. They are a cache, and no other engine looks
 * under .hoodie for data files. */
#define HOP_GROUPS_FOLDER ".hoodie/.aux/parka-groups"

/* PARKA_BAD_INPUT if a new table at the handle's place would lie inside another table, or have a table or data files
 * below it. A table that is already there is no error. */
parka_status tbl_check_nesting(const parka_table *table, parka_error *err);

/* PARKA_BAD_INPUT if a plain file at `uri` could replace a file of a table's, or be taken for one. */
parka_status tbl_check_output(mem_pool *mem, const char *uri, store_options options, parka_error *err);
