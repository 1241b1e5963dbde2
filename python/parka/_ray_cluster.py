"""All that `parka.ray` asks of Ray. Importing this imports Ray."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from inspect import signature
from typing import Any

import pyarrow as pa
import ray
from ray.data import Dataset, Datasource, ReadTask
from ray.data.block import BlockAccessor, BlockMetadata

from . import _arguments as arguments
from ._errors import BadInputError, ParkaError, SchemaMismatchError, StorageError
from ._rows import Scan, empty_table
from .tasks import Executor, Task, Worker, split

READ_TASK_BYTES = 128 << 20
GROWTH_IN_MEMORY = 4  # A guess at rows in memory over their files' bytes, by which Ray sizes its blocks.
LEAST_AHEAD = 64  # Tasks that wait tell an autoscaler to add machines.
SETTLE_SECONDS = 60


def _as_arrow(block: Any) -> pa.Table:
    return BlockAccessor.for_block(block).to_arrow()


def _describe(block: Any) -> tuple[pa.Schema, int]:
    rows = _as_arrow(block)
    return rows.schema.remove_metadata(), rows.num_rows


def _run(worker: Worker, task: Task, schema: pa.Schema | None = None, block: Any = None) -> bytes:
    if schema is None:
        return worker.run(task)
    rows = _as_arrow(block)
    if not rows.schema.equals(schema):
        rows = pa.concat_tables([empty_table(schema), rows], promote_options="permissive")
    return worker.run(task, rows)


def _read(worker: Worker, task: Task, columns: list[str] | None) -> Iterator[pa.Table]:
    scan = worker.scan(task)
    for batch in scan if columns is None else scan._narrow(columns, None):
        yield pa.Table.from_batches([batch])


class HudiDatasource(Datasource):
    """Holds tasks and no scan, since Ray copies and pickles its plans."""

    def __init__(self, worker: Worker, tasks: list[Task], scan: Scan) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._worker, self._tasks, self._schema, self._narrows = worker, tasks, scan.schema, scan._can_narrow()
        self._projection_map: dict[str, str] | None = None

    def supports_projection_pushdown(self) -> bool:
        return self._narrows

    def estimate_inmemory_data_size(self) -> int:
        return GROWTH_IN_MEMORY * sum(task.input_bytes for task in self._tasks)

    def get_read_tasks(
        self, parallelism: int, per_task_row_limit: int | None = None, data_context: object = None
    ) -> list[ReadTask]:
        # For a count Ray asks for no column, and then loses the rows of a block that has none.
        columns = None if self._projection_map is None else list(self._projection_map) or self._schema.names[:1]
        if unknown := set(columns or ()) - set(self._schema.names):
            raise BadInputError(f"the query has no column '{min(unknown)}'")
        schema = self._schema if columns is None else pa.schema([self._schema.field(name) for name in columns])

        def for_ray(read: Callable[[], Iterable[pa.Table]], stored_bytes: int) -> ReadTask:
            size = GROWTH_IN_MEMORY * stored_bytes
            metadata = BlockMetadata(num_rows=None, size_bytes=size, exec_stats=None, input_files=None)
            return ReadTask(read, metadata, schema, per_task_row_limit)

        reads = [for_ray(partial(_read, self._worker, task, columns), task.input_bytes) for task in self._tasks]
        return reads or [for_ray(lambda: [empty_table(schema)], 0)]


def _gather(started: Iterable[Any], workers: int) -> list[Any]:
    """The results, in order, of the tasks that iterating starts.

    Ray 2.61 can abort the driver if it cancels a task that is just finishing. So only some are started ahead, and after
    a failure those are given a while to end by themselves, so that they leave nothing behind.
    """
    refs: list[Any] = []
    running: list[Any] = []
    try:
        for ref in started:
            refs.append(ref)
            running.append(ref)
            if len(running) >= max(LEAST_AHEAD, 2 * workers):
                done, running = ray.wait(running, num_returns=len(running) // 8)
                ray.get(done)
        return ray.get(refs)
    except Exception as error:
        if running:
            ray.wait(running, num_returns=len(running), timeout=SETTLE_SECONDS, fetch_local=False)
        if isinstance(cause := getattr(error, "cause", None), ParkaError):
            raise cause from None
        raise


@dataclass(frozen=True)
class Cluster:
    worker: Worker
    task_bytes: str | int | None
    remote_args: dict[str, Any]

    def _count_workers(self) -> int:
        if not ray.is_initialized():
            ray.init()
        cpus: float = ray.cluster_resources().get("CPU", 1)
        return max(int(cpus / (self.remote_args["num_cpus"] or 1)), 1)

    def read(self, scan: Scan) -> Dataset:
        task_bytes = READ_TASK_BYTES if self.task_bytes is None else arguments.size("task_bytes", self.task_bytes)
        total_bytes = sum(task.input_bytes for task in split(scan, 1))
        tasks = split(scan, max(2 * self._count_workers(), total_bytes // task_bytes))
        source = HudiDatasource(self.worker, tasks, scan)
        rest = dict(self.remote_args)
        named = {name: rest.pop(name) for name in signature(ray.data.read_datasource).parameters if name in rest}
        dataset: Dataset = ray.data.read_datasource(
            source, override_num_blocks=max(len(tasks), 1), ray_remote_args=rest or None, **named
        )
        return dataset

    def hold(self, dataset: Dataset) -> tuple[list[Any], pa.Schema | None]:
        """Runs the Dataset, and gives its blocks that have rows, in order, and a schema that holds them all."""
        if not isinstance(dataset, Dataset):
            raise arguments.wrong_type("dataset", "a Ray Dataset", dataset)
        ordered = Dataset.copy(dataset, _deep_copy=True)
        ordered.context.execution_options.preserve_order = True  # The later of two rows wins a tie.
        blocks = [block for bundle in ordered.iter_internal_ref_bundles() for block in bundle.block_refs]
        describe = ray.remote(_describe)
        described = _gather(map(describe.remote, blocks), self._count_workers())
        schemas = [schema for schema, rows in described if rows] or [schema for schema, _ in described if schema.names]
        try:
            schema = pa.unify_schemas(schemas, promote_options="permissive") if schemas else None
        except pa.ArrowException as error:
            raise SchemaMismatchError(f"the Dataset's blocks have columns that do not fit together: {error}") from error
        return [block for block, (_, rows) in zip(blocks, described, strict=True) if rows], schema

    def executor(self, blocks: Sequence[Any] = (), schema: pa.Schema | None = None) -> Executor:
        remote = ray.remote(**{"retry_exceptions": [StorageError], **self.remote_args})(_run)

        def start(task: Task) -> Any:
            rows = () if task.part is None else (schema, blocks[task.part])
            return remote.remote(self.worker, task, *rows)

        workers = self._count_workers()
        return Executor(lambda tasks: _gather(map(start, tasks), workers), workers, self.task_bytes)
