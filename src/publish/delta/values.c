#include "publish/delta/values.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>

#include "column/decimal.h"
#include "column/text/format.h"

/* Readers agree on the text of the years 1 to 9999 only. These are the first and the last day, since 1970. */
#define FIRST_DAY INT64_C(-719162)
#define LAST_DAY INT64_C(2932896)
#define MS_PER_DAY INT64_C(86400000)

typedef void value_formatter(buf *out, const col_array *array, size_t row);

/* The formatters take arrays, so this lends them one of a single row. */
static void put_value(buf *out, value_formatter *format, const col_field *type, span value) {
    col_array row;
    if (col_init(out->mem, type, &row, NULL) || col_append_value(&row, value, NULL)) out->failed = true;
    else format(out, &row, 0);
    col_clear(&row);
}

static json_t *string_of(buf *text) {
    json_t *string = text->failed ? NULL : json_stringn((const char *)text->data, text->size);
    buf_clear(text);
    return string;
}

json_t *delta_partition_values(const pub_version *version, const pub_file *file) {
    const pub_schema *schema = &version->schema;
    json_t *values = json_object();
    for (size_t i = 0; i < schema->num_partition_columns; i++) {
        const col_field *column = &schema->user.children[schema->partition_columns[i]];
        pub_value value = file->partition_values[i];
        buf text = {.mem = version->env->mem};
        if (value.at) put_value(&text, format_java, column, value);
        values = json_with_member(values, column->name, value.at ? string_of(&text) : json_null());
    }
    return values;
}

/* ---- Statistics ---- */

static int64_t integer_of(pub_value value) {
    int32_t narrow;
    int64_t wide = 0;
    return cur_read(&value, &wide, sizeof wide) || !cur_read(&value, &narrow, sizeof narrow) ? wide : narrow;
}

static double double_of(pub_value value) {
    float narrow;
    double wide = 0;
    return cur_read(&value, &wide, sizeof wide) || !cur_read(&value, &narrow, sizeof narrow) ? wide : narrow;
}

/* Delta's bounds are in milliseconds, so this rounds outwards. */
static int64_t bound_ms(const col_field *column, pub_value value, bool is_max) {
    int64_t ticks = integer_of(value);
    if (column->unit == COL_MILLIS) return ticks;
    int64_t whole_ms = ticks / 1000, rest_us = ticks % 1000;
    return is_max ? whole_ms + (rest_us > 0) : whole_ms - (rest_us < 0);
}

/* Trino reads a bound by way of a double, and would then skip a file that has the value. So this rounds outwards to the
 * digits that a double keeps. */
static col_decimal bound_decimal(pub_value value, bool is_max) {
    col_decimal exact = 0, step = 1;
    (void)cur_read(&value, &exact, sizeof exact);
    while (!decimal_fits(exact / step, decimal_power(DBL_DIG))) step *= 10;
    col_decimal steps = exact / step, rest = exact % step, rounded;
    steps = is_max ? steps + (rest > 0) : steps - (rest < 0);
    return __builtin_mul_overflow(steps, step, &rounded) ? exact : rounded; /* Neither fits any type then. */
}

static bool has_text(const col_field *column, pub_value bound, bool is_max) {
    if (!bound.at) return false;
    switch (column->kind) {
    case COL_INT32:
    case COL_INT64: return true;
    case COL_DECIMAL: return decimal_fits(bound_decimal(bound, is_max), decimal_power(column->precision));
    case COL_FLOAT:
    case COL_DOUBLE: return isfinite(double_of(bound));
    case COL_STRING: return text_is_utf8(bound);
    case COL_DATE: return integer_of(bound) >= FIRST_DAY && integer_of(bound) <= LAST_DAY;
    case COL_TIMESTAMP: {
        /* Readers add a millisecond to a maximum, so the last day is left out. */
        int64_t ms = bound_ms(column, bound, is_max);
        return ms >= FIRST_DAY * MS_PER_DAY && ms < LAST_DAY * MS_PER_DAY;
    }
    default: return false; /* Delta keeps no bounds of booleans and bytes. */
    }
}

static void put_bound(buf *out, const col_field *column, pub_value bound, bool is_max) {
    if (column->kind == COL_TIMESTAMP) {
        col_field in_ms = {.kind = COL_TIMESTAMP, .unit = COL_MILLIS, .utc = column->utc};
        int64_t ms = bound_ms(column, bound, is_max);
        put_value(out, format_json, &in_ms, (span){(const uint8_t *)&ms, sizeof ms});
    } else if (column->kind == COL_DECIMAL) {
        col_decimal rounded = bound_decimal(bound, is_max);
        put_value(out, format_json, column, (span){(const uint8_t *)&rounded, sizeof rounded});
    } else if (column->kind == COL_FLOAT) {
        /* The shortest text of a float is another number to a reader that parses it as a double. */
        double exact = double_of(bound);
        put_value(out, format_json, &(col_field){.kind = COL_DOUBLE}, (span){(const uint8_t *)&exact, sizeof exact});
    } else if (column->kind == COL_INT64) { /* A duration too, which is a plain number to Delta. */
        buf_printf(out, "%" PRId64, integer_of(bound));
    } else {
        put_value(out, format_json, column, bound);
    }
}

static bool is_partition_column(const pub_schema *schema, size_t column) {
    for (size_t i = 0; i < schema->num_partition_columns; i++) {
        if (schema->partition_columns[i] == column) return true;
    }
    return false;
}

typedef enum { STAT_MIN, STAT_MAX, STAT_NULL_COUNT } stat_kind;

static bool is_known(const col_field *column, const pub_column_stats *stats, stat_kind kind) {
    if (kind == STAT_NULL_COUNT) return stats->null_count >= 0;
    return has_text(column, stats->min, false) && has_text(column, stats->max, true);
}

/* Appends an object with one statistic of each column. */
static void put_statistic(buf *out, const pub_schema *schema, const pub_file *file, stat_kind kind) {
    const char *separator = "";
    size_t next = 0; /* The file's statistics are in the order of the columns. */
    buf_put_byte(out, '{');
    for (size_t i = 0; i < schema->user.num_children && next < file->num_stats; i++) {
        const col_field *column = &schema->user.children[i];
        if (file->stats[next].field_id != column->id) continue;
        const pub_column_stats *stats = &file->stats[next++];
        if (is_partition_column(schema, i) || !is_known(column, stats, kind)) continue;

        buf_put_text(out, separator);
        separator = ",";
        format_json_string(out, span_of_text(column->name));
        buf_put_byte(out, ':');
        if (kind == STAT_NULL_COUNT) buf_printf(out, "%" PRId64, stats->null_count);
        else put_bound(out, column, kind == STAT_MAX ? stats->max : stats->min, kind == STAT_MAX);
    }
    buf_put_byte(out, '}');
}

/* Printed by hand, because jansson's numbers cannot hold a decimal. */
json_t *delta_stats(const pub_version *version, const pub_file *file) {
    buf text = {.mem = version->env->mem};
    buf_printf(&text, "{\"numRecords\":%" PRIu64 ",\"minValues\":", file->num_rows);
    put_statistic(&text, &version->schema, file, STAT_MIN);
    buf_put_text(&text, ",\"maxValues\":");
    put_statistic(&text, &version->schema, file, STAT_MAX);
    buf_put_text(&text, ",\"nullCount\":");
    put_statistic(&text, &version->schema, file, STAT_NULL_COUNT);
    /* A bound may be cut, rounded, or the value of a dead row, so it must not be taken for the answer to max(). */
    buf_put_text(&text, ",\"tightBounds\":false}");
    return string_of(&text);
}
