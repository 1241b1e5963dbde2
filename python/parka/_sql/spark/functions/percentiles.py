"""Percentiles and the median."""

import math
from bisect import bisect_left
from collections.abc import Callable
from dataclasses import replace
from itertools import accumulate

from ...._errors import BadInputError
from .. import types
from ..callbacks import callback
from ..casts import cast
from ..coercion import ANY, INTEGRAL, NUMERIC, coerced
from ..registry import Call, Role, apply, function
from ..types import BIGINT, BOOLEAN, DOUBLE, Kind, array
from ..values import Value, failure, let, slots, sql
from .decimals import DOUBLE_DIGITS
from .intervals import amount, of_amount
from .number_casts import double

_MEASURES = (*NUMERIC, *types.INTERVALS)
_DEFAULT_ACCURACY = 10_000
_NUDGE = 1e-13  # More than rounding moves a fraction, and less than one row of any group does.

# Gives the percentile at one fraction.
_Finder = Callable[[float], Value]


def _at_fractions(call: Call, fractions: Value, measured: Value, find: _Finder) -> Value:
    """One percentile, or an array of them. The array is null for a group with no values."""
    is_array = fractions.kind == Kind.ARRAY
    given = coerced(fractions, array(DOUBLE) if is_array else DOUBLE, f"the percentage of {call.name}")
    known = call.constant(given, "a percentage")
    numbers = known if is_array and known is not None else [known]
    if not all(number is not None and 0 <= number <= 1 for number in numbers):
        raise BadInputError(f"the percentage of {call.name} must be from 0 to 1")
    if not is_array:
        return find(known)

    results = [find(number) for number in numbers or [0]]
    has_values = (
        sql("{0} > 0", BOOLEAN, call.aggregate("count", BIGINT, measured)) if numbers else Value("false", BOOLEAN)
    )
    return sql(
        f"CASE WHEN {{0}} THEN [{slots(len(results), first=1)}] END", array(results[0].type), has_values, *results
    )


def _of_doubles(call: Call, fractions: Value, value: Value, finder: Callable[[Value], _Finder]) -> Value:
    """Spark computes in doubles, and cuts the result to a whole amount if the values are intervals."""
    if value.kind not in types.INTERVALS:
        number = cast(value, DOUBLE)
        if call.distinct and value.kind in (Kind.BIGINT, Kind.DECIMAL):
            # Two longer numbers may be the same double.
            too_long = failure(f"{call.name} with DISTINCT is supported for numbers of up to 15 digits", DOUBLE)
            limit = double(10.0 ** (DOUBLE_DIGITS - value.type.scale))
            number = sql("CASE WHEN abs({0}) >= {1} THEN {2} ELSE {0} END", DOUBLE, number, limit, too_long)
        return _at_fractions(call, fractions, value, finder(number))
    find = finder(cast(amount(value), DOUBLE))
    kind = types.YEAR_MONTH if value.kind == Kind.YEAR_MONTH else types.DAY_TIME
    return _at_fractions(call, fractions, value, lambda fraction: of_amount(cast(find(fraction), BIGINT), kind))


def _interpolated(call: Call, number: Value) -> _Finder:
    """DuckDB's own arithmetic gives other last digits, even between two equal values, except halfway."""

    def find(fraction: float) -> Value:
        if fraction in (0, 0.5, 1):
            return call.aggregate("quantile_cont", DOUBLE, number, double(fraction))

        def between(numbers: Value) -> Value:
            position = sql("(len({0}) - 1) * {1}", DOUBLE, numbers, double(fraction))
            ends = (
                sql(f"{{0}}[CAST({end}({{1}}) AS BIGINT) + 1]", DOUBLE, numbers, position) for end in ("floor", "ceil")
            )
            template = "CASE WHEN {1} = {2} THEN {1} ELSE (ceil({0}) - {0}) * {1} + ({0} - floor({0})) * {2} END"
            return sql(template, DOUBLE, position, *ends)

        numbers = call.aggregate("list", array(DOUBLE), number, only=apply("isnotnull", call, number))
        return let([sql("list_sort({0})", numbers.type, numbers)], between)

    return find


def _discrete(call: Call, value: Value) -> _Finder:
    """The value of rank ceil(count * fraction). DuckDB rounds that product differently, so we pick from both sides."""

    def find(fraction: float) -> Value:
        sides = double(max(fraction - _NUDGE, 0)), double(min(fraction + _NUDGE, 1))
        both = call.aggregate("quantile_disc", array(value.type), value, sql("[{0}, {1}]", array(DOUBLE), *sides))
        count = call.aggregate("count", BIGINT, value)
        template = "{0}[CASE WHEN ceil({1} * {2}) = ceil({1} * {3}) THEN 1 ELSE 2 END]"
        return let([both, count], lambda *once: sql(template, value.type, *once, double(fraction), sides[0]))

    return find


@callback([array(DOUBLE), array(BIGINT), DOUBLE], DOUBLE)
def _weighted_percentile(numbers: list[float], weights: list[int], fraction: float) -> float | None:
    if min(weights) < 0:
        raise BadInputError("a frequency of percentile is negative")
    pairs = sorted(zip(numbers, weights, strict=True), key=lambda pair: (math.isnan(pair[0]), pair[0]))
    ranks = list(accumulate(weight for _, weight in pairs))
    if not ranks[-1]:
        return None
    position = (ranks[-1] - 1) * fraction
    below, above = math.floor(position), math.ceil(position)
    low, high = (pairs[bisect_left(ranks, end + 1)][0] for end in (below, above))
    return low if low == high else (above - position) * low + (position - below) * high


@function("percentile", _MEASURES, ANY, INTEGRAL, role=Role.AGGREGATE)
def _percentile(call: Call, value: Value, fractions: Value, frequency: Value | None = None) -> Value:
    if frequency is None or frequency.known == 1:
        return _of_doubles(call, fractions, value, lambda number: _interpolated(call, number))
    if call.distinct:
        raise call.refuse("with both DISTINCT and a frequency")
    counts = sql("{0} IS NOT NULL AND {1} != 0", BOOLEAN, value, frequency)
    counted = replace(call, condition=apply("and", call, counts, *filter(None, [call.condition])))

    def weighted(number: Value) -> _Finder:
        lists = [counted.aggregate("list", array(each.type), each) for each in (number, cast(frequency, BIGINT))]
        return lambda fraction: _weighted_percentile(*lists, double(fraction))

    return _of_doubles(counted, fractions, value, weighted)


@function("median", _MEASURES, role=Role.AGGREGATE)
def _median(call: Call, value: Value) -> Value:
    return _percentile(call, value, double(0.5))


@function("percentile_cont percentile_disc", ANY, role=Role.AGGREGATE, clauses=["ORDER BY"])
def _within_group(call: Call, fractions: Value) -> Value:
    if len(call.order) != 1 or call.distinct:
        raise BadInputError(f"it is written {call.name}(fraction) WITHIN GROUP (ORDER BY value)")
    key, unordered = call.order[0], replace(call, order=[])
    finder = _interpolated if call.name == "percentile_cont" else _discrete

    def in_order(number: Value) -> _Finder:
        if not key.descends:
            return finder(unordered, number)
        reversed_order = "CASE WHEN isnan({0}) THEN {1} ELSE - {0} END"
        has_nan = failure(f"{call.name} cannot order NaN with DESC", DOUBLE)
        find = finder(unordered, sql(reversed_order, DOUBLE, number, has_nan))
        return lambda fraction: sql("0.0 - {0}", DOUBLE, find(fraction))

    return _of_doubles(unordered, fractions, coerced(key.value, _MEASURES, f"the order of {call.name}"), in_order)


@function("percentile_approx approx_percentile", (*_MEASURES, *types.DATETIMES), ANY, INTEGRAL, role=Role.AGGREGATE)
def _approximate(call: Call, value: Value, fractions: Value, accuracy: Value | None = None) -> Value:
    """Spark's summary is exact for fewer values than half the accuracy. Then it depends on how the rows are divided."""
    size = call.constant(accuracy, "an accuracy") if accuracy else _DEFAULT_ACCURACY
    if size is None or not 0 < size <= types.INT.limits[1]:
        raise BadInputError(f"the accuracy of {call.name} must be a positive int")
    too_many = failure(
        f"{call.name} is supported for fewer than {math.ceil(size / 2)} values in a group at this accuracy;"
        " give a greater accuracy, or use percentile or percentile_disc",
        value.type,
    )

    def find(fraction: float) -> Value:
        found = _discrete(call, value)(fraction)
        if value.kind in (Kind.BIGINT, Kind.DECIMAL):  # The summary holds doubles.
            found = cast(cast(found, DOUBLE), value.type)
        count = call.aggregate("count", BIGINT, value)
        if value.kind in types.FLOATS:  # In the summary -0.0 comes before 0.0, and in DuckDB they tie.
            negatives = call.aggregate("count", BIGINT, value, only=sql("{0} <= 0 AND signbit({0})", BOOLEAN, value))
            template = (
                "CASE WHEN {0} != 0 THEN {0} WHEN greatest(ceil({1} * {2}), 1) <= {3} THEN - abs({0}) ELSE abs({0}) END"
            )
            found = sql(template, value.type, found, double(fraction), count, negatives)
            # Summaries are merged by comparisons that NaN fails, so the result depends on how the rows are divided.
            nans = call.aggregate("count", BIGINT, value, only=sql("isnan({0})", BOOLEAN, value))
            mixed = failure(f"{call.name} cannot order NaN among numbers; use percentile_disc", value.type)
            found = sql("CASE WHEN {0} IN (0, {1}) THEN {2} ELSE {3} END", value.type, nans, count, found, mixed)
        return sql("CASE WHEN 2 * {0} < {1} THEN {2} ELSE {3} END", value.type, count, size, found, too_many)

    return _at_fractions(call, fractions, value, find)
