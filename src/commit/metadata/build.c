#include "commit/metadata/build.h"

#include "commit/metadata/column_stats.h"
#include "commit/metadata/instant.h"
#include "commit/metadata/record_index.h"
#include "commit/spark_wait.h"
#include "index/uniqueness.h"
#include "read/slice/data_file.h"
#include "table/config/shared_settings.h"
#include "table/files/cache.h"
#include "table/files/totals.h"
#include "table/timeline/pending_undo.h"

#define KEYS_PER_GROUP 2000000

typedef struct {
    const locked_table *locked;
    const tbl_state *state;
    mdt_indexes indexes;
    arena a;
    tbl_schema schema;
    tbl_keys keys;
    read_context context;
    tbl_view view;
    view_slice *live;
    mdt_columns columns;
    mdt_snapshot snapshot;
    mdt_update_edits edits;
    tl_time instant;
} builder;

const tl_instant *mdt_build_obstacle(const tbl_state *state) {
    for (const tl_instant *instant = state->timeline.at; instant < state->timeline.at + state->timeline.count;
         instant++) {
        bool is_plan = instant->state == TL_REQUESTED && !tl_action_is_commit(instant->action);
        if (tl_action_writes(instant->action) && !instant->completed && !instant->being_undone && !is_plan)
            return instant;
    }
    return NULL;
}

static parka_status put_file(const builder *b, const char *key, span bytes, parka_error *err) {
    store *s = b->state->env->store;
    return key ? s->ops->replace(s, key, bytes, err) : err_memory(err);
}

static parka_status start_table(builder *b, parka_error *err) {
    buf text = {.mem = b->a.mem};
    parka_status rc = mdt_print_properties(&b->state->config, &text, err);
    if (!rc) rc = put_file(b, MDT_ROOT "/" CONFIG_FILE, buf_span(&text), err);
    buf_clear(&text);
    return rc;
}

static bool has_groups_in_order(const mdt_groups *groups) {
    for (size_t i = 0; i < groups->count; i++) {
        if (!mdt_group_has_number(&groups->at[i], i)) return false;
    }
    return groups->count;
}

/* What is not listed is the remains of a drop or of a failed build. Gives the indexes that start from nothing. */
static parka_status clear_ground(builder *b, mdt_indexes *out_new, parka_error *err) {
    store *s = b->state->env->store;
    mdt_indexes listed = mdt_listed(&b->state->config);
    TRY(mdt_open(b->state, listed, &b->snapshot, err));
    if (!listed || !b->snapshot.own.timeline.first_active) {
        listed = 0;
        TRY(store_remove_tree(s, MDT_ROOT, b->a.mem, err));
        TRY(start_table(b, err));
    }
    for (mdt_index i = MDT_FILES; i < MDT_INDEXES; i++) {
        if (!has_groups_in_order(&b->snapshot.groups[i])) listed &= ~MDT_BIT(i);
        if (!(b->indexes & ~listed & MDT_BIT(i))) continue;
        TRY(store_remove_tree(s, mdt_folder(i), b->a.mem, err));
        TRY(put_file(b, store_join(&b->a, mdt_folder(i), PARTITION_METADATA),
                     span_of_text("#partition metadata\ncommitTime=00000000000000000\npartitionDepth=1\n"), err));
    }
    *out_new = b->indexes & ~listed;
    mdt_close(&b->snapshot);
    return mdt_open(b->state, b->indexes, &b->snapshot, err);
}

/* A listing cannot show that an archived commit's file is gone, and an index made from it would hide that for good. */
static parka_status check_cached_files(builder *b, parka_error *err) {
    view_cache cache;
    tbl_view view;
    view_slice *live;
    TRY(view_cache_load(b->state, &b->a, &cache, err));
    if (!cache.count) return PARKA_OK;
    TRY(view_load(b->state, NULL, &b->a, &view, err));
    TRY(view_live_slices(&view, &b->a, &live, err));
    for (size_t i = 0; i < view.count; i++) {
        view_slice_use_compacted_log(&live[i]);
        TRY(view_check_slice(&view, &live[i], err));
    }
    return PARKA_OK;
}

static parka_status open_table(builder *b, parka_error *err) {
    TRY(schema_load(b->state, TL_NOW, &b->a, &b->schema, err));
    TRY(keys_bind(&b->state->config, &b->schema, &b->a, &b->keys, err));
    b->context = (read_context){.env = b->state->env, .state = b->state, .schema = &b->schema, .keys = &b->keys};
    TRY(check_cached_files(b, err));
    TRY(view_load_listed(b->state, NULL, &b->a, &b->view, err));
    TRY(view_live_slices(&b->view, &b->a, &b->live, err));
    for (size_t i = 0; i < b->view.count; i++) {
        view_slice_use_compacted_log(&b->live[i]);
        TRY(view_check_slice(&b->view, &b->live[i], err));
    }
    return mdt_columns_load(b->state, &b->schema, &b->a, &b->columns, err);
}

/* The number of groups stays for good, and the keys of one are sorted in memory. */
static parka_status size_record_index(const builder *b, size_t *out, parka_error *err) {
    uint64_t rows = 0;
    for (size_t i = 0; i < b->view.count; i++) {
        data_file base;
        if (!b->live[i].base) continue;
        parka_status rc = data_file_open_base(&b->context, b->live[i].base, &base, err);
        if (!rc) rows += pq_file_rows(base.parquet);
        data_file_close(&base);
        if (rc) return rc;
    }
    *out = (size_t)MIN(MAX(b->locked->settings->record_index_groups, rows / KEYS_PER_GROUP + 1), 9999);
    return PARKA_OK;
}

static parka_status gather(builder *b, parka_error *err) {
    mdt_edits **edits = b->edits.of;
    mdt_files files;
    partition_summaries summaries;
    for (mdt_index i = MDT_FILES; i < MDT_INDEXES; i++) {
        size_t count = b->snapshot.groups[i].count;
        if (!(b->indexes & MDT_BIT(i))) continue;
        if (!count && i == MDT_RECORD_INDEX) TRY(size_record_index(b, &count, err));
        TRY(mdt_edits_new(b->state->env, i, MAX(count, 1), b->locked->settings->spill_folder, &edits[i], err));
    }
    TRY(mdt_files_of_view(&b->view, &b->a, &files, err));
    TRY(mdt_files_list(&files, false, b->a.mem, edits[MDT_FILES], err));
    if (edits[MDT_COLUMN_STATS] || edits[MDT_PARTITION_STATS]) {
        TRY(column_stats_gather(&b->context, &b->columns, &files, edits[MDT_COLUMN_STATS], &b->a, &summaries, err));
        if (edits[MDT_PARTITION_STATS])
            TRY(column_stats_add_summaries(&b->columns, &summaries, b->a.mem, edits[MDT_PARTITION_STATS], err));
    }
    if (!edits[MDT_RECORD_INDEX]) return PARKA_OK;
    return record_index_rows_of_slices(&b->context, b->live, b->view.count, edits[MDT_RECORD_INDEX], err);
}

/* The commits that passed the table by are in it now, which an empty deltacommit for each puts on record. Before
 * version 8 a pending instant will complete here under its old time, and the commits after it would then look missed.
 */
static parka_status close_gaps(builder *b, parka_error *err) {
    const tl_timeline *timeline = &b->state->timeline;
    const char *first_pending = NULL;
    for (const tl_instant *instant = timeline->at; instant < timeline->at + timeline->count; instant++) {
        if (!instant->completed && instant->action != ACTION_SAVEPOINT)
            first_pending = text_or(first_pending, instant->requested);
    }
    for (const tl_instant *instant = timeline->at; instant < timeline->at + timeline->count; instant++) {
        bool will_look_missed = !tbl_has_completion_times(&b->state->config) && first_pending && instant->commit &&
                                instant->file_name && instant->completed &&
                                strcmp(instant->completed, first_pending) > 0 &&
                                !tl_find_write(&b->snapshot.own.timeline, instant->requested);
        if (!will_look_missed && !mdt_missed(&b->snapshot, instant)) continue;
        TRY(mdt_instant_forget(&b->snapshot, instant->requested, err));
        TRY(mdt_commit_logs(b->locked, &b->snapshot, instant->requested, &(mdt_update_edits){0}, err));
    }
    return PARKA_OK;
}

static parka_status build(builder *b, parka_error *err) {
    mdt_indexes fresh;
    TRY(open_table(b, err));
    TRY(clear_ground(b, &fresh, err));
    TRY(gather(b, err));
    if (tbl_has_index_definitions(&b->state->config) &&
        (fresh & (MDT_BIT(MDT_COLUMN_STATS) | MDT_BIT(MDT_RECORD_INDEX))))
        TRY(mdt_define(b->state, fresh, &b->columns, err));
    TRY(locked_table_new_time(b->locked, &b->instant, err));
    parka_status rc = mdt_commit_bases(b->locked, &b->snapshot, b->instant.text, &b->edits, err);
    if (!rc) return close_gaps(b, err);
    mdt_close(&b->snapshot);
    if (!mdt_open(b->state, b->indexes, &b->snapshot, NULL) && !mdt_counts(&b->snapshot, b->instant.text))
        mdt_instant_forget(&b->snapshot, b->instant.text, NULL);
    return rc;
}

static parka_status run(const locked_table *locked, const tbl_state *state, mdt_indexes indexes, tl_time *out_instant,
                        parka_error *err) {
    builder b = {.locked = locked, .state = state, .indexes = indexes, .a.mem = state->env->mem};
    parka_status rc = build(&b, err);
    if (out_instant) *out_instant = b.instant;
    mdt_update_edits_clear(&b.edits);
    mdt_close(&b.snapshot);
    arena_clear(&b.a);
    return rc;
}

parka_status mdt_build_again(const locked_table *locked, const tbl_state *state, parka_error *err) {
    return run(locked, state, mdt_listed(&state->config), NULL, err);
}

static parka_status store_properties(const tbl_state *state, properties *props, parka_error *err) {
    shared_settings_add(props, state->env->store);
    return config_replace(state->env, props, err);
}

static parka_status list_indexes(const tbl_state *state, mdt_indexes indexes, arena *a, parka_error *err) {
    tbl_config config;
    TRY(config_load(state->env, a, &config, err));
    properties props = config.props;
    buf names = {.mem = a->mem};
    for (mdt_index i = MDT_FILES; i < MDT_INDEXES; i++) {
        if (indexes & MDT_BIT(i)) buf_printf(&names, "%s%s", names.size ? "," : "", mdt_index_name(i));
    }
    props_set(&props, MDT_LISTED, arena_adopt(a, &names));
    if (tbl_has_index_definitions(&state->config) && indexes != MDT_BIT(MDT_FILES) &&
        !props_get(&props, MDT_DEFINITIONS_PATH))
        props_set(&props, MDT_DEFINITIONS_PATH, MDT_DEFINITIONS_FILE);
    return store_properties(state, &props, err);
}

/* Building the record index has shown that no key is in two file groups. */
static parka_status record_proof(const tbl_state *state, arena *a, parka_error *err) {
    const tl_instant *latest = tl_latest_write(&state->timeline, TL_NOW);
    tbl_config config;
    if (!latest) return PARKA_OK;
    TRY(config_load(state->env, a, &config, err));
    props_set(&config.props, PROP_KEYS_PROVEN, latest->requested);
    return config_replace(state->env, &config.props, err);
}

parka_status mdt_build_indexes(locked_table *locked, mdt_indexes wanted, tl_time *out_instant, parka_error *err) {
    mdt_indexes listed = mdt_listed(&locked->state->config);
    mdt_indexes all = listed | mdt_complete_set(&locked->state->config, wanted);
    TRY(run(locked, locked->state, all, out_instant, err));
    TRY(spark_wait_confirm(locked, err)); /* Such a write would pass the new indexes by. */
    TRY(locked->lock->renew(locked->lock, err));
    arena a = {.mem = locked->state->env->mem};
    parka_status rc = all == listed ? PARKA_OK : list_indexes(locked->state, all, &a, err);
    if (!rc && all & MDT_BIT(MDT_RECORD_INDEX)) rc = record_proof(locked->state, &a, err);
    arena_clear(&a);
    return rc ? rc : locked_table_refresh(locked, false, err);
}

parka_status mdt_build_wanted(locked_table *locked, parka_error *err) {
    const tbl_state *state = locked->state;
    mdt_indexes wanted = mdt_complete_set(&state->config, locked->settings->metadata_partitions);
    if (!(wanted & ~mdt_listed(&state->config)) || mdt_build_obstacle(state) || tl_is_restoring(&state->timeline))
        return PARKA_OK;
    return mdt_build_indexes(locked, wanted, NULL, err);
}

static parka_status unlist(properties *props, const char *key, text_list names, parka_error *err) {
    text_list listed;
    buf kept = {.mem = props->a->mem};
    TRY(text_split(props->a, props_get(props, key), &listed, err));
    for (size_t i = 0; i < listed.count; i++) {
        if (!text_list_has(names, listed.at[i])) buf_printf(&kept, "%s%s", kept.size ? "," : "", listed.at[i]);
    }
    props_set(props, key, arena_adopt(props->a, &kept));
    return props_status(props, err);
}

parka_status mdt_build_drop(const tbl_state *state, text_list names, parka_error *err) {
    store *s = state->env->store;
    arena a = {.mem = state->env->mem};
    tbl_config config;
    mdt_indexes ours = 0;
    parka_status rc;
    for (size_t i = 0; i < names.count; i++) ours |= MDT_BIT(mdt_index_named(names.at[i]));
    TRY_DONE(config_load(state->env, &a, &config, err));
    options_stop_wanting(&config.props, ours);
    TRY_DONE(unlist(&config.props, MDT_LISTED, names, err));
    TRY_DONE(unlist(&config.props, MDT_BEING_BUILT, names, err));
    TRY_DONE(store_properties(state, &config.props, err));
    for (size_t i = 0; i < names.count; i++) {
        const char *folder = ours & MDT_BIT(MDT_FILES) ? MDT_ROOT : store_join(&a, MDT_ROOT, names.at[i]);
        if (folder && !store_key_is_safe(folder)) continue;
        TRY_DONE(folder ? store_remove_tree(s, folder, a.mem, err) : err_memory(err));
    }
done:
    arena_clear(&a);
    return rc;
}
