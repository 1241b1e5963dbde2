/* The files that the paths of a write stand for. A folder stands for the files under it, in the order of their paths.
 */
#pragma once

#include "input/file.h"

typedef struct {
    arena *a; /* Takes the paths. */
    store_options storage;
    notice_list *notices;
    input_shelf *shelf;
    buf files;          /* Of input_file. One on S3 may be open, so the caller closes them, even after a failure. */
    bool only_inspects; /* One file is read and not loaded, so it may be a table's. */

    size_t num_skipped;
    const char *checked; /* The latest file whose folder was found to be in no table. */
} input_list;

parka_status input_list_add(input_list *list, const char *path, parka_error *err);
/* Tells the user of a file that is left out. `reason` completes "it was skipped, because". */
parka_status input_list_skip(input_list *list, const char *path, const char *reason, parka_error *err);
