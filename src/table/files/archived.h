/* Dates the files of archived commits. A file's name has only its commit's requested time, but its place in history
 * is that commit's completion time. For a file that a listing found and whose commit is archived, only the archive
 * has the completion time. */
#pragma once

#include "table/files/view.h"

/* Sets `completed` and `is_compacted_log` of such files. To read as little of the archive as possible, it does so
 * only where they can decide which files make up a slice, and with `for_history` also where they can decide what an
 * older snapshot needs. `files` is the view's own array of files. */
parka_status view_date_archived_files(const tbl_view *view, view_file *files, bool for_history, arena *a,
                                      parka_error *err);
