/* Checks a write's read set: the scan that its rows were computed from, as in SQL's UPDATE. If what that scan read has
 * changed, no retry can help, and the caller must compute the rows again. */
#pragma once

#include "table/state.h"

/* PARKA_CONFLICT if, since `scan` was planned, the columns changed or a write touched a partition that its filter
 * allows. `scan` may be NULL. */
parka_status read_set_check(const parka_scan *scan, const tbl_state *now, parka_error *err);
