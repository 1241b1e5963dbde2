/* The writer's side of schema-on-read: ids for fields, and the versions of the schema that they go into. */
#pragma once

#include "table/schema/schema.h"

/* Gives a table that has no history its first, which is not stored yet. It has a version for each set of types that
 * the commits of `state` have had, so the state should have the archive. PARKA_UNSUPPORTED if a column has a type that
 * Hudi's history cannot hold. */
parka_status field_ids_start(const tbl_state *state, const tbl_schema *table, arena *a, const schema_history **out,
                             parka_error *err);

/* Gives the history with a further version in which `table`'s columns have become `columns`, or the same history if
 * they are alike. Fields keep their ids by table/schema/origin.h. PARKA_UNSUPPORTED if the table has a column without
 * an id. */
parka_status field_ids_evolve(const tbl_state *state, const tbl_schema *table, const col_field *columns, arena *a,
                              const schema_history **out, parka_error *err);

/* The version of that id among the "schemas" of a history's JSON, or NULL. */
json_t *field_ids_find_version(const json_t *history, int64_t id);
/* Puts `version`, which it takes over, first among them. False if memory ran out. */
bool field_ids_add_version(json_t *history, json_t *version, int64_t id);
parka_status field_ids_print(const json_t *json, arena *a, const char **out, parka_error *err);
