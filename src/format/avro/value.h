/* Reads single Avro values in place, without building columns or allocating. */
#pragma once

#include "format/avro/type.h"

/* A value with any union resolved. Zeroed, it is absent or null. */
typedef struct {
    const avro_schema *type;
    size_t branch;
    int64_t integer;
    double real;
    span bytes; /* Of a string; of a record or map, all of its encoding. */
} avro_value;

/* False if it is damaged. `depth` starts at 0. */
bool avro_take_value(const avro_schema *type, span *in, unsigned depth, avro_value *out);
