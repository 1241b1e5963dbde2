/* What differs between two versions of a file group. Under shards_run, each of these keeps to the shard's keys. */
#pragma once

#include "read/slice/read_all.h"

typedef struct {
    uint32_t before, after; /* Rows of the two batches; KEY_ABSENT for an insert's before and a delete's after. */
} row_change;

typedef struct {
    col_array before, after; /* Sparse batches of the full schema. */
    buf changes;             /* row_changes. */
} change_set;

static inline const char *change_op(row_change change) {
    if (change.before == KEY_ABSENT) return "i";
    return change.after == KEY_ABSENT ? "d" : "u";
}

/* What the one commit at `instant` changed, with at least `columns`. `suspects`, unless NULL, holds every key that may
 * have changed. The caller clears `out` even after a failure, as with all that follow. */
parka_status changes_between(const read_context *context, const view_slice *before, const view_slice *after,
                             const char *instant, const keymap *suspects, const col_set *columns, change_set *out,
                             parka_error *err);

/* The rows of `before`, each key once, whose key is in none of the `afters`. The first of those is the same group's. */
parka_status changes_removed(const read_context *context, const view_slice *before, const view_slice *const *afters,
                             size_t num_afters, const col_set *columns, col_array *out, parka_error *err);

/* The rows of `before` that none of the `afters` has with the same key and commit time. `after` is the same group's
 * slice. If it only adds logs, rows of other keys than theirs are taken to stand. */
parka_status changes_replaced(const read_context *context, const view_slice *before, const view_slice *after,
                              const view_slice *const *afters, size_t num_afters, const col_set *columns,
                              col_array *out, parka_error *err);

/* The rows of `after` that differ from `before`, but whose commit time is not among `commits`. Another engine's logs
 * can bring an old row back, by deleting its key and then losing to it, or fill in its columns under a partial update
 * mode. */
parka_status changes_unstamped(const read_context *context, const view_slice *before, const view_slice *after,
                               const keymap *commits, const col_set *columns, col_array *out, parka_error *err);

/* Makes `out`, a struct of `field`, from `columns` of the before or the after rows of `count` changes. */
parka_status changes_image(const change_set *set, size_t first, size_t count, bool after, const col_set *columns,
                           const col_field *field, col_array *out, parka_error *err);
/* Makes the `op` column of `count` changes. */
parka_status changes_ops(const change_set *set, size_t first, size_t count, col_array *out, parka_error *err);
void change_set_clear(change_set *set);
