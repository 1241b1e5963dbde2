"""The casts and functions for which sqlglot's translation into DuckDB's SQL would not give Spark's answer."""

import re

from sqlglot import exp

from .syntax import refuse

# DuckDB settles `typeof`, and the choice among a macro's forms, before it runs a query.
MACROS = r"""
CREATE MACRO spark_without_fraction(text) AS regexp_replace(text, '^(\s*[-+]?)(\d*)\.\d*\s*$', '\10\2');
CREATE MACRO spark_whole(x) AS CASE
    WHEN typeof(x) IN ('FLOAT', 'DOUBLE') THEN TRY_CAST(trunc(TRY_CAST(x AS DOUBLE)) AS BIGINT)
    WHEN typeof(x) = 'VARCHAR' OR starts_with(typeof(x), 'DECIMAL')
        THEN TRY_CAST(spark_without_fraction(CAST(x AS VARCHAR)) AS BIGINT)
    WHEN starts_with(typeof(x), 'TIMESTAMP') THEN CAST(floor(epoch(TRY_CAST(x AS TIMESTAMPTZ))) AS BIGINT)
    ELSE TRY_CAST(x AS BIGINT) END;
CREATE MACRO spark_string(x) AS CASE typeof(x)
    WHEN 'TIMESTAMP WITH TIME ZONE' THEN CAST(TRY_CAST(x AS TIMESTAMP) AS VARCHAR)
    WHEN 'BLOB' THEN decode(TRY_CAST(x AS BLOB))
    ELSE CAST(x AS VARCHAR) END;
CREATE MACRO spark_binary(x) AS CASE typeof(x)
    WHEN 'VARCHAR' THEN encode(CAST(x AS VARCHAR))
    ELSE CAST(x AS BLOB) END;
CREATE MACRO spark_timestamp(x) AS CASE
    WHEN typeof(x) IN ('INTEGER', 'BIGINT', 'HUGEINT', 'FLOAT', 'DOUBLE') OR starts_with(typeof(x), 'DECIMAL')
        THEN to_timestamp(TRY_CAST(x AS DOUBLE))
    ELSE TRY_CAST(x AS TIMESTAMPTZ) END;
CREATE MACRO spark_at(x, position) AS list_extract(x, CASE WHEN position >= 0 THEN position + 1 END);
CREATE MACRO spark_element(x, key VARCHAR) AS x[key], (x, position BIGINT) AS spark_at(x, position);
CREATE MACRO spark_positive(x) AS CASE WHEN x > 0 THEN x END;
CREATE MACRO spark_pmod(x, y) AS CASE WHEN x % nullif(y, 0) < 0 THEN (x % y + y) % y ELSE x % nullif(y, 0) END;
CREATE MACRO spark_isnan(x) AS coalesce(isnan(x), false);
CREATE MACRO spark_weekday(x) AS isodow(CAST(x AS DATE)) - 1;
CREATE MACRO spark_seconds(x) AS CAST(microsecond(x) * 0.000001 AS DECIMAL(8, 6));
CREATE MACRO spark_timestamp_seconds(x) AS to_timestamp(x);
CREATE MACRO spark_timestamp_millis(x) AS timezone('UTC', epoch_ms(x));
CREATE MACRO spark_from_utc(x, zone) AS timezone('UTC', timezone(zone, CAST(x AS TIMESTAMPTZ)));
CREATE MACRO spark_to_utc(x, zone) AS timezone(zone, timezone('UTC', CAST(x AS TIMESTAMPTZ)));
CREATE MACRO spark_substring_index(text, mark, count) AS array_to_string(
    CASE WHEN count < 0 THEN string_split(text, mark)[count:] ELSE string_split(text, mark)[1:count] END, mark);
CREATE MACRO spark_array_contains(items, x) AS CASE
    WHEN list_contains(items, x) THEN true WHEN list_count(items) = len(items) AND x IS NOT NULL THEN false END;
CREATE MACRO spark_array_position(items, x) AS CASE
    WHEN items IS NOT NULL AND x IS NOT NULL THEN coalesce(list_position(items, x), 0) END;
CREATE MACRO spark_array_distinct(items) AS list_filter(items, lambda x, place: list_position(items, x) = place);
"""

_CASTS = {
    **dict.fromkeys([exp.DType.TINYINT, exp.DType.SMALLINT, exp.DType.INT, exp.DType.BIGINT], "whole"),
    **dict.fromkeys([exp.DType.TEXT, exp.DType.VARCHAR, exp.DType.CHAR], "string"),
    exp.DType.BINARY: "binary",
    exp.DType.TIMESTAMPTZ: "timestamp",
}
# Each with the macro that takes its place, and the parts that are its arguments.
_REPLACED: dict[type, tuple[str, ...]] = {
    exp.ArrayContains: ("array_contains", "this", "expression"),
    exp.ArrayDistinct: ("array_distinct", "this"),
    exp.ArrayPosition: ("array_position", "this", "expression"),
    exp.AtTimeZone: ("from_utc", "this", "zone"),
    exp.FromTimeZone: ("to_utc", "this", "zone"),
    exp.IsNan: ("isnan", "this"),
    exp.SubstringIndex: ("substring_index", "this", "delimiter", "count"),
}
_REPLACED_BY_NAME = ("pmod", "weekday", "timestamp_seconds", "timestamp_millis")
_UNLIKE_IN_DUCKDB = ("hash",)
_UNITS = {"MM": "MONTH", "MON": "MONTH", "YY": "YEAR", "YYYY": "YEAR"}
_PLAIN_MOMENT = "%Y-%m-%d %H:%M:%S"


def _macro(name: str, *arguments: exp.Expr) -> exp.Expr:
    return exp.Anonymous(this=f"spark_{name}", expressions=list(arguments))


def _as_date(value: exp.Expr) -> exp.Expr:
    return exp.Cast(this=value, to=exp.DataType.build("DATE"))


def _date_part(part: str, moment: exp.Expr) -> exp.Expr:
    if part.upper() in ("DOW", "DAYOFWEEK"):
        return exp.paren(exp.Anonymous(this="dayofweek", expressions=[moment]) + 1)
    if part.upper() in ("S", "SEC", "SECS", "SECOND", "SECONDS"):
        return _macro("seconds", moment)
    return exp.Anonymous(this="date_part", expressions=[exp.Literal.string(part), moment])


def _replacement(text: exp.Expr) -> exp.Expr:
    """Java names a group $1, and DuckDB \\1."""
    if not (text.is_string or isinstance(text, exp.RawString)):
        return text

    def spell(found: re.Match[str]) -> str:
        return f"\\{found[1]}" if found[1] else found[2].replace("\\", "\\\\")

    return exp.Literal.string(re.sub(r"\$(\d)|\\(.)", spell, text.name))


def _count_from_zero(function: exp.Lambda) -> None:
    position = function.expressions[1].name
    for use in list(function.this.find_all(exp.Identifier)):
        if use.name == position and not isinstance(use.parent, exp.Column | exp.Dot):
            use.replace(exp.paren(exp.Sub(this=use.copy(), expression=exp.Literal.number(1))))


def _by_name(call: exp.Anonymous) -> exp.Expr:
    name, arguments = call.name.lower(), call.expressions
    if name in _UNLIKE_IN_DUCKDB:
        raise refuse(f"Spark's function {name}")
    if name in ("date_part", "datepart") and len(arguments) == 2 and arguments[0].is_string:
        return _date_part(arguments[0].name, arguments[1])
    return _macro(name, *arguments) if name in _REPLACED_BY_NAME else call


def _mend_in_place(node: exp.Expr) -> None:
    match node:
        case exp.Cast() if node.to.this in _CASTS and not (node.this.is_string and _CASTS[node.to.this] == "timestamp"):
            node.set("this", _macro(_CASTS[node.to.this], node.this))
        case exp.Ln():
            node.set("this", _macro("positive", node.this))
        case exp.Log() if node.expression:
            node.set("expression", _macro("positive", node.expression))
        case exp.Replace() if not node.args.get("replacement"):
            node.set("replacement", exp.Literal.string(""))
        case exp.RegexpReplace() if node.args.get("replacement"):
            node.set("replacement", _replacement(node.args["replacement"]))
        case exp.Transform() | exp.ArrayFilter() if isinstance(node.expression, exp.Lambda):
            if len(node.expression.expressions) == 2:
                _count_from_zero(node.expression)


def as_in_spark(node: exp.Expr) -> exp.Expr:
    """What is to stand in the place of `node`, whose parts have been through here already."""
    if type(node) in _REPLACED:
        name, *parts = _REPLACED[type(node)]
        return _macro(name, *(node.args[part] for part in parts))
    match node:
        case exp.Anonymous():
            return _by_name(node)
        case exp.Bracket() if len(node.expressions) == 1 and not any(map(node.args.get, ("offset", "source_offset"))):
            (index,) = node.expressions
            return node if index.is_string else _macro("at" if index.is_int else "element", node.this, index)
        case exp.IntDiv():
            return _macro("whole", node.copy())
        case exp.TsOrDsAdd():
            return _as_date(node.copy())
        case exp.DateTrunc():
            unit = exp.Literal.string(_UNITS.get(node.unit.name.upper(), node.unit.name))
            return _as_date(exp.Anonymous(this="date_trunc", expressions=[unit, _as_date(node.this)]))
        case exp.Extract():
            return _date_part(node.name, node.expression)
        case exp.StrToUnix():
            plain = node.text("format").replace("strict", "") == _PLAIN_MOMENT
            moment = node.this if plain else exp.StrToTime(this=node.this, format=node.args["format"], safe=True)
            return _macro("whole", _macro("timestamp", moment))
    _mend_in_place(node)
    return node
