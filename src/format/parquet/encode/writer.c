/* Lays out a file:  "PAR1" | row groups | column indexes | offset indexes | footer | its size u32 | "PAR1" */
#include <assert.h>

#include "format/parquet/checksums.h"
#include "format/parquet/decode/calendar.h"
#include "format/parquet/encode/chunk.h"
#include "format/parquet/encode/thrift_fields.h"

/* The three structs that describe a leaf in a row group. Each kind gathers in a buffer of its own until the end. */
enum { METADATA, COLUMN_INDEX, OFFSET_INDEX, NUM_PARTS };

typedef struct {
    io_extent parts[NUM_PARTS]; /* Within those buffers. */
} leaf_record;

typedef struct {
    uint64_t rows, offset, stored_bytes, uncompressed_bytes;
} row_group_record;

struct pq_writer {
    arena arena;
    const col_field *schema;
    pq_layout layout;
    io_output *output;
    uint64_t bytes, rows;
    buf parts[NUM_PARTS];
    VEC(leaf_record) leaves; /* Of every row group so far, in the file's order. */
    VEC(row_group_record) row_groups;
    const pq_file *model;    /* The file whose annotations are kept, or NULL. */
    bool has_ancient_values; /* Dates or times from before the Gregorian calendar. */
};

static parka_status emit(pq_writer *w, span bytes, parka_error *err) {
    w->bytes += bytes.size;
    return bytes.size ? w->output->write(w->output, bytes, err) : PARKA_OK;
}

parka_status pq_writer_open(mem_pool *mem, const col_field *schema, io_output *output, pq_writer **out,
                            parka_error *err) {
    TRY(MEM_NEW(mem, *out, 1, err));
    pq_writer *w = *out;
    *w = (pq_writer){.arena.mem = mem, .schema = schema, .output = output, .leaves.mem = mem, .row_groups.mem = mem};
    for (size_t p = 0; p < NUM_PARTS; p++) w->parts[p].mem = mem;
    parka_status rc = pq_layout_make(&w->arena, schema->children, schema->num_children, &w->layout, err);
    if (!rc) rc = emit(w, span_of_text("PAR1"), err);
    if (rc) {
        pq_writer_free(w);
        *out = NULL;
    }
    return rc;
}

void pq_writer_free(pq_writer *writer) {
    if (!writer) return;
    for (size_t p = 0; p < NUM_PARTS; p++) buf_clear(&writer->parts[p]);
    VEC_CLEAR(&writer->leaves);
    VEC_CLEAR(&writer->row_groups);
    arena_clear(&writer->arena);
    mem_free(writer);
}

uint64_t pq_writer_bytes(const pq_writer *writer) { return writer->bytes; }

void pq_writer_keep_annotations(pq_writer *writer, const pq_file *model) { writer->model = model; }

/* A chunk made for another field would be read as other values, with no error. */
static parka_status check_chunks(const pq_writer *w, pq_chunk *const *chunks, parka_error *err) {
    size_t leaf = 0;
    for (size_t c = 0; c < w->schema->num_children; c++) {
        const pq_layout *layout = &chunks[c]->layout;
        size_t count = 0;
        while (leaf + count < w->layout.count && w->layout.leaves[leaf + count].steps->child == c) count++;
        bool fits = chunks[c]->rows == chunks[0]->rows && layout->count == count;
        for (size_t i = 0; fits && i < count; i++)
            fits = pq_leaves_alike(&layout->leaves[i], &w->layout.leaves[leaf++]);
        if (!fits) {
            return err_set(err, PARKA_BAD_INPUT, "column '%s' does not have the type or length of its row group",
                           w->schema->children[c].name);
        }
    }
    return PARKA_OK;
}

static bool has_ancient_values(const pq_leaf *leaf, const pq_leaf_pages *pages) {
    for (size_t i = 0; i < pages->infos.count; i++) {
        const pq_page_info *info = &pages->infos.at[i];
        if (info->null_count == info->num_values || info->has_nan) continue;
        if (pq_bound_is_ancient(leaf, (span){pages->bounds.data + info->bounds_at, info->min_bytes})) return true;
    }
    return false;
}

static parka_status add_leaf(pq_writer *w, const pq_leaf *leaf, const pq_leaf_pages *pages, parka_error *err) {
    w->has_ancient_values |= has_ancient_values(leaf, pages);

    leaf_record record;
    for (size_t p = 0; p < NUM_PARTS; p++) record.parts[p].offset = w->parts[p].size;
    pq_put_column_metadata(&w->parts[METADATA], leaf, pages, w->bytes);
    pq_put_column_index(&w->parts[COLUMN_INDEX], leaf, pages);
    pq_put_offset_index(&w->parts[OFFSET_INDEX], pages, w->bytes);
    for (size_t p = 0; p < NUM_PARTS; p++) {
        TRY(buf_status(&w->parts[p], err));
        record.parts[p].size = w->parts[p].size - record.parts[p].offset;
    }
    VEC_PUSH(&w->leaves, record);
    TRY(VEC_STATUS(&w->leaves, err));

    TRY(emit(w, buf_span(&pages->dictionary), err));
    return emit(w, buf_span(&pages->pages), err);
}

parka_status pq_writer_add_row_group(pq_writer *writer, pq_chunk *const *chunks, parka_error *err) {
    TRY(check_chunks(writer, chunks, err));
    if (!writer->schema->num_children || !chunks[0]->rows) return PARKA_OK;

    row_group_record row_group = {.rows = chunks[0]->rows, .offset = writer->bytes};
    const pq_leaf *leaf = writer->layout.leaves;
    for (size_t c = 0; c < writer->schema->num_children; c++) {
        for (size_t i = 0; i < chunks[c]->layout.count; i++) {
            TRY(add_leaf(writer, leaf++, &chunks[c]->leaves[i], err));
            row_group.uncompressed_bytes += pq_pages_uncompressed_bytes(&chunks[c]->leaves[i]);
        }
    }
    assert(leaf == writer->layout.leaves + writer->layout.count);

    row_group.stored_bytes = writer->bytes - row_group.offset;
    writer->rows += row_group.rows;
    VEC_PUSH(&writer->row_groups, row_group);
    return VEC_STATUS(&writer->row_groups, err);
}

typedef struct {
    const pq_writer *writer;
    const pq_write_options *options;
    const col_array *batch;
    pq_chunk **chunks;
} batch_job;

static parka_status encode_column(void *context, size_t column, parka_error *err) {
    const batch_job *job = context;
    return pq_chunk_encode(job->writer->arena.mem, job->options, &job->writer->schema->children[column],
                           &job->batch->children[column], &job->chunks[column], err);
}

parka_status pq_writer_add_batch(pq_writer *writer, const pq_write_options *options, thread_pool *pool,
                                 const col_array *batch, parka_error *err) {
    size_t columns = writer->schema->num_children;
    batch_job job = {writer, options, batch, mem_zalloc(writer->arena.mem, columns, sizeof(pq_chunk *))};
    if (!job.chunks) return err_memory(err);
    parka_status rc = pool_for(pool, columns, encode_column, &job, err);
    if (!rc) rc = pq_writer_add_row_group(writer, job.chunks, err);
    for (size_t i = 0; i < columns; i++) pq_chunk_free(job.chunks[i]);
    mem_free(job.chunks);
    return rc;
}

/* ---- The footer. It is made before the page indexes are written, so `bytes` is still where they begin. ---- */

static void put_column_chunk(const pq_writer *w, const leaf_record *record, buf *out) {
    const io_extent *parts = record->parts;
    pq_struct chunk = {.out = out};
    pq_put_i64(&chunk, CHUNK_OFFSET, 0);
    pq_put_field(&chunk, CHUNK_METADATA, PQ_WIRE_STRUCT);
    buf_put(out, w->parts[METADATA].data + parts[METADATA].offset, parts[METADATA].size);
    pq_put_i64(&chunk, CHUNK_OFFSET_INDEX_OFFSET, w->bytes + w->parts[COLUMN_INDEX].size + parts[OFFSET_INDEX].offset);
    pq_put_i32(&chunk, CHUNK_OFFSET_INDEX_BYTES, (uint32_t)parts[OFFSET_INDEX].size);
    if (parts[COLUMN_INDEX].size) {
        pq_put_i64(&chunk, CHUNK_COLUMN_INDEX_OFFSET, w->bytes + parts[COLUMN_INDEX].offset);
        pq_put_i32(&chunk, CHUNK_COLUMN_INDEX_BYTES, (uint32_t)parts[COLUMN_INDEX].size);
    }
    pq_put_end(&chunk);
}

static void put_row_groups(const pq_writer *w, pq_struct *file) {
    const leaf_record *leaf = w->leaves.at;
    pq_put_list(file, FILE_ROW_GROUPS, PQ_WIRE_STRUCT, w->row_groups.count);
    for (size_t g = 0; g < w->row_groups.count; g++) {
        const row_group_record *record = &w->row_groups.at[g];
        pq_struct row_group = {.out = file->out};
        pq_put_list(&row_group, ROW_GROUP_COLUMNS, PQ_WIRE_STRUCT, w->layout.count);
        for (size_t i = 0; i < w->layout.count; i++) put_column_chunk(w, leaf++, file->out);
        pq_put_i64(&row_group, ROW_GROUP_BYTES, record->uncompressed_bytes);
        pq_put_i64(&row_group, ROW_GROUP_NUM_ROWS, record->rows);
        pq_put_i64(&row_group, ROW_GROUP_OFFSET, record->offset);
        pq_put_i64(&row_group, ROW_GROUP_STORED_BYTES, record->stored_bytes);
        pq_put_end(&row_group);
    }
}

static void put_entry(buf *out, const char *key, span value) {
    pq_struct entry = {.out = out};
    pq_put_binary(&entry, ENTRY_KEY, span_of_text(key));
    pq_put_binary(&entry, ENTRY_VALUE, value);
    pq_put_end(&entry);
}

static void put_entries(const pq_writer *w, const pq_key_value *metadata, size_t count, pq_struct *file) {
    if (!count && !w->has_ancient_values) return;
    pq_put_list(file, FILE_KEY_VALUES, PQ_WIRE_STRUCT, count + w->has_ancient_values);
    for (size_t i = 0; i < count; i++) put_entry(file->out, metadata[i].key, metadata[i].value);

    /* Spark refuses to read early dates unless the footer tells their calendar, and only this key can tell it. */
    if (w->has_ancient_values)
        put_entry(file->out, PQ_SPARK_VERSION_KEY, span_of_text(PQ_SPARK_FIRST_PROLEPTIC_VERSION));
}

static void put_footer(const pq_writer *w, const pq_key_value *metadata, size_t count, buf *out) {
    size_t start = out->size;
    pq_struct file = {.out = out};
    pq_put_i32(&file, FILE_VERSION, 1);
    pq_put_schema(&file, FILE_SCHEMA, w->schema, w->model);
    pq_put_i64(&file, FILE_NUM_ROWS, w->rows);
    put_row_groups(w, &file);
    put_entries(w, metadata, count, &file);
    pq_put_binary(&file, FILE_CREATED_BY, span_of_text(PQ_CREATOR PARKA_VERSION PQ_BUILD));
    pq_put_list(&file, FILE_COLUMN_ORDERS, PQ_WIRE_STRUCT, w->layout.count);
    for (size_t i = 0; i < w->layout.count; i++) {
        pq_struct order = {.out = out};
        pq_put_empty_struct(&order, ORDER_BY_TYPE);
        pq_put_end(&order);
    }
    pq_end_checked_footer(out, start);
}

parka_status pq_writer_finish(pq_writer *writer, const pq_key_value *metadata, size_t count, parka_error *err) {
    buf tail = {.mem = writer->arena.mem};
    buf_put_span(&tail, buf_span(&writer->parts[COLUMN_INDEX]));
    buf_put_span(&tail, buf_span(&writer->parts[OFFSET_INDEX]));

    size_t start = tail.size;
    put_footer(writer, metadata, count, &tail);
    size_t footer_bytes = tail.size - start;
    buf_put_le32(&tail, (uint32_t)footer_bytes);
    buf_put_text(&tail, "PAR1");

    parka_status rc = buf_status(&tail, err);
    if (!rc && footer_bytes > LIMIT_FOOTER_BYTES)
        rc = limit_refuse_bytes(err, "the Parquet footer", LIMIT_FOOTER_BYTES);
    if (!rc) rc = emit(writer, buf_span(&tail), err);
    buf_clear(&tail);
    return rc;
}
