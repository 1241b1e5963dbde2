/* The one interface to a table's index. Given some keys, it says for each file group which of them may be live there.
 * Writes and lookups both ask here, and then read only those file groups, for only those keys.
 *
 * An index only saves work. If there is none, or it cannot be trusted for this state, the answer is that any key may be
 * in any file group, and the caller probes them all. */
#pragma once

#include "table/config/index_choice.h"
#include "table/context.h"
#include "util/vec.h"

/* Keys are numbered as in their keymap. */
typedef VEC(uint32_t) key_numbers;

/* The keys, sorted into slots by where they may be. */
typedef struct {
    arena a;
    index_kind kind;    /* INDEX_PROBE if any key may be in any file group. */
    uint32_t num_slots; /* A slot is a bucket, or one of `file_groups`. The one past them is for keys that may be
                           anywhere. */
    tl_file_group_ids file_groups; /* Those that the record index names. */
    uint32_t *slots;               /* For each key, from the record index; KEY_ABSENT if no row has it. */
    uint32_t *starts;              /* Where each slot's keys begin in `numbers`. */
    uint32_t *numbers;
} index_lookup;

/* As index_choice_settle, and with what the metadata table implies. */
parka_status index_settle(const properties *options, const tbl_config *config, tbl_index *out, parka_error *err);

/* Whether the record index can be believed, which has one place for a key. `index` is the table's. */
parka_status index_record_is_trusted(const tbl_state *state, const tbl_index *index, bool *out, parka_error *err);

/* `view` has every partition in which the keys are looked for. The caller clears `out` even after a failure. */
parka_status index_lookup_find(const read_context *context, const tbl_index *index, const tbl_view *view,
                               const keymap *keys, index_lookup *out, parka_error *err);
static inline void index_lookup_clear(index_lookup *lookup) { arena_clear(&lookup->a); }

/* Appends the numbers of the keys that may be live in the file group. Gives false, and appends nothing, if any key may
 * be. */
bool index_lookup_into(const index_lookup *lookup, const view_file_group *file_group, key_numbers *numbers);
/* Whether none may be. */
bool index_lookup_rules_out(const index_lookup *lookup, const view_file_group *file_group);

/* The file group that has the key, by the record index's word, or NULL. */
static inline const tl_file_group_id *index_lookup_holder(const index_lookup *lookup, uint32_t key) {
    return lookup->slots && lookup->slots[key] < lookup->num_slots ? &lookup->file_groups.at[lookup->slots[key]] : NULL;
}

/* Adds to `out` those of `keys` that `numbers` names. */
parka_status index_lookup_pick(const keymap *keys, const key_numbers *numbers, keymap *out, parka_error *err);
