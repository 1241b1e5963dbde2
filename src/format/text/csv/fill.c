/* The second pass over CSV: converts cells straight into the buffers of their columns. */
#include "format/text/csv/strip.h"
#include "format/text/digits.h"
#include "format/text/json/json.h"
#include "format/text/types/local.h"

typedef struct {
    const text_options *options;
    const text_shape *shape;
    text_block *block;
    const csv_cell *cells;
    size_t stride, rows;
    uint8_t *valid;
} column_cells;

static bool is_null_string(const column_cells *c, csv_cell cell, span text) {
    if (!text.size) return !csv_is_quoted(cell) || c->shape->quoted_null;
    return !csv_is_quoted(cell) && text_marker(c->options, text) & c->shape->null_markers;
}

static parka_status fill_strings(column_cells c, col_array *array, parka_error *err) {
    enum { SHORT = 32 };
    const uint8_t *bytes = c.block->bytes.data;
    size_t most = 0, size = array->values.size;
    for (size_t row = 0; row < c.rows; row++) most += c.cells[row * c.stride].size_and_quoted >> 1;
    int32_t *offsets = buf_extend(&array->offsets, c.rows * sizeof *offsets);
    if (!offsets || !buf_reserve(&array->values, most)) return err_memory(err);
    uint8_t *into = array->values.data;
    for (size_t row = 0; row < c.rows; row++) {
        csv_cell cell = c.cells[row * c.stride];
        span text = csv_text(bytes, cell);
        bool null = is_null_string(&c, cell, text);
        c.valid[row] = !null;
        if (text.size <= SHORT) memcpy(into + size, text.at, SHORT);
        else memcpy(into + size, text.at, text.size);
        size += null ? 0 : text.size;
        offsets[row] = (int32_t)size;
    }
    array->values.size = size;
    return col_commit_rows(array, c.rows, c.valid, err);
}

static parka_status fill_fixed_width(column_cells c, col_array *array, parka_error *err) {
    const col_field *field = array->field;
    const bool integers = field->kind == COL_INT32 || (field->kind == COL_INT64 && !field->duration);
    const uint8_t *bytes = c.block->bytes.data;
    const uint16_t *may_be_marker = c.options->markers_by_first_byte;
    size_t width = col_value_width(field), safe_digits = width == sizeof(int32_t) ? 9 : DIGITS_MOST;
    uint8_t *into = buf_extend(&array->values, c.rows * width);
    if (!into) return err_memory(err);
    memset(c.valid, 1, c.rows);
    /* Stores that are wider than the value land on later rows, or in the slack. */
    for (size_t row = 0; row < c.rows; row++, into += width) {
        span text = csv_text(bytes, c.cells[row * c.stride]);
        int64_t integer = 0;
        if (integers && !may_be_marker[text.at[0]] && digits_parse(text, &integer) - 1 < safe_digits) {
            memcpy(into, &integer, sizeof integer);
            continue;
        }
        text = local_trim(text);
        if (!text.size || text_marker(c.options, text)) {
            memset(into, 0, sizeof(col_decimal));
            c.valid[row] = 0;
        } else if (!shape_convert(c.shape, field, text, into)) {
            c.block->fault = text.at;
            TRY(shape_cut_or_refuse(c.shape, field, text, into, err));
        }
    }
    return col_commit_rows(array, c.rows, c.valid, err);
}

/* Bytes are in hexadecimal, and nested values in JSON. */
static parka_status fill_others(column_cells c, col_array *array, parka_error *err) {
    for (size_t row = 0; row < c.rows; row++) {
        csv_cell cell = c.cells[row * c.stride];
        span text = local_trim(csv_text(c.block->bytes.data, cell));
        bool empty_bytes = array->field->kind == COL_BINARY && csv_is_quoted(cell);
        c.block->fault = text.at;
        if (text.size ? text_marker(c.options, text) : !empty_bytes) TRY(col_append_nulls(array, 1, err));
        else if (col_is_nested(array->field)) TRY(json_append(c.shape, array, text, &c.block->scratch, err));
        else TRY(shape_append(c.shape, array, text, err));
    }
    return PARKA_OK;
}

parka_status csv_fill(const text_file *file, text_block *block, parka_error *err) {
    csv_strip strip;
    TRY(csv_strip_start(file, block, &strip, err));
    if (!buf_reserve(&block->valid, strip.most_rows)) return err_memory(err);
    for (;;) {
        TRY(csv_strip_next(&strip, err));
        if (!strip.rows) return PARKA_OK;
        for (size_t i = 0; i < file->num_cells; i++) {
            size_t member = file->members[i];
            if (member == COL_ABSENT) continue;
            col_array *array = &block->batch.children[member];
            column_cells cells = {file->tree->options,
                                  file->tree->root.members[member],
                                  block,
                                  strip.cells + i,
                                  file->num_cells,
                                  strip.rows,
                                  block->valid.data};
            if (array->field->kind == COL_STRING) TRY(fill_strings(cells, array, err));
            else if (array->field->kind <= COL_TIMESTAMP) TRY(fill_fixed_width(cells, array, err));
            else TRY(fill_others(cells, array, err));
        }
    }
}
