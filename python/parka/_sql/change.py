"""UPDATE, DELETE and MERGE. DuckDB works out the changed rows, and one upsert commits them."""

from collections.abc import Container, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

import pyarrow as pa
from sqlglot import exp

from .._duckdb import as_source, quoted
from .._errors import BadInputError, ParkaError, SchemaMismatchError, UnsupportedError
from .._filters import type_at
from .._records import Commit
from .._table import HudiTable, _Mode
from . import commits
from .binding import Binding
from .catalog import Name
from .clauses import Action, Clause, Match, clauses_of
from .collisions import Matching, check_changed_rows, check_new_places
from .columns import (
    DELETED_FLAG,
    META_COLUMNS,
    PARTITION_PATH,
    RECORD_KEY,
    Spellings,
    find,
    null_of,
    packed,
    stored,
    with_members_of,
)
from .engine import Connection
from .inferred import exactly, type_to_write
from .inputs import Use, matching_columns, read_for_table
from .layout import CHANGES, Layout, Path, dotted, first_that_holds
from .lineage import Lineage, Source, Traced, aligned
from .lossless import Care
from .names import original_of
from .sides import SOURCE, Sides
from .spark.scope import Column
from .spark.values import listed, string
from .syntax import allow_only, sql_text

# DuckDB's SQL for each value that a clause sets, its type, and whether it passes unchanged from a file or frame.
Assigned = dict[Path, tuple[str, Any, bool]]


def _with_member(whole: Any, path: Path, kind: pa.DataType) -> pa.DataType:
    """The type `whole`, but with `kind` at the path."""
    if not path:
        return kind
    return pa.struct(m.with_type(_with_member(m.type, path[1:], kind)) if m.name == path[0] else m for m in whole)


def _starts(path: Path) -> list[Path]:
    """The path, and those of the structs around its field."""
    return [path[:length] for length in range(1, len(path) + 1)]


def _by_column(assigned: Assigned) -> dict[str, Assigned]:
    parts: dict[str, Assigned] = {}
    for path, value in assigned.items():
        parts.setdefault(path[0], {})[path] = value
    return parts


class _Change:
    def __init__(self, statement: exp.Expr, table: HudiTable, layout: Layout, connection: Connection) -> None:
        self._layout, self._connection = layout, connection
        self._own_schema, self._own_names = layout.schema, Spellings(layout.schema.names)
        self._values: dict[int, dict[str, Assigned]] = {}  # By the id of a clause, and then by column.
        self._scopes: dict[Match, str] = {}
        self._delete_order: dict[Path, str] = {}
        self._sides = Sides(statement, connection)
        self._table, self._alias = quoted(statement.this.name), statement.this.alias
        self._on: exp.Expr | None = statement.args.get("on")
        self._source_alias, self._source_schema = "", pa.schema([])
        self._source_columns: list[Traced] = []
        self._traced_source = Source("", [])
        self._offered: dict[str, Traced] = {}  # The source's column for each of the table's that it has.
        self._merges_schema = bool(statement.meta.get("merge_schema"))
        self._lineage = Lineage(connection.engine.sources)
        if using := statement.args.get("using"):
            self._take_source(statement, using, table)
        else:
            self._read_files_for(table, statement)

    def _read_files_for(self, table: HudiTable, statement: exp.Expr) -> None:
        uses = self._uses(statement)
        if any(value.origins for value, _ in uses):
            read_for_table(self._connection.engine, statement, table, uses)
            self._connection.follow_sources()
            self._sides = Sides(statement, self._connection)

    def _take_source(self, statement: exp.Expr, using: exp.Expr, table: HudiTable) -> None:
        connection, rows = self._connection, self._sides.source_rows(using)
        self._source_alias = using.alias or (using.name if isinstance(using, exp.Table) else "") or "$source"
        if self._source_alias.lower() == self._alias.lower():
            raise BadInputError(f"the source and the target of MERGE are both called {self._alias}")
        columns = self._source_columns = aligned(self._lineage.columns(using), rows.names)
        self._traced_source = Source(self._source_alias.lower(), columns)
        matches = zip(matching_columns(table, columns), columns, strict=True)
        self._offered = {name: column for name, column in matches if name}
        if self._merges_schema:
            self._add_columns(clauses_of(statement), connection.schema(rows.sql, rows.types))
        self._read_files_for(table, statement)

        self._sides.store_source(using, self._source_alias)
        self._source_schema = connection.schema(f"FROM {SOURCE}")

    def _taken(self, clause: Clause) -> set[str]:
        """In lower case, the source's columns whose namesakes in the target a clause sets."""
        if clause.star:
            return {column.name.lower() for column in self._source_columns} - self._excepted(clause.star)
        return {self._parts(target)[0].lower() for target, _ in clause.assignments if target is not None}

    def _add_columns(self, clauses: list[Clause], source: pa.Schema) -> None:
        """Gives the waiting rows the source's columns and members that a clause sets, and that the table lacks."""
        layout, own_names = self._layout, {column.name: name for name, column in self._offered.items()}
        taken, fields = set[str]().union(*map(self._taken, clauses)).difference(META_COLUMNS), list(layout.schema)
        for column, kind in zip(self._source_columns, source.types, strict=True):
            if column.name.lower() not in taken:
                continue
            if column.name in own_names:
                at = layout.schema.get_field_index(own_names[column.name])
                mended = Care.of(layout.outline, fields[at].name).original_names
                fields[at] = fields[at].with_type(with_members_of(fields[at].type, kind, mended))
            elif not pa.types.is_null(kind):  # Nulls alone do not say what type the column is to have.
                fields.append(pa.field(column.name, kind))
                layout.outline["columns"].append({"name": column.name})
                self._offered[column.name] = column
        self._own_schema = layout.schema = pa.schema(fields)
        self._own_names = Spellings(layout.schema.names)

    def _traced(self, clause: Clause) -> dict[Path, Traced]:
        """Where the values come from that a clause sets."""
        if clause.action == Action.DELETE:
            return {}
        if clause.star:
            return {path: self._offered[path[0]] for path in self._paths(clause) if path[0] in self._offered}
        pairs = zip(self._paths(clause), clause.assignments, strict=True)
        return {path: self._lineage.trace(value, [self._traced_source]) for path, (_, value) in pairs}

    def _equalities(self) -> Iterator[tuple[Path, exp.Expr]]:
        """The target's fields that ON compares for equality, each with its other side, if that is the source's."""
        offered = {self._source_alias.lower(), *(column.name.lower() for column in self._source_columns)}

        def is_the_targets(column: exp.Column) -> bool:
            first = column.parts[0].name.lower()
            return first == self._alias.lower() or first not in offered

        for test in list(self._on.find_all(exp.EQ, exp.NullSafeEQ)) if self._on else ():
            for side, other in ((test.this.unnest(), test.expression), (test.expression.unnest(), test.this)):
                columns = list(other.find_all(exp.Column))
                is_own = isinstance(side, exp.Column) and is_the_targets(side)
                is_the_sources = columns and not any(map(is_the_targets, columns))
                if is_own and is_the_sources and not test.find_ancestor(exp.Select):
                    with suppress(BadInputError):  # A meta column, or a mistake that DuckDB will name.
                        yield self._path(side), other

    def _uses(self, statement: exp.Expr) -> list[Use]:
        assigned = [pair for clause in clauses_of(statement) for pair in self._traced(clause).items()]
        compared = [(path, self._lineage.trace(other, [self._traced_source])) for path, other in self._equalities()]
        schema = self._layout.stored_schema
        stored_columns = {(name,) for name in schema.names}
        return [(value, schema.field(path[0])) for path, value in assigned + compared if path in stored_columns]

    def _joining(self) -> str:
        """ON, with the source's side in the target's type wherever an implicit cast could make two keys one."""
        assert self._on is not None
        layout, source = self._layout, f"{SOURCE} AS {quoted(self._source_alias)}"
        casts: list[tuple[exp.Expr, Column]] = []
        for path, other in self._equalities():
            if layout.keyed and path not in layout.key + layout.partition:
                continue
            value, own = self._sides.seen_by(Match.SOURCE_ONLY).value(other).sql, type_at(self._own_schema, path)
            [given] = self._connection.schema(f"{self._sides.common_tables} SELECT {value} FROM {source}").types
            assert own is not None
            if (given == pa.string()) != (own == pa.string()) and given != pa.uuid():
                text, kind = stored(value, given, own, ".".join(path), Care.of(layout.outline, path[0])), own
            elif pa.types.is_floating(given) and pa.types.is_integer(own):
                text, kind = f"CASE WHEN {value} = trunc({value}) THEN TRY_CAST({value} AS BIGINT) END", pa.int64()
            else:
                continue
            casts.append((other, self._sides.stand_in(f"$cast{len(casts)}", text, null_of(kind))))

        replaced = [(other, other.replace(exp.column(cast.name, quoted=True))) for other, cast in casts]
        try:
            return self._sides.seen_by(Match.BOTH, [cast for _, cast in casts]).condition(self._on, "ON").sql
        finally:
            for other, stand_in in replaced:
                stand_in.replace(other)

    def _joined_columns(self) -> Iterator[tuple[str, str]]:
        """The target's and the source's columns that ON holds equal, where they compare without a cast."""
        assert self._on is not None
        on = self._on.unnest()
        for test in on.flatten() if isinstance(on, exp.And) else [on]:
            sides = [test.this, test.expression] if isinstance(test, exp.EQ) else []
            names = {
                side.table.lower(): side.name.lower() for side in sides if isinstance(side, exp.Column) and not side.db
            }
            own = [f for f in self._layout.schema if f.name.lower() == names.get(self._alias.lower())]
            other = [f for f in self._source_schema if f.name.lower() == names.get(self._source_alias.lower())]
            kinds = (pa.types.is_integer, pa.types.is_string, pa.types.is_date32)
            if own and other and any(kind(own[0].type) and kind(other[0].type) for kind in kinds):
                yield own[0].name, other[0].name

    def _inserts_unchanged(self, clause: Clause, own: str, other: str) -> bool:
        """Whether a clause puts the source's column `other` into the target's column `own`."""
        if clause.star:
            return (own,) in self._paths(clause) and self._offered_as(own) == other
        values = dict(zip(self._paths(clause), (value for _, value in clause.assignments), strict=True))
        value = values.get((own,))
        parts = [part.name.lower() for part in value.parts] if isinstance(value, exp.Column) else []
        return parts in ([other.lower()], [self._source_alias.lower(), other.lower()])

    def matching(self, clauses: list[Clause]) -> Matching:
        if self._on is None:
            return Matching()
        on, joined = self._on.unnest(), list(self._joined_columns())
        tests = list(on.flatten()) if isinstance(on, exp.And) else [on]
        inserts = [clause for clause in clauses if clause.action == Action.INSERT]
        is_plain = len(joined) == len(tests) and all(
            self._inserts_unchanged(clause, *pair) for clause in inserts for pair in joined
        )
        compares_key = set(self._layout.key) <= {path for path, _ in self._equalities()}
        return Matching(compares_key, [(own,) for own, _ in joined] if is_plain else [])

    def _reachable_target(self) -> str:
        """The rows that lie within the source's range, so that the scan skips partitions and pages."""
        bounds = ["true"]
        for own, other in self._joined_columns():
            ends = f"SELECT CAST(min({quoted(other)}) AS VARCHAR), CAST(max({quoted(other)}) AS VARCHAR) FROM {SOURCE}"
            [(least, most)] = self._connection.rows(ends)
            whole = pa.types.is_integer(self._source_schema.field(other).type)
            if least is not None:
                least, most = (end if whole else string(end).sql for end in (least, most))
                bounds.append(f"{quoted(own)} BETWEEN {least} AND {most}")
        return f"(FROM {self._table} WHERE {' AND '.join(bounds)})"

    def _scope(self, match: Match) -> str:
        if match not in self._scopes:
            self._scopes[match] = self._make_scope(match)
        return self._scopes[match]

    def _make_scope(self, match: Match) -> str:
        """Each kind of clause sees only the side that has a row."""
        target, source = f"AS {quoted(self._alias)}", f"{SOURCE} AS {quoted(self._source_alias or '$source')}"
        if self._on is None:
            return f"{self._table} {target}"
        on = self._joining()
        if match == Match.TARGET_ONLY:
            return f"{self._table} {target} ANTI JOIN {source} ON {on}"
        return f"{source} {'' if match == Match.BOTH else 'ANTI'} JOIN {self._reachable_target()} {target} ON {on}"

    def _parts(self, column: exp.Expr) -> list[str]:
        """The names that lead to one of the target's fields, without the target's alias."""
        parts = [part.name for part in column.parts] if isinstance(column, exp.Column) else [column.name]
        return parts[1:] if len(parts) > 1 and parts[0].lower() == self._alias.lower() else parts

    def _path(self, column: exp.Expr) -> Path:
        path: list[str] = []
        members: Any = self._layout.schema
        for part in self._parts(column):
            if not isinstance(members, pa.Schema | pa.StructType):
                raise BadInputError(f"{sql_text(column)} cannot be set, since {path[-1]} is not a struct")
            names = Spellings((member.name for member in members), path[-1]) if path else self._own_names
            path.append(names.find(part))
            members = members.field(path[-1]).type
        return tuple(path)

    def _offered_as(self, name: str) -> str:
        if name not in self._offered:
            known = ", ".join(column.original_name for column in self._source_columns)
            raise BadInputError(f"the source has no column '{original_of(self._layout.outline, name)}'; it has {known}")
        return self._offered[name].name

    def _reads_only_the_source(self, value: exp.Expr) -> bool:
        offered = {self._source_alias.lower(), *map(str.lower, self._source_schema.names)} - {self._alias.lower()}
        roots = {column.parts[0].name.lower() for column in value.find_all(exp.Column)}
        return bool(roots) and roots <= offered

    def _source_order(self, path: Path, clauses: list[Clause]) -> str | None:
        """The source's value for an ordering field. As in Spark, that is its column of the same name, or else what a
        clause assigns to the field."""
        with suppress(ParkaError):
            found = [self._offered_as(path[0])]
            kind = self._source_schema.field(found[0]).type
            for part in path[1:]:
                found.append(find((member.name for member in kind) if pa.types.is_struct(kind) else (), part))
                kind = kind.field(found[-1]).type
            return dotted(self._source_alias, *found)

        for clause in sorted(clauses, key=lambda clause: clause.action):
            assigned = self._assigned(clause) if clause.assignments else {}
            for field, (_, value) in zip(assigned, clause.assignments, strict=True):
                if field == path[: len(field)] and self._reads_only_the_source(value):
                    return ".".join([f"({assigned[field]})", *map(quoted, path[len(field) :])])
        return None

    def _order_deletes(self, clauses: list[Clause]) -> None:
        """A delete gets the ordering value of its source row, if the source has all the ordering fields."""
        layout = self._layout
        if not any(clause.action == Action.DELETE and clause.match == Match.BOTH for clause in clauses):
            return
        order = {path: value for path in layout.ordering if (value := self._source_order(path, clauses))}
        if order and len(order) == len(layout.ordering):
            columns = {path[0] for path in order}
            beside = {path: dotted(self._alias, *path) for path in layout.key + layout.partition if path[0] in columns}
            self._delete_order = beside | order

    @property
    def has_ordered_deletes(self) -> bool:
        return bool(self._delete_order)

    @property
    def assigned_columns(self) -> set[str]:
        return {name for columns in self._values.values() for name in columns}

    def _excepted(self, star: exp.Star) -> set[str]:
        """In lower case. Each is a column of the table or of the source."""
        known = Spellings(dict.fromkeys([*self._layout.schema.names, *(each.name for each in self._source_columns)]))
        return {known.find(column.name).lower() for column in star.args.get("except_") or ()}

    def _paths(self, clause: Clause) -> list[Path]:
        """The fields that an UPDATE or INSERT clause sets."""
        names = self._layout.schema.names
        if clause.star:
            left_out = self._excepted(clause.star)
            taken = [name for name in names if name.lower() not in left_out]
            if self._connection.engine.standard:  # As in delta-rs. Spark wants every column.
                taken = [name for name in taken if name in self._offered]
            return [(name,) for name in taken]
        if clause.assignments and clause.assignments[0][0] is None and len(clause.assignments) != len(names):
            raise SchemaMismatchError(f"MERGE's INSERT has {len(clause.assignments)} values for {len(names)} columns")

        paths: dict[Path, None] = {}
        enclosing: set[Path] = set()
        for position, (column, _) in enumerate(clause.assignments):
            path = (names[position],) if column is None else self._path(column)
            starts = _starts(path)
            if path in enclosing or any(start in paths for start in starts):
                raise BadInputError(f"column '{'.'.join(path)}' is set twice")
            paths[path] = None
            enclosing.update(starts)
        return list(paths)

    def _assigned(self, clause: Clause) -> dict[Path, str]:
        if clause.action == Action.DELETE:
            return self._delete_order if clause.match == Match.BOTH else {}
        if clause.star:
            return {path: dotted(self._source_alias, self._offered_as(path[0])) for path in self._paths(clause)}
        seen, pairs = self._sides.seen_by(clause.match), zip(self._paths(clause), clause.assignments, strict=True)
        return {path: seen.value(value).sql for path, (_, value) in pairs}

    def _new_value(self, action: Action, path: Path, own: Any, kind: Any, assigned: Assigned) -> str:
        """In the type `kind`, of a field whose type in the table is `own`."""
        name = ".".join(path)
        if path in assigned:
            value, given, passes_unchanged = assigned[path]
            care = Care.of(self._layout.outline, path[0], passes_unchanged)
            care = replace(care, may_lack_members=True) if self._connection.engine.standard else care
            return stored(exactly(value, given, kind, own, name), given, kind, name, care)
        if any(other[: len(path)] == path for other in assigned):
            return packed(
                (m.name, self._new_value(action, (*path, m.name), own.field(m.name).type, m.type, assigned))
                for m in kind
            )
        return self._layout.kept(self._alias, path, kind) if action == Action.UPDATE else null_of(kind)

    def _typed(self, clause: Clause) -> Assigned:
        values, scope = self._assigned(clause), self._scope(clause.match)
        probe = (
            f"{self._sides.common_tables} SELECT {', '.join(f'({value})' for value in values.values())} FROM {scope}"
        )
        kinds = self._connection.schema(probe).types if values else []
        passing = {path for path, value in self._traced(clause).items() if value.origins}
        return {path: (value, kind, path in passing) for (path, value), kind in zip(values.items(), kinds, strict=True)}

    def _widen_layout(self) -> None:
        """Gives the waiting rows types that hold whatever the clauses put in the inferred columns."""
        fields = []
        for field in self._own_schema:
            given = [
                _with_member(field.type, path[1:], kind)
                for columns in self._values.values()
                for path, (_, kind, _) in columns.get(field.name, {}).items()
            ]
            fields.append(field.with_type(type_to_write(self._layout.outline, field, given)))
        self._layout.schema = pa.schema(fields)

    def _outcome(self, clause: Clause) -> list[tuple[str, str]]:
        """The name and value of each column of a waiting row."""
        values = self._values[id(clause)]
        new = (
            self._new_value(clause.action, (own.name,), own.type, written.type, values.get(own.name, {}))
            for own, written in zip(self._own_schema, self._layout.schema, strict=True)
        )
        inserts = clause.action == Action.INSERT
        old = (null_of(field.type) if inserts else dotted(self._alias, field.name) for field in self._layout.old)
        sides = [
            (f"{side}{number}", value) for side, row in (("new", new), ("old", old)) for number, value in enumerate(row)
        ]
        return [("action", str(clause.action.value)), *sides]

    def _rows_of(self, clauses: list[Clause]) -> str:
        scope, seen = self._scope(clauses[0].match), self._sides.seen_by(clauses[0].match)
        tests = [
            seen.condition(clause.condition, "the condition").sql if clause.condition else "true" for clause in clauses
        ]
        return first_that_holds(tests, list(map(self._outcome, clauses)), scope)

    def compute(self, clauses: list[Clause]) -> None:
        self._order_deletes(clauses)
        self._values = {id(clause): _by_column(self._typed(clause)) for clause in clauses}
        self._widen_layout()
        groups = ([clause for clause in clauses if clause.match == match] for match in Match)
        rows = " UNION ALL ".join(self._rows_of(group) for group in groups if group)
        self._connection.store(CHANGES, f"{self._sides.common_tables} {rows}")


def _untouched_columns(layout: Layout, actions: set[Action], assigned: set[str]) -> set[str]:
    """Those that a partial upsert can leave out. A row that is inserted, or that moves, has to be whole."""
    if Action.INSERT in actions or any(path[0] in assigned for path in layout.partition):
        return set()
    needed = {path[0] for path in layout.key + layout.partition + layout.ordering}
    return set(layout.schema.names) - assigned - needed - {DELETED_FLAG}


def _upserts(layout: Layout, left_out: Container[str]) -> tuple[str, str]:
    """The deletes, and the rows to put. A row that needs its own delete is in both, unless it is late."""
    moves, late = layout.moves(), layout.is_late()
    old = {field.name: f"old{number}" for number, field in enumerate(layout.identity)}
    deleted = {field.name: old.get(field.name) or null_of(field.type) for field in layout.schema} | {
        DELETED_FLAG: "true"
    }
    deletes = f"action = {Action.DELETE}"
    # An ordering field that also finds the row has to keep its stored value, so the writer cannot tell what is late.
    fixed = {path[0] for path in layout.ordering if path in layout.address()}
    if fixed:
        deletes += f" AND NOT {late}"
    for name in {path[0] for path in layout.ordering} - fixed:
        new = f"new{layout.schema.names.index(name)}"
        deleted[name] = f"CASE WHEN action = {Action.DELETE} AND {new} IS NOT NULL THEN {new} ELSE {deleted[name]} END"

    put = {field.name: f"new{number}" for number, field in enumerate(layout.schema)}
    put.setdefault(DELETED_FLAG, "false")

    def select(values: dict[str, str], where: str) -> str:
        columns = ", ".join(f"{value} AS {quoted(name)}" for name, value in values.items() if name not in left_out)
        return f"SELECT {columns} FROM {CHANGES} WHERE {where}"

    return (
        select(deleted, f"({deletes}) OR ({moves} AND ({late}) IS NOT TRUE)"),
        select(put, f"action != {Action.DELETE} AND ({moves} AND {late}) IS NOT TRUE"),
    )


def _rewrite(layout: Layout, connection: Connection, source_name: str) -> tuple[_Mode, list[str], tuple[str, ...]]:
    """With no key to upsert by, the changed partitions are written anew; all of them, if a row enters one."""
    enters = f"action = {Action.INSERT} OR (action = {Action.UPDATE} AND {layout.differ(layout.partition)})"
    whole = bool(connection.rows(f"SELECT true FROM {CHANGES} WHERE {enters} LIMIT 1"))
    changed = [path for (path,) in connection.rows(f"SELECT DISTINCT old1 FROM {CHANGES} WHERE old1 IS NOT NULL")]
    reach = "true" if whole else f"{PARTITION_PATH} IN {listed(changed)}"
    names = [quoted(name) for name in layout.schema.names]
    values = (layout.kept("stored", (field.name,), field.type) for field in layout.schema)
    kept = (
        f"SELECT {', '.join(values)} FROM {quoted(source_name)} AS stored "
        f"ANTI JOIN {CHANGES} AS gone ON gone.old0 = {RECORD_KEY} AND gone.old1 = {PARTITION_PATH} WHERE {reach}"
    )
    new = ", ".join(f"new{number} AS {name}" for number, name in enumerate(names))
    queries = (f"SELECT {new} FROM {CHANGES} WHERE action != {Action.DELETE}", kept)
    if whole or (changed and not layout.partition):
        return _Mode.OVERWRITE, [], queries
    return _Mode.OVERWRITE_PARTITIONS if changed else _Mode.APPEND, changed, queries


def _queries(
    layout: Layout, actions: set[Action], has_ordered_deletes: bool, left_out: set[str]
) -> tuple[int, tuple[str, ...]]:
    if has_ordered_deletes or (actions != {Action.DELETE} and layout.keyed):
        deletes, puts = _upserts(layout, left_out)
        may_delete = Action.DELETE in actions or (Action.UPDATE in actions and layout.may_need_own_delete())
        return _Mode.UPSERT | (_Mode.PARTIAL if left_out else 0), (deletes, puts) if may_delete else (puts,)
    mode, side, fields = (
        (_Mode.APPEND, "new", list(layout.schema))
        if Action.INSERT in actions
        else (_Mode.DELETE_KEYS, "old", layout.identity)
    )
    return mode, (f"SELECT {', '.join(f'{side}{n} AS {quoted(f.name)}' for n, f in enumerate(fields))} FROM {CHANGES}",)


def change(statement: exp.Expr, binding: Binding) -> Commit:
    target, actions = statement.this, {clause.action for clause in clauses_of(statement)}
    table = binding.catalog.table(Name.of_table(target))
    allow_only(target, f"the target of {statement.key.upper()}", "this", "db", "catalog", "alias")
    outline = table._outline()
    needs_meta = not outline["record_key"] and actions != {Action.INSERT}
    if needs_meta and outline["properties"].get("hoodie.populate.meta.fields", "true").lower() != "true":
        raise UnsupportedError("changing rows is not supported on a table with neither a record key nor meta columns")
    # Python's `update` gives a predicate that the library applies here, in place of a WHERE.
    filters: list[str] = [statement.meta["filter"]] if "filter" in statement.meta else []
    binding.bind(statement, target, meta=needs_meta or any("_hoodie_" in text.lower() for text in filters))
    whole_target, snapshot = target.name, binding.snapshot(table)
    for condition in filters:
        passing = as_source(snapshot._narrow(snapshot.schema.names, condition))
        target.set("this", exp.to_identifier(binding.engine.add(passing), True))

    layout, clauses = Layout(outline, snapshot.schema), clauses_of(statement)
    with binding.engine.connect() as connection:
        rows = _Change(statement, table, layout, connection)
        rows.compute(clauses)
        check_changed_rows(layout, connection, clauses)
        lookups = check_new_places(layout, connection, clauses, rows.matching(clauses), table, snapshot)
        if needs_meta and actions != {Action.DELETE}:
            mode, partitions, queries = _rewrite(layout, connection, whole_target)
            return commits.write(table, connection.reader(*queries), mode, snapshot, partitions)

        is_partial = commits.option(table, outline, "parka.partial.logs", "auto").lower() == "always"
        left_out = _untouched_columns(layout, actions, rows.assigned_columns) if is_partial else set()
        code, queries = _queries(layout, actions, rows.has_ordered_deletes, left_out)
        return commits.write(table, connection.reader(*queries), code, binding.part_read(table, [*filters, *lookups]))
