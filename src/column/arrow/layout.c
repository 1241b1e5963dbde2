/* Checks and measures a foreign Arrow array, and locates its values, without copying it. */
#include "column/arrow/layout.h"

static int64_t least_buffers(arrow_shape shape) {
    switch (shape) {
    case ARROW_NULL:
    case ARROW_RUNS: return 0;
    case ARROW_STRUCT:
    case ARROW_FIXED_LIST: return 1;
    case ARROW_BYTES:
    case ARROW_BYTE_VIEW:
    case ARROW_LIST_VIEW: return 3;
    default: return 2;
    }
}

static bool is_whole(const struct ArrowArray *array, int64_t buffers, size_t children) {
    if (!array || array->length < 0 || array->offset < 0 || array->offset > INT64_MAX - array->length) return false;
    if (array->n_buffers < buffers || (buffers && !array->buffers)) return false;
    if (buffers > 1 && array->length && !array->buffers[1]) return false;
    return array->n_children == (int64_t)children && (!children || array->children);
}

parka_status arrow_check(const arrow_layout *layout, const struct ArrowArray *array, parka_error *err) {
    arrow_shape shape = layout->shape;
    size_t children = shape == ARROW_RUNS ? 2 : shape == ARROW_DICTIONARY ? 0 : layout->field->num_children;
    bool sound = is_whole(array, least_buffers(shape), children);
    if (sound && shape == ARROW_DICTIONARY) return arrow_check(layout->children, array->dictionary, err);
    if (sound && shape == ARROW_LIST_VIEW) sound = !array->length || array->buffers[2];
    if (sound && shape == ARROW_RUNS) {
        TRY(arrow_check(layout->children, array->children[1], err));
        sound = is_whole(array->children[0], 2, 0) && array->children[0]->length <= array->children[1]->length;
        children = 0;
    }
    for (size_t i = 0; sound && i < children; i++) {
        TRY(arrow_check(&layout->children[i], array->children[i], err));
        int64_t rows = array->offset + array->length, held = array->children[i]->length;
        if (shape == ARROW_STRUCT) sound = held >= rows;
        if (shape == ARROW_FIXED_LIST && layout->width) sound = held / (int64_t)layout->width >= rows;
    }
    if (sound) return PARKA_OK;
    return err_set(err, PARKA_BAD_INPUT, "the Arrow array of column '%s' does not match its schema", layout->path);
}

bool arrow_list_range(const arrow_layout *layout, const struct ArrowArray *array, size_t row, arrow_range *out) {
    size_t index = (size_t)array->offset + row, held = (size_t)array->children[0]->length;
    if (layout->shape == ARROW_FIXED_LIST) {
        *out = (arrow_range){index * layout->width, layout->width};
        return true;
    }
    out->first = (size_t)arrow_entry(layout, array, row);
    out->count = layout->shape == ARROW_LIST ? (size_t)arrow_entry(layout, array, row + 1) - out->first
                                             : (size_t)arrow_integer(array->buffers[2], layout->width, false, index);
    return out->first <= held && out->count <= held - out->first;
}

bool arrow_run_at(const arrow_layout *layout, const struct ArrowArray *array, size_t row, arrow_range *out) {
    const struct ArrowArray *ends = array->children[0];
    int64_t position = array->offset + (int64_t)row;
    size_t low = 0, high = (size_t)ends->length;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (arrow_entry(layout, ends, middle) > position) high = middle;
        else low = middle + 1;
    }
    if (low == (size_t)ends->length) return false;
    *out = (arrow_range){low, (size_t)(arrow_entry(layout, ends, low) - position)};
    return true;
}

/* For layouts in which rows may share their values, so that only a walk can tell their size. Bad rows count as none. */
static uint64_t measure_each(const arrow_layout *layout, const struct ArrowArray *array, size_t first, size_t count,
                             uint64_t limit) {
    uint64_t total = 0;
    size_t row = first;
    while (row < first + count && total <= limit) {
        arrow_range range;
        size_t step = 1;
        if (layout->shape == ARROW_BYTE_VIEW) {
            total += 5 + (uint64_t)arrow_integer(array->buffers[1], 4, true, ((size_t)array->offset + row) * 4);
        } else if (layout->shape == ARROW_DICTIONARY) {
            uint64_t index = (uint64_t)arrow_entry(layout, array, row);
            if (index < (uint64_t)array->dictionary->length)
                total += arrow_measure(layout->children, array->dictionary, index, 1, limit);
        } else if (layout->shape == ARROW_LIST_VIEW) {
            if (arrow_list_range(layout, array, row, &range))
                total += 5 + arrow_measure(layout->children, array->children[0], range.first, range.count, limit);
        } else if (arrow_run_at(layout, array, row, &range)) {
            step = MIN(range.count, first + count - row);
            total += step * arrow_measure(layout->children, array->children[1], range.first, 1, limit);
        }
        row += step;
    }
    return total;
}

uint64_t arrow_measure(const arrow_layout *layout, const struct ArrowArray *array, size_t first, size_t count,
                       uint64_t limit) {
    if (!count) return 0;
    uint64_t total = count;
    arrow_range head, tail;
    switch (layout->shape) {
    case ARROW_BYTES:
        return 5 * total + (uint64_t)arrow_entry(layout, array, first + count) -
               (uint64_t)arrow_entry(layout, array, first);
    case ARROW_LIST:
    case ARROW_FIXED_LIST:
        if (!arrow_list_range(layout, array, first, &head) ||
            !arrow_list_range(layout, array, first + count - 1, &tail) || tail.first < head.first)
            return total;
        return 5 * total + arrow_measure(layout->children, array->children[0], head.first,
                                         tail.first + tail.count - head.first, limit);
    case ARROW_STRUCT:
        for (size_t i = 0; i < layout->field->num_children && total <= limit; i++)
            total +=
                arrow_measure(&layout->children[i], array->children[i], (size_t)array->offset + first, count, limit);
        return total;
    case ARROW_BYTE_VIEW:
    case ARROW_LIST_VIEW:
    case ARROW_DICTIONARY:
    case ARROW_RUNS: return measure_each(layout, array, first, count, limit);
    default: return total * MAX(1, col_value_width(layout->field));
    }
}
