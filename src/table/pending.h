/* The file groups that planned table services will rewrite. */
#pragma once

#include "table/state.h"

typedef struct {
    tl_group_ids compacting, clustering;
} tbl_pending;

parka_status pending_load(const tbl_state *state, arena *a, tbl_pending *out, parka_error *err);
