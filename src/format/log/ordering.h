/* A delete's ordering value as it was read from Avro or Kryo, and how it is fitted to the table's ordering fields. */
#pragma once

#include "column/array.h"

typedef struct {
    col_kind kind;      /* COL_NULL for none. Times and timestamps are in microseconds. */
    int32_t scale;      /* Of a decimal. */
    col_decimal number; /* Of every kind that is exact. */
    double real;
    span bytes;
} log_value;

/* Appends a row to `ordering`, a struct array or NULL: the values if they fit its members, and else a null. */
parka_status log_ordering_append(col_array *ordering, const log_value *values, size_t count, parka_error *err);

/* The Kryo content of a delete block of version 1 or 2; otherwise as log_deletes_read. */
parka_status log_kryo_deletes_read(span in, uint32_t version, col_array *keys, col_array *ordering, parka_error *err);
