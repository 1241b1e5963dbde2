#include "task/table_state.h"

#include <inttypes.h>
#include <stdio.h>

#include "format/avro/schema.h"

/* ---- The state ---- */

/* The commits that a task carries have no schema, so the schema is sent as the property that holds a new table's. */
static parka_status pack_properties(const tbl_config *config, const tbl_schema *schema, buf *out, parka_error *err) {
    buf formatted = {.mem = out->mem};
    parka_status rc = schema->json ? PARKA_OK : avro_schema_from_field(&schema->user, config->name, &formatted, err);
    for (const parka_option *p = config->props.at; p < config->props.at + config->props.count; p++) {
        if (!strcmp(p->key, PROP_CREATE_SCHEMA)) continue;
        wire_put_text(out, p->key);
        wire_put_text(out, p->value);
    }

    wire_put_text(out, PROP_CREATE_SCHEMA);
    wire_put_text(out, text_or(schema->json, buf_text(&formatted)));
    wire_put_text(out, NULL);
    if (!rc) rc = buf_status(&formatted, err);
    buf_clear(&formatted);
    return rc;
}

/* Whether a task needs to know of the instant. Archived ones are left out from version 8 on, where the view has already
 * decided that a whole log counts. */
static bool is_needed(const tbl_state *state, const tl_instant *instant, const tl_instant *latest) {
    if (!tl_action_writes(instant->action)) return false;
    return instant->file_name || instant == latest || tbl_logs_name_slices(&state->config);
}

parka_status task_table_state_pack(const tbl_state *state, const tbl_schema *schema, tl_as_of as_of, buf *out,
                                   parka_error *err) {
    const tl_timeline *timeline = &state->timeline;
    const tl_instant *latest = tl_latest_write(timeline, as_of), *end = timeline->at + timeline->count;
    size_t count = 0;
    char version[48] = ""; /* Which is all that the worker needs of the commit's schema with ids. */
    if (schema->history)
        (void)snprintf(version, sizeof version, "{\"version_id\":%" PRId64 "}", schema->history->current->from);
    TRY(pack_properties(&state->config, schema, out, err));
    buf_put_varint(out, schema->lacks_partition_columns);
    buf_put_varint(out, !schema->history);
    wire_put_text(out, timeline->first_active);
    for (const tl_instant *instant = timeline->at; instant < end; instant++) count += is_needed(state, instant, latest);
    buf_put_varint(out, count);

    for (const tl_instant *instant = timeline->at; instant < end; instant++) {
        if (!is_needed(state, instant, latest)) continue;
        wire_put_text(out, instant->requested);
        wire_put_text(out, instant->completed);
        buf_put_varint(out, instant->action);
        buf_put_varint(out, instant->state);
        buf_put_varint(out, instant->being_undone);
        wire_put_text(out, instant->commit ? tl_commit_operation_name(instant->commit) : NULL);
        if (instant->commit) wire_put_text(out, instant == latest && schema->history ? version : NULL);
    }
    return buf_status(out, err);
}

static parka_status unpack_instant(wire_reader *r, tl_instant *out, parka_error *err) {
    out->requested = wire_text(r);
    out->completed = wire_text_or_null(r);
    out->action = (tl_action)wire_number_below(r, ACTION_CLUSTERING + 1); /* Only writes are sent. */
    out->state = (instant_state)wire_number_below(r, TL_COMPLETED + 1);
    out->being_undone = wire_number(r);
    const char *operation = wire_text_or_null(r);
    wire_require(r, !operation == !out->completed);
    if (!operation) return PARKA_OK;

    TRY(MEM_NEW(r->a->mem, out->commit, 1, err));
    *out->commit = (tl_commit){.references = 1,
                               .a.mem = r->a->mem,
                               .operation = tl_operation_parse(operation),
                               .schema_with_ids = wire_text_or_null(r)};
    if (out->commit->operation == OPERATION_OTHER) out->commit->other_operation = operation;
    return PARKA_OK;
}

parka_status task_table_state_unpack(wire_reader *r, tbl_state *state, parka_error *err) {
    tl_timeline *timeline = &state->timeline;
    state->is_task_state = true;
    state->config.props.a = &state->a;
    for (const char *key; (key = wire_text_or_null(r));) props_set(&state->config.props, key, wire_text(r));
    state->lacks_partition_columns = wire_number(r);
    state->lacks_schema_history = wire_number(r);
    timeline->first_active = wire_text_or_null(r);
    WIRE_ITEMS(r, timeline->at, timeline->count);
    for (size_t i = 0; i < timeline->count; i++) TRY(unpack_instant(r, &timeline->at[i], err));
    TRY(wire_status(r, err));
    TRY(props_status(&state->config.props, err));
    return config_interpret(&state->config, err);
}

/* ---- Stats ---- */

void task_pack_stat(const tl_write_stat *stat, buf *out) {
    const char *texts[] = {stat->partition, stat->file_id, stat->name, stat->prev_commit, stat->base_name};
    const int64_t counts[] = {stat->num_writes, stat->num_inserts, stat->num_updates, stat->num_deletes};
    for (size_t i = 0; i < COUNT_OF(texts); i++) wire_put_text(out, texts[i]);
    for (size_t i = 0; i < COUNT_OF(counts); i++) buf_put_zigzag(out, counts[i]);
    buf_put_varint(out, stat->offset);
    buf_put_varint(out, stat->size);
    wire_put_texts(out, stat->log_names);
    buf_put_varint(out, stat->num_cdc_files);

    for (size_t i = 0; i < stat->num_cdc_files; i++) {
        wire_put_text(out, stat->cdc_files[i].name);
        buf_put_varint(out, stat->cdc_files[i].size);
    }
}

void task_unpack_stat(wire_reader *r, tl_write_stat *out) {
    const char **texts[] = {&out->name, &out->prev_commit, &out->base_name};
    int64_t *counts[] = {&out->num_writes, &out->num_inserts, &out->num_updates, &out->num_deletes};
    *out = (tl_write_stat){.partition = wire_text(r)};
    out->file_id = wire_text(r);
    for (size_t i = 0; i < COUNT_OF(texts); i++) *texts[i] = wire_text_or_null(r);
    for (size_t i = 0; i < COUNT_OF(counts); i++) *counts[i] = wire_signed(r);
    out->offset = wire_number(r);
    out->size = wire_number(r);
    out->log_names = wire_texts(r);
    WIRE_ITEMS(r, out->cdc_files, out->num_cdc_files);

    for (size_t i = 0; i < out->num_cdc_files; i++) {
        out->cdc_files[i].name = wire_text(r);
        out->cdc_files[i].size = wire_number(r);
    }
}

/* Before version 8, only the commits can tell a damaged block from the scar of a crash. */
static void pack_log_stats(const tbl_state *state, const view_file_group *file_group, buf *out) {
    const tl_timeline *timeline = &state->timeline;
    for (const tl_instant *instant = timeline->at; instant < timeline->at + timeline->count; instant++) {
        const tl_commit *commit = instant->commit;
        if (!commit || !commit->num_stats) continue;
        const tl_write_stat *stat =
            bsearch(file_group, commit->stats, commit->num_stats, sizeof *stat, tl_file_group_order);
        while (stat && stat > commit->stats && !tl_file_group_order(stat - 1, file_group)) stat--;
        for (; stat && stat < commit->stats + commit->num_stats && !tl_file_group_order(stat, file_group); stat++) {
            wire_put_text(out, instant->requested);
            task_pack_stat(stat, out);
        }
    }
}

static void unpack_log_stats(wire_reader *r, const tbl_state *state) {
    for (const char *requested; (requested = wire_text_or_null(r));) {
        const tl_instant *instant = tl_find_write(&state->timeline, requested);
        tl_commit *commit = instant ? instant->commit : NULL;
        tl_write_stat stat;
        task_unpack_stat(r, &stat);
        if (!commit) continue;
        if (!(commit->num_stats & (commit->num_stats - 1))) { /* Room doubles at each power of two. */
            tl_write_stat *grown = wire_alloc(r, 2 * commit->num_stats, sizeof *grown);
            if (!grown) return;
            if (commit->num_stats) memcpy(grown, commit->stats, commit->num_stats * sizeof *grown);
            commit->stats = grown;
        }
        commit->stats[commit->num_stats++] = stat;
    }
}

/* ---- Slices ---- */

static void pack_file(const view_file *file, buf *out) {
    wire_put_text(out, file->name);
    wire_put_text(out, file->instant);
    wire_put_text(out, file->completed == file->instant ? NULL : file->completed);
    buf_put_varint(out, file->number);
    buf_put_varint(out, file->size);
    buf_put_varint(out, file->is_compacted_log);
}

static void unpack_file(wire_reader *r, const view_file_group *file_group, file_kind kind, view_file *out) {
    *out = (view_file){
        .partition = file_group->partition, .file_id = file_group->file_id, .kind = kind, .name = wire_text(r)};
    out->instant = wire_text(r);
    out->completed = text_or(wire_text_or_null(r), out->instant);
    out->number = (uint32_t)wire_number(r);
    out->size = wire_number(r);
    out->is_compacted_log = wire_number(r);
}

static void pack_choice(const view_file *const *logs, size_t count, const view_file *first, buf *out) {
    buf_put_varint(out, count);
    for (size_t i = 0; i < count; i++) buf_put_varint(out, (uint64_t)(logs[i] - first));
}

/* Reads what pack_choice wrote. The array has spare room, which view_slice_use_compacted_log needs. */
static const view_file **unpack_choice(wire_reader *r, const view_file_group *file_group, size_t *out_count) {
    const view_file **logs = wire_items(r, 3 * sizeof(view_file *), out_count);
    for (size_t i = 0; i < *out_count; i++) logs[i] = &file_group->logs[wire_number_below(r, file_group->num_logs)];
    return logs;
}

/* The stretch of the file group's logs that holds the slice's, and then which of those it has. */
static void pack_logs(const view_slice *slice, buf *out) {
    const view_file *first = slice->originals[0], *last = slice->originals[slice->num_originals - 1];
    if (slice->compacted_log) {
        first = MIN(first, slice->compacted_log);
        last = MAX(last, slice->compacted_log);
    }
    buf_put_varint(out, (uint64_t)(last - first) + 1);
    for (const view_file *log = first; log <= last; log++) pack_file(log, out);
    pack_choice(slice->logs, slice->num_logs, first, out);
    pack_choice(slice->originals, slice->num_originals, first, out);
    pack_choice(&slice->compacted_log, slice->compacted_log != NULL, first, out);
}

void task_pack_slice(const tbl_state *state, const view_slice *slice, buf *out) {
    wire_put_text(out, slice->group ? slice->group->partition : NULL);
    if (!slice->group) return;
    wire_put_text(out, slice->group->file_id);
    wire_put_text(out, slice->as_of.time);
    buf_put_varint(out, slice->as_of.by_completion);
    buf_put_varint(out, slice->as_of.exclusive);
    buf_put_varint(out, slice->base != NULL);
    if (slice->base) pack_file(slice->base, out);
    if (!slice->num_logs) {
        buf_put_varint(out, 0);
        return;
    }
    pack_logs(slice, out);
    if (tbl_logs_name_slices(&state->config)) pack_log_stats(state, slice->group, out);
    wire_put_text(out, NULL);
}

void task_unpack_slice(wire_reader *r, tbl_state *state, view_slice *out) {
    const char *partition = wire_text_or_null(r);
    view_file_group *file_group = partition ? wire_alloc(r, 1, sizeof *file_group) : NULL;
    view_file base;
    *out = (view_slice){.group = file_group};
    if (!file_group) return;
    *file_group = (view_file_group){.partition = partition, .file_id = wire_text(r)};
    out->as_of.time = wire_text_or_null(r);
    out->as_of.by_completion = wire_number(r);
    out->as_of.exclusive = wire_number(r);
    size_t num_bases = wire_number_below(r, 2);
    if (num_bases) unpack_file(r, file_group, FILE_BASE, &base);

    size_t num_logs = wire_number_below(r, r->in.size), num_compacted_logs;
    view_file *files = wire_alloc(r, num_bases + num_logs, sizeof *files);
    if (!files) return;
    *file_group = (view_file_group){.partition = partition,
                                    .file_id = file_group->file_id,
                                    .num_bases = num_bases,
                                    .num_logs = num_logs,
                                    .bases = files,
                                    .logs = files + num_bases,
                                    .changes = files + num_bases + num_logs};
    if (num_bases) files[0] = base;
    out->base = num_bases ? files : NULL;
    if (!num_logs) return;
    for (size_t i = 0; i < num_logs; i++) unpack_file(r, file_group, FILE_LOG, &files[num_bases + i]);
    out->logs = unpack_choice(r, file_group, &out->num_logs);
    out->originals = unpack_choice(r, file_group, &out->num_originals);
    const view_file **compacted_logs = unpack_choice(r, file_group, &num_compacted_logs);
    out->compacted_log = num_compacted_logs ? compacted_logs[0] : NULL;
    unpack_log_stats(r, state);
}
