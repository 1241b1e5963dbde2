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
    for (size_t i = 0; ok && i < stat->num_cdc_files; i++) {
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
           (!stat->num_cdc_files || add_change_files(json, stat));
}

/* Adds nothing for a NULL text. */
static bool add_text_note(json_t *notes, const char *key, const char *text) {
    return !text || json_put(notes, key, json_string(text));
}

static bool add_count_note(json_t *notes, const char *key, int64_t count) {
    return json_put(notes, key, json_sprintf("%lld", (long long)count));
}

static bool add_notes(json_t *notes, const tl_commit *commit, bool replaces) {
    bool has_untyped = strstr(text_or(commit->schema, ""), "\"parka.untyped\"");
    bool ok =
        !commit->checkpoint_notes || !json_object_update_new(notes, json_loads(commit->checkpoint_notes, 0, NULL));
    ok = ok && add_text_note(notes, COMMIT_NOTE_TOMBSTONES, commit->tombstones);

    ok = ok && json_put(notes, "schema", json_string(commit->schema));
    ok = ok && add_text_note(notes, COMMIT_NOTE_UNTYPED, has_untyped ? "true" : NULL);
    ok = ok && add_text_note(notes, "latest_schema", commit->schema_with_ids);

    ok = ok && add_text_note(notes, COMMIT_NOTE_FOLLOWS, commit->follows);
    ok = ok && add_text_note(notes, COMMIT_NOTE_COMPLETED, commit->completed);

    ok = ok && add_count_note(notes, COMMIT_NOTE_LATE, commit->num_late);
    ok = ok && add_text_note(notes, COMMIT_NOTE_KEYS, tl_keys_notes[commit->keys_note]);
    if (commit->num_moved > 0) ok = ok && add_count_note(notes, COMMIT_NOTE_MOVED, commit->num_moved);
    if (replaces) ok = ok && add_count_note(notes, COMMIT_NOTE_REPLACED, commit->num_replaced);
    ok = ok && add_text_note(notes, COMMIT_NOTE_RETIRES, commit->retired.count ? "true" : NULL);
    ok = ok && add_text_note(notes, COMMIT_NOTE_PARTIAL_LOGS, commit->has_partial_logs ? "true" : NULL);
    ok = ok && add_text_note(notes, COMMIT_NOTE_ANY_ORDER, commit->merges_in_any_order ? "true" : NULL);
    return ok && add_text_note(notes, COMMIT_NOTE_LOGS_WON, commit->log_rows_won ? "true" : NULL);
}

parka_status tl_commit_print(const tl_commit *commit, bool replaces, bool avro, buf *out, parka_error *err) {
    json_t *json = json_pack("{s{} s{} sb ss}", "partitionToWriteStats", "extraMetadata", "compacted",
                             commit->operation == OPERATION_COMPACT, "operationType", tl_commit_operation_name(commit));
    bool ok = add_notes(json_object_get(json, "extraMetadata"), commit, replaces);
    for (size_t i = 0; ok && i < commit->num_stats; i++)
        ok = add_stat(json_object_get(json, "partitionToWriteStats"), &commit->stats[i]);
    for (size_t i = 0; ok && i < commit->num_closing_files; i++)
        ok = add_stat(json_object_get(json, "partitionToWriteStats"), &commit->closing_files[i]);

    const tl_file_group_ids *replaced = commit->retired.count ? &commit->retired : &commit->replaced;
    if (ok && replaces) ok = json_put(json, "partitionToReplaceFileIds", json_object());
    for (size_t i = 0; ok && i < replaced->count; i++) {
        const tl_file_group_id *id = &replaced->at[i];
        ok = json_add_to_list(json_object_get(json, "partitionToReplaceFileIds"), id->partition,
                              json_string(id->file_id));
    }

    json = json_if_whole(json, ok);
    parka_status rc = avro ? tl_model_print(replaces ? MODEL_REPLACE_COMMIT : MODEL_COMMIT, json, out, err)
                           : json_print_checked(json, out, err);
    json_decref(json);
    return rc;
}

static void remove_nulls(json_t *json) {
    const char *name;
    json_t *member;
    void *next;
    for (size_t i = 0; i < json_array_size(json); i++) remove_nulls(json_array_get(json, i));
    json_object_foreach_safe(json, next, name, member) {
        if (json_is_null(member)) json_object_del(json, name);
        else remove_nulls(member);
    }
}

bool tl_commit_for_version_6(json_t *body, const char *completed) {
    remove_nulls(body);
    json_object_del(body, "version"); /* Only the Avro form has one. */
    if (!json_object_get(body, "extraMetadata")) json_put(body, "extraMetadata", json_object());
    return add_text_note(json_object_get(body, "extraMetadata"), COMMIT_NOTE_COMPLETED, completed);
}
