/* What a write's rows were computed from. If that has changed, no retry can help: the caller must compute them again.
 */
#pragma once

#include "table/state.h"

/* PARKA_CONFLICT if, since `scan` was planned, the columns changed or a write touched a partition that its filter
 * allows. `scan` may be NULL. */
parka_status read_set_check(const parka_scan *scan, const tbl_state *now, parka_error *err);
