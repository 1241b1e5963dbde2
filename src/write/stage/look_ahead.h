/* Reads ahead in a stream to settle its types. A stream can be read only once, and a write fixes its schema before it
 * stages a row. So rows are buffered here for as long as their values could still change that schema
 * (column/cast/measure.h), which is usually one batch. */
#pragma once

#include "column/source.h"
#include "table/state.h"

/* Binds the names of `*source` to `stored`, which may be NULL, and measures its values, both in its own schema. Then
 * `*source` gives the same rows from the start, and owns the stream. The caller frees it even after a failure. */
parka_status look_ahead(const tbl_env *env, const col_field *stored, const parka_write_options *options,
                        const char *spill_folder, col_source **source, parka_error *err);
