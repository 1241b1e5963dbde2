#include "column/keys/sortable.h"

#include <math.h>

#include "column/keys/keymap.h"

#define SIGN_BIT (UINT64_C(1) << 63)

static bool fits_a_word(const col_field *field) {
    return col_is_integer(field) || field->kind == COL_BOOL || field->kind == COL_FLOAT || field->kind == COL_DOUBLE;
}

const col_field *col_sortable_field(const col_field *const *fields, size_t count) {
    return count == 1 && fits_a_word(fields[0]) ? &keymap_integers : &keymap_strings;
}

static int64_t word_of_real(double value) {
    int64_t bits;
    if (isnan(value)) return INT64_MAX;
    memcpy(&bits, &value, sizeof bits);
    return bits < 0 ? bits ^ INT64_MAX : bits;
}

static int64_t word_at(const col_array *column, size_t row) {
    switch (column->field->kind) {
    case COL_BOOL: return column->values.data[row];
    case COL_FLOAT: return word_of_real(COL_VALUES(column, float)[row]);
    case COL_DOUBLE: return word_of_real(COL_VALUES(column, double)[row]);
    default: return col_integer_at(column, row);
    }
}

static void put_words(buf *out, const col_array *column) {
    size_t rows = column->length;
    int64_t *into = buf_extend(out, rows * sizeof *into);
    if (!into) return;
    if (!col_is_integer(column->field)) {
        for (size_t row = 0; row < rows; row++) into[row] = word_at(column, row);
    } else if (col_value_width(column->field) == sizeof *into) {
        memcpy(into, column->values.data, rows * sizeof *into);
    } else {
        const int32_t *values = COL_VALUES(column, int32_t);
        for (size_t row = 0; row < rows; row++) into[row] = values[row];
    }
}

static void put_part(buf *out, const col_array *column, size_t row, bool last) {
    if (fits_a_word(column->field)) {
        buf_put_be64(out, (uint64_t)word_at(column, row) ^ SIGN_BIT);
    } else if (column->field->kind == COL_DECIMAL) {
        col_decimal value = COL_VALUES(column, col_decimal)[row];
        buf_put_be64(out, (uint64_t)(value >> 64) ^ SIGN_BIT);
        buf_put_be64(out, (uint64_t)value);
    } else if (last) {
        buf_put_span(out, col_value_at(column, row));
    } else { /* Ends with 00 00, and a zero byte within is 00 FF, so that a prefix sorts first. */
        span bytes = col_value_at(column, row);
        for (size_t i = 0; i < bytes.size; i++) {
            buf_put_byte(out, bytes.at[i]);
            if (!bytes.at[i]) buf_put_byte(out, 0xFF);
        }
        buf_fill(out, 0, 2);
    }
}

parka_status col_append_sortable(col_array *out, const col_array *const *columns, size_t count, parka_error *err) {
    size_t rows = columns[0]->length;
    if (!out->offsets.size) put_words(&out->values, columns[0]);
    for (size_t row = 0; out->offsets.size && row < rows; row++) {
        for (size_t i = 0; i < count; i++) put_part(&out->values, columns[i], row, i + 1 == count);
        buf_put_le32(&out->offsets, (uint32_t)out->values.size);
    }
    return col_commit_rows(out, rows, NULL, err);
}
