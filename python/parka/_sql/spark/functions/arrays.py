"""Functions that measure, search, cut and extend arrays."""

from collections.abc import Sequence

from ...._errors import BadInputError
from .. import types
from ..casts import cast, native
from ..coercion import ANY, coerced, unified, wider_type
from ..registry import Call, function
from ..types import BIGINT, BOOLEAN, INT, STRING, Kind
from ..values import Value, each, let, null, over_items, sql
from .nested_parts import (
    INDEX_KINDS,
    MAX_ITEMS,
    array_of,
    check_comparable,
    checked,
    exactly,
    exactly_or_null,
    has_null,
    joined,
    present,
    side_by_side,
    struct_of,
    tightest_type,
    unless_null,
    when,
    without_nulls,
)


def concatenated(call: Call, arrays: Sequence[Value]) -> Value:
    """`concat` and `||`, if any argument is an array."""
    return joined(unified([exactly(call, items, "every argument", Kind.ARRAY) for items in arrays], call.name))


def reversed_array(array: Value) -> Value:
    return sql("list_reverse({0})", array.type, array)


@function("array_size", Kind.ARRAY)
def _array_size(_: Call, whole: Value) -> Value:
    return sql(f"CAST({'len' if whole.kind == Kind.ARRAY else 'cardinality'}({{0}}) AS INTEGER)", INT, whole)


@function("size cardinality", (Kind.ARRAY, Kind.MAP))
def _size(call: Call, whole: Value) -> Value:
    return sql("coalesce({0}, -1)", INT, _array_size(call, whole))


def _with_item(call: Call, items: Value, item: Value) -> list[Value]:
    """The array and the item, with one type for the item and the array's own."""
    items = exactly(call, items, "argument 1", Kind.ARRAY)
    kind = tightest_type(call, items.type.element, item.type)
    return [cast(items, types.array(kind)), cast(item, kind)]


def _check_sought(call: Call, item: Value) -> None:
    if item.kind == Kind.VOID:
        raise BadInputError(f"{call.name} cannot look for a bare NULL")
    check_comparable(call.name, item.type)


def contains(call: Call, items: Value, item: Value) -> Value:
    """False wherever the item is not there, even if a null is."""
    _check_sought(call, item)
    kind = wider_type(items.type.element, item.type, with_strings=False)
    if kind is None:
        raise BadInputError(f"{call.name} cannot look for {item.type} among {items.type.element}; write a CAST")
    # DuckDB finds no null in an empty array, and says false.
    operands = [cast(items, types.array(kind)), cast(item, kind)]
    return unless_null(operands, lambda *ready: sql("list_contains({0}, {1})", BOOLEAN, *ready))


@function("array_contains", ANY)
def _array_contains(call: Call, items: Value, item: Value) -> Value:
    def search(ready: Value, sought: Value) -> Value:
        return sql("{0} OR (NULL AND {1})", BOOLEAN, contains(call, ready, sought), has_null(ready))

    return let([exactly(call, items, "argument 1", Kind.ARRAY), item], search)


@function("array_position", ANY)
def _array_position(call: Call, items: Value, item: Value) -> Value:
    _check_sought(call, item)
    template = "CAST(coalesce(list_position({0}, {1}), 0) AS BIGINT)"
    return unless_null(_with_item(call, items, item), lambda *ready: sql(template, BIGINT, *ready))


@function("array_remove", ANY)
def _array_remove(call: Call, items: Value, item: Value) -> Value:
    def others(ready: Value, unwanted: Value) -> Value:
        check_comparable(call.name, unwanted.type)
        return over_items("list_filter", ready, lambda own: sql("{0} IS DISTINCT FROM {1}", BOOLEAN, own, unwanted))

    return unless_null(_with_item(call, items, item), others)


@function("array_compact", Kind.ARRAY)
def _array_compact(_: Call, items: Value) -> Value:
    return without_nulls(items)


@function("array_append array_prepend", ANY)
def _array_append(call: Call, items: Value, item: Value) -> Value:
    items, item = _with_item(call, items, item)
    added = array_of([item], item.type)
    return joined([items, added] if call.name == "array_append" else [added, items])


def _repeated(item: Value, count: Value) -> Value:
    result = sql("CAST(repeat({0}, {1}) AS {type})", types.array(item.type), array_of([item], item.type), count)
    return checked(sql("{0} > {1}", BOOLEAN, count, MAX_ITEMS), "the array would have too many items", result)


@function("array_repeat", ANY)
def _array_repeat(call: Call, item: Value, count: Value) -> Value:
    return let([item, exactly_or_null(call, count, "the count", INT)], _repeated)


@function("array_insert", ANY)
def _array_insert(call: Call, items: Value, position: Value, item: Value) -> Value:
    """A position beyond either end is reached by padding with nulls. Position -1 is after the last item."""

    def insert(old: Value, new: Value, before: Value) -> Value:
        """`before` items are to stand before the new one. If that is negative, so many nulls follow it."""
        head = sql("list_slice({0}, 1, greatest({1}, 0))", old.type, old, before)
        tail = sql("list_slice({0}, greatest({1}, 0) + 1, len({0}))", old.type, old, before)
        gaps = [sql(text, BIGINT, before, old) for text in ("{0} - len({1})", "-{0}")]
        leading, trailing = (let([null(new.type), gap], _repeated) for gap in gaps)
        return joined([head, leading, array_of([new], new.type), trailing, tail])

    def at_position(old: Value, place: Value, new: Value) -> Value:
        before = sql("CASE WHEN {0} > 0 THEN {0} - 1 ELSE len({1}) + {0} + 1 END", BIGINT, place, old)
        too_far = sql("abs(CAST({0} AS BIGINT)) > {1}", BOOLEAN, place, MAX_ITEMS)
        result = checked(too_far, "the array would have too many items", let([old, new, before], insert))
        result = checked(sql("{0} = 0", BOOLEAN, place), "array_insert counts from 1, so the index cannot be 0", result)
        return when(present(old, place), result)

    items, item = _with_item(call, items, item)
    return let([items, exactly(call, position, "the index", *INDEX_KINDS), item], at_position)


@function("slice", Kind.ARRAY, INT)
def _slice(_: Call, items: Value, start: Value, length: Value) -> Value:
    if isinstance(start.known, int) and isinstance(length.known, int) and start.known > 0 <= length.known:
        return sql("list_slice({0}, {1}, {2})", items.type, items, start.known, start.known + length.known - 1)

    def cut(whole: Value, place: Value, count: Value) -> Value:
        first = sql("CASE WHEN {0} > 0 THEN {0} ELSE len({1}) + {0} + 1 END", BIGINT, place, whole)
        template = "CASE WHEN {1} > 0 THEN list_slice({0}, {1}, {1} + {2} - 1) ELSE CAST([] AS {type}) END"
        is_wrong = sql("{0} = 0 OR {1} < 0", BOOLEAN, place, count)
        message = "slice needs a start that is not 0, and a length that is not negative"
        return checked(is_wrong, message, sql(template, whole.type, whole, first, count))

    return unless_null([items, start, length], cut)


@function("flatten", ANY)
def _flatten(_: Call, arrays: Value) -> Value:
    arrays = native(arrays)
    if arrays.kind != Kind.ARRAY or arrays.type.element.kind != Kind.ARRAY:
        raise BadInputError(f"flatten takes an array of arrays, not {arrays.type}")
    kind = arrays.type.element
    return let([arrays], lambda ready: when(has_null(ready), null(kind), sql("flatten({0})", kind, ready)))


@function("arrays_zip", Kind.ARRAY)
def _arrays_zip(_: Call, first: Value, *others: Value) -> Value:
    names = [items.name or str(position) for position, items in enumerate([first, *others])]
    return side_by_side([first, *others], lambda *items: struct_of(zip(names, items, strict=True)))


@function("array_join", Kind.ARRAY, ANY)
def _array_join(call: Call, items: Value, separator: Value, for_null: Value | None = None) -> Value:
    def join(texts: Value, between: Value) -> Value:
        # DuckDB gives null for an array of nulls alone.
        if isinstance(between.known, str):
            return sql("coalesce(array_to_string({0}, {1}), '')", STRING, texts, between)
        # DuckDB's own function takes only a constant separator.
        pieces = "list_transform({0}, lambda piece, place: CASE WHEN place > 1 THEN {1} || piece ELSE piece END)"
        return sql(f"array_to_string({pieces}, '')", STRING, without_nulls(texts), between)

    def join_with_nulls(texts: Value, between: Value, stand_in: Value) -> Value:
        return join(each(texts, lambda text: sql("coalesce({0}, {1})", STRING, text, stand_in)), between)

    operands = [coerced(items, types.array(STRING), "argument 1 of array_join")]
    operands += (exactly_or_null(call, text, "a separator", STRING) for text in (separator, for_null) if text)
    return unless_null(operands, join_with_nulls if for_null else join)
