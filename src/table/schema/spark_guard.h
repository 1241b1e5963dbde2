/* Keeps Spark from misreading a table whose columns were renamed.
 *
 * Spark follows the schema history only with hoodie.schema.on.read.enable. Without it, it finds a column in a file by
 * name, so a renamed column would be null in older files, and a reused name would show another column's values. Its
 * writers and its catalog's tables take the option from the table's properties. A read by path takes nothing from
 * there, so it is made to fail instead.
 *
 * Such a read goes by the commit's Avro schema, where one with the option goes by `latest_schema`. To prune that
 * schema, Hudi 1.x builds each optional field again with null first in its union (HoodieSchemaUtils.pruneDataSchema).
 * Nothing else does so while it keeps the field's default. So the guard is one field with null last and a default that
 * is not null. That is valid Avro, which Avro refuses once null comes first, in a message that quotes the type and so
 * our advice. The field is the key if possible, which no row lacks, so that the default is never used. */
#pragma once

#include "table/config/options.h"
#include "table/schema/schema.h"

/* Whether a guard can be put on these columns, and would stop every Spark that may read the table. */
bool spark_guard_is_possible(const tbl_config *config, const col_field *columns);

/* Stores the option in the table's properties. The caller holds the lock. */
parka_status spark_guard_store_option(const tbl_state *state, parka_error *err);

/* Replaces `*json`, a commit's Avro schema, by one with the guard, if the table needs that. */
parka_status spark_guard_apply(const tbl_state *state, const schema_history *history, arena *a, const char **json,
                               parka_error *err);
bool spark_guard_is_in(const char *json);
parka_status spark_guard_remove(arena *a, col_field *columns, parka_error *err);
