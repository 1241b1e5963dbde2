/* Lays out a file:  "PAR1" | row groups | column indexes | offset indexes | footer | its size u32 | "PAR1" */
#include "format/parquet/checksums.h"
#include "format/parquet/decode/calendar.h"
#include "format/parquet/encode/chunk.h"

/* The three structs that describe a leaf in a group. Each kind gathers in a buffer of its own until the end. */
enum { METADATA, COLUMN_INDEX, OFFSET_INDEX, NUM_PARTS };

typedef struct {
    io_extent parts[NUM_PARTS]; /* Within those buffers. */
} leaf_record;

typedef struct {
    uint64_t rows, offset, stored_bytes, uncompressed_bytes;
} group_record;

struct pq_writer {
    arena arena;
    const col_field *schema;
    pq_layout layout;
    io_output *output;
    uint64_t bytes, rows;
    buf parts[NUM_PARTS];
    buf leaves, groups;
    const pq_file *model;
    bool has_ancient_values;
};

static parka_status emit(pq_writer *w, span bytes, parka_error *err) {
    w->bytes += bytes.size;
    return bytes.size ? w->output->write(w->output, bytes, err) : PARKA_OK;
}

parka_status pq_writer_open(mem_pool *mem, const col_field *schema, io_output *output, pq_writer **out,
                            parka_error *err) {
    TRY(MEM_NEW(mem, *out, 1, err));
    pq_writer *w = *out;
    *w = (pq_writer){.arena.mem = mem, .schema = schema, .output = output, .leaves.mem = mem, .groups.mem = mem};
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
    buf_clear(&writer->leaves);
    buf_clear(&writer->groups);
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
    for (size_t i = 0; i < BUF_COUNT(&pages->notes, pq_page_note); i++) {
        const pq_page_note *note = &BUF_ITEMS(&pages->notes, pq_page_note)[i];
        if (note->null_count == note->num_values || note->has_nan) continue;
        if (pq_bound_is_ancient(leaf, (span){pages->bounds.data + note->bounds_at, note->min_bytes})) return true;
    }
    return false;
}

static parka_status add_leaf(pq_writer *w, const pq_leaf *leaf, const pq_leaf_pages *pages, pq_codec codec,
                             parka_error *err) {
    leaf_record record;
    w->has_ancient_values |= has_ancient_values(leaf, pages);
    for (size_t p = 0; p < NUM_PARTS; p++) record.parts[p].offset = w->parts[p].size;
    pq_put_column_metadata(&w->parts[METADATA], leaf, pages, codec, w->bytes);
    pq_put_column_index(&w->parts[COLUMN_INDEX], leaf, pages);
    pq_put_offset_index(&w->parts[OFFSET_INDEX], pages, w->bytes);
    for (size_t p = 0; p < NUM_PARTS; p++) {
        TRY(buf_status(&w->parts[p], err));
        record.parts[p].size = w->parts[p].size - record.parts[p].offset;
    }
    BUF_PUSH(&w->leaves, record);
    TRY(buf_status(&w->leaves, err));
    TRY(emit(w, buf_span(&pages->dictionary), err));
    return emit(w, buf_span(&pages->pages), err);
}

parka_status pq_writer_add_group(pq_writer *writer, pq_chunk *const *chunks, parka_error *err) {
    TRY(check_chunks(writer, chunks, err));
    if (!writer->schema->num_children || !chunks[0]->rows) return PARKA_OK;
    group_record group = {.rows = chunks[0]->rows, .offset = writer->bytes};
    const pq_leaf *leaf = writer->layout.leaves;
    for (size_t c = 0; c < writer->schema->num_children; c++) {
        for (size_t i = 0; i < chunks[c]->layout.count; i++) {
            TRY(add_leaf(writer, leaf++, &chunks[c]->leaves[i], chunks[c]->codec, err));
            group.uncompressed_bytes += pq_pages_uncompressed_bytes(&chunks[c]->leaves[i]);
        }
    }
    group.stored_bytes = writer->bytes - group.offset;
    writer->rows += group.rows;
    BUF_PUSH(&writer->groups, group);
    return buf_status(&writer->groups, err);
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
    if (!rc) rc = pq_writer_add_group(writer, job.chunks, err);
    for (size_t i = 0; i < columns; i++) pq_chunk_free(job.chunks[i]);
    mem_free(job.chunks);
    return rc;
}

/* ---- The footer, made while `bytes` is still where the indexes begin ---- */

static void put_column_chunk(const pq_writer *w, const leaf_record *record, buf *out) {
    const io_extent *parts = record->parts;
    pq_struct chunk = {.out = out};
    pq_put_i64(&chunk, 2, 0);
    pq_put_field(&chunk, 3, PQ_WIRE_STRUCT);
    buf_put(out, w->parts[METADATA].data + parts[METADATA].offset, parts[METADATA].size);
    pq_put_i64(&chunk, 4, w->bytes + w->parts[COLUMN_INDEX].size + parts[OFFSET_INDEX].offset);
    pq_put_i32(&chunk, 5, (uint32_t)parts[OFFSET_INDEX].size);
    if (parts[COLUMN_INDEX].size) {
        pq_put_i64(&chunk, 6, w->bytes + parts[COLUMN_INDEX].offset);
        pq_put_i32(&chunk, 7, (uint32_t)parts[COLUMN_INDEX].size);
    }
    pq_put_end(&chunk);
}

static void put_groups(const pq_writer *w, pq_struct *file) {
    const leaf_record *leaf = BUF_ITEMS(&w->leaves, leaf_record);
    pq_put_list(file, 4, PQ_WIRE_STRUCT, BUF_COUNT(&w->groups, group_record));
    for (size_t g = 0; g < BUF_COUNT(&w->groups, group_record); g++) {
        const group_record *record = &BUF_ITEMS(&w->groups, group_record)[g];
        pq_struct group = {.out = file->out};
        pq_put_list(&group, 1, PQ_WIRE_STRUCT, w->layout.count);
        for (size_t i = 0; i < w->layout.count; i++) put_column_chunk(w, leaf++, file->out);
        pq_put_i64(&group, 2, record->uncompressed_bytes);
        pq_put_i64(&group, 3, record->rows);
        pq_put_i64(&group, 5, record->offset);
        pq_put_i64(&group, 6, record->stored_bytes);
        pq_put_end(&group);
    }
}

static void put_entry(buf *out, const char *key, span value) {
    pq_struct entry = {.out = out};
    pq_put_binary(&entry, 1, span_of_text(key));
    pq_put_binary(&entry, 2, value);
    pq_put_end(&entry);
}

static void put_entries(const pq_writer *w, const pq_key_value *metadata, size_t count, pq_struct *file) {
    if (!count && !w->has_ancient_values) return;
    pq_put_list(file, 5, PQ_WIRE_STRUCT, count + w->has_ancient_values);
    for (size_t i = 0; i < count; i++) put_entry(file->out, metadata[i].key, metadata[i].value);

    /* Spark refuses to read early dates unless the footer tells their calendar, and only this key can tell it. */
    if (w->has_ancient_values)
        put_entry(file->out, PQ_SPARK_VERSION_KEY, span_of_text(PQ_SPARK_FIRST_PROLEPTIC_VERSION));
}

static void put_footer(const pq_writer *w, const pq_key_value *metadata, size_t count, buf *out) {
    size_t start = out->size;
    pq_struct file = {.out = out};
    pq_put_i32(&file, 1, 1);
    pq_put_schema(&file, 2, w->schema, w->model);
    pq_put_i64(&file, 3, w->rows);
    put_groups(w, &file);
    put_entries(w, metadata, count, &file);
    pq_put_binary(&file, 6, span_of_text(PQ_CREATOR PARKA_VERSION PQ_BUILD));
    pq_put_list(&file, 7, PQ_WIRE_STRUCT, w->layout.count);
    for (size_t i = 0; i < w->layout.count; i++) {
        pq_struct order = {.out = out};
        pq_put_empty_struct(&order, 1); /* Bounds follow the order of the column's type. */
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
