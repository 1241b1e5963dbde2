/* What the footer and the page index say of one leaf's pages. */
#include "format/parquet/checksums.h"
#include "format/parquet/encode/bounds.h"
#include "format/parquet/encode/chunk.h"

#define NOTES(pages) BUF_ITEMS(&(pages)->notes, const pq_page_note)
#define NUM_NOTES(pages) BUF_COUNT(&(pages)->notes, pq_page_note)

static bool all_null(const pq_page_note *note) { return note->null_count == note->num_values; }

static span page_min(const pq_leaf_pages *pages, const pq_page_note *note) {
    return all_null(note) ? (span){0} : (span){pages->bounds.data + note->bounds_at, note->min_bytes};
}

static span page_max(const pq_leaf_pages *pages, const pq_page_note *note) {
    return all_null(note) ? (span){0} : (span){pages->bounds.data + note->bounds_at + note->min_bytes, note->max_bytes};
}

static bool has_nan(const pq_leaf_pages *pages) {
    for (size_t i = 0; i < NUM_NOTES(pages); i++) {
        if (NOTES(pages)[i].has_nan) return true;
    }
    return false;
}

uint64_t pq_pages_uncompressed_bytes(const pq_leaf_pages *pages) {
    uint64_t bytes = pages->dictionary_uncompressed_bytes;
    for (size_t i = 0; i < NUM_NOTES(pages); i++) bytes += NOTES(pages)[i].uncompressed_bytes;
    return bytes;
}

static void put_statistics(pq_struct *column, const pq_leaf *leaf, const pq_leaf_pages *pages) {
    uint64_t nulls = 0;
    bool ordered = !has_nan(pages);
    bool found = false;
    span min = {0};
    span max = {0};
    for (size_t i = 0; i < NUM_NOTES(pages); i++) {
        const pq_page_note *note = &NOTES(pages)[i];
        nulls += note->null_count;
        if (!ordered || all_null(note)) continue;
        if (!found || pq_bounds_compare(leaf, page_min(pages, note), min) < 0) min = page_min(pages, note);
        if (!found || pq_bounds_compare(leaf, page_max(pages, note), max) > 0) max = page_max(pages, note);
        found = true;
    }
    pq_struct statistics = pq_put_struct(column, 12);
    pq_put_i64(&statistics, 3, nulls);
    if (found) {
        pq_put_binary(&statistics, 5, max);
        pq_put_binary(&statistics, 6, min);
        pq_put_bool(&statistics, 7, pq_bound_is_exact(leaf, max));
        pq_put_bool(&statistics, 8, pq_bound_is_exact(leaf, min));
    }
    pq_put_end(&statistics);
}

/* How many pages there are of each type and encoding. */
typedef struct {
    uint32_t pages[PQ_DATA_PAGE_V2 + 1][PQ_BYTE_STREAM_SPLIT + 1];
    size_t kinds;
    uint32_t encodings; /* A bit for each. */
} census;

static void count_page(census *c, pq_page_type type, pq_encoding encoding) {
    c->kinds += !c->pages[type][encoding]++;
    c->encodings |= 1U << encoding;
}

static void put_encoding_stats(pq_struct *column, const census *c) {
    static const pq_page_type types[] = {PQ_DICTIONARY_PAGE, PQ_DATA_PAGE, PQ_DATA_PAGE_V2};
    pq_put_list(column, 13, PQ_WIRE_STRUCT, c->kinds);
    for (size_t t = 0; t < COUNT_OF(types); t++) {
        for (uint32_t encoding = 0; encoding < COUNT_OF(c->pages[0]); encoding++) {
            if (!c->pages[types[t]][encoding]) continue;
            pq_struct kind = {.out = column->out};
            pq_put_i32(&kind, 1, types[t]);
            pq_put_i32(&kind, 2, encoding);
            pq_put_i32(&kind, 3, c->pages[types[t]][encoding]);
            pq_put_end(&kind);
        }
    }
}

void pq_put_column_metadata(buf *out, const pq_leaf *leaf, const pq_leaf_pages *pages, pq_codec codec,
                            uint64_t offset) {
    census c = {.encodings = 1U << PQ_RLE};
    uint64_t num_values = 0;
    if (pages->dictionary.size) count_page(&c, PQ_DICTIONARY_PAGE, pages->dictionary_encoding);
    for (size_t i = 0; i < NUM_NOTES(pages); i++) {
        count_page(&c, NOTES(pages)[i].type, NOTES(pages)[i].encoding);
        num_values += NOTES(pages)[i].num_values;
    }
    pq_struct column = {.out = out};
    pq_put_i32(&column, 1, leaf->type);
    pq_put_list(&column, 2, PQ_WIRE_I32, (size_t)__builtin_popcount(c.encodings));
    for (uint32_t left = c.encodings; left; left &= left - 1) buf_put_zigzag(out, __builtin_ctz(left));
    pq_put_path(&column, 3, leaf);
    pq_put_i32(&column, 4, codec);
    pq_put_i64(&column, 5, num_values);
    pq_put_i64(&column, 6, pq_pages_uncompressed_bytes(pages));
    pq_put_i64(&column, 7, pages->dictionary.size + pages->pages.size);
    pq_put_i64(&column, 9, offset + pages->dictionary.size);
    if (pages->dictionary.size) pq_put_i64(&column, 11, offset);
    put_statistics(&column, leaf, pages);
    put_encoding_stats(&column, &c);
    if (leaf->type == PQ_BYTE_ARRAY && pages->string_bytes >= 0) {
        pq_struct sizes = pq_put_struct(&column, 16);
        pq_put_i64(&sizes, 1, (uint64_t)pages->string_bytes);
        pq_put_end(&sizes);
    }
    pq_put_end(&column);
}

static uint32_t boundary_order(const pq_leaf *leaf, const pq_leaf_pages *pages) {
    enum { UNORDERED, ASCENDING, DESCENDING };
    bool rises = false;
    bool falls = false;
    const pq_page_note *last = NULL;
    for (size_t i = 0; i < NUM_NOTES(pages); i++) {
        const pq_page_note *note = &NOTES(pages)[i];
        if (all_null(note)) continue;
        int mins = last ? pq_bounds_compare(leaf, page_min(pages, note), page_min(pages, last)) : 0;
        int maxes = last ? pq_bounds_compare(leaf, page_max(pages, note), page_max(pages, last)) : 0;
        rises |= mins > 0 || maxes > 0;
        falls |= mins < 0 || maxes < 0;
        last = note;
    }
    if (!falls) return ASCENDING;
    return rises ? UNORDERED : DESCENDING;
}

void pq_put_column_index(buf *out, const pq_leaf *leaf, const pq_leaf_pages *pages) {
    if (has_nan(pages)) return;
    const pq_page_note *notes = NOTES(pages);
    size_t count = NUM_NOTES(pages), start = out->size;
    pq_struct index = {.out = out};
    pq_put_list(&index, 1, PQ_WIRE_FALSE, count);
    for (size_t i = 0; i < count; i++) buf_put_byte(out, all_null(&notes[i]) ? PQ_WIRE_TRUE : PQ_WIRE_FALSE);
    pq_put_list(&index, 2, PQ_WIRE_BINARY, count);
    for (size_t i = 0; i < count; i++) pq_put_binary_item(out, page_min(pages, &notes[i]));
    pq_put_list(&index, 3, PQ_WIRE_BINARY, count);
    for (size_t i = 0; i < count; i++) pq_put_binary_item(out, page_max(pages, &notes[i]));
    pq_put_i32(&index, 4, boundary_order(leaf, pages));
    pq_put_list(&index, 5, PQ_WIRE_I64, count);
    for (size_t i = 0; i < count; i++) buf_put_zigzag(out, notes[i].null_count);
    pq_end_checked_struct(out, start);
}

void pq_put_offset_index(buf *out, const pq_leaf_pages *pages, uint64_t offset) {
    size_t start = out->size;
    pq_struct index = {.out = out};
    pq_put_list(&index, 1, PQ_WIRE_STRUCT, NUM_NOTES(pages));
    uint64_t row = 0;
    offset += pages->dictionary.size;
    for (size_t i = 0; i < NUM_NOTES(pages); i++) {
        pq_struct location = {.out = out};
        pq_put_i64(&location, 1, offset);
        pq_put_i32(&location, 2, NOTES(pages)[i].stored_bytes);
        pq_put_i64(&location, 3, row);
        pq_put_end(&location);
        offset += NOTES(pages)[i].stored_bytes;
        row += NOTES(pages)[i].rows;
    }
    pq_end_checked_struct(out, start);
}
