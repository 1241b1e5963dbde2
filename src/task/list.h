/* A list of tasks: work that other processes do. The process that makes the list is the driver, and one that runs a
 * task is a worker. A task has one or more units of one kind, such as a file slice to read or a file group to write.
 * Tasks and results are plain bytes, so any pool can carry and repeat them:
 *
 *   task:   version | kind | table's URI | handle's options | table state | what its kind needs | units
 *   result: the list's stamp | the task's number | what its kind gives
 *
 * Both end in a checksum (wire_seal). Storage options may hold secrets, so no task has them. */
#pragma once

#include "task/table_state.h"
#include "util/vec.h"

typedef enum {
    WORK_READ,
    WORK_STAGE,
    WORK_TAG,
    WORK_COUNT,
    WORK_WRITE,
    WORK_COMPACT,
    WORK_COMPACT_LOGS,
    WORK_CLUSTER,
    WORK_CROSS,
    WORK_SUMMARIZE,
    WORK_SCATTER,
    WORK_KINDS,
} work_kind;

static inline bool work_is_service(work_kind kind) {
    return kind == WORK_COMPACT || kind == WORK_COMPACT_LOGS || kind == WORK_CLUSTER;
}

typedef struct {
    parka_task task;
    size_t first_unit, num_units;
    span result; /* What its kind gives. `at` is NULL until it is reported. */
} listed_task;

struct parka_tasks {
    arena a;
    buf head;       /* What all the tasks start with. */
    uint64_t stamp; /* A random number, by which a result of another list is refused. */
    VEC(listed_task) tasks;
    pthread_mutex_t lock; /* Guards the results. */
};

/* The caller goes on to add to `head` what the kind needs, and frees `*out`, which starts NULL, even after
 * a failure. */
parka_status tasks_new(const parka_table *table, work_kind kind, const tbl_state *state, const tbl_schema *schema,
                       tl_as_of as_of, parka_tasks **out, parka_error *err);

typedef struct {
    size_t count;
    void *context;
    uint64_t (*weigh)(void *context, size_t unit); /* About the bytes that it reads. */
    void (*pack)(void *context, size_t unit, buf *out);
} work_units;

/* Assigns the units, in order, to about `wanted` tasks of like weight, or to more if those would
 * exceed `most_bytes`. */
parka_status tasks_assign_units(parka_tasks *tasks, const work_units *units, size_t wanted, uint64_t most_bytes,
                                parka_error *err);

static inline listed_task *tasks_listed(const parka_tasks *tasks, size_t index) { return &tasks->tasks.at[index]; }

/* A task that has reached its worker. Whatever is read from it lives as long as the state. */
typedef struct {
    parka_table *table;
    tbl_state *state;
    work_kind kind;
    wire_reader in; /* Positioned at what the task's kind needs. */
    size_t number, num_units;
    buf result;
} opened_task;

/* Touches no file. The caller closes `out` even after a failure. */
parka_status task_unpack(span bytes, const parka_open_options *options, opened_task *out, parka_error *err);
/* Reads on to the first unit, and begins the result. */
void task_reach_units(opened_task *task);
void opened_task_close(opened_task *task);
