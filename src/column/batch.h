/* Finds, picks and moves the columns of a batch by name or number.
 *
 * A sparse batch has a slot for each column of its schema, but the slots of columns that have not been read are
 * zeroed. */
#pragma once

#include "column/array.h"
#include "util/text.h"

/* Numbers of top-level columns, each at most once. */
typedef struct {
    size_t count;
    size_t *at;
} col_set;

/* Has room for `capacity` columns. */
parka_status col_set_init(arena *a, size_t capacity, col_set *out, parka_error *err);
bool col_set_has(const col_set *set, size_t column);
void col_set_add(col_set *set, size_t column); /* Ignores COL_ABSENT and repeats. */
void col_set_add_all(col_set *set, const col_set *more);
/* Adds the top-level column that holds each of `paths`. A path that the schema lacks is ignored. */
void col_set_add_paths(col_set *set, const col_field *schema, text_list paths);

/* Finds a field by its name, with dots for struct members. NULL if it is absent. `top`, which may be NULL, gets the
 * number of its top-level column. */
const col_field *col_field_at_path(const col_field *schema, const char *path, size_t *top);
const col_array *col_at_path(const col_array *batch, const char *path);
bool col_has_paths(const col_field *schema, text_list paths);
/* Appends `path` as the schema stores it, even if it was given by original names (see names.h). False if there is no
 * such field. */
bool col_put_stored_path(buf *out, const col_field *schema, const char *path);

/* A struct of the chosen columns, which borrows from `schema`. It has room for `spare` more. */
parka_status col_field_pick(arena *a, const col_field *schema, const col_set *columns, size_t spare, col_field *out,
                            parka_error *err);

parka_status col_init_sparse(mem_pool *mem, const col_field *schema, size_t rows, col_array *out, parka_error *err);
/* Makes `out` a sparse batch of `schema`, and moves the chosen columns into its first slots. */
parka_status col_project(col_array *sparse, const col_set *columns, const col_field *schema, col_array *out,
                         parka_error *err);
/* Drops the rows whose byte in `keep` is 0 from the columns that are there. */
parka_status col_retain_sparse(col_array *sparse, const uint8_t *keep, parka_error *err);
/* Appends the columns that `from` has. */
parka_status col_append_sparse(col_array *sparse, const col_array *from, parka_error *err);

/* Gives the array and all under it another field of the same layout. */
void col_relabel(col_array *array, const col_field *field);

/* Applies a second mask to the rows that passed a first. `inner` has a byte for each marked row of `keep`, and a 0
 * there unmarks the row. */
void col_narrow_marks(uint8_t *keep, size_t count, const uint8_t *inner);

/* Gives about what each row of a batch, which may be sparse, takes in memory. The caller frees `*out`. */
parka_status col_row_bytes(mem_pool *mem, const col_array *batch, uint64_t **out, parka_error *err);
