/* A table's constraints, which are properties:
 *
 *    parka.constraint.<name> = <condition>    a CHECK; the name is in lower case
 *    parka.not.null.<column> = true           NOT NULL on a column that the schema leaves nullable
 *
 * They are not on the timeline, so other engines' commits keep them, and a restore does not take them back. */
#pragma once

#include "expr/check/check.h"
#include "table/config/properties.h"

#define CONSTRAINT_PREFIX "parka.constraint."
#define NOT_NULL_PREFIX "parka.not.null."

static inline bool constraint_is_property(const char *key) {
    return text_starts(key, CONSTRAINT_PREFIX) || text_starts(key, NOT_NULL_PREFIX);
}

/* The property of the CHECK with this name. */
parka_status constraint_key(arena *a, const char *name, const char **out, parka_error *err);
/* Adds an option that is a constraint's property to a handle's. */
parka_status constraint_add_option(properties *options, const char *key, const char *value, parka_error *err);

/* PARKA_BAD_INPUT unless the table has what such an option states. */
parka_status constraint_check_option(const parka_option *option, const properties *table, parka_error *err);

bool constraints_exist(const properties *props);
/* Whether `now` has a constraint that `before` lacks, or has with another condition. */
bool constraints_were_added(const properties *before, const properties *now);
void constraints_copy(const properties *from, properties *to);
void constraints_remove(properties *props);

typedef struct {
    const char *name;
    const char *label; /* "the constraint positive (fare > 0)", or "NOT NULL on fare". */
    const check_condition *condition;
} tbl_constraint;

typedef struct {
    size_t count;
    tbl_constraint *at;
} tbl_constraints;

/* Parses the constraints among `props` for batches of `columns`, which must outlive the result. A failure names the
 * constraint. */
parka_status constraints_bind(const properties *props, const col_field *columns, arena *a, tbl_constraints *out,
                              parka_error *err);

/* For a table that is being defined: checks its constraints, and gives each NOT NULL its column's stored name. */
parka_status constraints_settle(properties *props, const col_field *columns, parka_error *err);

/* Appends the row's values of `key_fields`, with commas between them. */
void constraint_put_key(const col_array *rows, size_t row, text_list key_fields, buf *out);
/* PARKA_BAD_INPUT, with the constraint, the row's key if it has one, and the values that the condition read. */
parka_status constraint_refuse(const tbl_constraint *constraint, const col_array *rows, size_t row,
                               check_outcome outcome, text_list key_fields, parka_error *err);
