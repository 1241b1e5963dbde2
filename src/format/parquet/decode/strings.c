/* The encodings of byte arrays:
 *   PLAIN                    size u32 | bytes, for each
 *   DELTA_LENGTH_BYTE_ARRAY  the sizes, delta-coded | all the bytes
 *   DELTA_BYTE_ARRAY         the sizes of the prefixes shared with the string before, delta-coded | the rest, as above
 */
#include "format/parquet/decode/blocks.h"

parka_status pq_sink_open(pq_values *values, buf *bytes, buf *ends, size_t size, size_t count, pq_string_sink *out,
                          parka_error *err) {
    /* With a budget, the caller can try again with fewer rows, so we stop before the offsets would overflow. */
    if (values->most_bytes != SIZE_MAX)
        TRY(pq_values_check_budget(values, bytes->size + size > INT32_MAX ? SIZE_MAX : bytes->size + size, err));
    if (bytes->size + size > INT32_MAX)
        return err_set(err, PARKA_BAD_INPUT, "one batch holds more than 2 GB of strings");
    if (!buf_reserve(bytes, size) || !buf_reserve(ends, count * sizeof(uint32_t))) return err_memory(err);
    *out = (pq_string_sink){bytes->data, bytes->size, (uint32_t *)(void *)(ends->data + ends->size)};
    return PARKA_OK;
}

/* Copies strings while they are whole and fit in `capacity`, and gives how many it consumed. */
static inline size_t copy_plain(span *in, const uint8_t *keep, size_t count, size_t capacity, pq_string_sink *out) {
    pq_string_sink sink = *out;
    const uint8_t *at = in->at;
    const uint8_t *end = at + in->size;
    size_t i = 0;
    for (; i < count; i++) {
        uint32_t size;
        memcpy(&size, at, sizeof size);
        if (size + sizeof size > (size_t)(end - at)) break;
        if (!keep || keep[i]) {
            if (sink.size + size > capacity) break;
            pq_copy_string(sink.bytes + sink.size, at + sizeof size, size);
            sink.size += size;
            *sink.ends++ = (uint32_t)sink.size;
        }
        at += sizeof size + size;
    }
    *in = (span){at, (size_t)(end - at)};
    *out = sink;
    return i;
}

static parka_status read_plain(pq_values *values, size_t count, const uint8_t *keep, buf *bytes, buf *ends,
                               parka_error *err) {
    span *in = &values->in;
    for (size_t done = 0; done < count;) {
        pq_string_sink sink;
        span next = *in;
        uint32_t size;
        if (!cur_read(&next, &size, sizeof size) || size > next.size) return pq_values_damaged(err);
        TRY(pq_sink_open(values, bytes, ends, size, count - done, &sink, err));
        if (keep) done += copy_plain(in, keep + done, count - done, bytes->capacity, &sink);
        else done += copy_plain(in, NULL, count - done, bytes->capacity, &sink);
        pq_sink_close(&sink, bytes, ends);
    }
    return PARKA_OK;
}

static size_t total_size(const uint32_t *sizes, const uint8_t *keep, size_t count) {
    size_t total = 0;
    if (keep)
        for (size_t i = 0; i < count; i++) total += sizes[i] & (0U - keep[i]);
    else
        for (size_t i = 0; i < count; i++) total += sizes[i];
    return total;
}

static bool take_sized(pq_values *values, size_t count, uint32_t *sizes, span *out) {
    return pq_delta_read32(&values->delta, count, sizes) && cur_take(&values->in, total_size(sizes, NULL, count), out);
}

static void copy_run(const uint8_t *from, const uint32_t *sizes, size_t count, pq_string_sink *sink) {
    uint32_t end = (uint32_t)sink->size;
    for (size_t i = 0; i < count; i++) sink->ends[i] = end += sizes[i];
    memcpy(sink->bytes + sink->size, from, end - sink->size);
    sink->size = end;
    sink->ends += count;
}

/* Where few are dropped, the strings between two gaps move as one. */
static void copy_runs(const uint8_t *from, const uint32_t *sizes, const uint8_t *keep, size_t count,
                      pq_string_sink *sink) {
    for (size_t first = 0; first < count;) {
        const uint8_t *gap = keep ? memchr(keep + first, 0, count - first) : NULL;
        size_t end = gap ? (size_t)(gap - keep) : count, before = sink->size;
        copy_run(from, sizes + first, end - first, sink);
        from += sink->size - before + (gap ? sizes[end] : 0);
        first = end + 1;
    }
}

static void copy_each(const uint8_t *from, const uint32_t *sizes, const uint8_t *keep, size_t count,
                      pq_string_sink *sink) {
    for (size_t i = 0; i < count; from += sizes[i++]) {
        if (!keep[i]) continue;
        pq_copy_string(sink->bytes + sink->size, from, sizes[i]);
        sink->size += sizes[i];
        *sink->ends++ = (uint32_t)sink->size;
    }
}

static parka_status read_sized(pq_values *values, size_t count, const uint8_t *keep, buf *bytes, buf *ends,
                               parka_error *err) {
    uint32_t sizes[PQ_BLOCK_ROOM];
    pq_string_sink sink;
    span stored;
    if (!take_sized(values, count, sizes, &stored)) return pq_values_damaged(err);
    TRY(pq_sink_open(values, bytes, ends, keep ? total_size(sizes, keep, count) : stored.size, count, &sink, err));
    if (!keep || col_count_marked(keep, count) > count - count / 8) copy_runs(stored.at, sizes, keep, count, &sink);
    else copy_each(stored.at, sizes, keep, count, &sink);
    pq_sink_close(&sink, bytes, ends);
    return PARKA_OK;
}

static void join_long(pq_prefixed in, const uint8_t *keep, size_t count, pq_string_sink *sink) {
    for (size_t i = 0; i < count; i++) {
        size_t size = (size_t)in.prefix_sizes[i] + in.suffix_sizes[i];
        pq_copy_string(in.previous + in.prefix_sizes[i], in.suffixes, in.suffix_sizes[i]);
        in.suffixes += in.suffix_sizes[i];
        if (keep && !keep[i]) continue;
        pq_copy_string(sink->bytes + sink->size, in.previous, size);
        sink->size += size;
        *sink->ends++ = (uint32_t)sink->size;
    }
}

static parka_status read_prefixed(pq_values *values, size_t count, const uint8_t *keep, buf *bytes, buf *ends,
                                  parka_error *err) {
    const pq_decode_kernels *kernels = pq_decode_pick();
    uint32_t prefixes[PQ_BLOCK_ROOM];
    uint32_t suffixes[PQ_BLOCK_ROOM];
    uint32_t sizes[PQ_BLOCK_ROOM];
    span stored;
    if (!pq_delta_read32(&values->prefixes, count, prefixes) || !take_sized(values, count, suffixes, &stored)) {
        return pq_values_damaged(err);
    }
    /* A prefix that is checked is no longer than the page, nor is a suffix, so their sum cannot wrap. */
    unsigned overlong = prefixes[0] > values->previous.size;
    for (size_t i = 0; i < count; i++) sizes[i] = prefixes[i] + suffixes[i];
    for (size_t i = 1; i < count; i++) overlong |= prefixes[i] > sizes[i - 1];
    if (overlong) return pq_values_damaged(err);

    size_t longest = kernels->greatest(sizes, count);
    pq_string_sink sink;
    if (!buf_reserve(&values->previous, longest)) return err_memory(err);
    TRY(pq_sink_open(values, bytes, ends, total_size(sizes, keep, count), count, &sink, err));
    pq_prefixed in = {prefixes, suffixes, stored.at, values->previous.data, longest};
    if (longest <= PQ_SHORT_STRING) kernels->join_prefixed(in, keep, count, &sink);
    else join_long(in, keep, count, &sink);
    values->previous.size = sizes[count - 1];
    pq_sink_close(&sink, bytes, ends);
    return PARKA_OK;
}

parka_status pq_strings_read(pq_values *values, size_t count, const uint8_t *keep, buf *bytes, buf *ends,
                             parka_error *err) {
    if (values->encoding == PQ_PLAIN) return read_plain(values, count, keep, bytes, ends, err);
    if (values->encoding == PQ_DELTA_BYTE_ARRAY) return read_prefixed(values, count, keep, bytes, ends, err);
    return read_sized(values, count, keep, bytes, ends, err);
}
