/* Changes the archive, in the format that the table's version has. The caller holds the lock. */
#pragma once

#include "table/timeline/archive/log_write.h"
#include "table/timeline/archive/lsm_write.h"

/* Whether the archive has a place for an instant of this action. Before version 8, Hudi leaves restores and builds of
 * indexes on the active timeline for good. */
static inline bool tl_archive_takes(const tbl_config *config, tl_action action) {
    if (tbl_has_lsm_archive(config)) return action != ACTION_SAVEPOINT;
    return tl_action_writes(action) || action == ACTION_CLEAN || action == ACTION_ROLLBACK;
}

/* Adds the instants, which are completed and active, in order. Those that an earlier try has added are passed over.
 * `names` is a listing of the timeline. */
static inline parka_status tl_archive_add(const tbl_state *state, const tl_instant *const *instants, size_t count,
                                          const store_listing *names, parka_error *err) {
    return (tbl_has_lsm_archive(&state->config) ? tl_lsm_add : tl_logs_add)(state, instants, count, names, err);
}

/* For a restore. Drops the `discarded` instants, which are sorted, and every instant from `target` on. Those of the
 * latter that are commits and not discarded become active again, so that the last commit to complete is active. */
static inline parka_status tl_archive_rewind(const tbl_state *state, const char *target, text_list discarded,
                                             parka_error *err) {
    return (tbl_has_lsm_archive(&state->config) ? tl_lsm_rewind : tl_logs_rewind)(state, target, discarded, err);
}
