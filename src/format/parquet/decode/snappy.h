/* parka's own Snappy decompressor. snappy.c says why it is not the library's. */
#pragma once

#include "util/cursor.h"

/* False unless `in` is a sound Snappy block of exactly `size` bytes. Both sides need MEM_SLACK after them. */
bool pq_snappy_expand(span in, uint8_t *out, size_t size);
