"""CREATE TABLE."""

from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa
from sqlglot import exp

from .. import _arguments as arguments
from .. import _native
from .._data import write_input
from .._errors import BadInputError, TableExistsError, TableNotFoundError
from .._records import Commit
from .._table import LOAD_MODES, HudiTable, _commit, _Mode
from .binding import Binding
from .catalog import Catalog, Name, target_of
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


def _make(statement: exp.Create, name: Name, uri: str, definition: _Definition, binding: Binding) -> Commit | None:
    # As Spark SQL names partitions.
    options = {"hoodie.datasource.write.hive_style_partitioning": "true"} | binding.catalog.options | definition.options
    if name.name.isidentifier():
        options.setdefault("hoodie.table.name", name.name.lower())
    # The options alone say of which type the table is.
    settings: dict[str, Any] = binding.catalog.settings | {"options": options, "table_type": None}
    if not statement.expression:
        columns = {column.name: column for column in definition.columns}
        if len({name.lower() for name in columns}) < len(definition.columns):
            raise BadInputError("two columns have the same name")
        schema = pa.schema([columns[name] for name in definition.ordered(list(columns))])
        HudiTable.create(uri, schema, partition_by=definition.partition_by, **settings)
        return None
    binding.bind(statement.expression)
    engine, query = binding.engine, statement.expression
    traced = aligned(Lineage(engine.sources).columns(query), result_of(engine, query).schema.names)
    keys = {key.strip().lower() for option in _KEY_FIELDS for key in str(options.get(option) or "").split(",")} - {""}
    naming = keys | {name.lower() for name in definition.partition_by}
    read_as_keys(engine, (column for column in traced if naming & {column.name.lower(), column.original_name.lower()}))

    rows, originals = result_of(engine, query), {column.name: column.original_name for column in traced}
    names = definition.ordered([name for name in rows.schema.names if name.lower() not in META_COLUMNS])
    if len({name.lower() for name in names}) < len(names):
        raise BadInputError("two columns of the query have the same name")
    schema = pa.schema([rows.schema.field(name).with_name(originals[name]) for name in names])
    batches = (pa.RecordBatch.from_arrays(batch.select(names).columns, schema=schema) for batch in rows)
    reader = pa.RecordBatchReader.from_batches(schema, batches)
    # The types of a file or frame only came with its data. Those of a query are its author's, as in Spark.
    declares = 0 if any(column.origins for column in traced) else _Mode.DECLARES_TYPES
    mode = LOAD_MODES["upsert" if keys else "append"] | declares
    layout = arguments.layout(None, None, definition.partition_by, None, False, None)
    opening = arguments.open_options(options, *map(settings.get, ("storage_options", "memory_limit", "threads")))
    with write_input(reader, None) as given:
        return _commit(_native.write(arguments.location("uri", uri), layout, opening, given, mode, ()))


def create_table(statement: exp.Create, binding: Binding) -> Commit | None:
    """With a LOCATION and no columns, it names a table that is already there."""
    allow_only(statement, "CREATE TABLE", "this", "kind", "exists", "properties", "expression")
    catalog, name = binding.catalog, Name.of_table(target_of(statement))
    definition = _Definition([arrow_field(column) for column in statement.this.expressions])
    for part in statement.args["properties"].expressions if statement.args.get("properties") else ():
        definition.take(part)
    if definition.options.pop(INSERT_OPERATION, "upsert").lower() != "upsert":
        raise refuse(f"{INSERT_OPERATION} as a property, unlike in SET,")
    if statement.expression and definition.columns:
        raise BadInputError("CREATE TABLE takes its columns from a list or from a query, not from both")
    own_place = catalog.place_for(name)
    place = definition.location or own_place
    if place is None:
        raise BadInputError(f"there is no place for the table {name}: give a LOCATION, or a warehouse")
    named, there = own_place and _existing(catalog, own_place), _existing(catalog, place)
    defines = bool(definition.columns or statement.expression)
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
        commit = _make(statement, name, place, definition, binding)
    catalog.named[name.key] = place
    return commit
