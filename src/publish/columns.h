/* The schema that a table's views have, and how it differs from the last version's. */
#pragma once

#include "publish/version.h"

typedef enum {
    PUB_SCHEMA_SAME,
    PUB_SCHEMA_GREW,    /* It has more columns or members, or other nullability. Every file means what it meant. */
    PUB_SCHEMA_ALTERED, /* A name, a type or the partition columns differ. */
} pub_schema_change;

/* PARKA_UNSUPPORTED if a format cannot hold the table. `inexact_fields` has a bit for each of the table's partition
 * fields that is not to be a partition column. */
parka_status pub_schema_make(const tbl_config *config, const tbl_schema *table, pub_formats formats,
                             uint64_t inexact_fields, arena *a, pub_schema *out, parka_error *err);
pub_schema_change pub_schema_compare(const pub_schema *before, const pub_schema *after);

/* Which of the table's partition fields the schema's nth partition column is. */
size_t pub_partition_field_of(const tbl_config *config, const pub_schema *schema, size_t nth);
