/* Reads the live rows as a query would, and looks for a key that a partition has twice. Under a global index the
 * whole table counts as one partition. If a partition's keys do not fit in memory, they are split into shards by
 * hash, and read again once for each shard. */
#include <inttypes.h>

#include "column/shard.h"
#include "column/text/parse.h"
#include "health/verify.h"
#include "index/lookup.h"
#include "read/slice/reader.h"
#include "util/budget.h"

enum { MAP_BYTES_PER_KEY = 40 };

typedef struct {
    verify_job *job;
    size_t first, count; /* Its file groups in the view. */
    read_selection selection;
    uint64_t num_shards, shard; /* `num_shards` is 0 in the first pass, which reads every column. */

    pthread_mutex_t lock; /* Guards the members below. */
    keymap seen;
    uint64_t key_bytes, budget_bytes;
    arena a;
    finding repeats;
} partition_check;

static const char *format_key(arena *a, const col_array *keys, size_t row) {
    char shown[PARSE_SHOWN_SIZE];
    if (keys->field == &keymap_integers) return arena_printf(a, "%" PRId64, col_integer_at(keys, row));
    return arena_strdup(a, parse_show(col_bytes_at(keys, row), shown));
}

static parka_status add_keys(partition_check *check, const col_array *keys, parka_error *err) {
    if (!check->num_shards) {
        check->key_bytes += 2 * col_size_bytes(keys) + keys->length * MAP_BYTES_PER_KEY;
        if (check->key_bytes > check->budget_bytes) return PARKA_OK;
    }

    uint32_t *numbers;
    size_t fresh = keymap_count(&check->seen);
    TRY(MEM_NEW(check->a.mem, numbers, keys->length + 1, err));
    parka_status rc = keymap_add(&check->seen, keys, numbers, err);
    for (size_t row = 0; !rc && row < keys->length; row++) {
        if (numbers[row] == fresh) fresh++;
        else if (check->repeats.count >= FINDING_MOST_ITEMS) check->repeats.count++;
        else rc = finding_note(&check->a, &check->repeats, format_key(&check->a, keys, row), 0, err);
    }
    mem_free(numbers);
    return rc;
}

static parka_status keep_shard(const partition_check *check, col_array *keys, parka_error *err) {
    uint8_t *keep;
    TRY(MEM_NEW(check->a.mem, keep, keys->length, err));
    key_shard wanted = {
        {.rule = SPLIT_BY_REMAINDER, .num_ranges = check->num_shards}, .first = check->shard, .size = 1};
    for (size_t row = 0; row < keys->length; row++) keep[row] = key_shard_has(wanted, keys, row);
    parka_status rc = col_retain(keys, keep, err);
    mem_free(keep);
    return rc;
}

static parka_status check_batch(partition_check *check, const slice_reader *reader, batch_cursor *cursor,
                                parka_error *err) {
    const read_context *context = &check->job->context;
    col_array batch = {0}, keys = {0};
    parka_status rc;

    TRY_DONE(progress_poll(&check->job->progress, err));
    TRY_DONE(slice_read_batch(reader, cursor, &batch, err));
    if (!check->num_shards) check->job->progress.rows += batch.length;
    if (!batch.length || !context->state->config.key_fields.count) goto done;
    TRY_DONE(keys_of_batch(context->keys, &batch, &keys, err));
    if (check->num_shards) TRY_DONE(keep_shard(check, &keys, err));
    pthread_mutex_lock(&check->lock);
    rc = add_keys(check, &keys, err);
    pthread_mutex_unlock(&check->lock);

done:
    col_clear(&keys);
    col_clear(&batch);
    return rc;
}

/* Makes a finding of a reader's error. If the message names one of the slice's files, the finding is about that
 * file, and the path is cut from the message. */
static parka_status report_unreadable_slice(verify_job *job, const view_slice *slice, const char *problem,
                                            parka_error *err) {
    const view_file *culprit = slice->base ? slice->base : slice->logs[0];
    for (size_t i = 0; i < slice->num_logs; i++) {
        if (strstr(problem, slice->logs[i]->name)) culprit = slice->logs[i];
    }
    const char *named = strstr(problem, culprit->name);
    if (named && text_starts(named + strlen(culprit->name), ": ")) problem = named + strlen(culprit->name) + 2;
    job->damaged[slice - job->live] = true;
    return verify_add_finding(job, "unreadable", culprit->partition, culprit->name, problem, err);
}

static parka_status check_slice(void *self, size_t index, parka_error *err) {
    partition_check *check = self;
    verify_job *job = check->job;
    const view_slice *slice = &job->live[check->first + index];
    slice_reader reader;
    parka_error problem;
    parka_status rc = PARKA_OK;

    if (view_slice_exists(slice) && !job->damaged[check->first + index]) {
        rc = slice_open(&job->context, slice, &check->selection, NULL, &reader, &problem);
        for (batch_cursor cursor = {0}; !rc && cursor.part < reader.num_parts;)
            rc = check_batch(check, &reader, &cursor, &problem);
        slice_close(&reader);
    }
    if (!check->num_shards) progress_step(&job->progress);
    if (rc == PARKA_CORRUPT) return report_unreadable_slice(job, slice, problem.message, err);
    return rc ? err_set(err, rc, "%s", problem.message) : rc;
}

static parka_status report_repeats(partition_check *check, parka_error *err) {
    findings *found = check->job->found;
    const char *partition = check->job->view.at[check->first].partition;
    if (strcmp(partition, check->job->view.at[check->first + check->count - 1].partition) != 0) partition = "";
    finding f = {.kind = "duplicate_keys"};
    sort_items(check->repeats.items.at, check->repeats.items.count, sizeof *check->repeats.items.at, text_order);
    for (size_t i = 0; i < check->repeats.items.count; i++)
        TRY(finding_note(found->a, &f, arena_strdup(found->a, check->repeats.items.at[i]), 0, err));
    f.count = check->repeats.count;
    f.message = arena_printf(found->a, "%s%s has %s with the key of another", *partition ? "partition " : "the table",
                             partition, figure_of_count(f.count, "row").text);
    return findings_add(found, &f, err);
}

static parka_status read_passes(partition_check *check, parka_error *err) {
    const read_context *context = &check->job->context;
    size_t num_columns = context->schema->stored.num_children;
    TRY(col_set_init(&check->a, num_columns, &check->selection.columns, err));
    for (size_t column = 0; column < num_columns; column++) col_set_add(&check->selection.columns, column);
    TRY(pool_for(context->env->pool, check->count, check_slice, check, err));
    if (check->key_bytes <= check->budget_bytes) return PARKA_OK;

    /* The keys did not fit, so start again with one shard at a time. */
    check->repeats = (finding){0};
    check->selection.columns = context->keys->stored_columns;
    for (check->num_shards = check->key_bytes / check->budget_bytes + 1; check->shard < check->num_shards;
         check->shard++) {
        keymap_clear(&check->seen);
        check->seen = (keymap){.mem = check->a.mem};
        TRY(pool_for(context->env->pool, check->count, check_slice, check, err));
    }
    return PARKA_OK;
}

typedef struct {
    verify_job *job;
    size_t count;
    size_t *starts; /* Each partition's first file group, and then the number of file groups. */
} partition_list;

static parka_status check_partition(void *self, size_t index, parka_error *err) {
    const partition_list *list = self;
    const tbl_env *env = list->job->context.env;
    partition_check check = {.job = list->job, .first = list->starts[index], .seen.mem = env->mem, .a.mem = env->mem};

    check.count = list->starts[index + 1] - check.first;
    check.budget_bytes = budget_verified_keys(env->mem) / MIN(pool_threads(env->pool), list->count) + 1;
    pthread_mutex_init(&check.lock, NULL);
    parka_status rc = read_passes(&check, err);
    pthread_mutex_lock(&check.job->lock);
    if (!rc && check.repeats.count) rc = report_repeats(&check, err);
    pthread_mutex_unlock(&check.job->lock);
    pthread_mutex_destroy(&check.lock);
    keymap_clear(&check.seen);
    arena_clear(&check.a);
    return rc;
}

parka_status verify_rows(verify_job *job, parka_error *err) {
    const tbl_view *view = &job->view;
    tbl_index index;
    TRY(index_settle(NULL, &job->context.state->config, &index, err));
    partition_list list = {.job = job};
    TRY(ARENA_NEW(&job->a, list.starts, view->count + 1, err));
    for (size_t i = 0; i < view->count; i++) view_slice_use_compacted_log(&job->live[i]);
    for (size_t at = 0; at < view->count;) {
        const view_file_group *first;
        at += index.global ? view->count : view_partition(view, view->at[at].partition, &first);
        list.starts[++list.count] = at;
    }
    return pool_for(job->context.env->pool, list.count, check_partition, &list, err);
}
