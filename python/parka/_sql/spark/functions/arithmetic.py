"""The arithmetic operators. Division by zero and decimal overflow give null, and integer overflow fails."""

from decimal import Decimal
from functools import partial

from ...._errors import BadInputError
from .. import types
from ..casts import cast, native
from ..coercion import ANY, NUMERIC, coerced, common_type, literal_as_decimal, unified
from ..registry import Call, function
from ..types import BIGINT, DOUBLE, Kind, Type
from ..values import Value, constant, let, null, slots, sql
from . import decimals
from .decimals import nonzero
from .intervals import absolute, is_interval, tried
from .ordering import sortable
from .time_arithmetic import is_temporal, time_arithmetic

_TRYING = {"try_add": "+", "try_subtract": "-", "try_multiply": "*", "try_divide": "/"}


def _number(value: Value, name: str) -> Value:
    """Text is read as a double."""
    value = native(value)
    if value.kind not in (*types.NUMBERS, Kind.STRING, Kind.VOID):
        raise BadInputError(f"{name} takes numbers, not {value.type}")
    return cast(value, DOUBLE) if value.kind == Kind.STRING else value


def _operands(name: str, left: Value, right: Value, untyped: Type = DOUBLE) -> tuple[Value, Value]:
    """Two decimals, each of its own size, or else two numbers of one type. `untyped` is the type for two NULLs."""
    left, right = _number(left, name), _number(right, name)
    kind = common_type([left.type, right.type], name)
    if kind.kind != Kind.DECIMAL or types.VOID in (left.type, right.type):
        kind = untyped if kind == types.VOID else kind
        return cast(left, kind), cast(right, kind)
    left, right = literal_as_decimal(left, right), literal_as_decimal(right, left)
    return cast(left, types.decimal_for(left.type)), cast(right, types.decimal_for(right.type))


def _divide(left: Value, right: Value) -> Value:
    left, right = _number(left, "/"), _number(right, "/")
    kinds = {left.kind, right.kind}
    if Kind.DECIMAL in kinds and kinds.isdisjoint(types.FLOATS) and left.type != types.VOID:
        return decimals.divide(*_operands("/", left, right))
    return sql("{0} / {1}", DOUBLE, cast(left, DOUBLE), nonzero(cast(right, DOUBLE)))


def _combine(operator: str, left: Value, right: Value) -> Value:
    """`+`, `-` or `*`, of operands that are ready."""
    if left.kind != Kind.DECIMAL:
        return sql(f"CAST({{0}} {operator} {{1}} AS {{type}})", left.type, left, right)
    return decimals.multiply(left, right) if operator == "*" else decimals.add(operator, left, right)


@function("+ - * / try_add try_subtract try_multiply try_divide", ANY)
def _arithmetic(call: Call, left: Value, right: Value) -> Value:
    operator = _TRYING.get(call.name, call.name)
    if any(native(each).kind == Kind.FOREIGN and not is_interval(each) for each in (left, right)):
        return call.context.by_duckdb(f"{{0}} {operator} {{1}}", left, right)
    if is_temporal(left) or is_temporal(right):
        return time_arithmetic(call, operator, left, right)
    if operator == "/":
        return _divide(left, right)

    operands = _operands(call.name, left, right)
    return tried(list(operands), partial(_combine, operator)) if call.name in _TRYING else _combine(operator, *operands)


@function("div", ANY)
def _div(call: Call, left: Value, right: Value) -> Value:
    if is_temporal(left) or is_temporal(right):
        return time_arithmetic(call, "div", left, right)
    left, right = _operands("div", left, right, BIGINT)
    if left.kind in types.FLOATS:
        raise BadInputError("div takes integers and decimals; write a CAST, or use / and floor")
    if left.kind == Kind.DECIMAL:
        return decimals.whole_quotient(left, right)
    return sql("{0} // {1}", BIGINT, cast(left, BIGINT), nonzero(cast(right, BIGINT)))


@function("% mod pmod", ANY)
def _remainder(call: Call, left: Value, right: Value) -> Value:
    left, right = _operands(call.name, left, right)
    if left.kind == Kind.DECIMAL:
        return decimals.remainder(left, right, is_positive=call.name == "pmod")
    if call.name != "pmod":
        return sql("CAST({0} % {1} AS {type})", left.type, left, nonzero(right))
    wide = common_type([left.type, types.INT], call.name)
    template = "CAST(CASE WHEN {0} % {1} < 0 THEN ({0} % {1} + {1}) % {1} ELSE {0} % {1} END AS {type})"
    return sql(template, left.type, cast(left, wide), nonzero(cast(right, wide)))


def _signed(call: Call, value: Value) -> Value:
    return value if is_interval(value) else coerced(value, NUMERIC, f"the argument of {call.name}")


@function("positive", ANY)
def _positive(call: Call, value: Value) -> Value:
    return _signed(call, value)


@function("negative", ANY)
def _negative(call: Call, value: Value) -> Value:
    value = _signed(call, value)
    if isinstance(value.known, Decimal) and value.known:
        return constant(value.known.copy_negate(), value.type)
    # DuckDB would widen the least integer of a type, if it is a constant.
    return sql("CAST(- {0} AS {type})" if value.kind in types.INTEGERS else "- {0}", value.type, value)


@function("abs", (*NUMERIC, *types.INTERVALS))
def _abs(_: Call, value: Value) -> Value:
    if value.kind in types.INTERVALS:
        return absolute(value)
    return sql("abs({0})", value.type, value)


@function("greatest least", ANY)
def _extreme(call: Call, first: Value, second: Value, *others: Value) -> Value:
    choices = unified([first, second, *others], call.name, with_strings=False)
    kind = choices[0].type
    if kind.holds(Kind.MAP):
        raise BadInputError(f"{call.name} cannot order {kind}")
    if kind == types.VOID:
        return null(kind)
    if kind.kind not in types.NESTED:
        return sql(f"{call.name}({slots(len(choices))})", kind, *choices)

    def better(best: Value, other: Value) -> Value:
        operator = ">" if call.name == "greatest" else "<"
        template = (
            f"CASE WHEN {{0}} IS NULL OR ({{1}} IS NOT NULL AND {{3}} {operator} {{2}}) THEN {{1}} ELSE {{0}} END"
        )
        return sql(template, kind, best, other, sortable(best), sortable(other))

    result = choices[0]
    for choice in choices[1:]:
        result = let([result, choice], better)
    return result
