/* Expands the paths that a write was given into a list of files. A folder stands for the files under it, in the order
 * of their paths. */
#pragma once

#include "input/file.h"
#include "util/vec.h"

typedef struct {
    arena *a; /* The paths are copied into it. */
    store_options storage;
    notice_list *notices;
    input_shared_scratch *scratch;
    VEC(input_file) files; /* One on S3 may be open, so the caller closes them, even after a failure. */
    bool only_inspects;    /* One file is only being looked at, not loaded, so it may be part of a table. */

    size_t num_skipped;
    const char *checked; /* The latest file whose folder was found to be in no table. */
} input_list;

parka_status input_list_add(input_list *list, const char *path, parka_error *err);
/* Tells the user of a file that is left out. `reason` completes "it was skipped, because". */
parka_status input_list_skip(input_list *list, const char *path, const char *reason, parka_error *err);
