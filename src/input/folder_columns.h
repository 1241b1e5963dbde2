/* The columns that Hive-style folders give to the files under them, as city=oslo/ does.
 *
 * A folder below the one that the user named makes a column. One at or above it only fills a column that the table has,
 * since it may be no more than where the files happen to lie. A value in a file outranks its folder's, which may be
 * cut short or formatted. */
#pragma once

#include "column/array.h"
#include "input/file.h"

typedef struct folder_columns folder_columns;

/* Finds the columns' names. `out` is NULL if there are none, and lives in `a`. `table` may be NULL. */
parka_status folder_columns_find(arena *a, const input_file *files, size_t count, const col_field *table,
                                 folder_columns **out, parka_error *err);
/* Takes the folders' columns out of `declared`, since the readers refuse a type for a column that no file has. */
parka_status folder_columns_take_types(folder_columns *columns, col_field *declared, parka_error *err);

/* Gives the columns their types, and `out` the schema of whole rows: the files' own columns, and then the others. */
parka_status folder_columns_settle(folder_columns *columns, const col_field *own, notice_list *notices,
                                   const col_field **out, parka_error *err);
/* Makes whole rows of a batch from the file at `path`. */
parka_status folder_columns_fill(const folder_columns *columns, const char *path, col_array *batch, parka_error *err);

/* Whether `path` has a folder of the form name=value that `other` lacks. */
bool folder_columns_differ(const char *path, const char *other);
