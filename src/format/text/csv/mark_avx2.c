#include <immintrin.h>

#include "format/text/csv/csv.h"

static inline uint64_t mark_half(const uint8_t *text, __m256i delimiter) {
    __m256i bytes = _mm256_loadu_si256((const void *)text);
    __m256i ends = _mm256_or_si256(_mm256_cmpeq_epi8(bytes, _mm256_set1_epi8('\n')),
                                   _mm256_cmpeq_epi8(bytes, _mm256_set1_epi8('\r')));
    return (uint32_t)_mm256_movemask_epi8(_mm256_or_si256(ends, _mm256_cmpeq_epi8(bytes, delimiter)));
}

void csv_mark_avx2(const uint8_t *text, size_t words, uint8_t delimiter, uint64_t *marks) {
    __m256i delimiters = _mm256_set1_epi8((char)delimiter);
    for (size_t i = 0; i < words; i++)
        marks[i] = mark_half(text + 64 * i, delimiters) | mark_half(text + 64 * i + 32, delimiters) << 32;
}
