#include "column/cast/cast.h"
#include "sample.h"

typedef struct {
    const char *from, *rows, *to, *result; /* The result is rows, or else words of the error. */
} cast_case;

static void check_casts(const cast_case *cases, size_t count, col_cast_mode mode, parka_status wanted) {
    for (size_t i = 0; i < count; i++) {
        col_array array = sample_column(cases[i].from, cases[i].rows);
        const col_field *to = sample_type(cases[i].to);
        size_t last_row = array.length - 1, bad_row = SIZE_MAX;
        CHECK_FAILS(col_cast(&array, to, mode, &bad_row, &test_error), wanted, cases[i].result);
        if (!wanted) assert_ptr_equal(array.field, to);
        if (!wanted) CHECK_ROWS(&array, cases[i].result);
        if (wanted == PARKA_BAD_INPUT) assert_int_equal(bad_row, last_row);
        col_clear(&array);
    }
}

static void input_is_converted_where_it_survives(void **state) {
    (void)state;
    static const cast_case CASES[] = {
        {"int64", "[-2147483648,null,2147483647]", "int32", "[-2147483648,null,2147483647]"},
        {"int64", "[9007199254740992,null]", "double", "[9007199254740992.0,null]"},
        {"int32", "[-9999999,null]", "decimal(9,2)", "[-9999999.00,null]"},
        {"double", "[3,null,-0.0]", "int32", "[3,null,0]"},
        {"double", "[0.1,19.99,'1e20']", "decimal(38,4)", "[0.1000,19.9900,100000000000000000000.0000]"},
        {"float", "[0.1]", "decimal(5,3)", "[0.100]"},
        {"double", "[0.5,'NaN']", "float", "[0.5,'NaN']"},
        {"decimal(9,2)", "[19.99,null]", "double", "[19.99,null]"},
        {"decimal(9,2)", "[0.1]", "float", "[0.1]"},
        {"decimal(20,0)", "['9223372036854775807']", "int64", "[9223372036854775807]"},
        {"decimal(9,3)", "[-1.25,null]", "decimal(3,2)", "[-1.25,null]"},
        {"timestamp[ns, UTC]", "['1969-12-31T23:59:59.999999Z',null]", "timestamp[us, UTC]",
         "['1969-12-31T23:59:59.999999Z',null]"},
        {"time[ms]", "['23:59:59.999']", "time[us]", "['23:59:59.999']"},
        {"binary", "['c3a9',null]", "string", "['\xc3\xa9',null]"},
        {"fixed(2)", "[null,'00ff']", "binary", "[null,'00ff']"},
        {"binary", "[null,'00ff']", "fixed(2)", "[null,'00ff']"},
        {"null", "[null]", "struct<a: list<int32>>", "[null]"},
        {"list<null>", "[[null],[]]", "list<string>", "[[null],[]]"},
        {"map<string, int32>", "[{'k':1},null]", "map<string, int64>", "[{'k':1},null]"},
        {"struct<B: int32, a: string, z: null>", "[{'B':1,'a':'x'},null]", "struct<a: string!, b: int64!>",
         "[{'a':'x','b':1},null]"},
    };
    check_casts(CASES, COUNT_OF(CASES), COL_CAST_INPUT, PARKA_OK);
}

static void input_that_would_change_is_refused_with_its_row(void **state) {
    (void)state;
    static const cast_case CASES[] = {
        {"int64", "[1,2147483648]", "int32", "column 'c' has the value 2147483648, which does not fit int32"},
        {"int64", "[9007199254740993]", "double", "9007199254740993"},
        {"int64", "[9223372036854775807]", "double", "9223372036854775807"},
        {"int32", "[16777217]", "float", "16777217"},
        {"int32", "[10000000]", "decimal(9,2)", "decimal(9,2)"},
        {"double", "[null,1.5]", "int64", "1.5"},
        {"double", "['NaN']", "int64", "NaN"},
        {"double", "['9223372036854775808']", "int64", "int64"},
        {"double", "[0.1]", "float", "0.1"},
        {"double", "[0.125]", "decimal(9,2)", "0.125"},
        {"decimal(20,0)", "['9223372036854775808']", "int64", "9223372036854775808"},
        {"decimal(30,20)", "['0.12345678901234567891']", "double", "double"},
        {"decimal(9,3)", "[1.001]", "decimal(9,2)", "1.001"},
        {"decimal(9,2)", "[10]", "decimal(3,2)", "10.00"},
        {"decimal(38,0)", "['1e37']", "decimal(38,10)", "decimal(38,10)"},
        {"timestamp[ns]", "['2024-01-02T03:04:05.000000001']", "timestamp[us]", "05.000000001"},
        {"timestamp[ms]", "['9999-01-01T00:00:00']", "timestamp[ns]", "9999"},
        {"binary", "['41','ff']", "string", "not UTF-8"},
        {"binary", "['00']", "fixed(2)", "fixed(2)"},
        {"list<int32>", "[[1,2],[],[3,null]]", "list<int32!>", "column 'c.element' has a null"},
        {"struct<a: int32>", "[null,{}]", "struct<a: int32!>", "column 'c.a' has a null"},
        {"map<string, list<double>>", "[{'a':[1,2]},null,{'b':[],'c':[0.5]}]", "map<string, list<int32>>",
         "'c.value.element'"},
    };
    check_casts(CASES, COUNT_OF(CASES), COL_CAST_INPUT, PARKA_BAD_INPUT);
}

static void unrelated_types_are_a_mismatch(void **state) {
    (void)state;
    static const cast_case CASES[] = {
        {"string", "[]", "int32", "column 'c' is string, which cannot become int32"},
        {"int64", "[]", "timestamp[us]", "cannot become"},
        {"int32", "[]", "list<int32>", "cannot become"},
        {"timestamp[us]", "[]", "timestamp[us, UTC]", "time zone"},
        {"struct<a: int32>", "[]", "struct<a: int32, b: int32>", "column 'c.b' is missing"},
        {"list<struct<a: int32, A: int32>>", "[]", "list<struct<a: int32>>",
         "column 'c.element.A' is not in the table"},
    };
    for (size_t i = 0; i < COUNT_OF(CASES); i++)
        CHECK_FAILS(col_cast_check(sample_type(CASES[i].from), sample_type(CASES[i].to), COL_CAST_INPUT, &test_error),
                    PARKA_SCHEMA_MISMATCH, CASES[i].result);

    static const cast_case WITH_A_VALUE = {"string", "[null,'a']", "int32", "cannot become"};
    static const cast_case ONLY_NULLS = {"list<string>", "[[null],[]]", "list<date>", "[[null],[]]"};
    check_casts(&WITH_A_VALUE, 1, COL_CAST_INPUT, PARKA_SCHEMA_MISMATCH);
    check_casts(&ONLY_NULLS, 1, COL_CAST_INPUT, PARKA_OK);
}

static void stored_rows_are_promoted_as_hudi_does(void **state) {
    (void)state;
    static const cast_case CASES[] = {
        {"int32", "[16777217,null]", "float", "[16777216.0,null]"},
        {"float", "[0.1,null,'-Infinity']", "double", "[0.1,null,'-Infinity']"},
        {"double", "[10000000,null]", "string", "['1.0E7',null]"},
        {"decimal(9,2)", "[1.5]", "string", "['1.50']"},
        {"double", "[-0.125]", "decimal(9,2)", "[-0.13]"},
        {"string", "['2E+3',null]", "decimal(9,2)", "[2000.00,null]"},
        {"string", "['2024-01-02']", "date", "['2024-01-02']"},
        {"date", "['2024-01-02']", "string", "['2024-01-02']"},
        {"int64", "[1000]", "timestamp[ms]", "['1970-01-01T00:00:01']"},
        {"timestamp[us, UTC]", "['1970-01-01T00:00:00.001Z']", "timestamp[ms, UTC]", "['1970-01-01T00:00:01Z']"},
        {"struct<old: int32, a: int32>", "[{'old':1,'a':2},null]", "struct<a: int64, new: string>",
         "[{'a':2,'new':null},null]"},
        {"int64", "[-2147483648]", "int32", "[-2147483648]"},
        {"double", "[7]", "int32", "[7]"},
        {"double", "[0.1]", "float", "[0.1]"},
    };
    static const cast_case NARROWING[] = {{"int64", "[2147483648]", "int32", "2147483648"},
                                          {"double", "[7.5]", "int32", "7.5"},
                                          {"double", "[0.123456789012]", "float", "0.123456789012"}};
    check_casts(CASES, COUNT_OF(CASES), COL_CAST_STORED, PARKA_OK);
    check_casts(NARROWING, COUNT_OF(NARROWING), COL_CAST_STORED, PARKA_BAD_INPUT);
}

static void enums_take_only_their_symbols(void **state) {
    (void)state;
    col_field *suit = sample_type("string");
    suit->symbols = (const char *[]){"CLUB"};
    suit->num_symbols = 1;
    col_array array = sample_column("string", "['CLUB',null,'club']");
    CHECK_FAILS(col_cast(&array, suit, COL_CAST_INPUT, NULL, &test_error), PARKA_BAD_INPUT,
                "'club', which is not a symbol");
    col_clear(&array);
}

static void types_grow_to_hold_their_input(void **state) {
    (void)state;
    static const char *const CASES[][3] = {
        {"int32", "int64", "int64"},
        {"int64", "int32", "int64"},
        {"int64", "double", "int64"},
        {"list<float>", "list<double>", "list<double>"},
        {"map<string, decimal(5,2)>", "map<string, decimal(6,0)>", "map<string, decimal(8,2)>"},
        {"decimal(38,0)", "decimal(5,2)", "decimal(38,0)"},
        {"struct<a: int32, b: date>", "struct<t: timestamp[ns]!, A: double>",
         "struct<a: double, b: date, t: timestamp[us]>"},
    };
    arena a = {.mem = test_mem};
    col_field out;
    char text[COL_TYPE_TEXT_SIZE];
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        CHECK_OK(col_field_widen(&a, sample_type(CASES[i][0]), sample_type(CASES[i][1]), &out, &test_error));
        assert_string_equal(col_type_text(&out, text), CASES[i][2]);
    }
    assert_true(out.children[2].nullable);
    arena_clear(&a);
}

static void new_columns_get_types_that_hudi_can_hold(void **state) {
    (void)state;
    arena a = {.mem = test_mem};
    col_field out;
    char text[COL_TYPE_TEXT_SIZE];
    CHECK_OK(col_field_for_table(&a, sample_type("struct<a: timestamp[ms, UTC], b: list<time[ns]>, c: time[ms]>"), &out,
                                 &test_error));
    assert_string_equal(col_type_text(&out, text), "struct<a: timestamp[us, UTC], b: list<time[us]>, c: time[us]>");
    CHECK_OK(col_field_for_table(&a, sample_type("list<null>"), &out, &test_error));
    assert_true(out.children->untyped);
    CHECK_FAILS(col_field_for_table(&a, sample_type("struct<s: struct<>>"), &out, &test_error), PARKA_UNSUPPORTED,
                "'c.s' is a struct");
    CHECK_FAILS(col_field_for_table(&a, sample_type("map<list<int32>, int32>"), &out, &test_error), PARKA_UNSUPPORTED,
                "'c' is a map with keys of list<int32>");
    arena_clear(&a);
}

static col_array original;

static parka_status cast_a_copy(span type) {
    col_array copy = {0};
    parka_status rc = col_init(test_mem, original.field, &copy, &test_error);
    if (!rc) rc = col_append_range(&copy, &original, 0, original.length, &test_error);
    if (!rc) rc = col_cast(&copy, sample_type((const char *)type.at), COL_CAST_STORED, NULL, &test_error);
    col_clear(&copy);
    return rc;
}

static void lack_of_memory_is_an_error(void **state) {
    (void)state;
    original =
        sample_column("struct<a: double, b: list<int32>, c: null, d: float>", "[{'a':0.5,'b':[1,null],'d':0.1},null]");
    sweep_allocations(cast_a_copy,
                      span_of_text("struct<b: list<string>, c: date, a: decimal(9,2), d: double, e: string>"));
    col_clear(&original);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(input_is_converted_where_it_survives),
        TEST(input_that_would_change_is_refused_with_its_row),
        TEST(unrelated_types_are_a_mismatch),
        TEST(stored_rows_are_promoted_as_hudi_does),
        TEST(enums_take_only_their_symbols),
        TEST(types_grow_to_hold_their_input),
        TEST(new_columns_get_types_that_hudi_can_hold),
        TEST(lack_of_memory_is_an_error),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
