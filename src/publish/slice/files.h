/* Turns a file slice into plain Parquet files and their dead positions.
 *
 * The base file stays as it is, and the merge says which of its rows are dead. The log rows that won go to a side file.
 * That is done once for a slice. When the slice gains logs, only their keys are looked at (update.h).
 *
 * A base file that other readers would misread, as after a column's type changed, is copied to a side file too. */
#pragma once

#include "publish/slice/side_file.h"

typedef struct {
    const side_layout *layout;
    const pub_schema *schema;
    pub_formats formats;
    const tbl_view *view;
} slice_files_context;

/* The work on one file group. Different ones may run side by side. */
typedef struct {
    view_slice slice;             /* With its compacted log in use. */
    const pub_file_group *before; /* NULL if the group is new. */
    bool describes_anew;          /* None of `before`'s files can be kept as they were described. */
    bool logs_may_have_changed;   /* Those that `before` shows may now hold other blocks that count. */

    arena a;              /* Holds the rest. */
    bool keeps_dead_base; /* The base file stays even if all its rows are dead. */
    pub_file_group after;
    pub_change *changes; /* One for each of `after`'s files; `after` is NULL in those that stay as they were. */
    uint64_t inexact_columns;
} slice_files;

/* Of the names of the base file and of the first `num_logs` logs. A compacted log does not count, since it changes no
 * row. */
uint64_t slice_files_hash(const view_slice *slice, size_t num_logs);
/* Fills the files of `job->after`. */
parka_status slice_files_make(const slice_files_context *context, slice_files *job, parka_error *err);
