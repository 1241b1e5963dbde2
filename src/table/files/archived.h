/* A file's name has only its requested time, and its place in history is its commit's completion time. For a file that
 * a listing found and whose commit is archived, only the archive has that. */
#pragma once

#include "table/files/view.h"

/* Gives such files of the view their `completed` and `compacted_log`, wherever these can decide which files make up a
 * slice. With `for_history`, also where they can decide what an older snapshot needs. `files` are the view's own. */
parka_status view_date_archived_files(const tbl_view *view, view_file *files, bool for_history, arena *a,
                                      parka_error *err);
