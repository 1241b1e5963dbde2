#include "ingest/decode/unavailable.h"

#include "column/text/parse.h"
#include "ingest/decode/json_members.h"
#include "util/digest/md5.h"
#include "util/encoding/base64.h"
#include "util/text.h"

#define DEFAULT_PLACEHOLDER "__debezium_unavailable_value"
#define HEX_PREFIX "hex:"

enum { AS_TEXT, AS_BYTES, AS_BASE64, AS_URL_BASE64, AS_HEX, AS_HSTORE };

static parka_status keep(arena *a, buf *made, span *out, parka_error *err) {
    out->size = made->size;
    out->at = made->failed ? NULL : (const uint8_t *)arena_strndup(a, made->data, made->size);
    made->size = 0;
    return out->at ? PARKA_OK : err_memory(err);
}

static bool put_setting(const char *setting, buf *out) {
    if (!text_starts(setting, HEX_PREFIX)) {
        buf_put_text(out, setting);
        return *setting;
    }

    const uint8_t *digits = (const uint8_t *)setting + strlen(HEX_PREFIX);
    do {
        if (parse_hex_digit(digits[0]) < 0 || parse_hex_digit(digits[1]) < 0) return false;
        buf_put_byte(out, (uint8_t)(parse_hex_digit(digits[0]) * 16 + parse_hex_digit(digits[1])));
        digits += 2;
    } while (*digits);
    return true;
}

/* As Java's UUID.nameUUIDFromBytes. */
static void put_uuid(span bytes, buf *out) {
    uint8_t digest[16];
    md5_digest(bytes, digest);
    digest[6] = (digest[6] & 0x0F) | 0x30;
    digest[8] = (digest[8] & 0x3F) | 0x80;
    for (size_t i = 0; i < sizeof digest; i++)
        buf_printf(out, "%s%02x", i >= 4 && i <= 10 && i % 2 == 0 ? "-" : "", digest[i]);
}

static parka_status make_forms(arena *a, const char *setting, buf *made, unavailable_forms *out, parka_error *err) {
    if (!put_setting(setting, made))
        return err_set(err, PARKA_BAD_INPUT,
                       "the unavailable value is some text, or " HEX_PREFIX " and pairs of hex digits");
    TRY(keep(a, made, &out->bytes, err));
    out->texts[AS_TEXT] = span_of_text(setting);
    out->texts[AS_BYTES] = out->bytes;

    base64_encode(made, out->bytes);
    TRY(keep(a, made, &out->texts[AS_BASE64], err));
    for (size_t i = 0; i < out->texts[AS_BASE64].size; i++) {
        uint8_t letter = out->texts[AS_BASE64].at[i];
        buf_put_byte(made, letter == '+' ? '-' : letter == '/' ? '_' : letter);
    }
    TRY(keep(a, made, &out->texts[AS_URL_BASE64], err));
    for (size_t i = 0; i < out->bytes.size; i++) buf_printf(made, "%02x", out->bytes.at[i]);
    TRY(keep(a, made, &out->texts[AS_HEX], err));

    for (const char *before = "{:"; *before; before++) {
        buf_put_byte(made, (uint8_t)*before);
        format_json_string(made, out->bytes);
    }
    buf_put_byte(made, '}');
    TRY(keep(a, made, &out->texts[AS_HSTORE], err));
    put_uuid(out->bytes, made);
    return keep(a, made, &out->uuid, err);
}

parka_status unavailable_forms_of(arena *a, const char *setting, unavailable_forms *out, parka_error *err) {
    buf made = {.mem = a->mem};
    parka_status rc = make_forms(a, text_or(setting, DEFAULT_PLACEHOLDER), &made, out, err);
    buf_clear(&made);
    return rc;
}

static bool is_text(const unavailable_forms *forms, span text) {
    for (size_t i = 0; i < COUNT_OF(forms->texts); i++) {
        if (span_equal(text, forms->texts[i])) return true;
    }
    return false;
}

static bool is_only_element(const unavailable_forms *forms, span text) {
    return is_text(forms, text) || span_equal(text, forms->uuid);
}

/* Java's bytes have a sign. */
static bool is_byte(const unavailable_forms *forms, size_t place, int64_t number) {
    return place < forms->bytes.size && number == (int8_t)forms->bytes.at[place];
}

static parka_status check_json_array(const unavailable_forms *forms, json_cursor *c, bool *out) {
    span item;
    int64_t number;
    bool more;
    TRY(json_next_item(c, true, ']', &more));
    if (more && json_peek(c) == '"') {
        TRY(json_take_string(c, &item));
        *out = is_only_element(forms, item) && json_peek(c) == ']';
        return PARKA_OK;
    }

    size_t count = 0;
    for (; more; count++) {
        int first = json_peek(c);
        if (first != '-' && (first < '0' || first > '9')) return PARKA_OK;
        TRY(json_take_word(c, &item));
        if (!parse_short_integer(item, &number) || !is_byte(forms, count, number)) return PARKA_OK;
        TRY(json_next_item(c, false, ']', &more));
    }
    *out = count == forms->bytes.size;
    return PARKA_OK;
}

parka_status unavailable_in_json(const unavailable_forms *forms, span value, buf *scratch, bool *out,
                                 parka_error *err) {
    json_cursor c = {value.at, value.at + value.size, true, scratch, err};
    span text;
    bool more;
    *out = false;
    if (value.size < MIN(forms->bytes.size, forms->uuid.size)) return PARKA_OK;

    if (value.at[0] == '[') return check_json_array(forms, &c, out);
    if (value.at[0] == '{') {
        TRY(json_next_item(&c, true, '}', &more));
        if (more) TRY(json_take_key(&c, &text));
        *out = more && is_text(forms, text);
    } else if (value.at[0] == '"') {
        TRY(json_take_string(&c, &text));
        *out = is_text(forms, text);
    }
    return PARKA_OK;
}

static bool check_avro_array(const unavailable_forms *forms, const avro_schema *type, span in) {
    size_t count = 0;
    bool is_element = false;
    for (size_t block; avro_take_block(&in, &block) && block;) {
        for (; block; block--, count++) {
            avro_value item;
            if (is_element || !avro_take_value(type, &in, 0, &item) || !item.type) return false;

            avro_type which = item.type->type;
            is_element = !count && (which == AVRO_STRING || which == AVRO_BYTES) && is_only_element(forms, item.bytes);
            if (!is_element && !((which == AVRO_INT || which == AVRO_LONG) && is_byte(forms, count, item.integer)))
                return false;
        }
    }
    return is_element || count == forms->bytes.size;
}

bool unavailable_in_avro(const unavailable_forms *forms, const avro_value *value) {
    span in = value->bytes, key;
    size_t count;
    switch (value->type ? value->type->type : AVRO_NULL) {
    case AVRO_STRING:
    case AVRO_BYTES: return is_text(forms, in);
    case AVRO_ARRAY: return check_avro_array(forms, value->type->members->type, in);
    case AVRO_MAP:
        return avro_take_block(&in, &count) && count == 1 && avro_take_bytes(&in, &key) && is_text(forms, key);
    default: return false;
    }
}
