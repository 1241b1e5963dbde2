/* Filters, on a column of each kind. Statistics must never rule out a row that passes. */
#include "expr/expr.h"
#include "fuzz.h"

#define MOST_COLUMNS 32

static void check_filter(const expr *filter, const col_array *rows) {
    const col_array *columns[MOST_COLUMNS];
    expr_bounds bounds[MOST_COLUMNS];
    uint8_t keep[MEM_SLACK * 2];
    for (size_t i = 0; i < rows->num_children; i++) columns[i] = &rows->children[i];
    expr_select(filter, columns, rows->length, keep);
    for (size_t row = 0; row < 2; row++) { /* The third has a NaN, which bounds leave out. */
        for (size_t i = 0; i < rows->num_children; i++) {
            bool null = col_is_null(columns[i], row);
            const col_array *bound = col_is_nested(columns[i]->field) ? NULL : columns[i];
            bounds[i] = (expr_bounds){bound, bound, row, !null, null};
        }
        assert_true(expr_may_match(filter, bounds) || !keep[row]);
    }
    col_array values;
    bool pinned;
    const col_field *key = &rows->field->children[col_field_find(rows->field, "l")];
    CHECK_OK(col_init(test_mem, key, &values, &test_error));
    CHECK_OK(expr_pinned_values(filter, key, &values, &pinned, &test_error));
    col_clear(&values);
}

static bool run(span input) {
    arena a = {.mem = test_mem};
    expr *filter;
    const col_array *rows = fuzz_rows();
    bool parsed = fuzz_ok(expr_parse(test_mem, fuzz_take_text(&a, &input, 0), rows->field, &filter, &test_error));
    if (parsed) check_filter(filter, rows);
    expr_free(filter);
    arena_clear(&a);
    return parsed;
}

static void seed(fuzz_seeds *out) {
    static const char *const texts[] = {
        "l = 1 AND NOT (i <> -7 OR b)",
        "l IN (1, 2, NULL, 9223372036854775807) OR s NOT IN ('oslo', 'it''s')",
        "m BETWEEN 1.5 AND 1e3 AND w >= -0.00000000001",
        "s LIKE 'o_l%25' OR s NOT LIKE '%25!%25' ESCAPE '!'",
        "f > 'NaN' OR d <= 1.7976931348623157E308 OR f == d",
        "day < DATE '2024-03-01' AND t != TIME '12:30:00.5' AND ts >= TIMESTAMP '2024-02-29 12:30:00'",
        "x = X'00ff' AND y IS NOT NULL AND `r`.\"n\" IS NULL",
        "b IS NOT TRUE OR a IS NULL OR 1 < 2 OR i < l OR ts > '2024-01-01'",
    };
    fuzz_add_texts(out, texts, COUNT_OF(texts));
}

const fuzz_target fuzz_filter = {"filter", run, seed, 5000};
