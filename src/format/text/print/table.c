/* An aligned table. Rows are measured a page at a time, and the header is repeated when a page needs wider columns. */
#include "column/text/format.h"
#include "format/text/print/print.h"
#include "util/encoding/utf8.h"
#include "util/message/escape.h"
#include "util/vec.h"

enum { PAGE_ROWS = 10000, PAGE_BYTES = 8 << 20, GAP = 2, LEAST_TEXT_WIDTH = 20 };

typedef struct {
    size_t end, width;
} cell;

typedef struct {
    size_t needed, given;
} column_width;

typedef struct {
    text_printer printer;
    const col_field *schema;
    io_output *output;
    size_t width;
    size_t shown; /* How many columns fit. */
    size_t rows;  /* In this page. */
    bool header_due;
    buf text;        /* Of the cells. */
    VEC(cell) cells; /* The names, and then the page's values row by row. */
    buf scratch;
    column_width columns[];
} table_printer;

/* The places that a character takes on a terminal. wcwidth would depend on the caller's locale. */
static size_t character_width(uint32_t c) {
    static const struct {
        uint32_t first, last, width;
    } ranges[] = {{0x300, 0x36F, 0},     {0x1100, 0x115F, 2},   {0x200B, 0x200F, 0},  {0x20D0, 0x20FF, 0},
                  {0x2E80, 0xA4CF, 2},   {0xAC00, 0xD7A3, 2},   {0xF900, 0xFAFF, 2},  {0xFE00, 0xFE0F, 0},
                  {0xFE30, 0xFE6F, 2},   {0xFF00, 0xFF60, 2},   {0xFFE0, 0xFFE6, 2},  {0x1F300, 0x1F64F, 2},
                  {0x1F680, 0x1F6FF, 2}, {0x1F900, 0x1FAFF, 2}, {0x20000, 0x3FFFD, 2}};
    for (size_t i = 0; i < COUNT_OF(ranges) && c >= ranges[i].first; i++)
        if (c <= ranges[i].last) return ranges[i].width;
    return 1;
}

/* Control characters are escaped, so that data cannot break a line or drive the terminal. */
static void add_cell(table_printer *self, size_t column, span text) {
    size_t width = 0;
    while (text.at && text.size) {
        const uint8_t *start = text.at;
        uint32_t c;
        escape formatted = escape_take(&text, &c);
        if (*formatted.text) buf_put_text(&self->text, formatted.text);
        else buf_put(&self->text, start, (size_t)(text.at - start));
        width += *formatted.text ? strlen(formatted.text) : character_width(c);
    }
    cell added = {self->text.size, width};
    VEC_PUSH(&self->cells, added);
    self->columns[column].needed = MAX(self->columns[column].needed, width);
}

static void start_page(table_printer *self) {
    self->text.size = self->cells.count = self->rows = 0;
    for (size_t i = 0; i < self->schema->num_children; i++)
        add_cell(self, i, span_of_text(self->schema->children[i].name));
}

/* Numbers and times are never cut. */
static size_t capped_width(const table_printer *self, size_t column, size_t cap) {
    size_t needed = self->columns[column].needed;
    return self->schema->children[column].kind >= COL_FIXED ? MIN(needed, cap) : needed;
}

static bool fits(const table_printer *self, size_t count, size_t cap) {
    size_t total = 0;
    for (size_t i = 0; i < count; i++) total += capped_width(self, i, cap) + (i ? GAP : 0);
    return total <= self->width;
}

static void lay_out(table_printer *self) {
    size_t shown = self->schema->num_children, cap = self->width ? LEAST_TEXT_WIDTH : SIZE_MAX;
    while (self->width && shown > 1 && !fits(self, shown, cap)) shown--;
    while (cap < self->width && fits(self, shown, cap + 1)) cap++;
    self->header_due |= shown != self->shown;
    self->shown = shown;
    for (size_t i = 0; i < shown; i++) {
        self->header_due |= self->columns[i].given != capped_width(self, i, cap);
        self->columns[i].given = capped_width(self, i, cap);
    }
}

static span cell_text(const table_printer *self, size_t index) {
    const cell *cells = self->cells.at;
    size_t start = index ? cells[index - 1].end : 0;
    return (span){self->text.data + start, cells[index].end - start};
}

/* Returns the width used. */
static size_t put_cut(buf *out, span text, size_t width) {
    size_t used = 0;
    span rest = text;
    uint32_t c;
    for (span ahead = text; utf8_take(&ahead, &c) && used + character_width(c) < width; rest = ahead)
        used += character_width(c);
    buf_put(out, text.at, text.size - rest.size);
    buf_put_text(out, "…");
    return used + 1;
}

static void put_line(const table_printer *self, size_t line, buf *out) {
    size_t pending = 0; /* Spaces are put only before text, so that no line ends in them. */
    for (size_t i = 0; i < self->shown; i++) {
        size_t index = line * self->schema->num_children + i, given = self->columns[i].given;
        size_t width = self->cells.at[index].width;
        col_kind kind = self->schema->children[i].kind;
        bool right = kind >= COL_INT32 && kind <= COL_DECIMAL;
        if (right) pending += given - width;
        span text = cell_text(self, index);
        if (text.size) {
            buf_fill(out, ' ', pending);
            pending = 0;
        }
        if (width > given) width = put_cut(out, text, given);
        else buf_put_span(out, text);
        pending += GAP + (right ? 0 : given - width);
    }
    buf_put_byte(out, '\n');
}

static void put_header(const table_printer *self, buf *out) {
    put_line(self, 0, out);
    for (size_t i = 0; i < self->shown; i++) {
        buf_fill(out, ' ', i ? GAP : 0);
        buf_fill(out, '-', self->columns[i].given);
    }
    buf_put_byte(out, '\n');
}

static void put_hidden_names(const table_printer *self, buf *out) {
    size_t hidden = self->schema->num_children - self->shown;
    if (!hidden) return;
    buf_printf(out, "(%zu more column%s: ", hidden, hidden == 1 ? "" : "s");
    for (size_t i = self->shown; i < self->schema->num_children; i++) {
        buf_put_span(out, cell_text(self, i));
        buf_put_text(out, i + 1 < self->schema->num_children ? ", " : ")\n");
    }
}

static parka_status print_page(table_printer *self, bool last, parka_error *err) {
    buf *out = &self->scratch;
    if (self->text.failed || self->cells.failed || out->failed) return err_memory(err);
    out->size = 0;
    lay_out(self);
    if (self->header_due) put_header(self, out);
    self->header_due = false;
    for (size_t row = 0; row < self->rows; row++) put_line(self, row + 1, out);
    if (last) put_hidden_names(self, out);
    TRY(buf_status(out, err));
    start_page(self);
    return self->output->write(self->output, buf_span(out), err);
}

static parka_status table_add(text_printer *printer, const col_array *batch, size_t rows, parka_error *err) {
    table_printer *self = (table_printer *)printer;
    for (size_t row = 0; row < rows; row++) {
        for (size_t i = 0; i < batch->num_children; i++) {
            self->scratch.size = 0;
            if (col_is_null(&batch->children[i], row)) buf_put_text(&self->scratch, "NULL");
            else format_plain(&self->scratch, &batch->children[i], row);
            add_cell(self, i, buf_span(&self->scratch));
        }
        if (++self->rows == PAGE_ROWS || self->text.size > PAGE_BYTES) TRY(print_page(self, false, err));
    }
    return PARKA_OK;
}

static parka_status table_finish(text_printer *printer, parka_error *err) {
    return print_page((table_printer *)printer, true, err);
}

static void table_free(text_printer *printer) {
    table_printer *self = (table_printer *)printer;
    buf_clear(&self->text);
    VEC_CLEAR(&self->cells);
    buf_clear(&self->scratch);
    mem_free(self);
}

parka_status print_table_open(mem_pool *mem, const col_field *schema, size_t width, io_output *output,
                              text_printer **out, parka_error *err) {
    table_printer *self = mem_zalloc(mem, 1, sizeof *self + schema->num_children * sizeof(column_width));
    if (!self) return err_memory(err);
    self->printer = (text_printer){table_add, table_finish, table_free};
    self->schema = schema;
    self->output = output;
    self->width = MIN(width, (size_t)UINT16_MAX);
    self->header_due = true;
    self->text.mem = self->cells.mem = self->scratch.mem = mem;
    buf_reserve(&self->text, 0);
    start_page(self);
    *out = &self->printer;
    return PARKA_OK;
}
