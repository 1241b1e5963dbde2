/* What the footer and the page index say of one leaf's pages. */
#include "format/parquet/checksums.h"
#include "format/parquet/encode/bounds.h"
#include "format/parquet/encode/chunk.h"
#include "format/parquet/encode/thrift_fields.h"

static bool all_null(const pq_page_info *info) { return info->null_count == info->num_values; }

static span page_min(const pq_leaf_pages *pages, const pq_page_info *info) {
    return all_null(info) ? (span){0} : (span){pages->bounds.data + info->bounds_at, info->min_bytes};
}

static span page_max(const pq_leaf_pages *pages, const pq_page_info *info) {
    return all_null(info) ? (span){0} : (span){pages->bounds.data + info->bounds_at + info->min_bytes, info->max_bytes};
}

static bool has_nan(const pq_leaf_pages *pages) {
    for (size_t i = 0; i < pages->infos.count; i++) {
        if (pages->infos.at[i].has_nan) return true;
    }
    return false;
}

uint64_t pq_pages_uncompressed_bytes(const pq_leaf_pages *pages) {
    uint64_t bytes = pages->dictionary_uncompressed_bytes;
    for (size_t i = 0; i < pages->infos.count; i++) bytes += pages->infos.at[i].uncompressed_bytes;
    return bytes;
}

/* The bounds of the chunk are those of its pages' bounds. */
static void put_statistics(pq_struct *column, const pq_leaf *leaf, const pq_leaf_pages *pages) {
    uint64_t nulls = 0;
    bool ordered = !has_nan(pages);
    bool found = false;
    span min = {0};
    span max = {0};
    for (size_t i = 0; i < pages->infos.count; i++) {
        const pq_page_info *info = &pages->infos.at[i];
        nulls += info->null_count;
        if (!ordered || all_null(info)) continue;
        if (!found || pq_bounds_compare(leaf, page_min(pages, info), min) < 0) min = page_min(pages, info);
        if (!found || pq_bounds_compare(leaf, page_max(pages, info), max) > 0) max = page_max(pages, info);
        found = true;
    }

    pq_struct statistics = pq_put_struct(column, COLUMN_STATISTICS);
    pq_put_i64(&statistics, STATISTICS_NULL_COUNT, nulls);
    if (found) {
        pq_put_binary(&statistics, STATISTICS_MAX, max);
        pq_put_binary(&statistics, STATISTICS_MIN, min);
        pq_put_bool(&statistics, STATISTICS_MAX_IS_EXACT, pq_bound_is_exact(leaf, max));
        pq_put_bool(&statistics, STATISTICS_MIN_IS_EXACT, pq_bound_is_exact(leaf, min));
    }
    pq_put_end(&statistics);
}

/* How many pages there are of each type and encoding. */
typedef struct {
    uint32_t pages[PQ_DATA_PAGE_V2 + 1][PQ_BYTE_STREAM_SPLIT + 1];
    size_t kinds;       /* How many of those counts are not 0. */
    uint32_t encodings; /* A bit for each. */
} page_counts;

static void count_page(page_counts *counts, pq_page_type type, pq_encoding encoding) {
    counts->kinds += !counts->pages[type][encoding]++;
    counts->encodings |= 1U << encoding;
}

static void put_encoding_stats(pq_struct *column, const page_counts *counts) {
    static const pq_page_type types[] = {PQ_DICTIONARY_PAGE, PQ_DATA_PAGE, PQ_DATA_PAGE_V2};
    pq_put_list(column, COLUMN_ENCODING_STATS, PQ_WIRE_STRUCT, counts->kinds);
    for (size_t t = 0; t < COUNT_OF(types); t++) {
        for (uint32_t encoding = 0; encoding < COUNT_OF(counts->pages[0]); encoding++) {
            if (!counts->pages[types[t]][encoding]) continue;
            pq_struct kind = {.out = column->out};
            pq_put_i32(&kind, ENCODING_STATS_PAGE_TYPE, types[t]);
            pq_put_i32(&kind, ENCODING_STATS_ENCODING, encoding);
            pq_put_i32(&kind, ENCODING_STATS_COUNT, counts->pages[types[t]][encoding]);
            pq_put_end(&kind);
        }
    }
}

void pq_put_column_metadata(buf *out, const pq_leaf *leaf, const pq_leaf_pages *pages, uint64_t offset) {
    page_counts counts = {.encodings = 1U << PQ_RLE};
    uint64_t num_values = 0;
    if (pages->dictionary.size) count_page(&counts, PQ_DICTIONARY_PAGE, pages->dictionary_encoding);
    for (size_t i = 0; i < pages->infos.count; i++) {
        count_page(&counts, pages->infos.at[i].type, pages->infos.at[i].encoding);
        num_values += pages->infos.at[i].num_values;
    }

    pq_struct column = {.out = out};
    pq_put_i32(&column, COLUMN_TYPE, leaf->type);
    pq_put_list(&column, COLUMN_ENCODINGS, PQ_WIRE_I32, (size_t)__builtin_popcount(counts.encodings));
    for (uint32_t left = counts.encodings; left; left &= left - 1) buf_put_zigzag(out, __builtin_ctz(left));
    pq_put_path(&column, COLUMN_PATH, leaf);
    pq_put_i32(&column, COLUMN_CODEC, pages->codec);
    pq_put_i64(&column, COLUMN_NUM_VALUES, num_values);
    pq_put_i64(&column, COLUMN_BYTES, pq_pages_uncompressed_bytes(pages));
    pq_put_i64(&column, COLUMN_STORED_BYTES, pages->dictionary.size + pages->pages.size);
    pq_put_i64(&column, COLUMN_DATA_OFFSET, offset + pages->dictionary.size);
    if (pages->dictionary.size) pq_put_i64(&column, COLUMN_DICTIONARY_OFFSET, offset);
    put_statistics(&column, leaf, pages);
    put_encoding_stats(&column, &counts);
    if (leaf->type == PQ_BYTE_ARRAY && pages->string_bytes >= 0) {
        pq_struct sizes = pq_put_struct(&column, COLUMN_SIZE_STATISTICS);
        pq_put_i64(&sizes, SIZES_STRING_BYTES, (uint64_t)pages->string_bytes);
        pq_put_end(&sizes);
    }
    pq_put_end(&column);
}

/* Whether the pages' bounds only rise or only fall, which lets a reader search them by halves. */
static uint32_t boundary_order(const pq_leaf *leaf, const pq_leaf_pages *pages) {
    enum { UNORDERED, ASCENDING, DESCENDING };
    bool rises = false;
    bool falls = false;
    const pq_page_info *last = NULL;
    for (size_t i = 0; i < pages->infos.count; i++) {
        const pq_page_info *info = &pages->infos.at[i];
        if (all_null(info)) continue;
        int mins = last ? pq_bounds_compare(leaf, page_min(pages, info), page_min(pages, last)) : 0;
        int maxes = last ? pq_bounds_compare(leaf, page_max(pages, info), page_max(pages, last)) : 0;
        rises |= mins > 0 || maxes > 0;
        falls |= mins < 0 || maxes < 0;
        last = info;
    }
    if (!falls) return ASCENDING;
    return rises ? UNORDERED : DESCENDING;
}

void pq_put_column_index(buf *out, const pq_leaf *leaf, const pq_leaf_pages *pages) {
    if (has_nan(pages)) return;
    const pq_page_info *infos = pages->infos.at;
    size_t count = pages->infos.count, start = out->size;
    pq_struct index = {.out = out};
    pq_put_list(&index, INDEX_NULL_PAGES, PQ_WIRE_FALSE, count);
    for (size_t i = 0; i < count; i++) buf_put_byte(out, all_null(&infos[i]) ? PQ_WIRE_TRUE : PQ_WIRE_FALSE);
    pq_put_list(&index, INDEX_MINS, PQ_WIRE_BINARY, count);
    for (size_t i = 0; i < count; i++) pq_put_binary_item(out, page_min(pages, &infos[i]));
    pq_put_list(&index, INDEX_MAXES, PQ_WIRE_BINARY, count);
    for (size_t i = 0; i < count; i++) pq_put_binary_item(out, page_max(pages, &infos[i]));
    pq_put_i32(&index, INDEX_BOUNDARY_ORDER, boundary_order(leaf, pages));
    pq_put_list(&index, INDEX_NULL_COUNTS, PQ_WIRE_I64, count);
    for (size_t i = 0; i < count; i++) buf_put_zigzag(out, infos[i].null_count);
    pq_end_checked_struct(out, start);
}

void pq_put_offset_index(buf *out, const pq_leaf_pages *pages, uint64_t offset) {
    size_t start = out->size;
    pq_struct index = {.out = out};
    pq_put_list(&index, OFFSETS_LOCATIONS, PQ_WIRE_STRUCT, pages->infos.count);
    uint64_t row = 0;
    offset += pages->dictionary.size;
    for (size_t i = 0; i < pages->infos.count; i++) {
        pq_struct location = {.out = out};
        pq_put_i64(&location, LOCATION_OFFSET, offset);
        pq_put_i32(&location, LOCATION_STORED_BYTES, pages->infos.at[i].stored_bytes);
        pq_put_i64(&location, LOCATION_FIRST_ROW, row);
        pq_put_end(&location);
        offset += pages->infos.at[i].stored_bytes;
        row += pages->infos.at[i].rows;
    }
    pq_end_checked_struct(out, start);
}
