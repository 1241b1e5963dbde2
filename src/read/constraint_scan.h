/* Checks stored rows against constraints. It reads only the columns that they name, and the key. */
#pragma once

#include "table/constraints.h"
#include "table/state.h"
#include "util/progress.h"
#include "util/vec.h"

/* A row that breaks a constraint. Everything is borrowed for the call that gets it. */
typedef struct {
    const tbl_constraint *constraint;
    size_t number; /* Of the constraint, among those that are checked. */
    const col_array *rows;
    size_t row;
    check_outcome outcome;
    text_list key_fields;
} broken_row;

typedef parka_status broken_row_fn(void *context, const broken_row *broken, parka_error *err);

typedef struct {
    const properties *constraints; /* Other properties are passed over. */
    tl_as_of as_of;
    progress_meter *progress; /* May be NULL. */
    broken_row_fn *on_broken; /* NULL makes the first such row PARKA_BAD_INPUT. */
    void *context;

    /* Hashes of the slices that earlier runs have read, which a run on a later state passes over. Start it with an
     * allocator, and clear it at the end. */
    VEC(uint64_t) passed;
} constraint_scan;

parka_status constraint_scan_run(constraint_scan *scan, tbl_state *state, parka_error *err);
/* Whether a run on `state` would have anything to read. */
parka_status constraint_scan_has_work(constraint_scan *scan, tbl_state *state, bool *out, parka_error *err);

/* PARKA_BAD_INPUT if the table could not keep its constraints, were it taken back to `as_of`. */
parka_status constraint_scan_past(tbl_state *state, tl_as_of as_of, parka_error *err);
