/* Converts values from their physical Parquet type to the form that a column holds, as pq_conversion says. */
#pragma once

#include "format/parquet/decode/metadata.h"

/* Adds `count` stored values of the leaf's width to `out`. `stored` needs MEM_SLACK after it. */
parka_status pq_convert_fixed(const pq_leaf *leaf, const uint8_t *stored, size_t count, buf *out, parka_error *err);
/* Adds a decimal stored in any number of bytes. */
parka_status pq_convert_decimal(span stored, buf *out, parka_error *err);
