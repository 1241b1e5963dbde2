#include "mirror/row_hash.h"

#include <xxhash.h>

#include "column/keys/keymap.h"

/* No two values of one type give the same bytes, and none gives the start of another's. */
static void put_value(buf *out, const col_array *column, size_t row) {
    bool is_null = col_is_null(column, row);
    buf_put_byte(out, is_null);
    if (is_null) return;

    const int32_t *offsets = column->offsets.size ? col_offsets(column) : NULL;
    if (offsets) buf_put_le32(out, (uint32_t)(offsets[row + 1] - offsets[row]));
    if (!offsets || !column->num_children) buf_put_span(out, col_value_at(column, row));
    else
        for (int32_t i = offsets[row]; i < offsets[row + 1]; i++) put_value(out, column->children, (size_t)i);
}

parka_status row_hash_batch(const table_definition *definition, const col_set *columns, const col_array *rows,
                            col_array *out, parka_error *err) {
    mem_pool *mem = col_mem(rows);
    VEC(const col_array *) found = {.mem = mem};
    buf bytes = {.mem = mem};
    parka_status rc;
    TRY(col_init(mem, &keymap_strings, out, err));
    for (size_t i = 0; i < columns->count; i++) VEC_PUSH(&found, row_hash_column(definition, columns->at[i], rows));
    TRY_DONE(VEC_STATUS(&found, err));

    for (size_t row = 0; row < rows->length; row++) {
        bytes.size = 0;
        for (size_t i = 0; i < found.count; i++) put_value(&bytes, found.at[i], row);
        XXH128_hash_t hash = XXH3_128bits(bytes.data, bytes.size);
        buf_put(&out->values, &hash, sizeof hash);
        buf_put_le32(&out->offsets, (uint32_t)out->values.size);
    }
    TRY_DONE(buf_status(&bytes, err));
    rc = col_commit_rows(out, rows->length, NULL, err);
done:
    VEC_CLEAR(&found);
    buf_clear(&bytes);
    return rc;
}
