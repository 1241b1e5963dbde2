/* Turns typed keys into record keys. Where a table's key is one integer column, parka compares keys as integers, but
 * the indexes go by the text that Hudi stores. */
#pragma once

#include "table/keygen/record_key.h"

/* Text i is a way to format key (i modulo the number of keys). Each key has two texts where Hudi's releases differ:
 * with the field's name in front, and without. */
typedef struct {
    const col_array *texts;
    col_array formatted;
} key_texts;

/* `typed` is of `keys->type`. `out` must not move, and the caller clears it even after a failure. */
parka_status key_texts_of(const tbl_keys *keys, const col_array *typed, key_texts *out, parka_error *err);
static inline void key_texts_clear(key_texts *texts) { col_clear(&texts->formatted); }
