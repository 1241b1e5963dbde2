#include "column/field_equality.h"

#include <string.h>

static bool same_text(const char *a, const char *b) { return a && b ? !strcmp(a, b) : a == b; }

static bool same_in_avro(const col_field *a, const col_field *b) {
    bool same = same_text(a->avro_name, b->avro_name) && same_text(a->avro_default, b->avro_default) &&
                same_text(a->avro_type_attributes, b->avro_type_attributes) &&
                same_text(a->avro_field_attributes, b->avro_field_attributes) &&
                same_text(a->avro_logical_type, b->avro_logical_type) && a->from_avro == b->from_avro &&
                a->null_last == b->null_last && a->num_symbols == b->num_symbols;
    for (size_t i = 0; same && i < a->num_symbols; i++) same = same_text(a->symbols[i], b->symbols[i]);
    return same;
}

bool col_field_equals(const col_field *a, const col_field *b) {
    bool same_type = a->kind == b->kind && a->nullable == b->nullable && a->utc == b->utc && a->unit == b->unit &&
                     a->precision == b->precision && a->scale == b->scale && a->width == b->width &&
                     a->uuid == b->uuid && a->duration == b->duration && a->num_children == b->num_children;
    bool same_marks = a->id == b->id && a->inferred == b->inferred && a->untyped == b->untyped &&
                      a->in_key == b->in_key && a->fills_open_name == b->fills_open_name &&
                      same_text(a->original_name, b->original_name) && same_text(a->text_form, b->text_form);

    bool same = same_type && same_marks && same_text(a->name, b->name) && same_in_avro(a, b);
    for (size_t i = 0; same && i < a->num_children; i++) same = col_field_equals(&a->children[i], &b->children[i]);
    return same;
}
