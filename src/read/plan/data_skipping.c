/* Data skipping: drops the splits that the metadata table's statistics rule out, before any of their files is
 * opened. Partition statistics are tried first, and then column statistics for the slices that remain.
 *
 * A slice's bounds for a column span all its files, since under partial updates one row may draw on several files. */
#include "metadata/definitions.h"
#include "metadata/records/stats_values.h"
#include "metadata/slice/search.h"
#include "read/plan/plan.h"
#include "util/vec.h"

/* What is known of one column, over a slice or a partition. */
typedef struct {
    size_t lacking;         /* How many files have no statistics that can be trusted. Any such file voids the bounds. */
    size_t least, greatest; /* Rows of the column in `values`, plus one. 0 if there is no bound yet. */
    bool has_nulls;
    bool needs_bounds; /* The column had another name, so a record without values may only have missed it. */
} extent;

/* A slice or a partition that may be ruled out. */
typedef struct {
    const char *partition;
    const view_slice *slice; /* NULL for the whole partition. */
    bool ruled_out;
} candidate;

typedef struct {
    read_plan *plan;
    arena a;
    mdt_snapshot snapshot;
    col_set columns;         /* The filter's columns that statistics can speak of. */
    name_tenure *tenures;    /* For each of them. */
    col_array values;        /* A sparse batch that collects the bounds found for those columns. */
    col_array keys;          /* The keys to look up in the metadata table. */
    VEC(uint32_t) extent_of; /* For each key, the index in `extents` that its answer goes to. */
    extent *extents;         /* A row of `columns.count` for each candidate. */
} skipper;

static parka_status take_stats(void *self, size_t row, mdt_values found, parka_error *err) {
    skipper *s = self;
    uint32_t number = s->extent_of.at[row];
    col_array *values = &s->values.children[s->columns.at[number % s->columns.count]];
    extent *known = &s->extents[number];
    size_t first = values->length;
    mdt_stats stats;

    TRY(mdt_stats_fold(found, &stats, err));
    TRY(mdt_stats_trusted_bounds(&stats, values, err));
    if (values->length == first) {
        bool has_only_deletes = !stats.deleted && !stats.num_values && !stats.wrapper;
        known->lacking -= has_only_deletes && !known->needs_bounds;
        return PARKA_OK;
    }

    known->lacking--;
    known->has_nulls |= stats.num_nulls != 0;
    if (!known->least || col_rows_compare(values, first, values, known->least - 1) < 0) known->least = first + 1;
    if (!known->greatest || col_rows_compare(values, first + 1, values, known->greatest - 1) > 0)
        known->greatest = first + 2;
    return PARKA_OK;
}

/* Adds the key of a file's statistics, or the partition's if `file` is NULL. It counts as lacking until take_stats
 * gets an answer. Statistics are stored by name, so they are not asked for where that may have meant another column. */
static void add_stats_key(skipper *s, const candidate *item, const view_file *file, uint32_t number) {
    const char *column = s->plan->schema.full.children[s->columns.at[number % s->columns.count]].name;
    name_tenure tenure = s->tenures[number % s->columns.count];
    s->extents[number].lacking++;
    s->extents[number].needs_bounds = !tenure.is_constant;
    if (!tenure.is_constant && (!file || strtoll(file->instant, NULL, 10) < tenure.sole_from)) return;

    mdt_stats_key(column, item->partition, file ? file->name : NULL, &s->keys.values);
    buf_put_le32(&s->keys.offsets, (uint32_t)s->keys.values.size);
    VEC_PUSH(&s->extent_of, number);
}

/* Tests the filter against a candidate's extents. `bounds` and the two batches of `pairs` are scratch space. */
static parka_status test_candidate(skipper *s, candidate *item, const extent *extents, expr_bounds *bounds,
                                   col_array *pairs, parka_error *err) {
    for (size_t i = 0; i < s->columns.count; i++) {
        const extent *known = &extents[i];
        size_t column = s->columns.at[i];
        bounds[column] = (expr_bounds){0};
        if (known->lacking || !known->least) continue;
        for (size_t side = 0; side < 2; side++) {
            col_array *bound = &pairs[side].children[column];
            col_reset(bound);
            TRY(col_append_range(bound, &s->values.children[column], (side ? known->greatest : known->least) - 1, 1,
                                 err));
        }
        bounds[column] =
            (expr_bounds){&pairs[0].children[column], &pairs[1].children[column], 0, !known->has_nulls, false};
    }
    item->ruled_out = !expr_may_match(s->plan->selection.filter, bounds);
    return PARKA_OK;
}

static parka_status new_batch(const skipper *s, col_array *out, parka_error *err) {
    const col_field *full = &s->plan->schema.full;
    TRY(col_init_sparse(s->a.mem, full, 0, out, err));
    for (size_t i = 0; i < s->columns.count; i++)
        TRY(col_init(s->a.mem, &full->children[s->columns.at[i]], &out->children[s->columns.at[i]], err));
    return PARKA_OK;
}

static parka_status rule_out(skipper *s, mdt_index index, candidate *candidates, size_t count, parka_error *err) {
    const tbl_schema *schema = &s->plan->schema;
    size_t width = s->columns.count;
    col_array pairs[2] = {0};
    expr_bounds *bounds;
    parka_status rc;
    if (!width || !count || count * width > UINT32_MAX) return PARKA_OK;

    VEC_RESET(&s->extent_of);
    TRY_DONE(ARENA_NEW(&s->a, bounds, s->plan->schema.full.num_children, err));
    TRY_DONE(ARENA_NEW(&s->a, s->extents, count * width, err));
    TRY_DONE(ARENA_NEW(&s->a, s->tenures, width, err));
    for (size_t i = 0; i < width; i++)
        s->tenures[i] = schema_name_tenure(schema->history, schema->full.children[s->columns.at[i]].name);
    TRY_DONE(col_init(s->a.mem, &keymap_strings, &s->keys, err));
    TRY_DONE(new_batch(s, &s->values, err));
    for (size_t side = 0; side < 2; side++) TRY_DONE(new_batch(s, &pairs[side], err));

    for (uint32_t number = 0; number < count * width; number++) {
        const candidate *item = &candidates[number / width];
        if (item->ruled_out) continue;
        if (!item->slice || item->slice->base) add_stats_key(s, item, item->slice ? item->slice->base : NULL, number);
        for (size_t i = 0; item->slice && i < item->slice->num_logs; i++)
            add_stats_key(s, item, item->slice->logs[i], number);
    }

    TRY_DONE(VEC_STATUS(&s->extent_of, err));
    TRY_DONE(col_commit_rows(&s->keys, s->extent_of.count, NULL, err));
    TRY_DONE(mdt_find(&s->snapshot, index, &s->keys, NULL, take_stats, s, err));

    for (size_t i = 0; i < count; i++) {
        if (!candidates[i].ruled_out)
            TRY_DONE(test_candidate(s, &candidates[i], s->extents + i * width, bounds, pairs, err));
    }

done:
    col_clear(&pairs[0]);
    col_clear(&pairs[1]);
    col_clear(&s->values);
    col_clear(&s->keys);
    return rc;
}

/* Whether partition statistics can be trusted for this query. They describe only the latest snapshot. */
static bool can_trust_partition_stats(const read_plan *plan) {
    return mdt_partition_stats_are_in_order(plan->state) && !plan->query.end && !query_is_ranged(plan->query.kind);
}

/* Picks the filter's columns to look up. For partition statistics, `indexed` has the columns that the index covers;
 * otherwise it is NULL. */
static void choose_columns(skipper *s, const mdt_columns *indexed) {
    const read_plan *plan = s->plan;
    const tbl_config *config = &plan->state->config;
    s->columns.count = 0;
    for (size_t i = 0; i < plan->selection.filter_columns.count; i++) {
        size_t column = plan->selection.filter_columns.at[i];
        const col_field *field = &plan->schema.full.children[column];
        bool wanted = !indexed;
        for (size_t j = 0; indexed && j < indexed->count; j++)
            wanted |= indexed->at[j].defined && indexed->at[j].top == column;

        /* Only parka's bounds of floats are trusted. A partition's may have been merged with Spark's, and then no
         * longer show who made them. */
        if (indexed && (field->kind == COL_FLOAT || field->kind == COL_DOUBLE)) wanted = false;
        if (config->drops_partition_columns && text_list_has(config->partition_fields, field->name)) wanted = false;
        if (wanted && !col_is_nested(field)) col_set_add(&s->columns, column);
    }
}

static parka_status rule_out_partitions(skipper *s, candidate *slices, size_t count, size_t *out_count,
                                        parka_error *err) {
    mdt_columns indexed;
    candidate *partitions;
    size_t num_partitions = 0;

    TRY(mdt_columns_load(s->plan->state, &s->plan->schema, &s->a, &indexed, err));
    TRY(ARENA_NEW(&s->a, partitions, count, err));
    for (size_t i = 0; i < count; i++) {
        if (!i || strcmp(slices[i - 1].partition, slices[i].partition) != 0)
            partitions[num_partitions++].partition = slices[i].partition;
    }

    choose_columns(s, &indexed);
    TRY(rule_out(s, MDT_PARTITION_STATS, partitions, num_partitions, err));

    for (size_t i = 0, at = 0; i < count; i++) {
        at += strcmp(partitions[at].partition, slices[i].partition) != 0;
        slices[i].ruled_out = partitions[at].ruled_out;
    }
    for (size_t i = 0; i < num_partitions; i++) *out_count += partitions[i].ruled_out;
    return PARKA_OK;
}

static parka_status skip_splits(skipper *s, mdt_indexes indexes, parka_error *err) {
    read_plan *plan = s->plan;
    scan_split *splits = plan->splits.at;
    size_t count = plan->splits.count, kept = 0, partitions = 0;
    candidate *slices;

    TRY(mdt_open(plan->state, indexes, &s->snapshot, err));
    if (!s->snapshot.answers) return PARKA_OK;
    TRY(col_set_init(&s->a, plan->selection.filter_columns.count + 1, &s->columns, err));
    TRY(ARENA_NEW(&s->a, slices, count, err));
    for (size_t i = 0; i < count; i++)
        slices[i] = (candidate){splits[i].after.group->partition, &splits[i].after, false};

    if (indexes & MDT_BIT(MDT_PARTITION_STATS)) TRY(rule_out_partitions(s, slices, count, &partitions, err));
    choose_columns(s, NULL);
    TRY(rule_out(s, MDT_COLUMN_STATS, slices, count, err));

    for (size_t i = 0; i < count; i++) {
        if (!slices[i].ruled_out) splits[kept++] = splits[i];
    }

    plan->splits.count = kept;
    plan->slices_skipped = count - kept;
    plan->partitions_read -= partitions;
    plan->partitions_skipped += partitions;
    return PARKA_OK;
}

parka_status plan_skip_slices(read_plan *plan, parka_error *err) {
    const tbl_state *state = plan->state;
    mdt_indexes indexes = mdt_listed(&state->config) & (MDT_BIT(MDT_COLUMN_STATS) | MDT_BIT(MDT_PARTITION_STATS));
    TRY(VEC_STATUS(&plan->splits, err));

    bool has_statistics = indexes & MDT_BIT(MDT_COLUMN_STATS);
    bool is_turned_off = state->ignores_metadata || state->ignores_statistics;
    bool may_skip_any = plan->selection.filter && plan->splits.count && plan->index_used != INDEX_RECORD;
    if (!has_statistics || is_turned_off || !may_skip_any) return PARKA_OK;

    skipper s = {.plan = plan, .a.mem = plan->a.mem, .extent_of.mem = plan->a.mem};
    parka_status rc = skip_splits(&s, can_trust_partition_stats(plan) ? indexes : MDT_BIT(MDT_COLUMN_STATS), err);
    mdt_close(&s.snapshot);
    VEC_CLEAR(&s.extent_of);
    arena_clear(&s.a);
    return mdt_can_do_without(rc) ? PARKA_OK : rc;
}
