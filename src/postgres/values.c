#include "postgres/values.h"

#include <math.h>

#include "column/text/parse.h"

parka_status pg_form_field(const pg_form *form, arena *a, col_field *field, parka_error *err) {
    static const col_kind kinds[PG_CODECS] = {
        [PG_TEXT] = COL_STRING,
        [PG_BOOL] = COL_BOOL,
        [PG_INT2] = COL_INT32,
        [PG_INT4] = COL_INT32,
        [PG_INT8] = COL_INT64,
        [PG_OID] = COL_INT64,
        [PG_FLOAT4] = COL_FLOAT,
        [PG_FLOAT8] = COL_DOUBLE,
        [PG_NUMERIC] = COL_DECIMAL,
        [PG_DATE] = COL_DATE,
        [PG_TIME] = COL_TIME,
        [PG_TIMESTAMP] = COL_TIMESTAMP,
        [PG_TIMESTAMPTZ] = COL_TIMESTAMP,
        [PG_UUID] = COL_STRING,
        [PG_BYTEA] = COL_BINARY,
    };
    if (form->is_array) {
        field->kind = COL_LIST;
        field->nullable = true;
        field->num_children = 1;
        TRY(ARENA_NEW(a, field->children, 1, err));
        field = field->children;
        field->name = "element";
    }

    field->kind = kinds[form->codec];
    field->nullable = true;
    field->precision = form->precision;
    field->scale = form->scale;
    field->utc = form->codec == PG_TIMESTAMPTZ;
    field->uuid = form->codec == PG_UUID;
    if (field->kind == COL_TIME || field->kind == COL_TIMESTAMP) field->unit = COL_MICROS;
    return PARKA_OK;
}

parka_status pg_refuse_value(pg_outcome outcome, const char *column, parka_error *err) {
    switch (outcome) {
    case PG_MISFIT:
        return err_set(err, PARKA_BAD_INPUT, "column '%s' has a value that its type in Hudi cannot hold", column);
    case PG_NOT_UTF8:
        return err_set(err, PARKA_BAD_INPUT,
                       "column '%s' has text that is not UTF-8, and the database's encoding, SQL_ASCII, does not say "
                       "what it is; correct the text, or exclude the column",
                       column);
    case PG_NO_MEMORY: return err_memory(err);
    default: return err_set(err, PARKA_CORRUPT, "PostgreSQL sent a malformed value for column '%s'", column);
    }
}

pg_outcome pg_put_string(const pg_form *form, span text, col_array *column) {
    if (form->checks_text && !text_is_utf8(text)) return PG_NOT_UTF8;
    buf_put_span(&column->values, text);
    return pg_finish_bytes(column);
}

pg_outcome pg_put_float(float value, col_array *column) {
    if (isnan(value)) value = NAN;
    return pg_put_fixed(column, &value, sizeof value);
}

pg_outcome pg_put_double(double value, col_array *column) {
    if (isnan(value)) value = NAN;
    return pg_put_fixed(column, &value, sizeof value);
}

pg_outcome pg_put_time(int64_t time_us, col_array *column) {
    if (time_us < 0 || time_us >= SECONDS_PER_DAY * 1000000) return PG_MISFIT;
    return pg_put_fixed(column, &time_us, sizeof time_us);
}
