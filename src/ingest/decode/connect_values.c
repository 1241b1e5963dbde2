#include "ingest/decode/connect_values.h"

#include <inttypes.h>

#include "column/decimal.h"
#include "column/text/parse.h"
#include "ingest/decode/json_members.h"
#include "util/encoding/base64.h"
#include "util/encoding/utf8.h"

/* Debezium sends PostgreSQL's infinite timestamps as these counts, whatever the unit, or in later releases as the ends
 * of int64. An infinite date is that many milliseconds, converted to days and overflowed. */
#define SENT_INFINITY INT64_C(9223372036825200000)
#define SENT_MINUS_INFINITY INT64_C(-9223372036832400000)
#define SENT_INFINITE_DATE 2146033979
#define SENT_INFINITE_DATE_BY_3_3 (-2147472692)
#define SENT_MINUS_INFINITE_DATE (-2147472691)

/* Infinities become the first and last moments of the years 1 to 9999, which every engine reads. */
#define FIRST_DAY INT64_C(-719162)
#define LAST_DAY INT64_C(2932896)
#define MICROS_PER_DAY (SECONDS_PER_DAY * 1000000)
#define FIRST_MICROS (FIRST_DAY * MICROS_PER_DAY)
#define LAST_MICROS ((LAST_DAY + 1) * MICROS_PER_DAY - 1)

/* The time to print a number grows with the square of its length, hence these limits. */
enum { MOST_NUMBER_BYTES = 8192, MOST_SCALE = 16383 };

void connect_decoder_clear(connect_decoder *decoder) {
    buf_clear(&decoder->scratch);
    buf_clear(&decoder->bytes);
    buf_clear(&decoder->text);
}

const connect_type *connect_member(const connect_type *type, span name, size_t guess) {
    if (guess < type->count && span_is(name, type->children[guess].column->name)) return &type->children[guess];
    for (size_t i = 0; i < type->count; i++) {
        if (span_is(name, type->children[i].column->name)) return &type->children[i];
    }
    return NULL;
}

static parka_status refuse(const connect_decoder *decoder, span value, const char *what, parka_error *err) {
    char shown[PARSE_SHOWN_SIZE];
    return err_set(err, PARKA_BAD_INPUT, "column '%s': %s is not %s", decoder->column, parse_show(value, shown), what);
}

/* ---- Dates and times ---- */

static parka_status cut_to_micros(connect_decoder *decoder, const connect_type *type, col_decimal nanos,
                                  col_decimal *out, parka_error *err) {
    col_decimal rest = (nanos % 1000 + 1000) % 1000;
    if (rest && type->must_be_exact)
        return err_set(err, PARKA_BAD_INPUT,
                       "column '%s' has digits below a microsecond, which a key or ordering column must not lose; "
                       "give it the type int64, to store the nanoseconds",
                       decoder->column);
    decoder->has_cut |= rest != 0;
    *out = (nanos - rest) / 1000;
    return PARKA_OK;
}

static parka_status decode_count(connect_decoder *decoder, const connect_type *type, int64_t count, int64_t *out,
                                 parka_error *err) {
    col_kind kind = type->column->kind;
    col_decimal value = count;
    if (kind == COL_DATE) {
        if (count == SENT_INFINITE_DATE || count == SENT_INFINITE_DATE_BY_3_3) value = LAST_DAY;
        if (count == SENT_MINUS_INFINITE_DATE) value = FIRST_DAY;
    } else if (kind == COL_TIMESTAMP && (count >= SENT_INFINITY || count <= SENT_MINUS_INFINITY)) {
        value = count > 0 ? LAST_MICROS : FIRST_MICROS;
    } else if (kind != COL_INT32 && kind != COL_INT64) {
        if (type->unit == COL_MILLIS) value *= 1000;
        if (type->unit == COL_NANOS) TRY(cut_to_micros(decoder, type, count, &value, err));
    }
    if (kind == COL_TIME && value == MICROS_PER_DAY) value--; /* PostgreSQL's 24:00, the end of the day. */

    *out = (int64_t)value;
    if (kind == COL_TIME && (value < 0 || value >= MICROS_PER_DAY))
        return err_set(err, PARKA_BAD_INPUT,
                       "column '%s': %" PRId64
                       " is not a time of day; to store the number, give the column the type int64",
                       decoder->column, count);
    if (value != *out || (col_value_width(type->column) == 4 && value != (int32_t)value))
        return err_set(err, PARKA_BAD_INPUT, "column '%s': %" PRId64 " is out of range", decoder->column, count);
    return PARKA_OK;
}

static parka_status decode_iso(connect_decoder *decoder, const connect_type *type, span text, int64_t *out,
                               parka_error *err) {
    parse_moment moment;
    col_decimal micros;
    if (parse_is_word(text, "infinity")) micros = LAST_MICROS;
    else if (parse_is_word(text, "-infinity")) micros = FIRST_MICROS;
    else if (parse_iso_moment(text, &moment))
        TRY(cut_to_micros(decoder, type, parse_moment_nanos(&moment), &micros, err));
    else return refuse(decoder, text, "a timestamp", err);

    *out = (int64_t)micros;
    return micros == *out ? PARKA_OK : refuse(decoder, text, "a timestamp", err);
}

/* ---- Decimals ---- */

static void negate(uint8_t *bytes, size_t size) {
    unsigned carry = 1;
    for (size_t i = size; i-- > 0; carry >>= 8) {
        carry += (uint8_t)~bytes[i];
        bytes[i] = (uint8_t)carry;
    }
}

/* Divides a big-endian number by ten, and gives the remainder. */
static uint8_t take_digit(uint8_t *bytes, size_t size) {
    unsigned rest = 0;
    for (size_t i = 0; i < size; i++) {
        rest = rest << 8 | bytes[i];
        bytes[i] = (uint8_t)(rest / 10);
        rest %= 10;
    }
    return (uint8_t)rest;
}

/* Appends the number whose two's complement is in `decoder->bytes`, which this uses up. */
static parka_status put_number(connect_decoder *decoder, int64_t scale, buf *out, parka_error *err) {
    uint8_t *bytes = decoder->bytes.data;
    size_t size = decoder->bytes.size;
    TRY(buf_status(&decoder->bytes, err));
    if (!size || size > MOST_NUMBER_BYTES || scale > MOST_SCALE || scale < -MOST_SCALE)
        return err_set(err, PARKA_BAD_INPUT, "column '%s' has a decimal that is empty or too long", decoder->column);
    if (bytes[0] >= 0x80) {
        negate(bytes, size);
        buf_put_byte(out, '-');
    }

    /* The digits come out last first, and are reversed below. */
    size_t start = out->size;
    for (int64_t digits = 0;; digits++) {
        for (; size && !*bytes; size--) bytes++;
        if (!size && digits > MAX(scale, 0)) break;
        if (size && !digits && scale < 0) buf_fill(out, '0', (size_t)-scale);
        if (digits && digits == scale) buf_put_byte(out, '.');
        buf_put_byte(out, (uint8_t)('0' + take_digit(bytes, size)));
    }
    TRY(buf_status(out, err));

    for (uint8_t *left = out->data + start, *right = out->data + out->size - 1; left < right; left++, right--) {
        uint8_t digit = *left;
        *left = *right;
        *right = digit;
    }
    return PARKA_OK;
}

/* ---- JSON ---- */

static parka_status take_string(connect_decoder *decoder, span value, span *out, parka_error *err) {
    if (!value.size || value.at[0] != '"') return refuse(decoder, value, "a string", err);
    return json_take_string(&(json_cursor){value.at, value.at + value.size, true, &decoder->scratch, err}, out);
}

static parka_status take_base64(connect_decoder *decoder, span value, parka_error *err) {
    span text;
    TRY(take_string(decoder, value, &text, err));
    decoder->bytes.size = 0;
    if (buf_reserve(&decoder->bytes, 1) && base64_decode(&decoder->bytes, text)) return PARKA_OK;
    return decoder->bytes.failed ? err_memory(err) : refuse(decoder, text, "base64", err);
}

static void put_value(const col_field *column, span value, buf *out) {
    int32_t offsets[2] = {0, (int32_t)value.size};
    col_array one = {column, .length = 1, .values = {.data = (uint8_t *)value.at, .size = value.size}};
    if (col_is_bytes(column)) one.offsets = (buf){.data = (uint8_t *)offsets, .size = sizeof offsets};
    format_plain(out, &one, 0);
}

static parka_status put_variable_decimal(connect_decoder *decoder, span value, buf *out, parka_error *err) {
    span parts[2];
    int64_t scale;
    TRY(json_members_pick(value, &decoder->scratch, (const char *const[]){"scale", "value"}, parts, COUNT_OF(parts),
                          err));
    if (!parse_short_integer(parts[0], &scale)) return refuse(decoder, value, "a decimal with its scale", err);
    TRY(take_base64(decoder, parts[1], err));
    return put_number(decoder, scale, out, err);
}

static parka_status put_text_of(connect_decoder *decoder, const connect_type *type, span value, buf *out,
                                parka_error *err) {
    static const col_field whole = {.name = "", .kind = COL_INT64};
    int64_t count;
    span text;
    switch (type->sent) {
    case SENT_AS_SCALE_AND_UNSCALED: return put_variable_decimal(decoder, value, out, err);
    case SENT_AS_UNSCALED: TRY(take_base64(decoder, value, err)); return put_number(decoder, type->scale, out, err);
    case SENT_AS_BYTES:
        TRY(take_base64(decoder, value, err));
        put_value(type->column, buf_span(&decoder->bytes), out);
        return PARKA_OK;
    case SENT_AS_ISO_TEXT:
        TRY(take_string(decoder, value, &text, err));
        TRY(decode_iso(decoder, type, text, &count, err));
        break;
    default:
        if (!parse_value(&whole, value, &count)) return refuse(decoder, value, "an integer", err);
        TRY(decode_count(decoder, type, count, &count, err));
    }
    put_value(type->column, (span){(const uint8_t *)&count, col_value_width(type->column)}, out);
    return PARKA_OK;
}

static parka_status put_object(connect_decoder *decoder, const connect_type *type, span value, buf *out,
                               parka_error *err) {
    json_members members = json_members_of(value, &decoder->scratch, err);
    buf_put_byte(out, '{');
    for (size_t i = 0;; i++) {
        bool more;
        TRY(json_members_next(&members, &more));
        if (!more) break;

        const connect_type *member =
            type->column->kind == COL_MAP ? type->children : connect_member(type, members.name, i);
        if (i) buf_put_byte(out, ',');
        buf_put(out, members.formatted.at, members.formatted.size - members.value.size);
        TRY(connect_put_json(decoder, member, members.value, out, err));
    }
    buf_put_byte(out, '}');
    return PARKA_OK;
}

static parka_status put_list(connect_decoder *decoder, const connect_type *type, span value, buf *out,
                             parka_error *err) {
    json_cursor c = {value.at, value.at + value.size, true, &decoder->scratch, err};
    buf_put_byte(out, '[');
    for (bool first = true;; first = false) {
        span item;
        TRY(json_items_next(&c, first, &item));
        if (!item.size) break;

        if (!first) buf_put_byte(out, ',');
        TRY(connect_put_json(decoder, type->children, item, out, err));
    }
    buf_put_byte(out, ']');
    return PARKA_OK;
}

/* A converter may be set to write decimals as numbers, and a transform to write dates as text. */
static bool is_sent_encoded(const connect_type *type, span value) {
    switch (type->sent) {
    case SENT_AS_COUNT: return value.at[0] == '-' || (uint8_t)(value.at[0] - '0') < 10;
    case SENT_AS_SCALE_AND_UNSCALED: return value.at[0] == '{';
    case SENT_AS_BYTES:
    case SENT_AS_ISO_TEXT:
    case SENT_AS_UNSCALED: return value.at[0] == '"';
    default: return false;
    }
}

parka_status connect_put_json(connect_decoder *decoder, const connect_type *type, span value, buf *out,
                              parka_error *err) {
    if (type && type->count) {
        bool is_list = type->column->kind == COL_LIST;
        if (is_list && value.at[0] == '[') return put_list(decoder, type, value, out, err);
        if (!is_list && value.at[0] == '{') return put_object(decoder, type, value, out, err);
    }
    if (!type || !is_sent_encoded(type, value)) {
        buf_put_span(out, value);
        return PARKA_OK;
    }

    buf_put_byte(out, '"');
    TRY(put_text_of(decoder, type, value, out, err));
    buf_put_byte(out, '"');
    return PARKA_OK;
}

/* ---- Columns ---- */

static parka_status append_number(connect_decoder *decoder, span unscaled, int64_t scale, col_array *out,
                                  parka_error *err) {
    decoder->bytes.size = decoder->text.size = 0;
    buf_put_span(&decoder->bytes, unscaled);
    TRY(put_number(decoder, scale, &decoder->text, err));
    return col_parse_value(out, buf_span(&decoder->text), err);
}

static parka_status append_decoded(connect_decoder *decoder, const connect_type *type, const col_array *from,
                                   size_t row, col_array *out, parka_error *err) {
    int64_t value;
    if (col_is_null(from, row)) return col_append_nulls(out, 1, err);
    switch (type->sent) {
    case SENT_AS_UNSCALED: return append_number(decoder, col_bytes_at(from, row), type->scale, out, err);
    case SENT_AS_SCALE_AND_UNSCALED:
        return append_number(decoder, col_bytes_at(&from->children[1], row), col_integer_at(from->children, row), out,
                             err);
    case SENT_AS_ISO_TEXT: TRY(decode_iso(decoder, type, col_bytes_at(from, row), &value, err)); break;
    default: TRY(decode_count(decoder, type, col_integer_at(from, row), &value, err));
    }
    return col_append_integer(out, value, err);
}

/* Checks decimals and UTF-8. Avro's decoder does not, since it is made for a table's own files. */
static parka_status check_values(const connect_decoder *decoder, const col_array *array, parka_error *err) {
    if (array->field->kind == COL_DECIMAL) return decimal_check_digits(array, err);
    if (array->field->kind != COL_STRING) return PARKA_OK;

    bool is_valid = utf8_valid_bytes(buf_span(&array->values)) == array->values.size;
    /* The text as a whole may be valid though a value starts inside a character. */
    for (size_t row = 0; is_valid && row < array->length; row++) {
        span text = col_bytes_at(array, row);
        is_valid = !text.size || (text.at[0] & 0xC0) != 0x80;
    }
    return is_valid ? PARKA_OK : err_set(err, PARKA_BAD_INPUT, "column '%s' is not UTF-8", decoder->column);
}

parka_status connect_decode_array(connect_decoder *decoder, const connect_type *type, col_array *array,
                                  parka_error *err) {
    if (type->sent == SENT_AS_IT_IS) {
        array->field = type->column;
        if (type->column->kind == COL_MAP) {
            array = array->children;
            array->field = type->column->children;
            array->children[0].field = &array->field->children[0];
            TRY(check_values(decoder, &array->children[0], err));
            return connect_decode_array(decoder, type->children, &array->children[1], err);
        }
        for (size_t i = 0; i < type->count; i++)
            TRY(connect_decode_array(decoder, &type->children[i], &array->children[i], err));
        return check_values(decoder, array, err);
    }

    col_array sent = col_move(array);
    parka_status rc = col_init(col_mem(&sent), type->column, array, err);
    for (size_t row = 0; !rc && row < sent.length; row++) rc = append_decoded(decoder, type, &sent, row, array, err);
    col_clear(&sent);
    return rc;
}
