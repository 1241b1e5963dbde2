"""Casts among numbers and booleans. Where Spark wraps an integer that does not fit, the cast fails."""

from decimal import Decimal

from .. import types
from ..callbacks import callback
from ..casts import by_duckdb, cast_rule
from ..types import BIGINT, DOUBLE, STRING, Kind, Type
from ..values import Value, constant, let, sql
from .decimals import DOUBLE_DIGITS, from_unscaled, is_below
from .java_digits import java_digits

EXACT_POWERS = 22  # A double holds the powers of ten up to this one exactly.
_EXACT = (*types.INTEGERS, Kind.DECIMAL)


def double(number: float) -> Value:
    return constant(float(number), DOUBLE)


def holds_all(target: Type, source: Type) -> bool:
    """Whether a decimal type has room for every value of an integer or decimal type, once that is rounded."""
    own = types.decimal_for(source)
    return target.precision - target.scale >= own.precision - own.scale + (target.scale < own.scale)


cast_rule((*types.INTEGERS, Kind.BOOLEAN), (*types.INTEGERS, *types.FLOATS))(by_duckdb)
cast_rule(types.NUMBERS, [Kind.BOOLEAN])(by_duckdb)
cast_rule([Kind.FLOAT], [Kind.DOUBLE])(by_duckdb)


@cast_rule((*_EXACT, Kind.BOOLEAN), [Kind.DECIMAL])
def _exact_to_decimal(value: Value, kind: Type, _: bool) -> Value:
    always_fits = value.kind in _EXACT and holds_all(kind, value.type)
    if always_fits and isinstance(value.known, Decimal) and kind.scale >= value.type.scale:
        return constant(value.known, kind)
    return by_duckdb(value, kind, tries=not always_fits)


@cast_rule([Kind.DECIMAL], types.INTEGERS)
def _decimal_to_integer(value: Value, kind: Type, tries: bool) -> Value:
    return by_duckdb(sql("trunc({0})", types.decimal(value.type.precision, 0), value), kind, tries)


@cast_rule([Kind.DECIMAL], types.FLOATS)
def _decimal_to_float(value: Value, kind: Type, _: bool) -> Value:
    """DuckDB divides the digits by a power of ten, which gives the nearest double only while both are exact."""

    def through_text(number: Value) -> Value:
        return by_duckdb(by_duckdb(number, STRING), kind)

    def nearest(number: Value) -> Value:
        is_short = is_below(number, DOUBLE_DIGITS - number.type.scale)
        return sql("CASE WHEN {0} THEN CAST({1} AS DOUBLE) ELSE {2} END", kind, is_short, number, through_text(number))

    if kind == DOUBLE and isinstance(value.known, Decimal | int):
        return double(float(value.known))
    if kind != DOUBLE or value.type.scale > DOUBLE_DIGITS:
        return through_text(value)
    return by_duckdb(value, kind) if value.type.precision <= DOUBLE_DIGITS else let([value], nearest)


@cast_rule([Kind.DOUBLE], [Kind.FLOAT])
def _double_to_float(value: Value, kind: Type, _: bool) -> Value:
    return sql("coalesce(TRY_CAST({0} AS FLOAT), CAST({0} * CAST('inf' AS DOUBLE) AS FLOAT))", kind, value)


@cast_rule(types.FLOATS, types.INTEGERS)
def _float_to_integer(value: Value, kind: Type, tries: bool) -> Value:
    """Java stops at the limits of an INT or a BIGINT, and takes NaN for 0. A smaller type is cast from an INT."""
    wide = BIGINT if kind == BIGINT else types.INT
    least, greatest = wide.limits
    whole = sql("trunc(CAST({0} AS DOUBLE))", DOUBLE, value)
    if tries:
        # Spark compares in doubles, where the greatest BIGINT is 2 ** 63.
        template = "CASE WHEN {0} = {1} THEN {2} ELSE TRY_CAST({0} AS {type}) END"
        result = sql(template, wide, whole, double(greatest), constant(greatest, wide))
    else:
        template = (
            "CASE WHEN isnan({0}) THEN 0 WHEN {0} <= {1} THEN {2} WHEN {0} >= {3} THEN {4} ELSE CAST({0} AS {type}) END"
        )
        limits = double(least), constant(least, wide), double(greatest), constant(greatest, wide)
        result = sql(template, wide, whole, *limits)
    return result if kind == wide else by_duckdb(result, kind, tries)


def is_short(number: Value, scale: int) -> Value:
    """Whether `rounded_units` can round a double to this scale."""
    return sql("abs({0}) < {1}", types.BOOLEAN, number, double(10.0 ** (DOUBLE_DIGITS - 1 - scale)))


def rounded_units(number: Value, scale: int, ties_to_even: bool = False) -> Value:
    """How many units of 10 ** -`scale` a cheap double has, as a double. Spark rounds the digits that it would print.

    So 1.005 is a tie, though the double is a little less. A double prints as a tie of up to 15 digits just if it is the
    double nearest to that tie, and one exact division gives that double.
    """
    to_units, from_units = "*/" if scale >= 0 else "/*"
    power = double(10 ** abs(scale))
    below = sql(f"floor(abs({{0}}) {to_units} {{1}})", DOUBLE, number, power)
    tie = f"({{1}} + 0.5) {from_units} {{2}}"
    goes_up = (
        f"abs({{0}}) > {tie} OR (abs({{0}}) = {tie} AND {{1}} % 2 = 1)" if ties_to_even else f"abs({{0}}) >= {tie}"
    )
    return sql(f"sign({{0}}) * ({{1}} + CAST({goes_up} AS DOUBLE))", DOUBLE, number, below, power)


@callback([DOUBLE], STRING)
def _java_digits(number: float) -> str:
    return f"{java_digits(number):f}"


def printed_digits(number: Value) -> Value:
    """The digits that Java prints for a cheap double, with no exponent. Null unless it is finite."""
    template = (
        "CASE WHEN {0} = 0 OR (abs({0}) >= 1e-4 AND abs({0}) < 9e15) THEN CAST({0} AS VARCHAR)"
        " WHEN isfinite({0}) THEN {1} END"
    )
    return sql(template, STRING, number, _java_digits(number))


@cast_rule(types.FLOATS, [Kind.DECIMAL])
def _float_to_decimal(value: Value, kind: Type, _: bool) -> Value:
    def rounded(number: Value) -> Value:
        through_text = by_duckdb(printed_digits(number), kind, tries=True)
        if kind.scale > EXACT_POWERS:
            return through_text
        direct = from_unscaled(by_duckdb(rounded_units(number, kind.scale), BIGINT), kind, DOUBLE_DIGITS)
        return sql("CASE WHEN {0} THEN {1} ELSE {2} END", kind, is_short(number, kind.scale), direct, through_text)

    return let([value if value.type == DOUBLE else by_duckdb(value, DOUBLE)], rounded)
