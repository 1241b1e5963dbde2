#include "read/slice/selection.h"

#include "read/slice/probe.h"
#include "table/keygen/partition_path.h"

/* A zone is a row group or a page with its statistics. Columns break into pages at different rows, so their zones
 * are walked together, in stretches within which no column changes its zone. */
typedef struct {
    const read_selection *selection;
    const data_file *base;
    col_set columns;
    pq_zones *zones;
    size_t *current;     /* For each column, the zone that the stretch lies in. */
    expr_bounds *bounds; /* For each column of the full schema. */
} zone_walk;

static expr_bounds bounds_of(const pq_zones *zones, size_t zone) {
    const uint64_t *edges = zones->first_rows.at;
    int64_t nulls = zones->null_counts.at[zone];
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
static uint64_t enter_stretch(zone_walk *walk, uint64_t first, uint64_t end) {
    for (size_t i = 0; i < walk->columns.count; i++) {
        const uint64_t *edges = walk->zones[i].first_rows.at;
        walk->bounds[walk->columns.at[i]] = (expr_bounds){0};
        if (!walk->zones[i].count) continue;
        while (edges[walk->current[i] + 1] <= first) walk->current[i]++;
        walk->bounds[walk->columns.at[i]] = bounds_of(&walk->zones[i], walk->current[i]);
        end = MIN(end, edges[walk->current[i] + 1]);
    }
    return end;
}

/* Gives in `passed` how many rows of a row group may be selected. With `ranges` it goes by the statistics of pages,
 * and adds those rows. With NULL it goes by the row group's statistics alone, which are cheaper. */
static parka_status walk_row_group(zone_walk *walk, const row_range *row_group, row_ranges *ranges, uint64_t *passed,
                                   parka_error *err) {
    const read_selection *selection = walk->selection;
    parka_status rc = PARKA_OK;
    size_t most_rows = ranges ? data_file_batch_rows(walk->base, row_group->row_group, &selection->columns) : 0;
    for (size_t i = 0; !rc && i < walk->columns.count; i++) {
        walk->current[i] = 0;
        rc = data_file_zones(walk->base, row_group->row_group, walk->columns.at[i], ranges != NULL, &walk->zones[i],
                             err);
    }

    *passed = 0;
    for (uint64_t first = 0, end; !rc && first < row_group->count; first = end) {
        end = enter_stretch(walk, first, row_group->count);
        if (!may_hold_commits(selection->commits, &walk->bounds[META_COMMIT_TIME])) continue;
        if (selection->filter && !expr_may_match(selection->filter, walk->bounds)) continue;
        if (ranges) ranges_add(ranges, row_group->row_group, row_group->row_group_start, first, end, most_rows);
        *passed += end - first;
    }
    for (size_t i = 0; i < walk->columns.count; i++) pq_zones_clear(&walk->zones[i]);
    return rc;
}

static parka_status walk_file(zone_walk *walk, arena *a, row_ranges *ranges, parka_error *err) {
    const read_context *context = walk->base->context;
    TRY(col_set_init(a, walk->selection->filter_columns.count + 1, &walk->columns, err));
    col_set_add_all(&walk->columns, &walk->selection->filter_columns);
    if (walk->selection->commits) col_set_add(&walk->columns, META_COMMIT_TIME);
    TRY(ARENA_NEW(a, walk->zones, walk->columns.count + 1, err));
    TRY(ARENA_NEW(a, walk->current, walk->columns.count + 1, err));
    TRY(ARENA_NEW(a, walk->bounds, context->schema->full.num_children, err));
    for (row_range row_group = {0}; row_group.row_group < pq_file_groups(walk->base->parquet);
         row_group.row_group++, row_group.row_group_start += row_group.count) {
        uint64_t passed;
        row_group.count = pq_row_group_rows(walk->base->parquet, row_group.row_group);
        TRY(walk_row_group(walk, &row_group, NULL, &passed, err));
        if (passed) TRY(walk_row_group(walk, &row_group, ranges, &passed, err));
        READ_COUNT(context, groups_read, passed > 0);
        READ_COUNT(context, groups_skipped, passed == 0);
        READ_COUNT(context, rows_skipped, passed ? row_group.count - passed : 0);
    }
    return VEC_STATUS(ranges, err);
}

parka_status selection_plan_base(const read_selection *selection, const data_file *base, row_ranges *ranges,
                                 parka_error *err) {
    zone_walk walk = {.selection = selection, .base = base};
    arena a = {.mem = ranges->mem};
    parka_status rc = walk_file(&walk, &a, ranges, err);
    arena_clear(&a);
    return rc;
}

/* Whether a partition path gives the column's value exactly. Spark formats other types in more than one way, and
 * some of those lose digits. */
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
