"""Python functions that DuckDB calls for each row, for what its own SQL cannot say. They are slow, so they are rare."""

import re
from collections.abc import Callable, Sequence
from functools import partial, wraps
from typing import Any

import duckdb
from duckdb.func import FunctionNullHandling

from ..._duckdb import Database
from ..._errors import BadInputError
from .types import STRING, Type
from .values import Value, failure, slots, sql

_CALLBACKS: dict[str, tuple[Callable[..., Any], Sequence[Type], Type]] = {}


def callback(takes: Sequence[Type], gives: Type) -> Callable[[Callable[..., Any]], Callable[..., Value]]:
    """Turns a function of Python values into one of translated expressions. A null argument gives null."""

    def wrap(function: Callable[..., Any]) -> Callable[..., Value]:
        name = f"parka_{function.__name__.lstrip('_')}"
        assert name not in _CALLBACKS, name
        _CALLBACKS[name] = (function, takes, gives)
        return lambda *operands: sql(f"{name}({slots(len(operands))})", gives, *operands)

    return wrap


@callback([STRING], STRING)
def _fail(message: str) -> str:
    raise BadInputError(message)


def failure_over(operands: Sequence[Value], message: Value, kind: Type) -> Value:
    """A `failure` within a computation of these operands.

    DuckDB never folds what holds its own `error`, so a constant that is made with it could not be pushed into a scan.
    """
    if not all(operand.is_constant for operand in operands):
        return failure(message, kind)
    return sql("CAST({0} AS {type})", kind, _fail(message))


def _passing_nulls(function: Callable[..., Any]) -> Callable[..., Any]:
    # DuckDB would pass over the nulls itself, but then forbids the function to return one.
    # It counts the parameters by the signature, which `wraps` passes on.
    return wraps(function)(lambda *arguments: None if None in arguments else function(*arguments))


def _install(name: str, connection: duckdb.DuckDBPyConnection) -> None:
    function, takes, gives = _CALLBACKS[name]
    parameters: list[Any] = [kind.duckdb for kind in takes]
    connection.create_function(
        name, _passing_nulls(function), parameters, gives.duckdb, null_handling=FunctionNullHandling.SPECIAL
    )


def install_those_in(query: str, database: Database) -> None:
    """Each takes DuckDB about a millisecond to install, and most queries call none."""
    for name in set(re.findall(r"parka_\w+", query)):
        if name in _CALLBACKS:
            database.define(name, partial(_install, name))
