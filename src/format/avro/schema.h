/* Parses Avro schemas, and converts between them and column types. */
#pragma once

#include "column/field.h"

/* parka's own attribute, for the types that Spark lacks. Avro has a logical type for UUIDs, but Spark cannot write such
 * a column. Spark ignores this attribute, and leaves it out of the schemas that it commits. */
#define AVRO_OWN_TYPE "parka.type"
#define AVRO_OWN_UUID "uuid"
#define AVRO_OWN_DURATION "duration-micros"

typedef struct avro_schema avro_schema;

/* The result lives in `a`. Bad text is PARKA_CORRUPT. */
parka_status avro_schema_parse(arena *a, span json, const avro_schema **out, parka_error *err);

/* The columns of a record schema. A union of null and one type is nullable; any other union, and a recursive type, is
 * PARKA_UNSUPPORTED with the column's name. */
parka_status avro_schema_to_field(arena *a, const avro_schema *schema, col_field *out, parka_error *err);

/* Formats a struct as Spark does for a Hudi table: the record `<table>_record` in the namespace `hoodie.<table>`, null
 * first in unions, decimals as `fixed`. What Avro cannot hold (a name, nanoseconds, a map whose keys are not strings)
 * is PARKA_UNSUPPORTED with the column's name. A type with an `avro_name`, the outermost too, keeps it, and is
 * defined once however often it appears. A field that was read from Avro keeps all that was said of it. */
parka_status avro_schema_from_field(const col_field *schema, const char *table_name, buf *out_json, parka_error *err);

/* Whether the field, or any under it, has attributes that we keep without understanding them. */
bool avro_has_attributes(const col_field *field);
/* Sets one member of a field's or a type's attributes to a string, or with a NULL `value` removes it. */
parka_status avro_set_attribute(arena *a, const char **attributes, const char *key, const char *value,
                                parka_error *err);
/* Lists the top-level columns of Hudi's type VECTOR as its footers do: "a:VECTOR(3),b:VECTOR(8, INT8)". */
parka_status avro_list_vectors(const col_field *schema, buf *out, parka_error *err);
