/* Adds the columns that Hive-style folders give to the files under them: every row under city=oslo/ has the city
 * "oslo".
 *
 * A folder below the one that the user named makes a new column. A folder at or above it only fills a column that the
 * table already has, since it may be just where the files happen to lie. A value in a file outranks its folder's value,
 * which may have been cut short or formatted.
 *
 * Call the first four functions in the order in which they are declared. */
#pragma once

#include "column/array.h"
#include "input/file.h"

typedef struct folder_columns folder_columns;

/* Finds the columns' names. `out` is NULL if there are none, and lives in `a`. `table` may be NULL. */
parka_status folder_columns_find(arena *a, const input_file *files, size_t count, const col_field *table,
                                 folder_columns **out, parka_error *err);
/* Moves the types that the user declared for these columns out of `declared`, since the readers refuse a type for a
 * column that no file has. */
parka_status folder_columns_take_types(folder_columns *columns, col_field *declared, parka_error *err);

/* Gives the columns their types, and `out` the schema of whole rows: the files' own columns, and then the others. */
parka_status folder_columns_settle(folder_columns *columns, const col_field *own, notice_list *notices,
                                   const col_field **out, parka_error *err);
/* Adds the folders' columns to a batch that was read from the file at `path`. */
parka_status folder_columns_fill(const folder_columns *columns, const char *path, col_array *batch, parka_error *err);

/* Whether `path` has a folder of the form name=value that `other` lacks. */
bool folder_columns_differ(const char *path, const char *other);
