/* The part of a log compaction that folds partial blocks. A key's folded row has each column that any of its logged
 * rows had, so different keys may have different columns. A block has one schema, so each set of columns gets its own.
 */
#pragma once

#include "datafile/log_writer.h"
#include "read/slice/merge.h"

/* Writes the live rows of a decided merge of logs alone, and uses up its list of shown rows. */
parka_status fold_partial_rows(slice_merge *merge, log_writer *log, parka_error *err);
