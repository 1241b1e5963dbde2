"""Building nested values, and taking parts out of them."""

from ...._errors import BadInputError
from .. import types
from ..coercion import ANY, unified
from ..registry import Call, function
from ..values import Value, member, packed, slots, sql


@function("array", ANY)
def _array(call: Call, *items: Value) -> Value:
    ready = unified(items, call.name)
    return sql(f"CAST([{slots(len(ready))}] AS {{type}})", types.array(ready[0].type if ready else types.VOID), *ready)


@function("struct", ANY)
def _struct(_: Call, *members: Value) -> Value:
    return packed((value.name or f"col{position + 1}", value) for position, value in enumerate(members))


@function(".", ANY, types.STRING)
def _member(_: Call, whole: Value, name: Value) -> Value:
    names = [each.lower() for each in whole.type.names]
    if whole.kind != types.Kind.STRUCT or name.known.lower() not in names:
        raise BadInputError(f"{whole.type} has no member '{name.known}'")
    return member(whole, names.index(name.known.lower()))
