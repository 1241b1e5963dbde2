/* libzstd judges every frame, whole and as a stream, which is how Spark reads it. */
#include <zstd.h>

#include "check.h"
#include "format/parquet/encode/zstd_huffman.h"
#include "soak.h"

/* Bytes from an alphabet of `symbols`, spread evenly or each half as common as the one before. */
static void put_bytes(buf *out, size_t size, size_t symbols, uint64_t *seed) {
    uint64_t first = test_random(seed) % 2 ? 0 : test_random(seed), step = test_random(seed) % 2 * 6 + 1;
    uint64_t even_in_8 = test_random(seed) % 9;
    for (size_t i = 0; i < size; i++) {
        uint64_t draw = test_random(seed);
        uint64_t symbol = draw >> 61 < even_in_8 ? draw >> 8 : (uint64_t)__builtin_ctzll(draw | UINT64_C(1) << 60);
        buf_put_byte(out, (uint8_t)(first + symbol % symbols * step));
    }
}

static size_t compress_and_check(pq_zstd_huffman *state, const buf *plain, size_t head_bytes) {
    buf frame = {.mem = test_mem};
    uint8_t *got = mem_alloc(test_mem, plain->size);
    pq_zstd_huffman_compress(state, buf_span(plain), head_bytes, &frame);
    assert_false(frame.failed);
    assert_true(frame.size <= frame.capacity);
    assert_int_equal(ZSTD_decompress(got, plain->size, frame.data, frame.size), plain->size);
    assert_memory_equal(got, plain->data, plain->size);

    ZSTD_DStream *stream = ZSTD_createDStream();
    ZSTD_inBuffer in = {frame.data, 0, 0};
    ZSTD_outBuffer out = {memset(got, 0, plain->size), plain->size, 0};
    for (size_t wanted = 1; wanted;) {
        assert_true(in.size < frame.size);
        in.size = MIN(in.size + 1000, frame.size);
        wanted = ZSTD_decompressStream(stream, &out, &in);
        assert_false(ZSTD_isError(wanted));
    }
    assert_memory_equal(got, plain->data, plain->size);

    size_t size = frame.size;
    ZSTD_freeDStream(stream);
    mem_free(got);
    buf_clear(&frame);
    return size;
}

static void the_library_reads_what_we_compress(void **state) {
    (void)state;
    static const size_t alphabets[] = {1, 2, 3, 17, 64, 129, 200, 256};
    pq_zstd_huffman kept = {0};
    for (uint64_t round = 0; round < soak_count(1500, 100000); round++) {
        uint64_t seed = round;
        buf plain = {.mem = test_mem};
        size_t size = round < 600 ? round + 1 : 1 + test_random(&seed) % (round % 16 ? 9000 : 400000);
        put_bytes(&plain, size, alphabets[test_random(&seed) % COUNT_OF(alphabets)], &seed);
        if (round % 3 == 0) put_bytes(&plain, test_random(&seed) % 300, 256, &seed);
        size_t head_bytes = round % 2 ? test_random(&seed) % (plain.size + 1) : 0;
        assert_true(compress_and_check(&kept, &plain, head_bytes) <= plain.size + 32);
        buf_clear(&plain);
    }
}

static size_t compress_digits(pq_zstd_huffman *state, const char *digits, uint64_t *seed) {
    buf plain = {.mem = test_mem};
    for (size_t i = 0; i < 100; i++) buf_put_byte(&plain, (uint8_t)test_random(seed));
    for (size_t i = 0; i < 40000; i++) buf_put_byte(&plain, (uint8_t)digits[test_random(seed) % strlen(digits)]);
    size_t size = compress_and_check(state, &plain, 100);
    buf_clear(&plain);
    return size;
}

/* The second page has the same bytes as the first, in other shares. The last has other bytes. */
static void a_kept_code_gives_way_when_the_bytes_change(void **state) {
    (void)state;
    pq_zstd_huffman kept = {0};
    uint64_t seed = 1;
    assert_in_range(compress_digits(&kept, "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa0123456789abcdef", &seed),
                    9000, 11500);
    assert_in_range(compress_digits(&kept, "0123456789abcdef", &seed), 20000, 20250);
    assert_in_range(compress_digits(&kept, "0123456789abcdef", &seed), 20000, 20250);
    assert_in_range(compress_digits(&kept, "wxyz", &seed), 10000, 10250);
}

int main(void) {
    const struct CMUnitTest tests[] = {TEST(the_library_reads_what_we_compress),
                                       TEST(a_kept_code_gives_way_when_the_bytes_change)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
