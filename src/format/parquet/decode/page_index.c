#include "format/parquet/decode/page_index.h"

#include "format/parquet/decode/thrift.h"
#include "util/digest/checksum.h"

static parka_status damaged(const char *index, parka_error *err) {
    return err_set(err, PARKA_CORRUPT, "the %s index is damaged", index);
}

static bool lies_in(io_extent part, io_extent whole) {
    return part.offset >= whole.offset && part.offset + part.size <= whole.offset + whole.size;
}

static parka_status read_extent(const pq_file *file, io_extent extent, arena *a, thrift_in *out, parka_error *err) {
    uint8_t *bytes;
    if (!lies_in(extent, (io_extent){0, file->input->size})) return damaged("page", err);
    TRY(ARENA_NEW(a, bytes, extent.size, err));
    *out = (thrift_in){.in = {bytes, extent.size}};
    TRY(io_read(file->input, extent.offset, bytes, extent.size, err));
    return pq_struct_fails_check(out->in) ? checksum_refuse(err, "the page index") : PARKA_OK;
}

static void parse_locations(thrift_in *t, thrift_wire_type type, pq_page_locations *out) {
    for (size_t left = thrift_list(t, type, 7, &type); left; left--) {
        pq_page_location page = {0};
        for (thrift_member m = thrift_enter(t, type); thrift_next(t, &m);) {
            if (m.id == 1) page.offset = thrift_natural(t, m.type, INT64_MAX);
            else if (m.id == 2) page.size = (uint32_t)thrift_natural(t, m.type, INT32_MAX);
            else if (m.id == 3) page.first_row = thrift_natural(t, m.type, INT64_MAX);
            else thrift_skip(t, m.type);
        }
        VEC_PUSH(out, page);
    }
}

static bool locations_are_sound(const pq_page_locations *locations, io_extent chunk, uint64_t rows) {
    const pq_page_location *pages = locations->at;
    for (size_t i = 0; i < locations->count; i++) {
        if (!pages[i].size || !lies_in((io_extent){pages[i].offset, pages[i].size}, chunk)) return false;
        if (pages[i].first_row > (i ? rows : 0)) return false;
        if (i && (pages[i].first_row < pages[i - 1].first_row || pages[i].offset <= pages[i - 1].offset)) return false;
    }
    return true;
}

parka_status pq_offset_index_read(const pq_file *file, const pq_stored_chunk *chunk, uint64_t rows,
                                  pq_page_locations *out, parka_error *err) {
    arena a = {.mem = file->mem};
    thrift_in t;
    parka_status rc;
    VEC_RESET(out);
    if (!chunk->offset_index.size || !rows) return PARKA_OK;
    TRY_DONE(read_extent(file, chunk->offset_index, &a, &t, err));
    for (thrift_member m = {0}; thrift_next(&t, &m);) {
        if (m.id == 1) parse_locations(&t, m.type, out);
        else thrift_skip(&t, m.type);
    }
    TRY_DONE(VEC_STATUS(out, err));
    if (t.failed || !locations_are_sound(out, chunk->pages, rows)) rc = damaged("offset", err);
done:
    arena_clear(&a);
    return rc;
}

enum { NULL_PAGES = 1, MIN_VALUES = 2, MAX_VALUES = 3, NULL_COUNTS = 5 };

static void parse_bounds_list(thrift_in *t, thrift_member list, size_t pages, pq_page_bounds *bounds) {
    thrift_wire_type type;
    if (thrift_list(t, list.type, 1, &type) != pages) thrift_fail(t);
    for (size_t i = 0; i < pages; i++) {
        if (list.id == NULL_PAGES) bounds[i].all_null = thrift_byte(t) == THRIFT_TRUE;
        else if (list.id == MIN_VALUES) bounds[i].statistics.min = thrift_binary(t, type);
        else if (list.id == MAX_VALUES) bounds[i].statistics.max = thrift_binary(t, type);
        else bounds[i].statistics.null_count = thrift_integer(t, type);
    }
}

parka_status pq_column_index_read(const pq_file *file, const pq_stored_chunk *chunk, size_t pages, arena *a,
                                  pq_page_bounds **out, parka_error *err) {
    pq_page_bounds *bounds;
    thrift_in t;
    bool counted = false;
    *out = NULL;
    if (!chunk->column_index.size || !pages) return PARKA_OK;
    TRY(read_extent(file, chunk->column_index, a, &t, err));
    TRY(ARENA_NEW(a, bounds, pages, err));
    for (thrift_member m = {0}; thrift_next(&t, &m);) {
        counted |= m.id == NULL_COUNTS;
        if ((m.id >= NULL_PAGES && m.id <= MAX_VALUES) || m.id == NULL_COUNTS) parse_bounds_list(&t, m, pages, bounds);
        else thrift_skip(&t, m.type);
    }
    if (t.failed) return damaged("column", err);
    for (size_t i = 0; i < pages; i++) {
        pq_raw_statistics *s = &bounds[i].statistics;
        if (bounds[i].all_null) s->min = s->max = (span){0};
        /* With statistics off, parquet-mr has called every page null, with a count of -1. */
        if (counted && s->null_count <= 0) bounds[i].all_null = false;
        if (!counted || s->null_count < 0) s->null_count = -1;
    }
    *out = bounds;
    return PARKA_OK;
}
