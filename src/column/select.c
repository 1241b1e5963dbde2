/* Copies chosen rows from one array to another: by range, by row numbers, or by mask. */
#include "column/array.h"

parka_status col_append_range(col_array *array, const col_array *from, size_t first, size_t count, parka_error *err) {
    if (!count) return PARKA_OK;
    if (array->offsets.size) {
        const int32_t *offsets = col_offsets(from) + first;
        size_t start = (size_t)offsets[0];
        size_t items = (size_t)offsets[count] - start;
        uint32_t shift = (uint32_t)col_offsets(array)[array->length] - (uint32_t)start;
        uint32_t *into = buf_extend(&array->offsets, count * sizeof *into);
        if (!into) return err_memory(err);
        for (size_t i = 0; i < count; i++) into[i] = (uint32_t)offsets[i + 1] + shift;
        if (array->children) TRY(col_append_range(array->children, from->children, start, items, err));
        else buf_put(&array->values, from->values.data + start, items);
    } else if (array->field->kind == COL_STRUCT) {
        for (size_t i = 0; i < array->num_children; i++) {
            TRY(col_append_range(&array->children[i], &from->children[i], first, count, err));
        }
    } else {
        size_t width = col_value_width(array->field);
        if (width) buf_put(&array->values, from->values.data + first * width, count * width);
    }
    return col_commit_rows(array, count, from->null_count ? from->valid.data + first : NULL, err);
}

/* Inlined for each constant width, so that the copy is one move. */
static inline void gather_width(uint8_t *restrict into, const uint8_t *restrict from, size_t width,
                                const uint32_t *restrict rows, size_t count) {
    for (size_t i = 0; i < count; i++) memcpy(into + i * width, from + rows[i] * width, width);
}

static void gather(buf *to, const buf *from, size_t width, const uint32_t *rows, size_t count) {
    uint8_t *into = buf_extend(to, count * width);
    if (!into || !width) return;
    if (width == 1) gather_width(into, from->data, 1, rows, count);
    else if (width == 4) gather_width(into, from->data, 4, rows, count);
    else if (width == 8) gather_width(into, from->data, 8, rows, count);
    else if (width == 16) gather_width(into, from->data, 16, rows, count);
    else gather_width(into, from->data, width, rows, count);
}

/* Appends the offsets of the taken rows, and gives how many bytes or elements they span, and the most in one row. */
static parka_status take_offsets(col_array *array, const col_array *from, const uint32_t *rows, size_t count,
                                 size_t *items, uint32_t *longest, parka_error *err) {
    const int32_t *offsets = col_offsets(from);
    size_t start = (size_t)col_offsets(array)[array->length];
    size_t end = start;
    uint32_t most = 0;
    uint32_t *into = buf_extend(&array->offsets, count * sizeof *into);
    if (!into) return err_memory(err);
    for (size_t i = 0; i < count; i++) {
        uint32_t size = (uint32_t)(offsets[rows[i] + 1] - offsets[rows[i]]);
        most = MAX(most, size);
        end += size;
        into[i] = (uint32_t)end;
    }
    *items = end - start;
    *longest = most;
    return col_check_size(array, end, err);
}

/* Copies `width` bytes for each value, whatever its size: the next value, or the slack, takes the excess. */
static inline void gather_short(uint8_t *restrict bytes, const int32_t *restrict starts, const col_array *from,
                                size_t width, const uint32_t *restrict rows, size_t count) {
    const int32_t *offsets = col_offsets(from);
    const uint8_t *source = from->values.data;
    for (size_t i = 0; i < count; i++) memcpy(bytes + starts[i], source + offsets[rows[i]], width);
}

static void gather_long(uint8_t *restrict bytes, const int32_t *restrict starts, const col_array *from,
                        const uint32_t *restrict rows, size_t count) {
    const int32_t *offsets = col_offsets(from);
    for (size_t i = 0; i < count; i++) {
        const uint8_t *source = from->values.data + offsets[rows[i]];
        uint8_t *into = bytes + starts[i];
        size_t size = (size_t)(starts[i + 1] - starts[i]);
        memcpy(into, source, MEM_SLACK);
        /* The second move is made even when it is not needed, since a branch on the size would often be missed. */
        size_t second = size > MEM_SLACK ? MEM_SLACK : 0;
        memcpy(into + second, source + second, MEM_SLACK);
        if (size > 2 * MEM_SLACK) memcpy(into, source, size);
    }
}

static parka_status take_bytes(col_array *array, const col_array *from, const uint32_t *rows, size_t count,
                               parka_error *err) {
    size_t size;
    uint32_t longest;
    TRY(take_offsets(array, from, rows, count, &size, &longest, err));
    if (!buf_extend(&array->values, size)) return err_memory(err);
    const int32_t *starts = col_offsets(array) + array->length;
    if (!size) return PARKA_OK;
    if (longest <= 16) gather_short(array->values.data, starts, from, 16, rows, count);
    else if (longest <= 32) gather_short(array->values.data, starts, from, 32, rows, count);
    else gather_long(array->values.data, starts, from, rows, count);
    return PARKA_OK;
}

static parka_status take_elements(col_array *array, const col_array *from, const uint32_t *rows, size_t count,
                                  parka_error *err) {
    size_t items;
    uint32_t longest;
    TRY(take_offsets(array, from, rows, count, &items, &longest, err));
    uint32_t *elements = mem_alloc(col_mem(array), items * sizeof *elements);
    if (!elements) return err_memory(err);
    const int32_t *offsets = col_offsets(from);
    for (size_t i = 0, at = 0; i < count; i++) {
        for (int32_t element = offsets[rows[i]]; element < offsets[rows[i] + 1]; element++) {
            elements[at++] = (uint32_t)element;
        }
    }
    parka_status rc = col_append_taken(array->children, from->children, elements, items, err);
    mem_free(elements);
    return rc;
}

parka_status col_append_taken(col_array *array, const col_array *from, const uint32_t *rows, size_t count,
                              parka_error *err) {
    if (!count) return PARKA_OK;
    if (col_is_bytes(array->field)) {
        TRY(take_bytes(array, from, rows, count, err));
    } else if (col_is_repeated(array->field)) {
        TRY(take_elements(array, from, rows, count, err));
    } else if (array->field->kind == COL_STRUCT) {
        for (size_t i = 0; i < array->num_children; i++) {
            TRY(col_append_taken(&array->children[i], &from->children[i], rows, count, err));
        }
    } else {
        gather(&array->values, &from->values, col_value_width(array->field), rows, count);
    }
    if (!from->null_count) return col_commit_rows(array, count, NULL, err);
    buf valid = {.mem = col_mem(array)};
    gather(&valid, &from->valid, 1, rows, count);
    parka_status rc = valid.failed ? err_memory(err) : col_commit_rows(array, count, valid.data, err);
    buf_clear(&valid);
    return rc;
}

size_t col_marked_rows(const uint8_t *marks, size_t count, uint32_t *rows) {
    size_t found = 0;
    for (size_t i = 0; i < count; i++) {
        rows[found] = (uint32_t)i;
        found += marks[i];
    }
    return found;
}

parka_status col_append_selected(col_array *array, const col_array *from, const uint8_t *keep, parka_error *err) {
    size_t count = col_count_marked(keep, from->length);
    if (count == from->length) return col_append_range(array, from, 0, count, err);
    uint32_t *rows = mem_alloc(col_mem(array), count * sizeof *rows);
    if (!rows) return err_memory(err);
    col_marked_rows(keep, from->length, rows);
    parka_status rc = col_append_taken(array, from, rows, count, err);
    mem_free(rows);
    return rc;
}

parka_status col_retain(col_array *array, const uint8_t *keep, parka_error *err) {
    if (col_count_marked(keep, array->length) == array->length) return PARKA_OK;
    col_array kept;
    TRY(col_init(col_mem(array), array->field, &kept, err));
    parka_status rc = col_append_selected(&kept, array, keep, err);
    col_clear(rc ? &kept : array);
    if (!rc) *array = kept;
    return rc;
}
