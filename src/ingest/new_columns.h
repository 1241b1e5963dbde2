/* Fits a source's columns to the table. One that the source lacks is null. A new column of text is held back if
 * all its values are in rows that the write rejects, since a bad record must not add a column or choose its type.
 *
 * Which new columns have values is known only at the end, so the first batch gives a guess, and a wrong guess costs
 * another pass. */
#pragma once

#include "column/source.h"
#include "util/text.h"

typedef struct new_columns new_columns;

typedef struct {
    const col_field *table; /* NULL if there is none yet. */
    text_list needed;       /* Paths whose columns are never held back. */
    buf *shown;             /* Empty for the first pass. Then a byte for each of the source's columns. */
} column_plan;

/* Reads the first batch. Everything passed must outlive the result, which the caller frees even after a failure. */
parka_status new_columns_open(col_source *source, const column_plan *plan, new_columns **out, parka_error *err);
void new_columns_free(new_columns *columns);

const col_field *new_columns_schema(const new_columns *columns);
parka_status new_columns_next(new_columns *columns, col_array *batch, parka_error *err);
/* The rows that were read, but for those that were rejected. */
uint64_t new_columns_rows(const new_columns *columns);

/* Discounts a row of the latest batch. Gives that batch with the source's own columns, on loan until the next call. */
const col_array *new_columns_reject(new_columns *columns, const col_array *batch, size_t row);
/* After the last batch: whether the guess was right. Corrects `shown`. */
bool new_columns_confirm(new_columns *columns);
