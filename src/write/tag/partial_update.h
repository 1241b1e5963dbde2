/* Partial updates. A key's rows are made into one whole row before they are tagged, so that files hold the same
 * values whoever reads them. */
#pragma once

#include "write/tag/find.h"

static inline bool partial_update_is_needed(const staged_input *staged) {
    return staged->target->keys.config->partial && target_is_keyed(staged->target) &&
           staged->options.mode != PARKA_APPEND && staged->options.mode != PARKA_DELETE_KEYS;
}

/* Fills `out`, a spool of staged rows. A row that loses to the stored one takes its place if it fills a gap in it, and
 * is otherwise left out. Holds all of `rows` in memory. */
parka_status partial_update_rows(const write_plan *plan, key_scope scope, const spool *rows, spool *out,
                                 parka_error *err);
