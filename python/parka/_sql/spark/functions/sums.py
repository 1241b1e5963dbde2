"""Sums and averages, and the aggregates of bits."""

from .. import types
from ..casts import by_duckdb, cast
from ..coercion import ANY, NUMERIC, coerced
from ..registry import Call, Role, function
from ..types import BIGINT, DOUBLE, HUGEINT, MAX_PRECISION, Kind, decimal
from ..values import Value, sql
from . import decimals, intervals
from .bits import integer
from .number_casts import double

_SUM_DIGITS = 10  # Spark gives a sum of decimals this many more digits.
_AVERAGE_DIGITS = 4  # And an average this many more after the point.


def _summand(call: Call, value: Value) -> Value:
    if value.kind == Kind.TIMESTAMP:
        return cast(value, DOUBLE)
    return coerced(value, (*NUMERIC, *types.INTERVALS), f"the argument of {call.name}")


def _decimal_total(call: Call, value: Value) -> Value:
    kind = decimal(MAX_PRECISION, value.type.scale)
    if call.distinct or not (isinstance(value, decimals.Polynomial) and decimals.is_wide(value.type)):
        return call.aggregate("sum", kind, value)

    # The rows that fit 64 bits are summed apart from the others, which are usually none.
    fitting = Value(f"TRY({value.narrow})", value.type)
    others = sql("CASE WHEN {0} IS NULL THEN {1} END", value.type, fitting, value)
    totals = (call.aggregate("sum", kind, part) for part in (fitting, others))
    return sql("coalesce({0} + {1}, {0}, {1})", kind, *totals)


def _interval_total(call: Call, value: Value) -> Value:
    total = call.aggregate("sum", HUGEINT, intervals.amount(value))
    if call.name.startswith("try_"):
        return intervals.tried([total], lambda count: intervals.of_amount(count, value.type))
    return intervals.of_amount(total, value.type)


@function("sum try_sum", ANY, role=Role.AGGREGATE)
def _sum(call: Call, value: Value) -> Value:
    value = _summand(call, value)
    if value.kind in types.INTERVALS:
        return _interval_total(call, value)
    if value.kind in types.INTEGERS:
        return by_duckdb(call.aggregate("sum", HUGEINT, value), BIGINT, tries=call.name == "try_sum")
    if value.kind == Kind.DECIMAL:
        return cast(_decimal_total(call, value), decimal(value.type.precision + _SUM_DIGITS, value.type.scale))
    return call.aggregate("sum", DOUBLE, cast(value, DOUBLE))


def _decimal_average(call: Call, value: Value, count: Value) -> Value:
    total = _decimal_total(call, value)
    kind = decimal(value.type.precision + _AVERAGE_DIGITS, value.type.scale + _AVERAGE_DIGITS)
    if kind.precision > decimals.DOUBLE_DIGITS:
        return decimals.quotient(total, cast(count, types.decimal_for(BIGINT)), kind, per_group=True)

    # Spark averages short decimals in doubles, and so rounds some ties down.
    digits = by_duckdb(decimals.unscaled(total), DOUBLE)
    return cast(sql("{0} / {1} / {2}", DOUBLE, digits, count, double(10**value.type.scale)), kind)


@function("avg mean try_avg", ANY, role=Role.AGGREGATE)
def average(call: Call, value: Value) -> Value:
    value = _summand(call, value)
    count = call.aggregate("count", BIGINT, value)
    if value.kind in types.INTERVALS:
        return intervals.divided(_interval_total(call, value), count, tries=True)
    if value.kind == Kind.DECIMAL:
        return _decimal_average(call, value, count)
    if call.distinct and value.type == BIGINT:  # Two of them may be the same double.
        return sql("{0} / {1}", DOUBLE, call.aggregate("sum", HUGEINT, value), count)
    return call.aggregate("avg", DOUBLE, cast(value, DOUBLE))


@function("bit_and bit_or bit_xor", ANY, role=Role.AGGREGATE)
def _bitwise(call: Call, value: Value) -> Value:
    number = integer(value, call.name)
    return call.aggregate(call.name, number.type, number)
