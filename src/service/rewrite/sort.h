/* Sorts spooled rows inside the memory limit. Rows that do not fit are split by sampled values, and each range is
 * sorted by itself. */
#pragma once

#include "datafile/target.h"

typedef parka_status sorted_rows_fn(void *context, const col_array *rows, parka_error *err);

/* Gives the rows of the sealed spool, batch by batch, rising by `columns` with nulls first. */
parka_status sort_spool(write_target *target, const spool *rows, text_list columns, sorted_rows_fn *emit, void *context,
                        parka_error *err);
