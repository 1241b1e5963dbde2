#include "format/parquet/encode/shred.h"

pq_shredder pq_shredder_new(mem_pool *mem) {
    buf empty = {.mem = mem};
    return (pq_shredder){empty, empty, empty, empty, empty};
}

void pq_shredder_clear(pq_shredder *shredder) {
    buf_clear(&shredder->rep);
    buf_clear(&shredder->def);
    buf_clear(&shredder->next_rep);
    buf_clear(&shredder->next_def);
    buf_clear(&shredder->values);
}

pq_dense pq_dense_view(const col_array *array, size_t first, size_t count) {
    if (col_is_bytes(array->field)) return (pq_dense){array->values.data, col_offsets(array) + first, 0, count};
    size_t width = col_value_width(array->field);
    return (pq_dense){array->values.data + first * width, NULL, width, count};
}

const col_array *pq_leaf_array(const pq_leaf *leaf, const col_array *column, size_t *row) {
    for (size_t i = 1; i < leaf->num_steps; i++) {
        if (col_is_repeated(column->field)) *row = (size_t)col_offsets(column)[*row];
        column = &column->children[leaf->steps[i].child];
    }
    return column;
}

parka_status pq_refuse_null(const col_field *field, parka_error *err) {
    return err_set(err, PARKA_BAD_INPUT, "'%s' may not be null, but holds a null", field->name);
}

static inline void compact(uint8_t *restrict into, const uint8_t *restrict from, size_t width, const uint8_t *valid,
                           size_t count) {
    for (size_t i = 0; i < count; i++) {
        memcpy(into, from + i * width, width);
        into += valid[i] * width;
    }
}

/* A null string is empty, so only its offset has to go. */
static parka_status drop_nulls(buf *scratch, const uint8_t *valid, pq_dense *values, parka_error *err) {
    size_t count = values->count;
    values->count = col_count_marked(valid, count);
    if (values->count == count) return PARKA_OK;

    size_t width = values->offsets ? sizeof(int32_t) : values->width;
    if (!buf_reserve(scratch, (values->count + 1) * width)) return err_memory(err);
    const uint8_t *from = values->offsets ? (const uint8_t *)values->offsets : values->data;
    if (width == 1) compact(scratch->data, from, 1, valid, count);
    else if (width == 4) compact(scratch->data, from, 4, valid, count);
    else if (width == 8) compact(scratch->data, from, 8, valid, count);
    else if (width == 16) compact(scratch->data, from, 16, valid, count);
    else compact(scratch->data, from, width, valid, count);

    if (values->offsets) {
        int32_t *offsets = (int32_t *)(void *)scratch->data;
        offsets[values->count] = values->offsets[count];
        values->offsets = offsets;
    } else {
        values->data = scratch->data;
    }
    return PARKA_OK;
}

/* A *slot* is one pair of levels. The slots that reach `array` have the definition level `reached`, and this raises
 * those whose row of `array` is not null. False if a row is null where the step allows none. */
static bool raise_valid(buf *def, const pq_step *step, uint8_t reached, const col_array *array, size_t row) {
    uint8_t *levels = def->data;
    size_t count = def->size;
    if (!array->null_count) {
        for (size_t i = 0; i < count; i++) levels[i] = levels[i] == reached ? step->valid_def : levels[i];
        return true;
    }

    bool any_null = false;
    const uint8_t *valid = array->valid.data + row;
    for (size_t i = 0; i < count; i++) {
        uint8_t level = levels[i];
        any_null |= level == reached && !*valid;
        levels[i] = level == reached && *valid ? step->valid_def : level;
        valid += level >= step->row_def;
    }
    return !any_null || step->valid_def > reached;
}

static void swap(buf *a, buf *b) {
    buf was = *a;
    *a = *b;
    *b = was;
}

/* Gives each list a slot for each of its `elements`; an empty or null one keeps its own. */
static bool open_lists(pq_shredder *s, const pq_step *step, const int32_t *offsets, size_t elements) {
    s->next_rep.size = s->next_def.size = 0;
    size_t count = s->def.size;
    if (!buf_reserve(&s->next_rep, count + elements) || !buf_reserve(&s->next_def, count + elements)) return false;
    uint8_t *rep = memset(s->next_rep.data, step->rep + 1, count + elements);
    uint8_t *def = memset(s->next_def.data, step->valid_def + 1, count + elements);

    size_t at = 0;
    for (size_t i = 0; i < count; i++) {
        uint8_t level = s->def.data[i];
        size_t length = level == step->valid_def ? (size_t)(offsets[1] - offsets[0]) : 0;
        offsets += level >= step->row_def;
        rep[at] = s->rep.data[i];
        def[at] = (uint8_t)(level + (length > 0));
        at += MAX(length, 1);
    }

    s->next_rep.size = s->next_def.size = at;
    swap(&s->rep, &s->next_rep);
    swap(&s->def, &s->next_def);
    return true;
}

/* Works down the steps, with one pass over all slots for each. */
static parka_status make_levels(pq_shredder *s, const pq_leaf *leaf, const col_array *array, size_t first, size_t end,
                                parka_error *err) {
    s->rep.size = s->def.size = 0;
    buf_fill(&s->rep, 0, end - first);
    buf_fill(&s->def, 0, end - first);
    if (s->rep.failed || s->def.failed) return err_memory(err);

    uint8_t reached = 0;
    for (size_t i = 0; i < leaf->num_steps; i++) {
        const pq_step *step = &leaf->steps[i];
        if (i) array = &array->children[step->child];
        if (!raise_valid(&s->def, step, reached, array, first)) return pq_refuse_null(step->field, err);
        reached = step->valid_def;
        if (!col_is_repeated(step->field)) continue;
        const int32_t *offsets = col_offsets(array);
        if (!open_lists(s, step, offsets + first, (size_t)(offsets[end] - offsets[first]))) return err_memory(err);
        first = (size_t)offsets[first];
        end = (size_t)offsets[end];
        reached++;
    }
    return PARKA_OK;
}

parka_status pq_shred(pq_shredder *shredder, const pq_leaf *leaf, const col_array *column, size_t first, size_t rows,
                      pq_shreds *out, parka_error *err) {
    size_t start = first;
    size_t end = first + rows;
    const col_array *array = pq_leaf_array(leaf, column, &start);
    pq_leaf_array(leaf, column, &end);
    *out = (pq_shreds){.rows = rows, .count = rows, .values = pq_dense_view(array, start, end - start)};
    if (array->null_count) TRY(drop_nulls(&shredder->values, array->valid.data + start, &out->values, err));

    /* A flat column's validity, a byte for each row, is its definition levels as it stands. */
    if (leaf->num_steps == 1) {
        if (out->values.count == rows) return PARKA_OK;
        out->def = array->valid.data + start;
        return leaf->max_def ? PARKA_OK : pq_refuse_null(leaf->field, err);
    }

    TRY(make_levels(shredder, leaf, column, first, first + rows, err));
    out->count = shredder->def.size;
    out->def = leaf->max_def ? shredder->def.data : NULL;
    out->rep = leaf->max_rep ? shredder->rep.data : NULL;
    return PARKA_OK;
}
