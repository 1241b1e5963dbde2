"""Comparisons and logic."""

import math

from ...._errors import BadInputError
from .. import types
from ..casts import cast, native
from ..coercion import ANY, common_type, literal_as_decimal, wider_type
from ..registry import Call, function, template
from ..types import BOOLEAN, Kind, Type
from ..values import Value, constant, let, slots, sql
from .ordering import sortable
from .time_zones import is_calm, wall_clock

_IN_DUCKDB = {"==": "=", "<>": "!=", "<=>": "IS NOT DISTINCT FROM", "equal_null": "IS NOT DISTINCT FROM"}
_FLOAT_BITS = 24
_TIMES = (*types.DATETIMES, Kind.STRING)


def _type_beside_text(other: Type) -> Type | None:
    """Text is read as the other side's type, so '1.5' equals 1."""
    if other.kind in types.NESTED:
        return None
    return types.DOUBLE if other.kind == Kind.DECIMAL else other


def _boolean_and_number(left: Value, right: Value) -> tuple[Value, Value]:
    """Spark takes true for 1. With a column that is a mistake far more often than not, and `filter=` refuses it."""
    if not (left.is_constant and right.is_constant):
        raise BadInputError("a boolean and a number cannot be compared; write a CAST")
    number = right.type if left.type == BOOLEAN else left.type
    return cast(left, number), cast(right, number)


def _compares_nanoseconds(value: Value, *others: Value) -> bool:
    """Whether DuckDB can compare them with all their digits. It cannot if only some have a zone."""
    kinds = {native(each).kind for each in (value, *others)}
    return value.type.has_nanoseconds and kinds <= set(_TIMES) and not set(types.TIMESTAMPS) <= kinds


def comparable(left: Value, right: Value) -> tuple[Value, Value]:
    """Both in the type in which Spark compares them."""
    if _compares_nanoseconds(left, right) or _compares_nanoseconds(right, left):
        return left, right

    left, right = native(left), native(right)
    left, right = literal_as_decimal(left, right), literal_as_decimal(right, left)
    kinds = {left.kind, right.kind}
    if kinds <= set(types.INTEGERS):
        return left, right
    if Kind.BOOLEAN in kinds and not kinds.isdisjoint(types.NUMBERS):
        return _boolean_and_number(left, right)

    if Kind.STRING in kinds and kinds.isdisjoint((Kind.VOID,)):
        kind = _type_beside_text(right.type if left.kind == Kind.STRING else left.type)
    else:
        kind = wider_type(left.type, right.type, with_strings=False) or _by_position(left.type, right.type)
    if kind is None or kind.holds(Kind.MAP):
        raise BadInputError(f"{left.type} and {right.type} cannot be compared")
    return sortable(cast(left, kind)), sortable(cast(right, kind))


def _by_position(left: Type, right: Type) -> Type | None:
    """Structs are compared whatever their members are called."""
    if not (left.kind == right.kind == Kind.STRUCT and len(left.parts) == len(right.parts)):
        return None
    return wider_type(left, types.struct(zip(left.names, right.parts, strict=True)), with_strings=False)


def _adjacent_float(number: float, rounds_down: bool) -> float:
    """The nearest FLOAT on one side of a number that is neither subnormal nor too large for that type."""
    _, exponent = math.frexp(number)
    units = math.ldexp(number, _FLOAT_BITS - exponent)
    return math.ldexp(math.floor(units) if rounds_down else math.ceil(units), exponent - _FLOAT_BITS)


def _fitted_bound(bound: Value, other: Value, rounds_down: bool) -> Value:
    """Beside an integer or a FLOAT, a decimal that is written out becomes the one that gives the same answer.

    That keeps a cast off the column, so that the scan can test it.
    """
    if not (bound.is_literal and bound.kind == Kind.DECIMAL):
        return bound
    if other.kind == Kind.FLOAT and not 0 < abs(float(bound.known)) < 1e-30:
        return constant(_adjacent_float(float(bound.known), rounds_down), types.FLOAT)
    whole = math.floor(bound.known) if rounds_down else math.ceil(bound.known)
    least, greatest = types.BIGINT.limits
    return constant(whole, types.BIGINT) if other.kind in types.INTEGERS and least <= whole <= greatest else bound


def _is_local_column(value: Value) -> bool:
    return value.kind in (Kind.DATE, Kind.TIMESTAMP_NTZ) and not value.is_constant


def _compare(operator: str, left: Value, right: Value) -> Value:
    if operator in ("<", "<=", ">", ">="):
        rounds_down = operator in (">", "<=")
        right = _fitted_bound(right, left, rounds_down)
        left = _fitted_bound(left, right, not rounds_down)

    text = f"{{0}} {operator} {{1}}"
    result = sql(text, BOOLEAN, *comparable(left, right))
    for column, fixed in ((left, right), (right, left)):
        if _is_local_column(column) and fixed.is_constant and fixed.kind == Kind.TIMESTAMP:
            # Converting the constant and not the column lets the scan take the filter. DuckDB folds the CASE.
            sides = (wall_clock(side) if side is fixed else side for side in (left, right))
            choice = "CASE WHEN {0} THEN {1} ELSE {2} END"
            return sql(choice, BOOLEAN, is_calm(fixed), sql(text, BOOLEAN, *sides), result)
    return result


@function("= == != <> < <= > >= <=> equal_null", ANY)
def _comparison(call: Call, left: Value, right: Value) -> Value:
    return _compare(_IN_DUCKDB.get(call.name, call.name), left, right)


@function("between", ANY)
def _between(_: Call, value: Value, low: Value, high: Value) -> Value:
    def within(once: Value) -> Value:
        return sql("{0} AND {1}", BOOLEAN, _compare(">=", once, low), _compare("<=", once, high))

    return let([value], within) if low.is_cheap and high.is_cheap else within(value)


@function("in", ANY)
def _in(_: Call, value: Value, *choices: Value) -> Value:
    if not choices:
        return constant(False, BOOLEAN)
    operands = [value, *choices]
    if value.kind == Kind.STRUCT:
        operands = [cast(each, _by_position(value.type, each.type) or each.type) for each in operands]
    if not _compares_nanoseconds(value, *choices):
        kinds = {native(each).kind for each in operands}
        if Kind.BOOLEAN in kinds and not kinds.isdisjoint(types.NUMBERS):
            raise BadInputError("a boolean and a number cannot be compared; write a CAST")
        is_bytes = kinds - {Kind.VOID} == {Kind.BINARY, Kind.STRING}
        kind = types.BINARY if is_bytes else common_type([each.type for each in operands], "IN")
        if not kinds <= set(types.INTEGERS):
            operands = [sortable(cast(each, kind)) for each in operands]
    return sql(f"{{0}} IN ({slots(len(choices), first=1)})", BOOLEAN, *operands)


@function("and or", BOOLEAN)
def _connected(call: Call, first: Value, *others: Value) -> Value:
    return sql(slots(1 + len(others), f" {call.name.upper()} "), BOOLEAN, first, *others)


template("not !", [BOOLEAN], BOOLEAN, "NOT {0}")
template("isnull", [ANY], BOOLEAN, "{0} IS NULL")
template("isnotnull", [ANY], BOOLEAN, "{0} IS NOT NULL")
