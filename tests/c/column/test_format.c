#include "check.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "column/text/numeral.h"
#include "column/text/parse.h"

typedef void formatter(buf *out, const col_array *array, size_t row);

static const col_field BOOL = {.kind = COL_BOOL}, INT = {.kind = COL_INT32}, LONG = {.kind = COL_INT64},
                       FLOAT = {.kind = COL_FLOAT}, DOUBLE = {.kind = COL_DOUBLE}, DATE = {.kind = COL_DATE},
                       TEXT = {.kind = COL_STRING}, BYTES = {.kind = COL_BINARY},
                       PAIR = {.kind = COL_FIXED, .width = 2}, TIME = {.kind = COL_TIME, .unit = COL_MILLIS},
                       MONEY = {.kind = COL_DECIMAL, .precision = 5, .scale = 2},
                       FINE = {.kind = COL_DECIMAL, .precision = 38, .scale = 10},
                       INSTANT = {.kind = COL_TIMESTAMP, .unit = COL_MICROS, .utc = true},
                       WALL = {.kind = COL_TIMESTAMP, .unit = COL_NANOS};

static void check_formatting(formatter *format_fn, const col_field *field, const char *text, const char *wanted) {
    col_array array;
    buf out = {.mem = test_mem};
    CHECK_OK(col_init(test_mem, field, &array, &test_error));
    CHECK_OK(col_parse_value(&array, span_of_text(text), &test_error));
    format_fn(&out, &array, 0);
    assert_string_equal(buf_text(&out), wanted);
    buf_clear(&out);
    col_clear(&array);
}

/* Every expected text was printed by OpenJDK 17. */
static void keys_are_formatted_as_java_does(void **state) {
    (void)state;
    static const struct {
        const col_field *field;
        const char *text, *java;
    } cases[] = {
        {&LONG, "-9223372036854775808", "-9223372036854775808"},
        {&BOOL, "TRUE", "true"},
        {&DOUBLE, "9999999", "9999999.0"},
        {&DOUBLE, "1e7", "1.0E7"},
        {&DOUBLE, "0.001", "0.001"},
        {&DOUBLE, "0.00099", "9.9E-4"},
        {&DOUBLE, "-0", "-0.0"},
        {&DOUBLE, "5e-324", "4.9E-324"},
        {&DOUBLE, "-inf", "-Infinity"},
        {&FLOAT, "0.1", "0.1"},
        {&FLOAT, "1073741824", "1.07374182E9"},
        {&MONEY, "1.5", "1.50"},
        {&FINE, "0", "0E-10"},
        {&FINE, "0.00000012", "1.200E-7"},
        {&FINE, "-0.000001", "-0.0000010000"},
        {&DATE, "0099-01-02", "0099-01-02"},
        {&DATE, "+10000-01-02", "+10000-01-02"},
        {&DATE, "-0001-12-31", "-0001-12-31"},
        {&INSTANT, "1970-01-01T00:00:01Z", "1000000"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        check_formatting(format_java, cases[i].field, cases[i].text, cases[i].java);
}

static void plain_and_json_text_is_canonical(void **state) {
    (void)state;
    check_formatting(format_plain, &INT, "+1.20e1", "12");
    check_formatting(format_plain, &DOUBLE, "1e16", "1e16");
    check_formatting(format_plain, &FINE, "9999999999999999999999999999.9999999999000",
                     "9999999999999999999999999999.9999999999");
    check_formatting(format_plain, &INSTANT, "1970-01-01 00:30:00.25+01:00", "1969-12-31T23:30:00.250Z");
    check_formatting(format_plain, &INSTANT, "2024-02-29", "2024-02-29T00:00:00Z");
    check_formatting(format_plain, &WALL, "1677-09-21T00:12:43.145224192", "1677-09-21T00:12:43.145224192");
    check_formatting(format_plain, &TIME, "7:05", "07:05:00");
    check_formatting(format_plain, &PAIR, "0aFF", "0aff");
    check_formatting(format_json, &BYTES, "", "\"\"");
    check_formatting(format_json, &DOUBLE, "nan", "\"NaN\"");
    check_formatting(format_json, &TEXT, "a\"\\\n\x01é", "\"a\\\"\\\\\\n\\u0001é\"");
}

static void inexact_text_is_refused(void **state) {
    (void)state;
    static const struct {
        const col_field *field;
        const char *text, *words;
    } cases[] = {
        {&INT, "2147483648", "cannot hold"},
        {&LONG, "9223372036854775808", "cannot hold"},
        {&LONG, "1.5", "cannot hold"},
        {&LONG, "1e99999999999999999999", "cannot hold"},
        {&LONG, "", "not a valid"},
        {&DOUBLE, "1e", "'1e'"},
        {&DOUBLE, "1e999", "cannot hold"},
        {&FLOAT, "1e39", "cannot hold"},
        {&MONEY, "1.005", "cannot hold"},
        {&MONEY, "1000", "cannot hold"},
        {&DATE, "2023-02-29", "not a valid"},
        {&DATE, "2023-02-28 01:00", "time of day"},
        {&TIME, "24:00", "not a valid"},
        {&INSTANT, "2024-01-01T00:00:00.0000001", "too precise"},
        {&WALL, "2024-01-01T00:00:00Z", "time zone"},
        {&WALL, "2300-01-01", "out of range"},
        {&PAIR, "00", "hexadecimal"},
        {&BYTES, "0g", "hexadecimal"},
        {&TEXT, "\xed\xa0\x80", "UTF-8"},
        {&TEXT, "\xc0\xaf", "\\xc0"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        col_array array;
        CHECK_OK(col_init(test_mem, cases[i].field, &array, &test_error));
        CHECK_FAILS(col_parse_value(&array, span_of_text(cases[i].text), &test_error), PARKA_BAD_INPUT, cases[i].words);
        assert_int_equal(array.length + array.values.size, 0);
        col_clear(&array);
    }
}

static void floats_agree_with_the_c_library(void **state) {
    (void)state;
    uint64_t seed = 1;
    char text[128];
    for (int i = 0; i < 50000; i++) {
        double value = ldexp((double)(test_random(&seed) >> (11 + i % 40) | 1),
                             i % 2 ? (int)(test_random(&seed) % 2040) - 1074 : i % 90 - 60);
        numeral number;
        (void)snprintf(text, sizeof text, "%.*e", i % 31, value);
        assert_true(numeral_scan(span_of_text(text), &number));
        assert_true(numeral_to_double(&number) == strtod(text, NULL));
        assert_true(numeral_to_float(&number) == strtof(text, NULL));

        numeral_short fewest = numeral_shortest(value, false);
        (void)snprintf(text, sizeof text, "%llue%d", (unsigned long long)fewest.digits, fewest.exponent);
        assert_true(strtod(text, NULL) == value);
        int count = (int)format_integer(text, (int64_t)fewest.digits);
        (void)snprintf(text, sizeof text, "%.*e", MAX(count - 2, 0), value);
        assert_true(count == 1 || strtod(text, NULL) != value);
    }
}

static void the_calendar_has_every_day_once(void **state) {
    (void)state;
    civil_date date = {-1, 1, 1};
    for (int64_t days = -719893; date.year < 2500; days++) {
        civil_date got = civil_from_days(days);
        assert_true(got.year == date.year && got.month == date.month && got.day == date.day);
        assert_true(civil_to_days(date) == days);
        date.day++;
        if (!civil_is_valid(date)) date = (civil_date){date.year + (date.month == 12), date.month % 12 + 1, 1};
    }
    assert_int_equal(civil_to_days((civil_date){2024, 2, 29}), 19782);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(keys_are_formatted_as_java_does), TEST(plain_and_json_text_is_canonical), TEST(inexact_text_is_refused),
        TEST(floats_agree_with_the_c_library), TEST(the_calendar_has_every_day_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
