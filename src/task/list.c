#include "task/list.h"

#include <assert.h>

#include "table/config/options.h"

#define TASK_VERSION "parka " PARKA_VERSION " task 1"
#define UNIT_BYTES ((uint64_t)64 << 10) /* What a unit weighs for the files that it has to open. */

parka_status tasks_new(const parka_table *table, work_kind kind, const tbl_state *state, const tbl_schema *schema,
                       tl_as_of as_of, parka_tasks **out, parka_error *err) {
    const tbl_env *env = &table->env;
    TRY(MEM_NEW(env->mem, *out, 1, err));
    **out = (parka_tasks){
        .a.mem = env->mem, .head.mem = env->mem, .stamp = env->clock->random(env->clock), .tasks.mem = env->mem};
    pthread_mutex_init(&(*out)->lock, NULL);

    buf *head = &(*out)->head;
    wire_put_text(head, TASK_VERSION);
    buf_put_varint(head, kind);
    wire_put_text(head, env->store->uri);
    for (size_t i = 0; i < table->options.count; i++) {
        wire_put_text(head, table->options.at[i].key);
        wire_put_text(head, table->options.at[i].value);
    }
    wire_put_text(head, NULL);
    return task_table_state_pack(state, schema, as_of, head, err);
}

static parka_status add_task(parka_tasks *tasks, const work_units *units, listed_task listed, parka_error *err) {
    buf bytes = {.mem = tasks->a.mem};
    buf_put_span(&bytes, buf_span(&tasks->head));
    buf_put_varint(&bytes, tasks->stamp);
    buf_put_varint(&bytes, parka_tasks_count(tasks));
    buf_put_varint(&bytes, listed.num_units);
    for (size_t i = 0; i < listed.num_units; i++) units->pack(units->context, listed.first_unit + i, &bytes);
    wire_seal(&bytes);
    listed.task.size = bytes.size;
    listed.task.data = arena_adopt(&tasks->a, &bytes);
    VEC_PUSH(&tasks->tasks, listed);
    return listed.task.data ? VEC_STATUS(&tasks->tasks, err) : err_memory(err);
}

parka_status tasks_assign_units(parka_tasks *tasks, const work_units *units, size_t wanted, uint64_t most_bytes,
                                parka_error *err) {
    assert(wanted > 0);
    uint64_t left = 0;
    TRY(buf_status(&tasks->head, err));
    for (size_t i = 0; i < units->count; i++) left += units->weigh(units->context, i) + UNIT_BYTES;

    for (size_t next = 0; next < units->count; wanted -= wanted > 1) {
        listed_task listed = {.task.part = -1, .first_unit = next};
        uint64_t share = MIN(left / wanted, most_bytes), taken = 0;
        for (; next < units->count; next++, listed.num_units++) {
            uint64_t bytes = units->weigh(units->context, next);
            if (taken && taken + (bytes + UNIT_BYTES) / 2 > share) break;
            listed.task.input_bytes += bytes;
            taken += bytes + UNIT_BYTES;
        }
        left -= taken;
        TRY(add_task(tasks, units, listed, err));
    }
    return PARKA_OK;
}

size_t parka_tasks_count(const parka_tasks *tasks) { return tasks ? tasks->tasks.count : 0; }

const parka_task *parka_tasks_at(const parka_tasks *tasks, size_t index) {
    return index < parka_tasks_count(tasks) ? &tasks_listed(tasks, index)->task : NULL;
}

parka_status parka_tasks_report(parka_tasks *tasks, const void *result, size_t size, parka_error *err) {
    wire_reader r = {.in = {result, size}};
    if (!tasks || !result || !wire_unseal(&r.in)) return err_set(err, PARKA_BAD_INPUT, "a task's result is damaged");
    bool ours = wire_number(&r) == tasks->stamp;
    size_t number = wire_number_below(&r, parka_tasks_count(tasks));
    if (!ours || r.status) return err_set(err, PARKA_BAD_INPUT, "the result is of none of these tasks");

    /* A task may have run twice. The first result counts. */
    span *kept = &tasks_listed(tasks, number)->result;
    pthread_mutex_lock(&tasks->lock);
    uint8_t *copy = kept->at ? NULL : arena_alloc(&tasks->a, r.in.size + 1, 1);
    if (copy) *kept = (span){memcpy(copy, r.in.at, r.in.size), r.in.size};
    bool reported = kept->at;
    pthread_mutex_unlock(&tasks->lock);
    return reported ? PARKA_OK : err_memory(err);
}

void parka_tasks_free(parka_tasks *tasks) {
    if (!tasks) return;
    pthread_mutex_destroy(&tasks->lock);
    buf_clear(&tasks->head);
    VEC_CLEAR(&tasks->tasks);
    arena_clear(&tasks->a);
    mem_free(tasks);
}

/* The worker's own options, such as its folder for spills, come before the driver's. */
static parka_status take_options(opened_task *task, parka_error *err) {
    properties *options = &task->table->options;
    for (const char *key; (key = wire_text_or_null(&task->in));) {
        const char *value = wire_text(&task->in);
        if (!props_get(options, key)) props_set(options, key, value);
    }
    task->table->env.spill_folder = props_get(options, SPILL_FOLDER);
    return props_status(options, err);
}

parka_status task_unpack(span bytes, const parka_open_options *options, opened_task *out, parka_error *err) {
    wire_reader *r = &out->in;
    *out = (opened_task){.in.in = bytes};
    if (!wire_unseal(&r->in)) return err_set(err, PARKA_BAD_INPUT, "the bytes are no task, or a damaged one");
    const char *version = wire_text(r);
    if (strcmp(version, TASK_VERSION) != 0) {
        return err_set(err, PARKA_UNSUPPORTED,
                       "the driver sent a '%s', and this worker runs a '" TASK_VERSION
                       "': install one version of parka on both",
                       version);
    }

    out->kind = (work_kind)wire_number_below(r, WORK_KINDS);
    const char *uri = wire_text(r);
    TRY(wire_status(r, err));
    TRY(tbl_handle_new(uri, options, &out->table, err));

    /* What is read from here on points into the bytes, so the state gets a copy of them. */
    mem_pool *mem = out->result.mem = out->table->env.mem;
    TRY(MEM_NEW(mem, out->state, 1, err));
    *out->state = (tbl_state){.references = 1, .env = &out->table->env, .a.mem = mem};
    r->a = &out->state->a;
    uint8_t *copy = wire_alloc(r, r->in.size, 1);
    if (!copy) return err_memory(err);
    r->in.at = memcpy(copy, r->in.at, r->in.size);
    TRY(take_options(out, err));
    return task_table_state_unpack(r, out->state, err);
}

void task_reach_units(opened_task *task) {
    buf_put_varint(&task->result, wire_number(&task->in));
    task->number = wire_number(&task->in);
    buf_put_varint(&task->result, task->number);
    task->num_units = wire_number_below(&task->in, task->in.in.size);
}

void opened_task_close(opened_task *task) {
    buf_clear(&task->result);
    tbl_state_release(task->state);
    tbl_handle_release(task->table);
}
