/* The step that tags a write's rows, as tasks. A unit is one shard of the keys of a scope, which is a partition, or
 * under a global index the table. All rows of a key are in one shard, so each shard is deduplicated by itself, and then
 * looked for in every file group of the scope. If the scope has several shards, they do not each probe those, but are
 * sent their share of the stored keys (task/key_exchange.h). */
#include "read/slice/merge.h"
#include "task/key_exchange.h"
#include "task/write.h"
#include "util/vec.h"
#include "write/tag/buckets.h"
#include "write/tag/find.h"
#include "write/tag/tag.h"
#include "write/tombstones.h"

#define ABSENT_SHARD_BYTES ((uint64_t)256 << 10)

/* What starts each entry of a partition's result. All but the first go on with a number, and end with
 * shuffle blocks. */
typedef enum { FOUND_END, FOUND_EDITS, FOUND_FOR_FILE_GROUP, FOUND_FOR_NEW_BUCKET, FOUND_KINDS } found_kind;

typedef struct {
    key_scope scope;
    const spool *rows;
    uint32_t shard, shards;
    uint64_t bytes;
    size_t exchange; /* The scope's, or SIZE_MAX if the unit probes the file groups. */
    bool all_new;    /* In this shard and those before it. */
} tag_unit;

typedef struct {
    write_plan *plan;
    VEC(tag_unit) units;
    VEC(key_exchange) exchanges;
} tag_units;

static tag_unit *unit_at(void *context, size_t index) { return ((tag_units *)context)->units.at + index; }

/* ---- The driver ---- */

static const key_exchange *exchange_of(const tag_units *list, const tag_unit *unit) {
    return unit->exchange == SIZE_MAX ? NULL : &list->exchanges.at[unit->exchange];
}

static uint64_t weigh_unit(void *context, size_t index) {
    const tag_unit *unit = unit_at(context, index);
    const key_exchange *exchange = exchange_of(context, unit);
    return exchange ? (unit->rows->bytes + exchange->stored.bytes) / unit->shards : unit->bytes;
}

static void pack_unit(void *context, size_t index, buf *out) {
    const write_plan *plan = ((tag_units *)context)->plan;
    const tag_unit *unit = unit_at(context, index);
    shuffle_pack_shard(unit->rows, unit->shard, unit->shards, out);
    key_exchange_pack(exchange_of(context, unit), unit->shard, out);
    tombstones_pack_list(plan, out);
    buf_put_varint(out, unit->scope.count);

    for (const write_partition *p = unit->scope.at; p < unit->scope.at + unit->scope.count; p++) {
        wire_put_text(out, p->path);
        buf_put_varint(out, p->num_file_groups);
        for (const write_file_group *file_group = p->file_groups; file_group < p->file_groups + p->num_file_groups;
             file_group++) {
            task_pack_slice(plan->target->state, &file_group->slice, out);
            key_exchange_pack_ends(&file_group->row_group_ends, out);
            buf_put_varint(out,
                           tl_file_groups_have(&plan->pending.compacting, p->path, file_group->slice.group->file_id));
        }
    }
}

static parka_status take_edits(write_plan *plan, write_file_group *file_group, wire_reader *r, parka_error *err) {
    file_group->counts.inserts += wire_signed(r);
    file_group->counts.updates += wire_signed(r);
    file_group->counts.deletes += wire_signed(r);
    file_group->rewrites |= wire_number(r) != 0;
    file_group->needs_whole_rows |= wire_number(r) != 0;
    if (!file_group->edits) {
        TRY(MEM_NEW(plan->target->env->mem, file_group->edits, 1, err));
        file_group->num_spools = 1;
        file_group->edits->area = &plan->target->spill;
    }
    return shuffle_note(r, &plan->a, file_group->edits, err);
}

/* `file_group` is NULL for a bucket that has none yet. A bucket is in one shard, so it comes once. */
static parka_status take_bucket(write_plan *plan, write_partition *partition, write_file_group *file_group,
                                uint32_t number, wire_reader *r, parka_error *err) {
    spool *rows;
    TRY(buckets_open(plan->staged, partition, number, &rows, err));
    TRY(shuffle_note(r, &plan->a, rows, err));
    partition->new_rows.rows += rows->rows;
    partition->buckets->is_new = !file_group;
    if (file_group) buckets_give(plan->target, file_group, rows);
    return PARKA_OK;
}

static parka_status take_partition(write_plan *plan, write_partition *partition, wire_reader *r, parka_error *err) {
    partition->late += wire_signed(r);
    partition->moved += wire_signed(r);
    TRY(shuffle_note(r, &plan->a, &partition->new_rows, err));

    for (found_kind kind; (kind = (found_kind)wire_number_below(r, FOUND_KINDS)) != FOUND_END;) {
        uint32_t number =
            (uint32_t)wire_number_below(r, kind == FOUND_FOR_NEW_BUCKET ? UINT32_MAX : partition->num_file_groups);
        TRY(wire_status(r, err));
        write_file_group *file_group = kind == FOUND_FOR_NEW_BUCKET ? NULL : &partition->file_groups[number];
        TRY(kind == FOUND_EDITS ? take_edits(plan, file_group, r, err)
                                : take_bucket(plan, partition, file_group, number, r, err));
    }
    return PARKA_OK;
}

/* Rows that are all new stay where they were staged. */
static parka_status take_unit(void *context, size_t index, wire_reader *r, parka_error *err) {
    write_plan *plan = ((tag_units *)context)->plan;
    tag_unit *unit = unit_at(context, index);
    write_partition *first = unit->scope.at;
    TRY(tombstones_unpack_changes(plan, r, err));
    TRY(shuffle_note(r, &plan->a, &first->absent_keys, err));

    bool all_new = wire_number(r);
    if (all_new) TRY(shuffle_note_shard(unit->rows, unit->shard, unit->shards, &first->new_rows, err));
    for (size_t i = 0; !all_new && i < unit->scope.count; i++) TRY(take_partition(plan, &first[i], r, err));
    unit->all_new = all_new && (!unit->shard || unit[-1].all_new);
    /* In the order of the parts, so that each file of a sorted load gets a narrow range of keys. */
    if (unit->all_new && unit->shard + 1 == unit->shards) first->inserts = unit->rows;
    return PARKA_OK;
}

static parka_status add_exchange(tag_units *list, tag_unit *unit, size_t num_slices, parka_error *err) {
    write_plan *plan = list->plan;
    key_exchange exchange = {.wanted = unit->rows, .shards = unit->shards, .state = plan->target->state};
    view_slice *slices;
    TRY(ARENA_NEW(&plan->a, slices, num_slices, err));
    if (!(exchange.file_groups = arena_alloc(&plan->a, num_slices, sizeof(write_file_group *)))) return err_memory(err);
    for (const write_partition *p = unit->scope.at; p < unit->scope.at + unit->scope.count; p++) {
        for (size_t i = 0; i < p->num_file_groups; i++) {
            slices[exchange.num_slices] = p->file_groups[i].slice;
            exchange.file_groups[exchange.num_slices++] = &p->file_groups[i];
        }
    }

    exchange.slices = slices;
    unit->exchange = list->exchanges.count;
    VEC_PUSH(&list->exchanges, exchange);
    return VEC_STATUS(&list->exchanges, err);
}

static parka_status list_units(tag_units *list, key_scope scope, const spool *rows, parka_error *err) {
    const staged_input *staged = list->plan->staged;
    tag_unit unit = {scope, rows, .shards = dist_shards(rows->bytes, driver_task_bytes(staged->options.executor)),
                     .exchange = SIZE_MAX};
    size_t num_slices = 0;
    if (!rows->rows || !scope.count) return PARKA_OK;
    for (const write_partition *p = scope.at; p < scope.at + scope.count; p++) {
        num_slices += p->num_file_groups;
        for (size_t i = 0; i < p->num_file_groups; i++)
            unit.bytes += view_slice_bytes(&p->file_groups[i].slice) / DIST_KEY_SHARE;
    }

    /* A bucket is in one shard, so no two shards probe the same file group. */
    if (staged->target->settings.index.buckets) unit.bytes /= unit.shards;
    else if (unit.shards > 1 && num_slices) TRY(add_exchange(list, &unit, num_slices, err));
    unit.bytes += rows->bytes / unit.shards;
    for (; unit.shard < unit.shards; unit.shard++) VEC_PUSH(&list->units, unit);
    return VEC_STATUS(&list->units, err);
}

static parka_status list_all_units(tag_units *list, parka_error *err) {
    write_plan *plan = list->plan;
    write_target *target = plan->target;
    const staged_input *staged = plan->staged;
    for (write_partition *partition = plan->partitions; partition < plan->partitions + plan->num_partitions;
         partition++) {
        partition->new_rows = partition->absent_keys = (spool){.area = &target->spill};
        partition->absent = &partition->absent_keys;
        partition->inserts = target_is_keyed(target) ? &partition->new_rows : &partition->input->input;
        if (target_is_keyed(target) && staged->scope != KEY_SCOPE_TABLE)
            TRY(list_units(list, (key_scope){partition, 1}, &partition->input->input, err));
    }

    if (staged->scope != KEY_SCOPE_TABLE) return PARKA_OK;
    return list_units(list, (key_scope){plan->partitions, plan->num_partitions}, &staged->mixed->input, err);
}

/* Tagging does not end the tombstones of a delete that names no partition, so the driver fetches its keys for that. */
static parka_status end_tombstones(const write_plan *plan, parka_error *err) {
    const staged_input *staged = plan->staged;
    if (!staged->names_no_partition || !staged->inputs.count || !plan->tombstones || !plan->tombstones->seen.list.count)
        return PARKA_OK;

    write_input keys = {.path = "", .input = {.area = &plan->target->spill, .schema = &staged->row}};
    parka_status rc = shuffle_load(staged, &staged->inputs.at[0]->input, &keys.input, 1, err);
    if (!rc) rc = tombstones_end_keys(plan, &keys, err);
    spool_clear(&keys.input);
    return rc;
}

parka_status dist_tag(write_job *job, parka_error *err) {
    mem_pool *mem = job->target.env->mem;
    tag_units list = {&job->plan, {.mem = mem}, {.mem = mem}};
    parka_status rc = list_all_units(&list, err);
    if (!rc) rc = key_exchange_run(job, list.exchanges.at, list.exchanges.count, err);

    work_units units = {list.units.count, &list, weigh_unit, pack_unit};
    if (!rc) rc = driver_run(job->driver, WORK_TAG, &units, take_unit, err);
    if (!rc) rc = end_tombstones(&job->plan, err);

    for (size_t i = 0; i < list.exchanges.count; i++) spool_clear(&list.exchanges.at[i].stored);
    VEC_CLEAR(&list.exchanges);
    VEC_CLEAR(&list.units);
    return rc;
}

/* ---- The worker ---- */

static parka_status unpack_scope(task_worker *worker, const write_input *input, parka_error *err) {
    write_plan *plan = &worker->job.plan;
    const write_target *target = plan->target;
    wire_reader *r = &worker->task->in;
    VEC(tl_file_group_id) compacting = {.mem = target->env->mem};
    parka_status rc = PARKA_OK;
    WIRE_ITEMS(r, plan->partitions, plan->num_partitions);

    for (write_partition *p = plan->partitions; p < plan->partitions + plan->num_partitions; p++) {
        *p = (write_partition){.path = wire_text(r), .input = input};
        WIRE_ITEMS(r, p->file_groups, p->num_file_groups);
        for (write_file_group *file_group = p->file_groups; file_group < p->file_groups + p->num_file_groups;
             file_group++) {
            file_group->row_group_ends.mem = target->env->mem;
            task_unpack_slice(r, target->state, &file_group->slice);
            if (!rc) rc = key_exchange_unpack_ends(r, &file_group->row_group_ends, err);
            const view_file_group *id = file_group->slice.group;
            if (!rc && wire_number(r)) VEC_PUSH(&compacting, (tl_file_group_id){id->partition, id->file_id});
        }
    }
    TRY(VEC_ADOPT(&compacting, &plan->a, &plan->pending.compacting.at, &plan->pending.compacting.count, err));
    return rc ? rc : wire_status(r, err);
}

static void begin_entry(buf *result, found_kind kind, size_t number) {
    buf_put_varint(result, kind);
    buf_put_varint(result, number);
}

static parka_status give_partition(task_worker *worker, const write_partition *partition, parka_error *err) {
    buf *result = &worker->task->result;
    buf_put_zigzag(result, partition->late);
    buf_put_zigzag(result, partition->moved);
    TRY(shuffle_write(&worker->shuffle_blocks, partition->inserts, partition->buckets ? 0 : 1, result, err));

    for (size_t i = 0; i < partition->num_file_groups; i++) {
        const write_file_group *file_group = &partition->file_groups[i];
        if (file_group->inserts) {
            begin_entry(result, FOUND_FOR_FILE_GROUP, i);
            TRY(shuffle_write(&worker->shuffle_blocks, file_group->inserts, 1, result, err));
        }
        if (!file_group->edits) continue;
        begin_entry(result, FOUND_EDITS, i);
        buf_put_zigzag(result, file_group->counts.inserts);
        buf_put_zigzag(result, file_group->counts.updates);
        buf_put_zigzag(result, file_group->counts.deletes);
        buf_put_varint(result, file_group->rewrites);
        buf_put_varint(result, file_group->needs_whole_rows);
        TRY(shuffle_write(&worker->shuffle_blocks, file_group->edits, file_group->num_spools, result, err));
    }

    for (const write_bucket *bucket = partition->buckets; bucket; bucket = bucket->next) {
        if (!bucket->is_new) continue;
        begin_entry(result, FOUND_FOR_NEW_BUCKET, bucket->number);
        TRY(shuffle_write(&worker->shuffle_blocks, &bucket->rows, 1, result, err));
    }
    buf_put_varint(result, FOUND_END);
    return PARKA_OK;
}

/* Keys that will be looked for across partitions are cut, so that no task of that step has to read them all. */
static parka_status give_absent_keys(task_worker *worker, parka_error *err) {
    const spool *keys = &worker->job.plan.partitions->absent_keys;
    uint32_t shards =
        worker->job.staged.scope == KEY_SCOPE_HOME_FIRST ? dist_shards(keys->bytes, ABSENT_SHARD_BYTES) : 1;
    return shuffle_write_shards(&worker->shuffle_blocks, keys, shards, &worker->task->result, err);
}

static parka_status tag_shard(task_worker *worker, write_input *input, spool *stored_keys, parka_error *err) {
    write_job *job = &worker->job;
    staged_input *staged = &job->staged;
    write_plan *plan = &job->plan;
    TRY(shuffle_fetch(staged, &worker->task->in, &input->input, 1, err));
    TRY(key_exchange_load(worker, stored_keys, &plan->stored_keys, err));
    TRY(tombstones_unpack_list(plan, &worker->task->in, err));
    TRY(unpack_scope(worker, input, err));
    if (!plan->num_partitions) return err_set(err, PARKA_CORRUPT, "a task to locate keys names no partition");

    staged->mixed = input;
    TRY(staged->scope == KEY_SCOPE_TABLE ? tag_table(plan, err) : tag_partition(plan, plan->partitions, err));

    TRY(tombstones_pack_changes(plan, &worker->task->result, err));
    TRY(give_absent_keys(worker, err));
    bool all_new = staged->scope != KEY_SCOPE_TABLE && !job->target.settings.index.buckets &&
                   staged->options.mode != PARKA_DELETE_KEYS &&
                   (plan->partitions->inserts == &input->input || !input->input.rows);
    buf_put_varint(&worker->task->result, all_new);
    for (size_t i = 0; !all_new && i < plan->num_partitions; i++)
        TRY(give_partition(worker, &plan->partitions[i], err));
    return PARKA_OK;
}

parka_status dist_tag_task(task_worker *worker, parka_error *err) {
    write_job *job = &worker->job;
    write_plan *plan = &job->plan;
    parka_status rc = PARKA_OK;

    for (size_t i = 0; !rc && i < worker->task->num_units; i++) {
        spool stored_keys = {0};
        write_input input = {.input = {.area = &job->target.spill, .schema = &job->staged.row}};
        rc = tag_shard(worker, &input, &stored_keys, err);
        while (plan->num_partitions) write_partition_clear(&plan->partitions[--plan->num_partitions]);
        job->staged.mixed = NULL;
        spool_clear(&input.input);
        plan->stored_keys = NULL;
        spool_clear(&stored_keys);
    }
    return rc;
}

/* ---- Counting the rows that an overwrite replaces ---- */

typedef struct {
    write_plan *plan;
    const view_slice *slices;
} counting;

static uint64_t weigh_slice(void *context, size_t index) {
    const view_slice *slice = &((counting *)context)->slices[index];
    return slice->num_logs ? view_slice_bytes(slice) : 0;
}

static void pack_slice(void *context, size_t index, buf *out) {
    const counting *c = context;
    task_pack_slice(c->plan->target->state, &c->slices[index], out);
}

static parka_status take_count(void *context, size_t index, wire_reader *r, parka_error *err) {
    (void)index;
    ((counting *)context)->plan->target->commit.num_replaced += (int64_t)wire_number(r);
    return wire_status(r, err);
}

parka_status dist_count_replaced(write_job *job, const view_slice *slices, size_t count, parka_error *err) {
    work_units units = {count, &(counting){&job->plan, slices}, weigh_slice, pack_slice};
    return driver_run(job->driver, WORK_COUNT, &units, take_count, err);
}

parka_status dist_count_task(task_worker *worker, parka_error *err) {
    for (size_t i = 0; i < worker->task->num_units; i++) {
        view_slice slice;
        uint64_t rows;
        task_unpack_slice(&worker->task->in, worker->job.target.state, &slice);
        TRY(wire_status(&worker->task->in, err));
        TRY(merge_count_rows(&worker->job.target.reader, &slice, &rows, err));
        buf_put_varint(&worker->task->result, rows);
    }
    return PARKA_OK;
}
