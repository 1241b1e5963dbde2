"""Casts among numbers, booleans and text."""

from .. import types
from ..casts import by_duckdb, cast_rule
from ..types import Kind

cast_rule((*types.NUMBERS, Kind.BOOLEAN), (*types.NUMBERS, Kind.BOOLEAN, Kind.STRING))(by_duckdb)
cast_rule([Kind.STRING], (*types.NUMBERS, Kind.BOOLEAN))(by_duckdb)
