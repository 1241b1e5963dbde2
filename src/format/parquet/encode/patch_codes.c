/* Edits a dictionary page of a flat column as codes. Only the new values are looked up. */
#include "format/parquet/encode/kernels.h"
#include "format/parquet/encode/patch.h"

/* While a page is edited each row has a code, and these two stand in for the rows that have no value. */
#define NULL_CODE UINT32_MAX
#define DELETED_CODE (UINT32_MAX - 1)

parka_status pq_patch_read_codes(span values, size_t count, size_t num_entries, uint32_t *out, uint32_t *code_end,
                                 parka_error *err) {
    pq_rle runs;
    *code_end = 0;
    if (!count) return PARKA_OK;
    if (!pq_rle_start_codes(values, &runs) || !pq_rle_read(&runs, count, out)) return pq_patch_damaged("codes", err);

    pq_range range = pq_encode_kernels_pick()->range32((const int32_t *)out, count);
    if (range.min < 0 || (size_t)range.max >= num_entries) return pq_patch_damaged("codes", err);
    *code_end = (uint32_t)range.max + 1;
    return PARKA_OK;
}

/* Puts in `numbers` the codes of the rows that are not null, with room for every row and those to be appended. */
static parka_status read_present_codes(pq_patcher *p, const pq_old_page *page, parka_error *err) {
    uint32_t code_end;
    if (!VEC_RESERVE(&p->numbers, page->rows + page->edits.append_count)) return err_memory(err);
    return pq_patch_read_codes(page->flat.values, page->flat.present, p->dictionary.values.length, p->numbers.at,
                               &code_end, err);
}

/* The values are not decoded, since a page of codes can stand for gigabytes of them. */
parka_status pq_patch_describe_codes(pq_patcher *p, pq_old_page *page, int64_t *string_bytes, parka_error *err) {
    const col_array *entries = &p->dictionary.values;
    TRY(read_present_codes(p, page, err));
    const uint32_t *codes = p->numbers.at;
    if (col_is_bytes(entries->field)) {
        for (size_t i = 0; i < page->flat.present; i++) *string_bytes += (int64_t)col_bytes_at(entries, codes[i]).size;
    }

    TRY(pq_patch_follow(p, page->header.encoding, err));
    return pq_encoder_describe_codes(&p->encoder, codes, page->flat.present, page->rows, &page->info, err);
}

/* Gives each row its code or NULL_CODE. It spreads them from the back, so no code is overwritten before it moves. */
static parka_status read_codes(pq_patcher *p, const pq_old_page *page, parka_error *err) {
    const pq_flat_page flat = page->flat;
    TRY(read_present_codes(p, page, err));
    uint32_t *codes = p->numbers.at;
    for (size_t row = page->rows, left = flat.present; left < row;) {
        left -= flat.valid[--row];
        codes[row] = codes[left] | (flat.valid[row] - 1U);
    }
    return PARKA_OK;
}

/* Releases the row's code, and gives it that of its new value, which the dictionary gains if it lacks it. */
static parka_status replace_code(pq_patcher *p, const col_array *values, uint32_t source, uint32_t *code,
                                 parka_error *err) {
    pq_encoder *e = &p->encoder;
    if (*code != NULL_CODE) {
        e->out->string_bytes -= (int64_t)col_value_at(&e->dictionary.entries, *code).size;
        VEC_PUSH(&p->released_codes, *code);
    }

    *code = source == PQ_EDIT_DELETE ? DELETED_CODE : NULL_CODE;
    if (source == PQ_EDIT_DELETE || col_is_null(values, source)) return PARKA_OK;
    pq_dense value = pq_dense_view(values, source, 1);
    e->out->string_bytes += (int64_t)pq_dense_bytes(&value).size;
    return pq_builder_encode(&e->dictionary, &value, code, err);
}

/* Takes the stand-ins out of the codes, and marks in `valid` the rows that are left. */
static parka_status add_codes_with_stand_ins(pq_patcher *p, uint32_t *codes, size_t count, parka_error *err) {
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
    if (present < rows && !p->leaf->max_def) return pq_refuse_null(p->rewrite->field, err);
    return pq_encoder_add_codes(&p->encoder, valid, rows, codes, err);
}

parka_status pq_patch_codes(pq_patcher *p, const pq_old_page *page, bool *changed, parka_error *err) {
    const pq_edits *edits = &page->edits;
    bool has_stand_ins = page->flat.valid;
    TRY(read_codes(p, page, err));
    uint32_t *codes = p->numbers.at;
    *changed = *changed || pq_edits_change(edits, &p->dictionary.values, codes, page->first_row);
    if (!*changed) return PARKA_OK;

    TRY(pq_patch_follow(p, page->header.encoding, err));
    size_t entries = p->encoder.dictionary.entries.length;
    for (size_t i = 0; i < edits->count; i++) {
        uint32_t *code = &codes[edits->rows[i] - page->first_row];
        TRY(replace_code(p, edits->values, edits->sources[i], code, err));
        has_stand_ins |= *code >= DELETED_CODE;
    }
    size_t count = page->rows;
    for (size_t i = 0; i < edits->append_count; i++, count++) {
        codes[count] = NULL_CODE;
        TRY(replace_code(p, edits->values, (uint32_t)(edits->append_first + i), &codes[count], err));
        has_stand_ins |= codes[count] == NULL_CODE;
    }

    if (p->encoder.dictionary.entries.length > entries && pq_encoder_overflows(&p->encoder)) return PARKA_OK;
    return has_stand_ins ? add_codes_with_stand_ins(p, codes, count, err)
                         : pq_encoder_add_codes(&p->encoder, NULL, count, codes, err);
}
