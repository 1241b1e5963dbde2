/* Repairs of the faults that the doctor finds and no other service mends. Each repair looks at the table again when
 * it runs, and does nothing if the fault is gone. */
#pragma once

#include "service/run.h"
#include "util/vec.h"
#include "write/reload.h"

/* ---- A lock whose holder has stopped (lock.c) ---- */

typedef struct {
    lease_status lock;
    const char *why; /* Why the lock counts as stale, or NULL if it does not. */
} lock_decision;

parka_status repair_judge_lock(const tbl_env *env, arena *a, lock_decision *out, parka_error *err);
parka_status repair_lock(service_run *run, parka_error *err);

/* ---- Instants from the future (future.c) ---- */

/* The latest time in the metadata table's timeline, or "". */
parka_status repair_latest_in_metadata(const tbl_state *state, arena *a, const char **out, parka_error *err);
parka_status repair_future(service_run *run, parka_error *err);
/* Once no write is from the future, removes the other instants that are, in the metadata table too. */
parka_status repair_forget_future(service_run *run, locked_table *locked, arena *a, parka_error *err);

/* ---- Live files that are gone (missing.c) ---- */

/* Iterates over the slice's missing files, and then gives NULL. Start `*index` at 0. */
const view_file *repair_missing_file(const view_slice *slice, size_t *index);
parka_status repair_missing(service_run *run, parka_error *err);

/* ---- Files of tombstones that are gone (tombstones.c) ---- */

/* Gives their paths in the table. */
parka_status repair_find_lost_tombstones(parka_table *table, const tbl_state *state, arena *a, text_list *out,
                                         parka_error *err);
parka_status repair_tombstones(service_run *run, const locked_table *locked, arena *a, parka_error *err);

/* ---- What the repairs that reload partitions share (repair.c) ---- */

/* What a repair reloads. A repair_scope_fn fills in the two arrays. */
typedef struct {
    const tbl_view *view;
    bool keys_are_global;
    VEC(const char *) partitions; /* In any order, and perhaps repeated. */

    /* Slices to read in place of damaged ones, in the view's order. Their rows are loaded first, so that a live row
     * with the same key wins. */
    VEC(view_slice) stand_ins;
} repair_scope;

typedef parka_status repair_scope_fn(repair_scope *scope, arena *a, parka_error *err);

/* Reloads the partitions that `choose` names, and reports that as the step "reload". `state` has the archive. `out`
 * stays zeroed in a dry run, and if there are none. */
parka_status repair_reload(service_run *run, tbl_state *state, repair_scope_fn *choose, arena *a, parka_commit *out,
                           parka_error *err);

/* The metadata table cannot follow a repair, so it is dropped before and built again after. */
parka_status repair_drop_indexes(locked_table *locked, arena *a, mdt_indexes *out_dropped, parka_error *err);
parka_status repair_build_indexes(locked_table *locked, mdt_indexes dropped, parka_error *err);
