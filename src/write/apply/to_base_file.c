/* A base file is patched page by page, with the write's edits or with its logs. A slice with both, or whose row groups
 * would grow too large, is merged and encoded anew. */
#include "write/apply/to_base_file.h"

#include <assert.h>

#include "datafile/carry.h"
#include "datafile/rolling_writer.h"
#include "write/apply/edits.h"

/* ---- Patching ---- */

static int order_words(const void *a, const void *b) {
    uint64_t x = *(const uint64_t *)a, y = *(const uint64_t *)b;
    return (x > y) - (x < y);
}

/* Fills `rows` and `sources` in rising order of position. */
static parka_status list_edits(const col_array *values, uint64_t row_group_start, uint32_t *rows, uint32_t *sources,
                               parka_error *err) {
    const uint32_t *positions = edits_column(values, EDIT_POSITION), *kinds = edits_column(values, EDIT_KIND);
    uint64_t *pairs = mem_alloc(col_mem(values), values->length * sizeof *pairs);
    if (!pairs) return err_memory(err);
    bool sorted = true;
    for (size_t i = 0; i < values->length; i++) {
        pairs[i] = (positions[i] - row_group_start) << 32 | (kinds[i] == EDIT_PUT ? i : PQ_EDIT_DELETE);
        sorted &= !i || pairs[i - 1] < pairs[i];
    }

    if (!sorted) qsort(pairs, values->length, sizeof *pairs, order_words);
    for (size_t i = 0; i < values->length; i++) {
        rows[i] = (uint32_t)(pairs[i] >> 32);
        sources[i] = (uint32_t)pairs[i];
    }
    mem_free(pairs);
    return PARKA_OK;
}

typedef struct {
    const staged_input *staged;
    const base_file *file;
    const write_file_group *file_group;
    const col_array *inserts;
    size_t appends; /* How many of `inserts` join the last row group. */
} patch_job;

static parka_status patch_row_group(void *self, size_t index, encoded_row_group *out, parka_error *err) {
    const patch_job *job = self;
    const staged_input *staged = job->staged;
    mem_pool *mem = staged->target->env->mem;
    const pq_file *old = job->file->old.parquet;
    uint64_t start = 0;
    for (size_t i = 0; i < index; i++) start += pq_row_group_rows(old, i);

    size_t appends = index + 1 == pq_file_groups(old) ? job->appends : 0;
    col_array values, appended = {0};
    uint32_t *rows = NULL;
    parka_status rc;
    TRY(col_init(mem, &staged->edit_row, &values, err));
    if (job->file_group->edits) TRY_DONE(spool_append_to(&job->file_group->edits[index], &values, err));
    TRY_DONE(MEM_NEW(mem, rows, 2 * values.length + 1, err));
    TRY_DONE(list_edits(&values, start, rows, rows + values.length, err));

    pq_edits edits = {.count = values.length,
                      .rows = rows,
                      .sources = rows + values.length,
                      .values = staged->options.mode == PARKA_DELETE_KEYS ? NULL : &values,
                      .append_first = values.length,
                      .append_count = appends};
    if (appends) {
        TRY_DONE(col_init(mem, &staged->row, &appended, err));
        TRY_DONE(col_append_range(&appended, job->inserts, 0, appends, err));
        for (size_t i = 0; i < appended.num_children; i++)
            TRY_DONE(col_append_range(&values.children[i], &appended.children[i], 0, appends, err));
    }
    rc = row_group_patched(job->file, index, &edits, &appended, out, err);
done:
    mem_free(rows);
    col_clear(&values);
    col_clear(&appended);
    return rc;
}

/* New rows join a short last row group, so that a trickle does not leave one for each commit. */
static size_t count_appends(const base_file *file, uint64_t last_rows, const col_array *inserts) {
    uint64_t most = file->target->settings.max_file_bytes, size = file->previous->base->size;
    if (!inserts || size >= most) return 0;
    double row_bytes = insert_row_bytes(inserts);
    uint64_t most_rows = MIN(SPOOL_RUN_ROWS * 3 / 2, (uint64_t)((double)file->target->spill.run_bytes / row_bytes));
    uint64_t room = most_rows > last_rows ? most_rows - last_rows : 0;
    return inserts->length <= room ? (size_t)MIN((double)inserts->length, (double)(most - size) / row_bytes) : 0;
}

static parka_status patch(const staged_input *staged, base_file *file, const write_file_group *file_group,
                          const col_array *inserts, size_t *taken, parka_error *err) {
    size_t count = pq_file_groups(file->old.parquet);
    if (count) *taken = count_appends(file, pq_row_group_rows(file->old.parquet, count - 1), inserts);
    file->stat.num_inserts += (int64_t)*taken;
    return base_file_add_made(file, count, patch_row_group, &(patch_job){staged, file, file_group, inserts, *taken},
                              err);
}

/* ---- Merging ---- */

typedef struct {
    const staged_input *staged;
    base_file *file;
    carried_rows carried;
    col_array puts; /* Staged rows that wait for their row group to fill. */
} merge_job;

static parka_status note_keys(void *self, const col_array *edits, parka_error *err) {
    merge_job *job = self;
    col_array keys = {0};
    parka_status rc = keys_of_batch(&job->file->target->keys, edits, &keys, err);
    if (!rc) rc = carry_leave_out(&job->carried, &keys, err);
    col_clear(&keys);
    return rc;
}

static parka_status flush_puts(merge_job *job, parka_error *err) {
    parka_status rc = base_file_add_staged(job->file, &job->puts, err);
    col_clear(&job->puts);
    return rc;
}

static parka_status buffer_puts(void *self, const col_array *edits, parka_error *err) {
    merge_job *job = self;
    TRY(edits_append_puts(job->staged, edits, &job->puts, err));
    return carry_fills_row_group(job->file, &job->puts) ? flush_puts(job, err) : PARKA_OK;
}

static parka_status merge(const staged_input *staged, base_file *file, const write_file_group *file_group,
                          parka_error *err) {
    merge_job job = {.staged = staged, .file = file};
    parka_status rc = carry_begin(file, &job.carried, err);
    if (!rc) rc = edits_visit(file_group, note_keys, &job, err);
    if (!rc) rc = carry_finish(&job.carried, err);
    carry_close(&job.carried);

    if (!rc) rc = edits_visit(file_group, buffer_puts, &job, err);
    if (!rc) rc = flush_puts(&job, err);
    col_clear(&job.puts);
    return rc;
}

static bool edits_fit(const base_file *file, const write_file_group *file_group) {
    for (size_t i = 0; i < pq_file_groups(file->old.parquet); i++) {
        uint64_t edit_bytes = file_group->edits && i < file_group->num_spools ? file_group->edits[i].bytes : 0;
        if (!base_file_can_patch(file, i, edit_bytes)) return false;
    }
    return true;
}

parka_status apply_to_base_file(const staged_input *staged, base_file *file, const write_file_group *file_group,
                                const col_array *inserts, size_t *taken, parka_error *err) {
    file->stat.num_inserts = file_group->counts.inserts;
    file->stat.num_updates = file_group->counts.updates;
    file->stat.num_deletes = file_group->counts.deletes;
    *taken = 0;
    assert(file->previous == &file_group->slice);
    TRY(carry_open_old(file, err));

    if (!file_group->edits && file_group->slice.num_logs) return carry_all_rows(file, err);
    bool patches = !file_group->slice.num_logs && carry_may_copy_pages(file) && edits_fit(file, file_group);
    return patches ? patch(staged, file, file_group, inserts, taken, err) : merge(staged, file, file_group, err);
}
