/* A constraint is stored under the lock, once every slice of the state that was read under that lock has passed. A
 * write that commits later finds the constraint in its own check under the lock, and checks its rows again. So no row
 * of parka's slips in between. Most slices are read before the lock is taken, and writers go on meanwhile. */
#include "service/constraints.h"

#include "column/batch.h"
#include "commit/locked_table.h"
#include "read/constraint_scan.h"
#include "service/columns/alter.h"

/* Beside a busy writer there is always one more slice, so the last round keeps the lock. */
#define MOST_UNLOCKED_ROUNDS 3

typedef struct {
    parka_table *table;
    arena a;
    tbl_settings settings;
    properties added; /* The one constraint. */
    constraint_scan scan;
} constraint_change;

/* Gives the table's present columns, unless `out_columns` is NULL. */
static parka_status open_change(parka_table *table, constraint_change *out, col_field *out_columns, parka_error *err) {
    *out = (constraint_change){.table = table, .a.mem = table->env.mem, .added.a = &out->a};
    tbl_state *state;
    tbl_schema schema;
    TRY(tbl_state_load(table, false, &state, err));

    parka_status rc = locked_table_check_writable(state, err);
    if (!rc) rc = options_settle(&table->options, &state->config, &out->settings, err);
    if (!rc && out_columns) rc = schema_load(state, TL_NOW, &out->a, &schema, err);
    if (!rc && out_columns) rc = col_field_copy(&out->a, &schema.user, out_columns, err);
    tbl_state_release(state);
    return rc;
}

static parka_status close_change(constraint_change *change, parka_status rc) {
    VEC_CLEAR(&change->scan.passed);
    arena_clear(&change->a);
    return rc;
}

/* The caller has the lock. A NULL value removes the property. */
static parka_status store_property(constraint_change *change, const char *key, const char *value, parka_error *err) {
    tbl_config config;
    TRY(config_load(&change->table->env, &change->a, &config, err));
    if (value) props_set(&config.props, key, value);
    else props_remove(&config.props, key);
    return config_replace(&change->table->env, &config.props, err);
}

/* ---- Adding ---- */

static parka_status check_name_is_free(const constraint_change *change, const tbl_state *state, parka_error *err) {
    const char *key = change->added.at->key, *stored = props_get(&state->config.props, key);
    if (!stored || !text_starts(key, CONSTRAINT_PREFIX)) return PARKA_OK;
    return err_set(err, PARKA_BAD_INPUT, "the table already has the constraint %s (%s); drop that first",
                   key + strlen(CONSTRAINT_PREFIX), stored);
}

static parka_status check_stored_rows(void *context, tbl_state *state, parka_error *err) {
    constraint_change *change = context;
    TRY(check_name_is_free(change, state, err));
    parka_status rc = constraint_scan_run(&change->scan, state, err);
    return rc == PARKA_HISTORY_CLEANED ? PARKA_CONFLICT : rc; /* A later state has the files. */
}

static parka_status store_if_checked(constraint_change *change, bool is_last_round, bool *out_stored,
                                     parka_error *err) {
    locked_table locked;
    bool has_work = false;
    parka_status rc;
    TRY_DONE(locked_table_enter(change->table, &change->settings, NULL, &locked, err));
    TRY_DONE(check_name_is_free(change, locked.state, err));
    TRY_DONE(is_last_round ? constraint_scan_run(&change->scan, locked.state, err)
                           : constraint_scan_has_work(&change->scan, locked.state, &has_work, err));

    *out_stored = !has_work;
    if (!has_work) rc = store_property(change, change->added.at->key, change->added.at->value, err);
done:
    locked_table_leave(&locked);
    return rc;
}

static parka_status add(constraint_change *change, const char *key, const char *value,
                        const parka_constraint_options *options, parka_error *err) {
    progress_meter progress = progress_start(options->progress, options->progress_data, "reading",
                                             "the check was cancelled, and the constraint was not added");
    TRY(key ? constraint_add_option(&change->added, key, value, err) : err_memory(err));
    change->settings.lock.progress = options->progress;
    change->settings.lock.progress_data = options->progress_data;
    change->scan = (constraint_scan){.constraints = &change->added, .progress = &progress, .passed.mem = change->a.mem};

    bool is_stored = false;
    for (int round = 1; !is_stored; round++) {
        TRY(tbl_with_state(change->table, false, check_stored_rows, change, err));
        TRY(store_if_checked(change, round == MOST_UNLOCKED_ROUNDS, &is_stored, err));
    }
    return PARKA_OK;
}

parka_status constraint_add(parka_table *table, const char *name, const char *condition,
                            const parka_constraint_options *options, parka_error *err) {
    constraint_change change;
    parka_status rc = open_change(table, &change, NULL, err);
    if (!rc) rc = add(&change, arena_printf(&change.a, CONSTRAINT_PREFIX "%s", name), condition, options, err);
    return close_change(&change, rc);
}

/* Gives the column's property, under the name that the table has for it. `*out_field` is NULL if there is none. */
static parka_status find_column(arena *a, const col_field *columns, const char *column, const char **out_key,
                                const col_field **out_field, parka_error *err) {
    buf path = {.mem = a->mem};
    *out_field = col_put_stored_path(&path, columns, column) ? col_field_at_path(columns, buf_text(&path), NULL) : NULL;
    *out_key = arena_printf(a, NOT_NULL_PREFIX "%s", *out_field ? buf_text(&path) : column);
    parka_status rc = *out_key ? buf_status(&path, err) : err_memory(err);
    buf_clear(&path);
    return rc;
}

static parka_status refuse_column(const char *column, parka_error *err) {
    return err_set(err, PARKA_BAD_INPUT, "the table has no column '%s'", column);
}

parka_status constraint_set_not_null(parka_table *table, const char *column, const parka_constraint_options *options,
                                     parka_error *err) {
    constraint_change change;
    col_field columns;
    const col_field *field;
    const char *key;
    parka_status rc;
    TRY_DONE(open_change(table, &change, &columns, err));
    TRY_DONE(find_column(&change.a, &columns, column, &key, &field, err));

    if (!field) rc = refuse_column(column, err);
    else if (field->nullable) rc = add(&change, key, "true", options, err);
done:
    return close_change(&change, rc);
}

/* ---- Dropping ---- */

static parka_status remove_if_stored(constraint_change *change, const char *key, bool *out_was_stored,
                                     parka_error *err) {
    locked_table locked;
    parka_status rc = locked_table_enter(change->table, &change->settings, NULL, &locked, err);
    *out_was_stored = !rc && props_get(&locked.state->config.props, key);
    if (*out_was_stored) rc = store_property(change, key, NULL, err);
    locked_table_leave(&locked);
    return rc;
}

parka_status constraint_drop(parka_table *table, const char *name, bool if_exists, parka_error *err) {
    constraint_change change;
    const char *key;
    bool was_stored;
    parka_status rc;
    TRY_DONE(open_change(table, &change, NULL, err));
    TRY_DONE(constraint_key(&change.a, name, &key, err));
    TRY_DONE(remove_if_stored(&change, key, &was_stored, err));
    if (!was_stored && !if_exists) rc = err_set(err, PARKA_BAD_INPUT, "the table has no constraint %s", name);
done:
    return close_change(&change, rc);
}

static parka_status make_nullable(void *path, arena *a, col_field *columns, parka_error *err) {
    (void)a;
    col_field *field = (col_field *)col_field_at_path(columns, path, NULL);
    if (!field) return refuse_column(path, err);
    field->nullable = true;
    if (!field->avro_default) field->avro_default = "null";
    return PARKA_OK;
}

/* A column that was declared NOT NULL is required in the schema, so this takes a commit. */
static parka_status drop_from_schema(parka_table *table, const char *path, parka_error *err) {
    tbl_state *state;
    TRY(tbl_state_load(table, false, &state, err));
    bool is_needed =
        text_list_has(state->config.key_fields, path) || text_list_has(state->config.ordering_fields, path);
    tbl_state_release(state);

    if (is_needed)
        return err_set(err, PARKA_BAD_INPUT, "'%s' is a key or ordering column, and so can never be null", path);
    return columns_alter(table, &(columns_request){make_nullable, (void *)path, .progress = NULL}, &(parka_commit){0},
                         err);
}

parka_status constraint_drop_not_null(parka_table *table, const char *column, parka_error *err) {
    constraint_change change;
    col_field columns;
    const col_field *field;
    const char *key;
    bool was_stored;
    parka_status rc;
    TRY_DONE(open_change(table, &change, &columns, err));
    TRY_DONE(find_column(&change.a, &columns, column, &key, &field, err));
    if (field && !field->nullable) TRY_DONE(drop_from_schema(table, key + strlen(NOT_NULL_PREFIX), err));

    /* The constraint outlives a column that another engine dropped. */
    TRY_DONE(remove_if_stored(&change, key, &was_stored, err));
    if (!field && !was_stored) rc = refuse_column(column, err);
done:
    return close_change(&change, rc);
}
