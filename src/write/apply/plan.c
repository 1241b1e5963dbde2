#include "write/apply/plan.h"

#include "datafile/rolling_writer.h"
#include "write/apply/to_base_file.h"
#include "write/apply/to_log.h"

/* What a merge-on-read commit may rewrite in order to place new rows. */
#define MOR_ALWAYS_BYTES ((uint64_t)256 << 10)
#define MOR_CROWDED_LEAST_BYTES ((uint64_t)1 << 20)
#define MOR_CROWDED_MOST_BYTES ((uint64_t)16 << 20)
/* An upsert starts a bucket with a log, which needs no filter. With more rows than this, a compaction would soon
 * follow. */
#define FIRST_LOG_MOST_BYTES ((uint64_t)1 << 20)

static bool is_small(const write_plan *plan, const write_group *group) {
    const write_target *target = plan->target;
    const view_group *id = group->slice.group;
    uint64_t limit =
        MIN(target->settings.small_file_bytes, target->settings.max_file_bytes - target->settings.max_file_bytes / 8);
    return view_slice_bytes(&group->slice) < limit && !pending_has(&plan->pending, id->partition, id->file_id);
}

bool apply_may_pack(const write_plan *plan, const write_group *group) {
    return is_small(plan, group) && view_slice_bytes(&group->slice) <= MOR_CROWDED_MOST_BYTES;
}

/* A group that is rewritten anyway comes first, and then the smallest. */
static bool is_better(const write_group *group, const write_group *best) {
    if (!best || group->rewrites != best->rewrites) return !best || group->rewrites;
    return view_slice_bytes(&group->slice) < view_slice_bytes(&best->slice);
}

/* Merge-on-read exists to avoid rewrites, so it fills a file only if that costs about what the new rows do. Once a
 * partition has two small files it also fills the smaller, up to an eighth of the partition, so they cannot swarm. */
static write_group *choose_small_file(const write_plan *plan, const write_partition *partition) {
    write_group *best = NULL, *plain = NULL;
    uint64_t partition_bytes = 0, new_bytes = partition->inserts->bytes;
    size_t num_small = 0;
    for (write_group *group = partition->groups; group < partition->groups + partition->num_groups; group++) {
        partition_bytes += view_slice_bytes(&group->slice);
        if (group->blind || group->contested || !is_small(plan, group)) continue;
        num_small++;
        if (is_better(group, best)) best = group;
        if (!group->edits && !group->slice.num_logs && is_better(group, plain)) plain = group;
    }
    if (!best || best->rewrites || !plan->target->keys.config->mor) return best;
    if (plain && view_slice_bytes(&plain->slice) <= MAX(MOR_ALWAYS_BYTES, 2 * new_bytes)) return plain;
    uint64_t affordable =
        MAX(MIN(partition_bytes / 8, MOR_CROWDED_MOST_BYTES), MAX(MOR_CROWDED_LEAST_BYTES, 4 * new_bytes));
    return num_small > 1 && view_slice_bytes(&best->slice) <= affordable ? best : NULL;
}

void apply_pack_small_files(write_plan *plan) {
    for (write_partition *partition = plan->partitions; partition < plan->partitions + plan->num_partitions;
         partition++) {
        write_group *chosen =
            partition->inserts->rows && !partition->buckets ? choose_small_file(plan, partition) : NULL;
        if (chosen) chosen->rewrites = chosen->takes_inserts = true;
    }
}

typedef struct {
    const write_partition *partition;
    const write_group *group; /* NULL for new files alone. */
    uint64_t bytes;
    const write_bucket *bucket; /* The one that the new file starts, or NULL. */
} output_task;

typedef struct {
    const staged_input *staged;
    buf tasks;
} output_plan;

static const spool *new_rows_of(const output_task *task) {
    static const spool none;
    if (task->bucket) return &task->bucket->rows;
    if (task->group && task->group->inserts) return task->group->inserts;
    return !task->group || task->group->takes_inserts ? task->partition->inserts : &none;
}

static parka_status write_base_files(const staged_input *staged, const output_task *task, parka_error *err) {
    write_target *target = staged->target;
    spool_reader reader = {.from = new_rows_of(task)};
    const col_array *rows;
    rolling_writer *stream;
    size_t first = 0;
    parka_status rc;
    TRY(rolling_writer_new(target, task->partition->path, &stream, err));
    TRY_DONE(spool_next(&reader, &rows, err));
    if (task->group) {
        base_file *file;
        TRY_DONE(base_file_open(target, task->partition->path, &task->group->slice, &file, err));
        rolling_writer_adopt(stream, file);
        TRY_DONE(apply_to_base_file(staged, file, task->group, rows, &first, err));
    } else if (task->bucket) {
        base_file *file;
        TRY_DONE(base_file_open_bucket(target, task->partition->path, task->bucket->number, &file, err));
        rolling_writer_adopt(stream, file);
    }
    for (; rows; first = 0) {
        TRY_DONE(rolling_writer_put(stream, rows, first, err));
        TRY_DONE(spool_next(&reader, &rows, err));
    }
    rc = rolling_writer_finish(stream, err);
done:
    spool_reader_clear(&reader);
    rolling_writer_free(stream);
    return rc;
}

static bool starts_with_log(const staged_input *staged, const write_bucket *bucket) {
    const tbl_config *config = staged->target->keys.config;
    return bucket && config->mor && !tbl_logs_name_slices(config) && !config->cdc &&
           staged->options.mode == PARKA_UPSERT && bucket->rows.bytes <= FIRST_LOG_MOST_BYTES;
}

static parka_status write_first_log(const staged_input *staged, const output_task *task, parka_error *err) {
    arena a = {.mem = staged->target->env->mem};
    view_group id = {.partition = task->partition->path,
                     .file_id = base_file_new_id(staged->target, task->bucket->number, &a)};
    write_group group = {.slice.group = &id, .inserts = &task->bucket->rows};
    parka_status rc = id.file_id ? apply_to_log(staged, &group, err) : err_memory(err);
    arena_clear(&a);
    return rc;
}

static parka_status run_task(void *self, size_t index, parka_error *err) {
    const output_plan *outputs = self;
    const output_task *task = BUF_ITEMS(&outputs->tasks, output_task) + index;
    if (task->group && !task->group->rewrites) TRY(apply_to_log(outputs->staged, task->group, err));
    else if (starts_with_log(outputs->staged, task->bucket)) TRY(write_first_log(outputs->staged, task, err));
    else TRY(write_base_files(outputs->staged, task, err));
    progress_step(&outputs->staged->target->progress);
    return PARKA_OK;
}

static int order_largest_first(const void *left, const void *right) {
    const output_task *a = left, *b = right;
    return (a->bytes < b->bytes) - (a->bytes > b->bytes);
}

parka_status apply_write_files(const write_plan *plan, parka_error *err) {
    write_target *target = plan->target;
    output_plan outputs = {plan->staged, {.mem = target->env->mem}};
    for (const write_partition *partition = plan->partitions; partition < plan->partitions + plan->num_partitions;
         partition++) {
        output_task fresh = {partition, NULL, partition->inserts->bytes, NULL};
        bool placed = !partition->inserts->rows || partition->buckets;
        for (const write_group *group = partition->groups; group < partition->groups + partition->num_groups; group++) {
            output_task task = {partition, group,
                                (group->rewrites ? view_slice_bytes(&group->slice) : 0) +
                                    (group->takes_inserts ? fresh.bytes : 0),
                                NULL};
            if (group_is_written(group)) BUF_PUSH(&outputs.tasks, task);
            placed |= group->takes_inserts;
        }
        if (!placed) BUF_PUSH(&outputs.tasks, fresh);
        for (const write_bucket *bucket = partition->buckets; bucket; bucket = bucket->next) {
            output_task task = {partition, NULL, bucket->rows.bytes, bucket};
            if (bucket->is_new) BUF_PUSH(&outputs.tasks, task);
        }
    }
    size_t count = BUF_COUNT(&outputs.tasks, output_task);
    sort_items(outputs.tasks.data, count, sizeof(output_task), order_largest_first);
    progress_enter_phase(&target->progress, "writing", count);
    parka_status rc =
        outputs.tasks.failed ? err_memory(err) : pool_for(target->env->pool, count, run_task, &outputs, err);
    buf_clear(&outputs.tasks);
    return rc;
}
