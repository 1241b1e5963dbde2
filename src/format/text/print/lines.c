/* CSV and JSON Lines. A batch is cut into pieces, which are formatted side by side and written in order. */
#include "column/text/format.h"
#include "format/text/print/print.h"
#include "util/message/escape.h"
#include "util/vec.h"

enum { MAX_PIECES = 64, PIECE_ROWS = 2048 };

typedef struct {
    text_printer printer;
    thread_pool *pool;
    io_output *output;
    line_style style;
    buf keys;             /* What goes before each value of a JSON record. */
    VEC(size_t) key_ends; /* For each column, where its part of `keys` ends. */
    const col_array *batch;
    size_t first, end; /* The rows being formatted. */
    buf pieces[MAX_PIECES];
} line_printer;

/* Besides what RFC 4180 asks, quotes keep text from being taken for a null or being trimmed. */
static bool needs_quotes(span text) {
    static const uint8_t special[256] = {[','] = 1, ['"'] = 1, ['\n'] = 1, ['\r'] = 1, ['\t'] = 1, [';'] = 1};
    if (!text.size || text.at[0] == ' ' || text.at[text.size - 1] == ' ' || span_is(text, "\\N")) return true;
    uint8_t found = 0;
    for (size_t i = 0; i < text.size; i++) found |= special[text.at[i]];
    return found;
}

static bool starts_formula(span text) { return text.size && text.at[0] && strchr("=+-@\t\r\n", text.at[0]); }

static void put_csv_text(buf *out, span text, line_style style) {
    bool is_formula = style.escapes_formulas && starts_formula(text);
    if (!is_formula && !needs_quotes(text)) {
        buf_put_span(out, text);
        return;
    }
    buf_put_byte(out, '"');
    if (is_formula) buf_put_byte(out, '\'');
    while (text.size) {
        const uint8_t *quote = memchr(text.at, '"', text.size);
        if (!quote) break;
        span part = {0};
        cur_take(&text, (size_t)(quote + 1 - text.at), &part);
        buf_put_span(out, part);
        buf_put_byte(out, '"');
    }
    buf_put_span(out, text);
    buf_put_byte(out, '"');
}

static void put_csv_row(buf *out, const col_array *batch, size_t row, line_style style, buf *scratch) {
    for (size_t i = 0; i < batch->num_children; i++) {
        const col_array *column = &batch->children[i];
        if (i) buf_put_byte(out, ',');
        if (col_is_null(column, row)) continue;
        if (column->field->kind == COL_STRING) {
            put_csv_text(out, col_bytes_at(column, row), style);
        } else if (column->field->kind > COL_STRING) {
            scratch->size = 0;
            format_plain(scratch, column, row);
            put_csv_text(out, buf_span(scratch), style);
        } else {
            format_plain(out, column, row);
        }
    }
    buf_put_byte(out, '\n');
}

static void put_json_row(buf *out, const line_printer *self, size_t row) {
    const size_t *ends = self->key_ends.at;
    buf_put_byte(out, '{');
    for (size_t i = 0, start = 0; i < self->batch->num_children; start = ends[i++]) {
        buf_put(out, self->keys.data + start, ends[i] - start);
        format_json(out, &self->batch->children[i], row);
    }
    buf_put(out, "}\n", 2);
}

static parka_status format_piece(void *context, size_t index, parka_error *err) {
    line_printer *self = context;
    buf out = self->pieces[index]; /* A copy, so that threads do not write to one cache line. */
    buf scratch = {.mem = out.mem};
    size_t first = self->first + index * PIECE_ROWS;
    out.size = 0;
    for (size_t row = first; row < MIN(first + PIECE_ROWS, self->end); row++) {
        if (self->style.json) put_json_row(&out, self, row);
        else put_csv_row(&out, self->batch, row, self->style, &scratch);
    }
    out.failed |= scratch.failed;
    buf_clear(&scratch);
    self->pieces[index] = out;
    return buf_status(&out, err);
}

static parka_status write_lines(const line_printer *self, const buf *lines, parka_error *err) {
    if (!self->style.escapes_controls) return self->output->write(self->output, buf_span(lines), err);
    buf escaped = {.mem = lines->mem};
    escape_put(&escaped, buf_span(lines), true);
    parka_status rc = escaped.failed ? err_memory(err) : self->output->write(self->output, buf_span(&escaped), err);
    buf_clear(&escaped);
    return rc;
}

static parka_status lines_add(text_printer *printer, const col_array *batch, size_t rows, parka_error *err) {
    line_printer *self = (line_printer *)printer;
    self->batch = batch;
    for (self->first = 0; self->first < rows; self->first = self->end) {
        self->end = MIN(rows, self->first + (size_t)MAX_PIECES * PIECE_ROWS);
        size_t count = (self->end - self->first + PIECE_ROWS - 1) / PIECE_ROWS;
        TRY(pool_for(self->pool, count, format_piece, self, err));
        for (size_t i = 0; i < count; i++) TRY(write_lines(self, &self->pieces[i], err));
    }
    return PARKA_OK;
}

static void lines_free(text_printer *printer) {
    line_printer *self = (line_printer *)printer;
    for (size_t i = 0; i < MAX_PIECES; i++) buf_clear(&self->pieces[i]);
    buf_clear(&self->keys);
    VEC_CLEAR(&self->key_ends);
    mem_free(self);
}

static parka_status format_names(line_printer *self, const col_field *schema, parka_error *err) {
    for (size_t i = 0; i < schema->num_children; i++) {
        span name = span_of_text(schema->children[i].name);
        if (i) buf_put_byte(&self->keys, ',');
        if (self->style.json) format_json_string(&self->keys, name);
        else put_csv_text(&self->keys, name, self->style);
        if (self->style.json) buf_put_byte(&self->keys, ':');
        VEC_PUSH(&self->key_ends, self->keys.size);
    }
    buf_put_byte(&self->keys, '\n');
    return self->keys.failed || self->key_ends.failed ? err_memory(err) : PARKA_OK;
}

parka_status print_lines_open(mem_pool *mem, thread_pool *pool, const col_field *schema, line_style style,
                              io_output *output, text_printer **out, parka_error *err) {
    line_printer *self;
    TRY(MEM_NEW(mem, self, 1, err));
    self->printer = (text_printer){.add = lines_add, .free = lines_free};
    self->pool = pool;
    self->output = output;
    self->style = style;
    self->keys.mem = self->key_ends.mem = mem;
    for (size_t i = 0; i < MAX_PIECES; i++) self->pieces[i].mem = mem;
    parka_status rc = format_names(self, schema, err);
    if (!rc && style.header && !style.json) rc = write_lines(self, &self->keys, err);
    if (rc) lines_free(&self->printer);
    else *out = &self->printer;
    return rc;
}
