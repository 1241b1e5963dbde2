"""`sequence`, which counts from one integer or time to another."""

from .. import types
from ..casts import native
from ..coercion import ANY, unified
from ..registry import Call, function
from ..types import BIGINT, BOOLEAN
from ..values import Value, let, sql
from .nested_parts import MAX_ITEMS, checked, exactly, unless_null
from .time_arithmetic import time_sequence


def _integers(start: Value, stop: Value, step: Value) -> Value:
    # DuckDB gives nothing for a step of 0, which Spark allows if there is nowhere to go.
    series = "generate_series({0}, {1}, CASE WHEN {2} = 0 THEN 1 ELSE {2} END)"
    result = sql(f"CAST({series} AS {{type}})", types.array(start.type), start, stop, step)

    too_long = sql("(CAST({1} AS HUGEINT) - {0}) // nullif({2}, 0) >= {3}", BOOLEAN, start, stop, step, MAX_ITEMS)
    strays = sql("({0} < {1} AND {2} <= 0) OR ({0} > {1} AND {2} >= 0)", BOOLEAN, start, stop, step)
    result = checked(too_long, "the sequence would have too many items", result)
    return checked(strays, "the step of sequence must lead from its start to its end", result)


def _by_ones(start: Value, stop: Value) -> Value:
    step = sql("CAST(CASE WHEN {0} <= {1} THEN 1 ELSE -1 END AS BIGINT)", BIGINT, start, stop)
    return let([start, stop, step], _integers)


@function("sequence", ANY)
def _sequence(call: Call, start: Value, stop: Value, step: Value | None = None) -> Value:
    if native(start).kind in types.DATETIMES:
        return time_sequence(call, start, stop, step)
    operands = unified([start, stop, step] if step else [start, stop], call.name)
    operands = [exactly(call, operand, "each argument", *types.INTEGERS) for operand in operands]
    return unless_null(operands, _integers if step else _by_ones)
