"""Aggregates that count, pick or collect values, and window functions."""

from . import Template

SORTS = {
    "few": ["1", "1", "2", "3", "CAST(NULL AS INT)"],
    "sparse": ["1", "2", "3", "CAST(NULL AS INT)", "CAST(NULL AS INT)", "CAST(NULL AS INT)"],
    "ordered": ["{atom}", "{atom}", "{array}", "{struct}"],
    # Without floats: which of 0.0 and -0.0 Spark keeps depends on the order of the rows.
    "exact": ["{few}", "{decimal}", "{string}", "{datetime}", "{boolean}", "{array}", "{struct}"],
    "extreme": ["min", "max"],
    "pick": ["first", "last", "first_value", "last_value", "any_value"],
    "nulls": ["", "IGNORE NULLS", "IGNORE NULLS", "RESPECT NULLS"],
    "connective": ["bool_and", "bool_or", "every", "any", "some"],
    "ranking": ["rank()", "dense_rank()", "percent_rank()", "cume_dist()"],
    "neighbour": ["lag", "lead"],
    "offset": ["0", "1", "2", "-1", "-2", "7"],
    "positive": ["1", "2", "3", "4", "9"],
    "order": ["", "DESC", "NULLS LAST", "DESC NULLS FIRST"],
    "frame": [
        "",
        "ROWS BETWEEN 1 PRECEDING AND 1 FOLLOWING",
        "ROWS BETWEEN 2 PRECEDING AND 1 PRECEDING",
        "ROWS BETWEEN CURRENT ROW AND UNBOUNDED FOLLOWING",
        "ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING",
        "ROWS 1 PRECEDING",
        "RANGE BETWEEN 1 FOLLOWING AND 2 FOLLOWING",
    ],
    "range": [
        "",
        "RANGE BETWEEN 1 PRECEDING AND 1 FOLLOWING",
        "RANGE BETWEEN 1 FOLLOWING AND UNBOUNDED FOLLOWING",
        "RANGE BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING",
        "RANGE 2 PRECEDING",
        "RANGE CURRENT ROW",
    ],
    "sets": ["ROLLUP(a, b)", "CUBE(a, b)", "a, b WITH ROLLUP", "a, b GROUPING SETS ((b), (a, b), ())", "a, CUBE(b)"],
}


def _window(call, **options):
    return Template(f"SELECT id, {call} FROM {{rows}}", **options)


TEMPLATES = [
    Template("count({any*})"),
    Template("count({any*}, {sparse*})"),
    Template("count(DISTINCT {ordered*})", cases=10),
    Template("count(DISTINCT {few*}, {boolean|struct*})"),
    Template("count(*) FILTER (WHERE {boolean*})"),
    Template("count_if({boolean*})"),
    Template("count_if(DISTINCT {boolean*})", cases=3),
    Template("{extreme!}({ordered*})", cases=24),
    Template("{extreme!}({ordered*}) FILTER (WHERE {boolean*})"),
    Template("{extreme!}_by({any*}, nullif(id, {positive!}))", cases=16),
    Template("{extreme!}_by(id, struct({ordered*}, id))", cases=10),
    Template("{extreme!}_by({exact*:a}, {exact*:a})"),
    Template("{pick!}({any|sparse*}) {nulls!}", cases=24),
    Template("{pick!}({sparse*}, true)"),
    Template("{pick!}({sparse*}) FILTER (WHERE {boolean*})"),
    Template("{connective!}({boolean*})", cases=24),
    Template("collect_list({any*})", cases=10),
    Template("array_agg({any*}) FILTER (WHERE {boolean*})"),
    Template("sort_array(collect_list(DISTINCT {exact*}))"),
    Template("sort_array(collect_set({exact|binary*}))", cases=10),
    Template("mode(if({boolean*}, {exact|double!}, NULL))", cases=10),
    Template("mode(if(id < 3, 0, id)) FILTER (WHERE id < 3 OR {boolean*})"),
    _window("row_number() OVER (PARTITION BY {boolean*} ORDER BY {ordered*} {order!}, id)"),
    _window("{ranking!} OVER (ORDER BY {few|ordered*} {order!})", cases=20),
    _window("ntile({positive!}) OVER (ORDER BY id)"),
    _window("{neighbour!}({any*}) OVER (ORDER BY id)"),
    _window("{neighbour!}({sparse*}, {offset!}, {number!}) {nulls!} OVER (ORDER BY id)", cases=16),
    _window("{neighbour!}({string*}, {offset!}, id) {nulls!} OVER (PARTITION BY {boolean*} ORDER BY id)"),
    _window("nth_value({sparse|any*}, {positive!}) {nulls!} OVER (ORDER BY id {frame!})", cases=12),
    _window("{pick!}({sparse|any*}) {nulls!} OVER (ORDER BY id {frame!})", cases=16),
    _window("{extreme!}({ordered*}) OVER (ORDER BY id {frame!})"),
    _window("{extreme!}_by({any*}, id) OVER (ORDER BY id {frame!})"),
    _window("collect_list({any*}) OVER (ORDER BY id {frame!})"),
    _window("sort_array(collect_set({few*}) OVER (PARTITION BY {boolean|struct*}))"),
    _window("{connective!}({boolean*}) OVER (ORDER BY id {frame!})"),
    _window("count_if({boolean*}) OVER (ORDER BY id {frame!})"),
    _window("count(*) OVER (ORDER BY {few|small_int|date|decimal|double*} {order!} {range!})", cases=20),
    Template(
        "SELECT a, b, grouping(b), grouping_id(), grouping_id(a, b), count(*) "
        "FROM (SELECT {few*} a, {boolean*} b FROM {rows}) GROUP BY {sets!}",
        cases=10,
    ),
]

_ROWS = "FROM VALUES (1, 'a'), (2, NULL), (2, 'b') t(x, s)"

EXAMPLES = [
    "every(x > 0) FROM VALUES (1), (2), (NULL) t(x)",
    "variance(x) FROM VALUES (1), (3), (NULL) t(x)",
    "regr_intercept(y, x) FROM VALUES (1, 5), (3, 9), (NULL, 1) t(x, y)",
    "percentile_approx(x, array(0, 0.5, 0.6, 1)) FROM VALUES (0D), (-0.0D), (-1D), (1D), (NULL) t(x)",
    "mode(x) FROM VALUES (NULL), (-0.0D), (-0.0D), (1D) t(x)",
    *(f"{name}(NULL) {_ROWS}" for name in ("count", "max", "first", "collect_list", "collect_set", "mode", "any")),
    *(f"{call} {_ROWS}" for call in ("count()", "count(t.*)", "count(DISTINCT *)", "count_if(x)", "bool_or(x)")),
    *(f"{call} {_ROWS}" for call in ("max(map(x, s))", "collect_set(map(x, s))", "max_by(x, NULL)", "first(s, x > 1)")),
    f"approx_count_distinct(x) {_ROWS}",
    f"mode(x) {_ROWS}",
    "max_by(s, x) FROM VALUES (1, 'a'), (2, NULL), (NULL, 'c') t(x, s)",
    "size(collect_set(x)) FROM VALUES (double('NaN')), (double('NaN')), (1D) t(x)",
    "size(collect_set(x)) FROM VALUES (0D), (double('-0.0')) t(x)",
    "mode(x) FROM VALUES (0D), (0D), (double('-0.0')), (double('-0.0')), (1D), (1D), (1D) t(x)",
    "mode(x) FROM VALUES (double('NaN')), (1D), (double('NaN')) t(x)",
]

QUERIES = [
    "SELECT count(*) OVER (ORDER BY x RANGE 2 PRECEDING) FROM VALUES (0.29) t(x)",
    *(f"SELECT {call} OVER (ORDER BY x) {_ROWS}" for call in ("ntile(0)", "ntile(x)", "nth_value(x, 0)", "lag(x, x)")),
    f"SELECT lag(NULL) OVER (ORDER BY x), nth_value(NULL, 1) OVER (ORDER BY x) {_ROWS}",
    f"SELECT x, rank() OVER (ORDER BY count(*)), collect_list(max(s)) OVER (ORDER BY x) {_ROWS} GROUP BY x",
    f"SELECT x, s, grouping_id() {_ROWS} GROUP BY s, x GROUPING SETS ((x), (x, s))",
    f"SELECT x + 1, grouping(x + 1) {_ROWS} GROUP BY ROLLUP(x + 1)",
    f"SELECT x, count(*) {_ROWS} GROUP BY ROLLUP(x) HAVING grouping(x) = 0",
    f"SELECT first(x), collect_list(s), count_if(x > 1) {_ROWS} WHERE x > 5",
    f"SELECT max(1), count(1), first('a'), collect_list(1) {_ROWS}",
]
