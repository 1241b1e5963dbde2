/* Drops the tasks whose slices the metadata table's statistics rule out, before any of their files is opened.
 *
 * A slice is bounded column by column over all its files, since under partial updates a row draws on several. */
#include "metadata/definitions.h"
#include "metadata/records/stats_values.h"
#include "metadata/slice/search.h"
#include "read/plan/plan.h"

/* What is known of one column, over a slice or a partition. */
typedef struct {
    size_t lacking;         /* Its files whose statistics have not been found, or cannot be trusted. */
    size_t least, greatest; /* One more than their rows in the column's `values`; 0 without any. */
    bool has_nulls;
} extent;

typedef struct {
    const char *partition;
    const view_slice *slice; /* NULL for the whole partition. */
    bool ruled_out;
} subject;

typedef struct {
    read_plan *plan;
    arena a;
    mdt_snapshot snapshot;
    col_set columns;
    col_array values; /* A sparse batch, with the bounds of each of those. */
    col_array keys;
    buf extent_of;   /* For each key a uint32. */
    extent *extents; /* For each subject and column. */
} skipper;

static parka_status take_stats(void *self, size_t row, mdt_values found, parka_error *err) {
    skipper *s = self;
    uint32_t number = BUF_ITEMS(&s->extent_of, uint32_t)[row];
    col_array *values = &s->values.children[s->columns.at[number % s->columns.count]];
    extent *e = &s->extents[number];
    size_t first = values->length;
    mdt_stats stats;
    TRY(mdt_stats_fold(found, &stats, err));
    TRY(mdt_stats_trusted_bounds(&stats, values, err));
    if (values->length == first) {
        e->lacking -= !stats.deleted && !stats.num_values && !stats.wrapper; /* A log of nothing but deletes. */
        return PARKA_OK;
    }
    e->lacking--;
    e->has_nulls |= stats.num_nulls != 0;
    if (!e->least || col_rows_compare(values, first, values, e->least - 1) < 0) e->least = first + 1;
    if (!e->greatest || col_rows_compare(values, first + 1, values, e->greatest - 1) > 0) e->greatest = first + 2;
    return PARKA_OK;
}

static void ask(skipper *s, const subject *about, const view_file *file, uint32_t number) {
    const char *column = s->plan->schema.full.children[s->columns.at[number % s->columns.count]].name;
    mdt_stats_key(column, about->partition, file ? file->name : NULL, &s->keys.values);
    buf_put_le32(&s->keys.offsets, (uint32_t)s->keys.values.size);
    buf_put_le32(&s->extent_of, number);
    s->extents[number].lacking++;
}

static parka_status judge(skipper *s, subject *about, const extent *extents, expr_bounds *bounds, col_array *pairs,
                          parka_error *err) {
    for (size_t i = 0; i < s->columns.count; i++) {
        const extent *e = &extents[i];
        size_t column = s->columns.at[i];
        bounds[column] = (expr_bounds){0};
        if (e->lacking || !e->least) continue;
        for (size_t side = 0; side < 2; side++) {
            col_array *bound = &pairs[side].children[column];
            col_reset(bound);
            TRY(col_append_range(bound, &s->values.children[column], (side ? e->greatest : e->least) - 1, 1, err));
        }
        bounds[column] = (expr_bounds){&pairs[0].children[column], &pairs[1].children[column], 0, !e->has_nulls, false};
    }
    about->ruled_out = !expr_may_match(s->plan->selection.filter, bounds);
    return PARKA_OK;
}

static parka_status new_batch(const skipper *s, col_array *out, parka_error *err) {
    const col_field *full = &s->plan->schema.full;
    TRY(col_init_sparse(s->a.mem, full, 0, out, err));
    for (size_t i = 0; i < s->columns.count; i++)
        TRY(col_init(s->a.mem, &full->children[s->columns.at[i]], &out->children[s->columns.at[i]], err));
    return PARKA_OK;
}

static parka_status rule_out(skipper *s, mdt_index index, subject *subjects, size_t count, parka_error *err) {
    size_t width = s->columns.count;
    col_array pairs[2] = {0};
    expr_bounds *bounds;
    parka_status rc;
    if (!width || !count || count * width > UINT32_MAX) return PARKA_OK;
    s->extent_of.size = 0;
    TRY_DONE(ARENA_NEW(&s->a, bounds, s->plan->schema.full.num_children, err));
    TRY_DONE(ARENA_NEW(&s->a, s->extents, count * width, err));
    TRY_DONE(col_init(s->a.mem, &keymap_strings, &s->keys, err));
    TRY_DONE(new_batch(s, &s->values, err));
    for (size_t side = 0; side < 2; side++) TRY_DONE(new_batch(s, &pairs[side], err));
    for (uint32_t number = 0; number < count * width; number++) {
        const subject *about = &subjects[number / width];
        if (about->ruled_out) continue;
        if (!about->slice || about->slice->base) ask(s, about, about->slice ? about->slice->base : NULL, number);
        for (size_t i = 0; about->slice && i < about->slice->num_logs; i++)
            ask(s, about, about->slice->logs[i], number);
    }
    TRY_DONE(buf_status(&s->extent_of, err));
    TRY_DONE(col_commit_rows(&s->keys, BUF_COUNT(&s->extent_of, uint32_t), NULL, err));
    TRY_DONE(mdt_find(&s->snapshot, index, &s->keys, NULL, take_stats, s, err));
    for (size_t i = 0; i < count; i++) {
        if (!subjects[i].ruled_out) TRY_DONE(judge(s, &subjects[i], s->extents + i * width, bounds, pairs, err));
    }
done:
    col_clear(&pairs[0]);
    col_clear(&pairs[1]);
    col_clear(&s->values);
    col_clear(&s->keys);
    return rc;
}

/* Spark's bounds of a partition replace the earlier ones, in the order of instants, so they can lose a slower writer's.
 */
static bool partition_bounds_hold(const read_plan *plan) {
    const tl_timeline *timeline = &plan->state->timeline;
    const char *last_completed = "";
    for (const tl_instant *instant = timeline->at; instant < timeline->at + timeline->count; instant++) {
        if (!instant->commit || instant->commit->by_parka) continue;
        if (strcmp(instant->completed, last_completed) < 0) return false;
        last_completed = instant->completed;
    }
    return !plan->query.end && !query_is_ranged(plan->query.kind);
}

/* With `indexed`, only those of them that are defined there. */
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
        /* Ours may have been merged into Spark's, and then no longer show who made them. */
        if (indexed && (field->kind == COL_FLOAT || field->kind == COL_DOUBLE)) wanted = false;
        if (config->drops_partition_columns && text_list_has(config->partition_fields, field->name)) wanted = false;
        if (wanted && !col_is_nested(field)) col_set_add(&s->columns, column);
    }
}

static parka_status rule_out_partitions(skipper *s, subject *slices, size_t count, size_t *out_count,
                                        parka_error *err) {
    mdt_columns indexed;
    subject *partitions;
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

static parka_status skip_tasks(skipper *s, mdt_indexes indexes, parka_error *err) {
    read_plan *plan = s->plan;
    scan_split *tasks = BUF_ITEMS(&plan->tasks, scan_split);
    size_t count = BUF_COUNT(&plan->tasks, scan_split), kept = 0, partitions = 0;
    subject *slices;
    TRY(mdt_open(plan->state, indexes, &s->snapshot, err));
    if (!s->snapshot.answers) return PARKA_OK;
    TRY(col_set_init(&s->a, plan->selection.filter_columns.count + 1, &s->columns, err));
    TRY(ARENA_NEW(&s->a, slices, count, err));
    for (size_t i = 0; i < count; i++) slices[i] = (subject){tasks[i].after.group->partition, &tasks[i].after, false};
    if (indexes & MDT_BIT(MDT_PARTITION_STATS)) TRY(rule_out_partitions(s, slices, count, &partitions, err));
    choose_columns(s, NULL);
    TRY(rule_out(s, MDT_COLUMN_STATS, slices, count, err));
    for (size_t i = 0; i < count; i++) {
        if (!slices[i].ruled_out) tasks[kept++] = tasks[i];
    }
    plan->tasks.size = kept * sizeof *tasks;
    plan->slices_skipped = count - kept;
    plan->partitions_read -= partitions;
    plan->partitions_skipped += partitions;
    return PARKA_OK;
}

parka_status plan_skip_slices(read_plan *plan, parka_error *err) {
    const tbl_state *state = plan->state;
    mdt_indexes indexes = mdt_listed(&state->config) & (MDT_BIT(MDT_COLUMN_STATS) | MDT_BIT(MDT_PARTITION_STATS));
    TRY(buf_status(&plan->tasks, err));
    /* Statistics go by name, which under schema-on-read may have been another column's. */
    if (!(indexes & MDT_BIT(MDT_COLUMN_STATS)) || !plan->selection.filter || !plan->tasks.size ||
        plan->schema.history || state->ignores_metadata || state->ignores_statistics ||
        plan->index_used == INDEX_RECORD)
        return PARKA_OK;
    skipper s = {.plan = plan, .a.mem = plan->a.mem, .extent_of.mem = plan->a.mem};
    parka_status rc = skip_tasks(&s, partition_bounds_hold(plan) ? indexes : MDT_BIT(MDT_COLUMN_STATS), err);
    mdt_close(&s.snapshot);
    buf_clear(&s.extent_of);
    arena_clear(&s.a);
    return mdt_can_do_without(rc) ? PARKA_OK : rc;
}
