#include "ingest/kafka/assembly.h"

#include <assert.h>

#include "column/names.h"
#include "ingest/decode/avro_message.h"
#include "ingest/kafka/deferral.h"
#include "ingest/kafka/gaps.h"

/* A run is a set of datums of one layout that are decoded together. This many are quick to decode, and few enough to
 * stay in the cache and to halve cheaply. */
enum { RUN_MESSAGES = 4096 };

/* The message's datum, with its length before it. */
static span datum_of(const kafka_batch *batch, uint32_t message) {
    span datum = {batch->datums.data + kafka_batch_message(batch, message)->datum_start, sizeof(uint32_t)},
         length = datum;
    uint32_t size = 0;
    cur_be32(&length, &size);
    datum.size += size;
    return datum;
}

/* A run that fails is halved until the bad messages are found, which costs good runs nothing. */
static parka_status decode_run(assembly *whole, const uint32_t *messages, size_t count, buf *datums, parka_error *err) {
    kafka_batch *batch = whole->batch;
    const avro_layout *layout = avro_layout_at(&batch->reader, kafka_batch_message(batch, messages[0])->layout);
    parka_error fault;
    datums->size = 0;
    for (size_t i = 0; i < count; i++) buf_put_span(datums, datum_of(batch, messages[i]));
    TRY(buf_status(datums, err));

    parka_status rc = avro_append_rows(&batch->reader, layout, buf_span(datums), count, &whole->rows, &fault);
    if (!rc) VEC_APPEND(&whole->numbers, messages, count);
    if (!rc) return VEC_STATUS(&whole->numbers, err);
    if (rc != PARKA_BAD_INPUT) return err_set(err, rc, "%s", fault.message);
    if (count == 1) return kafka_batch_reject(batch, messages[0], fault.message, err);

    TRY(decode_run(whole, messages, count / 2, datums, err));
    return decode_run(whole, messages + count / 2, count - count / 2, datums, err);
}

static parka_status decode_avro(assembly *whole, arena *a, parka_error *err) {
    const kafka_batch *batch = whole->batch;
    size_t num_layouts = batch->reader.layouts.count;
    vec_u32 *runs;
    buf datums = {.mem = a->mem};
    parka_status rc = PARKA_OK;
    TRY(ARENA_NEW(a, runs, num_layouts + 1, err));
    for (size_t i = 0; i < num_layouts; i++) runs[i].mem = a->mem;

    for (uint32_t message = whole->first_message; !rc && message < whole->end_message; message++) {
        const batch_message *entry = kafka_batch_message(batch, message);
        if (!entry->layout || !batch_message_has_row(entry)) continue;
        vec_u32 *run = &runs[entry->layout - 1];
        VEC_PUSH(run, message);
        rc = VEC_STATUS(run, err);
        if (rc || run->count < RUN_MESSAGES) continue;
        rc = decode_run(whole, run->at, RUN_MESSAGES, &datums, err);
        VEC_RESET(run);
    }

    for (vec_u32 *run = runs; run < runs + num_layouts; run++) {
        if (!rc && run->count) rc = decode_run(whole, run->at, run->count, &datums, err);
        VEC_CLEAR(run);
    }
    buf_clear(&datums);
    return rc;
}

static size_t count_messages(const assembly *whole) { return whole->end_message - whole->first_message; }

/* Gives for each message of the range its row, or NO_ROW. */
static void find_rows(const assembly *whole, uint32_t *rows) {
    assert(whole->numbers.count == whole->rows.length);
    memset(rows, 0xFF, count_messages(whole) * sizeof *rows);
    for (uint32_t row = 0; row < whole->rows.length; row++) rows[whole->numbers.at[row] - whole->first_message] = row;
}

/* Sorts the rows by their messages. `rows` is scratch space, with room for each message. */
static parka_status put_in_order(assembly *whole, uint32_t *rows, parka_error *err) {
    size_t count = 0;
    bool is_in_order = true;
    find_rows(whole, rows);
    for (uint32_t message = 0; message < count_messages(whole); message++) {
        if (rows[message] == NO_ROW) continue;
        is_in_order &= rows[message] == count;
        whole->numbers.at[count] = whole->first_message + message;
        rows[count++] = rows[message];
    }

    /* A column at a time, so that only one is in memory twice. */
    for (size_t i = 0; !is_in_order && i < whole->rows.num_children; i++) {
        col_array *column = &whole->rows.children[i], given = col_move(column);
        parka_status rc = col_init(col_mem(&given), given.field, column, err);
        if (!rc) rc = col_append_taken(column, &given, rows, count, err);
        col_clear(&given);
        TRY(rc);
    }
    return PARKA_OK;
}

static parka_status list_gaps(const assembly *whole, const uint32_t *rows, arena *a, gap_list *out, parka_error *err) {
    kafka_batch *batch = whole->batch;
    row_gap *gaps;
    TRY(ARENA_NEW(a, out->rows, whole->rows.length + 1, err));
    for (size_t row = 0; row < whole->rows.length; row++) {
        const batch_message *entry = kafka_batch_message(batch, whole->numbers.at[row]);
        out->rows[row] = (gap_row){entry->kind == MESSAGE_DELETE, entry->refused, .old_key_delete = NO_ROW};
    }

    deferral_pair(batch);
    const key_change_half *changes = batch->changes.at;
    for (size_t i = 0; i < batch->changes.count; i++) {
        uint32_t row = rows[changes[i].message];
        if (!changes[i].deletes && changes[i].partner != NO_MESSAGE && row != NO_ROW)
            out->rows[row].old_key_delete = rows[changes[i].partner];
    }

    TRY(ARENA_NEW(a, gaps, batch->num_gaps + 1, err));
    out->at = gaps;
    for (span in = buf_span(&batch->gaps); in.size;) {
        uint32_t message = 0;
        span name = in;
        uint8_t kind = 0;
        cur_read(&in, &message, sizeof message);
        cur_read(&in, &kind, sizeof kind);
        cur_take(&in, strlen((const char *)in.at) + 1, &name);

        size_t column = col_field_named(whole->rows.field, (const char *)name.at);
        if (rows[message] == NO_ROW || (kind != GAP_PLACEHOLDER && column == COL_ABSENT)) continue;
        if (kind == GAP_NULL_IN_INSERT && out->rows[rows[message]].old_key_delete == NO_ROW) continue;
        if (column == COL_ABSENT)
            return err_set(err, PARKA_BAD_INPUT, "the member '%s' has no column", (const char *)name.at);
        gaps[out->count++] = (row_gap){rows[message], (uint32_t)column, kind};
    }
    return PARKA_OK;
}

/* Drops the rows whose gaps are still open, and rejects those that would have been stored. */
static parka_status drop_unfilled(assembly *whole, const gap_row *rows, arena *a, parka_error *err) {
    size_t count = 0;
    uint8_t *keep;
    TRY(ARENA_NEW(a, keep, whole->rows.length + MEM_SLACK, err));
    for (size_t row = 0; row < whole->rows.length; row++) {
        uint32_t message = whole->numbers.at[row];
        keep[row] = rows[row].outcome == GAPS_FILLED;
        if (keep[row]) whole->numbers.at[count++] = message;
        if (rows[row].outcome != GAPS_UNKNOWN) continue;

        parka_error reason;
        const char *cause =
            rows[row].unknown_kind == GAP_PLACEHOLDER
                ? "has Debezium's placeholder for a large value that did not change, but the table has no earlier value"
                : "is null and was a large array, but Debezium also sends null for one of this type that did not "
                  "change";
        err_describe(&reason, PARKA_BAD_INPUT,
                     "column '%s' %s; take a snapshot of the row, or set REPLICA IDENTITY FULL on the source's table",
                     whole->rows.field->children[rows[row].unknown_column].name, cause);
        TRY(kafka_batch_reject(whole->batch, message, reason.message, err));
    }
    whole->numbers.count = count;
    return col_retain(&whole->rows, keep, err);
}

static parka_status complete(assembly *whole, arena *a, parka_error *err) {
    kafka_batch *batch = whole->batch;
    uint32_t *rows;
    TRY(ARENA_NEW(a, rows, count_messages(whole) + 1, err));
    TRY(decode_avro(whole, a, err));
    TRY(put_in_order(whole, rows, err));
    if (!batch->num_gaps || !whole->rows.length) return PARKA_OK;

    assert(count_messages(whole) == kafka_batch_count(batch));
    gap_list gaps = {.most_stored_bytes = batch->most_stored_bytes};
    find_rows(whole, rows);
    TRY(list_gaps(whole, rows, a, &gaps, err));
    parka_status rc = gaps_fill(batch->sink, &whole->rows, &gaps, err);
    batch->is_too_large = gaps.is_too_large;
    return rc ? rc : drop_unfilled(whole, gaps.rows, a, err);
}

parka_status assembly_complete(assembly *out, parka_error *err) {
    arena a = {.mem = out->numbers.mem};
    parka_status rc = complete(out, &a, err);
    arena_clear(&a);
    return rc;
}
