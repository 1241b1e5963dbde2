/* The partitions of the Hudi table's entries.
 *
 * Engines that go by the catalog take a partition column's value from it, and not from the files. So a table is keyed
 * by its partition fields only if each folder stands for one set of values and no two folders for the same. Any other
 * is keyed by the folder's path, and has its partition fields as ordinary columns.
 *
 * A *set* of partitions is a JSON object. Each name is the JSON text of a partition's values, and the value its path.
 * The set that the entries have is stored beside the table, so that only the difference crosses the network. */
#pragma once

#include "publish/catalog/hive_client.h"

/* Whether the table could be keyed by its partition fields, as far as that is known without its paths. */
bool hive_may_key_by_values(const catalog_update *update);
parka_status hive_partitions_of_table(catalog_update *update, json_t **out, bool *keyed_by_path, parka_error *err);
/* Asks the catalog. The paths are null. */
parka_status hive_partitions_of_entry(hive_client *client, const char *name, json_t **out, parka_error *err);

/* Gives NULL if none is stored, or it is damaged. */
parka_status hive_partitions_load(const tbl_env *env, json_t **out, parka_error *err);
parka_status hive_partitions_store(const tbl_env *env, const json_t *set, parka_error *err);
/* Comes before any change to an entry's partitions, so that the stored set is never wrong after a crash. */
parka_status hive_partitions_forget(const tbl_env *env, parka_error *err);

/* Takes an entry's partitions from the set `before` to the set `after`. With `retypes`, those that stay get the
 * entry's columns too. */
parka_status hive_partitions_change(catalog_update *update, hive_client *client, json_t *entry, json_t *before,
                                    json_t *after, bool retypes, parka_error *err);
