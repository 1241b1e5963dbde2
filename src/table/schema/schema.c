#include "table/schema/schema.h"

#include "column/batch.h"
#include "column/cast/measure.h"
#include "format/avro/schema.h"
#include "format/parquet/reader.h"
#include "table/files/view.h"
#include "table/schema/parsed.h"
#include "table/schema/spark_guard.h"

#define META(field_name) {.name = (field_name), .kind = COL_STRING, .nullable = true, .avro_default = "null"}

const col_field meta_fields[META_COUNT] = {
    META("_hoodie_commit_time"),    META("_hoodie_commit_seqno"), META("_hoodie_record_key"),
    META("_hoodie_partition_path"), META("_hoodie_file_name"),
};
static const col_field operation_field = META("_hoodie_operation");

bool schema_is_meta(const char *name) {
    for (size_t i = 0; i < META_COUNT; i++) {
        if (!strcmp(name, meta_fields[i].name)) return true;
    }
    return !strcmp(name, operation_field.name);
}

parka_status schema_from_columns(arena *a, const col_field *columns, tbl_schema *out, parka_error *err) {
    col_field *all;
    size_t count = META_COUNT;
    TRY(ARENA_NEW(a, all, META_COUNT + columns->num_children + 1, err));
    memcpy(all, meta_fields, sizeof meta_fields);
    for (size_t i = 0; i < columns->num_children; i++) {
        if (!schema_is_meta(columns->children[i].name)) all[count++] = columns->children[i];
    }

    all[count] = operation_field;
    col_field record = {.name = "", .kind = COL_STRUCT, .avro_name = columns->avro_name, .children = all};
    record.avro_type_attributes = columns->avro_type_attributes;
    *out = (tbl_schema){.user = record, .stored = record, .full = record};
    out->user.children += META_COUNT;
    out->user.num_children = count - META_COUNT;
    out->stored.num_children = count;
    out->full.num_children = count + 1;
    return PARKA_OK;
}

/* A compaction or clustering may have been planned under an older schema, so its schema is used only if no write has
 * one. */
const tl_instant *schema_source(const tl_timeline *timeline, tl_as_of as_of) {
    const tl_instant *best = NULL;
    for (const tl_instant *instant = timeline->at; instant < timeline->at + timeline->count; instant++) {
        const tl_commit *commit = instant->commit;
        if (!commit || !tl_sees(as_of, instant) || !commit->schema || !strstr(commit->schema, "\"fields\"")) continue;
        int better = best ? best->commit->moves_rows_only - commit->moves_rows_only : 1;
        if (better > 0 || (!better && strcmp(instant->completed, best->completed) >= 0)) best = instant;
    }
    return best;
}

static const char *committed_schema(const tl_timeline *timeline, tl_as_of as_of) {
    const tl_instant *source = schema_source(timeline, as_of);
    return source ? source->commit->schema : NULL;
}

/* The last resort, for an old table whose commits store no schema. */
static parka_status columns_of_newest_file(const tbl_state *state, arena *a, col_field *out, parka_error *err) {
    tbl_view view;
    const view_file *newest = NULL;
    TRY(view_load(state, NULL, a, &view, err));
    for (const view_file_group *file_group = view.at; file_group < view.at + view.count; file_group++) {
        const view_file *base = file_group->num_bases ? &file_group->bases[file_group->num_bases - 1] : NULL;
        if (base && !base->missing && (!newest || strcmp(base->instant, newest->instant) > 0)) newest = base;
    }

    if (!newest) return view.count ? err_set(err, PARKA_CORRUPT, "no commit of the table holds its schema") : PARKA_OK;
    const char *key = store_join(a, newest->partition, newest->name);
    if (!key) return err_memory(err);
    io_input *in;
    pq_file *file = NULL;
    TRY(state->env->store->ops->open(state->env->store, key, &in, err));
    parka_status rc = pq_file_open(a->mem, in, &file, err);
    if (!rc) rc = col_field_copy(a, pq_file_schema(file), out, err);
    pq_file_free(file);
    io_close(in);
    return rc ? err_wrap(err, rc, "%s", key) : PARKA_OK;
}

/* Adds the partition columns that the table leaves out of its files. Their types come from the schema given at
 * creation, and are otherwise strings. */
static parka_status add_dropped_partition_columns(const tbl_state *state, arena *a, col_field *columns,
                                                  parka_error *err) {
    const tbl_config *config = &state->config;
    const char *json = props_get(&config->props, PROP_CREATE_SCHEMA);
    col_field created = {.kind = COL_STRUCT}, *all;
    if (json) TRY(schema_parse_columns(state->env, a, json, &created, err));
    TRY(ARENA_NEW(a, all, columns->num_children + config->partition_fields.count + 1, err));
    for (size_t i = 0; i < columns->num_children; i++) all[i] = columns->children[i];
    columns->children = all;
    for (size_t i = 0; i < config->partition_fields.count; i++) {
        const char *name = config->partition_fields.at[i];
        if (col_field_at_path(columns, name, NULL)) continue;
        const col_field *typed = col_field_at_path(&created, name, NULL);
        all[columns->num_children++] = typed ? *typed : (col_field)META(name);
    }
    return PARKA_OK;
}

static const char *first_schema(const tl_timeline *timeline) {
    for (size_t i = 0; i < timeline->count; i++) {
        const char *json =
            timeline->at[i].commit ? committed_schema(timeline, (tl_as_of){.time = timeline->at[i].requested}) : NULL;
        if (json) return json;
    }
    return NULL;
}

/* Copies parka's own marks from one schema to another that lacks them. Returns whether there were any. */
static bool copy_marks(const col_field *from, col_field *to) {
    bool copied = from->original_name && !to->original_name;
    if (copied) to->original_name = from->original_name;
    if (from->kind != to->kind) return copied;

    copied |= (from->duration && !to->duration) || (from->inferred && !to->inferred);
    to->inferred |= from->inferred;
    copied |= from->text_form && !to->text_form;
    if (!to->text_form) to->text_form = from->text_form;
    if (from->duration && !to->duration) {
        to->duration = true;
        to->unit = from->unit;
    }

    for (size_t i = 0; i < to->num_children; i++) {
        size_t source = col_field_find(from, to->children[i].name);
        if (source != COL_ABSENT) copied |= copy_marks(&from->children[source], &to->children[i]);
    }
    return copied;
}

/* Spark's commits drop parka's marks: original names, which types were inferred, and which longs are durations. This
 * restores them from our last commit. UUIDs stay the strings that Spark made of them, since it may have stored any
 * text there. */
static parka_status restore_marks(const tbl_state *state, tl_as_of as_of, arena *a, col_field *columns, bool *out_any,
                                  parka_error *err) {
    const tl_instant *source = schema_source(&state->timeline, as_of);
    *out_any = false;
    if (!source || source->commit->by_parka) return PARKA_OK;

    const char *json = props_get(&state->config.props, PROP_CREATE_SCHEMA);
    for (const tl_instant *earlier = state->timeline.at; earlier < source; earlier++) {
        const tl_commit *commit = earlier->commit;
        if (commit && commit->by_parka && commit->schema && !commit->moves_rows_only) json = commit->schema;
    }
    if (!json || (!strstr(json, AVRO_OWN_DURATION) && !strstr(json, "\"parka."))) return PARKA_OK;

    col_field ours;
    TRY(schema_parse_columns(state->env, a, json, &ours, err));
    *out_any = copy_marks(&ours, columns);
    return PARKA_OK;
}

/* Files leave out a column that is marked as untyped. The mark counts only if the last writer knew that: any other
 * may have kept the mark and stored values. */
static void settle_marks(const tbl_state *state, tl_as_of as_of, tbl_schema *schema) {
    const tl_instant *source = schema_source(&state->timeline, as_of);
    bool is_open = schema_keeps_types_open(&state->config, schema);
    if ((!is_open || (source && !source->commit->keeps_untyped)) && col_close_untyped(&schema->user))
        schema->json = NULL;
    if (!is_open) col_make_final(&schema->user);

    for (size_t i = 0; i < state->config.key_fields.count; i++) {
        col_field *key = (col_field *)col_field_at_path(&schema->user, state->config.key_fields.at[i], NULL);
        if (key) key->in_key = true;
    }
}

parka_status schema_load(const tbl_state *state, tl_as_of as_of, arena *a, tbl_schema *out, parka_error *err) {
    const tbl_config *config = &state->config;
    const char *json = committed_schema(&state->timeline, as_of);
    if (!json) json = first_schema(&state->timeline); /* That time is before the first commit. */
    if (!json) json = props_get(&config->props, PROP_CREATE_SCHEMA);
    col_field columns = {.kind = COL_STRUCT};
    TRY(json ? schema_parse_columns(state->env, a, json, &columns, err)
             : columns_of_newest_file(state, a, &columns, err));
    bool restored;
    TRY(restore_marks(state, as_of, a, &columns, &restored, err));
    if (restored || spark_guard_is_in(json)) json = NULL;

    size_t recorded = columns.num_children;
    if (config->drops_partition_columns) TRY(add_dropped_partition_columns(state, a, &columns, err));
    TRY(schema_from_columns(a, &columns, out, err));
    if (out->user.num_children == columns.num_children && !config->drops_partition_columns) out->json = json;
    out->lacks_partition_columns =
        columns.num_children > recorded || (config->drops_partition_columns && !schema_source(&state->timeline, as_of));
    if (state->is_task_state) out->lacks_partition_columns = state->lacks_partition_columns;
    TRY(schema_history_load(state, as_of, a, &out->history, err));
    settle_marks(state, as_of, out);
    return PARKA_OK;
}
