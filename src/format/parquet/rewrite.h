/* Makes a column chunk from a stored one and a few edits, at a cost that follows the edits. A page in which no value
 * changes is copied compressed, even if its rows were replaced by equal values, and a page of dictionary codes is
 * edited as codes. The new chunk holds no value that no row has, neither in its dictionary nor in its bounds, so a
 * deleted value leaves the file. */
#pragma once

#include "format/parquet/reader.h"
#include "format/parquet/writer.h"

#define PQ_EDIT_DELETE UINT32_MAX

typedef struct {
    size_t count;
    const uint32_t *rows;              /* In the row group, strictly rising. */
    const uint32_t *sources;           /* For each, the row of `values` that replaces it, or PQ_EDIT_DELETE. */
    const col_array *values;           /* Of the type to be written; may be NULL if nothing is replaced or appended. */
    size_t append_first, append_count; /* Rows of `values` to add after the row group's last. */
    const col_field *as_stored; /* The type to be written, under the stored file's names; NULL if they are the same. */
} pq_edits;

size_t pq_edits_deletes(const pq_edits *edits);

typedef struct {
    uint64_t pages_copied, pages_encoded;
} pq_rewrite_counts;

/* Gives a chunk of type `field`. Where the stored column cannot be reused (another type, layout or codec) it is
 * decoded, converted as COL_CAST_STORED does, and encoded anew; `column` may be COL_ABSENT, which stands for all nulls.
 * Adds to `counts`, which may be NULL. The chunk does not need `file` afterwards. */
parka_status pq_chunk_rewrite(mem_pool *mem, const pq_write_options *options, const col_field *field,
                              const pq_file *file, size_t row_group, size_t column, const pq_edits *edits,
                              pq_chunk **out, pq_rewrite_counts *counts, parka_error *err);
