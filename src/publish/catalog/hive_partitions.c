#include "publish/catalog/hive_partitions.h"

#include "column/text/format.h"
#include "table/keygen/partition_path.h"

#define STORED_SET_KEY PUBLISH_FOLDER "/catalog.partitions"

/* Hive spells the values of these types as format_java does. */
static bool can_be_key(const col_field *field) {
    col_kind kind = field->kind;
    return kind == COL_STRING || kind == COL_INT32 || kind == COL_INT64 || kind == COL_DATE || kind == COL_BOOL;
}

bool hive_may_key_by_values(const catalog_update *update) {
    const tbl_config *config = update->config;
    const col_field *user = &update->schema->user;
    for (size_t i = 0; i < config->partition_fields.count; i++) {
        size_t column = col_field_find(user, config->partition_fields.at[i]);
        if (column == COL_ABSENT || !can_be_key(&user->children[column])) return false;
        if (!text_equal(user->children[column].name, config->partition_fields.at[i])) return false;
    }
    return config->plain_partitions && update->folders_have_one_value;
}

/* Takes over `values` and `path`. */
static parka_status add_to_set(json_t *set, json_t *values, json_t *path, parka_error *err) {
    char *name = json_dumps(values, JSON_COMPACT);
    bool failed = !name || json_object_set(set, name, path);
    free(name);
    json_decref(values);
    json_decref(path);
    return failed ? err_memory(err) : PARKA_OK;
}

/* Appends the value of one partition field to `values`, unless the path does not tell it. */
static parka_status append_value(const catalog_update *update, const char *path, size_t field, json_t *values,
                                 parka_error *err) {
    const col_field *user = &update->schema->user;
    col_field type = user->children[col_field_find(user, update->config->partition_fields.at[field])];
    type.nullable = true;
    col_array value = {0};
    buf text = {.mem = update->a->mem};
    bool known = false;
    parka_status rc;
    TRY_DONE(col_init(text.mem, &type, &value, err));
    TRY_DONE(partition_value(update->config, path, field, &value, &known, err));
    if (!known) goto done;

    if (col_is_null(&value, 0)) buf_put_text(&text, DEFAULT_PARTITION);
    else format_java(&text, &value, 0);
    TRY_DONE(buf_status(&text, err));
    bool is_text = text.size && text_is_utf8(buf_span(&text)) && !memchr(text.data, 0, text.size);
    if (is_text && json_array_append_new(values, json_string(buf_text(&text)))) rc = err_memory(err);
done:
    col_clear(&value);
    buf_clear(&text);
    return rc;
}

/* Leaves out each path that does not tell its values, and of those that tell the same all but one. */
static parka_status key_by_values(const catalog_update *update, text_list paths, json_t *set, parka_error *err) {
    size_t num_fields = update->config->partition_fields.count;
    parka_status rc = PARKA_OK;
    for (size_t i = 0; !rc && i < paths.count; i++) {
        json_t *values = json_array();
        for (size_t field = 0; !rc && field < num_fields; field++)
            rc = append_value(update, paths.at[i], field, values, err);
        if (!rc && json_array_size(values) == num_fields)
            rc = add_to_set(set, json_incref(values), json_of_text(paths.at[i]), err);
        json_decref(values);
    }
    return rc;
}

static parka_status key_by_path(text_list paths, json_t *set, parka_error *err) {
    json_object_clear(set);
    for (size_t i = 0; i < paths.count; i++) {
        const char *path = paths.at[i];
        TRY(add_to_set(set, json_pack("[o]", json_of_text(*path ? path : DEFAULT_PARTITION)), json_of_text(path), err));
    }
    return PARKA_OK;
}

parka_status hive_partitions_of_table(catalog_update *update, json_t **out, bool *keyed_by_path, parka_error *err) {
    text_list paths;
    TRY(update->list_partitions(update, &paths, err));
    if (!(*out = json_object())) return err_memory(err);
    *keyed_by_path = !hive_may_key_by_values(update);
    if (!*keyed_by_path) TRY(key_by_values(update, paths, *out, err));
    *keyed_by_path |= json_object_size(*out) != paths.count;
    return *keyed_by_path ? key_by_path(paths, *out, err) : PARKA_OK;
}

parka_status hive_partitions_of_entry(hive_client *client, const char *name, json_t **out, parka_error *err) {
    json_t *listed = json_array();
    *out = json_object();
    parka_status rc = listed && *out ? client->ops->list_partitions(client, name, listed, err) : err_memory(err);
    for (size_t i = 0; !rc && i < json_array_size(listed); i++)
        rc = add_to_set(*out, json_incref(json_array_get(listed, i)), json_null(), err);
    json_decref(listed);
    return rc;
}

/* ---- The stored set ---- */

parka_status hive_partitions_load(const tbl_env *env, json_t **out, parka_error *err) {
    buf bytes = {.mem = env->mem};
    parka_status rc = store_read(env->store, STORED_SET_KEY, &bytes, err);
    json_t *set = rc ? NULL : json_of_bytes(buf_span(&bytes));
    *out = json_is_object(set) ? json_incref(set) : NULL;
    json_decref(set);
    buf_clear(&bytes);
    return rc == PARKA_NOT_FOUND ? PARKA_OK : rc;
}

parka_status hive_partitions_store(const tbl_env *env, const json_t *set, parka_error *err) {
    buf bytes = {.mem = env->mem};
    parka_status rc = json_print(set, &bytes, err);
    if (!rc) rc = env->store->ops->replace(env->store, STORED_SET_KEY, buf_span(&bytes), err);
    buf_clear(&bytes);
    return rc;
}

parka_status hive_partitions_forget(const tbl_env *env, parka_error *err) {
    return env->store->ops->remove(env->store, STORED_SET_KEY, true, err);
}

/* ---- Changing an entry's partitions ---- */

typedef enum { PARTITIONS_ADD, PARTITIONS_DROP, PARTITIONS_RETYPE } partition_action;

static json_t *describe_partition(const json_t *entry, const char *values, const char *path, partition_action action) {
    json_t *partition = json_pack("{so}", "Values", json_loads(values, 0, NULL));
    if (action == PARTITIONS_DROP) return partition;

    const char *root = member_text(hive_storage(entry), "Location");
    json_t *location = json_sprintf("%s%s%s", root, text_ends(root, "/") ? "" : "/", path);
    json_t *storage = json_with_member(json_copy(hive_storage(entry)), "Location", location);
    return json_with_member(json_with_member(partition, "StorageDescriptor", storage), "Parameters", json_object());
}

static parka_status send_batch(catalog_update *update, hive_client *client, const json_t *entry,
                               partition_action action, json_t *batch, parka_error *err) {
    const hive_ops *ops = client->ops;
    const char *name = member_text(entry, "Name");
    TRY(update->confirm_turn(update, err));
    if (action == PARTITIONS_ADD) TRY(ops->add_partitions(client, name, batch, err));
    if (action == PARTITIONS_DROP) TRY(ops->drop_partitions(client, name, batch, err));
    if (action == PARTITIONS_RETYPE) TRY(ops->update_partitions(client, name, batch, err));
    json_array_clear(batch);
    return PARKA_OK;
}

/* Adds or drops the partitions of `set` that `other` lacks, or retypes those that both have. */
static parka_status apply(catalog_update *update, hive_client *client, const json_t *entry, partition_action action,
                          json_t *set, const json_t *other, parka_error *err) {
    size_t most = action == PARTITIONS_DROP ? client->ops->most_dropped : client->ops->most_added;
    json_t *batch = json_array(), *path;
    const char *values;
    parka_status rc = PARKA_OK;
    json_object_foreach(set, values, path) {
        bool is_in_both = json_object_get(other, values);
        if (is_in_both != (action == PARTITIONS_RETYPE)) continue;
        if (json_array_append_new(batch, describe_partition(entry, values, json_string_value(path), action)))
            TRY_DONE(err_memory(err));
        if (json_array_size(batch) == most) TRY_DONE(send_batch(update, client, entry, action, batch, err));
    }
    if (json_array_size(batch)) rc = send_batch(update, client, entry, action, batch, err);
done:
    json_decref(batch);
    return rc;
}

parka_status hive_partitions_change(catalog_update *update, hive_client *client, json_t *entry, json_t *before,
                                    json_t *after, bool retypes, parka_error *err) {
    TRY(apply(update, client, entry, PARTITIONS_ADD, after, before, err));
    TRY(apply(update, client, entry, PARTITIONS_DROP, before, after, err));
    return retypes ? apply(update, client, entry, PARTITIONS_RETYPE, after, before, err) : PARKA_OK;
}
