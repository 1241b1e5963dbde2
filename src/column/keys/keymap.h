/* A hash set of keys, which it numbers from 0 in the order of their first arrival. One map holds either 64-bit integers
 * or strings, and no nulls. Once it is filled, several threads may search it at once. Start as {.mem = mem}. */
#pragma once

#include "column/array.h"

#define KEY_ABSENT UINT32_MAX

extern const col_field keymap_integers, keymap_strings;

typedef struct {
    mem_pool *mem;
    col_array keys;      /* By number. Zeroed until the first add. */
    uint64_t *slots;     /* The top half of a key's hash, then its number plus one. */
    uint64_t *prefilter; /* Sixteen bits a slot, so that a search that misses seldom touches the slots. */
    unsigned slot_bits;
} keymap;

static inline size_t keymap_count(const keymap *map) { return map->keys.length; }

/* Makes room for `count` keys in all, so that adding them moves none. */
parka_status keymap_reserve(keymap *map, size_t count, parka_error *err);
/* Adds the keys that are new, and gives the number of each row's key in `numbers`, which may be NULL. */
parka_status keymap_add(keymap *map, const col_array *keys, uint32_t *numbers, parka_error *err);
/* Lists the rows of `keys` that are in the map, in rising order, with their keys' numbers, and returns how many there
 * are. Each list needs room for every row. */
size_t keymap_find(const keymap *map, const col_array *keys, uint32_t *rows, uint32_t *numbers);
/* Gives the numbers of `count` listed rows. */
void keymap_find_rows(const keymap *map, const col_array *keys, const uint32_t *rows, size_t count, uint32_t *numbers);
/* Sets each byte of `marks` to whether its row is in the map. */
parka_status keymap_mark(const keymap *map, const col_array *keys, uint8_t *marks, parka_error *err);
uint32_t keymap_find_one(const keymap *map, const col_array *keys, size_t row);
void keymap_clear(keymap *map);
