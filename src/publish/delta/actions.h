/* Delta's actions. An action is a JSON object with one member, which names its kind. It is a line of a commit, or a row
 * of a checkpoint. Each function gives a new one, or NULL when out of memory. */
#pragma once

#include "publish/delta/memo.h"
#include "util/encoding/json.h"

/* Every commit of ours starts so. */
#define DELTA_COMMIT_START "{\"commitInfo\":{\"engineInfo\":\"parka/"

json_t *delta_commit_info_action(const pub_version *version);
json_t *delta_protocol_action(const delta_table_memo *table);
json_t *delta_metadata_action(const pub_version *version, const delta_table_memo *table);
json_t *delta_add_action(const pub_version *version, const pub_file *file, const delta_file_memo *memo,
                         bool changes_rows);
json_t *delta_remove_action(const pub_version *version, const pub_file *file, const delta_file_memo *memo);
