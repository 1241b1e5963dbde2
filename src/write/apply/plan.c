#include "write/apply/plan.h"

#include "datafile/rolling_writer.h"
#include "util/vec.h"
#include "write/apply/to_base_file.h"
#include "write/apply/to_log.h"
#include "write/partial_upsert.h"

/* A file of this size may always be rewritten to take new rows. A further file would cost about as much. */
#define ALWAYS_FILLED_BYTES ((uint64_t)32 << 10)
/* What a merge-on-read commit may rewrite in order to place new rows, if no clustering follows it. */
#define MOR_ALWAYS_BYTES ((uint64_t)256 << 10)
#define MOR_CROWDED_LEAST_BYTES ((uint64_t)1 << 20)
#define MOR_CROWDED_MOST_BYTES ((uint64_t)16 << 20)
/* An upsert starts a bucket with a log, which needs no filter. With more rows than this, a compaction would soon
 * follow. */
#define FIRST_LOG_MOST_BYTES ((uint64_t)1 << 20)

static bool is_small(const write_plan *plan, const write_file_group *file_group) {
    const write_target *target = plan->target;
    const view_file_group *id = file_group->slice.group;
    uint64_t limit =
        MIN(target->settings.small_file_bytes, target->settings.max_file_bytes - target->settings.max_file_bytes / 8);
    return view_slice_bytes(&file_group->slice) < limit && !pending_has(&plan->pending, id->partition, id->file_id);
}

bool apply_may_pack(const write_plan *plan, const write_file_group *file_group) {
    return is_small(plan, file_group) && view_slice_bytes(&file_group->slice) <= MOR_CROWDED_MOST_BYTES;
}

/* A file group that is rewritten anyway comes first, and then the smallest. */
static bool is_better(const write_file_group *file_group, const write_file_group *best) {
    if (!best || file_group->rewrites != best->rewrites) return !best || file_group->rewrites;
    return view_slice_bytes(&file_group->slice) < view_slice_bytes(&best->slice);
}

typedef struct {
    write_file_group *best, *best_unedited; /* Of those that may be filled; or NULL. */
    size_t num_small;
    uint64_t partition_bytes;
} small_files;

static small_files find_small_files(const write_plan *plan, const write_partition *partition, uint64_t most_bytes) {
    small_files found = {0};
    for (write_file_group *file_group = partition->file_groups;
         file_group < partition->file_groups + partition->num_file_groups; file_group++) {
        uint64_t bytes = view_slice_bytes(&file_group->slice);
        found.partition_bytes += bytes;
        bool needs_log = file_group->blind || partial_upsert_logs_partially(plan->staged, file_group);
        if (needs_log || file_group->contested || !is_small(plan, file_group)) continue;
        found.num_small++;
        if (bytes > most_bytes) continue;

        if (is_better(file_group, found.best)) found.best = file_group;
        if (!file_group->edits && !file_group->slice.num_logs && is_better(file_group, found.best_unedited))
            found.best_unedited = file_group;
    }
    return found;
}

/* Each filling leaves a copy of the file in the table's history, so filling one file again and again takes space by
 * the square of its size. Clustering rewrites a row only a few times. Where it follows the write, a file is therefore
 * filled only while that costs about what the new rows do.
 *
 * Without clustering, copy-on-write fills any small file. Merge-on-read exists to avoid rewrites, so it fills one only
 * if that is cheap, or if the partition has two: then up to an eighth of the partition, so that they cannot swarm. */
static write_file_group *choose_small_file(const write_plan *plan, const write_partition *partition) {
    uint64_t new_bytes = partition->inserts->bytes;
    uint64_t most_bytes = plan->target->settings.clusters_inline ? MAX(ALWAYS_FILLED_BYTES, new_bytes) : UINT64_MAX;
    small_files found = find_small_files(plan, partition, most_bytes);
    if (!found.best || found.best->rewrites || !plan->target->keys.config->mor) return found.best;

    if (found.best_unedited && view_slice_bytes(&found.best_unedited->slice) <= MAX(MOR_ALWAYS_BYTES, 2 * new_bytes))
        return found.best_unedited;
    uint64_t affordable =
        MAX(MIN(found.partition_bytes / 8, MOR_CROWDED_MOST_BYTES), MAX(MOR_CROWDED_LEAST_BYTES, 4 * new_bytes));
    return found.num_small > 1 && view_slice_bytes(&found.best->slice) <= affordable ? found.best : NULL;
}

void apply_pack_small_files(write_plan *plan) {
    for (write_partition *partition = plan->partitions; partition < plan->partitions + plan->num_partitions;
         partition++) {
        write_file_group *chosen =
            partition->inserts->rows && !partition->buckets ? choose_small_file(plan, partition) : NULL;
        if (chosen) chosen->rewrites = chosen->takes_inserts = true;
    }
}

/* What one thread writes: a file group's next file, the partition's new files, or a new bucket's first file. */
typedef struct {
    const write_partition *partition;
    const write_file_group *file_group; /* NULL if the item only starts new files. */
    uint64_t bytes;
    const write_bucket *bucket; /* The one that the new file starts, or NULL. */
} output_item;

typedef struct {
    const staged_input *staged;
    VEC(output_item) items;
} output_plan;

static const spool *new_rows_of(const output_item *item) {
    static const spool none;
    if (item->bucket) return &item->bucket->rows;
    if (item->file_group && item->file_group->inserts) return item->file_group->inserts;
    return !item->file_group || item->file_group->takes_inserts ? item->partition->inserts : &none;
}

static parka_status write_base_files(const staged_input *staged, const output_item *item, parka_error *err) {
    write_target *target = staged->target;
    spool_reader reader = {.from = new_rows_of(item)};
    const col_array *rows;
    rolling_writer *stream;
    size_t first = 0;
    parka_status rc;
    TRY(rolling_writer_new(target, item->partition->path, &stream, err));
    TRY_DONE(spool_next(&reader, &rows, err));

    /* The first file is the file group's or the bucket's. New rows fill it, and then further files. */
    if (item->file_group) {
        base_file *file;
        TRY_DONE(base_file_open(target, item->partition->path, &item->file_group->slice, &file, err));
        rolling_writer_adopt(stream, file);
        TRY_DONE(apply_to_base_file(staged, file, item->file_group, rows, &first, err));
    } else if (item->bucket) {
        base_file *file;
        TRY_DONE(base_file_open_bucket(target, item->partition->path, item->bucket->number, &file, err));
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

/* Under non-blocking concurrency several writers may start a bucket, and only one of them could give it a base file. */
static bool starts_with_log(const staged_input *staged, const write_bucket *bucket) {
    const tbl_config *config = staged->target->keys.config;
    return bucket && config->mor && !tbl_logs_name_slices(config) && !config->cdc &&
           staged->options.mode == PARKA_UPSERT &&
           (staged->target->settings.non_blocking || bucket->rows.bytes <= FIRST_LOG_MOST_BYTES);
}

static parka_status write_first_log(const staged_input *staged, const output_item *item, parka_error *err) {
    arena a = {.mem = staged->target->env->mem};
    view_file_group id = {.partition = item->partition->path,
                          .file_id = base_file_new_id(staged->target, item->bucket->number, &a)};
    write_file_group file_group = {.slice.group = &id, .inserts = &item->bucket->rows};
    parka_status rc = id.file_id ? apply_to_log(staged, &file_group, err) : err_memory(err);
    arena_clear(&a);
    return rc;
}

static parka_status write_item(void *self, size_t index, parka_error *err) {
    const output_plan *outputs = self;
    const output_item *item = outputs->items.at + index;
    if (item->file_group && !item->file_group->rewrites) TRY(apply_to_log(outputs->staged, item->file_group, err));
    else if (starts_with_log(outputs->staged, item->bucket)) TRY(write_first_log(outputs->staged, item, err));
    else TRY(write_base_files(outputs->staged, item, err));
    progress_step(&outputs->staged->target->progress);
    return PARKA_OK;
}

static int order_largest_first(const void *left, const void *right) {
    const output_item *a = left, *b = right;
    return (a->bytes < b->bytes) - (a->bytes > b->bytes);
}

parka_status apply_write_files(const write_plan *plan, parka_error *err) {
    write_target *target = plan->target;
    output_plan outputs = {plan->staged, {.mem = target->env->mem}};
    for (const write_partition *partition = plan->partitions; partition < plan->partitions + plan->num_partitions;
         partition++) {
        output_item new_files = {partition, NULL, partition->inserts->bytes, NULL};
        bool placed = !partition->inserts->rows || partition->buckets;
        for (const write_file_group *file_group = partition->file_groups;
             file_group < partition->file_groups + partition->num_file_groups; file_group++) {
            output_item item = {partition, file_group,
                                (file_group->rewrites ? view_slice_bytes(&file_group->slice) : 0) +
                                    (file_group->takes_inserts ? new_files.bytes : 0),
                                NULL};
            if (file_group_is_written(file_group)) VEC_PUSH(&outputs.items, item);
            placed |= file_group->takes_inserts;
        }
        if (!placed) VEC_PUSH(&outputs.items, new_files);
        for (const write_bucket *bucket = partition->buckets; bucket; bucket = bucket->next) {
            output_item item = {partition, NULL, bucket->rows.bytes, bucket};
            if (bucket->is_new) VEC_PUSH(&outputs.items, item);
        }
    }

    /* The largest go first, so that no thread is left alone with one at the end. */
    size_t count = outputs.items.count;
    sort_items(outputs.items.at, count, sizeof(output_item), order_largest_first);
    progress_enter_phase(&target->progress, "writing", count);
    parka_status rc =
        outputs.items.failed ? err_memory(err) : pool_for(target->env->pool, count, write_item, &outputs, err);
    VEC_CLEAR(&outputs.items);
    return rc;
}
