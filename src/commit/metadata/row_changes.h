/* Finds the rows that a commit changed, for the indexes that have an entry for each row. It reads each file group that
 * the commit touched as it was before and as it is after, with the merge that queries use, so nothing is assumed of how
 * the commit was made. Of a file group that got a log, only the keys in that log are read. */
#pragma once

#include "commit/metadata/files.h"
#include "table/context.h"

/* Some live rows of one slice. */
typedef struct {
    const view_slice *slice;
    col_array keys; /* Their record keys, as strings. Zeroed if there are no rows. */
    col_array rows; /* A sparse batch with the columns that were asked for. */
} keyed_rows;

/* The rows of some keys of one file group, on both sides of a commit. */
typedef struct {
    const keyed_rows *before, *after;
    const uint32_t *old_row_of; /* For each row of `after` its key's row in `before`, or KEY_ABSENT. */
} row_change;

typedef struct {
    col_set columns;    /* Beside the key. */
    bool wants_updates; /* Otherwise a write that added and deleted no key is passed over. */
    /* Called from several threads at once, and once for each key of a file group. */
    parka_status (*take)(void *self, const row_change *change, parka_error *err);
    void *self;
} row_change_sink;

/* Gives the sink what `commit`, which is that of `instant`, changes in the state of `basis`. */
parka_status row_changes_of_commit(const read_context *basis, const char *instant, const tl_commit *commit,
                                   const row_change_sink *sink, parka_error *err);
/* Gives it every live row of the slices, as a new one. A slice that does not exist is passed over. */
parka_status row_changes_of_slices(const read_context *context, const view_slice *slices, size_t count,
                                   const row_change_sink *sink, parka_error *err);

/* Gives `use` a slice's live rows: those of each batch that is read, or of as many batches as make `least_bytes`. */
typedef parka_status keyed_rows_fn(void *self, const keyed_rows *rows, parka_error *err);
parka_status keyed_rows_visit(const read_context *context, const view_slice *slice, const col_set *columns,
                              uint64_t least_bytes, keyed_rows_fn *use, void *self, parka_error *err);
