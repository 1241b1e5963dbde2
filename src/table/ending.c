#include "table/ending.h"

#include "store/s3/folders.h"
#include "table/config/options.h"
#include "table/files/own.h"

#define PROP_TIMELINE PROP_ENDING ".timeline"
#define PROP_SUCCESSOR PROP_ENDING ".successor"
#define REMOVING "removing"
#define FILLING "filling"
#define SCRATCH_FOLDER ".hoodie/.temp"
#define DEFAULT_WAIT_MS 60000 /* As for a write. */

/* One level down, so that recovery does not take the successor's markers for those of a write. */
const char *ending_successor_folder(arena *a, const char *successor) {
    return arena_printf(a, SCRATCH_FOLDER "/%s/table", successor);
}

static parka_status write_notice(const tbl_env *env, properties *notice, bool replaces, parka_error *err) {
    store *s = env->store;
    buf text = {.mem = env->mem};
    TRY(props_status(notice, err));
    props_print(notice, &text);
    parka_status rc = buf_status(&text, err);
    if (!rc) rc = (replaces ? s->ops->replace : s->ops->create)(s, CONFIG_FILE, buf_span(&text), err);
    buf_clear(&text);
    return rc;
}

parka_status ending_begin(const tbl_env *env, const tbl_config *old, const char *successor, parka_error *err) {
    arena a = {.mem = env->mem};
    properties notice = {.a = &a};
    props_set(&notice, PROP_NAME, old ? old->name : "table");
    props_set(&notice, PROP_VERSION, successor ? "being replaced" : "dropped"); /* Other engines show this. */
    props_set(&notice, PROP_ENDING, old ? REMOVING : FILLING);
    if (old) props_set(&notice, PROP_TIMELINE, old->timeline_folder);
    if (successor) props_set(&notice, PROP_SUCCESSOR, successor);

    parka_status rc = write_notice(env, &notice, old != NULL, err);
    arena_clear(&a);
    return rc;
}

/* Leaves `out` empty if there is no notice. */
static parka_status read_notice(const tbl_env *env, arena *a, properties *out, parka_error *err) {
    tbl_config config;
    parka_status rc = config_load(env, a, &config, err);
    *out = (properties){.a = a};
    if (rc != PARKA_CONFLICT) return rc == PARKA_NOT_FOUND ? PARKA_OK : rc;

    *out = config.props;
    const char *timeline = text_or(props_get(out, PROP_TIMELINE), ".hoodie"),
               *successor = props_get(out, PROP_SUCCESSOR);
    bool is_sound =
        (text_equal(timeline, ".hoodie") || text_starts(timeline, ".hoodie/")) &&
        (successor ? !successor[text_digits(successor)] : text_equal(props_get(out, PROP_ENDING), REMOVING));
    return is_sound ? PARKA_OK : err_set(err, PARKA_CORRUPT, "%s/" CONFIG_FILE " is damaged", env->store->uri);
}

static parka_status remove_old_table(const tbl_env *env, store_lease *lock, const properties *notice,
                                     parka_error *err) {
    const char *successor = props_get(notice, PROP_SUCCESSOR), *spared[2];
    if (successor) {
        /* If its maker dies before it has removed the folder, the heartbeat has the next writer do that. */
        spared[0] = store_join(notice->a, SCRATCH_FOLDER, successor);
        spared[1] = store_join(notice->a, ".hoodie/.heartbeat", successor);
        if (!spared[0] || !spared[1]) return err_memory(err);
    }
    return own_files_remove(env, lock, text_or(props_get(notice, PROP_TIMELINE), ".hoodie"),
                            (text_list){successor ? COUNT_OF(spared) : 0, spared}, err);
}

static parka_status fill(const tbl_env *env, const char *successor, arena *a, parka_error *err) {
    store *s = env->store;
    const char *folder = ending_successor_folder(a, successor), *key = store_join(a, folder, CONFIG_FILE);
    if (!key) return err_memory(err);

    buf text = {.mem = env->mem};
    parka_status rc = store_read(s, key, &text, err);
    if (!rc) rc = own_files_copy(env->mem, s, folder, "", err);
    /* Spark needs the folder even if the timeline is empty. */
    if (!rc && store_is_remote(s) && !strstr(buf_text(&text), PROP_VERSION "=6"))
        rc = s->ops->make_folder(s, ".hoodie/timeline", err);
    if (!rc) rc = s->ops->replace(s, CONFIG_FILE, buf_span(&text), err);
    buf_clear(&text);
    return rc == PARKA_NOT_FOUND ? err_wrap(err, PARKA_CORRUPT, "the table that was to replace this one is gone") : rc;
}

static parka_status finish(const tbl_env *env, store_lease *lock, properties *notice, parka_error *err) {
    const char *successor = props_get(notice, PROP_SUCCESSOR);
    if (text_equal(props_get(notice, PROP_ENDING), REMOVING)) {
        TRY(remove_old_table(env, lock, notice, err));
        if (!successor) return env->store->ops->remove(env->store, CONFIG_FILE, true, err);
        props_set(notice, PROP_ENDING, FILLING);
        TRY(write_notice(env, notice, true, err));
    }
    return fill(env, successor, notice->a, err);
}

/* On S3 a released lock stays as a file. Only its holder can remove it without letting two others take it. */
static void release_and_vanish(const tbl_env *env, store_lease *lock) {
    store *s = env->store;
    if (!s3_remove_lock(s, lock)) lock->release(lock);
    s->ops->prune(s, ".hoodie");
    s->ops->prune(s, "");
}

parka_status ending_finish(const tbl_env *env, store_lease *lock, parka_error *err) {
    arena a = {.mem = env->mem};
    properties notice;
    io_input *in = NULL;
    parka_status rc = read_notice(env, &a, &notice, err);
    if (!rc && notice.count) rc = finish(env, lock, &notice, err);

    bool is_gone = !rc && env->store->ops->open(env->store, CONFIG_FILE, &in, NULL) == PARKA_NOT_FOUND;
    io_close(in);
    if (is_gone) release_and_vanish(env, lock);
    else lock->release(lock);
    arena_clear(&a);
    return rc;
}

/* Of a table that was dropped and created again, any property may differ, and if none does no harm is done. */
static bool is_same_table(const properties *before, const properties *now) {
    static const char *const keys[] = {PROP_GENERATION,       PROP_CREATE_SCHEMA,   PROP_KEY_FIELDS,
                                       PROP_PARTITION_FIELDS, PROP_ORDERING_FIELDS, PROP_MERGE_MODE};
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        if (!text_equal(text_or(props_get(before, keys[i]), ""), text_or(props_get(now, keys[i]), ""))) return false;
    }
    return true;
}

parka_status ending_check_reading(const tbl_env *env, tbl_state *state, const tbl_state *known, parka_status rc,
                                  parka_error *err) {
    /* The oldest instant is the first file to go. */
    bool continues = !rc && known && text_equal(known->timeline.first_active, state->timeline.first_active);
    if (continues || (rc && rc != PARKA_CORRUPT)) return rc;

    arena a = {.mem = env->mem};
    tbl_config now;
    parka_error problem;
    parka_status reread = config_load(env, &a, &now, &problem);
    bool has_ended = reread ? reread == PARKA_CONFLICT : !is_same_table(&state->config.props, &now.props);
    arena_clear(&a);
    if (!has_ended) return reread ? err_set(err, reread, "%s", problem.message) : rc;

    props_set(&state->config.props, PROP_ENDING, REMOVING);
    TRY(props_status(&state->config.props, err));
    return err_set(err, PARKA_CONFLICT, "%s was dropped or replaced while it was being read", env->store->uri);
}

parka_status ending_wait(parka_table *table, parka_error *err) {
    arena a = {.mem = table->env.mem};
    properties notice;
    parka_status found = read_notice(&table->env, &a, &notice, err);
    arena_clear(&a);
    if (found || !notice.count) return found; /* A reader takes no lock unless it must. */

    const char *given = props_get(&table->options, OPTION_LOCK_WAIT);
    store_lease *lock;
    parka_status rc = tbl_lock(
        &table->env, (wait_policy){.wait_ms = given ? strtoull(given, NULL, 10) : DEFAULT_WAIT_MS}, &lock, err);
    if (!rc) rc = ending_finish(&table->env, lock, err);
    return rc ? err_wrap(err, rc, "%s is being dropped or replaced, which has to finish first", table->env.store->uri)
              : PARKA_OK;
}
