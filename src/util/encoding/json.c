#include "util/encoding/json.h"

#include "util/encoding/utf8.h"

static int put_printed(const char *text, size_t size, void *out) {
    buf_put(out, text, size);
    return 0;
}

parka_status json_print(const json_t *json, buf *out, parka_error *err) {
    return json && !json_dump_callback(json, put_printed, out, JSON_COMPACT) ? buf_status(out, err) : err_memory(err);
}

parka_status json_print_new(json_t *json, buf *out, parka_error *err) {
    parka_status rc = json_print(json, out, err);
    json_decref(json);
    return rc;
}

json_t *json_of_text(const char *text) {
    if (!text) return json_null();
    size_t size = strlen(text), at = utf8_valid_bytes(span_of_text(text));
    if (at == size) return json_stringn_nocheck(text, size);

    char *repaired = strdup(text);
    if (!repaired) return NULL;
    for (; at < size; at += utf8_valid_bytes((span){(const uint8_t *)repaired + at, size - at})) repaired[at] = '?';
    json_t *string = json_stringn_nocheck(repaired, size);
    free(repaired);
    return string;
}

json_t *json_of_texts(text_list texts) {
    json_t *array = json_array();
    for (size_t i = 0; i < texts.count; i++) array = json_with_item(array, json_of_text(texts.at[i]));
    return array;
}

json_t *json_of_count(int64_t count) { return count < 0 ? json_null() : json_integer(count); }

static json_t *unless_failed(json_t *json, int failed) {
    if (failed) json_decref(json);
    return failed ? NULL : json;
}

json_t *json_with_item(json_t *array, json_t *item) { return unless_failed(array, json_array_append_new(array, item)); }

json_t *json_with_member(json_t *object, const char *name, json_t *value) {
    json_t *key = json_of_text(name);
    int failed = json_object_set_new(object, json_string_value(key), value);
    json_decref(key);
    return unless_failed(object, failed);
}
