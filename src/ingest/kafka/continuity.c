#include "ingest/kafka/continuity.h"

#include "table/timeline/avro_models.h"

/* If the reader has been up to date with a partition in this run, a shorter delay than this is not examined. */
enum { LEAST_OUTAGE_MS = 60000 };

enum { MARK_OFFSET, MARK_DIGEST, MARK_SURE_MS, MARK_PARTS };

void continuity_load(kafka_offsets *offsets, bool is_ours) {
    json_t *details = offsets->sink->details;
    if (!is_ours) {
        json_object_del(details, "marks");
        json_object_del(details, "topic_id");
    }

    const json_t *marks = json_object_get(details, "marks");
    for (size_t i = 0; i < MIN(json_array_size(marks), offsets_count(offsets)); i++) {
        const json_t *mark = json_array_get(marks, i);
        kafka_offset *cursor = offsets_at(offsets, i);
        if (json_array_size(mark) < MARK_PARTS) continue;
        cursor->mark_offset = json_integer_value(json_array_get(mark, MARK_OFFSET));
        cursor->mark = (uint32_t)json_integer_value(json_array_get(mark, MARK_DIGEST));
        cursor->sure_ms = json_integer_value(json_array_get(mark, MARK_SURE_MS));
    }
}

parka_status continuity_store(const kafka_offsets *offsets, parka_error *err) {
    json_t *marks = json_array();
    bool is_whole = marks;
    for (size_t i = 0; is_whole && i < offsets_count(offsets); i++) {
        const kafka_offset *cursor = offsets_at(offsets, i);
        is_whole = !json_array_append_new(marks, json_pack("[III]", (json_int_t)cursor->mark_offset,
                                                           (json_int_t)cursor->mark, (json_int_t)cursor->sure_ms));
    }
    return json_put(offsets->sink->details, "marks", json_if_whole(marks, is_whole)) ? PARKA_OK : err_memory(err);
}

static parka_status remember(const kafka_offsets *offsets, const char *name, const char *id, parka_error *err) {
    return !*id || json_put(offsets->sink->details, name, json_string_nocheck(id)) ? PARKA_OK : err_memory(err);
}

parka_status continuity_check_ids(kafka_offsets *offsets, size_t count, bool *out_answered, parka_error *err) {
    const char *topic = offsets->sink->options->topic;
    const char *old_cluster = json_text_at(offsets->sink->details, "cluster"),
               *old_id = json_text_at(offsets->sink->details, "topic_id");
    char cluster[128], id[64];
    kafka_cluster_id(offsets->client, cluster, sizeof cluster);
    TRY(kafka_topic_id(offsets->client, id, sizeof id, out_answered, err));
    if (!*out_answered) return PARKA_OK;

    bool is_another = true;
    if (*cluster && old_cluster && strcmp(cluster, old_cluster) != 0)
        err_describe(err, PARKA_HISTORY_CLEANED, "the table's offsets are of the cluster %s, but this is %s",
                     old_cluster, cluster);
    else if (count < offsets_count(offsets))
        err_describe(err, PARKA_HISTORY_CLEANED, "topic %s had %zu partitions and now has %zu, so it was made anew",
                     topic, offsets_count(offsets), count);
    else if (*id && old_id && strcmp(id, old_id) != 0)
        err_describe(err, PARKA_HISTORY_CLEANED, "topic %s had the id %s and now has %s, so it was made anew", topic,
                     old_id, id);
    else is_another = false;

    if (is_another) {
        TRY(offsets_accept_loss(offsets, err));
        VEC_RESET(&offsets->partitions);
        json_object_del(offsets->sink->details, "topic_id");
    }
    offsets->has_same_id = !is_another && text_equal(id, old_id);
    TRY(remember(offsets, "cluster", cluster, err));
    return remember(offsets, "topic_id", id, err);
}

/* The offset of the partition's mark, or of the message that is to become its mark. Negative if Kafka no longer has
 * that offset. */
static int64_t offset_to_check(const kafka_offset *cursor) {
    int64_t offset = cursor->mark_offset >= 0 ? cursor->mark_offset : cursor->next - 1;
    return offset >= cursor->first && offset < cursor->end ? offset : -1;
}

typedef struct {
    kafka_offsets *offsets;
    size_t waiting;
    int32_t changed, missing; /* A partition whose marked message is another, or is not there; or -1. */
} mark_check;

static parka_status check_mark(void *context, const kafka_event *event, parka_error *err) {
    mark_check *check = context;
    (void)err;
    if ((size_t)event->partition >= offsets_count(check->offsets)) return PARKA_OK;
    kafka_offset *cursor = offsets_at(check->offsets, (size_t)event->partition);
    if (!cursor->is_being_checked) return PARKA_OK;
    cursor->is_being_checked = false;
    check->waiting--;
    kafka_stop_fetching(check->offsets->client, (size_t)event->partition);

    bool is_there = event->kind == KAFKA_MESSAGE && event->offset == offset_to_check(cursor);
    if (cursor->mark_offset >= 0) {
        if (is_there && event->digest != cursor->mark) check->changed = event->partition;
        if (!is_there && event->kind != KAFKA_OUT_OF_RANGE) check->missing = event->partition;
    } else if (is_there) {
        cursor->mark_offset = event->offset;
        cursor->mark = event->digest;
        cursor->sure_ms = MAX(cursor->sure_ms, event->time_ms);
    }
    return PARKA_OK;
}

static parka_status read_marks(mark_check *check, parka_error *err) {
    kafka_offsets *offsets = check->offsets;
    parka_status rc = PARKA_OK;
    for (size_t i = 0; !rc && i < offsets_count(offsets); i++) {
        kafka_offset *cursor = offsets_at(offsets, i);
        cursor->is_being_checked = offset_to_check(cursor) >= 0;
        check->waiting += cursor->is_being_checked;
        if (cursor->is_being_checked) rc = kafka_fetch_from(offsets->client, (int32_t)i, offset_to_check(cursor), err);
    }

    int64_t give_up_ms = clock_steady_ms() + offsets->client->max_wait_ms;
    while (!rc && check->waiting && clock_steady_ms() < give_up_ms && sink_proceeds(offsets->sink))
        rc = kafka_poll(offsets->client, SINK_NAP_MS, check_mark, check, err);
    for (size_t i = 0; i < offsets_count(offsets); i++) kafka_stop_fetching(offsets->client, i);
    return rc;
}

parka_status continuity_check_marks(kafka_offsets *offsets, bool *out_answered, parka_error *err) {
    mark_check check = {offsets, .changed = -1, .missing = -1};
    TRY(read_marks(&check, err));
    *out_answered = !check.waiting;
    if (!*out_answered) return PARKA_OK;

    /* Only compaction takes a message from the middle of a log. */
    if (check.changed < 0 && check.missing >= 0 && !offsets->has_same_id) {
        const kafka_compaction *compaction;
        TRY(kafka_ask_compaction(offsets->client, &compaction, err));
        *out_answered = compaction;
        if (compaction && compaction->is_known && !compaction->is_compacted) check.changed = check.missing;
    }
    if (check.changed < 0) return PARKA_OK;

    err_describe(err, PARKA_HISTORY_CLEANED,
                 "topic %s, partition %d: offset %" PRId64
                 " no longer holds the message that was read there, so the topic was made anew or cut back",
                 offsets->sink->options->topic, check.changed, offsets_at(offsets, (size_t)check.changed)->mark_offset);
    TRY(offsets_accept_loss(offsets, err));
    for (size_t i = 0; i < offsets_count(offsets); i++) offsets_start_over(offsets, i);
    return PARKA_OK;
}

/* Kafka keeps a tombstone for delete.retention.ms after the rows that it deletes are gone. Only a reader that has been
 * behind for longer can have read one of those rows and miss the tombstone. */
parka_status continuity_check_gap(kafka_offsets *offsets, size_t partition, int64_t offset, bool *out_answered,
                                  parka_error *err) {
    kafka_offset *cursor = offsets_at(offsets, partition);
    int64_t behind_ms = offsets->now_ms - cursor->sure_ms;
    *out_answered = true;
    if (!offsets->sink->key_fields.count || (cursor->was_sure && behind_ms < LEAST_OUTAGE_MS)) return PARKA_OK;

    const kafka_compaction *compaction;
    TRY(kafka_ask_compaction(offsets->client, &compaction, err));
    *out_answered = compaction;
    if (!compaction || !compaction->is_compacted || behind_ms <= compaction->tombstone_ms) return PARKA_OK;

    err_describe(err, PARKA_HISTORY_CLEANED,
                 "topic %s, partition %zu: compaction may have removed tombstones among the offsets %" PRId64
                 " to %" PRId64 ", since the ingest was behind for %" PRId64 " ms and delete.retention.ms is %" PRId64
                 "; the table may keep deleted rows unless it is loaded anew",
                 offsets->sink->options->topic, partition, cursor->next, offset - 1, behind_ms,
                 compaction->tombstone_ms);
    TRY(offsets_accept_loss(offsets, err));
    offsets_note_sure(offsets, cursor);
    return PARKA_OK;
}
