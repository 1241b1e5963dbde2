"""Casts to and from dates and timestamps. To a number, a timestamp is its seconds since 1970."""

from ...._errors import BadInputError
from .. import types
from ..casts import by_duckdb, cast, cast_rule
from ..types import BIGINT, BOOLEAN, DATE, DOUBLE, TIMESTAMP, TIMESTAMP_NTZ, Kind, Type
from ..values import Value, null, sql
from . import time_texts
from .intervals import scaled_decimal
from .time_zones import SECOND, instant, micros, of_micros, wall_clock


def typed_literal(text: str, kind: Type) -> Value:
    """`DATE '...'` or `TIMESTAMP '...'`. Unlike a cast, it is an error if the text is none."""
    value = time_texts.read_constant(text, kind)
    if value.known is None:
        raise BadInputError(f"'{text}' is not a {kind}")
    return value


def floored(count: Value, unit: int) -> Value:
    """A division that rounds down, where DuckDB's rounds toward zero."""
    return sql("{0} // {1} - CAST({0} % {1} < 0 AS BIGINT)", BIGINT, count, unit) if unit > 1 else count


def _refuse_try_cast(value: Value, kind: Type, tries: bool) -> None:
    if tries:
        raise BadInputError(f"TRY_CAST cannot turn {value.type} into {kind}")


@cast_rule([Kind.STRING], types.DATETIMES)
def _from_text(value: Value, kind: Type, _: bool) -> Value:
    return time_texts.read(value, kind)


@cast_rule(types.DATETIMES, [Kind.STRING])
def _to_text(value: Value, _: Type, __: bool) -> Value:
    return time_texts.printed(value)


@cast_rule(types.DATETIMES, types.DATETIMES)
def _among_times(value: Value, kind: Type, tries: bool) -> Value:
    local = by_duckdb(value, TIMESTAMP_NTZ, tries) if value.type == DATE else wall_clock(value)
    return by_duckdb(local, DATE) if kind == DATE else instant(local) if kind == TIMESTAMP else local


@cast_rule([Kind.DATE], (*types.NUMBERS, Kind.BOOLEAN))
def _date_to_number(value: Value, kind: Type, tries: bool) -> Value:
    """Always null. The value stays in the SQL, since it may be the query's only aggregate."""
    _refuse_try_cast(value, kind, tries)
    return sql("CASE WHEN {0} IS NULL THEN {1} END", kind, value, null(kind))


@cast_rule([Kind.TIMESTAMP], types.NUMBERS)
def _timestamp_to_number(value: Value, kind: Type, tries: bool) -> Value:
    if kind.kind in types.INTEGERS:
        return by_duckdb(floored(micros(value), SECOND), kind, tries)
    return cast(sql("CAST({0} AS DOUBLE) / {1}", DOUBLE, micros(value), SECOND), kind, tries)


@cast_rule([Kind.TIMESTAMP], [Kind.BOOLEAN])
def _timestamp_to_boolean(value: Value, kind: Type, tries: bool) -> Value:
    _refuse_try_cast(value, kind, tries)
    return sql("{0} != 0", BOOLEAN, micros(value))


@cast_rule([Kind.BOOLEAN], [Kind.TIMESTAMP])
def _boolean_to_timestamp(value: Value, kind: Type, tries: bool) -> Value:
    _refuse_try_cast(value, kind, tries)
    return of_micros(by_duckdb(value, BIGINT), kind)


@cast_rule(types.NUMBERS, [Kind.TIMESTAMP])
def _number_to_timestamp(value: Value, kind: Type, _: bool) -> Value:
    if value.kind in types.FLOATS:
        template = "CASE WHEN isfinite({0}) THEN CAST(trunc(CAST({0} AS DOUBLE) * {1}) AS BIGINT) END"
        return of_micros(sql(template, BIGINT, value, SECOND), kind)
    if value.kind == Kind.DECIMAL:
        return of_micros(scaled_decimal(value, 6), kind)
    return of_micros(sql("CAST({0} AS BIGINT) * {1}", BIGINT, value, SECOND), kind)
