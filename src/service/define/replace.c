#include "service/define/replace.h"

#include <stdio.h>

#include "column/cast/cast.h"
#include "commit/heartbeat.h"
#include "commit/markers.h"
#include "commit/metadata/secondary_index.h"
#include "service/define/drop.h"
#include "service/define/quiet.h"
#include "store/within.h"
#include "table/config/shared_settings.h"
#include "table/constraints.h"
#include "table/ending.h"
#include "table/inherit.h"
#include "table/nesting.h"
#include "write/creating.h"
#include "write/read_set.h"
#include "write/write.h"

typedef struct {
    parka_table *table;
    const replace_request *request;
    tbl_state *old; /* As it was at the start, or NULL. */
    arena a;

    /* The successor, if the table gets one. */
    tl_time name;
    heartbeat *beat;
    bool is_decided; /* It has taken the old table's place, or may have. */
} replacement;

/* ---- By a commit ---- */

/* Whether the new columns keep those that the old table's secondary and expression indexes are made of. */
static parka_status keeps_indexed_columns(replacement *self, const col_field *columns, bool *out, parka_error *err) {
    mdt_indexes listed = mdt_listed(&self->old->config);
    mdt_snapshot snapshot;
    tbl_schema next;
    *out = true;
    if (!(listed & MDT_NAMED)) return PARKA_OK;
    TRY(schema_from_columns(&self->a, columns, &next, err));

    parka_status rc = mdt_open(self->old, listed, &snapshot, err);
    if (!rc) {
        rc = named_indexes_check_schema(&snapshot, &next, err);
        *out = rc != PARKA_UNSUPPORTED;
    }
    mdt_close(&snapshot);
    return *out ? rc : PARKA_OK;
}

static parka_status can_commit(replacement *self, bool *out, parka_error *err) {
    const tbl_config *config = &self->old->config;
    tbl_schema old;
    col_field columns;
    TRY(schema_load(self->old, TL_NOW, &self->a, &old, err));
    TRY(col_field_for_table(&self->a, self->request->rows->schema, &columns, err));
    TRY(inherit_is_same_layout(config, &self->table->options, &old.user, &columns, out, err));

    if (!*out) return PARKA_OK;

    /* Under schema-on-read a commit cannot replace the columns, and under non-blocking concurrency not the rows. */
    *out = !old.history && !shared_settings_are_non_blocking(&config->props);
    if (*out) TRY(keeps_indexed_columns(self, &columns, out, err));
    return *out ? PARKA_OK : inherit_index(config, &self->table->options, err);
}

static parka_status commit_in_place(replacement *self, parka_commit *out, parka_error *err) {
    parka_table *table = self->table;
    parka_write_options options = self->request->options;
    options.mode = PARKA_OVERWRITE;
    options.replace_schema = true;

    table->redefines = true;
    parka_status rc = write_rows(table, self->old, &write_local_steps, self->request->rows, NULL, &options, out, err);
    table->redefines = false;
    return rc;
}

/* ---- By a successor ---- */

/* Its name is a heartbeat's that is no instant's, as a driver's is, so recovery removes what a crash leaves. */
static parka_status open_successor(replacement *self, parka_table **out, parka_error *err) {
    const tbl_env *env = &self->table->env;
    tl_time now = tl_time_of_epoch(env->clock->now_ms(env->clock), TL_UTC);
    (void)snprintf(self->name.text, sizeof self->name.text, "%.17s%06u", now.text,
                   (unsigned)(env->clock->random(env->clock) % 1000000));
    const char *folder = ending_successor_folder(&self->a, self->name.text);
    TRY(folder ? heartbeat_start(env, self->name.text, &self->beat, err) : err_memory(err));

    store *within;
    TRY(tbl_handle_new_beside(self->table, "/", &(parka_open_options){0}, out, err));
    TRY(store_new_within(env->mem, env->store, folder, &within, err));
    store_free((*out)->env.store);
    (*out)->env.store = within;
    (*out)->env.clock = env->clock;
    (*out)->env.spill_folder = env->spill_folder;

    const properties *given = &self->table->options;
    for (size_t i = 0; i < given->count; i++) props_set(&(*out)->options, given->at[i].key, given->at[i].value);
    if (!self->old) return props_status(&(*out)->options, err);

    static const char *const kept[] = {PROP_NAME, PROP_DATABASE, PROP_PUBLISH};
    for (size_t i = 0; i < COUNT_OF(kept); i++) {
        const char *value = props_get(&self->old->config.props, kept[i]);
        if (value && !props_get(given, kept[i])) props_set(&(*out)->options, kept[i], value);
    }
    TRY(inherit_settings(&self->old->config, &(*out)->options, err));
    return props_status(&(*out)->options, err);
}

/* It keeps the old table's catalog, as it does its views. Those start anew once it is in place. */
static parka_status complete_properties(replacement *self, parka_table *successor, parka_error *err) {
    static const char *const keys[] = {PROP_PUBLISH_CATALOG, PROP_PUBLISH_NAME};
    if (!self->old) return PARKA_OK;

    tbl_config config;
    TRY(config_load(&successor->env, &self->a, &config, err));
    props_set(&config.props, PROP_GENERATION, self->name.text);
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        const char *value = props_get(&self->old->config.props, keys[i]);
        if (value && !props_get(&config.props, keys[i])) props_set(&config.props, keys[i], value);
    }
    return config_replace(&successor->env, &config.props, err);
}

static parka_status build_successor(replacement *self, parka_commit *out, parka_error *err) {
    const replace_request *request = self->request;
    parka_table *successor = NULL;
    tbl_state *state = NULL;
    new_table made;
    parka_status rc;
    TRY_DONE(open_successor(self, &successor, err));
    TRY_DONE(table_create_for_input(successor, request->rows->schema, &made, &state, err));
    TRY_DONE(complete_properties(self, successor, err));
    if (request->is_definition_only) goto done;

    tbl_state_release(state);
    state = NULL;
    TRY_DONE(tbl_state_load(successor, false, &state, err));
    parka_write_options options = request->options;
    options.mode = state->config.key_fields.count && !options.unique_keys ? PARKA_UPSERT : PARKA_APPEND;
    options.unique_keys = options.replace_schema = false;
    options.unchanged_since = NULL;
    rc = write_rows(successor, state, &write_local_steps, request->rows, NULL, &options, out, err);
    if (rc == PARKA_COMMIT_UNKNOWN)
        rc = err_set(err, PARKA_IO, "storage failed as the new table's rows were committed");
done:
    tbl_state_release(state);
    tbl_handle_release(successor);
    return rc;
}

static parka_status refuse_existing(const parka_table *table, parka_error *err) {
    return err_set(err, PARKA_EXISTS, "a Hudi table already exists at %s", table->env.store->uri);
}

/* Leaves `out->state` NULL if there is no table. */
static parka_status lock_place(replacement *self, tbl_settings *settings, locked_table *out, parka_error *err) {
    parka_table *table = self->table;
    tbl_state *now = NULL;
    parka_status rc = tbl_state_load(table, false, &now, err);
    if (rc && rc != PARKA_NOT_FOUND) return rc;

    bool exists = now;
    rc = options_settle(&(properties){0}, exists ? &now->config : &(tbl_config){0}, settings, err);
    tbl_state_release(now);
    const char *wait = props_get(&table->options, OPTION_LOCK_WAIT);
    if (wait) settings->lock.wait_ms = strtoull(wait, NULL, 10);
    settings->lock.progress = self->request->options.progress;
    settings->lock.progress_data = self->request->options.progress_data;
    if (rc) return rc;

    if (!exists) return tbl_lock(&table->env, settings->lock, &out->lock, err);
    return self->request->may_replace ? quiet_enter(table, settings, out, err) : refuse_existing(table, err);
}

static parka_status end_old_table(replacement *self, const locked_table *locked, parka_error *err) {
    notice_list *notices = self->request->rows->notices;
    parka_error warning = {0};
    buf kept_uri = {.mem = self->a.mem};
    TRY(read_set_check(self->request->options.unchanged_since, locked->state, err));

    parka_status rc = drop_prepare(locked, self->request->purges, &warning, &kept_uri, err);
    if (!rc && warning.code) rc = notice_add(notices, err, "%s", warning.message);
    if (!rc && kept_uri.size)
        rc = notice_add(notices, err, "the new table starts a new history; the old one is now at %s",
                        buf_text(&kept_uri));
    buf_clear(&kept_uri);
    return rc;
}

static parka_status take_place(replacement *self, parka_error *err) {
    const tbl_env *env = &self->table->env;
    tbl_settings settings;
    locked_table locked = {0};
    parka_status rc;
    TRY_DONE(lock_place(self, &settings, &locked, err));
    TRY_DONE(heartbeat_check(self->beat, err)); /* Otherwise recovery, or another ending, has removed its files. */
    if (locked.state) TRY_DONE(end_old_table(self, &locked, err));

    rc = ending_begin(env, locked.state ? &locked.state->config : NULL, self->name.text, err);
    self->is_decided = !rc || rc == PARKA_IO;
    if (rc == PARKA_EXISTS) rc = refuse_existing(self->table, err);
    if (rc) goto done;

    locked.borrowed = true;
    rc = ending_finish(env, locked.lock, err);
done:
    locked_table_leave(&locked);
    return rc;
}

static void close_successor(replacement *self, parka_status rc) {
    const tbl_env *env = &self->table->env;
    bool is_needed = rc && self->is_decided;
    if (!self->beat) return;
    heartbeat_stop(self->beat, is_needed || markers_forget(env, self->name.text, NULL));

    static const char *const folders[] = {MARKERS_FOLDER, HEARTBEAT_FOLDER, ".hoodie"};
    for (size_t i = 0; i < COUNT_OF(folders); i++) env->store->ops->prune(env->store, folders[i]);
}

static parka_status replace_by_successor(replacement *self, parka_commit *out, parka_error *err) {
    store *s = self->table->env.store;
    io_input *root = NULL;
    bool makes_root = !self->old && s->ops->open(s, "", &root, NULL) == PARKA_NOT_FOUND;
    io_close(root);
    if (!self->old) TRY(tbl_check_nesting(self->table, err));

    parka_status rc = build_successor(self, out, err);
    if (!rc) {
        rc = take_place(self, err);
        if (rc == PARKA_EXISTS && self->request->may_replace) rc = take_place(self, err); /* It was made just now. */
    }
    close_successor(self, rc);
    if (rc && makes_root) s->ops->prune(s, "");

    if (!rc || !self->is_decided) return rc;
    err_prefix(err, rc, "the next look at the table finishes its replacement, if that was decided");
    return err_in_doubt(err, *out->requested_time ? out->requested_time : "0");
}

parka_status replace_table(parka_table *table, const replace_request *request, parka_commit *out, parka_error *err) {
    replacement self = {.table = table, .request = request, .a.mem = table->env.mem};
    bool is_commit = false;
    *out = (parka_commit){0};
    if (request->options.executor) return err_set(err, PARKA_UNSUPPORTED, "replacing a table does not run as tasks");

    parka_status rc = tbl_state_load(table, false, &self.old, err);
    if (rc == PARKA_NOT_FOUND) rc = PARKA_OK;
    if (!rc && self.old)
        rc = request->may_replace ? locked_table_check_writable(self.old, err) : refuse_existing(table, err);
    if (!rc && self.old) rc = can_commit(&self, &is_commit, err);
    if (!rc) rc = is_commit ? commit_in_place(&self, out, err) : replace_by_successor(&self, out, err);

    constraints_remove(&table->options);
    tbl_state_release(self.old);
    arena_clear(&self.a);
    return rc;
}
