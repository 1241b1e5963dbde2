#include "util/cpu.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

static bool probe(void) {
#if CPU_HAVE_AVX2
    const char *setting = getenv("PARKA_SIMD");
    if (setting && !strcmp(setting, "off")) return false;
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2");
#else
    return false;
#endif
}

bool cpu_has_avx2(void) {
    static atomic_int known; /* 0 until probed, then 1 for no and 2 for yes. */
    int answer = atomic_load_explicit(&known, memory_order_relaxed);
    if (!answer) {
        answer = 1 + probe();
        atomic_store_explicit(&known, answer, memory_order_relaxed);
    }
    return answer == 2;
}
