#include "table/schema/history_files.h"

#include "table/schema/field_ids.h"
#include "table/timeline/avro_models.h"

typedef struct {
    const char *name, *key, *instant;
} history_file;

static parka_status list_files(store *s, arena *a, history_file **out, size_t *out_count, parka_error *err) {
    store_listing names;
    *out_count = 0;
    TRY(s->ops->list(s, SCHEMA_HISTORY_FOLDER, false, a, &names, err));
    TRY(ARENA_NEW(a, *out, names.count + 1, err));
    for (size_t i = 0; i < names.count; i++) {
        const char *name = names.at[i].name;
        history_file file = {name, store_join(a, SCHEMA_HISTORY_FOLDER, name),
                             arena_strndup(a, name, text_digits(name))};
        if (!file.key || !file.instant) return err_memory(err);
        if (*file.instant) (*out)[(*out_count)++] = file;
    }
    return PARKA_OK;
}

/* Removes the files of instants that are archived or undone, as Spark does, and any from an earlier try of this commit.
 * The file that is in force stays, since this commit may yet fail. */
static parka_status remove_outdated(const tbl_state *state, const char *instant, const char *in_force, arena *a,
                                    parka_error *err) {
    store *s = state->env->store;
    history_file *files;
    size_t count;
    TRY(list_files(s, a, &files, &count, err));
    for (const history_file *file = files; file < files + count; file++) {
        const tl_instant *owner = tl_find_write(&state->timeline, file->instant);
        bool is_outdated = !owner || !strcmp(file->instant, instant);
        if (is_outdated && !text_equal(file->name, in_force)) TRY(s->ops->remove(s, file->key, !owner, err));
    }
    return PARKA_OK;
}

/* A later version may yet be undone, and must then be in no file that stays. */
static parka_status create_file(const tbl_state *state, json_t *history, const char *instant, const char *completed,
                                arena *a, parka_error *err) {
    json_t *versions = json_object_get(history, "schemas");
    for (size_t i = json_array_size(versions); i-- > 0;) {
        json_int_t from = json_integer_value(json_object_get(json_array_get(versions, i), "version_id"));
        if (from > strtoll(instant, NULL, 10)) json_array_remove(versions, i);
    }

    const char *text, *key = tbl_has_completion_times(&state->config)
                                 ? arena_printf(a, SCHEMA_HISTORY_FOLDER "/%s_%s.schemacommit", instant, completed)
                                 : arena_printf(a, SCHEMA_HISTORY_FOLDER "/%s.schemacommit", instant);
    TRY(key ? field_ids_print(history, a, &text, err) : err_memory(err));
    return state->env->store->ops->create(state->env->store, key, span_of_text(text), err);
}

parka_status history_files_store(const tbl_state *fresh, const schema_history *history, const char *instant,
                                 const char *completed, arena *a, const char **out, parka_error *err) {
    const schema_history *stored;
    TRY(schema_history_load(fresh, TL_NOW, a, &stored, err));
    if (!stored != history->is_first)
        return err_set(err, PARKA_CONFLICT, "the table's schema history was %s meanwhile",
                       stored ? "begun" : "removed");

    /* A version that the commit brings is the first of its own history, and gets its true id only now. */
    json_t *own = json_loads(history->json, 0, NULL);
    json_t *version = field_ids_find_version(own, history->current->from);
    bool is_own = !stored || !strcmp(stored->json, history->json);
    json_t *all = is_own ? json_incref(own) : json_loads(stored->json, 0, NULL);
    int64_t id = strtoll(instant, NULL, 10);
    bool ok = version && all;
    if (ok && history->is_uncommitted)
        ok = is_own ? json_put(version, "version_id", json_integer(id))
                    : field_ids_add_version(all, json_incref(version), id);

    parka_status rc;
    TRY_DONE(ok ? field_ids_print(version, a, out, err) : err_memory(err));
    TRY_DONE(remove_outdated(fresh, instant, stored ? stored->file_name : NULL, a, err));
    rc = create_file(fresh, all, instant, completed, a, err);

done:
    json_decref(own);
    json_decref(all);
    return rc;
}

parka_status history_files_revive(const tbl_state *state, const tl_instant *last, arena *a, parka_error *err) {
    history_file *files;
    size_t count;
    TRY(list_files(state->env->store, a, &files, &count, err));
    for (const history_file *file = files; file < files + count; file++) {
        if (!strcmp(file->instant, last->requested) && text_ends(file->name, ".schemacommit")) return PARKA_OK;
    }

    const schema_history *stored;
    TRY(schema_history_load(state, TL_NOW, a, &stored, err));
    if (!stored) return err_set(err, PARKA_CORRUPT, "the schema history of the commit %s is gone", last->requested);
    json_t *history = json_loads(stored->json, 0, NULL);
    parka_status rc = history ? create_file(state, history, last->requested, last->completed, a, err) : err_memory(err);
    json_decref(history);
    return rc;
}

parka_status history_files_remove(const tbl_env *env, text_list instants, parka_error *err) {
    arena a = {.mem = env->mem};
    history_file *files;
    size_t count;
    parka_status rc = list_files(env->store, &a, &files, &count, err);
    for (size_t i = 0; !rc && i < count; i++) {
        if (text_list_has(instants, files[i].instant))
            rc = env->store->ops->remove(env->store, files[i].key, true, err);
    }
    arena_clear(&a);
    return rc;
}
