/* Finds the base rows that a slice's delete blocks name.
 *
 * A delete block has no room for a note of its targets (format/log/targets.h), so the base file is probed for its keys.
 * The handle keeps the result, and a reader that follows a table probes only for the deletes that are new. */
#pragma once

#include "read/slice/log_blocks.h"
#include "read/slice/probe.h"

typedef VEC(probe_target) target_list;

/* The delete blocks of one merge whose rows are not known yet. Zeroed, it has none. */
typedef struct {
    VEC(const slice_block *) blocks;
    VEC(uint32_t) numbers; /* Of the keys of all their rows, in order. */
} deleted_rows;

/* Adds the block's targets if the handle has them, and otherwise notes the block in `unknown`. `numbers` has the number
 * of each row's key. */
parka_status deleted_rows_add(deleted_rows *unknown, const data_file *base, const slice_block *block,
                              const uint32_t *numbers, target_list *targets, parka_error *err);

/* Adds the targets of the blocks that were noted, whose numbers are those of `keys`. Clears `*is_complete` if the base
 * file has one of the keys twice. */
parka_status deleted_rows_find(const deleted_rows *unknown, const data_file *base, const keymap *keys,
                               target_list *targets, bool *is_complete, parka_error *err);

void deleted_rows_clear(deleted_rows *unknown);
