/* Tells a remote input which pages are about to be read. */
#include "format/parquet/decode/page_index.h"
#include "util/vec.h"

#define PEEK_BYTES 2048 /* A reader looks past a page, for the next one's header. */

typedef struct {
    uint64_t first, end;
    const uint8_t *keep;
} wanted_rows;

typedef VEC(io_extent) extent_list;

static void add_extent(extent_list *extents, const pq_stored_chunk *chunk, uint64_t offset, uint64_t size) {
    io_extent extent = {offset, MIN(size + PEEK_BYTES, chunk->pages.offset + chunk->pages.size - offset)};
    VEC_PUSH(extents, extent);
}

static bool wants_any(const wanted_rows *wanted, uint64_t first, uint64_t end) {
    first = MAX(first, wanted->first);
    end = MIN(end, wanted->end);
    return first < end && (!wanted->keep || memchr(wanted->keep + (first - wanted->first), 1, end - first));
}

static parka_status add_chunk(const pq_file *file, const pq_stored_chunk *chunk, uint64_t rows,
                              const wanted_rows *wanted, extent_list *extents, parka_error *err) {
    pq_page_locations locations = {.mem = file->mem};
    bool all = !wanted->keep && !wanted->first && wanted->end == rows;
    parka_status rc = all ? PARKA_OK : pq_offset_index_read(file, chunk, rows, &locations, err);
    const pq_page_location *pages = locations.at;
    size_t count = rc ? 0 : locations.count;
    /* The dictionary, or without an index the whole chunk. */
    if (!count) add_extent(extents, chunk, chunk->pages.offset, chunk->pages.size);
    else if (pages->offset > chunk->pages.offset)
        add_extent(extents, chunk, chunk->pages.offset, pages->offset - chunk->pages.offset);
    for (size_t i = 0; i < count; i++) {
        if (wants_any(wanted, pages[i].first_row, i + 1 < count ? pages[i + 1].first_row : rows))
            add_extent(extents, chunk, pages[i].offset, pages[i].size);
    }
    VEC_CLEAR(&locations);
    return rc == PARKA_CORRUPT ? PARKA_OK : rc; /* The reader will report the damage, if it needs the index. */
}

parka_status pq_file_prefetch(const pq_file *file, size_t group, const size_t *columns, size_t num_columns,
                              uint64_t first, size_t rows, const uint8_t *keep, io_prefetched **out, parka_error *err) {
    const pq_stored_row_group *stored = &file->groups[group];
    wanted_rows wanted = {first, first + rows, keep};
    extent_list extents = {.mem = file->mem};
    parka_status rc = PARKA_OK;
    *out = NULL;
    if (!file->input->prefetch) return PARKA_OK;
    for (size_t i = 0; i < num_columns; i++) {
        size_t column = columns ? columns[i] : i;
        for (size_t leaf = file->first_leaves[column]; leaf < file->first_leaves[column + 1]; leaf++)
            TRY_DONE(add_chunk(file, &stored->chunks[leaf], stored->rows, &wanted, &extents, err));
    }
    TRY_DONE(VEC_STATUS(&extents, err));
    rc = file->input->prefetch(file->input, extents.at, extents.count, out, err);
done:
    VEC_CLEAR(&extents);
    return rc;
}
