#include "report.h"

#include <stdlib.h>
#include <string.h>

enum { GAP = 2 };

json_t *parse_report(char *text) {
    json_error_t error;
    json_t *report = json_loads(text, 0, &error);
    parka_text_free(text);
    if (!report) exit(failure(error.text));
    return report;
}

const char *member_text(const json_t *object, const char *name) {
    const char *text = json_string_value(json_object_get(object, name));
    return text ? text : "";
}

int64_t member_number(const json_t *object, const char *name) {
    return json_integer_value(json_object_get(object, name));
}

void print_json(const json_t *report, size_t layout) {
    char *text = json_dumps(report, layout);
    if (!text) exit(failure("out of memory"));
    print_lines(text);
    free(text);
}

void print_lines(const char *text) {
    print_escaped(stdout, text, true);
    if (!*text || text[strlen(text) - 1] != '\n') putchar('\n');
}

void print_name(const char *name) { print_escaped(stdout, name, false); }

/* As print_name shows them. */
static size_t count_characters(const char *text) {
    char *shown = escaped(text, false);
    size_t count = 0;
    for (const char *at = shown; *at; at++) count += ((uint8_t)*at & 0xC0) != 0x80;
    parka_text_free(shown);
    return count;
}

static const char *cell_text(const json_t *row, const grid_column *column, figure *scratch) {
    const json_t *value = json_object_get(row, column->member);
    if (!value || json_is_null(value)) return "";
    int64_t number = json_is_array(value) ? (int64_t)json_array_size(value) : json_integer_value(value);
    switch (column->kind) {
    case CELL_TEXT: return member_text(row, column->member);
    case CELL_BOOLEAN: return json_is_true(value) ? "yes" : "";
    case CELL_COUNT: *scratch = format_count(number); break;
    case CELL_SIZE: *scratch = format_size(number); break;
    }
    return scratch->text;
}

/* Prints the titles if `row` is NULL. */
static void print_row(const json_t *row, const grid_column *columns, size_t num_columns, const size_t *widths) {
    size_t owed = 0; /* Spaces wait for text to follow them, so that no line ends in any. */
    for (size_t i = 0; i < num_columns; i++) {
        if (!widths[i]) continue;
        figure scratch;
        const char *text = row ? cell_text(row, &columns[i], &scratch) : columns[i].title;
        size_t padding = widths[i] - count_characters(text);
        bool right = columns[i].kind == CELL_COUNT || columns[i].kind == CELL_SIZE;
        if (right) owed += padding;
        if (*text) {
            printf("%*s", (int)owed, "");
            print_name(text);
            owed = 0;
        }
        owed += GAP + (right ? 0 : padding);
    }
    putchar('\n');
}

static size_t column_width(const json_t *rows, const grid_column *column) {
    size_t widest = 0, title = strlen(column->title);
    for (size_t i = 0; i < json_array_size(rows); i++) {
        figure scratch;
        size_t width = count_characters(cell_text(json_array_get(rows, i), column, &scratch));
        if (width > widest) widest = width;
    }
    return widest && title > widest ? title : widest;
}

void print_grid(const json_t *rows, const grid_column *columns, size_t num_columns) {
    size_t widths[GRID_MOST_COLUMNS] = {0};
    for (size_t i = 0; i < num_columns; i++) widths[i] = column_width(rows, &columns[i]);
    print_row(NULL, columns, num_columns, widths);
    for (size_t i = 0, drawn = 0; i < num_columns; i++) {
        if (widths[i] && drawn++) printf("%*s", GAP, "");
        for (size_t dash = 0; dash < widths[i]; dash++) putchar('-');
    }
    putchar('\n');
    for (size_t i = 0; i < json_array_size(rows); i++) print_row(json_array_get(rows, i), columns, num_columns, widths);
}
