/* Reads a base file or a log's data block as columns of the table's full schema, whatever schema it was written
 * with. Several threads may read one base file at once.
 *
 * Rows come in sparse batches: structs with a child for every column of the full schema, of which only those that
 * were read are initialized. */
#pragma once

#include "format/log/data.h"
#include "format/parquet/reader.h"
#include "table/context.h"
#include "util/vec.h"

typedef struct {
    const read_context *context;
    arena a;
    const char *partition, *name;
    const col_field *written; /* The full schema under the names that the file uses. */
    const col_field *own;     /* The file's schema. */
    io_input *input;          /* `input` and `parquet` are set for a base file, */
    pq_file *parquet;
    log_data *block; /* and this for a log block. */
} data_file;

/* Consecutive rows within one row group. A log block counts as one row group. */
typedef struct {
    size_t row_group;
    uint64_t row_group_start; /* Where the row group starts in the file. */
    uint64_t first;           /* Where the range starts in the row group. */
    size_t count;
} row_range;

typedef VEC(row_range) row_ranges;

/* A file that has gone since the query was planned is PARKA_HISTORY_CLEANED. */
parka_status data_file_open_input(const read_context *context, const char *partition, const char *name, io_input **out,
                                  parka_error *err);
/* Adds the file's path to an error. What would be bad input from a user is corruption in a stored file. */
parka_status data_file_add_context(const read_context *context, const char *partition, const char *name,
                                   parka_status rc, parka_error *err);

/* Converts stored values to the type that the table now has for them. */
parka_status data_file_cast(const read_context *context, col_array *array, const col_field *to, parka_error *err);

/* The caller closes `out` even after a failure. data_file_init leaves the opening itself to the caller. */
parka_status data_file_init(const read_context *context, const view_file *file, const char *instant, data_file *out,
                            parka_error *err);
parka_status data_file_open_base(const read_context *context, const view_file *file, data_file *out, parka_error *err);
parka_status data_file_open_block(const read_context *context, const view_file *file, const log_block *block,
                                  const char *instant, data_file *out, parka_error *err);
void data_file_close(data_file *rows);

/* Gives the index in the file's own schema of one of the table's columns, or COL_ABSENT. A partition column that the
 * table drops from its files is always absent. */
size_t data_file_column(const data_file *rows, size_t column);

/* Fills those of `columns` that `sparse` lacks. `keep`, which may be NULL, marks the wanted rows of the range, and
 * `sparse->length` is how many they are. */
parka_status data_file_read(const data_file *rows, const row_range *range, const col_set *columns, const uint8_t *keep,
                            col_array *sparse, parka_error *err);

/* A limit on how far the columns of one batch may together exceed their expected size. */
typedef struct {
    size_t spare_bytes;
    bool exceeded; /* The read gave up. The caller clears the batch, and tries fewer rows. */
} data_file_budget;

static inline data_file_budget data_file_budget_new(const read_context *context) {
    return (data_file_budget){.spare_bytes = read_batch_bytes(context->env)};
}

/* As data_file_read, but gives up on rows of a base file that outgrow `budget`, which may be NULL. */
parka_status data_file_read_within(const data_file *rows, const row_range *range, const col_set *columns,
                                   const uint8_t *keep, data_file_budget *budget, col_array *sparse, parka_error *err);
/* How many rows of a base file's row group make a batch of these columns, if the rows are of even size. */
size_t data_file_batch_rows(const data_file *base, size_t row_group, const col_set *columns);

/* Gives a base file's statistics for a column: one zone for the row group, or with `pages` one for each page. `out`
 * has no zones if the file has no statistics, or stores the column in another type. */
parka_status data_file_zones(const data_file *rows, size_t row_group, size_t column, bool pages, pq_zones *out,
                             parka_error *err);

/* Unmarks in `keep` the rows whose string in `column`, which may be NULL, is `value`. */
void data_file_unmark_equal(const col_array *column, const char *value, uint8_t *keep);
/* Unmarks the rows of a sparse batch that Flink's _hoodie_operation retracts. */
void data_file_unmark_retracted(const tbl_schema *schema, const col_array *sparse, uint8_t *keep);
