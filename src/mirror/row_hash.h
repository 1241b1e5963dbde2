/* Hashes of rows, by which the rows of the stream, the source and the copy are matched. They have 128 bits, so equal
 * hashes are taken for equal values. */
#pragma once

#include "mirror/definition.h"

typedef unsigned __int128 row_hash;

/* Gives a new array of keymap_strings, with the hash of each row's values in `columns` of the definition. `rows` has
 * those under the same names, in any order. */
parka_status row_hash_batch(const table_definition *definition, const col_set *columns, const col_array *rows,
                            col_array *out, parka_error *err);

static inline row_hash row_hash_at(const col_array *hashes, size_t row) {
    row_hash hash;
    memcpy(&hash, hashes->values.data + row * sizeof hash, sizeof hash);
    return hash;
}

/* The column of `rows` that stands for one of the definition's. */
static inline const col_array *row_hash_column(const table_definition *definition, size_t column,
                                               const col_array *rows) {
    return &rows->children[col_field_find(rows->field, definition->schema.children[column].name)];
}
