#include "table/commit.h"

#include "format/avro/container.h"
#include "store/store.h"
#include "table/models.h"

int tl_group_order(const void *a, const void *b) {
    const tl_group_id *x = a, *y = b;
    int order = strcmp(x->partition, y->partition);
    return order ? order : strcmp(x->file_id, y->file_id);
}

bool tl_groups_have(const tl_group_ids *groups, const char *partition, const char *file_id) {
    tl_group_id id = {partition, file_id};
    return groups->count && bsearch(&id, groups->at, groups->count, sizeof id, tl_group_order);
}

parka_status tl_body_parse(mem_pool *mem, span body, json_t **out, parka_error *err) {
    if (avro_is_container(body)) return avro_container_read(mem, body, out, err);
    json_error_t problem = {0};
    *out = body.size ? json_loadb((const char *)body.at, body.size, 0, &problem) : json_object();
    if (json_is_object(*out)) return PARKA_OK;
    json_decref(*out);
    *out = NULL;
    return err_set(err, PARKA_CORRUPT, "it is neither Avro nor a JSON object (%s)", problem.text);
}

typedef struct {
    arena *a;
    bool out_of_memory;
    const char *unsafe_path;
} copier;

static void *new_items(copier *c, size_t count, size_t size) {
    void *items = arena_alloc(c->a, count + 1, size);
    c->out_of_memory |= !items;
    return items;
}

/* NULL for what is absent or empty, and "" after a failure. */
static const char *copy(copier *c, const char *text) {
    if (!text || !*text) return NULL;
    const char *copied = arena_strdup(c->a, text);
    c->out_of_memory |= !copied;
    return text_or(copied, "");
}

static const char *copy_name(copier *c, const char *path) {
    const char *slash = path ? strrchr(path, '/') : NULL;
    return copy(c, slash ? slash + 1 : path);
}

static const char *copy_partition(copier *c, const char *path) {
    if (*path && !store_key_is_safe(path)) c->unsafe_path = path;
    return text_or(copy(c, path), "");
}

static int64_t number_at(const json_t *object, const char *key) {
    return json_integer_value(json_object_get(object, key));
}

static void copy_stat(copier *c, const json_t *json, const char *partition, tl_write_stat *stat) {
    const char *previous = json_text_at(json, "prevCommit");
    *stat = (tl_write_stat){
        .partition = partition,
        .file_id = text_or(copy(c, json_text_at(json, "fileId")), ""),
        .name = copy_name(c, json_text_at(json, "path")),
        .prev_commit = previous && text_digits(previous) ? copy(c, previous) : NULL,
        .offset = (uint64_t)MAX(0, number_at(json, "logOffset")),
        .size = (uint64_t)MAX(0, number_at(json, "fileSizeInBytes")),
        .num_writes = number_at(json, "numWrites"),
        .num_inserts = number_at(json, "numInserts"),
        .num_updates = number_at(json, "numUpdateWrites"),
        .num_deletes = number_at(json, "numDeletes"),
    };
    json_t *changes = json_object_get(json, "cdcStats"), *size;
    const char *path;
    if (!json_object_size(changes)) return;
    if (!(stat->change_files = new_items(c, json_object_size(changes), sizeof *stat->change_files))) return;
    json_object_foreach(changes, path, size) {
        tl_named_file file = {text_or(copy_name(c, path), ""), (uint64_t)json_integer_value(size)};
        stat->change_files[stat->num_change_files++] = file;
    }
}

static size_t count_listed(json_t *lists) {
    const char *key;
    json_t *list;
    size_t count = 0;
    json_object_foreach(lists, key, list) count += json_array_size(list);
    return count;
}

static void copy_groups(copier *c, const json_t *json, tl_commit *commit) {
    json_t *written = json_object_get(json, "partitionToWriteStats");
    json_t *replaced = json_object_get(json, "partitionToReplaceFileIds");
    commit->stats = new_items(c, count_listed(written), sizeof *commit->stats);
    commit->replaced.at = new_items(c, count_listed(replaced), sizeof *commit->replaced.at);
    if (c->out_of_memory) return;
    const char *path;
    json_t *list;
    json_object_foreach(written, path, list) {
        const char *partition = copy_partition(c, path);
        for (size_t i = 0; i < json_array_size(list); i++) {
            copy_stat(c, json_array_get(list, i), partition, &commit->stats[commit->num_stats++]);
        }
    }
    json_object_foreach(replaced, path, list) {
        const char *partition = copy_partition(c, path);
        for (size_t i = 0; i < json_array_size(list); i++) {
            tl_group_id id = {partition, text_or(copy(c, json_string_value(json_array_get(list, i))), "")};
            commit->replaced.at[commit->replaced.count++] = id;
        }
    }
    sort_items(commit->stats, commit->num_stats, sizeof *commit->stats, tl_group_order);
    sort_items(commit->replaced.at, commit->replaced.count, sizeof *commit->replaced.at, tl_group_order);
}

static const char *copy_checkpoints(copier *c, json_t *notes) {
    json_t *picked = NULL, *value;
    const char *key;
    json_object_foreach(notes, key, value) {
        bool wanted = text_starts(key, "deltastreamer.checkpoint.") || text_starts(key, "streamer.checkpoint.") ||
                      !strcmp(key, COMMIT_NOTE_SINK) || !strcmp(key, COMMIT_NOTE_CHECKPOINTS);
        if (!wanted || !json_is_string(value)) continue;
        if (!picked) picked = json_object();
        c->out_of_memory |= !json_put(picked, key, json_incref(value));
    }
    if (!picked) return NULL;
    buf text = {.mem = c->a->mem};
    c->out_of_memory |= json_print(picked, &text, NULL) != PARKA_OK;
    const char *copied = copy(c, buf_text(&text));
    c->out_of_memory |= text.failed;
    buf_clear(&text);
    json_decref(picked);
    return copied;
}

static void copy_notes(copier *c, const json_t *json, tl_commit *commit) {
    json_t *notes = json_object_get(json, "extraMetadata");
    const char *late = json_text_at(notes, COMMIT_NOTE_LATE);
    commit->operation = text_or(copy(c, json_text_at(json, "operationType")), "");
    commit->schema = copy(c, json_text_at(notes, "schema"));
    commit->schema_with_ids = copy(c, json_text_at(notes, "latest_schema"));
    commit->moves_rows_only = json_is_true(json_object_get(json, "compacted")) ||
                              text_ends(commit->operation, "COMPACT") || text_equal(commit->operation, "CLUSTER");
    commit->checkpoint_notes = copy_checkpoints(c, notes);
    commit->by_parka = late;
    commit->log_rows_won = text_equal(json_text_at(notes, COMMIT_NOTE_LOGS_WON), "true");
    commit->num_late = late ? strtoll(late, NULL, 10) : -1;
    commit->num_replaced = strtoll(text_or(json_text_at(notes, COMMIT_NOTE_REPLACED), "0"), NULL, 10);
}

parka_status tl_commit_from_json(mem_pool *mem, const json_t *json, tl_commit **out, parka_error *err) {
    tl_commit *commit;
    TRY(MEM_NEW(mem, commit, 1, err));
    commit->references = 1;
    commit->a.mem = mem;
    copier c = {.a = &commit->a};
    copy_notes(&c, json, commit);
    copy_groups(&c, json, commit);
    if (!c.out_of_memory && !c.unsafe_path) {
        *out = commit;
        return PARKA_OK;
    }
    tl_commit_release(commit);
    return c.unsafe_path ? err_set(err, PARKA_CORRUPT, "the partition '%s' leaves the table", c.unsafe_path)
                         : err_memory(err);
}

parka_status tl_commit_parse(mem_pool *mem, span body, tl_commit **out, parka_error *err) {
    json_t *json;
    TRY(tl_body_parse(mem, body, &json, err));
    parka_status rc = tl_commit_from_json(mem, json, out, err);
    json_decref(json);
    return rc;
}

tl_commit *tl_commit_retain(tl_commit *commit) {
    if (commit) commit->references++;
    return commit;
}

void tl_commit_release(tl_commit *commit) {
    if (!commit || --commit->references) return;
    arena_clear(&commit->a);
    mem_free(commit);
}
