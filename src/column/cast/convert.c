/* Converts values from one type to another. Stored values follow HoodieAvroUtils.rewritePrimaryType in Apache Hudi. */
#include "column/cast/convert.h"

#include <math.h>

#include "column/decimal.h"
#include "column/text/parse.h"
#include "column/text/uuid.h"

#define QUOTED_BYTES 80
#define EXACT_DIGITS 1000000000000000 /* Any number with fewer digits than this survives a trip through a double. */
#define EXACT_SCALE 22                /* The greatest power of ten that a double holds exactly. */

typedef enum {
    REFUSE,
    RELABEL,
    CHECK_DIGITS,
    CHECK_TEXT,
    SCALE,    /* Integer to integer. */
    TO_REAL,  /* From a number. */
    TO_EXACT, /* From a number or text, to an integer or decimal. */
    TO_TEXT,
    PARSE,
    COPY_BYTES,
    AS_UUID, /* From either form of one, to either. */
} conversion;

typedef struct {
    const col_array *from;
    const col_field *to;
    bool stored;
    int64_t multiplier, divisor;         /* Between units. */
    col_decimal limit, from_one, to_one; /* Ten to the target's precision, and to either scale. */
    buf text;
} job;

static bool is_plain_integer(const col_field *f) { return f->kind == COL_INT32 || f->kind == COL_INT64; }
static bool is_real(const col_field *f) { return f->kind == COL_FLOAT || f->kind == COL_DOUBLE; }
static bool is_number(const col_field *f) { return is_plain_integer(f) || is_real(f) || f->kind == COL_DECIMAL; }
static int32_t scale_of(const col_field *f) { return f->kind == COL_DECIMAL ? f->scale : 0; }

static conversion choose_within_kind(const col_field *from, const col_field *to, bool stored) {
    switch (to->kind) {
    case COL_DECIMAL:
        if (from->scale != to->scale) return TO_EXACT;
        return stored && from->precision <= to->precision ? RELABEL : CHECK_DIGITS;
    case COL_TIMESTAMP:
        if (!stored && from->utc != to->utc) return REFUSE;
        if (stored && from->unit == COL_MICROS && to->unit == COL_MILLIS) return RELABEL;
        return from->unit == to->unit ? RELABEL : SCALE;
    case COL_TIME: return from->unit == to->unit ? RELABEL : SCALE;
    case COL_FIXED: return from->width == to->width ? RELABEL : REFUSE;
    case COL_STRING: return !stored && to->num_symbols ? CHECK_TEXT : RELABEL;
    default: return RELABEL;
    }
}

static conversion choose_promotion(const col_field *from, const col_field *to) {
    if (col_is_integer(from) && col_is_integer(to) && (is_plain_integer(from) || is_plain_integer(to))) {
        if (col_value_width(from) == col_value_width(to)) return RELABEL;
        return col_value_width(from) < col_value_width(to) ? SCALE : REFUSE;
    }
    if (is_real(to)) return is_plain_integer(from) || from->kind == COL_FLOAT ? TO_REAL : REFUSE;
    if (to->kind == COL_DECIMAL) return is_number(from) || from->kind == COL_STRING ? TO_EXACT : REFUSE;
    if (to->kind == COL_STRING) return is_number(from) || from->kind == COL_DATE ? TO_TEXT : REFUSE;
    return to->kind == COL_DATE && from->kind == COL_STRING ? PARSE : REFUSE;
}

/* A file's type can be wider than that of a snapshot which it belongs to, because Spark runs an old compaction plan in
 * the newest schema. Its values were written in the narrow type, and each is checked to fit it again. */
static bool undoes_widening(const col_field *from, const col_field *to) {
    if (to->kind == COL_INT32) return from->kind == COL_INT64 || from->kind == COL_DOUBLE;
    if (to->kind == COL_INT64) return from->kind == COL_DOUBLE || from->kind == COL_DECIMAL;
    if (to->kind == COL_DOUBLE) return from->kind == COL_DECIMAL;
    return to->kind == COL_FLOAT && from->kind == COL_DOUBLE;
}

static bool is_wall_clock(const col_field *f) { return f->kind == COL_TIMESTAMP && !f->utc; }

/* pandas has no dates, only timestamps at midnight. Those with a zone are not taken for dates, since only their instant
 * is known here. */
static bool changes_days(const col_field *from, const col_field *to) {
    return (is_wall_clock(from) && to->kind == COL_DATE) || (from->kind == COL_DATE && is_wall_clock(to));
}

static bool converts_uuids(const col_field *from, const col_field *to, bool stored) {
    if (stored) return from->uuid && from->kind == COL_FIXED && to->kind == COL_STRING;
    if (from->kind == COL_STRING) return uuid_fits(to) || (from->uuid && to->kind == COL_BINARY);
    if (to->kind != COL_STRING || to->num_symbols) return false;
    return from->uuid || (to->uuid && (uuid_fits(from) || from->kind == COL_BINARY));
}

static conversion choose(const col_field *from, const col_field *to, bool stored) {
    /* A number does not say its unit, so it is no duration, nor the reverse. */
    if (!stored && (from->duration || to->duration)) {
        if (from->duration != to->duration) return REFUSE;
        return from->unit == to->unit ? RELABEL : SCALE;
    }
    if (!stored && changes_days(from, to)) return SCALE;
    if (converts_uuids(from, to, stored)) return AS_UUID;

    if (from->kind == to->kind) return choose_within_kind(from, to, stored);
    if (col_is_bytes(from) && col_is_bytes(to)) return to->kind == COL_STRING ? CHECK_TEXT : RELABEL;
    if (from->kind == COL_FIXED && to->kind == COL_BINARY) return COPY_BYTES;
    if (from->kind == COL_BINARY && to->kind == COL_FIXED) return COPY_BYTES;
    if (stored && !undoes_widening(from, to)) return choose_promotion(from, to);
    if (!is_number(from) || !is_number(to)) return REFUSE;
    if (is_plain_integer(from) && is_plain_integer(to)) return SCALE;
    return is_real(to) ? TO_REAL : TO_EXACT;
}

bool col_can_convert(const col_field *from, const col_field *to, col_cast_mode mode) {
    return choose(from, to, mode == COL_CAST_STORED) != REFUSE;
}

static double real_at(const col_array *array, size_t row) {
    return array->field->kind == COL_FLOAT ? COL_VALUES(array, float)[row] : COL_VALUES(array, double)[row];
}

/* Stored values are formatted as Java would, since Hudi converts them by way of text. */
static span text_at(job *self, const col_array *array, size_t row) {
    if (array->field->kind == COL_STRING) return col_bytes_at(array, row);
    self->text.size = 0;
    if (self->stored) format_java(&self->text, array, row);
    else format_plain(&self->text, array, row);
    return buf_span(&self->text);
}

static bool put_integer(const col_field *to, col_decimal value, void *into, size_t width) {
    if (to->kind == COL_DECIMAL) *(col_decimal *)into = value;
    else if (width == 8) *(int64_t *)into = (int64_t)value;
    else *(int32_t *)into = (int32_t)value;
    return to->kind == COL_DECIMAL || value == (width == 8 ? (int64_t)value : (int32_t)value);
}

static bool scale_integer(const job *self, size_t row, void *into, size_t width) {
    int64_t value = col_integer_at(self->from, row);
    if (self->divisor > 1) {
        int64_t rest = value % self->divisor;
        if (rest && !self->stored) return false;
        value = value / self->divisor - (rest < 0);
    }
    return !__builtin_mul_overflow(value, self->multiplier, &value) && put_integer(self->to, value, into, width);
}

/* Whether the number that `real` prints as, or the one that it is, equals the decimal. */
static bool decimal_survives(job *self, col_decimal value, void *real, size_t width) {
    col_array one = {.field = self->to, .length = 1, .values = {.data = real, .size = width}};
    double whole = real_at(&one, 0);
    if (value % self->from_one == 0 && (col_decimal)whole == value / self->from_one) return true;
    col_decimal back;
    return decimal_parse(text_at(self, &one, 0), self->from->field->scale, false, &back) && back == value;
}

static bool decimal_to_real(job *self, size_t row, void *into, size_t width) {
    col_decimal value = COL_VALUES(self->from, col_decimal)[row];
    int32_t scale = self->from->field->scale;
    if (width == 8 && decimal_fits(value, EXACT_DIGITS) && scale <= EXACT_SCALE) {
        *(double *)into = (double)(int64_t)value / (double)self->from_one;
        return true;
    }
    if (width == 8) *(double *)into = decimal_to_double(value, scale);
    else *(float *)into = (float)decimal_to_double(value, scale);
    return decimal_survives(self, value, into, width);
}

static bool to_real(job *self, size_t row, void *into, size_t width) {
    const col_field *from = self->from->field;
    if (from->kind == COL_DECIMAL) return decimal_to_real(self, row, into, width);
    if (is_real(from)) {
        double value = real_at(self->from, row);
        if (width == 8) *(double *)into = self->stored ? format_float_as_double((float)value) : value;
        else *(float *)into = (float)value;
        if (width == 8 || isnan(value) || *(float *)into == value) return true;
        return self->stored && format_float_as_double(*(float *)into) == value;
    }
    int64_t value = col_integer_at(self->from, row);
    double result = width == 8 ? (*(double *)into = (double)value) : (*(float *)into = (float)value);
    return self->stored || (result < 0x1p63 && (int64_t)result == value);
}

/* A fraction counts as the number that it prints as, so that 0.1 is one tenth. */
static bool real_to_exact(job *self, size_t row, col_decimal *out) {
    double value = real_at(self->from, row);
    if (!(fabs(value) < 1e38)) return false;
    if (value == trunc(value)) return !__builtin_mul_overflow((col_decimal)value, self->to_one, out);
    double one = (double)self->to_one, scaled = nearbyint(value * one);
    if (self->from->field->kind == COL_DOUBLE && scale_of(self->to) <= EXACT_SCALE && fabs(scaled) < EXACT_DIGITS &&
        scaled / one == value) {
        *out = (int64_t)scaled;
        return true;
    }
    return decimal_parse(text_at(self, self->from, row), scale_of(self->to), false, out);
}

static bool exact_value(job *self, size_t row, col_decimal *out) {
    const col_field *from = self->from->field;
    if (is_plain_integer(from)) return !__builtin_mul_overflow(col_integer_at(self->from, row), self->to_one, out);
    if (from->kind != COL_DECIMAL)
        return self->stored && !undoes_widening(from, self->to)
                   ? decimal_parse(text_at(self, self->from, row), self->to->scale, true, out)
                   : real_to_exact(self, row, out);
    col_decimal value = COL_VALUES(self->from, col_decimal)[row];
    if (self->to_one >= self->from_one) return !__builtin_mul_overflow(value, self->to_one / self->from_one, out);
    col_decimal step = self->from_one / self->to_one;
    *out = value / step;
    return *out * step == value;
}

static bool to_exact(job *self, size_t row, void *into, size_t width) {
    col_decimal value;
    if (!exact_value(self, row, &value)) return false;
    return (self->to->kind != COL_DECIMAL || decimal_fits(value, self->limit)) &&
           put_integer(self->to, value, into, width);
}

static bool is_acceptable(const job *self, conversion how, size_t row) {
    if (how == CHECK_DIGITS) return decimal_fits(COL_VALUES(self->from, col_decimal)[row], self->limit);
    span text = col_bytes_at(self->from, row);
    if (self->stored || !self->to->num_symbols) return text_is_utf8(text);
    for (size_t i = 0; i < self->to->num_symbols; i++)
        if (span_is(text, self->to->symbols[i])) return true;
    return false;
}

/* These three return PARKA_BAD_INPUT with `*row` at the value that does not fit; the caller writes the message. */
static parka_status check_values(const job *self, conversion how, size_t *row) {
    for (*row = 0; how != RELABEL && *row < self->from->length; ++*row)
        if (!col_is_null(self->from, *row) && !is_acceptable(self, how, *row)) return PARKA_BAD_INPUT;
    return PARKA_OK;
}

/* Nulls need no care, since zero becomes zero, except where the source is text. */
static parka_status convert_numbers(job *self, conversion how, col_array *out, size_t *row, parka_error *err) {
    const col_array *from = self->from;
    size_t width = col_value_width(self->to);
    uint8_t *into = buf_extend(&out->values, from->length * width);
    if (!into) return err_memory(err);
    for (size_t i = 0; i < from->length; i++, into += width) {
        bool fits = true;
        if (how == SCALE) fits = scale_integer(self, i, into, width);
        else if (how == TO_REAL) fits = to_real(self, i, into, width);
        else if (col_is_null(from, i)) memset(into, 0, width);
        else fits = to_exact(self, i, into, width);
        if (fits) continue;
        *row = i;
        return PARKA_BAD_INPUT;
    }
    return col_commit_rows(out, from->length, from->null_count ? from->valid.data : NULL, err);
}

static parka_status append_uuid(const col_array *from, size_t row, col_array *out, parka_error *err) {
    span value = col_value_at(from, row);
    uint8_t parsed[UUID_BYTES];
    if (from->field->kind != COL_STRING)
        return value.size == UUID_BYTES ? uuid_append(out, value.at, err) : PARKA_BAD_INPUT;
    return uuid_parse(value, parsed) ? uuid_append(out, parsed, err) : PARKA_BAD_INPUT;
}

static parka_status convert_bytes(job *self, conversion how, col_array *out, size_t *row, parka_error *err) {
    const col_array *from = self->from;
    for (*row = 0; *row < from->length; ++*row) {
        if (col_is_null(from, *row)) {
            TRY(col_append_nulls(out, 1, err));
            continue;
        }
        if (how == AS_UUID) {
            TRY(append_uuid(from, *row, out, err));
            continue;
        }
        span value = how == COPY_BYTES ? col_value_at(from, *row) : text_at(self, from, *row);
        if (self->to->kind == COL_FIXED && value.size != (size_t)self->to->width) return PARKA_BAD_INPUT;
        TRY(how == PARSE ? col_parse_value(out, value, err) : col_append_value(out, value, err));
    }
    return PARKA_OK;
}

static parka_status refuse_value(job *self, conversion how, size_t row, const col_path *path, parka_error *err) {
    char type[COL_TYPE_TEXT_SIZE];
    self->text.size = 0;
    format_plain(&self->text, self->from, row);
    bool cut = self->text.size > QUOTED_BYTES;
    if (cut) self->text.size = QUOTED_BYTES;
    while (cut && self->text.size && (self->text.data[self->text.size] & 0xC0) == 0x80) self->text.size--;
    const char *quote = col_is_bytes(self->from->field) ? "'" : "", *reason = "does not fit ";
    bool has_nanos = how == SCALE && self->from->field->unit == COL_NANOS && col_integer_at(self->from, row) % 1000;
    if (has_nanos)
        reason =
            "has digits below a microsecond; round them off, or make it an integer of nanoseconds, as they do not fit ";
    if (how == AS_UUID && self->to->uuid) reason = "is not a valid ";
    if (changes_days(self->from->field, self->to) && self->to->kind == COL_DATE)
        reason = "has a time of day, and so does not fit ";
    if (how == CHECK_TEXT) reason = self->to->num_symbols ? "is not a symbol of its enum" : "is not UTF-8";
    return err_column(err, PARKA_BAD_INPUT, path, "has the value %s%s%s%s, which %s%s", quote, buf_text(&self->text),
                      cut ? "..." : "", quote, reason, how == CHECK_TEXT ? "" : col_type_text(self->to, type));
}

parka_status col_convert_key(col_array *keys, const col_field *to, parka_error *err) {
    col_array out;
    TRY(col_init(col_mem(keys), to, &out, err));
    for (size_t row = 0; row < keys->length; row++) {
        format_plain(&out.values, keys, row);
        buf_put_le32(&out.offsets, (uint32_t)out.values.size);
    }

    parka_status rc = col_commit_rows(&out, keys->length, keys->null_count ? keys->valid.data : NULL, err);
    col_clear(rc ? &out : keys);
    if (!rc) *keys = out;
    return rc;
}

static int64_t nanos_in_tick(const col_field *field) {
    if (field->kind == COL_DATE) return SECONDS_PER_DAY * NANOS_PER_SECOND;
    return NANOS_PER_SECOND / unit_per_second(field->unit);
}

parka_status col_convert(col_array *array, const col_field *to, col_cast_mode mode, const col_path *path,
                         size_t *bad_row, parka_error *err) {
    const col_field *from = array->field;
    bool has_units = from->kind == to->kind || changes_days(from, to);
    int64_t from_tick = has_units ? nanos_in_tick(from) : 1, to_tick = has_units ? nanos_in_tick(to) : 1;
    job self = {.from = array,
                .to = to,
                .stored = mode == COL_CAST_STORED,
                .multiplier = MAX(from_tick / to_tick, 1),
                .divisor = MAX(to_tick / from_tick, 1),
                .limit = decimal_power(to->precision),
                .from_one = decimal_power(scale_of(from)),
                .to_one = decimal_power(scale_of(to)),
                .text = {.mem = col_mem(array)}};
    conversion how = choose(from, to, self.stored);

    col_array out = {0};
    bool in_place = how <= CHECK_TEXT;
    parka_status rc = in_place ? check_values(&self, how, bad_row) : col_init(col_mem(array), to, &out, err);
    if (!rc && !in_place)
        rc = how <= TO_EXACT ? convert_numbers(&self, how, &out, bad_row, err)
                             : convert_bytes(&self, how, &out, bad_row, err);
    if (rc == PARKA_BAD_INPUT) rc = refuse_value(&self, how, *bad_row, path, err);
    if (self.text.failed) rc = err_memory(err);
    if (!rc && !in_place) {
        col_clear(array);
        *array = col_move(&out);
    }
    if (!rc) array->field = to;
    col_clear(&out);
    buf_clear(&self.text);
    return rc;
}
