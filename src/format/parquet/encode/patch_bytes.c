/* Edits a page of a flat column without decoding it, where its values lie side by side at its end: PLAIN ones of a
 * fixed width, and DELTA_LENGTH_BYTE_ARRAY strings. What lies between two edits is one copy, and snappy is told so. */
#include "format/parquet/encode/bounds.h"
#include "format/parquet/encode/integers.h"
#include "format/parquet/encode/patch.h"
#include "format/parquet/encode/values.h"

/* One edit. `index` counts the values before it, and `old` is in place even when empty. */
typedef struct {
    size_t row, index;
    span old, fresh;
    bool had_value, has_value, deleted;
} cut;

typedef struct {
    const pq_old_page *page;
    span bytes;              /* Of the values. */
    const uint32_t *lengths; /* NULL for a fixed width. */
    pq_dense fresh;          /* The new values that are not null, as a column holds them. */
    cut *cuts;
    size_t num_cuts;
    size_t new_rows, new_present, new_bytes;
} byte_page;

static size_t sum(const uint32_t *lengths, size_t count) {
    size_t total = 0;
    for (size_t i = 0; i < count; i++) total += lengths[i];
    return total;
}

static parka_status find_values(pq_patcher *p, byte_page *b, parka_error *err) {
    const pq_flat_page *flat = &b->page->flat;
    b->bytes = flat->values;
    size_t size = flat->present * p->leaf->width;
    if (!p->leaf->width) {
        pq_delta delta;
        if (!buf_reserve(&p->numbers, flat->present * sizeof(uint32_t))) return err_memory(err);
        if (!pq_delta_start(flat->values, &delta) ||
            !pq_delta_read32(&delta, flat->present, BUF_ITEMS(&p->numbers, uint32_t)) ||
            !pq_delta_rest(&delta, &b->bytes)) {
            return pq_patch_damaged("lengths", err);
        }
        b->lengths = BUF_ITEMS(&p->numbers, uint32_t);
        size = sum(b->lengths, flat->present);
    }
    if (size > b->bytes.size) return pq_patch_damaged("values", err);
    b->bytes.size = size;
    return PARKA_OK;
}

/* Gathers the new values in `after`, and gives them as a page would hold them. */
static parka_status format_fresh(pq_patcher *p, byte_page *b, pq_dense *formatted, parka_error *err) {
    pq_encoder *e = &p->encoder;
    const pq_edits *edits = &b->page->edits;
    p->fresh.size = 0;
    for (size_t i = 0; i < edits->count; i++) {
        if (edits->sources[i] != PQ_EDIT_DELETE) BUF_PUSH(&p->fresh, edits->sources[i]);
    }
    TRY(buf_status(&p->fresh, err));
    col_reset(&p->after);
    TRY(col_append_taken(&p->after, edits->values, BUF_ITEMS(&p->fresh, uint32_t), BUF_COUNT(&p->fresh, uint32_t),
                         err));
    pq_shreds shreds;
    TRY(pq_shred(&e->shredder, e->leaf, &p->after, 0, p->after.length, &shreds, err));
    *formatted = b->fresh = shreds.values;
    if (b->lengths) return PARKA_OK;
    p->fresh.size = 0;
    pq_put_values(&p->fresh, e->leaf, PQ_PLAIN, &b->fresh, &e->scratch);
    *formatted = (pq_dense){p->fresh.data, NULL, e->leaf->width, b->fresh.count};
    return buf_status(&p->fresh, err);
}

static parka_status find_cuts(pq_patcher *p, byte_page *b, bool *changed, parka_error *err) {
    const pq_old_page *page = b->page;
    const uint8_t *valid = page->flat.valid;
    pq_dense formatted;
    TRY(format_fresh(p, b, &formatted, err));
    if (!buf_reserve(&p->cuts, b->num_cuts * sizeof(cut))) return err_memory(err);
    b->cuts = BUF_ITEMS(&p->cuts, cut);
    b->new_rows = page->rows - (b->num_cuts - p->after.length);
    b->new_present = page->flat.present + formatted.count;
    b->new_bytes = b->bytes.size + pq_dense_bytes(&formatted).size;
    cut last = {.old.at = b->bytes.at};
    for (size_t i = 0, used = 0; i < b->num_cuts; i++) {
        uint32_t source = page->edits.sources[i];
        cut c = {.row = page->edits.rows[i] - page->first_row, .deleted = source == PQ_EDIT_DELETE};
        size_t passed = valid ? col_count_marked(valid + last.row, c.row - last.row) : c.row - last.row;
        c.index = last.index + passed;
        c.old.at = last.old.at + (b->lengths ? sum(b->lengths + last.index, passed) : passed * p->leaf->width);
        c.had_value = !valid || valid[c.row];
        c.has_value = !c.deleted && !col_is_null(page->edits.values, source);
        if (c.had_value) c.old.size = b->lengths ? b->lengths[c.index] : p->leaf->width;
        if (c.has_value) c.fresh = pq_dense_at(&formatted, used++);
        *changed = *changed || c.had_value != c.has_value || !span_equal(c.old, c.fresh);
        b->new_present -= c.had_value;
        b->new_bytes -= c.old.size;
        b->cuts[i] = last = c;
    }
    return PARKA_OK;
}

static void put_valid(buf *out, const uint8_t *valid, size_t first, size_t end) {
    if (valid) buf_put(out, valid + first, end - first);
    else buf_fill(out, 1, end - first);
}

static parka_status put_levels(pq_patcher *p, const byte_page *b, parka_error *err) {
    pq_shreds shreds = {.rows = b->new_rows, .count = b->new_rows};
    if (b->new_present < b->new_rows) {
        size_t row = 0;
        p->new_valid.size = 0;
        for (const cut *c = b->cuts; c < b->cuts + b->num_cuts; c++) {
            put_valid(&p->new_valid, b->page->flat.valid, row, c->row);
            if (!c->deleted) buf_put_byte(&p->new_valid, c->has_value);
            row = c->row + 1;
        }
        put_valid(&p->new_valid, b->page->flat.valid, row, b->page->rows);
        TRY(buf_status(&p->new_valid, err));
        shreds.def = p->new_valid.data;
    }
    return pq_encoder_begin_page(&p->encoder, &shreds, err);
}

static parka_status put_lengths(pq_patcher *p, const byte_page *b, parka_error *err) {
    buf *lengths = &p->new_lengths;
    size_t index = 0;
    lengths->size = 0;
    for (const cut *c = b->cuts; c < b->cuts + b->num_cuts; c++) {
        buf_put(lengths, b->lengths + index, (c->index - index) * sizeof(uint32_t));
        if (c->has_value) buf_put_le32(lengths, (uint32_t)c->fresh.size);
        index = c->index + c->had_value;
    }
    buf_put(lengths, b->lengths + index, (b->page->flat.present - index) * sizeof(uint32_t));
    TRY(buf_status(lengths, err));
    pq_put_deltas(&p->encoder.body, lengths->data, b->new_present, sizeof(uint32_t));
    return PARKA_OK;
}

static parka_status put_bytes(pq_patcher *p, const byte_page *b, parka_error *err) {
    buf *body = &p->encoder.body;
    size_t body_end = body->size + b->new_bytes;
    const uint8_t *end = b->bytes.at + b->bytes.size;
    const uint8_t *from = b->bytes.at;
    p->kept.size = 0;
    buf_reserve(body, b->new_bytes);
    for (size_t i = 0;; i++) {
        const uint8_t *to = i < b->num_cuts ? b->cuts[i].old.at : end;
        pq_kept_range range = {(size_t)(end - from), body_end - body->size, (size_t)(to - from)};
        BUF_PUSH(&p->kept, range);
        buf_put(body, from, range.size);
        if (i == b->num_cuts) return buf_status(&p->kept, err);
        buf_put_span(body, b->cuts[i].fresh);
        from = to + b->cuts[i].old.size;
    }
}

/* The old bounds, widened by the new values, are exact unless one of them rested on a value that went. */
static bool widen_bounds(pq_encoder *e, const byte_page *b, pq_page_note *note) {
    buf *bounds = &e->out->bounds;
    if (note->has_nan) return false;
    size_t fresh_at = bounds->size;
    size_t fresh_min_bytes = 0;
    if (b->fresh.count && !pq_put_bounds(bounds, e->leaf, &b->fresh, &fresh_min_bytes)) return false;
    if (bounds->failed || !buf_reserve(bounds, bounds->size - fresh_at + note->min_bytes + note->max_bytes))
        return false;
    span min = {bounds->data + note->bounds_at, note->min_bytes};
    span max = {min.at + min.size, note->max_bytes};
    for (const cut *c = b->cuts; c < b->cuts + b->num_cuts; c++) {
        if (!c->had_value || (c->has_value && span_equal(c->old, c->fresh))) continue;
        if (pq_bound_rests_on(e->leaf, min, c->old) || pq_bound_rests_on(e->leaf, max, c->old)) return false;
    }
    if (!b->fresh.count) return true;
    span fresh_min = {bounds->data + fresh_at, fresh_min_bytes};
    span fresh_max = {fresh_min.at + fresh_min.size, bounds->size - fresh_at - fresh_min.size};
    if (pq_bounds_compare(e->leaf, fresh_min, min) < 0) min = fresh_min;
    if (pq_bounds_compare(e->leaf, fresh_max, max) > 0) max = fresh_max;
    note->bounds_at = bounds->size;
    note->min_bytes = min.size;
    note->max_bytes = max.size;
    buf_put_span(bounds, min);
    buf_put_span(bounds, max);
    return true;
}

/* Splicing pays where the page cost a search, and most of it stays. */
static bool worth_splicing(const pq_old_page *page) {
    return page->header.type == PQ_DATA_PAGE && pq_lightly_edited(page) &&
           page->header.stored_bytes < page->header.uncompressed_bytes / 8 * 7;
}

static parka_status end_page(pq_patcher *p, const byte_page *b, parka_error *err) {
    pq_encoder *e = &p->encoder;
    const pq_old_page *page = b->page;
    pq_page_note note = page->note;
    note.type = PQ_DATA_PAGE;
    note.rows = note.num_values = (uint32_t)b->new_rows;
    note.null_count = (uint32_t)(b->new_rows - b->new_present);
    if (!widen_bounds(e, b, &note)) {
        TRY(pq_patch_decode(p, page, &(bool){true}, err));
        TRY(pq_encoder_describe(e, &p->after, 0, p->after.length, &note, err));
    }
    pq_old_version old = {.compressed = {page->bytes.at + page->header.header_bytes, page->header.stored_bytes},
                          .plain = buf_span(&p->body),
                          .kept = BUF_ITEMS(&p->kept, pq_kept_range),
                          .num_kept = BUF_COUNT(&p->kept, pq_kept_range)};
    e->out->string_bytes += (int64_t)b->new_bytes - (int64_t)b->bytes.size;
    e->compressor.old = worth_splicing(page) ? &old : NULL;
    parka_status rc = pq_encoder_end_page(e, note, err);
    e->compressor.old = NULL;
    return rc;
}

parka_status pq_patch_bytes(pq_patcher *p, const pq_old_page *page, bool *changed, bool *done, parka_error *err) {
    const pq_write_options *options = p->revision->options;
    pq_encoding fitting = p->leaf->type == PQ_BYTE_ARRAY ? PQ_DELTA_LENGTH_BYTE_ARRAY : PQ_PLAIN;
    *done = false;
    if (page->header.encoding != fitting || p->leaf->type == PQ_BOOLEAN) return PARKA_OK;
    if (page->edits.append_count || !page->flat.present) return PARKA_OK;
    byte_page b = {.page = page, .num_cuts = page->edits.count};
    TRY(find_values(p, &b, err));
    TRY(find_cuts(p, &b, changed, err));
    *done =
        !*changed || (b.new_present && b.new_rows <= options->page_rows && b.new_bytes <= pq_last_page_bytes(options));
    if (!*done || !*changed) return PARKA_OK;
    TRY(put_levels(p, &b, err));
    if (b.lengths) TRY(put_lengths(p, &b, err));
    TRY(put_bytes(p, &b, err));
    return end_page(p, &b, err);
}
