/* Questions about the attributes that a schema's columns keep without our understanding them. */
#include <jansson.h>

#include "format/avro/schema.h"
#include "util/encoding/json.h"
#include "util/text.h"

bool avro_has_attributes(const col_field *field) {
    bool has = field->avro_type_attributes || field->avro_field_attributes;
    for (size_t i = 0; !has && i < field->num_children; i++) has = avro_has_attributes(&field->children[i]);
    return has;
}

parka_status avro_set_attribute(arena *a, const char **attributes, const char *key, const char *value,
                                parka_error *err) {
    json_t *object = *attributes ? json_loads(*attributes, JSON_ALLOW_NUL, NULL) : json_object();
    if (value) object = json_with_member(object, key, json_string(value));
    else json_object_del(object, key);

    buf text = {.mem = a->mem};
    bool is_empty = object && !json_object_size(object);
    parka_status rc = json_print_new(object, &text, err);
    const char *printed = arena_adopt(a, &text);
    if (rc || !printed) return rc ? rc : err_memory(err);
    *attributes = is_empty ? NULL : printed;
    return PARKA_OK;
}

/* Follows HoodieSchema.Vector.toTypeDescriptor, which leaves out what is the default. */
static void put_vector(buf *out, const char *name, const json_t *attributes) {
    const char *element = text_or(json_string_value(json_object_get(attributes, "elementType")), "FLOAT");
    const char *backing = text_or(json_string_value(json_object_get(attributes, "storageBacking")), "FIXED_BYTES");
    long long dimension = json_integer_value(json_object_get(attributes, "dimension"));
    bool usual_backing = text_equal(backing, "FIXED_BYTES");

    buf_printf(out, "%s%s:VECTOR(%lld", out->size ? "," : "", name, dimension);
    if (!usual_backing || !text_equal(element, "FLOAT")) buf_printf(out, ", %s", element);
    if (!usual_backing) buf_printf(out, ", %s", backing);
    buf_put_byte(out, ')');
}

parka_status avro_list_vectors(const col_field *schema, buf *out, parka_error *err) {
    for (const col_field *column = schema->children; column < schema->children + schema->num_children; column++) {
        if (!text_equal(column->avro_logical_type, "vector")) continue;
        json_t *attributes = json_loads(column->avro_type_attributes, JSON_ALLOW_NUL, NULL);
        if (!attributes) return err_memory(err);
        put_vector(out, column->name, attributes);
        json_decref(attributes);
    }
    return buf_status(out, err);
}
