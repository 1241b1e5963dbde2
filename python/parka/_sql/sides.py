"""Translates the expressions of an UPDATE, DELETE or MERGE, which see the target's columns, the source's, or both."""

from collections.abc import Sequence

from sqlglot import exp

from .._duckdb import quoted
from .clauses import Match
from .engine import Connection
from .layout import dotted
from .spark.expressions import Expressions
from .spark.relations import Relations
from .spark.rows import Rows
from .spark.scope import Column
from .spark.translator import Translator
from .spark.values import Value

SOURCE = '"$source"'  # The temporary table of a MERGE's source rows.


def _columns(rows: Rows, alias: str) -> list[Column]:
    pairs = zip(rows.names, rows.types, strict=True)
    return [Column(name, Value(dotted(alias, name), kind, is_cheap=True), alias) for name, kind in pairs]


class Sides:
    """For the types that the statement's sources have now. After a file is read again, make another."""

    def __init__(self, statement: exp.Expr, connection: Connection) -> None:
        self._connection, self._translator = connection, Translator(connection)
        self.common_tables = self._translator.define(statement.args.get("with_"))
        target = statement.this
        self._target = _columns(self._translator.describe(f"FROM {quoted(target.name)}"), target.alias)
        self._source: list[Column] = []

    def source_rows(self, using: exp.Expr) -> Rows:
        source = Relations(self._translator, None).item(using)
        visible = [column for column in source.columns if not column.needs_table]
        rows = self._translator.projection(visible, f"FROM {source.sql}")
        return Rows(f"{self.common_tables}{rows.sql}", rows.names, rows.types)

    def store_source(self, using: exp.Expr, alias: str) -> None:
        """It is read once, so that every clause sees the same rows."""
        rows = self.source_rows(using)
        self._connection.store(SOURCE, rows.sql)
        self._source = _columns(rows, alias)

    def seen_by(self, match: Match, more: Sequence[Column] = ()) -> Expressions:
        """Each kind of clause sees only the side that has a row."""
        target = [] if match == Match.SOURCE_ONLY else self._target
        source = [] if match == Match.TARGET_ONLY else self._source
        return self._translator.expressions([*target, *source, *more])

    def stand_in(self, name: str, text: str, like: str) -> Column:
        """A column that stands for a piece of DuckDB's SQL, whose type is that of the constant `like`."""
        return Column(name, Value(f"({text})", self._translator.type_in_duckdb(like)))
