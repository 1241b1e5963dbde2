#include "write/stage/evolve.h"

#include <strings.h>

#include "column/cast/cast.h"
#include "column/cast/measure.h"
#include "column/names.h"
#include "column/vector.h"
#include "read/measure_files.h"
#include "read/slice/retypes.h"
#include "table/files/totals.h"
#include "table/schema/retyped.h"

typedef enum { ROLE_KEY, ROLE_PARTITION, ROLE_ORDERING } column_role;

/* Undoes the widening of the columns at `paths`. A wider key or partition value could be formatted differently, unless
 * an int becomes a long. An ordering column keeps its type because tombstones and stored delete blocks have values of
 * it. Of the three, only a partition column can stay untyped once the table has rows. */
static void pin_types(const col_field *table, text_list paths, column_role role, bool has_rows, col_field *widened) {
    for (size_t i = 0; i < paths.count; i++) {
        const col_field *stored = col_field_at_path(table, paths.at[i], NULL);
        col_field *grown = (col_field *)col_field_at_path(widened, paths.at[i], NULL);
        if (!grown) continue;
        bool became_long = role != ROLE_ORDERING && stored && stored->kind == COL_INT32 && grown->kind == COL_INT64;
        const char *form = grown->text_form;
        if (stored && !became_long && (!stored->untyped || col_is_nested(grown))) *grown = *stored;
        grown->text_form = form;
        if (has_rows && role != ROLE_PARTITION) grown->untyped = false;
    }
}

static void pin_layout(const write_target *target, bool has_rows, col_field *widened) {
    const tbl_config *config = target->keys.config;
    const col_field *table = &target->table_schema.user;
    pin_types(table, config->key_fields, ROLE_KEY, has_rows, widened);
    pin_types(table, config->partition_fields, ROLE_PARTITION, has_rows, widened);
    pin_types(table, config->ordering_fields, ROLE_ORDERING, has_rows, widened);
}

static parka_status replace_schema(write_target *target, const col_field *input, col_field *out, parka_error *err) {
    const tbl_config *config = target->keys.config;
    if (!col_has_paths(input, config->key_fields) || !col_has_paths(input, config->partition_fields) ||
        !col_has_paths(input, config->ordering_fields))
        return err_set(err, PARKA_SCHEMA_MISMATCH,
                       "the input lacks one of the table's key, partition or ordering columns");
    return col_field_for_table(&target->a, input, out, err);
}

/* Input with no rows has nothing to say of types, unless it declares new columns. */
static parka_status pick_columns(const staged_input *staged, const col_field *input, col_field *out, parka_error *err) {
    write_target *target = staged->target;
    bool has_no_types = col_has_no_values(input) && !staged->options.replace_schema;
    col_set columns;
    TRY(col_set_init(&target->a, input->num_children, &columns, err));

    for (size_t i = 0; i < input->num_children; i++) {
        const col_field *column = &input->children[i];
        bool is_new = col_field_find(&target->table_schema.user, column->name) == COL_ABSENT;
        if (schema_is_meta(column->name) || !strcasecmp(column->name, DELETED_FLAG)) continue;
        if ((is_new && col_is_pandas_index(column->name)) || (has_no_types && (column->inferred || !is_new))) continue;
        columns.at[columns.count++] = i;
    }
    return col_field_pick(&target->a, input, &columns, 0, out, err);
}

/* Makes this write give every file group a new base file, so that none keeps the old type. */
static parka_status renew_every_file_group(staged_input *staged, const tbl_view *view, parka_error *err) {
    const char **paths;
    TRY(ARENA_NEW(&staged->target->a, staged->renewed.at, view->count + 1, err));
    TRY(ARENA_NEW(&staged->target->a, paths, view->count + 1, err));
    staged->renews_all = true;
    staged->options.partitions = paths; /* A write lists the partitions that it names, also without rows. */

    for (const view_file_group *file_group = view->at; file_group < view->at + view->count; file_group++) {
        if (file_group->replaced_by) continue;
        staged->renewed.at[staged->renewed.count++] = (tl_file_group_id){file_group->partition, file_group->file_id};
        size_t listed = staged->options.num_partitions;
        if (!listed || strcmp(paths[listed - 1], file_group->partition) != 0)
            paths[staged->options.num_partitions++] = file_group->partition;
    }
    return PARKA_OK;
}

/* Live files may hold a type from before a change of the column: a long that became a float has lost digits, which must
 * not come back when the float becomes a double. */
static parka_status check_older_types(staged_input *staged, const col_field *widened, parka_error *err) {
    write_target *target = staged->target;
    retype_step step = {.before = target->table_schema};
    bool retypes;
    if (!step.before.history || (staged_replaces(staged) && staged->options.mode != PARKA_OVERWRITE_PARTITIONS))
        return PARKA_OK;
    TRY(schema_from_columns(&target->a, widened, &step.after, err));
    step.after.history = step.before.history;
    TRY(retypes_any(&step, &target->a, &retypes, err));
    if (!retypes) return PARKA_OK;

    read_context reader = {
        .env = target->env, .state = target->first_state, .schema = &target->table_schema, .keys = &target->keys};
    tbl_view view;
    view_slice *live;
    TRY(view_load_listed(target->first_state, NULL, &target->a, &view, err));
    TRY(view_live_slices(&view, &target->a, &live, err));
    for (size_t i = 0; i < view.count; i++) {
        view_slice_use_compacted_log(&live[i]);
        TRY(retypes_check_slice(&reader, &(retype_steps){.at = &step, .count = 1}, &live[i], NULL, err));
    }
    return PARKA_OK;
}

static parka_status widen_schema(staged_input *staged, const col_field *data, col_field *out, parka_error *err) {
    write_target *target = staged->target;
    const col_field *table = &target->table_schema.user;
    tbl_view view = {0};
    TRY(col_field_widen(&target->a, table, data, out, err));
    pin_layout(target, false, out);
    if (target->first_state->is_task_state) return PARKA_OK;
    TRY(check_older_types(staged, out, err));

    /* Whether a column can widen without loss may depend on the values that are stored. */
    if (!staged->options.executor && col_wants_measuring(out)) {
        read_context reader = {
            .env = target->env, .state = target->first_state, .schema = &target->table_schema, .keys = &target->keys};
        col_field measured = *out;
        TRY(view_load_listed(target->first_state, NULL, &target->a, &view, err));
        TRY(measure_files(&reader, &view, &measured, err));
        TRY(col_field_widen(&target->a, &measured, data, out, err));
        staged->rests_on_stored_rows = true;
    }

    /* After an overwrite a clustering renews the other partitions (service/after_retyping.h), but it leaves buckets. */
    bool leaves_buckets = staged->options.mode == PARKA_OVERWRITE_PARTITIONS && target->settings.index.buckets &&
                          target->keys.config->partition_fields.count;
    if ((staged_replaces(staged) && !leaves_buckets) ||
        !schema_old_files_mislead_spark(target->keys.config, table, out))
        return PARKA_OK;
    if (!view.state) TRY(view_load_listed(target->first_state, NULL, &target->a, &view, err));
    if (leaves_buckets && !view.count) return PARKA_OK;
    if (leaves_buckets)
        return err_set(err, PARKA_UNSUPPORTED,
                       "this change of a column's type rewrites every file, which an overwrite of some partitions "
                       "cannot do under a bucket index; first upsert a row of the new type");
    if (staged->options.executor && view.count)
        return err_set(err, PARKA_UNSUPPORTED,
                       "this change of a column's type rewrites every file, which tasks cannot do; first write a row "
                       "of the new type without an executor");
    staged->rests_on_stored_rows = true;
    return renew_every_file_group(staged, &view, err);
}

bool evolve_takes_vectors(const write_target *target) {
    const tbl_config *config = target->keys.config;
    return config->version >= 9 && !config->is_published && !target->table_schema.history;
}

parka_status evolve_schema(staged_input *staged, const col_field *input, parka_error *err) {
    write_target *target = staged->target;
    col_field data, grown;
    TRY(pick_columns(staged, input, &data, err));
    TRY(staged->options.replace_schema ? replace_schema(target, &data, &grown, err)
                                       : widen_schema(staged, &data, &grown, err));
    pin_layout(target, !col_has_no_values(input), &grown);
    TRY(vector_choose_columns(&target->a, staged->options.replace_schema ? NULL : &target->table_schema.user,
                              evolve_takes_vectors(target), &grown, err));
    if (!schema_keeps_types_open(target->keys.config, &target->table_schema)) col_make_final(&grown);
    return target_set_schema(target, &grown, err);
}
