/* Partial updates. A key's rows are made into one whole row before they are tagged, so that files hold the same
 * values whoever reads them. A row's gaps are the values that the table's partial update mode withholds, and the
 * columns that a partial upsert lacks. */
#pragma once

#include "write/partial_upsert.h"
#include "write/tag/find.h"

static inline bool partial_update_is_needed(const staged_input *staged) {
    /* Rows that stay incomplete may still need the stored ordering value, or to know whether their key is new. */
    if (partial_upsert_stays_incomplete(staged)) return staged->has_flag || staged->partial.needed_by_new_rows;
    if (staged->partial.is_lacking) return true;
    return staged->target->keys.config->partial && target_is_keyed(staged->target) &&
           staged->options.mode != PARKA_APPEND && staged->options.mode != PARKA_DELETE_KEYS;
}

typedef struct {
    const write_plan *plan;
    key_scope scope;
    uint64_t room_bytes; /* What the stored rows may take. */
    bool in_chunks;      /* The incoming rows do not fit in memory, though one for each key does. */

    /* The result. If fewer keys fit than there are, it gave up and has changed nothing. */
    size_t num_keys, fitting_keys;
} partial_update;

/* Fills `out`, a spool of staged rows. A row that loses to the stored one takes its place if it fills a gap in it, and
 * is otherwise left out. */
parka_status partial_update_rows(partial_update *update, const spool *rows, spool *out, parka_error *err);
