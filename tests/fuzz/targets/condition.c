/* The conditions of CHECK constraints, on a column of each kind. NOT must turn every outcome around. */
#include "expr/check/check.h"
#include "fuzz.h"

#define MOST_ROWS 8

static void check_negation(arena *a, const char *text, const col_array *rows, const uint8_t *outcomes) {
    static const uint8_t opposites[] = {CHECK_FALSE, CHECK_UNKNOWN, CHECK_TRUE, CHECK_OVERFLOW};
    const check_condition *negation;
    uint8_t negated[MOST_ROWS];
    const char *wrapped = arena_printf(a, "NOT (%s\n)", text);
    if (!wrapped || check_parse(a, wrapped, rows->field, &negation, NULL)) return; /* It may be one level too deep. */

    CHECK_OK(check_evaluate(negation, test_mem, rows, negated, &test_error));
    for (size_t row = 0; row < rows->length; row++) assert_int_equal(negated[row], opposites[outcomes[row]]);
}

static bool run(span input) {
    arena a = {.mem = test_mem};
    const col_array *rows = fuzz_rows();
    const char *text = fuzz_take_text(&a, &input, 0);
    const check_condition *condition;
    uint8_t outcomes[MOST_ROWS];

    bool parsed = fuzz_ok(check_parse(&a, text, rows->field, &condition, &test_error));
    if (parsed) {
        CHECK_OK(check_evaluate(condition, test_mem, rows, outcomes, &test_error));
        check_negation(&a, text, rows, outcomes);
    }
    arena_clear(&a);
    return parsed;
}

static void seed(fuzz_seeds *out) {
    static const char *const texts[] = {
        "l + 1 > i * -2.5 AND NOT (m %25 3 <> w / 7 OR b) -- why",
        "l IN (1, 2.5, NULL, i) OR s NOT IN ('oslo', 'it''s') /* or */",
        "w * w * l * l * l BETWEEN -m AND 1e3 AND round(m, 1) <=> floor(f) + ceil(d)",
        "s LIKE 'o_l%25' OR upper(s) NOT ILIKE '%25!%25' ESCAPE '!'",
        "CASE WHEN isnan(f) THEN abs(d) WHEN b THEN m ELSE nullif(i, 0) END IS DISTINCT FROM greatest(l, f, '7')",
        "day + i < DATE '2024-03-01' AND t != TIME '12:30:00.5' AND ts - INTERVAL 2 DAYS >= '2024-02-29 12:30:00'",
        "x = X'00ff' AND length(y) < 3 AND `r`.\"n\" IS NULL AND size(a) = cardinality(p)",
        "substr(trim(s) || lower(s), -3, l) = coalesce(s, '') OR year(ts) = datediff(day, ts) OR contains(s, 'b')",
    };
    fuzz_add_texts(out, texts, COUNT_OF(texts));
}

const fuzz_target fuzz_condition = {"condition", run, seed, 5000};
