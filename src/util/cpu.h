/* Which vector kernels may run. Files named *_avx2.c are the only ones built with those instructions. */
#pragma once

#include <stdbool.h>

#if defined(__x86_64__)
#define CPU_HAVE_AVX2 1
#else
#define CPU_HAVE_AVX2 0
#endif

/* AVX2 with BMI2. False when the environment has PARKA_SIMD=off. Cheap enough to ask once per run of values. */
bool cpu_has_avx2(void);
