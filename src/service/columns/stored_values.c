#include "service/columns/stored_values.h"

#include "column/cast/cast.h"
#include "column/path.h"
#include "commit/unseen.h"
#include "read/slice/log_blocks.h"
#include "table/schema/origin.h"
#include "table/schema/promotion.h"

typedef struct {
    write_target *target;
    const col_field *tagged;
    view_slice *slices;
    size_t num_slices;
} value_check;

/* One field, as a file has it, as the table has it now, and as it is to be. */
typedef struct {
    const col_field *own, *before, *after;
    const col_field *written; /* As `after`, under the file's names. */
} field_in_time;

static parka_status check_leaf(field_in_time field, const col_path *path, bool *must_read, parka_error *err) {
    if (col_same_type(field.before, field.after) || field.own->kind == COL_NULL) return PARKA_OK;
    *must_read |= promotion_may_fail(field.own, field.after);
    if (promotion_may_skip(field.own, field.before, field.after)) return PARKA_OK;

    char own[COL_TYPE_TEXT_SIZE], after[COL_TYPE_TEXT_SIZE];
    return err_column(err, PARKA_UNSUPPORTED, path,
                      "is still %s in older files, whose values would change if they were read as %s; first have the "
                      "files written again, as `parka cluster --sort-by` does",
                      col_type_text(field.own, own), col_type_text(field.after, after));
}

static parka_status check_field(field_in_time field, const col_path *path, bool *must_read, parka_error *err) {
    if (!col_is_nested(field.after)) return check_leaf(field, path, must_read, err);
    if (field.own->kind != field.after->kind || field.before->kind != field.after->kind) return PARKA_OK;
    if (col_is_repeated(field.after)) {
        field_in_time item = {col_item(field.own), col_item(field.before), col_item(field.after),
                              col_item(field.written)};
        return check_field(item, path, must_read, err);
    }

    for (size_t i = 0; i < field.after->num_children; i++) {
        const col_field *member = &field.after->children[i];
        size_t old = origin_find(field.before, member), own = col_matching_member(field.written, i, field.own);
        if (old == COL_ABSENT || own == COL_ABSENT) continue;
        field_in_time inner = {&field.own->children[own], &field.before->children[old], member,
                               &field.written->children[i]};
        TRY(check_field(inner, &(col_path){path, member->name}, must_read, err));
    }
    return PARKA_OK;
}

/* Reads in the file's own type, so that a value which does not fit is not taken for damage. */
static parka_status convert_batch(const data_file *rows, const row_range *range, size_t column, parka_error *err) {
    const read_context *context = rows->context;
    size_t own = data_file_column(rows, column);
    pq_column *reader = NULL;
    col_array values = {0};
    parka_status rc;
    if (rows->block) {
        rc = log_data_read(rows->block, &own, 1, NULL, &values, err);
    } else {
        rc = col_init(context->env->mem, &rows->own->children[own], &values, err);
        if (!rc) rc = pq_column_open(rows->parquet, range->row_group, own, &reader, err);
        if (!rc && range->first) rc = pq_column_skip(reader, range->first, err);
        if (!rc) rc = pq_column_read(reader, range->count, NULL, &values, err);
    }
    rc = data_file_add_context(context, rows->partition, rows->name, rc, err);

    col_field wanted = rows->written->children[column];
    wanted.name = context->schema->full.children[column].name;
    if (!rc && (rc = col_cast(&values, &wanted, COL_CAST_STORED, NULL, err)) == PARKA_BAD_INPUT)
        rc = err_wrap(err, PARKA_SCHEMA_MISMATCH, "a stored value stands in the way%s",
                      context->state->config.mor ? " (one that was replaced counts until `parka compact`)" : "");
    pq_column_free(reader);
    col_clear(&values);
    return rc;
}

static parka_status convert_column(const data_file *rows, size_t column, parka_error *err) {
    if (rows->block) return convert_batch(rows, &(row_range){0}, column, err);
    for (size_t row_group = 0; row_group < pq_file_groups(rows->parquet); row_group++) {
        uint64_t count = pq_row_group_rows(rows->parquet, row_group);
        size_t batch_rows = data_file_batch_rows(rows, row_group, &(col_set){1, &column});
        for (uint64_t first = 0; first < count; first += batch_rows) {
            row_range range = {.row_group = row_group, .first = first, .count = MIN(batch_rows, count - first)};
            TRY(convert_batch(rows, &range, column, err));
        }
    }
    return PARKA_OK;
}

static parka_status check_rows(const value_check *check, const data_file *rows, parka_error *err) {
    const col_field *before = &check->target->table_schema.user;
    for (size_t i = 0; i < check->tagged->num_children; i++) {
        const col_field *after = &check->tagged->children[i];
        size_t column = META_COUNT + i, old = origin_find(before, after), own = data_file_column(rows, column);
        bool must_read = false;
        if (old == COL_ABSENT || own == COL_ABSENT) continue;

        field_in_time field = {&rows->own->children[own], &before->children[old], after,
                               &rows->written->children[column]};
        TRY(check_field(field, &(col_path){.name = after->name}, &must_read, err));
        if (must_read) TRY(convert_column(rows, column, err));
    }
    return PARKA_OK;
}

static parka_status check_slice(void *self, size_t index, parka_error *err) {
    const value_check *check = self;
    const read_context *context = &check->target->reader;
    const view_slice *slice = &check->slices[index];
    data_file base = {0};
    slice_blocks blocks = {0};
    parka_status rc;

    TRY_DONE(progress_poll(&check->target->progress, err));
    if (slice->base) {
        TRY_DONE(data_file_open_base(context, slice->base, &base, err));
        TRY_DONE(check_rows(check, &base, err));
    }
    if (slice->num_logs) TRY_DONE(log_blocks_load(context, slice, LOGS_FOR_ALL_ROWS, &blocks, err));
    for (size_t i = 0; i < blocks.count; i++) {
        if (blocks.at[i].rows.block) TRY_DONE(check_rows(check, &blocks.at[i].rows, err));
    }
done:
    log_blocks_clear(&blocks);
    data_file_close(&base);
    return rc;
}

static bool was_written(const unseen_commits *unseen, const view_file_group *file_group) {
    for (const unseen_commit *other = unseen->at; other < unseen->at + unseen->count; other++) {
        const tl_commit *commit = other->commit;
        if (tl_commit_is_blank(commit)) return true;
        if (commit->num_stats &&
            bsearch(file_group, commit->stats, commit->num_stats, sizeof *commit->stats, tl_file_group_order))
            return true;
    }
    return false;
}

static parka_status choose_slices(value_check *check, const unseen_commits *unseen, parka_error *err) {
    write_target *target = check->target;
    tbl_view *view;
    TRY(ARENA_NEW(&target->a, view, 1, err));
    TRY(view_load(target->state, NULL, &target->a, view, err));
    TRY(ARENA_NEW(&target->a, check->slices, view->count + 1, err));
    for (size_t i = 0; i < view->count; i++) {
        view_slice *slice = &check->slices[check->num_slices];
        if (unseen && !was_written(unseen, &view->at[i])) continue;
        TRY(view_slice_at(view, &view->at[i], TL_NOW, &target->a, slice, err));
        if (!view_slice_exists(slice)) continue;

        view_slice_use_compacted_log(slice);
        TRY(view_check_slice(view, slice, err));
        check->num_slices++;
    }
    return PARKA_OK;
}

parka_status stored_values_check(write_target *target, const col_field *tagged, const tbl_state *checked,
                                 parka_error *err) {
    value_check check = {.target = target, .tagged = tagged};
    unseen_commits unseen = {0};
    parka_status rc = checked ? unseen_list(&checked->timeline, target->state, &unseen, err) : PARKA_OK;
    if (!rc && (!checked || unseen.count)) rc = choose_slices(&check, checked ? &unseen : NULL, err);
    unseen_clear(&unseen);
    return rc ? rc : pool_for(target->env->pool, check.num_slices, check_slice, &check, err);
}
