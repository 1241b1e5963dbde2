"""Intervals as amounts: a year-month interval counts months, and a day-time interval microseconds.

DuckDB holds both in its one type, which has months, days and microseconds. That type with no other label is Spark's
calendar interval, which only `make_interval` and a cast give.
"""

from collections.abc import Callable

from ...._errors import BadInputError
from .. import types
from ..callbacks import failure_over
from ..casts import by_duckdb, cast_rule
from ..coercion import NUMERIC, coerced
from ..registry import Call, function
from ..types import BIGINT, CALENDAR_INTERVAL, DOUBLE, HUGEINT, INT, Kind, Type
from ..values import Value, constant, let, sql, string
from .decimals import unscaled
from .time_zones import DAY, HOUR, MINUTE, SECOND, micros

# How many months or microseconds each field has.
UNITS = {"year": 12, "month": 1, "day": DAY, "hour": HOUR, "minute": MINUTE, "second": SECOND}
_SECONDS = types.decimal(18, 6)
_ZERO = constant(0, INT)
_NO_SECONDS = constant(0, _SECONDS)


def is_interval(value: Value) -> bool:
    return value.kind in types.INTERVALS or value.type == CALENDAR_INTERVAL


def _months(value: Value) -> Value:
    return sql("year({0}) * 12 + month({0})", BIGINT, value)


def amount(value: Value) -> Value:
    """The months or the microseconds, as a BIGINT."""
    return _months(value) if value.kind == Kind.YEAR_MONTH else micros(value)


def of_amount(count: Value, kind: Type) -> Value:
    """Fails if the count, of any integer type, is too large."""
    if kind.kind == Kind.YEAR_MONTH:
        return sql("to_months(CAST({0} AS INTEGER))", kind, count)
    whole = count if count.type == BIGINT else sql("CAST({0} AS BIGINT)", BIGINT, count)
    return sql("to_days(CAST({0} // {1} AS INTEGER)) + to_microseconds({0} % {1})", kind, whole, DAY)


def parts(value: Value) -> tuple[Value, Value, Value]:
    """The months, days and microseconds that any interval adds to a timestamp, in that order. `value` must be cheap."""
    zero = constant(0, BIGINT)
    if value.kind == Kind.YEAR_MONTH:
        return _months(value), zero, zero
    if value.kind == Kind.DAY_TIME:
        return zero, sql("{0} // {1}", BIGINT, micros(value), DAY), sql("{0} % {1}", BIGINT, micros(value), DAY)
    time = sql("hour({0}) * {1} + minute({0}) * {2} + microsecond({0})", BIGINT, value, HOUR, MINUTE)
    return _months(value), sql("day({0})", BIGINT, value), time


def of_parts(months: Value, days: Value, time: Value) -> Value:
    template = "to_months(CAST({0} AS INTEGER)) + to_days(CAST({1} AS INTEGER)) + to_microseconds(CAST({2} AS BIGINT))"
    return sql(template, CALENDAR_INTERVAL, months, days, time)


def _digits(number: Value) -> Value:
    """Of an integer or a decimal, without the point."""
    return by_duckdb(unscaled(number) if number.kind == Kind.DECIMAL else number, HUGEINT)


def scaled_decimal(number: Value, digits: int) -> Value:
    """A decimal times a power of ten, cut to a BIGINT."""
    shift = digits - number.type.scale
    return sql(f"CAST({{0}} {'*' if shift >= 0 else '//'} {{1}} AS BIGINT)", BIGINT, _digits(number), 10 ** abs(shift))


def _rounded_quotient(dividend: Value, divisor: Value | int) -> Value:
    """Halves go away from zero."""
    template = "{0} // {1} + CASE WHEN abs({0} % {1}) * 2 >= abs({1}) THEN sign({0}) * sign({1}) ELSE 0 END"
    return sql(template, HUGEINT, dividend, divisor)


def _times(count: Value, factor: Value) -> Value:
    if factor.kind in types.FLOATS:
        return sql("CAST(round(CAST({0} AS DOUBLE) * CAST({1} AS DOUBLE)) AS BIGINT)", BIGINT, count, factor)
    if factor.kind in types.INTEGERS:
        return sql("{0} * {1}", BIGINT, count, factor)
    return _rounded_quotient(sql("{0} * {1}", HUGEINT, count, _digits(factor)), 10**factor.type.scale)


def _widest(value: Value) -> Type:
    return types.YEAR_MONTH if value.kind == Kind.YEAR_MONTH else types.DAY_TIME


def _scaled_calendar(value: Value, operator: str, number: Value) -> Value:
    """A fraction of a month is dropped, and a fraction of a day becomes a time."""

    def scaled(whole: Value, by: Value) -> Value:
        months, days, time = (sql(f"{{0}} {operator} {{1}}", DOUBLE, part, by) for part in parts(whole))
        rest = sql("floor({0} + {1} * ({2} - trunc({2})) + 0.5)", DOUBLE, time, DAY, days)
        return of_parts(sql("trunc({0})", DOUBLE, months), sql("trunc({0})", DOUBLE, days), rest)

    factor = coerced(number, DOUBLE, f"the number in {operator}")
    return let([value, sql("nullif({0}, 0)", DOUBLE, factor) if operator == "/" else factor], scaled)


def multiplied(value: Value, factor: Value) -> Value:
    if value.type == CALENDAR_INTERVAL:
        return _scaled_calendar(value, "*", factor)
    return of_amount(_times(amount(value), coerced(factor, NUMERIC, "the factor of an interval")), _widest(value))


def divided(value: Value, divisor: Value, tries: bool = False) -> Value:
    """Dividing by zero is an error, unless `tries`."""
    if value.type == CALENDAR_INTERVAL:
        return _scaled_calendar(value, "/", divisor)

    def quotient(count: Value, by: Value) -> Value:
        if by.kind in types.FLOATS:
            exact = sql("CAST(round(CAST({0} AS DOUBLE) / CAST({1} AS DOUBLE)) AS HUGEINT)", HUGEINT, count, by)
        else:
            dividend = sql("CAST({0} AS HUGEINT) * {1}", HUGEINT, count, 10**by.type.scale)
            exact = _rounded_quotient(dividend, _digits(by))
        message = string("an interval is divided by zero")
        by_zero = constant(None, HUGEINT) if tries else failure_over([value, divisor], message, HUGEINT)
        template = "CASE WHEN {0} != 0 THEN {2} WHEN {0} = 0 AND {1} IS NOT NULL THEN {3} END"
        return sql(template, HUGEINT, by, count, exact, by_zero)

    number = coerced(divisor, NUMERIC, "the divisor of an interval")
    return of_amount(let([amount(value), number], quotient), _widest(value))


def negated(value: Value) -> Value:
    return sql("-{0}", value.type, value)


def absolute(value: Value) -> Value:
    return of_amount(sql("abs({0})", BIGINT, amount(value)), value.type)


def tried(operands: list[Value], compute: Callable[..., Value]) -> Value:
    """Null where `compute` fails. A failure of an operand is still one."""

    def attempt(*ready: Value) -> Value:
        result = compute(*ready)
        return sql("TRY({0})", result.type, result)

    return let(operands, attempt)


def _change_fields(value: Value, kind: Type, _: bool) -> Value:
    """What is finer than the new last field is dropped."""
    if UNITS[kind.names[1]] <= UNITS[value.type.names[1]]:
        return value.typed(kind)
    return of_amount(sql("{0} // {1} * {1}", BIGINT, amount(value), UNITS[kind.names[1]]), kind)


cast_rule([Kind.YEAR_MONTH], [Kind.YEAR_MONTH])(_change_fields)
cast_rule([Kind.DAY_TIME], [Kind.DAY_TIME])(_change_fields)


@cast_rule((*types.INTEGERS, Kind.DECIMAL), types.INTERVALS)
def _from_number(value: Value, kind: Type, tries: bool) -> Value:
    """The number counts the last field."""

    def convert(number: Value) -> Value:
        return of_amount(_times(constant(UNITS[kind.names[1]], BIGINT), number), kind)

    return tried([value], convert) if tries else convert(value)


@cast_rule(types.INTERVALS, (*types.INTEGERS, Kind.DECIMAL))
def _to_number(value: Value, kind: Type, tries: bool) -> Value:
    """Here Spark fails if the number does not fit, also for a decimal."""
    last = value.type.names[1]
    if last == "second" and kind.kind == Kind.DECIMAL:
        number = sql("CAST({0} AS DECIMAL(19,0)) * 0.000001", types.decimal(26, 6), amount(value))
    else:
        number = sql("{0} // {1}", BIGINT, amount(value), UNITS[last])
    return sql("TRY_CAST({0} AS {type})" if tries else "CAST({0} AS {type})", kind, number)


def _clock_micros(hours: Value, minutes: Value, seconds: Value) -> Value:
    template = "CAST({0} AS BIGINT) * {1} + CAST({2} AS BIGINT) * {3} + {4}"
    return sql(template, BIGINT, hours, HOUR, minutes, MINUTE, seconds_as_micros(seconds))


def seconds_as_micros(seconds: Value) -> Value:
    """Of a decimal with six digits after the point."""
    return sql("CAST(CAST({0} AS DECIMAL(28,6)) * 1000000 AS BIGINT)", BIGINT, seconds)


@function("make_ym_interval", INT)
def _make_year_month(_: Call, years: Value = _ZERO, months: Value = _ZERO) -> Value:
    return of_amount(sql("CAST({0} AS BIGINT) * 12 + {1}", BIGINT, years, months), types.YEAR_MONTH)


@function("make_dt_interval", INT, INT, INT, _SECONDS)
def _make_day_time(
    _: Call, days: Value = _ZERO, hours: Value = _ZERO, minutes: Value = _ZERO, seconds: Value = _NO_SECONDS
) -> Value:
    count = sql("CAST({0} AS BIGINT) * {1} + {2}", BIGINT, days, DAY, _clock_micros(hours, minutes, seconds))
    return of_amount(count, types.DAY_TIME)


@function("make_interval", *[INT] * 6, _SECONDS)
def _make_calendar(_: Call, *given: Value) -> Value:
    """Null if it is too long."""

    def make(years: Value, months: Value, weeks: Value, days: Value, *clock: Value) -> Value:
        all_months, all_days = sql("{0} * 12 + {1}", INT, years, months), sql("{0} * 7 + {1}", INT, weeks, days)
        return of_parts(all_months, all_days, _clock_micros(*clock))

    defaults = [*[_ZERO] * 6, _NO_SECONDS]
    if len(given) > len(defaults):
        raise BadInputError(f"make_interval takes 0 to 7 arguments, not {len(given)}")
    return tried([*given, *defaults[len(given) :]], make)
