"""Functions of maps."""

from ...._errors import BadInputError
from ..casts import native
from ..coercion import ANY, unified
from ..registry import Call, function
from ..types import STRING, Kind
from ..values import Value, let, null
from .arrays import contains
from .nested_parts import (
    array_of,
    entries_of,
    exactly,
    has_null,
    joined,
    keys_of,
    map_of_arrays,
    map_of_entries,
    values_of,
    when,
)

_PARTS = {"map_keys": keys_of, "map_values": values_of, "map_entries": entries_of}


@function(" ".join(_PARTS), Kind.MAP)
def _parts(call: Call, pairs: Value) -> Value:
    return _PARTS[call.name](pairs)


@function("map_contains_key", ANY)
def _map_contains_key(call: Call, pairs: Value, key: Value) -> Value:
    return contains(call, keys_of(exactly(call, pairs, "argument 1", Kind.MAP)), key)


@function("map_from_arrays", Kind.ARRAY)
def _map_from_arrays(_: Call, keys: Value, values: Value) -> Value:
    return map_of_arrays(keys, values)


@function("map_from_entries", ANY)
def _map_from_entries(_: Call, entries: Value) -> Value:
    entries = native(entries)
    if entries.kind != Kind.ARRAY or len(entries.type.element.parts) != 2 or entries.type.element.kind != Kind.STRUCT:
        raise BadInputError(f"map_from_entries takes an array of structs with two members, not {entries.type}")
    return map_of_entries(let([entries], lambda ready: when(has_null(ready), null(ready.type), ready)))


@function("map_concat", ANY)
def _map_concat(call: Call, *maps: Value) -> Value:
    """A key that two of the maps have is an error. DuckDB's own function would keep the last value."""
    if not maps:
        return map_of_arrays(array_of([], STRING), array_of([], STRING))
    alike = unified([exactly(call, pairs, "every argument", Kind.MAP) for pairs in maps], call.name)
    return map_of_entries(joined([entries_of(pairs) for pairs in alike]))
