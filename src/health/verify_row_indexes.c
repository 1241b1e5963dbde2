/* Looks every live row up in the record index and in each secondary index. If all are there, an index that has more
 * entries than there are rows has some too many. */
#include <stdio.h>

#include "commit/metadata/record_index.h"
#include "commit/metadata/secondary_index.h"
#include "health/verify_metadata.h"
#include "metadata/records/secondary.h"
#include "metadata/slice/search.h"

typedef struct {
    verify_job *job;
    const mdt_snapshot *snapshot;
    col_set columns;
    atomic_uint_least64_t num_rows;
} table_check;

typedef struct {
    const table_check *table;
    const view_file_group *file_group;
    size_t num_rows;
    size_t place;                     /* Of the index in hand. */
    size_t matches[MDT_MOST_INDEXES]; /* For each index, how many of the rows it has. */
} file_group_check;

static bool is_checked(const mdt_file_groups *groups) {
    return mdt_indexes_rows(groups->index->kind) && (groups->count || groups->is_partitioned);
}

static parka_status match_location(void *self, size_t row, mdt_values values, parka_error *err) {
    file_group_check *g = self;
    mdt_location location;
    (void)row;
    TRY(mdt_location_read(&values.at[values.count - 1], &location, err));
    g->matches[g->place] +=
        span_is(location.partition, g->file_group->partition) && span_is(location.file_id, g->file_group->file_id);
    return PARKA_OK;
}

static parka_status find_locations(file_group_check *g, const keyed_rows *rows, parka_error *err) {
    const mdt_snapshot *snapshot = g->table->snapshot;
    mdt_file_groups groups = snapshot->groups[MDT_RECORD_INDEX];
    if (groups.is_partitioned) {
        arena a = {.mem = snapshot->a.mem};
        const char *id_prefix = mdt_partition_id_prefix(g->file_group->partition, &a);
        if (!id_prefix) return err_memory(err);
        groups = mdt_file_groups_of_partition(&groups, id_prefix);
        arena_clear(&a);
    }
    return mdt_find_in(snapshot, &groups, &rows->keys, NULL, match_location, g, err);
}

static parka_status match_entry(void *self, size_t row, mdt_values values, parka_error *err) {
    file_group_check *g = self;
    bool is_live;
    (void)row;
    TRY(mdt_secondary_read(&values.at[values.count - 1], &is_live, err));
    g->matches[g->place] += is_live;
    return PARKA_OK;
}

/* Spark may have formatted a value otherwise, so a row whose text is not certain counts as found. */
static parka_status find_entries(file_group_check *g, const keyed_rows *rows, parka_error *err) {
    const mdt_file_groups *groups = &g->table->snapshot->groups[g->place];
    const col_array *values = secondary_index_values(groups->index, rows);
    col_array entries;
    size_t count = 0;

    TRY(col_init(col_mem(&rows->keys), &keymap_strings, &entries, err));
    for (size_t row = 0; row < rows->keys.length; row++) {
        if (values && !mdt_secondary_is_certain(values, row)) continue;
        mdt_secondary_key(values, row, col_bytes_at(&rows->keys, row), &entries.values);
        buf_put_le32(&entries.offsets, (uint32_t)entries.values.size);
        count++;
    }
    g->matches[g->place] += rows->keys.length - count;

    parka_status rc = col_commit_rows(&entries, count, NULL, err);
    if (!rc) rc = mdt_find_in(g->table->snapshot, groups, &entries, NULL, match_entry, g, err);
    col_clear(&entries);
    return rc;
}

static parka_status check_rows(void *self, const keyed_rows *rows, parka_error *err) {
    file_group_check *g = self;
    const mdt_snapshot *snapshot = g->table->snapshot;
    g->num_rows += rows->keys.length;
    for (g->place = 0; g->place < snapshot->num_indexes; g->place++) {
        if (is_checked(&snapshot->groups[g->place]))
            TRY((g->place == MDT_RECORD_INDEX ? find_locations : find_entries)(g, rows, err));
    }
    return PARKA_OK;
}

static parka_status check_file_group(void *self, size_t number, parka_error *err) {
    table_check *table = self;
    verify_job *job = table->job;
    file_group_check g = {table, .file_group = &job->view.at[number]};
    uint64_t least_bytes = read_room_bytes(job->context.env) / 8; /* Each search may read the whole index. */
    TRY(progress_poll(&job->progress, err));
    TRY(keyed_rows_visit(&job->context, &job->live[number], &table->columns, least_bytes, check_rows, &g, err));
    table->num_rows += g.num_rows;

    for (size_t i = 0; i < table->snapshot->num_indexes; i++) {
        char problem[sizeof err->message] = "the record index lacks keys of this file group, or has them elsewhere";
        const mdt_file_groups *groups = &table->snapshot->groups[i];
        if (!is_checked(groups) || g.matches[i] >= g.num_rows) continue;
        if (i != MDT_RECORD_INDEX)
            (void)snprintf(problem, sizeof problem, "the index %s lacks rows of this file group", groups->index->name);
        TRY(verify_add_finding(job, METADATA_DIFFERS, g.file_group->partition, g.file_group->file_id, problem, err));
    }
    return PARKA_OK;
}

parka_status verify_row_indexes(verify_job *job, const mdt_snapshot *snapshot, const uint64_t *num_rows,
                                parka_error *err) {
    size_t columns[MDT_MOST_NAMED];
    table_check table = {job, snapshot, .columns.at = columns};
    bool has_any = false;
    for (const mdt_file_groups *groups = snapshot->groups; groups < snapshot->groups + snapshot->num_indexes;
         groups++) {
        has_any |= is_checked(groups);
        if (groups->index->kind == MDT_SECONDARY)
            TRY(secondary_index_add_column(job->context.schema, groups->index, &table.columns, err));
    }
    if (!has_any) return PARKA_OK;

    TRY(pool_for(job->state->env->pool, job->view.count, check_file_group, &table, err));
    for (size_t i = 0; i < snapshot->num_indexes; i++) {
        if (!is_checked(&snapshot->groups[i]) || num_rows[i] <= table.num_rows) continue;
        TRY(verify_add_finding(job, METADATA_DIFFERS, "", snapshot->groups[i].index->folder,
                               i == MDT_RECORD_INDEX ? "it has keys that no row has" : "it has entries that no row has",
                               err));
    }
    return PARKA_OK;
}
