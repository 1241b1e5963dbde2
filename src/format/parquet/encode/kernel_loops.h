/* Kernels that the compiler vectorizes well by itself, compiled once for each instruction set. */
#pragma once

#include "format/parquet/encode/kernels.h"
#include "util/error.h"

#define DEFINE_LOOPS(bits)                                                                                             \
    static pq_range range##bits(const int##bits##_t *values, size_t count) {                                           \
        int##bits##_t min = values[0];                                                                                 \
        int##bits##_t max = values[0];                                                                                 \
        for (size_t i = 0; i < count; i++) {                                                                           \
            min = MIN(min, values[i]);                                                                                 \
            max = MAX(max, values[i]);                                                                                 \
        }                                                                                                              \
        return (pq_range){min, max};                                                                                   \
    }                                                                                                                  \
                                                                                                                       \
    static int64_t steps##bits(const uint##bits##_t *restrict values, size_t count, uint##bits##_t *restrict block,    \
                               uint8_t *restrict widths) {                                                             \
        int##bits##_t least = INT##bits##_MAX;                                                                         \
        for (size_t i = 0; i < count; i++) {                                                                           \
            block[i] = values[i + 1] - values[i];                                                                      \
            least = MIN(least, (int##bits##_t)block[i]);                                                               \
        }                                                                                                              \
        for (size_t i = count; i < PQ_DELTA_BLOCK; i++) block[i] = (uint##bits##_t)least;                              \
        for (size_t m = 0; m < PQ_MINIBLOCKS; m++, block += PQ_MINIBLOCK) {                                            \
            uint##bits##_t any = 0;                                                                                    \
            for (size_t i = 0; i < PQ_MINIBLOCK; i++) {                                                                \
                block[i] -= (uint##bits##_t)least;                                                                     \
                any |= block[i];                                                                                       \
            }                                                                                                          \
            widths[m] = (uint8_t)pq_bits_needed(any);                                                                  \
        }                                                                                                              \
        return least;                                                                                                  \
    }

DEFINE_LOOPS(32)
DEFINE_LOOPS(64)
