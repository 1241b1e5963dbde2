/* The rows of a base file or a log block, as columns of the table's full schema, whatever schema they were written
 * with. A base file may be read by several threads at once. */
#pragma once

#include "format/log/data.h"
#include "format/parquet/reader.h"
#include "table/context.h"

typedef struct {
    const read_context *context;
    arena a;
    const char *partition, *name;
    const col_field *written; /* The full schema under the names that the file uses. */
    const col_field *own;     /* The file's schema. */
    io_input *input;
    pq_file *parquet;
    log_data *block;
} data_file;

/* Rows within one row group. A block is one group. */
typedef struct {
    size_t group;
    uint64_t group_start; /* The group's first row in the file. */
    uint64_t first;       /* In the group. */
    size_t count;
} row_range;

/* A file that has gone since the query was planned is PARKA_HISTORY_CLEANED. */
parka_status data_file_open_input(const read_context *context, const char *partition, const char *name, io_input **out,
                                  parka_error *err);
/* Says which file a failure is about. */
parka_status data_file_add_context(const read_context *context, const char *partition, const char *name,
                                   parka_status rc, parka_error *err);

/* The caller closes `out` even after a failure. */
parka_status data_file_open_base(const read_context *context, const view_file *file, data_file *out, parka_error *err);
parka_status data_file_open_block(const read_context *context, const view_file *file, const log_block *block,
                                  const char *instant, data_file *out, parka_error *err);
void data_file_close(data_file *rows);

/* The file's own column for one of the table's, or COL_ABSENT, which a dropped partition column always is. */
size_t data_file_column(const data_file *rows, size_t column);

/* Fills those of `columns` that `sparse` lacks. `keep`, which may be NULL, marks the wanted rows of the range, and
 * `sparse->length` is how many they are. */
parka_status data_file_read(const data_file *rows, const row_range *range, const col_set *columns, const uint8_t *keep,
                            col_array *sparse, parka_error *err);

/* What the columns of one batch may take beyond their usual size. */
typedef struct {
    size_t spare_bytes;
    bool exceeded; /* The batch can only be cleared, and fewer rows tried. */
} data_file_budget;

static inline data_file_budget data_file_budget_new(const read_context *context) {
    return (data_file_budget){.spare_bytes = read_batch_bytes(context->env)};
}

/* The same, but gives up on rows of a base file that outgrow `budget`, unless that is NULL. */
parka_status data_file_read_within(const data_file *rows, const row_range *range, const col_set *columns,
                                   const uint8_t *keep, data_file_budget *budget, col_array *sparse, parka_error *err);
/* How many rows of a base file's row group make a batch of these columns, if the rows are of even size. */
size_t data_file_batch_rows(const data_file *base, size_t group, const col_set *columns);

/* A base file's statistics. Leaves `out` with no zones if it has none of the table's type. */
parka_status data_file_zones(const data_file *rows, size_t group, size_t column, bool pages, pq_zones *out,
                             parka_error *err);

/* Unmarks in `keep` the rows whose string in `column`, which may be NULL, is `value`. */
void data_file_unmark_equal(const col_array *column, const char *value, uint8_t *keep);
/* Unmarks the rows of a sparse batch that Flink's _hoodie_operation retracts. */
void data_file_unmark_retracted(const tbl_schema *schema, const col_array *sparse, uint8_t *keep);
