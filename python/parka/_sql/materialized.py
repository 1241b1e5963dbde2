"""Materialized views. Each is a hop of a pipeline whose definition is stored in its own table's commits.

What is stored is the statement as it was written, with the places that its names stood for. A refresh translates it
again, for the columns that those tables have by then, and rebuilds the view if that gives another query.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

from sqlglot import exp

from .._duckdb import quoted
from .._errors import BadInputError, ParkaError, TableExistsError, TableNotFoundError
from .._files import Files, read_files
from .._pipeline.hop import Hop, place
from .._pipeline.lineage import absolute, relative
from .._pipeline.notes import note, read_note
from .._pipeline.on_demand import bring_up_to_date
from .._pipeline.pipeline import Pipeline
from .._records import Commit
from .._table import HudiTable
from .binding import Binding, _names_common_table
from .catalog import MATERIALIZED_VIEW, Catalog, Name, target_of
from .columns import META_COLUMNS
from .define import _KEY_FIELDS, _Definition, _existing
from .engine import Engine
from .queries import translated
from .spark.functions.time_texts import HAS_CLOCK
from .spark.functions.time_zones import SESSION_ZONE, duckdb_zone
from .syntax import allow_only, parse, refuse

_HOP = "view"

Source = dict[str, Any]
"""As a hop has it."""


@dataclass(frozen=True)
class _View:
    statement: str
    sources: dict[str, Source]
    """By the key of each name in the statement."""
    time_zone: str | None

    def moved(self, move: Any, base: str) -> "_View":
        def placed(source: Source) -> Source:
            return {key: value if key == "file_options" else move(value, base) for key, value in source.items()}

        return _View(self.statement, {name: placed(source) for name, source in self.sources.items()}, self.time_zone)


@dataclass(frozen=True)
class _ViewHop(Hop):
    view: _View | None = field(default=None, kw_only=True)

    def _notes(self, target: HudiTable | None) -> dict[str, str]:
        assert self.view is not None
        return note(target, MATERIALIZED_VIEW, vars(self.view.moved(relative, place(self.table))))


class _NamingEngine(Engine):
    """Its names for the tables become those of the hop's sources."""

    def add(self, source: object) -> str:
        name = f"table{len(self.sources) + 1}"
        self.sources[name] = source
        return name


# The statement.


def _source_of(catalog: Catalog, node: exp.Table) -> Source:
    if not isinstance(node.this, exp.Identifier | exp.Literal):
        raise refuse(f"{node.this.name}() in a materialized view")
    name = Name.of_table(node)
    if name.key in catalog.views:
        raise BadInputError(f"a materialized view cannot read {name}, which ends with the session")

    found, options = catalog.find(name)
    if options or node.meta.get("options") or node.args.get("version"):
        raise refuse(f"anything but the present snapshot of {name} in a materialized view")
    if isinstance(found, HudiTable):
        return {"table": place(found._outline()["uri"])}
    if not isinstance(found, Files) or len(paths := found._files.paths or ()) != 1 or not os.path.isfile(paths[0]):
        raise BadInputError(f"a materialized view reads tables and single files, and {name} is neither")
    file_options = {key.decode(): value.decode() for key, value in found._files.file_options}
    return {"file": place(os.fsdecode(paths[0])), "file_options": file_options}


def _sources_of(catalog: Catalog, query: exp.Expr) -> dict[str, Source]:
    if meta := [each.name for each in query.find_all(exp.Identifier) if each.name.lower() in META_COLUMNS]:
        raise refuse(f"{meta[0]} in a materialized view")

    sources: dict[str, Source] = {}
    for node in query.find_all(exp.Table):
        if _names_common_table(node) or (isinstance(node.this, exp.Func) and node.this.name.lower()[:5] != "hudi_"):
            continue
        source = _source_of(catalog, node)
        if sources.setdefault(Name.of_table(node).key, source) != source:
            raise BadInputError(f"two of its paths differ only in case from {node.name}")
    if not sources:
        raise BadInputError("a materialized view must read a table or a file")
    return sources


def _named_query(statement: exp.Create) -> exp.Expr:
    query, names = statement.expression, statement.this.expressions
    if not isinstance(query, exp.Query):
        raise refuse("a materialized view that is not `name AS SELECT ...`")
    if not names:
        return query.copy()
    alias = exp.TableAlias(this=exp.to_identifier("view"), columns=[name.find(exp.Identifier) for name in names])
    return exp.select("*").from_(exp.Subquery(this=query.copy(), alias=alias))


# The hop.


@contextmanager
def _without_clock() -> Iterator[None]:
    token = HAS_CLOCK.set(False)
    try:
        yield
    finally:
        HAS_CLOCK.reset(token)


def _translate(view: _View, session: Binding) -> tuple[str, dict[str, Source], str]:
    """The query in DuckDB's dialect, its sources, and the time zone that it is for."""
    catalog, limits = Catalog({}, None, session.catalog.settings | {"options": None}), session.engine
    for name, source in view.sources.items():
        is_file = "file" in source
        catalog.named[name] = (
            read_files(source["file"], file_options=source["file_options"])
            if is_file
            else catalog.open(source["table"])
        )
    places = {id(catalog.named[name]): source for name, source in view.sources.items()}

    [statement] = parse(view.statement, None)
    assert isinstance(statement, exp.Create)
    query, engine = _named_query(statement), _NamingEngine(limits.memory_limit_bytes, limits.threads, view.time_zone)
    binding = Binding(catalog, engine)
    binding.bind(query)
    places |= {id(scan): places[id(table)] for table, scans in binding._sources.items() for scan in scans.values()}

    with engine.connect() as connection, _without_clock():
        rows = translated(connection, query)
        sql, own_types, zone = rows.sql, connection.columns(rows.sql)[1], SESSION_ZONE.get()
    if "HUGEINT" in own_types:  # As a query's result has it.
        casts = (
            f"CAST({quoted(name)} AS BIGINT) AS {quoted(name)}"
            for name, kind in zip(rows.names, own_types, strict=True)
            if kind == "HUGEINT"
        )
        sql = f"SELECT * REPLACE ({', '.join(casts)}) FROM ({sql})"
    return sql, {name: places[id(source)] for name, source in engine.sources.items()}, zone


def _hop(view: _View, uri: str, session: Binding, **layout: Any) -> _ViewHop:
    sql, sources, zone = _translate(view, session)
    settings = session.catalog.settings | {"options": session.catalog.options | layout.pop("options", {})}
    stored = _View(view.statement, view.sources, view.time_zone or zone)
    in_duckdb = duckdb_zone(zone) or zone
    return _ViewHop(
        _HOP,
        table=uri,
        sources=sources,
        sql=sql,
        time_zone=None if in_duckdb in ("UTC", "Etc/UTC") else in_duckdb,
        view=stored,
        **settings,
        **layout,
    )


@contextmanager
def _speaking_of(name: Name) -> Iterator[None]:
    try:
        yield
    except ParkaError as error:
        if str(error).startswith(f"hop {_HOP}: "):
            error.args = (f"the materialized view {name}: {str(error).removeprefix(f'hop {_HOP}: ')}",)
        raise


def _release(view: _View, uri: str, catalog: Catalog) -> None:
    """Ends its holds. A source that is gone has none."""
    tables = {f"table{n}": source for n, source in enumerate(view.sources.values()) if "table" in source}
    storage = catalog.settings["storage_options"]
    for sources in [tables, *({name: source} for name, source in tables.items())] if tables else ():
        with suppress(TableNotFoundError):
            Pipeline([Hop(_HOP, table=uri, sources=sources, sql="SELECT 1", storage_options=storage)]).release()


def _stored(table: HudiTable, name: Name) -> tuple[_View, str]:
    details, uri = read_note(table, MATERIALIZED_VIEW), place(table._outline()["uri"])
    if details is None:
        raise BadInputError(f"{name} is a table, and no materialized view")
    return _View(**details).moved(absolute, uri), uri


# The statements.


def create(statement: exp.Create, session: Binding) -> Commit | None:
    allow_only(statement, "CREATE MATERIALIZED VIEW", "this", "kind", "exists", "replace", "properties", "expression")
    catalog, name, definition = session.catalog, Name.of_table(target_of(statement)), _Definition()
    for part in statement.args["properties"].expressions:
        if not isinstance(part, exp.MaterializedProperty):
            definition.take(part)
    where = definition.location or catalog.place_for(name)
    if where is None:
        raise BadInputError(f"there is no place for the materialized view {name}: give a LOCATION, or a warehouse")

    there = _existing(catalog, where)
    is_taken = name.key in catalog.views or (there is not None and there.latest_commit() is not None)
    if is_taken and statement.args.get("exists"):
        return None
    if is_taken and (there is None or not statement.args.get("replace")):
        raise TableExistsError(f"{name} already exists")
    old = _stored(there, name)[0] if is_taken and there is not None else None

    uri = place(where._outline()["uri"] if isinstance(where, HudiTable) else where)
    view = _View(statement.meta["text"], _sources_of(catalog, _named_query(statement)), session.engine.time_zone)
    keys = [definition.options.pop(option, None) for option in _KEY_FIELDS]
    if there is None:  # As CREATE TABLE names the table and its partitions.
        definition.options.setdefault("hoodie.datasource.write.hive_style_partitioning", "true")

    with _speaking_of(name):
        layout = {"record_key": next(filter(None, keys), None), "partition_by": definition.partition_by or None}
        hop = _hop(view, uri, session, options=definition.options, **layout)
        try:
            commit = bring_up_to_date(hop, rebuilds=True)
        except ParkaError:
            if old is None:
                _release(view, uri, catalog)
            raise
    if old is not None:
        gone = {key: source for key, source in old.sources.items() if source not in view.sources.values()}
        _release(_View("", gone, None), uri, catalog)

    catalog.named[name.key] = where
    return commit


def refresh(name: Name, session: Binding, in_full: bool) -> Commit | None:
    table = session.catalog.table(name)
    with _speaking_of(name):
        return bring_up_to_date(_hop(*_stored(table, name), session), in_full)


def drop(statement: exp.Drop, catalog: Catalog) -> None:
    """Its files go too, since they can be computed again."""
    allow_only(statement, "DROP MATERIALIZED VIEW", "tables", "kind", "exists", "materialized")
    for name in map(Name.of_table, statement.args["tables"]):
        with suppress(*[TableNotFoundError] * bool(statement.args.get("exists"))):
            table = catalog.table(name)
            _release(*_stored(table, name), catalog)
            table.drop(purge=True)
            catalog.forget(name)
