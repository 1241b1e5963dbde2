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

void print_report(const json_t *report) {
    if (!json_dumpf(report, stdout, JSON_INDENT(2))) putchar('\n');
}

void print_lines(const char *text) { printf("%s%s", text, *text && text[strlen(text) - 1] == '\n' ? "" : "\n"); }

void print_name(const char *name) {
    for (; *name; name++) putchar((uint8_t)*name < ' ' || *name == 0x7F ? '?' : *name);
}

static size_t count_characters(const char *text) {
    size_t count = 0;
    for (; *text; text++) count += ((uint8_t)*text & 0xC0) != 0x80;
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
