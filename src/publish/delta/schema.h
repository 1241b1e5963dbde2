/* A table's columns in Delta's terms.
 *
 * Readers find a column in a file by its name. Delta's column mapping would allow renames, and its type widening older
 * files of narrower types, but either would shut out many readers. The core gives us a side file in those cases. */
#pragma once

#include "column/field.h"
#include "util/encoding/json.h"

/* The slots of pub_format with the same names. */
parka_status delta_check_schema(const col_field *user, parka_error *err);
bool delta_widens(const col_field *stored, const col_field *wanted);
bool delta_partitions_by(const col_field *column);

/* Takes a type that delta_check_schema accepts. */
json_t *delta_type_json(const col_field *field);
/* Whether there is a timestamp without a zone at any depth, for which readers need a table feature. */
bool delta_has_wall_clock(const col_field *field);
