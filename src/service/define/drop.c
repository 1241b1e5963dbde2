#include "service/define/drop.h"

#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

#include "publish/choice.h"
#include "service/define/quiet.h"
#include "store/s3/folders.h"
#include "table/ending.h"
#include "table/files/own.h"

#define DROPPED_FOLDER ".dropped"

typedef struct {
    store *parent;         /* Of the folder that has the table's. */
    const char *from, *to; /* The table's folder and its new one, as keys of `parent`. */
    const char *uri;       /* Of the new one. */
} new_home;

static parka_status open_store(const parka_table *table, const char *uri, store **out, parka_error *err) {
    return store_new(table->env.mem, uri, table->storage_options.at, table->storage_options.count, out, err);
}

static parka_status choose_home(const parka_table *table, arena *a, new_home *out, parka_error *err) {
    const tbl_env *env = &table->env;
    const char *uri = env->store->uri;
    char real[PATH_MAX];
    if (!store_is_remote(env->store) && !(uri = realpath(uri, real))) return err_system(err, "find", env->store->uri);

    const char *slash = strrchr(uri, '/');
    if (!slash[1] || (slash > uri && slash[-1] == '/'))
        return err_set(err, PARKA_BAD_INPUT, "%s has no folder above it to keep the old table in; purge it instead",
                       uri);

    tl_time now = tl_time_of_epoch(env->clock->now_ms(env->clock), TL_UTC);
    const char *parent_uri = arena_strndup(a, uri, MAX((size_t)(slash - uri), 1));
    out->from = arena_strdup(a, slash + 1);
    out->to = arena_printf(a, DROPPED_FOLDER "/%.200s-%s", slash + 1, now.text);
    out->uri = out->to ? arena_printf(a, "%.*s/%s", (int)(slash - uri), uri, out->to) : NULL;
    return parent_uri && out->from && out->uri ? open_store(table, parent_uri, &out->parent, err) : err_memory(err);
}

/* The copy has no views, and must not take the catalog's entry back when somebody writes to it. */
static parka_status copy_properties(const tbl_env *env, store *home, arena *a, parka_error *err) {
    tbl_config config;
    TRY(config_load(env, a, &config, err));
    props_remove(&config.props, PROP_PUBLISH);
    props_remove(&config.props, PROP_PUBLISH_CATALOG);
    props_remove(&config.props, PROP_PUBLISH_NAME);
    return config_replace(&(tbl_env){.mem = env->mem, .store = home}, &config.props, err);
}

/* The properties come last, so a copy that was cut short is no table. */
static parka_status set_aside(const parka_table *table, buf *out_uri, parka_error *err) {
    const tbl_env *env = &table->env;
    arena a = {.mem = env->mem};
    new_home place = {0};
    store *home = NULL;
    store_listing there;
    parka_status rc;

    TRY_DONE(choose_home(table, &a, &place, err));
    TRY_DONE(open_store(table, place.uri, &home, err));
    s3_share_probe(place.parent, env->store);
    s3_share_probe(home, env->store);
    TRY_DONE(home->ops->list(home, "", false, &a, &there, err));
    if (there.count) TRY_DONE(err_set(err, PARKA_CONFLICT, "%s is taken; try again", place.uri));
    TRY_DONE(store_keep_private(home, env->store, err));

    rc = own_files_copy(env->mem, place.parent, place.from, place.to, err);
    if (!rc) rc = copy_properties(env, home, &a, err);
    if (rc) (void)store_remove_tree(place.parent, place.to, env->mem, NULL);
    else buf_printf(out_uri, "%s", place.uri);
done:
    store_free(home);
    store_free(place.parent);
    arena_clear(&a);
    return rc ? err_wrap(err, rc, "the old table could not be set aside") : buf_status(out_uri, err);
}

parka_status drop_prepare(const locked_table *locked, bool purges, parka_error *warning, buf *out_kept_uri,
                          parka_error *err) {
    TRY(publish_end(locked->table, locked->state, warning, err));
    return purges ? PARKA_OK : set_aside(locked->table, out_kept_uri, err);
}

/* A link is a name for a table that lies elsewhere, so only the name goes. */
static parka_status drop_link(const char *path, bool purges, buf *out_kept_uri, parka_error *err) {
    char target[PATH_MAX];
    if (!realpath(path, target)) return err_system(err, "follow", path);
    if (purges)
        return err_set(err, PARKA_BAD_INPUT, "%s is a symbolic link; to delete the table's files, purge %s", path,
                       target);

    buf_put_text(out_kept_uri, target);
    TRY(buf_status(out_kept_uri, err));
    return unlink(path) ? err_system(err, "remove", path) : PARKA_OK;
}

static parka_status load_settings(parka_table *table, const wait_policy *wait, tbl_settings *out, parka_error *err) {
    tbl_state *state;
    TRY(tbl_state_load(table, false, &state, err));
    parka_status rc = options_settle(&table->options, &state->config, out, err);
    tbl_state_release(state);
    out->lock.progress = wait->progress;
    out->lock.progress_data = wait->progress_data;
    return rc;
}

parka_status drop_table(parka_table *table, bool purges, const wait_policy *wait, parka_error *warning,
                        buf *out_kept_uri, parka_error *err) {
    const tbl_env *env = &table->env;
    tbl_settings settings;
    struct stat status;
    TRY(load_settings(table, wait, &settings, err));
    if (!store_is_remote(env->store) && !lstat(env->store->uri, &status) && S_ISLNK(status.st_mode))
        return drop_link(env->store->uri, purges, out_kept_uri, err);

    locked_table locked;
    parka_status rc;
    TRY_DONE(quiet_enter(table, &settings, &locked, err));
    TRY_DONE(drop_prepare(&locked, purges, warning, out_kept_uri, err));
    TRY_DONE(ending_begin(env, &locked.state->config, NULL, err));

    locked.borrowed = true;
    rc = ending_finish(env, locked.lock, err);
    if (rc) err_prefix(err, rc, "the table is dropped, and the next look at its place removes the rest of its files");
done:
    locked_table_leave(&locked);
    return rc;
}
