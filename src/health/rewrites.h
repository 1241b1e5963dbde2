/* Tells when a copy-on-write table pays a high price for its type: an update of a few rows rewrites their whole files,
 * and the old files stay as history. Updates that are scattered over the table so copy all of it in each commit. */
#pragma once

#include "table/files/view.h"

typedef struct {
    char text[400];
} rewrites_notice;

/* What to tell the caller of the write that has just committed at `instant`, or "". A handle tells it only once. */
rewrites_notice rewrites_notice_after(parka_table *table, const char *instant);

/* The bytes of a listed view's history that were superseded for the sake of a few rows. */
uint64_t rewrites_history_bytes(const tbl_view *view);

/* Whether so many bytes of such rewrites are worth telling of, in a table of `live_bytes`. */
bool rewrites_are_costly(uint64_t bytes, uint64_t live_bytes);
