#include "format/parquet/decode/convert.h"

#include <math.h>

#include "column/decimal.h"
#include "column/half.h"
#include "format/parquet/decode/calendar.h"
#include "format/parquet/decode/kernels.h"
#include "format/parquet/decode/values.h"

#define MICROS_PER_DAY INT64_C(86400000000)
#define JULIAN_DAY_OF_1970 2440588

parka_status pq_convert_decimal(span stored, buf *out, parka_error *err) {
    col_decimal value;
    if (!decimal_from_bytes(stored, &value)) return err_set(err, PARKA_CORRUPT, "a decimal has more than 38 digits");
    buf_put(out, &value, sizeof value);
    return buf_status(out, err);
}

/* INT96 is nanoseconds of the day (64 bits), then a Julian day (32 bits). */
static parka_status convert_int96(const uint8_t *stored, size_t count, int64_t *out, parka_error *err) {
    for (size_t i = 0; i < count; i++, stored += 12) {
        int64_t nanos;
        int32_t day;
        int64_t micros;
        memcpy(&nanos, stored, sizeof nanos);
        memcpy(&day, stored + sizeof nanos, sizeof day);
        if (nanos % 1000) {
            return err_set(err, PARKA_UNSUPPORTED, "an INT96 timestamp has nanoseconds, which microseconds would lose");
        }
        if (__builtin_mul_overflow(day, MICROS_PER_DAY, &micros) ||
            __builtin_add_overflow(micros, nanos / 1000, &micros))
            return err_set(err, PARKA_UNSUPPORTED, "an INT96 timestamp is out of the range of microseconds");
        /* Spark's sum wraps for its last few thousand years, and this undoes it. */
        out[i] = (int64_t)((uint64_t)micros - (uint64_t)(JULIAN_DAY_OF_1970 * MICROS_PER_DAY));
    }
    return PARKA_OK;
}

static parka_status convert_int96_to_nanos(const uint8_t *stored, size_t count, int64_t *out, parka_error *err) {
    for (size_t i = 0; i < count; i++, stored += 12) {
        int64_t nanos;
        int32_t day;
        memcpy(&nanos, stored, sizeof nanos);
        memcpy(&day, stored + sizeof nanos, sizeof day);
        __int128 total = ((__int128)day - JULIAN_DAY_OF_1970) * MICROS_PER_DAY * 1000 + nanos;
        out[i] = (int64_t)total;
        if (out[i] == total) continue;
        return err_set(err, PARKA_UNSUPPORTED,
                       "an INT96 timestamp is outside the years 1677 to 2262, which nanoseconds cover; write the file "
                       "with microseconds");
    }
    return PARKA_OK;
}

static parka_status scale_durations(const uint8_t *stored, size_t count, int64_t factor, int64_t *out,
                                    parka_error *err) {
    memcpy(out, stored, count * sizeof *out);
    for (size_t i = 0; i < count; i++) {
        if (__builtin_mul_overflow(out[i], factor, &out[i]))
            return err_set(err, PARKA_UNSUPPORTED, "a duration is out of the range of microseconds");
    }
    return PARKA_OK;
}

/* An interval is months, days and milliseconds, each a uint32. A day counts as 24 hours. */
static parka_status convert_intervals(const uint8_t *stored, size_t count, int64_t *out, parka_error *err) {
    for (size_t i = 0; i < count; i++) {
        uint32_t parts[3];
        memcpy(parts, stored + i * sizeof parts, sizeof parts);
        __int128 micros = (__int128)parts[1] * MICROS_PER_DAY + (__int128)parts[2] * 1000;
        out[i] = (int64_t)micros;
        if (!parts[0] && out[i] == micros) continue;
        return err_set(err, PARKA_UNSUPPORTED, "an interval %s; write the column as a string, or as a number",
                       parts[0] ? "has months, which have no fixed length" : "is out of the range of microseconds");
    }
    return PARKA_OK;
}

/* Inlined for each constant `width` and `is_signed`. */
static inline void widen_to_decimals(const uint8_t *stored, size_t width, bool is_signed, size_t count, int64_t *out) {
    for (size_t i = 0; i < count; i++) {
        int32_t narrow;
        int64_t wide;
        memcpy(&narrow, stored + i * width, sizeof narrow);
        if (width == sizeof wide) memcpy(&wide, stored + i * width, sizeof wide);
        else wide = narrow;
        out[2 * i] = wide;
        out[2 * i + 1] = is_signed ? wide >> 63 : 0;
    }
}

static void widen_unsigned(const uint8_t *stored, size_t count, int64_t *out) {
    for (size_t i = 0; i < count; i++) {
        uint32_t value;
        memcpy(&value, stored + i * sizeof value, sizeof value);
        out[i] = value;
    }
}

static void widen_halves(const uint8_t *stored, size_t count, float *out) {
    for (size_t i = 0; i < count; i++) out[i] = half_to_float((uint16_t)(stored[2 * i] | stored[2 * i + 1] << 8));
}

parka_status pq_convert_fixed(const pq_leaf *leaf, const uint8_t *stored, size_t count, buf *out, parka_error *err) {
    if (leaf->conversion == PQ_BYTES_TO_DECIMAL && leaf->width > sizeof(col_decimal)) {
        for (size_t i = 0; i < count; i++)
            TRY(pq_convert_decimal((span){stored + i * leaf->width, leaf->width}, out, err));
        return PARKA_OK;
    }
    size_t size = count * col_value_width(leaf->field);
    void *into = buf_extend(out, size);
    if (!into) return err_memory(err);
    if (!size) return PARKA_OK;
    switch (leaf->conversion) {
    case PQ_AS_STORED:
    case PQ_REBASE_ONLY: memcpy(into, stored, size); break;
    case PQ_UINT32_TO_INT64: widen_unsigned(stored, count, into); break;
    case PQ_HALF_TO_FLOAT: widen_halves(stored, count, into); break;
    case PQ_INT32_TO_DECIMAL: widen_to_decimals(stored, 4, true, count, into); break;
    case PQ_INT64_TO_DECIMAL: widen_to_decimals(stored, 8, true, count, into); break;
    case PQ_UINT64_TO_DECIMAL: widen_to_decimals(stored, 8, false, count, into); break;
    case PQ_BYTES_TO_DECIMAL: pq_decode_pick()->widen_decimals(stored, leaf->width, count, into); break;
    case PQ_INT96_TO_MICROS: TRY(convert_int96(stored, count, into, err)); break;
    case PQ_INT96_TO_NANOS: TRY(convert_int96_to_nanos(stored, count, into, err)); break;
    case PQ_SECONDS_TO_MICROS: TRY(scale_durations(stored, count, 1000000, into, err)); break;
    case PQ_MILLIS_TO_MICROS: TRY(scale_durations(stored, count, 1000, into, err)); break;
    case PQ_INTERVAL_TO_MICROS: TRY(convert_intervals(stored, count, into, err)); break;
    }
    return leaf->legacy_calendar ? pq_calendar_rebase(leaf, into, count, err) : PARKA_OK;
}

static bool is_nan(const pq_leaf *leaf, span value) {
    float single;
    double twice;
    if (leaf->type == PQ_FLOAT) return cur_read(&value, &single, sizeof single) && isnan(single);
    return leaf->type == PQ_DOUBLE && cur_read(&value, &twice, sizeof twice) && isnan(twice);
}

/* A bound whose size differs from its type's fixed width was truncated, and means nothing. */
static bool is_usable(const pq_leaf *leaf, span bound) {
    col_decimal decimal;
    if (!bound.at || leaf->type == PQ_INT96 || leaf->field->kind == COL_NULL) return false;
    if (leaf->type == PQ_BOOLEAN) return bound.size == 1 && bound.at[0] <= 1;
    if (leaf->width && bound.size != leaf->width) return false;
    /* Rebasing does not keep the order of times around a leap day that only the Julian calendar has. */
    if (leaf->legacy_calendar && pq_bound_is_ancient(leaf, bound)) return false;
    if (leaf->conversion == PQ_BYTES_TO_DECIMAL) return bound.size && decimal_from_bytes(bound, &decimal);
    return !is_nan(leaf, bound);
}

parka_status pq_bound_append(const pq_leaf *leaf, span bound, col_array *out, parka_error *err) {
    if (!is_usable(leaf, bound)) return col_append_nulls(out, 1, err);
    if (leaf->conversion == PQ_AS_STORED) return col_append_value(out, bound, err);
    if (leaf->conversion == PQ_BYTES_TO_DECIMAL) TRY(pq_convert_decimal(bound, &out->values, err));
    else TRY(pq_convert_fixed(leaf, bound.at, 1, &out->values, err));
    return col_commit_rows(out, 1, NULL, err);
}
