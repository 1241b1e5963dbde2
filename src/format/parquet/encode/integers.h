/* The two encodings of integers, whose layouts decode/rle.h and decode/delta.h give. Inputs need MEM_SLACK. */
#pragma once

#include "util/buf.h"

void pq_put_run(buf *out, uint32_t value, size_t count, unsigned width);
/* Repeated and bit-packed runs. */
void pq_put_runs(buf *out, const uint32_t *values, size_t count, unsigned width);

/* DELTA_BINARY_PACKED, of at least one value of 4 or 8 bytes. */
void pq_put_deltas(buf *out, const void *values, size_t count, size_t value_bytes);
