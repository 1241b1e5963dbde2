/* A table's columns as Iceberg spells them. Follows the Iceberg table specification, version 2. */
#pragma once

#include <jansson.h>

#include "publish/version.h"

#define ICEBERG_FIRST_PARTITION_FIELD_ID 1000

parka_status iceberg_check_schema(const col_field *user, parka_error *err);
bool iceberg_widens(const col_field *stored, const col_field *wanted);
bool iceberg_partitions_by(const col_field *column);

/* These give NULL when out of memory. */

/* The schema's list of fields. All are optional, so that readers accept any file's nullability. */
json_t *iceberg_fields(const col_field *user);
/* The fields of the partition spec, each an identity. */
json_t *iceberg_partition_fields(const pub_version *version);
/* The same as the fields of an Avro record. */
json_t *iceberg_partition_avro_fields(const pub_version *version);

/* Adds the members of `record` to a name mapping, by which readers find the columns of files that have no field ids.
 * Earlier names stay, for the files of earlier snapshots. Sets `*reuses_name` if one had to give way to another field.
 * False when out of memory. */
bool iceberg_map_names(json_t *mapping, const col_field *record, bool *reuses_name);

/* Whether Iceberg lets a schema with the fields `before` become one with `after`: each id that both have keeps its
 * type, or has one of the specification's promotions. */
bool iceberg_may_evolve(const json_t *before, const json_t *after);

/* Appends a value in Iceberg's single-value form, as Avro bytes. */
void iceberg_put_bound(buf *out, const col_field *column, pub_value value);
