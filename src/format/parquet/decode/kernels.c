#include "format/parquet/decode/kernels.h"

#include "util/cpu.h"

static inline uint64_t load64(const uint8_t *at) {
    uint64_t word;
    memcpy(&word, at, sizeof word);
    return word;
}

static inline uint64_t packed_at(pq_packed in, size_t index) {
    size_t bit = (in.first + index) * in.width;
    uint64_t word = load64(in.bytes + bit / 8) >> bit % 8;
    if (in.width > 56) word |= (uint64_t)in.bytes[bit / 8 + 8] << 1 << (63 - bit % 8);
    return in.width < 64 ? word & ((UINT64_C(1) << in.width) - 1) : word;
}

static void unpack(pq_packed in, size_t count, uint32_t *out) {
    for (size_t i = 0; i < count; i++) out[i] = (uint32_t)packed_at(in, i);
}

static void sum32(pq_packed in, size_t count, uint32_t least, uint32_t last, uint32_t *out) {
    for (size_t i = 0; i < count; i++) out[i] = last += least + (uint32_t)packed_at(in, i);
}

static void sum64(pq_packed in, size_t count, uint64_t least, uint64_t last, uint64_t *out) {
    for (size_t i = 0; i < count; i++) out[i] = last += least + packed_at(in, i);
}

static uint32_t greatest(const uint32_t *values, size_t count) {
    uint32_t most = 0;
    for (size_t i = 0; i < count; i++) most = MAX(most, values[i]);
    return most;
}

/* Inlined for each constant width. A value that is not kept is overwritten by the next. */
static inline size_t compact_width(const uint8_t *in, size_t width, const uint8_t *keep, size_t count, uint8_t *out) {
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        memcpy(out + kept * width, in + i * width, width);
        kept += keep[i];
    }
    return kept;
}

static size_t compact(const uint8_t *in, size_t width, const uint8_t *keep, size_t count, uint8_t *out) {
    if (width == 1) return compact_width(in, 1, keep, count, out);
    if (width == 4) return compact_width(in, 4, keep, count, out);
    if (width == 8) return compact_width(in, 8, keep, count, out);
    if (width > 16) return compact_width(in, width, keep, count, out);
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        memcpy(out + kept * width, in + i * width, 16);
        kept += keep[i];
    }
    return kept;
}

static void widen_decimals(const uint8_t *in, size_t width, size_t count, uint8_t *out) {
    size_t high_bytes = width > 8 ? width - 8 : width;
    for (size_t i = 0; i < count; i++, in += width) {
        int64_t high = (int64_t)__builtin_bswap64(load64(in)) >> (64 - 8 * high_bytes);
        int64_t halves[2] = {high, high >> 63};
        if (width > 8) {
            halves[0] = (int64_t)__builtin_bswap64(load64(in + high_bytes));
            halves[1] = high;
        }
        memcpy(out + i * sizeof halves, halves, sizeof halves);
    }
}

static void join_prefixed(pq_prefixed in, const uint8_t *keep, size_t count, pq_string_sink *out) {
    for (size_t i = 0; i < count; i++) {
        memcpy(in.previous + in.prefix_sizes[i], in.suffixes, in.suffix_sizes[i]);
        in.suffixes += in.suffix_sizes[i];
        if (keep && !keep[i]) continue;
        memcpy(out->bytes + out->size, in.previous, PQ_SHORT_STRING);
        out->size += in.prefix_sizes[i] + in.suffix_sizes[i];
        *out->ends++ = (uint32_t)out->size;
    }
}

const pq_decode_kernels pq_decode_scalar = {unpack, sum32, sum64, greatest, compact, widen_decimals, join_prefixed};

const pq_decode_kernels *pq_decode_pick(void) {
#if CPU_HAVE_AVX2
    if (cpu_has_avx2()) return &pq_decode_avx2;
#endif
    return &pq_decode_scalar;
}
