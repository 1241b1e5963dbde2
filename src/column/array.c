#include "column/array.h"

static bool has_offsets(const col_field *field) { return col_is_bytes(field) || col_is_repeated(field); }

parka_status col_init(mem_pool *mem, const col_field *field, col_array *out, parka_error *err) {
    parka_status rc = PARKA_OK;
    *out = (col_array){.field = field, .valid.mem = mem, .values.mem = mem, .offsets.mem = mem};
    if (has_offsets(field)) buf_put_le32(&out->offsets, 0);
    if (!col_is_nested(field)) buf_reserve(&out->values, 0);
    if (out->offsets.failed || out->values.failed) TRY_DONE(err_memory(err));
    if (!field->num_children) return PARKA_OK;
    TRY_DONE(MEM_NEW(mem, out->children, field->num_children, err));
    out->num_children = field->num_children;
    for (size_t i = 0; i < field->num_children; i++)
        TRY_DONE(col_init(mem, &field->children[i], &out->children[i], err));
done:
    if (rc) col_clear(out);
    return rc;
}

void col_clear(col_array *array) {
    for (size_t i = 0; i < array->num_children; i++) col_clear(&array->children[i]);
    mem_free(array->children);
    buf_clear(&array->valid);
    buf_clear(&array->values);
    buf_clear(&array->offsets);
    *array = (col_array){0};
}

void col_reset(col_array *array) {
    for (size_t i = 0; i < array->num_children; i++) col_reset(&array->children[i]);
    array->length = array->null_count = array->valid.size = array->values.size = 0;
    array->offsets.size = MIN(array->offsets.size, sizeof(int32_t));
    array->valid.failed = array->values.failed = array->offsets.failed = false;
}

size_t col_size_bytes(const col_array *array) {
    size_t bytes = array->valid.size + array->values.size + array->offsets.size;
    for (size_t i = 0; i < array->num_children; i++) bytes += col_size_bytes(&array->children[i]);
    return bytes;
}

size_t col_capacity_bytes(const col_array *array) {
    size_t bytes = array->valid.capacity + array->values.capacity + array->offsets.capacity;
    for (size_t i = 0; i < array->num_children; i++) bytes += col_capacity_bytes(&array->children[i]);
    return bytes;
}

span col_value_at(const col_array *array, size_t row) {
    if (col_is_bytes(array->field)) return col_bytes_at(array, row);
    size_t width = col_value_width(array->field);
    return (span){array->values.data + row * width, width};
}

size_t col_count_marked(const uint8_t *marks, size_t count) {
    typedef uint64_t words __attribute__((vector_size(16)));
    size_t total = 0;
    size_t i = 0;
    for (words next[4]; i + sizeof next <= count;) {
        words lanes = {0}; /* A counter in each byte, emptied before the sum of eight can pass 255. */
        for (size_t end = MIN(i + 7 * sizeof next, count - sizeof next + 1); i < end; i += sizeof next) {
            for (size_t part = 0; part < 4; part++) memcpy(&next[part], marks + i + part * sizeof *next, sizeof *next);
            lanes += (next[0] + next[1]) + (next[2] + next[3]);
        }
        for (size_t word = 0; word < 2; word++) total += (lanes[word] * 0x0101010101010101U) >> 56;
    }
    for (; i < count; i++) total += marks[i];
    return total;
}

parka_status col_check_size(const col_array *array, size_t items, parka_error *err) {
    if (items <= INT32_MAX) return PARKA_OK;
    return err_set(err, PARKA_BAD_INPUT, "column '%s' holds more than 2 GB in one batch", array->field->name);
}

parka_status col_commit_rows(col_array *array, size_t count, const uint8_t *valid, parka_error *err) {
    size_t nulls = valid ? count - col_count_marked(valid, count) : 0;
    if (nulls && !array->null_count) buf_fill(&array->valid, 1, array->length);
    if (nulls) buf_put(&array->valid, valid, count);
    else if (array->null_count) buf_fill(&array->valid, 1, count);
    if (array->valid.failed || array->values.failed || array->offsets.failed) return err_memory(err);
    if (array->offsets.size) {
        TRY(col_check_size(array, array->children ? array->children->length : array->values.size, err));
    }
    array->length += count;
    array->null_count += nulls;
    return PARKA_OK;
}

parka_status col_append_value(col_array *array, span value, parka_error *err) {
    buf_put_span(&array->values, value);
    if (array->offsets.size) buf_put_le32(&array->offsets, (uint32_t)array->values.size);
    return col_commit_rows(array, 1, NULL, err);
}

parka_status col_append_integer(col_array *array, int64_t value, parka_error *err) {
    return col_append_value(array, (span){(const uint8_t *)&value, col_value_width(array->field)}, err);
}

parka_status col_append_nested(col_array *array, parka_error *err) {
    if (array->offsets.size) buf_put_le32(&array->offsets, (uint32_t)array->children->length);
    return col_commit_rows(array, 1, NULL, err);
}

/* Adds `count` offsets, each `step` past the one before. */
static void extend_offsets(col_array *array, size_t count, size_t step) {
    uint32_t last = (uint32_t)col_offsets(array)[array->length];
    uint32_t *into = buf_extend(&array->offsets, count * sizeof *into);
    if (!into) return;
    for (size_t i = 0; i < count; i++) into[i] = last + (uint32_t)(i + 1) * (uint32_t)step;
}

parka_status col_append_nulls(col_array *array, size_t count, parka_error *err) {
    if (!count) return PARKA_OK;
    if (array->offsets.size) {
        extend_offsets(array, count, 0);
    } else {
        buf_fill(&array->values, 0, count * col_value_width(array->field));
        for (size_t i = 0; i < array->num_children; i++) TRY(col_append_nulls(&array->children[i], count, err));
    }
    if (!array->null_count) buf_fill(&array->valid, 1, array->length);
    buf_fill(&array->valid, 0, count);
    if (array->valid.failed || array->values.failed || array->offsets.failed) return err_memory(err);
    array->length += count;
    array->null_count += count;
    return PARKA_OK;
}

parka_status col_append_repeated(col_array *array, span value, size_t count, parka_error *err) {
    size_t total = value.size * count;
    if (array->offsets.size) {
        TRY(col_check_size(array, array->values.size + total, err));
        extend_offsets(array, count, value.size);
    }
    uint8_t *into = buf_extend(&array->values, total);
    if (into && total) {
        memcpy(into, value.at, value.size);
        for (size_t filled = value.size; filled < total; filled *= 2) {
            memcpy(into + filled, into, MIN(filled, total - filled));
        }
    }
    return col_commit_rows(array, count, NULL, err);
}
