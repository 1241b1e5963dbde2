/* A filter in front of a keymap of integers. It is a bitmap in which each key sets the bit at about its value modulo
 * the bitmap's size, hence a ring. Stored keys tend to rise, so testing them here walks memory in order, where a hash
 * table would jump about. Only a key whose bit is set is looked up in the map. Start as {0}. */
#pragma once

#include "column/keys/keymap.h"

typedef struct {
    unsigned size_bits; /* The ring has two to this power of bits. */
    uint64_t *words;    /* NULL unless it was made. */
} keybits;

/* Builds the ring, but only if the map holds integers and `searches` searches will repay the cost. If `bits` was
 * already built from this map, it stays unless a larger ring would spare many searches of the map. */
parka_status keybits_make(const keymap *map, uint64_t searches, keybits *bits, parka_error *err);
/* As keymap_find, for the map that it was made from. */
size_t keybits_find(const keybits *bits, const keymap *map, const col_array *keys, uint32_t *rows, uint32_t *numbers);

static inline void keybits_clear(keybits *bits) {
    mem_free(bits->words);
    bits->words = NULL;
}
