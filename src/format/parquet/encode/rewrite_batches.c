/* Encodes anew, a batch at a time, a stored column that is too large to decode whole. */
#include "column/cast/cast.h"
#include "column/decimal.h"
#include "format/parquet/encode/edits.h"
#include "format/parquet/encode/encoder.h"
#include "format/parquet/encode/values.h"

typedef struct {
    pq_encoder encoder;
    bool started;
    pq_encoding direct; /* For when the dictionary is full. */
} leaf_encoder;

/* The first batch chooses the encoding. Earlier batches are gone, so a dictionary that fills up stays for their pages,
 * and the later pages do without it. */
static parka_status add_batch(leaf_encoder *leaf, const col_array *column, parka_error *err) {
    pq_encoder *e = &leaf->encoder;
    if (!leaf->started) {
        pq_choice choice =
            pq_choose_encoding(e->leaf, pq_leaf_array(e->leaf, column, &(size_t){0}), e->options->portable);
        e->encoding = choice.dictionary ? PQ_RLE_DICTIONARY : choice.direct;
        leaf->direct = choice.direct;
        leaf->started = true;
    }

    pq_leaf_pages *out = e->out;
    pq_leaf_pages before = *out;
    TRY(pq_encoder_add_rows(e, column, 0, column->length, err));
    if (!e->overflowed) return PARKA_OK;

    /* Take back this batch's pages, and make them again without the dictionary. */
    out->pages.size = before.pages.size;
    out->infos.count = before.infos.count;
    out->string_bytes = before.string_bytes;
    if (!before.infos.count) col_reset(&e->dictionary.entries);
    e->overflowed = false;
    e->encoding = leaf->direct;
    return pq_encoder_add_rows(e, column, 0, column->length, err);
}

/* The edits from number `first` on that lie before `end_row`, and after the last row the appends. */
static pq_edits edits_before(const pq_column_rewrite *r, size_t first, size_t end_row) {
    const pq_edits *all = r->edits;
    pq_edits edits = {.values = all->values, .append_first = all->append_first};
    while (first + edits.count < all->count && all->rows[first + edits.count] < end_row) edits.count++;
    if (edits.count) {
        edits.rows = all->rows + first;
        edits.sources = all->sources + first;
    }
    if (end_row == pq_row_group_rows(r->file, r->row_group)) edits.append_count = all->append_count;
    return edits;
}

static parka_status add_batches(pq_column_rewrite *r, leaf_encoder *leaves, size_t num_leaves, parka_error *err) {
    size_t edits_done = 0;
    for (batch_cursor cursor = {0}; !cursor.part;) {
        size_t first_row = cursor.rows_done;
        pq_rewrite_clear(r);
        TRY(pq_column_read_batch(r->file, r->row_group, r->column, &cursor, pq_rewrite_budget(r), &r->before, err));
        TRY(pq_rewrite_convert(r, err));

        pq_edits edits = edits_before(r, edits_done, first_row + r->before.length);
        edits_done += edits.count;
        TRY(col_init(r->mem, r->field, &r->after, err));
        TRY(pq_edits_apply(&edits, &r->before, first_row, &r->after, err));
        TRY(decimal_check_digits(&r->after, err));
        for (size_t i = 0; r->after.length && i < num_leaves; i++) TRY(add_batch(&leaves[i], &r->after, err));
    }

    for (size_t i = 0; i < num_leaves; i++) {
        if (leaves[i].encoder.dictionary.entries.length) TRY(pq_encoder_put_dictionary(&leaves[i].encoder, err));
    }
    return PARKA_OK;
}

parka_status pq_rewrite_in_batches(pq_column_rewrite *r, pq_chunk **out, parka_error *err) {
    uint64_t rows = pq_row_group_rows(r->file, r->row_group) - pq_edits_deletes(r->edits) + r->edits->append_count;
    pq_chunk *chunk = NULL;
    leaf_encoder *leaves = NULL;
    parka_status rc;
    TRY_DONE(pq_chunk_new(r->mem, r->options, r->field, rows, &chunk, err));
    TRY_DONE(MEM_NEW(r->mem, leaves, chunk->layout.count, err));
    for (size_t i = 0; i < chunk->layout.count; i++)
        TRY_DONE(pq_encoder_init(&leaves[i].encoder, r->options, chunk, i, err));
    rc = add_batches(r, leaves, chunk->layout.count, err);
done:
    for (size_t i = 0; leaves && i < chunk->layout.count; i++) pq_encoder_clear(&leaves[i].encoder);
    mem_free(leaves);
    return pq_chunk_hand_over(rc, chunk, out);
}
