/* parka alter: finds the action, checks its arguments, and opens the table for it. */
#include "alter.h"

#include <stdlib.h>
#include <string.h>

static const alter_action *const families[] = {
    alter_columns,
    alter_settings,
    alter_constraints,
};

const alter_action *alter_action_at(size_t index) {
    for (size_t family = 0; family < COUNT_OF(families); family++)
        for (const alter_action *each = families[family]; each->name; each++)
            if (!index--) return each;
    return NULL;
}

void alter_print_actions(void) {
    puts("Actions:");
    const alter_action *each;
    for (size_t i = 0; (each = alter_action_at(i)); i++) {
        char left[80];
        snprintf(left, sizeof left, "%s %s", each->name, each->operands);
        printf("  %-34s%s\n", left, each->summary);
    }
    putchar('\n');
}

/* Says so if there is none. */
static const alter_action *find_action(const invocation *call) {
    const char *name = call->operands[0];
    text_nearest best = {.typed = name};
    const alter_action *each;
    for (size_t i = 0; (each = alter_action_at(i)); i++) {
        if (!strcmp(each->name, name)) return each;
        if (!strcmp(each->name, call->table)) {
            wrong_call(call->command, "the table comes first: parka alter TABLE %s %s", each->name, each->operands);
            return NULL;
        }
        nearest_offer(&best, each->name, NULL);
    }

    if (best.name) wrong_call(call->command, "unknown action '%s'; did you mean '%s'?", name, best.name);
    else wrong_call(call->command, "unknown action '%s'", name);
    return NULL;
}

static int check_arguments(const invocation *call, const alter_action *action) {
    if (call->num_operands < action->least_operands || call->num_operands > action->most_operands)
        return wrong_call(call->command, "%s takes %s", action->name, action->operands);
    for (flag_id id = 0; id < NUM_FLAGS; id++)
        if (call->values[id] && !((action->flags | COMMON_FLAGS) >> id & 1))
            return wrong_call(call->command, "%s has no flag --%s", action->name, flags[id].name);
    return 0;
}

int run_alter(const invocation *call) {
    if (!call->num_operands) return wrong_call(call->command, "alter takes a table, and then an action");
    const alter_action *action = find_action(call);
    if (!action) return EXIT_WRONG_CALL;

    invocation rest = *call;
    rest.verb = action->name;
    rest.operands++;
    rest.num_operands--;
    int status = check_arguments(&rest, action);
    if (status) return status;

    parka_table *table = invocation_open(call);
    if (!table) return EXIT_FAILURE;
    status = action->run(&rest, table);
    parka_table_free(table);
    return status;
}
