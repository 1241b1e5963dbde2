/* Decodes PostgreSQL's values into columns. A COPY sends them in binary, and the replication stream as text, since a
 * type that Hudi lacks is kept as the text that only the server can print. Both must give the same bytes in a column.
 *
 * The binary forms are those of each type's send function, and the texts are those of its output function under the
 * settings of connection.h. */
#pragma once

#include "column/array.h"

/* A mirror stores these numbers, so new ones go at the end. */
typedef enum {
    PG_TEXT,
    PG_BOOL,
    PG_INT2,
    PG_INT4,
    PG_INT8,
    PG_OID,
    PG_FLOAT4,
    PG_FLOAT8,
    PG_NUMERIC,
    PG_DATE,
    PG_TIME,
    PG_TIMESTAMP,
    PG_TIMESTAMPTZ,
    PG_UUID,
    PG_BYTEA,
    PG_CODECS,
} pg_codec;

/* How the values of one column are decoded. */
typedef struct {
    pg_codec codec;
    int32_t precision, scale; /* Of the decimal that holds a PG_NUMERIC. */
    bool is_array;            /* Of one dimension, from the index 1. */
    bool is_printed;          /* A COPY too has to ask for its text. */
    bool checks_text;         /* The server does not vouch that its text is UTF-8. */
} pg_form;

typedef enum {
    PG_DECODED,
    PG_MISFIT, /* A valid value that the column's type cannot hold, such as infinity in a date. Its text would do. */
    PG_NOT_UTF8,
    PG_MALFORMED,
    PG_NO_MEMORY,
} pg_outcome;

/* Sets the type of `field`. An array's element lives in `a`. */
parka_status pg_form_field(const pg_form *form, arena *a, col_field *field, parka_error *err);

/* These append one value to a column of pg_form_field's type. After any other outcome than PG_DECODED the column may
 * only be cleared. `scratch` is for the elements of arrays. */
pg_outcome pg_append_binary(const pg_form *form, span value, col_array *column);
pg_outcome pg_append_text(const pg_form *form, span text, buf *scratch, col_array *column);

/* Appends a row of a binary COPY to the columns of `batch`, each of which has a form. */
pg_outcome pg_append_copied_row(const pg_form *forms, span row, buf *scratch, col_array *batch, size_t *out_bad_column);

/* The error for an outcome other than PG_DECODED. */
parka_status pg_refuse_value(pg_outcome outcome, const char *column, parka_error *err);

/* ---- For the two decoders. These do what col_append_value does, without a call for each value. ---- */

static inline pg_outcome pg_finish_value(col_array *column) {
    if (column->null_count) buf_put_byte(&column->valid, 1);
    column->length++;
    return column->values.failed | column->offsets.failed | column->valid.failed ? PG_NO_MEMORY : PG_DECODED;
}

static inline pg_outcome pg_put_fixed(col_array *column, const void *value, size_t size) {
    buf_put(&column->values, value, size);
    return pg_finish_value(column);
}

/* After the bytes of a string or binary have been added. */
static inline pg_outcome pg_finish_bytes(col_array *column) {
    buf_put_le32(&column->offsets, (uint32_t)column->values.size);
    return pg_finish_value(column);
}

static inline pg_outcome pg_put_null(col_array *column) {
    return col_append_nulls(column, 1, NULL) ? PG_NO_MEMORY : PG_DECODED;
}

static inline pg_outcome pg_finish_array(col_array *column) {
    return col_append_nested(column, NULL) ? PG_NO_MEMORY : PG_DECODED;
}

pg_outcome pg_put_string(const pg_form *form, span text, col_array *column);
/* A NaN has many bit patterns and one text, so each becomes the same pattern. */
pg_outcome pg_put_float(float value, col_array *column);
pg_outcome pg_put_double(double value, col_array *column);
/* PostgreSQL's day ends with 24:00:00, and Hudi's just before. */
pg_outcome pg_put_time(int64_t time_us, col_array *column);
