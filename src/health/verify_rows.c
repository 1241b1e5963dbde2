/* Reads the live rows as a query would, and looks for a key that a partition has twice. Under a global index the
 * table counts as one partition. If a partition's keys do not fit in memory, they are split by hash, and read again
 * once for each share. */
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
    size_t first, count; /* Its groups. */
    read_selection selection;
    uint64_t shares, share; /* `shares` is 0 in the first pass, which reads every column. */

    pthread_mutex_t lock; /* Over the rest. */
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

static parka_status add_keys(partition_check *p, const col_array *keys, parka_error *err) {
    if (!p->shares) {
        p->key_bytes += 2 * col_size_bytes(keys) + keys->length * MAP_BYTES_PER_KEY;
        if (p->key_bytes > p->budget_bytes) return PARKA_OK;
    }
    uint32_t *numbers;
    size_t fresh = keymap_count(&p->seen);
    TRY(MEM_NEW(p->a.mem, numbers, keys->length + 1, err));
    parka_status rc = keymap_add(&p->seen, keys, numbers, err);
    for (size_t row = 0; !rc && row < keys->length; row++) {
        if (numbers[row] == fresh) fresh++;
        else if (p->repeats.count >= FINDING_MOST_ITEMS) p->repeats.count++;
        else rc = finding_note(&p->a, &p->repeats, format_key(&p->a, keys, row), 0, err);
    }
    mem_free(numbers);
    return rc;
}

static parka_status keep_share(const partition_check *p, col_array *keys, parka_error *err) {
    uint8_t *keep;
    TRY(MEM_NEW(p->a.mem, keep, keys->length, err));
    key_shard shard = {{.rule = SPLIT_BY_REMAINDER, .num_ranges = p->shares}, .first = p->share, .size = 1};
    for (size_t row = 0; row < keys->length; row++) keep[row] = key_shard_has(shard, keys, row);
    parka_status rc = col_retain(keys, keep, err);
    mem_free(keep);
    return rc;
}

static parka_status check_batch(partition_check *p, const slice_reader *reader, batch_cursor *cursor,
                                parka_error *err) {
    const read_context *context = &p->job->context;
    col_array batch = {0}, keys = {0};
    parka_status rc;
    TRY_DONE(progress_poll(&p->job->progress, err));
    TRY_DONE(slice_read_batch(reader, cursor, &batch, err));
    if (!p->shares) p->job->progress.rows += batch.length;
    if (!batch.length || !context->state->config.key_fields.count) goto done;
    TRY_DONE(keys_of_batch(context->keys, &batch, &keys, err));
    if (p->shares) TRY_DONE(keep_share(p, &keys, err));
    pthread_mutex_lock(&p->lock);
    rc = add_keys(p, &keys, err);
    pthread_mutex_unlock(&p->lock);
done:
    col_clear(&keys);
    col_clear(&batch);
    return rc;
}

/* A reader's message starts with the file's whole path. That file is then the one to name. */
static parka_status add_slice_context(verify_job *job, const view_slice *slice, const char *problem, parka_error *err) {
    const view_file *has_context = slice->base ? slice->base : slice->logs[0];
    for (size_t i = 0; i < slice->num_logs; i++) {
        if (strstr(problem, slice->logs[i]->name)) has_context = slice->logs[i];
    }
    const char *named = strstr(problem, has_context->name);
    if (named && text_starts(named + strlen(has_context->name), ": ")) problem = named + strlen(has_context->name) + 2;
    job->damaged[slice - job->live] = true;
    return verify_add_context(job, "unreadable", has_context->partition, has_context->name, problem, err);
}

static parka_status check_slice(void *self, size_t index, parka_error *err) {
    partition_check *p = self;
    verify_job *job = p->job;
    const view_slice *slice = &job->live[p->first + index];
    slice_reader reader;
    parka_error problem;
    parka_status rc = PARKA_OK;
    if (view_slice_exists(slice) && !job->damaged[p->first + index]) {
        rc = slice_open(&job->context, slice, &p->selection, NULL, &reader, &problem);
        for (batch_cursor cursor = {0}; !rc && cursor.part < reader.num_parts;)
            rc = check_batch(p, &reader, &cursor, &problem);
        slice_close(&reader);
    }
    if (!p->shares) progress_step(&job->progress);
    if (rc == PARKA_CORRUPT) return add_slice_context(job, slice, problem.message, err);
    return rc ? err_set(err, rc, "%s", problem.message) : rc;
}

static parka_status report_repeats(partition_check *p, parka_error *err) {
    findings *found = p->job->found;
    const char *partition = p->job->view.at[p->first].partition;
    if (strcmp(partition, p->job->view.at[p->first + p->count - 1].partition) != 0) partition = "";
    finding f = {.kind = "duplicate_keys"};
    sort_items(p->repeats.items.at, p->repeats.items.count, sizeof *p->repeats.items.at, text_order);
    for (size_t i = 0; i < p->repeats.items.count; i++)
        TRY(finding_note(found->a, &f, arena_strdup(found->a, p->repeats.items.at[i]), 0, err));
    f.count = p->repeats.count;
    f.message = arena_printf(found->a, "%s%s has %s with the key of another", *partition ? "partition " : "the table",
                             partition, figure_of_count(f.count, "row").text);
    return findings_add(found, &f, err);
}

static parka_status read_passes(partition_check *p, parka_error *err) {
    const read_context *context = &p->job->context;
    size_t num_columns = context->schema->stored.num_children;
    TRY(col_set_init(&p->a, num_columns, &p->selection.columns, err));
    for (size_t column = 0; column < num_columns; column++) col_set_add(&p->selection.columns, column);
    TRY(pool_for(context->env->pool, p->count, check_slice, p, err));
    if (p->key_bytes <= p->budget_bytes) return PARKA_OK;
    p->repeats = (finding){0};
    p->selection.columns = context->keys->stored_columns;
    for (p->shares = p->key_bytes / p->budget_bytes + 1; p->share < p->shares; p->share++) {
        keymap_clear(&p->seen);
        p->seen = (keymap){.mem = p->a.mem};
        TRY(pool_for(context->env->pool, p->count, check_slice, p, err));
    }
    return PARKA_OK;
}

typedef struct {
    verify_job *job;
    size_t count;
    size_t *starts; /* Each partition's first group, then the number of groups. */
} partition_list;

static parka_status check_partition(void *self, size_t index, parka_error *err) {
    const partition_list *list = self;
    const tbl_env *env = list->job->context.env;
    partition_check p = {.job = list->job, .first = list->starts[index], .seen.mem = env->mem, .a.mem = env->mem};
    p.count = list->starts[index + 1] - p.first;
    p.budget_bytes = budget_verified_keys(env->mem) / MIN(pool_threads(env->pool), list->count) + 1;
    pthread_mutex_init(&p.lock, NULL);
    parka_status rc = read_passes(&p, err);
    pthread_mutex_lock(&p.job->lock);
    if (!rc && p.repeats.count) rc = report_repeats(&p, err);
    pthread_mutex_unlock(&p.job->lock);
    pthread_mutex_destroy(&p.lock);
    keymap_clear(&p.seen);
    arena_clear(&p.a);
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
        const view_group *first;
        at += index.global ? view->count : view_partition(view, view->at[at].partition, &first);
        list.starts[++list.count] = at;
    }
    return pool_for(job->context.env->pool, list.count, check_partition, &list, err);
}
