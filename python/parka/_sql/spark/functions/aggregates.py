"""Aggregates."""

from .. import types
from ..coercion import ANY
from ..registry import Call, Role, function
from ..values import Value


@function("count", ANY, role=Role.AGGREGATE)
def _count(call: Call, value: Value) -> Value:
    return call.aggregate("count", types.BIGINT, value)


@function("min max", ANY, role=Role.AGGREGATE)
def _extreme(call: Call, value: Value) -> Value:
    return call.aggregate(call.name, value.type, value)
