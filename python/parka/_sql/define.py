"""CREATE [OR REPLACE] TABLE."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa
from sqlglot import exp

from .. import _arguments as arguments
from .. import _native
from .._constraints import CHECK_PREFIX
from .._data import write_input
from .._errors import BadInputError, TableExistsError, TableNotFoundError
from .._records import Commit
from .._rows import Scan, empty_table
from .._table import LOAD_MODES, HudiTable, _commit, _Mode
from . import commits
from .binding import Binding
from .catalog import MATERIALIZED_VIEW, Catalog, Name, target_of
from .columns import META_COLUMNS, arrow_field, find
from .inputs import read_as_keys
from .insert_settings import INSERT_OPERATION
from .lineage import Lineage, aligned
from .queries import result_of
from .syntax import allow_only, constant, refuse, sql_text

_KEY_FIELDS = ("hoodie.table.recordkey.fields", "hoodie.datasource.write.recordkey.field")
_TYPES = {"cow": "COPY_ON_WRITE", "mor": "MERGE_ON_READ"}
SQL_NAMES = {
    "primarykey": _KEY_FIELDS[0],
    "type": "hoodie.table.type",
    "precombinefield": "hoodie.table.ordering.fields",
    "orderingfields": "hoodie.table.ordering.fields",
    "recordmergemode": "hoodie.record.merge.mode",
    "payloadclass": "hoodie.datasource.write.payload.class",
}


@dataclass
class _Definition:
    columns: list["pa.Field[Any]"] = field(default_factory=list)
    partition_by: list[str] = field(default_factory=list)
    options: dict[str, str] = field(default_factory=dict)
    location: str | None = None

    def take(self, part: exp.Expr) -> None:
        match part:
            case exp.FileFormatProperty() if part.name.lower() in ("hudi", "org.apache.hudi"):
                pass
            case exp.FileFormatProperty():
                raise refuse(f"a table USING {part.name or sql_text(part)}")
            case exp.LocationProperty():
                self.location = constant(part.this, "LOCATION")
            case exp.PartitionedByProperty():
                self._take_partitioning(part.this)
            case exp.OptionsProperty():
                for option in part.expressions:
                    self.take(option)
            case exp.Property() if type(part) is exp.Property:
                name = part.this.name if isinstance(part.this, exp.Literal | exp.Var) else part.this.sql()
                given = part.args["value"]
                value = given.name if isinstance(given, exp.Var) else constant(given, f"the property {name}")
                is_type = name.lower() == "type"
                self.options[SQL_NAMES.get(name.lower(), name)] = _TYPES.get(value.lower(), value) if is_type else value
            case exp.SchemaCommentProperty() | exp.ExternalProperty():
                pass
            case _:
                raise refuse(f"{sql_text(part) or part.key.removesuffix('property').upper()} in CREATE TABLE")

    def _take_partitioning(self, columns: exp.Expr) -> None:
        for column in columns.expressions or [columns]:
            if isinstance(column, exp.ColumnDef):
                self.columns.append(arrow_field(column))
            elif not isinstance(column, exp.Identifier | exp.Column):
                raise refuse(f"PARTITIONED BY {sql_text(column)}")
            self.partition_by.append(column.name)

    def ordered(self, columns: list[str]) -> list[str]:
        """Spark puts the partition columns last."""
        self.partition_by = [find(columns, name) for name in self.partition_by]
        return [name for name in columns if name not in self.partition_by] + self.partition_by


def _existing(catalog: Catalog, place: HudiTable | str) -> HudiTable | None:
    try:
        return catalog.open(place)
    except TableNotFoundError:
        return None


def _listed_schema(definition: _Definition) -> pa.Schema:
    columns = {column.name: column for column in definition.columns}
    if len({name.lower() for name in columns}) < len(definition.columns):
        raise BadInputError("two columns have the same name")
    return pa.schema([columns[name] for name in definition.ordered(list(columns))])


def _queried_rows(
    query: exp.Expr, keys: set[str], definition: _Definition, binding: Binding
) -> tuple[pa.RecordBatchReader, int]:
    """The rows of a bound query, and the flags of their write."""
    engine = binding.engine
    traced = aligned(Lineage(engine.sources).columns(query), result_of(engine, query).schema.names)
    naming = keys | {name.lower() for name in definition.partition_by}
    read_as_keys(engine, (column for column in traced if naming & {column.name.lower(), column.original_name.lower()}))

    rows, originals = result_of(engine, query), {column.name: column.original_name for column in traced}
    names = definition.ordered([name for name in rows.schema.names if name.lower() not in META_COLUMNS])
    if len({name.lower() for name in names}) < len(names):
        raise BadInputError("two columns of the query have the same name")
    schema = pa.schema([rows.schema.field(name).with_name(originals[name]) for name in names])
    batches = (pa.RecordBatch.from_arrays(batch.select(names).columns, schema=schema) for batch in rows)
    # The types of a file or frame only came with its data. Those of a query are its author's, as in Spark.
    declares = 0 if any(column.origins for column in traced) else _Mode.DECLARES_TYPES
    return pa.RecordBatchReader.from_batches(schema, batches), declares


def _options(name: Name, definition: _Definition, catalog: Catalog, old: HudiTable | None) -> dict[str, Any]:
    options = catalog.options | definition.options
    if old is None and name.name.isidentifier():
        options.setdefault("hoodie.table.name", name.name.lower())
    return options


def _copy(
    statement: exp.Create, uri: str, options: dict[str, Any], definition: _Definition, binding: Binding
) -> Commit | None:
    """LIKE and CLONE."""
    source, *time = statement.args["clone"].expressions
    table = binding.catalog.table(Name.of_table(source))
    storage_options = binding.catalog.settings["storage_options"]
    copy = table.clone(
        uri,
        binding.time(time[0].this) if time else None,
        partition_by=definition.partition_by or None,
        options=options,
        storage_options=storage_options if uri.startswith(("s3://", "s3a://")) else None,
        empty=statement.meta["is_like"],
        replace=bool(statement.args.get("replace")),
    )
    return None if statement.meta["is_like"] else copy.latest_commit()


def _make(
    statement: exp.Create, name: Name, uri: str, definition: _Definition, binding: Binding, old: HudiTable | None
) -> Commit | None:
    options = _options(name, definition, binding.catalog, old)
    if statement.args.get("clone"):
        return _copy(statement, uri, options, definition, binding)
    if old is None:
        options.setdefault("hoodie.datasource.write.hive_style_partitioning", "true")  # As Spark SQL names partitions.

    # The options alone say of which type the table is.
    settings: dict[str, Any] = binding.catalog.settings | {"options": options, "table_type": None}
    keys = {key.strip().lower() for option in _KEY_FIELDS for key in str(options.get(option) or "").split(",")} - {""}
    read_set: Scan | None = None
    if statement.expression:
        binding.bind(statement.expression)
        rows, flags = _queried_rows(statement.expression, keys, definition, binding)
        read_set = None if old is None else binding.present_of(old)
    elif old is None:
        HudiTable.create(uri, _listed_schema(definition), partition_by=definition.partition_by, **settings)
        return None
    else:
        rows, flags = empty_table(_listed_schema(definition)).to_reader(), _Mode.DECLARES_TYPES

    place = arguments.location("uri", uri)
    layout = arguments.layout(None, None, definition.partition_by, None, False, None)
    opening = arguments.open_options(options, *map(settings.get, ("storage_options", "memory_limit", "threads")))
    with write_input(rows, None) as given:
        if statement.args.get("replace"):
            return _commit(
                _native.replace(place, layout, opening, given, flags, read_set._handle if read_set else None)
            )
        mode = LOAD_MODES["upsert" if keys else "append"] | flags
        return _commit(_native.write(place, layout, opening, given, mode, ()))


def _definition_of(statement: exp.Create) -> _Definition:
    allow_only(statement, "CREATE TABLE", "this", "kind", "exists", "replace", "properties", "expression", "clone")
    definition = _Definition([arrow_field(column) for column in statement.this.expressions])
    for part in statement.args["properties"].expressions if statement.args.get("properties") else ():
        definition.take(part)
    for name, condition in statement.meta.get("conditions", {}).items():
        definition.options[CHECK_PREFIX + name] = condition

    if definition.options.pop(INSERT_OPERATION, "upsert").lower() != "upsert":
        raise refuse(f"{INSERT_OPERATION} as a property, unlike in SET,")
    if statement.expression and definition.columns:
        raise BadInputError("CREATE TABLE takes its columns from a list or from a query, not from both")
    if statement.args.get("clone") and (statement.expression or definition.columns):
        raise BadInputError("with LIKE or CLONE, the columns are those of the other table")
    if statement.args.get("replace") and statement.args.get("exists"):
        raise BadInputError("OR REPLACE cannot go with IF NOT EXISTS")
    return definition


def _replace(
    statement: exp.Create, name: Name, place: HudiTable | str, definition: _Definition, bind: Callable[[], Binding]
) -> Commit | None:
    """It runs again if its query read the table, and another writer has changed that since."""
    old = _existing(bind().catalog, place)
    if not (definition.columns or statement.expression or statement.args.get("clone")):
        raise BadInputError("CREATE OR REPLACE TABLE needs columns, a query, LIKE or CLONE")
    if old is None and statement.meta.get("must_exist"):
        raise TableNotFoundError(f"there is no table named {name} to replace")

    if old is None:
        assert isinstance(place, str)
        return _make(statement, name, place, definition, bind(), None)
    if old.checkpoint(MATERIALIZED_VIEW) is not None:
        raise BadInputError(f"{name} is a materialized view; use CREATE OR REPLACE MATERIALIZED VIEW")
    uri = old._outline()["uri"]
    return commits.until_committed(old, lambda: _make(statement.copy(), name, uri, definition, bind(), old))


def create_table(statement: exp.Create, bind: Callable[[], Binding]) -> Commit | None:
    """With a LOCATION and no columns, it names a table that is already there."""
    binding, definition = bind(), _definition_of(statement)
    catalog, name = binding.catalog, Name.of_table(target_of(statement))
    own_place = catalog.place_for(name)
    place = definition.location or own_place
    if place is None:
        raise BadInputError(f"there is no place for the table {name}: give a LOCATION, or a warehouse")
    if statement.args.get("replace") and name.key not in catalog.views:
        commit = _replace(statement, name, place, definition, bind)
        catalog.named[name.key] = place
        return commit

    named, there = own_place and _existing(catalog, own_place), _existing(catalog, place)
    defines = bool(definition.columns or statement.expression or statement.args.get("clone"))
    if name.key in catalog.views or ((named or (there and defines)) and not statement.args.get("exists")):
        raise TableExistsError(
            f"the table {name} already exists" if named or not there else f"there is a table at {place}"
        )
    if named:
        return None
    if not there and not defines:
        raise BadInputError(f"there is no table at {place}, so CREATE TABLE needs columns or a query")
    commit = None
    if there:
        there._with_options(definition.options)  # What they state must be true of it.
    else:
        assert isinstance(place, str)
        commit = _make(statement, name, place, definition, binding, None)
    catalog.named[name.key] = place
    return commit
