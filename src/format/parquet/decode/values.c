#include "format/parquet/decode/values.h"

#include "format/parquet/decode/blocks.h"
#include "format/parquet/decode/convert.h"

static const uint8_t keep_none[PQ_BLOCK_ROOM];

pq_values pq_values_new(mem_pool *mem, const pq_leaf *leaf) {
    return (pq_values){
        .leaf = leaf, .most_bytes = SIZE_MAX, .previous.mem = mem, .stored.mem = mem, .stored_ends.mem = mem};
}

void pq_values_clear(pq_values *values) {
    buf_clear(&values->previous);
    buf_clear(&values->stored);
    buf_clear(&values->stored_ends);
}

static bool encoding_suits(const pq_leaf *leaf, pq_encoding encoding) {
    switch (encoding) {
    case PQ_RLE: return leaf->type == PQ_BOOLEAN;
    case PQ_DELTA_BINARY_PACKED: return leaf->type == PQ_INT32 || leaf->type == PQ_INT64;
    case PQ_DELTA_LENGTH_BYTE_ARRAY:
    case PQ_DELTA_BYTE_ARRAY: return leaf->type >= PQ_BYTE_ARRAY;
    case PQ_BYTE_STREAM_SPLIT: return leaf->width > 0;
    default: return encoding == PQ_PLAIN || pq_uses_dictionary(encoding);
    }
}

static bool take_sizes(span *in, pq_delta *out) { return pq_delta_start(*in, out) && pq_delta_rest(out, in); }

static bool start_encoding(pq_values *v) {
    uint32_t size = 0;
    switch (v->encoding) {
    case PQ_PLAIN: v->rle = pq_rle_start_bits(v->in); return true;
    case PQ_RLE:
        cur_read(&v->in, &size, sizeof size);
        v->rle = pq_rle_start((span){v->in.at, size}, 1);
        return size <= v->in.size;
    case PQ_DELTA_BINARY_PACKED: return pq_delta_start(v->in, &v->delta);
    case PQ_DELTA_LENGTH_BYTE_ARRAY: return take_sizes(&v->in, &v->delta);
    case PQ_DELTA_BYTE_ARRAY:
        v->previous.size = 0;
        return take_sizes(&v->in, &v->prefixes) && take_sizes(&v->in, &v->delta);
    case PQ_BYTE_STREAM_SPLIT:
        v->split_count = v->in.size / v->leaf->width;
        v->split_position = 0;
        return v->in.size % v->leaf->width == 0;
    default: return pq_rle_start_codes(v->in, &v->rle);
    }
}

parka_status pq_values_start(pq_values *values, pq_encoding encoding, span bytes, const pq_dictionary *dictionary,
                             parka_error *err) {
    if (encoding > PQ_BYTE_STREAM_SPLIT) return err_set(err, PARKA_UNSUPPORTED, "encoding %u is unknown", encoding);
    if (!encoding_suits(values->leaf, encoding)) {
        return err_set(err, PARKA_CORRUPT, "encoding %u does not suit the column's type", encoding);
    }
    values->encoding = encoding;
    values->in = bytes;
    values->dictionary = dictionary;
    values->page_bytes = bytes.size + (dictionary ? dictionary->values.values.size : 0);
    return start_encoding(values) ? PARKA_OK : pq_values_damaged(err);
}

/* Whether each value is stored with a size of its own. */
static bool has_sizes(const pq_values *v) {
    if (v->encoding == PQ_PLAIN) return v->leaf->type == PQ_BYTE_ARRAY;
    return v->encoding == PQ_DELTA_LENGTH_BYTE_ARRAY || v->encoding == PQ_DELTA_BYTE_ARRAY;
}

static parka_status read_stored_strings(pq_values *v, size_t count, const uint8_t *keep, parka_error *err) {
    v->stored.size = v->stored_ends.size = 0;
    return pq_strings_read(v, count, keep, &v->stored, &v->stored_ends, err);
}

/* For decimals and fixed-width binaries that are stored as strings are. */
static parka_status read_sized_as_fixed(pq_values *v, size_t count, const uint8_t *keep, buf *out, parka_error *err) {
    TRY(read_stored_strings(v, count, keep, err));
    const uint32_t *ends = (const uint32_t *)(void *)v->stored_ends.data;
    size_t kept = v->stored_ends.size / sizeof *ends;
    size_t width = v->leaf->width;
    for (size_t i = 0, start = 0; i < kept; start = ends[i++]) {
        span value = {v->stored.data + start, ends[i] - start};
        if (!width) TRY(pq_convert_decimal(value, out, err));
        else if (value.size != width) return pq_values_damaged(err);
    }
    return width ? pq_convert_fixed(v->leaf, v->stored.data, kept, out, err) : PARKA_OK;
}

/* Inlined for each constant width, which lets the compiler interleave whole vectors. */
static inline void join_streams(const uint8_t *restrict first, size_t stride, size_t width, size_t count,
                                uint8_t *restrict out) {
    for (size_t i = 0; i < count; i++)
        for (size_t byte = 0; byte < width; byte++) out[i * width + byte] = first[byte * stride + i];
}

static bool read_split(pq_values *v, size_t count, uint8_t *out) {
    if (count > v->split_count - v->split_position) return false;
    const uint8_t *first = v->in.at + v->split_position;
    if (v->leaf->width == 4) join_streams(first, v->split_count, 4, count, out);
    else if (v->leaf->width == 8) join_streams(first, v->split_count, 8, count, out);
    else join_streams(first, v->split_count, v->leaf->width, count, out);
    v->split_position += count;
    return true;
}

static size_t stored_width(const pq_leaf *leaf) { return leaf->type == PQ_BOOLEAN ? 1 : leaf->width; }

/* Adds values of a fixed width, in their PLAIN form, from an encoding that is not that. */
static parka_status decode_fixed(pq_values *v, size_t count, buf *out, parka_error *err) {
    void *into = buf_extend(out, count * stored_width(v->leaf));
    if (!into) return err_memory(err);
    bool whole;
    if (v->leaf->type == PQ_BOOLEAN) whole = pq_rle_read_bytes(&v->rle, count, into);
    else if (v->encoding == PQ_BYTE_STREAM_SPLIT) whole = read_split(v, count, into);
    else if (v->leaf->type == PQ_INT32) whole = pq_delta_read32(&v->delta, count, into);
    else whole = pq_delta_read64(&v->delta, count, into);
    return whole ? PARKA_OK : pq_values_damaged(err);
}

static bool is_plain_fixed(const pq_values *v) { return v->encoding == PQ_PLAIN && v->leaf->width; }

/* Consumes values of a fixed width, and shows them in their PLAIN form until the next call. */
static parka_status view_fixed(pq_values *v, size_t count, span *out, parka_error *err) {
    if (is_plain_fixed(v)) return cur_take(&v->in, count * v->leaf->width, out) ? PARKA_OK : pq_values_damaged(err);
    v->stored.size = 0;
    TRY(decode_fixed(v, count, &v->stored, err));
    *out = buf_span(&v->stored);
    return PARKA_OK;
}

static parka_status read_fixed(pq_values *v, size_t count, const uint8_t *keep, buf *out, parka_error *err) {
    bool as_stored = v->leaf->conversion == PQ_AS_STORED;
    if (as_stored && !keep && !is_plain_fixed(v)) return decode_fixed(v, count, out, err);
    span stored;
    TRY(view_fixed(v, count, &stored, err));
    if (!keep) return pq_convert_fixed(v->leaf, stored.at, count, out, err);
    /* Values that are dropped are not converted, so they cannot fail. */
    bool direct = as_stored && stored.size <= out->capacity - out->size;
    buf *kept = direct ? out : &v->stored_ends;
    size_t width = stored_width(v->leaf);
    v->stored_ends.size = 0;
    if (!buf_reserve(kept, stored.size)) return err_memory(err);
    count = pq_decode_pick()->compact(stored.at, width, keep, count, kept->data + kept->size);
    kept->size += count * width;
    return direct ? PARKA_OK : pq_convert_fixed(v->leaf, kept->data, count, out, err);
}

static parka_status read_block(pq_values *v, size_t count, const uint8_t *keep, col_array *out, parka_error *err) {
    if (pq_uses_dictionary(v->encoding)) {
        if (!v->dictionary) return err_set(err, PARKA_CORRUPT, "the page needs a dictionary, and there is none");
        return pq_dictionary_read(v, count, keep, out, err);
    }
    if (col_is_bytes(out->field)) return pq_strings_read(v, count, keep, &out->values, &out->offsets, err);
    if (has_sizes(v)) return read_sized_as_fixed(v, count, keep, &out->values, err);
    return read_fixed(v, count, keep, &out->values, err);
}

parka_status pq_values_check_budget(pq_values *values, size_t bytes, parka_error *err) {
    values->over_budget = bytes > values->page_bytes && bytes - values->page_bytes > values->most_bytes;
    return values->over_budget ? err_memory(err) : PARKA_OK;
}

parka_status pq_values_read(pq_values *values, size_t count, const uint8_t *keep, col_array *out, parka_error *err) {
    /* Strings are checked before they are copied. This is for lists, which can have any number of small values. */
    if (values->leaf->max_rep) TRY(pq_values_check_budget(values, out->values.size + out->offsets.size, err));
    for (size_t done = 0; done < count; done += PQ_BLOCK) {
        TRY(read_block(values, MIN(count - done, PQ_BLOCK), keep ? keep + done : NULL, out, err));
    }
    return PARKA_OK;
}

parka_status pq_values_skip(pq_values *values, size_t count, parka_error *err) {
    if (pq_uses_dictionary(values->encoding) || values->leaf->type == PQ_BOOLEAN) {
        return pq_rle_skip(&values->rle, count) ? PARKA_OK : pq_values_damaged(err);
    }
    for (size_t done = 0; done < count; done += PQ_BLOCK) {
        size_t step = MIN(count - done, PQ_BLOCK);
        span dropped;
        if (has_sizes(values)) TRY(read_stored_strings(values, step, keep_none, err));
        else TRY(view_fixed(values, step, &dropped, err));
    }
    return PARKA_OK;
}

/* Works from the back, so that no value is overwritten before it moves. Inlined for each constant width. */
static inline void spread_words(uint8_t *values, size_t width, const uint8_t *valid, size_t rows, size_t present) {
    while (rows > present) {
        uint64_t words[2] = {0};
        uint64_t mask = 0 - (uint64_t)valid[--rows];
        present -= valid[rows];
        memcpy(words, values + present * width, width);
        words[0] &= mask;
        words[1] &= mask;
        memcpy(values + rows * width, words, width);
    }
}

static void spread_fixed(uint8_t *values, size_t width, const uint8_t *valid, size_t rows, size_t present) {
    if (width == 1) spread_words(values, 1, valid, rows, present);
    else if (width == 4) spread_words(values, 4, valid, rows, present);
    else if (width == 8) spread_words(values, 8, valid, rows, present);
    else if (width == 16) spread_words(values, 16, valid, rows, present);
    else {
        while (rows > present) {
            if (valid[--rows]) memcpy(values + rows * width, values + --present * width, width);
            else memset(values + rows * width, 0, width);
        }
    }
}

/* `offsets` begins with the start of the first row. */
static void spread_offsets(int32_t *offsets, const uint8_t *valid, size_t rows, size_t present) {
    while (rows > present) {
        offsets[rows] = offsets[present];
        present -= valid[--rows];
    }
}

parka_status pq_values_commit(col_array *out, size_t rows, const uint8_t *valid, size_t present, parka_error *err) {
    if (present == rows) return col_commit_rows(out, rows, NULL, err);
    if (col_is_bytes(out->field)) {
        if (!buf_extend(&out->offsets, (rows - present) * sizeof(int32_t))) return err_memory(err);
        spread_offsets(col_offsets(out) + out->length, valid, rows, present);
    } else {
        size_t width = col_value_width(out->field);
        if (!buf_extend(&out->values, (rows - present) * width)) return err_memory(err);
        spread_fixed(out->values.data + out->length * width, width, valid, rows, present);
    }
    return col_commit_rows(out, rows, valid, err);
}
