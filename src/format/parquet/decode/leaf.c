#include "format/parquet/decode/leaf.h"

#include "format/parquet/decode/page_index.h"

pq_leaf_reader pq_leaf_start(const pq_file *file, size_t group, size_t leaf) {
    const pq_stored_chunk *chunk = &file->groups[group].chunks[leaf];
    return (pq_leaf_reader){.file = file,
                            .leaf = &file->leaves[leaf],
                            .chunk = chunk,
                            .group_rows = file->groups[group].rows,
                            .walk = pq_walk_start(file, chunk),
                            .decompressor.codec = chunk->codec,
                            .scratch.mem = file->mem,
                            .unseen_levels = chunk->num_values,
                            .locations.mem = file->mem,
                            .values = pq_values_new(file->mem, &file->leaves[leaf])};
}

void pq_leaf_clear(pq_leaf_reader *reader) {
    pq_walk_clear(&reader->walk);
    pq_decompressor_clear(&reader->decompressor);
    buf_clear(&reader->scratch);
    VEC_CLEAR(&reader->locations);
    col_clear(&reader->dictionary.values);
    pq_values_clear(&reader->values);
    mem_free(reader->reps);
}

static parka_status open_page(pq_leaf_reader *r, parka_error *err) {
    span stored;
    TRY(pq_walk_page(&r->walk, &stored, err));
    return pq_page_open(r->leaf, &r->walk.header, stored, &r->decompressor, &r->scratch, &r->page, err);
}

static parka_status read_dictionary(pq_leaf_reader *r, parka_error *err) {
    const pq_page_header *header = &r->walk.header;
    if (header->encoding != PQ_PLAIN && header->encoding != PQ_PLAIN_DICTIONARY) {
        return err_set(err, PARKA_CORRUPT, "the dictionary has encoding %u", header->encoding);
    }
    TRY(open_page(r, err));
    TRY(pq_dictionary_decode(r->file->mem, r->leaf, r->page.values, header->num_values, &r->dictionary, err));
    r->has_dictionary = true;
    return PARKA_OK;
}

/* Goes back for a dictionary that was passed, and returns to the current page. */
static parka_status fetch_dictionary(pq_leaf_reader *r, parka_error *err) {
    uint64_t current = r->walk.page_offset;
    pq_walk_seek(&r->walk, r->chunk->pages.offset);
    TRY(pq_walk_next(&r->walk, err));
    if (r->walk.header.type == PQ_DICTIONARY_PAGE) TRY(read_dictionary(r, err));
    pq_walk_seek(&r->walk, current);
    return pq_walk_next(&r->walk, err);
}

static parka_status start_data_page(pq_leaf_reader *r, parka_error *err) {
    const pq_page_header *header = &r->walk.header;
    if (pq_uses_dictionary(header->encoding) && !r->has_dictionary) TRY(fetch_dictionary(r, err));
    TRY(open_page(r, err));
    r->page_left = header->num_values;
    return pq_values_start(&r->values, header->encoding, r->page.values, r->has_dictionary ? &r->dictionary : NULL,
                           err);
}

static parka_status bad_index(parka_error *err) {
    return err_set(err, PARKA_CORRUPT, "the offset index disagrees with the pages");
}

parka_status pq_leaf_next_page(pq_leaf_reader *reader, uint64_t wanted_row, parka_error *err) {
    const pq_page_header *header = &reader->walk.header;
    for (;;) {
        TRY(pq_walk_next(&reader->walk, err));
        if (header->type == PQ_INDEX_PAGE) continue;
        if (header->type == PQ_DICTIONARY_PAGE) {
            if (reader->walk.page_offset != reader->chunk->pages.offset) {
                return err_set(err, PARKA_CORRUPT, "a dictionary is not the column's first page");
            }
            /* If pages are being skipped, the dictionary is read only on demand, since the writer may have fallen back
             * to another encoding for the wanted page. */
            if (wanted_row == reader->row) TRY(read_dictionary(reader, err));
            continue;
        }
        if (header->num_values > reader->unseen_levels) {
            return err_set(err, PARKA_CORRUPT, "the pages hold more values than the footer says");
        }
        if (reader->indexed_rows && !reader->leaf->max_rep && reader->indexed_rows != header->num_values) {
            return bad_index(err);
        }
        reader->indexed_rows = 0;
        reader->unseen_levels -= header->num_values;
        uint64_t unwanted = reader->leaf->max_rep ? 0 : wanted_row - reader->row;
        if (header->num_values > unwanted) return start_data_page(reader, err);
        reader->row += header->num_values;
    }
}

parka_status pq_leaf_jump(pq_leaf_reader *reader, uint64_t row, parka_error *err) {
    if (!reader->index_read) {
        TRY(pq_offset_index_read(reader->file, reader->chunk, reader->group_rows, &reader->locations, err));
        reader->index_read = true;
    }
    const pq_page_location *pages = reader->locations.at;
    size_t count = reader->locations.count;
    size_t low = 0;
    for (size_t high = count; high - low > 1;) {
        size_t middle = low + (high - low) / 2;
        if (pages[middle].first_row <= row) low = middle;
        else high = middle;
    }
    if (!low || pages[low].offset < reader->walk.next_offset) return PARKA_OK;
    if (pages[low].first_row < reader->row) return bad_index(err);
    pq_walk_seek(&reader->walk, pages[low].offset);
    reader->row = pages[low].first_row;
    reader->indexed_rows = (low + 1 < count ? pages[low + 1].first_row : reader->group_rows) - reader->row;
    reader->page_left = reader->next_level = reader->num_levels = 0;
    reader->last_def = 0;
    reader->jumped = true;
    return PARKA_OK;
}
