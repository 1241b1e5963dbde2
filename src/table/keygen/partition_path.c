#include "table/keygen/partition_path.h"

#include "column/text/parse.h"
#include "table/config/features.h"
#include "util/digest/sha256.h"

#define LONGEST_FOLDER_NAME 255

/* Stands between the start of a value that is too long and its digest. Escaping gives no percent sign like it. */
#define SHORTENED_MARK "%~"
#define DIGEST_DIGITS 32

/* Percent-encodes the characters that Hudi does. It also encodes the first dot of a name that no folder can have,
 * such as "..". Hudi cannot write such a partition, but reads the value back. */
static void put_encoded(buf *out, span value, bool starts_name) {
    const size_t reserved_size = strlen(".hoodie");
    bool is_reserved = span_is(value, ".") || span_is(value, "..") ||
                       (value.size >= reserved_size && !memcmp(value.at, ".hoodie", reserved_size));
    for (size_t i = 0; i < value.size; i++) {
        uint8_t byte = value.at[i];
        bool is_special = byte < ' ' || byte == 0x7F || strchr("\"#%'*/:=?\\{[]^", byte);
        if (is_special || (!i && starts_name && is_reserved)) buf_printf(out, "%%%02X", byte);
        else buf_put_byte(out, byte);
    }
}

/* Cuts the folder's name that begins at `start`, between two characters or escapes. The rows keep the whole value. */
static void shorten_name(buf *out, size_t start, span value) {
    size_t end = start + LONGEST_FOLDER_NAME - strlen(SHORTENED_MARK) - DIGEST_DIGITS;
    while (end > start + 2 && ((out->data[end] & 0xC0) == 0x80 || memchr(out->data + end - 2, '%', 2))) end--;
    out->size = end;
    buf_printf(out, "%s%.*s", SHORTENED_MARK, DIGEST_DIGITS, sha256_format(sha256_of(value)).text);
}

/* Why the text cannot be a path under the table, or NULL. */
static const char *path_fault(const char *path, size_t size) {
    if (strlen(path) != size) return "it holds a NUL character";
    if (!store_key_is_safe(path)) return "a folder cannot be named '', '.' or '..'";
    for (; *path; path += *path == '/') {
        size_t part = strcspn(path, "/");
        if (part > LONGEST_FOLDER_NAME) return "it is longer than a folder's name may be";
        if (text_starts(path, ".hoodie")) return "Hudi keeps names that start with .hoodie for itself";
        path += part;
    }
    return NULL;
}

static parka_status format_part(const tbl_config *config, size_t field, const col_array *column, size_t row, buf *value,
                                buf *out, parka_error *err) {
    const char *name = config->partition_fields.at[field];
    bool timed = config->timed_fields >> field & 1;
    size_t start = out->size;

    value->size = 0;
    if (timed) TRY(time_path_format(&config->time_path, column, row, value, err));
    else if (!col_is_null(column, row)) format_java(value, column, row);
    if (!value->size) buf_put_text(value, DEFAULT_PARTITION);
    if (!value->data || value->failed) return err_memory(err);

    if (config->hive_style) buf_printf(out, "%s=", name);
    if (config->url_encode) put_encoded(out, buf_span(value), !config->hive_style);
    else buf_put_span(out, buf_span(value));
    bool may_shorten = config->url_encode && !config->drops_partition_columns && !config->slashes_in_dates;
    if (may_shorten && !out->failed && out->size - start > LONGEST_FOLDER_NAME)
        shorten_name(out, start, buf_span(value));

    const char *path = buf_text(out);
    TRY(buf_status(out, err));
    for (size_t i = start; config->slashes_in_dates && !timed && i < out->size; i++) {
        if (out->data[i] == '-') out->data[i] = '/';
    }

    const char *fault = path_fault(path + start, out->size - start);
    if (!fault) return PARKA_OK;
    char shown[PARSE_SHOWN_SIZE];
    return err_set(err, PARKA_BAD_INPUT, "column '%s' has the value %s, which cannot be a partition: %s%s", name,
                   parse_show(buf_span(value), shown), fault,
                   config->url_encode ? "" : "; a table that is made with " PROP_URL_ENCODE "=true takes any value");
}

parka_status partition_format(const tbl_config *config, const col_array *const *columns, size_t row, buf *out,
                              parka_error *err) {
    buf value = {.mem = out->mem};
    parka_status rc = PARKA_OK;
    out->size = 0;
    for (size_t i = 0; !rc && i < config->partition_fields.count; i++) {
        if (i) buf_put_byte(out, '/');
        rc = format_part(config, i, columns[i], row, &value, out, err);
    }
    buf_clear(&value);
    return rc;
}

/* Finds the part of the path that has a field's value. With several fields, a value with a slash makes the parts
 * ambiguous, and none is found. */
static bool find_part(const tbl_config *config, const char *path, size_t field, span *out) {
    size_t count = config->partition_fields.count, parts = 0;
    *out = span_of_text(path);
    for (const char *at = path; count > 1 && *at; at += *at == '/') {
        size_t size = strcspn(at, "/");
        if (parts++ == field) *out = (span){(const uint8_t *)at, size};
        at += size;
    }
    if (!*path || (count > 1 && parts != count)) return false;

    span name = span_of_text(config->partition_fields.at[field]), start, rest = *out;
    bool named = cur_take(&rest, name.size, &start) && span_equal(start, name) && parse_take_byte(&rest, '=');
    if (named && config->hive_style) *out = rest;
    return named == config->hive_style;
}

static void put_decoded(buf *out, span text, bool encoded) {
    for (size_t i = 0; i < text.size; i++) {
        bool escape = encoded && text.at[i] == '%' && i + 2 < text.size && parse_hex_digit(text.at[i + 1]) >= 0 &&
                      parse_hex_digit(text.at[i + 2]) >= 0;
        buf_put_byte(out, escape ? (uint8_t)(parse_hex_digit(text.at[i + 1]) * 16 + parse_hex_digit(text.at[i + 2]))
                                 : text.at[i]);
        if (escape) i += 2;
    }
}

parka_status partition_value(const tbl_config *config, const char *path, size_t field, col_array *out, bool *known,
                             parka_error *err) {
    span part;
    *known = !col_is_nested(out->field) && find_part(config, path, field, &part);
    if (*known && config->url_encode) *known = !memmem(part.at, part.size, SHORTENED_MARK, strlen(SHORTENED_MARK));
    if (!*known) return PARKA_OK;
    if (span_is(part, DEFAULT_PARTITION) || (tbl_has_old_default_partition(config) && span_is(part, "default")))
        return col_append_nulls(out, 1, err);

    buf text = {.mem = col_mem(out)};
    int64_t raw;
    put_decoded(&text, part, config->url_encode);
    span value = {(const uint8_t *)buf_text(&text), text.failed ? 0 : text.size};
    parka_status rc = buf_status(&text, err);
    if (!rc && col_is_integer(out->field) && out->field->kind != COL_INT32 && parse_short_integer(value, &raw)) {
        rc = col_append_integer(out, raw, err); /* Times are formatted as their raw number. */
    } else if (!rc) {
        rc = col_parse_value(out, value, err);
    }
    buf_clear(&text);
    *known = !rc;
    return rc == PARKA_BAD_INPUT ? PARKA_OK : rc;
}
