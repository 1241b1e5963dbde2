"""The casts that Spark adds by itself. The rules are those of its `TypeCoercion` and `DecimalPrecision`."""

from collections.abc import Sequence
from dataclasses import replace

from ..._errors import BadInputError
from . import types
from .casts import cast, native
from .types import Kind, Type
from .values import Value

# What a function's parameter takes: a type, any type of a kind, or the first of several that fits.
Wanted = Type | Kind | tuple[Type | Kind, ...]
ANY: Wanted = ()
NUMERIC: tuple[Kind, ...] = (Kind.DOUBLE, *types.NUMBERS)
INTEGRAL: tuple[Kind, ...] = (Kind.INT, *types.INTEGERS)
ANY_TIMESTAMP: Wanted = types.TIMESTAMPS

_BY_WIDTH = (*types.INTEGERS, *types.FLOATS)
_DEFAULTS = {
    Kind.DECIMAL: types.decimal(38, 18),
    Kind.YEAR_MONTH: types.YEAR_MONTH,
    Kind.DAY_TIME: types.DAY_TIME,
    Kind.ARRAY: types.array(types.VOID),
    Kind.MAP: types.map_of(types.VOID, types.VOID),
}


def wider_decimal(left: Type, right: Type) -> Type:
    scale = max(left.scale, right.scale)
    return types.decimal(max(left.precision - left.scale, right.precision - right.scale) + scale, scale)


def _wider_number(left: Type, right: Type) -> Type:
    if Kind.DECIMAL not in (left.kind, right.kind):
        return max(left, right, key=lambda kind: _BY_WIDTH.index(kind.kind))
    if left.kind in types.FLOATS or right.kind in types.FLOATS:
        return types.DOUBLE
    return wider_decimal(types.decimal_for(left), types.decimal_for(right))


def _wider_interval(left: Type, right: Type) -> Type:
    fields = types.YEAR_MONTH_FIELDS + types.DAY_TIME_FIELDS
    ends = sorted(left.names + right.names, key=fields.index)
    return types.interval(ends[0], ends[-1])


def _wider_nested(left: Type, right: Type, with_strings: bool) -> Type | None:
    if [name.lower() for name in left.names] != [name.lower() for name in right.names]:
        return None
    parts = [wider_type(*pair, with_strings) for pair in zip(left.parts, right.parts, strict=True)]
    return None if None in parts else replace(left, parts=tuple(filter(None, parts)))


def _wider_foreign(left: Type, right: Type, with_strings: bool) -> Type | None:
    if left.nearest or right.nearest:
        return wider_type(left.nearest or left, right.nearest or right, with_strings)
    own, other = (left, right) if left.kind == Kind.FOREIGN else (right, left)
    is_interval = own == types.CALENDAR_INTERVAL and other.kind in types.INTERVALS
    return own if is_interval or other == types.STRING else None


def wider_type(left: Type, right: Type, with_strings: bool = True) -> Type | None:
    """A type for the values of both. `with_strings` lets a number or a time become text, if the other one is."""
    kinds = {left.kind, right.kind}
    if left == right or right == types.VOID:
        return left
    if left == types.VOID:
        return right
    if Kind.FOREIGN in kinds:
        return _wider_foreign(left, right, with_strings)
    if kinds <= set(types.NUMBERS):
        return _wider_number(left, right)
    if kinds <= set(types.DATETIMES):
        return types.TIMESTAMP if Kind.TIMESTAMP in kinds else types.TIMESTAMP_NTZ
    if len(kinds) == 1:
        is_interval = left.kind in types.INTERVALS
        return _wider_interval(left, right) if is_interval else _wider_nested(left, right, with_strings)
    becomes_text = Kind.STRING in kinds and kinds.isdisjoint((Kind.BOOLEAN, Kind.BINARY, *types.NESTED))
    return types.STRING if with_strings and becomes_text else None


def common_type(kinds: Sequence[Type], what: str, with_strings: bool = True) -> Type:
    """Text goes first, so that a number and a date meet in it wherever it stands among them."""
    result = types.VOID
    for kind in sorted(dict.fromkeys(kinds), key=lambda kind: not kind.holds(Kind.STRING)):
        wider = wider_type(result, kind, with_strings)
        if wider is None:
            raise BadInputError(f"{what} cannot mix {result} with {kind}; write a CAST")
        result = wider
    return result


def unified(values: Sequence[Value], what: str, with_strings: bool = True) -> list[Value]:
    kind = common_type([value.type for value in values], what, with_strings)
    return [cast(value, kind) for value in values]


def literal_as_decimal(value: Value, other: Value) -> Value:
    """Beside a decimal, an integer that is written out has just the digits that it needs."""
    if not (value.is_literal and value.kind in types.INTEGERS and other.kind == Kind.DECIMAL):
        return value
    return cast(value, types.decimal(3 if value.kind == Kind.TINYINT else len(str(abs(value.known))), 0))


def _implicit_type(given: Type, wanted: Type | Kind) -> Type | None:
    if wanted == Kind.DECIMAL and given.kind in types.NUMBERS:
        return types.decimal_for(given)
    if wanted in (Kind.STRUCT, Kind.FOREIGN):
        return None
    target = wanted if isinstance(wanted, Type) else _DEFAULTS.get(wanted) or Type(wanted)
    if given.kind == target.kind and isinstance(wanted, Type) and given.kind in (Kind.ARRAY, Kind.MAP):
        pairs = zip(given.parts, target.parts, strict=True)
        return target if all(own == other or _implicit_type(own, other) for own, other in pairs) else None

    converts = (
        given == types.VOID
        or any(given.kind in group and target.kind in group for group in (types.NUMBERS, types.DATETIMES))
        or (given == types.STRING and target.kind in (*types.NUMBERS, *types.DATETIMES, Kind.BINARY))
        or (target == types.STRING and given.kind not in types.NESTED)
    )
    return target if converts else None


def coerced(value: Value, wanted: Wanted, what: str) -> Value:
    """The value as a function's parameter takes it."""
    choices = wanted if isinstance(wanted, tuple) else (wanted,)
    if not choices or value.type in choices:
        return value
    value = native(value)
    if value.type in choices or value.kind in choices:
        return value
    for choice in choices:
        if kind := _implicit_type(value.type, choice):
            return cast(value, kind)
    names = dict.fromkeys(choice.value if isinstance(choice, Kind) else str(choice) for choice in choices)
    raise BadInputError(f"{what} must be {' or '.join(names)}, not {value.type}")
