#include "commit/v6_logs.h"
#include "task/write.h"
#include "write/apply/plan.h"
#include "write/tag/buckets.h"

#define NEW_ROWS_PER_TASK                                                                                              \
    2 /* In tasks' bytes. Rows shrink in a file, and each unit ends with one that is not full.                         \
       */

typedef struct {
    const write_partition *partition;
    const write_group *group;   /* NULL for new files alone. */
    const write_bucket *bucket; /* The one that the new file starts, or NULL. */
    const shuffle_block *new_rows;
    size_t num_shuffle_blocks;
    uint64_t bytes;
} output_unit;

typedef struct {
    const staged_input *staged;
    buf units;
} outputs;

/* ---- The driver ---- */

static uint64_t weigh_unit(void *context, size_t index) {
    return BUF_ITEMS(&((outputs *)context)->units, output_unit)[index].bytes;
}

static void pack_unit(void *context, size_t index, buf *out) {
    const outputs *o = context;
    const output_unit *unit = BUF_ITEMS(&o->units, output_unit) + index;
    const write_group *group = unit->group;

    wire_put_text(out, unit->partition->path);
    buf_put_varint(out, unit->bucket ? unit->bucket->number + 1 : 0);
    shuffle_pack(unit->new_rows, unit->num_shuffle_blocks, out);
    buf_put_varint(out, group != NULL);
    if (!group) return;
    task_pack_slice(o->staged->target->state, &group->slice, out);
    wire_put_text(out, group->slice.next_log);
    wire_put_text(out, group->slice.next_log_slice);
    buf_put_zigzag(out, group->counts.inserts);
    buf_put_zigzag(out, group->counts.updates);
    buf_put_zigzag(out, group->counts.deletes);
    buf_put_varint(out, group->rewrites);
    buf_put_varint(out, group->takes_inserts);
    shuffle_pack(group->edits ? shuffle_of(group->edits) : NULL, group->edits ? shuffle_count(group->edits) : 0, out);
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

static void list_units(outputs *o, const write_partition *partition) {
    size_t next_shuffle_block = 0;
    for (const write_group *group = partition->groups; group < partition->groups + partition->num_groups; group++) {
        if (!group_is_written(group)) continue;
        output_unit unit = {.partition = partition, .group = group, .bytes = group->edits ? group->edits->bytes : 0};
        if (group->rewrites) unit.bytes += view_slice_bytes(&group->slice);
        if (group->inserts) take_bucket(&unit, group->inserts);
        if (group->takes_inserts) take_share(o->staged, &unit, &next_shuffle_block);
        BUF_PUSH(&o->units, unit);
    }
    for (const write_bucket *bucket = partition->buckets; bucket; bucket = bucket->next) {
        output_unit unit = {.partition = partition, .bucket = bucket};
        take_bucket(&unit, &bucket->rows);
        if (bucket->is_new) BUF_PUSH(&o->units, unit);
    }
    while (next_shuffle_block < shuffle_count(partition->inserts)) {
        output_unit unit = {.partition = partition};
        take_share(o->staged, &unit, &next_shuffle_block);
        BUF_PUSH(&o->units, unit);
    }
}

static parka_status name_old_logs(write_plan *plan, const write_partition *partition, parka_error *err) {
    for (write_group *group = partition->groups; group < partition->groups + partition->num_groups; group++) {
        view_slice *slice = &group->slice;
        if (!group_is_written(group) || group->rewrites) continue;
        TRY(v6_log_name(plan->target->state, slice, txn_instant(plan->target->txn), &plan->a, &slice->next_log,
                        &slice->next_log_slice, err));
    }
    return PARKA_OK;
}

parka_status dist_apply(write_job *job, parka_error *err) {
    write_target *target = &job->target;
    write_plan *plan = &job->plan;
    outputs o = {&job->staged, {.mem = target->env->mem}};
    for (size_t i = 0; tbl_logs_name_slices(&target->state->config) && i < plan->num_partitions; i++)
        TRY(name_old_logs(plan, &plan->partitions[i], err));
    for (size_t i = 0; i < plan->num_partitions; i++) list_units(&o, &plan->partitions[i]);
    work_units units = {BUF_COUNT(&o.units, output_unit), &o, weigh_unit, pack_unit};
    progress_enter_phase(&target->progress, "writing", units.count);
    parka_status rc = o.units.failed ? err_memory(err) : driver_run_writers(job->driver, WORK_WRITE, &units, err);
    buf_clear(&o.units);
    return rc;
}

/* ---- The worker ---- */

static parka_status load_edits(const staged_input *staged, const spool *absent, write_group *group, parka_error *err) {
    if (!shuffle_count(absent)) return PARKA_OK;
    TRY(MEM_NEW(staged->target->env->mem, group->edits, shuffle_of(absent)->spools, err));
    group->num_spools = shuffle_of(absent)->spools;
    for (size_t i = 0; i < group->num_spools; i++)
        group->edits[i] = (spool){.area = &staged->target->spill, .schema = &staged->edit_row};
    return shuffle_load(staged, absent, group->edits, group->num_spools, err);
}

static parka_status unpack_unit(task_worker *w, write_partition *out, parka_error *err) {
    const staged_input *staged = &w->job.staged;
    write_target *target = staged->target;
    wire_reader *r = &w->task->in;
    spool absent = {.area = &target->spill};
    parka_status rc;
    *out = (write_partition){
        .path = wire_text(r), .new_rows = {.area = &target->spill, .schema = &staged->row}, .inserts = &out->new_rows};
    spool *new_rows = &out->new_rows;
    uint32_t bucket = (uint32_t)wire_number_below(r, UINT32_MAX);
    if (target->settings.index.buckets) TRY(buckets_open(staged, out, bucket - 1, &new_rows, err));
    if (out->buckets) out->buckets->is_new = bucket;
    TRY_DONE(shuffle_note(r, NULL, &absent, err));
    TRY_DONE(shuffle_load(staged, &absent, new_rows, 1, err));
    spool_clear(&absent);
    WIRE_ITEMS(r, out->groups, out->num_groups);
    if (!out->num_groups) return wire_status(r, err);
    write_group *group = out->groups;
    task_unpack_slice(r, target->state, &group->slice);
    group->slice.next_log = wire_text_or_null(r);
    group->slice.next_log_slice = wire_text_or_null(r);
    group->counts.inserts = wire_signed(r);
    group->counts.updates = wire_signed(r);
    group->counts.deletes = wire_signed(r);
    group->rewrites = wire_number(r);
    group->takes_inserts = wire_number(r);
    if (out->buckets && new_rows->rows) group->inserts = new_rows;
    TRY_DONE(shuffle_note(r, NULL, &absent, err));
    rc = load_edits(staged, &absent, group, err);
done:
    spool_clear(&absent);
    return rc;
}

parka_status dist_write_task(task_worker *w, parka_error *err) {
    write_plan *plan = &w->job.plan;
    TRY(ARENA_NEW(&plan->a, plan->partitions, w->task->num_units + 1, err));
    while (plan->num_partitions < w->task->num_units)
        TRY(unpack_unit(w, &plan->partitions[plan->num_partitions++], err));
    return apply_write_files(plan, err);
}
