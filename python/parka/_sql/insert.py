"""INSERT INTO, INSERT OVERWRITE, and the statements that empty partitions."""

import re
from typing import Any

import pyarrow as pa
from sqlglot import exp

from .._duckdb import quoted
from .._errors import BadInputError, SchemaMismatchError
from .._records import Commit
from .._table import HudiTable, _Mode
from . import commits
from .binding import Binding
from .catalog import Name, target_of
from .columns import META_COLUMNS, PARTITION_PATH, Spellings, find, null_of, stored
from .engine import Connection
from .inferred import type_to_write
from .inputs import matching_columns, read_for_table
from .insert_settings import InsertSettings
from .lineage import Lineage, Traced, aligned
from .lossless import Care
from .names import original_of
from .queries import translated
from .spark.translator import Translator
from .spark.values import listed
from .syntax import allow_only, refuse, sql_text


def _fixed_values(connection: Connection, table: HudiTable, spec: exp.Expr | None) -> dict[str, str]:
    """The columns that a PARTITION clause gives a value, each with DuckDB's SQL for it."""
    values, outline = {}, table._outline()
    for part in spec.expressions if spec else ():
        if not isinstance(part, exp.EQ | exp.Column):
            raise refuse(f"{sql_text(part)} in a PARTITION clause")
        name = find(outline["partition_by"], part.this.name, "the table's partitioning")
        if isinstance(part, exp.EQ):
            column = table.schema.field(find(table.schema.names, name))
            value = Translator(connection).expressions().value(part.expression).sql
            given = connection.schema(f"SELECT {value}").types[0]
            values[column.name] = stored(value, given, column.type, name, Care.of(outline, column.name))
    return values


def _partitions_with(connection: Connection, target: exp.Table, values: dict[str, str]) -> list[str]:
    """`target` was bound with the meta columns."""
    tests = " AND ".join(f"{quoted(name)} IS NOT DISTINCT FROM {value}" for name, value in values.items())
    table = quoted(target.name)
    paths = [path for (path,) in connection.rows(f"SELECT DISTINCT {PARTITION_PATH} FROM {table} WHERE {tests}")]
    # Null and an empty string share a folder, and so can values that have slashes.
    others = f"SELECT {PARTITION_PATH} FROM {table} WHERE {PARTITION_PATH} IN {listed(paths)} AND NOT ({tests})"
    for (path,) in connection.rows(f"{others} LIMIT 1"):
        raise BadInputError(
            f"the partition '{path}' also holds rows with other partition values, which Hudi keeps in the same folder; "
            "use DELETE"
        )
    return paths


def _bare(name: str) -> str:
    return re.sub(r"[\W_]", "", name).lower()


def _check_positions(offered: list[Traced], matches: list[str | None], names: list[str], outline: Any) -> None:
    """Refuses to go by position where the names in a file or frame say that a value belongs elsewhere."""
    for column, match, name in zip(offered, matches, names, strict=False):
        own_name = original_of(outline, name)
        is_its_twin = match is None and _bare(column.original_name) == _bare(own_name)
        if column.by_star and (is_its_twin or match not in (None, name)):
            raise SchemaMismatchError(
                f"by position, the input's '{column.original_name}' would go into the column '{own_name}'; "
                "write INSERT ... BY NAME, or list the columns"
            )


def _destinations(
    statement: exp.Insert, offered: list[Traced], table: HudiTable, schema: pa.Schema, fixed: dict[str, str]
) -> list[str]:
    """The table's column for each of the query's."""
    by_position = False
    if isinstance(statement.this, exp.Schema) and not statement.args.get("by_name"):
        known = Spellings(schema.names)
        names = [known.find(name.name) for name in statement.this.expressions]
    else:
        matches = matching_columns(table, offered)
        names = [name for name in schema.names if name not in fixed]
        # As in Hudi, a query that has just these names may have them in any order.
        by_position = not statement.args.get("by_name") and sorted(match or "" for match in matches) != sorted(names)
        if not by_position and None in matches:
            unknown = offered[matches.index(None)].original_name
            raise BadInputError(f"the table has no column '{unknown}'; it has {', '.join(schema.names)}")
        names = names if by_position else list(filter(None, matches))
    if len({*names, *fixed}) != len(names) + len(fixed):
        raise BadInputError("the INSERT gives a column twice")
    if len(offered) != len(names):
        raise SchemaMismatchError(f"the INSERT has {len(offered)} values for {len(names)} columns: {', '.join(names)}")
    if by_position:
        _check_positions(offered, matches, names, table._outline())
    return names


def _rows(
    statement: exp.Insert, connection: Connection, table: HudiTable, schema: pa.Schema, fixed: dict[str, str]
) -> str:
    """The statement's query, with the table's columns. Its meta columns are passed over."""
    engine, common = connection.engine, statement.args.get("with_")
    query = translated(connection, statement.expression, common)
    traced = aligned(Lineage(engine.sources).columns(statement.expression), query.names)
    offered = {number: column for number, column in enumerate(traced) if column.name.lower() not in META_COLUMNS}
    fields = [schema.field(name) for name in _destinations(statement, list(offered.values()), table, schema, fixed)]
    read_for_table(engine, statement, table, zip(offered.values(), fields, strict=True))
    if any(column.origins for column in traced):
        connection.follow_sources()
        query = translated(connection, statement.expression, common)

    given, outline, values = connection.schema(query.sql, query.types).types, table._outline(), dict(fixed)
    for field, (number, column) in zip(fields, offered.items(), strict=True):
        kind, care = given[number], Care.of(outline, field.name, bool(column.origins))
        values[field.name] = stored(f"c{number}", kind, type_to_write(outline, field, [kind]), field.name, care)
    columns = ", ".join(f"{values.get(field.name) or null_of(field.type)} AS {quoted(field.name)}" for field in schema)
    return f"SELECT {columns} FROM ({query.sql}) AS given({', '.join(f'c{number}' for number in range(len(given)))})"


def insert(statement: exp.Insert, binding: Binding, settings: InsertSettings) -> Commit:
    allow_only(statement, "INSERT", "this", "expression", "overwrite", "by_name", "with_")
    target = target_of(statement)
    table = binding.catalog.table(Name.of_table(target))
    allow_only(target, "the target of INSERT", "this", "db", "catalog", "partition")
    spec, overwrites = target.args.get("partition"), statement.args.get("overwrite")
    if not statement.expression:
        raise BadInputError("INSERT needs VALUES or a query")
    empties = bool(overwrites and spec and spec.find(exp.EQ) and not settings.dynamic_overwrite)
    binding.bind(statement, target, meta=empties)
    outline = table._outline()
    if not overwrites:
        mode = _Mode.UPSERT if outline["record_key"] and not settings.appends else _Mode.APPEND
    else:
        partial = outline["partition_by"] and (spec or settings.dynamic_overwrite)
        mode = _Mode.OVERWRITE_PARTITIONS if partial else _Mode.OVERWRITE

    snapshot = binding.snapshot(table)
    schema = pa.schema([field for field in snapshot.schema if field.name not in META_COLUMNS])
    with binding.engine.connect() as connection:
        fixed = _fixed_values(connection, table, spec)
        query = _rows(statement, connection, table, schema, fixed)
        emptied = _partitions_with(connection, target, fixed) if empties else []
        read_set = snapshot if binding.reads(table) else binding.part_read(table) if empties else None
        return commits.write(table, connection.reader(query), mode, read_set, emptied)


def drop_partitions(target: exp.Table, action: exp.DropPartition, binding: Binding) -> Commit | None:
    table = binding.catalog.table(Name.of_table(target))
    binding.bind(action, target, meta=True)
    paths = []
    with binding.engine.connect() as connection:
        for spec in action.expressions:
            fixed = _fixed_values(connection, table, spec)
            if len(fixed) != len(spec.expressions):
                raise BadInputError(f"each column in {sql_text(spec)} needs a value")
            found = _partitions_with(connection, target, fixed)
            if not found and not action.args.get("exists"):
                raise BadInputError(f"the table has no rows in {sql_text(spec)}")
            paths += found
    return table.drop_partitions(paths) if paths else None
