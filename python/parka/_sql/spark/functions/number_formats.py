"""`format_number`, which follows Java's `DecimalFormat` and so rounds ties to even."""

import math
import re
from decimal import ROUND_HALF_EVEN, Context, Decimal
from functools import cache

from ...._errors import BadInputError
from ...syntax import refuse
from .. import types
from ..callbacks import callback
from ..casts import by_duckdb, cast, native
from ..coercion import ANY
from ..registry import Call, apply, function
from ..types import DOUBLE, INT, STRING, Kind
from ..values import Value, constant, let, sql, string
from .java_digits import java_digits
from .number_casts import EXACT_POWERS, is_short

_GROUPED = "#,##0"
_MOST_DOUBLE_PLACES = 340
_AFFIX = r"[^#0-9,.;'E\u00a4\u2030%]*"
_PATTERN = re.compile(rf"({_AFFIX})((?:#,?)*(?:0,?)*)(?<!,)(?:\.(0*)(#*))?({_AFFIX}%?)")


@cache
def _parsed(pattern: str) -> tuple[str, ...]:
    """The prefix, the whole digits, the places that are always shown, the other places, and the suffix."""
    found = _PATTERN.fullmatch(pattern or _GROUPED)
    if not found or not (found[2] or found[3]) or found[3] == found[4] == "":
        raise refuse(f"format_number with the pattern '{pattern}', which is not like '$#,##0.0#' or '0.0%',")
    return found.groups("")


def _grouped(digits: str, size: int) -> str:
    return ",".join(reversed([digits[max(end - size, 0) : end] for end in range(len(digits), 0, -size)]))


def _formatted(number: Decimal, exact: Decimal, pattern: str) -> str:
    """`number` has the digits to show. If they are a tie, the `exact` value decides it."""
    before, whole_pattern, shown, optional, after = _parsed(pattern)
    places = len(shown + optional)
    if -int(number.as_tuple().exponent) > places:
        number = Context(prec=places + 400, rounding=ROUND_HALF_EVEN).quantize(exact, Decimal(1).scaleb(-places))

    whole, _, fraction = f"{number.copy_abs():f}".partition(".")
    whole, fraction = whole.lstrip("0").zfill(whole_pattern.count("0")), fraction.rstrip("0").ljust(len(shown), "0")
    if "0" not in whole_pattern + shown and optional:
        whole = whole or "0"  # Java reads '#.##' as '0.##'.
    if "," in whole_pattern:
        whole = _grouped(whole, len(whole_pattern.rpartition(",")[2]))
    digits = f"{whole}.{fraction}" if fraction else whole or "0"
    return f"{'-' * exact.is_signed()}{before}{digits}{after}"


@callback([STRING, STRING], STRING)
def _format_exact(text: str, pattern: str) -> str:
    number = Decimal(f"{text}e2" if pattern.endswith("%") else text)
    return _formatted(number, number, pattern)


@callback([DOUBLE, STRING], STRING)
def _format_double(number: float, pattern: str) -> str:
    before, _, shown, _, after = _parsed(pattern)
    if len(shown) > _MOST_DOUBLE_PLACES:
        raise refuse(f"format_number of a double with more than {_MOST_DOUBLE_PLACES} places")
    number *= 100 if pattern.endswith("%") else 1
    if not math.isfinite(number):
        return "NaN" if math.isnan(number) else f"{'-' * (number < 0)}{before}\u221e{after}"
    return _formatted(java_digits(number).normalize(Context()), Decimal(number), pattern)


def _by_pattern(number: Value, pattern: Value) -> Value:
    return (
        _format_double(number, pattern) if number.type == DOUBLE else _format_exact(by_duckdb(number, STRING), pattern)
    )


def _with_places(call: Call, number: Value, places: int) -> Value:
    if number.type == DOUBLE:
        usual = sql("format({0}, {1})", STRING, string(f"{{:,.{places}f}}"), number)
        other = _by_pattern(number, string(f"{_GROUPED}.{'0' * places}".rstrip(".")))
        template = "CASE WHEN {0} THEN {1} WHEN {2} IS NOT NULL THEN {3} END"
        return sql(template, STRING, is_short(number, places), usual, number, other)

    def printed(digits: Value) -> Value:
        whole = sql("format('{{:,}}', CAST('0' || split_part({0}, '.', 1) AS HUGEINT))", STRING, digits)
        fraction = sql("rpad(split_part({0}, '.', 2), {1}, '0')", STRING, digits, places)
        template = "CASE WHEN sign({0}) < 0 THEN '-' ELSE '' END || {1}" + " || '.' || {2}" * bool(places)
        return sql(template, STRING, number, whole, fraction)

    rounded = apply("bround", call, number, constant(places, INT))
    return let([sql("ltrim(CAST({0} AS VARCHAR), '-')", STRING, rounded)], printed)


@function("format_number", ANY)
def _format_number(call: Call, value: Value, form: Value) -> Value:
    value = cast(value, DOUBLE) if value.kind in (Kind.FLOAT, Kind.VOID) else native(value)
    form = cast(form, INT) if form.kind == Kind.VOID else form
    if value.kind not in types.NUMBERS or form.type not in (INT, STRING):
        raise BadInputError(f"format_number takes a number and an int or a string, not {value.type} and {form.type}")
    if form.type == STRING:
        return _by_pattern(value, form)
    if form.known in range(EXACT_POWERS + 1):
        return let([value], lambda number: _with_places(call, number, form.known))
    pattern = sql(
        "CASE WHEN {0} >= 0 THEN rtrim({1} || repeat('0', {0}), '.') END", STRING, form, string(f"{_GROUPED}.")
    )
    return _by_pattern(value, pattern)
