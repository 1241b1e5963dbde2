/* The public writes. Each checks its options, opens its input, creates the table if it must, and calls write/write.h.
 * After a commit it runs the table services that have become due. */
#include "write/write.h"
#include "commit/turn.h"

#include "api/arguments.h"
#include "column/arrow/arrow.h"
#include "column/cast/measure.h"
#include "column/names.h"
#include "health/rewrites.h"
#include "input/files.h"
#include "service/after_commit.h"
#include "service/define/replace.h"
#include "table/config/options.h"
#include "table/context.h"
#include "task/write.h"
#include "write/creating.h"
#include "write/stage/look_ahead.h"

typedef struct {
    parka_table *table;
    const parka_input *input;
    parka_write_options options;
    parka_executor executor; /* What `options` points at, if it has one. */
    arena a;
    tbl_state *state;
    col_source *source;
    parka_input taken; /* `input`, once its version is checked. */
    notice_list notices;
} write_call;

static parka_status take_options(const parka_write_options *given, parka_write_options *out, parka_executor *executor,
                                 parka_error *err) {
    TRY(api_read_options(given, out, err));
    TRY(api_read_executor(&out->executor, executor, err));
    if (out->num_checkpoints) API_REQUIRE(out->checkpoints, err);
    if (out->replace_schema && out->mode != PARKA_OVERWRITE)
        return err_set(err, PARKA_BAD_INPUT, "only an overwrite of the whole table can replace its schema");
    if (out->only_changes && (out->mode != PARKA_OVERWRITE || out->executor))
        return err_set(err, PARKA_BAD_INPUT, "only_changes is for an overwrite of the whole table, with no executor");
    out->unique_keys |= out->only_changes;
    if (out->partial && (out->mode != PARKA_UPSERT || out->unique_keys))
        return err_set(err, PARKA_BAD_INPUT, "only an upsert can be partial, and not one with unique keys");
    if (out->num_partitions && (!out->partitions || out->mode != PARKA_OVERWRITE_PARTITIONS))
        return err_set(err, PARKA_BAD_INPUT, "partitions must be listed, and go with PARKA_OVERWRITE_PARTITIONS");
    TRY(write_check_partitions(&(text_list){out->num_partitions, (const char **)out->partitions}, err));

    return (unsigned)out->mode <= PARKA_DELETE_KEYS
               ? PARKA_OK
               : err_set(err, PARKA_BAD_INPUT, "unknown write mode %d", (int)out->mode);
}

/* After a write whose status is `rc`: runs the services that are due, and gives the commit to the caller. The commit
 * stands even if a service fails. */
static parka_status follow_commit(parka_table *table, parka_status rc, const parka_write_options *options,
                                  parka_commit *commit, parka_commit *out, parka_error *err) {
    if (rc) return rc;
    table_change change = {.write_instant = commit->requested_time,
                           .steps = api_service_steps(options->executor),
                           .executor = options->executor,
                           .progress = options->progress,
                           .progress_data = options->progress_data};
    commit->service_status = after_commit(table, &change, err);
    if (out) *out = *commit;
    return PARKA_OK;
}

static parka_status load_columns(write_call *call, const col_field **out, parka_error *err) {
    tbl_schema *schema;
    TRY(ARENA_NEW(&call->a, schema, 1, err));
    *out = &schema->user;
    return schema_load(call->state, TL_NOW, &call->a, schema, err);
}

/* Refuses an overwrite by an empty input that has none of the table's columns. That is what a failed fetch leaves, such
 * as pd.DataFrame(), and it would empty the table. */
static parka_status check_is_deliberate(const write_call *call, const col_field *columns, parka_error *err) {
    const col_field *given = call->source->schema;
    bool overwrites = call->options.mode == PARKA_OVERWRITE || call->options.mode == PARKA_OVERWRITE_PARTITIONS;
    if (!columns || !overwrites || (given->num_children && !col_has_no_values(given))) return PARKA_OK;

    for (const col_field *column = given->children; column < given->children + given->num_children; column++) {
        if (col_is_pandas_index(column->name)) continue;
        if (call->options.replace_schema || col_field_find(columns, column->name) != COL_ABSENT) return PARKA_OK;
    }
    return err_set(err, PARKA_BAD_INPUT,
                   "the input is empty, and has none of the table's columns; to remove a table's rows, use delete");
}

static parka_status open_stream(write_call *call, const col_field *columns, parka_error *err) {
    const tbl_env *env = &call->table->env;
    const tbl_config *config = call->state ? &call->state->config : &(tbl_config){0};
    const char *spill_folder = options_setting(&call->table->options, config, SPILL_FOLDER);
    TRY(col_source_import(env->mem, call->taken.stream, read_batch_bytes(env), &call->source, err));
    call->source->notices = &call->notices;
    if (!call->taken.declares_types) col_mark_inferred((col_field *)call->source->schema);
    TRY(look_ahead(env, columns, &call->options, spill_folder, &call->source, err));
    return check_is_deliberate(call, columns, err);
}

/* The input takes the names of the table's columns, if there is a table, and text takes their types. */
static parka_status open_source(write_call *call, parka_error *err) {
    const tbl_env *env = &call->table->env;
    const parka_input *input = &call->taken;
    const col_field *columns = NULL;
    if (!call->input) return err_set(err, PARKA_BAD_INPUT, "the argument 'input' is NULL");
    TRY(api_read_options(call->input, &call->taken, err));
    call->notices = NOTICE_LIST_INIT(env->mem);
    if (input->stream && input->num_paths)
        return err_set(err, PARKA_BAD_INPUT, "the input has both a stream and paths");
    if (call->state) TRY(load_columns(call, &columns, err));
    if (input->stream) return open_stream(call, columns, err);

    layout_fields layout;
    TRY(table_layout_fields(call->table, call->state, &call->a, &layout, err));
    files_request request = {
        .key_fields = layout.key,
        .partition_fields = layout.partition,
        .ordering_fields = layout.ordering,
        .storage = call->table->storage_options,
        .table_schema = columns,
        .only_named = call->options.mode == PARKA_DELETE_KEYS || call->options.replace_schema,
        .write = &call->options,
        .notices = &call->notices,
    };

    return files_open(env->mem, env->pool, input, &request, &call->source, err);
}

static void end_call(write_call *call) {
    struct ArrowArrayStream *stream = call->input ? call->input->stream : NULL;
    col_source_free(call->source);
    if (stream && stream->release) stream->release(stream);
    notice_deliver(&call->notices, call->taken.on_notice, call->taken.notice_data);
    tbl_state_release(call->state);
    arena_clear(&call->a);
}

static parka_status write_to_table(write_call *call, parka_commit *out, parka_error *err) {
    TRY(options_check(&call->table->options, &call->state->config, call->table->is_kept_open, err));
    TRY(config_check_writable(&call->state->config, err));
    if (!call->source) TRY(open_source(call, err));
    parka_commit commit;
    const write_steps *steps = call->options.executor ? &dist_write_steps : &write_local_steps;
    parka_status rc = write_rows(call->table, call->state, steps, call->source, NULL, &call->options, &commit, err);
    TRY(follow_commit(call->table, rc, &call->options, &commit, out, err));

    rewrites_notice notice = rewrites_notice_after(call->table, commit.requested_time);
    if (*notice.text) (void)notice_add(&call->notices, NULL, "%s", notice.text);
    return PARKA_OK;
}

parka_status parka_table_write(parka_table *table, const parka_input *input, const parka_write_options *options,
                               parka_commit *out, parka_error *err) {
    write_call call = {.table = table, .input = input, .a.mem = table ? table->env.mem : NULL};
    parka_status rc = table ? take_options(options, &call.options, &call.executor, err)
                            : err_set(err, PARKA_BAD_INPUT, "the argument 'table' is NULL");
    if (!rc) rc = tbl_state_load(table, false, &call.state, err);
    if (!rc) rc = write_to_table(&call, out, err);
    end_call(&call);
    return rc;
}

/* The input was opened for a table of its own, and another writer has made one. */
static parka_status bind_to_table(write_call *call, parka_error *err) {
    const col_field *columns;
    TRY(tbl_state_load(call->table, false, &call->state, err));
    TRY(load_columns(call, &columns, err));
    return col_bind_names(&call->a, columns, (col_field *)call->source->schema, err);
}

static parka_status write_to_new_table(write_call *call, parka_commit *out, parka_error *err) {
    TRY(open_source(call, err));
    if (call->options.mode == PARKA_UPSERT && !props_get(&call->table->options, PROP_KEY_FIELDS)) {
        return err_set(err, PARKA_BAD_INPUT,
                       "there is no table at %s, and an upsert needs a record key to create one (--key, or record_key)",
                       call->table->env.store->uri);
    }

    new_table made;
    parka_status rc = table_create_for_input(call->table, call->source->schema, &made, &call->state, err);
    if (rc == PARKA_EXISTS) rc = bind_to_table(call, err);
    if (!rc) rc = write_to_table(call, out, err);
    creating_end(&made, call->source, rc);
    return rc;
}

parka_status parka_write(const char *uri, const parka_layout *layout, const parka_open_options *open_options,
                         const parka_input *input, const parka_write_options *options, parka_commit *out,
                         parka_error *err) {
    write_call call = {.input = input};
    parka_status rc;
    TRY_DONE(take_options(options, &call.options, &call.executor, err));
    TRY_DONE(api_new_handle(uri, open_options, layout, &call.table, err));
    call.a.mem = call.table->env.mem;
    rc = tbl_state_load(call.table, false, &call.state, err);
    if (!rc) rc = write_to_table(&call, out, err);
    else if (rc == PARKA_NOT_FOUND && call.options.mode != PARKA_DELETE_KEYS) rc = write_to_new_table(&call, out, err);
done:
    end_call(&call);
    tbl_handle_release(call.table);
    return rc;
}

parka_status parka_replace(const char *uri, const parka_layout *layout, const parka_open_options *open_options,
                           const parka_input *input, const parka_write_options *options, parka_commit *out,
                           parka_error *err) {
    write_call call = {.input = input};
    parka_commit commit;
    parka_status rc;
    TRY_DONE(take_options(options, &call.options, &call.executor, err));
    TRY_DONE(api_new_handle(uri, open_options, layout, &call.table, err));
    call.a.mem = call.table->env.mem;

    /* With no state the input is read as for a new table, so the old one has no say in its names and types. */
    call.options.mode = PARKA_OVERWRITE;
    TRY_DONE(open_source(&call, err));
    rc = replace_table(call.table, &(replace_request){call.source, call.options, .may_replace = true}, &commit, err);
    rc = follow_commit(call.table, rc, &call.options, &commit, out, err);
done:
    end_call(&call);
    tbl_handle_release(call.table);
    return rc;
}

parka_status parka_table_delete(parka_table *table, const char *filter, const parka_write_options *options,
                                parka_commit *out, parka_error *err) {
    parka_write_options taken;
    parka_executor executor;
    API_REQUIRE(table, err);
    API_REQUIRE(filter, err);
    TRY(take_options(options, &taken, &executor, err));
    parka_commit commit;
    return follow_commit(table, write_delete_where(table, filter, &taken, &commit, err), &taken, &commit, out, err);
}

parka_status parka_table_drop_partitions(parka_table *table, const char *const *paths, size_t num_paths,
                                         parka_commit *out, parka_error *err) {
    API_REQUIRE(table, err);
    if (!paths || !num_paths) return err_set(err, PARKA_BAD_INPUT, "no partition was named");
    parka_commit commit;
    parka_status rc = write_drop_partitions(table, &(text_list){num_paths, (const char **)paths}, &commit, err);
    return follow_commit(table, rc, &(parka_write_options){0}, &commit, out, err);
}

parka_status parka_table_take_turn(parka_table *table, uint32_t attempt_ms, parka_error *err) {
    API_REQUIRE(table, err);
    return turn_take_for_handle(table, attempt_ms, err);
}

void parka_table_end_turn(parka_table *table) {
    if (table) turn_end_for_handle(table);
}
