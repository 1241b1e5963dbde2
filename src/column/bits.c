#include "column/bits.h"

#include <string.h>

#include "util/cpu.h"

static uint8_t bit_at(const uint8_t *bits, size_t index) { return (bits[index / 8] >> (index % 8)) & 1; }

void col_bits_unpack(const uint8_t *bits, size_t first, size_t count, uint8_t *bytes) {
    size_t i = 0;
    for (; i < count && (first + i) % 8; i++) bytes[i] = bit_at(bits, first + i);
    for (; i + 8 <= count; i += 8) {
        /* Byte n keeps bit n alone, and the addition carries it up to the top. */
        uint64_t spread = (bits[(first + i) / 8] * UINT64_C(0x0101010101010101)) & 0x8040201008040201U;
        spread = ((spread + 0x7F7F7F7F7F7F7F7FU) >> 7) & 0x0101010101010101U;
        memcpy(bytes + i, &spread, 8);
    }
    for (; i < count; i++) bytes[i] = bit_at(bits, first + i);
}

static uint8_t pack_eight(const uint8_t *bytes, size_t count) {
    uint64_t word = 0;
    memcpy(&word, bytes, count);
    return (uint8_t)((word * 0x0102040810204080U) >> 56);
}

void col_bits_pack_scalar(const uint8_t *bytes, size_t count, uint8_t *bits) {
    size_t i = 0;
    for (; i + 8 <= count; i += 8) bits[i / 8] = pack_eight(bytes + i, 8);
    if (i < count) bits[i / 8] = pack_eight(bytes + i, count - i);
}

void col_bits_pack(const uint8_t *bytes, size_t count, uint8_t *bits) {
#if CPU_HAVE_AVX2
    if (cpu_has_avx2()) {
        col_bits_pack_avx2(bytes, count, bits);
        return;
    }
#endif
    col_bits_pack_scalar(bytes, count, bits);
}
