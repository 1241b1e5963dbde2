#include "ingest/kafka/continuity.h"

#include "table/timeline/avro_models.h"

/* A reader that has been sure of a partition in this run is not taken for one that was down until this long after. */
enum { LEAST_OUTAGE_MS = 60000 };

enum { MARK_OFFSET, MARK_DIGEST, MARK_SURE_MS, MARK_PARTS };

void continuity_load(kafka_offsets *p, bool is_ours) {
    json_t *details = p->sink->details;
    if (!is_ours) {
        json_object_del(details, "marks");
        json_object_del(details, "topic_id");
    }

    const json_t *marks = json_object_get(details, "marks");
    for (size_t i = 0; i < MIN(json_array_size(marks), offsets_count(p)); i++) {
        const json_t *mark = json_array_get(marks, i);
        kafka_offset *at = offsets_at(p, i);
        if (json_array_size(mark) < MARK_PARTS) continue;
        at->mark_offset = json_integer_value(json_array_get(mark, MARK_OFFSET));
        at->mark = (uint32_t)json_integer_value(json_array_get(mark, MARK_DIGEST));
        at->sure_ms = json_integer_value(json_array_get(mark, MARK_SURE_MS));
    }
}

parka_status continuity_store(const kafka_offsets *p, parka_error *err) {
    json_t *marks = json_array();
    bool is_whole = marks;
    for (size_t i = 0; is_whole && i < offsets_count(p); i++) {
        const kafka_offset *at = offsets_at(p, i);
        is_whole = !json_array_append_new(
            marks, json_pack("[III]", (json_int_t)at->mark_offset, (json_int_t)at->mark, (json_int_t)at->sure_ms));
    }
    return json_put(p->sink->details, "marks", json_if_whole(marks, is_whole)) ? PARKA_OK : err_memory(err);
}

static parka_status remember(const kafka_offsets *p, const char *name, const char *id, parka_error *err) {
    return !*id || json_put(p->sink->details, name, json_string_nocheck(id)) ? PARKA_OK : err_memory(err);
}

parka_status continuity_check_ids(kafka_offsets *p, size_t count, bool *out_answered, parka_error *err) {
    const char *topic = p->sink->options->topic;
    const char *old_cluster = json_text_at(p->sink->details, "cluster"),
               *old_id = json_text_at(p->sink->details, "topic_id");
    char cluster[128], id[64];
    kafka_cluster_id(p->client, cluster, sizeof cluster);
    TRY(kafka_topic_id(p->client, id, sizeof id, out_answered, err));
    if (!*out_answered) return PARKA_OK;

    bool is_another = true;
    if (*cluster && old_cluster && strcmp(cluster, old_cluster) != 0)
        err_describe(err, PARKA_HISTORY_CLEANED, "the table's offsets are of the cluster %s, but this is %s",
                     old_cluster, cluster);
    else if (count < offsets_count(p))
        err_describe(err, PARKA_HISTORY_CLEANED, "topic %s had %zu partitions and now has %zu, so it was made anew",
                     topic, offsets_count(p), count);
    else if (*id && old_id && strcmp(id, old_id) != 0)
        err_describe(err, PARKA_HISTORY_CLEANED, "topic %s had the id %s and now has %s, so it was made anew", topic,
                     old_id, id);
    else is_another = false;

    if (is_another) {
        TRY(offsets_accept_loss(p, err));
        p->partitions.size = 0;
        json_object_del(p->sink->details, "topic_id");
    }
    p->has_same_id = !is_another && text_equal(id, old_id);
    TRY(remember(p, "cluster", cluster, err));
    return remember(p, "topic_id", id, err);
}

/* The offset whose message shows, or is to show from now on, that the partition is the same. Negative if there is none
 * to be had. */
static int64_t offset_to_check(const kafka_offset *at) {
    int64_t offset = at->mark_offset >= 0 ? at->mark_offset : at->next - 1;
    return offset >= at->first && offset < at->end ? offset : -1;
}

typedef struct {
    kafka_offsets *positions;
    size_t waiting;
    int32_t changed, missing; /* A partition whose marked message is another, or is not there; or -1. */
} mark_check;

static parka_status check_mark(void *context, const kafka_event *event, parka_error *err) {
    mark_check *check = context;
    (void)err;
    if ((size_t)event->partition >= offsets_count(check->positions)) return PARKA_OK;
    kafka_offset *at = offsets_at(check->positions, (size_t)event->partition);
    if (!at->is_being_checked) return PARKA_OK;
    at->is_being_checked = false;
    check->waiting--;
    kafka_stop_fetching(check->positions->client, (size_t)event->partition);

    bool is_there = event->kind == KAFKA_MESSAGE && event->offset == offset_to_check(at);
    if (at->mark_offset >= 0) {
        if (is_there && event->digest != at->mark) check->changed = event->partition;
        if (!is_there && event->kind != KAFKA_OUT_OF_RANGE) check->missing = event->partition;
    } else if (is_there) {
        at->mark_offset = event->offset;
        at->mark = event->digest;
        at->sure_ms = MAX(at->sure_ms, event->time_ms);
    }
    return PARKA_OK;
}

static parka_status read_marks(mark_check *check, parka_error *err) {
    kafka_offsets *p = check->positions;
    parka_status rc = PARKA_OK;
    for (size_t i = 0; !rc && i < offsets_count(p); i++) {
        kafka_offset *at = offsets_at(p, i);
        at->is_being_checked = offset_to_check(at) >= 0;
        check->waiting += at->is_being_checked;
        if (at->is_being_checked) rc = kafka_fetch_from(p->client, (int32_t)i, offset_to_check(at), err);
    }

    int64_t give_up_ms = clock_steady_ms() + p->client->max_wait_ms;
    while (!rc && check->waiting && clock_steady_ms() < give_up_ms && sink_proceeds(p->sink))
        rc = kafka_poll(p->client, SINK_NAP_MS, check_mark, check, err);
    for (size_t i = 0; i < offsets_count(p); i++) kafka_stop_fetching(p->client, i);
    return rc;
}

parka_status continuity_check_marks(kafka_offsets *p, bool *out_answered, parka_error *err) {
    mark_check check = {p, .changed = -1, .missing = -1};
    TRY(read_marks(&check, err));
    *out_answered = !check.waiting;
    if (!*out_answered) return PARKA_OK;

    /* Only compaction takes a message from the middle of a log. */
    if (check.changed < 0 && check.missing >= 0 && !p->has_same_id) {
        const kafka_compaction *compaction;
        TRY(kafka_ask_compaction(p->client, &compaction, err));
        *out_answered = compaction;
        if (compaction && compaction->is_known && !compaction->is_compacted) check.changed = check.missing;
    }
    if (check.changed < 0) return PARKA_OK;

    err_describe(err, PARKA_HISTORY_CLEANED,
                 "topic %s, partition %d: offset %" PRId64
                 " no longer holds the message that was read there, so the topic was made anew or cut back",
                 p->sink->options->topic, check.changed, offsets_at(p, (size_t)check.changed)->mark_offset);
    TRY(offsets_accept_loss(p, err));
    for (size_t i = 0; i < offsets_count(p); i++) offsets_start_over(p, i);
    return PARKA_OK;
}

/* A tombstone stays for delete.retention.ms after the rows that it deletes are gone. Only if the reader has been behind
 * for longer can it have one of those rows and miss the tombstone. */
parka_status continuity_check_gap(kafka_offsets *p, size_t partition, int64_t offset, bool *out_answered,
                                  parka_error *err) {
    kafka_offset *at = offsets_at(p, partition);
    int64_t behind_ms = p->now_ms - at->sure_ms;
    *out_answered = true;
    if (!p->sink->key_fields.count || (at->was_sure && behind_ms < LEAST_OUTAGE_MS)) return PARKA_OK;

    const kafka_compaction *compaction;
    TRY(kafka_ask_compaction(p->client, &compaction, err));
    *out_answered = compaction;
    if (!compaction || !compaction->is_compacted || behind_ms <= compaction->tombstone_ms) return PARKA_OK;

    err_describe(err, PARKA_HISTORY_CLEANED,
                 "topic %s, partition %zu: compaction may have removed tombstones among the offsets %" PRId64
                 " to %" PRId64 ", since the ingest was behind for %" PRId64 " ms and delete.retention.ms is %" PRId64
                 "; the table may keep deleted rows unless it is loaded anew",
                 p->sink->options->topic, partition, at->next, offset - 1, behind_ms, compaction->tombstone_ms);
    TRY(offsets_accept_loss(p, err));
    offsets_note_sure(p, at);
    return PARKA_OK;
}
