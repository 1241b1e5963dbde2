#pragma once

#include "soak.h"

/* How many times less work a test does outside soak, where a sanitizer slows it down. */
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define SLOWDOWN 5
#else
#define SLOWDOWN 1
#endif
