/* Each variant of the decoder's kernels against a naive model, at every width, tail and alignment.
 * Buffers are of their exact sizes, so that the sanitizer sees a kernel pass its slack. */
#include "check.h"
#include "column/decimal.h"
#include "format/parquet/decode/kernels.h"
#include "util/vec.h"

#define MAX_COUNT 41

static const pq_decode_kernels *kernels;
static uint64_t seed = 1;

static void *random_block(size_t size) {
    uint8_t *bytes = mem_alloc(test_mem, size);
    for (size_t i = 0; i < size + MEM_SLACK; i++) bytes[i] = (uint8_t)test_random(&seed);
    return bytes;
}

static uint8_t *random_marks(size_t count) {
    uint8_t *marks = random_block(count);
    for (size_t i = 0; i < count; i++) marks[i] &= 1;
    return marks;
}

static uint64_t value_by_bits(pq_packed in, size_t index) {
    uint64_t value = 0;
    for (size_t i = 0, bit = (in.first + index) * in.width; i < in.width; i++, bit++) {
        value |= (uint64_t)(in.bytes[bit / 8] >> bit % 8 & 1) << i;
    }
    return value;
}

static void check_packed(pq_packed in, size_t count) {
    uint32_t *plain = random_block(count * 4);
    uint32_t *narrow = random_block(count * 4);
    uint64_t *wide = random_block(count * 8);
    uint64_t least = test_random(&seed);
    uint64_t sum = test_random(&seed);
    uint32_t most = 0;
    kernels->sum64(in, count, least, sum, wide);
    if (in.width <= 32) kernels->unpack(in, count, plain);
    if (in.width <= 32) kernels->sum32(in, count, (uint32_t)least, (uint32_t)sum, narrow);
    for (size_t i = 0; i < count; i++) {
        sum += least + value_by_bits(in, i);
        most = MAX(most, plain[i]);
        assert_true(wide[i] == sum);
        assert_true(in.width > 32 || (plain[i] == value_by_bits(in, i) && narrow[i] == (uint32_t)sum));
    }
    assert_int_equal(kernels->greatest(plain, count), most);
    mem_free(plain);
    mem_free(narrow);
    mem_free(wide);
}

static void packed_values_unpack_and_sum(void **state) {
    (void)state;
    for (unsigned width = 0; width <= 64; width++) {
        for (size_t first = 0; first < 10; first++) {
            for (size_t count = 0; count < MAX_COUNT; count++) {
                size_t size = ((first + count) * width + 7) / 8;
                uint8_t *bytes = random_block(size);
                if (first == 9) memset(bytes, 0xFF, size); /* The greatest sums. */
                check_packed((pq_packed){bytes, first, width}, count);
                mem_free(bytes);
            }
        }
    }
}

static void check_compact(const uint8_t *in, size_t width, size_t count) {
    uint8_t *keep = random_marks(count);
    uint8_t *out = random_block(count * width);
    size_t got = kernels->compact(in, width, keep, count, out);
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        if (keep[i]) assert_memory_equal(out + kept++ * width, in + i * width, width);
    }
    assert_int_equal(got, kept);
    mem_free(keep);
    mem_free(out);
}

static void check_widen(const uint8_t *in, size_t width, size_t count) {
    col_decimal *out = random_block(count * sizeof *out);
    kernels->widen_decimals(in, width, count, (uint8_t *)out);
    for (size_t i = 0; i < count; i++) {
        col_decimal expected;
        assert_true(decimal_from_bytes((span){in + i * width, width}, &expected) && out[i] == expected);
    }
    mem_free(out);
}

static void fixed_widths_compact_and_widen(void **state) {
    (void)state;
    for (size_t width = 1; width <= 20; width++) {
        for (size_t count = 0; count < 2 * MAX_COUNT; count++) {
            uint8_t *in = random_block(count * width);
            check_compact(in, width, count);
            if (width <= sizeof(col_decimal)) check_widen(in, width, count);
            mem_free(in);
        }
    }
}

static void check_join(size_t count, size_t longest, const uint8_t *keep) {
    uint32_t prefixes[MAX_COUNT];
    uint32_t suffixes[MAX_COUNT];
    uint32_t ends[MAX_COUNT + 1];
    uint8_t *stored = random_block((count + 1) * PQ_SHORT_STRING);
    uint8_t *previous = random_block(PQ_SHORT_STRING);
    uint8_t value[PQ_SHORT_STRING];
    buf expected = {.mem = test_mem};
    VEC(uint32_t) expected_ends = {.mem = test_mem};
    size_t size = longest;
    memcpy(value, previous, sizeof value);
    for (size_t i = 0, at = PQ_SHORT_STRING; i < count; at += suffixes[i++]) {
        prefixes[i] = (uint32_t)(test_random(&seed) % (size + 1));
        suffixes[i] = (uint32_t)(test_random(&seed) % (longest - prefixes[i] + 1));
        size = prefixes[i] + suffixes[i];
        memcpy(value + prefixes[i], stored + at, suffixes[i]);
        if (keep && !keep[i]) continue;
        buf_put(&expected, value, size);
        VEC_PUSH(&expected_ends, (uint32_t)expected.size);
    }
    pq_string_sink sink = {random_block(expected.size), 0, ends};
    kernels->join_prefixed((pq_prefixed){prefixes, suffixes, stored + PQ_SHORT_STRING, previous, longest}, keep, count,
                           &sink);
    assert_int_equal(sink.size, expected.size);
    assert_int_equal(sink.ends - ends, expected_ends.count);
    assert_memory_equal(sink.bytes, expected.data, expected.size);
    assert_memory_equal(ends, expected_ends.at, expected_ends.count * sizeof *ends);
    assert_memory_equal(previous, value, size);
    mem_free(stored);
    mem_free(previous);
    mem_free(sink.bytes);
    buf_clear(&expected);
    VEC_CLEAR(&expected_ends);
}

static void prefixed_strings_join(void **state) {
    (void)state;
    for (size_t longest = 0; longest <= PQ_SHORT_STRING; longest++) {
        for (size_t count = 0; count < MAX_COUNT; count++) {
            uint8_t *keep = random_marks(count);
            check_join(count, longest, keep);
            check_join(count, longest, NULL);
            mem_free(keep);
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(packed_values_unpack_and_sum),
        TEST(fixed_widths_compact_and_widen),
        TEST(prefixed_strings_join),
    };
    kernels = &pq_decode_scalar;
    int failures = cmocka_run_group_tests_name("scalar", tests, NULL, NULL);
    kernels = pq_decode_pick();
    return failures + cmocka_run_group_tests_name("this machine's", tests, NULL, NULL);
}
