/* A slice's rows all at once, as a sparse batch with exactly the selected columns. Under shards_run they are those of
 * the shard. The key's columns must then be among the selected, and a slice and any commits be the same in each shard.
 */
#pragma once

#include "read/slice/reader.h"

/* The caller clears `out` even after a failure. */
parka_status slice_read_selected(const read_context *context, const view_slice *slice, const read_selection *selection,
                                 const keymap *only, col_array *out, parka_error *err);

static inline parka_status slice_read_all(const read_context *context, const view_slice *slice, const col_set *columns,
                                          const keymap *only, col_array *out, parka_error *err) {
    return slice_read_selected(context, slice, &(read_selection){.columns = *columns}, only, out, err);
}
