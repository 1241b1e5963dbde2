/* Writes a commit as Avro or JSON. */
#include "table/files/names.h"
#include "table/timeline/avro_models.h"
#include "table/timeline/commit.h"

static json_t *path_of(const tl_write_stat *stat, const char *name) {
    return json_sprintf("%s%s%s", stat->partition, *stat->partition ? "/" : "", name);
}

static bool add_log_fields(json_t *json, const tl_write_stat *stat) {
    bool ok = json_put(json, "baseFile", json_string(text_or(stat->base_name, ""))) &&
              json_put(json, "logVersion", json_integer(file_name_parse(stat->name).number)) &&
              json_put(json, "logOffset", json_integer(0));
    for (size_t i = 0; ok && i < stat->log_names.count; i++)
        ok = json_add_to_list(json, "logFiles", json_string(stat->log_names.at[i]));
    return ok;
}

static bool add_change_files(json_t *json, const tl_write_stat *stat) {
    bool ok = json_put(json, "cdcStats", json_object());
    for (size_t i = 0; ok && i < stat->num_change_files; i++) {
        json_t *path = path_of(stat, stat->cdc_files[i].name);
        ok = json_put(json_object_get(json, "cdcStats"), json_string_value(path),
                      json_integer((json_int_t)stat->cdc_files[i].size));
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
    if (!json_add_to_list(stats, stat->partition, json)) return false;
    return (!stat->log_names.count || add_log_fields(json, stat)) &&
           (!stat->num_change_files || add_change_files(json, stat));
}

static bool add_notes(json_t *notes, const tl_commit *commit, bool replaces) {
    return (!commit->checkpoint_notes ||
            !json_object_update_new(notes, json_loads(commit->checkpoint_notes, 0, NULL))) &&
           (!commit->tombstones || json_put(notes, COMMIT_NOTE_TOMBSTONES, json_string(commit->tombstones))) &&
           json_put(notes, "schema", json_string(commit->schema)) &&
           (!strstr(text_or(commit->schema, ""), "\"parka.untyped\"") ||
            json_put(notes, COMMIT_NOTE_UNTYPED, json_string("true"))) &&
           (!commit->schema_with_ids || json_put(notes, "latest_schema", json_string(commit->schema_with_ids))) &&
           (!commit->follows || json_put(notes, COMMIT_NOTE_FOLLOWS, json_string(commit->follows))) &&
           (!commit->completed || json_put(notes, COMMIT_NOTE_COMPLETED, json_string(commit->completed))) &&
           json_put(notes, COMMIT_NOTE_LATE, json_sprintf("%lld", (long long)commit->num_late)) &&
           (!commit->keys_note || json_put(notes, COMMIT_NOTE_KEYS, json_string(tl_keys_notes[commit->keys_note]))) &&
           (commit->num_moved <= 0 ||
            json_put(notes, COMMIT_NOTE_MOVED, json_sprintf("%lld", (long long)commit->num_moved))) &&
           (!replaces ||
            json_put(notes, COMMIT_NOTE_REPLACED, json_sprintf("%lld", (long long)commit->num_replaced))) &&
           (!commit->log_rows_won || json_put(notes, COMMIT_NOTE_LOGS_WON, json_string("true")));
}

parka_status tl_commit_print(const tl_commit *commit, bool replaces, bool avro, buf *out, parka_error *err) {
    json_t *json = json_pack("{s{} s{} sb ss}", "partitionToWriteStats", "extraMetadata", "compacted",
                             commit->operation == OPERATION_COMPACT, "operationType", tl_commit_operation_name(commit));
    bool ok = add_notes(json_object_get(json, "extraMetadata"), commit, replaces);
    for (size_t i = 0; ok && i < commit->num_stats; i++)
        ok = add_stat(json_object_get(json, "partitionToWriteStats"), &commit->stats[i]);
    if (ok && replaces) ok = json_put(json, "partitionToReplaceFileIds", json_object());
    for (size_t i = 0; ok && i < commit->replaced.count; i++) {
        const tl_group_id *id = &commit->replaced.at[i];
        ok = json_add_to_list(json_object_get(json, "partitionToReplaceFileIds"), id->partition,
                              json_string(id->file_id));
    }
    json = json_if_whole(json, ok);
    parka_status rc = avro ? tl_model_print(replaces ? MODEL_REPLACE_COMMIT : MODEL_COMMIT, json, out, err)
                           : json_print_checked(json, out, err);
    json_decref(json);
    return rc;
}
