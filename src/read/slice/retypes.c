#include "read/slice/retypes.h"

#include "column/cast/cast.h"
#include "column/path.h"
#include "read/slice/log_blocks.h"
#include "table/schema/promotion.h"

/* ---- Finding the changes ---- */

static const col_field *child_of(const col_field *parent, size_t child) {
    return col_is_repeated(parent) ? col_item(parent) : &parent->children[child];
}

/* The field of `other` that pairs with a child of `parent`, or NULL. Items have no names to go by. */
static const col_field *counterpart(const col_field *parent, size_t child, const col_field *other) {
    if (!other || other->kind != parent->kind) return NULL;
    if (col_is_repeated(parent)) return col_item(other);
    size_t at = col_matching_member(parent, child, other);
    return at == COL_ABSENT ? NULL : &other->children[at];
}

static bool differs_in_type(const col_field *before, const col_field *after) {
    if (!after) return false;
    if (!col_is_nested(before) || before->kind != after->kind) return !col_same_type(before, after);
    for (size_t i = 0; i < before->num_children; i++) {
        if (differs_in_type(child_of(before, i), counterpart(before, i, after))) return true;
    }
    return false;
}

parka_status retypes_any(const retype_step *step, arena *a, bool *out, parka_error *err) {
    const col_field *after;
    TRY(schema_as_in(&step->after, &step->before, a, &after, err));
    *out = differs_in_type(&step->before.full, after);
    return PARKA_OK;
}

static parka_status add_step(const read_context *context, const tl_instant *instant, arena *a, retype_steps *out,
                             parka_error *err) {
    retype_step step = {.commit = instant, .is_overwrite = instant->commit->replaced.count};
    bool retypes;

    /* Without a history a write only widens, which keeps each value. */
    if (!step.is_overwrite && !context->schema->history) return PARKA_OK;
    TRY(schema_load(context->state, (tl_as_of){instant->completed, true, true}, a, &step.before, err));
    TRY(schema_load(context->state, (tl_as_of){instant->completed, true, false}, a, &step.after, err));
    TRY(retypes_any(&step, a, &retypes, err));

    /* A column that an overwrite drops may come back in another type. */
    if (retypes || step.is_overwrite) VEC_PUSH(out, step);
    return VEC_STATUS(out, err);
}

static int order_by_completion(const void *left, const void *right) {
    return strcmp((*(const tl_instant *const *)left)->completed, (*(const tl_instant *const *)right)->completed);
}

parka_status retypes_list(const read_context *context, tl_as_of from, tl_as_of to, arena *a, retype_steps *out,
                          parka_error *err) {
    const tl_timeline *timeline = &context->state->timeline;
    const tl_instant **commits;
    size_t count = 0;
    TRY(ARENA_NEW(a, commits, timeline->count + 1, err));
    for (const tl_instant *instant = timeline->at; instant < timeline->at + timeline->count; instant++) {
        const tl_commit *commit = instant->commit;
        if (commit && commit->schema && !commit->moves_rows_only && tl_sees(to, instant) && !tl_sees(from, instant))
            commits[count++] = instant;
    }
    sort_items(commits, count, sizeof *commits, order_by_completion);

    const tl_instant *last = count ? schema_source(timeline, from) : NULL;
    for (size_t i = 0; i < count; last = commits[i++]) {
        if (last && strcmp(last->commit->schema, commits[i]->commit->schema) != 0)
            TRY(add_step(context, commits[i], a, out, err));
    }
    return PARKA_OK;
}

/* ---- Checking files ---- */

/* One field as a file has it, on either side of a step, and as it is read. Only `own` is never NULL. */
typedef struct {
    const col_field *own, *before, *after, *read;
} field_in_time;

static bool may_skip_step(field_in_time field) {
    if (!field.after || col_same_type(field.before, field.after)) return true;

    /* An inferred number widens without loss. */
    if (field.before->inferred && field.after->inferred && field.after->kind == COL_DECIMAL) return true;
    return promotion_may_skip(field.own, field.before, field.after);
}

static bool outlasts_overwrite(field_in_time field) {
    if (col_same_type(field.before, field.read) || col_same_type(field.own, field.read)) return true;
    return promotion_is_allowed(field.own, field.read);
}

static parka_status check_leaf(const retype_step *step, field_in_time field, const col_path *path, parka_error *err) {
    if (field.own->kind == COL_NULL || field.before->untyped) return PARKA_OK;
    if (may_skip_step(field) && (!step->is_overwrite || outlasts_overwrite(field))) return PARKA_OK;

    char own[COL_TYPE_TEXT_SIZE], other[COL_TYPE_TEXT_SIZE];
    if (!step->commit)
        return err_column(err, PARKA_UNSUPPORTED, path,
                          "is still %s in older files, whose values would change if this write made it %s; first have "
                          "the files written again, as `parka cluster --sort-by` does",
                          col_type_text(field.own, own), col_type_text(field.after, other));
    return err_column(err, PARKA_UNSUPPORTED, path,
                      "is %s in files from before the %s %s, and cannot be read from them as %s; leave the column out, "
                      "or use a query that ends before that change or starts after it",
                      col_type_text(field.own, own), step->is_overwrite ? "overwrite" : "change of type",
                      step->commit->requested, col_type_text(field.read, other));
}

static field_in_time step_into(field_in_time field, size_t child) {
    const col_field *own = field.own;
    return (field_in_time){child_of(own, child), counterpart(own, child, field.before),
                           counterpart(own, child, field.after), counterpart(own, child, field.read)};
}

static parka_status check_field(const retype_step *step, field_in_time field, const col_path *path, parka_error *err) {
    if (!field.before || !field.read) return PARKA_OK;
    if (!col_is_nested(field.own) || field.own->kind != field.read->kind) return check_leaf(step, field, path, err);

    for (size_t i = 0; i < field.own->num_children; i++) {
        field_in_time inner = step_into(field, i);
        TRY(check_field(step, inner, col_is_repeated(field.own) ? path : &(col_path){path, inner.own->name}, err));
    }
    return PARKA_OK;
}

static parka_status check_rows(const retype_steps *steps, data_file *rows, const char *instant, const col_set *columns,
                               parka_error *err) {
    const tl_instant *writer = tl_find_write(&rows->context->state->timeline, instant);
    const col_field *full = &rows->context->schema->full;
    for (const retype_step *step = steps->at; step < steps->at + steps->count; step++) {
        if (step->commit && writer && writer->completed && strcmp(writer->completed, step->commit->completed) >= 0)
            continue;

        field_in_time whole = {.own = rows->own, .read = rows->written};
        TRY(schema_as_written(&step->before, instant, &rows->a, &whole.before, err));
        TRY(schema_as_written(&step->after, instant, &rows->a, &whole.after, err));
        for (size_t column = META_COUNT; column < full->num_children; column++) {
            size_t own = data_file_column(rows, column);
            if (own == COL_ABSENT || (columns && !col_set_has(columns, column))) continue;
            TRY(check_field(step, step_into(whole, own), &(col_path){.name = full->children[column].name}, err));
        }
    }
    return PARKA_OK;
}

parka_status retypes_check_slice(const read_context *context, const retype_steps *steps, const view_slice *slice,
                                 const col_set *columns, parka_error *err) {
    data_file base = {0};
    slice_blocks blocks = {0};
    parka_status rc = PARKA_OK;

    if (slice->base) {
        TRY_DONE(data_file_open_base(context, slice->base, &base, err));
        TRY_DONE(check_rows(steps, &base, slice->base->instant, columns, err));
    }
    if (slice->num_logs) TRY_DONE(log_blocks_load(context, slice, LOGS_FOR_ALL_ROWS, &blocks, err));
    for (size_t i = 0; i < blocks.count; i++) {
        slice_block *block = &blocks.at[i];
        if (block->rows.block) TRY_DONE(check_rows(steps, &block->rows, block->instant.text, columns, err));
    }
done:
    log_blocks_clear(&blocks);
    data_file_close(&base);
    return rc;
}
