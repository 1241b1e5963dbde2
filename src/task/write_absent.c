/* Looks, as tasks, for absent keys that cross partitions (write/tag/absent.h). A unit looks for one range of the keys'
 * hashes in some of the file slices. It has all keys of that range, so it also finds any that repeat. */
#include "task/write.h"
#include "util/vec.h"

#define KEY_SHARE 16 /* A probe reads about a file's bytes over this. */
#define KEY_WEIGHT 8 /* A hashed key takes about this many times its bytes in a scratch file. */

typedef struct {
    uint32_t shard, shards;
    size_t first_slice, num_slices;
    uint64_t bytes;
} absent_unit;

typedef struct {
    const absent_search *search;
    VEC(absent_unit) units;
    bool found;
} absent_tasks;

/* ---- The driver ---- */

static uint64_t weigh_unit(void *context, size_t index) { return ((absent_tasks *)context)->units.at[index].bytes; }

static void pack_unit(void *context, size_t index, buf *out) {
    const absent_tasks *tasks = context;
    const absent_search *search = tasks->search;
    const absent_unit *unit = tasks->units.at + index;
    buf_put_varint(out, unit->num_slices);
    for (size_t i = 0; i < unit->num_slices; i++)
        task_pack_slice(search->reader->state, &search->slices[unit->first_slice + i], out);

    buf_put_varint(out, search->num_sets);
    for (const absent_set *set = search->sets; set < search->sets + search->num_sets; set++) {
        spool keys = {.area = &search->plan->target->spill};
        out->failed |= shuffle_note_shard(set->keys, unit->shard, unit->shards, &keys, NULL) != PARKA_OK;
        wire_put_text(out, set->partition);
        shuffle_pack(shuffle_of(&keys), shuffle_count(&keys), out);
        spool_clear(&keys);
    }
}

static parka_status take_unit(void *context, size_t index, wire_reader *r, parka_error *err) {
    (void)index;
    ((absent_tasks *)context)->found |= wire_number(r) != 0;
    return wire_status(r, err);
}

/* A unit loads its keys, so it probes at least as many bytes, and beyond that a worker's share of the slices. */
static void list_units(absent_tasks *tasks) {
    const absent_search *search = tasks->search;
    const parka_executor *executor = search->plan->staged->options.executor;
    uint64_t key_bytes = 0, probed_bytes = 0;
    for (size_t i = 0; i < search->num_sets; i++) key_bytes += search->sets[i].keys->bytes * KEY_WEIGHT;
    for (size_t i = 0; i < search->num_slices; i++) probed_bytes += view_slice_bytes(&search->slices[i]) / KEY_SHARE;

    uint32_t shards = dist_shards(key_bytes, driver_task_bytes(executor));
    uint64_t share = MIN(probed_bytes * shards / MAX(executor->workers, 1), driver_task_bytes(executor));
    share = MAX(share, key_bytes / shards);
    size_t next = 0;
    do {
        absent_unit unit = {.shards = shards, .first_slice = next};
        for (; next < search->num_slices && unit.bytes <= share; next++, unit.num_slices++)
            unit.bytes += view_slice_bytes(&search->slices[next]) / KEY_SHARE;
        unit.bytes += key_bytes / shards;
        for (; unit.shard < shards; unit.shard++) VEC_PUSH(&tasks->units, unit);
    } while (next < search->num_slices);
}

/* A driver of tasks has only the places of the keys. They are few beside the rows, so it fetches them. */
static parka_status find_on_driver(absent_search search, bool *out, parka_error *err) {
    const staged_input *staged = search.plan->staged;
    spool keys = {.area = &staged->target->spill, .schema = &staged->key_row};
    parka_status rc = PARKA_OK;
    for (size_t i = 0; !rc && i < search.num_sets; i++) rc = shuffle_load(staged, search.sets[i].keys, &keys, 1, err);
    search.sets = &(absent_set){"", &keys};
    search.num_sets = 1;
    if (!rc) rc = absent_find(&search, out, err);
    spool_clear(&keys);
    return rc;
}

static parka_status find_crossing(task_driver *driver, const absent_search *search, bool *out_found, parka_error *err) {
    absent_tasks tasks = {search, {.mem = search->plan->target->env->mem}, false};
    list_units(&tasks);
    work_units units = {tasks.units.count, &tasks, weigh_unit, pack_unit};
    parka_status rc = VEC_STATUS(&tasks.units, err);
    if (!rc) rc = driver_run(driver, WORK_CROSS, &units, take_unit, err);
    VEC_CLEAR(&tasks.units);
    *out_found = tasks.found;
    return rc;
}

parka_status dist_absent_find(void *context, const absent_search *search, bool *out_found, parka_error *err) {
    task_driver *driver = ((write_job *)context)->driver;
    return search->crossing ? find_crossing(driver, search, out_found, err) : find_on_driver(*search, out_found, err);
}

/* ---- The worker ---- */

static parka_status load_set(task_worker *worker, spool *keys, absent_set *out, parka_error *err) {
    spool remote = {.area = &worker->job.target.spill};
    *keys = (spool){.area = &worker->job.target.spill, .schema = &worker->job.staged.key_row};
    *out = (absent_set){wire_text(&worker->task->in), keys};
    parka_status rc = shuffle_note(&worker->task->in, NULL, &remote, err);
    if (!rc) rc = shuffle_load(&worker->job.staged, &remote, keys, 1, err);
    spool_clear(&remote);
    return rc;
}

static parka_status search_unit(task_worker *worker, parka_error *err) {
    wire_reader *r = &worker->task->in;
    absent_search search = {&worker->job.plan, &worker->job.target.reader, .crossing = true};
    view_slice *slices;
    absent_set *sets;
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
    for (size_t i = 0; i < worker->task->num_units; i++) TRY(search_unit(worker, err));
    return PARKA_OK;
}
