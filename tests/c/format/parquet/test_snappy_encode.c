/* libsnappy judges every stream, and also makes some of those that are spliced. */
#include <snappy-c.h>

#include "check.h"
#include "format/parquet/encode/snappy.h"
#include "soak.h"
#include "util/vec.h"

/* Words from a small vocabulary, with noise and long runs among them in a share that `seed` decides. */
static void put_text(buf *out, size_t size, uint64_t *seed) {
    static const uint64_t odds[] = {1, 2, 30, 100000};
    uint64_t noise = odds[test_random(seed) % COUNT_OF(odds)];
    uint64_t runs = odds[1 + test_random(seed) % 3];
    size_t end = out->size + size;
    assert_true(buf_reserve(out, size));
    while (out->size < end) {
        uint64_t word = test_random(seed) % 200;
        if (test_random(seed) % noise == 0) buf_put_le64(out, test_random(seed));
        else if (test_random(seed) % runs == 0) buf_fill(out, (uint8_t)word, test_random(seed) % 300);
        else buf_put(out, (uint64_t[]){test_random(&word), test_random(&word)}, 3 + word % 12);
    }
    out->size = end;
}

static void assert_expands_to(const buf *compressed, const buf *wanted) {
    size_t size = wanted->size;
    char *got = mem_alloc(test_mem, size);
    assert_false(compressed->failed);
    assert_true(compressed->size <= compressed->capacity);
    assert_int_equal(snappy_uncompress((const char *)compressed->data, compressed->size, got, &size), SNAPPY_OK);
    assert_int_equal(size, wanted->size);
    assert_memory_equal(got, wanted->data, size);
    mem_free(got);
}

static buf compressed(const buf *plain, bool by_library) {
    buf out = {.mem = test_mem};
    if (!by_library) {
        pq_snappy_compress(buf_span(plain), &out);
        return out;
    }
    buf_extend(&out, snappy_max_compressed_length(plain->size));
    assert_int_equal(snappy_compress((const char *)plain->data, plain->size, (char *)out.data, &out.size), SNAPPY_OK);
    return out;
}

static void the_library_reads_what_we_compress(void **state) {
    (void)state;
    size_t ours = 0;
    size_t theirs = 0;
    for (uint64_t round = 0; round < soak_count(600, 20000); round++) {
        uint64_t seed = round;
        buf plain = {.mem = test_mem};
        put_text(&plain, round < 300 ? round : test_random(&seed) % (round % 8 ? 9000 : 300000), &seed);
        buf streams[] = {compressed(&plain, false), compressed(&plain, true)};
        assert_expands_to(&streams[0], &plain);
        ours += streams[0].size;
        theirs += streams[1].size;
        buf_clear(&streams[0]);
        buf_clear(&streams[1]);
        buf_clear(&plain);
    }
    assert_true(ours < theirs + theirs / 10);
}

/* Replaces a few bytes about every `gap`, splices, and leaves the new version in `plain` and `stream`. */
static void edit(buf *plain, buf *stream, size_t gap, bool with_lies, uint64_t *seed) {
    buf edited = {.mem = test_mem};
    VEC(pq_kept_range) ranges = {.mem = test_mem};
    buf spliced = {.mem = test_mem};
    put_text(&edited, test_random(seed) % 8, seed);
    for (size_t at = test_random(seed) % 8; at < plain->size; at += test_random(seed) % 80) {
        size_t size = test_random(seed) % (2 * gap);
        pq_kept_range range = {plain->size - at, edited.size, MIN(size, plain->size - at)};
        VEC_PUSH(&ranges, range);
        buf_put(&edited, plain->data + at, range.size);
        put_text(&edited, test_random(seed) % 80, seed);
        at += range.size;
    }
    pq_old_version old = {buf_span(stream), buf_span(plain), ranges.at, ranges.count};
    for (size_t i = 0; i < old.num_kept; i++) {
        pq_kept_range *range = &ranges.at[i];
        range->new_from_end = edited.size - range->new_from_end;
        size_t *parts[] = {&range->old_from_end, &range->new_from_end, &range->size};
        if (with_lies && i % 2) *parts[i % 3] += test_random(seed) % 2000 - 1000;
    }
    pq_snappy_splice(buf_span(&edited), &old, &spliced);
    assert_expands_to(&spliced, &edited);
    buf_clear(plain);
    buf_clear(stream);
    VEC_CLEAR(&ranges);
    *plain = edited;
    *stream = spliced;
}

static void splices_are_right_whatever_the_hints(void **state) {
    (void)state;
    for (uint64_t round = 0; round < soak_count(300, 20000); round++) {
        uint64_t seed = round;
        buf plain = {.mem = test_mem};
        put_text(&plain, test_random(&seed) % (round % 5 ? 20000 : 200000), &seed);
        buf stream = compressed(&plain, round % 2);
        for (size_t step = 0; step < 4; step++) {
            edit(&plain, &stream, (size_t)10 << test_random(&seed) % 12, round % 3 == 0, &seed);
        }
        buf_clear(&plain);
        buf_clear(&stream);
    }
}

static void an_unchanged_page_keeps_the_elements_that_it_had(void **state) {
    (void)state;
    /* "abcd", then copies that our own search is too picky to find: one of each kind, the last with a long distance. */
    static const uint8_t elements[] = {16, 3 << 2, 'a', 'b', 'c', 'd', 1, 4, 3 << 2 | 2, 8, 0, 3 << 2 | 3, 12, 0, 0, 0};
    static const uint8_t wanted[] = {16, 3 << 2, 'a', 'b', 'c', 'd', 1, 4, 1, 8, 1, 12};
    buf plain = {.mem = test_mem};
    buf stream = plain;
    buf spliced = plain;
    buf_put_text(&plain, "abcdabcdabcdabcd");
    buf_put(&stream, elements, sizeof elements);
    assert_expands_to(&stream, &plain);
    pq_old_version old = {buf_span(&stream), buf_span(&plain), &(pq_kept_range){16, 16, 16}, 1};
    pq_snappy_splice(buf_span(&plain), &old, &spliced);
    assert_true(span_equal(buf_span(&spliced), (span){wanted, sizeof wanted}));
    buf_clear(&plain);
    buf_clear(&stream);
    buf_clear(&spliced);
}

static void many_splices_do_not_wear_the_compression_down(void **state) {
    (void)state;
    for (uint64_t round = 0; round < 6; round++) {
        uint64_t seed = round;
        buf plain = {.mem = test_mem};
        put_text(&plain, 60000, &seed);
        buf stream = compressed(&plain, false);
        for (size_t step = 0; step < 100; step++) edit(&plain, &stream, 4000, false, &seed);
        buf fresh = compressed(&plain, false);
        assert_true(stream.size < fresh.size + fresh.size / 8);
        buf_clear(&fresh);
        buf_clear(&plain);
        buf_clear(&stream);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(the_library_reads_what_we_compress),
        TEST(splices_are_right_whatever_the_hints),
        TEST(an_unchanged_page_keeps_the_elements_that_it_had),
        TEST(many_splices_do_not_wear_the_compression_down),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
