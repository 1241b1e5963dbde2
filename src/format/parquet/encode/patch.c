#include "format/parquet/encode/patch.h"

#include <assert.h>

#include "format/parquet/encode/bounds.h"

/* One pass over the stored pages of a leaf. */
typedef struct {
    pq_patcher patcher;
    pq_page_walk walk;
    arena arena;
    pq_page_locations locations;        /* Empty unless there is an offset index. */
    pq_page_bounds *bounds;             /* From the column index, if it can be carried over. */
    size_t pages, rows, edits, deletes; /* Passed so far. */
    size_t appended;
    pq_encoding last_encoding;
    bool usable;          /* So far, the stored pages have been of use. */
    bool ours;            /* We wrote the file. */
    int64_t string_bytes; /* Of the pages that were described from their values. */
} leaf_walk;

/* Only our own statistics are carried over. Other writers' bounds may leave out a NaN, or be cut or ordered in other
 * ways, and some miscount the bytes of strings. */
static parka_status read_indexes(leaf_walk *job, parka_error *err) {
    const pq_column_rewrite *r = job->patcher.rewrite;
    const pq_stored_chunk *stored = job->patcher.stored;
    TRY(pq_offset_index_read(r->file, stored, pq_row_group_rows(r->file, r->row_group), &job->locations, err));
    size_t pages = job->locations.count;
    job->ours = pq_file_is_ours(r->file);
    job->patcher.any_entry_may_be_unused = !job->ours || pq_file_may_hold_residue(r->file);
    if (!pages || !job->ours) return PARKA_OK;
    return pq_column_index_read(r->file, stored, pages, &job->arena, &job->bounds, err);
}

static bool is_whole(const pq_leaf *leaf, span bound) {
    return leaf->type == PQ_BYTE_ARRAY || bound.size == (leaf->type == PQ_BOOLEAN ? 1 : leaf->width);
}

/* Takes a page's bounds and count of nulls from the column index. False if they have to come from its values. */
static bool carry_bounds(leaf_walk *job, pq_page_info *info) {
    if (!job->bounds) return false;
    const pq_raw_statistics *s = &job->bounds[job->pages].statistics;
    if (s->null_count < 0 || s->null_count > info->num_values) return false;
    info->null_count = (uint32_t)s->null_count;
    if (info->null_count == info->num_values) return true;
    if (!s->min.at || !s->max.at || !is_whole(job->patcher.leaf, s->min) || !is_whole(job->patcher.leaf, s->max)) {
        return false;
    }

    /* An old build may have kept the cut bound of a value that was deleted. */
    bool was_cut = !pq_bound_is_exact(job->patcher.leaf, s->min) || !pq_bound_is_exact(job->patcher.leaf, s->max);
    if (was_cut && pq_file_may_hold_residue(job->patcher.rewrite->file)) return false;

    buf *bounds = &job->patcher.encoder.out->bounds;
    info->bounds_at = bounds->size;
    info->min_bytes = s->min.size;
    info->max_bytes = s->max.size;
    buf_put_span(bounds, s->min);
    buf_put_span(bounds, s->max);
    return true;
}

static parka_status describe_page(leaf_walk *job, pq_old_page *page, parka_error *err) {
    page->info = (pq_page_info){.type = page->header.type,
                                .encoding = page->header.encoding,
                                .stored_bytes = (uint32_t)page->bytes.size,
                                .uncompressed_bytes = page->header.header_bytes + page->header.uncompressed_bytes,
                                .rows = (uint32_t)page->rows,
                                .num_values = page->header.num_values};
    if (carry_bounds(job, &page->info)) return buf_status(&job->patcher.encoder.out->bounds, err);
    return pq_patch_describe(&job->patcher, page, &job->string_bytes, err);
}

static parka_status copy_page(leaf_walk *job, const pq_old_page *page, parka_error *err) {
    pq_leaf_pages *out = job->patcher.encoder.out;
    pq_page_info info = page->info;
    info.copied = true;
    buf_put_span(&out->pages, page->bytes);
    VEC_PUSH(&out->infos, info);
    return out->pages.failed || out->infos.failed ? err_memory(err) : PARKA_OK;
}

/* The rows in the page that the walk is at, or 0 if that cannot be told or the indexes disagree with the page. */
static size_t page_rows(const leaf_walk *job, size_t row_group_rows) {
    size_t count = job->locations.count;
    size_t flat_rows = job->patcher.leaf->max_rep ? 0 : job->walk.header.num_values;
    if (!count) return flat_rows <= row_group_rows - job->rows ? flat_rows : 0;
    if (job->pages >= count) return 0;
    const pq_page_location *at = job->locations.at + job->pages;
    if (at->offset != job->walk.page_offset || at->first_row != job->rows) return 0;
    size_t rows = (job->pages + 1 < count ? at[1].first_row : row_group_rows) - job->rows;
    return job->patcher.leaf->max_rep || rows == flat_rows ? rows : 0;
}

static bool can_copy(const leaf_walk *job, const pq_page_header *header) {
    if (header->type != PQ_DATA_PAGE && header->type != PQ_DATA_PAGE_V2) return false;
    bool is_portable =
        header->type == PQ_DATA_PAGE && (header->encoding == PQ_PLAIN || pq_uses_dictionary(header->encoding));
    if (job->patcher.rewrite->options->portable && !is_portable) return false;
    if (pq_uses_dictionary(header->encoding)) return job->patcher.encoder.out->dictionary.size;
    return header->encoding < PQ_BYTE_STREAM_SPLIT; /* Which Spark's vectorized reader lacks. */
}

/* A last page that is less than half full takes the new rows in, so that a trickle leaves no trail of slivers. */
static bool takes_appends(const pq_column_rewrite *r, const pq_old_page *page) {
    const pq_write_options *options = r->options;
    return page->first_row + page->rows == pq_row_group_rows(r->file, r->row_group) &&
           page->rows < options->page_rows / 2 && page->rows + r->edits->append_count <= options->page_rows &&
           page->header.uncompressed_bytes < options->page_bytes / 2;
}

/* Picks the edits that fall in the page. */
static void find_edits(const leaf_walk *job, pq_old_page *page) {
    const pq_edits *all = job->patcher.rewrite->edits;
    size_t end = job->edits;
    while (end < all->count && all->rows[end] < page->first_row + page->rows) end++;
    page->edits = (pq_edits){.count = end - job->edits, .values = all->values, .append_first = all->append_first};
    if (page->edits.count) {
        page->edits.rows = all->rows + job->edits;
        page->edits.sources = all->sources + job->edits;
    }
    if (takes_appends(job->patcher.rewrite, page)) page->edits.append_count = all->append_count;
}

static parka_status pass_data_page(leaf_walk *job, span bytes, parka_error *err) {
    const pq_column_rewrite *r = job->patcher.rewrite;
    pq_old_page page = {.header = job->walk.header,
                        .bytes = bytes,
                        .first_row = job->rows,
                        .rows = page_rows(job, pq_row_group_rows(r->file, r->row_group)),
                        .new_first_row = job->rows - job->deletes};
    job->usable = page.rows && can_copy(job, &page.header);
    if (!job->usable) return PARKA_OK;

    find_edits(job, &page);
    TRY(describe_page(job, &page, err));
    bool changed = false;
    if (page.edits.count || page.edits.append_count) TRY(pq_patch_page(&job->patcher, &page, &changed, err));
    if (!changed) TRY(copy_page(job, &page, err));

    job->pages++;
    job->rows += page.rows;
    job->edits += page.edits.count;
    job->deletes += pq_edits_deletes(&page.edits);
    job->appended += page.edits.append_count;
    job->last_encoding = page.header.encoding;
    return PARKA_OK;
}

static parka_status pass_page(leaf_walk *job, parka_error *err) {
    const pq_page_header *header = &job->walk.header;
    pq_leaf_pages *out = job->patcher.encoder.out;
    span bytes;
    TRY(pq_walk_next(&job->walk, err));
    TRY(pq_walk_page(&job->walk, &bytes, err));
    if (header->type != PQ_DICTIONARY_PAGE || job->pages || out->dictionary.size)
        return pass_data_page(job, bytes, err);

    /* The dictionary page stays as it is stored until an edit needs its entries. */
    job->usable = header->encoding == PQ_PLAIN || header->encoding == PQ_PLAIN_DICTIONARY;
    job->patcher.encoder.max_entries = MAX(job->patcher.encoder.max_entries, header->num_values);
    out->dictionary_uncompressed_bytes = header->header_bytes + header->uncompressed_bytes;
    out->dictionary_encoding = header->encoding;
    buf_put_span(&out->dictionary, bytes);
    return buf_status(&out->dictionary, err);
}

/* Keeps the stored dictionary page unless entries came or went. */
static parka_status finish_dictionary(leaf_walk *job, parka_error *err) {
    pq_patcher *p = &job->patcher;
    const col_array *entries = &p->encoder.dictionary.entries;
    bool grew = entries->length > p->dictionary.values.length;
    bool pruned;
    TRY(pq_patch_prune_dictionary(p, &pruned, err));

    /* With no entry left, the chunk is better encoded without a dictionary. */
    job->usable = !pruned || entries->length;
    return job->usable && (grew || pruned) ? pq_encoder_put_dictionary(&p->encoder, err) : PARKA_OK;
}

static parka_status pass_pages(leaf_walk *job, parka_error *err) {
    pq_patcher *p = &job->patcher;
    pq_encoder *e = &p->encoder;
    const pq_edits *edits = p->rewrite->edits;
    size_t rows = pq_row_group_rows(p->rewrite->file, p->rewrite->row_group);
    TRY(read_indexes(job, err));
    e->max_entries = (p->stored->num_values + edits->append_count) / 2;
    buf_reserve(&e->out->pages, p->stored->pages.size + p->stored->pages.size / 16);

    while (job->usable && !e->overflowed && job->rows < rows && !pq_walk_done(&job->walk)) TRY(pass_page(job, err));
    job->usable &= job->rows == rows && !e->overflowed;
    assert(!job->usable || job->edits == edits->count); /* Each edit lies in some page. */

    /* New rows that the last page did not take in get pages of their own. */
    if (job->usable && job->appended < edits->append_count) {
        TRY(pq_patch_follow(p, job->last_encoding, err));
        TRY(pq_encoder_add_rows(e, edits->values, edits->append_first, edits->append_count, err));
        job->usable = !e->overflowed;
    }
    if (job->usable) TRY(finish_dictionary(job, err));

    /* So far `string_bytes` has only the difference that the edits made. */
    e->out->string_bytes += job->ours ? p->stored->string_bytes : job->string_bytes;
    return PARKA_OK;
}

parka_status pq_patch_leaf(pq_column_rewrite *r, pq_chunk *chunk, size_t leaf, bool *patched, parka_error *err) {
    size_t stored_leaf = r->file->first_leaves[r->column] + leaf;
    leaf_walk job = {.arena.mem = r->mem, .locations.mem = r->mem, .usable = true};
    pq_patcher *p = &job.patcher;
    *p = (pq_patcher){.rewrite = r,
                      .leaf = &r->file->leaves[stored_leaf],
                      .stored = &r->file->groups[r->row_group].chunks[stored_leaf]};
    p->decompressor.codec = p->stored->codec;
    p->body = p->valid = (buf){.mem = r->mem};
    p->numbers = p->released_codes = (vec_u32){.mem = r->mem};
    p->scratch = pq_byte_scratch_new(r->mem);
    p->decoder = pq_values_new(r->mem, p->leaf);
    job.walk = pq_walk_start(r->file, p->stored);

    parka_status rc;
    TRY_DONE(pq_encoder_init(&p->encoder, r->options, chunk, leaf, err));
    pq_encoder_keep_codec(&p->encoder, p->stored->codec);
    TRY_DONE(col_init(r->mem, p->leaf->field, &p->before, err));
    TRY_DONE(col_init(r->mem, p->leaf->field, &p->after, err));
    TRY_DONE(pass_pages(&job, err));
    *patched = job.usable;
done:
    pq_encoder_clear(&p->encoder);
    pq_decompressor_clear(&p->decompressor);
    pq_values_clear(&p->decoder);
    col_clear(&p->dictionary.values);
    col_clear(&p->before);
    col_clear(&p->after);
    buf_clear(&p->body);
    buf_clear(&p->valid);
    VEC_CLEAR(&p->numbers);
    VEC_CLEAR(&p->released_codes);
    pq_byte_scratch_clear(&p->scratch);
    VEC_CLEAR(&job.locations);
    pq_walk_clear(&job.walk);
    arena_clear(&job.arena);
    return rc == PARKA_CORRUPT ? err_wrap(err, rc, "column '%s'", p->leaf->path) : rc;
}
