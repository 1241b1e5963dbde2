#include "read/slice/selection.h"

#include "read/slice/probe.h"
#include "table/keygen/partition_path.h"

/* The zones of each column that the selection looks at, walked together from one edge to the next. */
typedef struct {
    const read_selection *selection;
    const data_file *base;
    col_set columns;
    pq_zones *zones;
    size_t *current;
    expr_bounds *bounds; /* For each column of the full schema. */
} zone_walk;

static expr_bounds bounds_of(const pq_zones *zones, size_t zone) {
    const uint64_t *edges = BUF_ITEMS(&zones->first_rows, uint64_t);
    int64_t nulls = BUF_ITEMS(&zones->null_counts, int64_t)[zone];
    return (expr_bounds){&zones->min, &zones->max, zone, nulls == 0, nulls == (int64_t)(edges[zone + 1] - edges[zone])};
}

static bool may_hold_commits(const keymap *commits, const expr_bounds *bounds) {
    if (!commits) return true;
    if (!keymap_count(commits)) return false;
    if (!bounds->min || col_is_null(bounds->min, bounds->row) || col_is_null(bounds->max, bounds->row)) return true;
    return span_compare(col_bytes_at(bounds->max, bounds->row), col_bytes_at(&commits->keys, 0)) >= 0 &&
           span_compare(col_bytes_at(bounds->min, bounds->row),
                        col_bytes_at(&commits->keys, keymap_count(commits) - 1)) <= 0;
}

/* Sets the bounds for the stretch that starts at `first`, and gives where it ends. */
static uint64_t enter_stretch(zone_walk *w, uint64_t first, uint64_t end) {
    for (size_t i = 0; i < w->columns.count; i++) {
        const uint64_t *edges = BUF_ITEMS(&w->zones[i].first_rows, uint64_t);
        w->bounds[w->columns.at[i]] = (expr_bounds){0};
        if (!w->zones[i].count) continue;
        while (edges[w->current[i] + 1] <= first) w->current[i]++;
        w->bounds[w->columns.at[i]] = bounds_of(&w->zones[i], w->current[i]);
        end = MIN(end, edges[w->current[i] + 1]);
    }
    return end;
}

/* Gives in `passed` how many rows may be selected, and adds them to `ranges` unless that is NULL. */
static parka_status walk_group(zone_walk *w, const row_range *group, buf *ranges, uint64_t *passed, parka_error *err) {
    const read_selection *selection = w->selection;
    parka_status rc = PARKA_OK;
    size_t most_rows = ranges ? data_file_batch_rows(w->base, group->group, &selection->columns) : 0;
    for (size_t i = 0; !rc && i < w->columns.count; i++) {
        w->current[i] = 0;
        rc = data_file_zones(w->base, group->group, w->columns.at[i], ranges != NULL, &w->zones[i], err);
    }
    *passed = 0;
    for (uint64_t first = 0, end; !rc && first < group->count; first = end) {
        end = enter_stretch(w, first, group->count);
        if (!may_hold_commits(selection->commits, &w->bounds[META_COMMIT_TIME])) continue;
        if (selection->filter && !expr_may_match(selection->filter, w->bounds)) continue;
        if (ranges) ranges_add(ranges, group->group, group->group_start, first, end, most_rows);
        *passed += end - first;
    }
    for (size_t i = 0; i < w->columns.count; i++) pq_zones_clear(&w->zones[i]);
    return rc;
}

static parka_status walk_file(zone_walk *w, arena *a, buf *ranges, parka_error *err) {
    const read_context *context = w->base->context;
    TRY(col_set_init(a, w->selection->filter_columns.count + 1, &w->columns, err));
    col_set_add_all(&w->columns, &w->selection->filter_columns);
    if (w->selection->commits) col_set_add(&w->columns, META_COMMIT_TIME);
    TRY(ARENA_NEW(a, w->zones, w->columns.count + 1, err));
    TRY(ARENA_NEW(a, w->current, w->columns.count + 1, err));
    TRY(ARENA_NEW(a, w->bounds, context->schema->full.num_children, err));
    for (row_range group = {0}; group.group < pq_file_groups(w->base->parquet);
         group.group++, group.group_start += group.count) {
        uint64_t passed;
        group.count = pq_group_rows(w->base->parquet, group.group);
        TRY(walk_group(w, &group, NULL, &passed, err));
        if (passed) TRY(walk_group(w, &group, ranges, &passed, err));
        READ_COUNT(context, groups_read, passed > 0);
        READ_COUNT(context, groups_skipped, passed == 0);
        READ_COUNT(context, rows_skipped, passed ? group.count - passed : 0);
    }
    return buf_status(ranges, err);
}

parka_status selection_plan_base(const read_selection *selection, const data_file *base, buf *ranges,
                                 parka_error *err) {
    zone_walk w = {.selection = selection, .base = base};
    arena a = {.mem = ranges->mem};
    parka_status rc = walk_file(&w, &a, ranges, err);
    arena_clear(&a);
    return rc;
}

/* Spark formats other types in more than one way, and some of those lose digits. */
static bool path_is_exact(const col_field *field) {
    return field->kind == COL_STRING || field->kind == COL_INT32 || field->kind == COL_INT64 ||
           field->kind == COL_BOOL || field->kind == COL_DATE;
}

parka_status selection_allows_partition(const expr *filter, const read_context *context, const char *partition,
                                        bool *out, parka_error *err) {
    const tbl_config *config = &context->state->config;
    const col_field *full = &context->schema->full;
    *out = true;
    if (!filter || !config->plain_partitions) return PARKA_OK;
    expr_bounds *bounds = NULL;
    col_array values;
    parka_status rc;
    TRY_DONE(col_init_sparse(context->env->mem, full, 1, &values, err));
    TRY_DONE(MEM_NEW(context->env->mem, bounds, full->num_children, err));
    for (size_t i = 0; i < config->partition_fields.count; i++) {
        size_t column = col_field_find(full, config->partition_fields.at[i]);
        if (column == COL_ABSENT || !path_is_exact(&full->children[column]) || values.children[column].field) continue;
        col_array *value = &values.children[column];
        bool known;
        TRY_DONE(col_init(context->env->mem, &full->children[column], value, err));
        TRY_DONE(partition_value(config, partition, i, value, &known, err));
        if (known && !value->null_count) bounds[column] = (expr_bounds){value, value, 0, true, false};
    }
    *out = expr_may_match(filter, bounds);
done:
    col_clear(&values);
    mem_free(bounds);
    return rc;
}

parka_status selection_mark(const expr *filter, const col_array *sparse, uint8_t *marks, parka_error *err) {
    const col_array **columns;
    TRY(MEM_NEW(col_mem(sparse), columns, sparse->num_children + 1, err));
    for (size_t i = 0; i < sparse->num_children; i++) columns[i] = &sparse->children[i];
    expr_select(filter, columns, sparse->length, marks);
    mem_free(columns);
    return PARKA_OK;
}
