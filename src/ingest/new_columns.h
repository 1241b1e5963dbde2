/* Fits the columns of a source to those of the table. A nullable column that the source lacks is added, with nulls.
 *
 * A column that the table lacks, and whose type was inferred from text, is left out if all its values are in rows that
 * the write rejects. A bad record must not add a column or choose its type. Which rows are rejected is known only at
 * the end, so the first batch gives a guess, and a wrong guess costs another pass. */
#pragma once

#include "column/source.h"
#include "util/text.h"

typedef struct new_columns new_columns;

typedef struct {
    const col_field *table; /* NULL if there is none yet. */
    text_list needed;       /* Paths whose columns are never left out. */
    buf *included; /* Empty for the first pass. Then, for each of the source's columns, whether the write gets it. */
} column_plan;

/* Reads the first batch. Everything passed must outlive the result, which the caller frees even after a failure. */
parka_status new_columns_open(col_source *source, const column_plan *plan, new_columns **out, parka_error *err);
void new_columns_free(new_columns *columns);

const col_field *new_columns_schema(const new_columns *columns);
parka_status new_columns_next(new_columns *columns, col_array *batch, parka_error *err);
/* The number of rows that were read and not rejected. */
uint64_t new_columns_rows(const new_columns *columns);

/* Notes that the write rejected a row of the latest batch. Returns that batch with all the source's own columns,
 * borrowed until the next call. */
const col_array *new_columns_reject(new_columns *columns, const col_array *batch, size_t row);
/* After the last batch, says whether the guess was right, and corrects `included` for the next pass. */
bool new_columns_confirm(new_columns *columns);
