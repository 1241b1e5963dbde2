#include "health/verify.h"
#include "index/tombstone_set.h"

static parka_status pass_over(void *context, const tombstone *entry, size_t wanted, parka_error *err) {
    (void)context;
    (void)entry;
    (void)wanted;
    (void)err;
    return PARKA_OK;
}

static parka_status read_files(const tbl_env *env, tombstone_list *list, parka_error *err) {
    tombstone_set set;
    tombstone_marks marks;
    TRY(tombstone_marks_load(env, &marks, err));
    tombstone_list_expire(list, marks.expiry);

    parka_status rc = tombstone_set_open(env, list, &set, err);
    if (!rc) rc = tombstone_set_scan(&set, list->count, 0, UINT64_MAX, pass_over, NULL, err);
    tombstone_set_close(&set);
    return rc;
}

parka_status verify_tombstones(verify_job *job, parka_table *table, parka_error *err) {
    tombstone_list list;
    parka_error problem;
    parka_status rc = tombstone_list_load(table, job->state, &job->a, &list, &problem);
    if (!rc && list.count) rc = read_files(job->state->env, &list, &problem);

    if (rc == PARKA_CORRUPT) return verify_add_finding(job, "unreadable", "", TOMBSTONE_FOLDER, problem.message, err);
    return rc && rc != PARKA_HISTORY_CLEANED ? err_set(err, rc, "%s", problem.message) : PARKA_OK;
}
