/* The Hudi tables that a mirror writes: opening, examining and creating them, and committing rows together with a
 * position. The position is the checkpoint "mirror", so a commit that does not follow the last one cannot land. */
#pragma once

#include "mirror/mirror.h"
#include "service/columns/alter.h"
#include "table/checkpoint/checkpoint.h"
#include "write/steps.h"

/* One reading of a target. */
typedef struct {
    arena a;
    parka_table *handle;
    tbl_state *state;         /* NULL if there is no table, as `handle` is. */
    checkpoint stored;        /* Zeroed if the table has none of a mirror's. */
    pg_lsn position;          /* 0 unless the checkpoint is of the mirror's present slot. */
    const tl_instant *latest; /* The last commit, or NULL. */
} target_look;

/* The caller clears `out` even after a failure. */
parka_status target_look_at(mirror *m, mirror_target *target, target_look *out, parka_error *err);
void target_look_clear(target_look *look); /* Accepts a zeroed one. */

/* Checks that the table's copy is as the mirror left it, and moves its position and commit up to the look's. If it was
 * restored or written to, this stops the table, and gives false. */
bool target_check_copy(mirror *m, mirror_table *table, const target_look *look);
/* Looks at the copy of a table that has no changes, and checks it. */
parka_status target_inspect(mirror *m, mirror_table *table, parka_error *err);
/* At the start of a session: gives the table its stored definition, and finds a copy that landed just before a kill. */
parka_status target_resume(mirror *m, mirror_table *table, parka_error *err);

/* Creates the table, and looks at it again. `key` has the numbers of its columns. */
parka_status target_create(mirror *m, mirror_target *target, const col_field *schema, const col_set *key,
                           target_look *look, parka_error *err);
/* Removes the copy with all its history, and looks at its place again. */
parka_status target_remove_copy(mirror *m, mirror_table *table, target_look *look, parka_error *err);

typedef struct {
    col_source *rows;
    const write_steps *steps; /* NULL for the usual ones. */
    parka_write_mode mode;
    bool is_copy;          /* It replaces the columns too, and follows any checkpoint. */
    columns_edit_fn *edit; /* If it is set, the commit changes the columns, and has no rows. */
    void *edit_context;
    pg_lsn position;
    const uint64_t *num_records; /* To report. It is read after the commit. */
} target_write;

/* Commits, runs the table's services, and reports. Clears `look`, and fills it again as the table is afterwards. */
parka_status target_commit(mirror *m, mirror_table *table, mirror_target *target, target_look *look,
                           const target_write *write, parka_error *err);
/* Notes the look's last commit as the target's. */
void target_note_commit(mirror_target *target, const target_look *look);
/* Tries the table services again that failed after a commit. */
void target_retry_services(mirror *m);

/* A source with no rows. */
col_source target_no_rows(const col_field *schema);
