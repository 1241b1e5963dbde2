/* What a view from a listing adds up to. */
#pragma once

#include "table/files/view.h"

/* Gives today's slice of each group, in the view's order. That of a replaced group has no files. */
parka_status view_live_slices(const tbl_view *view, arena *a, view_slice **out, parka_error *err);

typedef struct {
    uint64_t partitions, groups, logs, base_bytes, log_bytes; /* Of the slices that exist. */
    uint64_t history_bytes;                                   /* Of their groups' other files. */
} view_totals;

view_totals view_add_up(const view_slice *slices, size_t count);
