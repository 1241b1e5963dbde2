/* A key is in one piece, so each piece is deduplicated by itself. Each probes every file group of its partition. */
#include "read/merge.h"
#include "write/resolve.h"
#include "write/spread.h"

#define KEY_SHARE 16 /* A probe reads about a file's bytes over this. */

typedef struct {
    write_partition *partition;
    uint32_t piece, pieces;
    uint64_t bytes;
    bool all_new;
} locate_unit;

typedef struct {
    write_job *job;
    buf units;
} locating;

static locate_unit *unit_at(void *context, size_t index) {
    return BUF_ITEMS(&((locating *)context)->units, locate_unit) + index;
}

/* ---- The driver ---- */

static uint64_t weigh_unit(void *context, size_t index) { return unit_at(context, index)->bytes; }

static void pack_unit(void *context, size_t index, buf *out) {
    write_job *job = ((locating *)context)->job;
    const locate_unit *unit = unit_at(context, index);
    const write_partition *partition = unit->partition;
    spool rows = {.area = &job->spill};
    wire_put_text(out, partition->path);
    out->failed |= parcels_note_piece(&partition->input->input, unit->piece, unit->pieces, &rows, NULL) != PARKA_OK;
    parcels_pack(parcels_of(&rows), parcels_count(&rows), out);
    spool_clear(&rows);
    buf_put_varint(out, partition->num_groups);
    for (const write_group *group = partition->groups; group < partition->groups + partition->num_groups; group++) {
        excerpt_pack_slice(job->state, &group->slice, out);
        buf_put_varint(out, tl_groups_have(&job->pending.compacting, partition->path, group->slice.group->file_id));
    }
}

static parka_status take_edits(write_job *job, write_group *group, wire_reader *r, parka_error *err) {
    group->counts.inserts += wire_signed(r);
    group->counts.updates += wire_signed(r);
    group->counts.deletes += wire_signed(r);
    group->rewrites |= wire_number(r) != 0;
    if (!group->edits) {
        TRY(MEM_NEW(job->env->mem, group->edits, 1, err));
        group->num_spools = 1;
        group->edits->area = &job->spill;
    }
    return parcels_note(r, &job->attempt, group->edits, err);
}

static parka_status take_unit(void *context, size_t index, wire_reader *r, parka_error *err) {
    write_job *job = ((locating *)context)->job;
    locate_unit *unit = unit_at(context, index);
    write_partition *partition = unit->partition;
    partition->late += wire_signed(r);
    unit->all_new = wire_number(r);
    TRY(unit->all_new
            ? parcels_note_piece(&partition->input->input, unit->piece, unit->pieces, &partition->new_rows, err)
            : parcels_note(r, &job->attempt, &partition->new_rows, err));
    for (size_t number; (number = wire_number_below(r, partition->num_groups + 1));)
        TRY(take_edits(job, &partition->groups[number - 1], r, err));
    if (unit->piece) unit->all_new &= unit[-1].all_new;
    /* In the order of the parts, so that each file of a sorted load gets a narrow range of keys. */
    if (unit->all_new && unit->piece + 1 == unit->pieces) partition->inserts = &partition->input->input;
    return PARKA_OK;
}

parka_status spread_resolve(write_job *job, parka_error *err) {
    locating l = {job, {.mem = job->env->mem}};
    for (write_partition *partition = job->partitions; partition < job->partitions + job->num_partitions; partition++) {
        const spool *rows = &partition->input->input;
        locate_unit unit = {.partition = partition,
                            .pieces = spread_pieces(rows->bytes, driver_task_bytes(job->options.executor))};
        partition->new_rows = (spool){.area = &job->spill};
        partition->inserts = job_is_keyed(job) ? &partition->new_rows : rows;
        unit.bytes = rows->bytes / unit.pieces;
        for (size_t i = 0; i < partition->num_groups; i++)
            unit.bytes += view_slice_bytes(&partition->groups[i].slice) / KEY_SHARE;
        for (; job_is_keyed(job) && unit.piece < unit.pieces; unit.piece++) BUF_PUSH(&l.units, unit);
    }
    work_units units = {BUF_COUNT(&l.units, locate_unit), &l, weigh_unit, pack_unit};
    parka_status rc = l.units.failed ? err_memory(err) : driver_run(job, WORK_LOCATE, &units, take_unit, err);
    buf_clear(&l.units);
    return rc;
}

/* ---- The worker ---- */

static parka_status unpack_unit(task_worker *w, write_input *input, write_partition *out, parka_error *err) {
    write_job *job = &w->job;
    wire_reader *r = &w->task->in;
    tl_group_ids *compacting = &job->pending.compacting;
    spool absent = {.area = &job->spill};
    *input = (write_input){.path = wire_text(r), .input = {.area = &job->spill, .schema = &job->staged}};
    *out = (write_partition){.path = input->path, .input = input};
    parka_status rc = parcels_note(r, NULL, &absent, err);
    if (!rc) rc = parcels_load(job, &absent, &input->input, 1, err);
    spool_clear(&absent);
    if (rc) return rc;
    WIRE_ITEMS(r, out->groups, out->num_groups);
    *compacting = (tl_group_ids){0, wire_alloc(r, out->num_groups, sizeof *compacting->at)};
    for (write_group *group = out->groups; group < out->groups + out->num_groups; group++) {
        group->group_ends.mem = job->env->mem;
        excerpt_unpack_slice(r, job->state, &group->slice);
        if (wire_number(r)) compacting->at[compacting->count++] = (tl_group_id){out->path, group->slice.group->file_id};
    }
    return wire_status(r, err);
}

static parka_status give_unit(task_worker *w, const write_partition *partition, parka_error *err) {
    buf *result = &w->task->result;
    bool all_new = partition->inserts == &partition->input->input || !partition->input->input.rows;
    buf_put_zigzag(result, partition->late);
    buf_put_varint(result, all_new);
    if (!all_new) TRY(parcels_write(&w->parcels, partition->inserts, 1, result, err));
    for (size_t i = 0; i < partition->num_groups; i++) {
        const write_group *group = &partition->groups[i];
        if (!group->edits) continue;
        buf_put_varint(result, i + 1);
        buf_put_zigzag(result, group->counts.inserts);
        buf_put_zigzag(result, group->counts.updates);
        buf_put_zigzag(result, group->counts.deletes);
        buf_put_varint(result, group->rewrites);
        TRY(parcels_write(&w->parcels, group->edits, group->num_spools, result, err));
    }
    buf_put_varint(result, 0);
    return PARKA_OK;
}

parka_status spread_locate_task(task_worker *w, parka_error *err) {
    parka_status rc = PARKA_OK;
    for (size_t i = 0; !rc && i < w->task->num_units; i++) {
        write_input input;
        write_partition partition;
        rc = unpack_unit(w, &input, &partition, err);
        if (!rc) rc = resolve_partition(&w->job, &partition, err);
        if (!rc) rc = give_unit(w, &partition, err);
        write_partition_clear(&partition);
        spool_clear(&input.input);
    }
    return rc;
}

/* ---- Counting the rows that an overwrite replaces ---- */

typedef struct {
    write_job *job;
    const view_slice *slices;
} counting;

static uint64_t weigh_slice(void *context, size_t index) {
    const view_slice *slice = &((counting *)context)->slices[index];
    return slice->num_logs ? view_slice_bytes(slice) : 0;
}

static void pack_slice(void *context, size_t index, buf *out) {
    const counting *c = context;
    excerpt_pack_slice(c->job->state, &c->slices[index], out);
}

static parka_status take_count(void *context, size_t index, wire_reader *r, parka_error *err) {
    (void)index;
    ((counting *)context)->job->commit.num_replaced += (int64_t)wire_number(r);
    return wire_status(r, err);
}

parka_status spread_count_replaced(write_job *job, const view_slice *slices, size_t count, parka_error *err) {
    work_units units = {count, &(counting){job, slices}, weigh_slice, pack_slice};
    return driver_run(job, WORK_COUNT, &units, take_count, err);
}

parka_status spread_count_task(task_worker *w, parka_error *err) {
    for (size_t i = 0; i < w->task->num_units; i++) {
        view_slice slice;
        uint64_t rows;
        excerpt_unpack_slice(&w->task->in, w->job.state, &slice);
        TRY(wire_status(&w->task->in, err));
        TRY(merge_count_rows(&w->job.reader, &slice, &rows, err));
        buf_put_varint(&w->task->result, rows);
    }
    return PARKA_OK;
}
