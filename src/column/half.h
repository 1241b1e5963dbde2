/* IEEE 754's 16-bit floats, which Arrow and Parquet have. A float holds each exactly. */
#pragma once

#include <math.h>

#include "util/buf.h"

static inline float half_to_float(uint16_t half) {
    int exponent = (half >> 10) & 0x1F, fraction = half & 0x3FF;
    float magnitude = fraction ? NAN : INFINITY;
    if (exponent < 0x1F) magnitude = ldexpf((float)(exponent ? fraction | 0x400 : fraction), MAX(exponent, 1) - 25);
    return half >> 15 ? -magnitude : magnitude;
}
