"""Functions that treat arrays as sets. Their results keep the first of equal items, in order, and null is an item."""

from .. import types
from ..casts import cast
from ..coercion import ANY
from ..registry import Call, function
from ..types import BIGINT, BOOLEAN, Kind
from ..values import Value, each, let, sql
from .nested_parts import (
    check_comparable,
    exactly,
    has_null,
    joined,
    selected,
    tightest_type,
    unless_null,
    when,
    with_sign,
)

_POSITIONS = types.array(BIGINT)
# Up to this length, searching the array for each of its items is faster than sorting it.
_SHORT_ITEMS = 1000


def _identities(items: Value) -> Value:
    """Spark's sets tell -0.0 from 0.0, unless they stand inside a nested item."""
    return each(items, with_sign) if items.type.element.kind in types.FLOATS else items


def _first_positions(items: Value) -> Value:
    """Where each distinct item first stands, in rising order."""
    places = "generate_series(1, len({0}))"
    by_search = f"list_filter({places}, lambda place: list_position({{0}}, {{0}}[place]) = place)"

    def by_sort(ready: Value) -> Value:
        pairs = "list_transform({0}, lambda item, place: struct_pack(item := item, place := place))"
        order = sql(f"list_grade_up({pairs})", _POSITIONS, ready)
        starts_run = "rank = 1 OR {0}[place] IS DISTINCT FROM {0}[{1}[rank - 1]]"
        return sql(f"list_sort(list_filter({{1}}, lambda place, rank: {starts_run}))", _POSITIONS, ready, order)

    def by_length(ready: Value) -> Value:
        is_long = sql("len({0}) > {1}", BOOLEAN, ready, _SHORT_ITEMS)
        return when(is_long, by_sort(ready), sql(by_search, _POSITIONS, ready))

    return let([_identities(items)], by_length)


def distinct(items: Value) -> Value:
    return let([items], lambda ready: selected(ready, _first_positions(ready)))


def _without(kept: Value, unwanted: Value) -> Value:
    def after_unwanted(both: Value, first: Value) -> Value:
        later = sql("list_filter({0}, lambda place: place > len({1}))", _POSITIONS, _first_positions(both), first)
        return selected(both, later)

    return let([unwanted], lambda first: let([joined([first, kept]), first], after_unwanted))


def _alike(call: Call, *arrays: Value) -> list[Value]:
    left, right = (exactly(call, items, "each argument", Kind.ARRAY) for items in arrays)
    kind = tightest_type(call, left.type, right.type)
    check_comparable(call.name, kind.element)
    return [cast(left, kind), cast(right, kind)]


@function("array_distinct", Kind.ARRAY)
def _array_distinct(call: Call, items: Value) -> Value:
    check_comparable(call.name, items.type.element)
    return distinct(items)


@function("array_union", ANY)
def _array_union(call: Call, left: Value, right: Value) -> Value:
    return distinct(joined(_alike(call, left, right)))


@function("array_except", ANY)
def _array_except(call: Call, left: Value, right: Value) -> Value:
    return let(_alike(call, left, right), _without)


@function("array_intersect", ANY)
def _array_intersect(call: Call, left: Value, right: Value) -> Value:
    return let(_alike(call, left, right), lambda own, other: _without(own, _without(own, other)))


@function("arrays_overlap", ANY)
def _arrays_overlap(call: Call, left: Value, right: Value) -> Value:
    """Null if no item is shared, but a null might stand for one."""

    def overlap(own: Value, other: Value) -> Value:
        shared = sql("list_has_any({0}, {1})", BOOLEAN, _identities(own), _identities(other))
        template = "{0} OR (NULL AND len({1}) > 0 AND len({2}) > 0 AND ({3} OR {4}))"
        return sql(template, BOOLEAN, shared, own, other, has_null(own), has_null(other))

    return unless_null(_alike(call, left, right), overlap)
