#include "datafile/rolling_writer.h"

/* Bounds the memory of a file's bloom filter, and the cost of probing it. */
#define MOST_FILE_ROWS ((int64_t)8 << 20)
#define RECORD_KEY_BYTES 16

struct rolling_writer {
    write_target *target;
    const char *partition;
    base_file *file;
    double size_ratio; /* The bytes that rows have lately taken, as a share of their insert_row_bytes. */
};

parka_status rolling_writer_new(write_target *target, const char *partition, rolling_writer **out, parka_error *err) {
    TRY(MEM_NEW(target->env->mem, *out, 1, err));
    **out = (rolling_writer){target, partition, NULL, 1};
    return PARKA_OK;
}

void rolling_writer_free(rolling_writer *writer) {
    if (writer) base_file_free(writer->file);
    mem_free(writer);
}

void rolling_writer_adopt(rolling_writer *writer, base_file *file) { writer->file = file; }
double insert_row_bytes(const col_array *rows) {
    return (double)col_size_bytes(rows) / (double)rows->length + RECORD_KEY_BYTES;
}

parka_status rolling_writer_finish(rolling_writer *writer, parka_error *err) {
    parka_status rc = writer->file ? base_file_finish(writer->file, err) : PARKA_OK;
    base_file_free(writer->file);
    writer->file = NULL;
    return rc;
}

/* How many of `left` rows the next row group takes; 0 if the file is full. */
static size_t rows_that_fit(const rolling_writer *writer, size_t left, double row_bytes) {
    double most = (double)writer->target->settings.max_file_bytes, room = most - (double)base_file_bytes(writer->file);
    double fitting = MAX(room, 0) / (row_bytes * writer->size_ratio);
    bool empty = !writer->file->stat.num_writes, is_bucket = writer->target->settings.index.buckets;
    if (is_bucket) fitting = (double)left; /* A bucket is one file, whatever its size. */
    bool is_full = writer->file->stat.num_writes >= MOST_FILE_ROWS || (room < most / 16 && fitting < (double)left);
    if (is_full && !empty && !is_bucket) return 0;

    /* Many rows are cut into row groups of one size, so that the last is not a tiny one. */
    size_t row_groups =
        MAX(left / SPOOL_RUN_ROWS, (size_t)((double)left * row_bytes) / writer->target->spill.run_bytes);
    size_t even = row_groups > 1 ? (left + row_groups - 1) / row_groups : left;
    return MAX((size_t)MIN(fitting, (double)even), empty);
}

static parka_status add_range(rolling_writer *writer, const col_array *rows, size_t first, size_t count,
                              parka_error *err) {
    writer->file->stat.num_inserts += (int64_t)count;
    bool stored = rows->field == &writer->target->schema.stored;
    if (count == rows->length) return (stored ? base_file_add_stored : base_file_add_staged)(writer->file, rows, err);
    col_array part;
    TRY(col_init(col_mem(rows), rows->field, &part, err));
    parka_status rc = col_append_range(&part, rows, first, count, err);
    if (!rc) rc = (stored ? base_file_add_stored : base_file_add_staged)(writer->file, &part, err);
    col_clear(&part);
    return rc;
}

parka_status rolling_writer_put(rolling_writer *writer, const col_array *rows, size_t first, parka_error *err) {
    double row_bytes = insert_row_bytes(rows);
    while (first < rows->length) {
        if (!writer->file) TRY(base_file_open(writer->target, writer->partition, NULL, &writer->file, err));
        size_t count = rows_that_fit(writer, rows->length - first, row_bytes);
        if (!count) {
            TRY(rolling_writer_finish(writer, err));
            continue;
        }
        uint64_t before = base_file_bytes(writer->file);
        TRY(add_range(writer, rows, first, count, err));
        /* Learn how well the rows compress. A few rows are mostly overhead and say little of the rest, so the ratio so
         * far keeps the weight of `prior` bytes. */
        double taken = (double)(base_file_bytes(writer->file) - before),
               prior = (double)writer->target->settings.max_file_bytes / 8;
        prior = MIN(prior, 1 << 20);
        writer->size_ratio = (taken + prior) / ((double)count * row_bytes + prior / writer->size_ratio);
        first += count;
    }
    return PARKA_OK;
}
