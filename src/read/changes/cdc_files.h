/* The change files that a writer left beside a base file, in parts that may be read by different threads at once. */
#pragma once

#include "read/changes/diff.h"

typedef struct {
    const read_context *context;
    const view_slice *before, *after;
    const char *partition;
    arena a;
    col_field image; /* The user's columns under the names of the commit's time. */
    size_t num_files;
    buf *files;
    buf blocks;
    buf part_ends; /* A uint32 for each part: where its blocks end. */
} cdc_files;

/* Opens those that `stat` lists. The caller closes `out` even after a failure. */
parka_status cdc_files_open(const read_context *context, const tl_write_stat *stat, const view_slice *before,
                            const view_slice *after, cdc_files *out, parka_error *err);
void cdc_files_close(cdc_files *files);

static inline size_t cdc_files_parts(const cdc_files *files) { return BUF_COUNT(&files->part_ends, uint32_t); }

/* The files hold no meta columns. Reads the slices only for what the logging mode left out. The caller clears `out`
 * even after a failure. */
parka_status cdc_files_read(const cdc_files *files, batch_cursor *cursor, const col_set *columns, change_set *out,
                            parka_error *err);
