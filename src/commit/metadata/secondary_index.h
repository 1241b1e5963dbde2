/* Makes the entries of a secondary index, and guards the columns that named indexes are made of. */
#pragma once

#include "commit/metadata/row_changes.h"

/* Adds the top-level column that holds the index's, if the schema has it. PARKA_UNSUPPORTED for a type whose values
 * parka cannot format as Spark does. */
parka_status secondary_index_add_column(const tbl_schema *schema, const mdt_definition *index, col_set *columns,
                                        parka_error *err);
/* The rows' values of the index's column, or NULL if the schema lacks it. */
const col_array *secondary_index_values(const mdt_definition *index, const keyed_rows *rows);

/* Adds an entry for each row that is new or has a new value, and deletes those of the old values. */
parka_status secondary_index_add_change(const read_context *context, const row_change *change, mdt_edits *edits,
                                        parka_error *err);

/* An index names its column, and holds its values in one type. So this is PARKA_UNSUPPORTED if a commit with the schema
 * `next` would rename, drop or retype the column of one of the snapshot's named indexes. */
parka_status named_indexes_check_schema(const mdt_snapshot *snapshot, const tbl_schema *next, parka_error *err);
