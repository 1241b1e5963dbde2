/* Gets a table ready for a change of its form: of its type, its version or its change data capture.
 *
 * No write may be under way, since its files would be of the old form. For another version, and for copy-on-write, no
 * service may be pending either, and every log must be compacted. Meanwhile a turn keeps parka's writers from starting,
 * so that a busy table gets ready too. They then go on in the new form. */
#pragma once

#include "service/run.h"

typedef enum { CHORE_NONE, CHORE_WAIT, CHORE_COMPACT, CHORE_ARCHIVE } chore;

/* Start as {.run = run}. */
typedef struct {
    service_run *run;
    bool needs_no_logs;
    unsigned compactions, archivals;
    int64_t longest_chore_ms;
    uint64_t waited_ms, waited_in_turn_ms, patience_ms;
    bool has_turn;
} readying;

/* What has to be done before the table of `state`, which was read under the lock, can become `next`. Refuses a table
 * that cannot be got ready. */
parka_status ready_find_chore(readying *self, const tbl_state *state, const tbl_config *next, arena *a, chore *out,
                              parka_error *err);
/* The caller has released the lock. */
parka_status ready_do_chore(readying *self, chore chosen, parka_error *err);
void ready_end(readying *self);
