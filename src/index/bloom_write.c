#include "index/bloom_write.h"

#include "index/bloom_read.h"
#include "util/encoding/base64.h"

#define LEAST_BITS 512
#define MOST_BITS (1U << 28)
#define HASHES 2
#define BITS_PER_KEY 11      /* 2.8% false positives, each of which costs Spark a look at one file's keys. */
#define LEAST_BITS_PER_KEY 7 /* 6.2%. */
#define FETCHED_AHEAD 128    /* A large file's filter is larger than the processor's cache. */

static const col_field hashes_of_a_key = {.name = "hashes", .kind = COL_INT64};
_Static_assert(HASHES * sizeof(uint32_t) == sizeof(int64_t), "a key's hashes are one value");

bloom_builder bloom_new(spill_area *area) {
    buf empty = {.mem = area->mem};
    return (bloom_builder){.hashes = empty,
                           .joined = {.area = area, .schema = &hashes_of_a_key},
                           .least = empty,
                           .greatest = empty,
                           .type = empty,
                           .text = empty};
}

void bloom_clear(bloom_builder *builder) {
    buf *buffers[] = {&builder->hashes, &builder->least, &builder->greatest, &builder->type, &builder->text};
    for (size_t i = 0; i < COUNT_OF(buffers); i++) buf_clear(buffers[i]);
    spool_clear(&builder->joined);
}

/* Java compares by UTF-16, in which the four-byte characters come before U+E000 to U+FFFF. */
static int compare_as_java(span a, span b) {
    for (size_t i = 0; i < a.size && i < b.size; i++) {
        int x = a.at[i], y = b.at[i];
        if (x == y) continue;
        return x >= 0xEE && y >= 0xEE && (x >= 0xF0) != (y >= 0xF0) ? y - x : x - y;
    }
    return (a.size > b.size) - (a.size < b.size);
}

static void set_text(buf *b, span text) {
    b->size = 0;
    buf_put_span(b, text);
}

static void widen_range(bloom_builder *builder, span least, span greatest) {
    if (!builder->has_range || compare_as_java(least, buf_span(&builder->least)) < 0) set_text(&builder->least, least);
    if (!builder->has_range || compare_as_java(greatest, buf_span(&builder->greatest)) > 0)
        set_text(&builder->greatest, greatest);
    builder->has_range = true;
}

/* The first eight bytes as a number, which settles nearly every comparison. Reads into the column's slack. */
static inline uint64_t prefix_of(span key) {
    uint64_t word;
    memcpy(&word, key.at, sizeof word);
    if (key.size < sizeof word) word &= (UINT64_C(1) << 8 * key.size) - 1;
    return __builtin_bswap64(word);
}

static inline bool is_before(span a, uint64_t a_prefix, span b, uint64_t b_prefix) {
    bool decided = a_prefix != b_prefix && !((a_prefix | b_prefix) & 0x8080808080808080U);
    return decided ? a_prefix < b_prefix : compare_as_java(a, b) < 0;
}

parka_status bloom_add(bloom_builder *builder, const col_array *record_keys, parka_error *err) {
    if (!record_keys->length) return PARKA_OK;
    uint32_t *hashes = buf_extend(&builder->hashes, record_keys->length * HASHES * sizeof *hashes);
    if (!hashes) return err_memory(err);

    span least = col_bytes_at(record_keys, 0), greatest = least;
    uint64_t least_prefix = prefix_of(least), greatest_prefix = least_prefix;
    for (size_t row = 0; row < record_keys->length; row++) {
        span key = col_bytes_at(record_keys, row);
        uint64_t prefix = prefix_of(key);
        hashes[HASHES * row] = bloom_hash(key, 0);
        hashes[HASHES * row + 1] = bloom_hash(key, hashes[HASHES * row]);
        if (is_before(greatest, greatest_prefix, key, prefix)) {
            greatest = key;
            greatest_prefix = prefix;
        } else if (is_before(key, prefix, least, least_prefix)) {
            least = key;
            least_prefix = prefix;
        }
    }
    widen_range(builder, least, greatest);
    return PARKA_OK;
}

parka_status bloom_join(bloom_builder *builder, bloom_builder *more, parka_error *err) {
    if (!more->has_range) return PARKA_OK;
    if (more->least.failed || more->greatest.failed) return err_memory(err);
    widen_range(builder, buf_span(&more->least), buf_span(&more->greatest));
    TRY(spool_open_tail(&builder->joined, err));
    col_array *tail = &builder->joined.tail;
    buf_clear(&tail->values);
    tail->values = more->hashes;
    more->hashes = (buf){.mem = tail->values.mem};
    TRY(col_commit_rows(tail, tail->values.size / sizeof(int64_t), NULL, err));
    return spool_shelve(&builder->joined, err);
}

static uint64_t count_keys(const bloom_builder *builder) {
    return builder->hashes.size / sizeof(int64_t) + builder->joined.rows;
}

/* How many bits a filter has if it is of our kind, and else 0. */
static uint32_t own_filter_bits(span bytes) {
    uint32_t version, hashes, bits;
    uint8_t hash_kind;
    bool has_head = cur_be32(&bytes, &version) && cur_be32(&bytes, &hashes) && cur_read(&bytes, &hash_kind, 1) &&
                    cur_be32(&bytes, &bits);
    return has_head && version == BLOOM_VERSION && hashes == HASHES && hash_kind == BLOOM_MURMUR_HASH &&
                   bytes.size == ((uint64_t)bits + 7) / 8
               ? bits
               : 0;
}

static void set_bits(const buf *hashes, uint8_t *filter, uint32_t bits) {
    const int32_t *values = (const int32_t *)(const void *)hashes->data;
    uint64_t inverse = UINT64_MAX / bits + 1; /* Gives the remainder by two multiplications. */
    uint32_t places[FETCHED_AHEAD];
    for (size_t left = hashes->size / sizeof *values, count; left; left -= count, values += count) {
        count = MIN(left, FETCHED_AHEAD);
        for (size_t i = 0; i < count; i++) {
            uint32_t size = values[i] < 0 ? 0 - (uint32_t)values[i] : (uint32_t)values[i];
            places[i] = (uint32_t)((unsigned __int128)(inverse * size) * bits >> 64);
            __builtin_prefetch(filter + places[i] / 8, 1);
        }
        for (size_t i = 0; i < count; i++) filter[places[i] / 8] |= (uint8_t)(1U << places[i] % 8);
    }
}

static parka_status print_filter(bloom_builder *builder, buf *filter, uint32_t bits, parka_error *err) {
    TRY(buf_status(filter, err));
    spool_reader reader = {.from = &builder->joined};
    const col_array *run;
    parka_status rc;

    set_bits(&builder->hashes, filter->data + BLOOM_HEAD_BYTES, bits);
    while (!(rc = spool_next(&reader, &run, err)) && run) set_bits(&run->values, filter->data + BLOOM_HEAD_BYTES, bits);
    spool_reader_clear(&reader);
    spool_clear(&builder->joined);
    builder->hashes.size = builder->text.size = 0;
    base64_encode(&builder->text, buf_span(filter));
    set_text(&builder->type, span_of_text("SIMPLE"));
    return rc;
}

parka_status bloom_inherit(bloom_builder *builder, const pq_file *old, uint64_t total_keys, bool *taken,
                           parka_error *err) {
    buf least = {.mem = builder->text.mem}, greatest = least, filter = least;
    bool found[4];
    parka_status rc;
    *taken = false;
    TRY_DONE(pq_file_metadata(old, KEY_FILTER_ENTRY, &builder->text, &found[0], err));
    TRY_DONE(pq_file_metadata(old, KEY_FILTER_TYPE_ENTRY, &builder->type, &found[1], err));
    TRY_DONE(pq_file_metadata(old, KEY_FILTER_LEAST_ENTRY, &least, &found[2], err));
    TRY_DONE(pq_file_metadata(old, KEY_FILTER_GREATEST_ENTRY, &greatest, &found[3], err));
    if (!builder->text.size || !found[1] || !found[2] || !found[3]) goto done;

    /* New keys can be added only to a filter of our own kind that still has room. */
    if (count_keys(builder)) {
        bool plain = span_is(buf_span(&builder->type), "SIMPLE") && base64_decode(&filter, buf_span(&builder->text));
        uint32_t bits = plain ? own_filter_bits(buf_span(&filter)) : 0;
        TRY_DONE(buf_status(&filter, err));
        if (!bits || bits < total_keys * LEAST_BITS_PER_KEY) goto done;
        TRY_DONE(print_filter(builder, &filter, bits, err));
    }
    widen_range(builder, buf_span(&least), buf_span(&greatest));
    *taken = true;
done:
    if (!*taken) builder->text.size = 0;
    buf_clear(&least);
    buf_clear(&greatest);
    buf_clear(&filter);
    return rc;
}

static parka_status make_filter(bloom_builder *builder, parka_error *err) {
    uint64_t wanted = count_keys(builder) * BITS_PER_KEY;
    uint32_t bits = (uint32_t)MIN(MAX(wanted, LEAST_BITS), MOST_BITS);
    buf filter = {.mem = builder->text.mem};
    buf_put_be32(&filter, BLOOM_VERSION);
    buf_put_be32(&filter, HASHES);
    buf_put_byte(&filter, BLOOM_MURMUR_HASH);
    buf_put_be32(&filter, bits);
    buf_fill(&filter, 0, (bits + 7) / 8);
    parka_status rc = print_filter(builder, &filter, bits, err);
    buf_clear(&filter);
    return rc;
}

parka_status bloom_finish(bloom_builder *builder, pq_key_value entries[BLOOM_FOOTER_ENTRIES], size_t *count,
                          parka_error *err) {
    if (!builder->text.size) TRY(make_filter(builder, err));
    entries[0] = (pq_key_value){KEY_FILTER_ENTRY, buf_span(&builder->text)};
    entries[1] = (pq_key_value){KEY_FILTER_TYPE_ENTRY, buf_span(&builder->type)};
    entries[2] = (pq_key_value){KEY_FILTER_LEAST_ENTRY, buf_span(&builder->least)};
    entries[3] = (pq_key_value){KEY_FILTER_GREATEST_ENTRY, buf_span(&builder->greatest)};
    *count = builder->has_range ? 4 : 2;
    return builder->text.failed || builder->type.failed || builder->least.failed || builder->greatest.failed
               ? err_memory(err)
               : PARKA_OK;
}
