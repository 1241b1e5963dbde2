/* The table as one write or one table service sees it: everything that is needed to write its data files.
 *
 * A target is opened on a state, from which it takes its settings, schema and keys. A write that has to try again keeps
 * its target, and moves it to a later state. */
#pragma once

#include "column/spool.h"
#include "commit/txn.h"
#include "table/context.h"
#include "util/progress.h"

typedef struct {
    parka_table *table;
    const tbl_env *env;
    arena a;
    tbl_state *first_state; /* What the schema and keys were made from. */
    tbl_settings settings;
    bool moves_rows_only; /* It is a table service's. */

    tbl_schema table_schema, schema; /* Before and after this write's new columns. */
    col_set file_columns; /* Those of `schema.stored` that go into files: all but dropped partition columns. */
    col_field file_schema;
    const char *schema_json, *stored_json;
    tbl_keys keys;

    spill_area spill;
    progress_meter progress;
    atomic_size_t files_made, files_open;

    /* The state that the current attempt's files are made from, and the commit that they go into. */
    tbl_state *state;
    read_context reader;
    tl_commit commit;
    write_txn *txn;
} write_target;

static inline bool target_is_keyed(const write_target *target) { return target->keys.config->key_fields.count > 0; }

/* Checks that parka can write the table. Retains `state`. `out` must not move, and the caller closes it even after a
 * failure. */
parka_status target_open(parka_table *table, tbl_state *state, parka_progress_fn *progress, void *progress_data,
                         write_target *out, parka_error *err);
/* The second step of opening: settles the options, the index, the table's schema and the keys. It may read a file. */
parka_status target_load(write_target *target, parka_error *err);
/* Both steps, for a service that moves the stored rows of `state` to new files, in a commit of that `operation`. */
parka_status target_open_for_service(parka_table *table, tbl_state *state, tl_operation operation,
                                     parka_progress_fn *progress, void *progress_data, write_target *out,
                                     parka_error *err);
void target_close(write_target *target); /* Accepts a zeroed one. */

/* Begins a commit whose files are made from `target->state`. */
void target_begin_commit(write_target *target, tl_operation operation);
void target_end_txn(write_target *target);
void target_release_state(write_target *target);

/* Makes `columns` the table's schema as of this write. */
parka_status target_set_schema(write_target *target, const col_field *columns, parka_error *err);
/* Formats the commit's schema again, after a mark on one of the columns of `schema` has changed. */
parka_status target_restate_schema(write_target *target, parka_error *err);
/* For a service that was planned at `instant`: its files have to be in the schema of that time. */
parka_status target_set_schema_as_of(write_target *target, const char *instant, parka_error *err);
/* For a write that rewrites no stored row: commits the table's new columns together with its own. */
parka_status target_follow_schema(write_target *target, parka_error *err);
