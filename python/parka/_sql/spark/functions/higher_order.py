"""Functions that apply a lambda to the items of an array or the entries of a map."""

from ...._errors import BadInputError
from .. import types
from ..casts import cast
from ..coercion import ANY, common_type
from ..registry import LAMBDA, Call, Lambda, function
from ..types import BOOLEAN, INT, Kind, Type
from ..values import Value, each, fold, let, member, over_items, sql
from .array_sets import distinct
from .nested_parts import (
    entries_of,
    exactly_or_null,
    has_null,
    joined,
    keys_of,
    map_of_arrays,
    map_of_entries,
    present,
    remade,
    side_by_side,
    stored,
    value_for,
    when,
)


def body_of(call: Call, applied: Lambda, *variables: Value) -> Value:
    if applied.arity != len(variables):
        raise BadInputError(f"the lambda of {call.name} must have {len(variables)} variables, not {applied.arity}")
    return stored(applied.apply(*variables))


def _test(call: Call, applied: Lambda, *variables: Value) -> Value:
    return exactly_or_null(call, body_of(call, applied, *variables), "the lambda's result", BOOLEAN)


@function("transform filter", Kind.ARRAY, LAMBDA)
def _over_items(call: Call, items: Value, applied: Lambda) -> Value:
    """A second variable is the item's index, from 0."""

    def body(item: Value, *position: Value) -> Value:
        index = [sql("CAST({0} - 1 AS INTEGER)", INT, place) for place in position]
        return (_test if call.name == "filter" else body_of)(call, applied, item, *index)

    return over_items(f"list_{call.name}", items, body, with_position=applied.arity > 1)


@function("exists forall", Kind.ARRAY, LAMBDA)
def _quantified(call: Call, items: Value, test: Lambda) -> Value:
    """The OR or the AND of the test's results, with nulls as those operators treat them."""
    template = "list_contains({0}, true) OR (NULL AND {1})"
    if call.name == "forall":
        template = "NOT (list_contains({0}, false) OR (NULL AND {1}))"
    results = each(items, lambda item: _test(call, test, item))
    return let([results], lambda ready: sql(template, BOOLEAN, ready, has_null(ready)))


def _differ_only_in_names(left: Type, right: Type) -> bool:
    if left.kind not in types.NESTED or left.kind != right.kind or len(left.parts) != len(right.parts):
        return left == right
    return all(map(_differ_only_in_names, left.parts, right.parts))


@function("aggregate reduce", Kind.ARRAY, ANY, LAMBDA)
def _aggregate(call: Call, items: Value, start: Value, merge: Lambda, finish: Lambda | None = None) -> Value:
    def step(so_far: Value, item: Value) -> Value:
        result = body_of(call, merge, so_far, item)
        if result.kind != Kind.VOID and not _differ_only_in_names(result.type, start.type):
            raise BadInputError(
                f"{call.name} starts with {start.type}, but its lambda gives {result.type}; write a CAST"
            )
        return cast(result, start.type)

    if finish is None:
        return fold(items, stored(start), step)

    def finished(ready: Value, first: Value) -> Value:
        return when(present(ready), let([fold(ready, first, step)], lambda total: body_of(call, finish, total)))

    return let([items, stored(start)], finished)


@function("zip_with", Kind.ARRAY, Kind.ARRAY, LAMBDA)
def _zip_with(call: Call, left: Value, right: Value, merge: Lambda) -> Value:
    return side_by_side([left, right], lambda *items: body_of(call, merge, *items))


@function("transform_keys", Kind.MAP, LAMBDA)
def _transform_keys(call: Call, pairs: Value, applied: Lambda) -> Value:
    return remade(pairs, lambda key, value: (body_of(call, applied, key, value), value))


@function("transform_values", Kind.MAP, LAMBDA)
def _transform_values(call: Call, pairs: Value, applied: Lambda) -> Value:
    return remade(pairs, lambda key, value: (key, body_of(call, applied, key, value)))


@function("map_filter", Kind.MAP, LAMBDA)
def _map_filter(call: Call, pairs: Value, test: Lambda) -> Value:
    def keeps(entry: Value) -> Value:
        return _test(call, test, member(entry, 0), member(entry, 1))

    return map_of_entries(over_items("list_filter", entries_of(pairs), keeps))


@function("map_zip_with", Kind.MAP, Kind.MAP, LAMBDA)
def _map_zip_with(call: Call, left: Value, right: Value, merge: Lambda) -> Value:
    def zipped(own: Value, other: Value) -> Value:
        def merged(key: Value) -> Value:
            values = [value_for(own, key), value_for(other, key)]
            return let(values, lambda *ready: body_of(call, merge, key, *ready))

        keys = distinct(joined([keys_of(own), keys_of(other)]))
        return let([keys], lambda ready: map_of_arrays(ready, each(ready, merged)))

    key_type = common_type([left.type.parts[0], right.type.parts[0]], call.name)
    return let([cast(pairs, types.map_of(key_type, pairs.type.parts[1])) for pairs in (left, right)], zipped)
