/* The actions of parka alter that add and drop constraints. */
#include <stdlib.h>

#include "alter.h"
#include "progress.h"

static int report(parka_status rc, const parka_error *err, const char *done, const char *subject) {
    if (rc == PARKA_CANCELLED) progress_exit_if_signalled("parka: cancelled; nothing was changed\n");
    if (rc) return commit_failure(rc, err);

    fputs(done, stderr);
    print_escaped(stderr, subject, false);
    fputc('\n', stderr);
    return EXIT_SUCCESS;
}

static parka_constraint_options watched_by(progress_bar *bar) {
    parka_constraint_options options = PARKA_CONSTRAINT_OPTIONS_INIT;
    options.progress = progress_report;
    options.progress_data = bar;
    progress_begin(bar, false);
    return options;
}

static int add_constraint(const invocation *call, parka_table *table) {
    progress_bar bar = {0};
    parka_error err;
    parka_constraint_options options = watched_by(&bar);
    parka_status rc = parka_table_add_constraint(table, call->operands[0], call->operands[1], &options, &err);
    progress_end(&bar);
    return report(rc, &err, "Every row passes; added the constraint ", call->operands[0]);
}

static int drop_constraint(const invocation *call, parka_table *table) {
    parka_error err;
    parka_status rc = parka_table_drop_constraint(table, call->operands[0], false, &err);
    return report(rc, &err, "Dropped the constraint ", call->operands[0]);
}

static int set_not_null(const invocation *call, parka_table *table) {
    progress_bar bar = {0};
    parka_error err;
    parka_constraint_options options = watched_by(&bar);
    parka_status rc = parka_table_set_not_null(table, call->operands[0], &options, &err);
    progress_end(&bar);
    return report(rc, &err, "Every row passes; set NOT NULL on ", call->operands[0]);
}

static int drop_not_null(const invocation *call, parka_table *table) {
    parka_error err;
    parka_status rc = parka_table_drop_not_null(table, call->operands[0], &err);
    return report(rc, &err, "Dropped NOT NULL from ", call->operands[0]);
}

const alter_action alter_constraints[] = {
    {"add-constraint", "NAME CONDITION", "refuse rows for which this SQL is false", 2, 2, .run = add_constraint},
    {"drop-constraint", "NAME", "take such rows again", 1, 1, .run = drop_constraint},
    {"set-not-null", "COLUMN", "refuse nulls in a column", 1, 1, .run = set_not_null},
    {"drop-not-null", "COLUMN", "take them again", 1, 1, .run = drop_not_null},
    {0},
};
