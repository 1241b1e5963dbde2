"""Exact arithmetic on decimals, in Spark's result types and rounded half up.

DuckDB computes in 38 digits and divides in doubles, while Spark computes without a limit and then rounds. Each
operation here is SQL for the rows whose steps fit 38 digits, and Python's fractions for the rest.
"""

import math
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from functools import partial

from .. import types
from ..callbacks import callback
from ..casts import by_duckdb, cast
from ..coercion import wider_decimal
from ..types import BIGINT, BOOLEAN, HUGEINT, INT, MAX_PRECISION, STRING, Type, decimal
from ..values import Value, constant, let, sql, string

DOUBLE_DIGITS = 15  # Every integer of so many digits is a double.
_BIGINT_DIGITS = 18
_STEP_DIGITS = 9  # The product of two such numbers fits a BIGINT.
_LEAST_SCALE = 6  # Spark gives up digits after the point for those before it, but keeps this many.
_MOST_DIRECT_SCALE = 20  # A product of a greater scale would overflow for everyday numbers.


@dataclass(frozen=True)
class Polynomial(Value):
    """Sums and products of short decimal columns and constants.

    Spark's type for a product needs 128 bits, though everyday values fit 64. `narrow` is the same expression in
    DuckDB's own types, which is about three times as fast, and fails for a row that does not fit.
    """

    narrow: str = ""


def _narrow(number: Value) -> str | None:
    if isinstance(number, Polynomial):
        return number.narrow
    return number.sql if number.is_cheap and number.type.precision <= _BIGINT_DIGITS else None


def _noting_narrow(result: Value, operator: str, left: Value, right: Value) -> Value:
    """A greater scale would leave so few whole digits that many rows fail, and each failure is slow."""
    one, other = _narrow(left), _narrow(right)
    if one is None or other is None or result.type.scale > _LEAST_SCALE:
        return result
    return Polynomial(result.sql, result.type, is_constant=result.is_constant, narrow=f"({one} {operator} {other})")


def is_wide(kind: Type) -> bool:
    """Whether DuckDB holds the decimal in 128 bits, and Spark in a `BigDecimal`."""
    return kind.precision > _BIGINT_DIGITS


def _whole_digits(kind: Type) -> int:
    return kind.precision - kind.scale


def _adjusted(whole_digits: int, scale: int) -> Type:
    kept = min(scale, max(MAX_PRECISION - whole_digits, _LEAST_SCALE))
    return decimal(whole_digits + scale, kept)


def is_below(number: Value, power: int) -> Value:
    """Whether a decimal's size is less than 10 ** `power`."""
    if power >= _whole_digits(number.type):
        return constant(True, BOOLEAN)
    return sql("abs({0}) < {1}", BOOLEAN, number, constant(Decimal(1).scaleb(power), number.type))


def unscaled(number: Value) -> Value:
    """A decimal's digits as an integer: a BIGINT if there are few, and otherwise a HUGEINT."""
    scale, is_short = number.type.scale, number.type.precision <= DOUBLE_DIGITS
    kind = BIGINT if is_short else HUGEINT
    if isinstance(number.known, Decimal | int):
        return constant(int(Fraction(number.known) * 10**scale), kind)
    if scale == 0:
        return by_duckdb(number, kind)

    # Dividing a HUGEINT is slow, and DuckDB's cast of a decimal to an integer would do that.
    through_double = f"CAST(CAST({{0}} AS DOUBLE) * 1e{scale} AS BIGINT)"
    through_text = "CAST(replace(CAST({0} AS VARCHAR), '.', '') AS HUGEINT)"
    if is_short or scale > DOUBLE_DIGITS:
        return sql(through_double if is_short else through_text, kind, number)
    template = f"CASE WHEN {{1}} THEN {through_double} ELSE {through_text} END"
    return let([number], lambda once: sql(template, kind, once, is_below(once, DOUBLE_DIGITS - scale)))


def from_unscaled(integer: Value, kind: Type, most_digits: int) -> Value:
    """The decimal that has these digits, or null if they are too many for its type."""
    whole = by_duckdb(integer, decimal(max(most_digits, kind.scale + 1), 0))
    unit = constant(Decimal(1).scaleb(-kind.scale), decimal(max(kind.scale, 1), kind.scale))
    return sql("TRY_CAST({0} * {1} AS {type})", kind, whole, unit)


@callback([STRING, STRING, STRING, INT], STRING)
def _in_fractions(operator: str, left_text: str, right_text: str, scale: int) -> str | None:
    left, right = Fraction(left_text), Fraction(right_text)
    if operator in "+-*":
        result = left * right if operator == "*" else left + right if operator == "+" else left - right
    elif not right:
        return None
    elif operator in ("/", "div"):
        result = left / right if operator == "/" else Fraction(math.trunc(left / right))
    else:
        result = left - right * math.trunc(left / right)
        if operator == "pmod" and result < 0 < right:
            result += right
    digits = math.floor(abs(result) * 10**scale + Fraction(1, 2))
    return f"{Decimal(f'{-digits if result < 0 else digits}e-{scale}'):f}"


def _without_limit(operator: str, left: Value, right: Value, kind: Type) -> Value:
    text = _in_fractions(string(operator), by_duckdb(left, STRING), by_duckdb(right, STRING), constant(kind.scale, INT))
    template = "CASE WHEN {0} IS NOT NULL AND {1} IS NOT NULL THEN TRY_CAST({2} AS {type}) END"
    return sql(template, kind, left, right, text)


def _attempted(operator: str, left: Value, right: Value, kind: Type, template: str) -> Value:
    """The template's value, except in the rows for which it overflows."""

    def body(*operands: Value) -> Value:
        attempt = sql(f"TRY(TRY_CAST({template} AS {{type}}))", kind, *operands)
        return sql("coalesce({0}, {1})", kind, attempt, _without_limit(operator, operands[0], operands[1], kind))

    return let([left, right], body)


def _with_all_digits(operator: str, left: Value, right: Value, kind: Type, may_overflow: bool) -> Value:
    """For a result that is not rounded. Spark gives null if it has more than 38 digits."""
    template = f"CAST({{0}} {operator} {{1}} AS {{type}})"
    if may_overflow:
        return let([left, right], partial(sql, f"TRY({template})", kind))
    return sql(template, kind, left, right)


def add(operator: str, left: Value, right: Value) -> Value:
    """Or subtract."""
    scale = max(left.type.scale, right.type.scale)
    whole_digits = max(_whole_digits(left.type), _whole_digits(right.type))
    kind = _adjusted(whole_digits + 1, scale)
    if kind.scale < scale or whole_digits + scale > MAX_PRECISION:
        return _attempted(operator, left, right, kind, f"{{0}} {operator} {{1}}")
    result = _with_all_digits(operator, left, right, kind, whole_digits + scale == MAX_PRECISION)
    return _noting_narrow(result, operator, left, right)


def multiply(left: Value, right: Value) -> Value:
    scale, precision = left.type.scale + right.type.scale, left.type.precision + right.type.precision
    kind = _adjusted(precision + 1 - scale, scale)
    if kind.scale == scale:
        # DuckDB would keep the product of two short numbers in 18 digits, and fail if it has more.
        widens = precision > _BIGINT_DIGITS and not is_wide(left.type) and not is_wide(right.type)
        factor = cast(left, decimal(_BIGINT_DIGITS + 1, left.type.scale)) if widens else left
        return _noting_narrow(_with_all_digits("*", factor, right, kind, precision > MAX_PRECISION), "*", left, right)
    if scale <= _MOST_DIRECT_SCALE:
        return _attempted("*", left, right, kind, "{0} * {1}")
    if scale >= MAX_PRECISION:
        return let([left, right], lambda one, other: _without_limit("*", one, other, kind))

    # The product of the two fractions has the most digits after the point, and is cut before the others are added.
    # All the terms have one sign, so the digit that decides the rounding stays right.
    kept = max(left.type.scale, right.type.scale, kind.scale + 1)
    fractions = f"trunc(({{0}} - trunc({{0}})) * ({{1}} - trunc({{1}})), {kept})"
    return _attempted(
        "*", left, right, kind, f"trunc({{0}}) * {{1}} + ({{0}} - trunc({{0}})) * trunc({{1}}) + {fractions}"
    )


def nonzero(divisor: Value) -> Value:
    """Null in place of zero, since that is what Spark makes of a division by zero."""
    if isinstance(divisor.known, int | Decimal) or (divisor.type == types.DOUBLE and isinstance(divisor.known, float)):
        return divisor if divisor.known else constant(None, divisor.type)
    return sql("CASE WHEN {0} != {1} THEN {0} END", divisor.type, divisor, constant(0, divisor.type))


def _long_division(dividend: Value, divisor: Value, shift: int) -> Value:
    """As `_one_division`, in steps that fit a BIGINT. DuckDB is slow to divide a HUGEINT."""
    by = "abs(CAST({1} AS BIGINT))"
    digits, rest = f"CAST(abs(CAST({{0}} AS BIGINT)) // {by} AS HUGEINT)", f"(abs(CAST({{0}} AS BIGINT)) % {by})"
    for done in range(0, shift, _STEP_DIGITS):
        power = 10 ** min(shift - done, _STEP_DIGITS)
        digits, rest = f"({digits} * {power} + {rest} * {power} // {by})", f"({rest} * {power} % {by})"
    return sql(
        f"({digits} + CAST({rest} * 2 >= {by} AS INTEGER)) * (sign({{0}}) * sign({{1}}))", HUGEINT, dividend, divisor
    )


def _one_division(dividend: Value, divisor: Value, shift: int) -> Value:
    """`dividend` * 10 ** `shift` / `divisor`, rounded half up."""
    template = "({0} * {2} + sign({0}) * (abs({1}) >> 1)) // {1}"
    return sql(template, HUGEINT, dividend, divisor, constant(10**shift, HUGEINT))


def quotient(left: Value, right: Value, kind: Type, per_group: bool = False) -> Value:
    """`left / right` in the given type. If it is computed only `per_group`, shorter SQL is worth more than faster."""
    shift = kind.scale - left.type.scale + right.type.scale
    room = MAX_PRECISION - shift
    # From the slowest to the fastest, each with how many digits its dividend and its divisor may have.
    ways = [(_one_division, room, MAX_PRECISION), (_long_division, min(room, _BIGINT_DIGITS), _STEP_DIGITS)]

    def body(one: Value, other: Value, dividend: Value, divisor: Value) -> Value:
        result = _without_limit("/", one, other, kind)
        for way, dividend_digits, divisor_digits in ways[: 0 if room <= 0 else 1 if per_group else 2]:
            faster = from_unscaled(way(dividend, divisor, shift), kind, MAX_PRECISION)
            if one.type.precision <= dividend_digits and other.type.precision <= divisor_digits:
                result = faster
            else:
                limits = constant(10**dividend_digits, HUGEINT), constant(10**divisor_digits, HUGEINT)
                template = "CASE WHEN abs({0}) < {2} AND abs({1}) < {3} THEN {4} ELSE {5} END"
                result = sql(template, kind, dividend, divisor, *limits, faster, result)
        return result

    def with_digits(one: Value, other: Value) -> Value:
        return let([one, other, unscaled(one), nonzero(unscaled(other))], body)

    return let([left, right], with_digits)


def divide(left: Value, right: Value) -> Value:
    scale = max(_LEAST_SCALE, left.type.scale + right.type.precision + 1)
    return quotient(left, right, _adjusted(_whole_digits(left.type) + right.type.scale, scale))


def _share_a_type(left: Type, right: Type) -> bool:
    return max(_whole_digits(left), _whole_digits(right)) + max(left.scale, right.scale) <= MAX_PRECISION


def whole_quotient(left: Value, right: Value) -> Value:
    """`left div right`, as a BIGINT."""
    if _share_a_type(left.type, right.type):
        dividend, divisor = (unscaled(cast(each, wider_decimal(left.type, right.type))) for each in (left, right))
        return sql("CAST({0} // {1} AS BIGINT)", BIGINT, dividend, nonzero(divisor))
    exact = let([left, right], lambda one, other: _without_limit("div", one, other, decimal(MAX_PRECISION, 0)))
    return by_duckdb(exact, BIGINT)


def remainder(left: Value, right: Value, is_positive: bool) -> Value:
    """`left % right`, or `pmod`."""
    scale = max(left.type.scale, right.type.scale)
    kind = _adjusted(min(_whole_digits(left.type), _whole_digits(right.type)), scale)
    common = wider_decimal(left.type, right.type).duckdb
    template = f"CAST({{0}} AS {common}) % CAST({{1}} AS {common})"
    if is_positive:
        template = f"CASE WHEN sign({template}) < 0 AND sign({{1}}) > 0 THEN {template} + {{1}} ELSE {template} END"
    if _share_a_type(left.type, right.type):
        return sql(f"TRY_CAST({template} AS {{type}})", kind, left, nonzero(right))
    return _attempted("pmod" if is_positive else "%", left, nonzero(right), kind, template)
