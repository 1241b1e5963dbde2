/* Finds orphans: data files that belong to no commit, and to no write that may yet commit. */
#pragma once

#include "table/files/listing.h"
#include "table/files/view.h"

/* Whether a file that no commit owns is somebody's renamed copy, which is not ours to delete. */
bool orphans_is_copy(const tbl_view *view, const char *partition, const char *file_id);

/* `view` is from a listing of the whole table. Writers may be at work meanwhile. */
parka_status orphans_find(const tbl_view *view, arena *a, file_listing *out, parka_error *err);
