"""What the functions of arrays, maps and structs share: checks of their arguments, and small pieces of SQL."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from ...._errors import BadInputError
from ...syntax import refuse
from .. import types
from ..casts import cast, native
from ..coercion import wider_type
from ..registry import Call
from ..types import BIGINT, BOOLEAN, Kind, Type
from ..values import Value, each, failure, let, member, null, packed, slots, sql

# The most items that an array of Spark's can have.
MAX_ITEMS = 2**31 - 16
INDEX_KINDS = (Kind.INT, Kind.SMALLINT, Kind.TINYINT)


def exactly(call: Call, value: Value, what: str, *kinds: Kind) -> Value:
    """An argument that Spark does not convert, and for which it does not take a bare NULL either."""
    value = native(value)
    if value.kind not in kinds:
        wanted = " or ".join(kind.value for kind in kinds)
        raise BadInputError(f"{what} of {call.name} must be {wanted}, not {value.type}")
    return value


def exactly_or_null(call: Call, value: Value, what: str, kind: Type) -> Value:
    return cast(value, kind) if value.kind == Kind.VOID else exactly(call, value, what, kind.kind)


def _keeps_one_side(wider: Type, left: Type, right: Type) -> bool:
    if wider.parts and left.parts and right.parts:
        return all(map(_keeps_one_side, wider.parts, left.parts, right.parts))
    kinds = {left.kind, right.kind}
    if Kind.DECIMAL not in kinds or left == right or not kinds <= set(types.NUMBERS):
        return True
    return not kinds.isdisjoint(types.INTEGERS) and wider in (left, right)


def tightest_type(call: Call, left: Type, right: Type) -> Type:
    """Spark's `findTightestCommonType`, which makes no text of a number and no new decimal type."""
    wider = wider_type(left, right, with_strings=False)
    if wider is None or not _keeps_one_side(wider, left, right):
        raise BadInputError(f"{call.name} cannot mix {left} with {right}; write a CAST")
    return wider


def check_comparable(what: str, kind: Type) -> None:
    if kind.holds(Kind.MAP):
        raise BadInputError(f"{what} cannot compare values of {kind}, since maps have no order; use map_entries")


def when(test: Value, then: Value, otherwise: Value | None = None) -> Value:
    return sql("CASE WHEN {0} THEN {1} ELSE {2} END", then.type, test, then, otherwise or null(then.type))


def present(*values: Value) -> Value:
    return sql(f"{slots(len(values), ' IS NOT NULL AND ')} IS NOT NULL", BOOLEAN, *values)


def unless_null(values: Sequence[Value], body: Callable[..., Value]) -> Value:
    """Like `let`, but null if any of the values is."""
    return let(values, lambda *ready: when(present(*ready), body(*ready)))


def checked(fault: Value, message: str, result: Value) -> Value:
    return when(fault, failure(message, result.type), result)


def array_of(items: Sequence[Value], element: Type) -> Value:
    return sql(f"CAST([{slots(len(items))}] AS {{type}})", types.array(element), *items)


def struct_of(members: Iterable[tuple[str, Value]]) -> Value:
    """For names that come from the user. DuckDB tells members apart by their names, whatever their case."""
    pairs = list(members)
    names = {name.lower() for name, _ in pairs}
    if not pairs or "" in names or len(names) < len(pairs):
        raise refuse(f"a struct whose members lack distinct names ({', '.join(name for name, _ in pairs)})")
    return packed((name, stored(value)) for name, value in pairs)


def stored(value: Value) -> Value:
    """A bare NULL has a type of its own in DuckDB, which must not end up inside a nested type."""
    return sql("CAST({0} AS {type})", value.type, value) if value.kind == Kind.VOID else value


def joined(arrays: Sequence[Value]) -> Value:
    """One array after the other, or null if any is."""
    return sql(f"CAST({slots(len(arrays), ' || ')} AS {{type}})", arrays[0].type, *arrays)


def item_at(items: Value, position: Value) -> Value:
    """Counted from 1. Null beyond the end."""
    item = sql("list_extract({0}, {1})", items.type.element, items, position)
    return replace(item, is_cheap=items.is_cheap and position.is_cheap)


def has_null(items: Value) -> Value:
    return sql("list_position({0}, {1}) IS NOT NULL", BOOLEAN, items, null(items.type.element))


def without_nulls(items: Value) -> Value:
    return sql("list_filter({0}, lambda item: item IS NOT NULL)", items.type, items)


def selected(items: Value, positions: Value) -> Value:
    return sql("list_select({0}, {1})", items.type, items, positions)


def side_by_side(arrays: Sequence[Value], body: Callable[..., Value]) -> Value:
    """Calls `body` with the arrays' first items, then their second ones, and so on. Nulls pad the shorter arrays."""

    def zipped(*ready: Value) -> Value:
        longest = f"greatest(len({slots(len(ready), '), len(')}))"
        positions = sql(f"generate_series(1, {longest})", types.array(BIGINT), *ready)
        return each(positions, lambda position: body(*(item_at(items, position) for items in ready)))

    return unless_null(arrays, zipped)


def with_sign(number: Value) -> Value:
    """A struct that tells -0.0 from 0.0, as Spark's hash tables do. It is null if the number is."""

    def signed(ready: Value) -> Value:
        return packed([("number", ready), ("minus", sql("{0} = 0 AND signbit({0})", BOOLEAN, ready))])

    return unless_null([number], signed)


def keys_of(pairs: Value) -> Value:
    return sql("map_keys({0})", types.array(pairs.type.parts[0]), pairs)


def values_of(pairs: Value) -> Value:
    return sql("map_values({0})", types.array(pairs.type.parts[1]), pairs)


def entries_of(pairs: Value) -> Value:
    entry = types.struct(zip(("key", "value"), pairs.type.parts, strict=True))
    return sql("map_entries({0})", types.array(entry), pairs)


def each_entry(pairs: Value, body: Callable[[Value, Value], Value]) -> Value:
    """An array of what `body` gives for each key and value of a map."""
    return each(entries_of(pairs), lambda entry: body(member(entry, 0), member(entry, 1)))


def value_for(pairs: Value, key: Value) -> Value:
    return sql("map_extract_value({0}, {1})", pairs.type.parts[1], pairs, key)


def _map_type(key: Type, value: Type) -> Type:
    if key.holds(Kind.MAP):
        raise BadInputError(f"a map's key cannot be or hold a map, as {key} does")
    return types.map_of(key, value)


def map_of_arrays(keys: Value, values: Value) -> Value:
    """Like Spark, DuckDB fails on a key that is null or repeated, and on arrays that differ in length."""
    return sql("CAST(map({0}, {1}) AS {type})", _map_type(keys.type.element, values.type.element), keys, values)


def map_of_entries(entries: Value) -> Value:
    return sql("map_from_entries({0})", _map_type(*entries.type.element.parts), entries)


def remade(pairs: Value, body: Callable[[Value, Value], tuple[Value, Value]]) -> Value:
    """A map with the new key and value that `body` gives for each old key and value."""

    def entry(key: Value, value: Value) -> Value:
        return struct_of(zip(("key", "value"), body(key, value), strict=True))

    return map_of_entries(each_entry(pairs, entry))
