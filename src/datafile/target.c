#include "datafile/target.h"

#include <assert.h>

#include "column/cast/cast.h"
#include "column/cast/measure.h"
#include "datafile/key_format_check.h"
#include "format/avro/schema.h"
#include "index/lookup.h"
#include "metadata/layout.h"
#include "table/files/cache.h"
#include "table/schema/column_ids.h"
#include "table/schema/field_ids.h"

/* ---- The schema ---- */

/* No file has a column that is still untyped, so that to any reader it was added when it got its type. */
static parka_status pick_file_columns(write_target *target, const col_field *columns, bool for_files, col_set *picked,
                                      col_field *out, parka_error *err) {
    text_list dropped =
        target->table_schema.lacks_partition_columns ? target->first_state->config.partition_fields : (text_list){0};
    TRY(col_set_init(&target->a, columns->num_children, picked, err));
    for (size_t i = 0; i < columns->num_children; i++) {
        if (for_files && columns->children[i].untyped) continue;
        if (!text_list_has(dropped, columns->children[i].name)) picked->at[picked->count++] = i;
    }
    TRY(col_field_pick(&target->a, columns, picked, 0, out, err));
    out->avro_name = columns->avro_name;
    return PARKA_OK;
}

static parka_status format_schema(write_target *target, const col_field *columns, bool for_files, const char **out,
                                  parka_error *err) {
    col_set picked;
    col_field file_schema;
    TRY(pick_file_columns(target, columns, for_files, &picked, &file_schema, err));
    buf json = {.mem = target->a.mem};
    parka_status rc = avro_schema_from_field(&file_schema, target->first_state->config.name, &json, err);
    *out = arena_adopt(&target->a, &json);
    return rc || *out ? rc : err_memory(err);
}

static parka_status set_file_schema(write_target *target, parka_error *err) {
    col_field stored = target->schema.stored;
    if (target->first_state->config.is_published) {
        TRY(column_ids_assign(&target->schema, &target->a, &stored, err));
    } else if (target->schema.history) {
        /* Here the ids only spare a later view some copies, so two that are alike are no reason to refuse. */
        parka_status rc = column_ids_assign(&target->schema, &target->a, &stored, err);
        if (rc == PARKA_UNSUPPORTED) stored = target->schema.stored;
        else TRY(rc);
    }
    return pick_file_columns(target, &stored, true, &target->file_columns, &target->file_schema, err);
}

parka_status target_set_schema(write_target *target, const col_field *columns, parka_error *err) {
    bool names_in_keys = target->keys.names_in_keys;
    TRY(schema_from_columns(&target->a, columns, &target->schema, err));
    if (target->table_schema.history)
        TRY(field_ids_evolve(target->first_state, &target->table_schema, columns, &target->a, &target->schema.history,
                             err));
    TRY(set_file_schema(target, err));
    TRY(keys_bind(&target->first_state->config, &target->schema, &target->a, &target->keys, err));
    target->keys.names_in_keys = names_in_keys;

    /* The stored text keeps what we would not format again, such as docs. */
    target->schema_json = col_same_columns(columns, &target->table_schema.user) ? target->table_schema.json : NULL;
    if (!target->schema_json) TRY(format_schema(target, &target->schema.user, false, &target->schema_json, err));
    return format_schema(target, &target->schema.stored, true, &target->stored_json, err);
}

parka_status target_restate_schema(write_target *target, parka_error *err) {
    return format_schema(target, &target->schema.user, false, &target->schema_json, err);
}

/* The write whose schema the table had then may have been archived since. */
static parka_status load_schema_as_of(write_target *target, tl_as_of as_of, parka_error *err) {
    bool is_active;
    TRY(view_cache_reaches(target->first_state, as_of.time, &is_active, err));
    if (is_active || target->first_state->timeline.has_archive)
        return schema_load(target->first_state, as_of, &target->a, &target->table_schema, err);

    tbl_state *with_archive;
    TRY(tbl_state_load(target->table, true, &with_archive, err));
    parka_status rc = schema_load(with_archive, as_of, &target->a, &target->table_schema, err);
    const char **json = &target->table_schema.json; /* Borrowed from that state. */
    if (!rc && *json && !(*json = arena_strdup(&target->a, *json))) rc = err_memory(err);
    tbl_state_release(with_archive);
    return rc;
}

parka_status target_set_schema_as_of(write_target *target, const char *instant, parka_error *err) {
    /* Under schema-on-read, readers pick a file's version of the schema by requested time. */
    TRY(load_schema_as_of(target, (tl_as_of){.time = instant, .by_completion = !target->table_schema.history}, err));
    TRY(target_set_schema(target, &target->table_schema.user, err));
    target->commit.schema = target->schema_json;
    return PARKA_OK;
}

parka_status target_follow_schema(write_target *target, parka_error *err) {
    col_field both;
    TRY(schema_load(target->state, TL_NOW, &target->a, &target->table_schema, err));
    if (target->schema.history || target->table_schema.history) /* Its files bear a version of the schema. */
        return err_set(err, PARKA_CONFLICT, "another writer changed the table's schema during the write");
    TRY(col_field_widen(&target->a, &target->table_schema.user, &target->schema.user, &both, err));

    for (size_t i = 0; i < target->schema.user.num_children;
         i++) { /* Files that are written cannot be converted now. */
        const col_field *own = &target->schema.user.children[i],
                        *joint = &both.children[col_field_find(&both, own->name)];
        col_field grown;
        TRY(col_field_widen(&target->a, own, joint, &grown, err));
        bool same_name = !strcmp(text_or(own->original_name, own->name), text_or(joint->original_name, joint->name));
        if (!same_name || (!own->untyped && !col_same_type(&grown, joint)))
            return err_set(err, PARKA_SCHEMA_MISMATCH, "another writer gave column '%s' another type", own->name);
    }
    return format_schema(target, &both, false, &target->schema_json, err);
}

/* ---- Opening and closing ---- */

parka_status target_open(parka_table *table, tbl_state *state, parka_progress_fn *progress, void *progress_data,
                         write_target *out, parka_error *err) {
    *out = (write_target){.table = table,
                          .env = &table->env,
                          .a.mem = table->env.mem,
                          .first_state = tbl_state_retain(state),
                          .progress = progress_start(progress, progress_data, "reading", PROGRESS_WRITE_CANCELLED)};
    return locked_table_check_writable(state, err);
}

parka_status target_load(write_target *target, parka_error *err) {
    const tbl_state *state = target->first_state;
    const properties *options = &target->table->options;
    tbl_settings *settings = &target->settings;

    TRY(options_settle(options, &state->config, settings, err));
    TRY(index_settle(options, &state->config, &settings->index, err));
    if (mdt_has_global_keys(settings->metadata_partitions | mdt_listed(&state->config)))
        index_choice_add_record_index(&settings->index);
    settings->lock.progress = target->progress.callback;
    settings->lock.progress_data = target->progress.user_data;
    spill_init(&target->spill, target->env->mem, settings->spill_folder, read_batch_bytes(target->env));

    TRY(schema_load(state, TL_NOW, &target->a, &target->table_schema, err));
    TRY(keys_bind(&state->config, &target->table_schema, &target->a, &target->keys, err));
    return state->is_task_state ? PARKA_OK : key_format_check(state, &target->table_schema, &target->keys, err);
}

parka_status target_open_for_service(parka_table *table, tbl_state *state, tl_operation operation,
                                     parka_progress_fn *progress, void *progress_data, write_target *out,
                                     parka_error *err) {
    TRY(target_open(table, state, progress, progress_data, out, err));
    TRY(target_load(out, err));
    TRY(target_set_schema(out, &out->table_schema.user, err));

    out->moves_rows_only = true;
    out->state = tbl_state_retain(state);
    target_begin_commit(out, operation);
    return PARKA_OK;
}

void target_begin_commit(write_target *target, tl_operation operation) {
    assert(target->state);
    target->reader = (read_context){target->env, target->state, &target->schema, &target->keys, .counts = NULL};
    target->commit = (tl_commit){.operation = operation, .schema = target->schema_json};
}

void target_end_txn(write_target *target) {
    txn_end(target->txn);
    target->txn = NULL;
}

void target_release_state(write_target *target) {
    tbl_state_release(target->state);
    target->state = NULL;
}

void target_close(write_target *target) {
    assert(!target->files_open);
    target_end_txn(target);
    target_release_state(target);
    spill_clear(&target->spill);
    arena_clear(&target->a);
    tbl_state_release(target->first_state);
}
