"""Casts to and from dates and timestamps."""

from .. import types
from ..casts import by_duckdb, cast, cast_rule
from ..registry import Context
from ..types import Kind, Type
from ..values import Value, string

cast_rule(types.DATETIMES, (*types.DATETIMES, Kind.STRING))(by_duckdb)
cast_rule([Kind.STRING], types.DATETIMES)(by_duckdb)


def typed_literal(text: str, kind: Type, context: Context) -> Value:
    """`DATE '...'` or `TIMESTAMP '...'`. Unlike a cast, it is an error if the text is none."""
    return cast(string(text), kind)
