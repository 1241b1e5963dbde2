/* Adds up the files and bytes of a view. The view must come from a listing, or it lacks the older files. */
#pragma once

#include "table/files/view.h"

/* Gives the latest slice of each file group, in the view's order. A replaced file group's slice has no files. */
parka_status view_live_slices(const tbl_view *view, arena *a, view_slice **out, parka_error *err);

typedef struct {
    /* Of the slices that exist. `groups` counts file groups. */
    uint64_t partitions, groups, logs, base_bytes, log_bytes;
    uint64_t history_bytes; /* Of all the files that are in no latest slice. */
} view_totals;

view_totals view_add_up(const view_slice *slices, size_t count);
