#include "read/stream.h"

#include <inttypes.h>

#include "read/split_reader.h"
#include "util/budget.h"

typedef struct {
    pool_job job;
    const read_plan *plan;
    const read_context *context;
    const scan_split *task;
    split_reader reader;
    size_t parts_started, parts_taken;
} task_slot;

typedef struct {
    pool_job job;
    task_slot *task;
    size_t part;
    batch_cursor cursor;
    col_array batch;
} part_slot;

/* Two rings, indexed by running counts. */
typedef struct {
    col_source base;
    const read_plan *plan;
    read_context context;
    void (*release)(void *owner);
    void *owner;
    size_t ring_size;
    task_slot *tasks;
    part_slot *parts;
    size_t tasks_closed, tasks_split, tasks_started; /* A task is split once all its parts have started. */
    size_t parts_taken, parts_started;
} read_stream;

static parka_status run_open(void *self, size_t index, parka_error *err) {
    (void)index;
    task_slot *slot = self;
    return split_reader_open(slot->plan, slot->context, slot->task, &slot->reader, err);
}

static parka_status run_read(void *self, size_t index, parka_error *err) {
    (void)index;
    part_slot *slot = self;
    return split_reader_read(&slot->task->reader, &slot->cursor, &slot->batch, err);
}

static void advance_tasks(read_stream *s) {
    for (; s->tasks_closed < s->tasks_split; s->tasks_closed++) {
        task_slot *slot = &s->tasks[s->tasks_closed % s->ring_size];
        if (slot->parts_taken < slot->reader.num_parts) break;
        split_reader_close(&slot->reader);
    }
    /* Open tasks hold their logs in memory, so only a few run ahead of the one being split. */
    size_t end = MIN(s->tasks_closed + s->ring_size, s->tasks_split + pool_threads(s->context.env->pool));
    for (; s->tasks_started < MIN(end, BUF_COUNT(&s->plan->tasks, scan_split)); s->tasks_started++) {
        task_slot *slot = &s->tasks[s->tasks_started % s->ring_size];
        *slot = (task_slot){
            .plan = s->plan, .context = &s->context, .task = BUF_ITEMS(&s->plan->tasks, scan_split) + s->tasks_started};
        pool_start(s->context.env->pool, &slot->job, 1, run_open, slot);
    }
}

static parka_status start_parts(read_stream *s, parka_error *err) {
    thread_pool *pool = s->context.env->pool;
    for (advance_tasks(s); s->tasks_split < s->tasks_started && s->parts_started - s->parts_taken < s->ring_size;
         advance_tasks(s)) {
        task_slot *task = &s->tasks[s->tasks_split % s->ring_size];
        TRY(pool_finish(pool, &task->job, err));
        if (task->parts_started == task->reader.num_parts) {
            s->tasks_split++;
            continue;
        }
        part_slot *slot = &s->parts[s->parts_started++ % s->ring_size];
        *slot = (part_slot){.task = task, .part = task->parts_started, .cursor.part = task->parts_started};
        task->parts_started++;
        pool_start(pool, &slot->job, 1, run_read, slot);
    }
    return PARKA_OK;
}

static parka_status stream_next(col_source *self, col_array *batch, parka_error *err) {
    read_stream *s = (read_stream *)self;
    while (!batch->length) {
        TRY(start_parts(s, err));
        if (s->parts_taken == s->parts_started) break;
        part_slot *slot = &s->parts[s->parts_taken % s->ring_size];
        TRY(pool_finish(s->context.env->pool, &slot->job, err));
        *batch = col_move(&slot->batch);
        bool part_has_more = slot->cursor.part == slot->part;
        if (part_has_more) {
            pool_start(s->context.env->pool, &slot->job, 1, run_read, slot);
            continue;
        }
        slot->task->parts_taken++;
        s->parts_taken++;
    }
    return PARKA_OK;
}

static void stream_free(col_source *self) {
    read_stream *s = (read_stream *)self;
    thread_pool *pool = s->context.env->pool;
    for (size_t i = s->parts_started; i-- > s->parts_taken;) {
        pool_cancel(pool, &s->parts[i % s->ring_size].job);
        col_clear(&s->parts[i % s->ring_size].batch);
    }
    for (size_t i = s->tasks_started; i-- > s->tasks_closed;) {
        pool_cancel(pool, &s->tasks[i % s->ring_size].job);
        split_reader_close(&s->tasks[i % s->ring_size].reader);
    }
    if (s->release) s->release(s->owner);
    mem_free(s->tasks);
    mem_free(s->parts);
    mem_free(s);
}

/* Where memory allows, enough that a run of small parts, such as log blocks, leaves no thread idle. */
static size_t count_in_flight(const tbl_env *env) {
    size_t threads = pool_threads(env->pool),
           fitting = (size_t)(budget_scan_read_ahead(env->mem) / read_batch_bytes(env));
    return MAX(2 * threads, MIN(fitting, 8 * threads)) + 1;
}

parka_status read_stream_open(const read_plan *plan, read_counts *counts, void (*release)(void *owner), void *owner,
                              col_source **out, parka_error *err) {
    const tbl_env *env = plan->context.env;
    read_stream *s;
    TRY(MEM_NEW(env->mem, s, 1, err));
    *s = (read_stream){.base = {.schema = &plan->shape.schema, .next = stream_next, .free = stream_free},
                       .plan = plan,
                       .context = plan->context,
                       .ring_size = count_in_flight(env)};
    s->context.counts = counts;
    parka_status rc = MEM_NEW(env->mem, s->tasks, s->ring_size, err);
    if (!rc) rc = MEM_NEW(env->mem, s->parts, s->ring_size, err);
    if (rc) {
        stream_free(&s->base);
        return rc;
    }
    s->release = release;
    s->owner = owner;
    *out = &s->base;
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
    if (plan->selection.keys) {
        static const char *const indexes[] = {"key ranges and filters", "the record index", "the bucket index"};
        buf_printf(out, "keys: by %s, %" PRIu64 " compared\n", indexes[plan->index_used],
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
