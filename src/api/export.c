/* parka_export: writes an Arrow stream as text or as a Parquet file. */
#include <unistd.h>

#include "api/arguments.h"
#include "api/destination.h"
#include "column/arrow/arrow.h"
#include "format/parquet/writer.h"
#include "format/text/print/print.h"
#include "util/budget.h"

#define BATCH_BYTES ((size_t)8 << 20)
#define ROW_GROUP_BYTES ((size_t)128 << 20)
#define LEAST_ROW_GROUP_BYTES ((size_t)1 << 20)
#define ROW_GROUP_ROWS ((size_t)1 << 20)

typedef struct {
    mem_pool *mem;
    thread_pool *pool;
    col_source *source;
    destination to;
    text_printer *printer;
    pq_writer *writer;
    pq_write_options parquet;
    col_array row_group; /* Rows that wait for the next row group. */
    uint64_t rows;
} exporter;

static parka_status check_options(const parka_export_options *options, pq_write_options *parquet, parka_error *err) {
    if ((unsigned)options->format > PARKA_FORMAT_PARQUET)
        return err_set(err, PARKA_BAD_INPUT, "there is no format number %d", (int)options->format);
    if (options->no_header && options->format != PARKA_FORMAT_CSV)
        return err_set(err, PARKA_BAD_INPUT, "only CSV output can go without its header");
    if (options->escape_formulas && options->format != PARKA_FORMAT_CSV)
        return err_set(err, PARKA_BAD_INPUT, "only CSV output escapes formulas");
    *parquet = pq_write_defaults();
    if (!options->compression) return PARKA_OK;
    if (options->format != PARKA_FORMAT_PARQUET)
        return err_set(err, PARKA_BAD_INPUT, "only Parquet output takes a compression");
    return pq_codec_parse(options->compression, &parquet->codec, err);
}

static parka_status begin(exporter *self, const parka_export_options *options, parka_error *err) {
    const col_field *schema = self->source->schema;
    io_output *output = &self->to.output;
    TRY(check_options(options, &self->parquet, err));
    TRY(pool_new(self->mem, 0, &self->pool, err));
    store_options storage = {options->num_storage_options, options->storage_options};
    if (storage.count) API_REQUIRE(options->storage_options, err);
    TRY(destination_open(self->mem, options->path, storage, &self->to, err));
    if (options->format == PARKA_FORMAT_TABLE)
        return print_table_open(self->mem, schema, options->width, output, &self->printer, err);

    if (options->format != PARKA_FORMAT_PARQUET) {
        line_style style = {options->format == PARKA_FORMAT_JSONL, !options->no_header, options->escape_formulas,
                            isatty(self->to.fd)};
        return print_lines_open(self->mem, self->pool, schema, style, output, &self->printer, err);
    }
    TRY(col_init(self->mem, schema, &self->row_group, err));
    return pq_writer_open(self->mem, schema, output, &self->writer, err);
}

static parka_status write_row_group(exporter *self, parka_error *err) {
    if (self->row_group.length)
        TRY(pq_writer_add_batch(self->writer, &self->parquet, self->pool, &self->row_group, err));
    col_reset(&self->row_group);
    return PARKA_OK;
}

static parka_status add_to_row_groups(exporter *self, const col_array *batch, size_t rows, parka_error *err) {
    size_t most_bytes = MIN(ROW_GROUP_BYTES, MAX(budget_export_row_group(self->mem), LEAST_ROW_GROUP_BYTES));
    for (size_t first = 0, count; first < rows; first += count) {
        count = MIN(rows - first, ROW_GROUP_ROWS - self->row_group.length);
        TRY(col_append_range(&self->row_group, batch, first, count, err));
        if (self->row_group.length == ROW_GROUP_ROWS || col_size_bytes(&self->row_group) >= most_bytes)
            TRY(write_row_group(self, err));
    }
    return PARKA_OK;
}

static parka_status copy_rows(exporter *self, uint64_t limit, parka_error *err) {
    for (bool more = true; more && self->rows < limit;) {
        col_array batch = {0};
        parka_status rc = self->source->next(self->source, &batch, err);
        size_t rows = MIN(batch.length, limit - self->rows);
        more = rows;
        if (!rc && rows && self->printer) rc = self->printer->add(self->printer, &batch, rows, err);
        if (!rc && rows && self->writer) rc = add_to_row_groups(self, &batch, rows, err);
        col_clear(&batch);
        TRY(rc);
        self->rows += rows;
    }
    return PARKA_OK;
}

/* Parquet has no type for durations, so the footer gets a letter for each leaf column; see PQ_DURATIONS_KEY. */
static void put_duration_letters(buf *out, const col_field *field) {
    for (size_t i = 0; i < field->num_children; i++) put_duration_letters(out, &field->children[i]);
    if (!col_is_nested(field)) buf_put_byte(out, !field->duration ? '-' : field->unit == COL_NANOS ? 'n' : 'u');
}

static parka_status finish_parquet(exporter *self, parka_error *err) {
    buf letters = {.mem = self->mem};
    put_duration_letters(&letters, self->source->schema);
    bool has_durations = strpbrk(buf_text(&letters), "un");

    parka_status rc = buf_status(&letters, err);
    pq_key_value note = {PQ_DURATIONS_KEY, buf_span(&letters)};
    if (!rc) rc = pq_writer_finish(self->writer, &note, has_durations, err);
    buf_clear(&letters);
    return rc;
}

static parka_status finish(exporter *self, parka_error *err) {
    if (self->printer) {
        if (self->printer->finish) TRY(self->printer->finish(self->printer, err));
    } else {
        TRY(write_row_group(self, err));
        TRY(finish_parquet(self, err));
    }
    return destination_publish(&self->to, err);
}

parka_status parka_export(struct ArrowArrayStream *stream, const parka_export_options *options, uint64_t *out_rows,
                          parka_error *err) {
    parka_export_options taken;
    if (out_rows) *out_rows = 0;
    exporter self = {.mem = mem_pool_new(budget_export_limit(col_stream_memory_limit(stream)))};
    if (!self.mem) {
        if (stream && stream->release) stream->release(stream);
        return err_memory(err);
    }

    parka_status rc;
    TRY_DONE(col_source_import(self.mem, stream, BATCH_BYTES, &self.source, err));
    TRY_DONE(api_read_options(options, &taken, err));
    TRY_DONE(begin(&self, &taken, err));
    TRY_DONE(copy_rows(&self, taken.limit < 0 ? UINT64_MAX : (uint64_t)taken.limit, err));
    TRY_DONE(finish(&self, err));
done:
    if (out_rows) *out_rows = self.rows;
    if (self.printer) self.printer->free(self.printer);
    pq_writer_free(self.writer);
    col_clear(&self.row_group);
    destination_close(&self.to);
    col_source_free(self.source);
    pool_free(self.pool);
    mem_pool_release(self.mem);
    return rc;
}
