/* Serialises columns for scratch files and for tasks, in a form that only parka reads: each array's counts and then its
 * buffers as they are, depth first. */
#pragma once

#include "column/array.h"
#include "util/encoding/wire.h"

void col_pack(const col_array *array, buf *out);

/* Fills `into` with the next bytes. */
typedef parka_status col_bytes_fn(void *from, void *into, size_t size, parka_error *err);
/* `array` is empty, and of the type that was packed. */
parka_status col_unpack(col_bytes_fn *next, void *from, col_array *array, parka_error *err);

/* Serialises a type, without its Avro details. */
void col_field_pack(const col_field *field, buf *out);
void col_field_unpack(wire_reader *r, col_field *out);
