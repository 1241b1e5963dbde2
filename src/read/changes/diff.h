/* Compares two slices of one file group, `before` and `after`, to find the rows that changed between them.
 *
 * Reading both slices whole would cost too much, so each comparison first finds its suspects, the keys that may have
 * changed, and then reads only their rows. A row's stamp is its _hoodie_commit_time.
 *
 * Under shards_run (read/slice/shards.h), each function keeps to the keys of the current shard. The caller clears
 * `out` even after a failure. */
#pragma once

#include "read/slice/read_all.h"
#include "util/vec.h"

typedef struct {
    uint32_t before, after; /* Rows of the two batches; KEY_ABSENT for an insert's before and a delete's after. */
} row_change;

typedef struct {
    col_array before, after; /* Sparse batches of the full schema. */
    VEC(row_change) changes;
} change_set;

static inline const char *change_op(row_change change) {
    if (change.before == KEY_ABSENT) return "i";
    return change.after == KEY_ABSENT ? "d" : "u";
}

/* Gives what the commit at `instant` changed, with at least `columns`. If the caller knows the suspects already, it
 * passes them; otherwise NULL. */
parka_status changes_between(const read_context *context, const view_slice *before, const view_slice *after,
                             const char *instant, const keymap *suspects, const col_set *columns, change_set *out,
                             parka_error *err);

/* Gives the rows of `before` whose key is in none of the slices `afters`, each key once. `afters[0]` is the later
 * slice of the same file group, and the others are where clustering or an overwrite may have put its keys. */
parka_status changes_removed(const read_context *context, const view_slice *before, const view_slice *const *afters,
                             size_t num_afters, const col_set *columns, col_array *out, parka_error *err);

/* Gives the rows of `before` that none of `afters` has with the same key and stamp. `after` is the later slice of
 * the same file group. If it only adds logs, just the keys in those logs are compared. */
parka_status changes_replaced(const read_context *context, const view_slice *before, const view_slice *after,
                              const view_slice *const *afters, size_t num_afters, const col_set *columns,
                              col_array *out, parka_error *err);

/* Gives the rows of `after` that differ from `before` although their stamp is not among `commits`. Another engine's
 * logs can cause that in two ways: they delete a key and then lose to its old row, which comes back; or they fill in
 * columns of an old row under a partial update mode. */
parka_status changes_unstamped(const read_context *context, const view_slice *before, const view_slice *after,
                               const keymap *commits, const col_set *columns, col_array *out, parka_error *err);

/* Makes `out`, a struct of `field`, from `columns` of the before or the after rows of `count` changes. */
parka_status changes_image(const change_set *set, size_t first, size_t count, bool after, const col_set *columns,
                           const col_field *field, col_array *out, parka_error *err);
/* Makes the `op` column of `count` changes. */
parka_status changes_ops(const change_set *set, size_t first, size_t count, col_array *out, parka_error *err);
void change_set_clear(change_set *set);
