/* Decides whether a stored chunk can be patched page by page, and else encodes it anew. */
#include <inttypes.h>

#include "column/decimal.h"
#include "format/parquet/encode/patch.h"

static parka_status check_edits(const pq_edits *edits, uint64_t rows, parka_error *err) {
    size_t available = edits->values ? edits->values->length : 0;
    bool fit = !edits->append_count ||
               (edits->append_first <= available && edits->append_count <= available - edits->append_first);
    for (size_t i = 0; i < edits->count; i++) {
        fit &= edits->rows[i] < (i + 1 < edits->count ? edits->rows[i + 1] : rows);
        fit &= edits->sources[i] < available || edits->sources[i] == PQ_EDIT_DELETE;
    }
    if (fit) return PARKA_OK;
    return err_set(err, PARKA_BAD_INPUT, "edits are out of order, or out of range for %" PRIu64 " rows and %zu values",
                   rows, available);
}

/* Whether the encoding was chosen from too few values to keep, now that more arrive. */
static bool worth_choosing_again(const pq_column_rewrite *r, const pq_leaf *leaf, const pq_stored_chunk *stored) {
    const pq_edits *edits = r->edits;
    bool small = pq_row_group_rows(r->file, r->row_group) < r->options->page_rows / 8 &&
                 stored->uncompressed_bytes < 2 * r->options->page_bytes;
    if (small && edits->append_count) return true;

    bool was_all_null = leaf->num_steps == 1 && stored->statistics.null_count == (int64_t)stored->num_values;
    if (!was_all_null) return false;
    for (size_t i = 0; i < edits->count; i++) {
        if (edits->sources[i] != PQ_EDIT_DELETE && !col_is_null(edits->values, edits->sources[i])) return true;
    }
    for (size_t i = 0; i < edits->append_count; i++) {
        if (!col_is_null(edits->values, edits->append_first + i)) return true;
    }
    return false;
}

/* Another writer's zstd is not kept, since it may be of text that snappy would splice in every later rewrite. */
static bool may_keep_codec(const pq_column_rewrite *r, pq_codec stored) {
    return stored == r->options->codec || (r->options->codec_by_data && stored == PQ_ZSTD && pq_file_is_ours(r->file));
}

/* Whether the stored pages would mean the same in the new file. Each page is looked at again as it comes. */
static bool can_patch(const pq_column_rewrite *r, const pq_layout *layout) {
    const pq_file *file = r->file;
    if (r->column == COL_ABSENT || !pq_row_group_rows(file, r->row_group)) return false;
    size_t first = file->first_leaves[r->column];
    if (!col_same_type(&file->schema.children[r->column], pq_rewrite_as_stored(r))) return false;
    if (file->first_leaves[r->column + 1] - first != layout->count) return false;

    for (size_t i = 0; i < layout->count; i++) {
        const pq_leaf *leaf = &file->leaves[first + i];
        const pq_stored_chunk *stored = &file->groups[r->row_group].chunks[first + i];
        if (!may_keep_codec(r, stored->codec) || !pq_leaves_alike(leaf, &layout->leaves[i])) return false;
        if (leaf->legacy_calendar) return false; /* Our files are in one calendar, the proleptic one. */
        if (leaf->field->kind == COL_NULL || worth_choosing_again(r, leaf, stored)) return false;
    }
    return true;
}

static void count_pages(const pq_chunk *chunk, pq_rewrite_counts *counts) {
    for (size_t leaf = 0; leaf < chunk->layout.count; leaf++) {
        const pq_page_infos *infos = &chunk->leaves[leaf].infos;
        for (size_t page = 0; page < infos->count; page++) {
            if (infos->at[page].copied) counts->pages_copied++;
            else counts->pages_encoded++;
        }
    }
}

/* Leaves `*out` NULL if the stored pages are of no use. */
static parka_status patch_chunk(pq_column_rewrite *r, pq_chunk **out, parka_error *err) {
    uint64_t rows = pq_row_group_rows(r->file, r->row_group) - pq_edits_deletes(r->edits) + r->edits->append_count;
    pq_chunk *chunk = NULL;
    parka_status rc = pq_chunk_new(r->mem, r->options, r->field, rows, &chunk, err);
    bool patched = !rc && can_patch(r, &chunk->layout);
    for (size_t i = 0; !rc && patched && i < chunk->layout.count; i++) rc = pq_patch_leaf(r, chunk, i, &patched, err);

    if (!rc && patched) *out = chunk;
    else pq_chunk_free(chunk);
    return rc;
}

static parka_status encode_whole(pq_column_rewrite *r, pq_chunk **out, parka_error *err) {
    TRY(pq_rewrite_decode(r, err));
    col_clear(&r->before);
    return pq_chunk_encode(r->mem, r->options, r->field, &r->after, out, err);
}

parka_status pq_chunk_rewrite(mem_pool *mem, const pq_write_options *options, const col_field *field,
                              const pq_file *file, size_t row_group, size_t column, const pq_edits *edits,
                              pq_chunk **out, pq_rewrite_counts *counts, parka_error *err) {
    *out = NULL;
    TRY(check_edits(edits, pq_row_group_rows(file, row_group), err));
    if (edits->values) TRY(decimal_check_digits(edits->values, err));

    pq_column_rewrite r = {.mem = mem,
                           .options = options,
                           .field = field,
                           .file = file,
                           .row_group = row_group,
                           .column = column,
                           .edits = edits};
    parka_status rc = patch_chunk(&r, out, err);
    if (!rc && !*out) rc = encode_whole(&r, out, err);
    if (r.too_large) rc = pq_rewrite_in_batches(&r, out, err);
    pq_rewrite_clear(&r);

    if (!rc && counts) count_pages(*out, counts);
    return rc;
}
