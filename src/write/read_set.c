#include "write/read_set.h"

#include "commit/unseen.h"
#include "read/scan.h"

static parka_status check_partition(const read_plan *read, const unseen_commit *other, const char *partition,
                                    parka_error *err) {
    bool was_read;
    TRY(selection_allows_partition(read->shape.filter, &read->context, partition, &was_read, err));
    if (!was_read) return PARKA_OK;
    return err_set(err, PARKA_CONFLICT, "the commit %s changed the table after it was read", other->requested);
}

static parka_status check_commit(const read_plan *read, const unseen_commit *other, parka_error *err) {
    const tl_commit *commit = other->commit;
    if (commit->operation == OPERATION_ALTER_SCHEMA)
        return err_set(err, PARKA_CONFLICT, "the table's columns changed after it was read");
    if (tl_commit_is_blank(commit))
        return err_set(err, PARKA_CONFLICT, "the commit %s came after the table was read", other->requested);
    for (size_t i = 0; i < commit->num_stats; i++) TRY(check_partition(read, other, commit->stats[i].partition, err));
    for (size_t i = 0; i < commit->replaced.count; i++)
        TRY(check_partition(read, other, commit->replaced.at[i].partition, err));
    return PARKA_OK;
}

static parka_status check_columns(const read_plan *read, const tbl_state *now, parka_error *err) {
    arena a = {.mem = read->a.mem};
    tbl_schema schema;
    parka_status rc = schema_load(now, TL_NOW, &a, &schema, err);
    if (!rc && !col_same_type(&schema.user, &read->schema.user))
        rc = err_set(err, PARKA_CONFLICT, "the table's columns changed after it was read");
    arena_clear(&a);
    return rc;
}

parka_status read_set_check(const parka_scan *scan, const tbl_state *now, parka_error *err) {
    if (!scan) return PARKA_OK;
    const read_plan *read = &scan->plan;
    if (read->query.kind != PARKA_SNAPSHOT || read->query.end)
        return err_set(err, PARKA_BAD_INPUT, "unchanged_since must be a snapshot of the present");
    if (strcmp(read->state->env->store->uri, now->env->store->uri) != 0)
        return err_set(err, PARKA_BAD_INPUT, "unchanged_since is a scan of another table");

    unseen_commits unseen;
    parka_status rc = unseen_list(&read->state->timeline, now, &unseen, err);
    for (const unseen_commit *other = unseen.at; !rc && other < unseen.at + unseen.count; other++) {
        if (!other->commit->moves_rows_only) rc = check_commit(read, other, err);
    }
    unseen_clear(&unseen);
    return rc ? rc : check_columns(read, now, err);
}
