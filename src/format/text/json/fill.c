/* The second pass over JSON: appends each value to its column. */
#include "column/text/parse.h"
#include "format/text/digits.h"
#include "format/text/json/scan.h"

static parka_status fill_value(json_cursor *c, const text_shape *shape, col_array *array);

static parka_status refuse_key(json_cursor *c, const text_shape *shape, span name, const char *fault) {
    char shown[PARSE_SHOWN_SIZE];
    err_describe(c->err, PARKA_BAD_INPUT, "the key %s %s", parse_show(name, shown), fault);
    return *shape->path ? err_wrap(c->err, PARKA_BAD_INPUT, "column '%s'", shape->path) : PARKA_BAD_INPUT;
}

/* What col_append_value does, without its calls. A block is too small for offsets to overflow. */
static inline parka_status append_quickly(col_array *array, const void *value, size_t size, parka_error *err) {
    buf_put(&array->values, value, size);
    if (array->offsets.size) buf_put_le32(&array->offsets, (uint32_t)array->values.size);
    if (array->null_count) buf_put_byte(&array->valid, 1);
    if (array->values.failed | array->offsets.failed | array->valid.failed) return err_memory(err);
    array->length++;
    return PARKA_OK;
}

/* Stores a plain value in the type of a column from boolean to timestamp. Gives its width, or 0 to leave the value to
 * fill_value. */
static inline size_t convert_plain(const text_shape *shape, const col_field *field, const plain_value *value,
                                   uint8_t *out) {
    if (value->kind == PLAIN_STRING) {
        bool converts = field->kind <= COL_TIMESTAMP && value->text.size;
        return converts && shape_convert(shape, field, value->text, out) ? col_value_width(field) : 0;
    }
    return field->kind <= COL_DECIMAL && parse_value(field, value->text, out) ? col_value_width(field) : 0;
}

/* Appends the value, unless it needs more care or memory runs out. */
static inline bool append_plain(const text_shape *shape, col_array *array, const plain_value *value) {
    const col_field *field = array->field;
    if (value->kind == PLAIN_STRING && field->kind == COL_STRING)
        return !append_quickly(array, value->text.at, value->text.size, NULL);

    int64_t integer = 0;
    if (value->kind == PLAIN_INTEGER && !field->duration && digits_parse(value->text, &integer)) {
        int32_t narrow = (int32_t)integer;
        if (field->kind == COL_INT64) return !append_quickly(array, &integer, sizeof integer, NULL);
        if (field->kind == COL_INT32 && narrow == integer) return !append_quickly(array, &narrow, sizeof narrow, NULL);
    }

    uint8_t converted[sizeof(col_decimal)];
    size_t width = convert_plain(shape, field, value, converted);
    return width && !append_quickly(array, converted, width, NULL);
}

/* Takes members for as long as they are plain and have the keys from `guess` on. Returns how many. */
static size_t fill_plain_members(json_cursor *c, const text_shape *shape, col_array *array, size_t rows, bool first,
                                 size_t guess) {
    const uint8_t *at = c->at, *end = c->end;
    size_t key = guess;
    for (; key < shape->num_keys; key++, first = false) {
        plain_value value;
        size_t member = shape->keys[key].member;
        col_array *column = &array->children[member];
        const uint8_t *next = plain_take_member(at, end, first, &shape->keys[key], &value);
        if (!next || column->length > rows || !append_plain(shape->members[member], column, &value)) break;
        at = next;
    }
    c->at = at;
    return key - guess;
}

static parka_status check_every_key(json_cursor *c, const col_array *batch, size_t row, const char *delete_flag) {
    size_t place = col_field_find(batch->field, delete_flag);
    if (place != COL_ABSENT) {
        const col_array *flag = &batch->children[place];
        if (flag->field->kind == COL_BOOL && flag->length > row && flag->values.data[row]) return PARKA_OK;
    }

    for (size_t i = 0; i < batch->num_children; i++) {
        const col_array *column = &batch->children[i];
        if (column->length > row || i == place) continue;
        return err_set(c->err, PARKA_BAD_INPUT,
                       "the record lacks '%s', which others have, and a partial upsert changes the same columns in "
                       "every row; write such records separately, or give null to clear the value",
                       column->field->name);
    }
    return PARKA_OK;
}

/* Leaves each member one row longer than `rows`. `options` is NULL except for a whole record. */
static parka_status fill_members(json_cursor *c, const text_shape *shape, col_array *array, size_t rows,
                                 const text_options *options) {
    size_t guess = 0, count = 0;
    for (bool more;; count++) {
        size_t plain = fill_plain_members(c, shape, array, rows, !count, guess);
        guess += plain;
        count += plain;

        span name = {0};
        TRY(json_next_item(c, !count, '}', &more));
        if (!more) break;
        size_t key = guess;
        TRY(json_find_key(c, shape, &name, &key));
        if (key == COL_ABSENT) return refuse_key(c, shape, name, "is not one of its members");
        size_t member = shape->keys[key].member;
        if (array->children[member].length > rows) return refuse_key(c, shape, name, "repeats an earlier one");
        TRY(fill_value(c, shape->members[member], &array->children[member]));
        guess = key + 1;
    }

    if (count < array->num_children && options && options->needs_every_key)
        TRY(check_every_key(c, array, rows, options->delete_flag));
    for (size_t i = 0; count < array->num_children && i < array->num_children; i++)
        if (array->children[i].length == rows) TRY(col_append_nulls(&array->children[i], 1, c->err));
    return PARKA_OK;
}

static parka_status fill_elements(json_cursor *c, const text_shape *shape, col_array *array) {
    bool map = array->field->kind == COL_MAP;
    col_array *items = array->children;
    for (bool first = true, more;; first = false) {
        span name = {0};
        TRY(json_next_item(c, first, map ? '}' : ']', &more));
        if (!more) return PARKA_OK;
        if (map) TRY(json_take_key(c, &name));
        if (map) TRY(shape_append(shape, &items->children[0], name, c->err));
        TRY(fill_value(c, shape->element, map ? &items->children[1] : items));
        if (map) TRY(col_append_nested(items, c->err));
    }
}

/* A string column takes any value as its JSON text. */
static parka_status fill_as_text(json_cursor *c, const text_shape *shape, col_array *array, const uint8_t *start) {
    c->at = start;
    TRY(json_skip_value(c, 0));
    span text = {start, (size_t)(c->at - start)};
    if (array->field->kind == COL_STRING) return col_append_value(array, text, c->err);
    char shown[PARSE_SHOWN_SIZE], type[COL_TYPE_TEXT_SIZE];
    c->at = start;
    return err_set(c->err, PARKA_BAD_INPUT, "column '%s': the JSON value %s is not a valid %s", shape->path,
                   parse_show(text, shown), col_type_text(array->field, type));
}

static parka_status fill_word(json_cursor *c, const text_shape *shape, col_array *array) {
    const col_field *field = array->field;
    uint8_t value[sizeof(col_decimal)];
    int64_t integer;
    span word;
    TRY(json_take_word(c, &word));
    if (field->kind == COL_INT64 && !field->duration && digits_parse(word, &integer))
        return append_quickly(array, &integer, sizeof integer, c->err);
    if (span_is(word, "null")) return col_append_nulls(array, 1, c->err);
    if (field->kind > COL_DECIMAL) return fill_as_text(c, shape, array, word.at);
    if (!parse_value(field, word, value)) return shape_refuse(shape, field, word, c->err);
    return append_quickly(array, value, col_value_width(field), c->err);
}

static parka_status fill_value(json_cursor *c, const text_shape *shape, col_array *array) {
    int first = json_peek(c);
    col_kind kind = array->field->kind;
    span text;
    if (first == '"' && kind < COL_LIST) {
        TRY(json_take_string(c, &text));
        if (kind == COL_STRING) return append_quickly(array, text.at, text.size, c->err);
        if (!text.size && kind != COL_BINARY) return col_append_nulls(array, 1, c->err);
        return shape_append(shape, array, text, c->err);
    }
    if (first == '{' && kind == COL_STRUCT) TRY(fill_members(c, shape, array, array->length, NULL));
    else if ((first == '{' && kind == COL_MAP) || (first == '[' && kind == COL_LIST))
        TRY(fill_elements(c, shape, array));
    else if (first == '{' || first == '[' || first == '"') return fill_as_text(c, shape, array, c->at);
    else return fill_word(c, shape, array);
    return col_append_nested(array, c->err);
}

static parka_status fill_record(json_cursor *c, const text_file *file, text_block *block) {
    return fill_members(c, &file->tree->root, &block->batch, block->rows, file->tree->options);
}

parka_status json_fill(const text_file *file, text_block *block, parka_error *err) {
    return json_each_record(file, block, fill_record, err);
}

parka_status json_append(const text_shape *shape, col_array *array, span text, buf *scratch, parka_error *err) {
    json_cursor c = {text.at, text.at + text.size, true, scratch, err};
    parka_status rc = json_skip_value(&c, 0);
    if (!rc && json_peek(&c) != JSON_END) rc = json_expected(&c, "the end");
    if (rc) return err_wrap(err, rc, "column '%s'", shape->path);
    c.at = text.at;
    return fill_value(&c, shape, array);
}
