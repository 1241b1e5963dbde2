#include "datafile/rolling_writer.h"

#define MOST_FILE_ROWS                                                                                                 \
    ((int64_t)8 << 20) /* Bounds the memory of a file's bloom filter, and the cost of probing it.                      \
                        */
#define RECORD_KEY_BYTES 16

struct rolling_writer {
    write_target *target;
    const char *partition;
    base_file *file;
    double shrink; /* What the last row group took, over what it was expected to at most. */
};

parka_status rolling_writer_new(write_target *target, const char *partition, rolling_writer **out, parka_error *err) {
    TRY(MEM_NEW(target->env->mem, *out, 1, err));
    **out = (rolling_writer){target, partition, NULL, 1};
    return PARKA_OK;
}

void rolling_writer_free(rolling_writer *s) {
    if (s) base_file_free(s->file);
    mem_free(s);
}

void rolling_writer_adopt(rolling_writer *s, base_file *file) { s->file = file; }
double insert_row_bytes(const col_array *rows) {
    return (double)col_size_bytes(rows) / (double)rows->length + RECORD_KEY_BYTES;
}

parka_status rolling_writer_finish(rolling_writer *s, parka_error *err) {
    parka_status rc = s->file ? base_file_finish(s->file, err) : PARKA_OK;
    base_file_free(s->file);
    s->file = NULL;
    return rc;
}

/* How many of `left` rows the next row group takes; 0 if the file is full. */
static size_t rows_that_fit(const rolling_writer *s, size_t left, double row_bytes) {
    double most = (double)s->target->settings.max_file_bytes, room = most - (double)base_file_bytes(s->file);
    double fitting = MAX(room, 0) / (row_bytes * s->shrink);
    bool empty = !s->file->stat.num_writes, is_bucket = s->target->settings.index.buckets;
    if (is_bucket) fitting = (double)left; /* A bucket is one file, whatever its size. */
    if (!empty && !is_bucket &&
        (s->file->stat.num_writes >= MOST_FILE_ROWS || (room < most / 16 && fitting < (double)left)))
        return 0;
    size_t groups = MAX(left / SPOOL_RUN_ROWS, (size_t)((double)left * row_bytes) / s->target->spill.run_bytes);
    size_t even = groups > 1 ? (left + groups - 1) / groups : left;
    return MAX((size_t)MIN(fitting, (double)even), empty);
}

static parka_status add_range(rolling_writer *s, const col_array *rows, size_t first, size_t count, parka_error *err) {
    s->file->stat.num_inserts += (int64_t)count;
    bool stored = rows->field == &s->target->schema.stored;
    if (count == rows->length) return (stored ? base_file_add_stored : base_file_add_staged)(s->file, rows, err);
    col_array part;
    TRY(col_init(col_mem(rows), rows->field, &part, err));
    parka_status rc = col_append_range(&part, rows, first, count, err);
    if (!rc) rc = (stored ? base_file_add_stored : base_file_add_staged)(s->file, &part, err);
    col_clear(&part);
    return rc;
}

parka_status rolling_writer_put(rolling_writer *s, const col_array *rows, size_t first, parka_error *err) {
    double row_bytes = insert_row_bytes(rows);
    while (first < rows->length) {
        if (!s->file) TRY(base_file_open(s->target, s->partition, NULL, &s->file, err));
        size_t count = rows_that_fit(s, rows->length - first, row_bytes);
        if (!count) {
            TRY(rolling_writer_finish(s, err));
            continue;
        }
        uint64_t before = base_file_bytes(s->file);
        TRY(add_range(s, rows, first, count, err));
        /* A few rows are mostly overhead, and say little of the rest. */
        double taken = (double)(base_file_bytes(s->file) - before),
               prior = (double)s->target->settings.max_file_bytes / 8;
        prior = MIN(prior, 1 << 20);
        s->shrink = (taken + prior) / ((double)count * row_bytes + prior / s->shrink);
        first += count;
    }
    return PARKA_OK;
}
