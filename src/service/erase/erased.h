/* Tells a change file that an erasure removed from one that was lost. */
#pragma once

#include "table/files/view.h"

/* `name` is a change file of `base` that is not on storage. Sets `*out` to whether a clean removed it, or may have. */
parka_status erased_change_file(const tbl_view *view, const view_file_group *file_group, const view_file *base,
                                const char *name, bool *out, parka_error *err);
