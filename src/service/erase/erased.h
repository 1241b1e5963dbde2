/* Tells a change file that an erasure removed from one that was lost. */
#pragma once

#include "table/files/view.h"

/* `name` is that of a change file of `base`, and is not on storage. Gives whether a clean took it, or may have. */
parka_status erased_change_file(const tbl_view *view, const view_group *group, const view_file *base, const char *name,
                                bool *out, parka_error *err);
