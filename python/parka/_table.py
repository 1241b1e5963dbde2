"""A Hudi table: its writes, its queries and what it reports about itself."""

from __future__ import annotations

import copy
import json
import os
from collections.abc import Callable, Mapping
from enum import IntEnum
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, Literal, Self, TypeAlias

import pyarrow as pa

from . import _arguments as arguments
from . import _html, _native
from ._arguments import Location, Names, Options, Time
from ._columns import Columns
from ._constraints import Constraints
from ._data import Data, write_input
from ._errors import BadInputError, TableNotFoundError, warn_of_service
from ._filters import Filter, filter_text
from ._keys import Keys, as_data, as_texts, one_or_many
from ._records import Commit, FileSlice, Instant
from ._rows import Scan, import_schema
from ._settings import Settings
from ._statements import TableMerger, Updates, sql_module
from ._upkeep import Upkeep

if TYPE_CHECKING:
    import duckdb

Clock: TypeAlias = Literal["requested", "completion"]
"""Which of a commit's two times a query compares with the time that it is given."""
TableType: TypeAlias = Literal["cow", "mor"]
"""Copy on write, or merge on read."""
Mode: TypeAlias = Literal["upsert", "append", "overwrite", "overwrite_partitions"]
"""The kind of write."""
Checkpoints: TypeAlias = Mapping[str, str]
"""The checkpoints that a write stores in its commit, each under a name that you choose."""


class _Mode(IntEnum):
    UPSERT = 0
    APPEND = 1
    OVERWRITE = 2
    OVERWRITE_PARTITIONS = 3
    DELETE_KEYS = 4
    # Flags to add to one of those.
    UNIQUE_KEYS = 0x100
    REPLACE_SCHEMA = 0x200
    DECLARES_TYPES = 0x400
    ONLY_CHANGES = 0x10000
    RESTARTS_CHECKPOINTS = 0x20000
    PARTIAL = 0x1000


LOAD_MODES = {mode.name.lower(): mode for mode in _Mode if mode < _Mode.DELETE_KEYS}


_CONSTRAINT_OPTIONS = (b"parka.constraint.", b"parka.not.null.")


def load_mode(mode: Mode, partial: bool) -> int:
    return arguments.choice("mode", mode, LOAD_MODES) | (_Mode.PARTIAL if partial else 0)


class _Query(IntEnum):
    SNAPSHOT = 0
    READ_OPTIMIZED = 1
    INCREMENTAL = 2
    CDC = 3
    REPLACED = 4


def _commit(result: _native.Commit) -> Commit:
    """Called straight from each public write, so that a warning names the caller's line."""
    requested, completion, inserts, updates, deletes, late, moved, service_failure = result
    if service_failure is not None:
        warn_of_service(service_failure)
    return Commit(
        requested, completion or None, inserts, updates, deletes, late if late >= 0 else None, num_moved=moved
    )


def _stated(what: str, fields: Names | None) -> bytes | None:
    """A list of fields where an empty one differs from none."""
    return None if fields is None else arguments.field_list(what, fields) or b""


def _clock(name: Clock, default: Clock) -> int:
    """A query's own clock is left to the library, which knows what to do on a table without completion times."""
    return 0 if name == default else arguments.choice("clock", name, {"requested": 1, "completion": 2})


class HudiTable(Columns, Upkeep, Settings, Constraints):
    """A handle on an existing table. Each call sees the newest commit, and several threads may share one handle.

    `options` are table options under Hudi's names, and `storage_options` say how to reach S3. `memory_limit` is the
    memory that parka plans its work to fit, in bytes or as text such as "1GB"; the default is a quarter of the
    machine's. `threads` defaults to one for each core.

    **Writes** each make one commit, and return it. A write that raises has committed nothing, unless the error is
    `CommitUnknownError`. `checkpoint` maps names to the checkpoints of the scans that the rows came from, and is stored
    in the same commit as the rows. `file_options` say how to read `data` if it is files.

    **Queries** return a lazy `Scan`. `columns` selects columns, `filter` selects rows, and `meta` adds Hudi's five
    `_hoodie_*` columns. A range of time runs from after its start, up to and including its end; by default from the
    beginning until now.

    **Table services** return the steps that they took, so an empty list if there was nothing to do. With `dry_run` they
    change nothing, and return the steps that they would take. With an `executor`, compaction and clustering run as its
    tasks.
    """

    _known_schema: tuple[list[str], pa.Schema] | None = None  # With the key columns that the table had then.

    def __init__(
        self,
        uri: Location,
        options: Options | None = None,
        storage_options: Options | None = None,
        memory_limit: str | int | None = None,
        threads: int | None = None,
    ) -> None:
        self._settings = arguments.open_options(options, storage_options, memory_limit, threads)
        self._handle = _native.table_open(arguments.location("uri", uri), self._settings)
        self._uri = os.fspath(uri)

    @classmethod
    def create(
        cls,
        uri: Location,
        schema: pa.Schema,
        record_key: Names | None = None,
        ordering_fields: Names | None = None,
        partition_by: Names | None = None,
        table_type: TableType | None = None,
        cdc: bool = False,
        options: Options | None = None,
        storage_options: Options | None = None,
        memory_limit: str | int | None = None,
        threads: int | None = None,
        *,
        publish: Names | None = None,
    ) -> Self:
        """Makes an empty table, and stores `options` with it. Raises `TableExistsError` if there is one already.

        `record_key` names the columns that identify a row; without it the table is append-only. Of two rows with one
        key, the one with the greater `ordering_fields` wins; without them the later write wins. `partition_by` names
        the columns that choose a row's folder. The type is "cow" unless `table_type` or an option says otherwise. `cdc`
        keeps the change files that Spark's CDC query needs. Of these only the type and `cdc` can change later.
        `publish` names the views to keep, as the method `publish` does.
        """
        export_schema = getattr(schema, "__arrow_c_schema__", None)
        if export_schema is None:
            raise arguments.wrong_type("schema", "an Arrow schema", schema)
        table = cls.__new__(cls)
        table._settings = arguments.open_options(options, storage_options, memory_limit, threads)
        table._handle = _native.table_create(
            arguments.location("uri", uri),
            export_schema(),
            arguments.layout(record_key, ordering_fields, partition_by, table_type, cdc, publish),
            table._settings,
        )
        table._uri = os.fspath(uri)
        # From here on the handle follows the table's constraints.
        kept = [pair for pair in table._settings.options if not pair[0].startswith(_CONSTRAINT_OPTIONS)]
        table._settings = table._settings._replace(options=tuple(kept))
        return table

    def clone(
        self,
        uri: Location,
        timestamp: Time | None = None,
        *,
        record_key: Names | None = None,
        ordering_fields: Names | None = None,
        partition_by: Names | None = None,
        table_type: TableType | None = None,
        options: Options | None = None,
        storage_options: Options | None = None,
        empty: bool = False,
        constraints: bool = True,
        replace: bool = False,
    ) -> Self:
        """Copies the table to `uri`, now or as it was at `timestamp`, in one step, and returns the copy.

        The copy has this table's layout and options, but for those that you give; `[]` is no key, ordering or
        partitioning. If two rows share the new key, it raises `BadInputError`. `empty` copies no rows, as CREATE TABLE
        LIKE does. With `replace`, a table at `uri`, even this one, is replaced as by `replace_hudi`. A copy on S3 is
        reached as this table is, unless you give `storage_options`.
        """
        layout = arguments.layout(None, None, None, table_type, False, None)._replace(
            record_key=_stated("record_key", record_key),
            ordering_fields=_stated("ordering_fields", ordering_fields),
            partition_by=_stated("partition_by", partition_by),
        )
        place, storage = arguments.location("uri", uri), arguments.pairs("storage_options", storage_options)
        if storage_options is None and place.startswith((b"s3://", b"s3a://")):
            storage = self._settings.storage_options
        settings = self._settings._replace(options=arguments.pairs("options", options), storage_options=storage)
        time = arguments.time("timestamp", timestamp)
        _commit(_native.table_clone(self._handle, place, layout, settings, time, empty, constraints, replace))

        table = type(self).__new__(type(self))
        table._settings, table._uri = settings._replace(options=()), os.fspath(uri)
        table._handle = _native.table_open(place, table._settings)
        return table

    def drop(self, *, purge: bool = False) -> str | None:
        """Ends the table, once its running writes have finished. Other files in its folder stay where they are.

        It moves with all its history to the folder `.dropped` beside it, and this returns its new place. With `purge`
        its files are deleted instead.
        """
        kept_uri, warning = _native.table_drop(self._handle, purge)
        if warning:
            warn_of_service(warning.decode())
        return None if kept_uri is None else os.fsdecode(kept_uri)

    def _with_options(self, options: Options) -> Self:
        if not options:
            return self
        table = copy.copy(self)
        merged = dict(self._settings.options) | dict(arguments.pairs("options", options))
        table._settings = self._settings._replace(options=tuple(merged.items()))
        table._handle = _native.table_open(arguments.location("uri", self._outline()["uri"]), table._settings)
        return table

    def __repr__(self) -> str:
        return f"parka.HudiTable({self._uri!r})"

    def _repr_html_(self) -> str:
        return _html.table_page(self._outline())

    # Writes.

    def upsert(
        self,
        data: Data,
        *,
        checkpoint: Checkpoints | None = None,
        unique_keys: bool = False,
        partial: bool = False,
        file_options: Options | None = None,
    ) -> Commit:
        """Inserts the rows whose keys are new, and replaces the rows whose keys are in the table.

        A row whose `_hoodie_is_deleted` is true deletes its key. A row with a lower ordering value than the stored one
        is late, and is dropped.

        `unique_keys` makes a repeated key an error: it refuses a row whose key is in the table or earlier in `data`,
        unless a delete of that key comes between the two.

        With `partial`, a stored row keeps its values in the columns that `data` lacks, and a new row has nulls there. A
        null in `data` clears the stored value.
        """
        mode = load_mode("upsert", partial) | (_Mode.UNIQUE_KEYS if unique_keys else 0)
        return _commit(self._write(data, mode, checkpoint, file_options))

    def append(
        self, data: Data, *, checkpoint: Checkpoints | None = None, file_options: Options | None = None
    ) -> Commit:
        """Loads new rows in bulk. The write is refused if a key is repeated, or is already in the table."""
        return _commit(self._write(data, _Mode.APPEND, checkpoint, file_options))

    def overwrite(
        self,
        data: Data,
        only_partitions: bool = False,
        *,
        checkpoint: Checkpoints | None = None,
        unique_keys: bool = False,
        replace_schema: bool = False,
        only_changes: bool = False,
        file_options: Options | None = None,
    ) -> Commit:
        """Replaces all rows of the table, or with `only_partitions` the partitions that `data` has rows for.

        `unique_keys` refuses a repeated key. With `replace_schema`, the columns of `data` become the table's.

        `only_changes` compares `data` with the stored rows, and writes only those that differ, so that an incremental
        query gives just them. It implies `unique_keys`. Every row is written all the same if the columns change, or if
        a table without a key loses a row.
        """
        mode = _Mode.OVERWRITE_PARTITIONS if only_partitions else _Mode.OVERWRITE
        flags = (_Mode.UNIQUE_KEYS if unique_keys else 0) | (_Mode.REPLACE_SCHEMA if replace_schema else 0)
        flags |= _Mode.ONLY_CHANGES if only_changes else 0
        return _commit(self._write(data, mode | flags, checkpoint, file_options))

    def delete_keys(
        self, keys: Keys, *, checkpoint: Checkpoints | None = None, file_options: Options | None = None
    ) -> Commit:
        """Deletes by key. `keys` is data with the key columns, or a list of values (tuples, for a composite key).

        Without the partition columns, every partition is searched.
        """
        data = as_data(keys, self._key_columns)
        return _commit(self._write(data, _Mode.DELETE_KEYS, checkpoint, file_options))

    def delete(self, filter: Filter) -> Commit:
        """Deletes the rows that match `filter`. They stay in the table's history; `erase` removes them there too.

        With the extra `sql`, it may also be any other condition in standard SQL, as in `update`.
        """
        condition = filter_text(filter)
        if condition is None:
            raise BadInputError("delete needs a filter")
        try:
            return _commit(_native.table_delete(self._handle, condition))
        except BadInputError:
            has_sql = isinstance(filter, str) and all(map(find_spec, ("duckdb", "sqlglot")))
            commit: Commit | None = sql_module("builders").delete(self, filter) if has_sql else None
            if commit is None:
                raise
            return commit

    def update(
        self,
        updates: Updates | None = None,
        new_values: Mapping[str, Any] | None = None,
        predicate: Filter | None = None,
        *,
        parameters: Mapping[str, Any] | None = None,
    ) -> Commit:
        """Sets columns in the rows where `predicate` holds: to SQL expressions in `updates`, or to `new_values`.

        `predicate` is any filter, or any other condition in standard SQL. `parameters` fills each `:name` in the SQL.
        If another writer changes those rows first, it runs again.
        """
        commit: Commit = sql_module("builders").update(self, updates or {}, new_values or {}, predicate, parameters)
        return commit

    def merge(
        self,
        source: HudiTable | Data,
        predicate: str,
        source_alias: str = "source",
        target_alias: str = "target",
        merge_schema: bool = False,
    ) -> TableMerger:
        """Starts a MERGE of `source` into the table, with rows matched by the SQL in `predicate`.

        With `merge_schema`, the table gains the source's columns and struct members that a clause sets.
        """
        return TableMerger(self, source, predicate, source_alias, target_alias, merge_schema)

    def drop_partitions(self, paths: Names) -> Commit:
        """Drops partitions by their folders' names, as `file_slices` reports them."""
        return _commit(_native.table_drop_partitions(self._handle, arguments.names("paths", paths)))

    def _write(
        self, data: Data, mode: int, checkpoint: Checkpoints | None, file_options: Options | None
    ) -> _native.Commit:
        with write_input(data, file_options, lambda: self.schema) as rows:
            return _native.table_write(self._handle, rows, mode, arguments.pairs("checkpoint", checkpoint))

    def checkpoint(self, name: str) -> str | None:
        """The checkpoint that a write stored under `name`, or None. The next read of its source starts there."""
        return _native.table_checkpoint(self._handle, arguments.text("name", name))

    # Queries.

    def read_snapshot(
        self,
        timestamp: Time | None = None,
        clock: Clock = "requested",
        *,
        columns: Names | None = None,
        filter: Filter | None = None,
        meta: bool = False,
    ) -> Scan:
        """The table's rows, now or as they were at `timestamp`.

        `clock` says whether a plain time is compared with the commits' requested times, as in Hudi, or with their
        completion times. A commit or a checkpoint always means the table as it stood when that commit completed.
        """
        end = arguments.time("timestamp", timestamp)
        return self._scan(_Query.SNAPSHOT, columns, filter, meta, end=end, clock=_clock(clock, "requested"))

    def read_optimized(
        self,
        timestamp: Time | None = None,
        *,
        columns: Names | None = None,
        filter: Filter | None = None,
        meta: bool = False,
    ) -> Scan:
        """The rows of the base files alone, so without the changes that are still in a merge-on-read table's logs."""
        return self._scan(_Query.READ_OPTIMIZED, columns, filter, meta, end=arguments.time("timestamp", timestamp))

    def read_incremental(
        self,
        start_timestamp: Time | None = None,
        end_timestamp: Time | None = None,
        deletes: bool = False,
        *,
        columns: Names | None = None,
        filter: Filter | None = None,
        meta: bool = False,
    ) -> Scan:
        """The rows that changed in the range, each once, as they stand at its end.

        `deletes` adds a `_hoodie_is_deleted` column, and a marked row for each key that was removed. You can then
        upsert the result into a copy of the table.
        """
        start, end = arguments.time("start_timestamp", start_timestamp), arguments.time("end_timestamp", end_timestamp)
        return self._scan(_Query.INCREMENTAL, columns, filter, meta, start=start, end=end, deletes=deletes)

    def read_replaced(
        self,
        start_timestamp: Time,
        end_timestamp: Time | None = None,
        *,
        columns: Names | None = None,
        meta: bool = False,
    ) -> Scan:
        """The rows of the snapshot at the range's start that are changed or gone at its end."""
        start, end = arguments.time("start_timestamp", start_timestamp), arguments.time("end_timestamp", end_timestamp)
        return self._scan(_Query.REPLACED, columns, None, meta, start=start, end=end)

    def read_cdc(
        self,
        start_timestamp: Time | None = None,
        end_timestamp: Time | None = None,
        clock: Clock = "completion",
        *,
        columns: Names | None = None,
        filter: Filter | None = None,
        meta: bool = False,
    ) -> Scan:
        """Every change in the range, in the order in which the commits completed.

        `op` is "i" for an insert, "u" for an update or "d" for a delete. `ts_ms` is the commit's requested time, and
        `before` and `after` are the row before and after the change.
        """
        start, end = arguments.time("start_timestamp", start_timestamp), arguments.time("end_timestamp", end_timestamp)
        return self._scan(_Query.CDC, columns, filter, meta, start=start, end=end, clock=_clock(clock, "completion"))

    def read(
        self,
        options: Options | None = None,
        *,
        columns: Names | None = None,
        filter: Filter | None = None,
        meta: bool = False,
    ) -> Scan:
        """Runs the query that Spark's reader `options` describe, and compares times as Spark does.

        A range comes in the table's latest schema, as in Spark, and not in that of the range's end.
        """
        return self._scan(_Query.SNAPSHOT, columns, filter, meta, spark_options=options)

    def lookup(
        self,
        keys: Any,
        timestamp: Time | None = None,
        *,
        columns: Names | None = None,
        filter: Filter | None = None,
        meta: bool = False,
    ) -> Scan:
        """The rows that have the given keys, in any partition, found through the table's index.

        `keys` is one key, or several as `delete_keys` takes them. A key that is not in the table gives no row.
        """
        end = arguments.time("timestamp", timestamp)
        selected = None if columns is None else arguments.names("columns", columns)
        query = end, selected, filter_text(filter), meta
        if texts := as_texts(keys, self._remembered_key_columns):
            return Scan(
                _native.table_lookup(self._handle, texts, arguments.Input(None, None, ()), *query),
                self._settings.storage_options,
            )
        with write_input(one_or_many(keys, self._key_columns), None) as rows:
            return Scan(_native.table_lookup(self._handle, None, rows, *query), self._settings.storage_options)

    def register(self, connection: duckdb.DuckDBPyConnection, name: str) -> None:
        """Makes the present snapshot a view of a DuckDB connection, with columns and filters pushed down.

        Register again to see later commits.
        """
        self.read_snapshot().register(connection, name)

    def _scan(
        self,
        query: _Query,
        columns: Names | None,
        filter: Filter | None,
        meta: bool,
        *,
        start: bytes | None = None,
        end: bytes | None = None,
        clock: int = 0,
        deletes: bool = False,
        spark_options: Options | None = None,
        same_state_as: Scan | None = None,
    ) -> Scan:
        selected = None if columns is None else arguments.names("columns", columns)
        condition = filter_text(filter)
        spark = arguments.pairs("options", spark_options)
        pin = None if same_state_as is None else same_state_as._handle
        return Scan(
            _native.scan_new(self._handle, query, start, end, clock, selected, condition, meta, deletes, spark, pin),
            self._settings.storage_options,
        )

    # Reports.

    @property
    def schema(self) -> pa.Schema:
        """The table's columns, without the five meta columns."""
        return import_schema(_native.table_schema(self._handle))

    def describe(self) -> dict[str, Any]:
        """The table's layout, size, history and properties, as `parka describe --json` prints them."""
        description: dict[str, Any] = json.loads(_native.table_describe(self._handle))
        return description

    def _key_columns(self) -> tuple[list[str], Callable[[], pa.Schema]]:
        """The library checks the name of a lone key, so that can come from memory. It cannot check an order."""
        known = _native.table_record_key(self._handle).split(",")
        return known if len(known) == 1 and known[0] else self._outline()["record_key"], lambda: self.schema

    def _remembered_key_columns(self) -> tuple[list[str], Callable[[], pa.Schema]]:
        """For keys that go as text, which the library reads as the type that the key has by then."""
        names, load_schema = self._key_columns()
        if self._known_schema is None or self._known_schema[0] != names or names[0] not in self._known_schema[1].names:
            self._known_schema = names, load_schema()
        schema = self._known_schema[1]
        return names, lambda: schema

    def _outline(self) -> Any:
        return json.loads(_native.table_outline(self._handle))

    def latest_commit(self) -> Commit | None:
        """The last commit to complete, or None if there is none."""
        latest = self._outline()["latest_commit"]
        return None if latest is None else Commit._from_json(latest)

    def timeline(self, archived: bool = False) -> list[Instant]:
        """The instants, oldest first. `archived` includes those that have left the active timeline."""
        return [Instant._from_json(entry) for entry in json.loads(_native.table_timeline(self._handle, archived))]

    def file_slices(self, timestamp: Time | None = None) -> list[FileSlice]:
        """The live file slices, now or as of `timestamp`."""
        listing = _native.table_file_slices(self._handle, arguments.time("timestamp", timestamp))
        return [FileSlice._from_json(entry) for entry in json.loads(listing)]


def write_hudi(
    uri: Location,
    data: Data,
    mode: Mode = "upsert",
    record_key: Names | None = None,
    ordering_fields: Names | None = None,
    partition_by: Names | None = None,
    table_type: TableType | None = None,
    cdc: bool = False,
    options: Options | None = None,
    storage_options: Options | None = None,
    memory_limit: str | int | None = None,
    threads: int | None = None,
    *,
    checkpoint: Checkpoints | None = None,
    file_options: Options | None = None,
    publish: Names | None = None,
    partial: bool = False,
) -> Commit:
    """Writes `data` to the table at `uri`, and first creates the table from the data's schema if it is missing.

    `mode` chooses the kind of write. The other arguments are those of `HudiTable.create` and of a write. If the table
    exists, any part of its layout that you give must match it.
    """
    code = load_mode(mode, partial)
    layout = arguments.layout(record_key, ordering_fields, partition_by, table_type, cdc, publish)
    settings = arguments.open_options(options, storage_options, memory_limit, threads)
    checkpoints = arguments.pairs("checkpoint", checkpoint)

    def table_schema() -> pa.Schema | None:
        try:
            return HudiTable(uri, options, storage_options=storage_options).schema
        except TableNotFoundError:
            return None

    with write_input(data, file_options, table_schema) as rows:
        return _commit(_native.write(arguments.location("uri", uri), layout, settings, rows, code, checkpoints))


def replace_hudi(
    uri: Location,
    data: Data,
    record_key: Names | None = None,
    ordering_fields: Names | None = None,
    partition_by: Names | None = None,
    table_type: TableType | None = None,
    cdc: bool = False,
    options: Options | None = None,
    storage_options: Options | None = None,
    memory_limit: str | int | None = None,
    threads: int | None = None,
    *,
    file_options: Options | None = None,
    publish: Names | None = None,
) -> Commit:
    """CREATE OR REPLACE: in one step, the table at `uri` gets the columns and rows of `data`, and just this layout.

    The arguments are those of `write_hudi`. An old table's constraints go, and its other options stay. If its layout is
    the same, its history stays too. Otherwise it is dropped as by `HudiTable.drop`, and an `InputWarning` says where it
    is kept.
    """
    layout = arguments.layout(record_key, ordering_fields, partition_by, table_type, cdc, publish)
    settings = arguments.open_options(options, storage_options, memory_limit, threads)
    with write_input(data, file_options) as rows:
        return _commit(_native.replace(arguments.location("uri", uri), layout, settings, rows, 0, None))
