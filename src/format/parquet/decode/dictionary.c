/* Dictionary pages, and the pages whose values are codes into one. */
#include "format/parquet/decode/blocks.h"

parka_status pq_dictionary_decode(mem_pool *mem, const pq_leaf *leaf, span bytes, size_t count, pq_dictionary *out,
                                  parka_error *err) {
    size_t least_bits = leaf->type == PQ_BOOLEAN ? 1 : 8 * (leaf->width ? leaf->width : sizeof(uint32_t));
    if (count * least_bits > bytes.size * 8) return pq_values_damaged(err);
    TRY(col_init(mem, leaf->field, &out->values, err));
    if (leaf->field->kind == COL_NULL) return col_append_nulls(&out->values, count, err);
    pq_values decoder = pq_values_new(mem, leaf);
    parka_status rc;
    bool strings = col_is_bytes(leaf->field);
    buf_reserve(&out->values.values, strings ? bytes.size : count * col_value_width(leaf->field));
    if (strings) buf_reserve(&out->values.offsets, count * sizeof(int32_t));
    TRY_DONE(pq_values_start(&decoder, PQ_PLAIN, bytes, NULL, err));
    TRY_DONE(pq_values_read(&decoder, count, NULL, &out->values, err));
    TRY_DONE(col_commit_rows(&out->values, count, NULL, err));
    for (size_t i = 0; strings && i < count; i++) out->longest = MAX(out->longest, col_bytes_at(&out->values, i).size);
done:
    pq_values_clear(&decoder);
    return rc;
}

/* Doubles what is there, until copies are long enough to run at full speed from the cache. */
static void fill_repeated(uint8_t *into, span value, size_t count) {
    size_t total = value.size * count;
    if (!total) return;
    memcpy(into, value.at, value.size);
    for (size_t filled = value.size, step = filled; filled < total; filled += step) {
        if (filled <= 8192) step = filled;
        memcpy(into + filled, into, MIN(step, total - filled));
    }
}

/* Makes room for `count` values that all have `size` bytes, and gives strings their offsets. */
static parka_status extend_evenly(pq_values *values, col_array *out, size_t size, size_t count, uint8_t **into,
                                  parka_error *err) {
    if (!col_is_bytes(out->field)) {
        *into = buf_extend(&out->values, size * count);
        return *into ? PARKA_OK : err_memory(err);
    }
    pq_string_sink sink;
    TRY(pq_sink_open(values, &out->values, &out->offsets, size * count, count, &sink, err));
    *into = sink.bytes + sink.size;
    uint32_t end = (uint32_t)sink.size;
    for (size_t i = 0; i < count; i++) sink.ends[i] = end += (uint32_t)size;
    sink.size = end;
    sink.ends += count;
    pq_sink_close(&sink, &out->values, &out->offsets);
    return PARKA_OK;
}

static parka_status add_repeated(pq_values *values, span value, size_t count, col_array *out, parka_error *err) {
    uint8_t *into;
    TRY(extend_evenly(values, out, value.size, count, &into, err));
    fill_repeated(into, value, count);
    return PARKA_OK;
}

/* Inlined for each constant `move`, which is at least `width`: the next value, or the slack, takes the excess. */
static inline void gather_width(const uint8_t *restrict entries, size_t width, size_t move,
                                const uint32_t *restrict codes, size_t count, uint8_t *restrict into) {
#pragma GCC unroll 4
    for (size_t i = 0; i < count; i++) memcpy(into + i * width, entries + codes[i] * width, move);
}

static parka_status gather_even(pq_values *values, const uint8_t *entries, size_t width, const uint32_t *codes,
                                size_t count, col_array *out, parka_error *err) {
    uint8_t *into;
    TRY(extend_evenly(values, out, width, count, &into, err));
    if (width == 1) gather_width(entries, 1, 1, codes, count, into);
    else if (width == 4) gather_width(entries, 4, 4, codes, count, into);
    else if (width == 8) gather_width(entries, 8, 8, codes, count, into);
    else if (width < 8) gather_width(entries, width, 8, codes, count, into);
    else if (width <= 16) gather_width(entries, width, 16, codes, count, into);
    else if (width <= 32) gather_width(entries, width, 32, codes, count, into);
    else if (width <= MEM_SLACK) gather_width(entries, width, MEM_SLACK, codes, count, into);
    else gather_width(entries, width, width, codes, count, into);
    return PARKA_OK;
}

/* Inlined for each constant `move`, which no string is longer than; 0 is for strings of any size. */
static inline void gather_moving(const col_array *entries, size_t move, const uint32_t *codes, size_t count,
                                 pq_string_sink *out) {
    const uint32_t *offsets = (const uint32_t *)col_offsets(entries);
    const uint8_t *from = entries->values.data;
    pq_string_sink sink = *out;
#pragma GCC unroll 4
    for (size_t i = 0; i < count; i++) {
        const uint32_t *entry = offsets + codes[i];
        size_t size = entry[1] - entry[0];
        if (move) memcpy(sink.bytes + sink.size, from + entry[0], move);
        else pq_copy_string(sink.bytes + sink.size, from + entry[0], size);
        sink.size += size;
        sink.ends[i] = (uint32_t)sink.size;
    }
    sink.ends += count;
    *out = sink;
}

static parka_status gather_strings(pq_values *values, const uint32_t *codes, size_t count, col_array *out,
                                   parka_error *err) {
    const pq_dictionary *dictionary = values->dictionary;
    const col_array *entries = &dictionary->values;
    size_t size = count * dictionary->longest;
    size_t room = MIN(MIN(out->values.capacity, values->most_bytes), INT32_MAX);
    if (out->values.size + size > room) { /* Only then is the true size worth a pass. */
        size = 0;
        for (size_t i = 0; i < count; i++) size += col_bytes_at(entries, codes[i]).size;
    }
    pq_string_sink sink;
    TRY(pq_sink_open(values, &out->values, &out->offsets, size, count, &sink, err));
    if (dictionary->longest <= 16) gather_moving(entries, 16, codes, count, &sink);
    else if (dictionary->longest <= 32) gather_moving(entries, 32, codes, count, &sink);
    else gather_moving(entries, 0, codes, count, &sink);
    pq_sink_close(&sink, &out->values, &out->offsets);
    return PARKA_OK;
}

static parka_status bad_code(parka_error *err) {
    return err_set(err, PARKA_CORRUPT, "a code lies past the end of the dictionary");
}

parka_status pq_dictionary_read(pq_values *values, size_t count, const uint8_t *keep, col_array *out,
                                parka_error *err) {
    const pq_decode_kernels *kernels = pq_decode_pick();
    const col_array *entries = &values->dictionary->values;
    if (pq_rle_repeats(&values->rle, count)) {
        if (values->rle.value >= entries->length) return bad_code(err);
        pq_rle_skip(&values->rle, count);
        return add_repeated(values, col_value_at(entries, values->rle.value),
                            keep ? col_count_marked(keep, count) : count, out, err);
    }
    uint32_t all[PQ_BLOCK_ROOM];
    uint32_t kept[PQ_BLOCK_ROOM];
    const uint32_t *codes = keep ? kept : all;
    if (!pq_rle_read(&values->rle, count, all)) return pq_values_damaged(err);
    if (keep) count = kernels->compact((const uint8_t *)all, sizeof *all, keep, count, (uint8_t *)kept);
    if (count && kernels->greatest(codes, count) >= entries->length) return bad_code(err);
    size_t width = col_is_bytes(out->field) ? values->dictionary->longest : col_value_width(out->field);
    if (width * entries->length != entries->values.size) return gather_strings(values, codes, count, out, err);
    return gather_even(values, entries->values.data, width, codes, count, out, err);
}
