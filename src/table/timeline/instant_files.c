#include "table/timeline/instant_files.h"

const char *instant_key(const tbl_config *config, const char *requested, const char *completed, tl_action action,
                        instant_state state, arena *a) {
    const char *folder = config->timeline_folder;
    action = tl_stored_action(config, action);
    const char *name = tl_action_name(state == TL_COMPLETED ? tl_action_when_completed(action) : action);

    if (state == TL_REQUESTED) return arena_printf(a, "%s/%s.%s.requested", folder, requested, name);
    if (state == TL_INFLIGHT && action == ACTION_COMMIT) return arena_printf(a, "%s/%s.inflight", folder, requested);
    if (state == TL_INFLIGHT) return arena_printf(a, "%s/%s.%s.inflight", folder, requested, name);
    if (!tbl_has_completion_times(config)) return arena_printf(a, "%s/%s.%s", folder, requested, name);
    return arena_printf(a, "%s/%s_%s.%s", folder, requested, completed, name);
}

/* A savepoint bears the time of its commit, and is another instant. */
static bool is_file_of(const tl_instant *instant, const char *name) {
    bool is_of_savepoint = strstr(name, ".savepoint");
    return text_starts(name, instant->requested) && text_digits(name) == strlen(instant->requested) &&
           is_of_savepoint == (instant->action == ACTION_SAVEPOINT);
}

static parka_status remove_files_of(const tbl_state *state, const store_listing *names, const tl_instant *instant,
                                    bool pending, arena *a, parka_error *err) {
    store *s = state->env->store;
    const char *previous = NULL; /* Syncing the last removal makes them all durable. */
    for (size_t i = 0; i < names->count; i++) {
        const char *name = names->at[i].name;
        if (!is_file_of(instant, name) || pending != (text_ends(name, ".requested") || text_ends(name, ".inflight")))
            continue;
        if (previous) TRY(s->ops->remove(s, previous, false, err));
        if (!(previous = store_join(a, state->config.timeline_folder, name))) return err_memory(err);
    }
    return previous ? s->ops->remove(s, previous, true, err) : PARKA_OK;
}

parka_status instant_remove(const tbl_state *state, const store_listing *names, const tl_instant *instant,
                            parka_error *err) {
    arena a = {.mem = state->env->mem};
    parka_status rc = remove_files_of(state, names, instant, true, &a, err);
    if (!rc) rc = remove_files_of(state, names, instant, false, &a, err);
    arena_clear(&a);
    return rc;
}
