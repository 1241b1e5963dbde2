/* The library's JSON reports, and how they are shown to people. */
#pragma once

#include <jansson.h>

#include "cli.h"

/* Takes over `text`. Ends the process if there is no memory to parse it. */
json_t *parse_report(char *text);

/* "" if the member is null. Borrowed from `object`. */
const char *member_text(const json_t *object, const char *name);
int64_t member_number(const json_t *object, const char *name);

/* For --json. */
json_t *describe_commit(const parka_commit *commit); /* NULL when out of memory. */
void print_json(const json_t *report, size_t layout);
static inline void print_report(const json_t *report) { print_json(report, JSON_INDENT(2)); }

/* Prints text that may or may not end in a newline. */
void print_lines(const char *text);

/* Prints a name from a table, which must not drive the terminal. */
void print_name(const char *name);

typedef enum {
    CELL_TEXT,
    CELL_COUNT, /* A number, or the length of a list. */
    CELL_SIZE,
    CELL_BOOLEAN,
} cell_kind;

typedef struct {
    const char *title;
    const char *member;
    cell_kind kind;
} grid_column;

enum { GRID_MOST_COLUMNS = 16 };

/* Prints an array of objects as an aligned table. A column that no row has a value for is left out. */
void print_grid(const json_t *rows, const grid_column *columns, size_t num_columns);
