/* Lists the table's files from the metadata table's `files` index, which spares a listing of every folder. */
#pragma once

#include "metadata/snapshot.h"
#include "table/files/listing.h"
#include "table/files/view.h"

/* The snapshot has the index open. The result lives in `a`. */
parka_status mdt_list_files(const mdt_snapshot *snapshot, arena *a, file_listing *out, parka_error *err);

/* As view_load for the whole table, but from the index wherever that answers. `out_used` may be NULL. */
parka_status mdt_view_load(const tbl_state *state, arena *a, tbl_view *out, bool *out_used, parka_error *err);
