#include "ingest/kafka/batch.h"

#include <assert.h>
#include <xxhash.h>

#include "ingest/decode/avro_message.h"
#include "util/budget.h"

#define MOST_BYTES ((uint64_t)256 << 20)
#define FEW_BYTES ((size_t)2 << 20)

/* In place of a size in `kept`. */
enum {
    WAS_NULL = -1,
    SEE_LINE = -2, /* The value is the message's line, so it was not copied. */
};

static size_t most_bytes(const kafka_batch *batch) { return MIN(budget_kafka_messages(batch->lines.mem), MOST_BYTES); }

bool kafka_batch_is_full(const kafka_batch *batch) {
    size_t bytes = batch->messages.count * sizeof(batch_message) + batch->changes.count * sizeof(key_change_half) +
                   batch->lines.size + batch->datums.size + batch->kept.size + batch->gaps.size + batch->null_bytes;
    return bytes >= most_bytes(batch) || batch->num_gaps >= batch->most_gaps;
}

static bool quarantines(const kafka_batch *batch) {
    return batch->sink->options->on_error == PARKA_ON_ERROR_QUARANTINE;
}

static parka_status reject(const kafka_batch *batch, bad_record bad, parka_error *err) {
    char position[384];
    (void)snprintf(position, sizeof position, "topic %s, partition %d, offset %" PRId64, batch->sink->options->topic,
                   bad.partition, bad.offset);
    bad.position = position;
    return sink_reject(batch->sink, bad, err);
}

static int32_t keep(kafka_batch *batch, span bytes) {
    buf_put_span(&batch->kept, bytes);
    return bytes.at ? (int32_t)bytes.size : WAS_NULL;
}

static uint64_t digest_of(span bytes) { return XXH3_64bits(bytes.at, bytes.size) | 1; }

/* Debezium follows each delete event with a Kafka tombstone for the same key. That tombstone must be ignored: it has no
 * ordering value, and its key may not be the table's. Gives NULL when out of memory. */
static uint64_t *last_delete_in(kafka_batch *batch, int32_t partition) {
    size_t index = (size_t)MAX(partition, 0);
    while (batch->last_deletes.count <= index && !batch->last_deletes.failed) VEC_PUSH(&batch->last_deletes, 0);
    return batch->last_deletes.failed ? NULL : &batch->last_deletes.at[index];
}

static void note_gaps(kafka_batch *batch, uint32_t message) {
    const buf *names = &batch->reader.gaps;
    for (size_t at = 0, size; at < names->size; at += size, batch->num_gaps++) {
        size = strlen((const char *)names->data + at) + 1;
        buf_put_le32(&batch->gaps, message);
        buf_put(&batch->gaps, names->data + at, size);
    }
}

/* Notes the message if it may be half of a key change. Without the database's own log position, only events that
 * Debezium has marked count as halves. An update that we split into a delete and a row is always a pair. */
static void note_change(kafka_batch *batch, const kafka_event *event, const message_facts *facts, bool is_old_key) {
    bool is_split = is_old_key || facts->has_old_key, deletes = facts->op == 'd', has_gaps = batch->reader.gaps.size;
    bool may_be_half =
        (deletes || facts->op == 'c') && (event->changes_key || (facts->has_position && (deletes || has_gaps)));
    if (!is_split && !may_be_half) return;

    key_change_half change = {.id = facts->change,
                              .key_digest = digest_of(event->key),
                              .time_ms = event->time_ms,
                              .message = (uint32_t)kafka_batch_count(batch),
                              .partner = NO_MESSAGE,
                              .deletes = deletes,
                              .is_announced = event->changes_key,
                              .needs_partner = deletes ? event->changes_key : has_gaps};
    if (is_split) change.id = XXH3_64bits_withSeed(&event->offset, sizeof event->offset, (uint64_t)event->partition);
    VEC_PUSH(&batch->changes, change);
}

static parka_status read_message(kafka_batch *batch, const message_request *request, message_facts *facts,
                                 parka_error *err) {
    size_t start = batch->lines.size;
    bool is_taken;
    TRY(early_survey_take_message(&batch->survey, request->value, &batch->lines, &is_taken, err));
    if (is_taken) {
        *facts = (message_facts){.kind = MESSAGE_ROW};
        return PARKA_OK;
    }

    TRY(message_read(&batch->reader, request, facts, err));
    return early_survey_add_line(&batch->survey, (span){batch->lines.data + start, batch->lines.size - start}, err);
}

static parka_status add_message(kafka_batch *batch, const kafka_event *event, bool is_old_key, message_facts *facts,
                                parka_error *err) {
    batch_message entry = {.offset = event->offset,
                           .line_start = batch->lines.size,
                           .kept_start = batch->kept.size,
                           .partition = event->partition,
                           .key_bytes = WAS_NULL,
                           .value_bytes = SEE_LINE,
                           .digest = event->digest,
                           .datum_start = (uint32_t)batch->datums.size,
                           .is_old_key = is_old_key};
    message_request request = {event->key, event->value, is_old_key, &batch->lines, &batch->datums};
    parka_error fault;
    parka_status rc = facts->kind == MESSAGE_NOTHING ? PARKA_OK : read_message(batch, &request, facts, &fault);
    if (rc) {
        batch->lines.size = entry.line_start;
        batch->datums.size = entry.datum_start;
        *facts = (message_facts){0};
    }
    if (rc && rc != PARKA_BAD_INPUT) return err_set(err, rc, "%s", fault.message);
    if (rc && !quarantines(batch))
        return reject(
            batch, (bad_record){.reason = fault.message, .partition = event->partition, .offset = event->offset}, err);

    entry.kind = (uint8_t)facts->kind;
    entry.layout = facts->layout;
    entry.unreadable = rc != PARKA_OK;
    if (quarantines(batch)) {
        span line = {batch->lines.data + entry.line_start, batch->lines.size - entry.line_start};
        entry.key_bytes = keep(batch, event->key);
        if (rc || !line.size || !span_equal(line, event->value)) entry.value_bytes = keep(batch, event->value);
        if (rc) buf_put(&batch->kept, fault.message, strlen(fault.message) + 1);
    }
    if (facts->op) {
        note_gaps(batch, (uint32_t)kafka_batch_count(batch));
        note_change(batch, event, facts, is_old_key);
    }
    if (entry.layout) batch->null_bytes += avro_layout_at(&batch->reader, entry.layout)->null_bytes;

    buf_put_byte(&batch->lines, '\n');
    VEC_PUSH(&batch->messages, entry);
    batch->records += !is_old_key;
    batch->rows += !rc && entry.kind <= MESSAGE_MOVE;
    bool failed = batch->lines.failed || batch->kept.failed || batch->messages.failed || batch->gaps.failed ||
                  batch->changes.failed;
    return failed ? err_memory(err) : PARKA_OK;
}

parka_status kafka_batch_add(kafka_batch *batch, const kafka_event *event, parka_error *err) {
    /* Growing by doubling would copy the text again and again, and pages that are never touched cost nothing. */
    buf *growing = batch->datums.size ? &batch->datums : &batch->lines;
    if (growing->size > FEW_BYTES && growing->capacity < most_bytes(batch)) buf_reserve(growing, most_bytes(batch));

    message_facts facts = {0};
    if (batch->reader.format == FORMAT_JSON) {
        if (!kafka_batch_count(batch)) TRY(kafka_batch_start_survey(batch, err));
        return add_message(batch, event, false, &facts, err);
    }

    uint64_t *last_delete = last_delete_in(batch, event->partition);
    if (!last_delete) return err_memory(err);
    if (!event->value.at && *last_delete == digest_of(event->key)) facts.kind = MESSAGE_NOTHING;
    TRY(add_message(batch, event, false, &facts, err));
    *last_delete = facts.op == 'd' ? digest_of(event->key) : 0;
    return facts.has_old_key ? add_message(batch, event, true, &facts, err) : PARKA_OK;
}

static size_t line_end(const kafka_batch *batch, size_t index) {
    return (index + 1 < kafka_batch_count(batch) ? kafka_batch_message(batch, index + 1)->line_start
                                                 : batch->lines.size) -
           1;
}

void kafka_batch_defer(kafka_batch *batch, size_t index) {
    batch_message *entry = kafka_batch_message(batch, index);
    assert(!entry->deferred);
    entry->deferred = true;
    early_survey_drop(&batch->survey);
    memset(batch->lines.data + entry->line_start, ' ', line_end(batch, index) - entry->line_start);
    batch->records -= !entry->is_old_key;
    batch->rows -= !entry->unreadable && entry->kind <= MESSAGE_MOVE;
}

static span take_kept(const kafka_batch *batch, size_t *at, int32_t bytes) {
    if (bytes < 0) return (span){0};
    *at += (size_t)bytes;
    return (span){batch->kept.data + *at - bytes, (size_t)bytes};
}

parka_status kafka_batch_reject(kafka_batch *batch, size_t index, const char *reason, parka_error *err) {
    const batch_message *entry = kafka_batch_message(batch, index);
    size_t at = entry->kept_start;
    bad_record bad = {.partition = entry->partition, .offset = entry->offset};
    bad.key = take_kept(batch, &at, entry->key_bytes);
    bad.record = take_kept(batch, &at, entry->value_bytes);
    if (entry->value_bytes == SEE_LINE)
        bad.record = (span){batch->lines.data + entry->line_start, line_end(batch, index) - entry->line_start};
    bad.reason = reason ? reason : (const char *)batch->kept.data + at;
    if (!quarantines(batch)) batch->failed_message = index;
    return reject(batch, bad, err);
}

parka_status kafka_batch_init(ingest_sink *sink, kafka_batch *out, parka_error *err) {
    const parka_ingest_options *options = sink->options;
    text_options *text = &out->text_options;
    *out = (kafka_batch){.sink = sink, .most_gaps = SIZE_MAX};
    out->lines = out->datums = out->kept = out->gaps = (buf){.mem = sink->a.mem};
    out->messages.mem = out->changes.mem = out->last_deletes.mem = sink->a.mem;
    kafka_batch_init_load(out);

    TRY(message_reader_init(sink, &text->declared, &out->reader, err));
    TRY(text_options_parse(&sink->a, options->file_options, options->num_file_options, text, err));
    if (text->format || text->delimiter || text->encoding || text->skip_lines)
        return err_set(err, PARKA_BAD_INPUT,
                       "of the file options, only date-order, decimal and column-types apply to Kafka messages");

    /* How a value is read must not depend on which others share its commit. */
    text->date_order = text->date_order ? text->date_order : TEXT_ISO_ONLY;
    text->decimal = text->decimal ? text->decimal : '.';
    text->format = TEXT_JSON;
    text->bad_lines = &out->bad_lines;
    kafka_batch_reset(out);
    return buf_reserve(&out->kept, 1) && buf_reserve(&out->lines, 1) ? PARKA_OK : err_memory(err);
}

void kafka_batch_reset(kafka_batch *batch) {
    early_survey_drop(&batch->survey);
    VEC_RESET(&batch->messages);
    VEC_RESET(&batch->changes);
    batch->lines.size = batch->datums.size = batch->kept.size = batch->gaps.size = 0;
    batch->records = batch->rows = batch->num_gaps = batch->null_bytes = 0;
    batch->most_stored_bytes = SIZE_MAX;
}

void kafka_batch_clear(kafka_batch *batch) {
    buf *buffers[] = {&batch->lines, &batch->datums, &batch->kept, &batch->gaps};
    for (size_t i = 0; i < COUNT_OF(buffers); i++) buf_clear(buffers[i]);
    early_survey_drop(&batch->survey);
    VEC_CLEAR(&batch->messages);
    VEC_CLEAR(&batch->changes);
    VEC_CLEAR(&batch->last_deletes);
    message_reader_clear(&batch->reader);
}
