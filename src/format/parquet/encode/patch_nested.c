/* Edits a page under a nested column. The column is decoded whole, since the pages of its leaves do not line up. */
#include "format/parquet/encode/patch.h"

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

int64_t pq_patch_nested_bytes(const pq_patcher *p, const pq_old_page *page) {
    size_t start = page->first_row;
    size_t end = start + page->rows;
    pq_leaf_array(p->encoder.leaf, &p->rewrite->before, &end);
    const col_array *array = pq_leaf_array(p->encoder.leaf, &p->rewrite->before, &start);
    pq_dense values = pq_dense_view(array, start, end - start);
    return (int64_t)pq_dense_bytes(&values).size;
}

parka_status pq_patch_nested(pq_patcher *p, const pq_old_page *page, bool *changed, parka_error *err) {
    pq_column_rewrite *r = p->rewrite;
    const pq_leaf *leaf = p->encoder.leaf;
    const pq_edits *edits = &page->edits;
    TRY(pq_rewrite_decode(r, err));
    for (size_t i = 0; !*changed && i < edits->count; i++) {
        *changed = !equal_in_leaf(leaf, 0, &r->before, edits->rows[i], edits->values, edits->sources[i]);
    }
    if (!*changed) return PARKA_OK;

    p->any_entry_may_be_unused = true; /* The page is made from values, so we do not see which codes it had. */
    p->encoder.out->string_bytes -= pq_patch_nested_bytes(p, page);
    TRY(pq_patch_follow(p, page->header.encoding, err));
    size_t rows = page->rows - pq_edits_deletes(edits) + edits->append_count;
    return pq_encoder_add_rows(&p->encoder, &r->after, page->new_first_row, rows, err);
}
