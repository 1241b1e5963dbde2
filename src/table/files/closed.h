/* Closed file groups, by which an overwrite or a clustering can be archived while its history is kept.
 *
 * Hudi's readers learn that a file group was replaced only from the active timeline. Once the replacing commit is
 * archived, they read the file group's latest slice again. So such a commit also gives each file group that it replaces
 * a *closing file*: a base file with no rows, under the commit's own instant. That is then the latest slice, and every
 * earlier slice is still where time travel expects it.
 *
 *    replaced   the commit is active, and all readers pass over the file group
 *    closed     the commit is archived. parka goes by the closing file's name, and others read that file.
 *    cleaned    the history has expired, and only the closing file is left
 *    retired    a clustering that writes nothing has replaced the file group again, to hide it from other readers
 *    gone       their queries have had time to end, and a clean has removed the closing file
 *
 * A clean that comes while the replacing commit is active removes all the files at once.
 *
 * To another engine a closed file group is a small one, which it may fill or replace. The closing file then counts as
 * an ordinary base file.
 *
 * Invariants
 *
 *   1. A replacing commit is archived only if each of its file groups is gone, or has the closing file as its whole
 *      latest slice.
 *   2. The closing file of an archived commit is the last file of its file group to be removed. */
#pragma once

#include "table/files/view.h"

/* Sets `replaced_by` in the view's file groups, from the commits and the closing files. */
parka_status view_mark_replaced(tbl_view *view, arena *a, parka_error *err);

/* The file group's last base file if that is a closing file, and otherwise NULL. */
static inline const view_file *view_closing_file(const view_file_group *file_group) {
    const view_file *last = file_group->num_bases ? &file_group->bases[file_group->num_bases - 1] : NULL;
    return last && file_name_is_closing(last->name) ? last : NULL;
}

static inline bool view_is_closed(const view_file_group *file_group) {
    return file_group->replaced_by && !file_group->replaced_by->file_name && view_closing_file(file_group);
}

/* Whether a reader who does not know of `replacing` would find no rows in the file group. It looks for the file. */
parka_status view_can_close(const tbl_view *view, const tl_instant *replacing, const tl_file_group_id *id, arena *a,
                            bool *out, parka_error *err);
