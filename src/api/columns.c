/* parka_table_alter_columns. */
#include "api/arguments.h"
#include "column/arrow/arrow.h"
#include "format/text/types/type_text.h"
#include "service/after_commit.h"
#include "service/columns/alter.h"
#include "table/schema/edit.h"
#include "util/encoding/utf8.h"

typedef struct {
    const parka_column_change *at;
    size_t count;
    col_field *types; /* For each change that has one. */
} change_list;

static parka_status check_text(const char *text, parka_error *err) {
    if (!text || utf8_valid_bytes(span_of_text(text)) == strlen(text)) return PARKA_OK;
    return err_set(err, PARKA_BAD_INPUT, "a column's name or type is not UTF-8");
}

static parka_status take_change(arena *a, const parka_column_change *change, col_field *out_type, parka_error *err) {
    if ((unsigned)change->action > PARKA_COLUMN_MOVE)
        return err_set(err, PARKA_BAD_INPUT, "unknown change of a column: %d", (int)change->action);
    API_REQUIRE(change->column, err);
    TRY(check_text(change->column, err));
    TRY(check_text(change->new_name, err));
    TRY(check_text(change->type, err));

    if (change->action == PARKA_COLUMN_RENAME) API_REQUIRE(change->new_name, err);
    if (change->action == PARKA_COLUMN_MOVE && !change->first && !change->after)
        return err_set(err, PARKA_BAD_INPUT, "say where column '%s' goes: first, or after another", change->column);
    if (change->action != PARKA_COLUMN_ADD && change->action != PARKA_COLUMN_SET_TYPE) return PARKA_OK;

    if (!change->type == !change->arrow_type)
        return err_set(err, PARKA_BAD_INPUT, "column '%s' needs one type, as text or in Arrow", change->column);
    if (change->type) return text_parse_type(a, span_of_text(change->type), out_type, err);

    col_field holder;
    TRY(col_schema_import(a, change->arrow_type, &holder, err));
    if (holder.num_children != 1) return err_set(err, PARKA_BAD_INPUT, "arrow_type must have exactly one child");
    *out_type = holder.children[0];
    return PARKA_OK;
}

static parka_status apply_changes(void *context, arena *a, col_field *columns, parka_error *err) {
    const change_list *changes = context;
    for (size_t i = 0; i < changes->count; i++) TRY(schema_edit(a, &changes->at[i], &changes->types[i], columns, err));
    return PARKA_OK;
}

parka_status parka_table_alter_columns(parka_table *table, const parka_column_change *changes, size_t num_changes,
                                       const parka_write_options *options, parka_commit *out, parka_error *err) {
    parka_write_options taken;
    API_REQUIRE(table, err);
    if (!changes || !num_changes) return err_set(err, PARKA_BAD_INPUT, "no change of a column was given");
    TRY(api_read_options(options, &taken, err));
    if (taken.num_checkpoints) API_REQUIRE(taken.checkpoints, err);

    arena a = {.mem = table->env.mem};
    change_list list = {changes, num_changes, NULL};
    columns_request request = {apply_changes,
                               &list,
                               {.at = taken.checkpoints, .count = taken.num_checkpoints},
                               taken.progress,
                               taken.progress_data};
    parka_commit commit;
    parka_status rc = ARENA_NEW(&a, list.types, num_changes, err);
    for (size_t i = 0; !rc && i < num_changes; i++) rc = take_change(&a, &changes[i], &list.types[i], err);
    if (!rc) rc = columns_alter(table, &request, &commit, err);
    arena_clear(&a);
    TRY(rc);

    /* Only the views follow. A service that is due waits for the next write, since it might rewrite files. */
    table_change change = {.progress = taken.progress, .progress_data = taken.progress_data};
    commit.service_status = after_commit(table, &change, err);
    if (out) *out = commit;
    return PARKA_OK;
}
