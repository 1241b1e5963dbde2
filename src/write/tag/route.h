/* Copies tagged rows to the spools of the files that they go to, in one pass over the input. */
#pragma once

#include "util/vec.h"
#include "write/staged_input.h"
#include "write/tag/dedupe.h"

/* Row `row` of the input becomes an edit in `edits`. */
typedef struct {
    spool *edits;
    uint32_t row, position;
    edit_kind kind;
} row_routing;

typedef VEC(row_routing) row_routings;

/* Where the rows go that no file group has. */
typedef struct {
    const uint8_t *is_new; /* A byte for each row. */
    const uint32_t *homes; /* For each row its spool, or KEY_ABSENT unless it is new. NULL if there is one spool. */
    spool **spools;
    size_t count;
} new_row_routing;

/* `run_ends` is as dedupe_rows gave it. */
parka_status route_rows(write_target *target, const spool *rows, const run_bounds *run_ends,
                        const row_routings *placements, const new_row_routing *fresh, parka_error *err);
