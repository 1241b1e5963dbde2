#include "sample.h"

#include <jansson.h>
#include <stdio.h>

#include "column/text/format.h"
#include "soak.h"
#include "util/io.h"

static void *keep(size_t size) {
    static arena kept;
    if (!kept.mem) kept.mem = mem_pool_new(1 << 20);
    void *block = arena_alloc(&kept, size, 1);
    if (!block) abort();
    return block;
}

static bool take(const char **text, const char *word) {
    if (strncmp(*text, word, strlen(word)) != 0) return false;
    *text += strlen(word);
    return true;
}

static int32_t take_number(const char **text) {
    char *end;
    long number = strtol(*text + 1, &end, 10);
    *text = end + (*end == ')');
    return (int32_t)number;
}

static void take_type(const char **text, col_field *out);

static void take_children(const char **text, col_field *parent, col_kind kind) {
    parent->children = keep(32 * sizeof(col_field));
    while (!take(text, ">")) {
        col_field *child = &parent->children[parent->num_children++];
        take(text, ", ");
        child->name = kind == COL_LIST ? "element" : child == parent->children ? "key" : "value";
        if (kind == COL_STRUCT) {
            size_t size = strcspn(*text, ":");
            child->name = memcpy(keep(size + 1), *text, size);
            *text += size + 2;
        }
        take_type(text, child);
    }
    if (kind == COL_MAP) parent->children->nullable = false;
}

static void take_type(const char **text, col_field *out) {
    static const char *const KINDS[] = {"null",    "boolean", "int32", "int64",      "float", "double",
                                        "decimal", "date",    "time[", "timestamp[", "fixed", "string",
                                        "binary",  "list<",   "map<",  "struct<"};
    while (out->kind < COL_STRUCT && !take(text, KINDS[out->kind])) out->kind++;
    if (out->kind == COL_STRUCT) assert_true(take(text, KINDS[COL_STRUCT]));
    if (out->kind == COL_FIXED) out->width = take_number(text);
    if (out->kind == COL_DECIMAL) {
        out->precision = take_number(text);
        out->scale = take_number(text);
    }
    if (out->kind == COL_TIME || out->kind == COL_TIMESTAMP) {
        out->unit = **text == 'm' ? COL_MILLIS : **text == 'u' ? COL_MICROS : COL_NANOS;
        *text += 2;
        out->utc = take(text, ", UTC");
        take(text, "]");
    }
    if (out->kind == COL_MAP) {
        out->children = keep(sizeof(col_field));
        out->children[out->num_children++] = (col_field){.name = "entries", .kind = COL_STRUCT};
    }
    if (col_is_nested(out)) take_children(text, out->kind == COL_MAP ? out->children : out, out->kind);
    out->nullable = !take(text, "!");
}

col_field *sample_type(const char *text) {
    col_field *field = keep(sizeof *field);
    field->name = "c";
    take_type(&text, field);
    assert_string_equal(text, "");
    return field;
}

const char *sample_json(const char *text) {
    char *copy = keep(strlen(text) + 1);
    for (size_t i = 0; text[i]; i++) copy[i] = (char)(text[i] == '\'' ? '"' : text[i]);
    return copy;
}

span sample_bytes(const char *text) {
    uint8_t *bytes = keep(strlen(text) + 1);
    size_t size = 0;
    for (; *text; text += *text == '%' ? 3 : 1)
        bytes[size++] = (uint8_t)(*text == '%' ? strtol((char[]){text[1], text[2], 0}, NULL, 16) : *text);
    return (span){bytes, size};
}

span sample_file(const char *path_under_tests) {
    char path[4096];
    io_input *in;
    snprintf(path, sizeof path, "%.*s../%s", (int)(strlen(__FILE__) - strlen("sample.c")), __FILE__, path_under_tests);
    CHECK_OK(io_open_path(test_mem, path, &in, &test_error));
    size_t size = in->size;
    uint8_t *bytes = keep(size);
    CHECK_OK(io_read(in, 0, bytes, size, &test_error));
    io_close(in);
    return (span){bytes, size};
}

static void append_json(col_array *array, json_t *value) {
    const col_field *field = array->field;
    if (!value || json_is_null(value)) {
        CHECK_OK(col_append_nulls(array, 1, &test_error));
    } else if (col_is_nested(field)) {
        for (size_t i = 0; i < json_array_size(value); i++) append_json(array->children, json_array_get(value, i));
        for (size_t i = 0; field->kind == COL_STRUCT && i < field->num_children; i++)
            append_json(&array->children[i], json_object_get(value, field->children[i].name));
        for (void *at = json_object_iter(value); at && field->kind == COL_MAP; at = json_object_iter_next(value, at)) {
            CHECK_OK(
                col_parse_value(&array->children->children[0], span_of_text(json_object_iter_key(at)), &test_error));
            append_json(&array->children->children[1], json_object_iter_value(at));
            CHECK_OK(col_append_nested(array->children, &test_error));
        }
        CHECK_OK(col_append_nested(array, &test_error));
    } else {
        char number[64] = "";
        if (!json_is_string(value))
            json_dumpb(value, number, sizeof number - 1, JSON_ENCODE_ANY | JSON_REAL_PRECISION(15));
        CHECK_OK(col_parse_value(array, span_of_text(*number ? number : json_string_value(value)), &test_error));
    }
}

col_array sample_column(const char *type, const char *rows) {
    col_array array;
    json_t *list = json_loads(sample_json(rows), 0, NULL);
    assert_non_null(list);
    CHECK_OK(col_init(test_mem, sample_type(type), &array, &test_error));
    for (size_t i = 0; i < json_array_size(list); i++) append_json(&array, json_array_get(list, i));
    json_decref(list);
    return array;
}

void check_layout(const col_array *array) {
    const col_field *field = array->field;
    size_t nulls = 0;
    assert_int_equal(array->valid.size, array->null_count ? array->length : 0);
    assert_int_equal(array->num_children, field->num_children);
    if (col_is_bytes(field) || col_is_repeated(field)) {
        assert_int_equal(array->offsets.size, (array->length + 1) * sizeof(int32_t));
        assert_int_equal(col_offsets(array)[array->length],
                         array->children ? array->children->length : array->values.size);
    } else {
        assert_int_equal(array->values.size, array->length * col_value_width(field));
        for (size_t i = 0; i < array->num_children; i++) assert_int_equal(array->children[i].length, array->length);
    }
    for (size_t row = 0; row < array->length; row++) {
        if (!col_is_null(array, row)) continue;
        nulls++;
        if (array->offsets.size) assert_int_equal(col_offsets(array)[row], col_offsets(array)[row + 1]);
        for (size_t i = 0; i < col_value_width(field); i++) assert_int_equal(col_value_at(array, row).at[i], 0);
        for (size_t i = 0; !array->offsets.size && i < array->num_children; i++)
            assert_true(col_is_null(&array->children[i], row));
    }
    assert_int_equal(nulls, array->null_count);
    for (size_t i = 0; i < array->num_children; i++) check_layout(&array->children[i]);
}

void check_rows(const col_array *array, const char *rows, const char *file, int line) {
    buf text = {.mem = test_mem};
    check_layout(array);
    buf_put_byte(&text, '[');
    for (size_t row = 0; row < array->length; row++) {
        if (row) buf_put_byte(&text, ',');
        format_json(&text, array, row);
    }
    buf_put_byte(&text, ']');
    _assert_string_equal(buf_text(&text), sample_json(rows), file, line);
    buf_clear(&text);
}

void check_bytes(span got, span wanted) {
    assert_int_equal(got.size, wanted.size);
    assert_memory_equal(got.at, wanted.at, wanted.size);
}

void sweep_allocations(sample_fn *fn, span input) {
    uint64_t before = mem_live_bytes(test_mem), nth = 0;
    for (bool fired = true; fired;) {
        mem_fail_nth(test_mem, ++nth);
        parka_status rc = fn(input);
        fired = mem_fault_fired(test_mem);
        CHECK_FAILS(rc, fired ? PARKA_NO_MEMORY : PARKA_OK, "out of memory");
        assert_int_equal(mem_live_bytes(test_mem), before);
    }
    mem_fail_nth(test_mem, 0);
    assert_true(nth > 1);
}

void sweep_damage(sample_fn *fn, span input) {
    static const uint8_t EDGES[] = {0, 1, 2, 0x7F, 0x80, 0xFF};
    uint64_t seed = input.size, refused = 0;
    CHECK_OK(fn(input));
    for (unsigned round = soak_count(500, 50000); round; round--) {
        size_t size = round % 8 ? input.size : 1 + test_random(&seed) % input.size;
        uint8_t *copy = malloc(size); /* With no slack, so that a sanitizer sees a read one byte too far. */
        if (!copy) abort();
        memcpy(copy, input.at, size);
        for (unsigned changes = round % 8 ? 1 + round % 3 : 0; changes; changes--) {
            uint64_t choice = test_random(&seed);
            copy[(choice >> 16) % size] = choice & 0x100 ? EDGES[choice % sizeof EDGES] : (uint8_t)choice;
        }
        parka_status rc = fn((span){copy, size});
        free(copy);
        if (rc && rc != PARKA_UNSUPPORTED) CHECK_FAILS(rc, PARKA_CORRUPT, "");
        refused += rc != PARKA_OK;
    }
    assert_true(refused > 0);
}
