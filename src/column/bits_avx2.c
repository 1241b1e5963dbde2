#include "column/bits.h"

#include <immintrin.h>
#include <string.h>

void col_bits_pack_avx2(const uint8_t *bytes, size_t count, uint8_t *bits) {
    size_t i = 0;
    for (; i + 32 <= count; i += 32) {
        __m256i flags = _mm256_loadu_si256((const __m256i *)(const void *)(bytes + i));
        int32_t packed = _mm256_movemask_epi8(_mm256_slli_epi16(flags, 7));
        memcpy(bits + i / 8, &packed, 4);
    }
    col_bits_pack_scalar(bytes + i, count - i, bits + i / 8);
}
