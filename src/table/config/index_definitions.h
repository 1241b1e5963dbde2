/* The file in which Hudi defines the indexes of the metadata table, as far as the table's config depends on it.
 * metadata/definitions.h has the rest.
 *
 * A record index is either global, or has a part for each partition, and only the file says which. That decides what a
 * key means, so every config carries the answer, under the option by which Spark asks for the partitioned form. */
#pragma once

#include <jansson.h>

#include "table/config/config.h"

#define MDT_LISTED "hoodie.table.metadata.partitions"
#define MDT_DEFINITIONS_PATH "hoodie.table.index.defs.path"
#define MDT_DEFINITIONS_FILE ".hoodie/.index_defs/index.json"
#define OPTION_PARTITIONED_RECORD_INDEX "hoodie.metadata.record.level.index.enable"

const char *index_definitions_path(const properties *table);
/* Gives an empty object if there is no file. */
parka_status index_definitions_read(const tbl_env *env, const properties *table, json_t **out, parka_error *err);

/* Whether a record index is listed, and the properties do not say that it is global. */
bool index_definitions_decide_form(const properties *table);
/* Sets or removes OPTION_PARTITIONED_RECORD_INDEX, if they decide. A damaged file is left for writers to refuse. */
parka_status index_definitions_complete(const tbl_env *env, properties *table, parka_error *err);

static inline bool index_definitions_are_partitioned(const properties *table) {
    return index_definitions_decide_form(table) && props_flag(table, OPTION_PARTITIONED_RECORD_INDEX, false);
}
