#include "ingest/kafka/deferral.h"

/* How far apart, by the times of their messages, the two halves may have been sent. */
enum { MOST_APART_MS = 10000 };

static int change_order(const void *left, const void *right) {
    const key_change_half *a = left, *b = right;
    return a->id != b->id ? ORDER(a->id, b->id) : ORDER(a->message, b->message);
}

static bool is_live(const kafka_batch *batch, const key_change_half *change) {
    return !kafka_batch_message(batch, change->message)->deferred;
}

/* Pairs the changes that share an id. A connector that restarts sends a change twice, so there may be more than two. If
 * they delete different keys, none is paired. */
static void pair_run(const kafka_batch *batch, key_change_half *first, key_change_half *end) {
    const key_change_half *delete = NULL, *insert = NULL;
    bool is_ambiguous = false;
    for (const key_change_half *each = first; each < end; each++) {
        if (!is_live(batch, each)) continue;
        if (each->deletes && !delete) delete = each;
        if (!each->deletes && !insert) insert = each;
        is_ambiguous |= each->deletes && each->key_digest != delete->key_digest;
    }

    for (key_change_half *each = first; each < end; each++) {
        const key_change_half *other = each->deletes ? insert : delete;
        each->partner = other && !is_ambiguous ? other->message : NO_MESSAGE;
    }
}

void deferral_pair(kafka_batch *batch) {
    key_change_half *changes = batch->changes.at;
    size_t count = batch->changes.count;
    bool is_needed = false;
    for (size_t i = 0; i < count; i++) is_needed |= changes[i].needs_partner;
    if (!is_needed) return;

    sort_items(changes, count, sizeof *changes, change_order);
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && changes[end].id == changes[first].id) end++;
        pair_run(batch, changes + first, changes + end);
    }
}

/* Whether it is worth waiting for the other half. Kafka's compaction, or a filter in the connector, may have removed it
 * for good. */
static bool may_yet_come(const kafka_offsets *offsets, const key_change_half *change) {
    bool once = offsets->sink->options->once;
    bool is_recent = llabs(offsets->now_ms - change->time_ms) <= MOST_APART_MS;
    bool may_be_on_its_way = is_recent && (change->is_announced || !once);
    for (size_t i = 0; i < offsets_count(offsets); i++) {
        const kafka_offset *cursor = offsets_at(offsets, i);
        bool is_past = cursor->latest_ms > change->time_ms + MOST_APART_MS,
             is_drained = once ? cursor->caught_up : cursor->at_end;
        if (!is_past && (!is_drained || may_be_on_its_way)) return true;
    }
    return false;
}

typedef struct {
    const kafka_batch *batch;
    int64_t *offsets; /* For each partition, the first that is deferred. */
    size_t count;
} partition_cuts;

static bool is_cut(const partition_cuts *cuts, size_t message) {
    const batch_message *entry = kafka_batch_message(cuts->batch, message);
    return (size_t)entry->partition < cuts->count && entry->offset >= cuts->offsets[entry->partition];
}

/* Defers the message and the rest of its partition. Returns false if it was deferred already. */
static bool cut_at(partition_cuts *cuts, size_t message) {
    const batch_message *entry = kafka_batch_message(cuts->batch, message);
    if (entry->deferred || (size_t)entry->partition >= cuts->count || is_cut(cuts, message)) return false;
    cuts->offsets[entry->partition] = entry->offset;
    return true;
}

static bool choose_cuts(partition_cuts *cuts, const kafka_offsets *offsets, size_t first) {
    const key_change_half *changes = cuts->batch->changes.at;
    size_t count = cuts->batch->changes.count;
    bool has_cut = false;
    for (size_t i = first; i < kafka_batch_count(cuts->batch); i++) has_cut |= cut_at(cuts, i);
    for (size_t i = 0; i < count; i++) {
        bool is_alone = changes[i].needs_partner && changes[i].partner == NO_MESSAGE;
        if (is_alone && may_yet_come(offsets, &changes[i])) has_cut |= cut_at(cuts, changes[i].message);
    }

    /* A cut takes later messages along, and so may split further pairs. */
    for (bool has_grown = has_cut; has_grown;) {
        has_grown = false;
        for (const key_change_half *each = changes; each < changes + count; each++) {
            if (!each->needs_partner || each->partner == NO_MESSAGE || !is_live(cuts->batch, each)) continue;
            if (is_cut(cuts, each->message)) has_grown |= cut_at(cuts, each->partner);
            else if (is_cut(cuts, each->partner)) has_grown |= cut_at(cuts, each->message);
        }
    }
    return has_cut;
}

static bool leaves_any(const partition_cuts *cuts) {
    for (size_t i = 0; i < kafka_batch_count(cuts->batch); i++) {
        if (!kafka_batch_message(cuts->batch, i)->deferred && !is_cut(cuts, i)) return true;
    }
    return false;
}

parka_status deferral_cut(kafka_batch *batch, kafka_offsets *offsets, size_t first, bool must_progress,
                          size_t *out_count, parka_error *err) {
    partition_cuts cuts = {batch, .count = offsets_count(offsets)};
    *out_count = 0;
    TRY(MEM_NEW(batch->lines.mem, cuts.offsets, cuts.count + 1, err));
    for (size_t i = 0; i < cuts.count; i++) cuts.offsets[i] = INT64_MAX;
    deferral_pair(batch);

    bool applies = choose_cuts(&cuts, offsets, first) && (!must_progress || leaves_any(&cuts));
    for (size_t i = 0; applies && i < kafka_batch_count(batch); i++) {
        const batch_message *entry = kafka_batch_message(batch, i);
        if (entry->deferred || !is_cut(&cuts, i)) continue;
        if (entry->offset == cuts.offsets[entry->partition])
            offsets_rewind(offsets, (size_t)entry->partition, entry->offset, entry->digest);
        kafka_batch_defer(batch, i);
        ++*out_count;
    }
    mem_free(cuts.offsets);
    return PARKA_OK;
}
