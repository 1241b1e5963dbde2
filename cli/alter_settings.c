/* The actions of parka alter that change a table's stored settings, its type and its version. */
#include <stdlib.h>
#include <string.h>

#include "alter.h"
#include "progress.h"

#define CHANGE_CANCELLED "parka: cancelled; run it again to finish\n"

static int change(parka_table *table, const parka_option *changes, size_t count) {
    progress_bar bar = {0};
    parka_property_options options = PARKA_PROPERTY_OPTIONS_INIT;
    options.progress = progress_report;
    options.on_notice = progress_warn;
    options.progress_data = options.notice_data = &bar;

    parka_error err;
    progress_begin(&bar, false);
    parka_status rc = parka_table_set_properties(table, changes, count, &options, &err);
    progress_end(&bar);
    if (rc == PARKA_CANCELLED) progress_exit_if_signalled(CHANGE_CANCELLED);
    if (rc) return failure(err.message);

    for (const parka_option *each = changes; each < changes + count; each++) {
        fputs(each->value ? "Set " : "Unset ", stderr);
        print_escaped(stderr, each->key, false);
        fputs(each->value ? " to " : "", stderr);
        print_escaped(stderr, each->value ? each->value : "", false);
        fputc('\n', stderr);
    }
    return EXIT_SUCCESS;
}

static int change_operands(const invocation *call, parka_table *table) {
    bool sets = !strcmp(call->verb, "set");
    parka_option *changes = calloc(call->num_operands, sizeof *changes);
    int status = changes ? 0 : failure("out of memory");
    for (size_t i = 0; changes && !status && i < call->num_operands; i++) {
        char *equals = strchr(call->operands[i], '=');
        if (sets == !equals) status = wrong_call(call->command, sets ? "set takes KEY=VALUE" : "unset takes KEY alone");
        if (equals) *equals = 0;
        changes[i] = (parka_option){call->operands[i], equals ? equals + 1 : NULL};
    }

    if (changes && !status) status = change(table, changes, call->num_operands);
    free(changes);
    return status;
}

static int set_type(const invocation *call, parka_table *table) {
    if (!find_choice("cow|mor", call->operands[0]))
        return wrong_call(call->command, "set-type takes cow or mor, not '%s'", call->operands[0]);
    return change(table, &(parka_option){"hoodie.table.type", call->operands[0]}, 1);
}

static int set_version(const invocation *call, parka_table *table) {
    return change(table, &(parka_option){"hoodie.table.version", call->operands[0]}, 1);
}

const alter_action alter_settings[] = {
    {"set", "KEY=VALUE...", "store options, such as the retention, the codec or CDC", 1, SIZE_MAX, 0, change_operands},
    {"unset", "KEY...", "put options back to their defaults", 1, SIZE_MAX, 0, change_operands},
    {"set-type", "cow|mor", "make it copy on write, or merge on read", 1, 1, 0, set_type},
    {"set-version", "6|8|9", "upgrade or downgrade its format", 1, 1, 0, set_version},
    {0},
};
