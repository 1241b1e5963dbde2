/* Columns that are not nested: each definition level is a row, and is that row's validity. */
#include "format/parquet/decode/leaf.h"

#define MAX_GUESS_BYTES ((size_t)32 << 20)

static parka_status skip_in_page(pq_leaf_reader *r, size_t rows, parka_error *err) {
    uint8_t valid[PQ_BLOCK_ROOM];
    size_t present = 0;
    for (size_t done = 0; done < rows; done += PQ_BLOCK) {
        size_t step = MIN(rows - done, PQ_BLOCK);
        if (pq_levels_take_max(&r->page.def, step)) present += step;
        else if (pq_levels_read(&r->page.def, step, valid)) present += col_count_marked(valid, step);
        else return pq_levels_damaged(err);
    }
    r->row += rows;
    r->page_left -= rows;
    return pq_values_skip(&r->values, present, err);
}

/* Leaves the reader at `row`, in an open page. */
static parka_status move_to(pq_leaf_reader *r, uint64_t row, parka_error *err) {
    if (row - r->row >= r->page_left) {
        r->row += r->page_left;
        r->page_left = 0;
        /* Near rows are likely to be in the next page, which needs no index to be found. */
        if (row - r->row >= PQ_BLOCK) TRY(pq_leaf_jump(r, row, err));
        TRY(pq_leaf_next_page(r, row, err));
    }
    return row == r->row ? PARKA_OK : skip_in_page(r, row - r->row, err);
}

static parka_status read_with_nulls(pq_leaf_reader *r, size_t rows, const uint8_t *keep, col_array *out,
                                    parka_error *err) {
    uint8_t valid[PQ_BLOCK_ROOM];
    if (!pq_levels_read(&r->page.def, rows, valid)) return pq_levels_damaged(err);
    if (!keep) {
        size_t present = col_count_marked(valid, rows);
        TRY(pq_values_read(&r->values, present, NULL, out, err));
        return pq_values_commit(out, rows, valid, present, err);
    }
    const pq_decode_kernels *kernels = pq_decode_pick();
    uint8_t keep_values[PQ_BLOCK_ROOM];
    uint8_t kept_valid[PQ_BLOCK_ROOM];
    size_t present = kernels->compact(keep, 1, valid, rows, keep_values);
    size_t kept = kernels->compact(valid, 1, keep, rows, kept_valid);
    TRY(pq_values_read(&r->values, present, keep_values, out, err));
    return pq_values_commit(out, kept, kept_valid, col_count_marked(kept_valid, kept), err);
}

static parka_status read_block(pq_leaf_reader *r, size_t rows, const uint8_t *keep, col_array *out, parka_error *err) {
    size_t kept = keep ? col_count_marked(keep, rows) : rows;
    if (kept == rows) keep = NULL;
    r->row += rows;
    r->page_left -= rows;
    if (!pq_levels_take_max(&r->page.def, rows)) return read_with_nulls(r, rows, keep, out, err);
    TRY(pq_values_read(&r->values, rows, keep, out, err));
    return col_commit_rows(out, kept, NULL, err);
}

/* Makes room for `rows` more at once, so that growing does not copy. A failure shows when they are added. */
static void reserve_rows(col_array *out, size_t rows) {
    if (!col_is_bytes(out->field)) {
        buf_reserve(&out->values, MIN(rows * col_value_width(out->field), MAX_GUESS_BYTES));
        return;
    }
    buf_reserve(&out->offsets, MIN(rows * sizeof(int32_t), MAX_GUESS_BYTES));
    if (!out->length) return;
    size_t likely = (size_t)((double)out->values.size / (double)out->length * (double)rows);
    if (likely > out->values.capacity - out->values.size) {
        buf_reserve(&out->values, MIN(likely + likely / 16, MAX_GUESS_BYTES));
    }
}

parka_status pq_flat_read(pq_leaf_reader *reader, uint64_t first, size_t rows, const uint8_t *keep, col_array *out,
                          parka_error *err) {
    enum { SAMPLE_ROWS = 256 }; /* Show how long the strings are. */
    size_t final_length = out->length + (keep ? col_count_marked(keep, rows) : rows);
    for (size_t done = 0; out->length < final_length;) {
        if (keep) done = (size_t)((const uint8_t *)memchr(keep + done, 1, rows - done) - keep);
        TRY(move_to(reader, first + done, err));
        size_t block = col_is_bytes(out->field) && !out->length ? SAMPLE_ROWS : PQ_BLOCK;
        size_t step = MIN(MIN(rows - done, reader->page_left), block);
        reserve_rows(out, final_length - out->length);
        TRY(read_block(reader, step, keep ? keep + done : NULL, out, err));
        done += step;
    }
    return PARKA_OK;
}
