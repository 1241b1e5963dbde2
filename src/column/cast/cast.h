/* Converts columns between types, and never loses a value silently. Struct members match by name (col_field_find). */
#pragma once

#include "column/array.h"

typedef enum {
    /* For rows that are being written. Converts between numbers, between time units, between string and binary, between
     * fixed and binary, and from null to anything, but only where each value survives exactly. Enforces enum symbols
     * and the nullability of nested fields; that of the array itself is left to the caller. A struct member that either
     * side lacks is a mismatch, unless it has only nulls. A wall clock does not become an instant, nor the reverse. */
    COL_CAST_INPUT,
    COL_CAST_PADDED, /* The same, but a member that the input lacks is null. */
    /* For stored rows that are read under a newer schema. Applies Hudi's promotions, with Java's rounding and format
     * (number, decimal or date to string; string to bytes, decimal or date). Members that the target lacks are dropped,
     * and those that the source lacks are null. Plain integers take the target's logical type, and timestamps its zone.
     * Microseconds are relabelled, not scaled, when the target says milliseconds. A number is narrowed again where each
     * value fits. */
    COL_CAST_STORED,
} col_cast_mode;

/* The member of `other` that pairs with `parent`'s child, or COL_ABSENT. No member pairs with two. */
size_t col_matching_member(const col_field *parent, size_t child, const col_field *other);

/* PARKA_SCHEMA_MISMATCH, naming the column by its dotted path, if no value of `from` could become a `to`. */
parka_status col_cast_check(const col_field *from, const col_field *to, col_cast_mode mode, parka_error *err);

/* Converts the array in place, at no cost where the layout is the same, and makes `array->field` point to `to`. Where
 * there are only nulls, at any depth, any type becomes any other. A value that does not fit is PARKA_BAD_INPUT, naming
 * the column and the value, and `bad_row` (which may be NULL) gets its row in `array`. */
parka_status col_cast(col_array *array, const col_field *to, col_cast_mode mode, size_t *bad_row, parka_error *err);

/* Drops the digits below a microsecond, at any depth, where `to` has no room for them. Returns how many values had any.
 * The fields in `exact`, which lie within `to`, are left for col_cast to refuse. */
size_t col_cut_nanoseconds(col_array *array, const col_field *to, const col_field *const *exact, size_t num_exact);

/* Gives a new column, but not its children, the form that a table holds: microseconds, which are the only unit that
 * Spark writes, UUIDs as text, and maps with strings as keys. */
void col_choose_stored_form(col_field *field);

/* Gives the type that `stored` must grow to for `incoming` to fit. At any depth it may add struct members (nullable, at
 * the end), turn an int into a long, turn an int or float into a double, or give a decimal more digits. Every other
 * difference leaves `stored` as it is, for col_cast to accept or refuse. The names, nullability and Avro details of
 * `stored` are kept.
 *
 * An untyped field takes the type of its first values. An inferred number becomes the first of long, double and decimal
 * that holds both its old values and the new ones, which must have been measured. If that depends on the old values
 * too, the field is only marked in `out` (see measure.h). The caller then measures the old values, and widens `out`
 * again. */
parka_status col_field_widen(arena *a, const col_field *stored, const col_field *incoming, col_field *out,
                             parka_error *err);

/* The type that a new table column (or a whole new schema) gets from its input. Times and timestamps become
 * microseconds, the only unit that Spark writes. A field with no values is untyped. An empty struct, and a map whose
 * keys are not strings, are PARKA_UNSUPPORTED. col_field_widen does the same to the members that it adds. */
parka_status col_field_for_table(arena *a, const col_field *field, col_field *out, parka_error *err);
