#include "publish/head.h"

#include "util/encoding/wire.h"

#define LAYOUT_VERSION 1

/* ---- Values, memos and files ---- */

static void put_value(buf *out, span value) {
    buf_put_varint(out, value.at ? value.size + 1 : 0);
    if (value.at) buf_put_span(out, value);
}

static span take_value(wire_reader *r) {
    uint64_t size = wire_number(r);
    span value = {0};
    if (size) wire_require(r, cur_take(&r->in, size - 1, &value));
    return value;
}

static void put_memo(buf *out, const pub_memo *memo) {
    put_value(out, memo->bytes);
    wire_put_texts(out, memo->side_files);
}

static void take_memo(wire_reader *r, pub_memo *out) {
    out->bytes = take_value(r);
    out->side_files = wire_texts(r);
}

static void put_file(buf *out, const pub_file *file, size_t num_partition_columns) {
    wire_put_text(out, file->key);
    buf_put_varint(out, file->kind);
    wire_put_text(out, file->base_name);
    buf_put_varint(out, file->size_bytes);
    buf_put_varint(out, file->num_rows);
    buf_put_varint(out, file->num_dead);
    wire_put_text(out, file->dead.key);
    buf_put_varint(out, file->dead.offset_bytes);
    buf_put_varint(out, file->dead.size_bytes);
    buf_put_varint(out, file->dead.hash);
    for (size_t i = 0; i < num_partition_columns; i++) put_value(out, file->partition_values[i]);
    for (size_t i = 0; i < PUB_FORMATS; i++) put_memo(out, &file->memos[i]);

    buf_put_varint(out, file->num_stats);
    for (const pub_column_stats *stats = file->stats; stats < file->stats + file->num_stats; stats++) {
        buf_put_varint(out, (uint64_t)stats->field_id);
        buf_put_zigzag(out, stats->null_count);
        put_value(out, stats->min);
        put_value(out, stats->max);
    }
}

static void take_file(wire_reader *r, size_t num_partition_columns, pub_file *out) {
    out->key = wire_text(r);
    out->kind = (pub_file_kind)wire_number_below(r, PUB_FILE_KINDS);
    out->base_name = wire_text_or_null(r);
    out->size_bytes = wire_number(r);
    out->num_rows = wire_number(r);
    out->num_dead = wire_number(r);
    out->dead.key = wire_text_or_null(r);
    out->dead.offset_bytes = wire_number(r);
    out->dead.size_bytes = wire_number(r);
    out->dead.hash = wire_number(r);
    pub_value *values = wire_alloc(r, num_partition_columns, sizeof *values);
    for (size_t i = 0; values && i < num_partition_columns; i++) values[i] = take_value(r);
    out->partition_values = values;
    for (size_t i = 0; i < PUB_FORMATS; i++) take_memo(r, &out->memos[i]);

    pub_column_stats *stats;
    out->stats = WIRE_ITEMS(r, stats, out->num_stats);
    for (size_t i = 0; i < out->num_stats; i++) {
        stats[i].field_id = (int32_t)wire_number_below(r, INT32_MAX);
        stats[i].null_count = wire_signed(r);
        stats[i].min = take_value(r);
        stats[i].max = take_value(r);
    }
}

static void put_groups(buf *out, const pub_segment *segment, size_t num_partition_columns) {
    buf_put_varint(out, segment->num_groups);
    for (const pub_file_group *group = segment->groups; group < segment->groups + segment->num_groups; group++) {
        wire_put_text(out, group->partition);
        wire_put_text(out, group->file_id);
        buf_put_varint(out, group->slice_hash);
        buf_put_varint(out, group->num_logs);
        buf_put_varint(out, group->num_files);
        for (size_t i = 0; i < group->num_files; i++) put_file(out, &group->files[i], num_partition_columns);
    }
}

static void take_groups(wire_reader *r, size_t num_partition_columns, pub_segment *segment) {
    WIRE_ITEMS(r, segment->groups, segment->num_groups);
    for (size_t i = 0; !r->status && i < segment->num_groups; i++) {
        pub_file_group *group = &segment->groups[i];
        group->partition = wire_text(r);
        group->file_id = wire_text(r);
        group->slice_hash = wire_number(r);
        group->num_logs = wire_number(r);
        WIRE_ITEMS(r, group->files, group->num_files);
        for (size_t j = 0; j < group->num_files; j++) take_file(r, num_partition_columns, &group->files[j]);
    }
    segment->is_loaded = !r->status;
}

/* ---- The schema ---- */

static void put_field(buf *out, const col_field *field) {
    const int32_t numbers[] = {field->kind,      field->unit,  field->utc,   field->nullable,
                               field->precision, field->scale, field->width, field->id};
    wire_put_text(out, text_or(field->name, ""));
    for (size_t i = 0; i < COUNT_OF(numbers); i++) buf_put_varint(out, (uint32_t)numbers[i]);
    buf_put_varint(out, field->num_children);
    for (size_t i = 0; i < field->num_children; i++) put_field(out, &field->children[i]);
}

static void take_field(wire_reader *r, unsigned depth, col_field *out) {
    out->name = wire_text(r);
    out->kind = (col_kind)wire_number_below(r, COL_STRUCT + 1);
    out->unit = (col_unit)wire_number_below(r, COL_NANOS + 1);
    out->utc = wire_number(r);
    out->nullable = wire_number(r);
    int32_t *numbers[] = {&out->precision, &out->scale, &out->width, &out->id};
    for (size_t i = 0; i < COUNT_OF(numbers); i++) *numbers[i] = (int32_t)wire_number_below(r, INT32_MAX);

    wire_require(r, depth <= COL_MAX_DEPTH);
    WIRE_ITEMS(r, out->children, out->num_children);
    for (size_t i = 0; i < out->num_children; i++) take_field(r, depth + 1, &out->children[i]);
    if (col_is_repeated(out)) wire_require(r, out->num_children == 1);
    if (out->kind == COL_MAP && !r->status) wire_require(r, out->children->num_children == 2);
}

static void put_schema(buf *out, const pub_schema *schema) {
    put_field(out, &schema->stored);
    buf_put_varint(out, schema->num_partition_columns);
    for (size_t i = 0; i < schema->num_partition_columns; i++) buf_put_varint(out, schema->partition_columns[i]);
}

static void take_schema(wire_reader *r, pub_schema *out) {
    take_field(r, 0, &out->stored);
    wire_require(r, out->stored.num_children >= META_COUNT);
    if (r->status) return;
    out->user = out->stored;
    out->user.children += META_COUNT;
    out->user.num_children -= META_COUNT;

    size_t *columns;
    out->partition_columns = WIRE_ITEMS(r, columns, out->num_partition_columns);
    for (size_t i = 0; i < out->num_partition_columns; i++) columns[i] = wire_number_below(r, out->user.num_children);
}

/* ---- The history ---- */

static void put_history(buf *out, const pub_history *history) {
    buf_put_varint(out, history->count);
    for (const pub_past_version *past = history->at; past < history->at + history->count; past++) {
        buf_put_varint(out, past->number);
        wire_put_text(out, past->superseded_at);
        wire_put_texts(out, past->side_files);
    }
    wire_put_text(out, history->earlier);
}

static void take_history(wire_reader *r, pub_history *out) {
    WIRE_ITEMS(r, out->at, out->count);
    for (size_t i = 0; i < out->count; i++) {
        out->at[i].number = wire_number(r);
        out->at[i].superseded_at = wire_text(r);
        out->at[i].side_files = wire_texts(r);
    }
    out->earlier = wire_text_or_null(r);
}

/* ---- Whole files ---- */

static buf begin_file(const tbl_env *env) {
    buf bytes = {.mem = env->mem};
    buf_put_varint(&bytes, LAYOUT_VERSION);
    return bytes;
}

/* The last byte is there because wire_items wants one beyond a list's count. */
static void end_file(buf *bytes) {
    buf_put_byte(bytes, 0);
    wire_seal(bytes);
}

static parka_status store_file(const tbl_env *env, const char *key, bool replaces, buf *bytes, parka_error *err) {
    const store_ops *ops = env->store->ops;
    end_file(bytes);
    parka_status rc = buf_status(bytes, err);
    if (!rc) rc = (replaces ? ops->replace : ops->create)(env->store, key, buf_span(bytes), err);
    buf_clear(bytes);
    return rc;
}

static parka_status reading_status(const wire_reader *r, const char *key, parka_error *err) {
    if (r->status == PARKA_NO_MEMORY) return err_memory(err);
    return r->status ? err_set(err, PARKA_CORRUPT, "%s is damaged", key) : PARKA_OK;
}

static parka_status check_layout(wire_reader *r, const char *key, parka_error *err) {
    if (wire_number(r) <= LAYOUT_VERSION) return reading_status(r, key, err);
    return err_set(err, PARKA_UNSUPPORTED, "%s was written by a later release of parka", key);
}

static parka_status read_unsealed(const tbl_env *env, const char *key, arena *a, span *out, parka_error *err) {
    buf bytes = {.mem = a->mem};
    parka_status rc = store_read(env->store, key, &bytes, err);
    out->size = bytes.size;
    out->at = arena_adopt(a, &bytes);
    if (rc || !out->at) return rc ? rc : err_memory(err);
    return wire_unseal(out) ? PARKA_OK : err_set(err, PARKA_CORRUPT, "%s is damaged", key);
}

static parka_status open_file(const tbl_env *env, const char *key, arena *a, wire_reader *out, parka_error *err) {
    *out = (wire_reader){.a = a};
    TRY(read_unsealed(env, key, a, &out->in, err));
    return check_layout(out, key, err);
}

parka_status pub_segment_load(const tbl_env *env, size_t num_partition_columns, arena *a, pub_segment *segment,
                              parka_error *err) {
    wire_reader r;
    if (segment->is_loaded) return PARKA_OK;
    parka_status rc = open_file(env, segment->key, a, &r, err);
    if (rc) return rc == PARKA_NOT_FOUND ? err_set(err, PARKA_CORRUPT, "%s is missing", segment->key) : rc;
    take_groups(&r, num_partition_columns, segment);
    return reading_status(&r, segment->key, err);
}

parka_status pub_segment_store(const tbl_env *env, size_t num_partition_columns, const pub_segment *segment,
                               parka_error *err) {
    buf bytes = begin_file(env);
    put_groups(&bytes, segment, num_partition_columns);
    return store_file(env, segment->key, false, &bytes, err);
}

parka_status pub_history_load(const tbl_env *env, const char *key, arena *a, pub_history *out, parka_error *err) {
    wire_reader r;
    TRY(open_file(env, key, a, &r, err));
    take_history(&r, out);
    return reading_status(&r, key, err);
}

parka_status pub_history_store(const tbl_env *env, const char *key, const pub_history *history, parka_error *err) {
    buf bytes = begin_file(env);
    put_history(&bytes, history);
    return store_file(env, key, false, &bytes, err);
}

parka_status pub_catalog_position_load(const tbl_state *state, const pub_head *head, arena *a,
                                       pub_catalog_position *out, parka_error *err) {
    const properties *props = &state->config.props;
    wire_reader r;
    *out = (pub_catalog_position){0};
    parka_status rc = open_file(state->env, PUB_CATALOG_KEY, a, &r, err);
    if (rc) return rc == PARKA_NOT_FOUND || rc == PARKA_CORRUPT ? PARKA_OK : rc; /* The next update mends it. */

    pub_catalog_position stored = {.number = wire_number(&r)};
    const char **texts[] = {&stored.lineage, &stored.uri, &stored.name, &stored.completed};
    for (size_t i = 0; i < COUNT_OF(texts); i++) *texts[i] = wire_text(&r);
    if (!r.status && text_equal(stored.lineage, head->lineage) &&
        text_equal(stored.uri, props_get(props, PROP_PUBLISH_CATALOG)) &&
        text_equal(stored.name, props_get(props, PROP_PUBLISH_NAME)))
        *out = stored;
    return PARKA_OK;
}

parka_status pub_catalog_position_store(const tbl_env *env, const pub_catalog_position *position, parka_error *err) {
    const char *texts[] = {position->lineage, position->uri, position->name, position->completed};
    buf bytes = begin_file(env);
    buf_put_varint(&bytes, position->number);
    for (size_t i = 0; i < COUNT_OF(texts); i++) wire_put_text(&bytes, texts[i]);
    return store_file(env, PUB_CATALOG_KEY, true, &bytes, err);
}

/* ---- The head ---- */

static void put_segment(buf *out, const pub_segment *segment, size_t num_partition_columns) {
    wire_put_text(out, segment->partition);
    wire_put_text(out, segment->file_id);
    wire_put_text(out, segment->key);
    for (size_t i = 0; i < PUB_FORMATS; i++) put_memo(out, &segment->memos[i]);
    if (!segment->key) put_groups(out, segment, num_partition_columns);
}

static void take_segment(wire_reader *r, size_t num_partition_columns, pub_segment *out) {
    out->partition = wire_text(r);
    out->file_id = wire_text(r);
    out->key = wire_text_or_null(r);
    for (size_t i = 0; i < PUB_FORMATS; i++) take_memo(r, &out->memos[i]);
    if (!out->key) take_groups(r, num_partition_columns, out);
}

static void put_commit(buf *out, const pub_commit *commit) {
    put_memo(out, &commit->memo);
    buf_put_varint(out, commit->num_files);
    for (const pub_commit_file *file = commit->files; file < commit->files + commit->num_files; file++) {
        wire_put_text(out, file->key);
        put_value(out, file->bytes);
        buf_put_varint(out, file->replaces);
    }
}

static void take_commit(wire_reader *r, pub_commit *out) {
    take_memo(r, &out->memo);
    out->num_files = wire_number_below(r, PUB_MOST_COMMIT_FILES + 1);
    for (pub_commit_file *file = out->files; file < out->files + out->num_files; file++) {
        file->key = wire_text(r);
        file->bytes = take_value(r);
        file->replaces = wire_number(r);
    }
}

void pub_head_print(const pub_head *head, buf *out) {
    const uint64_t numbers[] = {head->number,        head->inexact_fields, head->oldest_number,
                                head->schema_number, head->formats_number, head->partitions_number};
    const char *texts[] = {head->lineage, head->uri, head->requested, head->completed};
    buf_put_varint(out, LAYOUT_VERSION);
    for (size_t i = 0; i < COUNT_OF(numbers); i++) buf_put_varint(out, numbers[i]);
    for (size_t i = 0; i < COUNT_OF(texts); i++) wire_put_text(out, texts[i]);
    buf_put_zigzag(out, head->published_ms);
    buf_put_varint(out, head->formats);
    wire_put_text(out, head->untold_warning);
    wire_put_texts(out, head->commits);
    wire_put_texts(out, head->pending);

    put_schema(out, &head->schema);
    buf_put_varint(out, head->num_segments);
    for (size_t i = 0; i < head->num_segments; i++)
        put_segment(out, &head->segments[i], head->schema.num_partition_columns);
    for (size_t i = 0; i < PUB_FORMATS; i++) put_commit(out, &head->commits_of[i]);
    put_history(out, &head->history);
    end_file(out);
}

parka_status pub_head_parse(span bytes, arena *a, pub_head *out, parka_error *err) {
    uint64_t *numbers[] = {&out->number,        &out->inexact_fields, &out->oldest_number,
                           &out->schema_number, &out->formats_number, &out->partitions_number};
    const char **texts[] = {&out->lineage, &out->uri, &out->requested, &out->completed};
    wire_reader r = {.in = bytes, .a = a};
    *out = (pub_head){0};
    TRY(check_layout(&r, PUB_HEAD_KEY, err));
    for (size_t i = 0; i < COUNT_OF(numbers); i++) *numbers[i] = wire_number(&r);
    for (size_t i = 0; i < COUNT_OF(texts); i++) *texts[i] = wire_text(&r);
    out->published_ms = wire_signed(&r);
    out->formats = (pub_formats)wire_number_below(&r, PUB_BIT(PUB_FORMATS));
    out->untold_warning = wire_text_or_null(&r);
    out->commits = wire_texts(&r);
    out->pending = wire_texts(&r);

    take_schema(&r, &out->schema);
    WIRE_ITEMS(&r, out->segments, out->num_segments);
    wire_require(&r, out->number && out->num_segments);
    for (size_t i = 0; i < out->num_segments; i++)
        take_segment(&r, out->schema.num_partition_columns, &out->segments[i]);
    for (size_t i = 0; i < PUB_FORMATS; i++) take_commit(&r, &out->commits_of[i]);
    take_history(&r, &out->history);
    return reading_status(&r, PUB_HEAD_KEY, err);
}

parka_status pub_head_load(const tbl_env *env, arena *a, pub_head *out, parka_error *err) {
    span bytes;
    parka_status rc = read_unsealed(env, PUB_HEAD_KEY, a, &bytes, err);
    if (!rc) rc = pub_head_parse(bytes, a, out, err);
    if (rc) *out = (pub_head){0};
    return rc == PARKA_NOT_FOUND ? PARKA_OK : rc;
}
