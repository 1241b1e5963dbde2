/* The record keys that typed keys may be stored as, for the indexes and filters that go by text. */
#pragma once

#include "table/keygen/record_key.h"

/* Text i is one way to format key i modulo the number of keys. There are two of each where releases differ. */
typedef struct {
    const col_array *texts;
    col_array formatted;
} key_texts;

/* `typed` is of `keys->type`. `out` must not move, and the caller clears it even after a failure. */
parka_status key_texts_of(const tbl_keys *keys, const col_array *typed, key_texts *out, parka_error *err);
static inline void key_texts_clear(key_texts *texts) { col_clear(&texts->formatted); }
