#include "metadata/slice/search.h"

#include "metadata/slice/runs.h"
#include "metadata/slice/sorted_keys.h"

typedef struct {
    const mdt_snapshot *snapshot;
    const mdt_file_groups *groups;
    mdt_keys *wanted; /* For each file group. */
    mdt_found_fn *found;
    mdt_row_fn *visit; /* In place of `found`, if the wanted keys are prefixes. */
    void *context;
} search;

static mdt_value value_at_cursor(const mdt_run *run) {
    return (mdt_value){run->schema, run->as_ours, run->cursor.value};
}

static parka_status add_file_group_context(const mdt_file_group *file_group, parka_status rc, parka_error *err) {
    return rc == PARKA_CORRUPT ? err_wrap(err, rc, "%s/%s", file_group->index->folder, file_group->file_id) : rc;
}

/* Searches the runs from the newest to the oldest, and fills `values` from its end, so that the oldest value comes
 * first. */
static parka_status find_key(const search *s, const mdt_runs *runs, const mdt_key *key, mdt_value *values,
                             parka_error *err) {
    size_t end = mdt_runs_count(runs), first = end;
    mdt_index kind = runs->file_group->index->kind;
    for (size_t i = end; i-- > 0;) {
        mdt_run *run = mdt_run_at(runs, i);
        bool found;
        TRY(mdt_runs_add_context(runs, run->from, hfile_find(&run->cursor, mdt_key_span(key), &found, err), err));
        if (found && !run->deletes) values[--first] = value_at_cursor(run);
        if (found && (run->deletes || kind == MDT_RECORD_INDEX || kind == MDT_SECONDARY)) break;
    }
    if (first == end) return PARKA_OK;
    return add_file_group_context(
        runs->file_group, s->found(s->context, key->number, (mdt_values){end - first, values + first}, err), err);
}

/* Whether a wanted key is one that Java sorts differently. Spark's compaction merges runs of both orders as if they
 * had the same, so a search could miss such a key until the runs are sorted. */
static bool wants_reordered(const mdt_keys *wanted) {
    for (size_t i = 0; i < wanted->count; i++) {
        if (mdt_java_may_reorder(mdt_key_span(wanted->at + i))) return true;
    }
    return false;
}

static parka_status search_file_group(void *self, size_t number, parka_error *err) {
    const search *s = self;
    mdt_keys *wanted = &s->wanted[number];
    mdt_runs runs;
    mdt_value *values;
    parka_status rc;

    TRY(mdt_keys_sort(wanted, err));
    if (!wanted->count) return PARKA_OK;
    TRY_DONE(mdt_runs_open(s->snapshot, &s->groups->at[number], &runs, err));
    if (wants_reordered(wanted)) TRY_DONE(mdt_runs_order(&runs, err));
    TRY_DONE(ARENA_NEW(&runs.a, values, mdt_runs_count(&runs) + 1, err));
    for (size_t i = 0; i < wanted->count; i++) TRY_DONE(find_key(s, &runs, wanted->at + i, values, err));

done:
    mdt_runs_close(&runs);
    return rc;
}

/* Sorts the keys into their file groups, and runs `work` for each of those. */
static parka_status search_all(search *s, const col_array *keys, thread_pool *pool, pool_fn *work, parka_error *err) {
    size_t count = s->groups->count;
    bool may_be_anywhere = s->visit && !s->groups->index->is_v2;
    TRY(MEM_NEW(s->snapshot->a.mem, s->wanted, count + 1, err));
    for (size_t i = 0; i < count; i++) s->wanted[i].mem = s->snapshot->a.mem;

    for (uint32_t row = 0; count && row < keys->length; row++) {
        mdt_key key = mdt_key_of(col_bytes_at(keys, row), row);
        size_t first = may_be_anywhere ? 0 : mdt_file_group_of(s->groups->index, mdt_key_span(&key), count);
        for (size_t i = first; i < (may_be_anywhere ? count : first + 1); i++) VEC_PUSH(&s->wanted[i], key);
    }

    parka_status rc = pool_for(keys->length > 1 || may_be_anywhere ? pool : NULL, count, work, s, err);
    for (size_t i = 0; i < count; i++) VEC_CLEAR(&s->wanted[i]);
    mem_free(s->wanted);
    return rc;
}

parka_status mdt_find_in(const mdt_snapshot *snapshot, const mdt_file_groups *groups, const col_array *keys,
                         thread_pool *pool, mdt_found_fn *found, void *context, parka_error *err) {
    return search_all(&(search){snapshot, groups, .found = found, .context = context}, keys, pool, search_file_group,
                      err);
}

typedef struct {
    mdt_runs runs;
    size_t num_leaders;
    mdt_run **leaders;        /* The runs whose cursors are at the least key, oldest first. */
    const mdt_run *runner_up; /* A run at the next key, or NULL. */
    mdt_value *values;
} scan;

/* Finds the runs at the least key. The base file usually leads alone for many rows, and each of those costs one
 * comparison. */
static void find_leaders(scan *s) {
    const hfile_cursor *only = s->num_leaders == 1 ? &s->leaders[0]->cursor : NULL;
    if (only && only->valid && (!s->runner_up || span_compare(only->key, s->runner_up->cursor.key) < 0)) return;
    s->num_leaders = 0;
    s->runner_up = NULL;
    for (size_t i = 0; i < mdt_runs_count(&s->runs); i++) {
        mdt_run *run = mdt_run_at(&s->runs, i);
        if (!run->cursor.valid) continue;
        int order = s->num_leaders ? span_compare(run->cursor.key, s->leaders[0]->cursor.key) : 0;
        if (order < 0) {
            s->runner_up = s->leaders[0];
            s->num_leaders = 0;
        }
        if (order <= 0) s->leaders[s->num_leaders++] = run;
        else if (!s->runner_up || span_compare(run->cursor.key, s->runner_up->cursor.key) < 0) s->runner_up = run;
    }
}

/* The caller closes the runs even after a failure. */
static parka_status start_scan(const mdt_snapshot *snapshot, const mdt_file_group *file_group, bool orders, scan *out,
                               parka_error *err) {
    mdt_runs *runs = &out->runs;
    TRY(mdt_runs_open(snapshot, file_group, runs, err));
    if (orders) TRY(mdt_runs_order(runs, err));
    TRY(ARENA_NEW(&runs->a, out->leaders, mdt_runs_count(runs) + 1, err));
    return ARENA_NEW(&runs->a, out->values, mdt_runs_count(runs) + 1, err);
}

static bool starts_with(span key, span prefix) {
    return !prefix.size || (key.size >= prefix.size && !memcmp(key.at, prefix.at, prefix.size));
}

static parka_status scan_runs(scan *s, span prefix, mdt_row_fn *visit, void *context, parka_error *err) {
    mdt_runs *runs = &s->runs;
    s->num_leaders = 0;
    for (size_t i = 0; i < mdt_runs_count(runs); i++) {
        mdt_run *run = mdt_run_at(runs, i);
        TRY(mdt_runs_add_context(runs, run->from, hfile_seek(&run->cursor, prefix, err), err));
    }

    for (find_leaders(s); s->num_leaders && starts_with(s->leaders[0]->cursor.key, prefix); find_leaders(s)) {
        mdt_values values = {0, s->values};
        for (size_t i = 0; i < s->num_leaders; i++) {
            if (s->leaders[i]->deletes) values.count = 0;
            else s->values[values.count++] = value_at_cursor(s->leaders[i]);
        }
        if (values.count)
            TRY(add_file_group_context(runs->file_group, visit(context, s->leaders[0]->cursor.key, values, err), err));
        for (size_t i = 0; i < s->num_leaders; i++)
            TRY(mdt_runs_add_context(runs, s->leaders[i]->from, hfile_next(&s->leaders[i]->cursor, err), err));
    }
    return PARKA_OK;
}

parka_status mdt_scan(const mdt_snapshot *snapshot, const mdt_file_group *file_group, mdt_row_fn *visit, void *context,
                      parka_error *err) {
    scan s = {0};
    parka_status rc = start_scan(snapshot, file_group, true, &s, err);
    if (!rc) rc = scan_runs(&s, (span){0}, visit, context, err);
    mdt_runs_close(&s.runs);
    return rc;
}

/* In Java's order too, the keys of a prefix lie together. Among them a delete may then miss the row that it is for. */
static parka_status scan_prefixes(void *self, size_t number, parka_error *err) {
    const search *asked = self;
    mdt_keys *wanted = &asked->wanted[number];
    scan s = {0};
    TRY(mdt_keys_sort(wanted, err));
    if (!wanted->count) return PARKA_OK;

    parka_status rc = start_scan(asked->snapshot, &asked->groups->at[number], wants_reordered(wanted), &s, err);
    for (size_t i = 0; !rc && i < wanted->count; i++)
        rc = scan_runs(&s, mdt_key_span(&wanted->at[i]), asked->visit, asked->context, err);
    mdt_runs_close(&s.runs);
    return rc;
}

parka_status mdt_find_prefixes(const mdt_snapshot *snapshot, const mdt_file_groups *groups, const col_array *prefixes,
                               thread_pool *pool, mdt_row_fn *visit, void *context, parka_error *err) {
    return search_all(&(search){snapshot, groups, .visit = visit, .context = context}, prefixes, pool, scan_prefixes,
                      err);
}
