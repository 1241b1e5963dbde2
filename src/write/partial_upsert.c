#include "write/partial_upsert.h"

#include "datafile/log_writer.h"
#include "metadata/layout.h"
#include "read/slice/partial_logs.h"
#include "table/config/shared_settings.h"
#include "write/stage/constraints.h"

/* ---- What the input has ---- */

static size_t count_lacking(const staged_input *staged, text_list paths, const char **out_first) {
    size_t count = 0, top;
    for (size_t i = 0; i < paths.count; i++) {
        if (!col_field_at_path(&staged->row, paths.at[i], &top) || !staged->partial.is_lacking[top]) continue;
        if (!count++ && !*out_first) *out_first = paths.at[i];
    }
    return count;
}

static parka_status check_rows_can_be_found(staged_input *staged, parka_error *err) {
    const tbl_config *config = staged->target->keys.config;
    const char *name = NULL;
    if (count_lacking(staged, config->key_fields, &name))
        return err_set(err, PARKA_SCHEMA_MISMATCH, "the input lacks the key column '%s'", name);

    size_t lacking = count_lacking(staged, config->partition_fields, &name);
    if (!lacking) return PARKA_OK;
    if (staged->scope == KEY_SCOPE_PARTITION) {
        return err_set(err, PARKA_SCHEMA_MISMATCH,
                       "the input lacks the partition column '%s', and this table's keys are unique only within a "
                       "partition",
                       name);
    }
    for (size_t i = 0; i < config->partition_fields.count; i++) {
        const char *other = config->partition_fields.at[i];
        if (text_list_has(config->key_fields, other) || count_lacking(staged, (text_list){1, &other}, &name)) continue;
        return err_set(err, PARKA_SCHEMA_MISMATCH,
                       "the input has the partition column '%s', but lacks '%s': give all or none", other, name);
    }

    staged->scope = KEY_SCOPE_TABLE;
    staged->partial.lacks_partition = true;
    staged->partial.needed_by_new_rows = name;
    return PARKA_OK;
}

static void find_needed_column(staged_input *staged) {
    const tbl_keys *keys = &staged->target->keys;
    const char **needed = &staged->partial.needed_by_new_rows;
    if (keys->order_type) (void)count_lacking(staged, keys->config->ordering_fields, needed);
    for (size_t i = 0; !*needed && i < staged->row.num_children; i++) {
        if (staged->partial.is_lacking[i] && !staged->row.children[i].nullable) *needed = staged->row.children[i].name;
    }
}

/* ---- Whether a log may be partial ---- */

static bool retypes_a_column(const write_target *target) {
    const col_field *before = &target->table_schema.user, *after = &target->schema.user;
    for (size_t i = 0; i < before->num_children; i++) {
        const col_field *column = &before->children[i];
        bool is_in_place = i < after->num_children && !strcmp(column->name, after->children[i].name);
        size_t place = is_in_place ? i : col_field_find(after, column->name);
        if (place != COL_ABSENT && !column->untyped && !col_same_type(column, &after->children[place])) return true;
    }
    return false;
}

static bool readers_merge_partial_logs(const write_target *target) {
    const tbl_config *config = target->keys.config;
    if (!tbl_has_partial_blocks(config) || !config->has_meta_columns || config->drops_partition_columns) return false;

    /* A reader that meets a partial block no longer follows the table's partial update mode. */
    if (config->partial) return false;

    /* Hudi looks for a mark of deletion at its place in a whole row. */
    if (config->delete_field || col_field_find(&target->schema.user, DELETED_FLAG) != COL_ABSENT) return false;

    /* Without an ordering value, Hudi fails on a row that follows both a logged delete and a partial block. A writer
     * avoids that only among the logs that it has seen. */
    if (target->settings.non_blocking && (!target->keys.order_type || tbl_readers_may_misorder_deletes(config)))
        return false;
    return !target->table_schema.history && !retypes_a_column(target); /* See read/slice/partial_logs.h. */
}

/* They count too if Spark is told to build them. */
static bool has_statistics(const tbl_config *config) {
    return mdt_listed(config) & MDT_BIT(MDT_COLUMN_STATS) || props_flag(&config->props, OPTION_COLUMN_STATS, false);
}

/* Under a global index Spark's upsert reads the stored rows with a reader that fails on a partial block. */
static bool may_log_partially(const write_target *target) {
    const tbl_settings *settings = &target->settings;
    if (settings->partial_logs == PARTIAL_LOGS_NEVER || settings->index.kind == INDEX_RECORD) return false;

    /* Spark prunes by the statistics of single files, and a row that lies in several matches those of none. */
    if (has_statistics(target->keys.config) || settings->metadata_partitions & MDT_BIT(MDT_COLUMN_STATS)) return false;
    return (!settings->index.global || settings->partial_logs == PARTIAL_LOGS_ALWAYS) &&
           readers_merge_partial_logs(target);
}

static parka_status choose_layout(staged_input *staged, parka_error *err) {
    write_target *target = staged->target;
    col_set columns;
    log_layout *layout;
    TRY(col_set_init(&target->a, target->schema.full.num_children, &columns, err));
    for (size_t i = 0; i < target->schema.stored.num_children; i++) {
        if (i < META_COUNT || !staged->partial.is_lacking[i - META_COUNT]) columns.at[columns.count++] = i;
    }
    col_set_add_all(&columns, &target->keys.ordering_columns);
    col_set_add_paths(&columns, &target->schema.full, target->keys.config->partition_fields);

    TRY(ARENA_NEW(&target->a, layout, 1, err));
    TRY(log_layout_make(target, &columns, &target->a, layout, err));
    if (layout->is_partial) staged->partial.layout = layout;
    staged->partial.skips_stored_values = layout->is_partial && !stage_constraints_need_stored_values(staged);
    return PARKA_OK;
}

parka_status partial_upsert_bind(staged_input *staged, const size_t *origins, parka_error *err) {
    write_target *target = staged->target;
    bool *is_lacking, lacks_any = false;
    TRY(ARENA_NEW(&target->a, is_lacking, staged->row.num_children, err));
    for (size_t i = 0; i < target->schema.user.num_children; i++) lacks_any |= is_lacking[i] = origins[i] == COL_ABSENT;
    if (!lacks_any) return PARKA_OK;

    staged->partial.is_lacking = is_lacking;
    TRY(check_rows_can_be_found(staged, err));
    find_needed_column(staged);

    /* A reader would merge the log with one that overlaps it, to a row that no constraint has seen. */
    if (target->settings.non_blocking && stage_constraints_need_stored_values(staged)) return PARKA_OK;
    return may_log_partially(target) ? choose_layout(staged, err) : PARKA_OK;
}

parka_status partial_upsert_mark_table(const staged_input *staged, const tbl_state *fresh, parka_error *err) {
    if (!staged->partial.layout || props_get(&fresh->config.props, PROP_HAS_PARTIAL_LOGS)) return PARKA_OK;
    arena a = {.mem = fresh->env->mem};
    tbl_config config;
    parka_status rc = config_load(fresh->env, &a, &config, err);
    if (!rc) props_set(&config.props, PROP_HAS_PARTIAL_LOGS, "true");
    if (!rc) shared_settings_add(&config.props, fresh->env->store);
    if (!rc) rc = config_replace(fresh->env, &config.props, err);
    arena_clear(&a);
    return rc;
}

bool partial_upsert_meets_statistics(const staged_input *staged, const tbl_config *now) {
    return staged->partial.layout && has_statistics(now);
}

/* ---- The plan ---- */

static bool any_file_group(const write_plan *plan, bool (*holds)(const staged_input *, const write_file_group *)) {
    for (const write_partition *p = plan->partitions; p < plan->partitions + plan->num_partitions; p++) {
        for (size_t i = 0; i < p->num_file_groups; i++) {
            if (holds(plan->staged, &p->file_groups[i])) return true;
        }
    }
    return false;
}

static bool updates_whole_rows(const staged_input *staged, const write_file_group *file_group) {
    return file_group->counts.updates && !partial_upsert_logs_partially(staged, file_group);
}

bool partial_upsert_needs_completing(const write_plan *plan) {
    return partial_upsert_stays_incomplete(plan->staged) && any_file_group(plan, updates_whole_rows);
}

bool partial_upsert_has_partial_logs(const write_plan *plan) {
    return plan->staged->partial.layout && any_file_group(plan, partial_upsert_logs_partially);
}

/* ---- A change of type ---- */

bool partial_logs_are_outdated(const staged_input *staged) {
    return tbl_has_partial_blocks(staged->target->keys.config) && staged->options.mode != PARKA_OVERWRITE &&
           retypes_a_column(staged->target);
}

parka_status partial_logs_renew(staged_input *staged, parka_error *err) {
    write_target *target = staged->target;
    read_context reader = {target->env, target->state, &target->table_schema, &target->keys, .counts = NULL};
    tl_file_group_ids found;
    tbl_view view;
    if (staged->renews_all || !partial_logs_are_outdated(staged)) return PARKA_OK;
    TRY(view_load(target->state, NULL, &target->a, &view, err));
    TRY(partial_logs_find(&reader, &view, &target->a, &found, err));
    if (!found.count) return PARKA_OK;

    if (staged_replaces(staged) || staged->options.executor) {
        return err_set(err, PARKA_UNSUPPORTED,
                       "this write changes a column's type, which the table's partial logs cannot follow; run `parka "
                       "compact` first");
    }

    /* The ids outlive this attempt's state, and a write lists the partitions that it names, also without rows. */
    const char **paths;
    TRY(ARENA_NEW(&target->a, paths, found.count, err));
    for (size_t i = 0; i < found.count; i++) {
        paths[i] = found.at[i].partition = arena_strdup(&target->a, found.at[i].partition);
        found.at[i].file_id = arena_strdup(&target->a, found.at[i].file_id);
        if (!paths[i] || !found.at[i].file_id) return err_memory(err);
    }
    staged->renewed = found;
    staged->options.partitions = paths;
    staged->options.num_partitions = found.count;
    return PARKA_OK;
}
