/* Reads and writes the definitions of the metadata table's indexes, in .hoodie/.index_defs/index.json. They say,
 * among other things, which columns have statistics. */
#pragma once

#include "table/schema/schema.h"

#define MDT_DEFINITIONS_PATH "hoodie.table.index.defs.path"
#define MDT_DEFINITIONS_FILE ".hoodie/.index_defs/index.json"

typedef struct {
    const char *path; /* With dots for struct members. */
    const col_field *field;
    size_t top;   /* The column of the stored schema that holds it. */
    bool defined; /* The definition names it, so every engine keeps its statistics. */
} mdt_column;

typedef struct {
    size_t count;
    mdt_column *at;
    bool typed; /* Records say which type their values have. */
} mdt_columns;

/* Gives the columns for which a write stores statistics. If the definition looks like Hudi's default, they include
 * the columns that Spark's next write will add to it, because Spark would take a partition without statistics to
 * have no values. */
parka_status mdt_columns_load(const tbl_state *state, const tbl_schema *schema, arena *a, mdt_columns *out,
                              parka_error *err);

/* Whether each partition has a record index of its own. */
parka_status mdt_record_index_is_partitioned(const tbl_state *state, bool *out, parka_error *err);

/* Stores the definitions of the indexes that are being `added`, and keeps the others. */
parka_status mdt_define(const tbl_state *state, mdt_indexes added, const mdt_columns *columns, parka_error *err);
