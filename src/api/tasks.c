/* parka_task_run: a worker's entry point for a task of a write or of a service. */
#include "api/arguments.h"
#include "column/arrow/arrow.h"
#include "service/rewrite/steps.h"
#include "task/key_exchange.h"
#include "task/service.h"
#include "task/write.h"

static worker_fn *const workers[WORK_KINDS] = {
    [WORK_STAGE] = dist_stage_task,     [WORK_TAG] = dist_tag_task,         [WORK_COUNT] = dist_count_task,
    [WORK_WRITE] = dist_write_task,     [WORK_COMPACT] = dist_service_task, [WORK_COMPACT_LOGS] = dist_service_task,
    [WORK_CLUSTER] = dist_service_task, [WORK_CROSS] = dist_absent_task,    [WORK_SUMMARIZE] = dist_summarize_task,
    [WORK_SCATTER] = dist_scatter_task,
};

const service_steps *api_service_steps(const parka_executor *executor) {
    return executor ? &dist_service_steps : &service_local_steps;
}

parka_status api_open_task(const void *task, size_t size, const parka_open_options *options, opened_task *out,
                           parka_error *err) {
    parka_open_options taken;
    API_REQUIRE(task, err);
    TRY(api_read_options(options, &taken, err));
    return task_unpack((span){task, size}, &taken, out, err);
}

static parka_status run(opened_task *task, struct ArrowArrayStream *stream, parka_error *err) {
    const tbl_env *env = &task->table->env;
    col_source *rows = NULL;
    if (!workers[task->kind]) return err_set(err, PARKA_BAD_INPUT, "the task is a scan's, so it is read and not run");
    if ((task->kind == WORK_STAGE) != (stream != NULL)) {
        return err_set(err, PARKA_BAD_INPUT, "the task %s",
                       stream ? "takes no rows" : "needs the rows of its part of the input");
    }
    if (stream) TRY(col_source_import(env->mem, stream, read_batch_bytes(env), &rows, err));
    parka_status rc = worker_run(task, rows, workers[task->kind], err);
    col_source_free(rows);
    return rc;
}

parka_status parka_task_run(const void *task, size_t size, const parka_open_options *options,
                            struct ArrowArrayStream *rows, void **out_result, size_t *out_size, parka_error *err) {
    opened_task opened = {0};
    parka_status rc = out_result && out_size ? api_open_task(task, size, options, &opened, err)
                                             : err_set(err, PARKA_BAD_INPUT, "there is no place for the result");
    if (!rc) rc = run(&opened, rows, err);
    if (out_result) *out_result = rc ? NULL : opened.result.data;
    if (!rc) {
        *out_size = opened.result.size;
        opened.result = (buf){0};
    }
    if (rows && rows->release) rows->release(rows);
    opened_task_close(&opened);
    return rc;
}

void parka_result_free(void *result) { mem_free(result); }
