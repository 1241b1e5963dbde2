/* Changes a table's columns, in one commit that writes no data file.
 *
 * A change that older files would not survive by their names and types, such as a rename, goes into Hudi's schema
 * history, which it starts if need be. A file's version of the schema is then the one of its requested time. So the
 * commit is requested and completed under one hold of the lock, and no instant can fall in between. A write that was
 * under way finds the new version as it commits, and stages its rows again (write/stage/follow_alter.h). */
#pragma once

#include "table/checkpoint/store.h"
#include "table/schema/schema.h"

/* Edits a copy of the table's columns, whose fields are tagged (table/schema/origin.h). It runs once more for each
 * later state of the table that is looked at. */
typedef parka_status columns_edit_fn(void *context, arena *a, col_field *columns, parka_error *err);

typedef struct {
    columns_edit_fn *edit;
    void *context;
    checkpoint_store_update checkpoints;
    parka_progress_fn *progress;
    void *progress_data;
} columns_request;

parka_status columns_alter(parka_table *table, const columns_request *request, parka_commit *out, parka_error *err);
