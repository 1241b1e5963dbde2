"""Spark's casts, with ANSI mode off. Each pair of kinds has its rule in one table, and any other pair is refused."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from itertools import product

from ..._errors import BadInputError
from . import functions, types
from .types import Kind, Type
from .values import Value, constant, null, sql

# A rule gets the value, the type, and whether this is TRY_CAST, which gives null wherever the value does not fit.
Rule = Callable[[Value, Type, bool], Value]
RULES: dict[tuple[Kind, Kind], Rule] = {}
CALENDAR_RULES: dict[tuple[Type, Type], Rule] = {}  # For the calendar interval, which has no kind of its own.


def cast_rule(sources: Iterable[Kind], targets: Iterable[Kind]) -> Callable[[Rule], Rule]:
    def register(rule: Rule) -> Rule:
        for pair in product(sources, targets):
            assert pair not in RULES, pair
            RULES[pair] = rule
        return rule

    return register


def by_duckdb(value: Value, kind: Type, tries: bool = False) -> Value:
    """The rule for the pairs on which DuckDB's own cast agrees with Spark's."""
    return sql("TRY_CAST({0} AS {type})" if tries else "CAST({0} AS {type})", kind, value)


def native(value: Value) -> Value:
    """In one of Spark's types, if there is one near its own."""
    if value.type.nearest and value.type.has_nanoseconds:
        # DuckDB's cast would round, which takes the last instant of a year into the next.
        make = "make_timestamptz" if value.type.nearest == types.TIMESTAMP else "make_timestamp"
        nanos = sql("epoch_ns({0})", types.BIGINT, value)
        return sql(f"{make}({{0}} // 1000 - CAST({{0}} % 1000 < 0 AS BIGINT))", value.type.nearest, nanos)
    return by_duckdb(value, value.type.nearest) if value.type.nearest else value


def _holds_integer(kind: Type, number: int) -> bool:
    if kind.kind in types.INTEGERS:
        return kind.limits[0] <= number <= kind.limits[1]
    return kind.kind == Kind.DECIMAL and abs(number) < 10 ** (kind.precision - kind.scale)


def cast(value: Value, kind: Type, tries: bool = False) -> Value:
    if value.type == kind:
        return value
    if value.known is None and value.kind not in types.NESTED:  # Only their rules know which casts exist.
        return null(kind)
    if value.kind in types.INTEGERS and isinstance(value.known, int) and _holds_integer(kind, value.known):
        return constant(value.known, kind)

    if value.type.nearest and kind.kind not in (Kind.FOREIGN, Kind.STRING):
        result = cast(native(value), kind, tries)
    elif rule := functions.search(lambda: CALENDAR_RULES.get((value.type, kind)), ["interval_texts"]):
        result = rule(value, kind, tries)
    elif value.kind == Kind.VOID or Kind.FOREIGN in (value.kind, kind.kind):
        result = by_duckdb(value, kind, tries)
    elif rule := functions.search(lambda: RULES.get((value.kind, kind.kind)), functions.CASTS):
        result = rule(value, kind, tries)
    else:
        raise BadInputError(f"{value.type} cannot be cast to {kind}")
    return replace(result, is_constant=value.is_constant, is_literal=False)
