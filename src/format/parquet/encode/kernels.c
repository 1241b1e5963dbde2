#include "format/parquet/encode/kernel_loops.h"
#include "util/cpu.h"

static void pack(const uint32_t *values, size_t groups, unsigned width, uint8_t *out) {
    pq_bit_sink sink = {.at = out};
    for (size_t i = 0; i < groups * 8; i++) pq_bits_put(&sink, values[i], width);
}

static size_t run_length(const uint32_t *values, size_t count) {
    size_t length = 0;
    while (length < count && values[length] == values[0]) length++;
    return length;
}

static size_t find_run(const uint32_t *values, size_t count, size_t least) {
    for (size_t i = 0; i + least <= count; i += 8) {
        if (run_length(values + i, least) == least) return i;
    }
    return count;
}

const pq_encode_kernels pq_encode_scalar = {pack, find_run, run_length, range32, range64, steps32, steps64};

const pq_encode_kernels *pq_encode_kernels_pick(void) {
#if CPU_HAVE_AVX2
    if (cpu_has_avx2()) return &pq_encode_avx2;
#endif
    return &pq_encode_scalar;
}
