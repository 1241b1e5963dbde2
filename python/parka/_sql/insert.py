"""INSERT INTO, INSERT OVERWRITE, and the statements that empty partitions."""

from dataclasses import dataclass
from typing import Any

import pyarrow as pa
from sqlglot import exp

from .._duckdb import quoted
from .._errors import BadInputError, SchemaMismatchError
from .._records import Commit
from .._table import HudiTable, _Mode
from . import commits
from .binding import Binding
from .catalog import Name
from .columns import META_COLUMNS, PARTITION_PATH, find, null_of, stored
from .dialect import translate
from .engine import Connection
from .inferred import type_to_write
from .names import stored_names
from .syntax import allow_only, literal, refuse, spelt

INSERT_OPERATION = "hoodie.spark.sql.insert.into.operation"


@dataclass
class InsertSettings:
    appends: bool = False
    dynamic_overwrite: bool = False


def target_of(statement: exp.Expr) -> exp.Table:
    table: exp.Table = statement.this.this if isinstance(statement.this, exp.Schema) else statement.this
    return table


def query_text(query: exp.Expr, common: exp.Expr | None = None) -> str:
    """`common` is a WITH that stands before the statement."""
    text = translate(exp.select("*").from_(query.copy()) if isinstance(query, exp.Values) else query)
    return f"{translate(common)} SELECT * FROM ({text})" if common else text


def _fixed_values(connection: Connection, table: HudiTable, spec: exp.Expr | None) -> dict[str, str]:
    """The columns that a PARTITION clause gives a value, each with DuckDB's SQL for it."""
    values, partition_by = {}, table._outline()["partition_by"]
    for part in spec.expressions if spec else ():
        if not isinstance(part, exp.EQ | exp.Column):
            raise refuse(f"{spelt(part)} in a PARTITION clause")
        name = find(partition_by, part.this.name, "the table's partitioning")
        if isinstance(part, exp.EQ):
            column = table.schema.field(find(table.schema.names, name))
            value = translate(part.expression)
            values[column.name] = stored(value, connection.schema(f"SELECT {value}").types[0], column.type, name)
    return values


def _partitions_with(connection: Connection, target: exp.Table, values: dict[str, str]) -> list[str]:
    """`target` was bound with the meta columns."""
    tests = " AND ".join(f"{quoted(name)} IS NOT DISTINCT FROM {value}" for name, value in values.items())
    table = quoted(target.name)
    paths = [path for (path,) in connection.rows(f"SELECT DISTINCT {PARTITION_PATH} FROM {table} WHERE {tests}")]
    # Null and an empty string share a folder, and so can values that have slashes.
    listed = ", ".join(translate(literal(path)) for path in paths or [None])
    others = f"SELECT {PARTITION_PATH} FROM {table} WHERE {PARTITION_PATH} IN ({listed}) AND NOT ({tests}) LIMIT 1"
    for (path,) in connection.rows(others):
        raise BadInputError(
            f"the partition '{path}' also holds rows with other partition values, which Hudi keeps in the same folder; "
            "use DELETE"
        )
    return paths


def _selection(statement: exp.Insert, given: pa.Schema, schema: pa.Schema, fixed: dict[str, str], outline: Any) -> str:
    """The table's columns, from a query whose own are called c0, c1 and so on. Its meta columns are passed over."""
    offered = [number for number, name in enumerate(given.names) if name.lower() not in META_COLUMNS]
    mended = stored_names(outline)
    own_names = [mended.get(given.names[number].lower(), given.names[number]) for number in offered]
    if statement.args.get("by_name"):
        listed = own_names
    elif isinstance(statement.this, exp.Schema):
        listed = [name.name for name in statement.this.expressions]
    else:
        listed = [name for name in schema.names if name not in fixed]
        # As in Hudi, a query that has just these names may have them in any order.
        if sorted(name.lower() for name in own_names) == sorted(name.lower() for name in listed):
            listed = own_names
    names = [find(schema.names, name) for name in listed]
    if len({*names, *fixed}) != len(names) + len(fixed):
        raise BadInputError("the INSERT gives a column twice")
    if len(offered) != len(names):
        raise SchemaMismatchError(f"the INSERT has {len(offered)} values for {len(names)} columns: {', '.join(names)}")
    values = dict(fixed)
    for name, number in zip(names, offered, strict=True):
        kind = given.types[number]
        values[name] = stored(f"c{number}", kind, type_to_write(outline, schema.field(name), [kind]), name)
    return ", ".join(f"{values.get(field.name) or null_of(field.type)} AS {quoted(field.name)}" for field in schema)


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
        query = query_text(statement.expression, statement.args.get("with_"))
        given = connection.schema(query)
        numbered = ", ".join(f"c{number}" for number in range(len(given)))
        query = f"SELECT {_selection(statement, given, schema, fixed, outline)} FROM ({query}) AS given({numbered})"
        emptied = _partitions_with(connection, target, fixed) if empties else []
        premise = snapshot if binding.reads(table) else binding.part_read(table) if empties else None
        return commits.write(table, connection.reader(query), mode, premise, emptied)


def drop_partitions(target: exp.Table, action: exp.DropPartition, binding: Binding) -> Commit | None:
    table = binding.catalog.table(Name.of_table(target))
    binding.bind(action, target, meta=True)
    paths = []
    with binding.engine.connect() as connection:
        for spec in action.expressions:
            fixed = _fixed_values(connection, table, spec)
            if len(fixed) != len(spec.expressions):
                raise BadInputError(f"each column in {spelt(spec)} needs a value")
            found = _partitions_with(connection, target, fixed)
            if not found and not action.args.get("exists"):
                raise BadInputError(f"the table has no rows in {spelt(spec)}")
            paths += found
    return table.drop_partitions(paths) if paths else None
