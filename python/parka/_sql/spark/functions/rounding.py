"""round, bround, ceil and floor."""

from decimal import ROUND_HALF_EVEN, ROUND_HALF_UP, Context, Decimal

from ...._errors import BadInputError
from .. import types
from ..callbacks import callback
from ..casts import by_duckdb, cast
from ..coercion import ANY, NUMERIC, coerced
from ..registry import Call, function
from ..types import BIGINT, BOOLEAN, DOUBLE, INT, MAX_PRECISION, Kind, Type, decimal
from ..values import Value, constant, let, null, sql
from .java_digits import java_digits
from .number_casts import EXACT_POWERS, double, is_short, printed_digits, rounded_units

_DOUBLE_PLACES = 350  # No digit of a double is further than this from the point.
_PRINTED_DIGITS = 18  # Java prints no more digits of a double.


def _rounded_type(kind: Type, scale: int) -> Type:
    whole_digits = kind.precision - kind.scale + 1
    kept = max(min(kind.scale, scale), 0)
    return decimal(max(whole_digits, 1 - scale) + kept, kept)


def _round_decimal(value: Value, scale: int, ties_to_even: bool) -> Value:
    kind = _rounded_type(value.type, scale)
    if scale >= value.type.scale:
        return by_duckdb(value, kind)
    nearest = "round_even" if ties_to_even else "round"
    return sql(f"CAST({nearest}({{0}}, {{1}}) AS {{type}})", kind, value, max(scale, -MAX_PRECISION - 1))


@callback([DOUBLE, INT, BOOLEAN], DOUBLE)
def _round_digits(number: float, scale: int, ties_to_even: bool) -> float:
    context = Context(prec=2 * _DOUBLE_PLACES, rounding=ROUND_HALF_EVEN if ties_to_even else ROUND_HALF_UP)
    return float(context.quantize(java_digits(number), Decimal(1).scaleb(-scale))) + 0.0


def _round_double(number: Value, scale: int, ties_to_even: bool) -> Value:
    """Spark rounds the digits that Java prints. The result is never -0.0."""
    scale = max(-_DOUBLE_PLACES, min(scale, _DOUBLE_PLACES))
    by_python = _round_digits(number, constant(scale, INT), constant(ties_to_even, BOOLEAN))
    if abs(scale) > EXACT_POWERS:
        return sql("CASE WHEN isfinite({0}) THEN {1} ELSE {0} END", DOUBLE, number, by_python)

    units = rounded_units(number, scale, ties_to_even)
    direct = sql(f"{{0}} {'/' if scale >= 0 else '*'} {{1}} + 0.0", DOUBLE, units, double(10 ** abs(scale)))
    long = by_python
    if scale >= 0:
        # A number that is not short has its last digit at most four places past the scale.
        digits = by_duckdb(printed_digits(number), decimal(_PRINTED_DIGITS + 5 + max(scale - 17, 0), scale + 4))
        long = cast(_round_decimal(digits, scale, ties_to_even), DOUBLE)
    has_more_digits = sql("abs({0}) < {1}", BOOLEAN, number, double(10.0 ** (_PRINTED_DIGITS - scale)))
    template = "CASE WHEN {0} THEN {1} WHEN {2} THEN {3} ELSE {4} END"
    return sql(template, DOUBLE, is_short(number, scale), direct, has_more_digits, long, number)


@function("round bround", NUMERIC, INT)
def _round(call: Call, value: Value, places: Value | None = None) -> Value:
    scale, ties_to_even = call.constant(places, "a scale") if places else 0, call.name == "bround"
    if scale is None:
        rounded = _round(call, value)
        return sql("CASE WHEN {0} IS NULL THEN {1} END", rounded.type, value, null(rounded.type))
    if value.kind == Kind.DECIMAL:
        return _round_decimal(value, scale, ties_to_even)
    if value.kind in types.FLOATS:
        rounded = let([cast(value, DOUBLE)], lambda number: _round_double(number, scale, ties_to_even))
        return cast(rounded, value.type)
    if scale >= 0:
        return value
    return by_duckdb(_round_decimal(cast(value, types.decimal_for(value.type)), scale, ties_to_even), value.type)


def _toward_infinity(value: Value, scale: int, is_up: bool) -> Value:
    kind = _rounded_type(value.type, scale)
    if scale >= value.type.scale:
        return by_duckdb(value, kind)
    if scale <= -MAX_PRECISION:
        raise BadInputError(f"a scale of {scale} is beyond the 38 digits of a decimal")
    step = constant(Decimal(1 if is_up else -1).scaleb(-scale), kind)
    cut = "CAST(trunc({0}, {1}) AS {type})"
    template = f"CASE WHEN {{0}} {'>' if is_up else '<'} trunc({{0}}, {{1}}) THEN {cut} + {{2}} ELSE {cut} END"
    return sql(f"CAST({template} AS {{type}})", kind, value, scale, step)


@function("ceil ceiling floor", ANY)
def _ceil_or_floor(call: Call, value: Value, places: Value | None = None) -> Value:
    what = f"argument 1 of {call.name}"
    if places is not None:
        scale = call.constant(places, "a scale") if places.type == INT else None
        if scale is None:
            raise BadInputError(f"the scale of {call.name} must be an int, and not null")
        return _toward_infinity(coerced(value, Kind.DECIMAL, what), scale, is_up=call.name != "floor")

    value = coerced(value, (DOUBLE, Kind.DECIMAL, *types.INTEGERS), what)
    if value.kind in types.INTEGERS:
        return cast(value, BIGINT)
    if value.type == DOUBLE:
        return cast(sql(f"{call.name}({{0}})", DOUBLE, value), BIGINT)
    if value.type.scale == 0:
        return value
    return sql(f"CAST({call.name}({{0}}) AS {{type}})", _rounded_type(value.type, 0), value)
