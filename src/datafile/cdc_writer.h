/* Writes the change file that goes with a rewritten base file, in a table with change data capture (CDC). Its rows come
 * from the same comparison of two slices that a CDC query makes. */
#pragma once

#include "datafile/target.h"

/* `base` is the finished file. The name in `out` lives in `a`. */
parka_status cdc_file_write(write_target *target, const view_slice *previous, const tl_write_stat *base, arena *a,
                            tl_named_file *out, parka_error *err);
