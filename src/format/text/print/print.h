/* Prints rows as CSV, as JSON Lines, or as an aligned table. The schema and the output must outlive a printer. */
#pragma once

#include "column/array.h"
#include "util/io.h"
#include "util/pool.h"

typedef struct text_printer {
    /* Takes the first `rows` rows of `batch`. */
    parka_status (*add)(struct text_printer *self, const col_array *batch, size_t rows, parka_error *err);
    parka_status (*finish)(struct text_printer *self, parka_error *err); /* NULL if nothing is ever held back. */
    void (*free)(struct text_printer *self);
} text_printer;

typedef struct {
    bool json; /* JSON Lines, or else CSV, in which a null is an empty cell and an empty string is "". */
    bool header;
    bool escapes_formulas; /* In CSV, text that a spreadsheet would compute gets an apostrophe before it. */
    bool escapes_controls; /* For a terminal. */
} line_style;

parka_status print_lines_open(mem_pool *mem, thread_pool *pool, const col_field *schema, line_style style,
                              io_output *output, text_printer **out, parka_error *err);

/* Aligned columns for people. With a `width`, long text is cut, and the columns that do not fit are named below. */
parka_status print_table_open(mem_pool *mem, const col_field *schema, size_t width, io_output *output,
                              text_printer **out, parka_error *err);
