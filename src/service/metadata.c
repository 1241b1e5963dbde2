#include "service/metadata.h"

#include "commit/metadata/build.h"
#include "commit/metadata/compact.h"
#include "commit/recover.h"
#include "read/slice/partial_logs.h"
#include "service/new_index.h"

#define SPARK_DEFAULTS (MDT_BIT(MDT_FILES) | MDT_BIT(MDT_COLUMN_STATS) | MDT_BIT(MDT_PARTITION_STATS))

/* Measures what a compaction of the metadata table would have to do. Its indexes are opened only if one may be due. */
static parka_status weigh(const service_run *run, const tbl_state *state, mdt_compact_debt *out, parka_error *err) {
    mdt_snapshot snapshot;
    parka_status rc = mdt_open(state, 0, &snapshot, err);
    if (!rc && (!run->only_due || mdt_compact_may_be_due(&snapshot, &run->settings))) {
        mdt_close(&snapshot);
        rc = mdt_open(state, mdt_listed(&state->config), &snapshot, err);
        if (!rc) *out = mdt_compact_weigh(&snapshot);
    }
    mdt_close(&snapshot);
    return rc;
}

parka_status metadata_compact(service_run *run, tbl_state *state, locked_table *locked, bool *out_has_work,
                              parka_error *err) {
    mdt_compact_debt debt = {0};
    tl_time instant;
    if (mdt_listed(&state->config)) TRY(weigh(run, state, &debt, err));
    *out_has_work = debt.groups && !debt.blocked && (!run->only_due || mdt_compact_is_due(&debt, &run->settings));
    if (!*out_has_work || (!locked && !run->options.dry_run)) return PARKA_OK;
    if (locked) TRY(mdt_compact_run(locked, &instant, err));
    service_step step = {.service = "compact_metadata",
                         .instant = locked ? instant.text : NULL,
                         .file_groups = debt.groups,
                         .files = debt.files,
                         .bytes = debt.base_bytes + debt.log_bytes};
    return service_report(run, &step, err);
}

static parka_status refuse_obstacle(const tbl_state *state, parka_error *err) {
    const tl_instant *obstacle = mdt_build_obstacle(state);
    if (!obstacle) return PARKA_OK;
    return err_set(err, PARKA_CONFLICT,
                   "the %s %s is under way, and has to finish before indexes change; if its writer has died, "
                   "`parka rollback` undoes it",
                   tl_instant_action_name(obstacle), obstacle->requested);
}

static parka_status choose_to_build(const tbl_config *config, text_list names, mdt_indexes *out, parka_error *err) {
    *out = names.count ? 0 : mdt_listed(config);
    if (!names.count && !*out) *out = tbl_has_index_definitions(config) ? SPARK_DEFAULTS : MDT_BIT(MDT_FILES);
    for (size_t i = 0; i < names.count; i++) {
        mdt_index index = mdt_index_named(names.at[i]);
        if (index >= MDT_FIRST_NAMED) {
            if (index < MDT_INDEXES &&
                index_fields_have(text_or(props_get(&config->props, MDT_LISTED), ""), span_of_text(names.at[i])))
                continue;
            return err_set(err, PARKA_UNSUPPORTED,
                           "parka builds the indexes files, column_stats, partition_stats, record_index and "
                           "bloom_filters, not '%s'; `parka index create` makes a secondary index",
                           names.at[i]);
        }
        if (!(mdt_complete_set(config, MDT_BIT(index)) & MDT_BIT(index)))
            return err_set(err, PARKA_BAD_INPUT, "%s needs a partitioned table of version 8 or later", names.at[i]);
        *out |= MDT_BIT(index);
    }

    /* Spark uses column statistics only together with partition statistics, and would otherwise add those itself. */
    if (*out & MDT_BIT(MDT_COLUMN_STATS)) *out |= MDT_BIT(MDT_PARTITION_STATS);
    *out = mdt_complete_set(config, *out) | mdt_listed(config);
    return PARKA_OK;
}

static parka_status refuse_partial_logs(const tbl_state *state, mdt_indexes indexes, parka_error *err) {
    bool is_barred = false;
    if (indexes & ~mdt_listed(&state->config) & MDT_BIT(MDT_COLUMN_STATS))
        TRY(partial_logs_bar_statistics_now(state, &is_barred, err));
    if (!is_barred) return PARKA_OK;
    return err_set(
        err, PARKA_UNSUPPORTED,
        "with column statistics Spark would skip rows in the table's partial logs; run `parka compact` first");
}

parka_status metadata_build(service_run *run, locked_table *locked, arena *a, parka_error *err) {
    const char *built[MDT_MOST_INDEXES];
    service_step step = {.service = "build_index", .indexes.at = built};
    text_list names;
    mdt_indexes indexes;
    mdt_definitions named;
    tl_time instant;

    TRY(text_split(a, run->options.indexes, &names, err));
    TRY(choose_to_build(&locked->state->config, names, &indexes, err));
    TRY(mdt_definitions_of_listed(locked->state, MDT_NAMED, a, &named, err));
    for (mdt_index i = MDT_FILES; i < MDT_FIRST_NAMED; i++) {
        if (indexes & MDT_BIT(i)) built[step.indexes.count++] = mdt_index_name(i);
    }
    for (size_t i = 0; i < named.count; i++) built[step.indexes.count++] = named.at[i].name;

    if (run->options.dry_run) return service_report(run, &step, err);
    TRY(recover_dead(locked, false, NULL, err));
    TRY(refuse_obstacle(locked->state, err));
    TRY(refuse_partial_logs(locked->state, indexes, err));
    TRY(mdt_build_indexes(locked, indexes, &instant, err));
    step.instant = instant.text;
    return service_report(run, &step, err);
}

static void warn_of_global_keys(const service_run *run) {
    if (!run->options.on_notice) return;
    run->options.on_notice(
        run->options.notice_data,
        "the table now has a record index, so a key is unique across partitions, and an upsert moves a "
        "row whose partition changes");
}

parka_status metadata_create(service_run *run, locked_table *locked, arena *a, parka_error *err) {
    const char *built[] = {mdt_index_name(MDT_FILES), mdt_index_name(MDT_RECORD_INDEX), NULL};
    mdt_definition index;
    bool makes_keys_global;
    tl_time instant;

    if (!run->options.dry_run) TRY(recover_dead(locked, false, NULL, err));
    TRY(new_index_define(locked->state, &run->settings.index, run->options.indexes, run->options.column, a, &index,
                         &makes_keys_global, err));

    /* The report names what the table gains. */
    mdt_indexes listed = mdt_listed(&locked->state->config);
    size_t had = (listed != 0) + mdt_has_global_keys(listed);
    service_step step = {.service = "create_index", .indexes = {COUNT_OF(built) - had, built + had}};
    built[COUNT_OF(built) - 1] = index.name;
    if (run->options.dry_run) return service_report(run, &step, err);

    TRY(refuse_obstacle(locked->state, err));
    TRY(mdt_build_secondary(locked, &index, &instant, err));
    if (makes_keys_global) warn_of_global_keys(run);
    step.instant = instant.text;
    return service_report(run, &step, err);
}

/* Whether dropping `names` drops this index too: because it is named, or depends on one that is. */
static bool goes_with(text_list names, const char *index) {
    return !names.count || text_list_has(names, index) || text_list_has(names, mdt_index_name(MDT_FILES)) ||
           (mdt_index_named(index) == MDT_PARTITION_STATS && text_list_has(names, mdt_index_name(MDT_COLUMN_STATS))) ||
           (mdt_index_named(index) == MDT_SECONDARY && text_list_has(names, mdt_index_name(MDT_RECORD_INDEX)));
}

/* As in Spark, a named index also goes by the name that it was given, without the prefix. */
static const char *full_name(text_list present, const char *name) {
    for (size_t i = 0; mdt_index_named(name) >= MDT_FIRST_NAMED && !text_list_has(present, name) && i < present.count;
         i++) {
        mdt_index kind = mdt_index_named(present.at[i]);
        if (MDT_BIT(kind) & MDT_NAMED && !strcmp(present.at[i] + strlen(mdt_index_name(kind)), name))
            return present.at[i];
    }
    return name;
}

static parka_status choose_to_drop(const tbl_config *config, text_list names, arena *a, text_list *out,
                                   parka_error *err) {
    const char *present = arena_printf(a, "%s,%s", text_or(props_get(&config->props, MDT_LISTED), ""),
                                       text_or(props_get(&config->props, MDT_BEING_BUILT), ""));
    size_t kept = 0;

    TRY(present ? text_split(a, present, out, err) : err_memory(err));
    for (size_t i = 0; i < names.count; i++) {
        names.at[i] = full_name(*out, names.at[i]);
        if (text_list_has(*out, names.at[i]) || mdt_index_named(names.at[i]) < MDT_FIRST_NAMED) continue;
        return err_set(err, PARKA_BAD_INPUT, "the table has no index '%s'; it has: %s", names.at[i],
                       text_or(props_get(&config->props, MDT_LISTED), "none"));
    }

    for (size_t i = 0; i < out->count; i++) {
        if (goes_with(names, out->at[i])) out->at[kept++] = out->at[i];
    }
    out->count = kept;
    return PARKA_OK;
}

/* This takes the lock directly, since a locked_table would refuse a table that has the very indexes that are to be
 * dropped. */
parka_status metadata_drop(service_run *run, parka_error *err) {
    arena a = {.mem = run->env->mem};
    service_step step = {.service = "drop_index"};
    store_lease *lock;
    tbl_state *state = NULL;
    text_list names;
    parka_status rc;

    TRY(tbl_lock(run->env, run->settings.lock, &lock, err));
    TRY_DONE(tbl_state_load(run->table, false, &state, err));
    TRY_DONE(text_split(&a, run->options.indexes, &names, err));
    if (run->options.indexes && !names.count)
        TRY_DONE(err_set(err, PARKA_BAD_INPUT, "the list of indexes to drop is empty"));
    TRY_DONE(choose_to_drop(&state->config, names, &a, &step.indexes, err));
    if (!step.indexes.count) goto done;
    TRY_DONE(service_report(run, &step, err));
    if (run->options.dry_run) goto done;
    TRY_DONE(refuse_obstacle(state, err));
    TRY_DONE(mdt_undefine(state, step.indexes, MDT_NAMED, err));
    rc = mdt_build_drop(state, step.indexes, err);

done:
    tbl_state_release(state);
    lock->release(lock);
    arena_clear(&a);
    return rc;
}
