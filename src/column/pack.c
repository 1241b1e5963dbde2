#include "column/pack.h"

typedef struct {
    size_t length, null_count, sizes[3];
} array_head;

static void pack_array(const col_array *array, buf *out) {
    const buf *parts[] = {&array->valid, &array->values, &array->offsets};
    array_head head = {array->length, array->null_count, {parts[0]->size, parts[1]->size, parts[2]->size}};
    buf_put(out, &head, sizeof head);
    for (size_t i = 0; i < COUNT_OF(parts); i++) buf_put_span(out, buf_span(parts[i]));
    for (size_t i = 0; i < array->num_children; i++) pack_array(&array->children[i], out);
}

void col_pack(const col_array *array, buf *out) {
    buf_reserve(out, col_size_bytes(array) + (array->num_children + 1) * 2 * sizeof(array_head));
    pack_array(array, out);
}

parka_status col_unpack(col_bytes_fn *next, void *from, col_array *array, parka_error *err) {
    buf *parts[] = {&array->valid, &array->values, &array->offsets};
    array_head head;
    TRY(next(from, &head, sizeof head, err));
    array->length = head.length;
    array->null_count = head.null_count;
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        parts[i]->size = 0;
        if (!head.sizes[i]) continue;
        void *into = buf_extend(parts[i], head.sizes[i]);
        TRY(into ? next(from, into, head.sizes[i], err) : err_memory(err));
    }
    for (size_t i = 0; i < array->num_children; i++) TRY(col_unpack(next, from, &array->children[i], err));
    return PARKA_OK;
}

void col_field_pack(const col_field *field, buf *out) {
    const int64_t numbers[] = {field->kind, field->nullable,  field->utc,   field->uuid,
                               field->unit, field->precision, field->scale, field->width};
    wire_put_text(out, field->name);
    for (size_t i = 0; i < COUNT_OF(numbers); i++) buf_put_zigzag(out, numbers[i]);
    buf_put_zigzag(out, field->duration);
    buf_put_varint(out, field->inferred);
    buf_put_varint(out, field->fills_open_name);
    wire_put_text(out, field->original_name);
    buf_put_varint(out, field->num_children);
    for (size_t i = 0; i < field->num_children; i++) col_field_pack(&field->children[i], out);
}

void col_field_unpack(wire_reader *r, col_field *out) {
    *out = (col_field){.name = wire_text(r)};
    out->kind = (col_kind)wire_signed(r);
    out->nullable = wire_signed(r);
    out->utc = wire_signed(r);
    out->uuid = wire_signed(r);
    out->unit = (col_unit)wire_signed(r);
    out->precision = (int32_t)wire_signed(r);
    out->scale = (int32_t)wire_signed(r);
    out->width = (int32_t)wire_signed(r);
    bool may_be_vector = out->kind == COL_FIXED || out->kind == COL_LIST;
    wire_require(r, !may_be_vector || !out->scale || out->scale == 1 || out->scale == 4 || out->scale == 8);
    out->duration = wire_signed(r);
    out->inferred = wire_number(r);
    out->fills_open_name = wire_number(r);
    out->original_name = wire_text_or_null(r);
    WIRE_ITEMS(r, out->children, out->num_children);
    for (size_t i = 0; i < out->num_children; i++) col_field_unpack(r, &out->children[i]);
}
