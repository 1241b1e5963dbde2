/* Decodes a table's pending changes into rows, in their order. A delete is a row that has only its identity, and true
 * in a last column, _hoodie_is_deleted. An update is the new row. A delete of the old row comes just before it if the
 * key changed, or if the copy has no record key.
 *
 * A change that does not fit the table's definition has the table copied again, or stopped. The call that met it then
 * fails with PARKA_CANCELLED. */
#pragma once

#include "mirror/mirror.h"

/* A large value that an update left alone, and that the stream therefore lacks. The row has null there for now. */
typedef struct {
    uint32_t row, column;
    uint32_t origin; /* The row of the batch that has the identity under which the value was last written. */
} value_gap;

typedef struct {
    col_array rows;
    VEC(value_gap) gaps; /* By row. */
} change_batch;

static inline void change_batch_clear(change_batch *batch) {
    col_clear(&batch->rows);
    VEC_CLEAR(&batch->gaps);
}

static inline const uint8_t *changes_deleted(const col_array *rows) {
    return rows->children[rows->num_children - 1].values.data;
}

typedef struct {
    mirror *m;
    mirror_table *table;
    col_field schema; /* Of the batches. */

    /* What a first pass has found. A truncate makes the changes before it void. */
    uint64_t count;
    bool truncates, deletes;
    col_set gap_columns;

    arena a;
    pg_lsn position;
    uint64_t num_void;
    pending_reader reader;
    struct bound_layout *layouts;
    pg_value *sent_old, *sent_new, *old_row, *new_row;
    buf scratch;
} table_changes;

/* Takes the changes from the copy's position up to `position`. The caller closes `out` even after a failure. */
parka_status changes_open(mirror *m, mirror_table *table, pg_lsn position, table_changes *out, parka_error *err);
void changes_close(table_changes *changes);
/* Starts a pass over the batches. */
parka_status changes_rewind(table_changes *changes, parka_error *err);
/* Fills the zeroed `out`, which the caller clears even after a failure. It has no rows at the end. */
parka_status changes_next(table_changes *changes, change_batch *out, parka_error *err);

/* Has the table copied again, and gives PARKA_CANCELLED. */
parka_status changes_give_up(const table_changes *changes, const char *reason, parka_error *err);
/* Does so if a step would have to keep `count` keys of `key_bytes` each in memory, and they do not fit. */
parka_status changes_check_room(const table_changes *changes, size_t count, size_t key_bytes, parka_error *err);
