#include "commit/metadata/build.h"

#include "commit/metadata/column_stats.h"
#include "commit/metadata/file_indexes.h"
#include "commit/metadata/record_index.h"
#include "commit/spark_wait.h"
#include "index/uniqueness.h"
#include "read/slice/data_file.h"
#include "read/slice/partial_logs.h"
#include "table/config/shared_settings.h"
#include "table/files/cache.h"
#include "table/files/totals.h"
#include "table/timeline/pending_undo.h"

#define KEYS_PER_FILE_GROUP 2000000
#define MOST_FILE_GROUPS 9999 /* A file id has four digits for the number. */

typedef struct {
    const locked_table *locked;
    const tbl_state *state;
    mdt_indexes indexes;
    const mdt_definitions *named;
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
} index_build;

const tl_instant *mdt_build_obstacle(const tbl_state *state) {
    for (const tl_instant *instant = state->timeline.at; instant < state->timeline.at + state->timeline.count;
         instant++) {
        bool is_plan = instant->state == TL_REQUESTED && !tl_action_is_commit(instant->action);
        if (tl_action_writes(instant->action) && !instant->completed && !instant->being_undone && !is_plan)
            return instant;
    }
    return NULL;
}

static parka_status put_file(const index_build *builder, const char *key, span bytes, parka_error *err) {
    store *s = builder->state->env->store;
    return key ? s->ops->replace(s, key, bytes, err) : err_memory(err);
}

static parka_status start_table(index_build *builder, parka_error *err) {
    buf text = {.mem = builder->a.mem};
    parka_status rc = mdt_print_properties(&builder->state->config, &text, err);
    if (!rc) rc = put_file(builder, MDT_ROOT "/" CONFIG_FILE, buf_span(&text), err);
    buf_clear(&text);
    return rc;
}

static parka_status open_snapshot(index_build *builder, parka_error *err) {
    mdt_close(&builder->snapshot);
    return mdt_open_to_build(builder->state, builder->indexes, builder->named, &builder->snapshot, err);
}

static parka_status prepare_folder(index_build *builder, const mdt_definition *index, bool has_table,
                                   mdt_indexes *fresh, parka_error *err) {
    const mdt_snapshot *listed = &builder->snapshot;
    size_t place = mdt_place_of(listed, index->name);
    bool is_listed = place < listed->num_indexes && mdt_listed(&builder->state->config) & MDT_BIT(index->kind);
    if (has_table && is_listed && mdt_file_groups_are_whole(&listed->groups[place])) return PARKA_OK;

    *fresh |= MDT_BIT(index->kind);
    TRY(store_remove_tree(builder->state->env->store, index->folder, builder->a.mem, err));
    return put_file(builder, store_join(&builder->a, index->folder, PARTITION_METADATA),
                    span_of_text("#partition metadata\ncommitTime=00000000000000000\npartitionDepth=1\n"), err);
}

/* Empties the folder of each index that is to be built and is not listed: what lies there is left from a drop or a
 * failed build. `out_new` gets those indexes. */
static parka_status prepare_folders(index_build *builder, mdt_indexes *out_new, parka_error *err) {
    mdt_indexes listed = mdt_listed(&builder->state->config);
    TRY(mdt_open(builder->state, listed, &builder->snapshot, err));
    bool has_table = listed && builder->snapshot.own.timeline.first_active;
    if (!has_table) {
        TRY(store_remove_tree(builder->state->env->store, MDT_ROOT, builder->a.mem, err));
        TRY(start_table(builder, err));
    }

    *out_new = builder->indexes & MDT_PER_PARTITION;
    for (mdt_index i = MDT_FILES; i < MDT_FIRST_NAMED; i++) {
        if (builder->indexes & MDT_BIT(i)) TRY(prepare_folder(builder, mdt_fixed(i), has_table, out_new, err));
    }
    for (size_t i = 0; i < builder->named->count; i++)
        TRY(prepare_folder(builder, &builder->named->at[i], has_table, out_new, err));
    return open_snapshot(builder, err);
}

/* A listing cannot show that an archived commit's file is gone, and an index made from it would hide that for good. */
static parka_status check_cached_files(index_build *builder, parka_error *err) {
    view_cache cache;
    tbl_view view;
    view_slice *live;
    TRY(view_cache_load(builder->state, NULL, &builder->a, &cache, err));
    if (!cache.count) return PARKA_OK;

    TRY(view_load(builder->state, NULL, &builder->a, &view, err));
    TRY(view_live_slices(&view, &builder->a, &live, err));
    for (size_t i = 0; i < view.count; i++) {
        view_slice_use_compacted_log(&live[i]);
        TRY(view_check_slice(&view, &live[i], err));
    }
    return PARKA_OK;
}

static parka_status open_table(index_build *builder, parka_error *err) {
    TRY(schema_load(builder->state, TL_NOW, &builder->a, &builder->schema, err));
    TRY(keys_bind(&builder->state->config, &builder->schema, &builder->a, &builder->keys, err));
    builder->context = (read_context){
        .env = builder->state->env, .state = builder->state, .schema = &builder->schema, .keys = &builder->keys};
    TRY(check_cached_files(builder, err));
    TRY(view_load_listed(builder->state, NULL, &builder->a, &builder->view, err));
    TRY(view_live_slices(&builder->view, &builder->a, &builder->live, err));

    for (size_t i = 0; i < builder->view.count; i++) {
        view_slice_use_compacted_log(&builder->live[i]);
        TRY(view_check_slice(&builder->view, &builder->live[i], err));
    }
    return mdt_columns_load(builder->state, &builder->schema, &builder->a, &builder->columns, err);
}

/* Chooses how many file groups an index of rows has. The number never changes afterwards. */
static parka_status size_index(const index_build *builder, size_t *out, parka_error *err) {
    uint64_t rows = 0;
    for (size_t i = 0; i < builder->view.count; i++) {
        data_file base;
        if (!builder->live[i].base) continue;
        parka_status rc = data_file_open_base(&builder->context, builder->live[i].base, &base, err);
        if (!rc) rows += pq_file_rows(base.parquet);
        data_file_close(&base);
        if (rc) return rc;
    }
    *out = (size_t)MIN(MAX(builder->locked->settings->record_index_groups, rows / KEYS_PER_FILE_GROUP + 1),
                       MOST_FILE_GROUPS);
    return PARKA_OK;
}

static parka_status new_edits(index_build *builder, const mdt_file_groups *stored, const mdt_files *files,
                              mdt_edits **out, parka_error *err) {
    const char *spill_folder = builder->locked->settings->spill_folder;
    size_t count = stored->count;
    text_list partitions;
    if (stored->is_partitioned) {
        TRY(mdt_files_partitions(files, NULL, &builder->a, &partitions, err));
        return mdt_edits_new_partitioned(builder->state->env, stored, partitions, true, spill_folder, out, err);
    }

    if (!count && mdt_indexes_rows(stored->index->kind)) TRY(size_index(builder, &count, err));
    return mdt_edits_new(builder->state->env, stored->index, MAX(count, 1), spill_folder, out, err);
}

static parka_status gather_rows(index_build *builder, parka_error *err) {
    mdt_edits **edits = builder->edits.of;
    mdt_files files;
    partition_summaries summaries;
    TRY(mdt_files_of_view(&builder->view, &builder->a, &files, err));
    for (size_t i = 0; i < builder->snapshot.num_indexes; i++) {
        if (i >= MDT_FIRST_NAMED || builder->indexes & MDT_BIT(i))
            TRY(new_edits(builder, &builder->snapshot.groups[i], &files, &edits[i], err));
    }

    TRY(mdt_files_list(&files, false, builder->a.mem, edits[MDT_FILES], err));
    if (edits[MDT_COLUMN_STATS] || edits[MDT_PARTITION_STATS]) {
        TRY(column_stats_gather(&builder->context, &builder->columns, &files, edits[MDT_COLUMN_STATS], &builder->a,
                                &summaries, err));
        if (edits[MDT_PARTITION_STATS])
            TRY(column_stats_add_summaries(&builder->columns, &summaries, builder->a.mem, edits[MDT_PARTITION_STATS],
                                           err));
    }
    TRY(file_indexes_add(&builder->context, &files, &builder->edits, err));
    return record_index_rows_of_slices(&builder->context, builder->live, builder->view.count, &builder->edits, err);
}

/* The build has taken in any commits that were made without updating the metadata table. An empty deltacommit for each
 * records that. Before version 8 the commits after a pending instant get one too: that instant will complete here under
 * its old time, and they would then look missed. */
static parka_status record_missed_commits(index_build *builder, parka_error *err) {
    const tl_timeline *timeline = &builder->state->timeline;
    const char *first_pending = NULL;
    for (const tl_instant *instant = timeline->at; instant < timeline->at + timeline->count; instant++) {
        if (!instant->completed && instant->action != ACTION_SAVEPOINT)
            first_pending = text_or(first_pending, instant->requested);
    }

    for (const tl_instant *instant = timeline->at; instant < timeline->at + timeline->count; instant++) {
        bool will_look_missed = !tbl_has_completion_times(&builder->state->config) && first_pending &&
                                instant->commit && instant->file_name && instant->completed &&
                                strcmp(instant->completed, first_pending) > 0 &&
                                !tl_find_write(&builder->snapshot.own.timeline, instant->requested);
        if (!will_look_missed && !mdt_missed(&builder->snapshot, instant)) continue;
        TRY(mdt_instant_forget(&builder->snapshot, instant->requested, err));
        TRY(mdt_commit_logs(builder->locked, &builder->snapshot, instant->requested, &(mdt_update_edits){0}, err));
    }
    return PARKA_OK;
}

static parka_status build(index_build *builder, parka_error *err) {
    mdt_indexes fresh;
    TRY(open_table(builder, err));
    TRY(prepare_folders(builder, &fresh, err));
    TRY(gather_rows(builder, err));
    if (tbl_has_index_definitions(&builder->state->config) &&
        (fresh & (MDT_BIT(MDT_COLUMN_STATS) | MDT_BIT(MDT_RECORD_INDEX))))
        TRY(mdt_define(builder->state, fresh, &builder->columns, err));

    TRY(locked_table_new_time(builder->locked, &builder->instant, err));
    parka_status rc =
        mdt_commit_bases(builder->locked, &builder->snapshot, builder->instant.text, &builder->edits, err);
    if (!rc) return record_missed_commits(builder, err);

    /* Remove what the failed deltacommit left, unless it completed after all. */
    if (!open_snapshot(builder, NULL) && !mdt_counts(&builder->snapshot, builder->instant.text))
        mdt_instant_forget(&builder->snapshot, builder->instant.text, NULL);
    return rc;
}

static parka_status run(const locked_table *locked, const tbl_state *state, mdt_indexes indexes,
                        const mdt_definitions *named, tl_time *out_instant, parka_error *err) {
    index_build builder = {
        .locked = locked, .state = state, .indexes = indexes, .named = named, .a.mem = state->env->mem};
    parka_status rc = build(&builder, err);
    if (out_instant) *out_instant = builder.instant;
    mdt_update_edits_clear(&builder.edits);
    mdt_close(&builder.snapshot);
    arena_clear(&builder.a);
    return rc;
}

parka_status mdt_build_again(const locked_table *locked, const tbl_state *state, parka_error *err) {
    arena a = {.mem = state->env->mem};
    mdt_definitions named;
    parka_status rc = mdt_definitions_of_listed(state, MDT_NAMED, &a, &named, err);
    if (!rc) rc = run(locked, state, mdt_listed(&state->config), &named, NULL, err);
    arena_clear(&a);
    return rc;
}

/* Printing the rows is what compares their keys. */
static parka_status rehearse_record_index(index_build *builder, parka_error *err) {
    mdt_file_groups none = {.index = mdt_fixed(MDT_RECORD_INDEX),
                            .is_partitioned = builder->indexes & MDT_PER_PARTITION};
    mdt_edits **edits = &builder->edits.of[MDT_RECORD_INDEX];
    mdt_files files;
    TRY(open_table(builder, err));
    TRY(mdt_files_of_view(&builder->view, &builder->a, &files, err));
    TRY(new_edits(builder, &none, &files, edits, err));
    TRY(record_index_rows_of_slices(&builder->context, builder->live, builder->view.count, &builder->edits, err));
    return mdt_edits_print_logs(*edits, "0", err);
}

parka_status mdt_build_check_keys(const locked_table *locked, parka_error *err) {
    const tbl_state *state = locked->state;
    mdt_indexes listed = mdt_listed(&state->config);
    if (!(listed & MDT_BIT(MDT_RECORD_INDEX))) return PARKA_OK;
    if (mdt_has_global_keys(listed) && uniqueness_of(state) == UNIQUENESS_PROVEN) return PARKA_OK;

    index_build builder = {.locked = locked, .state = state, .indexes = listed, .a.mem = state->env->mem};
    parka_status rc = rehearse_record_index(&builder, err);
    mdt_update_edits_clear(&builder.edits);
    arena_clear(&builder.a);
    return rc;
}

static parka_status store_properties(const tbl_state *state, properties *props, parka_error *err) {
    shared_settings_add(props, state->env->store);
    return config_replace(state->env, props, err);
}

static parka_status list_indexes(const tbl_state *state, mdt_indexes indexes, const mdt_definitions *named, arena *a,
                                 parka_error *err) {
    tbl_config config;
    TRY(config_load(state->env, a, &config, err));
    properties props = config.props;
    buf names = {.mem = a->mem};
    for (mdt_index i = MDT_FILES; i < MDT_FIRST_NAMED; i++) {
        if (indexes & MDT_BIT(i)) buf_printf(&names, "%s%s", names.size ? "," : "", mdt_index_name(i));
    }
    for (size_t i = 0; i < named->count; i++) buf_printf(&names, ",%s", named->at[i].name);

    if (indexes & MDT_PER_PARTITION) props_set(&props, OPTION_PARTITIONED_RECORD_INDEX, "true");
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
    props_remove(&config.props, PROP_HAD_SEVERAL_INDEXES);
    return config_replace(state->env, &config.props, err);
}

/* A record index that the table has keeps its form. */
static mdt_indexes add_wanted(const tbl_config *config, mdt_indexes wanted) {
    mdt_indexes listed = mdt_listed(config);
    if (listed & MDT_BIT(MDT_RECORD_INDEX)) wanted &= ~MDT_PER_PARTITION;
    return listed | mdt_complete_set(config, wanted);
}

/* `added` may be NULL. */
static parka_status build_and_list(const locked_table *locked, mdt_indexes wanted, const mdt_definition *added,
                                   arena *a, tl_time *out_instant, parka_error *err) {
    const tbl_state *state = locked->state;
    mdt_indexes listed = mdt_listed(&state->config), all = add_wanted(&state->config, wanted);
    if (locked->settings->non_blocking && (added || all & ~listed & MDT_BIT(MDT_RECORD_INDEX)))
        return err_set(err, PARKA_UNSUPPORTED, "non-blocking concurrency does not go with a record index");

    mdt_definitions named;
    TRY(mdt_definitions_to_build(state, all & ~listed, a, &named, err));
    if (added) named.at[named.count++] = *added;

    TRY(run(locked, state, all, &named, out_instant, err));
    TRY(spark_wait_confirm(locked, err)); /* A write that began meanwhile would not update the new indexes. */
    TRY(locked->lock->renew(locked->lock, err));

    /* Definitions that come back may change their format, which has to be stored before they are listed. */
    if (all & ~listed & MDT_NAMED && named.count) TRY(mdt_define_named(state, &named, err));
    if (all != listed || added) TRY(list_indexes(state, all, &named, a, err));
    if (mdt_has_global_keys(all)) TRY(record_proof(state, a, err));
    return added ? mdt_define_named(state, &named, err) : PARKA_OK;
}

static parka_status build_more(locked_table *locked, mdt_indexes wanted, const mdt_definition *added,
                               tl_time *out_instant, parka_error *err) {
    arena a = {.mem = locked->state->env->mem};
    parka_status rc = build_and_list(locked, wanted, added, &a, out_instant, err);
    arena_clear(&a);
    return rc ? rc : locked_table_refresh(locked, false, err);
}

parka_status mdt_build_indexes(locked_table *locked, mdt_indexes wanted, tl_time *out_instant, parka_error *err) {
    return build_more(locked, wanted, NULL, out_instant, err);
}

parka_status mdt_build_secondary(locked_table *locked, const mdt_definition *index, tl_time *out_instant,
                                 parka_error *err) {
    const char *name = index->name;
    TRY(mdt_undefine(locked->state, (text_list){1, &name}, MDT_NAMED,
                     err)); /* An unlisted one may have left its own. */
    return build_more(locked, MDT_BIT(MDT_RECORD_INDEX), index, out_instant, err);
}

parka_status mdt_build_wanted(locked_table *locked, parka_error *err) {
    const tbl_state *state = locked->state;
    mdt_indexes wanted = add_wanted(&state->config, locked->settings->metadata_partitions);
    mdt_indexes listed = mdt_listed(&state->config);
    bool waits_for_compaction = false;
    if (wanted & ~listed & MDT_BIT(MDT_COLUMN_STATS))
        TRY(partial_logs_bar_statistics_now(state, &waits_for_compaction, err));
    if (waits_for_compaction) wanted &= ~(MDT_BIT(MDT_COLUMN_STATS) | MDT_BIT(MDT_PARTITION_STATS));
    if (!(wanted & ~listed) || mdt_build_obstacle(state) || tl_is_restoring(&state->timeline)) return PARKA_OK;

    /* A drop takes the definitions of named indexes away, so any that are left are from a change that was cut short. */
    if (!listed && props_get(&state->config.props, MDT_DEFINITIONS_PATH))
        wanted |= mdt_has_global_keys(wanted) ? MDT_NAMED : MDT_BIT(MDT_EXPRESSION);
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
    uniqueness_outlive_drop(state, &config.props);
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
