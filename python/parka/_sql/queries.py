"""Translates a bound query, and gives its rows."""

from sqlglot import exp

from .._result import Result
from .engine import Connection, Engine
from .spark.rows import Rows
from .spark.translator import Translator


def translated(connection: Connection, query: exp.Expr, common: exp.Expr | None = None) -> Rows:
    """`common` is a WITH that stands before the statement.

    The SQL is for the types that the sources have now. After a file is read again in other types, translate again.
    """
    translator = Translator(connection)
    definitions = translator.define(common)
    rows = translator.query(query)
    return Rows(f"{definitions}({rows.sql})", rows.names, rows.types) if definitions else rows


def result_of(engine: Engine, query: exp.Expr) -> Result:
    with engine.connect() as connection:
        rows = translated(connection, query)
        return engine.result(rows.sql, connection.schema(rows.sql, rows.types))
