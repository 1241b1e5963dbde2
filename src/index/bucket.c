#include "index/bucket.h"

#include "util/digest/java_hash.h"

/* Takes `name:value` from the front. A value ends at the last comma before the next colon that follows a comma. */
static bool take_part(span *in, span *name, span *value) {
    const uint8_t *colon = in->size ? memchr(in->at, ':', in->size) : NULL;
    span separator;
    if (!colon) return false;
    cur_take(in, (size_t)(colon - in->at), name);
    cur_take(in, 1, &separator);
    size_t comma = in->size, i = 0;
    for (; i < in->size && !(in->at[i] == ':' && comma < in->size); i++) comma = in->at[i] == ',' ? i : comma;
    cur_take(in, i < in->size ? comma : in->size, value);
    cur_take(in, 1, &separator);
    return true;
}

static bool is_placeholder(span value) { return span_is(value, "__null__") || span_is(value, "__empty__"); }

static size_t count_bytes(span text, uint8_t byte) {
    size_t count = 0;
    for (size_t i = 0; i < text.size; i++) count += text.at[i] == byte;
    return count;
}

/* Java's List.hashCode of the values of the hash fields, or of the whole key if it has no parts. */
uint32_t bucket_of_key(const tbl_index *index, span record_key) {
    bool has_parts = count_bytes(record_key, ',') && count_bytes(record_key, ':'), hashed = false;
    uint32_t hash = 1;
    for (span rest = record_key, name = {0}, value = {0}; has_parts && take_part(&rest, &name, &value);) {
        if (!index_fields_have(index->hash_fields, name)) continue;
        hash = 31 * hash + (is_placeholder(value) ? 0 : (uint32_t)java_string_hash(value));
        hashed = true;
    }
    if (!hashed) hash = 31 + (uint32_t)java_string_hash(record_key);
    return (hash & INT32_MAX) % index->buckets;
}

bool bucket_is_disputed(const tbl_config *config, span record_key) {
    size_t fields = config->key_fields.count, colons = count_bytes(record_key, ':');
    if (fields == 1) return colons;
    if (colons != fields || count_bytes(record_key, ',') != fields - 1) return true;
    for (span name = {0}, value = {0}; take_part(&record_key, &name, &value);) {
        if (is_placeholder(value)) return true;
    }
    return false;
}

uint32_t bucket_of_file(const char *file_id) {
    return text_starts(file_id, "000") && text_digits(file_id) == 8 ? (uint32_t)strtoul(file_id, NULL, 10)
                                                                    : BUCKET_NONE;
}

bool bucket_shapes_view(const tbl_view *view) {
    bool any = false;
    for (const view_file_group *file_group = view->at; file_group < view->at + view->count; file_group++) {
        if (file_group->replaced_by) continue;
        if (bucket_of_file(file_group->file_id) == BUCKET_NONE) return false;
        any = true;
    }
    return any;
}
