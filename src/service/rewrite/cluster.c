#include "service/rewrite/cluster.h"

#include "datafile/rolling_writer.h"
#include "index/bucket.h"
#include "read/slice/reader.h"
#include "service/rewrite/sort.h"
#include "table/timeline/pending_services.h"

#define LEAST_FILE_GROUPS_DUE 10
#define TASKS_PER_BIN 8
#define TINY_BYTES ((uint64_t)64 << 10)

typedef struct {
    write_target *target;
    tbl_view view;
    slice_list slices;
    size_t num_bins;
    slice_list *bins; /* Stretches of `slices`. Each lies in one partition, and is rewritten as a unit. */
    text_list sort_by;
    read_selection selection;
} clustering;

static int order_by_size(const void *left, const void *right) {
    uint64_t a = view_slice_bytes(left), b = view_slice_bytes(right);
    return a != b ? (a > b) - (a < b)
                  : strcmp(((const view_slice *)left)->group->file_id, ((const view_slice *)right)->group->file_id);
}

/* In an automatic clustering, a file joins only if the smaller ones together come to half its size. A row is
 * therefore rewritten only a logarithmic number of times. Where too few files come before such a gap in size, the count
 * starts again after it, and they go with the larger ones. */
size_t cluster_choose(const tbl_settings *settings, slice_list slices, bool only_due) {
    uint64_t small_bytes = settings->small_file_bytes, total_bytes = 0;
    if (!small_bytes && !only_due) small_bytes = UINT64_MAX; /* Packing is off, but the user asked. */
    small_bytes = MIN(small_bytes, settings->max_file_bytes / 2);
    size_t count = 0, buckets = 0, since_gap = 0;
    for (size_t i = 0; i < slices.count; i++) buckets += bucket_of_file(slices.at[i].group->file_id) != BUCKET_NONE;
    if (buckets == slices.count) return 0;
    sort_items(slices.at, slices.count, sizeof *slices.at, order_by_size);
    for (; count < slices.count; count++, since_gap++) {
        uint64_t bytes = view_slice_bytes(&slices.at[count]);
        bool follows_gap = only_due && bytes > MAX(2 * total_bytes, TINY_BYTES);
        if (bytes >= small_bytes || (follows_gap && since_gap >= LEAST_FILE_GROUPS_DUE)) break;
        if (follows_gap) since_gap = 0;
        total_bytes += bytes;
    }
    return since_gap >= (only_due ? LEAST_FILE_GROUPS_DUE : 2) ? count : 0;
}

static int order_by_file_group(const void *left, const void *right) {
    return tl_file_group_order(((const view_slice *)left)->group, ((const view_slice *)right)->group);
}

/* For workers, a large partition is cut into several bins, each sorted by itself, as Hudi's are. */
static void add_bins(const service_run *run, slice_list partition, clustering *c) {
    uint64_t task_bytes = run->steps->task_bytes(run), bytes = 0;
    for (size_t i = 0; i < partition.count; i++) {
        bool full = bytes / TASKS_PER_BIN >= task_bytes && bytes >= run->settings.max_file_bytes;
        if (!i || full) {
            c->bins[c->num_bins++] = (slice_list){0, &partition.at[i]};
            bytes = 0;
        }
        c->bins[c->num_bins - 1].count++;
        bytes += view_slice_bytes(&partition.at[i]);
    }
}

/* The next commit often updates the newest rows, and under copy-on-write would then rewrite the merged file at once. */
static bool has_newest_rows(const service_run *run, const tbl_state *state, const view_slice *slice) {
    const view_file *base = slice->base;
    if (!run->after_write || state->config.mor || !base || !base->stat || !base->stat->num_inserts) return false;
    return base->writer == tl_latest_write(&state->timeline, TL_NOW);
}

static parka_status choose_bins(const service_run *run, const tbl_state *state, arena *a, clustering *c,
                                parka_error *err) {
    tbl_pending pending;
    TRY(text_split(a, run->options.sort_by, &c->sort_by, err));
    TRY(pending_load(state, a, &pending, err));
    TRY(view_load(state, run->partitions, a, &c->view, err));
    if (c->sort_by.count && bucket_shapes_view(&c->view))
        return err_set(err, PARKA_UNSUPPORTED, "sorting a table with a bucket index is not supported");
    TRY(ARENA_NEW(a, c->slices.at, c->view.count + 1, err));
    TRY(ARENA_NEW(a, c->bins, c->view.count + 1, err));
    for (const view_file_group *file_group = c->view.at, *end = file_group; file_group < c->view.at + c->view.count;
         file_group = end) {
        slice_list bin = {0, c->slices.at + c->slices.count};
        for (; end < c->view.at + c->view.count && !strcmp(end->partition, file_group->partition); end++) {
            TRY(view_slice_at(&c->view, end, TL_NOW, a, &bin.at[bin.count], err));
            view_slice_use_compacted_log(&bin.at[bin.count]);
            bin.count += view_slice_exists(&bin.at[bin.count]) &&
                         !pending_has(&pending, end->partition, end->file_id) &&
                         !has_newest_rows(run, state, &bin.at[bin.count]);
        }
        if (!c->sort_by.count) bin.count = cluster_choose(&run->settings, bin, run->only_due);
        sort_items(bin.at, bin.count, sizeof *bin.at, order_by_file_group);
        add_bins(run, bin, c);
        c->slices.count += bin.count;
    }
    return PARKA_OK;
}

json_t *cluster_plan(const service_run *run, const slice_list *bins, size_t num_bins) {
    json_t *request = json_pack("{ss s{s[] s{ss s{}} s{} sb} s{}}", "operationType", "CLUSTER", "clusteringPlan",
                                "inputGroups", "strategy", "strategyClassName",
                                "org.apache.hudi.client.clustering.run.strategy.SparkSortAndSizeExecutionStrategy",
                                "strategyParams", "extraMetadata", "preserveHoodieMetadata", true, "extraMetadata");
    json_t *plan = json_object_get(request, "clusteringPlan");
    bool ok = plan;

    if (ok && *text_or(run->options.sort_by, "")) {
        ok = json_put(json_object_get(json_object_get(plan, "strategy"), "strategyParams"),
                      "hoodie.clustering.plan.strategy.sort.columns", json_string(run->options.sort_by));
    }

    for (const slice_list *bin = bins; ok && bin < bins + num_bins; bin++) {
        json_int_t files = (json_int_t)(service_step_of("", NULL, *bin).bytes / run->settings.max_file_bytes) + 1;
        json_t *input = json_pack("{so sI}", "metrics", service_plan_metrics(*bin), "numOutputFileGroups", files);
        ok = json_add_to_list(plan, "inputGroups", input);
        for (size_t i = 0; ok && i < bin->count; i++) {
            json_t *slice = service_plan_slice(run->env, &bin->at[i], true);
            ok = json_add_to_list(input, "slices", slice) && json_put(slice, "bootstrapFilePath", json_string(""));
        }
    }
    return json_if_whole(request, ok);
}

/* Appends rows to the spool. The partition path and the file name are left null, since the new file writes its own. */
static parka_status spool_rows(const clustering *c, const col_array *rows, spool *spooled, parka_error *err) {
    TRY(spool_open_tail(spooled, err));
    for (size_t i = 0; i < spooled->tail.num_children; i++) {
        col_array *column = &spooled->tail.children[i];
        TRY(col_set_has(&c->selection.columns, i) ? col_append_range(column, &rows->children[i], 0, rows->length, err)
                                                  : col_append_nulls(column, rows->length, err));
    }
    return col_commit_rows(&spooled->tail, rows->length, NULL, err);
}

static parka_status put_rows(void *writer, const col_array *rows, parka_error *err) {
    return rolling_writer_put(writer, rows, 0, err);
}

static parka_status flush_spool(spool *spooled, rolling_writer *writer, parka_error *err) {
    col_array rows = spool_take_tail(spooled);
    parka_status rc = rows.length ? put_rows(writer, &rows, err) : PARKA_OK;
    col_clear(&rows);
    return rc;
}

static parka_status move_slice(clustering *c, const view_slice *slice, spool *spooled, rolling_writer *writer,
                               parka_error *err) {
    slice_reader reader;
    TRY(view_check_slice(&c->view, slice, err));
    parka_status rc = slice_open(&c->target->reader, slice, &c->selection, NULL, &reader, err);
    for (batch_cursor cursor = {0}; !rc && cursor.part < reader.num_parts;) {
        col_array rows;
        rc = slice_read_batch(&reader, &cursor, &rows, err);
        if (!rc && rows.length) rc = spool_rows(c, &rows, spooled, err);
        col_clear(&rows);
        if (!rc && c->sort_by.count) rc = spool_settle(spooled, err);
        else if (!rc && spool_tail_is_full(spooled)) rc = flush_spool(spooled, writer, err);
        if (!rc) rc = progress_poll(&c->target->progress, err);
    }
    slice_close(&reader);
    return rc;
}

static parka_status move_bin(void *context, size_t index, parka_error *err) {
    clustering *c = context;
    const slice_list *bin = &c->bins[index];
    spool spooled = {.area = &c->target->spill, .schema = &c->target->schema.stored};
    rolling_writer *writer;
    parka_status rc = PARKA_OK;

    TRY(rolling_writer_new(c->target, bin->at->group->partition, &writer, err));
    for (size_t i = 0; i < bin->count; i++) TRY_DONE(move_slice(c, &bin->at[i], &spooled, writer, err));
    if (c->sort_by.count) TRY_DONE(spool_seal(&spooled, err));
    TRY_DONE(c->sort_by.count ? sort_spool(c->target, &spooled, c->sort_by, put_rows, writer, err)
                              : flush_spool(&spooled, writer, err));
    rc = rolling_writer_finish(writer, err);

done:
    progress_step(&c->target->progress);
    spool_clear(&spooled);
    rolling_writer_free(writer);
    return rc;
}

static parka_status check_under_lock(void *context, const tbl_state *fresh, parka_error *err) {
    const clustering *c = context;
    return service_check_untouched(c->target, fresh, c->slices, true, err);
}

static parka_status list_replaced(clustering *c, parka_error *err) {
    write_target *target = c->target;
    tl_file_group_ids *replaced = &target->commit.replaced;
    TRY(ARENA_NEW(&target->a, replaced->at, c->slices.count, err));
    for (; replaced->count < c->slices.count; replaced->count++) {
        const view_file_group *file_group = c->slices.at[replaced->count].group;
        replaced->at[replaced->count] = (tl_file_group_id){file_group->partition, file_group->file_id};
    }
    return PARKA_OK;
}

parka_status cluster_rewrite(write_target *target, const service_work *work, parka_error *err) {
    clustering c = {.target = target, .view = *work->view, .bins = work->bins, .sort_by = work->sort_by};
    col_set *columns = &c.selection.columns;
    TRY(col_set_init(&target->a, target->schema.stored.num_children, columns, err));
    for (size_t i = 0; i < target->schema.stored.num_children; i++) {
        if (i != META_PARTITION && i != META_FILE_NAME) columns->at[columns->count++] = i;
    }
    return pool_for(target->env->pool, work->num_bins, move_bin, &c, err);
}

static parka_status execute(service_run *run, tbl_state *state, locked_table *locked, clustering *c, parka_error *err) {
    json_t *plan = cluster_plan(run, c->bins, c->num_bins);
    parka_status rc = service_open_target(run, state, OPERATION_CLUSTER, c->target, err);
    if (!rc) rc = list_replaced(c, err);
    if (!rc) rc = txn_begin_with(locked, ACTION_CLUSTERING, MODEL_REPLACE_REQUEST, plan, &c->target->txn, err);
    locked_table_leave(locked);
    json_decref(plan);
    service_step step = service_step_of("cluster", c->target, c->slices);
    service_work work = {REWRITE_CLUSTER, &c->view, c->slices, c->bins, c->num_bins, c->sort_by};
    if (!rc) rc = service_execute(run, c->target, &step, &work, check_under_lock, c, err);
    target_close(c->target);
    return rc;
}

static parka_status run_or_report(service_run *run, tbl_state *state, locked_table *locked, clustering *c,
                                  bool *out_has_work, parka_error *err) {
    *out_has_work = c->slices.count;
    if (!*out_has_work) return PARKA_OK;
    return locked ? execute(run, state, locked, c, err) : service_report_plan(run, "cluster", c->slices, err);
}

static parka_status check_sort_columns(const tbl_state *state, text_list names, arena *a, parka_error *err) {
    tbl_schema schema;
    if (names.count > KEYS_MAX_FIELDS)
        return err_set(err, PARKA_UNSUPPORTED, "sorting by more than %d columns is not supported", KEYS_MAX_FIELDS);
    if (names.count) TRY(schema_load(state, TL_NOW, a, &schema, err));
    for (size_t i = 0; i < names.count; i++) {
        const col_field *field = col_field_at_path(&schema.stored, names.at[i], NULL);
        if (!field) return err_set(err, PARKA_BAD_INPUT, "there is no column '%s' to sort by", names.at[i]);
        if (col_is_nested(field))
            return err_set(err, PARKA_BAD_INPUT, "column '%s' is a list, map or struct, and has no order", names.at[i]);
    }
    return PARKA_OK;
}

parka_status cluster_groups(service_run *run, tbl_state *state, locked_table *locked, bool *out_has_work,
                            parka_error *err) {
    arena a = {.mem = run->env->mem};
    write_target target;
    clustering c = {.target = &target};
    parka_status rc = choose_bins(run, state, &a, &c, err);
    if (!rc) rc = check_sort_columns(state, c.sort_by, &a, err);
    if (!rc) rc = run_or_report(run, state, locked, &c, out_has_work, err);
    arena_clear(&a);
    return rc;
}

static parka_status choose_older(const tbl_state *state, const char *instant, arena *a, clustering *c,
                                 parka_error *err) {
    tbl_pending pending;
    TRY(pending_load(state, a, &pending, err));
    TRY(view_load(state, NULL, a, &c->view, err));
    TRY(ARENA_NEW(a, c->slices.at, c->view.count + 1, err));
    TRY(ARENA_NEW(a, c->bins, c->view.count + 1, err));

    for (const view_file_group *file_group = c->view.at; file_group < c->view.at + c->view.count; file_group++) {
        view_slice *slice = &c->slices.at[c->slices.count];
        TRY(view_slice_at(&c->view, file_group, TL_NOW, a, slice, err));
        if (!view_slice_exists(slice) || strcmp(view_slice_instant(slice), instant) >= 0) continue;
        if (bucket_of_file(file_group->file_id) != BUCKET_NONE) continue;
        if (pending_has(&pending, file_group->partition, file_group->file_id)) continue;

        view_slice_use_compacted_log(slice);
        c->bins[c->num_bins++] = (slice_list){1, slice};
        c->slices.count++;
    }
    return PARKA_OK;
}

parka_status cluster_older_than(service_run *run, tbl_state *state, locked_table *locked, const char *instant,
                                bool *out_has_work, parka_error *err) {
    arena a = {.mem = run->env->mem};
    write_target target;
    clustering c = {.target = &target};
    parka_status rc = choose_older(state, instant, &a, &c, err);
    if (!rc) rc = run_or_report(run, state, locked, &c, out_has_work, err);
    arena_clear(&a);
    return rc;
}
