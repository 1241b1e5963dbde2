/* Matches the column names of input to those of the table, by one rule for every source.
 *
 * A table stores only names that Avro's Java library accepts. Any other name is mended, as "unit price" is to
 * unit_price, and the column remembers its original name. Later input, and the user, may give either. To bind a name is
 * to find or add the column that it stands for.
 *
 * A column that came with the data and has no original name was called exactly that, so a later "C++" does not match
 * its column C. A column that was declared, or made by another engine or by release 0.1.0, has an open name: it matches
 * any name that is mended to it. */
#pragma once

#include "column/field.h"

/* What pandas calls an index that has no name. */
bool col_is_pandas_index(const char *name);
bool col_name_is_valid(const char *name);
/* Whether `given` is `stored`, in any case, or is mended to it, now or by release 0.1.0. */
bool col_name_mends_to(const char *given, const char *stored);
/* Whether mending would change only the spaces of `given`, or a digit at its start. */
bool col_name_is_plain(const char *given);
/* Whether the names could be one text, with accents that are joined to their letters in one and apart in the other. */
bool col_names_differ_in_composition(const char *left, const char *right);

/* The child that a user means by `name`: its name or its original name, or one that is mended to it; else COL_ABSENT.
 */
size_t col_field_named(const col_field *parent, const char *name);

typedef struct {
    const char *name, *original; /* The same, unless the name was mended. */
    uint32_t name_hash, original_hash;
    uint32_t claimed_in; /* The latest call of name_table_bind that gave this slot to a name. */
    bool is_open;
} name_slot;

/* The names of one struct: first those that the table has, then those that input has added. */
typedef struct {
    arena *a;
    name_slot *at;
    size_t count, capacity;
    size_t num_stored; /* Later slots answer only to their original names. */
    uint32_t round;
} name_table;

/* `stored` may be NULL. Its names must outlive `out`. */
parka_status name_table_init(arena *a, const col_field *stored, name_table *out, parka_error *err);
/* Binds names that stand together in one header or object, each to a slot of its own, and adds slots as needed. The
 * order of the names matters only among equal ones. An entry of `slots` that is not COL_ABSENT is already bound, and
 * stays. */
parka_status name_table_bind(name_table *table, const char *const *names, size_t count, size_t *slots,
                             parka_error *err);
void name_slot_apply(const name_slot *slot, col_field *field);

/* Renames the members of `input`, at every depth, to what `stored` calls them or would call them. `stored` may be NULL.
 * The new names live in `a`. Binding again changes nothing, unless `stored` has changed. */
parka_status col_bind_names(arena *a, const col_field *stored, col_field *input, parka_error *err);
