#include "table/keygen/record_key.h"

#include "column/keys/sortable.h"
#include "column/text/parse.h"
#include "table/config/features.h"

static bool is_whole_number(const col_field *field) { return field->kind == COL_INT32 || field->kind == COL_INT64; }

static void bind_key(const tbl_schema *schema, tbl_keys *keys) {
    const tbl_config *config = keys->config;
    const text_list *fields = &config->key_fields;
    size_t top = COL_ABSENT;
    const col_field *only = fields->count == 1 ? col_field_at_path(&schema->full, fields->at[0], &top) : NULL;
    /* Old tables may name a key field that their writer did not use. */
    bool trusted =
        only && config->keygen != KEYGEN_FOREIGN && (tbl_records_key_fields(config) || !config->has_meta_columns);
    keys->names_in_keys = fields->count > 1 || config->keygen == KEYGEN_COMPLEX;
    keys->type = trusted && is_whole_number(only) ? &keymap_integers : &keymap_strings;
    if (trusted && (is_whole_number(only) || (only->kind == COL_STRING && !keys->names_in_keys))) {
        keys->source = KEYS_FROM_COLUMN;
        keys->sorted_column = only == &schema->full.children[top] ? top : COL_ABSENT;
        col_set_add(&keys->stored_columns, top);
        return;
    }

    keys->source = KEYS_FROM_TEXT;
    keys->sorted_column = config->has_meta_columns ? META_RECORD_KEY : COL_ABSENT;
    col_set_add(&keys->stored_columns, keys->sorted_column);
    if (!config->has_meta_columns) col_set_add_paths(&keys->stored_columns, &schema->full, *fields);
}

static parka_status bind_ordering(const tbl_schema *schema, arena *a, tbl_keys *keys, parka_error *err) {
    const text_list *names = &keys->config->ordering_fields;
    const col_field *fields[KEYS_MAX_FIELDS];
    keys->ordering =
        (col_field){.name = "ordering", .kind = COL_STRUCT, .nullable = true, .num_children = names->count};
    TRY(ARENA_NEW(a, keys->ordering.children, names->count, err));
    for (size_t i = 0; i < names->count; i++) {
        size_t top;
        /* Hudi once defaulted to "ts" whether or not there was one, and then lets the later write win. */
        if (!(fields[i] = col_field_at_path(&schema->full, names->at[i], &top))) return PARKA_OK;
        if (col_is_nested(fields[i]))
            return err_set(err, PARKA_UNSUPPORTED, "the ordering field '%s' is a list, map or struct", names->at[i]);
        keys->ordering.children[i] = *fields[i];
        keys->ordering.children[i].nullable = true;
        col_set_add(&keys->ordering_columns, top);
    }
    keys->order_type = col_sortable_field(fields, names->count);
    return PARKA_OK;
}

parka_status keys_bind(const tbl_config *config, const tbl_schema *schema, arena *a, tbl_keys *out, parka_error *err) {
    *out = (tbl_keys){.config = config};
    if (MAX(config->key_fields.count, MAX(config->partition_fields.count, config->ordering_fields.count)) >
        KEYS_MAX_FIELDS) {
        return err_set(err, PARKA_UNSUPPORTED, "more than %d key, partition or ordering fields are not supported",
                       KEYS_MAX_FIELDS);
    }
    TRY(col_set_init(a, config->key_fields.count + 1, &out->stored_columns, err));
    TRY(col_set_init(a, config->ordering_fields.count, &out->ordering_columns, err));
    bind_key(schema, out);
    return config->event_time ? bind_ordering(schema, a, out, err) : PARKA_OK;
}

static parka_status find_columns(const col_array *batch, const text_list *names, const col_array **columns,
                                 parka_error *err) {
    if (!names->count) return err_set(err, PARKA_UNSUPPORTED, "the table has neither key fields nor meta columns");
    for (size_t i = 0; i < names->count; i++) {
        if (!(columns[i] = col_at_path(batch, names->at[i])))
            return err_set(err, PARKA_CORRUPT, "there is no column '%s'", names->at[i]);
        if (col_is_nested(columns[i]->field))
            return err_set(err, PARKA_UNSUPPORTED, "column '%s' is a list, map or struct", names->at[i]);
    }
    return PARKA_OK;
}

static bool is_empty(const col_array *column, size_t row) {
    return column->offsets.size && !col_bytes_at(column, row).size;
}

static void format_integers(const col_array *column, col_array *out) {
    if (!buf_reserve(&out->values, column->length * 20)) return;
    uint32_t *ends = buf_extend(&out->offsets, column->length * sizeof *ends);
    char *text = (char *)out->values.data;
    size_t size = 0;
    for (size_t row = 0; ends && row < column->length; row++) {
        size += format_integer(text + size, col_integer_at(column, row));
        ends[row] = (uint32_t)size;
    }
    out->values.size = size;
}

static void format_parts(const tbl_keys *keys, const col_array *const *columns, col_array *out) {
    const text_list *names = &keys->config->key_fields;
    span name[KEYS_MAX_FIELDS];
    for (size_t i = 0; i < names->count; i++) name[i] = span_of_text(names->at[i]);
    for (size_t row = 0; row < columns[0]->length; row++) {
        for (size_t i = 0; i < names->count; i++) {
            if (i) buf_put_byte(&out->values, ',');
            if (keys->names_in_keys) {
                buf_put_span(&out->values, name[i]);
                buf_put_byte(&out->values, ':');
            }
            if (col_is_null(columns[i], row)) buf_put_text(&out->values, KEY_NULL_TEXT);
            else if (is_empty(columns[i], row)) buf_put_text(&out->values, KEY_EMPTY_TEXT);
            else format_java(&out->values, columns[i], row);
        }
        buf_put_le32(&out->offsets, (uint32_t)out->values.size);
    }
}

parka_status keys_format(const tbl_keys *keys, const col_array *batch, col_array *out, parka_error *err) {
    const col_array *columns[KEYS_MAX_FIELDS];
    TRY(find_columns(batch, &keys->config->key_fields, columns, err));
    TRY(col_init(col_mem(batch), &meta_fields[META_RECORD_KEY], out, err));
    bool bare = !keys->names_in_keys;
    if (bare && columns[0]->field->kind == COL_STRING) return col_append_range(out, columns[0], 0, batch->length, err);
    if (bare && is_whole_number(columns[0]->field)) format_integers(columns[0], out);
    else format_parts(keys, columns, out);
    return col_commit_rows(out, batch->length, NULL, err);
}

parka_status keys_check(const tbl_keys *keys, const col_array *batch, size_t *bad_row, parka_error *err) {
    const text_list *names = &keys->config->key_fields;
    const col_array *columns[KEYS_MAX_FIELDS];
    TRY(find_columns(batch, names, columns, err));

    /* A column that has no nulls and is not text gives every row a key. */
    for (size_t i = 0; i < names->count; i++) {
        if (!columns[i]->null_count && !columns[i]->offsets.size) return PARKA_OK;
    }

    for (size_t row = 0; row < batch->length; row++) {
        size_t i = 0;
        while (i < names->count && (col_is_null(columns[i], row) || is_empty(columns[i], row))) i++;
        if (i < names->count) continue;
        *bad_row = row;
        if (i > 1)
            return err_set(err, PARKA_BAD_INPUT, "every key column, from '%s' on, is null or empty", names->at[0]);
        return err_set(err, PARKA_BAD_INPUT, "the key column '%s' is %s", names->at[0],
                       col_is_null(columns[0], row) ? "null" : "empty");
    }
    return PARKA_OK;
}

parka_status keys_of_text(const tbl_keys *keys, const col_array *text, col_array *out, parka_error *err) {
    if (text->null_count) return err_set(err, PARKA_CORRUPT, "a stored row has no record key");
    TRY(col_init(col_mem(text), keys->type, out, err));
    if (keys->type == &keymap_strings) return col_append_range(out, text, 0, text->length, err);
    for (size_t row = 0; row < text->length; row++) {
        span key = col_bytes_at(text, row), name;
        const uint8_t *colon = memchr(key.at, ':', key.size); /* Releases differ on whether the name is there. */
        if (colon) cur_take(&key, (size_t)(colon - key.at) + 1, &name);
        int64_t value;
        if (!parse_short_integer(key, &value) && !parse_value(keys->type, key, &value)) {
            char shown[PARSE_SHOWN_SIZE];
            return err_set(err, PARKA_CORRUPT, "the record key %s is not a value of the integer key column",
                           parse_show(key, shown));
        }
        buf_put_le64(&out->values, (uint64_t)value);
    }
    return col_commit_rows(out, text->length, NULL, err);
}

parka_status keys_of_batch(const tbl_keys *keys, const col_array *batch, col_array *out, parka_error *err) {
    const col_array *column =
        keys->source == KEYS_FROM_COLUMN ? col_at_path(batch, keys->config->key_fields.at[0]) : NULL;
    if (!column) {
        const col_array *text =
            keys->config->has_meta_columns ? col_at_path(batch, meta_fields[META_RECORD_KEY].name) : NULL;
        return text ? keys_of_text(keys, text, out, err) : keys_format(keys, batch, out, err);
    }
    if (column->null_count)
        return err_set(err, PARKA_CORRUPT, "a stored row has no value in the key column '%s'", column->field->name);
    TRY(col_init(col_mem(batch), keys->type, out, err));
    if (keys->type == &keymap_strings) return col_append_range(out, column, 0, column->length, err);
    return col_append_sortable(out, &column, 1, err);
}

parka_status keys_take(const tbl_keys *keys, col_array *batch, col_array *out, parka_error *err) {
    const char *name =
        keys->source == KEYS_FROM_COLUMN ? keys->config->key_fields.at[0] : meta_fields[META_RECORD_KEY].name;
    col_array *column = (col_array *)col_at_path(batch, name);
    bool as_stored =
        column && !column->null_count && column->field->kind == keys->type->kind &&
        (keys->source == KEYS_FROM_COLUMN || (keys->type == &keymap_strings && keys->config->has_meta_columns));
    if (!as_stored) return keys_of_batch(keys, batch, out, err);
    *out = col_move(column);
    col_relabel(out, keys->type);
    return PARKA_OK;
}

parka_status keys_append_order(const tbl_keys *keys, const col_array *batch, col_array *out, parka_error *err) {
    const col_array *columns[KEYS_MAX_FIELDS];
    TRY(find_columns(batch, &keys->config->ordering_fields, columns, err));
    return col_append_sortable(out, columns, keys->config->ordering_fields.count, err);
}

void keys_mark_null_order(const tbl_keys *keys, const col_array *batch, uint8_t *marks) {
    const text_list *names = &keys->config->ordering_fields;
    memset(marks, 0, batch->length);
    for (size_t i = 0; i < names->count; i++) {
        const col_array *column = col_at_path(batch, names->at[i]);
        if (column && !column->null_count) continue;
        for (size_t row = 0; row < batch->length; row++) marks[row] |= !column || col_is_null(column, row);
    }
}
