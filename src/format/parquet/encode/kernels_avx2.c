#include <immintrin.h>

#include "format/parquet/encode/kernel_loops.h"

static inline __m256i load(const uint32_t *values) { return _mm256_loadu_si256((const __m256i *)values); }

/* Joins neighbours, so that each 64-bit lane holds two values. Shifts, because PEXT is slow on older AMD cores. */
static inline __m256i join_pairs(const uint32_t *values, unsigned width) {
    __m256i v = load(values);
    __m256i odd = _mm256_sllv_epi64(_mm256_srli_epi64(v, 32), _mm256_set1_epi64x(width));
    return _mm256_or_si256(_mm256_blend_epi32(v, _mm256_setzero_si256(), 0xAA), odd);
}

/* Joins the two lanes of each half, which hold `bits` bits each, into one number. */
static inline __m256i join_lanes(__m256i v, unsigned bits) {
    __m256i high = _mm256_shuffle_epi32(v, 0xEE);
    __m256i low = _mm256_sllv_epi64(high, _mm256_setr_epi64x(bits, 64, bits, 64));
    __m256i carried = _mm256_srlv_epi64(high, _mm256_setr_epi64x(64, 64 - bits, 64, 64 - bits));
    return _mm256_or_si256(_mm256_or_si256(low, carried), _mm256_blend_epi32(v, _mm256_setzero_si256(), 0xCC));
}

/* Four values end on a byte or, for odd widths, in the middle of one; then the second four move up by four bits and
 * take that half byte along. */
static void pack(const uint32_t *values, size_t groups, unsigned width, uint8_t *out) {
    __m128i last_byte = _mm_insert_epi8(_mm_set1_epi8(-1), (int)(width / 2), 0);
    for (size_t g = 0; g < groups; g++, out += width) {
        __m256i fours = join_lanes(join_pairs(values + g * 8, width), 2 * width);
        __m128i first = _mm256_castsi256_si128(fours);
        __m128i second = _mm256_extracti128_si256(fours, 1);
        if (width % 2) {
            second = _mm_or_si128(_mm_slli_epi64(second, 4), _mm_srli_epi64(_mm_slli_si128(second, 8), 60));
            second = _mm_or_si128(second, _mm_shuffle_epi8(first, last_byte));
        }
        _mm_storeu_si128((__m128i *)out, first);
        _mm_storeu_si128((__m128i *)(out + width / 2), second);
    }
}

static size_t find_run(const uint32_t *values, size_t count, size_t least) {
    for (size_t i = 0; i + least <= count; i += 8) {
        __m256i first = _mm256_set1_epi32((int)values[i]);
        __m256i differ = _mm256_setzero_si256();
        for (size_t k = 0; k < least; k += 8) {
            differ = _mm256_or_si256(differ, _mm256_xor_si256(first, load(values + i + k)));
        }
        if (_mm256_testz_si256(differ, differ)) return i;
    }
    return count;
}

static size_t run_length(const uint32_t *values, size_t count) {
    __m256i first = _mm256_set1_epi32((int)values[0]);
    size_t i = 0;
    for (; i + 16 <= count; i += 16) {
        uint64_t low = (uint32_t)_mm256_movemask_epi8(_mm256_cmpeq_epi32(first, load(values + i)));
        uint64_t high = (uint32_t)_mm256_movemask_epi8(_mm256_cmpeq_epi32(first, load(values + i + 8)));
        uint64_t differ = ~(low | high << 32);
        if (differ) return i + _tzcnt_u64(differ) / 4;
    }
    while (i < count && values[i] == values[0]) i++;
    return i;
}

const pq_encode_kernels pq_encode_avx2 = {pack, find_run, run_length, range32, range64, steps32, steps64};
