/* parka alter TABLE ACTION [OPERANDS]. Each family of actions has a file, and a line in the list in alter.c. */
#pragma once

#include "cli.h"

typedef struct {
    const char *name;
    const char *operands; /* As --help shows them. */
    const char *summary;
    size_t least_operands, most_operands;
    flag_set flags; /* Beside COMMON_FLAGS. The command's entry in commands.c has those of all actions. */
    /* The call's operands are those after the action's name. Returns the exit status. */
    int (*run)(const invocation *call, parka_table *table);
} alter_action;

/* Each family ends with an entry that has no name. */

extern const alter_action alter_columns[];
extern const alter_action alter_settings[];
extern const alter_action alter_constraints[];

/* The action at `index`, counting through all families, or NULL past the last. */
const alter_action *alter_action_at(size_t index);
void alter_print_actions(void);
