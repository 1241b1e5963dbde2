/* Turns a file slice into plain Parquet files and their dead positions.
 *
 * The base file stays as it is, and the merge says which of its rows are dead. The log blocks are cut into *runs* of
 * neighbours. Each run has a side file with all the rows of its blocks, in their order, so the merge gives that file's
 * dead positions too, and a later commit changes only those. A new run takes in the runs before it that are no longer
 * than itself. A file group then has few side files, and a row is written again only a few times.
 *
 * Two cases cost more. A base file that other readers would misread, as after a column's type changed, is copied once.
 * And where a row draws on several, as under partial updates, the merged log rows are written anew. */
#pragma once

#include "publish/side_file.h"

typedef struct {
    const side_layout *layout;
    const pub_schema *schema;
    pub_formats formats;
} slice_files_context;

/* The work on one file group. Different ones may run side by side. */
typedef struct {
    view_slice slice;
    const pub_file_group *before; /* NULL if the group is new. */
    bool describes_anew;          /* None of `before`'s files can be kept as they were described. */

    arena a; /* Holds the rest. */
    pub_file_group after;
    pub_change *changes; /* One for each of `after`'s files; `after` is NULL in those that stay as they were. */
    uint64_t inexact_columns;
} slice_files;

uint64_t slice_files_hash(const view_slice *slice);
/* Fills the files of `job->after`. */
parka_status slice_files_make(const slice_files_context *context, slice_files *job, parka_error *err);
