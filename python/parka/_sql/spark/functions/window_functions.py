"""Functions that rank a row in its window, or read another row of it."""

from ...._errors import BadInputError
from ..coercion import ANY, coerced
from ..registry import Call, Role, function
from ..types import BIGINT, DOUBLE, INT, Kind, Type
from ..values import Value, constant, null, sql
from .nested_parts import exactly, stored


def over_window(call: Call, name: str, kind: Type, *operands: Value) -> Value:
    arguments = ", ".join(stored(operand).sql for operand in operands) + " IGNORE NULLS" * call.ignores_nulls
    return Value(f"{name}({arguments}) OVER ({call.window})", kind)


def _as_int(number: Value) -> Value:
    return sql("CAST({0} AS INTEGER)", INT, number)


def _positive(call: Call, number: Value, what: str) -> Value:
    known = call.constant(number, what)
    if known is None or known < 1:
        raise BadInputError(f"{call.name} needs {what} of 1 or more")
    return constant(known, INT)


@function("row_number rank dense_rank", ANY, role=Role.WINDOW)
def _rank(call: Call) -> Value:
    return _as_int(over_window(call, call.name, BIGINT))


@function("percent_rank cume_dist", ANY, role=Role.WINDOW)
def _fraction(call: Call) -> Value:
    return over_window(call, call.name, DOUBLE)


@function("ntile", ANY, role=Role.WINDOW)
def _ntile(call: Call, buckets: Value | None = None) -> Value:
    count = exactly(call, buckets or constant(1, INT), "the number of buckets", Kind.INT)
    return _as_int(over_window(call, "ntile", BIGINT, _positive(call, count, "a number of buckets")))


@function("lag lead", ANY, INT, ANY, role=Role.WINDOW, clauses=["IGNORE NULLS"])
def _neighbour(call: Call, value: Value, offset: Value | None = None, default: Value | None = None) -> Value:
    rows = call.constant(offset, "an offset") if offset else 1
    if rows is None:
        raise call.refuse("with an offset that is null")
    if call.ignores_nulls and default and not default.is_constant:
        raise call.refuse("with IGNORE NULLS and a default that is not a constant")
    beyond = coerced(default or null(value.type), value.type, f"the default of {call.name}")
    return over_window(call, call.name, value.type, value, constant(rows, INT), beyond)


@function("nth_value", ANY, INT, role=Role.WINDOW, clauses=["IGNORE NULLS"])
def _nth_value(call: Call, value: Value, position: Value) -> Value:
    return over_window(call, "nth_value", value.type, value, _positive(call, position, "a position"))
