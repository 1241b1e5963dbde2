"""What dlt asks of a destination: jobs that load files, and a place for its schemas and its state."""

import json
import os
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from typing import Any, Self

import pyarrow as pa
from dlt.common.configuration import configspec
from dlt.common.destination.client import (
    DestinationClientDwhConfiguration,
    JobClientBase,
    RunnableLoadJob,
    StateInfo,
    StorageSchemaInfo,
    WithStateSync,
)
from dlt.common.destination.exceptions import DestinationTerminalException, DestinationUndefinedEntity
from dlt.common.libs.pyarrow import columns_to_arrow
from dlt.common.schema.utils import get_nested_tables, get_root_table, has_table_seen_data
from dlt.common.storages.load_package import ParsedLoadJobFileName
from dlt.destinations.job_impl import FinalizedLoadJobWithFollowupJobs, ReferenceFollowupJobRequest

from .._errors import BadInputError, SchemaMismatchError, UnsupportedError
from .._rows import empty_table
from ._loading import Delivery, load_chain
from ._tables import Dataset


@configspec
class LakeConfiguration(DestinationClientDwhConfiguration):  # type: ignore[misc]
    destination_type: str = "parka"
    warehouse: str = None  # type: ignore[assignment] # dlt takes this for a value that it must resolve.
    table_type: str | None = None
    options: dict[str, Any] | None = None
    storage_options: dict[str, Any] | None = None
    memory_limit: str | None = None

    def data_location(self) -> str:
        return self.warehouse

    def __str__(self) -> str:
        return self.warehouse


class _ChainJob(RunnableLoadJob):  # type: ignore[misc]
    """Loads all files of a table and of its nested tables, so that each table gets one commit."""

    def run(self) -> None:
        client: LakeClient = self._job_client
        paths = ReferenceFollowupJobRequest.resolve_references(self._file_path)
        root = get_root_table(self._schema.tables, self.load_table_name)
        chain = [
            client.delivery(table["name"], paths)
            for table in get_nested_tables(self._schema.tables, root["name"])
            if table is root or has_table_seen_data(table)
        ]
        try:
            load_chain(client.dataset, chain, self._load_id)
        except (BadInputError, SchemaMismatchError, UnsupportedError) as error:
            raise DestinationTerminalException(f"{root['name']}: {error}") from error


class LakeClient(JobClientBase, WithStateSync):  # type: ignore[misc]
    def __init__(self, schema: Any, config: LakeConfiguration, capabilities: Any) -> None:
        super().__init__(schema, config, capabilities)
        folder = os.path.join(config.warehouse, f"{config.normalize_dataset_name(schema)}.db")
        self.dataset = Dataset(folder, config.table_type, config.options, config.storage_options, config.memory_limit)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        pass

    # Loading.

    def delivery(self, name: str, paths: Iterable[str]) -> Delivery:
        table = self.prepare_load_table(name)
        typed = {key: column for key, column in table["columns"].items() if column.get("data_type")}
        own = [path for path in paths if ParsedLoadJobFileName.parse(path).table_name == name]
        return Delivery(table, columns_to_arrow(typed, self.capabilities, "UTC"), sorted(own, key=os.path.getmtime))

    def create_load_job(self, table: Any, file_path: str, load_id: str, restore: bool = False) -> Any:
        is_chain = ReferenceFollowupJobRequest.is_reference_job(file_path)
        return _ChainJob(file_path) if is_chain else FinalizedLoadJobWithFollowupJobs(file_path)

    def create_table_chain_completed_followup_jobs(
        self, table_chain: Sequence[Any], completed_table_chain_jobs: Sequence[Any] | None = None
    ) -> list[Any]:
        paths = sorted(job.file_path for job in completed_table_chain_jobs or ())
        return [ReferenceFollowupJobRequest(os.path.basename(paths[0]), paths)] if paths else []

    def should_truncate_table_before_load(self, table_name: str) -> bool:
        """A replace is one commit, so readers never see the table empty."""
        return False

    def complete_load(self, load_id: str) -> None:
        row = [load_id, self.schema.name, 0, datetime.now(UTC), self.schema.version_hash]
        self._append(self.schema.loads_table_name, row, load_id)

    # The dataset.

    def is_storage_initialized(self) -> bool:
        return self.dataset.table(self.schema.version_table_name) is not None

    def initialize_storage(self, truncate_tables: Iterable[str] | None = None) -> None:
        for table in filter(None, map(self.dataset.table, truncate_tables or ())):
            table.overwrite(empty_table(table.schema))

    def drop_tables(self, *names: str, delete_schema: bool = True) -> None:
        for table in filter(None, map(self.dataset.table, names)):
            table.drop(purge=True)
        if delete_schema and (versions := self.dataset.table(self.schema.version_table_name)) is not None:
            versions.delete([(self._column("schema_name"), "=", self.schema.name)])

    def drop_storage(self) -> None:
        stored = (json.loads(each.schema)["tables"] for each in self._schemas())
        self.drop_tables(*set(self.schema.tables).union(*stored), delete_schema=False)

    # dlt's own tables.

    def _column(self, name: str) -> str:
        return str(self.schema.naming.normalize_path(name))

    def _append(self, name: str, row: list[Any], load_id: str | None = None) -> None:
        schema = self.delivery(name, ()).schema
        rows = pa.Table.from_pylist([dict(zip(schema.names, row, strict=True))], schema)
        self.dataset.write(name, rows.to_reader(), "append", [], load_id)

    def _rows(self, name: str, **equal: object) -> list[dict[str, Any]]:
        table, wanted = self.dataset.table(name), [(self._column(key), "=", value) for key, value in equal.items()]
        if table is None or table.latest_commit() is None:
            return []
        return table.read_snapshot(filter=wanted or None).to_arrow().to_pylist()

    def _schemas(self, **equal: object) -> list[Any]:
        """The newest first."""
        rows = self._rows(self.schema.version_table_name, **equal)
        infos = (StorageSchemaInfo.from_normalized_mapping(row, self.schema.naming) for row in rows)
        return sorted(infos, key=lambda info: info.inserted_at, reverse=True)

    def update_stored_schema(self, only_tables: Any = None, expected_update: Any = None, force: bool = False) -> Any:
        """A table takes its new columns with its rows, so only dlt's own record of the schema is left to store."""
        update, schema = super().update_stored_schema(only_tables, expected_update, force), self.schema
        if self.get_stored_schema_by_hash(schema.stored_version_hash) is None:
            text = json.dumps(schema.to_dict(), default=str)
            row = [
                schema.version,
                schema.ENGINE_VERSION,
                datetime.now(UTC),
                schema.name,
                schema.stored_version_hash,
                text,
            ]
            self._append(schema.version_table_name, row)
        return update

    def get_stored_schema(self, schema_name: str | None = None) -> Any:
        return next(iter(self._schemas(schema_name=schema_name) if schema_name else self._schemas()), None)

    def get_stored_schema_by_hash(self, version_hash: str) -> Any:
        return next(iter(self._schemas(version_hash=version_hash)), None)

    def get_stored_state(self, pipeline_name: str) -> Any:
        """That of the latest load which completed."""
        if not self.is_storage_initialized():
            raise DestinationUndefinedEntity(f"there is no dataset at {self.dataset.folder}")
        completed = {row[self._column("load_id")] for row in self._rows(self.schema.loads_table_name, status=0)}
        rows = self._rows(self.schema.state_table_name, pipeline_name=pipeline_name)
        states = (StateInfo.from_normalized_mapping(row, self.schema.naming) for row in rows)
        loaded = (state for state in states if state._dlt_load_id in completed)
        return max(loaded, key=lambda state: state._dlt_load_id, default=None)
