/* What each row of an array takes in memory, for cutting rows of uneven size into batches. */
#include "column/batch.h"

static size_t range_bytes(const col_array *array, size_t first, size_t end) {
    size_t bytes = (end - first) * col_value_width(array->field);
    if (array->offsets.size) {
        bytes += (end - first) * sizeof(int32_t);
        first = (size_t)col_offsets(array)[first];
        end = (size_t)col_offsets(array)[end];
    }
    if (col_is_bytes(array->field)) return bytes + (end - first);
    for (size_t i = 0; i < array->num_children; i++) bytes += range_bytes(&array->children[i], first, end);
    return bytes;
}

/* Adds to `sizes` what varies from row to row, and returns what does not. */
static size_t add_sizes(const col_array *array, uint64_t *sizes) {
    size_t constant = col_value_width(array->field);
    if (array->field->kind == COL_STRUCT) {
        for (size_t i = 0; i < array->num_children; i++) {
            if (array->children[i].field) constant += add_sizes(&array->children[i], sizes);
        }
    } else if (col_is_bytes(array->field)) {
        const int32_t *offsets = col_offsets(array);
        for (size_t row = 0; row < array->length; row++) sizes[row] += (uint64_t)(offsets[row + 1] - offsets[row]);
        constant += sizeof *offsets;
    } else if (col_is_repeated(array->field)) {
        for (size_t row = 0; row < array->length; row++) sizes[row] += range_bytes(array, row, row + 1);
    }
    return constant;
}

parka_status col_row_bytes(mem_pool *mem, const col_array *batch, uint64_t **out, parka_error *err) {
    TRY(MEM_NEW(mem, *out, batch->length + 1, err));
    if (!batch->length) return PARKA_OK;
    uint64_t *sizes = *out;
    size_t constant = add_sizes(batch, sizes);
    for (size_t row = 0; row < batch->length; row++) sizes[row] += constant;
    return PARKA_OK;
}
