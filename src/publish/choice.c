#include "publish/choice.h"

#include "publish/catalog_sync.h"
#include "publish/columns.h"
#include "publish/formats.h"

static publish_choice stored_choice(const tbl_config *config) {
    return (publish_choice){text_or(props_get(&config->props, PROP_PUBLISH), ""),
                            text_or(props_get(&config->props, PROP_PUBLISH_CATALOG), ""),
                            text_or(props_get(&config->props, PROP_PUBLISH_NAME), "")};
}

static bool is_same_catalog(publish_choice a, publish_choice b) {
    return !strcmp(a.catalog_uri, b.catalog_uri) && !strcmp(a.name, b.name);
}

static parka_status lock_table(parka_table *table, const tbl_state *state, const publish_request *request,
                               store_lease **out, parka_error *err) {
    tbl_settings settings;
    wait_policy policy = request->lock;
    TRY(options_settle(&table->options, &state->config, &settings, err));
    policy.wait_ms = settings.lock.wait_ms;
    return tbl_lock(&table->env, policy, out, err);
}

/* The caller holds the lock. */
static parka_status store_choice(const tbl_env *env, publish_choice choice, arena *a, parka_error *err) {
    const parka_option settings[] = {
        {PROP_PUBLISH, choice.formats}, {PROP_PUBLISH_CATALOG, choice.catalog_uri}, {PROP_PUBLISH_NAME, choice.name}};
    tbl_config config;
    TRY(config_load(env, a, &config, err));
    publish_choice stored = stored_choice(&config);
    if (!strcmp(stored.formats, choice.formats) && is_same_catalog(stored, choice)) return PARKA_OK;

    for (size_t i = 0; i < COUNT_OF(settings); i++) {
        if (*settings[i].value) props_set(&config.props, settings[i].key, settings[i].value);
        else props_remove(&config.props, settings[i].key);
    }
    TRY(props_status(&config.props, err));
    return config_replace(env, &config.props, err);
}

/* The handle's last state then has the choice. */
static parka_status change_choice(parka_table *table, const tbl_state *state, publish_choice choice,
                                  const publish_request *request, arena *a, parka_error *err) {
    store_lease *lock;
    tbl_state *changed = NULL;
    TRY(lock_table(table, state, request, &lock, err));
    parka_status rc = store_choice(&table->env, choice, a, err);
    lock->release(lock);
    if (!rc) rc = tbl_state_load(table, false, &changed, err);
    tbl_state_release(changed);
    return rc;
}

/* Fills in what the user left out, and checks the whole. */
static parka_status complete_choice(parka_table *table, const tbl_state *state, publish_choice *choice, arena *a,
                                    parka_error *err) {
    publish_choice stored = stored_choice(&state->config);
    pub_formats formats;
    TRY(pub_formats_parse(text_or(choice->formats, stored.formats), &formats, err));
    if (!(choice->formats = pub_formats_text(formats, a))) return err_memory(err);
    choice->catalog_uri = text_or(choice->catalog_uri, stored.catalog_uri);
    if (choice->name && !*choice->catalog_uri) return err_set(err, PARKA_BAD_INPUT, "a name needs a catalog");
    choice->name = *choice->catalog_uri ? text_or(choice->name, stored.name) : "";

    if (!formats && !*choice->catalog_uri)
        return err_set(err, PARKA_BAD_INPUT, "say what to publish the table as: iceberg, delta or both");
    if (*choice->catalog_uri && !*choice->name)
        return err_set(err, PARKA_BAD_INPUT, "a catalog needs a name for the table, such as db.table");

    const char *uri;
    TRY(pub_table_uri(&table->env, a, &uri, err));
    if (pub_refused_at(formats, &state->config, uri, err)) return PARKA_BAD_INPUT;
    if (*choice->catalog_uri) TRY(pub_catalog_check(table, state, choice->catalog_uri, choice->name, formats, a, err));

    tbl_schema columns;
    pub_schema schema;
    TRY(schema_load(state, TL_NOW, a, &columns, err));
    return pub_schema_make(&state->config, &columns, formats, 0, a, &schema, err);
}

static void leave_catalog(parka_table *table, const tbl_state *state, arena *a, parka_error *warning) {
    parka_error failure;
    if (!props_get(&state->config.props, PROP_PUBLISH_CATALOG)) return;
    parka_status rc = pub_catalog_leave(table, state, a, &failure);
    if (rc) err_describe(warning, rc, "the table's entries stay in its former catalog: %s", failure.message);
}

static parka_status choose(parka_table *table, const tbl_state *state, publish_choice choice,
                           const publish_request *request, arena *a, parka_error *err) {
    publish_choice before = stored_choice(&state->config);
    TRY(complete_choice(table, state, &choice, a, err));
    TRY(change_choice(table, state, choice, request, a, err));
    if (!is_same_catalog(before, choice)) leave_catalog(table, state, a, request->warning);

    parka_status rc = publish_catch_up(table, request, err);
    /* Only a look at every file group can tell some refusals. Left stored, the choice would fail after each write. */
    if (rc == PARKA_UNSUPPORTED || rc == PARKA_BAD_INPUT) {
        if (pub_is_wanted(&state->config)) (void)change_choice(table, state, before, request, a, NULL);
        else (void)publish_drop(table, &(publish_request){.lock = request->lock}, NULL);
    }
    return rc;
}

parka_status publish_choose(parka_table *table, publish_choice choice, const publish_request *request,
                            parka_error *err) {
    arena a = {.mem = table->env.mem};
    tbl_state *state;
    table->has_chosen_views = true;
    TRY(tbl_state_load(table, false, &state, err));
    parka_status rc = choose(table, state, choice, request, &a, err);
    tbl_state_release(state);
    arena_clear(&a);
    return rc;
}

parka_status publish_check_option(parka_table *table, parka_error *err) {
    pub_formats formats;
    TRY(pub_formats_parse(props_get(&table->options, PROP_PUBLISH), &formats, err));
    if (formats) props_set(&table->options, PROP_PUBLISH, pub_formats_text(formats, &table->a));
    else props_remove(&table->options, PROP_PUBLISH);
    return props_status(&table->options, err);
}

parka_status publish_choose_by_option(parka_table *table, const publish_request *request, parka_error *err) {
    const char *option = props_get(&table->options, PROP_PUBLISH);
    if (!option || atomic_exchange(&table->has_chosen_views, true)) return PARKA_OK;

    arena a = {.mem = table->env.mem};
    tbl_state *state;
    pub_formats wanted, stored;
    parka_status rc;
    TRY(tbl_state_load(table, false, &state, err));
    TRY_DONE(pub_formats_parse(option, &wanted, err));
    TRY_DONE(pub_formats_stored(&state->config, &stored, err));
    if (!(wanted & ~stored)) goto done;

    publish_choice choice = {.formats = pub_formats_text(wanted | stored, &a)};
    rc = choice.formats ? choose(table, state, choice, request, &a, err) : err_memory(err);
done:
    if (rc) table->has_chosen_views = false;
    tbl_state_release(state);
    arena_clear(&a);
    return rc;
}

/* The head goes first and the choice last. After a crash the next write thus starts the views anew, and none is left
 * behind stale. A folder that is not parka's stays. */
static parka_status remove_views(const tbl_env *env, parka_error *err) {
    TRY(env->store->ops->remove(env->store, PUB_HEAD_KEY, true, err));
    for (pub_format_id id = 0; id < PUB_FORMATS; id++) {
        parka_status rc = pub_format_of(id)->drop(env, err);
        if (rc && rc != PARKA_BAD_INPUT) return rc;
    }
    return store_remove_tree(env->store, PUBLISH_FOLDER, env->mem, err);
}

parka_status publish_end(parka_table *table, const tbl_state *state, parka_error *warning, parka_error *err) {
    if (!pub_is_wanted(&state->config)) return PARKA_OK;
    arena a = {.mem = table->env.mem};
    leave_catalog(table, state, &a, warning);
    arena_clear(&a);
    return remove_views(&table->env, err);
}

parka_status publish_drop(parka_table *table, const publish_request *request, parka_error *err) {
    arena a = {.mem = table->env.mem};
    tbl_state *state;
    store_lease *lock;
    table->has_chosen_views = true;
    TRY(tbl_state_load(table, false, &state, err));
    leave_catalog(table, state, &a, request->warning);

    parka_status rc = lock_table(table, state, request, &lock, err);
    if (!rc) {
        rc = remove_views(&table->env, err);
        if (!rc) rc = store_choice(&table->env, (publish_choice){"", "", ""}, &a, err);
        lock->release(lock);
    }
    tbl_state_release(state);
    arena_clear(&a);
    return rc;
}
