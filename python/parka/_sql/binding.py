"""Puts a pinned scan in place of each table in a statement, so that it sees one instant of each."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from sqlglot import exp

from .._duckdb import Pushdown, as_source
from .._errors import BadInputError, CommitConflictError
from .._files import Files
from .._result import Result
from .._rows import Scan
from .._table import HudiTable, _Query
from . import names, reports
from .byte_texts import settle_byte_texts
from .catalog import QUERY_TYPE, Catalog, Name, View
from .columns import META_COLUMNS
from .consistent import SourceSnapshot
from .engine import Engine
from .spark.translator import Translator
from .syntax import allow_only, constant, refuse
from .uuid_filters import uuid_conditions

ReadOptions = tuple[tuple[str, str], ...]
_PRESENT: ReadOptions = ()
_REPORTS: dict[str, Callable[..., Result]] = {
    "hudi_query_timeline": reports.timeline,
    "hudi_filesystem_view": reports.file_system_view,
}
# How many arguments each takes.
_FUNCTIONS = {
    "hudi_query": (2, "(table, 'snapshot' or 'read_optimized')"),
    "hudi_table_changes": (3, "(table, 'latest_state' or 'cdc', start[, end])"),
    "hudi_query_timeline": (1, "(table[, archived])"),
    "hudi_filesystem_view": (1, "(table[, partition])"),
}


def _names_common_table(table: exp.Table) -> bool:
    """A common table sees only those before it, unless it is recursive."""
    inner: exp.Expr = table
    while inner.parent is not None and not table.db:
        outer, visible = inner.parent, []
        if isinstance(outer, exp.With):
            visible = outer.expressions if outer.recursive else outer.expressions[: inner.index]
        elif not isinstance(inner, exp.With) and outer.args.get("with_"):
            visible = outer.args["with_"].expressions
        if any(common.alias.lower() == table.name.lower() for common in visible):
            return True
        inner = outer
    return False


def _plan_together(table: HudiTable, queries: list[ReadOptions], meta: bool) -> dict[ReadOptions, Scan]:
    """The first scan fixes the state. One that needs more history than that has goes first in the next round."""
    while True:
        scans: dict[ReadOptions, Scan] = {}
        for options in queries:
            first = next(iter(scans.values()), None)
            try:
                scans[options] = table._scan(
                    _Query.SNAPSHOT, None, None, meta, spark_options=dict(options), same_state_as=first
                )
            except CommitConflictError:
                if first is None:
                    raise
                queries = [options, *(other for other in queries if other != options)]
                break
        else:
            return scans


def _stand_in(table: exp.Table, name: str) -> None:
    if not table.alias:
        table.set("alias", exp.TableAlias(this=exp.to_identifier(table.name or name, True)))
    table.set("this", exp.to_identifier(name, True))
    for part in ("db", "catalog"):
        table.set(part, None)


@dataclass
class Binding:
    catalog: Catalog
    engine: Engine
    transaction: SourceSnapshot | None = None
    _wanted: dict[HudiTable, dict[ReadOptions, list[exp.Table]]] = field(default_factory=dict)
    _sources: dict[HudiTable, dict[ReadOptions, Pushdown]] = field(default_factory=dict)
    _other_columns: dict[str, list[str]] = field(default_factory=dict)
    _files: list[tuple[exp.Table, Files]] = field(default_factory=list)

    def _want(self, table: HudiTable, options: dict[str, str], node: exp.Table) -> None:
        options = options | node.meta.get("options", {})
        if version := node.args.get("version"):
            if version.name != "TIMESTAMP" or version.args.get("kind") != "AS OF":
                raise refuse(f"{version.name} {version.args.get('kind')}, unlike TIMESTAMP AS OF,")
            options["as.of.instant"] = self.time(version.pop().expression)
        self._wanted.setdefault(table, {}).setdefault(tuple(sorted(options.items())), []).append(node)

    def time(self, node: exp.Expr) -> str:
        if isinstance(node.unnest(), exp.Literal):
            return constant(node, "a time")
        if node.find(exp.Table, exp.Column):
            raise refuse("a time that reads a table or a column")
        with self.engine.connect() as connection:
            translator = Translator(connection)
            return str(translator.evaluate(translator.expressions().value(node)))

    def _function(self, node: exp.Table) -> None:
        function = node.this.name.lower()
        if function not in _FUNCTIONS:
            return
        least, signature = _FUNCTIONS[function]
        given = node.this.expressions
        if not least <= len(given) <= least + ("[" in signature):
            raise BadInputError(f"{function} takes {signature}")
        table = self.catalog.table(Name.of_text(constant(given[0], "the table")))
        rest = [constant(value, f"an argument of {function}") for value in given[1:2]]
        if function in _REPORTS:
            _stand_in(node, self.engine.add(_REPORTS[function](table, *rest).to_arrow()))
        elif function == "hudi_query":
            if rest[0] not in ("snapshot", "read_optimized"):
                raise BadInputError(f"{function} takes {signature}, not '{rest[0]}'")
            self._want(table, {QUERY_TYPE: rest[0]}, node)
        else:
            ends = ["hoodie.datasource.read.begin.instanttime", "hoodie.datasource.read.end.instanttime"]
            options = {QUERY_TYPE: "incremental", "hoodie.datasource.query.incremental.format": rest[0]}
            self._want(table, options | dict(zip(ends, map(self.time, given[2:]), strict=False)), node)

    def _view(self, node: exp.Table, view: View) -> None:
        allow_only(node, "a view", "this", "alias", "pivots", "sample", "joins", "laterals")
        if view.time_zone != self.engine.time_zone:  # Spark would keep the old zone for that part of the query.
            raise BadInputError(f"the time zone has changed since the view {node.name} was made; create it again")
        query = view.query.copy()
        self._visit(query.find_all(exp.Table))
        alias = node.args.get("alias") or exp.TableAlias(this=node.this)
        node.replace(exp.Subquery(**(node.args | {"this": query, "alias": alias})))

    def _visit(self, tables: Iterable[exp.Table]) -> None:
        for node in list(tables):
            if isinstance(node.this, exp.Anonymous):
                self._function(node)
            elif isinstance(node.this, exp.Identifier | exp.Literal) and not _names_common_table(node):
                self._named(node)

    def _named(self, node: exp.Table) -> None:
        name = Name.of_table(node)
        if name.key in self.catalog.views:
            self._view(node, self.catalog.views[name.key])
            return
        found, options = self.catalog.find(name)
        if isinstance(found, HudiTable):
            self._want(found, options | (self.transaction.options_for(found, node) if self.transaction else {}), node)
        elif node.meta.get("options"):
            raise BadInputError(f"{name} is not a Hudi table, so it takes no OPTIONS")
        else:
            self._other_columns[node.alias_or_name.lower()] = names.columns_of(found)
            _stand_in(node, self.engine.add(as_source(found) if isinstance(found, Scan) else found))
            if isinstance(found, Files):
                self._files.append((node, found))

    def bind(self, tree: exp.Expr, target: exp.Table | None = None, meta: bool = False) -> None:
        """Rewrites the tables in `tree`. A `target` stands for its table as it is now, whatever else has its name."""
        if tree.find(exp.Into):
            raise refuse("SELECT INTO")
        if target is not None:
            self._want(self.catalog.table(Name.of_table(target)), {}, target)
        self._visit(node for node in tree.find_all(exp.Table) if node is not target)
        for node, files in self._files:
            names.rename_in_files(tree, node, files._original_names, files.schema.names)
        if names.doubtful(tree):
            stored = {old: new for table in self._wanted for old, new in names.stored_names(table._outline()).items()}
            names.rename(tree, stored, self._other_columns)
        meta = meta or any(name.name.lower() in META_COLUMNS for name in tree.find_all(exp.Identifier))
        planned: list[Scan] = []
        for table, nodes in self._wanted.items():
            scans = _plan_together(table, list(nodes), meta)
            planned += scans.values()
            self._sources[table] = {options: as_source(scan) for options, scan in scans.items()}
            for options, source in self._sources[table].items():
                name = self.engine.add(source)
                for node in nodes[options]:
                    _stand_in(node, name)
                # A change by the meta columns reads its target again, for the rows that it keeps.
                if len(nodes[options]) == 1 and not meta:
                    source.implied = uuid_conditions(nodes[options][0], source.obj.schema)
        settle_byte_texts(tree, planned)

    def snapshot(self, table: HudiTable) -> Scan:
        """Of the target."""
        scan = self._sources[table][_PRESENT].obj
        assert isinstance(scan, Scan)
        return scan

    def present_of(self, table: HudiTable) -> Scan | None:
        """The snapshot of a table that is no target, if the statement reads that."""
        return self.snapshot(table) if _PRESENT in self._sources.get(table, ()) else None

    def reads(self, table: HudiTable) -> bool:
        """Whether the statement names the target more than once."""
        return sum(map(len, self._wanted[table].values())) > 1

    def part_read(self, table: HudiTable, more_filters: Iterable[str | None] = ()) -> Scan:
        """The target, narrowed to what the queries so far asked for, and what was read by `more_filters`."""
        sources = self._sources[table]
        filters = {*sources[_PRESENT].filters_read, *more_filters}
        if len(sources) > 1 or not filters or None in filters:
            return self.snapshot(table)
        return self.snapshot(table)._narrow([], " OR ".join(f"({condition})" for condition in filters))
