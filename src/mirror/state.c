#include "mirror/state.h"

#include <ctype.h>
#include <strings.h>
#include <time.h>

#include "column/names.h"
#include "table/timeline/avro_models.h"
#include "util/encoding/json.h"

/* The lock fences the files under .hoodie, so a process that has lost it can no longer write this one. */
#define STATE_FILE ".hoodie/mirror.json"
#define STATE_VERSION 1
#define CHANGELOG_SUFFIX "_changelog"

const char *const table_phase_names[TABLE_PHASES] = {"copying", "mirrored", "skipped",   "blocked",
                                                     "stopped", "dropped",  "unselected"};

static void begin(mem_pool *mem, mirror_state *out) {
    *out = (mirror_state){.a.mem = mem, .tables.mem = mem, .stored.mem = mem};
    out->included = out->excluded = out->publish = out->catalog = "";
}

static void set_id(mirror_state *state, uint64_t id) {
    state->id = id;
    (void)snprintf(state->slot, sizeof state->slot, "parka_%016" PRIx64, id);
}

parka_status mirror_state_new(const tbl_env *home, mirror_state *out, parka_error *err) {
    begin(home->mem, out);
    set_id(out, home->clock->random(home->clock));
    out->exclusions = json_object();
    return out->exclusions ? PARKA_OK : err_memory(err);
}

void mirror_state_clear(mirror_state *state) {
    for (size_t i = 0; i < state->tables.count; i++) {
        mirror_table *table = state->tables.at[i];
        pending_clear(&table->pending);
        definition_free(table->definition);
        tbl_handle_release(table->copy.handle);
        tbl_handle_release(table->changelog.handle);
        json_decref(table->text_columns);
        mem_free(table->reason);
    }
    json_decref(state->exclusions);
    json_decref(state->snapshot);
    VEC_CLEAR(&state->tables);
    buf_clear(&state->stored);
    arena_clear(&state->a);
    *state = (mirror_state){0};
}

/* ---- Tables and their folders ---- */

mirror_table *mirror_state_find(const mirror_state *state, const char *schema, const char *name) {
    for (size_t i = 0; i < state->tables.count; i++) {
        mirror_table *table = state->tables.at[i];
        if (!strcmp(table->name, name) && !strcmp(table->schema, schema)) return table;
    }
    return NULL;
}

static parka_status add_table(mirror_state *state, const char *schema, const char *name, const char *folder,
                              mirror_table **out, parka_error *err) {
    arena *a = &state->a;
    mirror_table *table;
    TRY(ARENA_NEW(a, table, 1, err));
    VEC_PUSH(&state->tables, table);
    TRY(VEC_STATUS(&state->tables, err));

    table->schema = arena_strdup(a, schema);
    table->name = arena_strdup(a, name);
    table->label = arena_printf(a, "%s.%s", schema, name);
    table->copy.folder = arena_strdup(a, folder);
    table->changelog.folder = arena_printf(a, "%s" CHANGELOG_SUFFIX, folder);
    table->text_columns = json_object();
    table->phase = TABLE_UNSELECTED;
    *out = table;

    bool is_whole = table->schema && table->name && table->label && table->copy.folder && table->changelog.folder;
    return is_whole && table->text_columns ? PARKA_OK : err_memory(err);
}

static parka_status mend(arena *a, const char *name, char **out, parka_error *err) {
    col_field column = {.name = name, .kind = COL_STRING};
    TRY(col_bind_names(a, NULL, &(col_field){.name = "", .kind = COL_STRUCT, .num_children = 1, .children = &column},
                       err));
    *out = arena_strdup(a, column.name);
    return *out ? PARKA_OK : err_memory(err);
}

/* Catalogs, and some file systems, do not tell names apart by case. */
static bool is_taken(const mirror_state *state, const char *folder) {
    size_t size = strlen(folder);
    for (size_t i = 0; i < state->tables.count; i++) {
        const mirror_table *other = state->tables.at[i];
        const char *copy = other->copy.folder;
        if (!strcasecmp(folder, copy)) return true;
        if (!state->keeps_changelog) continue;
        if (!strcasecmp(folder, other->changelog.folder)) return true;
        if (!strncasecmp(folder, copy, size) && !strcasecmp(copy + size, CHANGELOG_SUFFIX)) return true;
    }
    return false;
}

parka_status mirror_state_add(mirror_state *state, const char *schema, const char *name, mirror_table **out,
                              parka_error *err) {
    arena a = {.mem = state->a.mem};
    char *database, *table;
    parka_status rc;
    TRY_DONE(mend(&a, schema, &database, err));
    TRY_DONE(mend(&a, name, &table, err));
    for (char *at = database; *at; at++) *at = (char)tolower((unsigned char)*at); /* As a warehouse has it. */

    const char *folder = arena_printf(&a, "%s.db/%s", database, table);
    for (unsigned number = 2; folder && is_taken(state, folder); number++)
        folder = arena_printf(&a, "%s.db/%s_%u", database, table, number);
    rc = folder ? add_table(state, schema, name, folder, out, err) : err_memory(err);
done:
    arena_clear(&a);
    return rc;
}

/* ---- The snapshot ---- */

json_t *json_of_commit_time(const pg_transaction *transaction) {
    time_t seconds = (time_t)(transaction->time_us / 1000000);
    struct tm utc;
    char text[32];
    if (!transaction->commit_lsn || !gmtime_r(&seconds, &utc) ||
        !strftime(text, sizeof text, "%Y-%m-%dT%H:%M:%S", &utc))
        return json_null();
    return json_sprintf("%s.%06dZ", text, (int)(transaction->time_us % 1000000));
}

static json_t *json_of_lsn(pg_lsn lsn) { return json_string(pg_lsn_format(lsn).text); }

parka_status mirror_state_take_snapshot(mirror_state *state, parka_error *err) {
    for (size_t i = 0; i < state->tables.count; i++) {
        const mirror_table *table = state->tables.at[i];
        bool is_ahead = MAX(table->copy.position, table->changelog.position) > state->position;
        if (table->phase == TABLE_COPYING || (table->phase == TABLE_MIRRORED && is_ahead)) return PARKA_OK;
    }

    /* A table that is left behind has no commit for this transaction. A dropped one has its last rows. */
    json_t *commits = json_object();
    for (size_t i = 0; i < state->tables.count; i++) {
        const mirror_table *table = state->tables.at[i];
        bool is_current = table->phase == TABLE_MIRRORED || table->phase == TABLE_DROPPED;
        const mirror_target *targets[] = {&table->copy, &table->changelog};
        for (size_t j = 0; j < COUNT_OF(targets); j++) {
            if (!*targets[j]->commit) continue;
            commits = json_with_member(commits, targets[j]->folder,
                                       is_current ? json_string(targets[j]->commit) : json_null());
        }
    }

    json_t *snapshot = json_pack("{so so so}", "lsn", json_of_lsn(state->position), "commit_time",
                                 json_of_commit_time(&state->last), "commits", commits);
    if (!snapshot) return err_memory(err);
    json_decref(state->snapshot);
    state->snapshot = snapshot;
    return PARKA_OK;
}

/* ---- The file ---- */

static json_t *with_flag(json_t *object, const char *key, bool is_set) {
    return is_set ? json_with_member(object, key, json_true()) : object;
}

static json_t *table_to_json(const mirror_table *table) {
    json_t *json =
        json_pack("{ss ss ss ss so so ss so so}", "schema", table->schema, "name", table->name, "folder",
                  table->copy.folder, "phase", table_phase_names[table->phase], "copy", json_of_hash(table->copy_id),
                  "position", json_of_lsn(table->copy.position), "commit", table->copy.commit, "files",
                  json_of_hash(table->storage.files), "column_versions", json_of_hash(table->storage.column_versions));
    if (table->reason) json = json_with_member(json, "reason", json_of_text(table->reason));
    if (*table->changelog.commit) {
        json = json_with_member(json, "changelog_position", json_of_lsn(table->changelog.position));
        json = json_with_member(json, "changelog_commit", json_string(table->changelog.commit));
    }
    if (json_object_size(table->text_columns))
        json = json_with_member(json, "text_columns", json_incref(table->text_columns));
    if (table->dropped_at) json = json_with_member(json, "dropped_at", json_of_lsn(table->dropped_at));
    json = with_flag(json, "may_send_excluded", table->may_send_excluded);
    json = with_flag(json, "keyless", table->is_keyless);
    json = with_flag(json, "resynced", table->was_resynced);
    return with_flag(json, "being_removed", table->is_being_removed);
}

static json_t *state_to_json(const mirror_state *state) {
    json_t *tables = json_array();
    for (size_t i = 0; i < state->tables.count; i++) {
        if (!table_is_forgotten(state->tables.at[i]))
            tables = json_with_item(tables, table_to_json(state->tables.at[i]));
    }

    const pg_transaction *last = &state->last;
    json_t *options = json_pack("{ss ss ss ss sb}", "tables", state->included, "exclude", state->excluded, "publish",
                                state->publish, "catalog", state->catalog, "changelog", state->keeps_changelog);
    return json_pack("{si so ss? so so so s{so sI sI} so sO sb so sO? so}", "version", STATE_VERSION, "id",
                     json_of_hash(state->id), "source", state->source, "database", json_of_text(state->database),
                     "slot_id", json_of_hash(state->slot_id), "position", json_of_lsn(state->position), "last", "lsn",
                     json_of_lsn(last->commit_lsn), "time", (json_int_t)last->time_us, "xid", (json_int_t)last->xid,
                     "options", options, "exclusions", state->exclusions, "running", state->is_running, "failure",
                     json_of_text(state->failure), "snapshot", state->snapshot, "tables", tables);
}

parka_status mirror_state_save(const tbl_env *home, mirror_state *state, parka_error *err) {
    buf text = {.mem = home->mem};
    json_t *json = state_to_json(state);
    parka_status rc = json ? json_print_checked(json, &text, err) : err_memory(err);
    json_decref(json);
    if (!rc && !span_equal(buf_span(&text), buf_span(&state->stored)))
        rc = home->store->ops->replace(home->store, STATE_FILE, buf_span(&text), err);

    /* After a failure the file may be either. */
    buf_clear(&state->stored);
    if (rc) buf_clear(&text);
    state->stored = text;
    return rc;
}

parka_status mirror_state_remove(const tbl_env *home, parka_error *err) {
    return home->store->ops->remove(home->store, STATE_FILE, true, err);
}

static bool flag_at(const json_t *object, const char *key) { return json_is_true(json_object_get(object, key)); }
static pg_lsn lsn_at(const json_t *object, const char *key) { return pg_lsn_parse(json_text_at(object, key)); }

/* Leaves `*out` as it is if there is no such text. */
static parka_status keep_text(mirror_state *state, const json_t *object, const char *key, const char **out,
                              parka_error *err) {
    const char *text = json_text_at(object, key);
    if (text) *out = arena_strdup(&state->a, text);
    return !text || *out ? PARKA_OK : err_memory(err);
}

static void target_from_json(const json_t *json, const char *position, const char *commit, mirror_target *out) {
    out->position = lsn_at(json, position);
    (void)snprintf(out->commit, sizeof out->commit, "%s", text_or(json_text_at(json, commit), ""));
}

static bool is_folder_of_a_table(const char *folder) {
    const char *slash = strchr(folder, '/');
    return store_key_is_safe(folder) && slash && !strchr(slash + 1, '/');
}

static parka_status table_from_json(mirror_state *state, const json_t *json, parka_error *err) {
    const char *schema = json_text_at(json, "schema"), *name = json_text_at(json, "name");
    const char *folder = json_text_at(json, "folder"), *reason = json_text_at(json, "reason");
    table_phase phase = 0;
    while (phase < TABLE_PHASES && !text_equal(json_text_at(json, "phase"), table_phase_names[phase])) phase++;
    if (!schema || !name || !folder || !is_folder_of_a_table(folder) || phase == TABLE_PHASES)
        return err_set(err, PARKA_CORRUPT, "it lists a table that is not valid");

    mirror_table *table;
    TRY(add_table(state, schema, name, folder, &table, err));
    table->phase = phase;
    target_from_json(json, "position", "commit", &table->copy);
    target_from_json(json, "changelog_position", "changelog_commit", &table->changelog);
    table->copy_id = json_hash_at(json, "copy");
    table->storage = (storage_marks){json_hash_at(json, "files"), json_hash_at(json, "column_versions")};
    table->dropped_at = lsn_at(json, "dropped_at");
    table->may_send_excluded = flag_at(json, "may_send_excluded");
    table->is_keyless = flag_at(json, "keyless");
    table->was_resynced = flag_at(json, "resynced");
    table->is_being_removed = flag_at(json, "being_removed");

    json_t *text_columns = json_object_get(json, "text_columns");
    if (json_is_object(text_columns) && json_object_update(table->text_columns, text_columns)) return err_memory(err);
    table->reason = reason ? mem_strdup(state->a.mem, reason) : NULL;
    return !reason || table->reason ? PARKA_OK : err_memory(err);
}

static parka_status state_from_json(mirror_state *state, const json_t *json, parka_error *err) {
    const json_t *options = json_object_get(json, "options"), *last = json_object_get(json, "last"), *table;
    json_t *snapshot = json_object_get(json, "snapshot"), *excluded = json_object_get(json, "exclusions");
    if (json_integer_value(json_object_get(json, "version")) > STATE_VERSION)
        return err_set(err, PARKA_UNSUPPORTED, "a later release of parka wrote it");
    if (!json_text_at(json, "id") || !json_is_object(excluded))
        return err_set(err, PARKA_CORRUPT, "it is not a mirror's");

    set_id(state, json_hash_at(json, "id"));
    state->slot_id = json_hash_at(json, "slot_id");
    state->position = lsn_at(json, "position");
    state->last = (pg_transaction){lsn_at(last, "lsn"), json_integer_value(json_object_get(last, "time")),
                                   (uint32_t)json_integer_value(json_object_get(last, "xid"))};
    state->keeps_changelog = flag_at(options, "changelog");
    state->is_running = flag_at(json, "running");
    state->exclusions = json_incref(excluded);
    state->snapshot = json_is_object(snapshot) ? json_incref(snapshot) : NULL;

    TRY(keep_text(state, json, "source", &state->source, err));
    TRY(keep_text(state, json, "database", &state->database, err));
    TRY(keep_text(state, json, "failure", &state->failure, err));
    TRY(keep_text(state, options, "tables", &state->included, err));
    TRY(keep_text(state, options, "exclude", &state->excluded, err));
    TRY(keep_text(state, options, "publish", &state->publish, err));
    TRY(keep_text(state, options, "catalog", &state->catalog, err));

    size_t i;
    json_array_foreach(json_object_get(json, "tables"), i, table) TRY(table_from_json(state, table, err));
    return PARKA_OK;
}

parka_status mirror_state_load(const tbl_env *home, mirror_state *out, parka_error *err) {
    json_t *json = NULL;
    begin(home->mem, out);
    parka_status rc = store_read(home->store, STATE_FILE, &out->stored, err);
    if (rc == PARKA_NOT_FOUND) {
        const char *uri = home->store->uri;
        return err_set(err, rc, "there is no mirror at %.*s", (int)(strlen(uri) - sizeof MIRROR_FOLDER), uri);
    }
    if (rc) return rc;

    rc = tl_body_parse(home->mem, buf_span(&out->stored), &json, err);
    if (!rc) rc = state_from_json(out, json, err);
    json_decref(json);
    return rc ? err_wrap(err, rc, "%s/" STATE_FILE, home->store->uri) : PARKA_OK;
}
