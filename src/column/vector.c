#include "column/vector.h"

#include <math.h>
#include <strings.h>

#include "column/decimal.h"

static const struct {
    const char *name, *lower_name;
    col_kind kind;
} elements[] = {
    [1] = {"INT8", "int8", COL_INT32}, [4] = {"FLOAT", "float", COL_FLOAT}, [8] = {"DOUBLE", "double", COL_DOUBLE}};

const char *vector_element_word(const col_field *field) { return elements[field->scale].lower_name; }

int32_t vector_element_bytes(const char *name) {
    for (size_t bytes = 0; bytes < COUNT_OF(elements); bytes++) {
        if (elements[bytes].name && !strcasecmp(name, elements[bytes].name)) return (int32_t)bytes;
    }
    return 0;
}

void vector_mark_list(col_field *list, size_t dimension, int32_t element_bytes) {
    if (!element_bytes || !dimension || dimension > (size_t)(LIMIT_FIXED_BYTES / element_bytes)) return;
    list->scale = element_bytes;
    list->width = (int32_t)dimension * element_bytes;
}

/* The name and the attributes are those of HoodieSchema.createVector. */
static parka_status make_vector(arena *a, col_field *field, parka_error *err) {
    field->kind = COL_FIXED;
    field->num_children = 0;
    field->children = NULL;
    field->avro_logical_type = "vector";
    field->avro_name = arena_printf(a, "vector_%s_%d", elements[field->scale].lower_name, vector_dimension(field));
    field->avro_type_attributes = arena_printf(
        a, "{\"logicalType\":\"vector\",\"dimension\":%d,\"elementType\":\"%s\",\"storageBacking\":\"FIXED_BYTES\"}",
        vector_dimension(field), elements[field->scale].name);
    return field->avro_name && field->avro_type_attributes ? PARKA_OK : err_memory(err);
}

parka_status vector_choose_columns(arena *a, const col_field *old, bool is_allowed, col_field *columns,
                                   parka_error *err) {
    for (size_t i = 0; i < columns->num_children; i++) {
        col_field *column = &columns->children[i];
        if (column->kind != COL_LIST || !column->scale) continue;

        size_t found = old ? col_field_find(old, column->name) : COL_ABSENT;
        if (is_allowed && (found == COL_ABSENT || old->children[found].untyped)) TRY(make_vector(a, column, err));
        else column->scale = column->width = 0;
    }
    return PARKA_OK;
}

parka_status vector_as_lists(arena *a, const col_field *schema, const col_field **out, parka_error *err) {
    col_field *copy = NULL;
    *out = schema;
    for (size_t i = 0; schema && i < schema->num_children; i++) {
        if (!col_is_vector(&schema->children[i])) continue;
        if (!copy) TRY(ARENA_NEW(a, copy, 1, err));
        if (*out != copy) TRY(col_field_copy(a, schema, copy, err));
        *out = copy;

        col_field *list = &copy->children[i];
        TRY(ARENA_NEW(a, list->children, 1, err));
        *list->children = (col_field){.name = "element", .kind = elements[list->scale].kind, .nullable = true};
        list->kind = COL_LIST;
        list->num_children = 1;
        list->inferred = false;
        list->avro_name = list->avro_logical_type = list->avro_type_attributes = NULL;
    }
    return PARKA_OK;
}

bool vector_can_take(const col_field *list, const col_field *vector) {
    if (list->kind != COL_LIST || !col_is_vector(vector) || list->children->duration) return false;
    col_kind kind = list->children->kind;
    return kind == COL_NULL || list->children->untyped || (kind >= COL_INT32 && kind <= COL_DECIMAL);
}

static double number_at(const col_array *numbers, size_t at) {
    switch (numbers->field->kind) {
    case COL_FLOAT: return COL_VALUES(numbers, float)[at];
    case COL_DOUBLE: return COL_VALUES(numbers, double)[at];
    case COL_DECIMAL: return decimal_to_double(COL_VALUES(numbers, col_decimal)[at], numbers->field->scale);
    default: return (double)col_integer_at(numbers, at);
    }
}

/* False if the element's type has no such value. */
static bool store_element(double number, int32_t element_bytes, uint8_t *into) {
    float single = (float)number;
    if (element_bytes == sizeof number) memcpy(into, &number, sizeof number);
    if (element_bytes == sizeof single) memcpy(into, &single, sizeof single);
    if (element_bytes > 1) return element_bytes == sizeof number || isinf(single) == isinf(number);

    bool fits = number >= INT8_MIN && number <= INT8_MAX && number == trunc(number);
    *into = fits ? (uint8_t)(int8_t)number : 0;
    return fits;
}

static parka_status pack_list(const col_array *lists, size_t row, const col_field *to, uint8_t *into,
                              const col_path *path, parka_error *err) {
    const col_array *numbers = lists->children;
    size_t first = (size_t)col_offsets(lists)[row], count = (size_t)col_offsets(lists)[row + 1] - first;
    size_t size = (size_t)to->scale;
    if (count != (size_t)vector_dimension(to))
        return err_column(err, PARKA_BAD_INPUT, path, "is a vector of %d elements, and has %zu", vector_dimension(to),
                          count);
    if (numbers->null_count && memchr(numbers->valid.data + first, 0, count))
        return err_column(err, PARKA_BAD_INPUT, path,
                          "is a vector, and has a null element; to keep such nulls, make the column a plain list");

    if (size > 1 && numbers->field->kind == elements[size].kind) {
        memcpy(into, numbers->values.data + first * size, count * size);
        return PARKA_OK;
    }
    for (size_t i = 0; i < count; i++) {
        double number = number_at(numbers, first + i);
        if (!store_element(number, to->scale, into + i * size))
            return err_column(err, PARKA_BAD_INPUT, path, "is a vector of %s, which cannot hold %g",
                              elements[size].lower_name, number);
    }
    return PARKA_OK;
}

parka_status vector_from_lists(col_array *array, const col_field *to, const col_path *path, size_t *bad_row,
                               parka_error *err) {
    size_t width = (size_t)to->width;
    col_array vectors;
    TRY(col_init(col_mem(array), to, &vectors, err));
    buf_fill(&vectors.values, 0, array->length * width);
    parka_status rc = buf_status(&vectors.values, err);

    for (size_t row = 0; !rc && row < array->length; row++) {
        if (!col_is_null(array, row)) rc = pack_list(array, row, to, vectors.values.data + row * width, path, err);
        if (rc) *bad_row = row;
    }
    if (!rc) rc = col_commit_rows(&vectors, array->length, array->null_count ? array->valid.data : NULL, err);
    col_clear(rc ? &vectors : array);
    if (!rc) *array = vectors;
    return rc;
}
