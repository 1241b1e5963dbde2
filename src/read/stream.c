#include "read/stream.h"

#include <assert.h>
#include <inttypes.h>

#include "read/split_reader.h"
#include "table/file_cache.h"
#include "util/budget.h"

#define MOST_QUICK_KEYS 4
#define MOST_QUICK_SPLITS 32

typedef struct {
    pool_job job;
    const read_plan *plan;
    const read_context *context;
    const scan_split *split;
    split_reader reader;
    size_t parts_started, parts_taken;
} split_slot;

typedef struct {
    pool_job job;
    split_slot *split;
    size_t part;
    batch_cursor cursor;
    col_array batch;
} part_slot;

/* The splits and the parts that are in flight each lie in a ring, indexed by a running count modulo `ring_size`. */
typedef struct {
    col_source base;
    const read_plan *plan;
    read_context context;
    thread_pool *pool; /* For the splits and parts, or NULL. Their own work may still be shared out. */
    void (*release)(void *owner);
    void *owner;
    size_t ring_size;
    split_slot *splits;
    part_slot *parts;

    /* closed <= dispatched <= started. A split is dispatched once all its parts have started. */
    size_t splits_closed, splits_dispatched, splits_started;
    size_t parts_taken, parts_started; /* A part is taken once the consumer has its last batch. */
} read_stream;

static parka_status run_open(void *self, size_t index, parka_error *err) {
    (void)index;
    split_slot *slot = self;
    return split_reader_open(slot->plan, slot->context, slot->split, &slot->reader, err);
}

static parka_status run_read(void *self, size_t index, parka_error *err) {
    (void)index;
    part_slot *slot = self;
    return split_reader_read(&slot->split->reader, &slot->cursor, &slot->batch, err);
}

/* Closes the splits that are used up, and starts to open further ones. */
static void advance_splits(read_stream *stream) {
    assert(stream->splits_closed <= stream->splits_dispatched && stream->splits_dispatched <= stream->splits_started);
    for (; stream->splits_closed < stream->splits_dispatched; stream->splits_closed++) {
        split_slot *slot = &stream->splits[stream->splits_closed % stream->ring_size];
        if (slot->parts_taken < slot->reader.num_parts) break;
        split_reader_close(&slot->reader);
    }

    /* An open split keeps its logs in memory, so only a few are opened ahead of the one being dispatched. */
    size_t end = MIN(stream->splits_closed + stream->ring_size,
                     stream->splits_dispatched + pool_threads(stream->context.env->pool));
    for (; stream->splits_started < MIN(end, stream->plan->splits.count); stream->splits_started++) {
        split_slot *slot = &stream->splits[stream->splits_started % stream->ring_size];
        *slot = (split_slot){.plan = stream->plan,
                             .context = &stream->context,
                             .split = stream->plan->splits.at + stream->splits_started};
        pool_start(stream->pool, &slot->job, 1, run_open, slot);
    }
}

static parka_status start_parts(read_stream *stream, parka_error *err) {
    thread_pool *pool = stream->pool;
    for (advance_splits(stream); stream->splits_dispatched < stream->splits_started &&
                                 stream->parts_started - stream->parts_taken < stream->ring_size;
         advance_splits(stream)) {
        split_slot *split = &stream->splits[stream->splits_dispatched % stream->ring_size];
        TRY(pool_finish(pool, &split->job, err));
        if (split->parts_started == split->reader.num_parts) {
            stream->splits_dispatched++;
            continue;
        }
        part_slot *slot = &stream->parts[stream->parts_started++ % stream->ring_size];
        *slot = (part_slot){.split = split, .part = split->parts_started, .cursor.part = split->parts_started};
        split->parts_started++;
        pool_start(pool, &slot->job, 1, run_read, slot);
    }
    return PARKA_OK;
}

static parka_status stream_next(col_source *self, col_array *batch, parka_error *err) {
    read_stream *stream = (read_stream *)self;
    while (!batch->length) {
        TRY(start_parts(stream, err));
        if (stream->parts_taken == stream->parts_started) break;
        part_slot *slot = &stream->parts[stream->parts_taken % stream->ring_size];
        TRY(pool_finish(stream->pool, &slot->job, err));
        *batch = col_move(&slot->batch);
        bool part_has_more = slot->cursor.part == slot->part;
        if (part_has_more) {
            pool_start(stream->pool, &slot->job, 1, run_read, slot);
            continue;
        }
        slot->split->parts_taken++;
        stream->parts_taken++;
    }
    return PARKA_OK;
}

static void stream_free(col_source *self) {
    read_stream *stream = (read_stream *)self;
    thread_pool *pool = stream->pool;
    for (size_t i = stream->parts_started; i-- > stream->parts_taken;) {
        pool_cancel(pool, &stream->parts[i % stream->ring_size].job);
        col_clear(&stream->parts[i % stream->ring_size].batch);
    }

    for (size_t i = stream->splits_started; i-- > stream->splits_closed;) {
        pool_cancel(pool, &stream->splits[i % stream->ring_size].job);
        split_reader_close(&stream->splits[i % stream->ring_size].reader);
    }

    if (stream->release) stream->release(stream->owner);
    mem_free(stream->splits);
    mem_free(stream->parts);
    mem_free(stream);
}

/* How many parts to read ahead. Where memory allows, they are enough that a run of small parts, such as log blocks,
 * leaves no thread idle. */
static size_t count_in_flight(const tbl_env *env) {
    size_t threads = pool_threads(env->pool),
           fitting = (size_t)(budget_scan_read_ahead(env->mem) / read_batch_bytes(env));
    return MAX(2 * threads, MIN(fitting, 8 * threads)) + 1;
}

/* A few keys in files that the handle knows are found in less time than it takes to wake another thread. */
static bool is_quick_lookup(const read_plan *plan) {
    const tbl_env *env = plan->context.env;
    const keymap *keys = plan->selection.keys;
    bool is_quick = keys && keymap_count(keys) <= MOST_QUICK_KEYS && plan->splits.count <= MOST_QUICK_SPLITS &&
                    plan->context.purpose == SEARCH_TO_READ && !store_is_remote(env->store);
    for (size_t i = 0; is_quick && i < plan->splits.count; i++) {
        const view_slice *slice = &plan->splits.at[i].after;
        const view_file *oldest = slice->num_logs ? slice->logs[0] : slice->base;
        is_quick = file_cache_knows(env->files, oldest);
    }
    return is_quick;
}

parka_status read_stream_open(const read_plan *plan, read_counts *counts, void (*release)(void *owner), void *owner,
                              col_source **out, parka_error *err) {
    const tbl_env *env = plan->context.env;
    read_stream *stream;
    TRY(MEM_NEW(env->mem, stream, 1, err));
    *stream = (read_stream){.base = {.schema = &plan->shape.schema, .next = stream_next, .free = stream_free},
                            .plan = plan,
                            .context = plan->context,
                            .pool = is_quick_lookup(plan) ? NULL : env->pool,
                            .ring_size = count_in_flight(env)};
    stream->context.counts = counts;
    parka_status rc = MEM_NEW(env->mem, stream->splits, stream->ring_size, err);
    if (!rc) rc = MEM_NEW(env->mem, stream->parts, stream->ring_size, err);
    if (rc) {
        stream_free(&stream->base);
        return rc;
    }

    stream->release = release;
    stream->owner = owner;
    *out = &stream->base;
    return PARKA_OK;
}

static void print_counts(const read_plan *plan, read_counts *counts, uint64_t rows, buf *out) {
    static const char *const kinds[] = {"snapshot", "read-optimized", "incremental", "CDC", "replaced"};
    const read_query *query = &plan->query;
    buf_printf(out, "query: %s", kinds[query->kind]);
    if (query->start) buf_printf(out, " after %s", query->start);
    if (query->end) buf_printf(out, " up to %s", query->end);
    if (query->start || query->end) buf_printf(out, ", by %s time", query->by_completion ? "completion" : "requested");
    buf_printf(out, "\ncolumns: %zu of %zu\n", plan->selection.columns.count, plan->schema.stored.num_children);
    buf_printf(out, "partitions: %zu read, %zu skipped\n", plan->partitions_read, plan->partitions_skipped);
    if (plan->listed_by_metadata || plan->slices_skipped) {
        buf_printf(out, "metadata table: %s%zu file slices skipped\n",
                   plan->listed_by_metadata ? "gave the files; " : "", plan->slices_skipped);
    }

    if (plan->secondary_index) {
        size_t count = keymap_count(plan->selection.keys);
        buf_printf(out, "secondary index: %s gave %zu key%s\n", plan->secondary_index, count, count == 1 ? "" : "s");
    } else if (plan->passed_over) {
        buf_printf(out, "secondary index: not used, since %s\n", plan->passed_over);
    }

    if (plan->selection.keys) {
        buf_printf(out, "keys: by %s, %" PRIu64 " compared\n", index_kind_words(plan->index_used),
                   (uint64_t)counts->keys_compared);
    }

    buf_printf(out, "base files: %" PRIu64 " read, %zu skipped\n",
               (uint64_t)(counts->base_files - counts->files_ruled_out),
               plan->bases_skipped + (size_t)counts->files_ruled_out);
    buf_printf(out, "log files: %" PRIu64 " read\n", (uint64_t)counts->log_files);
    if (query->kind == PARKA_CDC) buf_printf(out, "change files: %" PRIu64 " read\n", (uint64_t)counts->cdc_files);
    buf_printf(out, "row groups: %" PRIu64 " read, %" PRIu64 " skipped\n", (uint64_t)counts->groups_read,
               (uint64_t)counts->groups_skipped);
    buf_printf(out, "rows: %" PRIu64 " in skipped pages, %" PRIu64 " examined, %" PRIu64 " returned\n",
               (uint64_t)counts->rows_skipped, (uint64_t)counts->rows_decoded, rows);
}

parka_status read_explain(const read_plan *plan, buf *out, parka_error *err) {
    read_counts counts = {0};
    col_source *source;
    uint64_t rows = 0, before;
    parka_status rc;

    TRY(read_stream_open(plan, &counts, NULL, NULL, &source, err));
    do {
        col_array batch = {0};
        rc = source->next(source, &batch, err);
        before = rows;
        rows += batch.length;
        col_clear(&batch);
    } while (!rc && rows > before);
    col_source_free(source);
    if (!rc) print_counts(plan, &counts, rows, out);
    return rc ? rc : buf_status(out, err);
}
