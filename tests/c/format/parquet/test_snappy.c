/* Our Snappy decompressor, with libsnappy as the judge. */
#include <snappy-c.h>

#include "check.h"
#include "format/parquet/decode/snappy.h"
#include "soak.h"
#include "util/buf.h"

static uint64_t seed = 1;

static size_t below(size_t limit) { return test_random(&seed) % limit; }

/* Gives whether the block is sound. The buffers are of their exact sizes, for the sanitizer. */
static bool agrees_with_libsnappy(span block, size_t size) {
    uint8_t *in = mem_alloc(test_mem, block.size);
    uint8_t *ours = mem_alloc(test_mem, size);
    char *theirs = mem_alloc(test_mem, size);
    size_t made = size;
    if (block.at) memcpy(in, block.at, block.size);
    bool sound = snappy_uncompress((const char *)in, block.size, theirs, &made) == SNAPPY_OK && made == size;
    assert_int_equal(pq_snappy_expand((span){in, block.size}, ours, size), sound);
    assert_true(!sound || !memcmp(ours, theirs, size));
    mem_free(in);
    mem_free(ours);
    mem_free(theirs);
    return sound;
}

static void put_number(buf *out, size_t value, size_t bytes) { buf_put(out, &value, bytes); }

static size_t put_literal(buf *out, size_t longest) {
    size_t size = 1 + below(below(50) ? longest : 1500);
    size_t size_bytes = size > 60 || !below(20) ? 2 + below(3) : 0;
    if (size_bytes && size <= 256 && below(2)) size_bytes = 1;
    put_number(out, (size_bytes ? 59 + size_bytes : size - 1) << 2, 1);
    put_number(out, size - 1, size_bytes);
    for (size_t i = 0; i < size; i++) put_number(out, below(256), 1);
    return size;
}

static size_t put_copy(buf *out, size_t longest, size_t made) {
    size_t size = 1 + below(longest);
    size_t reach = below(4) ? made : MIN(made, 40);
    size_t distance = 1 + below(reach);
    if (size >= 4 && size < 12 && distance < 2048 && below(2)) {
        put_number(out, 1 | (size - 4) << 2 | distance >> 8 << 5, 1);
        put_number(out, distance, 1);
    } else {
        bool far = distance > UINT16_MAX || !below(20);
        put_number(out, (far ? 3 : 2) | (size - 1) << 2, 1);
        put_number(out, distance, far ? 4 : 2);
    }
    return size;
}

/* Uses every form of element, also those that libsnappy's compressor never writes. */
static size_t make_block(buf *out) {
    buf body = {.mem = test_mem};
    size_t longest = (size_t)8 << below(4);
    size_t literals_in_8 = 1 + below(4);
    size_t made = 0;
    for (size_t left = below(below(30) ? 700 : 9000); left; left--) {
        made += !made || below(8) < literals_in_8 ? put_literal(&body, MIN(longest, 5 + made % 60))
                                                  : put_copy(&body, longest, made);
    }
    out->size = 0;
    buf_put_varint(out, made);
    if (body.data) buf_put_span(out, buf_span(&body));
    buf_clear(&body);
    return made;
}

static void sound_and_damaged_blocks_fare_as_in_libsnappy(void **state) {
    (void)state;
    buf block = {.mem = test_mem};
    unsigned refused = 0;
    for (unsigned round = 0; round < soak_count(1500, 100000); round++) {
        size_t size = make_block(&block);
        assert_true(agrees_with_libsnappy(buf_span(&block), size));
        assert_false(agrees_with_libsnappy(buf_span(&block), size + 1));
        assert_false(agrees_with_libsnappy((span){block.data, below(block.size)}, size));
        for (int i = 0; i < 3; i++) {
            block.data[below(block.size)] ^= (uint8_t)(1U << below(8));
            refused += !agrees_with_libsnappy(buf_span(&block), size);
        }
    }
    assert_true(refused > 100);
    buf_clear(&block);
}

static void patterns_of_every_period_come_back(void **state) {
    (void)state;
    char text[20000];
    char block[2 * sizeof text];
    for (size_t period = 1; period < 80; period++) {
        size_t stored = sizeof block;
        for (size_t i = 0; i < sizeof text; i++) text[i] = (char)(i < period ? (char)below(256) : text[i - period]);
        assert_int_equal(snappy_compress(text, sizeof text - period, block, &stored), SNAPPY_OK);
        assert_true(agrees_with_libsnappy((span){(const uint8_t *)block, stored}, sizeof text - period));
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(sound_and_damaged_blocks_fare_as_in_libsnappy),
        TEST(patterns_of_every_period_come_back),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
