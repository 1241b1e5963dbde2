"""Functions that make rows. Each gives an array with a struct for each row. A name in `_outer` keeps an empty one."""

from ..registry import Call, Role, function
from ..types import Kind
from ..values import Value, each, packed


@function("explode explode_outer", Kind.ARRAY, role=Role.GENERATOR)
def _explode(_: Call, items: Value) -> Value:
    return each(items, lambda item: packed([("col", item)]))
