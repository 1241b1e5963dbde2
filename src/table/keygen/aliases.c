#include "table/keygen/aliases.h"

#include <xxhash.h>

#include "table/config/options.h"
#include "table/keygen/partition_path.h"

static bool is_string(const col_field *field) { return field && field->kind == COL_STRING; }

/* A lone key field is never null or empty, and has no separator. */
bool alias_fits_key(const tbl_config *config, const col_field *schema) {
    bool has_string = false;
    for (size_t i = 0; config->key_fields.count > 1 && i < config->key_fields.count; i++) {
        const col_field *field = col_field_at_path(schema, config->key_fields.at[i], NULL);
        if (!field || col_is_nested(field)) return false;
        has_string |= is_string(field);
    }
    return has_string;
}

/* Times that are formatted as one day share that partition by design. */
static bool is_plain_string(const tbl_config *config, const col_field *schema, size_t field) {
    return !(config->timed_fields >> field & 1) &&
           is_string(col_field_at_path(schema, config->partition_fields.at[field], NULL));
}

bool alias_fits_path(const tbl_config *config, const col_field *schema) {
    for (size_t i = 0; i < config->partition_fields.count; i++) {
        if (is_plain_string(config, schema, i)) return true;
    }
    return false;
}

alias_columns alias_key_columns(const tbl_config *config, const col_array *batch) {
    alias_columns key = {.config = config};
    for (size_t i = 0; alias_fits_key(config, batch->field) && i < config->key_fields.count; i++)
        key.columns[key.count++] = col_at_path(batch, config->key_fields.at[i]);
    return key;
}

alias_columns alias_path_columns(const tbl_config *config, const col_array *batch) {
    alias_columns path = {.config = config};
    for (size_t i = 0; i < config->partition_fields.count; i++) {
        if (is_plain_string(config, batch->field, i))
            path.columns[path.count++] = col_at_path(batch, config->partition_fields.at[i]);
    }
    return path;
}

/* Whether the text has ",<name>:" for any key field but the first. */
static bool has_separator(const text_list *names, span text) {
    for (const uint8_t *comma; (comma = text.size ? memchr(text.at, ',', text.size) : NULL);) {
        text = (span){comma + 1, text.size - (size_t)(comma + 1 - text.at)};
        for (size_t i = 1; i < names->count; i++) {
            size_t size = strlen(names->at[i]);
            if (text.size > size && !memcmp(text.at, names->at[i], size) && text.at[size] == ':') return true;
        }
    }
    return false;
}

bool alias_key_is_possible(const alias_columns *key, size_t row) {
    for (size_t i = 0; i < key->count; i++) {
        if (!is_string(key->columns[i]->field)) continue;
        span text = col_bytes_at(key->columns[i], row);
        if (col_is_null(key->columns[i], row) || !text.size) return true;
        if (*text.at == '_' && (span_is(text, KEY_NULL_TEXT) || span_is(text, KEY_EMPTY_TEXT))) return true;
        if (has_separator(&key->config->key_fields, text)) return true;
    }
    return false;
}

bool alias_path_is_possible(const alias_columns *path, size_t row) {
    const tbl_config *config = path->config;
    bool slashes_separate = config->slashes_in_dates || (path->count > 1 && !config->url_encode);
    for (size_t i = 0; i < path->count; i++) {
        span text = col_bytes_at(path->columns[i], row);
        if (col_is_null(path->columns[i], row) || !text.size || span_is(text, DEFAULT_PARTITION)) return true;
        if (span_is(text, "default") && !options_were_stored(config)) return true; /* Null's folder before Hudi 0.12. */
        if (slashes_separate && memchr(text.at, '/', text.size)) return true;
        if (config->slashes_in_dates && memchr(text.at, '-', text.size)) return true;
    }
    return false;
}

uint64_t alias_fingerprint(const alias_columns *fields, size_t row, uint64_t seed) {
    for (size_t i = 0; i < fields->count; i++) {
        bool is_null = col_is_null(fields->columns[i], row);
        span value = is_null ? (span){0} : col_value_at(fields->columns[i], row);
        seed = XXH3_64bits_withSeed(value.at, value.size, seed + is_null);
    }
    return seed;
}

parka_status alias_key_fingerprints(const tbl_config *config, const col_array *batch, col_array *out,
                                    parka_error *err) {
    alias_columns key = alias_key_columns(config, batch);
    TRY(col_init(col_mem(batch), &keymap_integers, out, err));
    for (size_t row = 0; row < batch->length; row++) buf_put_le64(&out->values, alias_fingerprint(&key, row, 0));
    return col_commit_rows(out, batch->length, NULL, err);
}
