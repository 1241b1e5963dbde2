/* What the table's index says of some keys: in which file groups each may be live. Writes and lookups both ask here. */
#pragma once

#include "table/config/index_choice.h"
#include "table/context.h"

typedef struct {
    arena a;
    index_kind kind; /* INDEX_PROBE if any key may be in any group. */
    uint32_t
        num_slots; /* A slot is a bucket, or one of `groups`. The one past them is for keys that may be anywhere. */
    tl_group_ids groups; /* Those that the record index names. */
    uint32_t *slots;     /* For each key, from the record index; KEY_ABSENT if no row has it. */
    uint32_t *starts;    /* Where each slot's keys begin in `numbers`. */
    uint32_t *numbers;
} index_lookup;

/* As index_choice_settle, and with what the metadata table implies. */
parka_status index_settle(const properties *options, const tbl_config *config, tbl_index *out, parka_error *err);

/* `view` has every partition in which the keys are looked for. The caller clears `out` even after a failure. */
parka_status index_lookup_find(const read_context *context, const tbl_index *index, const tbl_view *view,
                               const keymap *keys, index_lookup *out, parka_error *err);
static inline void index_lookup_clear(index_lookup *routes) { arena_clear(&routes->a); }

/* Appends the uint32 numbers of the keys that may be live in the group, or else gives false: any may be. */
bool index_lookup_into(const index_lookup *routes, const view_group *group, buf *numbers);

/* The group that has the key, by the record index's word, or NULL. */
static inline const tl_group_id *index_lookup_holder(const index_lookup *routes, uint32_t key) {
    return routes->slots && routes->slots[key] < routes->num_slots ? &routes->groups.at[routes->slots[key]] : NULL;
}

/* Adds to `out` the keys that `numbers`, a list of uint32s, names. */
parka_status index_lookup_pick(const keymap *keys, const buf *numbers, keymap *out, parka_error *err);
