"""Casts of arrays, maps and structs."""

from ..casts import cast, cast_rule
from ..types import Kind, Type
from ..values import Value, each


@cast_rule([Kind.ARRAY], [Kind.ARRAY])
def _array(value: Value, kind: Type, tries: bool) -> Value:
    return each(value, lambda item: cast(item, kind.element, tries))
