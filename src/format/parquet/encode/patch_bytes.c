/* Edits a page of a flat column without decoding it, where its values lie side by side at its end: PLAIN ones, and
 * DELTA_LENGTH_BYTE_ARRAY strings. What lies between two edits is one copy, and snappy is told so. */
#include <assert.h>

#include "format/parquet/encode/bounds.h"
#include "format/parquet/encode/integers.h"
#include "format/parquet/encode/patch.h"
#include "format/parquet/encode/values.h"

/* A page in the middle of being edited. */
typedef struct {
    const pq_old_page *page;
    span bytes;              /* Of the values. */
    const uint32_t *lengths; /* Of each value in `bytes`; NULL for a fixed width. */
    size_t prefix_bytes;     /* A PLAIN string has its size before it, which counts as part of it here. Else 0. */
    pq_dense fresh;          /* The new values that are not null, as a column holds them. */
    pq_byte_edit *edits;
    size_t num_edits;
    size_t new_rows, new_present, new_bytes;
} page_patch;

pq_byte_scratch pq_byte_scratch_new(mem_pool *mem) {
    return (pq_byte_scratch){.edits.mem = mem,
                             .kept.mem = mem,
                             .sources.mem = mem,
                             .new_lengths.mem = mem,
                             .fresh.mem = mem,
                             .new_valid.mem = mem};
}

void pq_byte_scratch_clear(pq_byte_scratch *scratch) {
    VEC_CLEAR(&scratch->edits);
    VEC_CLEAR(&scratch->kept);
    VEC_CLEAR(&scratch->sources);
    VEC_CLEAR(&scratch->new_lengths);
    buf_clear(&scratch->fresh);
    buf_clear(&scratch->new_valid);
}

static size_t sum(const uint32_t *lengths, size_t count) {
    size_t total = 0;
    for (size_t i = 0; i < count; i++) total += lengths[i];
    return total;
}

static bool measure_plain_strings(span in, size_t count, uint32_t *lengths) {
    for (size_t i = 0; i < count; i++) {
        uint32_t size;
        span value;
        if (!cur_read(&in, &size, sizeof size) || !cur_take(&in, size, &value)) return false;
        lengths[i] = size + (uint32_t)sizeof size;
    }
    return true;
}

static bool read_lengths(page_patch *patch, uint32_t *lengths) {
    const pq_flat_page *flat = &patch->page->flat;
    pq_delta delta;
    if (patch->prefix_bytes) return measure_plain_strings(flat->values, flat->present, lengths);
    return pq_delta_start(flat->values, &delta) && pq_delta_read32(&delta, flat->present, lengths) &&
           pq_delta_rest(&delta, &patch->bytes);
}

/* Fills in `bytes` and `lengths`. */
static parka_status find_values(pq_patcher *p, page_patch *patch, parka_error *err) {
    const pq_flat_page *flat = &patch->page->flat;
    patch->bytes = flat->values;
    size_t size = flat->present * p->leaf->width;
    if (!p->leaf->width) {
        if (!VEC_RESERVE(&p->numbers, flat->present)) return err_memory(err);
        if (!read_lengths(patch, p->numbers.at)) return pq_patch_damaged("lengths", err);
        patch->lengths = p->numbers.at;
        size = sum(patch->lengths, flat->present);
    }
    if (size > patch->bytes.size) return pq_patch_damaged("values", err);
    patch->bytes.size = size;
    return PARKA_OK;
}

/* Gathers the new values in `after`, and gives their bytes as the page would hold them. */
static parka_status format_fresh(pq_patcher *p, page_patch *patch, span *formatted, parka_error *err) {
    pq_encoder *e = &p->encoder;
    const pq_edits *edits = &patch->page->edits;
    vec_u32 *sources = &p->scratch.sources;
    VEC_RESET(sources);
    for (size_t i = 0; i < edits->count; i++) {
        if (edits->sources[i] != PQ_EDIT_DELETE) VEC_PUSH(sources, edits->sources[i]);
    }
    TRY(VEC_STATUS(sources, err));
    col_reset(&p->after);
    TRY(col_append_taken(&p->after, edits->values, sources->at, sources->count, err));

    pq_shreds shreds;
    TRY(pq_shred(&e->shredder, e->leaf, &p->after, 0, p->after.length, &shreds, err));
    patch->fresh = shreds.values;
    *formatted = pq_dense_bytes(&patch->fresh);
    if (patch->page->header.encoding != PQ_PLAIN) return PARKA_OK;

    p->scratch.fresh.size = 0;
    pq_put_values(&p->scratch.fresh, e->leaf, PQ_PLAIN, &patch->fresh, &e->scratch);
    *formatted = buf_span(&p->scratch.fresh);
    return buf_status(&p->scratch.fresh, err);
}

/* Finds the bytes that each edit takes out and puts in, and the sizes of the new page. */
static parka_status place_edits(pq_patcher *p, page_patch *patch, bool *changed, parka_error *err) {
    const pq_old_page *page = patch->page;
    const uint8_t *valid = page->flat.valid;
    span formatted;
    TRY(format_fresh(p, patch, &formatted, err));
    if (!VEC_RESERVE(&p->scratch.edits, patch->num_edits)) return err_memory(err);
    patch->edits = p->scratch.edits.at;
    patch->new_rows = page->rows - (patch->num_edits - p->after.length);
    patch->new_present = page->flat.present + patch->fresh.count;
    patch->new_bytes = patch->bytes.size + formatted.size;

    pq_byte_edit last = {.old.at = patch->bytes.at};
    for (size_t i = 0, used = 0; i < patch->num_edits; i++) {
        uint32_t source = page->edits.sources[i];
        pq_byte_edit edit = {.row = page->edits.rows[i] - page->first_row, .deleted = source == PQ_EDIT_DELETE};
        size_t passed = valid ? col_count_marked(valid + last.row, edit.row - last.row) : edit.row - last.row;
        edit.index = last.index + passed;
        edit.old.at =
            last.old.at + (patch->lengths ? sum(patch->lengths + last.index, passed) : passed * p->leaf->width);
        edit.had_value = !valid || valid[edit.row];
        edit.has_value = !edit.deleted && !col_is_null(page->edits.values, source);
        if (edit.had_value) edit.old.size = patch->lengths ? patch->lengths[edit.index] : p->leaf->width;
        if (edit.has_value) {
            size_t size =
                patch->lengths ? patch->prefix_bytes + pq_dense_at(&patch->fresh, used++).size : p->leaf->width;
            cur_take(&formatted, size, &edit.fresh);
        }
        *changed = *changed || edit.had_value != edit.has_value || !span_equal(edit.old, edit.fresh);
        patch->new_present -= edit.had_value;
        patch->new_bytes -= edit.old.size;
        patch->edits[i] = last = edit;
    }
    return PARKA_OK;
}

static void put_valid(buf *out, const uint8_t *valid, size_t first, size_t end) {
    if (valid) buf_put(out, valid + first, end - first);
    else buf_fill(out, 1, end - first);
}

static parka_status put_levels(pq_patcher *p, const page_patch *patch, parka_error *err) {
    pq_shreds shreds = {.rows = patch->new_rows, .count = patch->new_rows};
    if (patch->new_present < patch->new_rows) {
        size_t row = 0;
        p->scratch.new_valid.size = 0;
        for (const pq_byte_edit *edit = patch->edits; edit < patch->edits + patch->num_edits; edit++) {
            put_valid(&p->scratch.new_valid, patch->page->flat.valid, row, edit->row);
            if (!edit->deleted) buf_put_byte(&p->scratch.new_valid, edit->has_value);
            row = edit->row + 1;
        }
        put_valid(&p->scratch.new_valid, patch->page->flat.valid, row, patch->page->rows);
        TRY(buf_status(&p->scratch.new_valid, err));
        shreds.def = p->scratch.new_valid.data;
    }
    return pq_encoder_begin_page(&p->encoder, &shreds, err);
}

static parka_status put_lengths(pq_patcher *p, const page_patch *patch, parka_error *err) {
    vec_u32 *lengths = &p->scratch.new_lengths;
    size_t index = 0;
    VEC_RESET(lengths);
    for (const pq_byte_edit *edit = patch->edits; edit < patch->edits + patch->num_edits; edit++) {
        VEC_APPEND(lengths, patch->lengths + index, edit->index - index);
        if (edit->has_value) VEC_PUSH(lengths, (uint32_t)edit->fresh.size);
        index = edit->index + edit->had_value;
    }
    VEC_APPEND(lengths, patch->lengths + index, patch->page->flat.present - index);
    TRY(VEC_STATUS(lengths, err));
    assert(lengths->count == patch->new_present);
    pq_put_deltas(&p->encoder.body, lengths->at, patch->new_present, sizeof(uint32_t));
    return PARKA_OK;
}

/* Copies the stretches between the edits, and lists them for the compressor. */
static parka_status put_bytes(pq_patcher *p, const page_patch *patch, parka_error *err) {
    buf *body = &p->encoder.body;
    size_t body_end = body->size + patch->new_bytes;
    const uint8_t *end = patch->bytes.at + patch->bytes.size;
    const uint8_t *from = patch->bytes.at;
    VEC_RESET(&p->scratch.kept);
    buf_reserve(body, patch->new_bytes);
    for (size_t i = 0;; i++) {
        const uint8_t *to = i < patch->num_edits ? patch->edits[i].old.at : end;
        pq_kept_range range = {(size_t)(end - from), body_end - body->size, (size_t)(to - from)};
        VEC_PUSH(&p->scratch.kept, range);
        buf_put(body, from, range.size);
        if (i == patch->num_edits) return VEC_STATUS(&p->scratch.kept, err);
        buf_put_span(body, patch->edits[i].fresh);
        from = to + patch->edits[i].old.size;
    }
}

/* The old bounds, widened by the new values, are exact unless one of them rested on a value that went. */
static bool widen_bounds(pq_encoder *e, const page_patch *patch, pq_page_info *info) {
    buf *bounds = &e->out->bounds;
    if (info->has_nan) return false;
    size_t fresh_at = bounds->size;
    size_t fresh_min_bytes = 0;
    if (patch->fresh.count && !pq_put_bounds(bounds, e->leaf, &patch->fresh, &fresh_min_bytes)) return false;
    if (bounds->failed || !buf_reserve(bounds, bounds->size - fresh_at + info->min_bytes + info->max_bytes))
        return false;

    span min = {bounds->data + info->bounds_at, info->min_bytes};
    span max = {min.at + min.size, info->max_bytes};
    for (const pq_byte_edit *edit = patch->edits; edit < patch->edits + patch->num_edits; edit++) {
        if (!edit->had_value || (edit->has_value && span_equal(edit->old, edit->fresh))) continue;
        span gone = {edit->old.at + patch->prefix_bytes, edit->old.size - patch->prefix_bytes};
        if (pq_bound_rests_on(e->leaf, min, gone) || pq_bound_rests_on(e->leaf, max, gone)) return false;
    }
    if (!patch->fresh.count) return true;

    span fresh_min = {bounds->data + fresh_at, fresh_min_bytes};
    span fresh_max = {fresh_min.at + fresh_min.size, bounds->size - fresh_at - fresh_min.size};
    if (pq_bounds_compare(e->leaf, fresh_min, min) < 0) min = fresh_min;
    if (pq_bounds_compare(e->leaf, fresh_max, max) > 0) max = fresh_max;
    info->bounds_at = bounds->size;
    info->min_bytes = min.size;
    info->max_bytes = max.size;
    buf_put_span(bounds, min);
    buf_put_span(bounds, max);
    return true;
}

/* Splicing pays where the page cost a search, and most of it stays. */
static bool worth_splicing(const pq_old_page *page) {
    return page->header.type == PQ_DATA_PAGE && pq_lightly_edited(page) &&
           page->header.stored_bytes < page->header.uncompressed_bytes / 8 * 7;
}

static size_t new_value_bytes(const page_patch *patch) {
    return patch->new_bytes - patch->prefix_bytes * patch->new_present;
}

static parka_status end_page(pq_patcher *p, const page_patch *patch, parka_error *err) {
    pq_encoder *e = &p->encoder;
    const pq_old_page *page = patch->page;
    pq_page_info info = page->info;
    info.type = PQ_DATA_PAGE;
    info.rows = info.num_values = (uint32_t)patch->new_rows;
    info.null_count = (uint32_t)(patch->new_rows - patch->new_present);
    if (!widen_bounds(e, patch, &info)) {
        TRY(pq_patch_decode(p, page, &(bool){true}, err));
        TRY(pq_encoder_describe(e, &p->after, 0, p->after.length, &info, err));
    }

    pq_old_version old = {.compressed = {page->bytes.at + page->header.header_bytes, page->header.stored_bytes},
                          .plain = buf_span(&p->body),
                          .kept = p->scratch.kept.at,
                          .num_kept = p->scratch.kept.count};
    size_t old_value_bytes = patch->bytes.size - patch->prefix_bytes * page->flat.present;
    e->out->string_bytes += (int64_t)new_value_bytes(patch) - (int64_t)old_value_bytes;
    e->compressor.tail_bytes = patch->new_bytes;
    e->compressor.old = worth_splicing(page) ? &old : NULL;
    parka_status rc = pq_encoder_end_page(e, info, err);
    e->compressor.old = NULL;
    return rc;
}

parka_status pq_patch_bytes(pq_patcher *p, const pq_old_page *page, bool *changed, bool *done, parka_error *err) {
    const pq_write_options *options = p->rewrite->options;
    bool is_string = p->leaf->type == PQ_BYTE_ARRAY, is_plain = page->header.encoding == PQ_PLAIN;
    bool lies_side_by_side =
        is_plain ? p->leaf->type != PQ_BOOLEAN : is_string && page->header.encoding == PQ_DELTA_LENGTH_BYTE_ARRAY;
    *done = false;
    if (!lies_side_by_side) return PARKA_OK;
    if (page->edits.append_count || !page->flat.present) return PARKA_OK;

    page_patch patch = {.page = page, .num_edits = page->edits.count};
    patch.prefix_bytes = is_string && is_plain ? sizeof(uint32_t) : 0;
    TRY(find_values(p, &patch, err));
    TRY(place_edits(p, &patch, changed, err));
    bool is_one_page = patch.new_present && patch.new_rows <= options->page_rows &&
                       new_value_bytes(&patch) <= pq_last_page_bytes(options);
    *done = !*changed || is_one_page;
    if (!*done || !*changed) return PARKA_OK;

    TRY(put_levels(p, &patch, err));
    if (!is_plain) TRY(put_lengths(p, &patch, err));
    TRY(put_bytes(p, &patch, err));
    return end_page(p, &patch, err);
}
