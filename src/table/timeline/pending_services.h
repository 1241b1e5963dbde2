/* The file groups that planned table services will rewrite. */
#pragma once

#include "table/state.h"

typedef struct {
    const char *requested;
    tl_file_group_ids file_groups;
} pending_plan;

typedef struct {
    tl_file_group_ids compacting, compacting_logs, clustering;
    size_t num_compactions;
    pending_plan *compactions; /* The same as `compacting`, plan by plan. */
} tbl_pending;

/* Reads each plan once. The result borrows from `state`. */
parka_status pending_load(const tbl_state *state, arena *a, tbl_pending *out, parka_error *err);
bool pending_has(const tbl_pending *pending, const char *partition, const char *file_id);

/* Gives the file groups in all pending plans of one action, or only in the plan at `requested` unless that is NULL. */
parka_status pending_groups(const tbl_state *state, tl_action action, const char *requested, arena *a,
                            tl_file_group_ids *out, parka_error *err);
