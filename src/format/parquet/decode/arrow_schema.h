/* Reads the Arrow schema that pyarrow, pandas and Polars store in a footer. It gives the true types of some columns
 * that Parquet stores as bare integers. */
#pragma once

#include "format/parquet/decode/metadata.h"

typedef enum {
    PQ_ARROW_OTHER,
    PQ_ARROW_SECONDS, /* A duration, as are the next three. */
    PQ_ARROW_MILLIS,
    PQ_ARROW_MICROS,
    PQ_ARROW_NANOS,
    PQ_ARROW_PERIOD, /* Of pandas. */
} pq_arrow_type;

/* Sets an element of `types` for each leaf. They are left alone if the footer has no such schema, and where that does
 * not describe the file, as when a tool has copied it from another. It also marks, in the file's schema, the lists that
 * could be vectors (column/vector.h). */
parka_status pq_arrow_types(const pq_file *file, pq_arrow_type *types, parka_error *err);
