/* Our decoder must agree with Google's, and Google's must read what we splice from any stream that both accept. */
#include <snappy-c.h>

#include "format/parquet/decode/snappy.h"
#include "format/parquet/encode/snappy.h"
#include "tables.h"

#define MOST_PLAIN_BYTES ((size_t)1 << 20)

static bool library_expands(span packed, size_t size, buf *out) {
    out->size = 0;
    char *into = buf_extend(out, size);
    return into && snappy_uncompress((const char *)packed.at, packed.size, into, &size) == SNAPPY_OK &&
           size == out->size;
}

static void check_splice(span packed, span plain, uint64_t seed) {
    buf edited = {.mem = test_mem}, spliced = edited, back = edited;
    size_t at = test_random(&seed) % (plain.size + 1), cut = MIN(seed % 16, plain.size - at),
           tail = plain.size - at - cut;
    buf_put(&edited, plain.at, at);
    buf_fill(&edited, '#', test_random(&seed) % 300);
    buf_put(&edited, plain.at + at + cut, tail);
    const pq_kept_range kept[] = {{plain.size, edited.size, at}, {tail, tail, tail}};
    pq_snappy_splice(buf_span(&edited), &(pq_old_version){packed, plain, kept, COUNT_OF(kept)}, &spliced);
    assert_true(library_expands(buf_span(&spliced), edited.size, &back));
    check_bytes(buf_span(&back), buf_span(&edited));
    buf_clear(&edited);
    buf_clear(&spliced);
    buf_clear(&back);
}

static bool run(span input) {
    uint64_t seed = fuzz_take_byte(&input);
    size_t size;
    if (snappy_uncompressed_length((const char *)input.at, input.size, &size) || size > MOST_PLAIN_BYTES) return false;
    buf packed = {.mem = test_mem}, ours = packed, theirs = packed;
    buf_put_span(&packed, input);
    bool sound = pq_snappy_expand(buf_span(&packed), buf_extend(&ours, size), size);
    if (sound) {
        assert_true(library_expands(input, size, &theirs));
        assert_true(span_equal(buf_span(&ours), buf_span(&theirs)));
        check_splice(buf_span(&packed), buf_span(&ours), seed);
    }
    buf_clear(&packed);
    buf_clear(&ours);
    buf_clear(&theirs);
    return sound;
}

static void add_packed(fuzz_seeds *seeds, const char *key, span bytes) {
    buf packed = {.mem = test_mem};
    bytes.size = MIN(bytes.size, 8192);
    pq_snappy_compress(bytes, &packed);
    fuzz_add(seeds, FUZZ_HEAD(1), buf_span(&packed));
    size_t size = snappy_max_compressed_length(bytes.size);
    packed.size = 0;
    assert_int_equal(snappy_compress((const char *)bytes.at, bytes.size, buf_extend(&packed, size), &size), SNAPPY_OK);
    fuzz_add(seeds, FUZZ_HEAD((uint8_t)strlen(key)), (span){packed.data, size});
    buf_clear(&packed);
}

static void seed(fuzz_seeds *out) { fuzz_each_file(".log.", 1, add_packed, out); }

const fuzz_target fuzz_snappy = {"snappy", run, seed, 2000};
