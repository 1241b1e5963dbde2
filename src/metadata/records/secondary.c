#include "metadata/records/secondary.h"

#include <float.h>
#include <math.h>

#include "column/text/format.h"

#define SEPARATOR '$'
#define ESCAPE '\\'

static bool is_real(const col_field *field) { return field->kind == COL_FLOAT || field->kind == COL_DOUBLE; }

bool mdt_secondary_allows(const col_field *field) {
    if (field->kind == COL_TIMESTAMP) return field->utc && field->unit != COL_NANOS;
    return field->kind == COL_STRING || col_is_integer(field) || is_real(field);
}

bool mdt_secondary_can_format(const col_field *field) {
    return field->kind == COL_STRING || field->kind == COL_BOOL || col_is_integer(field) || is_real(field);
}

bool mdt_secondary_formats_alike(const col_field *a, const col_field *b) {
    return (a->kind == COL_INT32 && b->kind == COL_INT64) || col_same_type(a, b);
}

static void put_escaped(span text, buf *out) {
    if (!buf_reserve(out, 2 * text.size)) return;
    for (size_t i = 0; i < text.size; i++) {
        uint8_t byte = text.at[i];
        if (byte == ESCAPE || byte == SEPARATOR || !byte) out->data[out->size++] = ESCAPE;
        out->data[out->size++] = byte;
    }
}

/* Spark looks a date up by its days, and a timestamp by its microseconds. */
static void put_integer(const col_array *values, size_t row, buf *out) {
    const col_field *field = values->field;
    int64_t value = col_integer_at(values, row);
    if (buf_reserve(out, 20)) out->size += format_integer((char *)out->data + out->size, value);
    if (value && field->kind == COL_TIMESTAMP && field->unit == COL_MILLIS) buf_put_text(out, "000");
}

void mdt_secondary_prefix(const col_array *values, size_t row, buf *out) {
    if (!values || col_is_null(values, row)) buf_put_byte(out, 0);
    else if (values->field->kind == COL_STRING) put_escaped(col_bytes_at(values, row), out);
    else if (col_is_integer(values->field)) put_integer(values, row, out);
    else format_java(out, values, row);
    buf_put_byte(out, SEPARATOR);
}

void mdt_secondary_key(const col_array *values, size_t row, span record_key, buf *out) {
    mdt_secondary_prefix(values, row, out);
    put_escaped(record_key, out);
}

/* Gives 0 for whatever has no digits to dispute. */
static double magnitude_at(const col_array *values, size_t row) {
    if (!values || !is_real(values->field)) return 0;
    double value = values->field->kind == COL_FLOAT ? COL_VALUES(values, float)[row] : COL_VALUES(values, double)[row];
    return isfinite(value) ? fabs(value) : 0;
}

/* These are the slips that column/text/format.c lists. Down to a certain power of two, all its digits are printed. */
bool mdt_secondary_is_formattable(const col_array *values, size_t row) {
    double magnitude = magnitude_at(values, row);
    int exponent;
    if (magnitude == 0) return true;

    bool is_single = values->field->kind == COL_FLOAT;
    bool is_small_power = frexp(magnitude, &exponent) == 0.5 && magnitude < (is_single ? 0x1p-10 : 0x1p-20);
    return magnitude < 0x1p63 && magnitude >= (is_single ? FLT_MIN : DBL_MIN) && !is_small_power;
}

bool mdt_secondary_is_certain(const col_array *values, size_t row) {
    return mdt_secondary_is_formattable(values, row) &&
           magnitude_at(values, row) < (values->field->kind == COL_FLOAT ? 0x1p24 : 0x1p53);
}

size_t mdt_secondary_prefix_size(span key) {
    for (size_t i = 0; i < key.size; i += key.at[i] == ESCAPE ? 2 : 1) {
        if (key.at[i] == SEPARATOR) return i + 1;
    }
    return key.size;
}

void mdt_secondary_record_key(span key, buf *out) {
    for (size_t i = mdt_secondary_prefix_size(key); i < key.size; i++) {
        i += key.at[i] == ESCAPE && i + 1 < key.size;
        buf_put_byte(out, key.at[i]);
    }
}
