#include "ingest/kafka/offsets.h"

#include "ingest/kafka/continuity.h"
#include "table/checkpoint/store.h"

#define SKIP_HINT "to go on with what is there, ingest with --skip-lost (skip_lost=True)"

enum { MOST_PARTITIONS = 1 << 20 };

static parka_status grow_to(kafka_offsets *offsets, size_t count, parka_error *err) {
    const kafka_offset unknown = {.next = -1, .mark_offset = -1};
    while (!offsets->partitions.failed && offsets_count(offsets) < count) VEC_PUSH(&offsets->partitions, unknown);
    return VEC_STATUS(&offsets->partitions, err);
}

static bool take_number(const char **text, char before, int64_t *out) {
    size_t digits = **text == before ? text_digits(*text + 1) : 0;
    if (!digits || digits > 18) return false;
    *out = strtoll(*text + 1, NULL, 10);
    *text += 1 + digits;
    return true;
}

static bool is_of_topic(const char *text, const char *topic) {
    return text && text_starts(text, topic) && text[strlen(topic)] == ',';
}

parka_status offsets_load(ingest_sink *sink, kafka_client *client, kafka_offsets *out, parka_error *err) {
    const char *topic = sink->options->topic, *text = NULL;
    *out = (kafka_offsets){sink, client, .partitions.mem = sink->a.mem};
    if (sink->state) TRY(checkpoint_store_find_streamer(sink->table, sink->state, &sink->look, &text, err));
    if (!is_of_topic(text, topic)) text = sink->position;
    if (!text) return PARKA_OK;

    out->resumes = true;
    for (const char *rest = text + strcspn(text, ","); *rest;) {
        int64_t partition, offset;
        if (!take_number(&rest, ',', &partition) || !take_number(&rest, ':', &offset) || partition >= MOST_PARTITIONS)
            return err_set(err, PARKA_CORRUPT, "the table's checkpoint '%.300s' is not a list of offsets", text);
        TRY(grow_to(out, (size_t)partition + 1, err));
        offsets_at(out, (size_t)partition)->next = offset;
    }

    continuity_load(out, text_equal(text, sink->position));
    return PARKA_OK;
}

void offsets_format(const kafka_offsets *offsets, buf *out) {
    buf_put_text(out, offsets->sink->options->topic);
    for (size_t i = 0; i < offsets_count(offsets); i++) {
        if (offsets_at(offsets, i)->next >= 0) buf_printf(out, ",%zu:%" PRId64, i, offsets_at(offsets, i)->next);
    }
}

parka_status offsets_accept_loss(kafka_offsets *offsets, parka_error *err) {
    if (offsets->only_looks) return PARKA_OK;
    parka_error loss = *err;
    if (!offsets->sink->options->skip_lost) return err_set(err, PARKA_HISTORY_CLEANED, "%s; " SKIP_HINT, loss.message);
    sink_notice(offsets->sink, "%s; going on with what is there", loss.message);
    offsets->has_lost = true;
    return PARKA_OK;
}

void offsets_start_over(kafka_offsets *offsets, size_t partition) {
    kafka_offset *cursor = offsets_at(offsets, partition);
    *cursor = (kafka_offset){cursor->first, cursor->first, cursor->end, .mark_offset = -1};
    offsets_note_sure(offsets, cursor);
}

void offsets_unplace(kafka_offsets *offsets) {
    for (size_t i = 0; i < offsets_count(offsets); i++) {
        offsets_at(offsets, i)->placed = false;
        kafka_stop_fetching(offsets->client, i);
    }
}

void offsets_rewind(kafka_offsets *offsets, size_t partition, int64_t offset, uint32_t digest) {
    kafka_offset *cursor = offsets_at(offsets, partition);
    cursor->reached = MAX(cursor->reached, cursor->next);
    cursor->next = cursor->mark_offset = offset;
    cursor->mark = digest;
    cursor->placed = cursor->caught_up = cursor->at_end = false;
    kafka_stop_fetching(offsets->client, partition);
}

/* Chooses the first offset of a new partition, and checks that Kafka still has the next one. */
static parka_status check_offset(kafka_offsets *offsets, size_t partition, bool *out_answered, parka_error *err) {
    kafka_offset *cursor = offsets_at(offsets, partition);
    const char *topic = offsets->sink->options->topic;
    int64_t next = cursor->next, log_end = cursor->end;
    if (next < 0) {
        next = offsets->resumes ? 0 : offsets->client->starts_at_end ? cursor->end : cursor->first;
        offsets_note_sure(offsets, cursor);
    }

    /* Hudi's Streamer reads into open transactions, so its offset may lie past what is committed. */
    if (next > cursor->end) TRY(kafka_ask_log_end(offsets->client, (int32_t)partition, &log_end, err));
    *out_answered = log_end >= 0;
    if (!*out_answered) return PARKA_OK;

    if (next < cursor->first) {
        err_describe(err, PARKA_HISTORY_CLEANED,
                     "topic %s, partition %zu: the offsets %" PRId64 " to %" PRId64
                     " were deleted, as by retention, before they were ingested",
                     topic, partition, next, cursor->first - 1);
    } else if (next > log_end) {
        err_describe(err, PARKA_HISTORY_CLEANED,
                     "topic %s, partition %zu: the table stands at offset %" PRId64
                     ", but the partition ends at %" PRId64 ", so it was cut back or made anew",
                     topic, partition, next, log_end);
    } else {
        cursor->next = next;
        return PARKA_OK;
    }

    TRY(offsets_accept_loss(offsets, err));
    offsets_start_over(offsets, partition);
    return PARKA_OK;
}

static bool none_is_placed(const kafka_offsets *offsets) {
    size_t i = 0;
    while (i < offsets_count(offsets) && !offsets_at(offsets, i)->placed) i++;
    return i == offsets_count(offsets);
}

static parka_status start_fetching(kafka_offsets *offsets, parka_error *err) {
    for (size_t i = 0; i < offsets_count(offsets); i++) {
        kafka_offset *cursor = offsets_at(offsets, i);
        if (cursor->placed) continue;
        if (!offsets->only_looks) TRY(kafka_fetch_from(offsets->client, (int32_t)i, cursor->next, err));
        cursor->placed = true;
        cursor->caught_up = cursor->at_end = cursor->next >= cursor->end;
        if (!cursor->sure_ms)
            offsets_note_sure(offsets, cursor); /* Another writer stored the offsets, and their age is unknown. */
    }
    offsets->resumes = true;
    return PARKA_OK;
}

parka_status offsets_place(kafka_offsets *offsets, parka_error *err) {
    bool checks_topic = none_is_placed(offsets), answered = true;
    size_t count;
    TRY(kafka_count_partitions(offsets->client, &count, err));
    if (!count) return PARKA_OK;
    if (checks_topic) TRY(continuity_check_ids(offsets, count, &answered, err));
    TRY(grow_to(offsets, count, err));

    for (size_t i = 0; answered && i < offsets_count(offsets); i++) {
        kafka_offset *cursor = offsets_at(offsets, i);
        if (!cursor->placed)
            TRY(kafka_ask_range(offsets->client, (int32_t)i, &cursor->first, &cursor->end, &answered, err));
    }
    for (size_t i = 0; answered && i < offsets_count(offsets); i++) {
        if (!offsets_at(offsets, i)->placed) TRY(check_offset(offsets, i, &answered, err));
    }
    if (answered && checks_topic && !offsets->only_looks) TRY(continuity_check_marks(offsets, &answered, err));
    if (!answered) return PARKA_OK;

    if (checks_topic) offsets->client->was_troubled = false;
    return start_fetching(offsets, err);
}

bool offsets_are_placed(const kafka_offsets *offsets) {
    size_t i = 0;
    while (i < offsets_count(offsets) && offsets_at(offsets, i)->placed) i++;
    return i && i == offsets_count(offsets);
}

bool offsets_caught_up(const kafka_offsets *offsets) {
    size_t i = 0;
    while (i < offsets_count(offsets) && offsets_at(offsets, i)->caught_up) i++;
    return i == offsets_count(offsets) && offsets_are_placed(offsets);
}

int64_t offsets_lag(const kafka_offsets *offsets) {
    int64_t lag = 0;
    for (size_t i = 0; i < offsets_count(offsets); i++) {
        const kafka_offset *cursor = offsets_at(offsets, i);
        int64_t latest = offsets->only_looks ? 0 : kafka_latest_end(offsets->client, (int32_t)i);
        if (cursor->next >= 0) lag += MAX(MAX(latest, cursor->end) - cursor->next, 0);
    }
    return lag;
}
