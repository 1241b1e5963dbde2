"""Arrays, maps and structs: their functions, casts and order, and the generators that make rows of them."""

import re
from functools import partial

from . import Ordered
from . import Template as AnyTemplate
from .common import literals, typed

Template = partial(AnyTemplate, cases=4)

SORTS = {
    "item": ["1", "2", "3", "-1", "CAST(NULL AS INT)", "2L", "1Y"],
    "key": ["'a'", "'b'", "''", "'A'", "CAST(NULL AS STRING)"],
    "index": ["0", "1", "1", "2", "3", "5", "-1", "-1", "-2", "-4", "CAST(NULL AS INT)", "2Y"],
    "double_array": [
        *("array(1.5D, -2D, 1.5D)", "array(double('NaN'), 1D, NULL, double('NaN'))", "array(0D, double('Infinity'))"),
        *typed("ARRAY<DOUBLE>", "array()"),
    ],
    "zeros": ["array(0D, double('-0.0'), NULL)", "array(double('-0.0'))", "array(0D, double('NaN'))"],
    "arrays": [
        *("array(array(1, 2), array(1, NULL), array(1))", "array(array(2), NULL, array(), array(NULL), array(2))"),
        *("array(array(1, NULL), array(1, NULL))", "array(array(3), array(1, 2))"),
        *typed("ARRAY<ARRAY<INT>>", "array()"),
    ],
    "struct": [
        "named_struct('a', 1, 'b', CAST(NULL AS STRING))",
        "CAST(struct(NULL, NULL) AS STRUCT<a: INT, b: STRING>)",
    ],
    "structs": literals(
        "ARRAY<STRUCT<a: INT, b: STRING>>",
        [
            "array(named_struct('a', 2, 'b', 'x'), named_struct('a', 1, 'b', 'y'))",
            "array(named_struct('a', 1, 'b', 'x'), named_struct('a', 1, 'b', NULL), named_struct('a', 1, 'b', 'x'))",
            "array(named_struct('a', 1, 'b', 'x'), NULL, named_struct('a', NULL, 'b', 'z'))",
        ],
    ),
    "other_array": [
        *("array(1.5, -0.25, NULL, 1.5)", "array(true, NULL, false)", "array(X'62', X'', X'62')", "array(2.5F, 1F)"),
        *("array(DATE '2024-02-29', DATE '1969-12-31')", "array(TIMESTAMP '2024-01-02 03:04:05.5', NULL)"),
        *("array()", "array(NULL)"),
    ],
    "list": [
        "{int_array}",
        "{int_array}",
        "{string_array}",
        "{double_array}",
        "{arrays}",
        "{structs}",
        "{other_array}",
    ],
    "int_map": [*("map(1, 'a', 2, NULL)", "map(3, 'c', -1, '')"), *typed("MAP<INT, STRING>", "map()")],
    "nested_map": ["map(array(1, NULL), struct(1, 'x'), array(), NULL)", "map(1.5, map('a', array(1)))", "map()"],
    "any_map": ["{map}", "{map}", "{int_map}", "{nested_map}"],
    "compares": ["=", "<", "<=", ">", "!=", "<=>"],
    "set_operation": ["array_union", "array_intersect", "array_except", "arrays_overlap"],
    "cast": ["CAST", "CAST", "TRY_CAST"],
    "element_type": ["STRING", "BIGINT", "DOUBLE", "TINYINT", "DECIMAL(3,1)", "BOOLEAN"],
    "explode": ["explode", "explode_outer", "posexplode", "posexplode_outer"],
    "order": ["", "DESC", "NULLS LAST", "DESC NULLS FIRST"],
}

_BUILDING = [
    Template("array({number}, {number}, {number})"),
    Template("array({any}, NULL)"),
    Template("array({string}, {number|datetime})"),
    Template("array({int_array}, {int_array})", "arrays"),
    Template("array({struct}, {struct})", "structs"),
    Template("map('a', {int}, 'b', {small_int})", "map"),
    Template("map({atom}, {any})"),
    Template("map({item}, {number}, {number}, {number})"),
    Template("struct({any} AS x, 1)"),
    Template("named_struct('a', {int}, 'b', {string})", "struct"),
    Template("map_from_arrays(array(1, 2, 3), slice(concat({list:a}, {list:a}, {list:a}), 1, 3))"),
    Template("map_from_arrays({list:a}, {list:a})"),
    Template("map_from_entries({structs})"),
    Template("map_from_entries(map_entries({any_map}))"),
    Template("map_concat({map}, {map})", "map"),
    Template("map_concat({map}, {int_map})"),
    Template("array_repeat({any}, {small_int})"),
    Template("sequence({small_int}, {small_int})", "int_array"),
    Template("sequence({small_int}, {item}, {small_int})", cases=12),
    Template("sequence({tinyint}, {tinyint})", cases=3),
]

_PARTS = [
    Template("({list})[{index}]", cases=10),
    Template("({int_array})[{integer}]", "int"),
    Template("get({list}, {index})"),
    Template("element_at({list}, {index})", cases=10),
    Template("try_element_at({list}, {index})"),
    Template("({map})[{key}]", "int"),
    Template("({int_map})[{number|number_text}]"),
    Template("element_at({map}, {key})", "int"),
    Template("try_element_at({int_map}, {item})", "string"),
    Template("({map}).a", "int", cases=3),
    Template("({struct}).A", "int", cases=3),
    Template("({struct})['b']", "string", cases=3),
    Template("({structs}).b", "string_array"),
    Template("size({list|any_map})", "int"),
    Template("cardinality({list|any_map})", "int", cases=3),
    Template("array_size({list})", "int"),
    Template("map_keys({any_map})"),
    Template("map_values({any_map})"),
    Template("map_entries({any_map})"),
    Template("map_contains_key({map}, {key})", "boolean"),
    Template("map_contains_key({int_map}, {number})", "boolean"),
]

_ARRAYS = [
    Template("array_contains({int_array|double_array}, {item|number})", "boolean", cases=10),
    Template("array_contains({arrays}, {int_array})", "boolean"),
    Template("array_contains({structs}, {struct})", "boolean"),
    Template("array_position({int_array|double_array|zeros}, {item|double})", "bigint", cases=10),
    Template("array_position({list:a}, ({list:a})[1])", "bigint"),
    Template("array_remove({int_array}, {item})"),
    Template("array_remove({list:a}, ({list:a})[0])"),
    Template("array_compact({list})"),
    Template("array_append({int_array}, {item|double})"),
    Template("array_prepend({string_array}, {string})", "string_array"),
    Template("array_insert({int_array}, {index}, {item})", cases=16),
    Template("array_insert({structs}, {index}, {struct})", "structs"),
    Template("slice({list}, {index}, {index})", cases=16),
    Template("flatten({arrays})", "int_array"),
    Template("concat({int_array}, {array|double_array})"),
    Template("reverse({list})"),
    Template("transform(arrays_zip({list}, array(1, 2)), pair -> CAST(pair AS STRING))"),
    Template("array_join({array|double_array|other_array}, {string})", "string"),
    Template("array_join({string_array}, {string}, {string})", "string"),
    Template("array_distinct({list|zeros})", cases=12),
    Template("{set_operation!}({int_array}, {int_array|double_array})", cases=20),
    Template("{set_operation!}({string_array}, {string_array})"),
    Template("{set_operation!}({zeros}, {zeros|double_array})", cases=10),
    Template("{set_operation!}({arrays}, {arrays})"),
    Template("{set_operation!}({structs}, {structs})"),
    Template("sort_array({list})", cases=10),
    Template("sort_array({list}, false)", cases=10),
    Template("array_sort({list})", cases=10),
    Template("array_min({list})", cases=10),
    Template("array_max({list})", cases=10),
    Template("sort_array(shuffle({list}))", cases=3),
]

_LAMBDAS = [
    Template("transform({int_array}, x -> x + {small_int})", "int_array"),
    Template("transform({list}, (x, i) -> struct(x, i))"),
    Template("transform({arrays}, x -> transform(x, y -> y + size(x)))", "arrays"),
    Template("transform({list}, x -> {any})"),
    Template("filter({int_array}, x -> x > {item})", "int_array"),
    Template("filter({list}, (x, i) -> i != {index})"),
    Template("exists({int_array}, x -> x > {item})", "boolean", cases=10),
    Template("forall({int_array}, x -> x > {item})", "boolean", cases=10),
    Template("aggregate({int_array}, {small_int}, (total, x) -> total + x)", "int"),
    Template("aggregate({list}, '', (text, x) -> concat(text, CAST(x AS STRING)), text -> coalesce(text, '?'))"),
    Template("reduce({double_array|int_array}, 0, (total, x) -> total + CAST(x > 1.2 AS INT), total -> total / 2)"),
    Template("aggregate({list}, {any}, (so_far, x) -> so_far)"),
    Template("aggregate({list:a}, slice({list:a}, 1, 0), (so_far, x) -> array_prepend(so_far, x))"),
    Template("zip_with({list}, {list}, (x, y) -> struct(x, y))"),
    Template("array_sort({int_array}, (x, y) -> coalesce(y, 9) - coalesce(x, 9))", "int_array"),
    Template("array_sort({list}, (x, y) -> CASE WHEN x < y THEN 1 WHEN x > y THEN -1 ELSE 0 END)", cases=10),
    Template("array_sort({structs}, (x, y) -> if(x.a < y.a, -1, 1))", "structs"),
    Template("array_sort({string_array}, (x, y) -> length(x) - length(y))", "string_array"),
    Template("transform_keys({map}, (k, v) -> concat(k, {key}))", "map"),
    Template("transform_keys({any_map}, (k, v) -> struct(k))"),
    Template("transform_values({any_map}, (k, v) -> struct(v, k))"),
    Template("map_filter({map}, (k, v) -> v > {item} OR k = {key})", "map"),
    Template("map_zip_with({map}, {map|int_map}, (k, x, y) -> struct(k, x, y))", cases=10),
]

_CASTS_AND_ORDER = [
    Template("{cast!}({list|any_map|struct} AS STRING)", "string", cases=20),
    Template("{cast!}({array|double_array} AS ARRAY<{element_type!}>)", cases=10),
    Template("{cast!}({arrays} AS ARRAY<ARRAY<{element_type!}>>)"),
    Template("{cast!}({int_map} AS MAP<{element_type!}, {element_type!}>)", cases=10),
    Template("{cast!}({struct} AS STRUCT<b: {element_type!}, a: {element_type!}>)", cases=10),
    Template("{int_array} {compares!} {int_array}", "boolean", cases=12),
    Template("{double_array|zeros} {compares!} {double_array|zeros}", "boolean"),
    Template("{arrays} {compares!} {arrays}", "boolean"),
    Template("{struct} {compares!} {struct}", "boolean", cases=12),
    Template("{structs} {compares!} {structs}", "boolean"),
    Template("{struct} IN ({struct}, {struct})", "boolean"),
    Template("greatest({int_array}, {int_array})", "int_array"),
    Template("least({struct}, {struct})", "struct"),
    Template("SELECT id FROM {rows} ORDER BY {int_array|struct|arrays|structs*} {order!}, id", ordered=True),
    Template("SELECT id FROM {rows} WHERE {struct*} {compares!} {struct!}"),
    Template("SELECT id FROM {rows} WHERE {int_array*} {compares!} {int_array*}"),
]

_GENERATORS = [
    Template("SELECT id, {explode!}({list|any_map*}) FROM {rows}", cases=12),
    Template("SELECT id, e.* FROM {rows} LATERAL VIEW {explode!}({list|any_map*}) e"),
    Template("SELECT id, e.* FROM {rows} LATERAL VIEW OUTER {explode!}({list|any_map*}) e", cases=3),
    Template("SELECT id, inline({structs*}) FROM {rows}", cases=3),
    Template("SELECT id, inline_outer({structs*}) FROM {rows}", cases=3),
    Template("SELECT stack(2, id, {any*}, NULL) FROM {rows}", cases=3),
]


def _over_rows(template):
    """DuckDB keeps the items of a whole column in one vector, so a fault may show only when there are several rows."""
    columns = re.sub(r"\{([\w|]+)(:\w+)?\}", r"{\1*\2}", template.text)
    return Template(f"SELECT id, {columns} FROM {{rows}}", cases=0)


TEMPLATES = _BUILDING + _PARTS + _ARRAYS + _LAMBDAS + _CASTS_AND_ORDER + _GENERATORS
TEMPLATES += map(_over_rows, _PARTS + _ARRAYS + _LAMBDAS)

EXAMPLES = [
    "get(array(1, 2), 1)",
    "array_join(array(NULL, NULL), '-')",
    *("array()", "map()", "map_concat()", "struct(NULL)", "size(NULL)", "array_size(NULL)", "map_keys(NULL)"),
    *("map(1)", "map(NULL, 1)", "map(1, 1, 1, 2)", "map(map(1, 1), 1)", "map_concat(map(1, 1), map(1, 2))"),
    *("named_struct('a')", "named_struct(1, 1)", "named_struct('a', 1, 'A', 2)", "named_struct('a' || 'b', 1)"),
    "named_struct('it\\'s \"{0}\"', 1)",
    *("struct(map('k', 1)['k'])", "arrays_zip(array(1), array('a', 'b'))", "arrays_zip(array(1), NULL)"),
    "arrays_zip(a, s.b) FROM VALUES (array(1), named_struct('b', array(2))) t(a, s)",
    *("element_at(array(1), 0)", "try_element_at(array(1), 0)", "element_at(array(1), 1L)", "array(1)['0']"),
    *("array(1)[4294967296]", "array(1)[NULL]", "element_at(map(1, 2), '1')", "element_at(array(1), -2147483648)"),
    *("array_contains(array(1), NULL)", "array_contains(array(1), '1')", "array_position(array(1.5), 1)"),
    *("array_append(array(1.5), 10.25)", "array_append(array(1), NULL)", "array_union(array(1), array('1'))"),
    *("array_contains(CAST(array() AS ARRAY<DOUBLE>), CAST(NULL AS INT))", "filter(NULL, x -> true)"),
    *("CAST(CAST(NULL AS MAP<STRING, INT>) AS MAP<INT, INT>)", "map_filter(NULL, (k, v) -> true)"),
    *("array_repeat(1, 2L)", "array_join(array(1), 1)", "array_join(array(array(1)), ',')", "flatten(array(1))"),
    *("slice(array(1, 2), 2, 2147483647)", "sort_array(array(1), NULL)", "sort_array(array(map(1, 2)))"),
    *("sequence(1, 1, 0)", "sequence(1, 2, 0)", "sequence(1.5, 3)", "sequence(0L, 9223372036854775807L)"),
    "sequence(9223372036854775805L, 9223372036854775807L)",
    "sequence(DATE '2024-01-31', DATE '2024-04-30', INTERVAL 1 MONTH)",
    "sequence(DATE '2024-03-01', DATE '2024-02-27')",
    "sequence(DATE '2024-03-01', TIMESTAMP '2024-03-01 12:00:00', INTERVAL 6 HOURS)",
    "array_distinct(transform(sequence(1, 1200), x -> nullif(x * x % 17, 4)))",
    "array_distinct(transform(sequence(1, 1200), x -> array(nullif(x % 3, 1), x % 2)))",
    "array_intersect(transform(sequence(1, 1200), x -> x * 7 % 31), sequence(25, 1200))",
    "array_sort(sequence(1, 70), (x, y) -> x % 3 - y % 3)",
    "array_sort(transform(sequence(1, 70), x -> x % 5), (x, y) -> if(x > y, -1, 1))",
    *("array_sort(array(1, 2), (x, y) -> 1L)", "array_sort(array(1, 2), (x, y) -> int(NULL))"),
    *("transform(array(1), (x, y, z) -> x)", "filter(array(1), x -> x)", "aggregate(array(1L), 0, (a, x) -> a + x)"),
    "aggregate(array(1, 2), named_struct('n', 0, 'sum', 0), (a, x) -> struct(a.n + 1, a.sum + x), a -> a.sum / a.n)",
    "transform(array(1, 2), x -> transform(array(10), x -> x + 1))",
    *("CAST(map('1', 1) AS MAP<INT, INT>)", "CAST(struct(1) AS STRUCT<a: INT, b: INT>)", "CAST(array(1) AS INT)"),
    *("CAST(array(NULL) AS ARRAY<DATE>)", "map(1, 2) = map(1, 2)", "(1, NULL) = (1, NULL)", "(1, NULL) < (1, 0)"),
]

QUERIES = [
    "SELECT * FROM explode(array(1, NULL))",
    "SELECT posexplode(map('a', 1)) AS (p, k, v)",
    "SELECT pos, key, value FROM (SELECT posexplode(map('a', 1)))",
    "SELECT col0, col1 FROM stack(3, 1, 'a', NULL, 'b')",
    "SELECT stack(2, 1, 'a')",
    "SELECT stack(0, 1)",
    "SELECT explode(NULL)",
    "SELECT explode(collect_list(x)) FROM VALUES (1), (2) t(x)",
    "SELECT slice((SELECT array(1, 2, 3)), (SELECT -2), 1), array_distinct((SELECT array(1, 1)))",
    "SELECT array_insert((SELECT array(1)), (SELECT 1), 1 + 1), reduce((SELECT array(1)), 1 + 1, (a, x) -> x, a -> a)",
    "SELECT array_contains(array(k, NULL), max(x)) FROM VALUES (1, 1), (2, 3) t(k, x) GROUP BY k",
    "SELECT array_distinct(a), count(*) FROM VALUES (array(1, 1)), (array(1)) t(a) GROUP BY array_distinct(a)",
    "SELECT a, count(*) FROM VALUES (array(1, NULL)), (array(1, NULL)), (NULL), (array()) t(a) GROUP BY a",
    "SELECT a FROM VALUES (array(1, NULL)), (array(2)) t(a) JOIN VALUES (array(1, NULL)) u(a) USING (a)",
    "SELECT m FROM VALUES (map(1, 2)) t(m) ORDER BY m",
    Ordered("SELECT DISTINCT a FROM VALUES (array(1, 2)), (array(1, NULL)), (array(1, 2)) t(a) ORDER BY a"),
]
