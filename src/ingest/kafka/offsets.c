#include "ingest/kafka/offsets.h"

#include "ingest/kafka/continuity.h"
#include "table/checkpoint/store.h"

#define SKIP_HINT "to go on with what is there, ingest with --skip-lost (skip_lost=True)"

enum { MOST_PARTITIONS = 1 << 20 };

static parka_status grow_to(kafka_offsets *p, size_t count, parka_error *err) {
    const kafka_offset unknown = {.next = -1, .mark_offset = -1};
    while (!p->partitions.failed && offsets_count(p) < count) BUF_PUSH(&p->partitions, unknown);
    return buf_status(&p->partitions, err);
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

void offsets_format(const kafka_offsets *p, buf *out) {
    buf_put_text(out, p->sink->options->topic);
    for (size_t i = 0; i < offsets_count(p); i++) {
        if (offsets_at(p, i)->next >= 0) buf_printf(out, ",%zu:%" PRId64, i, offsets_at(p, i)->next);
    }
}

parka_status offsets_accept_loss(kafka_offsets *p, parka_error *err) {
    if (p->only_looks) return PARKA_OK;
    parka_error loss = *err;
    if (!p->sink->options->skip_lost) return err_set(err, PARKA_HISTORY_CLEANED, "%s; " SKIP_HINT, loss.message);
    sink_notice(p->sink, "%s; going on with what is there", loss.message);
    p->has_lost = true;
    return PARKA_OK;
}

void offsets_start_over(kafka_offsets *p, size_t partition) {
    kafka_offset *at = offsets_at(p, partition);
    *at = (kafka_offset){at->first, at->first, at->end, .mark_offset = -1};
    offsets_note_sure(p, at);
}

void offsets_doubt(kafka_offsets *p) {
    for (size_t i = 0; i < offsets_count(p); i++) {
        offsets_at(p, i)->placed = false;
        kafka_stop_fetching(p->client, i);
    }
}

void offsets_rewind(kafka_offsets *p, size_t partition, int64_t offset, uint32_t digest) {
    kafka_offset *at = offsets_at(p, partition);
    at->reached = MAX(at->reached, at->next);
    at->next = at->mark_offset = offset;
    at->mark = digest;
    at->placed = at->caught_up = at->at_end = false;
    kafka_stop_fetching(p->client, partition);
}

static parka_status settle_offset(kafka_offsets *p, size_t partition, bool *out_answered, parka_error *err) {
    kafka_offset *at = offsets_at(p, partition);
    const char *topic = p->sink->options->topic;
    int64_t next = at->next, log_end = at->end;
    if (next < 0) {
        next = p->resumes ? 0 : p->client->starts_at_end ? at->end : at->first;
        offsets_note_sure(p, at);
    }

    /* Hudi's Streamer reads into open transactions, so its offset may lie past what is committed. */
    if (next > at->end) TRY(kafka_ask_log_end(p->client, (int32_t)partition, &log_end, err));
    *out_answered = log_end >= 0;
    if (!*out_answered) return PARKA_OK;

    if (next < at->first) {
        err_describe(err, PARKA_HISTORY_CLEANED,
                     "topic %s, partition %zu: the offsets %" PRId64 " to %" PRId64
                     " were deleted, as by retention, before they were ingested",
                     topic, partition, next, at->first - 1);
    } else if (next > log_end) {
        err_describe(err, PARKA_HISTORY_CLEANED,
                     "topic %s, partition %zu: the table stands at offset %" PRId64
                     ", but the partition ends at %" PRId64 ", so it was cut back or made anew",
                     topic, partition, next, log_end);
    } else {
        at->next = next;
        return PARKA_OK;
    }
    TRY(offsets_accept_loss(p, err));
    offsets_start_over(p, partition);
    return PARKA_OK;
}

static bool none_is_placed(const kafka_offsets *p) {
    size_t i = 0;
    while (i < offsets_count(p) && !offsets_at(p, i)->placed) i++;
    return i == offsets_count(p);
}

static parka_status start_fetching(kafka_offsets *p, parka_error *err) {
    for (size_t i = 0; i < offsets_count(p); i++) {
        kafka_offset *at = offsets_at(p, i);
        if (at->placed) continue;
        if (!p->only_looks) TRY(kafka_fetch_from(p->client, (int32_t)i, at->next, err));
        at->placed = true;
        at->caught_up = at->at_end = at->next >= at->end;
        if (!at->sure_ms) offsets_note_sure(p, at); /* The offsets are another writer's, and nothing tells their age. */
    }
    p->resumes = true;
    return PARKA_OK;
}

parka_status offsets_place(kafka_offsets *p, parka_error *err) {
    bool checks_topic = none_is_placed(p), answered = true;
    size_t count;
    TRY(kafka_count_partitions(p->client, &count, err));
    if (!count) return PARKA_OK;
    if (checks_topic) TRY(continuity_check_ids(p, count, &answered, err));
    TRY(grow_to(p, count, err));

    for (size_t i = 0; answered && i < offsets_count(p); i++) {
        kafka_offset *at = offsets_at(p, i);
        if (!at->placed) TRY(kafka_ask_range(p->client, (int32_t)i, &at->first, &at->end, &answered, err));
    }
    for (size_t i = 0; answered && i < offsets_count(p); i++) {
        if (!offsets_at(p, i)->placed) TRY(settle_offset(p, i, &answered, err));
    }
    if (answered && checks_topic && !p->only_looks) TRY(continuity_check_marks(p, &answered, err));
    if (!answered) return PARKA_OK;

    if (checks_topic) p->client->was_troubled = false;
    return start_fetching(p, err);
}

bool offsets_are_placed(const kafka_offsets *p) {
    size_t i = 0;
    while (i < offsets_count(p) && offsets_at(p, i)->placed) i++;
    return i && i == offsets_count(p);
}

bool offsets_caught_up(const kafka_offsets *p) {
    size_t i = 0;
    while (i < offsets_count(p) && offsets_at(p, i)->caught_up) i++;
    return i == offsets_count(p) && offsets_are_placed(p);
}

int64_t offsets_lag(const kafka_offsets *p) {
    int64_t lag = 0;
    for (size_t i = 0; i < offsets_count(p); i++) {
        const kafka_offset *at = offsets_at(p, i);
        int64_t latest = p->only_looks ? 0 : kafka_latest_end(p->client, (int32_t)i);
        if (at->next >= 0) lag += MAX(MAX(latest, at->end) - at->next, 0);
    }
    return lag;
}
