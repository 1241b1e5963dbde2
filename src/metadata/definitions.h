/* Reads and writes the definitions of the metadata table's indexes, in .hoodie/.index_defs/index.json. They say,
 * among other things, which columns have statistics, and what each named index holds.
 *
 * Spark uses a named index as soon as it is defined, whether or not it is listed. So such an index is listed before it
 * is defined, and loses its definition before it is unlisted. One that is listed without a definition does not exist.
 */
#pragma once

#include "metadata/layout.h"
#include "table/schema/schema.h"

typedef struct {
    const char *path; /* With dots for struct members. */
    const col_field *field;
    size_t top;   /* The column of the stored schema that holds it. */
    bool defined; /* The definition names it, so every engine keeps its statistics. */
} mdt_column;

typedef struct {
    size_t count;
    mdt_column *at;
    bool typed;    /* Records say which type their values have. */
    bool replaces; /* Their records take the place of the stored ones, and do not widen them. */
} mdt_columns;

/* Gives the columns for which a write stores statistics. If the definition looks like Hudi's default, they include
 * the columns that Spark's next write will add to it, because Spark would take a partition without statistics to
 * have no values. */
parka_status mdt_columns_load(const tbl_state *state, const tbl_schema *schema, arena *a, mdt_columns *out,
                              parka_error *err);

typedef struct {
    size_t count;
    mdt_definition *at; /* With room for one more. */
} mdt_definitions;

/* Gives the definitions of the named indexes of these kinds that are listed, in the order of the list. */
parka_status mdt_definitions_of_listed(const tbl_state *state, mdt_indexes kinds, arena *a, mdt_definitions *out,
                                       parka_error *err);
/* Gives those of the listed named indexes, and of the unlisted ones of the `revived` kinds. Those are to be built anew,
 * and so get the format of the table's version. */
parka_status mdt_definitions_to_build(const tbl_state *state, mdt_indexes revived, arena *a, mdt_definitions *out,
                                      parka_error *err);

/* Stores the definitions of these named indexes, unless they are stored already. */
parka_status mdt_define_named(const tbl_state *state, const mdt_definitions *named, parka_error *err);
/* Removes the definitions of those of the `names` that are of the `kinds`. */
parka_status mdt_undefine(const tbl_state *state, text_list names, mdt_indexes kinds, parka_error *err);

/* Stores the definitions of the statistics and the record index, if they are being `added`, and keeps the others. */
parka_status mdt_define(const tbl_state *state, mdt_indexes added, const mdt_columns *columns, parka_error *err);
