#include "table/state_remote.h"

#include <stdio.h>

#include "store/prefetch.h"
#include "table/ending.h"
#include "table/files/cache.h"
#include "table/schema/schema.h"

#define USUAL_TIMELINE ".hoodie/timeline"

static bool names_a_commit(const store_entry *entry) {
    const char *name = entry->name;
    return !entry->is_folder && text_digits(name) &&
           (text_ends(name, ".commit") || text_ends(name, ".deltacommit") || text_ends(name, ".replacecommit"));
}

static bool is_known(const tbl_state *known, const char *name) {
    tl_time requested;
    (void)snprintf(requested.text, sizeof requested.text, "%.*s", (int)text_digits(name), name);
    const tl_instant *found = known ? tl_find_write(&known->timeline, requested.text) : NULL;
    return found && found->commit && text_equal(found->file_name, name);
}

static size_t count_active(const tbl_state *state, const char **oldest) {
    size_t count = 0;
    for (size_t i = 0; state && i < state->timeline.count; i++) {
        const tl_instant *instant = &state->timeline.at[i];
        if (instant->commit && instant->file_name && !count++) *oldest = instant->file_name;
    }
    return count;
}

/* Asks for the commits that are new, and for the second listing that tl_list needs. If no commit is new or gone,
 * this listing agrees with the known state, and serves as the second too. The view's cache is fetched only if the
 * oldest commit has changed. */
static void want_commits(store_prefetch *prefetch, const char *folder, const tbl_state *known, bool *keeps_cache) {
    store_listing names = *prefetch_peek(prefetch, folder);
    const char *known_oldest = NULL, *oldest = NULL;
    size_t num_known = count_active(known, &known_oldest), num_kept = 0, num_new = 0;
    for (const store_entry *entry = names.at; entry < names.at + names.count; entry++) {
        if (!names_a_commit(entry)) continue;
        bool kept = is_known(known, entry->name);
        oldest = text_or(oldest, entry->name);
        num_kept += kept;
        num_new += !kept;
        if (!kept) prefetch_want_file(prefetch, store_join(&prefetch->a, folder, entry->name));
    }

    if (!num_new && num_kept == num_known) prefetch_repeat(prefetch, folder);
    else prefetch_want_listing(prefetch, folder);
    *keeps_cache = !oldest || text_equal(oldest, known_oldest);
    if (!*keeps_cache) prefetch_want_file(prefetch, VIEW_CACHE_FILE);
    if (!*keeps_cache) prefetch_want_file(prefetch, CONFIG_FILE); /* For ending_check_reading. */
}

static parka_status take_view_cache(tbl_state *state, store_prefetch *prefetch, const tbl_state *known, bool keeps,
                                    parka_error *err) {
    buf bytes = {.mem = state->a.mem};
    parka_status rc = keeps ? PARKA_OK : store_read(&prefetch->base, VIEW_CACHE_FILE, &bytes, err);
    if (keeps && known) buf_put_span(&bytes, known->view_cache);
    state->view_cache.size = bytes.size;
    state->view_cache.at = arena_adopt(&state->a, &bytes);
    if (rc && rc != PARKA_NOT_FOUND) return rc;
    return state->view_cache.at ? PARKA_OK : err_memory(err);
}

/* Whether the table still has no schema history, so that its folder need not be listed. A commit that starts a
 * history says so, and it cannot have come and gone unseen while a known commit is still active. */
static bool still_lacks_history(const tbl_state *state, const tbl_state *known) {
    const tl_instant *last = known ? tl_latest_write(&known->timeline, TL_NOW) : NULL;
    for (size_t i = 0; i < state->timeline.count; i++) {
        const tl_commit *commit = state->timeline.at[i].commit;
        if (commit && commit->schema_with_ids) return false;
    }
    return !last || (known->lacks_schema_history && is_known(state, text_or(last->file_name, "")));
}

static parka_status read_through(store_prefetch *prefetch, tbl_state *state, const tbl_state *known, bool archive,
                                 parka_error *err) {
    tbl_env env = *state->env;
    bool keeps_cache, first = !known || !tl_latest_write(&known->timeline, TL_NOW);
    env.store = &prefetch->base;

    prefetch_want_file(prefetch, CONFIG_FILE);
    prefetch_want_listing(prefetch, known ? known->config.timeline_folder : USUAL_TIMELINE);
    if (first) prefetch_want_listing(prefetch, SCHEMA_HISTORY_FOLDER);
    TRY(prefetch_fetch(prefetch, err));
    TRY(config_load(&env, &state->a, &state->config, err));

    const char *folder = state->config.timeline_folder;
    if (!prefetch_peek(prefetch, folder)) prefetch_want_listing(prefetch, folder);
    TRY(prefetch_fetch(prefetch, err));
    want_commits(prefetch, folder, known, &keeps_cache);
    TRY(prefetch_fetch(prefetch, err));

    parka_status rc = tl_load(&env, &state->config, archive, tbl_known_timeline(known, &state->config), &state->a,
                              &state->timeline, err);
    TRY(ending_check_reading(&env, state, known, rc, err));
    state->lacks_schema_history =
        still_lacks_history(state, known) && !(first && prefetch_peek(prefetch, SCHEMA_HISTORY_FOLDER)->count);
    return take_view_cache(state, prefetch, known, keeps_cache, err);
}

parka_status state_read_remote(tbl_state *state, const tbl_state *known, bool archive, parka_error *err) {
    store_prefetch prefetch = prefetch_new(state->env->mem, state->env->store);
    parka_status rc = read_through(&prefetch, state, known, archive, err);
    prefetch_clear(&prefetch);
    return rc;
}
