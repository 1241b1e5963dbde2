"""Aggregates that count, pick or collect values, and do no arithmetic on them."""

from dataclasses import replace

from ...._errors import BadInputError
from .. import types
from ..casts import cast
from ..coercion import ANY
from ..registry import Call, Role, function
from ..types import BIGINT, BOOLEAN, Kind
from ..values import Value, let, member, packed, slots, sql
from .nested_parts import check_comparable, exactly, present, stored, with_sign, without_nulls
from .ordering import sortable
from .window_functions import over_window


@function("count", ANY, role=Role.AGGREGATE)
def _count(call: Call, first: Value, *others: Value) -> Value:
    """Counts the rows in which no argument is null."""
    if not others:
        return call.aggregate("count", BIGINT, first)
    row = packed((f"col{position}", value) for position, value in enumerate([first, *others]))
    return call.aggregate("count", BIGINT, row if call.distinct else first, only=present(first, *others))


@function("count_if", BOOLEAN, role=Role.AGGREGATE)
def _count_if(call: Call, test: Value) -> Value:
    return call.aggregate("count", BIGINT, sql("CASE WHEN {0} THEN true END", BOOLEAN, test))


@function("min max", ANY, role=Role.AGGREGATE)
def _extreme(call: Call, value: Value) -> Value:
    if value.kind in types.NESTED:
        return _extreme_by(call, value, value)
    return call.aggregate(call.name, value.type, value)


@function("min_by max_by", ANY, role=Role.AGGREGATE)
def _extreme_by(call: Call, value: Value, key: Value) -> Value:
    """Passes over the rows whose key is null, but not over those whose value is."""
    check_comparable(call.name, key.type)
    if value.type == types.FLOAT:  # DuckDB keeps the sign of a zero only in a double.
        return cast(_extreme_by(call, cast(value, types.DOUBLE), key), value.type)
    return call.aggregate(f"arg_{call.name.removesuffix('_by')}_null", value.type, stored(value), stored(sortable(key)))


@function("first first_value any_value last last_value", ANY, role=Role.AGGREGATE, clauses=["IGNORE NULLS", "ORDER BY"])
def _pick(call: Call, value: Value, skips_nulls: Value | None = None) -> Value:
    if skips_nulls:
        call.ignores_nulls |= bool(call.constant(exactly(call, skips_nulls, "argument 2", Kind.BOOLEAN), "argument 2"))
    end = "last" if call.name.startswith("last") else "first"
    if call.window is not None and not (call.distinct or call.condition or call.order):
        return over_window(call, f"{end}_value", value.type, value)
    return call.aggregate(end, value.type, value, only=present(value) if call.ignores_nulls else None)


@function("bool_and every bool_or any some", BOOLEAN, role=Role.AGGREGATE)
def _connected(call: Call, test: Value) -> Value:
    return call.aggregate("bool_and" if call.name in ("bool_and", "every") else "bool_or", BOOLEAN, test)


@function("collect_list array_agg", ANY, role=Role.AGGREGATE, clauses=["ORDER BY"])
def _collect(call: Call, value: Value) -> Value:
    """Leaves nulls out, and gives an empty array for no rows."""
    items = without_nulls(call.aggregate("list", types.array(value.type), stored(value)))
    return sql("coalesce({0}, CAST([] AS {type}))", items.type, items)


@function("collect_set", ANY, role=Role.AGGREGATE, clauses=["ORDER BY"])
def _collect_set(call: Call, value: Value) -> Value:
    check_comparable(call.name, value.type)
    items = _collect(replace(call, distinct=True), value)
    if value.kind not in types.FLOATS:
        return items

    # Spark's set takes no two NaNs for equal, and so keeps them all.
    nans = call.aggregate("list", items.type, value, only=sql("isnan({0})", BOOLEAN, value))
    return sql("list_concat({0}, list_slice({1}, 2, -1))", items.type, items, nans)


def _with_its_sign(signed: Value) -> Value:
    """DuckDB's `mode` drops the sign of a zero."""
    number, is_minus_zero = member(signed, 0), member(signed, 1)
    return sql("CASE WHEN {1} THEN - abs({0}) ELSE {0} END", number.type, number, is_minus_zero)


@function("mode", ANY, role=Role.AGGREGATE)
def _mode(call: Call, value: Value) -> Value:
    if value.type.holds(Kind.MAP) or value.type == types.BINARY:
        raise call.refuse(f"of {value.type}")  # Spark takes no two of them for equal.
    if value.kind in types.FLOATS:
        signed = with_sign(value)
        return let([call.aggregate("mode", signed.type, signed)], _with_its_sign)
    return call.aggregate("mode", value.type, stored(value))


def _grouping_bits(call: Call, kind: types.Type, *keys: Value) -> Value:
    if call.distinct or call.condition or call.window is not None:
        raise BadInputError(f"{call.name} takes no DISTINCT, FILTER or OVER")
    return sql(f"CAST(grouping_id({slots(len(keys))}) AS {{type}})", kind, *keys)


@function("grouping", ANY, role=Role.AGGREGATE)
def _grouping(call: Call, key: Value) -> Value:
    return _grouping_bits(call, types.TINYINT, key)


@function("grouping_id", ANY, role=Role.AGGREGATE)
def _grouping_id(call: Call, *keys: Value) -> Value:
    return _grouping_bits(call, BIGINT, *keys)
