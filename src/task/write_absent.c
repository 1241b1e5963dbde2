/* Looks, as tasks, for absent keys that cross partitions (write/tag/absent.h). A unit looks for one range of the keys'
 * hashes in some of the file slices. It has all keys of that range, so it also finds any that repeat.
 *
 * If the keys make one range, the units divide the slices. Otherwise each range is one unit, which is sent its share of
 * the stored keys (task/key_exchange.h). Either way each slice is read once. */
#include "task/key_exchange.h"
#include "task/write.h"
#include "util/vec.h"

#define KEY_WEIGHT 8 /* A hashed key takes about this many times its bytes in a scratch file. */

typedef struct {
    uint32_t shard, shards;
    size_t first_slice, num_slices;
    uint64_t bytes;
} absent_unit;

typedef struct {
    const absent_search *search;
    const key_exchange *exchange; /* NULL if the units probe the slices. */
    VEC(absent_unit) units;
    bool found;
} absent_tasks;

/* ---- The driver ---- */

static uint64_t weigh_unit(void *context, size_t index) { return ((absent_tasks *)context)->units.at[index].bytes; }

static void pack_unit(void *context, size_t index, buf *out) {
    const absent_tasks *tasks = context;
    const absent_search *search = tasks->search;
    const absent_unit *unit = tasks->units.at + index;
    key_exchange_pack(tasks->exchange, unit->shard, out);
    buf_put_varint(out, unit->num_slices);
    for (size_t i = 0; i < unit->num_slices; i++) {
        const view_slice *slice = &search->slices[unit->first_slice + i];
        task_pack_slice(search->reader->state, tasks->exchange ? &(view_slice){.group = slice->group} : slice, out);
    }

    buf_put_varint(out, search->num_sets);
    for (const absent_set *set = search->sets; set < search->sets + search->num_sets; set++) {
        wire_put_text(out, set->partition);
        shuffle_pack_shard(set->keys, unit->shard, unit->shards, out);
    }
}

static parka_status take_unit(void *context, size_t index, wire_reader *r, parka_error *err) {
    (void)index;
    ((absent_tasks *)context)->found |= wire_number(r) != 0;
    return wire_status(r, err);
}

/* A unit loads its keys, so it probes at least as many bytes, and beyond that a worker's share of the slices. */
static void divide_slices(absent_tasks *tasks, uint64_t key_bytes) {
    const absent_search *search = tasks->search;
    const parka_executor *executor = search->plan->staged->options.executor;
    uint64_t probed_bytes = 0;
    for (size_t i = 0; i < search->num_slices; i++)
        probed_bytes += view_slice_bytes(&search->slices[i]) / DIST_KEY_SHARE;

    uint64_t share = MAX(MIN(probed_bytes / MAX(executor->workers, 1), driver_task_bytes(executor)), key_bytes);
    size_t next = 0;
    do {
        absent_unit unit = {.shards = 1, .first_slice = next};
        for (; next < search->num_slices && unit.bytes <= share; next++, unit.num_slices++)
            unit.bytes += view_slice_bytes(&search->slices[next]) / DIST_KEY_SHARE;
        unit.bytes += key_bytes;
        VEC_PUSH(&tasks->units, unit);
    } while (next < search->num_slices);
}

static parka_status divide_keys(write_job *job, absent_tasks *tasks, key_exchange *exchange, parka_error *err) {
    TRY(key_exchange_run(job, exchange, 1, err));
    tasks->exchange = exchange;

    uint64_t bytes = exchange->wanted->bytes * KEY_WEIGHT + exchange->stored.bytes;
    absent_unit unit = {
        .shards = exchange->shards, .num_slices = exchange->num_slices, .bytes = bytes / exchange->shards};
    for (; unit.shard < unit.shards; unit.shard++) VEC_PUSH(&tasks->units, unit);
    return PARKA_OK;
}

/* A driver of tasks has only the places of the keys. They are few beside the rows, so it fetches them. */
static parka_status find_on_driver(absent_search search, bool *out, parka_error *err) {
    const staged_input *staged = search.plan->staged;
    bool is_input = staged->names_no_partition && staged->scope == KEY_SCOPE_PARTITION;
    spool keys = {.area = &staged->target->spill, .schema = is_input ? &staged->row : &staged->key_row};
    parka_status rc = PARKA_OK;
    for (size_t i = 0; !rc && i < search.num_sets; i++) rc = shuffle_load(staged, search.sets[i].keys, &keys, 1, err);
    search.sets = &(absent_set){"", &keys};
    search.num_sets = 1;
    if (!rc) rc = absent_find(&search, out, err);
    spool_clear(&keys);
    return rc;
}

static parka_status find_crossing(write_job *job, const absent_search *search, bool *out_found, parka_error *err) {
    absent_tasks tasks = {search, .units.mem = job->target.env->mem};
    spool all_keys = {.area = &job->target.spill};
    parka_status rc = PARKA_OK;
    for (size_t i = 0; !rc && i < search->num_sets; i++)
        rc = shuffle_note_shard(search->sets[i].keys, 0, 1, &all_keys, err);

    uint64_t key_bytes = all_keys.bytes * KEY_WEIGHT;
    key_exchange exchange = {.wanted = &all_keys,
                             .has_only_keys = true,
                             .shards = dist_shards(key_bytes, driver_task_bytes(job->staged.options.executor)),
                             .state = search->reader->state,
                             .num_slices = search->num_slices,
                             .slices = search->slices};
    if (!rc && exchange.shards > 1) rc = divide_keys(job, &tasks, &exchange, err);
    else divide_slices(&tasks, key_bytes);

    work_units units = {tasks.units.count, &tasks, weigh_unit, pack_unit};
    if (!rc) rc = VEC_STATUS(&tasks.units, err);
    if (!rc) rc = driver_run(job->driver, WORK_CROSS, &units, take_unit, err);
    *out_found = tasks.found;

    VEC_CLEAR(&tasks.units);
    spool_clear(&exchange.stored);
    spool_clear(&all_keys);
    return rc;
}

parka_status dist_absent_find(void *context, const absent_search *search, bool *out_found, parka_error *err) {
    return search->crossing ? find_crossing(context, search, out_found, err) : find_on_driver(*search, out_found, err);
}

/* ---- The worker ---- */

static parka_status load_set(task_worker *worker, spool *keys, absent_set *out, parka_error *err) {
    *keys = (spool){.area = &worker->job.target.spill, .schema = &worker->job.staged.key_row};
    *out = (absent_set){wire_text(&worker->task->in), keys};
    return shuffle_fetch(&worker->job.staged, &worker->task->in, keys, 1, err);
}

static parka_status search_unit(task_worker *worker, spool *stored_keys, parka_error *err) {
    wire_reader *r = &worker->task->in;
    absent_search search = {&worker->job.plan, &worker->job.target.reader, .crossing = true};
    view_slice *slices;
    absent_set *sets;
    TRY(key_exchange_load(worker, stored_keys, &search.stored_keys, err));
    WIRE_ITEMS(r, slices, search.num_slices);
    for (size_t i = 0; i < search.num_slices; i++) task_unpack_slice(r, worker->job.target.state, &slices[i]);
    WIRE_ITEMS(r, sets, search.num_sets);
    TRY(wire_status(r, err));
    search.slices = slices;
    search.sets = sets;

    spool *keys;
    bool found = false;
    parka_status rc = PARKA_OK;
    TRY(MEM_NEW(worker->job.target.env->mem, keys, search.num_sets + 1, err));
    for (size_t i = 0; !rc && i < search.num_sets; i++) rc = load_set(worker, &keys[i], &sets[i], err);
    if (!rc) rc = absent_find(&search, &found, err);
    buf_put_varint(&worker->task->result, found);
    for (size_t i = 0; i < search.num_sets; i++) spool_clear(&keys[i]);
    mem_free(keys);
    return rc;
}

parka_status dist_absent_task(task_worker *worker, parka_error *err) {
    parka_status rc = PARKA_OK;
    for (size_t i = 0; !rc && i < worker->task->num_units; i++) {
        spool stored_keys = {0};
        rc = search_unit(worker, &stored_keys, err);
        spool_clear(&stored_keys);
    }
    return rc;
}
