#include "table/schema/comment.h"

#include "format/avro/schema.h"
#include "util/encoding/utf8.h"
#include "util/text.h"

#define DOC "doc"

static bool may_have_comment(const col_field *field) {
    return field->avro_field_attributes && strstr(field->avro_field_attributes, "\"" DOC "\"");
}

json_t *comment_of(const col_field *field) {
    if (!may_have_comment(field)) return json_null();
    json_t *attributes = json_loads(field->avro_field_attributes, JSON_ALLOW_NUL, NULL);
    if (!attributes) return NULL;

    json_t *doc = json_object_get(attributes, DOC);
    doc = json_string_length(doc) ? json_incref(doc) : json_null();
    json_decref(attributes);
    return doc;
}

parka_status comment_set(arena *a, col_field *field, const char *text, parka_error *err) {
    if (text && utf8_valid_bytes(span_of_text(text)) != strlen(text))
        return err_set(err, PARKA_BAD_INPUT, "the comment of column '%s' is not UTF-8", field->name);
    return avro_set_attribute(a, &field->avro_field_attributes, DOC, text && *text ? text : NULL, err);
}

bool comments_agree(const col_field *a, const col_field *b) {
    bool agree = (!may_have_comment(a) && !may_have_comment(b)) ||
                 text_equal(a->avro_field_attributes, b->avro_field_attributes);
    for (size_t i = 0; agree && i < a->num_children; i++) agree = comments_agree(&a->children[i], &b->children[i]);
    return agree;
}
