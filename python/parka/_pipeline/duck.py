"""DuckDB, set up so that a query's answer depends on its source alone."""

import json
import re
import sys
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from functools import cache
from itertools import chain
from typing import Any, Literal

import duckdb
import pyarrow as pa

from .._duckdb import Connection, Database, quoted
from .._duckdb.source import Readable
from .._rows import View

FunctionKind = Literal["scalar", "aggregate", "unnest"]

_LEAST_MEMORY_BYTES = 128 << 20
_FUNCTIONS = "SELECT DISTINCT lower(function_name), function_type, stability, macro_definition FROM duckdb_functions()"


def _set_up(database: duckdb.DuckDBPyConnection) -> None:
    for setting in ("TimeZone = 'UTC'", "Calendar = 'gregorian'", "enable_external_access = false"):
        database.execute(f"SET GLOBAL {setting}").fetchall()


class Functions:
    """DuckDB's catalog of functions, from the rows of _FUNCTIONS."""

    def __init__(self, rows: list[tuple[Any, ...]]) -> None:
        self.volatile = frozenset(name for name, _, stability, _ in rows if stability == "VOLATILE")
        self.kinds: dict[str, FunctionKind] = {name: "scalar" for name, *_ in rows}
        self.kinds |= {name: "aggregate" for name, kind, *_ in rows if kind == "aggregate"}
        self.kinds |= {"unnest": "unnest", "unlist": "unnest"}

        # A macro is of the kind of what it calls, other than within a subquery.
        bodies = [(name, body.lower().partition("(select ")[0]) for name, kind, _, body in rows if kind == "macro"]
        calls = [(name, called) for name, body in bodies for called in re.findall(r'(\w+)"?\(', body)]
        while found := {
            name: kind
            for name, called in calls
            if self.kinds[name] == "scalar" and (kind := self.kinds.get(called, "scalar")) != "scalar"
        }:
            self.kinds |= found


@cache
def built_in_functions() -> Functions:
    with duckdb.connect() as connection:
        return Functions(connection.execute(_FUNCTIONS).fetchall())


class Duck(Connection):
    """One hop's connection. Each query comes with the views that it reads. `check_stop` raises to end a query."""

    def __init__(
        self,
        memory_limit_bytes: int,
        threads: int,
        check_stop: Callable[[], None],
        sources: Sequence[str] = ("source",),
        time_zone: str | None = None,
    ) -> None:
        limit_bytes = memory_limit_bytes and max(memory_limit_bytes, _LEAST_MEMORY_BYTES)
        super().__init__(Database(limit_bytes, threads, _set_up, loads_extensions=False))
        self._check_stop, self._sources = check_stop, sources
        self._functions: Functions | None = None
        self._optimizes = True
        self._streams: list[Generator[pa.RecordBatch, None, None]] = []
        if time_zone is not None:
            self.execute("SET SESSION TimeZone = ?", [time_zone])

    def before_query(self, query: str) -> None:
        """A materialized view's SQL may call the functions that stand in for Spark's. Translating it loads them."""
        if callbacks := sys.modules.get("parka._sql.spark.callbacks"):
            callbacks.install_those_in(query, self.database)

    def on_tick(self, has_given_rows: bool) -> None:
        self._check_stop()

    def describe(self, message: str) -> str:
        if unknown := re.match(r"Table with name (.+?) does not exist", message):
            names = ", ".join(f"`{name}`" for name in self._sources)
            return f"its SQL names the table {unknown[1]}, but the hop reads the table{'s' * (', ' in names)} {names}"
        return f"its SQL failed: {message}"

    def end_streams(self) -> None:
        """One that a failed write left half read would otherwise end whenever it is collected, amid another query."""
        while self._streams:
            self._streams.pop().close()

    def close(self) -> None:
        self.end_streams()
        super().close()

    @contextmanager
    def _reading(self, views: Mapping[str, Readable]) -> Iterator[None]:
        try:
            for name, view in views.items():
                self.register(name, view)
            yield
        finally:
            self.unregister(*views)

    def run(self, statement: str, /, **views: Readable) -> None:
        with self._reading(views):
            self.execute(statement)

    def answer(self, sql: str, /, **views: Readable) -> pa.Table:
        with self._reading(views):
            return self.table(sql)

    def batches(self, sql: str, /, **views: Readable) -> Iterator[pa.RecordBatch]:
        """The query starts when its first batch is asked for, and no other may until its last has been."""

        def checked() -> Generator[pa.RecordBatch, None, None]:
            self.optimize(True)
            with self._reading(views), closing(self.stream(sql)) as batches:
                for batch in batches:
                    self._check_stop()
                    yield batch

        self._streams.append(checked())
        return self._streams[-1]

    def reader(self, sql: str) -> pa.RecordBatchReader:
        """As `batches`, but the query starts at once, so that its columns are known."""
        batches = self.batches(sql)
        if (first := next(batches, None)) is None:
            return self.table(sql).to_reader()
        return pa.RecordBatchReader.from_batches(first.schema, chain([first], batches))

    def optimize(self, is_on: bool) -> None:
        """Turns the optimizer on or off. A query that is read as a stream always has it."""
        if is_on != self._optimizes:
            self.execute(f"SET SESSION enable_optimizer = {is_on}")
            self._optimizes = is_on

    def kind_of(self, function: str) -> FunctionKind:
        name = function.lower()
        if name not in (self._functions or built_in_functions()).kinds:  # It was defined on this database.
            self._functions = Functions(self.execute(_FUNCTIONS))
        return (self._functions or built_in_functions()).kinds.setdefault(name, "scalar")

    def _call(self, function: str, argument: str, options: str = "") -> str:
        return str(self.execute(f"SELECT {function}(?{options})", [argument])[0][0])

    def syntax(self, sql: str) -> Any:
        """DuckDB's parse tree, or an object with `error` set."""
        return json.loads(self._call("json_serialize_sql", sql))

    def spelling(self, node: Any) -> str:
        return self._call("json_deserialize_sql", json.dumps({"statements": [{"node": node}]}))

    def plan(self, sql: str) -> Any:
        """The bound and unoptimized plan, or None if DuckDB cannot make or describe it."""
        reply = json.loads(self._call("json_serialize_plan", sql, ", optimize := false, skip_null := true"))
        return next(iter(reply.get("plans", ())), None)

    @contextmanager
    def empty_tables(self, schemas: Mapping[str, pa.Schema]) -> Iterator[None]:
        """DuckDB describes plans only over what is its own. A view's columns keep their order there."""
        try:
            for name, schema in schemas.items():
                with self._reading({"parka_shape": View(schema, lambda _: ())}):
                    types = self.bind("FROM parka_shape")[1]
                nulls = (f"NULL::{own} AS {quoted(column)}" for column, own in zip(schema.names, types, strict=True))
                self.execute(f"CREATE OR REPLACE TEMP VIEW {quoted(name)} AS SELECT {', '.join(nulls)} WHERE false")
            yield
        finally:
            for name in schemas:
                self.run(f"DROP VIEW IF EXISTS {quoted(name)}")
