/* Opens a stored page, finds whether its edits change a value, and if so encodes it anew. A flat column is worked on a
 * page at a time, as codes where it has them. A nested one is decoded whole, since its leaves' pages do not line up. */
#include "format/parquet/encode/kernels.h"
#include "format/parquet/encode/patch.h"
#include "format/parquet/encode/values.h"

/* Stand among the codes of a page's rows. */
#define NULL_CODE UINT32_MAX
#define DELETED_CODE (UINT32_MAX - 1)

static parka_status damaged(const char *what, parka_error *err) {
    return err_set(err, PARKA_CORRUPT, "a page's %s are damaged", what);
}

static parka_status load_dictionary(pq_patcher *p, parka_error *err) {
    if (p->dictionary.values.field) return PARKA_OK;
    span page = buf_span(&p->encoder.out->dictionary);
    pq_page_header header;
    pq_page_parts parts;
    if (!pq_page_header_parse(page, &header)) return damaged("header bytes", err);
    TRY(pq_page_open(p->leaf, &header, page, &p->decompressor, &p->body, &parts, err));
    return pq_dictionary_decode(p->revision->mem, p->leaf, parts.values, header.num_values, &p->dictionary, err);
}

parka_status pq_patch_follow(pq_patcher *p, pq_encoding stored, parka_error *err) {
    static const pq_encoding deltas[] = {PQ_DELTA_BINARY_PACKED, PQ_DELTA_LENGTH_BYTE_ARRAY, PQ_DELTA_BYTE_ARRAY};
    pq_encoder *e = &p->encoder;
    if (pq_uses_dictionary(stored)) {
        e->encoding = PQ_RLE_DICTIONARY;
        TRY(load_dictionary(p, err));
        if (e->coder.entries.length) return PARKA_OK;
        return col_append_range(&e->coder.entries, &p->dictionary.values, 0, p->dictionary.values.length, err);
    }
    /* The chunk's encoding and not the page's, which is PLAIN if it holds only nulls. */
    e->encoding = PQ_PLAIN;
    for (size_t i = 0; i < COUNT_OF(deltas); i++) {
        if (p->stored->encodings >> deltas[i] & 1 && pq_can_encode(e->leaf, deltas[i])) e->encoding = deltas[i];
    }
    return PARKA_OK;
}

/* ---- Flat columns ---- */

typedef struct {
    span values;
    const uint8_t *valid; /* NULL if no row is null. */
    size_t present;
} flat_page;

static parka_status open_flat(pq_patcher *p, const pq_old_page *page, flat_page *out, parka_error *err) {
    pq_page_parts parts;
    if (pq_uses_dictionary(page->header.encoding)) TRY(load_dictionary(p, err));
    TRY(pq_page_open(p->leaf, &page->header, page->bytes, &p->decompressor, &p->body, &parts, err));
    *out = (flat_page){.values = parts.values, .present = page->rows};
    p->valid.size = 0;
    if (!p->leaf->max_def || pq_levels_take_max(&parts.def, page->rows)) return PARKA_OK;
    if (!buf_reserve(&p->valid, page->rows)) return err_memory(err);
    if (!pq_levels_read(&parts.def, page->rows, p->valid.data)) return damaged("levels", err);
    out->present = col_count_marked(p->valid.data, page->rows);
    if (out->present < page->rows) out->valid = p->valid.data;
    return PARKA_OK;
}

static parka_status read_values(pq_patcher *p, const pq_old_page *page, parka_error *err) {
    flat_page flat;
    TRY(open_flat(p, page, &flat, err));
    col_reset(&p->before);
    if (!flat.present) return col_append_nulls(&p->before, page->rows, err);
    const pq_dictionary *dictionary = p->dictionary.values.field ? &p->dictionary : NULL;
    TRY(pq_values_start(&p->decoder, page->header.encoding, flat.values, dictionary, err));
    TRY(pq_values_read(&p->decoder, flat.present, NULL, &p->before, err));
    if (!flat.valid) return col_commit_rows(&p->before, page->rows, NULL, err);
    return pq_values_commit(&p->before, page->rows, flat.valid, flat.present, err);
}

/* What rows add to the run of values that ends a PLAIN or DELTA_LENGTH_BYTE_ARRAY page. */
static size_t stored_bytes(const pq_encoder *e, const col_array *array, size_t first, size_t count) {
    if (!count) return 0;
    size_t present = array->null_count ? col_count_marked(array->valid.data + first, count) : count;
    if (e->leaf->type != PQ_BYTE_ARRAY) return present * e->leaf->width;
    size_t bytes = (size_t)(col_offsets(array)[first + count] - col_offsets(array)[first]);
    return bytes + (e->encoding == PQ_PLAIN ? present * sizeof(uint32_t) : 0);
}

/* Whether reusing the page's compressed form beats compressing it again: it must have cost a search, and most of it
 * must stay. */
static bool worth_splicing(const pq_patcher *p, const pq_old_page *page) {
    const pq_page_header *header = &page->header;
    if (p->decompressor.codec != PQ_SNAPPY || header->type != PQ_DATA_PAGE) return false;
    if (header->encoding != p->encoder.encoding || p->leaf->type == PQ_BOOLEAN) return false;
    if (header->encoding != PQ_PLAIN && header->encoding != PQ_DELTA_LENGTH_BYTE_ARRAY) return false;
    return header->stored_bytes < header->uncompressed_bytes / 8 * 7 && page->edits.count < page->rows / 12;
}

static parka_status add_spliced(pq_patcher *p, const pq_old_page *page, parka_error *err) {
    pq_encoder *e = &p->encoder;
    const pq_edits *edits = &page->edits;
    pq_kept_range range = {stored_bytes(e, &p->before, 0, page->rows), stored_bytes(e, &p->after, 0, p->after.length),
                           0};
    p->kept.size = 0;
    for (size_t i = 0, row = 0; i <= edits->count; i++) {
        size_t end = i < edits->count ? edits->rows[i] - page->first_row : page->rows;
        range.size = stored_bytes(e, &p->before, row, end - row);
        BUF_PUSH(&p->kept, range);
        if (i == edits->count) break;
        range.old_from_end -= range.size + stored_bytes(e, &p->before, end, 1);
        range.new_from_end -=
            range.size + stored_bytes(e, edits->values, edits->sources[i], edits->sources[i] != PQ_EDIT_DELETE);
        row = end + 1;
    }
    TRY(buf_status(&p->kept, err));
    pq_old_version old = {.compressed = {page->bytes.at + page->header.header_bytes, page->header.stored_bytes},
                          .plain = buf_span(&p->body),
                          .kept = BUF_ITEMS(&p->kept, pq_kept_range),
                          .num_kept = edits->count + 1};
    e->compressor.old = &old;
    parka_status rc = pq_encoder_add_rows(e, &p->after, 0, p->after.length, err);
    e->compressor.old = NULL;
    return rc;
}

static parka_status patch_values(pq_patcher *p, const pq_old_page *page, bool *changed, parka_error *err) {
    const pq_edits *edits = &page->edits;
    TRY(read_values(p, page, err));
    for (size_t i = 0; !*changed && i < edits->count; i++) {
        *changed = !col_rows_equal(&p->before, edits->rows[i] - page->first_row, edits->values, edits->sources[i]);
    }
    if (!*changed) return PARKA_OK;
    col_reset(&p->after);
    TRY(pq_edits_apply(edits, &p->before, page->first_row, &p->after, err));
    TRY(pq_patch_follow(p, page->header.encoding, err));
    p->encoder.out->string_bytes -= (int64_t)p->before.values.size;
    if (worth_splicing(p, page)) return add_spliced(p, page, err);
    return pq_encoder_add_rows(&p->encoder, &p->after, 0, p->after.length, err);
}

/* Gives each row its code or NULL_CODE, with room for the rows to be appended. */
static parka_status read_codes(pq_patcher *p, const pq_old_page *page, bool *has_nulls, parka_error *err) {
    flat_page flat;
    TRY(open_flat(p, page, &flat, err));
    if (!buf_reserve(&p->codes, (page->rows + page->edits.append_count) * sizeof(uint32_t))) return err_memory(err);
    uint32_t *codes = BUF_ITEMS(&p->codes, uint32_t);
    if (flat.present) {
        pq_rle runs;
        if (!pq_rle_start_codes(flat.values, &runs) || !pq_rle_read(&runs, flat.present, codes)) {
            return damaged("codes", err);
        }
        pq_range range = pq_encode_kernels_pick()->range32((const int32_t *)codes, flat.present);
        if (range.min < 0 || (size_t)range.max >= p->dictionary.values.length) return damaged("codes", err);
    }
    for (size_t row = page->rows, left = flat.present; left < row;) {
        left -= flat.valid[--row];
        codes[row] = codes[left] | (flat.valid[row] - 1U);
    }
    *has_nulls = flat.valid;
    return PARKA_OK;
}

static bool code_stands_for(const pq_patcher *p, uint32_t code, const col_array *values, size_t row) {
    return code == NULL_CODE ? col_is_null(values, row) : col_rows_equal(&p->dictionary.values, code, values, row);
}

static parka_status replace_code(pq_patcher *p, const col_array *values, uint32_t source, uint32_t *code,
                                 parka_error *err) {
    pq_encoder *e = &p->encoder;
    if (*code != NULL_CODE) e->out->string_bytes -= (int64_t)col_value_at(&e->coder.entries, *code).size;
    *code = source == PQ_EDIT_DELETE ? DELETED_CODE : NULL_CODE;
    if (source == PQ_EDIT_DELETE || col_is_null(values, source)) return PARKA_OK;
    pq_dense value = pq_dense_view(values, source, 1);
    e->out->string_bytes += (int64_t)pq_dense_bytes(&value).size;
    return pq_coder_encode(&e->coder, &value, code, err);
}

/* Takes the stand-ins out of the codes, and marks in `valid` the rows that are left. */
static parka_status add_codes_with_holes(pq_patcher *p, uint32_t *codes, size_t count, parka_error *err) {
    if (!buf_reserve(&p->valid, count)) return err_memory(err);
    uint8_t *valid = p->valid.data;
    size_t rows = 0;
    size_t present = 0;
    for (size_t i = 0; i < count; i++) {
        uint32_t code = codes[i];
        codes[present] = code;
        valid[rows] = code < DELETED_CODE;
        present += code < DELETED_CODE;
        rows += code != DELETED_CODE;
    }
    if (present < rows && !p->leaf->max_def) return pq_refuse_null(p->revision->field, err);
    return pq_encoder_add_codes(&p->encoder, valid, rows, codes, err);
}

static parka_status patch_codes(pq_patcher *p, const pq_old_page *page, bool *changed, parka_error *err) {
    const pq_edits *edits = &page->edits;
    bool holes;
    TRY(read_codes(p, page, &holes, err));
    uint32_t *codes = BUF_ITEMS(&p->codes, uint32_t);
    for (size_t i = 0; !*changed && i < edits->count; i++) {
        *changed = !code_stands_for(p, codes[edits->rows[i] - page->first_row], edits->values, edits->sources[i]);
    }
    if (!*changed) return PARKA_OK;
    TRY(pq_patch_follow(p, page->header.encoding, err));
    size_t entries = p->encoder.coder.entries.length;
    for (size_t i = 0; i < edits->count; i++) {
        uint32_t *code = &codes[edits->rows[i] - page->first_row];
        TRY(replace_code(p, edits->values, edits->sources[i], code, err));
        holes |= *code >= DELETED_CODE;
    }
    size_t count = page->rows;
    for (size_t i = 0; i < edits->append_count; i++, count++) {
        codes[count] = NULL_CODE;
        TRY(replace_code(p, edits->values, (uint32_t)(edits->append_first + i), &codes[count], err));
        holes |= codes[count] == NULL_CODE;
    }
    if (p->encoder.coder.entries.length > entries && pq_encoder_overflows(&p->encoder)) return PARKA_OK;
    return holes ? add_codes_with_holes(p, codes, count, err)
                 : pq_encoder_add_codes(&p->encoder, NULL, count, codes, err);
}

/* ---- Nested columns ---- */

/* Whether two rows agree in all that this leaf stores of them. */
static bool equal_in_leaf(const pq_leaf *leaf, size_t step, const col_array *a, size_t a_row, const col_array *b,
                          size_t b_row) {
    if (step + 1 == leaf->num_steps || col_is_null(a, a_row) || col_is_null(b, b_row)) {
        return col_rows_equal(a, a_row, b, b_row);
    }
    size_t count = 1;
    if (col_is_repeated(a->field)) {
        const int32_t *a_ends = col_offsets(a) + a_row;
        const int32_t *b_ends = col_offsets(b) + b_row;
        if (a_ends[1] - a_ends[0] != b_ends[1] - b_ends[0]) return false;
        count = (size_t)(a_ends[1] - a_ends[0]);
        a_row = (size_t)a_ends[0];
        b_row = (size_t)b_ends[0];
    }
    size_t child = leaf->steps[step + 1].child;
    for (size_t i = 0; i < count; i++) {
        if (!equal_in_leaf(leaf, step + 1, &a->children[child], a_row + i, &b->children[child], b_row + i))
            return false;
    }
    return true;
}

static parka_status patch_nested(pq_patcher *p, const pq_old_page *page, bool *changed, parka_error *err) {
    pq_revision *r = p->revision;
    const pq_leaf *leaf = p->encoder.leaf;
    const pq_edits *edits = &page->edits;
    TRY(pq_revision_decode(r, err));
    for (size_t i = 0; !*changed && i < edits->count; i++) {
        *changed = !equal_in_leaf(leaf, 0, &r->before, edits->rows[i], edits->values, edits->sources[i]);
    }
    if (!*changed) return PARKA_OK;
    size_t start = page->first_row;
    size_t end = start + page->rows;
    pq_leaf_array(leaf, &r->before, &end);
    const col_array *array = pq_leaf_array(leaf, &r->before, &start);
    pq_dense old = pq_dense_view(array, start, end - start);
    p->encoder.out->string_bytes -= (int64_t)pq_dense_bytes(&old).size;
    TRY(pq_patch_follow(p, page->header.encoding, err));
    size_t rows = page->rows - pq_edits_deletes(edits) + edits->append_count;
    return pq_encoder_add_rows(&p->encoder, &r->after, page->new_first_row, rows, err);
}

/* ---- Either ---- */

parka_status pq_patch_page(pq_patcher *p, const pq_old_page *page, bool *changed, parka_error *err) {
    size_t deletes = pq_edits_deletes(&page->edits);
    *changed = deletes || page->edits.append_count;
    if (p->leaf->num_steps > 1) return patch_nested(p, page, changed, err);
    if (pq_uses_dictionary(page->header.encoding)) return patch_codes(p, page, changed, err);
    return patch_values(p, page, changed, err);
}

parka_status pq_patch_describe(pq_patcher *p, const pq_old_page *page, pq_page_note *note, parka_error *err) {
    if (p->leaf->num_steps == 1) {
        TRY(read_values(p, page, err));
        return pq_encoder_describe(&p->encoder, &p->before, 0, page->rows, note, err);
    }
    TRY(pq_revision_decode(p->revision, err));
    TRY(pq_encoder_describe(&p->encoder, &p->revision->before, page->first_row, page->rows, note, err));
    return note->num_values == page->header.num_values ? PARKA_OK : damaged("rows in the offset index", err);
}
