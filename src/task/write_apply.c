/* The step that writes a plan's files, as tasks. A unit is one file group's next file, or a share of a partition's new
 * rows. */
#include "commit/v6_logs.h"
#include "task/write.h"
#include "util/vec.h"
#include "write/apply/plan.h"
#include "write/tag/buckets.h"

/* A unit of new rows weighs up to this many times a task's bytes. Rows shrink in a file, and each unit ends with a file
 * that is not full. */
#define NEW_ROWS_PER_TASK 2

typedef struct {
    const write_partition *partition;
    const write_file_group *file_group; /* NULL for new files alone. */
    const write_bucket *bucket;         /* The one that the new file starts, or NULL. */
    const shuffle_block *new_rows;
    size_t num_shuffle_blocks;
    uint64_t bytes;
} output_unit;

typedef struct {
    const staged_input *staged;
    VEC(output_unit) units;
} output_plan;

/* ---- The driver ---- */

static uint64_t weigh_unit(void *context, size_t index) { return ((output_plan *)context)->units.at[index].bytes; }

static void pack_unit(void *context, size_t index, buf *out) {
    const output_plan *outputs = context;
    const output_unit *unit = outputs->units.at + index;
    const write_file_group *file_group = unit->file_group;

    wire_put_text(out, unit->partition->path);
    buf_put_varint(out, unit->bucket ? unit->bucket->number + 1 : 0);
    shuffle_pack(unit->new_rows, unit->num_shuffle_blocks, out);
    buf_put_varint(out, file_group != NULL);
    if (!file_group) return;
    task_pack_slice(outputs->staged->target->state, &file_group->slice, out);
    wire_put_text(out, file_group->slice.next_log);
    wire_put_text(out, file_group->slice.next_log_slice);
    buf_put_zigzag(out, file_group->counts.inserts);
    buf_put_zigzag(out, file_group->counts.updates);
    buf_put_zigzag(out, file_group->counts.deletes);
    buf_put_varint(out, file_group->rewrites);
    buf_put_varint(out, file_group->needs_whole_rows);
    buf_put_varint(out, file_group->takes_inserts);
    shuffle_pack(file_group->edits ? shuffle_of(file_group->edits) : NULL,
                 file_group->edits ? shuffle_count(file_group->edits) : 0, out);
}

/* Gives the unit the next of equal shares of its partition's new rows. */
static void take_share(const staged_input *staged, output_unit *unit, size_t *next_shuffle_block) {
    const spool *inserts = unit->partition->inserts;
    uint64_t share = inserts->bytes /
                     (inserts->bytes / NEW_ROWS_PER_TASK / driver_task_bytes(staged->options.executor) + 1),
             taken = 0;
    size_t first = *next_shuffle_block;
    while (*next_shuffle_block < shuffle_count(inserts) && taken <= share)
        taken += shuffle_of(inserts)[(*next_shuffle_block)++].size;
    unit->new_rows = shuffle_of(inserts) + first;
    unit->num_shuffle_blocks = *next_shuffle_block - first;
    unit->bytes += taken;
}

static void take_bucket(output_unit *unit, const spool *rows) {
    unit->new_rows = shuffle_of(rows);
    unit->num_shuffle_blocks = shuffle_count(rows);
    unit->bytes += rows->bytes;
}

static void list_units(output_plan *outputs, const write_partition *partition) {
    size_t next_shuffle_block = 0;
    for (const write_file_group *file_group = partition->file_groups;
         file_group < partition->file_groups + partition->num_file_groups; file_group++) {
        if (!file_group_is_written(file_group)) continue;
        output_unit unit = {.partition = partition,
                            .file_group = file_group,
                            .bytes = file_group->edits ? file_group->edits->bytes : 0};
        if (file_group->rewrites) unit.bytes += view_slice_bytes(&file_group->slice);
        if (file_group->inserts) take_bucket(&unit, file_group->inserts);
        if (file_group->takes_inserts) take_share(outputs->staged, &unit, &next_shuffle_block);
        VEC_PUSH(&outputs->units, unit);
    }

    for (const write_bucket *bucket = partition->buckets; bucket; bucket = bucket->next) {
        output_unit unit = {.partition = partition, .bucket = bucket};
        take_bucket(&unit, &bucket->rows);
        if (bucket->is_new) VEC_PUSH(&outputs->units, unit);
    }
    while (next_shuffle_block < shuffle_count(partition->inserts)) {
        output_unit unit = {.partition = partition};
        take_share(outputs->staged, &unit, &next_shuffle_block);
        VEC_PUSH(&outputs->units, unit);
    }
}

/* Before version 8 a log's name depends on the file group's other logs, which only the driver knows. */
static parka_status name_old_logs(write_plan *plan, const write_partition *partition, parka_error *err) {
    for (write_file_group *file_group = partition->file_groups;
         file_group < partition->file_groups + partition->num_file_groups; file_group++) {
        view_slice *slice = &file_group->slice;
        if (!file_group_is_written(file_group) || file_group->rewrites) continue;
        TRY(v6_log_name(plan->target->state, slice, txn_instant(plan->target->txn), &plan->a, &slice->next_log,
                        &slice->next_log_slice, err));
    }
    return PARKA_OK;
}

parka_status dist_apply(write_job *job, parka_error *err) {
    write_target *target = &job->target;
    write_plan *plan = &job->plan;
    output_plan outputs = {&job->staged, {.mem = target->env->mem}};
    for (size_t i = 0; tbl_logs_name_slices(&target->state->config) && i < plan->num_partitions; i++)
        TRY(name_old_logs(plan, &plan->partitions[i], err));
    for (size_t i = 0; i < plan->num_partitions; i++) list_units(&outputs, &plan->partitions[i]);
    work_units units = {outputs.units.count, &outputs, weigh_unit, pack_unit};
    progress_enter_phase(&target->progress, "writing", units.count);
    parka_status rc = outputs.units.failed ? err_memory(err) : driver_run_writers(job->driver, WORK_WRITE, &units, err);
    VEC_CLEAR(&outputs.units);
    return rc;
}

/* ---- The worker ---- */

static parka_status load_edits(const staged_input *staged, const spool *remote, write_file_group *file_group,
                               parka_error *err) {
    if (!shuffle_count(remote)) return PARKA_OK;
    TRY(MEM_NEW(staged->target->env->mem, file_group->edits, shuffle_of(remote)->spools, err));
    file_group->num_spools = shuffle_of(remote)->spools;
    for (size_t i = 0; i < file_group->num_spools; i++)
        file_group->edits[i] = (spool){.area = &staged->target->spill, .schema = &staged->edit_row};
    return shuffle_load(staged, remote, file_group->edits, file_group->num_spools, err);
}

static parka_status unpack_unit(task_worker *worker, write_partition *out, parka_error *err) {
    const staged_input *staged = &worker->job.staged;
    write_target *target = staged->target;
    wire_reader *r = &worker->task->in;
    spool remote = {.area = &target->spill};
    parka_status rc;
    *out = (write_partition){
        .path = wire_text(r), .new_rows = {.area = &target->spill, .schema = &staged->row}, .inserts = &out->new_rows};

    spool *new_rows = &out->new_rows;
    uint32_t bucket = (uint32_t)wire_number_below(r, UINT32_MAX);
    if (target->settings.index.buckets) TRY(buckets_open(staged, out, bucket - 1, &new_rows, err));
    if (out->buckets) out->buckets->is_new = bucket;
    TRY_DONE(shuffle_note(r, NULL, &remote, err));
    TRY_DONE(shuffle_load(staged, &remote, new_rows, 1, err));
    spool_clear(&remote);

    WIRE_ITEMS(r, out->file_groups, out->num_file_groups);
    if (!out->num_file_groups) return wire_status(r, err);

    write_file_group *file_group = out->file_groups;
    task_unpack_slice(r, target->state, &file_group->slice);
    file_group->slice.next_log = wire_text_or_null(r);
    file_group->slice.next_log_slice = wire_text_or_null(r);
    file_group->counts.inserts = wire_signed(r);
    file_group->counts.updates = wire_signed(r);
    file_group->counts.deletes = wire_signed(r);
    file_group->rewrites = wire_number(r);
    file_group->needs_whole_rows = wire_number(r);
    file_group->takes_inserts = wire_number(r);
    if (out->buckets && new_rows->rows) file_group->inserts = new_rows;
    TRY_DONE(shuffle_note(r, NULL, &remote, err));
    rc = load_edits(staged, &remote, file_group, err);
done:
    spool_clear(&remote);
    return rc;
}

parka_status dist_write_task(task_worker *worker, parka_error *err) {
    write_plan *plan = &worker->job.plan;
    TRY(ARENA_NEW(&plan->a, plan->partitions, worker->task->num_units + 1, err));
    while (plan->num_partitions < worker->task->num_units)
        TRY(unpack_unit(worker, &plan->partitions[plan->num_partitions++], err));
    return apply_write_files(plan, err);
}
