/* A radix sort by the first eight bytes in which the values differ, and comparisons only among those that tie. */
#include <stdlib.h>

#include "column/keys/sortable.h"
#include "os/os.h"

typedef struct {
    uint64_t prefix;
    uint32_t row;
} sort_entry;

static size_t count_shared_bytes(const col_array *values) {
    size_t shared = values->length ? col_bytes_at(values, 0).size : 0;
    for (size_t row = 1; shared && row < values->length; row++) {
        span value = col_bytes_at(values, row);
        size_t same = 0;
        while (same < MIN(shared, value.size) && value.at[same] == values->values.data[same]) same++;
        shared = same;
    }
    return shared;
}

static void fill_entries(const col_array *values, sort_entry *entries) {
    size_t shared = values->offsets.size ? count_shared_bytes(values) : 0;
    for (uint32_t row = 0; row < values->length; row++) {
        uint64_t prefix = 0;
        if (values->offsets.size) {
            span value = col_bytes_at(values, row);
            memcpy(&prefix, value.at + shared, MIN(value.size - shared, sizeof prefix));
            prefix = __builtin_bswap64(prefix);
        } else {
            prefix = COL_VALUES(values, uint64_t)[row] ^ UINT64_C(1) << 63;
        }
        entries[row] = (sort_entry){prefix, row};
    }
}

/* Gives whichever of the two lists ends up sorted. */
static sort_entry *sort_by_prefix(sort_entry *from, sort_entry *to, size_t count) {
    uint64_t differing = 0;
    for (size_t i = 0; i < count; i++) differing |= from[i].prefix ^ from[0].prefix;
    for (unsigned shift = 0; shift < 64; shift += 8) {
        size_t starts[257] = {0};
        if (!(differing >> shift & 0xFF)) continue;
        for (size_t i = 0; i < count; i++) starts[(from[i].prefix >> shift & 0xFF) + 1]++;
        for (size_t i = 1; i < 256; i++) starts[i] += starts[i - 1];
        for (size_t i = 0; i < count; i++) to[starts[from[i].prefix >> shift & 0xFF]++] = from[i];
        sort_entry *sorted = to;
        to = from;
        from = sorted;
    }
    return from;
}

static int order_ties(const void *left, const void *right, void *values) {
    const sort_entry *a = left, *b = right;
    int order = span_compare(col_bytes_at(values, a->row), col_bytes_at(values, b->row));
    return order ? order : (a->row > b->row) - (a->row < b->row);
}

parka_status col_sort_rows(const col_array *values, uint32_t **out, parka_error *err) {
    size_t count = values->length;
    sort_entry *entries = mem_alloc(col_mem(values), (2 * count + 1) * sizeof *entries);
    if (!entries) return err_memory(err);
    fill_entries(values, entries);
    sort_entry *sorted = sort_by_prefix(entries, entries + count, count);
    for (size_t first = 0, end = 0; values->offsets.size && first < count; first = end) {
        while (end < count && sorted[end].prefix == sorted[first].prefix) end++;
        if (end - first > 1) os_sort_with(sorted + first, end - first, sizeof *sorted, order_ties, (void *)values);
    }
    parka_status rc = MEM_NEW(col_mem(values), *out, count + 1, err);
    for (size_t i = 0; !rc && i < count; i++) (*out)[i] = sorted[i].row;
    mem_free(entries);
    return rc;
}
