#include "format/parquet/written_column.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "format/parquet/decode/leaf.h"

static size_t below(uint64_t *seed, size_t limit) { return test_random(seed) % limit; }

static void fill_field(arena *a, col_field *field, const char *name, unsigned depth, uint64_t *seed) {
    static const col_field leaves[] = {
        {.kind = COL_BOOL},
        {.kind = COL_INT32},
        {.kind = COL_INT64},
        {.kind = COL_FLOAT},
        {.kind = COL_DOUBLE},
        {.kind = COL_STRING},
        {.kind = COL_STRING},
        {.kind = COL_BINARY},
        {.kind = COL_FIXED, .width = 3},
        {.kind = COL_FIXED, .width = 16},
        {.kind = COL_DECIMAL, .precision = 15, .scale = 2},
        {.kind = COL_DECIMAL, .precision = 30},
        {.kind = COL_TIMESTAMP, .unit = COL_MICROS, .utc = true},
    };
    size_t shape = depth < 2 ? below(seed, 10) : 9;
    *field = shape < 3 ? (col_field){.kind = (col_kind)(COL_LIST + shape)} : leaves[below(seed, COUNT_OF(leaves))];
    field->name = name;
    field->nullable = below(seed, 4);
    if (shape >= 3) return;
    col_field *children = arena_alloc(a, 3, sizeof *children);
    fill_field(a, &children[0], "a", depth + 1, seed);
    fill_field(a, &children[1], "b", depth + 1, seed);
    field->children = field->kind == COL_MAP ? &children[2] : children;
    field->num_children = field->kind == COL_STRUCT ? 2 : 1;
    if (field->kind != COL_MAP) return;
    children[0] = (col_field){.name = "key", .kind = COL_STRING};
    children[2] = (col_field){.name = "entries", .kind = COL_STRUCT, .num_children = 2, .children = children};
}

const col_field *written_random_field(arena *a, uint64_t *seed) {
    col_field *field = arena_alloc(a, 1, sizeof *field);
    fill_field(a, field, "c", 0, seed);
    return field;
}

typedef struct {
    uint64_t seed, last;
    uint64_t distinct; /* 0 for rising numbers. */
    size_t null_percent, run_length;
    int padding;
    bool with_nan;
} style;

static void append_leaf(col_array *array, style *s) {
    if (!below(&s->seed, s->run_length)) {
        s->last = s->distinct ? below(&s->seed, s->distinct) - s->distinct / 2 : s->last + below(&s->seed, 9);
    }
    union {
        char text[128];
        col_decimal number;
        float single;
        double real;
    } value = {.number = (int64_t)s->last};
    size_t size = col_value_width(array->field);
    double real = s->with_nan && s->last % 97 == 0 ? NAN : (double)(int64_t)s->last / 4;
    switch (array->field->kind) {
    case COL_BOOL: value.text[0] &= 1; break;
    case COL_FLOAT: value.single = (float)real; break;
    case COL_DOUBLE: value.real = real; break;
    case COL_DECIMAL:
        value.number = array->field->precision < 20 ? value.number % 999999999999999 : value.number * 99;
        break;
    case COL_STRING:
    case COL_BINARY:
        size = (size_t)snprintf(value.text, sizeof value.text, "%*s%llx", s->padding, "", (unsigned long long)s->last);
        if (!s->last) size = 0;
        break;
    default: break;
    }
    CHECK_OK(col_append_value(array, (span){(const uint8_t *)value.text, size}, &test_error));
}

static void append_row(col_array *array, style *s) {
    if (array->field->nullable && below(&s->seed, 100) < s->null_percent) {
        CHECK_OK(col_append_nulls(array, 1, &test_error));
    } else if (col_is_nested(array->field)) {
        size_t count = col_is_repeated(array->field) ? below(&s->seed, 4) : array->num_children;
        for (size_t i = 0; i < count; i++) append_row(&array->children[i % array->num_children], s);
        CHECK_OK(col_append_nested(array, &test_error));
    } else {
        append_leaf(array, s);
    }
}

col_array written_random_values(const col_field *field, size_t rows, uint64_t *seed) {
    static const uint64_t distinct[] = {0, 0, 1, 3, 40, 400, 1 << 20, UINT64_MAX};
    static const size_t null_percents[] = {0, 0, 0, 2, 40, 99};
    static const int paddings[] = {0, 0, 14, 62};
    style s = {.seed = test_random(seed)};
    s.distinct = distinct[below(seed, COUNT_OF(distinct))];
    s.null_percent = null_percents[below(seed, COUNT_OF(null_percents))];
    s.run_length = below(seed, 4) ? 1 : 30;
    s.padding = paddings[below(seed, COUNT_OF(paddings))];
    s.with_nan = !below(seed, 4);
    col_array array;
    CHECK_OK(col_init(test_mem, field, &array, &test_error));
    for (size_t i = 0; i < rows; i++) append_row(&array, &s);
    return array;
}

written_file written_open(const col_field *field, pq_chunk *chunk) {
    written_file out = {.bytes.mem = test_mem};
    col_field column = *field;
    col_field schema = {.name = "", .kind = COL_STRUCT, .num_children = 1, .children = &column};
    io_buf_output output = io_output_to_buf(&out.bytes);
    pq_writer *writer;
    CHECK_OK(pq_writer_open(test_mem, &schema, &output.output, &writer, &test_error));
    CHECK_OK(pq_writer_add_row_group(writer, &chunk, &test_error));
    CHECK_OK(pq_writer_finish(writer, NULL, 0, &test_error));
    assert_int_equal(pq_writer_bytes(writer), out.bytes.size);
    pq_writer_free(writer);
    pq_chunk_free(chunk);
    CHECK_OK(io_open_span(test_mem, buf_span(&out.bytes), &out.input, &test_error));
    CHECK_OK(pq_file_open(test_mem, out.input, &out.file, &test_error));
    return out;
}

written_file written_encode(const pq_write_options *options, const col_array *values) {
    pq_chunk *chunk;
    CHECK_OK(pq_chunk_encode(test_mem, options, values->field, values, &chunk, &test_error));
    return written_open(values->field, chunk);
}

void written_close(written_file *file) {
    pq_file_free(file->file);
    io_close(file->input);
    buf_clear(&file->bytes);
}

pq_rewrite_counts written_rewrite(written_file *file, const pq_write_options *options, const col_field *field,
                                  const pq_edits *edits) {
    pq_rewrite_counts counts = {0};
    pq_chunk *chunk;
    CHECK_OK(pq_chunk_rewrite(test_mem, options, field, file->file, 0, 0, edits, &chunk, &counts, &test_error));
    written_close(file);
    *file = written_open(field, chunk);
    return counts;
}

static bool is_nan(const col_array *array, size_t row) {
    if (array->field->kind == COL_FLOAT) return isnan(COL_VALUES(array, float)[row]);
    return array->field->kind == COL_DOUBLE && isnan(COL_VALUES(array, double)[row]);
}

static bool was_cut_from(span bound, span value) {
    return bound.size >= 64 && value.size > bound.size && !memcmp(bound.at, value.at, bound.size - 1);
}

/* `sign` is 1 for a lower bound and -1 for an upper one. */
static void check_bound(const col_array *bounds, size_t zone, int sign, const col_array *values, size_t first,
                        size_t end) {
    size_t present = 0;
    bool reached = false;
    for (size_t row = first; row < end; row++) {
        if (col_is_null(values, row)) continue;
        assert_false(col_is_null(bounds, zone));
        int order = sign * col_rows_compare(values, row, bounds, zone);
        assert_true(order >= 0);
        reached |= order == 0 || was_cut_from(col_value_at(bounds, zone), col_value_at(values, row));
        present++;
    }
    if (!present) assert_true(col_is_null(bounds, zone));
    else assert_true(reached);
}

static void check_zones(const pq_file *file, bool pages, const col_array *values) {
    bool has_nan = false;
    for (size_t row = 0; row < values->length; row++) has_nan |= is_nan(values, row);
    pq_zones zones;
    CHECK_OK(pq_column_zones(file, 0, 0, pages, &zones, &test_error));
    const uint64_t *rows = zones.first_rows.at;
    for (size_t z = 0; z < zones.count; z++) {
        if (has_nan) {
            assert_true(col_is_null(&zones.min, z) && col_is_null(&zones.max, z));
            continue;
        }
        size_t nulls = 0;
        for (size_t row = rows[z]; row < rows[z + 1]; row++) nulls += col_is_null(values, row);
        assert_int_equal(zones.null_counts.at[z], nulls);
        check_bound(&zones.min, z, 1, values, rows[z], rows[z + 1]);
        check_bound(&zones.max, z, -1, values, rows[z], rows[z + 1]);
    }
    pq_zones_clear(&zones);
}

static int order_spans(const void *a, const void *b) { return span_compare(*(const span *)a, *(const span *)b); }

/* Gives the values that are not null, sorted. The caller frees them. */
static span *sorted_values(const col_array *values, size_t *count) {
    span *sorted = mem_alloc(test_mem, (values->length + 1) * sizeof *sorted);
    *count = 0;
    for (size_t row = 0; row < values->length; row++) {
        if (!col_is_null(values, row)) sorted[(*count)++] = col_value_at(values, row);
    }
    qsort(sorted, *count, sizeof *sorted, order_spans);
    return sorted;
}

/* Each entry of each dictionary is some row's value, and none comes twice. Returns the leaf after the last. */
static size_t check_dictionaries(const pq_file *file, size_t leaf, const col_array *values) {
    for (size_t i = 0; i < values->num_children; i++) leaf = check_dictionaries(file, leaf, &values->children[i]);
    if (values->num_children) return leaf;

    pq_leaf_reader reader = pq_leaf_start(file, 0, leaf);
    CHECK_OK(pq_leaf_next_page(&reader, 0, &test_error));
    if (reader.has_dictionary) {
        size_t num_entries, num_values;
        span *entries = sorted_values(&reader.dictionary.values, &num_entries);
        span *sorted = sorted_values(values, &num_values);
        for (size_t i = 0; i < num_entries; i++) {
            assert_non_null(bsearch(&entries[i], sorted, num_values, sizeof *sorted, order_spans));
            assert_false(i && span_equal(entries[i - 1], entries[i]));
        }
        mem_free(entries);
        mem_free(sorted);
    }
    pq_leaf_clear(&reader);
    return leaf + 1;
}

/* Returns the stored leaf after the last under `values`. */
static const pq_stored_chunk *check_string_bytes(const pq_stored_chunk *stored, const col_array *values) {
    if (col_is_bytes(values->field)) assert_int_equal(stored->string_bytes, values->values.size);
    for (size_t i = 0; i < values->num_children; i++) stored = check_string_bytes(stored, &values->children[i]);
    return stored + !values->num_children;
}

void written_check(const written_file *file, const col_array *wanted) {
    assert_int_equal(pq_file_rows(file->file), wanted->length);
    assert_int_equal(pq_file_groups(file->file), wanted->length > 0);
    if (!wanted->length) return;
    col_array got;
    pq_column *column;
    CHECK_OK(col_init(test_mem, pq_file_schema(file->file)->children, &got, &test_error));
    assert_true(col_same_type(got.field, wanted->field));
    CHECK_OK(pq_column_open(file->file, 0, 0, &column, &test_error));
    CHECK_OK(pq_column_read(column, wanted->length, NULL, &got, &test_error));
    for (size_t row = 0; row < wanted->length; row++) {
        if (!col_rows_equal(&got, row, wanted, row)) fail_msg("row %zu of %zu differs", row, wanted->length);
    }
    pq_column_free(column);
    col_clear(&got);
    check_string_bytes(file->file->groups->chunks, wanted);
    check_dictionaries(file->file, 0, wanted);
    if (col_is_nested(wanted->field)) return;
    check_zones(file->file, false, wanted);
    check_zones(file->file, true, wanted);
}

size_t written_pages(const written_file *file) {
    pq_zones zones;
    CHECK_OK(pq_column_zones(file->file, 0, 0, true, &zones, &test_error));
    size_t count = zones.count;
    pq_zones_clear(&zones);
    return count;
}
