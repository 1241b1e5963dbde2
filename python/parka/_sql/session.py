"""Runs statements, and keeps what one leaves for the next: names, views and settings.

The modules that only writes need are imported where they are used, so that a query starts sooner.
"""

import os
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from typing import Any

from sqlglot import exp

from .. import _arguments as arguments
from .._arguments import Location, Options
from .._errors import BadInputError, StorageError, TableExistsError, TableNotFoundError
from .._records import Commit
from .._result import Result, of_commit, of_nothing, of_rows
from .._rows import empty_table
from .._statements import Parameters
from .._table import HudiTable
from . import reports
from .binding import Binding
from .catalog import Catalog, Name, View, target_of
from .columns import spark_name
from .commits import until_committed
from .consistent import SourceSnapshot
from .engine import Engine
from .insert_settings import INSERT_OPERATION, InsertSettings
from .queries import result_of, translated
from .syntax import allow_only, constant, expression, parse, refuse, sql_text

_TIME_ZONE = "spark.sql.session.timezone"
_OVERWRITE_MODES = ("hoodie.datasource.overwrite.mode", "spark.sql.sources.partitionoverwritemode")
# The starts of Spark's settings that change how fast a query runs, and never its result.
_TUNING = (
    *("spark.default.parallelism", "spark.driver.", "spark.executor.", "spark.sql.adaptive."),
    *("spark.sql.autobroadcastjointhreshold", "spark.sql.broadcasttimeout", "spark.sql.cbo.", "spark.sql.codegen."),
    *("spark.sql.files.maxpartitionbytes", "spark.sql.shuffle."),
)


def _of_any_commit(commit: Commit | None) -> Result:
    return of_nothing() if commit is None else of_commit(commit)


class Session:
    def __init__(
        self,
        tables: Mapping[str, Any],
        warehouse: Location | None = None,
        options: Options | None = None,
        storage_options: Options | None = None,
        memory_limit: str | int | None = None,
        threads: int | None = None,
        standard: bool = False,
        consistent: bool = False,
    ) -> None:
        if consistent and warehouse is None:
            raise BadInputError("consistent needs a warehouse, which is the lake of a mirror")
        self._mirrored_lake = warehouse if consistent else None
        self._standard = standard
        self._limits = arguments.open_options(options, storage_options, memory_limit, threads)
        settings = {
            "options": options,
            "storage_options": storage_options,
            "memory_limit": memory_limit,
            "threads": threads,
        }
        self._catalog = Catalog(tables, warehouse, settings)
        self._time_zone = "UTC" if standard else None  # As in a filter and an upsert.
        self._inserts = InsertSettings()

    def run(self, script: str, parameters: Parameters | None = None) -> Iterator[Result]:
        """Runs each statement as its result is taken. A script of none gives one empty result."""
        statements = parse(script, parameters)
        yield from map(self.execute, statements) if statements else [of_nothing()]

    def _binding(self) -> Binding:
        engine = Engine(self._limits.memory_limit_bytes, self._limits.threads, self._time_zone, self._standard)
        lake, storage_options = self._mirrored_lake, self._catalog.settings["storage_options"]
        return Binding(self._catalog, engine, None if lake is None else SourceSnapshot(lake, storage_options))

    def _table(self, node: exp.Expr) -> HudiTable:
        name = Name.of_table(node)
        allow_only(node, "a table's name", "this", "db", "catalog")
        return self._catalog.table(name)

    def _query(self, query: exp.Expr) -> Result:
        binding = self._binding()
        binding.bind(query)
        return result_of(binding.engine, query)

    def _write(self, statement: exp.Expr, run: Callable[[Any, Binding], Commit]) -> Result:
        target = target_of(statement)
        if isinstance(target, exp.Directory):
            raise refuse("INSERT OVERWRITE DIRECTORY")
        table = self._catalog.writable(Name.of_table(target))
        if target.meta.get("options"):
            raise refuse("an OPTIONS hint on the table that is written")
        return of_commit(until_committed(table, lambda: run(statement.copy(), self._binding())))

    def execute(self, statement: exp.Expr) -> Result:
        match statement:
            case exp.Query() | exp.Values():
                return self._query(statement)
            case exp.Insert():
                from .insert import insert

                return self._write(statement, lambda tree, binding: insert(tree, binding, self._inserts))
            case exp.Update() | exp.Delete() | exp.Merge():
                from .change import change

                return self._write(statement, change)
            case exp.Create() if statement.kind == "TABLE":
                from .define import create_table

                return _of_any_commit(create_table(statement, self._binding))
            case exp.Create() if statement.kind == "VIEW" and statement.find(exp.MaterializedProperty):
                from .materialized import create

                return _of_any_commit(create(statement, self._binding()))
            case exp.Refresh() if statement.args.get("kind") == "MATERIALIZED VIEW":
                from .materialized import refresh

                name = (
                    Name.of_table(statement.this)
                    if isinstance(statement.this, exp.Table)
                    else Name(statement.name, "", True)
                )
                return _of_any_commit(refresh(name, self._binding(), "full" in statement.meta))
            case exp.Drop() if statement.kind == "TABLE":
                from .drop import drop_table

                drop_table(statement, self._catalog)
                return of_nothing()
            case exp.Create() if statement.kind == "VIEW" and statement.find(exp.TemporaryProperty):
                return self._create_view(statement)
            case exp.Drop() if statement.kind == "VIEW" and statement.args.get("materialized"):
                from .materialized import drop

                drop(statement, self._catalog)
                return of_nothing()
            case exp.Drop() if statement.kind == "VIEW":
                return self._drop_view(statement)
            case exp.Cache() | exp.Uncache() | exp.Refresh() if not statement.expression:
                # Nothing is cached from one statement to the next, so there is only the name to check.
                if not statement.args.get("exists"):
                    self._query(exp.select("*").from_(statement.this.copy()))
                return of_nothing()
            case exp.Use() if statement.this.sql().lower() == "default":
                return of_nothing()
            case exp.Alter() if statement.kind == "TABLE":
                return _of_any_commit(self._alter(statement))
            case exp.TruncateTable() if len(statement.expressions) == 1:
                allow_only(statement, "TRUNCATE", "expressions")
                self._catalog.writable(Name.of_table(statement.expressions[0]))
                table = self._table(statement.expressions[0])
                return of_commit(until_committed(table, lambda: table.overwrite(empty_table(table.schema))))
            case exp.Describe():
                return self._describe(statement)
            case exp.Command():
                return self._command(statement.name, statement.expression)
            case exp.Condition() | exp.Alias():
                raise BadInputError(f"syntax error: no statement starts with {sql_text(statement).split()[0]}")
        raise refuse(" ".join(sql_text(statement).split()[: 2 if statement.args.get("kind") else 1]))

    def _create_view(self, statement: exp.Create) -> Result:
        allow_only(statement, "CREATE VIEW", "this", "kind", "replace", "properties", "expression")
        query, names = statement.expression, statement.this.expressions
        if not isinstance(query, exp.Query):
            raise refuse("a view that is not `name AS SELECT ...`")
        if names:
            alias = exp.TableAlias(
                this=exp.to_identifier("view"), columns=[name.find(exp.Identifier) for name in names]
            )
            query = exp.select("*").from_(exp.Subquery(this=query.copy(), alias=alias))

        name, views = Name.of_table(target_of(statement)), self._catalog.views
        if name.key in views and not statement.args.get("replace"):
            raise TableExistsError(f"the view {name} already exists")
        # Binding it without its own name shows that no chain of views leads back to it.
        self._catalog.views = {key: view for key, view in views.items() if key != name.key}
        try:
            with suppress(TableNotFoundError):
                self._catalog.find(name)
                raise TableExistsError(f"{name} already names a table")
            self._query(query.copy())
        finally:
            self._catalog.views = views
        views[name.key] = View(query.copy(), self._time_zone)
        return of_nothing()

    def _drop_view(self, statement: exp.Drop) -> Result:
        allow_only(statement, "DROP VIEW", "tables", "kind", "exists")
        for name in map(Name.of_table, statement.args["tables"]):
            if not self._catalog.views.pop(name.key, None) and not statement.args.get("exists"):
                raise TableNotFoundError(f"there is no view named {name}")
        return of_nothing()

    def _alter(self, statement: exp.Alter) -> Commit | None:
        from . import insert

        allow_only(statement, "ALTER TABLE", "this", "kind", "actions")
        actions = statement.actions
        if len(actions) == 1 and isinstance(actions[0], exp.DropPartition):
            return insert.drop_partitions(statement.this, actions[0], self._binding())
        raise refuse(f"ALTER TABLE {', '.join(action.sql() for action in actions)}")

    def _describe(self, statement: exp.Describe) -> Result:
        allow_only(statement, "DESCRIBE", "this", "kind", "style")
        subject = statement.this
        if statement.text("style").upper() == "HISTORY":
            return reports.history(self._table(subject), statement.meta.get("limit"))
        if isinstance(subject, exp.Table):
            name = Name.of_table(subject)
            found = None if name.key in self._catalog.views else self._catalog.find(name)[0]
            if isinstance(found, HudiTable) and not subject.args.get("version"):
                return reports.description(found, bool(statement.args.get("style")))
            subject = exp.select("*").from_(subject)
        if not isinstance(subject, exp.Query):
            raise refuse(f"DESCRIBE {subject.key.upper()}")
        rows = [(field.name, spark_name(field.type), None) for field in self._query(subject).schema]
        return of_rows(reports.columns("col_name data_type comment"), rows)

    def _command(self, words: str, rest: exp.Expr) -> Result:
        match words:
            case "CALL":
                from .procedures import call

                return call(rest, self._catalog)
            case "ALTER TABLE":
                return _of_any_commit(rest.meta["action"](self._table(rest.expressions[0])))
            case "INDEX":
                run: Callable[[HudiTable], Result] = rest.meta["action"]
                return run(self._table(rest.expressions[0]))
            case "SHOW TABLES":
                return of_rows(reports.columns("tableName"), ([name] for name in self._catalog.names()))
            case "SHOW PARTITIONS":
                return reports.partitions(self._table(rest))
            case "SHOW TBLPROPERTIES":
                return reports.properties(self._table(rest))
            case "EXPLAIN" if isinstance(rest, exp.Query):
                binding = self._binding()
                binding.bind(rest)
                with binding.engine.connect() as connection:
                    plan = connection.plan(translated(connection, rest).sql)
                return of_rows(reports.columns("plan"), ([line] for line in plan.splitlines()))
            case "EXPLAIN":
                raise refuse("EXPLAIN of anything but a query")
            case "RESET":
                return self._set(rest.name, None)
        if zone := re.fullmatch(r"TIME\s+ZONE\s+(.*)", rest.name, re.IGNORECASE | re.DOTALL):
            return self._set(_TIME_ZONE, constant(expression(zone[1]), "the time zone"))
        name, equals, value = (part.strip() for part in rest.name.partition("="))
        if not equals:
            raise refuse("SET without `name = value`")
        return self._set(name, constant(expression(value), name) if value.startswith(("'", '"')) else value)

    def _set(self, name: str, value: str | None) -> Result:
        if name.lower() == _TIME_ZONE:
            with Engine(self._limits.memory_limit_bytes, self._limits.threads, value).connect():
                self._time_zone = value
        elif name.lower() in _OVERWRITE_MODES:
            modes = {"static": 0, "dynamic": 1}
            self._inserts.dynamic_overwrite = bool(arguments.choice(name, (value or "static").lower(), modes))
        elif name == INSERT_OPERATION:
            operations = {"upsert": 0, "insert": 1, "bulk_insert": 1}
            self._inserts.appends = bool(arguments.choice(name, (value or "upsert").lower(), operations))
        elif name.lower().startswith(_TUNING):
            pass
        elif not name.startswith("hoodie."):
            raise refuse(f"the setting '{name}'")
        else:
            # Opening checks the options before it looks for a table.
            with suppress(TableNotFoundError, StorageError):
                HudiTable(os.devnull, {} if value is None else {name: value})
            self._catalog.set_option(name, value)
        return of_nothing()
