/* The files of the schema history. Each is named for a commit and has every version up to it, and the newest whose
 * commit counts is in force. Spark looks for them only beside active commits, so every commit brings one. */
#pragma once

#include "table/schema/schema.h"

/* Under the lock: stores the history for the commit `instant`, and gives the commit's `latest_schema`. `completed` is
 * for the file's name. */
parka_status history_files_store(const tbl_state *fresh, const schema_history *history, const char *instant,
                                 const char *completed, arena *a, const char **out, parka_error *err);

/* Before a restore that leaves `last` as the latest commit: gives it a file again, if that went with its archival. */
parka_status history_files_revive(const tbl_state *state, const tl_instant *last, arena *a, parka_error *err);

/* Removes the files of instants that are being undone. Once archival had passed one, its file would count. */
parka_status history_files_remove(const tbl_env *env, text_list instants, parka_error *err);
