/* The footer's value is base64 of: 0xFFFFFFFF (absent in old files) | size u32 | a FlatBuffer of a Message.
 * In a FlatBuffer, a table starts with the distance back to its vtable: size u16 | u16 | each slot's offset u16.
 * A reference is the distance forward to its target, and a vector or string starts with its count.
 * The slots are those of Message.fbs and Schema.fbs in Apache Arrow. */
#include "format/parquet/decode/arrow_schema.h"

#include "column/vector.h"
#include "util/encoding/base64.h"

enum { MESSAGE_HEADER = 2, SCHEMA_FIELDS = 1, DURATION_UNIT = 0, PAIR_KEY = 0, PAIR_VALUE = 1 };
enum { FIELD_NAME = 0, FIELD_TYPE_TAG = 2, FIELD_TYPE = 3, FIELD_CHILDREN = 5, FIELD_METADATA = 6 };
enum { TAG_INT = 2, TAG_FLOATING_POINT = 3, TAG_FIXED_SIZE_LIST = 16, TAG_DURATION = 18, MOST_PAIRS = 64 };
enum { LIST_SIZE = 0, INT_BITS = 0, INT_IS_SIGNED = 1, FLOAT_PRECISION = 0 };

/* A position of 0 stands for what is absent or out of bounds, and every read from there gives 0 again. */
#define NOWHERE 0

static uint32_t number_at(span bytes, size_t at, size_t width) {
    uint32_t value = 0;
    if (at != NOWHERE && at <= bytes.size && width <= bytes.size - at) memcpy(&value, bytes.at + at, width);
    return value;
}

static size_t follow(span bytes, size_t reference) {
    uint32_t distance = number_at(bytes, reference, sizeof distance);
    return distance ? reference + distance : NOWHERE;
}

static size_t slot_at(span bytes, size_t table, size_t slot) {
    if (table == NOWHERE) return NOWHERE;
    size_t vtable = table - (size_t)(int64_t)(int32_t)number_at(bytes, table, sizeof(int32_t));
    size_t entry = (2 + slot) * sizeof(uint16_t);
    if (entry >= number_at(bytes, vtable, sizeof(uint16_t))) return NOWHERE;

    uint32_t offset = number_at(bytes, vtable + entry, sizeof(uint16_t));
    return offset ? table + offset : NOWHERE;
}

static size_t target_of(span bytes, size_t table, size_t slot) { return follow(bytes, slot_at(bytes, table, slot)); }
static size_t count_of(span bytes, size_t vector) { return number_at(bytes, vector, sizeof(uint32_t)); }

static size_t item_of(span bytes, size_t vector, size_t index) {
    return follow(bytes, vector + (1 + index) * sizeof(uint32_t));
}

static bool has_text(span bytes, size_t table, size_t slot, const char *text) {
    size_t string = target_of(bytes, table, slot), size = count_of(bytes, string), start = string + sizeof(uint32_t);
    return string != NOWHERE && start + size <= bytes.size && span_is((span){bytes.at + start, size}, text);
}

static uint32_t tag_of(span bytes, size_t field) { return number_at(bytes, slot_at(bytes, field, FIELD_TYPE_TAG), 1); }

static pq_arrow_type type_of(span bytes, size_t field) {
    size_t pairs = target_of(bytes, field, FIELD_METADATA);
    for (size_t i = 0; i < MIN(count_of(bytes, pairs), (size_t)MOST_PAIRS); i++) {
        size_t pair = item_of(bytes, pairs, i);
        if (has_text(bytes, pair, PAIR_KEY, "ARROW:extension:name") &&
            has_text(bytes, pair, PAIR_VALUE, "pandas.period"))
            return PQ_ARROW_PERIOD;
    }
    if (tag_of(bytes, field) != TAG_DURATION) return PQ_ARROW_OTHER;

    size_t unit_at = slot_at(bytes, target_of(bytes, field, FIELD_TYPE), DURATION_UNIT);
    if (unit_at == NOWHERE) return PQ_ARROW_MILLIS; /* A slot that has its default is left out. */
    uint32_t unit = number_at(bytes, unit_at, sizeof(uint16_t));
    return unit <= PQ_ARROW_NANOS - PQ_ARROW_SECONDS ? (pq_arrow_type)(PQ_ARROW_SECONDS + unit) : PQ_ARROW_OTHER;
}

static uint32_t parameter_of(span bytes, size_t field, size_t slot, size_t width) {
    return number_at(bytes, slot_at(bytes, target_of(bytes, field, FIELD_TYPE), slot), width);
}

static void mark_if_vector(span bytes, size_t field, col_field *list) {
    if (list->kind != COL_LIST || tag_of(bytes, field) != TAG_FIXED_SIZE_LIST) return;
    size_t element = item_of(bytes, target_of(bytes, field, FIELD_CHILDREN), 0);
    col_kind kind = list->children->kind;
    int32_t element_bytes = kind == COL_INT32 && tag_of(bytes, element) == TAG_INT &&
                            parameter_of(bytes, element, INT_BITS, 4) == 8 &&
                            parameter_of(bytes, element, INT_IS_SIGNED, 1);

    /* A precision of 0 is that of half floats. */
    if (tag_of(bytes, element) == TAG_FLOATING_POINT && parameter_of(bytes, element, FLOAT_PRECISION, 2) &&
        (kind == COL_FLOAT || kind == COL_DOUBLE))
        element_bytes = (int32_t)col_value_width(list->children);
    vector_mark_list(list, parameter_of(bytes, field, LIST_SIZE, 4), element_bytes);
}

/* The file's own schema leads the walk, so references that form a cycle cannot prolong it. */
static void find_types(span bytes, size_t fields, const col_field *parent, bool by_name, pq_arrow_type *types) {
    if (count_of(bytes, fields) != parent->num_children) return;
    for (size_t i = 0; i < parent->num_children; i++) {
        const col_field *child = &parent->children[i];
        size_t field = item_of(bytes, fields, i);
        bool is_same = !by_name || has_text(bytes, field, FIELD_NAME, child->name);
        bool has_named_members = child->kind == COL_STRUCT && parent->kind != COL_MAP;
        if (is_same) mark_if_vector(bytes, field, (col_field *)child);
        if (is_same && col_is_nested(child))
            find_types(bytes, target_of(bytes, field, FIELD_CHILDREN), child, has_named_members, types);
        else if (is_same) *types = type_of(bytes, field);
        types += col_count_leaves(child, 1);
    }
}

parka_status pq_arrow_types(const pq_file *file, pq_arrow_type *types, parka_error *err) {
    buf text = {.mem = file->mem}, decoded = {.mem = file->mem};
    bool found;
    parka_status rc = pq_file_metadata(file, "ARROW:schema", &text, &found, err);
    if (!rc && found && base64_decode(&decoded, buf_span(&text)) && decoded.size > sizeof(uint32_t)) {
        span bytes = buf_span(&decoded);
        bool has_marker = !memcmp(bytes.at, "\xff\xff\xff\xff", sizeof(uint32_t));
        size_t message = follow(bytes, (has_marker ? 2 : 1) * sizeof(uint32_t));
        size_t fields = target_of(bytes, target_of(bytes, message, MESSAGE_HEADER), SCHEMA_FIELDS);
        find_types(bytes, fields, &file->schema, true, types);
    }
    if (!rc) rc = buf_status(&decoded, err);

    buf_clear(&text);
    buf_clear(&decoded);
    return rc;
}
