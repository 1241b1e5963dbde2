#include "service/erase/subjects.h"

#include "util/text.h"

#define FEWEST_TO_SETTLE 4096

static int order_keys(const void *left, const void *right) {
    const erase_key *a = left, *b = right;
    return a->key != b->key ? ORDER(a->key, b->key) : ORDER(a->place, b->place);
}

void erase_key_set_settle(erase_key_set *set) {
    erase_key *all = set->items.at;
    size_t count = set->items.count, kept = 0;
    sort_items(all, count, sizeof *all, order_keys);
    for (size_t i = 0; i < count; i++) {
        if (!kept || order_keys(&all[kept - 1], &all[i])) all[kept++] = all[i];
    }
    set->items.count = kept;
    set->num_settled = kept;
}

/* Every version of a row adds its key again, so repeats are dropped whenever the set has doubled. */
parka_status erase_key_set_add(erase_key_set *set, erase_key key, parka_error *err) {
    VEC_PUSH(&set->items, key);
    TRY(VEC_STATUS(&set->items, err));
    if (set->items.count > 2 * set->num_settled + FEWEST_TO_SETTLE) erase_key_set_settle(set);
    return PARKA_OK;
}

bool erase_key_set_has(const erase_key_set *set, erase_key key) {
    erase_key anywhere = {key.key, TOMBSTONE_ANY_PLACE};
    return set->num_settled && (bsearch(&key, set->items.at, set->num_settled, sizeof key, order_keys) ||
                                bsearch(&anywhere, set->items.at, set->num_settled, sizeof key, order_keys));
}

parka_status erase_subjects_add(erase_subjects *subjects, const col_array *keys, uint64_t place, parka_error *err) {
    uint32_t *numbers;
    TRY(MEM_NEW(subjects->keys.mem, numbers, keys->length + 1, err));
    parka_status rc = keymap_add(&subjects->keys, keys, numbers, err);
    for (size_t row = 0; !rc && row < keys->length; row++)
        rc = erase_key_set_add(&subjects->places, (erase_key){numbers[row], place}, err);
    mem_free(numbers);
    return rc;
}

void erase_subjects_clear(erase_subjects *subjects) {
    keymap_clear(&subjects->keys);
    VEC_CLEAR(&subjects->places.items);
}
