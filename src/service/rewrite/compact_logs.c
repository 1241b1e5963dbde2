/* Log compaction folds a slice's logs into one, the compacted log, which keeps each row's commit time and each
 * delete's ordering value. The logs that it stands for stay, for the queries that need to know which commit did
 * what. */
#include "datafile/log_writer.h"
#include "format/log/delete.h"
#include "read/slice/merge.h"
#include "service/rewrite/compact.h"
#include "service/rewrite/fold_partial.h"
#include "table/timeline/pending_services.h"

/* Folding rewrites the rows of every log, and until then each commit has to open every log. The sum of the two costs
 * is least if we wait for a number of logs that grows with the square root of their bytes. */
#define LEAST_LOGS 32
#define BYTES_PER_SQUARED_LOG ((uint64_t)2 << 10)

typedef struct {
    write_target *target;
    tbl_view view;
    slice_list slices;
} log_compaction;

typedef struct {
    slice_merge merge;
    log_writer log;
    col_set columns;
    uint8_t *kept;                  /* For each log row, whether it won its key. */
    col_array rows, keys, ordering; /* For the new log: its rows, and the keys and ordering values of its deletes. */
} log_fold;

static bool is_due(const service_run *run, const view_slice *slice) {
    size_t count = slice->compacted_log != NULL;
    uint64_t bytes = slice->compacted_log ? slice->compacted_log->size : 0;
    for (size_t i = 0; i < slice->num_logs; i++) {
        if (slice->compacted_log && strcmp(slice->logs[i]->completed, slice->compacted_log->instant) < 0) continue;
        count++;
        bytes += slice->logs[i]->size;
    }
    return run->only_due ? count >= LEAST_LOGS && count * count * BYTES_PER_SQUARED_LOG >= bytes : count > 1;
}

static parka_status flush_rows(log_fold *fold, size_t least_bytes, parka_error *err) {
    if (!fold->rows.length || col_size_bytes(&fold->rows) < least_bytes) return PARKA_OK;
    TRY(log_writer_add_rows(&fold->log, &fold->rows, NULL, err));
    col_reset(&fold->rows);
    return PARKA_OK;
}

static parka_status take_rows(log_fold *fold, const slice_block *block, parka_error *err) {
    const write_target *target = fold->log.target;
    const uint8_t *keep = fold->kept + block->first;
    col_array rows;
    parka_status rc =
        col_init_sparse(target->env->mem, &target->schema.full, col_count_marked(keep, block->count), &rows, err);
    if (!rc && rows.length)
        rc = data_file_read(&block->rows, &(row_range){.count = block->count}, &fold->columns, keep, &rows, err);
    if (!rc && rows.length) rc = col_append_range(&fold->rows, &rows, 0, rows.length, err);
    col_clear(&rows);
    return rc ? rc : flush_rows(fold, target->spill.run_bytes / 2, err);
}

static parka_status take_deletes(log_fold *fold, const slice_block *block, parka_error *err) {
    col_array keys = {0}, ordering = {0};
    parka_status rc;
    TRY_DONE(col_init(col_mem(&fold->keys), fold->keys.field, &keys, err));
    if (fold->ordering.field) TRY_DONE(col_init(col_mem(&fold->keys), fold->ordering.field, &ordering, err));
    TRY_DONE(log_deletes_read(&block->block, &keys, ordering.field ? &ordering : NULL, err));
    TRY_DONE(col_append_selected(&fold->keys, &keys, fold->kept + block->first, err));
    if (ordering.field) rc = col_append_selected(&fold->ordering, &ordering, fold->kept + block->first, err);
done:
    col_clear(&keys);
    col_clear(&ordering);
    return rc;
}

/* Marks the log rows that stay as they are. A row that draws on several is written at once, since the next shard's
 * merge forgets it. */
static parka_status mark_kept(log_fold *fold, arena *a, parka_error *err) {
    slice_merge *m = &fold->merge;
    for (size_t shard = 0; shard < m->num_shards; shard++) {
        TRY(merge_decide(m, shard, err));
        if (!fold->kept) TRY(ARENA_NEW(a, fold->kept, m->num_log_rows + MEM_SLACK, err));
        for (const merge_entry *entry = m->entries.at; entry < m->entries.at + m->entries.count; entry++) {
            if (!m->gathers || entry->deleted) fold->kept[entry->ref] = 1;
        }
        if (m->gathers) TRY(fold_partial_rows(m, &fold->log, err));
    }
    merge_forget(m);
    return PARKA_OK;
}

static parka_status write_folded(log_fold *fold, arena *a, parka_error *err) {
    const write_target *target = fold->log.target;
    const slice_merge *m = &fold->merge;
    TRY(col_set_init(a, target->schema.stored.num_children, &fold->columns, err));
    for (; fold->columns.count < target->schema.stored.num_children; fold->columns.count++)
        fold->columns.at[fold->columns.count] = fold->columns.count;

    TRY(col_init(a->mem, &target->schema.stored, &fold->rows, err));
    TRY(col_init(a->mem, &keymap_strings, &fold->keys, err));
    if (target->keys.order_type) TRY(col_init(a->mem, &target->keys.ordering, &fold->ordering, err));
    for (const slice_block *block = m->blocks.at; block < m->blocks.at + m->blocks.count; block++) {
        TRY(block->rows.block ? take_rows(fold, block, err) : take_deletes(fold, block, err));
    }
    TRY(flush_rows(fold, 0, err));
    if (fold->keys.length)
        TRY(log_writer_add_deletes(&fold->log, &fold->keys, fold->ordering.field ? &fold->ordering : NULL, err));
    return log_writer_finish(&fold->log, err);
}

/* Lists the instants that the new log stands for, with commas between: those of all the slice's logs, earlier
 * compacted logs too. */
static const char *list_instants(const view_slice *slice, arena *a) {
    const view_file_group *file_group = slice->group;
    buf text = {.mem = a->mem};
    const char *last = "";
    for (const view_file *log = file_group->logs; log < file_group->logs + file_group->num_logs; log++) {
        if ((slice->base && strcmp(log->completed, slice->base->instant) < 0) || !strcmp(log->instant, last)) continue;
        buf_printf(&text, "%s%s", *last ? "," : "", log->instant);
        last = log->instant;
    }
    return arena_adopt(a, &text);
}

/* Under a partial update mode the logs wait for a full compaction. So do partial blocks that other engines would
 * misread already, or that have no ordering value of their own. */
static bool can_be_folded(const slice_merge *m) {
    const read_context *context = m->context;
    const col_set *ordering = &context->keys->ordering_columns;
    uint64_t rows = 0;
    for (const slice_block *block = m->blocks.at; block < m->blocks.at + m->blocks.count; block++) {
        rows += block->rows.block ? log_data_rows(block->rows.block) : 1;
        if (!block->partial || !block->rows.block) continue;
        if (context->schema->history) return false;
        for (size_t i = 0; i < ordering->count; i++) {
            if (data_file_column(&block->rows, ordering->at[i]) == COL_ABSENT) return false;
        }
    }
    return rows && !context->state->config.partial;
}

static parka_status fold_slice(void *context, size_t index, parka_error *err) {
    log_compaction *c = context;
    view_slice *slice = &c->slices.at[index];
    arena a = {.mem = c->target->env->mem};
    const char *instants = list_instants(slice, &a);
    log_fold fold = {0};
    parka_status rc;

    view_slice_use_compacted_log(slice);
    view_slice logs = *slice;
    logs.base = NULL;
    TRY_DONE(instants ? view_check_slice(&c->view, slice, err) : err_memory(err));
    TRY_DONE(merge_begin(&c->target->reader, &logs, NULL, &fold.merge, err));
    if (!can_be_folded(&fold.merge)) goto done;
    TRY_DONE(log_writer_open(c->target, slice, instants, &fold.log, err));
    TRY_DONE(mark_kept(&fold, &a, err));
    rc = write_folded(&fold, &a, err);

done:
    progress_step(&c->target->progress);
    log_writer_close(&fold.log);
    merge_close(&fold.merge);
    col_clear(&fold.rows);
    col_clear(&fold.keys);
    col_clear(&fold.ordering);
    arena_clear(&a);
    return rc;
}

parka_status compact_logs_rewrite(write_target *target, const service_work *work, parka_error *err) {
    log_compaction c = {target, *work->view, work->slices};
    return pool_for(target->env->pool, c.slices.count, fold_slice, &c, err);
}

/* Completing after a new base file, or the plan of one, would put the old logs' rows on top of it. */
static parka_status check_under_lock(void *context, const tbl_state *fresh, parka_error *err) {
    log_compaction *c = context;
    tl_file_group_ids compacting;
    TRY(pending_groups(fresh, ACTION_COMPACTION, NULL, &c->target->a, &compacting, err));
    for (const view_slice *slice = c->slices.at; slice < c->slices.at + c->slices.count; slice++) {
        if (tl_file_groups_have(&compacting, slice->group->partition, slice->group->file_id))
            return err_set(err, PARKA_CONFLICT, "a compaction was planned meanwhile");
    }
    return service_check_untouched(c->target, fresh, c->slices, false, err);
}

static parka_status execute(service_run *run, tbl_state *state, locked_table *locked, log_compaction *c,
                            parka_error *err) {
    write_target *target = c->target;
    json_t *plan = compact_plan(run->env, c->slices);
    plan =
        json_if_whole(plan, json_put(plan, "strategy",
                                     json_pack("{ss}", "compactorClassName",
                                               "org.apache.hudi.table.action.compact.LogCompactionExecutionHelper")));
    parka_status rc;
    TRY_DONE(service_open_target(run, state, OPERATION_LOG_COMPACT, target, err));
    TRY_DONE(txn_begin_with(locked, ACTION_LOG_COMPACTION, MODEL_COMPACTION_PLAN, plan, &target->txn, err));
    locked_table_leave(locked);
    service_step step = service_step_of("compact_logs", target, c->slices);
    service_work work = {.kind = REWRITE_COMPACT_LOGS, .view = &c->view, .slices = c->slices};
    rc = service_execute(run, target, &step, &work, check_under_lock, c, err);

done:
    locked_table_leave(locked);
    json_decref(plan);
    target_close(target);
    return rc;
}

parka_status compact_logs(service_run *run, tbl_state *state, locked_table *locked, bool *out_has_work,
                          parka_error *err) {
    arena a = {.mem = run->env->mem};
    write_target target;
    log_compaction c = {.target = &target};
    slice_list all;
    parka_status rc = compact_candidates(state, run->partitions, &a, &c.view, &all, err);

    c.slices = (slice_list){0, all.at};
    for (size_t i = 0; !rc && i < all.count; i++) {
        if (is_due(run, &all.at[i])) c.slices.at[c.slices.count++] = all.at[i];
    }

    if (!rc) rc = compact_leave_overtaking(run, state, SIZE_MAX, &c.slices, err);

    *out_has_work = !rc && c.slices.count;
    /* Before version 8, readers would apply the folded log on top of the others, so those go into a base file. */
    if (*out_has_work && tbl_logs_name_slices(&state->config))
        rc = compact_slices(run, state, locked, &c.view, c.slices, err);
    else if (*out_has_work)
        rc = locked ? execute(run, state, locked, &c, err) : service_report_plan(run, "compact_logs", c.slices, err);
    arena_clear(&a);
    return rc;
}
