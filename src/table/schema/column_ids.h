/* The Parquet field ids of a published table's columns. Iceberg's readers find a column in a file by its id, and give
 * nulls if the file has no such id, so a column must keep its id for as long as any file holds it.
 *
 * No id is stored. Each is a hash of the parent's id and of the name that the field was first given, so writers that
 * race, workers and commits by other engines cannot disagree on it. Where the table has Hudi's schema history, that
 * history tells the first name: a renamed field keeps its id, and a field that reuses a name gets another. Hudi's own
 * numbers would not do, since Spark makes them up by position on the day that schema-on-read is turned on. */
#pragma once

#include "table/schema/schema.h"

/* The range leaves out the ids that Iceberg reserves, and the small ones that other writers count up from. */
#define COLUMN_ID_FIRST (INT32_C(1) << 20)
#define COLUMN_ID_LAST (INT32_MAX - COLUMN_ID_FIRST)

/* Copies `schema->stored`, and gives an `id` to each member, list element, map key and map value of the copy.
 * PARKA_UNSUPPORTED, with both names, if two fields hash alike. */
parka_status column_ids_assign(const tbl_schema *schema, arena *a, col_field *out, parka_error *err);
