/* Writes commits as Avro. Hudi resolves them by field name against its own schemas, so ours hold only what we fill. */
#include <stdio.h>

#include "format/avro/container.h"
#include "table/commit.h"

#define STRING "{\"type\":\"string\",\"avro.java.string\":\"String\"}"
#define MAP(values) "{\"type\":\"map\",\"values\":" values ",\"avro.java.string\":\"String\"}"
#define ARRAY(items) "{\"type\":\"array\",\"items\":" items "}"
#define OPTIONAL(name, type) "{\"name\":\"" name "\",\"type\":[\"null\"," type "],\"default\":null},"
#define COUNTER(name) OPTIONAL(name, "\"long\"")
#define RECORD(name, fields)                                                                                           \
    "{\"type\":\"record\",\"name\":\"" name "\",\"namespace\":\"org.apache.hudi.avro.model\",\"fields\":[" fields "]}"
#define VERSION "{\"name\":\"version\",\"type\":[\"int\",\"null\"],\"default\":1}"

/* clang-format off */
#define WRITE_STAT RECORD("HoodieWriteStat", \
    OPTIONAL("fileId", STRING) OPTIONAL("path", STRING) OPTIONAL("prevCommit", STRING) \
    COUNTER("numWrites") COUNTER("numDeletes") COUNTER("numUpdateWrites") COUNTER("totalWriteBytes") \
    COUNTER("totalWriteErrors") OPTIONAL("partitionPath", STRING) COUNTER("numInserts") COUNTER("fileSizeInBytes") \
    OPTIONAL("logVersion", "\"int\"") COUNTER("logOffset") OPTIONAL("baseFile", STRING) \
    OPTIONAL("logFiles", ARRAY(STRING)) \
    "{\"name\":\"cdcStats\",\"type\":[\"null\"," MAP("\"long\"") "],\"default\":null}")
#define COMMIT_FIELDS \
    OPTIONAL("partitionToWriteStats", MAP(ARRAY(WRITE_STAT))) OPTIONAL("compacted", "\"boolean\"") \
    OPTIONAL("extraMetadata", MAP(STRING)) OPTIONAL("operationType", STRING)

static const char commit_schema[] = RECORD("HoodieCommitMetadata", COMMIT_FIELDS VERSION);
static const char replace_schema[] = RECORD("HoodieReplaceCommitMetadata",
    COMMIT_FIELDS OPTIONAL("partitionToReplaceFileIds", MAP(ARRAY(STRING))) VERSION);
static const char request_schema[] = RECORD("HoodieRequestedReplaceMetadata", OPTIONAL("operationType", STRING) VERSION);
/* clang-format on */

/* These take over `value`, and give false if anything could not be allocated. */
static bool put(json_t *object, const char *key, json_t *value) { return !json_object_set_new(object, key, value); }

static bool add_to_list(json_t *lists, const char *key, json_t *value) {
    if (!json_object_get(lists, key)) put(lists, key, json_array());
    return !json_array_append_new(json_object_get(lists, key), value);
}

static json_t *path_of(const tl_write_stat *stat, const char *name) {
    return json_sprintf("%s%s%s", stat->partition, *stat->partition ? "/" : "", name);
}

static bool add_log_fields(json_t *json, const tl_write_stat *stat) {
    bool ok = put(json, "baseFile", json_string(text_or(stat->base_name, ""))) &&
              put(json, "logVersion", json_integer(1)) && put(json, "logOffset", json_integer(0));
    for (size_t i = 0; ok && i < stat->log_names.count; i++)
        ok = add_to_list(json, "logFiles", json_string(stat->log_names.at[i]));
    return ok;
}

static bool add_change_files(json_t *json, const tl_write_stat *stat) {
    bool ok = put(json, "cdcStats", json_object());
    for (size_t i = 0; ok && i < stat->num_change_files; i++) {
        json_t *path = path_of(stat, stat->change_files[i].name);
        ok = put(json_object_get(json, "cdcStats"), json_string_value(path),
                 json_integer((json_int_t)stat->change_files[i].size));
        json_decref(path);
    }
    return ok;
}

static bool add_stat(json_t *stats, const tl_write_stat *stat) {
    json_t *json =
        json_pack("{ss so ss ss sI sI sI sI sI sI si}", "fileId", stat->file_id, "path", path_of(stat, stat->name),
                  "prevCommit", text_or(stat->prev_commit, "null"), "partitionPath", stat->partition, "numWrites",
                  (json_int_t)stat->num_writes, "numInserts", (json_int_t)stat->num_inserts, "numUpdateWrites",
                  (json_int_t)stat->num_updates, "numDeletes", (json_int_t)stat->num_deletes, "totalWriteBytes",
                  (json_int_t)stat->size, "fileSizeInBytes", (json_int_t)stat->size, "totalWriteErrors", 0);
    if (!add_to_list(stats, stat->partition, json)) return false;
    return (!stat->log_names.count || add_log_fields(json, stat)) &&
           (!stat->num_change_files || add_change_files(json, stat));
}

static bool add_notes(json_t *notes, const tl_commit *commit, bool replaces) {
    return put(notes, "schema", json_string(commit->schema)) &&
           put(notes, COMMIT_NOTE_LATE, json_sprintf("%lld", (long long)commit->num_late)) &&
           (!replaces || put(notes, COMMIT_NOTE_REPLACED, json_sprintf("%lld", (long long)commit->num_replaced))) &&
           (!commit->log_rows_won || put(notes, COMMIT_NOTE_LOGS_WON, json_string("true")));
}

parka_status tl_commit_print(mem_pool *mem, const tl_commit *commit, bool replaces, buf *out, parka_error *err) {
    json_t *json = json_pack("{s{} s{} sb ss}", "partitionToWriteStats", "extraMetadata", "compacted", false,
                             "operationType", commit->operation);
    bool ok = add_notes(json_object_get(json, "extraMetadata"), commit, replaces);
    for (size_t i = 0; ok && i < commit->num_stats; i++)
        ok = add_stat(json_object_get(json, "partitionToWriteStats"), &commit->stats[i]);
    if (ok && replaces) ok = put(json, "partitionToReplaceFileIds", json_object());
    for (size_t i = 0; ok && i < commit->replaced.count; i++) {
        const tl_group_id *id = &commit->replaced.at[i];
        ok = add_to_list(json_object_get(json, "partitionToReplaceFileIds"), id->partition, json_string(id->file_id));
    }
    parka_status rc =
        ok ? avro_container_write(mem, replaces ? replace_schema : commit_schema, json, out, err) : err_memory(err);
    json_decref(json);
    return rc;
}

parka_status tl_replace_request_print(mem_pool *mem, buf *out, parka_error *err) {
    json_t *json = json_object();
    parka_status rc = json ? avro_container_write(mem, request_schema, json, out, err) : err_memory(err);
    json_decref(json);
    return rc;
}
