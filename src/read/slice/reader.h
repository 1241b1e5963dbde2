/* Reads the merged rows of a file slice in independent parts: ranges of the base file under a mask, then the log rows
 * that won. Different parts may be read by different threads at once. */
#pragma once

#include "read/slice/merge.h"
#include "read/slice/selection.h"
#include "util/vec.h"

typedef struct {
    slice_merge merge;
    const read_selection *selection;
    row_ranges ranges;             /* The parts of the base file. */
    row_numbers base_rows;         /* As in the merge, but of all its shards. */
    uint8_t *shown_log_rows;       /* A byte for each log row. If set, each log block is a part. */
    VEC(uint32_t) gathered_shards; /* Shards whose rows merge_gather assembles. Each is a part. */
    size_t num_parts;
} slice_reader;

/* `selection` and `only` (the wanted keys, or NULL) must outlive the reader. The caller closes `out` even after a
 * failure. */
parka_status slice_open(const read_context *context, const view_slice *slice, const read_selection *selection,
                        const keymap *only, slice_reader *out, parka_error *err);
void slice_close(slice_reader *reader);

/* Gives the cursor's next rows as a sparse batch of the full schema, which the caller clears even after a failure.
 * Unless it is empty, it has at least the selected columns. A part is one batch, unless its rows are unusually large.
 */
parka_status slice_read_batch(const slice_reader *reader, batch_cursor *cursor, col_array *out, parka_error *err);
/* As slice_read_batch, but gives a whole part, whatever its size. It is meant for small columns, such as keys. */
parka_status slice_read_part(const slice_reader *reader, size_t part, col_array *out, parka_error *err);
