/* Finds keys in a base file, reading only its key and ordering columns, and only the pages that may hold them. */
#pragma once

#include "column/keys/keybits.h"
#include "read/slice/data_file.h"

typedef struct {
    size_t count;
    buf rows;    /* uint32s: in the file, rising. */
    buf numbers; /* uint32s: of each row's key in the map. */
} probe_hits;

/* Appends the hits' ordering values to `orders`, if the table has any. Unless the keys are `expected` there, the
 * footer's filter is asked first. `made`, unless NULL, is a ring that an earlier search made from `wanted`, or a zeroed
 * one; this takes it over. The caller clears `out` even after a failure. */
parka_status probe_base(const data_file *base, const keymap *wanted, keybits *made, bool expected, probe_hits *out,
                        col_array *orders, parka_error *err);
/* The same without reading a key, where the rows are known. They may come in any order, and more than once. */
typedef struct {
    uint32_t row, number;
} probe_target;
parka_status probe_targets(const data_file *base, const probe_target *targets, size_t count, probe_hits *out,
                           col_array *orders, parka_error *err);
void probe_hits_clear(probe_hits *hits);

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

/* Appends to `ranges` the rows from `first` to `end` of a group, joined to the last range if they follow it. */
void ranges_add(buf *ranges, size_t group, uint64_t group_start, uint64_t first, uint64_t end, size_t most_rows);
