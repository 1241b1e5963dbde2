#include "format/parquet/decode/kernels.h"

#include <immintrin.h>

static inline __m256i load(const void *at) { return _mm256_loadu_si256(at); }
static inline void store(void *at, __m256i value) { _mm256_storeu_si256(at, value); }

/* Eight values take `width` whole bytes, so every eight lie alike in the 32 bytes from their first. */
typedef struct {
    const uint8_t *at;
    size_t stride;
    __m256i low_word, high_word, low_shift, high_shift, mask;
} unpacker;

static inline unpacker unpacker_start(pq_packed in) {
    size_t first_bit = in.first * in.width;
    __m256i bits = _mm256_mullo_epi16(_mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7), _mm256_set1_epi32((int)in.width));
    bits = _mm256_add_epi32(bits, _mm256_set1_epi32((int)(first_bit % 8)));
    unpacker u = {.at = in.bytes + first_bit / 8, .stride = in.width};
    u.low_word = _mm256_srli_epi32(bits, 5);
    u.high_word = _mm256_add_epi32(u.low_word, _mm256_set1_epi32(1));
    u.low_shift = _mm256_and_si256(bits, _mm256_set1_epi32(31));
    u.high_shift = _mm256_sub_epi32(_mm256_set1_epi32(32), u.low_shift);
    u.mask = _mm256_set1_epi32((int)_bzhi_u32(UINT32_MAX, in.width));
    return u;
}

static inline __m256i unpack_eight(unpacker *u) {
    __m256i words = load(u->at);
    __m256i low = _mm256_srlv_epi32(_mm256_permutevar8x32_epi32(words, u->low_word), u->low_shift);
    __m256i high = _mm256_sllv_epi32(_mm256_permutevar8x32_epi32(words, u->high_word), u->high_shift);
    u->at += u->stride;
    return _mm256_and_si256(_mm256_or_si256(low, high), u->mask);
}

static void unpack(pq_packed in, size_t count, uint32_t *out) {
    unpacker u = unpacker_start(in);
    for (size_t i = 0; i < count; i += 8) store(out + i, unpack_eight(&u));
}

static inline __m256i running_sums32(__m256i x) {
    x = _mm256_add_epi32(x, _mm256_slli_si256(x, 4));
    x = _mm256_add_epi32(x, _mm256_slli_si256(x, 8));
    __m256i totals = _mm256_shuffle_epi32(x, 0xFF);
    return _mm256_add_epi32(x, _mm256_permute2x128_si256(totals, totals, 0x08));
}

static void sum32(pq_packed in, size_t count, uint32_t least, uint32_t last, uint32_t *out) {
    unpacker u = unpacker_start(in);
    __m256i base = _mm256_set1_epi32((int)last);
    for (size_t i = 0; i < count; i += 8) {
        __m256i sums = running_sums32(_mm256_add_epi32(unpack_eight(&u), _mm256_set1_epi32((int)least)));
        store(out + i, _mm256_add_epi32(base, sums));
        base = _mm256_add_epi32(base, _mm256_permutevar8x32_epi32(sums, _mm256_set1_epi32(7)));
    }
}

static void sum64(pq_packed in, size_t count, uint64_t least, uint64_t last, uint64_t *out) {
    if (in.width > 29) { /* The sum of eight would not fit in 32 bits. */
        pq_decode_scalar.sum64(in, count, least, last, out);
        return;
    }
    unpacker u = unpacker_start(in);
    __m256i four_steps = _mm256_set1_epi64x((int64_t)(4 * least));
    __m256i steps =
        _mm256_setr_epi64x((int64_t)least, (int64_t)(2 * least), (int64_t)(3 * least), (int64_t)(4 * least));
    __m256i base = _mm256_add_epi64(_mm256_set1_epi64x((int64_t)last), steps);
    for (size_t i = 0; i < count; i += 8) {
        __m256i sums = running_sums32(unpack_eight(&u));
        __m256i high = _mm256_add_epi64(_mm256_cvtepu32_epi64(_mm256_extracti128_si256(sums, 1)), four_steps);
        store(out + i, _mm256_add_epi64(base, _mm256_cvtepu32_epi64(_mm256_castsi256_si128(sums))));
        store(out + i + 4, _mm256_add_epi64(base, high));
        base = _mm256_add_epi64(base, _mm256_add_epi64(_mm256_permute4x64_epi64(high, 0xFF), four_steps));
    }
}

static uint32_t greatest(const uint32_t *values, size_t count) {
    uint32_t lanes[9];
    __m256i most = _mm256_setzero_si256();
    size_t i = 0;
    for (; i + 8 <= count; i += 8) most = _mm256_max_epu32(most, load(values + i));
    store(lanes, most);
    lanes[8] = pq_decode_scalar.greatest(values + i, count - i);
    return pq_decode_scalar.greatest(lanes, COUNT_OF(lanes));
}

/* For each four marks, the numbers of those that are set, a byte each. */
static const uint32_t marked_places[16] = {0,    0,      0x01,   0x0100,   0x02,   0x0200,   0x0201,   0x020100,
                                           0x03, 0x0300, 0x0301, 0x030100, 0x0302, 0x030200, 0x030201, 0x03020100};

/* Moves the marked ones of four values of 8 bytes to the front. */
static inline __m256i choose_wide(const uint8_t *in, unsigned marks) {
    __m128i places = _mm_cvtsi32_si128((int)(marked_places[marks] * 2));
    __m128i halves = _mm_add_epi8(_mm_unpacklo_epi8(places, places), _mm_set1_epi16(0x0100));
    return _mm256_permutevar8x32_epi32(load(in), _mm256_cvtepu8_epi32(halves));
}

/* Takes eight values at a time. Inlined for each constant width: 1, 4 or 8. */
static inline size_t compact_width(const uint8_t *in, size_t width, const uint8_t *keep, size_t count, uint8_t *out) {
    size_t kept = 0;
    size_t i = 0;
    for (; i + 8 <= count; i += 8, in += 8 * width) {
        unsigned marks = (unsigned)_mm_movemask_epi8(_mm_slli_epi16(_mm_loadl_epi64((const void *)(keep + i)), 7));
        size_t in_first_half = (size_t)__builtin_popcount(marks & 15);
        uint64_t later_places = (uint64_t)(marked_places[marks >> 4] + 0x04040404) << 8 * in_first_half;
        __m128i places = _mm_cvtsi64_si128((int64_t)(marked_places[marks & 15] | later_places));
        uint8_t *into = out + kept * width;
        if (width == 1) {
            _mm_storel_epi64((void *)into, _mm_shuffle_epi8(_mm_loadl_epi64((const void *)in), places));
        } else if (width == 4) {
            store(into, _mm256_permutevar8x32_epi32(load(in), _mm256_cvtepu8_epi32(places)));
        } else {
            store(into, choose_wide(in, marks & 15));
            store(into + in_first_half * 8, choose_wide(in + 32, marks >> 4));
        }
        kept += (size_t)__builtin_popcount(marks);
    }
    return kept + pq_decode_scalar.compact(in, width, keep + i, count - i, out + kept * width);
}

/* Values of 2 to 8 bytes, eight to a move, which starts again after each one that is dropped. */
static size_t compact_runs(const uint8_t *in, size_t width, const uint8_t *keep, size_t count, uint8_t *out) {
    size_t kept = 0;
    size_t i = 0;
    for (; i + 32 <= count; i += 32) {
        uint64_t marks = (uint32_t)_mm256_movemask_epi8(_mm256_slli_epi16(load(keep + i), 7));
        while (marks) {
            unsigned first = (unsigned)__builtin_ctzll(marks),
                     run = MIN((unsigned)__builtin_ctzll(~(marks >> first)), 8);
            memcpy(out + kept * width, in + (i + first) * width, 64);
            kept += run;
            marks &= UINT64_MAX << (first + run);
        }
    }
    return kept + pq_decode_scalar.compact(in + i * width, width, keep + i, count - i, out + kept * width);
}

static size_t compact(const uint8_t *in, size_t width, const uint8_t *keep, size_t count, uint8_t *out) {
    if (width == 1) return compact_width(in, 1, keep, count, out);
    if (width == 4) return compact_width(in, 4, keep, count, out);
    if (width == 8) return compact_width(in, 8, keep, count, out);
    return width < 8 ? compact_runs(in, width, keep, count, out)
                     : pq_decode_scalar.compact(in, width, keep, count, out);
}

static void widen_decimals(const uint8_t *in, size_t width, size_t count, uint8_t *out) {
    __m256i places = _mm256_broadcastsi128_si256(_mm_setr_epi8(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15));
    __m256i reverse = _mm256_sub_epi8(_mm256_set1_epi8((char)(width - 1)), places); /* Negative past the value. */
    __m256i zero = _mm256_setzero_si256();
    __m256i first_byte = _mm256_cmpgt_epi8(reverse, _mm256_set1_epi8(-1)); /* Picks it past the value, else nothing. */
    for (size_t i = 0; i < count; i += 2, in += 2 * width) {
        __m256i stored = _mm256_loadu2_m128i((const void *)(in + width), (const void *)in);
        __m256i signs = _mm256_shuffle_epi8(_mm256_cmpgt_epi8(zero, stored), first_byte);
        store(out + i * 16, _mm256_or_si256(_mm256_shuffle_epi8(stored, reverse), signs));
    }
}

/* The string stays in registers: reading back one just stored in two parts would stall on every value.
 * Inlined for each constant `move`, which no string is longer than: 16, 32 or 64. */
static inline __attribute__((always_inline)) void join_moving(pq_prefixed in, size_t move, const uint8_t *keep,
                                                              size_t count, pq_string_sink *out) {
    const __m256i low_places =
        _mm256_setr_epi64x(0x0706050403020100, 0x0F0E0D0C0B0A0908, 0x1716151413121110, 0x1F1E1D1C1B1A1918);
    const __m256i high_places = _mm256_add_epi8(low_places, _mm256_set1_epi8(32));
    __m256i low = load(in.previous);
    __m256i high = load(in.previous + 32);
    pq_string_sink sink = *out;
    for (size_t i = 0; i < count; i++) {
        size_t prefix = in.prefix_sizes[i];
        size_t suffix = in.suffix_sizes[i];
        size_t kept = keep ? keep[i] : 1;
        __m256i shared = _mm256_set1_epi8((char)prefix);
        low = _mm256_blendv_epi8(load(in.suffixes - prefix), low, _mm256_cmpgt_epi8(shared, low_places));
        high = _mm256_blendv_epi8(load(in.suffixes - prefix + 32), high, _mm256_cmpgt_epi8(shared, high_places));
        in.suffixes += suffix;
        if (move == 16) _mm_storeu_si128((void *)(sink.bytes + sink.size), _mm256_castsi256_si128(low));
        else store(sink.bytes + sink.size, low);
        if (move == 64) store(sink.bytes + sink.size + 32, high);
        sink.size += (prefix + suffix) & (0 - kept);
        *sink.ends = (uint32_t)sink.size;
        sink.ends += kept;
    }
    store(in.previous, low);
    if (move == 64) store(in.previous + 32, high);
    *out = sink;
}

static void join_prefixed(pq_prefixed in, const uint8_t *keep, size_t count, pq_string_sink *out) {
    if (in.longest <= 16 && !keep) join_moving(in, 16, NULL, count, out);
    else if (in.longest <= 16) join_moving(in, 16, keep, count, out);
    else if (in.longest <= 32) join_moving(in, 32, keep, count, out);
    else join_moving(in, 64, keep, count, out);
}

const pq_decode_kernels pq_decode_avx2 = {unpack, sum32, sum64, greatest, compact, widen_decimals, join_prefixed};
