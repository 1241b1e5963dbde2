#include "publish/delta/actions.h"

#include "net/url.h"
#include "publish/delta/schema.h"
#include "publish/delta/values.h"

/* Delta's vacuum deletes every file that its log does not name, and so would destroy the Hudi table. An engine must not
 * write to or vacuum a table that has a writer feature which it does not know. Readers pass over such a feature. */
#define READ_ONLY_FEATURE "parkaReadOnly"

/* The versions of the protocol that list features by name, and the one that needs nothing of a reader. */
enum { READER_WITH_FEATURES = 3, WRITER_WITH_FEATURES = 7, PLAIN_READER = 1 };

json_t *delta_commit_info_action(const pub_version *version) {
    return json_pack("{s:{s:s, s:I, s:s, s:{}, s:s, s:s}}", "commitInfo", "engineInfo", "parka/" PARKA_VERSION,
                     "timestamp", (json_int_t)version->published_ms, "operation", "WRITE", "operationParameters",
                     "hudiRequestedTime", version->requested, "hudiCompletionTime", version->completed);
}

static json_t *reader_features(const delta_table_memo *table) {
    json_t *names = json_array();
    if (table->features & DELTA_DELETION_VECTORS) names = json_with_item(names, json_string("deletionVectors"));
    if (table->features & DELTA_TIMESTAMP_NTZ) names = json_with_item(names, json_string("timestampNtz"));
    return names;
}

json_t *delta_protocol_action(const delta_table_memo *table) {
    json_t *writer_features = json_with_item(reader_features(table), json_string(READ_ONLY_FEATURE));
    json_t *protocol =
        json_pack("{s:i, s:i, s:o}", "minReaderVersion", table->features ? READER_WITH_FEATURES : PLAIN_READER,
                  "minWriterVersion", WRITER_WITH_FEATURES, "writerFeatures", writer_features);
    if (table->features) protocol = json_with_member(protocol, "readerFeatures", reader_features(table));
    return json_pack("{s:o}", "protocol", protocol);
}

static json_t *schema_string(const pub_version *version) {
    buf text = {.mem = version->env->mem};
    parka_status rc = json_print_new(delta_type_json(&version->schema.user), &text, NULL);
    json_t *string = rc ? NULL : json_stringn((const char *)text.data, text.size);
    buf_clear(&text);
    return string;
}

json_t *delta_metadata_action(const pub_version *version, const delta_table_memo *table) {
    const pub_schema *schema = &version->schema;
    char id[UUID_TEXT_BYTES + 1] = "";
    uuid_format(table->uuid, (uint8_t *)id);

    json_t *partition_columns = json_array();
    for (size_t i = 0; i < schema->num_partition_columns; i++) {
        const char *name = schema->user.children[schema->partition_columns[i]].name;
        partition_columns = json_with_item(partition_columns, json_string(name));
    }
    json_t *configuration = json_object();
    if (table->features & DELTA_DELETION_VECTORS)
        configuration = json_with_member(configuration, "delta.enableDeletionVectors", json_string("true"));

    return json_pack("{s:{s:s, s:{s:s, s:{}}, s:o, s:o, s:I, s:o}}", "metaData", "id", id, "format", "provider",
                     "parquet", "options", "schemaString", schema_string(version), "partitionColumns",
                     partition_columns, "createdTime", (json_int_t)table->created_ms, "configuration", configuration);
}

/* Delta knows a file by its path together with its vector, so a `remove` must repeat both as the `add` gave them. */
static json_t *file_action(const pub_version *version, const pub_file *file, const delta_file_memo *memo,
                           bool changes_rows) {
    arena scratch = {.mem = version->env->mem};
    json_t *action = json_pack("{s:s, s:I, s:b}", "path", url_encode_path(&scratch, file->key), "size",
                               (json_int_t)file->size_bytes, "dataChange", changes_rows);
    arena_clear(&scratch);
    if (!file->num_dead) return action;

    char path[DELTA_VECTOR_PATH_SIZE];
    delta_vector_path(&memo->vector, path);
    return json_with_member(action, "deletionVector",
                            json_pack("{s:s, s:s, s:I, s:I, s:I}", "storageType", "u", "pathOrInlineDv", path, "offset",
                                      (json_int_t)memo->vector.offset_bytes, "sizeInBytes",
                                      (json_int_t)memo->vector.size_bytes, "cardinality", (json_int_t)file->num_dead));
}

json_t *delta_add_action(const pub_version *version, const pub_file *file, const delta_file_memo *memo,
                         bool changes_rows) {
    json_t *add = file_action(version, file, memo, changes_rows);
    add = json_with_member(add, "partitionValues", delta_partition_values(version, file));
    add = json_with_member(add, "modificationTime", json_integer(memo->added_ms));
    add = json_with_member(add, "stats", delta_stats(version, file));
    return json_pack("{s:o}", "add", add);
}

/* It has no statistics and no partition values, which are optional here, and may be what an erasure is removing. */
json_t *delta_remove_action(const pub_version *version, const pub_file *file, const delta_file_memo *memo) {
    json_t *remove = file_action(version, file, memo, true);
    remove = json_with_member(remove, "deletionTimestamp", json_integer(version->published_ms));
    return json_pack("{s:o}", "remove", remove);
}
