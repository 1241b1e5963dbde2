#include "metadata/records/stats_values.h"

#include <math.h>

#include "column/decimal.h"
#include "column/text/parse.h"

#define UNTYPED_SCALE 15 /* An untyped decimal has as many digits on each side of its point. */

bool mdt_stats_cover(const col_field *field, bool typed) {
    if (col_is_nested(field) || field->num_symbols) return false;
    return typed || field->kind != COL_DECIMAL ||
           (field->scale <= UNTYPED_SCALE && field->precision - field->scale <= UNTYPED_SCALE);
}

/* The type's number in Hudi's ValueType. Times and timestamps have one for each unit, and local timestamps follow
 * those in UTC. */
static int32_t ordinal_of(const col_field *field) {
    static const int32_t ordinals[] = {
        [COL_NULL] = 1,   [COL_BOOL] = 2,   [COL_INT32] = 3,      [COL_INT64] = 4,  [COL_FLOAT] = 5,
        [COL_DOUBLE] = 6, [COL_STRING] = 7, [COL_BINARY] = 8,     [COL_FIXED] = 9,  [COL_DECIMAL] = MDT_DECIMAL_ORDINAL,
        [COL_DATE] = 12,  [COL_TIME] = 13,  [COL_TIMESTAMP] = 15, [COL_STRUCT] = 0,
    };
    int32_t ordinal = ordinals[field->kind];
    if (field->kind == COL_TIME || field->kind == COL_TIMESTAMP) ordinal += (int32_t)field->unit;
    return field->kind == COL_TIMESTAMP && !field->utc ? ordinal + 3 : ordinal;
}

mdt_wrapper mdt_stats_wrapper(const col_field *field, bool typed) {
    switch (field->kind) {
    case COL_BOOL: return MDT_BOOLEAN;
    case COL_FLOAT: return MDT_FLOAT;
    case COL_DOUBLE: return MDT_DOUBLE;
    case COL_STRING: return MDT_STRING;
    case COL_BINARY:
    case COL_FIXED: return MDT_BYTES;
    case COL_DECIMAL: return typed ? MDT_BYTES : MDT_DECIMAL;
    case COL_DATE: return typed ? MDT_INT : MDT_DATE;
    default: return col_value_width(field) == 4 ? MDT_INT : MDT_LONG;
    }
}

mdt_stats mdt_stats_empty(const col_field *field, bool typed) {
    bool has_digits = typed && field->kind == COL_DECIMAL;
    return (mdt_stats){.ordinal = typed ? ordinal_of(field) : 0,
                       .precision = has_digits ? field->precision : 0,
                       .scale = has_digits ? field->scale : 0};
}

/* NaN is the greatest value, but as a bound it makes Spark skip the file for `x > 1`. */
static mdt_bound real_bound(double value) { return (mdt_bound){.real = isnan(value) ? INFINITY : value}; }

static mdt_bound bound_at(const col_array *array, size_t row, bool typed) {
    const col_field *field = array->field;
    if (col_is_integer(field)) return (mdt_bound){.integer = col_integer_at(array, row)};
    switch (field->kind) {
    case COL_BOOL: return (mdt_bound){.integer = array->values.data[row]};
    case COL_FLOAT: return real_bound(COL_VALUES(array, float)[row]);
    case COL_DOUBLE: return real_bound(COL_VALUES(array, double)[row]);
    case COL_DECIMAL:
        return (mdt_bound){.integer = COL_VALUES(array, col_decimal)[row] *
                                      decimal_power(typed ? 0 : UNTYPED_SCALE - field->scale)};
    default: return (mdt_bound){.bytes = col_value_at(array, row)};
    }
}

void mdt_stats_set_bounds(mdt_stats *stats, const col_array *min, size_t min_row, const col_array *max,
                          size_t max_row) {
    stats->wrapper = mdt_stats_wrapper(min->field, stats->ordinal);
    stats->min = bound_at(min, min_row, stats->ordinal);
    stats->max = bound_at(max, max_row, stats->ordinal);
}

mdt_stats mdt_stats_of_values(const col_array *values, bool typed) {
    mdt_stats found = mdt_stats_empty(values->field, typed);
    size_t least = SIZE_MAX, greatest = SIZE_MAX;
    for (size_t row = 0; values->field->kind != COL_NULL && row < values->length; row++) {
        if (col_is_null(values, row)) continue;
        if (least == SIZE_MAX) least = greatest = row;
        else if (col_rows_compare(values, row, values, greatest) > 0) greatest = row;
        else if (col_rows_compare(values, row, values, least) < 0) least = row;
    }

    found.num_values = (int64_t)values->length;
    found.num_nulls = (int64_t)values->null_count;
    if (least != SIZE_MAX) mdt_stats_set_bounds(&found, values, least, values, greatest);
    return found;
}

bool mdt_stats_alike(const mdt_stats *a, const mdt_stats *b) {
    return a->ordinal == b->ordinal && a->precision == b->precision && a->scale == b->scale &&
           (!a->wrapper || !b->wrapper || a->wrapper == b->wrapper);
}

typedef enum { INTEGERS, REALS, DECIMALS, BYTES } bound_class;

static bound_class class_of(const mdt_stats *stats) {
    if (stats->wrapper == MDT_DECIMAL || stats->ordinal == MDT_DECIMAL_ORDINAL) return DECIMALS;
    if (stats->wrapper == MDT_FLOAT || stats->wrapper == MDT_DOUBLE) return REALS;
    return stats->wrapper == MDT_BYTES || stats->wrapper == MDT_STRING ? BYTES : INTEGERS;
}

static int compare(bound_class kind, const mdt_bound *a, const mdt_bound *b) {
    if (kind == BYTES) return span_compare(a->bytes, b->bytes);
    if (kind != REALS) return ORDER(a->integer, b->integer);
    return isnan(a->real) || isnan(b->real) ? ORDER(!!isnan(a->real), !!isnan(b->real)) : ORDER(a->real, b->real);
}

bool mdt_stats_fall_short(const mdt_stats *stored, const mdt_stats *actual) {
    if (stored->deleted || !actual->wrapper || !mdt_stats_alike(stored, actual)) return false;
    return !stored->wrapper || compare(class_of(actual), &actual->min, &stored->min) < 0 ||
           compare(class_of(actual), &actual->max, &stored->max) > 0;
}

static parka_status take_bound(mdt_bound *into, const mdt_bound *bound, arena *a, parka_error *err) {
    *into = *bound;
    if (!a || !bound->bytes.size) return PARKA_OK;
    into->bytes.at = (const uint8_t *)arena_strndup(a, bound->bytes.at, bound->bytes.size);
    return into->bytes.at ? PARKA_OK : err_memory(err);
}

parka_status mdt_stats_widen(mdt_stats *stats, const mdt_stats *more, arena *a, parka_error *err) {
    bound_class kind = class_of(more);
    bool first = !stats->wrapper;
    if (!first && more->wrapper && (kind != class_of(stats) || stats->scale != more->scale)) {
        return err_set(err, PARKA_UNSUPPORTED, "the statistics of column '%.*s' mix types", (int)more->column.size,
                       more->column.at);
    }

    if (__builtin_add_overflow(stats->num_values, more->num_values, &stats->num_values) ||
        __builtin_add_overflow(stats->num_nulls, more->num_nulls, &stats->num_nulls) ||
        __builtin_add_overflow(stats->stored_bytes, more->stored_bytes, &stats->stored_bytes) ||
        __builtin_add_overflow(stats->decoded_bytes, more->decoded_bytes, &stats->decoded_bytes))
        return err_set(err, PARKA_CORRUPT, "the counts in its statistics are impossible");

    if (!more->wrapper) return PARKA_OK;
    if (first || compare(kind, &more->min, &stats->min) < 0) TRY(take_bound(&stats->min, &more->min, a, err));
    if (first || compare(kind, &more->max, &stats->max) > 0) TRY(take_bound(&stats->max, &more->max, a, err));

    bool narrower = !first && (more->wrapper == MDT_INT || more->wrapper == MDT_FLOAT);
    if (narrower) return PARKA_OK;
    stats->wrapper = more->wrapper;
    stats->ordinal = more->ordinal;
    stats->precision = MAX(stats->precision, more->precision);
    stats->scale = more->scale;
    return PARKA_OK;
}

parka_status mdt_stats_fold(mdt_values values, mdt_stats *out, parka_error *err) {
    *out = (mdt_stats){.deleted = true};
    for (size_t i = 0; i < values.count; i++) {
        mdt_stats newer;
        TRY(mdt_stats_read(&values.at[i], &newer, err));
        if (newer.tight || newer.deleted || out->deleted) {
            *out = newer;
        } else {
            out->tight = false;
            TRY(mdt_stats_widen(out, &newer, NULL, err));
        }
    }
    return PARKA_OK;
}

/* Whether the bounds can be used to skip rows. Spark's often cannot. It merges the bounds of row groups and passes
 * over one that has none: one with a NaN, or with a long string, whose rows it then counts as nulls. It also
 * compares binary values as signed bytes, and has mislabelled milliseconds. */
static bool is_trusted(const mdt_stats *stats, const col_field *field) {
    bool ours = !stats->stored_bytes && !stats->decoded_bytes; /* parka leaves the sizes at 0. */
    bool same_type = !stats->ordinal || stats->ordinal == ordinal_of(field);
    mdt_wrapper wrapper = stats->wrapper;

    /* Spark copies bounds from footers as they are, even from files in its legacy calendar. */
    if (!ours && civil_is_ancient(field, (int64_t)stats->min.integer)) return false;

    switch (field->kind) {
    case COL_BOOL: return wrapper == MDT_BOOLEAN;
    case COL_INT32: return same_type && wrapper == MDT_INT;
    case COL_INT64: return wrapper == MDT_INT || (same_type && wrapper == MDT_LONG);
    case COL_DATE: return same_type && (wrapper == MDT_INT || wrapper == MDT_DATE || wrapper == MDT_LOCAL_DATE);
    case COL_TIMESTAMP: return same_type && field->unit == COL_MICROS && wrapper == MDT_LONG;
    case COL_FLOAT: return ours && wrapper == MDT_FLOAT;
    case COL_DOUBLE: return ours && wrapper == MDT_DOUBLE;
    case COL_DECIMAL: return stats->ordinal == MDT_DECIMAL_ORDINAL && stats->scale == field->scale;
    case COL_STRING:
        return same_type && wrapper == MDT_STRING && (ours || !stats->num_nulls) &&
               !mdt_java_may_reorder(stats->min.bytes) && !mdt_java_may_reorder(stats->max.bytes);
    default: return false;
    }
}

/* Spark may take a string's bounds from the rows, where the file's footer has wider ones that are cut short. */
bool mdt_stats_can_be_checked(const mdt_stats *stats, const col_field *field) {
    return stats->wrapper && is_trusted(stats, field) && (field->kind != COL_STRING || !stats->stored_bytes);
}

static parka_status append_bound(col_array *array, const mdt_bound *bound, parka_error *err) {
    const col_field *field = array->field;
    float single = (float)bound->real;
    if (field->kind == COL_STRING) return col_append_value(array, bound->bytes, err);
    /* The low bytes of an integer come first. */
    const void *value = field->kind == COL_DOUBLE ? (const void *)&bound->real : &bound->integer;
    return col_append_value(
        array, (span){field->kind == COL_FLOAT ? (const void *)&single : value, col_value_width(field)}, err);
}

parka_status mdt_stats_trusted_bounds(const mdt_stats *stats, col_array *pair, parka_error *err) {
    if (stats->deleted || !stats->wrapper || !is_trusted(stats, pair->field)) return PARKA_OK;
    TRY(append_bound(pair, &stats->min, err));
    return append_bound(pair, &stats->max, err);
}
