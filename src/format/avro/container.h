/* Reads and writes Avro container files that hold one record, which is how Hudi stores commits and plans. In memory the
 * record is a JSON tree. Unions are unwrapped, enums are their symbol, bytes are strings that need not be UTF-8, and
 * the numbers that JSON lacks are "NaN", "Infinity" and "-Infinity". */
#pragma once

#include <jansson.h>

#include "format/avro/schema.h"

bool avro_is_container(span file);

/* Decodes the first record by the file's own schema. Fields that are null are left out of their object. */
parka_status avro_container_read(mem_pool *mem, span file, json_t **out, parka_error *err);

/* Finds the first record without decoding it. The schema lives in `a`, and the bytes in `file` or `scratch`. */
parka_status avro_container_open(arena *a, span file, buf *scratch, const avro_schema **out_schema, span *out_record,
                                 parka_error *err);

/* Decodes one bare datum from the front of `in` in the same way. */
parka_status avro_datum_read(const avro_schema *schema, span *in, json_t **out, parka_error *err);

/* A field that a record lacks takes its default, or else null; one that the schema lacks is PARKA_BAD_INPUT. A union
 * takes its first branch that fits. */
parka_status avro_datum_write(const avro_schema *schema, const json_t *value, buf *out, parka_error *err);
/* Readies a value that was made for another version of the schema. Removes the fields that the schema lacks and the
 * nulls in maps, and gives an empty value to each field that needs one. False when out of memory. */
bool avro_datum_conform(const avro_schema *schema, json_t *value);
parka_status avro_container_write(mem_pool *mem, const char *schema_json, const json_t *record, buf *out,
                                  parka_error *err);
/* Appends a container of any number of records that are encoded already, with more entries in its header. */
void avro_container_put(const char *schema_json, const parka_option *metadata, size_t num_metadata,
                        uint64_t num_records, span records, buf *out);
