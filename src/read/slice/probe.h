/* Probes a base file: finds the rows that have given keys. It reads only the key and ordering columns, and of those
 * only the pages whose statistics allow one of the keys. */
#pragma once

#include "column/keys/chains.h"
#include "column/keys/keybits.h"
#include "read/slice/data_file.h"
#include "util/vec.h"

#define PROBE_RANGE_ROWS ((size_t)256 << 10) /* The most that one thread searches at once. */

typedef VEC(uint32_t) row_numbers;

typedef struct {
    size_t count;
    row_numbers rows;      /* The rows that were found, in the file. They rise. */
    VEC(uint32_t) numbers; /* For each row, its key's number in the map of wanted keys. */
} probe_hits;

/* Finds the `wanted` keys, and appends the hits' ordering values to `orders` if the table has any. Unless the keys
 * are `expected` to be there, the footer's bloom filter is asked first. `made` may be NULL, or else zeroed or built
 * from `wanted` by an earlier search; this call takes it over. The caller clears `out` even after a failure. */
parka_status probe_base(const data_file *base, const keymap *wanted, keybits *made, bool expected, probe_hits *out,
                        col_array *orders, parka_error *err);
/* The two steps of probe_base. The first appends the ranges in which statistics and filter allow a key. */
parka_status probe_plan(const data_file *base, const keymap *wanted, bool expected, row_ranges *out, parka_error *err);
parka_status probe_ranges(const data_file *base, const keymap *wanted, keybits *made, const row_ranges *ranges,
                          bool expected, probe_hits *out, col_array *orders, parka_error *err);
/* Gives the keys of all the range's rows. The caller clears `out` even after a failure. */
parka_status probe_read_keys(const data_file *base, const row_range *range, col_array *out, parka_error *err);

/* A base row whose key is known already, as when a log block names the row. */
typedef key_candidate probe_target;
/* Fills the empty `out` with the targets, each row once. */
parka_status probe_sort_targets(const probe_target *targets, size_t count, uint64_t base_rows, probe_hits *out,
                                parka_error *err);
/* As probe_base, without reading a key. The targets may come in any order, and more than once. */
parka_status probe_targets(const data_file *base, const probe_target *targets, size_t count, probe_hits *out,
                           col_array *orders, parka_error *err);
void probe_hits_clear(probe_hits *hits);

/* Whether the statistics of a zone of the key's column allow a key from row `least` of `keys` to row `greatest`. */
bool probe_zone_overlaps(const pq_zones *zones, size_t zone, const col_array *keys, size_t least, size_t greatest);

/* How many of the rising `rows` are less than `row`. */
static inline size_t rows_below(const uint32_t *rows, size_t count, uint64_t row) {
    size_t low = 0;
    for (size_t high = count; low < high;) {
        size_t middle = (low + high) / 2;
        if (rows[middle] < row) low = middle + 1;
        else high = middle;
    }
    return low;
}

/* Appends the rows from `first` to `end` of a row group, in ranges of at most `most_rows`. They extend the last
 * range if they follow it. */
void ranges_add(row_ranges *ranges, size_t row_group, uint64_t row_group_start, uint64_t first, uint64_t end,
                size_t most_rows);
uint64_t ranges_rows(const row_ranges *ranges);
