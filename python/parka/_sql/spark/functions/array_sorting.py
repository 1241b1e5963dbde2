"""Functions that put an array's items in order, or pick the first or the last in that order."""

from dataclasses import replace

from ...._errors import BadInputError
from .. import types
from ..coercion import ANY
from ..registry import LAMBDA, Call, Lambda, Role, function
from ..types import BIGINT, BOOLEAN, INT, Kind
from ..values import Value, constant, each, failure, let, over_items, packed, sql
from .higher_order import body_of
from .nested_parts import check_comparable, checked, exactly, item_at, selected, unless_null
from .ordering import sortable

_POSITIONS = types.array(BIGINT)
# Java sorts fewer items than this by insertion, and then asks a comparator only whether its result is negative.
_FEWEST_MERGED = 32


def _sorted(call: Call, items: Value, direction: str, nulls: str) -> Value:
    check_comparable(call.name, items.type.element)
    options = f"'{direction}', 'NULLS {nulls}'"
    if items.type.element.kind not in types.NESTED:
        return sql(f"list_sort({{0}}, {options})", items.type, items)

    def by_keys(ready: Value) -> Value:
        return selected(ready, sql(f"list_grade_up({{0}}, {options})", _POSITIONS, each(ready, sortable)))

    return let([items], by_keys)


@function("sort_array", Kind.ARRAY, ANY)
def _sort_array(call: Call, items: Value, ascends: Value | None = None) -> Value:
    rises = call.constant(exactly(call, ascends, "the order", Kind.BOOLEAN), "an order") if ascends else True
    if rises is None:
        raise BadInputError("the order of sort_array must be true or false")
    return _sorted(call, items, "ASC", "FIRST") if rises else _sorted(call, items, "DESC", "LAST")


@function("array_min array_max", Kind.ARRAY)
def _extreme(call: Call, items: Value) -> Value:
    is_least = call.name == "array_min"
    if items.type.element.kind in types.NESTED:
        return item_at(_sorted(call, items, "ASC" if is_least else "DESC", "LAST"), constant(1, INT))
    return sql("list_min({0})" if is_least else "list_max({0})", items.type.element, items)


def _comparisons(call: Call, items: Value, comparator: Lambda) -> Value:
    """For each item, an array with the sign of its comparison with every item."""

    def compare(left: Value, left_place: Value, right: Value, right_place: Value) -> Value:
        result = body_of(call, comparator, left, right)
        if result.type != INT:
            raise BadInputError(f"the comparator of array_sort must give int, not {result.type}")
        result = sql("coalesce({0}, {1})", INT, result, failure("the comparator of array_sort gave null", INT))
        # Many comparators never give 0. That does no harm between two items that are the same.
        sign = sql("sign({0}) * CAST({1} IS DISTINCT FROM {2} AS INTEGER)", INT, result, left, right)
        return sql("CASE WHEN {0} = {1} THEN 0 ELSE {2} END", INT, left_place, right_place, sign)

    def with_every(left: Value, place: Value) -> Value:
        return over_items("list_transform", items, lambda *right: compare(left, place, *right), with_position=True)

    return over_items("list_transform", items, with_every, with_position=True)


def _sorted_by(call: Call, items: Value, comparator: Lambda) -> Value:
    """An item's rank is the number of items that it comes before, negated. Equal items keep their order, as in Spark.

    If the comparator contradicts those ranks, Spark's result depends on the pairs that it happens to compare.
    """

    def by_ranks(signs: Value, ranks: Value) -> Value:
        wanted = "sign({1}[own] - {1}[other])"
        differs = f"(given < 0) != ({wanted} < 0) OR (len({{1}}) >= {_FEWEST_MERGED} AND given != {wanted})"
        wrong = f"list_filter({{0}}, lambda signs, own: len(list_filter(signs, lambda given, other: {differs})) > 0)"
        keys = over_items("list_transform", ranks, lambda *key: packed(zip("ab", key, strict=True)), with_position=True)
        result = selected(items, sql("list_grade_up({0})", _POSITIONS, keys))
        message = "the comparator of array_sort contradicts itself; check what it gives for nulls and for equal items"
        return checked(sql(f"len({wrong}) > 0", BOOLEAN, signs, ranks), message, result)

    def by_signs(signs: Value) -> Value:
        ranks = each(signs, lambda own: sql("-len(list_filter({0}, lambda given: given < 0))", BIGINT, own))
        return let([signs, ranks], by_ranks)

    return let([_comparisons(call, items, comparator)], by_signs)


@function("array_sort", Kind.ARRAY, LAMBDA)
def _array_sort(call: Call, items: Value, comparator: Lambda | None = None) -> Value:
    if comparator is None:
        return _sorted(call, items, "ASC", "LAST")
    return unless_null([items], lambda ready: _sorted_by(call, ready, comparator))


@function("shuffle", Kind.ARRAY, role=Role.VOLATILE)
def _shuffle(_: Call, items: Value) -> Value:
    template = "list_select({0}, list_grade_up(list_transform({0}, lambda item: random())))"
    return replace(sql(template, items.type, items), is_constant=False)
