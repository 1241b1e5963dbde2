"""Follows a query's columns back to the files and frames from which they pass unchanged."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import pyarrow as pa
from sqlglot import exp

from .._duckdb import Pushdown
from .._files import Files


@dataclass(frozen=True)
class Origin:
    source: str  # Its name in the engine.
    position: int


@dataclass(frozen=True)
class Traced:
    name: str
    original_name: str  # What its file or frame calls it, unless the query has named it anew.
    origins: tuple[Origin, ...] = ()  # None if it is computed, or comes from a table.
    by_star: bool = False

    def called(self, name: str) -> "Traced":
        return Traced(name, name, self.origins)


# The functions that give one of their arguments unchanged, and which arguments those may be.
_PICKED_FROM = {
    **dict.fromkeys(["any_value", "first", "last", "max", "max_by", "min", "min_by", "nullif"], slice(1)),
    **dict.fromkeys(["coalesce", "ifnull", "nvl"], slice(None)),
    **dict.fromkeys(["if", "nvl2"], slice(1, None)),
}


class Source:
    """The columns of one source of a query. `alias` is in lower case."""

    def __init__(self, alias: str, columns: Sequence[Traced]) -> None:
        self.alias, self.columns = alias, columns
        self._by_name = {column.name.lower(): column for column in reversed(columns)}

    def named(self, name: str) -> Traced | None:
        return self._by_name.get(name.lower())


Scope = list[Source]


def aligned(traced: Sequence[Traced], names: Sequence[str]) -> list[Traced]:
    """One for each of DuckDB's columns, of which there are more if a star took in a table function's."""
    if len(traced) == len(names):
        return [
            replace(column, name=name) if column.origins else Traced(name, name)
            for column, name in zip(traced, names, strict=True)
        ]
    known = Source("", traced)
    return [known.named(name) or Traced(name, name) for name in names]


def _branches(value: exp.Expr) -> list[exp.Expr]:
    """The expressions of which `value` picks one."""
    match value:
        case exp.Paren() | exp.Alias():
            choices = [value.this]
        case exp.If():  # One WHEN of a CASE.
            choices = [value.args.get("true")]
        case exp.Anonymous() if value.name.lower() in _PICKED_FROM:
            choices = value.expressions[_PICKED_FROM[value.name.lower()]]
        case exp.Case():
            choices = [*value.args["ifs"], value.args.get("default")]
        case _:
            return [value]
    return [branch for choice in choices if choice for branch in _branches(choice)]


def _column(column: exp.Column, scope: Scope) -> Traced | None:
    """A struct's member passes unchanged too, but is no column of its source."""
    first, *rest = (part.name for part in column.parts)
    own = next((source for source in scope if rest and source.alias == first.lower()), None)
    if own is None:
        found = next(filter(None, (source.named(first) for source in scope)), None)
    else:
        found, rest = own.named(rest[0]), rest[1:]
    if found and rest:
        return Traced(rest[-1], rest[-1], tuple(Origin(origin.source, -1) for origin in found.origins))
    return found and replace(found, by_star=False)


def _common_table(table: exp.Table) -> exp.CTE | None:
    inner: exp.Expr = table
    while (outer := inner.parent) is not None:
        if isinstance(outer, exp.With):
            visible = outer.expressions[: inner.index]
        else:
            common = outer.args.get("with_")
            visible = common.expressions if common and common is not inner else []
        for each in visible:
            if each.alias.lower() == table.name.lower():
                return each  # type: ignore[no-any-return]
        inner = outer
    return None


@dataclass
class Lineage:
    """For a statement that is bound to these sources."""

    sources: Mapping[str, object]

    def columns(self, node: exp.Expr) -> list[Traced]:
        """Of a query, or of anything that may stand in FROM."""
        columns = self._unaliased(node)
        aliases = node.alias_column_names
        renamed = [column.called(name) for column, name in zip(columns, aliases, strict=False)]
        return renamed + columns[len(aliases) :] + [Traced(name, name) for name in aliases[len(columns) :]]

    def trace(self, value: exp.Expr, scope: Scope) -> Traced:
        if isinstance(value, exp.Column) and (found := _column(value, scope)):
            return found
        origins: list[Origin] = []
        for branch in _branches(value):
            if isinstance(branch, exp.Column):
                origins += found.origins if (found := _column(branch, scope)) else ()
            elif isinstance(branch, exp.Subquery):
                origins += (origin for column in self.columns(branch) for origin in column.origins)
            elif not isinstance(branch, exp.Literal | exp.Null):
                return Traced(value.alias_or_name, value.alias_or_name)
        return Traced(value.alias_or_name, value.alias_or_name, tuple(origins))

    def _unaliased(self, node: exp.Expr) -> list[Traced]:
        match node:
            case exp.Table() if node.name in self.sources:
                return self._of_source(node.name)
            case exp.Table() if common := _common_table(node):
                return self.columns(common)
            case exp.Subquery() | exp.CTE() | exp.Paren():
                return self.columns(node.this)
            case exp.Union():
                return self._of_union(node)
            case exp.SetOperation():
                return self.columns(node.this)
            case exp.Select():
                return list(self._of_select(node))
        return []

    def _of_source(self, name: str) -> list[Traced]:
        source = self.sources[name]
        if isinstance(source, Pushdown):
            return [Traced(column, column) for column in source.obj.schema.names]
        schema = getattr(source, "schema", None)
        names = schema.names if isinstance(schema, pa.Schema) else []
        originals = source._original_names if isinstance(source, Files) else names
        return [Traced(*both, (Origin(name, at),)) for at, both in enumerate(zip(names, originals, strict=True))]

    def _of_union(self, union: exp.Union) -> list[Traced]:
        left, right = self.columns(union.this), self.columns(union.expression)
        if not left:
            return [replace(column, by_star=False) for column in right]
        by_position = len(left) == len(right) and not union.args.get("by_name")
        offered = Source("", right)
        others = right if by_position else [offered.named(column.name) or Traced("", "") for column in left]
        return [replace(own, origins=own.origins + other.origins) for own, other in zip(left, others, strict=True)]

    def _of_select(self, select: exp.Select) -> Iterator[Traced]:
        scope: Scope = []
        every: list[Traced] = []
        start = select.args.get("from_")
        for part in [*([start] if start else []), *(select.args.get("joins") or ())]:
            columns = self.columns(part.this)
            scope.append(Source(part.this.alias_or_name.lower(), columns))
            shared = every if part.text("method").upper() == "NATURAL" else part.args.get("using") or ()
            if part.text("kind").upper() not in ("SEMI", "ANTI"):
                shared_names = {name.name.lower() for name in shared}
                every += [each for each in columns if each.name.lower() not in shared_names]

        for value in select.expressions:
            star = value.this if isinstance(value, exp.Column) else value
            if not isinstance(star, exp.Star):
                yield self.trace(value, scope)
                continue
            left_out = {column.name.lower() for column in star.args.get("except_") or ()}
            replaced = Source("", [self.trace(new, scope) for new in star.args.get("replace") or ()])
            by_alias = {source.alias: source.columns for source in scope}
            for column in every if value is star else by_alias.get(value.text("table").lower(), []):
                if column.name.lower() not in left_out:
                    yield replaced.named(column.name) or replace(column, by_star=True)
