#include "expr/literal.h"

#include "column/text/duration.h"
#include "column/text/numeral.h"
#include "column/text/parse.h"
#include "column/text/uuid.h"

static bool bind_exact_number(span text, const col_field *field, col_decimal *key, bool *exact) {
    numeral number;
    if (!numeral_scan(text, &number)) return false;
    numeral_fit fit = numeral_floor(&number, field->kind == COL_DECIMAL ? field->scale : 0, key);
    if (fit == NUMERAL_TOO_LARGE) *key = decimal_power(DECIMAL_MAX_DIGITS) * (number.negative ? -1 : 1);
    *exact = fit == NUMERAL_EXACT;
    return true;
}

static bool bind_real(span text, const col_field *field, col_decimal *key, bool *exact) {
    numeral number;
    double value;
    if (numeral_scan(text, &number)) {
        value = field->kind == COL_FLOAT ? numeral_to_float(&number) : numeral_to_double(&number);
        *exact = !isinf(value);
    } else if (!parse_non_finite(text, &value)) {
        return false;
    }
    *key = expr_real_key(value) - (!*exact && value > 0);
    return true;
}

static bool bind_temporal(span text, const col_field *field, col_decimal *key, bool *exact) {
    parse_moment moment = {0};
    col_decimal length_nanos = 0;
    if (field->duration) {
        if (!duration_parse(text, &length_nanos)) return false;
    } else if (field->kind == COL_TIME) {
        if (!parse_take_time(&text, &moment.nanos) || text.size) return false;
    } else if (!parse_iso_moment(text, &moment) || (moment.has_zone && !field->utc)) {
        return false;
    }
    int64_t step =
        field->kind == COL_DATE ? SECONDS_PER_DAY * NANOS_PER_SECOND : NANOS_PER_SECOND / unit_per_second(field->unit);
    col_decimal nanos = field->duration ? length_nanos : parse_moment_nanos(&moment);
    *key = nanos / step - (nanos % step < 0);
    *exact = nanos % step == 0;
    return true;
}

static parka_status bind_hex(arena *a, span text, span *out, parka_error *err) {
    static const col_field binary = {.kind = COL_BINARY};
    uint8_t *bytes;
    TRY(ARENA_NEW(a, bytes, text.size / 2 + 1, err));
    for (size_t i = 0; i < text.size; i++) {
        if (text.size % 2 || parse_hex_digit(text.at[i]) < 0) return parse_refuse(&binary, text, err);
        bytes[i / 2] = (uint8_t)(bytes[i / 2] * 16 + parse_hex_digit(text.at[i]));
    }
    *out = (span){bytes, text.size / 2};
    return PARKA_OK;
}

/* In the form that the column holds. `literal` is any kind that suits a column of UUIDs. */
static parka_status bind_uuid(arena *a, const expr_literal *literal, const col_field *field, span *out,
                              parka_error *err) {
    static const col_field uuid = {.kind = COL_STRING, .uuid = true};
    uint8_t *bytes;
    TRY(ARENA_NEW(a, bytes, UUID_BYTES + UUID_TEXT_BYTES, err));
    if (!uuid_parse(literal->text, bytes)) return parse_refuse(&uuid, literal->text, err);

    uuid_format(bytes, bytes + UUID_BYTES);
    *out = field->kind == COL_STRING ? (span){bytes + UUID_BYTES, UUID_TEXT_BYTES} : (span){bytes, UUID_BYTES};
    return PARKA_OK;
}

static bool is_hexadecimal(span text) {
    for (size_t i = 0; i < text.size; i++) {
        if (parse_hex_digit(text.at[i]) < 0) return false;
    }
    return text.size && text.size % 2 == 0;
}

/* As in Spark, text that is compared with bytes stands for its own bytes. But bytes are printed in hexadecimal, and are
 * often UUIDs, so users paste those forms. Such text is refused: it would equal no row, and `!=` would pass them all.
 */
static parka_status bind_text_as_bytes(span text, const col_field *field, span *out, parka_error *err) {
    char shown[PARSE_SHOWN_SIZE], type[COL_TYPE_TEXT_SIZE];
    uint8_t uuid[UUID_BYTES];
    bool could_be_uuid = uuid_parse(text, uuid);
    *out = text;
    if (field->kind == COL_FIXED ? text.size == (size_t)field->width : !could_be_uuid && !is_hexadecimal(text))
        return PARKA_OK;
    return err_set(err, PARKA_BAD_INPUT,
                   "it is of type %s, and the text %s does not say which bytes are meant; write them as X'...', in "
                   "hexadecimal%s",
                   col_type_text(field, type), parse_show(text, shown), could_be_uuid ? ", or as UUID '...'" : "");
}

/* Text in quotes suits every type, since hudi-rs's triples have nothing else. */
static bool suits(literal_kind literal, const col_field *field) {
    col_kind kind = field->kind;
    switch (literal) {
    case LITERAL_BOOL: return kind == COL_BOOL;
    case LITERAL_NUMBER: return kind >= COL_INT32 && kind <= COL_DECIMAL && !field->duration;
    case LITERAL_TEMPORAL: return kind >= COL_DATE && kind <= COL_TIMESTAMP;
    case LITERAL_HEX: return kind == COL_FIXED || kind == COL_BINARY || field->uuid;
    case LITERAL_UUID: return uuid_fits(field) || col_is_bytes(field);
    case LITERAL_DURATION: return field->duration;
    default: return kind < COL_LIST;
    }
}

static parka_status bind(arena *a, const expr_literal *literal, const col_field *field, expr_value *out, bool *exact,
                         parka_error *err) {
    span text = literal->text;
    uint8_t truth = 0, uuid[UUID_BYTES];
    bool valid = true;
    if (field->uuid || literal->kind == LITERAL_UUID || (uuid_fits(field) && uuid_parse(text, uuid)))
        return bind_uuid(a, literal, field, &out->bytes, err);
    if (literal->kind == LITERAL_HEX) return bind_hex(a, text, &out->bytes, err);
    if (field->kind == COL_FIXED || field->kind == COL_BINARY) return bind_text_as_bytes(text, field, &out->bytes, err);

    if (field->kind == COL_STRING) {
        out->bytes = text;
    } else if (field->kind == COL_BOOL) {
        valid = parse_value(field, text, &truth);
        out->key = truth;
    } else if (expr_is_real(field)) {
        valid = bind_real(text, field, &out->key, exact);
    } else if (field->kind <= COL_DECIMAL && !field->duration) {
        valid = bind_exact_number(text, field, &out->key, exact);
    } else {
        valid = bind_temporal(text, field, &out->key, exact);
    }
    return valid ? PARKA_OK : parse_refuse(field, text, err);
}

parka_status expr_literal_bind(arena *a, const expr_literal *literal, const col_field *field, expr_value *out,
                               bool *exact, parka_error *err) {
    static const char *const nouns[] = {"null",         "boolean", "number", "text",
                                        "date or time", "bytes",   "UUID",   "duration"};
    char shown[PARSE_SHOWN_SIZE], type[COL_TYPE_TEXT_SIZE];
    *exact = true;
    if (!suits(literal->kind, field)) {
        bool quotable = field->kind >= COL_DATE && field->kind <= COL_STRING && literal->kind == LITERAL_NUMBER;
        return err_set(err, PARKA_BAD_INPUT, "column '%s' is of type %s and cannot be compared with the %s %s%s",
                       field->name, col_type_text(field, type), nouns[literal->kind], parse_show(literal->text, shown),
                       quotable ? "; put the value in single quotes" : "");
    }
    parka_status rc = bind(a, literal, field, out, exact, err);
    return rc ? err_wrap(err, rc, "column '%s'", field->name) : PARKA_OK;
}
