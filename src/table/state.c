#include "table/state.h"

#include "os/os.h"
#include "table/config/announced.h"
#include "table/config/options.h"
#include "table/config/shared_settings.h"
#include "table/ending.h"
#include "table/file_cache.h"
#include "table/state_remote.h"
#include "table/timeline/time/writer_zone.h"

#define MOST_ATTEMPTS 50
#define REMOTE_THREADS 16 /* At least, since they spend much of their time waiting. */

void tbl_state_release(tbl_state *state) {
    if (!state || --state->references) return;
    tl_clear(&state->timeline);
    arena_clear(&state->a);
    tbl_state_release(state->base);
    mem_free(state);
}

tbl_state *tbl_state_latest(parka_table *table) {
    pthread_mutex_lock(&table->lock);
    tbl_state *latest = table->latest;
    if (latest) latest->references++;
    pthread_mutex_unlock(&table->lock);
    return latest;
}

static void set_latest(parka_table *table, tbl_state *state) {
    state->references++;
    pthread_mutex_lock(&table->lock);
    tbl_state *earlier = table->latest;
    table->latest = state;
    pthread_mutex_unlock(&table->lock);
    tbl_state_release(earlier);
}

static parka_status read_local(tbl_state *state, const tbl_state *known, bool archive, parka_error *err) {
    TRY(config_load(state->env, &state->a, &state->config, err));
    parka_status rc = tl_load(state->env, &state->config, archive, tbl_known_timeline(known, &state->config), &state->a,
                              &state->timeline, err);
    return ending_check_reading(state->env, state, known, rc, err);
}

static bool has_ended(const tbl_state *state) { return props_get(&state->config.props, PROP_ENDING); }

/* The timeline may move between the reading of the properties and its own; see table/timeline/layout.h. */
static parka_status read_table(tbl_state *state, const tbl_state *known, bool archive, parka_error *err) {
    parka_status rc = PARKA_CONFLICT;
    for (int attempt = 0; rc == PARKA_CONFLICT && attempt < MOST_ATTEMPTS && !has_ended(state); attempt++) {
        tl_clear(&state->timeline);
        rc = (store_is_remote(state->env->store) ? state_read_remote : read_local)(state, known, archive, err);
    }
    return rc;
}

static key_caching choose_key_caching(const properties *options, const tbl_config *config) {
    const char *choice = options_setting(options, config, OPTION_KEY_CACHE);
    if (text_equal(choice, "always")) return KEY_CACHING_ALWAYS;
    return text_equal(choice, "never") ? KEY_CACHING_NEVER : KEY_CACHING_AUTO;
}

/* Sets `*out_has_ended` if the table was dropped or replaced during the reading, or is being so. */
static parka_status load_once(parka_table *table, bool archive, bool *out_has_ended, tbl_state **out,
                              parka_error *err) {
    tbl_state *state;
    parka_status rc;
    TRY(MEM_NEW(table->env.mem, state, 1, err));
    state->references = 1;
    state->env = &table->env;
    state->a.mem = table->env.mem;
    state->ignores_metadata = !props_flag(&table->options, OPTION_METADATA, true);
    state->ignores_statistics = !props_flag(&table->options, OPTION_DATA_SKIPPING, true);
    state->takes_turns = text_equal(props_get(&table->options, OPTION_CONCURRENCY), "SINGLE_WRITER");
    state->is_kept_open = table->is_kept_open;
    tbl_state *known = tbl_state_latest(table);
    rc = read_table(state, known, archive, err);
    *out_has_ended = rc == PARKA_CONFLICT && has_ended(state);
    if (rc) goto done;

    TRY_DONE(announced_follow(state, err));
    TRY_DONE(options_complete(&table->options, &state->config, err));
    TRY_DONE(writer_zone_follow(state, &table->options, known, err));
    state->key_caching = choose_key_caching(&table->options, &state->config);
    file_cache_follow(table->env.files, known ? &known->timeline : NULL, &state->timeline);
    set_latest(table, state);
    *out = state;

done:
    tbl_state_release(known);
    if (rc) tbl_state_release(state);
    return rc;
}

parka_status tbl_state_load_locked(parka_table *table, bool archive, tbl_state **out, parka_error *err) {
    return load_once(table, archive, &(bool){false}, out, err);
}

parka_status tbl_state_load(parka_table *table, bool archive, tbl_state **out, parka_error *err) {
    for (int attempt = 1;; attempt++) {
        bool has_ended = false;
        parka_status rc = load_once(table, archive, &has_ended, out, err);
        if (!has_ended || attempt == MOST_ATTEMPTS) return rc;
        TRY(ending_wait(table, err));
    }
}

parka_status tbl_state_extend(const tbl_state *state, const char *from, span view_cache, tbl_state **out,
                              parka_error *err) {
    const tbl_state *base = state->base ? state->base : state;
    tbl_state *extended;
    TRY(MEM_NEW(base->env->mem, extended, 1, err));
    *extended = (tbl_state){.references = 1,
                            .env = base->env,
                            .a.mem = base->env->mem,
                            .config = base->config,
                            .ignores_metadata = base->ignores_metadata,
                            .ignores_statistics = base->ignores_statistics,
                            .takes_turns = base->takes_turns,
                            .given_zone = base->given_zone,
                            .has_stored_zone = base->has_stored_zone,
                            .stored_zone = base->stored_zone,
                            .newest_offset = base->newest_offset,
                            .lacks_schema_history = base->lacks_schema_history,
                            .base = tbl_state_retain(base)};

    uint8_t *cache;
    parka_status rc = ARENA_NEW(&extended->a, cache, view_cache.size + 1, err);
    if (!rc && view_cache.size)
        extended->view_cache = (span){memcpy(cache, view_cache.at, view_cache.size), view_cache.size};
    if (!rc) rc = tl_extend(base->env, &base->config, &base->timeline, from, &extended->a, &extended->timeline, err);
    if (rc) tbl_state_release(extended);
    else *out = extended;
    return rc;
}

parka_status tbl_with_state(parka_table *table, bool archive, tbl_state_fn *use, void *context, parka_error *err) {
    parka_status rc = PARKA_CONFLICT;
    for (int attempt = 0; rc == PARKA_CONFLICT && attempt < MOST_ATTEMPTS; attempt++) {
        tbl_state *state;
        TRY(tbl_state_load(table, archive, &state, err));
        rc = use(context, state, err);
        tbl_state_release(state);
    }
    return rc;
}

static parka_status take_options(parka_table *table, const parka_open_options *options, parka_error *err) {
    parka_option *kept;
    TRY(ARENA_NEW(&table->a, kept, options->num_storage_options + 1, err));
    table->storage_options = (store_options){options->num_storage_options, kept};
    for (size_t i = 0; i < options->num_storage_options; i++) {
        const parka_option *given = &options->storage_options[i];
        kept[i] = (parka_option){arena_strdup(&table->a, text_or(given->key, "")),
                                 arena_strdup(&table->a, text_or(given->value, ""))};
        if (!kept[i].key || !kept[i].value) return err_memory(err);
    }

    for (size_t i = 0; i < options->num_options; i++) {
        TRY(options_add(&table->options, options->options[i].key, options->options[i].value, err));
    }
    return PARKA_OK;
}

parka_status tbl_handle_new(const char *uri, const parka_open_options *options, parka_table **out, parka_error *err) {
    return tbl_handle_new_beside(NULL, uri, options, out, err);
}

parka_status tbl_handle_new_beside(parka_table *lender, const char *uri, const parka_open_options *options,
                                   parka_table **out, parka_error *err) {
    mem_pool *mem = lender ? lender->env.mem : mem_pool_new(options->memory_limit_bytes);
    parka_table *table = mem ? mem_zalloc(mem, 1, sizeof *table) : NULL;
    if (!lender && !table) mem_pool_release(mem);
    if (!table) return err_memory(err);
    parka_status rc;
    table->references = 1;
    table->env = (tbl_env){.mem = mem, .clock = clock_system(), .metadata_commits = &table->metadata_commits};
    table->lender = lender ? tbl_handle_retain(lender) : NULL;
    table->a.mem = mem;
    table->options.a = &table->a;
    pthread_mutex_init(&table->lock, NULL);
    TRY_DONE(take_options(table, options, err));
    TRY_DONE(file_cache_new(mem, &table->env.files, err));
    table->env.spill_folder = props_get(&table->options, SPILL_FOLDER);
    TRY_DONE(store_new(mem, uri, options->storage_options, options->num_storage_options, &table->env.store, err));
    bool waits = !options->threads && store_is_remote(table->env.store);
    if (lender) table->env.pool = lender->env.pool;
    else
        TRY_DONE(
            pool_new(mem, waits ? MAX(os_usable_cores(), REMOTE_THREADS) : options->threads, &table->env.pool, err));
    *out = table;

done:
    if (rc) tbl_handle_release(table);
    return rc;
}

parka_table *tbl_handle_retain(parka_table *table) {
    table->references++;
    return table;
}

void tbl_handle_release(parka_table *table) {
    if (!table || --table->references) return;
    mem_pool *mem = table->env.mem;
    parka_table *lender = table->lender;
    if (table->turn.beat) table->turn.beat->release(table->turn.beat);
    tbl_state_release(table->latest);
    tbl_state_release(table->metadata_commits);
    file_cache_free(table->env.files);
    if (!lender) pool_free(table->env.pool);
    store_free(table->env.store);
    pthread_mutex_destroy(&table->lock);
    arena_clear(&table->a);
    mem_free(table);
    if (lender) tbl_handle_release(lender);
    else mem_pool_release(mem);
}
