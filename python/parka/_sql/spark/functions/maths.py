"""Mathematical functions of doubles, and random numbers.

DuckDB calls the C library and Spark calls Java's, so a power or a sine may differ in its last digit.
"""

import math
from functools import partial

from ...._errors import BadInputError
from .. import types
from ..casts import cast
from ..coercion import ANY, unified
from ..registry import Call, Role, function, template
from ..types import BIGINT, BOOLEAN, DOUBLE, INT, Kind
from ..values import Value, let, sql
from .intervals import amount
from .number_casts import double

_INFINITY = double(math.inf).sql
_AS_IN_DUCKDB = "acos asin atan cbrt cos cosh sin sinh sqrt tan tanh"
_DOUBLE_OR_INTERVAL = (DOUBLE, *types.INTERVALS)


def _log1p(number: str) -> str:
    """DuckDB has no log1p. The quotient makes up for the digits that adding 1 loses."""
    plus_one = f"(1 + {number})"
    return (
        f"CASE WHEN {plus_one} = 1 THEN {number} WHEN abs({number}) >= 1 THEN ln({plus_one})"
        f" ELSE ln({plus_one}) * ({number} / ({plus_one} - 1)) END"
    )


_OF_ONE_DOUBLE = {
    **{name: f"{name}({{0}})" for name in _AS_IN_DUCKDB.split()},
    "atanh": f"({_log1p('{0}')} - {_log1p('(- {0})')}) / 2",
    "cot": "1 / tan({0})",
    "csc": "1 / sin({0})",
    "sec": "1 / cos({0})",
    "degrees": f"{{0}} * {double(180 / math.pi).sql}",
    "radians": f"{{0}} * {double(math.pi / 180).sql}",
    # Near 0, the quotient makes up for the digits that subtracting 1 loses.
    "expm1": "CASE WHEN exp({0}) = 1 THEN {0} WHEN abs({0}) >= 1 THEN exp({0}) - 1"
    " ELSE (exp({0}) - 1) * {0} / ln(exp({0})) END",
    "log1p": f"CASE WHEN {{0}} > -1 THEN {_log1p('{0}')} END",
    "rint": "round_even({0}, 0)",
}
for _name, _text in _OF_ONE_DOUBLE.items():
    template(_name, [DOUBLE], DOUBLE, _text)

template("e", [], DOUBLE, double(math.e).sql)
template("pi", [], DOUBLE, "pi()")
template("atan2", [DOUBLE, DOUBLE], DOUBLE, "atan2({0} + 0.0, {1} + 0.0)")
template("factorial", [INT], BIGINT, "CASE WHEN {0} BETWEEN 0 AND 20 THEN CAST(factorial({0}) AS BIGINT) END")


@function("pow power", DOUBLE)
def _power(_: Call, base: Value, exponent: Value) -> Value:
    """C raises 1 to an infinite or NaN power as 1, and Java as NaN."""
    if isinstance(exponent.known, int | float) and math.isfinite(exponent.known):
        return sql("pow({0}, {1})", DOUBLE, base, exponent)
    text = "CASE WHEN abs({0}) = 1 AND NOT isfinite({1}) THEN {2} ELSE pow({0}, {1}) END"
    return sql(text, DOUBLE, base, exponent, double(math.nan))


@function("hypot", DOUBLE)
def _hypotenuse(_: Call, one: Value, other: Value) -> Value:
    """Very large and very small numbers are scaled by a power of two, so that their squares stay in range."""
    size = "greatest(abs({0}), abs({1}))"
    factor = f"CASE WHEN {size} > 1e150 THEN pow(2, -600) WHEN {size} < 1e-150 THEN pow(2, 600) ELSE 1 END"
    length = f"sqrt(pow({{0}} * {factor}, 2) + pow({{1}} * {factor}, 2)) / {factor}"
    text = f"CASE WHEN {{0}} + {{1}} IS NOT NULL AND (isinf({{0}}) OR isinf({{1}})) THEN {_INFINITY} ELSE {length} END"
    return sql(text, DOUBLE, one, other)


def _as_double(value: Value) -> Value:
    return cast(amount(value), DOUBLE) if value.kind in types.INTERVALS else value


@function("sign signum", _DOUBLE_OR_INTERVAL)
def _sign(_: Call, value: Value) -> Value:
    return sql("CASE WHEN {0} = 0 OR isnan({0}) THEN {0} ELSE sign({0}) END", DOUBLE, _as_double(value))


template("isnan", [(DOUBLE, types.FLOAT)], BOOLEAN, "coalesce(isnan({0}), false)")


@function("nanvl", (DOUBLE, types.FLOAT, types.VOID))
def _nanvl(call: Call, value: Value, otherwise: Value) -> Value:
    choices = unified([cast(value, DOUBLE) if value.kind == Kind.VOID else value, otherwise], call.name)
    return let(choices, partial(sql, "CASE WHEN isnan({0}) THEN {1} ELSE {0} END", choices[0].type))


@function("width_bucket", *[_DOUBLE_OR_INTERVAL] * 3, BIGINT)
def _width_bucket(_: Call, value: Value, start: Value, end: Value, buckets: Value) -> Value:
    if not value.kind == start.kind == end.kind:
        raise BadInputError("the value and the bounds of width_bucket must be numbers, or intervals of one kind")
    text = (
        f"CASE WHEN {{3}} > 0 AND {{3}} < {BIGINT.limits[1]}"
        " AND NOT isnan({0}) AND isfinite({1}) AND isfinite({2}) AND {1} != {2} THEN"
        " CASE WHEN {0} < {1} AND {1} < {2} OR {0} > {1} AND {1} > {2} THEN 0"
        " WHEN {0} >= {2} AND {1} < {2} OR {0} <= {2} AND {1} > {2} THEN {3} + 1"
        " ELSE CAST(trunc({3} * abs({0} - {1}) / abs({2} - {1})) AS BIGINT) + 1 END END"
    )
    return sql(text, BIGINT, *map(_as_double, (value, start, end)), buckets)


@function("rand random randn", ANY, role=Role.VOLATILE)
def _random(call: Call, seed: Value | None = None) -> Value:
    if seed is not None:
        raise call.refuse("with a seed, whose numbers depend on how Spark divides the rows,")
    # The Box-Muller transform makes a normal number of two uniform ones.
    return Value(
        "(sqrt(-2 * ln(1 - random())) * cos(2 * pi() * random()))" if call.name == "randn" else "random()", DOUBLE
    )
