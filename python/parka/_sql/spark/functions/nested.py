"""Building arrays, maps and structs, and taking one part out of them."""

from collections.abc import Sequence

from ...._errors import BadInputError
from .. import types
from ..casts import cast, native
from ..coercion import ANY, coerced, unified
from ..registry import Call, function
from ..types import BIGINT, BOOLEAN, INT, Kind, Type
from ..values import Value, constant, each, member, sql
from .nested_parts import (
    INDEX_KINDS,
    array_of,
    checked,
    exactly,
    item_at,
    map_of_arrays,
    struct_of,
    tightest_type,
    unless_null,
    value_for,
)


def _unified_array(items: Sequence[Value], what: str) -> Value:
    ready = unified(items, what)
    return array_of(ready, ready[0].type if ready else types.VOID)


@function("array", ANY)
def _array(call: Call, *items: Value) -> Value:
    return _unified_array(items, call.name)


@function("map", ANY)
def _map(_: Call, *parts: Value) -> Value:
    if len(parts) % 2:
        raise BadInputError("map takes keys and values in turn, and its last key has no value")
    return map_of_arrays(_unified_array(parts[::2], "a map's keys"), _unified_array(parts[1::2], "a map's values"))


@function("struct", ANY)
def _struct(_: Call, *members: Value) -> Value:
    return struct_of((value.name or f"col{position + 1}", value) for position, value in enumerate(members))


@function("named_struct", ANY)
def _named_struct(call: Call, *parts: Value) -> Value:
    names = [call.constant(exactly(call, name, "a name", Kind.STRING), "a name") for name in parts[::2]]
    if len(parts) % 2 or None in names:
        raise BadInputError("named_struct takes names and values in turn, and no name may be null")
    return struct_of(zip(names, parts[1::2], strict=True))


def _member_position(whole: Type, name: str) -> int:
    names = [each.lower() for each in whole.names]
    if name.lower() not in names:
        raise BadInputError(f"{whole} has no member '{name}'")
    return names.index(name.lower())


@function("get", Kind.ARRAY, ANY)
def _get(call: Call, items: Value, index: Value) -> Value:
    """Counts from 0. A negative index gives null, where DuckDB would count from the end."""
    index = exactly(call, index, "the index", *types.INTEGERS, Kind.VOID)
    if isinstance(index.known, int) and 0 <= index.known <= INT.limits[1]:
        return item_at(items, constant(index.known + 1, BIGINT))
    # Spark wraps a BIGINT into an INT, and this cast fails instead.
    narrow = sql("CAST({0} AS INTEGER)", INT, index)
    return item_at(items, sql("CASE WHEN {0} >= 0 THEN CAST({0} AS BIGINT) + 1 END", BIGINT, narrow))


@function(". []", ANY)
def _part(call: Call, whole: Value, key: Value) -> Value:
    whole, name = native(whole), key.known
    if whole.kind == Kind.MAP:
        return value_for(whole, coerced(key, whole.type.parts[0], f"a key of {whole.type}"))
    if isinstance(name, str) and whole.kind == Kind.STRUCT:
        return member(whole, _member_position(whole.type, name))
    if isinstance(name, str) and whole.kind == Kind.ARRAY and whole.type.element.kind == Kind.STRUCT:
        position = _member_position(whole.type.element, name)
        return each(whole, lambda item: member(item, position))
    if isinstance(name, str):
        raise BadInputError(f"{whole.type} has no member '{name}'")
    if whole.kind != Kind.ARRAY:
        raise BadInputError(f"[] takes an array's index, a map's key or a member's name, and this is {whole.type}")
    return _get(call, whole, key)


@function("element_at try_element_at", ANY)
def _element_at(call: Call, whole: Value, key: Value) -> Value:
    """Counts an array's items from 1, or from -1 at its end."""
    whole = exactly(call, whole, "argument 1", Kind.ARRAY, Kind.MAP)
    if whole.kind == Kind.MAP:
        kind = tightest_type(call, whole.type.parts[0], key.type)
        return value_for(cast(whole, types.map_of(kind, whole.type.parts[1])), cast(key, kind))

    def item(items: Value, position: Value) -> Value:
        is_wrong = sql("{0} IN (0, {1})", BOOLEAN, position, INT.limits[0])
        message = f"{call.name} counts from 1 or from -1, and its index cannot be 0 or the least int"
        return checked(is_wrong, message, item_at(items, position))

    position = exactly(call, key, "the index", *INDEX_KINDS)
    is_valid = isinstance(position.known, int) and position.known not in (0, INT.limits[0])
    return item_at(whole, position) if is_valid else unless_null([whole, position], item)
