/* A shape is a column or a nested member that the text has named, together with the facts of its values (facts.h). The
 * survey builds a tree of shapes, and settling then gives each its type. A key is a member's name as a file writes
 * it. */
#pragma once

#include "column/array.h"
#include "column/names.h"
#include "format/text/types/facts.h"

/* One way in which the files write a member's name. */
typedef struct {
    span as_written;
    size_t member;
    span lead; /* `"name":`, with a word of padding after it. Empty if JSON needs an escape to write the name. */
} text_key;

typedef struct text_shape {
    const char *name, *path; /* The path is dotted, for messages. */
    const char *original_name;
    const struct text_shape *parent; /* NULL for the root. */
    const col_field *known;          /* From the table, or NULL if that has no type for it. */
    const char *stored_form;         /* Of the table's column, even if column-types outranks its type. */
    text_facts facts;
    struct text_shape **members;
    text_key *keys;
    size_t num_members, num_keys;
    name_table names;
    size_t *member_of_slot; /* For each of the stored names; COL_ABSENT until the text names it. */
    size_t *slot_of_member;
    struct text_shape *element; /* Of a list, or the value of a map. */
    /* Once settled. */
    unsigned null_markers;
    bool quoted_null; /* The file quotes every cell, so "" is all that it has for a null. */
    bool decimal_comma, month_first, iso_only;
    bool cuts_nanos;
    bool refuses_exponents; /* In a key or partition column, 1E3 is likelier a code than 1000. */
} text_shape;

typedef struct {
    arena memory;
    const text_options *options;
    text_shape root;
    size_t size;
} shape_tree;

void shape_tree_init(shape_tree *tree, mem_pool *mem, const text_options *options, const col_field *known);

/* The index in `shape->keys`, or COL_ABSENT. Records tend to repeat their order, so the search starts at `guess`. */
static inline size_t shape_find_key(const text_shape *shape, span as_written, size_t guess) {
    for (size_t left = shape->num_keys; left; left--, guess++) {
        if (guess >= shape->num_keys) guess = 0;
        if (span_equal(shape->keys[guess].as_written, as_written)) return guess;
    }
    return COL_ABSENT;
}

/* Finds or adds the keys that stand together in one header or object, and the members that they name. Only in a header
 * is a name that is repeated another member. */
parka_status shape_bind(shape_tree *tree, text_shape *shape, const span *as_written, size_t count, bool is_header,
                        size_t *out_members, parka_error *err);
/* Lets `as_written` stand for the member, unless it is a key already. */
parka_status shape_add_key(shape_tree *tree, text_shape *shape, span as_written, size_t member, parka_error *err);
/* Adds the known members that the text has not named. */
parka_status shape_add_known(shape_tree *tree, text_shape *shape, parka_error *err);
/* Gives the new members the names that they would have had in one header, whichever came first. */
parka_status shape_settle_names(shape_tree *tree, text_shape *shape, parka_error *err);
/* Whether the text has named a column of the table. */
bool shape_is_stored(const text_shape *shape, size_t member);
parka_status shape_need_element(shape_tree *tree, text_shape *shape, parka_error *err);

/* Gives every shape its type and format, or refuses values that can be read in two ways. With `all_known`, the schema
 * also has the known columns that were never named. It lives in the tree's arena. */
parka_status shape_settle(shape_tree *tree, bool all_known, col_field *schema, parka_error *err);

/* Appends the value that `text` stands for in a settled column, which is not nested. */
parka_status shape_append(const text_shape *shape, col_array *array, span text, parka_error *err);
/* The same for a kind from boolean to timestamp, stored at `out`. */
bool shape_convert(const text_shape *shape, const col_field *field, span text, void *out);
/* For text that shape_convert did not take: stores it without its digits below a microsecond, or else refuses it. */
parka_status shape_cut_or_refuse(const text_shape *shape, const col_field *field, span text, void *out,
                                 parka_error *err);
parka_status shape_refuse(const text_shape *shape, const col_field *field, span text, parka_error *err);
