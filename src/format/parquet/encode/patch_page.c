/* Opens a stored page and hands it to the cheapest way of editing it. The plain way is here: decode, edit, encode. */
#include "format/parquet/encode/patch.h"

parka_status pq_patch_damaged(const char *what, parka_error *err) {
    return err_set(err, PARKA_CORRUPT, "a page's %s are damaged", what);
}

static parka_status load_dictionary(pq_patcher *p, parka_error *err) {
    if (p->dictionary.values.field) return PARKA_OK;
    span page = buf_span(&p->encoder.out->dictionary);
    pq_page_header header;
    pq_page_parts parts;
    if (!pq_page_header_parse(page, &header)) return pq_patch_damaged("header bytes", err);
    TRY(pq_page_open(p->leaf, &header, page, &p->decompressor, &p->body, &parts, err));
    return pq_dictionary_decode(p->rewrite->mem, p->leaf, parts.values, header.num_values, &p->dictionary, err);
}

parka_status pq_patch_follow(pq_patcher *p, pq_encoding stored, parka_error *err) {
    pq_encoder *e = &p->encoder;
    if (pq_uses_dictionary(stored)) {
        e->encoding = PQ_RLE_DICTIONARY;
        TRY(load_dictionary(p, err));
        if (e->dictionary.entries.length) return PARKA_OK;
        return col_append_range(&e->dictionary.entries, &p->dictionary.values, 0, p->dictionary.values.length, err);
    }

    /* The chunk's encoding and not the page's, which is PLAIN if it holds only nulls. */
    pq_encoding delta = col_is_integer(e->leaf->field) ? PQ_DELTA_BINARY_PACKED : PQ_PLAIN;
    if (e->leaf->type == PQ_BYTE_ARRAY) {
        delta = p->stored->encodings >> PQ_DELTA_BYTE_ARRAY & 1 ? PQ_DELTA_BYTE_ARRAY : PQ_DELTA_LENGTH_BYTE_ARRAY;
    }
    e->encoding = !e->options->portable && p->stored->encodings >> delta & 1 ? delta : PQ_PLAIN;
    return PARKA_OK;
}

/* Decompresses the page of a flat column, and reads its levels. */
static parka_status open_flat(pq_patcher *p, pq_old_page *page, parka_error *err) {
    pq_flat_page *out = &page->flat;
    pq_page_parts parts;
    if (pq_uses_dictionary(page->header.encoding)) TRY(load_dictionary(p, err));
    TRY(pq_page_open(p->leaf, &page->header, page->bytes, &p->decompressor, &p->body, &parts, err));
    *out = (pq_flat_page){.values = parts.values, .present = page->rows};
    p->valid.size = 0;
    if (!p->leaf->max_def || pq_levels_take_max(&parts.def, page->rows)) return PARKA_OK;
    if (!buf_reserve(&p->valid, page->rows)) return err_memory(err);
    if (!pq_levels_read(&parts.def, page->rows, p->valid.data)) return pq_patch_damaged("levels", err);
    out->present = col_count_marked(p->valid.data, page->rows);
    if (out->present < page->rows) out->valid = p->valid.data;
    return PARKA_OK;
}

/* Decodes an opened page into `before`. */
static parka_status read_values(pq_patcher *p, const pq_old_page *page, parka_error *err) {
    const pq_flat_page flat = page->flat;
    col_reset(&p->before);
    if (!flat.present) return col_append_nulls(&p->before, page->rows, err);
    const pq_dictionary *dictionary = p->dictionary.values.field ? &p->dictionary : NULL;
    TRY(pq_values_start(&p->decoder, page->header.encoding, flat.values, dictionary, err));
    TRY(pq_values_read(&p->decoder, flat.present, NULL, &p->before, err));
    if (!flat.valid) return col_commit_rows(&p->before, page->rows, NULL, err);
    return pq_values_commit(&p->before, page->rows, flat.valid, flat.present, err);
}

parka_status pq_patch_decode(pq_patcher *p, const pq_old_page *page, bool *changed, parka_error *err) {
    const pq_edits *edits = &page->edits;
    TRY(read_values(p, page, err));
    *changed = *changed || pq_edits_change(edits, &p->before, NULL, page->first_row);
    col_reset(&p->after);
    return *changed ? pq_edits_apply(edits, &p->before, page->first_row, &p->after, err) : PARKA_OK;
}

static parka_status patch_flat(pq_patcher *p, pq_old_page *page, bool *changed, parka_error *err) {
    TRY(open_flat(p, page, err));
    if (pq_uses_dictionary(page->header.encoding)) return pq_patch_codes(p, page, changed, err);

    bool done;
    TRY(pq_patch_bytes(p, page, changed, &done, err));
    if (!done) TRY(pq_patch_decode(p, page, changed, err));
    if (done || !*changed) return PARKA_OK;

    TRY(pq_patch_follow(p, page->header.encoding, err));
    p->encoder.out->string_bytes -= (int64_t)p->before.values.size;
    return pq_encoder_add_rows(&p->encoder, &p->after, 0, p->after.length, err);
}

/* A page that hardly compressed will not do so after a few edits either. Codes are small anyway, so for them even a
 * saving of half is given up. Many commits can change what a page holds, so one in sixteen, picked by the page's
 * checksum, is compressed all the same. */
static bool not_worth_compressing(const pq_old_page *page) {
    const pq_page_header *header = &page->header;
    uint64_t eighths = pq_uses_dictionary(header->encoding) ? 4 : 7;
    return pq_lightly_edited(page) && header->stored_bytes >= header->uncompressed_bytes * eighths / 8 &&
           header->crc % 16;
}

parka_status pq_patch_page(pq_patcher *p, pq_old_page *page, bool *changed, parka_error *err) {
    *changed = pq_edits_deletes(&page->edits) || page->edits.append_count;
    p->encoder.compressor.stores_as_literal = not_worth_compressing(page);
    parka_status rc =
        p->leaf->num_steps > 1 ? pq_patch_nested(p, page, changed, err) : patch_flat(p, page, changed, err);
    p->encoder.compressor.stores_as_literal = false;
    return rc;
}

parka_status pq_patch_describe(pq_patcher *p, pq_old_page *page, int64_t *string_bytes, parka_error *err) {
    pq_page_info *info = &page->info;
    if (p->leaf->num_steps == 1) {
        TRY(open_flat(p, page, err));
        if (pq_uses_dictionary(page->header.encoding)) return pq_patch_describe_codes(p, page, string_bytes, err);
        TRY(read_values(p, page, err));
        *string_bytes += (int64_t)p->before.values.size;
        return pq_encoder_describe(&p->encoder, &p->before, 0, page->rows, info, err);
    }

    TRY(pq_rewrite_decode(p->rewrite, err));
    *string_bytes += pq_patch_nested_bytes(p, page);
    TRY(pq_encoder_describe(&p->encoder, &p->rewrite->before, page->first_row, page->rows, info, err));
    return info->num_values == page->header.num_values ? PARKA_OK : pq_patch_damaged("rows in the offset index", err);
}
