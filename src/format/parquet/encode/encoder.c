#include "format/parquet/encode/encoder.h"

#include <assert.h>
#include <libdeflate.h>

#include "format/parquet/checksums.h"
#include "format/parquet/encode/bounds.h"
#include "format/parquet/encode/integers.h"
#include "format/parquet/encode/kernels.h"
#include "format/parquet/encode/thrift_fields.h"
#include "format/parquet/encode/values.h"

parka_status pq_encoder_init(pq_encoder *e, const pq_write_options *options, pq_chunk *chunk, size_t leaf,
                             parka_error *err) {
    mem_pool *mem = chunk->arena.mem;
    *e = (pq_encoder){.leaf = &chunk->layout.leaves[leaf],
                      .options = options,
                      .out = &chunk->leaves[leaf],
                      .max_entries = SIZE_MAX,
                      .shredder = pq_shredder_new(mem),
                      .compressor = {.codec = options->codec, .by_data = options->codec_by_data},
                      .chooses_codec = options->codec_by_data};
    /* Every write reads the keys. Snappy halves plain integers by millions of tiny copies, and expanding those would
     * take as long as the rest of a small commit. */
    e->compressor.never_searches = options->portable && e->leaf->field->in_key && col_is_integer(e->leaf->field);
    e->body = e->compressed = e->marks = e->written_codes = (buf){.mem = mem};
    e->codes = e->scratch = (vec_u32){.mem = mem};
    TRY(col_init(mem, e->leaf->field, &e->used, err));
    return pq_builder_init(mem, e->leaf->field, &e->dictionary, err);
}

void pq_encoder_clear(pq_encoder *e) {
    pq_builder_clear(&e->dictionary);
    pq_shredder_clear(&e->shredder);
    pq_compressor_clear(&e->compressor);
    col_clear(&e->used);
    VEC_CLEAR(&e->codes);
    VEC_CLEAR(&e->scratch);
    buf *buffers[] = {&e->body, &e->compressed, &e->marks, &e->written_codes};
    for (size_t i = 0; i < COUNT_OF(buffers); i++) buf_clear(buffers[i]);
}

void pq_encoder_keep_codec(pq_encoder *e, pq_codec codec) {
    e->out->codec = e->compressor.codec = codec;
    e->chooses_codec = false;
}

bool pq_encoder_overflows(pq_encoder *e) {
    e->overflowed =
        e->dictionary.entries.length > e->max_entries || e->dictionary.entries.values.size > PQ_DICTIONARY_BYTES;
    return e->overflowed;
}

/* ---- One page ---- */

static parka_status compress_body(pq_encoder *e, span *out, parka_error *err) {
    bool is_first = !e->out->infos.count && !e->out->dictionary.size;
    parka_status rc = (e->chooses_codec && is_first ? pq_compress_choosing : pq_compress)(
        &e->compressor, buf_span(&e->body), &e->compressed, out, err);
    e->out->codec = e->compressor.codec;
    e->compressor.tail_bytes = 0;
    return rc;
}

/* Compresses `body` and appends it under its header. Fills in the info's sizes. */
static parka_status put_page(pq_encoder *e, buf *out, pq_page_info *info, parka_error *err) {
    TRY(buf_status(&e->body, err));
    span stored = buf_span(&e->body);
    if (stored.size <= LIMIT_PAGE_BYTES) TRY(compress_body(e, &stored, err));
    parka_status rc = limit_check_page("a Parquet page", stored.size, e->body.size, err);
    bool is_of_lists = info->type == PQ_DATA_PAGE && e->leaf->max_rep; /* Only a single row makes such a page huge. */
    if (!rc && is_of_lists && info->num_values * pq_level_bytes(e->leaf) > LIMIT_ROW_BYTES)
        rc = limit_refuse_bytes(err, "a row", LIMIT_ROW_BYTES);
    if (rc) return err_wrap(err, rc, "column '%s'", e->leaf->field->name);

    size_t start = out->size;
    pq_struct header = {.out = out};
    pq_put_i32(&header, HEADER_TYPE, info->type);
    pq_put_i32(&header, HEADER_BYTES, (uint32_t)e->body.size);
    pq_put_i32(&header, HEADER_STORED_BYTES, (uint32_t)stored.size);
    pq_put_i32(&header, HEADER_CRC, libdeflate_crc32(0, stored.at, stored.size));
    pq_struct details = pq_put_struct(&header, info->type == PQ_DATA_PAGE ? HEADER_DATA_PAGE : HEADER_DICTIONARY_PAGE);
    pq_put_i32(&details, PAGE_NUM_VALUES, info->num_values);
    pq_put_i32(&details, PAGE_ENCODING, info->encoding);
    if (info->type == PQ_DATA_PAGE) {
        pq_put_i32(&details, PAGE_DEFINITION_ENCODING, PQ_RLE);
        pq_put_i32(&details, PAGE_REPETITION_ENCODING, PQ_RLE);
    }
    pq_put_end(&details);
    pq_end_checked_struct(out, start);

    info->uncompressed_bytes = (uint32_t)(out->size - start + e->body.size);
    buf_put_span(out, stored);
    info->stored_bytes = (uint32_t)(out->size - start);
    return buf_status(out, err);
}

/* Puts the levels as runs, behind their size in bytes. NULL stands for levels that are all `max`. */
static void put_levels(pq_encoder *e, const uint8_t *levels, size_t count, uint8_t max) {
    if (!max) return;
    buf_put_le32(&e->body, 0);
    size_t start = e->body.size;
    if (!levels) {
        pq_put_run(&e->body, max, count, pq_bits_needed(max));
    } else if (VEC_RESERVE(&e->scratch, count)) {
        uint32_t *restrict wide = e->scratch.at;
        for (size_t i = 0; i < count; i++) wide[i] = levels[i];
        pq_put_runs(&e->body, wide, count, pq_bits_needed(max));
    }
    uint32_t size = (uint32_t)(e->body.size - start);
    if (!e->body.failed) memcpy(e->body.data + start - sizeof size, &size, sizeof size);
}

parka_status pq_encoder_begin_page(pq_encoder *e, const pq_shreds *shreds, parka_error *err) {
    e->body.size = 0;
    if (shreds->count > INT32_MAX) return err_set(err, PARKA_BAD_INPUT, "too many values for one Parquet page");
    put_levels(e, shreds->rep, shreds->count, e->leaf->max_rep);
    put_levels(e, shreds->def, shreds->count, e->leaf->max_def);
    return VEC_STATUS(&e->scratch, err);
}

/* `distinct` has each of the page's values at least once. */
static parka_status describe(pq_encoder *e, const pq_shreds *shreds, const pq_dense *distinct, pq_page_info *info,
                             parka_error *err) {
    buf *bounds = &e->out->bounds;
    info->rows = (uint32_t)shreds->rows;
    info->num_values = (uint32_t)shreds->count;
    info->null_count = (uint32_t)(shreds->count - shreds->values.count);
    info->bounds_at = bounds->size;
    if (!shreds->values.count) return PARKA_OK;
    buf_reserve(bounds, 0);
    info->has_nan = !pq_put_bounds(bounds, e->leaf, distinct, &info->min_bytes);
    info->max_bytes = bounds->size - info->bounds_at - info->min_bytes;
    return buf_status(bounds, err);
}

parka_status pq_encoder_end_page(pq_encoder *e, pq_page_info info, parka_error *err) {
    TRY(put_page(e, &e->out->pages, &info, err));
    VEC_PUSH(&e->out->infos, info);
    return VEC_STATUS(&e->out->infos, err);
}

static parka_status end_page(pq_encoder *e, const pq_shreds *shreds, pq_encoding encoding, const pq_dense *distinct,
                             parka_error *err) {
    pq_page_info info = {.type = PQ_DATA_PAGE, .encoding = encoding};
    TRY(describe(e, shreds, distinct, &info, err));
    return pq_encoder_end_page(e, info, err);
}

/* A page of the values themselves. The delta encodings cannot say that there are none. */
static parka_status add_direct_page(pq_encoder *e, const pq_shreds *shreds, parka_error *err) {
    assert(!e->options->portable || e->encoding == PQ_PLAIN);
    pq_encoding encoding = shreds->values.count ? e->encoding : PQ_PLAIN;
    TRY(pq_encoder_begin_page(e, shreds, err));
    e->compressor.tail_bytes = pq_put_values(&e->body, e->leaf, encoding, &shreds->values, &e->scratch);
    return end_page(e, shreds, encoding, &shreds->values, err);
}

static unsigned code_width(const pq_encoder *e) { return pq_bits_needed(MAX(e->dictionary.entries.length, 2) - 1); }

/* A page whose values all have one code. */
static parka_status add_run_page(pq_encoder *e, const pq_shreds *shreds, uint32_t code, parka_error *err) {
    TRY(pq_encoder_begin_page(e, shreds, err));
    buf_put_byte(&e->body, (uint8_t)code_width(e));
    if (shreds->values.count) pq_put_run(&e->body, code, shreds->values.count, code_width(e));
    pq_dense value = pq_dense_view(&e->dictionary.entries, code, 1);
    return end_page(e, shreds, PQ_RLE_DICTIONARY, &value, err);
}

/* Gives the entries that the codes refer to, each once, which is less to take bounds of than the values. */
static parka_status gather_used(pq_encoder *e, const uint32_t *codes, size_t count, pq_dense *out, parka_error *err) {
    e->marks.size = 0;
    buf_fill(&e->marks, 0, e->dictionary.entries.length);
    TRY(buf_status(&e->marks, err));
    uint8_t *restrict marks = e->marks.data;
    for (size_t i = 0; i < count; i++) marks[codes[i]] = 1;
    col_reset(&e->used);
    TRY(col_append_selected(&e->used, &e->dictionary.entries, marks, err));
    *out = pq_dense_view(&e->used, 0, e->used.length);
    return PARKA_OK;
}

void pq_encoder_put_codes(pq_encoder *e, const uint32_t *codes, size_t count) {
    buf_put_byte(&e->body, (uint8_t)code_width(e));
    pq_put_runs(&e->body, codes, count, code_width(e));
}

/* Of the values, `shreds` need only have the count. */
static parka_status add_coded_page(pq_encoder *e, const pq_shreds *shreds, const uint32_t *codes, parka_error *err) {
    pq_dense distinct = shreds->values;
    if (!distinct.data || !col_is_integer(e->leaf->field)) TRY(gather_used(e, codes, distinct.count, &distinct, err));
    TRY(pq_encoder_begin_page(e, shreds, err));
    pq_encoder_put_codes(e, codes, shreds->values.count);
    return end_page(e, shreds, PQ_RLE_DICTIONARY, &distinct, err);
}

/* The bytes repeat with the first value's size as their period, and strings all have that size. */
static bool all_equal(const pq_dense *values) {
    span all = pq_dense_bytes(values);
    size_t size = pq_dense_at(values, 0).size;
    if (all.size != size * values->count || memcmp(all.at, all.at + size, all.size - size) != 0) return false;
    uint32_t differ = 0;
    for (size_t i = 0; values->offsets && i < values->count; i++) {
        differ |= (uint32_t)(values->offsets[i + 1] - values->offsets[i]) ^ (uint32_t)size;
    }
    return !differ;
}

/* A data page of codes. It is left out if its new values overflow the dictionary. */
static parka_status add_dictionary_page(pq_encoder *e, const pq_shreds *shreds, parka_error *err) {
    pq_dense values = shreds->values;
    if (!values.count) return add_run_page(e, shreds, 0, err);
    if (all_equal(&values)) values.count = 1;
    if (!VEC_RESERVE(&e->codes, values.count)) return err_memory(err);
    uint32_t *codes = e->codes.at;
    size_t entries = e->dictionary.entries.length;
    TRY(pq_builder_encode(&e->dictionary, &values, codes, err));
    if (e->dictionary.entries.length > entries && pq_encoder_overflows(e)) return PARKA_OK;
    return values.count == 1 ? add_run_page(e, shreds, codes[0], err) : add_coded_page(e, shreds, codes, err);
}

/* ---- Cutting rows into pages ---- */

/* About what the rows before `row` take in pages. */
static size_t bytes_before(const pq_encoder *e, const col_array *column, size_t row) {
    const col_array *array = pq_leaf_array(e->leaf, column, &row);
    if (e->encoding == PQ_RLE_DICTIONARY || e->leaf->type == PQ_BOOLEAN) return row;
    return e->leaf->type == PQ_BYTE_ARRAY ? row + (size_t)col_offsets(array)[row] : row * e->leaf->width;
}

/* How many of the `count` rows from `first` on go into the next page: at least one, and no more than fit. */
static size_t rows_in_page(const pq_encoder *e, const col_array *column, size_t first, size_t count) {
    size_t start = bytes_before(e, column, first);
    size_t high = MIN(count, e->options->page_rows);
    size_t limit = high == count ? pq_last_page_bytes(e->options) : e->options->page_bytes;
    if (bytes_before(e, column, first + high) - start <= limit) return high;

    size_t low = 1;
    while (low < high) {
        size_t middle = (low + high + 1) / 2;
        if (bytes_before(e, column, first + middle) - start <= e->options->page_bytes) low = middle;
        else high = middle - 1;
    }
    return low;
}

parka_status pq_encoder_add_rows(pq_encoder *e, const col_array *column, size_t first, size_t count, parka_error *err) {
    while (count && !e->overflowed) {
        pq_shreds shreds;
        TRY(pq_shred(&e->shredder, e->leaf, column, first, rows_in_page(e, column, first, count), &shreds, err));
        TRY(e->encoding == PQ_RLE_DICTIONARY ? add_dictionary_page(e, &shreds, err) : add_direct_page(e, &shreds, err));
        e->out->string_bytes += (int64_t)pq_dense_bytes(&shreds.values).size;
        first += shreds.rows;
        count -= shreds.rows;
    }
    return PARKA_OK;
}

/* Adds the marks of the last page to `written_codes`. */
static parka_status mark_written_codes(pq_encoder *e, parka_error *err) {
    size_t count = e->marks.size;
    assert(count >= e->written_codes.size); /* The dictionary only grows while pages are made. */
    buf_fill(&e->written_codes, 0, count - e->written_codes.size);
    TRY(buf_status(&e->written_codes, err));
    uint8_t *restrict written = e->written_codes.data;
    const uint8_t *marks = e->marks.data;
    for (size_t code = 0; code < count; code++) written[code] |= marks[code];
    return PARKA_OK;
}

parka_status pq_encoder_add_codes(pq_encoder *e, const uint8_t *valid, size_t rows, const uint32_t *codes,
                                  parka_error *err) {
    for (size_t first = 0; first < rows; first += e->options->page_rows) {
        size_t count = MIN(rows - first, e->options->page_rows);
        size_t present = valid ? col_count_marked(valid + first, count) : count;
        pq_shreds shreds = {count, count, .def = present < count ? valid + first : NULL, .values.count = present};
        TRY(add_coded_page(e, &shreds, codes, err));
        TRY(mark_written_codes(e, err));
        codes += present;
    }
    return PARKA_OK;
}

parka_status pq_encoder_add_run(pq_encoder *e, uint32_t code, size_t rows, parka_error *err) {
    return add_run_page(e, &(pq_shreds){.rows = rows, .count = rows, .values.count = rows}, code, err);
}

parka_status pq_encoder_describe(pq_encoder *e, const col_array *column, size_t first, size_t count, pq_page_info *info,
                                 parka_error *err) {
    pq_shreds shreds;
    TRY(pq_shred(&e->shredder, e->leaf, column, first, count, &shreds, err));
    return describe(e, &shreds, &shreds.values, info, err);
}

parka_status pq_encoder_describe_codes(pq_encoder *e, const uint32_t *codes, size_t present, size_t rows,
                                       pq_page_info *info, parka_error *err) {
    pq_dense distinct;
    TRY(gather_used(e, codes, present, &distinct, err));
    return describe(e, &(pq_shreds){.rows = rows, .count = rows, .values.count = present}, &distinct, info, err);
}

parka_status pq_encoder_put_dictionary(pq_encoder *e, parka_error *err) {
    pq_dense entries = pq_dense_view(&e->dictionary.entries, 0, e->dictionary.entries.length);
    pq_page_info info = {.type = PQ_DICTIONARY_PAGE, .encoding = PQ_PLAIN, .num_values = (uint32_t)entries.count};
    e->body.size = e->out->dictionary.size = 0;
    pq_put_values(&e->body, e->leaf, PQ_PLAIN, &entries, &e->scratch);
    TRY(put_page(e, &e->out->dictionary, &info, err));
    e->out->dictionary_uncompressed_bytes = info.uncompressed_bytes;
    e->out->dictionary_encoding = PQ_PLAIN;
    return PARKA_OK;
}
