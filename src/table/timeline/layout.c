#include "table/timeline/layout.h"

#include "table/timeline/archive/manifest.h"

static const char *count_of_moves(const tbl_config *config) {
    return text_or(props_get(&config->props, PROP_LAYOUT_MOVES), "0");
}

parka_status tl_layout_check(const tbl_env *env, const tbl_config *config, parka_error *err) {
    if (!config->props.count) return PARKA_OK; /* The metadata table never moves: it is built anew. */

    arena a = {.mem = env->mem};
    tbl_config now;
    parka_status rc = config_load(env, &a, &now, err);
    if (!rc &&
        (now.timeline_layout != config->timeline_layout || !text_equal(count_of_moves(&now), count_of_moves(config))))
        rc = err_set(err, PARKA_CONFLICT, "the table's version changed while it was being read");
    arena_clear(&a);
    return rc;
}

static parka_status put_marker(store *s, const char *folder, arena *a, parka_error *err) {
    const char *key = store_join(a, folder, LAYOUT_MARKER);
    parka_status rc = key ? s->ops->create(s, key, (span){0}, err) : err_memory(err);
    return rc == PARKA_EXISTS ? PARKA_OK : rc;
}

parka_status tl_layout_mark(const tbl_env *env, const tbl_config *config, parka_error *err) {
    store *s = env->store;
    arena a = {.mem = env->mem};
    store_listing archived;
    parka_status rc = s->ops->list(s, config->history_folder, false, &a, &archived, err);
    if (!rc && archived.count) rc = put_marker(s, config->history_folder, &a, err);
    if (!rc) rc = put_marker(s, config->timeline_folder, &a, err);
    arena_clear(&a);
    return rc;
}

/* The files of instants and of both kinds of archive. Layout 1 shares its folder with much else. */
static bool is_timeline_file(const store_entry *entry) {
    const char *name = entry->name;
    size_t digits = text_digits(name);
    if (entry->is_folder) return false;
    if (digits) return name[digits] == '.' || name[digits] == '_';
    return text_starts(name, ".commits_.archive") || tl_manifest_number(name) || !strcmp(name, "_version_");
}

static parka_status empty_folder(store *s, const char *folder, arena *a, parka_error *err) {
    store_listing names;
    const char *previous = NULL; /* Syncing the last removal makes them all durable. */
    TRY(s->ops->list(s, folder, false, a, &names, err));
    for (const store_entry *entry = names.at; entry < names.at + names.count; entry++) {
        if (!is_timeline_file(entry)) continue;
        if (previous) TRY(s->ops->remove(s, previous, false, err));
        if (!(previous = store_join(a, folder, entry->name))) return err_memory(err);
    }
    return previous ? s->ops->remove(s, previous, true, err) : PARKA_OK;
}

static parka_status tidy(store *s, const tbl_config *config, arena *a, parka_error *err) {
    tbl_config other = {.props = config->props, .timeline_layout = config->timeline_layout == 1 ? 2 : 1};
    TRY(config_place_timeline(&other, tl_layout_old_archive_name(&config->props), a, err));
    TRY(empty_folder(s, other.timeline_folder, a, err));
    TRY(empty_folder(s, other.history_folder, a, err));

    const char *folders[] = {config->timeline_folder, config->history_folder};
    for (size_t i = 0; i < COUNT_OF(folders); i++) {
        const char *key = store_join(a, folders[i], LAYOUT_MARKER);
        TRY(key ? s->ops->remove(s, key, false, err) : err_memory(err));
    }
    return PARKA_OK;
}

parka_status tl_layout_tidy(const tbl_env *env, const tbl_config *config, parka_error *err) {
    arena a = {.mem = env->mem};
    parka_status rc = tidy(env->store, config, &a, err);
    arena_clear(&a);
    return rc;
}
