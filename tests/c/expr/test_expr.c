#include "check.h"
#include "column/text/format.h"
#include "expr/expr.h"

enum { ROWS = 4 };

static col_field members[] = {{.name = "x", .kind = COL_INT32}};
static col_field fields[] = {
    {.name = "n", .kind = COL_INT32},
    {.name = "big", .kind = COL_INT64},
    {.name = "f", .kind = COL_FLOAT},
    {.name = "price", .kind = COL_DECIMAL, .precision = 9, .scale = 2},
    {.name = "date", .kind = COL_DATE},
    {.name = "at", .kind = COL_TIMESTAMP, .unit = COL_MILLIS, .utc = true},
    {.name = "wall", .kind = COL_TIMESTAMP, .unit = COL_MICROS},
    {.name = "clock", .kind = COL_TIME, .unit = COL_MILLIS},
    {.name = "full name", .kind = COL_STRING},
    {.name = "raw", .kind = COL_FIXED, .width = 2},
    {.name = "ok", .kind = COL_BOOL},
    {.name = "s", .kind = COL_STRUCT, .num_children = 1, .children = members},
};
static const col_field schema = {.kind = COL_STRUCT, .num_children = COUNT_OF(fields), .children = fields};
static const char *const cells[][ROWS] = {
    {"-1", "1", "2", NULL},
    {"-9223372036854775808", "1", "9223372036854775807", NULL},
    {"-0.0", "0.1", "NaN", "Infinity"},
    {"-0.01", "1.50", "1.51", NULL},
    {"1969-12-31", "2024-01-01", "2024-01-02", NULL},
    {"1969-12-31T23:59:59.999Z", "2024-01-01T00:00:00Z", "2024-01-01T01:00:00Z", NULL},
    {"2024-01-01 00:00:00", "2024-01-01 00:00:00.000001", NULL, NULL},
    {"00:00", "12:30", "23:59:59.999", NULL},
    {"it's 100%", "Zoë", "", NULL},
    {"0000", "6162", "ff00", NULL},
    {"true", "false", "true", NULL},
    {"1", NULL, "3", NULL},
};

static void fill(col_array *batch) {
    CHECK_OK(col_init(test_mem, &schema, batch, &test_error));
    for (size_t i = 0; i < COUNT_OF(fields); i++) {
        col_array *column = &batch->children[i], *leaf = column->children ? column->children : column;
        for (size_t row = 0; row < ROWS; row++) {
            if (cells[i][row]) CHECK_OK(col_parse_value(leaf, span_of_text(cells[i][row]), &test_error));
            else CHECK_OK(col_append_nulls(row == ROWS - 1 ? column : leaf, 1, &test_error));
            if (column->length == row) CHECK_OK(col_append_nested(column, &test_error));
        }
    }
}

static void filters_select_the_rows_that_sql_would(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"n = 1.5", "0000"},
        {"n <> 1.5", "1110"},
        {"n >= 1.5", "0010"},
        {"-0.5 > N", "1000"},
        {"n < 3000000000", "1110"},
        {"big > -1e60 and big < 1e60", "1110"},
        {"big = 9223372036854775807 OR big == -9223372036854775808", "1010"},
        {"n = '2'", "0010"},
        {"n = big", "0100"},
        {"n < f", "1010"},
        {"n in (1, null)", "0100"},
        {"n not in (1, null)", "0000"},
        {"n not in (1.5, 2)", "1100"},
        {"n in ()", "0000"},
        {"1 in (n, s.x)", "1100"},
        {"not n = null", "0000"},
        {"not (n = 1 or n is null)", "1010"},
        {"n not between 0 and 1", "1010"},
        {"n = 1 or n = 2 and ok", "0110"},
        {"f = 0", "1000"},
        {"f = 0.1", "0100"},
        {"f = 'NaN'", "0010"},
        {"f > 'Infinity'", "0010"},
        {"f > 1e39", "0011"},
        {"f > -1e39", "1111"},
        {"price > 1.505", "0010"},
        {"price < -0.001", "1000"},
        {"date = DATE '2024-01-01'", "0100"},
        {"date > '2024-01-01 12:00'", "0010"},
        {"date < '1969-12-31 12:00'", "1000"},
        {"at = '2024-01-01T02:00:00+01:00'", "0010"},
        {"at < timestamp '1969-12-31 23:59:59.9995'", "1000"},
        {"wall > '2024-01-01'", "0100"},
        {"clock between '12:00' and time '13:00'", "0100"},
        {"`full name` = 'it''s 100%'", "1000"},
        {"\"full name\" like 'Zo_'", "0100"},
        {"`full name` like '%\\%'", "1000"},
        {"`full name` like '%0é%' escape 'é'", "1000"},
        {"`full name` not like '_%'", "0010"},
        {"raw = 'ab' or raw > x'FE'", "0110"},
        {"not ok", "0100"},
        {"ok is not true", "0101"},
        {"s.x > 1", "0010"},
        {"s.x is null and s is not null", "0100"},
        {"1 = 1 and true", "1111"},
    };
    col_array batch;
    const col_array *columns[COUNT_OF(fields)];
    fill(&batch);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        expr *filter;
        uint8_t keep[ROWS + 1] = {0};
        CHECK_OK(expr_parse(test_mem, cases[i][0], &schema, &filter, &test_error));
        for (size_t c = 0; c < COUNT_OF(fields); c++) columns[c] = expr_uses(filter, c) ? &batch.children[c] : NULL;
        expr_select(filter, columns, ROWS, keep);
        for (size_t row = 0; row < ROWS; row++) keep[row] += '0';
        if (strcmp((char *)keep, cases[i][1]) != 0) fail_msg("%s kept %s", cases[i][0], keep);
        expr_free(filter);
    }
    col_clear(&batch);
}

static void bad_filters_say_what_is_wrong(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"", "expected a column or a value at its end"},
        {"n = 1 n", "expected AND or OR at 'n'"},
        {"n + 1 = 2", "at '+ 1 = 2'"},
        {"(n = 1", "')'"},
        {"n = 1 'x", "never closed"},
        {"m = 1", "no column 'm'; there are n, big"},
        {"n = \"oslo\"", "single quotes"},
        {"s.y = 1", "no member 'y'"},
        {"n.x = 1", "not a struct"},
        {"s = 1", "struct<x: int32>"},
        {"n = 'one'", "'one' is not a valid int32"},
        {"n = 5x", "'5x'"},
        {"date = 2024-01-01", "single quotes"},
        {"date = '2024-02-30'", "not a valid date"},
        {"wall = '2024-01-01T00:00Z'", "time zone"},
        {"n = date", "cannot be compared"},
        {"n like '1'", "LIKE needs a string"},
        {"`full name` like 'a\\b'", "may come only before"},
        {"lower(n) = 1", "functions"},
        {"raw = x'f'", "hexadecimal"},
        {"n", "expected a comparison"},
    };
    expr *filter;
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        CHECK_FAILS(expr_parse(test_mem, cases[i][0], &schema, &filter, &test_error), PARKA_BAD_INPUT, cases[i][1]);
    char deep[5000] = "";
    memset(deep, '(', sizeof deep - 1);
    CHECK_FAILS(expr_parse(test_mem, deep, &schema, &filter, &test_error), PARKA_BAD_INPUT, "nest");
}

/* Each column is bounded by its first two rows. */
static void bounds_rule_out_what_they_can(void **state) {
    (void)state;
    static const struct {
        const char *text;
        bool may_match;
    } cases[] = {{"n > 1", false},        {"n >= 1", true},           {"n = 0.5", false},
                 {"n in (-5, 5)", false}, {"n in (-5, 0)", true},     {"not n <= 1", false},
                 {"n is null", false},    {"n > 1 or big = 0", true}, {"n = 0 and big > 1", false},
                 {"f > 5", true},         {"f < 0", false},           {"f = 5", false},
                 {"ok", false},           {"ok is null", true},       {"date > '2024-01-01'", false},
                 {"s.x is null", true}};
    col_array low, high;
    expr_bounds bounds[COUNT_OF(fields)];
    fill(&low);
    CHECK_OK(col_init(test_mem, &schema, &high, &test_error));
    CHECK_OK(col_append_range(&high, &low, 1, 1, &test_error));
    for (size_t i = 0; i < COUNT_OF(fields); i++) {
        bool all_null = fields[i].kind == COL_BOOL;
        bounds[i] = (expr_bounds){&low.children[i], &high.children[i], 0, !all_null, all_null};
    }
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        expr *filter;
        CHECK_OK(expr_parse(test_mem, cases[i].text, &schema, &filter, &test_error));
        if (expr_may_match(filter, bounds) != cases[i].may_match) fail_msg("%s", cases[i].text);
        expr_free(filter);
    }
    col_clear(&low);
    col_clear(&high);
}

static void parsing_survives_any_failed_allocation(void **state) {
    (void)state;
    parka_status rc = PARKA_NO_MEMORY;
    for (uint64_t nth = 1; rc; nth++) {
        expr *filter;
        mem_fail_nth(test_mem, nth);
        rc = expr_parse(test_mem, "n in (1, 2) and not (`full name` like 'a%' or s.x > 1)", &schema, &filter, NULL);
        assert_int_equal(rc, mem_fault_fired(test_mem) ? PARKA_NO_MEMORY : PARKA_OK);
        expr_free(filter);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {TEST(filters_select_the_rows_that_sql_would),
                                       TEST(bad_filters_say_what_is_wrong), TEST(bounds_rule_out_what_they_can),
                                       TEST(parsing_survives_any_failed_allocation)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
