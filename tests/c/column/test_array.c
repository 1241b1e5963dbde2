/* Fields, building, selecting and comparing, and the trip through the Arrow C interface. */
#include "column/arrow/arrow.h"
#include "column/bits.h"
#include "column/text/format.h"
#include "sample.h"
#include "soak.h"

#define MOST_ROWS 300

static const char EVERY_LAYOUT[] = "struct<a: boolean, b: int32, c: int64, d: decimal(20,0), e: fixed(3), f: string, "
                                   "g: list<list<binary>>, h: map<string, struct<x: date>>, i: null>!";

static void append_random(col_array *array, uint64_t *seed, size_t longest) {
    const col_field *field = array->field;
    uint8_t bytes[200] = {0};
    if (field->kind == COL_NULL || (field->nullable && test_random(seed) % 5 == 0)) {
        CHECK_OK(col_append_nulls(array, 1, &test_error));
    } else if (col_is_nested(field)) {
        size_t count = field->kind == COL_STRUCT ? field->num_children : test_random(seed) % 3;
        for (size_t i = 0; i < count; i++) append_random(&array->children[i % field->num_children], seed, longest);
        CHECK_OK(col_append_nested(array, &test_error));
    } else {
        size_t size = col_is_bytes(field) ? test_random(seed) % (longest + 1) : col_value_width(field);
        for (size_t i = 0; i < (col_is_bytes(field) ? size : 3); i++)
            bytes[i] = (uint8_t)('a' + test_random(seed) % 26);
        if (field->kind == COL_BOOL) bytes[0] &= 1;
        CHECK_OK(col_append_value(array, (span){bytes, size}, &test_error));
    }
}

/* Each limit on strings takes another way of gathering them. */
static col_array random_batch(uint64_t seed, size_t rows) {
    static const size_t LONGEST[] = {0, 16, 32, 64, 200};
    size_t longest = LONGEST[seed % COUNT_OF(LONGEST)];
    col_array batch = sample_column(EVERY_LAYOUT, "[]");
    while (rows--) append_random(&batch, &seed, longest);
    return batch;
}

/* Judged by the rows' text, which shares no code with the kernels. */
static void check_picked(const col_array *array, size_t first, const col_array *from, const uint32_t *rows,
                         size_t count) {
    buf got = {.mem = test_mem}, wanted = {.mem = test_mem};
    check_layout(array);
    assert_int_equal(array->length, first + count);
    for (size_t i = 0; i < count; i++) {
        format_json(&got, array, first + i);
        format_json(&wanted, from, rows[i]);
        assert_true(col_rows_equal(array, first + i, from, rows[i]));
    }
    assert_string_equal(buf_text(&got), buf_text(&wanted));
    buf_clear(&got);
    buf_clear(&wanted);
}

static void ranges_numbers_and_masks_pick_the_right_rows(void **state) {
    (void)state;
    for (uint64_t round = 0, seed = 1; round < soak_count(30, 3000); round++) {
        size_t length = 1 + test_random(&seed) % MOST_ROWS, first = test_random(&seed) % length, count = 0;
        col_array from = random_batch(round, length), out = sample_column(EVERY_LAYOUT, "[]");
        uint32_t rows[MOST_ROWS] = {0};
        uint8_t keep[MOST_ROWS];

        for (size_t i = first; i < length; i++) rows[i - first] = (uint32_t)i;
        CHECK_OK(col_append_range(&out, &from, first, length - first, &test_error));
        check_picked(&out, 0, &from, rows, length - first);

        for (size_t i = 0; i < length; i++) rows[i] = (uint32_t)(test_random(&seed) % length);
        CHECK_OK(col_append_taken(&out, &from, rows, length, &test_error));
        check_picked(&out, length - first, &from, rows, length);

        for (size_t i = 0; i < length; i++)
            if ((keep[i] = test_random(&seed) % 3 < round % 4)) rows[count++] = (uint32_t)i;
        CHECK_OK(col_append_selected(&out, &from, keep, &test_error));
        check_picked(&out, 2 * length - first, &from, rows, count);

        col_reset(&out);
        CHECK_OK(col_append_range(&out, &from, 0, length, &test_error));
        CHECK_OK(col_retain(&out, keep, &test_error));
        check_picked(&out, 0, &from, rows, count);
        col_clear(&from);
        col_clear(&out);
    }
}

static void masks_are_counted_and_packed_at_every_length(void **state) {
    (void)state;
    uint8_t marks[700] = {0}, bits[sizeof marks / 8 + 1], plain[sizeof bits], back[sizeof marks];
    uint64_t seed = 2;
    for (size_t length = 0; length <= sizeof marks; length++) {
        size_t total = 0, skipped = length % 11;
        for (size_t i = 0; i < length; i++) total += marks[i] = length % 2 || test_random(&seed) % 2;
        assert_int_equal(col_count_marked(marks, length), total);
        col_bits_pack(marks, length, bits);
        col_bits_pack_scalar(marks, length, plain);
        assert_memory_equal(bits, plain, (length + 7) / 8);
        for (size_t i = 0; i < length; i++) assert_int_equal(bits[i / 8] >> i % 8 & 1, marks[i]);
        col_bits_unpack(bits, skipped, length - skipped, back);
        assert_memory_equal(back, marks + skipped, length - skipped);
    }
}

static void values_repeat_and_stop_at_two_gigabytes(void **state) {
    (void)state;
    col_array array = sample_column("string", "[null]");
    CHECK_OK(col_append_repeated(&array, span_of_text("abc"), 3, &test_error));
    CHECK_OK(col_append_repeated(&array, span_of_text(""), 1, &test_error));
    CHECK_ROWS(&array, "[null,'abc','abc','abc','']");
    CHECK_FAILS(col_append_repeated(&array, span_of_text("abc"), 1U << 30, &test_error), PARKA_BAD_INPUT, "2 GB");
    col_clear(&array);
}

static void values_are_ordered_and_told_apart(void **state) {
    (void)state;
    static const char *const RISING[][2] = {
        {"int32", "[-2147483648,-1,0,2147483647]"},
        {"int64", "[-9223372036854775807,0,4294967296]"},
        {"float", "['-Infinity',-1.5,0,'Infinity','NaN']"},
        {"double", "[-1e300,1e-300,'Infinity','NaN']"},
        {"decimal(38,0)", "['-1e30',-1,1,'1e30']"},
        {"string", "['','a','ab','z','\xc3\xa9']"},
        {"boolean", "[false,true]"},
        {"fixed(2)", "['00ff','0100','ff00']"},
        {"list<int32>", "[null,[],[null],[0],[0,0],[0,1]]"},
        {"struct<a: int32, b: string>", "[null,{},{'a':0},{'b':''}]"},
    };
    for (size_t i = 0; i < COUNT_OF(RISING); i++) {
        col_array array = sample_column(RISING[i][0], RISING[i][1]);
        for (size_t pair = 0; pair < array.length * array.length; pair++) {
            size_t a = pair / array.length, b = pair % array.length;
            assert_int_equal(col_rows_equal(&array, a, &array, b), a == b);
            if (col_is_nested(array.field)) continue;
            int order = col_rows_compare(&array, a, &array, b);
            assert_true((order < 0) == (a < b) && (order > 0) == (a > b));
        }
        col_clear(&array);
    }
    col_array zeros = sample_column("double", "['-0.0',0]");
    assert_true(!col_rows_compare(&zeros, 0, &zeros, 1) && !col_rows_equal(&zeros, 0, &zeros, 1));
    col_clear(&zeros);
}

static void fields_are_found_compared_and_sized(void **state) {
    (void)state;
    const col_field *names = sample_type("struct<Id: int32, ts: int32, TS: int32>");
    assert_int_equal(col_field_find(names, "id"), 0);
    assert_int_equal(col_field_find(names, "TS"), 2);
    assert_int_equal(col_field_find(names, "Ts"), COL_ABSENT);

    static const char *const TYPES[] = {
        "decimal(9,2)",      "decimal(9,3)",    "timestamp[us]",  "timestamp[us, UTC]", "timestamp[ms]",
        "fixed(1)",          "fixed(2)",        "list<int32>",    "list<date>",         "map<string, int32>",
        "map<string, date>", "struct<a: date>", "struct<b: date>"};
    char text[COL_TYPE_TEXT_SIZE];
    for (size_t a = 0; a < COUNT_OF(TYPES); a++) {
        assert_string_equal(col_type_text(sample_type(TYPES[a]), text), TYPES[a]);
        for (size_t b = 0; b < COUNT_OF(TYPES); b++)
            assert_int_equal(col_same_type(sample_type(TYPES[a]), sample_type(TYPES[b])), a == b);
    }
    assert_true(col_same_type(sample_type("list<int32!>"), sample_type("list<int32>!")));

    static const int32_t MOST_DIGITS[] = {2, 4, 6, 9, 11, 14, 16, 18, 21, 23, 26, 28, 31, 33, 35, 38}; /* Parquet's. */
    for (int32_t digits = 1, bytes = 1; digits <= 38; digits++) {
        bytes += digits > MOST_DIGITS[bytes - 1];
        assert_int_equal(col_decimal_bytes(&(col_field){.kind = COL_DECIMAL, .precision = digits}), bytes);
    }
}

static col_array original;

static parka_status next_half(col_source *source, col_array *batch, parka_error *err) {
    (void)source;
    uint8_t keep[MOST_ROWS];
    for (size_t i = 0; i < MOST_ROWS; i++) keep[i] = i % 2;
    TRY(col_init(test_mem, original.field, batch, err));
    return col_append_selected(batch, &original, keep, err);
}

static void free_nothing(col_source *source) { (void)source; }

/* Exports the odd rows, and imports them in small batches. */
static parka_status through_arrow(span unused) {
    (void)unused;
    col_source halves = {.schema = original.field, .next = next_half, .free = free_nothing}, *back = NULL;
    struct ArrowArrayStream stream;
    col_array batch = {0};
    parka_status rc;
    TRY_DONE(col_source_export(test_mem, &halves, &stream, &test_error));
    TRY_DONE(col_source_import(test_mem, &stream, 1000, &back, &test_error));
    assert_true(col_same_type(back->schema, original.field));
    for (size_t row = 1; row < original.length; col_clear(&batch)) {
        TRY_DONE(back->next(back, &batch, &test_error));
        assert_in_range(batch.length, 1, original.length / 2 - 1);
        check_layout(&batch);
        for (size_t i = 0; i < batch.length; i++, row += 2) assert_true(col_rows_equal(&batch, i, &original, row));
    }
done:
    col_clear(&batch);
    col_source_free(back);
    return rc;
}

static void rows_cross_arrow_whole_or_report_lack_of_memory(void **state) {
    (void)state;
    original = random_batch(2, 40);
    sweep_allocations(through_arrow, (span){0});
    col_clear(&original);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(ranges_numbers_and_masks_pick_the_right_rows), TEST(masks_are_counted_and_packed_at_every_length),
        TEST(values_repeat_and_stop_at_two_gigabytes),      TEST(values_are_ordered_and_told_apart),
        TEST(fields_are_found_compared_and_sized),          TEST(rows_cross_arrow_whole_or_report_lack_of_memory),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
