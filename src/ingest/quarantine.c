#include "ingest/quarantine.h"

#include <inttypes.h>
#include <xxhash.h>

#include "format/parquet/reader.h"
#include "format/parquet/writer.h"
#include "input/parquet_source.h"
#include "read/stream.h"
#include "service/after_commit.h"
#include "table/create.h"
#include "table/nesting.h"
#include "util/budget.h"
#include "util/encoding/base64.h"
#include "util/encoding/utf8.h"
#include "write/write.h"

enum { ID, SOURCE, POSITION, PARTITION, OFFSET, REASON, KEY, RECORD, BASE64, QUARANTINED_AT, NUM_COLUMNS };
enum { IS_RELEASED = NUM_COLUMNS }; /* One more column, which only staged files have. */

static const col_field columns[NUM_COLUMNS + 1] = {
    [ID] = {.name = "id", .kind = COL_STRING},
    [SOURCE] = {.name = "source", .kind = COL_STRING},
    [POSITION] = {.name = "position", .kind = COL_STRING},
    [PARTITION] = {.name = "partition", .kind = COL_INT32, .nullable = true},
    [OFFSET] = {.name = "offset", .kind = COL_INT64, .nullable = true},
    [REASON] = {.name = "reason", .kind = COL_STRING},
    [KEY] = {.name = "key", .kind = COL_STRING, .nullable = true},
    [RECORD] = {.name = "record", .kind = COL_STRING, .nullable = true},
    [BASE64] = {.name = "base64", .kind = COL_BOOL},
    [QUARANTINED_AT] = {.name = "quarantined_at", .kind = COL_TIMESTAMP, .unit = COL_MICROS, .utc = true},
    [IS_RELEASED] = {.name = DELETED_FLAG, .kind = COL_BOOL},
};
static const col_field schema = {
    .name = "", .kind = COL_STRUCT, .num_children = NUM_COLUMNS, .children = (col_field *)columns};

static const col_field staged_file_schema = {
    .name = "", .kind = COL_STRUCT, .num_children = NUM_COLUMNS + 1, .children = (col_field *)columns};

static bool is_text(span bytes) { return !bytes.size || utf8_valid_bytes(bytes) == bytes.size; }

/* Appends text, with any byte that is not UTF-8 as \xNN. A file's name may be in any encoding, and a message may have
 * been cut short inside a character. */
static parka_status append_words(col_array *column, const char *words, buf *scratch, parka_error *err) {
    span rest = span_of_text(words), part;
    scratch->size = 0;
    while (cur_take(&rest, utf8_valid_bytes(rest), &part)) {
        buf_put_span(scratch, part);
        if (!cur_take(&rest, 1, &part)) break;
        buf_printf(scratch, "\\x%02X", part.at[0]);
    }
    TRY(buf_status(scratch, err));
    return col_append_value(column, buf_span(scratch), err);
}

static parka_status append_bytes(col_array *column, span bytes, bool encoded, buf *scratch, parka_error *err) {
    if (!bytes.at) return col_append_nulls(column, 1, err);
    scratch->size = 0;
    if (encoded) base64_encode(scratch, bytes);
    TRY(buf_status(scratch, err));
    return col_append_value(column, encoded ? buf_span(scratch) : bytes, err);
}

/* The id covers the record's bytes too, since a position can be used again: by a file of the same name, or a topic that
 * was made anew. */
static parka_status append_id(col_array *column, const bad_record *bad, buf *scratch, parka_error *err) {
    span place = span_of_text(bad->position);
    uint64_t seed = XXH3_64bits_withSeed(bad->source, strlen(bad->source), XXH3_64bits(bad->key.at, bad->key.size));
    scratch->size = 0;
    buf_printf(scratch, "%016" PRIx64 "%016" PRIx64, (uint64_t)XXH3_64bits_withSeed(place.at, place.size, seed),
               (uint64_t)XXH3_64bits(bad->record.at, bad->record.size));
    TRY(buf_status(scratch, err));
    return col_append_value(column, buf_span(scratch), err);
}

/* Records of one millisecond get rising microseconds, so that a retry can sort them into their order of arrival. */
static int64_t next_time_us(quarantine *self) {
    if (self->fixed_time_us) return self->fixed_time_us;
    int64_t now_us = self->env->clock->now_ms(self->env->clock) * 1000;
    bool is_same_millisecond = self->latest_time_us / 1000 == now_us / 1000;
    return self->latest_time_us = is_same_millisecond ? MIN(self->latest_time_us + 1, now_us + 999) : now_us;
}

/* With `released_id` the row is a delete. */
static parka_status append_row(quarantine *self, const bad_record *bad, const char *released_id, buf *scratch,
                               parka_error *err) {
    col_array *to = self->rows.children;
    uint8_t encoded = !is_text(bad->key) || !is_text(bad->record);
    bool has_offset = bad->offset >= 0;

    TRY(released_id ? col_append_value(&to[ID], span_of_text(released_id), err)
                    : append_id(&to[ID], bad, scratch, err));
    TRY(append_words(&to[SOURCE], bad->source, scratch, err));
    TRY(append_words(&to[POSITION], bad->position, scratch, err));
    TRY(has_offset ? col_append_integer(&to[PARTITION], bad->partition, err)
                   : col_append_nulls(&to[PARTITION], 1, err));
    TRY(has_offset ? col_append_integer(&to[OFFSET], bad->offset, err) : col_append_nulls(&to[OFFSET], 1, err));
    TRY(append_words(&to[REASON], bad->reason, scratch, err));
    TRY(append_bytes(&to[KEY], bad->key, encoded, scratch, err));
    TRY(append_bytes(&to[RECORD], bad->record, encoded, scratch, err));
    TRY(col_append_value(&to[BASE64], (span){&encoded, 1}, err));
    TRY(col_append_integer(&to[QUARANTINED_AT], next_time_us(self), err));
    TRY(col_append_value(&to[IS_RELEASED], (span){&(uint8_t){released_id != NULL}, 1}, err));
    return col_append_nested(&self->rows, err);
}

static parka_status add_row(quarantine *self, const bad_record *bad, const char *released_id, parka_error *err) {
    buf scratch = {.mem = self->env->mem};
    if (!self->rows.field) TRY(col_init(scratch.mem, &staged_file_schema, &self->rows, err));
    parka_status rc = append_row(self, bad, released_id, &scratch, err);
    buf_clear(&scratch);
    return rc;
}

parka_status quarantine_add(quarantine *self, const bad_record *bad, parka_error *err) {
    bad_record own = *bad;
    bool is_taken = false;
    if (self->divert) TRY(self->divert(self->divert_context, &own, &is_taken, err));
    return is_taken ? PARKA_OK : add_row(self, &own, NULL, err);
}

parka_status quarantine_release(quarantine *self, const char *id, parka_error *err) {
    self->num_released++;
    return add_row(self, &(bad_record){"", "", "", .offset = -1}, id, err);
}

parka_status quarantine_stage(quarantine *self, const char *key, parka_error *err) {
    if (!self->rows.length) return PARKA_OK;
    buf file = {.mem = self->env->mem};
    io_buf_output output = io_output_to_buf(&file);
    pq_write_options options = pq_write_defaults();
    pq_writer *writer = NULL;

    parka_status rc = pq_writer_open(file.mem, &staged_file_schema, &output.output, &writer, err);
    if (!rc) rc = pq_writer_add_batch(writer, &options, self->env->pool, &self->rows, err);
    if (!rc) rc = pq_writer_finish(writer, NULL, 0, err);
    if (!rc) rc = self->env->store->ops->create(self->env->store, key, buf_span(&file), err);
    pq_writer_free(writer);
    buf_clear(&file);
    return rc;
}

static parka_status load_table(quarantine *self, tbl_state **out, parka_error *err) {
    if (!self->table) {
        parka_open_options options = *self->open_options;
        options.options = &(parka_option){PROP_KEY_FIELDS, columns[ID].name};
        options.num_options = options.threads = 1;
        options.memory_limit_bytes = budget_quarantine(self->env->mem);
        TRY(tbl_handle_new(self->uri, &options, &self->table, err));
    }
    return tbl_state_load(self->table, false, out, err);
}

static parka_status open_table(quarantine *self, tbl_state **out, parka_error *err) {
    parka_status rc = load_table(self, out, err);
    if (rc != PARKA_NOT_FOUND) return rc;

    TRY(tbl_check_nesting(self->table, err)); /* Before the folder's mode is touched. */
    TRY(store_keep_private(self->table->env.store, self->env->store, err));
    rc = tbl_create(self->table, &schema, err);
    return rc && rc != PARKA_EXISTS ? rc : tbl_state_load(self->table, false, out, err);
}

static parka_status check_table(const tbl_state *state, parka_error *err) {
    arena a = {.mem = state->env->mem};
    tbl_schema stored;
    parka_status rc = schema_load(state, TL_NOW, &a, &stored, err);
    if (!rc && !(col_same_type(&stored.user, &schema) && text_list_has(state->config.key_fields, columns[ID].name)))
        rc = err_set(err, PARKA_SCHEMA_MISMATCH, "a table of another kind is there; name another place");
    arena_clear(&a);
    return rc;
}

/* The staged files of release 0.1.0 lack the last column. */
static parka_status open_staged_file(quarantine *self, io_input *input, col_source **out, parka_error *err) {
    pq_file *file;
    TRY(pq_file_open(self->env->mem, input, &file, err));
    const col_field *own = pq_file_schema(file)->num_children == NUM_COLUMNS ? &schema : &staged_file_schema;
    pq_file_free(file);
    return parquet_source_open(self->table->env.mem, NULL, input, own, budget_quarantine_batch(self->env->mem), out,
                               err);
}

parka_status quarantine_deliver(quarantine *self, const char *key, parka_error *err) {
    const parka_write_options upsert = PARKA_WRITE_OPTIONS_INIT;
    store *s = self->env->store;
    buf file = {.mem = self->env->mem};
    io_input *input = NULL;
    col_source *rows = NULL;
    tbl_state *state = NULL;
    parka_commit commit;
    parka_status rc = store_read(s, key, &file, err);
    if (rc) {
        buf_clear(&file);
        return rc == PARKA_NOT_FOUND ? PARKA_OK : rc;
    }

    TRY_DONE(open_table(self, &state, err));
    TRY_DONE(check_table(state, err));
    TRY_DONE(store_keep_private(self->table->env.store, s, err));
    TRY_DONE(io_open_span(file.mem, buf_span(&file), &input, err));
    TRY_DONE(open_staged_file(self, input, &rows, err));
    TRY_DONE(write_rows(self->table, state, &write_local_steps, rows, NULL, &upsert, &commit, err));
    TRY_DONE(s->ops->remove(s, key, false, err));
    rc = after_commit(self->table,
                      &(table_change){.write_instant = commit.requested_time, .steps = &service_local_steps}, err);
done:
    col_source_free(rows);
    io_close(input);
    tbl_state_release(state);
    buf_clear(&file);

    if (rc == PARKA_COMMIT_UNKNOWN) rc = PARKA_IO; /* It is not the ingest's commit, and is safe to repeat. */
    if (rc == PARKA_CORRUPT) err_prefix(err, rc, "delivering %s/%s", s->uri, key);
    return rc ? err_wrap(err, rc, "the quarantine table %s, whose records are kept for the next run", self->uri) : rc;
}

void quarantine_clear(quarantine *self) {
    quarantine_forget(self);
    tbl_handle_release(self->table);
}

static const char *copy_text(arena *a, const col_array *column, size_t row) {
    span text = col_bytes_at(column, row);
    return arena_strndup(a, text.at, text.size);
}

static parka_status copy_bytes(arena *a, const col_array *column, size_t row, bool encoded, span *out,
                               parka_error *err) {
    if (col_is_null(column, row)) return PARKA_OK;
    buf bytes = {.mem = a->mem};
    span stored = col_bytes_at(column, row);
    if (!encoded || !base64_decode(&bytes, stored)) { /* Someone may have corrected it by hand. */
        bytes.size = 0;
        buf_put_span(&bytes, stored);
    }

    out->size = bytes.size;
    buf_fill(&bytes, 0, MEM_SLACK);
    out->at = arena_adopt(a, &bytes);
    return out->at ? PARKA_OK : err_memory(err);
}

/* `batch` has the meta columns first. */
static parka_status copy_record(arena *a, const col_array *batch, size_t row, quarantined_records *out,
                                parka_error *err) {
    const col_array *from = batch->children + META_COUNT;
    quarantined_record record = {
        .bad = {.position = copy_text(a, &from[POSITION], row),
                .reason = copy_text(a, &from[REASON], row),
                .offset = -1},
        .id = copy_text(a, &from[ID], row),
        .delivered = copy_text(a, &batch->children[META_COMMIT_TIME], row),
        .time_us = col_integer_at(&from[QUARANTINED_AT], row),
    };
    if (!record.bad.position || !record.bad.reason || !record.id || !record.delivered) return err_memory(err);
    if (!col_is_null(&from[OFFSET], row)) {
        record.bad.partition = (int32_t)col_integer_at(&from[PARTITION], row);
        record.bad.offset = col_integer_at(&from[OFFSET], row);
    }

    bool encoded = from[BASE64].values.data[row];
    TRY(copy_bytes(a, &from[KEY], row, encoded, &record.bad.key, err));
    TRY(copy_bytes(a, &from[RECORD], row, encoded, &record.bad.record, err));
    VEC_PUSH(out, record);
    return VEC_STATUS(out, err);
}

parka_status quarantine_read(quarantine *self, const char *source, arena *a, quarantined_records *out,
                             size_t *out_num_others, parka_error *err) {
    tbl_state *state = NULL;
    read_plan plan = {0};
    col_source *rows = NULL;
    parka_status rc = load_table(self, &state, err);
    if (rc == PARKA_NOT_FOUND) return PARKA_OK;
    if (!rc) rc = check_table(state, err);
    if (!rc) rc = plan_make(state, &(read_query){.kind = PARKA_SNAPSHOT, .meta = true}, &plan, err);
    if (!rc) rc = read_stream_open(&plan, NULL, NULL, NULL, &rows, err);

    for (bool more = true; !rc && more;) {
        col_array batch = {0};
        rc = rows->next(rows, &batch, err);
        more = !rc && batch.length;
        for (size_t row = 0; !rc && row < batch.length; row++) {
            if (span_is(col_bytes_at(&batch.children[META_COUNT + SOURCE], row), source))
                rc = copy_record(a, &batch, row, out, err);
            else ++*out_num_others;
        }
        col_clear(&batch);
    }

    col_source_free(rows);
    plan_clear(&plan);
    tbl_state_release(state);
    return rc ? err_wrap(err, rc, "the quarantine table %s", self->uri) : rc;
}
