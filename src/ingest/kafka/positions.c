#include "ingest/kafka/positions.h"

#include "table/ledger.h"
#include "table/models.h"

#define SKIP_HINT "to go on with what is there, ingest with --skip-lost (skip_lost=True)"

enum { MOST_PARTITIONS = 1 << 20 };

static parka_status grow_to(kafka_positions *p, size_t count, parka_error *err) {
    const kafka_position unknown = {.next = -1};
    while (!p->partitions.failed && positions_count(p) < count) BUF_PUSH(&p->partitions, unknown);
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

parka_status positions_load(ingest_sink *sink, kafka_client *client, kafka_positions *out, parka_error *err) {
    const char *topic = sink->options->topic, *text = NULL;
    *out = (kafka_positions){sink, client, .partitions.mem = sink->a.mem};
    if (sink->state) TRY(ledger_find_streamer(sink->table, sink->state, &sink->look, &text, err));
    if (!is_of_topic(text, topic)) text = sink->position;
    if (!text) return PARKA_OK;
    out->resumes = true;
    for (const char *rest = text + strcspn(text, ","); *rest;) {
        int64_t partition, offset;
        if (!take_number(&rest, ',', &partition) || !take_number(&rest, ':', &offset) || partition >= MOST_PARTITIONS)
            return err_set(err, PARKA_CORRUPT, "the table's checkpoint '%.300s' is not a list of offsets", text);
        TRY(grow_to(out, (size_t)partition + 1, err));
        positions_at(out, (size_t)partition)->next = offset;
    }
    return PARKA_OK;
}

void positions_spell(const kafka_positions *p, buf *out) {
    buf_put_text(out, p->sink->options->topic);
    for (size_t i = 0; i < positions_count(p); i++) {
        if (positions_at(p, i)->next >= 0) buf_printf(out, ",%zu:%" PRId64, i, positions_at(p, i)->next);
    }
}

/* `err` says what was lost. */
static parka_status accept_loss(const kafka_positions *p, parka_error *err) {
    if (p->only_looks) return PARKA_OK;
    parka_error loss = *err;
    if (!p->sink->options->skip_lost) return err_set(err, PARKA_HISTORY_CLEANED, "%s; " SKIP_HINT, loss.message);
    sink_notice(p->sink, "%s; going on with what is there", loss.message);
    return PARKA_OK;
}

/* The offsets of another topic mean nothing, so this one is read from its start. */
static parka_status check_identity(kafka_positions *p, size_t count, parka_error *err) {
    ingest_sink *sink = p->sink;
    const char *known = json_text_at(sink->details, "cluster");
    char cluster[128];
    kafka_cluster_id(p->client, cluster, sizeof cluster);
    bool moved = *cluster && known && strcmp(cluster, known) != 0;
    if (moved || count < positions_count(p)) {
        if (moved)
            err_describe(err, PARKA_HISTORY_CLEANED, "the table's offsets are of the cluster %s, but this is %s", known,
                         cluster);
        else
            err_describe(err, PARKA_HISTORY_CLEANED, "topic %s had %zu partitions and now has %zu, so it was made anew",
                         sink->options->topic, positions_count(p), count);
        TRY(accept_loss(p, err));
        p->partitions.size = 0;
    }
    return !*cluster || json_put(sink->details, "cluster", json_string(cluster)) ? PARKA_OK : err_memory(err);
}

static parka_status settle_offset(const kafka_positions *p, size_t partition, parka_error *err) {
    kafka_position *at = positions_at(p, partition);
    const char *topic = p->sink->options->topic;
    int64_t next = at->next;
    if (next < 0) next = p->resumes ? 0 : p->client->starts_at_end ? at->end : at->first;
    if (next < at->first) {
        err_describe(err, PARKA_HISTORY_CLEANED,
                     "topic %s, partition %zu: the offsets %" PRId64 " to %" PRId64
                     " were deleted, as by retention, before they were ingested",
                     topic, partition, next, at->first - 1);
    } else if (next > at->end) {
        err_describe(err, PARKA_HISTORY_CLEANED,
                     "topic %s, partition %zu: the table stands at offset %" PRId64
                     ", but the partition ends at %" PRId64 ", so it was cut back or made anew",
                     topic, partition, next, at->end);
    }
    bool lost = next < at->first || next > at->end;
    if (lost) TRY(accept_loss(p, err));
    at->next = lost ? at->first : next;
    at->caught_up = at->next == at->end;
    return PARKA_OK;
}

parka_status positions_place(kafka_positions *p, parka_error *err) {
    size_t count;
    TRY(kafka_count_partitions(p->client, &count, err));
    if (!count) return PARKA_OK;
    if (!p->client->fetching.size) TRY(check_identity(p, count, err));
    TRY(grow_to(p, count, err));
    for (size_t i = 0; i < positions_count(p); i++) {
        kafka_position *at = positions_at(p, i);
        bool answered = at->placed;
        if (!answered) TRY(kafka_ask_range(p->client, (int32_t)i, &at->first, &at->end, &answered, err));
        if (!answered) return PARKA_OK;
    }
    for (size_t i = 0; i < positions_count(p); i++) {
        kafka_position *at = positions_at(p, i);
        if (at->placed) continue;
        TRY(settle_offset(p, i, err));
        if (!p->only_looks) TRY(kafka_fetch_from(p->client, (int32_t)i, at->next, err));
        at->placed = true;
    }
    p->resumes = true;
    return PARKA_OK;
}

bool positions_are_placed(const kafka_positions *p) {
    size_t i = 0;
    while (i < positions_count(p) && positions_at(p, i)->placed) i++;
    return i && i == positions_count(p);
}

bool positions_caught_up(const kafka_positions *p) {
    size_t i = 0;
    while (i < positions_count(p) && positions_at(p, i)->caught_up) i++;
    return i == positions_count(p) && positions_are_placed(p);
}

int64_t positions_lag(const kafka_positions *p) {
    int64_t lag = 0;
    for (size_t i = 0; i < positions_count(p); i++) {
        const kafka_position *at = positions_at(p, i);
        int64_t latest = p->only_looks ? 0 : kafka_latest_end(p->client, (int32_t)i);
        if (at->next >= 0) lag += MAX(MAX(latest, at->end) - at->next, 0);
    }
    return lag;
}
