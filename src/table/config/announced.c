#include "table/config/announced.h"

#define PREFIX "parka.announced."
#define PROP_AT PREFIX "at"
#define SET_PREFIX PREFIX "set."
#define UNSET_PREFIX PREFIX "unset."

static void put_marked(properties *props, const char *prefix, const char *key, const char *value) {
    props_set(props, arena_printf(props->a, "%s%s", prefix, key), value);
}

parka_status announced_store(const tbl_env *env, const properties *stored, const properties *next, const char *instant,
                             parka_error *err) {
    properties both = {.a = stored->a};
    size_t changes = 0;
    for (size_t i = 0; i < stored->count; i++) {
        const parka_option *old = &stored->at[i];
        if (text_starts(old->key, PREFIX)) continue; /* Of an attempt that died, and that this commit overtakes. */
        props_set(&both, old->key, old->value);
        if (!*old->value || props_get(next, old->key)) continue;
        put_marked(&both, UNSET_PREFIX, old->key, "true");
        changes++;
    }

    for (size_t i = 0; i < next->count; i++) {
        const parka_option *wanted = &next->at[i];
        if (text_equal(text_or(props_get(stored, wanted->key), ""), wanted->value)) continue;
        put_marked(&both, SET_PREFIX, wanted->key, wanted->value);
        changes++;
    }
    if (!changes) return PARKA_OK;

    props_set(&both, PROP_AT, instant);
    both.comments = stored->comments;
    return config_replace(env, &both, err);
}

/* An instant that was rolled back is settled under that same lock, so one that is before the timeline was archived. */
static bool has_committed(const tl_timeline *timeline, const char *instant) {
    const tl_instant *found = tl_find_write(timeline, instant);
    return found ? found->commit != NULL : timeline->first_active && strcmp(instant, timeline->first_active) < 0;
}

static void apply(properties *props) {
    for (size_t i = 0; i < props->count; i++) {
        parka_option each = props->at[i];
        if (text_starts(each.key, SET_PREFIX)) props_set(props, each.key + strlen(SET_PREFIX), each.value);
        if (!text_starts(each.key, UNSET_PREFIX) || !props_get(props, each.key + strlen(UNSET_PREFIX))) continue;
        props_remove(props, each.key + strlen(UNSET_PREFIX));
        i = SIZE_MAX; /* The others have moved, so start again. */
    }
}

parka_status announced_follow(tbl_state *state, parka_error *err) {
    properties *props = &state->config.props;
    const char *instant = props_get(props, PROP_AT);
    if (instant && has_committed(&state->timeline, instant)) apply(props);
    return props_status(props, err);
}

parka_status announced_settle(const tbl_state *state, parka_error *err) {
    const char *instant = props_get(&state->config.props, PROP_AT);
    const tl_instant *found = instant ? tl_find_write(&state->timeline, instant) : NULL;
    if (!instant || (found && !found->commit)) return PARKA_OK;

    arena a = {.mem = state->env->mem};
    tbl_config config;
    parka_status rc = config_load(state->env, &a, &config, err);
    if (!rc && has_committed(&state->timeline, instant)) apply(&config.props);
    for (size_t i = config.props.count; !rc && i-- > 0;) {
        if (text_starts(config.props.at[i].key, PREFIX)) props_remove(&config.props, config.props.at[i].key);
    }
    if (!rc) rc = config_replace(state->env, &config.props, err);
    arena_clear(&a);
    return rc;
}
