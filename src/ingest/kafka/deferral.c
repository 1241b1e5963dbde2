#include "ingest/kafka/deferral.h"

/* How far apart, by the times of their messages, the two halves may have been sent. */
enum { MOST_APART_MS = 10000 };

static int change_order(const void *left, const void *right) {
    const held_change *a = left, *b = right;
    return a->id != b->id ? ORDER(a->id, b->id) : ORDER(a->message, b->message);
}

static bool is_live(const kafka_batch *batch, const held_change *change) {
    return !kafka_batch_message(batch, change->message)->deferred;
}

/* A connector that starts again sends a change twice. Deletes of different keys at one position pair with nothing. */
static void pair_run(const kafka_batch *batch, held_change *first, held_change *end) {
    const held_change *delete = NULL, *insert = NULL;
    bool is_ambiguous = false;
    for (const held_change *each = first; each < end; each++) {
        if (!is_live(batch, each)) continue;
        if (each->deletes && !delete) delete = each;
        if (!each->deletes && !insert) insert = each;
        is_ambiguous |= each->deletes && each->key_digest != delete->key_digest;
    }

    for (held_change *each = first; each < end; each++) {
        const held_change *other = each->deletes ? insert : delete;
        each->partner = other && !is_ambiguous ? other->message : NO_MESSAGE;
    }
}

void deferral_pair(kafka_batch *batch) {
    held_change *changes = BUF_ITEMS(&batch->changes, held_change);
    size_t count = BUF_COUNT(&batch->changes, held_change);
    bool is_needed = false;
    for (size_t i = 0; i < count; i++) is_needed |= changes[i].needs_partner;
    if (!is_needed) return;

    sort_items(changes, count, sizeof *changes, change_order);
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && changes[end].id == changes[first].id) end++;
        pair_run(batch, changes + first, changes + end);
    }
}

/* Compaction, or a filter in the connector, may have removed the other half for good. */
static bool may_yet_come(const kafka_offsets *positions, const held_change *change) {
    bool once = positions->sink->options->once;
    bool is_recent = llabs(positions->now_ms - change->time_ms) <= MOST_APART_MS;
    bool may_be_on_its_way = is_recent && (change->is_announced || !once);
    for (size_t i = 0; i < offsets_count(positions); i++) {
        const kafka_offset *at = offsets_at(positions, i);
        bool is_past = at->latest_ms > change->time_ms + MOST_APART_MS, is_drained = once ? at->caught_up : at->at_end;
        if (!is_past && (!is_drained || may_be_on_its_way)) return true;
    }
    return false;
}

typedef struct {
    const kafka_batch *batch;
    int64_t *offsets; /* For each partition, the first that is deferred. */
    size_t count;
} cuts;

static bool is_cut(const cuts *c, size_t message) {
    const held_message *held = kafka_batch_message(c->batch, message);
    return (size_t)held->partition < c->count && held->offset >= c->offsets[held->partition];
}

/* Gives whether that is news. */
static bool cut_at(cuts *c, size_t message) {
    const held_message *held = kafka_batch_message(c->batch, message);
    if (held->deferred || (size_t)held->partition >= c->count || is_cut(c, message)) return false;
    c->offsets[held->partition] = held->offset;
    return true;
}

static bool choose_cuts(cuts *c, const kafka_offsets *positions, size_t first) {
    const held_change *changes = BUF_ITEMS(&c->batch->changes, held_change);
    size_t count = BUF_COUNT(&c->batch->changes, held_change);
    bool has_cut = false;
    for (size_t i = first; i < kafka_batch_count(c->batch); i++) has_cut |= cut_at(c, i);
    for (size_t i = 0; i < count; i++) {
        bool is_alone = changes[i].needs_partner && changes[i].partner == NO_MESSAGE;
        if (is_alone && may_yet_come(positions, &changes[i])) has_cut |= cut_at(c, changes[i].message);
    }

    /* A cut takes later messages along, and so may split further pairs. */
    for (bool has_grown = has_cut; has_grown;) {
        has_grown = false;
        for (const held_change *each = changes; each < changes + count; each++) {
            if (!each->needs_partner || each->partner == NO_MESSAGE || !is_live(c->batch, each)) continue;
            if (is_cut(c, each->message)) has_grown |= cut_at(c, each->partner);
            else if (is_cut(c, each->partner)) has_grown |= cut_at(c, each->message);
        }
    }
    return has_cut;
}

static bool leaves_any(const cuts *c) {
    for (size_t i = 0; i < kafka_batch_count(c->batch); i++) {
        if (!kafka_batch_message(c->batch, i)->deferred && !is_cut(c, i)) return true;
    }
    return false;
}

parka_status deferral_cut(kafka_batch *batch, kafka_offsets *positions, size_t first, bool must_progress,
                          size_t *out_count, parka_error *err) {
    cuts c = {batch, .count = offsets_count(positions)};
    *out_count = 0;
    TRY(MEM_NEW(batch->lines.mem, c.offsets, c.count + 1, err));
    for (size_t i = 0; i < c.count; i++) c.offsets[i] = INT64_MAX;
    deferral_pair(batch);

    bool applies = choose_cuts(&c, positions, first) && (!must_progress || leaves_any(&c));
    for (size_t i = 0; applies && i < kafka_batch_count(batch); i++) {
        const held_message *held = kafka_batch_message(batch, i);
        if (held->deferred || !is_cut(&c, i)) continue;
        if (held->offset == c.offsets[held->partition])
            offsets_rewind(positions, (size_t)held->partition, held->offset, held->digest);
        kafka_batch_defer(batch, i);
        ++*out_count;
    }
    mem_free(c.offsets);
    return PARKA_OK;
}
