#include "column/decimal.h"
#include "format/parquet/encode/encoder.h"
#include "format/parquet/encode/values.h"

/* Small pages are what a rewrite copies and a look-up skips, and snappy sees no further than 64 KB anyway. */
pq_write_options pq_write_defaults(void) {
    return (pq_write_options){.codec = PQ_SNAPPY, .page_bytes = 60 << 10, .page_rows = 16384};
}

parka_status pq_chunk_new(mem_pool *mem, const pq_write_options *options, const col_field *field, uint64_t rows,
                          pq_chunk **out, parka_error *err) {
    if (!options->page_rows || !options->page_bytes) return err_set(err, PARKA_BAD_INPUT, "a page cannot be empty");
    TRY(MEM_NEW(mem, *out, 1, err));
    pq_chunk *chunk = *out;
    *chunk = (pq_chunk){.arena.mem = mem, .rows = rows};
    TRY(pq_layout_make(&chunk->arena, field, 1, &chunk->layout, err));
    TRY(ARENA_NEW(&chunk->arena, chunk->leaves, chunk->layout.count, err));
    for (size_t i = 0; i < chunk->layout.count; i++) {
        chunk->leaves[i] = (pq_leaf_pages){
            .codec = options->codec, .dictionary.mem = mem, .pages.mem = mem, .infos.mem = mem, .bounds.mem = mem};
    }
    return PARKA_OK;
}

void pq_chunk_free(pq_chunk *chunk) {
    if (!chunk) return;
    for (size_t i = 0; chunk->leaves && i < chunk->layout.count; i++) {
        buf_clear(&chunk->leaves[i].dictionary);
        buf_clear(&chunk->leaves[i].pages);
        VEC_CLEAR(&chunk->leaves[i].infos);
        buf_clear(&chunk->leaves[i].bounds);
    }
    arena_clear(&chunk->arena);
    mem_free(chunk);
}

parka_status pq_chunk_hand_over(parka_status rc, pq_chunk *chunk, pq_chunk **out) {
    if (rc) pq_chunk_free(chunk);
    *out = rc ? NULL : chunk;
    return rc;
}

/* A dictionary that the sample misjudged is given up altogether, so that a chunk has one encoding. */
static parka_status encode_leaf(pq_encoder *e, const col_array *column, parka_error *err) {
    const col_array *array = pq_leaf_array(e->leaf, column, &(size_t){0});
    pq_choice choice = pq_choose_encoding(e->leaf, array, e->options->portable);
    if (choice.dictionary) {
        e->encoding = PQ_RLE_DICTIONARY;
        e->max_entries = (array->length - array->null_count) / 2;
        TRY(pq_encoder_add_rows(e, column, 0, column->length, err));
        if (!e->overflowed) return pq_encoder_put_dictionary(e, err);

        e->overflowed = false;
        e->out->pages.size = e->out->infos.count = e->out->bounds.size = 0;
        e->out->string_bytes = 0;
    }

    e->encoding = choice.direct;
    buf_reserve(&e->out->pages, array->values.size / 8 * 5); /* Enough for hexadecimal text. */
    return pq_encoder_add_rows(e, column, 0, column->length, err);
}

parka_status pq_chunk_encode(mem_pool *mem, const pq_write_options *options, const col_field *field,
                             const col_array *values, pq_chunk **out, parka_error *err) {
    pq_chunk *chunk = NULL;
    parka_status rc = decimal_check_digits(values, err);
    if (!rc) rc = pq_chunk_new(mem, options, field, values->length, &chunk, err);
    for (size_t i = 0; !rc && i < chunk->layout.count; i++) {
        pq_encoder e;
        rc = pq_encoder_init(&e, options, chunk, i, err);
        if (!rc) rc = encode_leaf(&e, values, err);
        pq_encoder_clear(&e);
    }
    return pq_chunk_hand_over(rc, chunk, out);
}

parka_status pq_chunk_constant(mem_pool *mem, const pq_write_options *options, const col_field *field, span value,
                               size_t rows, pq_chunk **out, parka_error *err) {
    pq_chunk *chunk = NULL;
    pq_encoder e = {0};
    parka_status rc;
    TRY_DONE(pq_chunk_new(mem, options, field, rows, &chunk, err));
    TRY_DONE(pq_encoder_init(&e, options, chunk, 0, err));
    TRY_DONE(col_append_value(&e.dictionary.entries, value, err));
    TRY_DONE(pq_encoder_put_dictionary(&e, err));
    if (rows) TRY_DONE(pq_encoder_add_run(&e, 0, rows, err));
    e.out->string_bytes = (int64_t)(value.size * rows);
done:
    pq_encoder_clear(&e);
    return pq_chunk_hand_over(rc, chunk, out);
}
