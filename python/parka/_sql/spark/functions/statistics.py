"""Variance, higher moments, correlation and linear regression."""

from dataclasses import replace
from functools import partial

from ..coercion import NUMERIC
from ..registry import Call, Role, apply, function
from ..types import BIGINT, DOUBLE, array
from ..values import Value, each, let, sql
from .sums import average

_IN_DUCKDB = {"std": "stddev_samp", "stddev": "stddev_samp", "variance": "var_samp"}


@function("std stddev stddev_pop stddev_samp variance var_pop var_samp", DOUBLE, role=Role.AGGREGATE)
def _spread(call: Call, value: Value) -> Value:
    """Of a single value DuckDB gives 0 even if it is not finite."""
    result = call.aggregate(_IN_DUCKDB.get(call.name, call.name), DOUBLE, value)
    if not call.name.endswith("_pop"):
        return result
    return sql("{0} + abs({1} * 0)", DOUBLE, result, call.aggregate("max", DOUBLE, value))


def _less(numbers: Value, center: str) -> Value:
    """Each number of an array, less what the template `center` makes of the array."""

    def moved(items: Value, by: Value) -> Value:
        return each(items, lambda item: sql("{0} - {1}", DOUBLE, item, by))

    return let([numbers], lambda items: let([items, sql(center, DOUBLE, items)], moved))


def _sum_of_powers(numbers: Value, power: int) -> Value:
    return sql("list_sum({0})", DOUBLE, each(numbers, lambda item: sql(" * ".join(["{0}"] * power), DOUBLE, item)))


# The power of the higher moment, and the result in terms of the count and the sums of squares and of that power.
_SHAPES = {
    "skewness": (3, "CASE WHEN {1} * {1} * {1} != 0 THEN sqrt({0}) * {2} / sqrt({1} * {1} * {1}) END"),
    "kurtosis": (4, "CASE WHEN {1} * {1} != 0 THEN {0} * {2} / ({1} * {1}) - 3 END"),
}


@function(" ".join(_SHAPES), DOUBLE, role=Role.AGGREGATE)
def _shape(call: Call, value: Value) -> Value:
    """DuckDB's own subtract sums of powers, which leaves no correct digit if the mean is far from zero."""
    power, template = _SHAPES[call.name]

    def of_deviations(deviations: Value) -> Value:
        count = sql("len({0})", BIGINT, deviations)
        return sql(template, DOUBLE, count, _sum_of_powers(deviations, 2), _sum_of_powers(deviations, power))

    numbers = call.aggregate("list", array(DOUBLE), value, only=apply("isnotnull", call, value))
    # Taking away the first number beforehand leaves exact zeros if all are equal.
    return let([_less(_less(numbers, "{0}[1]"), "list_avg({0})")], of_deviations)


@function("covar_pop covar_samp", DOUBLE, role=Role.AGGREGATE)
def _covariance(call: Call, one: Value, other: Value) -> Value:
    return call.aggregate(call.name, DOUBLE, one, other)


def _of_pairs(call: Call, one: Value, other: Value) -> Call:
    """The call, narrowed to the rows in which neither is null."""
    if call.distinct:
        raise call.refuse("with DISTINCT")
    tests = [apply("isnotnull", call, value) for value in (one, other)]
    return replace(call, condition=apply("and", call, *tests, *filter(None, [call.condition])))


@function("regr_count", NUMERIC, role=Role.AGGREGATE)
def _pair_count(call: Call, y: Value, x: Value) -> Value:
    return _of_pairs(call, y, x).aggregate("count", BIGINT, y)


@function("regr_avgx regr_avgy", NUMERIC, role=Role.AGGREGATE)
def _pair_average(call: Call, y: Value, x: Value) -> Value:
    return average(_of_pairs(call, y, x), x if call.name == "regr_avgx" else y)


# In terms of the sums of products of deviations, xx, xy and yy, the means of x and y, and the count.
_REGRESSION = {
    "regr_sxx": "{0}",
    "regr_sxy": "{1}",
    "regr_syy": "{2}",
    "corr": "CASE WHEN {5} > 1 AND {0} * {2} != 0 THEN {1} / sqrt({0} * {2}) END",
    "regr_slope": "CASE WHEN {0} != 0 THEN {1} / {0} END",
    "regr_intercept": "CASE WHEN {0} != 0 THEN {4} - {1} / {0} * {3} END",
    # Spark 3.5 gives null for a constant y and 1 for a constant x. The SQL standard has it the other way round.
    "regr_r2": "CASE WHEN {2} = 0 THEN NULL WHEN {0} = 0 THEN 1"
    " WHEN {0} * {2} != 0 THEN pow({1} / sqrt({0} * {2}), 2) END",
}


@function(" ".join(_REGRESSION), DOUBLE, role=Role.AGGREGATE)
def _regression(call: Call, y: Value, x: Value) -> Value:
    pairs = _of_pairs(call, y, x)
    products = [pairs.aggregate("regr_sxy", DOUBLE, *factors) for factors in ((x, x), (y, x), (y, y))]
    means = [pairs.aggregate("avg", DOUBLE, value) for value in (x, y)]
    return let([*products, *means, pairs.aggregate("count", BIGINT, x)], partial(sql, _REGRESSION[call.name], DOUBLE))
