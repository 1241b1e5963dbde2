/* Several row groups are decoded at once. A lane is the state of decoding one of them, and its columns are decoded in
 * parallel. A lane holds one batch, and starts on the next only when that one is taken, so a row group of any size
 * stays inside the budget. The lanes take row groups in turn, so reading them in turn keeps the rows in order. */
#include "input/parquet_source.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <stdio.h>

#include "column/cast/cast.h"
#include "column/names.h"
#include "format/parquet/reader.h"

#define MAX_BATCH_BYTES ((size_t)8 << 20)
enum { MAX_LANES = 16 };

typedef struct {
    struct parquet_source *owner;
    pool_job job;
    batch_cursor cursor; /* Its part is the row group. */
    size_t rows;         /* Of the batch under way; 0 when the lane is idle. */
    atomic_bool too_large;
    pq_column **columns;
    col_array batch;
} lane;

typedef struct parquet_source {
    col_source source;
    mem_pool *mem;
    thread_pool *pool;
    pq_file *file;
    arena names;          /* Holds the names that col_bind_names changed in the file's schema. */
    size_t *file_columns; /* For each column of the source's schema, its position in the file. */
    size_t batch_bytes, next_row_group, num_lanes;
    size_t head;                        /* The lane that has the next batch. */
    uint64_t rows_before, rows_through; /* The file's rows before the last batch, and up to its end. */
    lane lanes[MAX_LANES];
} parquet_source;

static size_t row_group_rows(const lane *self) { return pq_row_group_rows(self->owner->file, self->cursor.part); }

static parka_status decode_column(void *context, size_t index, parka_error *err) {
    lane *self = context;
    const parquet_source *owner = self->owner;
    size_t column = owner->file_columns[index], row_group = self->cursor.part;
    if (!self->columns[index]) {
        TRY(pq_column_open(owner->file, row_group, column, &self->columns[index], err));
        TRY(pq_column_skip(self->columns[index], self->cursor.rows_done, err));
    }

    col_array *values = &self->batch.children[index];
    const col_field *wanted = values->field, *stored = &pq_file_schema(owner->file)->children[column];
    if (!col_same_type(stored, wanted)) {
        col_clear(values);
        TRY(col_init(owner->mem, stored, values, err));
    }

    /* Columns are read side by side, so each gets a fixed part of what is spare. */
    size_t spare_bytes = owner->batch_bytes / MIN(owner->source.schema->num_children, 4);
    size_t most_bytes =
        pq_batch_allowance(owner->file, row_group, column, self->rows, owner->batch_bytes) + spare_bytes;
    bool fits;
    TRY(pq_column_read_within(self->columns[index], self->rows, NULL, most_bytes, values, &fits, err));
    if (!fits) self->too_large = true;
    if (fits && values->field != wanted) TRY(col_cast(values, wanted, COL_CAST_INPUT, NULL, err));

    if (self->cursor.rows_done + self->rows < row_group_rows(self)) return PARKA_OK;
    pq_column_free(self->columns[index]);
    self->columns[index] = NULL;
    return PARKA_OK;
}

static size_t choose_rows(const parquet_source *self, const lane *next) {
    double bytes = 1, rows = (double)row_group_rows(next);
    for (size_t i = 0; i < self->source.schema->num_children; i++) {
        double least = rows * (double)MAX(col_value_width(&self->source.schema->children[i]), 1U);
        double stated = (double)pq_column_decoded_bytes(self->file, next->cursor.part, self->file_columns[i]);
        bytes += MAX(least, stated);
    }
    double fitting = rows * (double)self->batch_bytes / bytes + 1;
    return MIN(batch_cursor_count(&next->cursor, row_group_rows(next)),
               (size_t)MIN(fitting, (double)self->batch_bytes));
}

static parka_status start_batch(parquet_source *self, lane *next, parka_error *err) {
    TRY(col_init(self->mem, self->source.schema, &next->batch, err));
    next->rows = choose_rows(self, next);
    pool_start(self->pool, &next->job, next->batch.num_children, decode_column, next);
    return PARKA_OK;
}

/* Leaves the lane idle if no row group with rows is left. */
static parka_status start_row_group(parquet_source *self, lane *next, parka_error *err) {
    size_t count = pq_file_groups(self->file);
    next->rows = 0;
    while (self->next_row_group < count && !pq_row_group_rows(self->file, self->next_row_group)) self->next_row_group++;
    if (self->next_row_group == count) return PARKA_OK;
    next->cursor = (batch_cursor){.part = self->next_row_group++};
    return start_batch(self, next, err);
}

/* Waits for the lane's batch, and starts it again with fewer rows for as long as they are too large. */
static parka_status finish_batch(parquet_source *self, lane *head, parka_error *err) {
    TRY(pool_finish(self->pool, &head->job, err));
    while (head->too_large) {
        for (size_t i = 0; i < self->source.schema->num_children; i++) {
            pq_column_free(head->columns[i]);
            head->columns[i] = NULL;
        }
        col_clear(&head->batch);
        head->too_large = false;
        batch_cursor_shrink(&head->cursor, head->rows);
        TRY(start_batch(self, head, err));
        TRY(pool_finish(self->pool, &head->job, err));
    }
    return PARKA_OK;
}

static parka_status parquet_next(col_source *source, col_array *batch, parka_error *err) {
    parquet_source *self = (parquet_source *)source;
    lane *head = &self->lanes[self->head];
    if (!head->rows) return col_init(self->mem, source->schema, batch, err);
    TRY(finish_batch(self, head, err));
    *batch = col_move(&head->batch);
    batch->length = head->rows;
    self->rows_before = self->rows_through;
    self->rows_through += head->rows;

    size_t row_group = head->cursor.part;
    batch_cursor_advance(&head->cursor, head->rows, row_group_rows(head), col_size_bytes(batch), self->batch_bytes);
    if (head->cursor.part == row_group) return start_batch(self, head, err);
    self->head = (self->head + 1) % self->num_lanes;
    return start_row_group(self, head, err);
}

static void parquet_locate(col_source *source, size_t row, char *text, size_t size) {
    snprintf(text, size, "row %" PRIu64, ((parquet_source *)source)->rows_before + row + 1);
}

static double parquet_fraction(col_source *source) {
    const parquet_source *self = (parquet_source *)source;
    return (double)self->rows_through / (double)MAX(pq_file_rows(self->file), 1U);
}

static void parquet_free(col_source *source) {
    parquet_source *self = (parquet_source *)source;
    for (lane *each = self->lanes; each < self->lanes + self->num_lanes; each++) {
        pool_cancel(self->pool, &each->job);
        for (size_t i = 0; each->columns && i < source->schema->num_children; i++) pq_column_free(each->columns[i]);
        mem_free(each->columns);
        col_clear(&each->batch);
    }
    pq_file_free(self->file);
    mem_free(self->file_columns);
    arena_clear(&self->names);
    mem_free(self);
}

static parka_status match_columns(parquet_source *self, parka_error *err) {
    const col_field *wanted = self->source.schema, *stored = pq_file_schema(self->file);
    TRY(col_bind_names(&self->names, wanted, (col_field *)stored, err));
    TRY(MEM_NEW(self->mem, self->file_columns, wanted->num_children, err));
    for (size_t i = 0; i < wanted->num_children; i++) {
        const col_field *column = &wanted->children[i];
        bool in_place = i < stored->num_children && !strcmp(stored->children[i].name, column->name);
        size_t found = self->file_columns[i] = in_place ? i : col_field_find(stored, column->name);
        if (found == COL_ABSENT) return err_set(err, PARKA_BAD_INPUT, "the column '%s' is gone", column->name);
        if (!col_same_type(&stored->children[found], column))
            TRY(col_cast_check(&stored->children[found], column, COL_CAST_INPUT, err));
    }
    return PARKA_OK;
}

parka_status parquet_source_open(mem_pool *mem, thread_pool *pool, io_input *input, const col_field *schema,
                                 size_t budget_bytes, col_source **out, parka_error *err) {
    parquet_source *self;
    parka_status rc;
    TRY(MEM_NEW(mem, self, 1, err));
    self->source = (col_source){schema, parquet_next, parquet_locate, parquet_fraction, parquet_free, NULL};
    self->mem = self->names.mem = mem;
    self->pool = pool;

    /* Half of the budget is left for the pages that the readers hold. */
    self->num_lanes = MAX(1U, MIN(MIN(pool_threads(pool), (size_t)MAX_LANES), budget_bytes / (2 * MAX_BATCH_BYTES)));
    self->batch_bytes = MAX(1U, MIN(budget_bytes / 2 / self->num_lanes, MAX_BATCH_BYTES));

    TRY_DONE(pq_file_open_input(mem, input, &self->file, err));
    TRY_DONE(match_columns(self, err));
    for (lane *each = self->lanes; each < self->lanes + self->num_lanes; each++) {
        each->owner = self;
        TRY_DONE(MEM_NEW(mem, each->columns, schema->num_children, err));
        TRY_DONE(start_row_group(self, each, err));
    }
    *out = &self->source;
done:
    if (rc) parquet_free(&self->source);
    return rc;
}
