"""Arithmetic, comparisons, conditionals, mathematical functions, casts of numbers and numeric aggregates."""

from . import Template
from .common import quoted, suffixed, typed

SORTS = {
    "double": [
        *suffixed("D", "2.675 -0.045 0.285 1e-7 0.00012 2e23 4.9e-324 0.30000000000000004 123456789012345.67 1250"),
        *suffixed("D", "2147483647.5 9223372036854775807 5.9604644775390625e-8 0.49999999999999994 -127.9"),
    ],
    "float": typed("FLOAT", "123456789 459097.625 1.15 0.001 1e7"),
    "decimal": [
        *typed("DECIMAL(15,2)", "9999999999999.99 -0.05 1234.5"),
        *typed("DECIMAL(18,8)", "1234.5 -0.00000005 0"),
        *typed("DECIMAL(38,18)", "12345.678901234567890123 -0.333333333333333333 1e19"),
        *typed("DECIMAL(38,10)", "-2.5 1e27"),
        *typed("DECIMAL(38,38)", "0.5 -1e-38"),
        *suffixed("", "125BD -0.95 0.125 2147483647.5 9223372036854775808"),
    ],
    "number_text": quoted(
        *(".", "-", "-.5", "-0", "1.005", "123456e-3", "1E+2", "1e", "1e400", "1e-400", "1e38", "1f", "- 1", r"\t7\n"),
        *("inf", "+Infinity", "nan", "-nan", "-NaN", "127.9", "-129", "9223372036854775808", "١٢", "1.2.3", "true"),
    ),
    "boolean_text": quoted("t", "TRUE", " yes ", "y", "1", "f", "False", "no", "n", "0", "on", "2", "", "1.0"),
    "operand": ["{number}", "{number}", "{number}", "{number_text}"],
    "exact": ["{integer}", "{decimal}"],
    "real": ["{double}", "{double}", "{small_int}", "{operand}"],
    "interval": ["{year_month}", "{day_time}"],
    "scale": suffixed("", "0 0 1 1 2 2 3 6 10 15 17 25 40 -1 -1 -2 -3 -10 -20"),
    "integer_type": ["TINYINT", "SMALLINT", "INT", "BIGINT"],
    "decimal_type": [f"DECIMAL({size})" for size in ("10", "10,2", "5,2", "2,2", "18,8", "38,18", "38,0", "38,30")],
    "number_type": ["{integer_type}", "{integer_type}", "FLOAT", "DOUBLE", "{decimal_type}", "{decimal_type}"],
    "comparison": ["=", "==", "!=", "<>", "<", "<=", ">", ">=", "<=>"],
    "bound": suffixed("", "0.0 0.1 -0.1 0.7 1.5 -1.5 2.0"),
    "divisor": suffixed("D", "1300 1e5 1e6 1e11 1e14"),
    "base": suffixed("", "2 8 10 10 16 16 36 -10 -16 1 37"),
    "digits": quoted("0", "101", "ff", "-1", "-FF", " 17 ", "zz", "12x4", "", "-", "9223372036854775808", "f" * 17),
    "distance": suffixed("", "0 1 2 7 31 32 33 63 64 -1"),
    "pattern": ["''", "'#,##0.00'", "'#.##'", "'000.0#'", "'$#,###'", "'0.0%'", "'#,##,###.00'", "'.00'", "'#'"],
    "picture": [
        *("'999'", "'000'", "'9,999'", "'0G000D00'", "'99.99'", "'99.'", "'.99'", "'S999.9'", "'999.9S'", "'MI999'"),
        *("'99.MI'", "'$99.99'", "'S$9,999.00'", "'999PR'", "'9,099.9PR'"),
    ],
    "pictured": quoted(
        *("1", "454", "012", "1,234", "1,234.50", "12.5", ".5", "12.", "-12", "+12.5", "12-", "12.5+", "<12>", "<12"),
        *("$12.50", "-$1,234.5", " 1 2", "", "1234", "x", ",12"),
    ),
    "fraction": suffixed("", "0 0.1 0.25 0.3 0.5 0.6 0.9 1"),
    "fractions": ["{fraction}", "{fraction}", "array(0.5)", "array(0.9, 0.1, 1)"],
    "weight": suffixed("", "0 1 1 2 5 1000000 NULL"),
    # The last digits of a sum of doubles depend on its order, and would be all of it if large terms cancelled.
    "sample": [*suffixed("D", "1 2 2 3.5 7 10 20.25 100"), "CAST(NULL AS DOUBLE)"],
    "price": typed("DECIMAL(7,2)", "0.01 0.02 1.15 2.5 -7.55 99999.99"),
    # Scattered values of each row's `id`, of many sizes.
    "doubles": [
        "hash(id) / 1000",
        "hash(id) % 100000 / 1000",
        "hash(id) / 7 * double(concat('1e', hash(id, 1) % 25))",
        "double(concat(hash(id) % 1000, '5e', hash(id, 1) % 25))",
        "float(hash(id) / shiftleft(1, int(id % 30)))",
    ],
    "decimals": [
        f"CAST(concat(hash(id, {scale}) % 1000, repeat(abs(hash(id)), int(id % 4)), 'e-', id % 31)"
        f" AS DECIMAL({size},{scale}))"
        for size, scale in ((5, 2), (10, 0), (15, 2), (18, 8), (25, 4), (38, 6), (38, 18), (38, 25))
    ],
    "rate": typed("DECIMAL(38,18)", "1 -0.333333333333333333 12345.678901234567890123"),
    "total": typed("DECIMAL(15,2)", "0.01 1234.5 -7.55 9999999999999.99"),
    "summand": ["{integer}", "{price}", "{rate}", "{total}", "{sample}"],
}

_ARITHMETIC = [
    *(Template(f"{{operand}} {operator} {{operand}}", cases=15) for operator in "+-*/%"),
    *(Template(f"{{decimal}} {operator} {{exact}}", "decimal", cases=15) for operator in "+-*/%"),
    *(Template(f"try_{name}({{operand}}, {{operand}})") for name in ("add", "subtract", "multiply", "divide")),
    Template("{exact} div {exact}", "bigint", cases=12),
    Template("mod({operand}, {operand})"),
    Template("pmod({operand}, {operand})", cases=15),
    Template("- {operand}"),
    *(Template(f"{name}({{operand|interval}})") for name in ("negative", "positive", "abs", "sign")),
    *(Template(f"{name}({{number}}, {{number}}, {{number}})") for name in ("greatest", "least")),
    *(Template(f"greatest({{{sort}}}, {{{sort}}})", cases=2) for sort in ("string", "datetime", "int_array", "struct")),
    *(Template(f"least({{{sort}}}, {{{sort}}})", cases=2) for sort in ("boolean", "binary", "string_array")),
]

_ROUNDING = [
    *(Template(f"{name}({{operand}})") for name in ("round", "bround", "ceil", "ceiling", "floor", "rint")),
    *(Template(f"{name}({{operand}}, {{scale!}})", cases=12) for name in ("round", "bround", "ceil", "floor")),
    *(
        Template(f"{name}({{{sort}}}, {{scale!}})", sort)
        for name in ("round", "bround")
        for sort in ("double", "decimal")
    ),
]

_CASTS = [
    Template("CAST({number|boolean} AS {number_type!})", cases=25),
    Template("CAST({number_text} AS {number_type!})", cases=30),
    Template("TRY_CAST({number|boolean|number_text} AS {number_type!})", cases=25),
    Template("CAST({double|float} AS {decimal_type!})", "decimal", cases=10),
    Template("CAST({decimal} AS DOUBLE)", "double"),
    Template("CAST({double|float|decimal} AS STRING)", "string", cases=20),
    Template("TRY_CAST({number} AS STRING)", "string", cases=3),
    Template("CAST({number|boolean_text} AS BOOLEAN)", "boolean", cases=10),
]

_TRANSCENDENTAL = "acos asin atan atanh cbrt cos cosh cot csc expm1 log1p sec sin sinh tan tanh"
_MATHEMATICS = [
    *(Template(f"{name}({{real}})", ulps=3, cases=3) for name in _TRANSCENDENTAL.split()),
    *(Template(f"{name}({{real}}, {{real}})", ulps=3, cases=4) for name in ("atan2", "hypot", "pow", "power")),
    *(Template(f"{name}({{real}})", "double", cases=3) for name in ("sqrt", "degrees", "radians", "signum")),
    *(
        Template(f"{name}({{real}})", "double", cases=3)
        for name in ("exp", "ln", "log", "log10", "log2", "acosh", "asinh")
    ),
    Template("log({real}, {real})", "double", cases=3),
    Template("factorial({small_int|operand})", "bigint", cases=3),
    Template("isnan({operand})", "boolean", cases=3),
    Template("nanvl({operand}, {operand})"),
    Template("width_bucket({real}, {real}, {real}, {small_int})", "bigint"),
    Template("width_bucket({day_time}, {day_time}, {day_time}, {small_int})", "bigint", cases=2),
]

_BITS = [
    *(Template(f"{{integer}} {operator} {{integer}}", cases=3) for operator in "&|^"),
    *(Template(f"{name}({{integer}}, {{distance}})") for name in ("shiftleft", "shiftright", "shiftrightunsigned")),
    *(Template(f"{name}({{integer}}, {{small_int}})", cases=3) for name in ("bit_get", "getbit")),
    Template("~ {integer}", cases=3),
    Template("bit_count({integer|boolean})", "int", cases=4),
    Template("bin({operand})", "string", cases=4),
    Template("hex({number|string|binary})", "string"),
    Template("unhex({digits|string})", "binary"),
    Template("conv({digits|integer}, {base}, {base})", "string", cases=12),
    *(Template(f"{name}({{atom|array|struct|interval}}, {{atom}})", cases=12) for name in ("hash", "xxhash64")),
]

_FORMATS = [
    Template("format_number({number}, {small_int})", "string", cases=12),
    Template("format_number({number}, {pattern})", "string", cases=12),
    Template("to_char({price|small_int|number}, {picture!})", "string", cases=15),
    Template("try_to_number({pictured}, {picture!})", cases=15),
]

_CHOICES = [
    Template("{operand} {comparison!} {operand}", "boolean", cases=30),
    Template("{integer|float} {comparison!} {decimal}", "boolean"),
    Template("{bound!:a} {comparison!} CAST({bound!:a} AS {integer_type|number_type!})", "boolean"),
    Template("CAST({bound!:a} AS FLOAT) {comparison!} {bound!:a}", "boolean"),
    Template("{boolean} {comparison!} {boolean|boolean_text}", "boolean", cases=4),
    Template("{operand} BETWEEN {operand} AND {operand}", "boolean"),
    Template("{operand} IN ({operand}, {operand})", "boolean", cases=10),
    Template("{number:a} NOT IN ({number}, {number:a})", "boolean", cases=4),
    Template("equal_null({operand}, {operand})", "boolean", cases=3),
    Template("{boolean} AND {boolean} OR NOT {boolean}", "boolean"),
    Template("isnull({any}) = isnotnull({any})", "boolean", cases=3),
    Template("CASE WHEN {boolean} THEN {operand} WHEN {boolean} THEN {operand} END"),
    Template("CASE {operand} WHEN {operand} THEN {number} ELSE {number} END"),
    Template("if({boolean}, {operand}, {operand})", cases=4),
    Template("coalesce({operand}, {operand}, {operand})"),
    Template("nvl2({any}, {operand}, {operand})", cases=3),
    *(Template(f"{name}({{operand}}, {{operand}})", cases=4) for name in ("nvl", "ifnull", "nullif")),
]

_SPREADS = "std stddev stddev_pop stddev_samp variance var_pop var_samp"
_OF_PAIRS = "corr covar_pop covar_samp regr_intercept regr_r2 regr_slope regr_sxx regr_sxy regr_syy"
_AGGREGATES = [
    *(Template(f"{name}({{summand|interval*}})", cases=5) for name in ("sum", "try_sum", "avg", "mean", "try_avg")),
    *(Template(f"{name}(DISTINCT {{price|int*}})", cases=2) for name in ("sum", "avg")),
    Template("sum({price|total*} * (1 - {price*}) * (1 + {price|int*}))"),
    *(Template(f"{name}({{integer*}})", cases=2) for name in ("bit_and", "bit_or", "bit_xor")),
    *(Template(f"{name}({{sample*}})", ulps=8, cases=2) for name in _SPREADS.split()),
    *(Template(f"round({name}({{sample*}}), 9)", cases=3) for name in ("skewness", "kurtosis")),
    *(Template(f"round({name}({{sample*}}, {{sample*}}), 9)", cases=3) for name in _OF_PAIRS.split()),
    *(Template(f"regr_{name}({{price|sample*}}, {{price|int*}})", cases=2) for name in ("count", "avgx", "avgy")),
    Template("median({summand|double|interval*})"),
    Template("percentile({summand|double|interval*}, {fractions!})"),
    Template("percentile({summand*}, {fractions!}, {weight*})", cases=4),
    *(
        Template(f"percentile_{name}({{fraction!}}) WITHIN GROUP (ORDER BY {{summand*}} {order})", cases=3)
        for name in ("cont", "disc")
        for order in ("ASC", "DESC")
    ),
    *(
        Template(f"{name}({{summand|float|datetime*}}, {{fractions!}})", cases=4)
        for name in ("percentile_approx", "approx_percentile")
    ),
    *(
        Template(f"SELECT id, {call} OVER ({window}) FROM {{rows}}", cases=2)
        for call, window in (
            ("sum({summand*})", "ORDER BY id"),
            ("avg({summand*})", "ORDER BY id ROWS 1 PRECEDING"),
            ("percentile({summand*}, 0.3)", "ORDER BY id"),
            ("median({summand*})", "PARTITION BY id % 2"),
            ("regr_avgx({sample*}, {price*})", "ORDER BY id"),
        )
    ),
]

# Each compares a checksum of many results, to cross the limits between the fast and the exact ways of computing them.
_SWEEPS = [
    Template(f"SELECT count(x), sum(hash(x)) FROM (SELECT CAST({expression} AS STRING) x FROM range(300))", cases=2)
    for expression in (
        *(f"try_{name}({{decimals!}}, {{decimals!}})" for name in ("add", "multiply", "divide")),
        *(f"{name}({{decimals!}}, {{decimals!}})" for name in ("mod", "pmod")),
        *(f"{name}({{doubles|decimals!}}, {{scale!}})" for name in ("round", "bround", "floor")),
        "CAST({doubles|decimals!} AS {decimal_type!})",
        "format_number({doubles|decimals!}, {small_int|pattern!})",
        "double({decimals!})",
        *(f"{name}({{doubles!}})" for name in ("ln", "log10", "log2", "asinh")),
        "exp(hash(id) % 1000000 / {divisor!})",
        "ln(1 + hash(id) % 1000000 / {divisor!})",
        "{doubles!}",
    )
]

TEMPLATES = [*_SWEEPS, *_ARITHMETIC, *_ROUNDING, *_CASTS, *_MATHEMATICS, *_BITS, *_FORMATS, *_CHOICES, *_AGGREGATES]

_VALUES = ("true", "7Y", "7S", "7", "7L", "1.5F", "1.5D", "1.5", "'1'")
_TYPES = ("BOOLEAN", "TINYINT", "SMALLINT", "INT", "BIGINT", "FLOAT", "DOUBLE", "DECIMAL(5,2)", "STRING")

EXAMPLES = [
    "CAST(x AS DECIMAL(20, 2)) FROM VALUES (-128L) t(x)",
    "CAST(x AS INT) FROM VALUES (-128L) t(x)",
    "CAST(x AS SMALLINT) FROM VALUES (-128L) t(x)",
    "CAST(x AS TINYINT) FROM VALUES (-128L) t(x)",
    "CAST(x AS SMALLINT) FROM VALUES (-128) t(x)",
    "CAST(x AS BIGINT) FROM VALUES (-128S) t(x)",
    "CAST(x AS DECIMAL(7, 2)) FROM VALUES (-128S) t(x)",
    "CAST(x AS TINYINT) FROM VALUES (-128S) t(x)",
    "CAST(x AS BIGINT) FROM VALUES (-128Y) t(x)",
    "CAST(x AS DECIMAL(5, 2)) FROM VALUES (-128Y) t(x)",
    "CAST(x AS SMALLINT) FROM VALUES (-128Y) t(x)",
    "try_to_number('', 'S$9,999.00')",
    *(f"CAST({value} AS {name})" for value in _VALUES for name in _TYPES),
    *(
        f"{name}('1')"
        for name in [
            "boolean",
            "tinyint",
            "smallint",
            "int",
            "bigint",
            "float",
            "double",
            "decimal",
            "string",
            "binary",
        ]
    ),
    "date('2024-01-02')",
    "timestamp('2024-01-02')",
    "CAST(CAST(1.15 AS DECIMAL(5,2)) / 2 AS DECIMAL(5,2))",
    "round(1.005D, 2)",
    "round(1.5, NULL)",
    "e() + pi()",
    "exp(1)",
    "log10(1000)",
    "rand() < 1 AND random() >= 0 AND abs(randn()) < 100",
    "rand(1)",
    "assert_true(true) IS NULL",
    "if(true, 1, raise_error('no'))",
    "typeof(1 + 1L)",
    "! true",
    "true = 1",
    "2147483647 + 1",
    "try_add(2147483647 + 0, 1)",
    "1.5D div 2",
    "'1' & 1",
    "true + 1",
    "greatest(1, '2')",
    "format_number('1', 2)",
    "to_number('$1,234.50', '$9,999.99')",
    "to_number('x', '9')",
    "try_to_number('12', '.99')",
    "99999999999999999999999999999999999999BD * 1.5",
    "to_varchar(12.5, '999.99')",
    "to_char(1, '9,')",
    "xxhash64(repeat('abcdefghi', 11))",
    "hash(map(1, 2))",
    "round(skewness(x), 6) FROM VALUES (1700000001), (1700000002), (1700000009) t(x)",
    "corr(x, x) FROM VALUES (double('nan')) t(x)",
    "median(DISTINCT x) FROM VALUES (1L), (1L), (3L) t(x)",
    "NULL / 1.5",
    "1.5 / NULL",
    "NULL div NULL",
    "+ '1'",
    "1 + + x FROM VALUES (2) t(x)",
    "nanvl(double('nan') + 1, (SELECT 2D)) / (SELECT 1.5)",
    "var_pop(x) FROM VALUES (double('inf')) t(x)",
    "stddev(x) FROM VALUES (1), (double('nan')) t(x)",
    "percentile(x, 0.3) FROM VALUES (0.1D), (0.1D) t(x)",
    "percentile(x, 1.5) FROM VALUES (1) t(x)",
    "try_sum(x) FROM VALUES (9223372036854775807), (1) t(x)",
    "sum(x * (1 - x)) FROM VALUES (1.5), (NULL), (9999999999999.99) t(x)",
    "x > 0.00000000000000000000000000000000000001 FROM VALUES (5L) t(x)",
    "sum(x) FROM VALUES ('1.5'), ('x') t(x)",
]

QUERIES = [
    "SELECT percentile_disc(0.07) WITHIN GROUP (ORDER BY id), percentile_approx(id, array(0.07, 0.55)) FROM range(100)",
    "SELECT percentile_approx(id, 0.5) FROM range(4999)",
    "SELECT percentile_approx(id, 0.5) FROM range(20000)",
    "SELECT avg(CAST(IF(id < 7, 1.01, 1) AS DECIMAL(5,2))),"
    " avg(CAST(IF(id < 7, 1.01, 1) AS DECIMAL(15,2))) FROM range(32)",
]
