"""`exp` and the logarithms, to the last digit.

Spark calls Java's `StrictMath`, which is defined as the methods of the library fdlibm, and the C library's
results often differ from those: exp(1) is 2.7182818284590455 in Spark. The steps and coefficients here are fdlibm's.
"""

import math
from collections.abc import Sequence
from functools import reduce

from ..registry import Call, function
from ..types import DOUBLE
from ..values import Value, let, sql
from .number_casts import double


def _doubles(text: str) -> list[Value]:
    return [double(float.fromhex(number)) for number in text.split()]


# Each is split so that a whole multiple of its first part is exact.
_LN_2 = _doubles("0x1.62e42feep-1 0x1.a39ef35793c76p-33")
_LOG10_2 = _doubles("0x1.34413509f6p-2 0x1.9fef311f12b36p-42")
_LOG2_E, _LOG10_E = _doubles("0x1.71547652b82fep0 0x1.bcb7b1526e50ep-2")
# Where the methods change: near ln(2) / 2, near the root of 2, and on either side of 1.
_HALF_LN_2, _ROOT_2, _FAR_BELOW_1, _FAR_ABOVE_1 = _doubles("0x1.62e43p-2 0x1.6a09cp0 0x1.6b852p-1 0x1.6147ap0")

_EXP_TERMS = _doubles(
    "0x1.555555555553ep-3 -0x1.6c16c16bebd93p-9 0x1.1566aaf25de2cp-14 -0x1.bbd41c5d26bf1p-20 0x1.6376972bea4dp-25"
)
_ODD_LN_TERMS = _doubles("0x1.5555555555593p-1 0x1.2492494229359p-2 0x1.7466496cb03dep-3 0x1.2f112df3e5244p-3")
_EVEN_LN_TERMS = _doubles("0x1.999999997fa04p-2 0x1.c71c51d8e78afp-3 0x1.39a09d078c69fp-3")


def _of(template: str, *operands: Value) -> Value:
    return sql(template, DOUBLE, *operands)


def _polynomial(variable: Value, terms: Sequence[Value]) -> Value:
    return let([variable], lambda x: reduce(lambda rest, term: _of("{0} + {1} * {2}", term, x, rest), reversed(terms)))


def _exponential(number: Value) -> Value:
    """The number is k * ln(2) and a small rest, whose exponential a polynomial gives."""

    def of_rest(high: Value, low: Value) -> Value:
        def corrected(rest: Value) -> Value:
            correction = _of("{0} - {0} * {0} * {1}", rest, _polynomial(_of("{0} * {0}", rest), _EXP_TERMS))
            return _of("1 - (({0} - {1} * {2} / (2 - {2})) - {3})", low, rest, correction, high)

        return let([_of("{0} - {1}", high, low)], corrected)

    def scaled(k: Value) -> Value:
        near_one = let([_of("{0} - {1} * {2}", number, k, _LN_2[0]), _of("{0} * {1}", k, _LN_2[1])], of_rest)
        # Two factors, since 2 ** k alone may be out of range.
        return _of("{0} * pow(2, ceil({1} / 2)) * pow(2, floor({1} / 2))", near_one, k)

    k = _of("CASE WHEN abs({0}) < {1} THEN 0 ELSE trunc({2} * {0} + sign({0}) / 2) END", number, _HALF_LN_2, _LOG2_E)
    template = "CASE WHEN abs({0}) < pow(2, -28) THEN 1 + {0} WHEN abs({0}) < 750 THEN {1} ELSE exp({0}) END"
    return _of(template, number, let([k], scaled))


def _binary_exponent(number: Value) -> Value:
    """That of the greatest power of two that is not above a positive number."""
    estimate = _of("floor(log2({0}))", number)
    return _of("{1} - CAST({0} < pow(2, {1}) AS INTEGER)", number, estimate)


def _ln_of_parts(near_one: Value, k: Value) -> Value:
    """Of `near_one` * 2 ** `k`."""

    def of_ratio(excess: Value, ratio: Value) -> Value:
        def series(square: Value) -> Value:
            fourth = _of("{0} * {0}", square)
            odd, even = _polynomial(fourth, _ODD_LN_TERMS), _polynomial(fourth, _EVEN_LN_TERMS)
            return _of("{0} * {1} + {0} * {0} * {2}", square, odd, even)

        template = (
            "{3} * {4} - (CASE WHEN {0} >= -pow(2, -20) AND {0} < pow(2, -20)"
            " THEN {0} * {0} * (0.5 - 1 / 3 * {0}) - {3} * {5}"
            " WHEN {6} < {7} OR {6} >= {8} THEN {0} / 2 * {0} - ({1} * ({0} / 2 * {0} + {2}) + {3} * {5})"
            " ELSE {1} * ({0} - {2}) - {3} * {5} END - {0})"
        )
        rest = let([_of("{0} * {0}", ratio)], series)
        return _of(template, excess, ratio, rest, k, *_LN_2, near_one, _FAR_BELOW_1, _FAR_ABOVE_1)

    return let([_of("{0} - 1", near_one), _of("({0} - 1) / (2 + ({0} - 1))", near_one)], of_ratio)


def _ln(value: Value) -> Value:
    """Java's: NaN below zero, and minus infinity at zero."""

    def of_number(number: Value) -> Value:
        def of_exponent(k: Value, mantissa: Value) -> Value:
            is_halved = _of("CAST({0} >= {1} AS DOUBLE)", mantissa, _ROOT_2)
            return let([_of("{0} / (1 + {1})", mantissa, is_halved), _of("{0} + {1}", k, is_halved)], _ln_of_parts)

        exact = let([_binary_exponent(number)], lambda k: let([k, _of("{0} / pow(2, {1})", number, k)], of_exponent))
        return _of("CASE WHEN {0} > 0 AND isfinite({0}) THEN {1} ELSE ln({0}) END", number, exact)

    return let([value], of_number)


def _log10(number: Value) -> Value:
    def of_exponent(k: Value) -> Value:
        rest = _ln(_of("{0} / pow(2, {1})", number, k))
        return _of("{0} * {2} + {3} * {4} + {0} * {1}", k, *_LOG10_2, _LOG10_E, rest)

    toward_zero = _of("{0} + CAST({0} < 0 AS INTEGER)", _binary_exponent(number))
    return _of("CASE WHEN isfinite({0}) THEN {1} ELSE {0} END", number, let([toward_zero], of_exponent))


def _positive(value: Value) -> Value:
    """Spark's logarithms are null for any other number."""
    return _of("CASE WHEN {0} > 0 THEN {0} END", value)


@function("exp", DOUBLE)
def _exp(_: Call, value: Value) -> Value:
    return let([value], _exponential)


@function("ln", DOUBLE)
def _natural(_: Call, value: Value) -> Value:
    return _ln(_positive(value))


@function("log", DOUBLE)
def _to_base(_: Call, first: Value, second: Value | None = None) -> Value:
    return _ln(_positive(first)) if second is None else _of("{0} / {1}", _ln(_positive(second)), _ln(_positive(first)))


@function("log2", DOUBLE)
def _to_base_2(_: Call, value: Value) -> Value:
    return _of("{0} / {1}", _ln(_positive(value)), double(math.log(2)))


@function("log10", DOUBLE)
def _to_base_10(_: Call, value: Value) -> Value:
    return let([_positive(value)], _log10)


@function("acosh", DOUBLE)
def _acosh(_: Call, value: Value) -> Value:
    return _ln(_of("{0} + sqrt({0} * {0} - 1)", value))


@function("asinh", DOUBLE)
def _asinh(_: Call, value: Value) -> Value:
    def of_number(number: Value) -> Value:
        return _of("CASE WHEN isinf({0}) THEN {0} ELSE {1} END", number, _ln(_of("{0} + sqrt({0} * {0} + 1)", number)))

    return let([value], of_number)
