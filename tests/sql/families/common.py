"""The sorts that every family has, and the templates that are nested in the kept cases of every family.

A change here changes the cases of all families, whose answers must then be recorded again.
"""

from . import Template


def typed(name, values):
    """The values, which are parted by spaces, and a null, each cast to the type."""
    return [f"CAST({value} AS {name})" for value in [*values.split(), "NULL"]]


def literals(name, values):
    return [*values, f"CAST(NULL AS {name})"]


def suffixed(suffix, values):
    return [value + suffix for value in values.split()]


def prefixed(name, *texts):
    return literals(name, [f"{name} '{text}'" for text in texts])


def quoted(*texts):
    return literals("STRING", [f"'{text}'" for text in texts])


MOMENTS = (
    "1970-01-01 00:00:00",
    "1969-12-31 23:59:59.999999",
    "2024-02-29 12:34:56.789",
    "2024-01-31 00:00:00",
    "2023-12-31 23:59:59.5",
    "2021-01-03 15:04:05.000001",
    "2024-03-10 02:30:00",  # Los Angeles skips this hour,
    "2024-11-03 01:30:00",  # and has this one twice.
    "2024-03-09 12:00:00",
    "1999-07-04 09:05:00",
)

SORTS = {
    "null": ["NULL"],
    "boolean": literals("BOOLEAN", ["true", "false", "true", "false"]),
    "tinyint": literals("TINYINT", suffixed("Y", "0 1 -1 2 7 -15 100 127 -128")),
    "smallint": literals("SMALLINT", suffixed("S", "0 1 -1 3 25 -250 1000 32767 -32768")),
    "int": literals("INT", suffixed("", "0 1 -1 2 3 -7 10 15 25 -250 1000 123456 2147483647 -2147483648")),
    "bigint": literals(
        "BIGINT",
        suffixed("L", "0 1 -1 2 -7 45 1700000000 3000000000 9007199254740993 9223372036854775807 -9223372036854775808"),
    ),
    "small_int": literals("INT", suffixed("", "0 1 1 2 2 3 4 5 10 -1 -2 -3")),
    "float": typed("FLOAT", "0 1 -1.5 0.1 2.5 100.25 16777216 1e-5 3.4e38 'NaN' 'Infinity' '-0.0'"),
    "double": [
        *suffixed("D", "0 1 -1 0.1 0.5 1.5 2.5 -2.5 1.005 100 -123.456 1234567.891 1e7 1e-4 1e19 1e308"),
        *typed("DOUBLE", "'NaN' 'Infinity' '-Infinity' '-0.0'"),
    ],
    "decimal": [
        *suffixed("", "0.0 0.5 1.5 2.5 -2.5 1.15 0.29 1.005 -0.001 99.99 100.00 12345.6789 3BD"),
        *typed("DECIMAL(10,2)", "0 2.01 -7.55 99999999.99"),
        "CAST(1.5 AS DECIMAL(38,18))",
        "CAST(-123456.789 AS DECIMAL(20,6))",
        "12345678901234567890.123456789",
        "99999999999999999999999999999999999999BD",
    ],
    "string": quoted(
        *("", " ", "a", "b", "A", "abc", "abcabc", "Hello World", "  pad  ", "a,b,,c", "a.b", "%_", "1", "null"),
        *(r"it\'s", r"a\\b", r"a\tb\n", "é", "Straße", "日本語", "a😀b"),
    ),
    "number_text": quoted(
        *("0", "1", "-1", "+7", "01", "1.5", "-2.5", ".5", "5.", " 12 ", "1e3", "1.5d", "300", "3000000000"),
        *("", "abc", "1,000", "1_000", "0x10", "NaN", "-Infinity"),
    ),
    "time_text": quoted(
        *("2024-02-29", "2023-02-29", "2024-1-2", "2024-01", "2024", "20240102", "2024/01/02", " 2024-01-02 ", ""),
        *("2024-01-02 03:04:05", "2024-01-02T03:04:05.123456Z", "2024-01-02 03:04:05+05:30", "2024-03-10 02:30", "x"),
    ),
    "binary": literals("BINARY", ["X''", "X'00'", "X'61'", "X'616263'", "X'C3A9'", "X'3132'"]),
    "date": prefixed(
        "DATE",
        *("1970-01-01", "1969-12-31", "2024-02-29", "2023-02-28", "2024-01-31", "2021-01-03", "2024-12-30"),
        *("2024-03-10", "2024-11-03", "1900-03-01", "9999-12-31"),
    ),
    "timestamp": prefixed("TIMESTAMP", *MOMENTS),
    "timestamp_ntz": prefixed("TIMESTAMP_NTZ", *MOMENTS),
    "year_month": literals(
        "INTERVAL YEAR TO MONTH",
        ["INTERVAL '1' MONTH", "INTERVAL '-13' MONTH", "INTERVAL '2' YEAR", "INTERVAL '1-6' YEAR TO MONTH"],
    ),
    "day_time": literals(
        "INTERVAL DAY TO SECOND",
        [
            *("INTERVAL '1' DAY", "INTERVAL '-30' DAY", "INTERVAL '25' HOUR", "INTERVAL '90' MINUTE"),
            *("INTERVAL '-0.5' SECOND", "INTERVAL '0' SECOND", "INTERVAL '1 02:03:04.5' DAY TO SECOND"),
        ],
    ),
    "int_array": [
        *("array(1)", "array(1, 2, 3)", "array(3, 1, 2, 1)", "array(2, NULL, -1)", "array(NULL, 1, NULL)"),
        *typed("ARRAY<INT>", "array() array(NULL)"),
    ],
    "string_array": [
        *("array('a')", "array('b', 'a', 'B', 'a')", "array('', NULL, 'é')", "array('a, b', 'null')"),
        *typed("ARRAY<STRING>", "array()"),
    ],
    "map": [
        *("map('a', 1)", "map('b', 2, 'a', 1)", "map('a', NULL, '', 0)"),
        *typed("MAP<STRING, INT>", "map()"),
    ],
    "struct": literals(
        "STRUCT<a: INT, b: STRING>",
        [
            *("named_struct('a', 1, 'b', 'x')", "named_struct('a', 1, 'b', '')", "named_struct('a', -2, 'b', 'y')"),
            "named_struct('a', CAST(NULL AS INT), 'b', 'x')",
        ],
    ),
    "integer": ["{tinyint}", "{smallint}", "{int}", "{int}", "{bigint}"],
    "number": ["{integer}", "{integer}", "{float}", "{double}", "{decimal}", "{decimal}"],
    "datetime": ["{date}", "{timestamp}", "{timestamp_ntz}"],
    "array": ["{int_array}", "{string_array}"],
    "atom": ["{number}", "{number}", "{string}", "{datetime}", "{boolean}", "{binary}"],
    "any": ["{atom}", "{atom}", "{atom}", "{array}", "{map}", "{struct}"],
}

TEMPLATES = [
    *(
        Template(text.replace("SORT", sort), sort)
        for sort in ("int", "bigint", "double", "decimal", "string", "date", "timestamp")
        for text in ("coalesce({SORT}, {SORT})", "if({boolean}, {SORT}, {SORT})")
    ),
    Template("{small_int} + {small_int}", "int"),
    Template("length({string})", "int"),
    Template("{int} * 2L", "bigint"),
    Template("{int} / {small_int}", "double"),
    Template("{decimal} + {small_int}", "decimal"),
    Template("{decimal} * 1.5", "decimal"),
    Template("concat({string}, {string})", "string"),
    Template("CAST({int} AS STRING)", "string"),
    Template("CAST({timestamp} AS DATE)", "date"),
    Template("CAST({date} AS TIMESTAMP)", "timestamp"),
    Template("{int} < {int}", "boolean"),
    Template("{string} IS NULL", "boolean"),
    Template("array({int}, {int})", "int_array"),
    Template("array({string}, {string})", "string_array"),
]
