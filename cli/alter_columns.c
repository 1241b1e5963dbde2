/* The actions of parka alter that change a table's columns. */
#include <stdint.h>
#include <stdlib.h>

#include "alter.h"
#include "report.h"

#define PLACE_FLAGS (FLAG(FIRST) | FLAG(AFTER))

static int commit_changes(const invocation *call, parka_table *table, const parka_column_change *changes,
                          size_t count) {
    parka_commit commit;
    parka_error err;
    parka_status rc = parka_table_alter_columns(table, changes, count, NULL, &commit, &err);
    if (rc) return commit_failure(rc, &err);

    if (call->values[FLAG_JSON]) {
        json_t *json = describe_commit(&commit);
        print_json(json, 0);
        json_decref(json);
    } else {
        fprintf(stderr, "Committed %s\n", commit.requested_time);
    }
    if (commit.service_status) fprintf(stderr, "parka: warning: %s\n", err.message);
    return EXIT_SUCCESS;
}

/* Makes a change of the column that the first operand names. */
static int commit_change(const invocation *call, parka_table *table, parka_column_change change) {
    change.column = call->operands[0];
    change.first = call->values[FLAG_FIRST];
    change.after = call->values[FLAG_AFTER];
    if (change.first && change.after) return wrong_call(call->command, "give either --first or --after");
    return commit_changes(call, table, &change, 1);
}

static int add_column(const invocation *call, parka_table *table) {
    const char *type = call->operands[1], *comment = call->values[FLAG_COMMENT];
    return commit_change(call, table, (parka_column_change){PARKA_COLUMN_ADD, .type = type, .comment = comment});
}

static int drop_columns(const invocation *call, parka_table *table) {
    parka_column_change *changes = calloc(call->num_operands, sizeof *changes);
    if (!changes) return failure("out of memory");
    for (size_t i = 0; i < call->num_operands; i++)
        changes[i] = (parka_column_change){PARKA_COLUMN_DROP, .column = call->operands[i]};
    int status = commit_changes(call, table, changes, call->num_operands);
    free(changes);
    return status;
}

static int rename_column(const invocation *call, parka_table *table) {
    return commit_change(call, table, (parka_column_change){PARKA_COLUMN_RENAME, .new_name = call->operands[1]});
}

static int set_column_type(const invocation *call, parka_table *table) {
    return commit_change(call, table, (parka_column_change){PARKA_COLUMN_SET_TYPE, .type = call->operands[1]});
}

static int set_column_comment(const invocation *call, parka_table *table) {
    return commit_change(call, table, (parka_column_change){PARKA_COLUMN_SET_COMMENT, .comment = call->operands[1]});
}

static int move_column(const invocation *call, parka_table *table) {
    if (!call->values[FLAG_FIRST] && !call->values[FLAG_AFTER])
        return wrong_call(call->command, "move-column needs --first or --after");
    return commit_change(call, table, (parka_column_change){.action = PARKA_COLUMN_MOVE});
}

const alter_action alter_columns[] = {
    {"add-column", "COLUMN TYPE", "add a column, which is null in the stored rows", 2, 2,
     FLAG(JSON) | PLACE_FLAGS | FLAG(COMMENT), add_column},
    {"drop-column", "COLUMN...", "drop columns", 1, SIZE_MAX, FLAG(JSON), drop_columns},
    {"rename-column", "COLUMN NAME", "rename a column; a.b is a member of a", 2, 2, FLAG(JSON), rename_column},
    {"set-column-type", "COLUMN TYPE", "promote a column to another type", 2, 2, FLAG(JSON), set_column_type},
    {"set-column-comment", "COLUMN TEXT", "describe a column", 2, 2, FLAG(JSON), set_column_comment},
    {"move-column", "COLUMN", "move a column, with --first or --after", 1, 1, FLAG(JSON) | PLACE_FLAGS, move_column},
    {0},
};
