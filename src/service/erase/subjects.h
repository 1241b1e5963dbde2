/* The subjects of an erasure: the keys that it is about, each with the partitions in which it matched. */
#pragma once

#include "column/keys/keymap.h"
#include "index/tombstone_file.h"
#include "util/vec.h"

typedef struct {
    uint32_t key;   /* Its number among the subject keys. */
    uint64_t place; /* Its partition, hashed as in a tombstone. TOMBSTONE_ANY_PLACE stands for all. */
} erase_key;

/* Start as {.items.mem = mem}, and clear `items` at the end. */
typedef struct {
    VEC(erase_key) items;
    size_t num_settled; /* How many at the front are sorted and distinct. Searches see only those. */
} erase_key_set;

parka_status erase_key_set_add(erase_key_set *set, erase_key key, parka_error *err);
/* Sorts the set and drops repeats, so that searches see every key. */
void erase_key_set_settle(erase_key_set *set);
/* Whether it has the key in that place, or in all. */
bool erase_key_set_has(const erase_key_set *set, erase_key key);

typedef struct {
    keymap keys;
    erase_key_set places;
} erase_subjects;

parka_status erase_subjects_add(erase_subjects *subjects, const col_array *keys, uint64_t place, parka_error *err);
void erase_subjects_clear(erase_subjects *subjects);
