#include "ingest/newer_rows.h"

#include <ctype.h>
#include <xxhash.h>

#include "column/batch.h"
#include "column/text/format.h"
#include "read/stream.h"

typedef struct {
    int64_t changed_ms;
    uint64_t ordering; /* The hash of the stored row's ordering value, or 0 if that decides nothing. */
} key_state;

/* Keys are compared as text, since a record's types may be narrower or wider than the table's. */
typedef struct {
    newer_rows *newer;
    keymap keys;
    col_array texts; /* The keys of the current batch. */
    buf text;
    key_state *states;
} key_search;

static const char *commit_time_name(void) { return meta_fields[META_COMMIT_TIME].name; }

/* Formats a row's values at `paths` as one text. False if a value is null or its column is missing. */
static bool format_values(const col_array *batch, text_list paths, size_t row, buf *out) {
    bool is_whole = paths.count > 0;
    out->size = 0;
    for (size_t i = 0; i < paths.count; i++) {
        const col_array *column = col_at_path(batch, paths.at[i]);
        size_t start = out->size;
        bool has_value = column && column->field->kind != COL_NULL && !col_is_null(column, row);
        if (has_value) format_plain(out, column, row);
        for (size_t at = start; has_value && column->field->uuid && at < out->size; at++)
            out->data[at] = (uint8_t)tolower(out->data[at]);
        buf_put_byte(out, 0);
        is_whole &= has_value;
    }
    return is_whole;
}

static parka_status format_keys(key_search *search, const col_array *batch, parka_error *err) {
    col_reset(&search->texts);
    for (size_t row = 0; row < batch->length; row++) {
        format_values(batch, search->newer->sink->key_fields, row, &search->text);
        TRY(buf_status(&search->text, err));
        TRY(col_append_value(&search->texts, buf_span(&search->text), err));
    }
    return PARKA_OK;
}

static uint64_t hash_ordering(key_search *search, const col_array *batch, size_t row) {
    bool decides = search->newer->state->config.event_time &&
                   format_values(batch, search->newer->sink->ordering_fields, row, &search->text);
    return decides ? XXH3_64bits(search->text.data, search->text.size) : 0;
}

/* When the commit completed, or 0 if it does not count. A time that cannot be parsed counts as the latest. */
static int64_t completion_ms(const newer_rows *newer, const char *requested) {
    for (size_t i = 0; i < newer->own_writes->count; i++) {
        if (!strcmp(newer->own_writes->at[i].text, requested)) return 0;
    }

    const tl_instant *instant = tl_find_write(&newer->state->timeline, requested);
    int64_t ms = INT64_MAX;
    (void)tl_time_to_epoch(instant && instant->completed ? instant->completed : requested, newer->state->config.zone,
                           &ms);
    return ms >= newer->since_ms ? ms : 0;
}

/* Without meta columns a row may be of any age. */
static int64_t written_ms(const newer_rows *newer, const col_array *stored, size_t row) {
    const col_array *times = col_at_path(stored, commit_time_name());
    if (!times || col_is_null(times, row)) return INT64_MAX;

    span time = col_bytes_at(times, row);
    tl_time requested = {0};
    memcpy(requested.text, time.at, MIN(time.size, sizeof requested.text - 1));
    return completion_ms(newer, requested.text);
}

/* `stored` is a batch of the snapshot if `deleted_ms` is 0. Otherwise it has the changes of the commit that completed
 * at that time. */
static parka_status note_stored(key_search *search, const col_array *stored, int64_t deleted_ms, parka_error *err) {
    const col_array *flags = deleted_ms ? col_at_path(stored, DELETED_FLAG) : NULL;
    TRY(format_keys(search, stored, err));
    for (size_t row = 0; row < stored->length; row++) {
        uint32_t key = keymap_find_one(&search->keys, &search->texts, row);
        if (key == KEY_ABSENT) continue;

        key_state *state = &search->states[key];
        if (!deleted_ms)
            *state = (key_state){written_ms(search->newer, stored, row), hash_ordering(search, stored, row)};
        else if (flags && flags->values.data[row]) state->changed_ms = MAX(state->changed_ms, deleted_ms);
    }
    return buf_status(&search->text, err);
}

static parka_status read_plan_rows(key_search *search, const read_plan *plan, int64_t deleted_ms, parka_error *err) {
    col_source *stored = NULL;
    parka_status rc = read_stream_open(plan, NULL, NULL, NULL, &stored, err);
    for (bool more = true; !rc && more;) {
        col_array batch = {0};
        rc = stored->next(stored, &batch, err);
        more = !rc && batch.length;
        if (more) rc = note_stored(search, &batch, deleted_ms, err);
        col_clear(&batch);
    }
    col_source_free(stored);
    return rc;
}

static bool removes_rows(const tl_commit *commit) {
    bool removes = commit->replaced.count > 0;
    for (size_t i = 0; i < commit->num_stats; i++) removes |= commit->stats[i].num_deletes > 0;
    return removes && !commit->moves_rows_only;
}

/* Reads the changes commit by commit, since those of a longer range leave out a key that came and went within it. */
static parka_status read_deletes(key_search *search, parka_error *err) {
    newer_rows *newer = search->newer;
    const tl_timeline *timeline = &newer->state->timeline;
    for (size_t i = timeline->count; i-- > 0;) {
        const tl_instant *instant = &timeline->at[i];
        int64_t ms = instant->commit && removes_rows(instant->commit) ? completion_ms(newer, instant->requested) : 0;
        const tl_instant *before = ms ? tl_latest_write(timeline, (tl_as_of){instant->completed, true, true}) : NULL;
        if (!before) continue;

        read_plan plan;
        read_query query = {PARKA_INCREMENTAL, before->completed, instant->completed, true,
                            &newer->columns,   .deletes = true};
        parka_status rc = plan_make(newer->state, &query, &plan, err);
        if (!rc) rc = read_plan_rows(search, &plan, ms, err);
        plan_clear(&plan);

        if (rc != PARKA_HISTORY_CLEANED && rc != PARKA_UNSUPPORTED) TRY(rc);
        if (!rc) continue;
        newer->misses_deletes = true;
        break;
    }
    return PARKA_OK;
}

static parka_status find_changes(key_search *search, const col_array *batch, uint32_t *numbers, int64_t *out_ms,
                                 parka_error *err) {
    TRY(col_init(search->keys.mem, &keymap_strings, &search->texts, err));
    TRY(format_keys(search, batch, err));
    TRY(keymap_add(&search->keys, &search->texts, numbers, err));
    TRY(MEM_NEW(search->keys.mem, search->states, keymap_count(&search->keys), err));
    TRY(read_plan_rows(search, &search->newer->snapshot.plan, 0, err));
    TRY(read_deletes(search, err));

    for (size_t row = 0; row < batch->length; row++) {
        const key_state *state = &search->states[numbers[row]];
        uint64_t ordering = state->ordering ? hash_ordering(search, batch, row) : 0;
        bool ordering_decides = ordering && ordering != state->ordering; /* A tie would go to the later write. */
        out_ms[row] = ordering_decides ? 0 : state->changed_ms;
    }
    return buf_status(&search->text, err);
}

parka_status newer_rows_find(newer_rows *newer, const col_array *batch, int64_t *out_ms, parka_error *err) {
    key_search search = {newer, .keys.mem = newer->a.mem, .text.mem = newer->a.mem};
    uint32_t *numbers;
    TRY(MEM_NEW(newer->a.mem, numbers, batch->length, err));
    parka_status rc = find_changes(&search, batch, numbers, out_ms, err);

    mem_free(numbers);
    mem_free(search.states);
    keymap_clear(&search.keys);
    col_clear(&search.texts);
    buf_clear(&search.text);
    return rc;
}

static parka_status choose_columns(newer_rows *newer, parka_error *err) {
    const ingest_sink *sink = newer->sink;
    const col_field *schema = &sink->schema.user;
    col_set columns;
    TRY(col_set_init(&newer->a, schema->num_children, &columns, err));
    col_set_add_paths(&columns, schema, sink->key_fields);
    col_set_add_paths(&columns, schema, sink->ordering_fields);

    TRY(ARENA_NEW(&newer->a, newer->columns.at, columns.count + 1, err));
    for (size_t i = 0; i < columns.count; i++)
        newer->columns.at[newer->columns.count++] = schema->children[columns.at[i]].name;
    if (newer->state->config.has_meta_columns) newer->columns.at[newer->columns.count++] = commit_time_name();
    return PARKA_OK;
}

/* Makes a filter on the commit time, so that statistics rule out the files that no commit has written since `since_ms`.
 * A row bears its commit's requested time, which may be earlier than that. */
static parka_status make_filter(newer_rows *newer, const char **out, parka_error *err) {
    const tl_timeline *timeline = &newer->state->timeline;
    tl_time since = tl_time_of_epoch(newer->since_ms, newer->state->config.zone);
    const char *earliest = since.text;
    for (size_t i = 0; i < timeline->count; i++) {
        const tl_instant *instant = &timeline->at[i];
        bool ran_across = instant->completed && strcmp(instant->completed, since.text) >= 0;
        if (ran_across && strcmp(instant->requested, earliest) < 0) earliest = instant->requested;
    }
    *out = arena_printf(&newer->a, "%s >= '%s'", commit_time_name(), earliest);
    return *out ? PARKA_OK : err_memory(err);
}

parka_status newer_rows_open(ingest_sink *sink, int64_t since_ms, const commit_times *own_writes, newer_rows *out,
                             parka_error *err) {
    *out = (newer_rows){sink, since_ms, own_writes, .a.mem = sink->a.mem};
    TRY(tbl_state_load(sink->table, true, &out->state, err));
    TRY(choose_columns(out, err));

    read_query query = {.kind = PARKA_SNAPSHOT, .columns = &out->columns};
    if (out->state->config.has_meta_columns) TRY(make_filter(out, &query.filter, err));
    return plan_make(out->state, &query, &out->snapshot.plan, err);
}

void newer_rows_clear(newer_rows *newer) {
    plan_clear(&newer->snapshot.plan);
    tbl_state_release(newer->state);
    arena_clear(&newer->a);
    *newer = (newer_rows){0};
}
