#include "task/key_exchange.h"

#include "task/key_summary.h"
#include "write/tag/stored_keys.h"

#define GROWTH_OF_STORED_KEYS 4 /* Unfiltered, a slice's keys may take about so many times its bytes as rows. */
#define LEAST_FILTER_BYTES ((uint64_t)1 << 20)
#define MOST_BLOCKS ((uint64_t)1 << 20) /* Each unit leaves a block for each shard, and the driver lists them all. */

typedef struct {
    const key_exchange *exchange;
    uint32_t shard;
    spool summary; /* Remote. */
} summary_unit;

typedef struct {
    key_exchange *exchange;
    size_t first_summary; /* The unit of its first shard, or SIZE_MAX if it has no summaries. */
    size_t first_slice, num_slices;
    uint64_t bytes;
} scatter_unit;

typedef struct {
    write_plan *plan;
    const parka_executor *executor;
    VEC(summary_unit) summaries;
    VEC(scatter_unit) scatters;
} exchange_units;

void key_exchange_pack_ends(const row_group_bounds *row_group_ends, buf *out) {
    buf_put_varint(out, row_group_ends->count);
    for (size_t i = 0; i < row_group_ends->count; i++) buf_put_varint(out, row_group_ends->at[i]);
}

parka_status key_exchange_unpack_ends(wire_reader *r, row_group_bounds *row_group_ends, parka_error *err) {
    for (uint64_t left = wire_number(r); left && !r->status; left--) {
        uint64_t end = wire_number(r);
        if (row_group_ends) VEC_PUSH(row_group_ends, end);
    }
    TRY(wire_status(r, err));
    return row_group_ends ? VEC_STATUS(row_group_ends, err) : PARKA_OK;
}

/* ---- The driver ---- */

void key_exchange_pack(const key_exchange *exchange, uint32_t shard, buf *out) {
    buf_put_varint(out, exchange != NULL);
    if (exchange) shuffle_pack_shard(&exchange->stored, shard, exchange->shards, out);
}

static uint64_t weigh_summary(void *context, size_t index) {
    const key_exchange *exchange = ((exchange_units *)context)->summaries.at[index].exchange;
    return exchange->wanted->bytes / exchange->shards;
}

/* A unit of the next round holds the filters of all shards. */
static void pack_summary(void *context, size_t index, buf *out) {
    const exchange_units *list = context;
    const summary_unit *unit = &list->summaries.at[index];
    const key_exchange *exchange = unit->exchange;
    buf_put_varint(out, MAX(driver_task_bytes(list->executor), LEAST_FILTER_BYTES) / exchange->shards);
    buf_put_varint(out, exchange->has_only_keys);
    shuffle_pack_shard(exchange->wanted, unit->shard, exchange->shards, out);
}

static parka_status take_summary(void *context, size_t index, wire_reader *r, parka_error *err) {
    exchange_units *list = context;
    return shuffle_note(r, &list->plan->a, &list->summaries.at[index].summary, err);
}

static uint64_t weigh_scatter(void *context, size_t index) {
    return ((exchange_units *)context)->scatters.at[index].bytes;
}

static void pack_scatter(void *context, size_t index, buf *out) {
    const exchange_units *list = context;
    const scatter_unit *unit = &list->scatters.at[index];
    const key_exchange *exchange = unit->exchange;
    buf_put_varint(out, exchange->shards);
    buf_put_varint(out, unit->first_summary != SIZE_MAX);
    for (size_t shard = 0; unit->first_summary != SIZE_MAX && shard < exchange->shards; shard++) {
        const spool *summary = &list->summaries.at[unit->first_summary + shard].summary;
        shuffle_pack(shuffle_of(summary), shuffle_count(summary), out);
    }

    buf_put_varint(out, unit->first_slice);
    buf_put_varint(out, unit->num_slices);
    for (size_t i = 0; i < unit->num_slices; i++)
        task_pack_slice(exchange->state, &exchange->slices[unit->first_slice + i], out);
}

static parka_status take_scatter(void *context, size_t index, wire_reader *r, parka_error *err) {
    exchange_units *list = context;
    const scatter_unit *unit = &list->scatters.at[index];
    write_file_group **file_groups = unit->exchange->file_groups;
    for (size_t i = unit->first_slice; i < unit->first_slice + unit->num_slices; i++)
        TRY(key_exchange_unpack_ends(r, file_groups ? &file_groups[i]->row_group_ends : NULL, err));
    return shuffle_note(r, &list->plan->a, &unit->exchange->stored, err);
}

static uint64_t count_stored_bytes(const key_exchange *exchange) {
    uint64_t bytes = 0;
    for (size_t i = 0; i < exchange->num_slices; i++) bytes += view_slice_bytes(&exchange->slices[i]);
    return bytes;
}

/* Gives the unit of the first shard. Exchanges for the same keys follow each other, and share their summaries. */
static size_t list_summaries(exchange_units *list, const key_exchange *exchange) {
    const key_exchange *last = list->summaries.count ? VEC_LAST(&list->summaries).exchange : NULL;
    if (last && last->wanted == exchange->wanted && last->shards == exchange->shards)
        return list->summaries.count - exchange->shards;
    if (count_stored_bytes(exchange) * GROWTH_OF_STORED_KEYS <= exchange->wanted->bytes) return SIZE_MAX;

    size_t first = list->summaries.count;
    for (uint32_t shard = 0; shard < exchange->shards; shard++)
        VEC_PUSH(&list->summaries, (summary_unit){exchange, shard, {.area = &list->plan->target->spill}});
    return first;
}

/* Each unit loads the filters, so there is only about one for each worker, unless that would be too much for a task. */
static void list_units(exchange_units *list, key_exchange *exchange, uint64_t worker_bytes) {
    scatter_unit like = {exchange, .first_summary = list_summaries(list, exchange)};
    uint64_t least_bytes = count_stored_bytes(exchange) / DIST_KEY_SHARE / (MOST_BLOCKS / exchange->shards);
    uint64_t share = MAX(MIN(worker_bytes, driver_task_bytes(list->executor)), least_bytes);

    while (like.first_slice < exchange->num_slices) {
        scatter_unit unit = like;
        for (; like.first_slice < exchange->num_slices; like.first_slice++, unit.num_slices++) {
            uint64_t bytes = view_slice_bytes(&exchange->slices[like.first_slice]) / DIST_KEY_SHARE;
            if (unit.num_slices && unit.bytes + bytes / 2 > share) break;
            unit.bytes += bytes;
        }
        VEC_PUSH(&list->scatters, unit);
    }
}

parka_status key_exchange_run(write_job *job, key_exchange *exchanges, size_t count, parka_error *err) {
    mem_pool *mem = job->target.env->mem;
    exchange_units list = {&job->plan, job->staged.options.executor, {.mem = mem}, {.mem = mem}};
    uint64_t key_bytes = 0;
    for (size_t i = 0; i < count; i++) {
        exchanges[i].stored = (spool){.area = &job->target.spill};
        key_bytes += count_stored_bytes(&exchanges[i]) / DIST_KEY_SHARE;
    }
    for (size_t i = 0; i < count && !list.summaries.failed; i++)
        list_units(&list, &exchanges[i], key_bytes / MAX(list.executor->workers, 1));

    work_units summaries = {list.summaries.count, &list, weigh_summary, pack_summary};
    work_units scatters = {list.scatters.count, &list, weigh_scatter, pack_scatter};
    parka_status rc = list.summaries.failed || list.scatters.failed ? err_memory(err) : PARKA_OK;
    if (!rc) rc = driver_run(job->driver, WORK_SUMMARIZE, &summaries, take_summary, err);
    if (!rc) rc = driver_run(job->driver, WORK_SCATTER, &scatters, take_scatter, err);

    for (size_t i = 0; i < list.summaries.count; i++) spool_clear(&list.summaries.at[i].summary);
    VEC_CLEAR(&list.summaries);
    VEC_CLEAR(&list.scatters);
    return rc;
}

/* ---- The worker ---- */

parka_status key_exchange_load(task_worker *worker, spool *into, const spool **out, parka_error *err) {
    write_target *target = &worker->job.target;
    *out = wire_number(&worker->task->in) ? into : NULL;
    if (!*out) return PARKA_OK;
    into->area = &target->spill;
    TRY(stored_keys_layout(&target->keys, &target->a, &into->schema, err));
    return shuffle_fetch(&worker->job.staged, &worker->task->in, into, 1, err);
}

static parka_status summarize_shard(task_worker *worker, parka_error *err) {
    const staged_input *staged = &worker->job.staged;
    wire_reader *r = &worker->task->in;
    uint64_t most_bytes = wire_number(r);
    spool rows = {.area = &staged->target->spill, .schema = wire_number(r) ? &staged->key_row : &staged->row};
    spool summary[SUMMARY_SPOOLS];
    key_summary_open(staged, summary);

    parka_status rc = shuffle_fetch(staged, r, &rows, 1, err);
    if (!rc) rc = key_summary_make(staged, &rows, most_bytes, summary, err);
    if (!rc) rc = shuffle_write(&worker->shuffle_blocks, summary, SUMMARY_SPOOLS, &worker->task->result, err);
    for (size_t i = 0; i < SUMMARY_SPOOLS; i++) spool_clear(&summary[i]);
    spool_clear(&rows);
    return rc;
}

parka_status dist_summarize_task(task_worker *worker, parka_error *err) {
    for (size_t i = 0; i < worker->task->num_units; i++) TRY(summarize_shard(worker, err));
    return PARKA_OK;
}

typedef struct {
    key_summaries summaries; /* Empty if every key is wanted. */
    uint32_t num_shards;
    spool *shards, **targets; /* The second points at the first. */
} key_scatterer;

static void mark_wanted(void *context, const col_array *keys, uint8_t *marks) {
    const key_scatterer *self = context;
    if (self->summaries.ends.count) key_summaries_mark(&self->summaries, keys, marks);
    else memset(marks, 1, keys->length);
}

static parka_status scatter_rows(void *context, const col_array *rows, parka_error *err) {
    const key_scatterer *self = context;
    return key_split_scatter(shuffle_key_split(self->num_shards), rows, &rows->children[STORED_KEY], self->targets,
                             err);
}

static parka_status load_summary(task_worker *worker, key_summaries *summaries, parka_error *err) {
    spool summary[SUMMARY_SPOOLS];
    key_summary_open(&worker->job.staged, summary);
    parka_status rc = shuffle_fetch(&worker->job.staged, &worker->task->in, summary, SUMMARY_SPOOLS, err);
    if (!rc) rc = key_summaries_add(summaries, summary, err);
    for (size_t i = 0; i < SUMMARY_SPOOLS; i++) spool_clear(&summary[i]);
    return rc;
}

static parka_status scatter_slice(task_worker *worker, uint32_t number, const stored_keys_sink *sink,
                                  parka_error *err) {
    write_target *target = &worker->job.target;
    row_group_bounds row_group_ends = {.mem = target->env->mem};
    view_slice slice;
    task_unpack_slice(&worker->task->in, target->state, &slice);
    TRY(wire_status(&worker->task->in, err));

    parka_status rc = stored_keys_read(&target->reader, &slice, number, sink, &row_group_ends, err);
    key_exchange_pack_ends(&row_group_ends, &worker->task->result);
    VEC_CLEAR(&row_group_ends);
    return rc;
}

static parka_status scatter_slices(task_worker *worker, key_scatterer *self, parka_error *err) {
    write_target *target = &worker->job.target;
    wire_reader *r = &worker->task->in;
    stored_keys_sink sink = {.mark = mark_wanted, .take = scatter_rows, .context = self};
    TRY(stored_keys_layout(&target->keys, &target->a, &sink.layout, err));
    for (uint32_t i = 0; i < self->num_shards; i++) {
        self->shards[i] = (spool){.area = &target->spill, .schema = sink.layout};
        self->targets[i] = &self->shards[i];
    }

    for (uint32_t left = wire_number(r) ? self->num_shards : 0; left; left--)
        TRY(load_summary(worker, &self->summaries, err));
    if (self->summaries.bounds.length) sink.bounds = &self->summaries.bounds;

    uint32_t number = (uint32_t)wire_number_below(r, UINT32_MAX);
    for (uint64_t left = wire_number(r); left; left--) TRY(scatter_slice(worker, number++, &sink, err));
    return shuffle_write_scattered(&worker->shuffle_blocks, self->shards, self->num_shards, &worker->task->result, err);
}

static parka_status scatter_unit_keys(task_worker *worker, parka_error *err) {
    mem_pool *mem = worker->job.target.env->mem;
    wire_reader *r = &worker->task->in;
    key_scatterer self = {{.words.mem = mem, .ends.mem = mem},
                          .num_shards = (uint32_t)wire_number_below(r, SHUFFLE_MOST_SHARDS + 1)};
    wire_require(r, self.num_shards > 0);
    TRY(wire_status(r, err));
    TRY(MEM_NEW(mem, self.shards, self.num_shards, err));

    self.targets = mem_zalloc(mem, self.num_shards, sizeof(spool *));
    parka_status rc = self.targets ? scatter_slices(worker, &self, err) : err_memory(err);
    for (uint32_t i = 0; i < self.num_shards; i++) spool_clear(&self.shards[i]);
    mem_free((void *)self.targets);
    mem_free(self.shards);
    key_summaries_clear(&self.summaries);
    return rc;
}

parka_status dist_scatter_task(task_worker *worker, parka_error *err) {
    for (size_t i = 0; i < worker->task->num_units; i++) TRY(scatter_unit_keys(worker, err));
    return PARKA_OK;
}
