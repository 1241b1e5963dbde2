/* Random filters over random rows, against a model that works a row at a time in three-valued logic. */
#include <fnmatch.h>
#include <math.h>
#include <stdio.h>

#include "check.h"
#include "column/text/format.h"
#include "expr/expr.h"
#include "soak.h"

enum { ROWS = 1500, STRINGS = 5, NO = 0, UNKNOWN = 1, YES = 2 };

static col_field fields[] = {
    {.name = "i", .kind = COL_INT32},
    {.name = "l", .kind = COL_INT64},
    {.name = "f", .kind = COL_FLOAT},
    {.name = "d", .kind = COL_DOUBLE},
    {.name = "m", .kind = COL_DECIMAL, .precision = 20, .scale = 1},
    {.name = "s", .kind = COL_STRING},
};
static const col_field schema = {.kind = COL_STRUCT, .num_children = COUNT_OF(fields), .children = fields};

typedef struct {
    bool null;
    double number;
    char text[16];
} value;

static uint64_t seed = 7;
static value table[COUNT_OF(fields)][ROWS];

static unsigned pick(size_t count) { return (unsigned)(test_random(&seed) % count); }

/* Literals are finer than any column's values. `centre` moves with the row, so that runs have narrow bounds. */
static value random_value(size_t column, bool literal, unsigned centre) {
    value v = {.null = !pick(literal ? 30 : 8)};
    col_kind kind = fields[column].kind;
    if (kind == COL_STRING) {
        size_t size = (size_t)snprintf(v.text, sizeof v.text, "%s", centre % 4 ? "" : "abababab");
        for (unsigned i = 0, count = pick(4); i < count; i++) v.text[size + i] = "abc"[i ? pick(3) : centre % 3];
        return v;
    }
    v.number = (double)centre - 6 + pick(2);
    if (literal) v.number += pick(2) * pick(4) * 0.25;
    else if (kind >= COL_FLOAT) v.number += pick(2) * 0.5;
    if ((kind == COL_FLOAT || kind == COL_DOUBLE) && !pick(20)) v.number = pick(2) ? NAN : -0.0;
    snprintf(v.text, sizeof v.text, "%g", v.number);
    return v;
}

static int order(size_t column, const value *a, const value *b) {
    if (column == STRINGS) return strcmp(a->text, b->text);
    if (isnan(a->number) || isnan(b->number)) return !isnan(b->number) - !isnan(a->number);
    return (a->number > b->number) - (a->number < b->number);
}

static const char *const operators[] = {"=", "<>", "<", "<=", ">", ">="};

static uint8_t compare(size_t column, const value *a, unsigned op, const value *b) {
    if (a->null || b->null) return UNKNOWN;
    int o = order(column, a, b);
    bool outcomes[] = {o == 0, o != 0, o < 0, o <= 0, o > 0, o >= 0};
    return outcomes[op] ? YES : NO;
}

static value put_literal(buf *text, size_t column) {
    value v = random_value(column, true, pick(12));
    if (v.null) buf_put_text(text, "NULL");
    else buf_printf(text, column == STRINGS || isnan(v.number) ? "'%s'" : "%s", v.text);
    return v;
}

static void put_like(buf *text, uint8_t *truth) {
    char pattern[8] = "", glob[8] = "";
    for (unsigned i = 0, count = pick(6); i < count; i++) {
        unsigned step = pick(6);
        pattern[i] = "abc%%_"[step];
        glob[i] = "abc**?"[step];
    }
    buf_printf(text, "LIKE '%s'", pattern);
    for (size_t row = 0; row < ROWS; row++)
        truth[row] = table[STRINGS][row].null ? UNKNOWN : YES * !fnmatch(glob, table[STRINGS][row].text, 0);
}

/* Adds a literal, and folds each row's comparison with it into `truth`. */
static void put_bound(buf *text, size_t column, const char *before, unsigned op, bool any, uint8_t *truth) {
    buf_put_text(text, before);
    value v = put_literal(text, column);
    for (size_t row = 0; row < ROWS; row++) {
        uint8_t outcome = compare(column, &table[column][row], op, &v);
        truth[row] = any ? MAX(truth[row], outcome) : MIN(truth[row], outcome);
    }
}

static void put_predicate(buf *text, uint8_t *truth) {
    size_t column = pick(COUNT_OF(fields)), other = pick(4);
    unsigned shape = pick(6), op = pick(COUNT_OF(operators));
    bool negated = shape < 3 && pick(2);
    buf_printf(text, "%s %s", fields[column].name, negated ? "NOT " : "");
    memset(truth, shape == 0 ? NO : YES, ROWS);
    if (shape == 0) {
        for (unsigned i = 0, count = 1 + pick(14); i < count; i++)
            put_bound(text, column, i ? ", " : "IN (", 0, true, truth);
        buf_put_byte(text, ')');
    } else if (shape < 3 && column == STRINGS && pick(4)) {
        put_like(text, truth);
    } else if (shape < 3) {
        put_bound(text, column, "BETWEEN ", 5, false, truth);
        put_bound(text, column, " AND ", 3, false, truth);
    } else if (shape == 3 && column < 4 && pick(2)) {
        buf_printf(text, "%s %s", operators[op], fields[other].name);
        for (size_t row = 0; row < ROWS; row++) truth[row] = compare(0, &table[column][row], op, &table[other][row]);
    } else if (shape == 3) {
        buf_put_text(text, "IS NULL");
        for (size_t row = 0; row < ROWS; row++) truth[row] = YES * table[column][row].null;
    } else {
        put_bound(text, column, operators[op], op, false, truth);
    }
    for (size_t row = 0; negated && row < ROWS; row++) truth[row] = YES - truth[row];
}

static void put_filter(buf *text, unsigned depth, uint8_t *truth) {
    bool negated = !pick(3), any = pick(2);
    uint8_t part[ROWS];
    buf_put_text(text, negated ? "NOT (" : "(");
    if (depth) put_filter(text, pick(depth), truth);
    else put_predicate(text, truth);
    for (unsigned more = depth ? 1 + pick(2) : 0; more; more--) {
        buf_put_text(text, any ? " OR " : " AND ");
        put_filter(text, pick(depth), part);
        for (size_t row = 0; row < ROWS; row++)
            truth[row] = any ? MAX(truth[row], part[row]) : MIN(truth[row], part[row]);
    }
    buf_put_byte(text, ')');
    for (size_t row = 0; negated && row < ROWS; row++) truth[row] = YES - truth[row];
}

static void append(col_array *array, const value *v) {
    if (!v || v->null) CHECK_OK(col_append_nulls(array, 1, &test_error));
    else CHECK_OK(col_parse_value(array, span_of_text(v->text), &test_error));
}

/* Bounds as Parquet keeps them: without NaN, and now and then missing. */
static bool run_may_match(const expr *filter, size_t first, size_t count) {
    col_array low, high;
    expr_bounds bounds[COUNT_OF(fields)];
    CHECK_OK(col_init(test_mem, &schema, &low, &test_error));
    CHECK_OK(col_init(test_mem, &schema, &high, &test_error));
    for (size_t c = 0; c < COUNT_OF(fields); c++) {
        const value *least = NULL, *most = NULL;
        size_t nulls = 0;
        for (const value *v = &table[c][first]; v < &table[c][first + count]; v++) {
            nulls += v->null;
            if (v->null || isnan(v->number)) continue;
            if (!least || order(c, v, least) < 0) least = v;
            if (!most || order(c, v, most) > 0) most = v;
        }
        append(&low.children[c], pick(10) ? least : NULL);
        append(&high.children[c], most);
        bounds[c] = (expr_bounds){&low.children[c], pick(10) ? &high.children[c] : NULL, 0, !nulls, nulls == count};
    }
    bool possible = expr_may_match(filter, bounds);
    col_clear(&low);
    col_clear(&high);
    return possible;
}

static void random_filters_agree_with_the_model(void **state) {
    (void)state;
    col_array batch;
    const col_array *columns[COUNT_OF(fields)];
    size_t barren = 0, pruned = 0;
    CHECK_OK(col_init(test_mem, &schema, &batch, &test_error));
    for (size_t c = 0; c < COUNT_OF(fields); c++) {
        columns[c] = &batch.children[c];
        for (unsigned row = 0; row < ROWS; row++) {
            table[c][row] = random_value(c, false, row * 12 / ROWS);
            append(&batch.children[c], &table[c][row]);
        }
    }
    for (unsigned round = 0; round < soak_count(2000, 100000); round++) {
        buf text = {.mem = test_mem};
        uint8_t truth[ROWS], keep[ROWS];
        expr *filter;
        put_filter(&text, pick(4), truth);
        CHECK_OK(expr_parse(test_mem, buf_text(&text), &schema, &filter, &test_error));
        expr_select(filter, columns, ROWS, keep);
        for (size_t row = 0; row < ROWS; row++)
            if (keep[row] != (truth[row] == YES)) fail_msg("row %zu of %s", row, buf_text(&text));
        for (unsigned run = 0; run < 20; run++) {
            size_t count = 1 + pick(run + 1), first = pick(ROWS - count);
            bool matches = memchr(keep + first, 1, count), possible = run_may_match(filter, first, count);
            if (matches && !possible) fail_msg("%s pruned %zu rows from %zu", buf_text(&text), count, first);
            barren += !matches;
            pruned += !possible;
        }
        expr_free(filter);
        buf_clear(&text);
    }
    assert_true(pruned > barren / 2);
    col_clear(&batch);
}

int main(void) {
    const struct CMUnitTest tests[] = {TEST(random_filters_agree_with_the_model)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
