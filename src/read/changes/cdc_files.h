/* Reads the change files (CDC logs) that one commit left beside a base file. Their blocks are divided into parts,
 * which different threads may read at once. An image is the whole row before or after a change. The table's logging
 * mode may leave out one image or both, and those are then looked up by key in the file slices. */
#pragma once

#include "read/changes/diff.h"
#include "util/vec.h"

typedef struct {
    const char *file_name; /* For error messages. */
    log_block block;
} cdc_block;

typedef struct {
    const read_context *context;
    const view_slice *before, *after; /* The file group's slice before the commit, and after it. */
    const char *partition;
    arena a;
    col_field image; /* The type of an image: the user's columns, under the names that they had at the commit. */
    size_t num_files;
    buf *files;              /* The bytes of each file that was read into memory. */
    VEC(cdc_block) blocks;   /* Of all the files, in order. */
    VEC(uint32_t) part_ends; /* For each part, where it ends in `blocks`. */
} cdc_files;

/* Opens the change files that `stat` lists. The caller closes `out` even after a failure. */
parka_status cdc_files_open(const read_context *context, const tl_write_stat *stat, const view_slice *before,
                            const view_slice *after, cdc_files *out, parka_error *err);
void cdc_files_close(cdc_files *files);

static inline size_t cdc_files_parts(const cdc_files *files) { return files->part_ends.count; }

/* Gives the cursor's next changes. They have no meta columns, because change files store none. The caller clears
 * `out` even after a failure. */
parka_status cdc_files_read(const cdc_files *files, batch_cursor *cursor, const col_set *columns, change_set *out,
                            parka_error *err);
