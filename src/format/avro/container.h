/* Avro container files of one record, which is how Hudi stores commits and plans, as JSON trees.
 * Unions are unwrapped, enums are their symbol, and bytes are strings that need not be UTF-8. */
#pragma once

#include <jansson.h>

#include "format/avro/schema.h"

bool avro_is_container(span file);

/* Decodes the first record by the file's own schema. Fields that are null are left out of their object. */
parka_status avro_container_read(mem_pool *mem, span file, json_t **out, parka_error *err);

/* Decodes one bare datum from the front of `in` in the same way. */
parka_status avro_datum_read(const avro_schema *schema, span *in, json_t **out, parka_error *err);

/* A field that `record` lacks takes its default. */
parka_status avro_container_write(mem_pool *mem, const char *schema_json, const json_t *record, buf *out,
                                  parka_error *err);
