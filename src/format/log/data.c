/* Avro and CDC content is `version i32 | count i32 | records`, alike in every version. Parquet content is a file, and
 * so is HFile content, whose values are Avro records. */
#include "format/log/data.h"

#include <inttypes.h>

#include "format/avro/rows.h"
#include "format/hfile/reader.h"

#define CONTENT_VERSION 3
#define AVRO_HEAD_BYTES 8
#define LEAST_ROW_BYTES 16     /* In memory, where a block is held whole. */
#define HFILE_KEY_COLUMN "key" /* Hudi leaves a column of this name empty, since the row holds it. */

struct log_data {
    arena arena;
    col_field schema;
    size_t rows;
    const avro_schema *avro;
    log_block block;
    io_input *input;
    pq_file *parquet;
    buf unpacked;       /* An HFile's values, laid out as an Avro block's. */
    col_array row_keys; /* An HFile's keys, if a column is to be filled from them. */
};

static parka_status parse_schema(log_data *data, const log_block *block, parka_error *err) {
    if (!block->header[LOG_KEY_SCHEMA].size) return err_set(err, PARKA_CORRUPT, "the log block has no schema");
    TRY(avro_schema_parse(&data->arena, block->header[LOG_KEY_SCHEMA], &data->avro, err));
    return avro_schema_to_field(&data->arena, data->avro, &data->schema, err);
}

static parka_status open_input(log_data *data, const log_block *block, parka_error *err) {
    return block->file ? io_open_part(data->arena.mem, block->file, block->content_offset, block->content.size,
                                      &data->input, err)
                       : io_open_span(data->arena.mem, block->content, &data->input, err);
}

static parka_status open_avro(log_data *data, const log_block *block, parka_error *err) {
    uint32_t version, count;
    span head;
    TRY(log_block_content(block, AVRO_HEAD_BYTES, &data->unpacked, &head, err));
    if (!cur_be32(&head, &version) || !cur_be32(&head, &count) ||
        count > (block->content.size - AVRO_HEAD_BYTES) / sizeof(uint32_t))
        return err_set(err, PARKA_CORRUPT, "the Avro block is too short for its records");
    if (version > CONTENT_VERSION)
        return err_set(err, PARKA_UNSUPPORTED, "Avro block version %" PRIu32 " is not supported", version);
    data->rows = count;
    return parse_schema(data, block, err);
}

static parka_status open_hfile(log_data *data, const log_block *block, parka_error *err) {
    hfile *file;
    TRY(parse_schema(data, block, err));
    for (const col_field *field = data->schema.children; field < data->schema.children + data->schema.num_children;
         field++) {
        if (field->kind == COL_STRING && !data->row_keys.field && !strcmp(field->name, HFILE_KEY_COLUMN))
            TRY(col_init(data->arena.mem, field, &data->row_keys, err));
    }
    TRY(open_input(data, block, err));
    TRY(hfile_open(data->arena.mem, data->input, &file, err));
    hfile_cursor row = hfile_cursor_of(file);
    parka_status rc;
    for (rc = hfile_seek(&row, (span){0}, err); !rc && row.valid; rc = hfile_next(&row, err)) {
        buf_put_be32(&data->unpacked, (uint32_t)row.value.size);
        buf_put_span(&data->unpacked, row.value);
        if (data->row_keys.field) TRY_DONE(col_append_value(&data->row_keys, row.key, err));
        data->rows++;
    }

    if (!rc && data->rows != hfile_num_rows(file)) rc = err_set(err, PARKA_CORRUPT, "the HFile miscounts its rows");
done:
    hfile_cursor_clear(&row);
    hfile_free(file);
    return rc ? rc : buf_status(&data->unpacked, err);
}

static parka_status open_parquet(log_data *data, const log_block *block, const pq_file *parsed, parka_error *err) {
    TRY(open_input(data, block, err));
    TRY(parsed ? pq_file_share(parsed, data->input, &data->parquet, err)
               : pq_file_open(data->arena.mem, data->input, &data->parquet, err));
    if (pq_file_rows(data->parquet) > limit_expanded_bytes(block->content.size) / LEAST_ROW_BYTES)
        return limit_refuse_ratio(err, "the log block");
    data->schema = *pq_file_schema(data->parquet);
    data->rows = (size_t)pq_file_rows(data->parquet);
    return PARKA_OK;
}

parka_status log_data_open(mem_pool *mem, const log_block *block, log_data **out, parka_error *err) {
    return log_data_open_parsed(mem, block, NULL, out, err);
}

parka_status log_data_open_parsed(mem_pool *mem, const log_block *block, const pq_file *parsed, log_data **out,
                                  parka_error *err) {
    *out = NULL;

    if (block->type < LOG_AVRO) return err_set(err, PARKA_CORRUPT, "the log block holds no rows");
    log_data *data;
    TRY(MEM_NEW(mem, data, 1, err));
    data->arena.mem = data->unpacked.mem = mem;
    data->block = *block;
    parka_status rc = block->type == LOG_PARQUET
                          ? open_parquet(data, block, parsed, err)
                          : (block->type == LOG_HFILE ? open_hfile : open_avro)(data, block, err);
    if (rc) log_data_free(data);
    else *out = data;
    return rc;
}

void log_data_free(log_data *data) {
    if (!data) return;
    if (data->parquet) pq_file_free(data->parquet);
    io_close(data->input);
    buf_clear(&data->unpacked);
    col_clear(&data->row_keys);
    arena_clear(&data->arena);
    mem_free(data);
}

const col_field *log_data_schema(const log_data *data) { return &data->schema; }
const pq_file *log_data_parquet(const log_data *data) { return data->parquet; }
size_t log_data_rows(const log_data *data) { return data->rows; }

uint64_t log_data_decoded_bytes(const log_data *data) {
    uint64_t bytes = 0;
    for (size_t group = 0; data->parquet && group < pq_file_groups(data->parquet); group++)
        bytes += pq_row_group_decoded_bytes(data->parquet, group);
    return MAX(bytes, data->block.content.size);
}

uint64_t log_data_column_bytes(const log_data *data, size_t column) {
    uint64_t bytes = 0;
    for (size_t group = 0; data->parquet && group < pq_file_groups(data->parquet); group++)
        bytes += pq_column_decoded_bytes(data->parquet, group, column);
    return bytes;
}

parka_status log_data_note(const log_data *data, const char *key, buf *out, bool *found, parka_error *err) {
    *found = false;
    return data->parquet ? pq_file_metadata(data->parquet, key, out, found, err) : PARKA_OK;
}

static parka_status read_avro(const log_data *data, col_array *columns, size_t count, parka_error *err) {
    col_field subset = {.name = "", .kind = COL_STRUCT, .num_children = count};
    TRY(MEM_NEW(data->arena.mem, subset.children, count, err));
    for (size_t i = 0; i < count; i++) subset.children[i] = *columns[i].field;
    col_array batch = {.field = &subset, .values.mem = data->arena.mem, .children = columns, .num_children = count};
    buf scratch = {.mem = data->arena.mem};
    span records = buf_span(&data->unpacked), head;
    parka_status rc = PARKA_OK;
    if (data->block.type != LOG_HFILE) {
        rc = log_block_content(&data->block, SIZE_MAX, &scratch, &records, err);
        if (!rc) cur_take(&records, AVRO_HEAD_BYTES, &head);
    }
    if (!rc) rc = avro_rows_decode(data->avro, &records, data->rows, &batch, err);
    buf_clear(&scratch);
    mem_free(subset.children);
    return !rc && records.size ? err_set(err, PARKA_CORRUPT, "the Avro block has more records than it counts") : rc;
}

static parka_status read_parquet(const pq_file *file, size_t column, const uint8_t *keep, col_array *out,
                                 parka_error *err) {
    for (size_t group = 0; group < pq_file_groups(file); group++) {
        pq_column *reader;
        TRY(pq_column_open(file, group, column, &reader, err));
        parka_status rc = pq_column_read(reader, (size_t)pq_row_group_rows(file, group), keep, out, err);
        if (keep) keep += pq_row_group_rows(file, group);
        pq_column_free(reader);
        TRY(rc);
    }
    return PARKA_OK;
}

parka_status log_data_read(log_data *data, const size_t *columns, size_t count, const uint8_t *keep, col_array *out,
                           parka_error *err) {
    parka_status rc = PARKA_OK;
    for (size_t i = 0; i < count; i++) out[i] = (col_array){0};
    for (size_t i = 0; !rc && i < count; i++) {
        rc = col_init(data->arena.mem, &data->schema.children[columns[i]], &out[i], err);
        if (!rc && data->parquet) rc = read_parquet(data->parquet, columns[i], keep, &out[i], err);
    }
    if (!rc && !data->parquet) rc = read_avro(data, out, count, err);
    for (size_t i = 0; !rc && i < count; i++) {
        if (out[i].field != data->row_keys.field || out[i].values.size) continue;
        col_reset(&out[i]);
        rc = col_append_range(&out[i], &data->row_keys, 0, data->rows, err);
    }
    for (size_t i = 0; !rc && keep && !data->parquet && i < count; i++) rc = col_retain(&out[i], keep, err);
    for (size_t i = 0; rc && i < count; i++) col_clear(&out[i]);
    return rc;
}

static parka_status write_avro(span schema_json, const col_array *batch, buf *out, parka_error *err) {
    arena a = {.mem = out->mem};
    const avro_schema *schema;
    buf_put_be32(out, CONTENT_VERSION);
    buf_put_be32(out, (uint32_t)batch->length);
    parka_status rc = avro_schema_parse(&a, schema_json, &schema, err);
    if (!rc) rc = avro_rows_encode(schema, batch, out, err);
    arena_clear(&a);
    return rc;
}

static parka_status write_parquet(const col_array *batch, const pq_key_value *note, const pq_write_options *options,
                                  thread_pool *pool, buf *out, parka_error *err) {
    io_buf_output sink = io_output_to_buf(out);
    pq_writer *writer;
    TRY(pq_writer_open(out->mem, batch->field, &sink.output, &writer, err));
    parka_status rc = pq_writer_add_batch(writer, options, pool, batch, err);
    if (!rc) rc = pq_writer_finish(writer, note, note != NULL, err);
    pq_writer_free(writer);
    return rc;
}

parka_status log_data_write(log_block_type type, const char *instant, span schema_json, const col_array *batch,
                            const pq_key_value *note, const pq_write_options *options, thread_pool *pool, buf *out,
                            parka_error *err) {
    log_block block = {type, .header = {[LOG_KEY_INSTANT] = span_of_text(instant), [LOG_KEY_SCHEMA] = schema_json}};
    log_frame frame = log_block_begin(out, &block);
    TRY(type == LOG_PARQUET ? write_parquet(batch, note, options, pool, out, err)
                            : write_avro(schema_json, batch, out, err));
    return log_block_end(out, frame, err);
}
