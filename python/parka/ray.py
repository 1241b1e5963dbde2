"""Reads, writes and services on a Ray cluster. Ray only carries the library's tasks; see docs/scale.md.

`threads` is the CPUs that each task takes from Ray, and `memory_limit` its budget. `remote_args` go to `ray.remote`.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Literal

from . import _arguments as arguments
from . import tasks
from ._arguments import Location, Names, Options, Time
from ._errors import BadInputError
from ._extras import require
from ._filters import Filter
from ._records import Commit, Step
from ._rows import Scan
from ._table import Checkpoints, Clock, HudiTable, Mode, TableType

if TYPE_CHECKING:
    import pyarrow as pa
    from ray.data import Dataset

    from ._ray_cluster import Cluster

__all__ = ["cluster", "compact", "delete_keys", "from_scan", "maintain", "read_hudi", "write_hudi"]

RemoteArgs = Mapping[str, Any]
DEFAULT_MEMORY_LIMIT = "2GB"

# The method of each query type, and the arguments that only some take.
_QUERIES = {
    "snapshot": ("read_snapshot", {"timestamp", "clock"}),
    "read_optimized": ("read_optimized", {"timestamp"}),
    "incremental": ("read_incremental", {"start_timestamp", "end_timestamp", "deletes"}),
    "cdc": ("read_cdc", {"start_timestamp", "end_timestamp", "clock"}),
}


def _cluster(
    storage_options: Options | None = None,
    *,
    memory_limit: str | int = DEFAULT_MEMORY_LIMIT,
    threads: int = 1,
    task_bytes: str | int | None = None,
    remote_args: RemoteArgs | None = None,
) -> Cluster:
    arguments.open_options(None, storage_options, memory_limit, threads)
    require("ray.data", "ray")
    from ._ray_cluster import Cluster

    worker = tasks.Worker(None, storage_options, memory_limit, threads)
    return Cluster(worker, task_bytes, {"num_cpus": threads, **(remote_args or {})})


def from_scan(scan: Scan, storage_options: Options | None = None, **resources: Any) -> Dataset:
    """A scan's rows, as a lazy Dataset.

    `resources` are `memory_limit`, `threads` and `task_bytes` for each task, and `remote_args` for `ray.remote`.
    """
    return _cluster(storage_options, **resources).read(scan)


def read_hudi(
    uri: Location,
    query_type: Literal["snapshot", "read_optimized", "incremental", "cdc"] = "snapshot",
    *,
    timestamp: Time | None = None,
    start_timestamp: Time | None = None,
    end_timestamp: Time | None = None,
    clock: Clock | None = None,
    deletes: bool = False,
    columns: Names | None = None,
    filter: Filter | None = None,
    meta: bool = False,
    options: Options | None = None,
    storage_options: Options | None = None,
    **resources: Any,
) -> Dataset:
    """A query of the table at `uri`, as a lazy Dataset of the rows that the table has now.

    It takes the arguments of the query of `HudiTable` that `query_type` names, and `resources` as for `from_scan`.
    """
    arguments.choice("query_type", query_type, dict.fromkeys(_QUERIES, 0))
    method, accepted = _QUERIES[query_type]
    times = {"timestamp": timestamp, "start_timestamp": start_timestamp, "end_timestamp": end_timestamp}
    given = {
        name: value
        for name, value in {**times, "clock": clock, "deletes": deletes or None}.items()
        if value is not None
    }
    if unfit := sorted(given.keys() - accepted):
        raise BadInputError(f"a query of type {query_type!r} takes no {unfit[0]}")
    table = HudiTable(uri, options, storage_options)
    scan = getattr(table, method)(**given, columns=columns, filter=filter, meta=meta)
    return from_scan(scan, storage_options, **resources)


def _hold(
    dataset: Dataset, uri: Location, options: Options | None, storage_options: Options | None, resources: dict[str, Any]
) -> tuple[pa.Schema, int, tasks.Executor]:
    """Runs the Dataset, and gives its schema, its number of parts, and an executor that has those."""
    workers = _cluster(storage_options, **resources)
    blocks, schema = workers.hold(dataset)
    if schema is None:  # Ray knows no columns of a Dataset that has no rows.
        schema = HudiTable(uri, options, storage_options).schema
    return schema, len(blocks), workers.executor(blocks, schema)


def write_hudi(
    dataset: Dataset,
    uri: Location,
    mode: Mode = "upsert",
    record_key: Names | None = None,
    ordering_fields: Names | None = None,
    partition_by: Names | None = None,
    table_type: TableType | None = None,
    cdc: bool = False,
    options: Options | None = None,
    storage_options: Options | None = None,
    *,
    checkpoint: Checkpoints | None = None,
    publish: Names | None = None,
    partial: bool = False,
    **resources: Any,
) -> Commit:
    """Writes a Dataset in one commit, as `parka.write_hudi` would. `resources` are as for `from_scan`."""
    schema, num_parts, executor = _hold(dataset, uri, options, storage_options, resources)
    layout = record_key, ordering_fields, partition_by, table_type, cdc
    return tasks.write_hudi(
        uri,
        schema,
        num_parts,
        executor,
        mode,
        *layout,
        options,
        storage_options,
        checkpoint=checkpoint,
        publish=publish,
        partial=partial,
    )


def delete_keys(
    dataset: Dataset,
    uri: Location,
    options: Options | None = None,
    storage_options: Options | None = None,
    *,
    checkpoint: Checkpoints | None = None,
    **resources: Any,
) -> Commit:
    """Deletes the keys of a Dataset, as `HudiTable.delete_keys` would. `resources` are as for `from_scan`."""
    schema, num_parts, executor = _hold(dataset, uri, options, storage_options, resources)
    return tasks.delete_keys(uri, schema, num_parts, executor, options, storage_options, checkpoint=checkpoint)


def compact(
    uri: Location,
    *,
    logs: bool = False,
    options: Options | None = None,
    storage_options: Options | None = None,
    **resources: Any,
) -> list[Step]:
    """Runs `HudiTable.compact`, with the file groups divided among the cluster's workers."""
    table = HudiTable(uri, options, storage_options)
    return table.compact(logs=logs, executor=_cluster(storage_options, **resources).executor())


def cluster(
    uri: Location,
    sort_by: Names | None = None,
    *,
    options: Options | None = None,
    storage_options: Options | None = None,
    **resources: Any,
) -> list[Step]:
    """Runs `HudiTable.cluster`, with the partitions, and pieces of large ones, divided among the cluster's workers."""
    table = HudiTable(uri, options, storage_options)
    return table.cluster(sort_by, executor=_cluster(storage_options, **resources).executor())


def maintain(
    uri: Location, *, options: Options | None = None, storage_options: Options | None = None, **resources: Any
) -> list[Step]:
    """Runs `HudiTable.maintain`, with its compaction and clustering on the cluster's workers."""
    table = HudiTable(uri, options, storage_options)
    return table.maintain(executor=_cluster(storage_options, **resources).executor())
