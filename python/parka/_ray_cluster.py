"""All that `parka.ray` asks of Ray. Importing this imports Ray."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, cast

import pyarrow as pa
import ray
from ray.data import Dataset, Datasource, ReadTask
from ray.data.block import BlockAccessor, BlockMetadata

from . import _arguments as arguments
from ._errors import ParkaError, SchemaMismatchError, StorageError
from ._rows import Scan
from .tasks import Executor, Task, Worker, split

READ_TASK_BYTES = 128 << 20
GROWTH_IN_MEMORY = 4  # A guess at rows in memory over their files' bytes, by which Ray sizes its blocks.
SETTLE_SECONDS = 60


def _as_arrow(block: Any) -> pa.Table:
    return cast(pa.Table, BlockAccessor.for_block(block).to_arrow())


def _describe(block: Any) -> tuple[pa.Schema, int]:
    rows = _as_arrow(block)
    return rows.schema.remove_metadata(), rows.num_rows


def _run(worker: Worker, task: Task, schema: pa.Schema | None = None, block: Any = None) -> bytes:
    if schema is None:
        return worker.run(task)
    rows = _as_arrow(block)
    if not rows.schema.equals(schema):
        rows = pa.concat_tables([schema.empty_table(), rows], promote_options="permissive")
    return worker.run(task, rows)


def _read(worker: Worker, task: Task) -> Iterator[pa.Table]:
    for batch in worker.scan(task):
        yield pa.Table.from_batches([batch])


class HudiDatasource(Datasource):
    """Holds tasks and no scan, since Ray copies and pickles its plans."""

    def __init__(self, worker: Worker, tasks: list[Task], schema: pa.Schema) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._worker, self._tasks, self._schema = worker, tasks, schema

    def estimate_inmemory_data_size(self) -> int:
        return GROWTH_IN_MEMORY * sum(task.input_bytes for task in self._tasks)

    def get_read_tasks(
        self, parallelism: int, per_task_row_limit: int | None = None, data_context: object = None
    ) -> list[ReadTask]:
        schema = self._schema
        reads: list[Any] = [partial(_read, self._worker, task) for task in self._tasks]
        sizes = [GROWTH_IN_MEMORY * task.input_bytes for task in self._tasks]
        return [
            ReadTask(
                read,
                BlockMetadata(num_rows=None, size_bytes=size, exec_stats=None, input_files=None),
                schema,
                per_task_row_limit,
            )
            for read, size in zip(reads or [lambda: [schema.empty_table()]], sizes or [0], strict=True)
        ]


def _gather(refs: list[Any]) -> list[Any]:
    """After a failure the other tasks are cancelled, and given a while to end, so that they leave nothing behind."""
    try:
        return cast(list[Any], ray.get(refs))
    except BaseException as error:
        for ref in refs:
            ray.cancel(ref)
        if isinstance(error, Exception):
            ray.wait(refs, num_returns=len(refs), timeout=SETTLE_SECONDS, fetch_local=False)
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
        source = HudiDatasource(self.worker, tasks, scan.schema)
        return ray.data.read_datasource(
            source, ray_remote_args=dict(self.remote_args), override_num_blocks=max(len(tasks), 1)
        )

    def hold(self, dataset: Dataset) -> tuple[list[Any], pa.Schema | None]:
        """Runs the Dataset, and gives its blocks that have rows, in order, and a schema that holds them all."""
        if not isinstance(dataset, Dataset):
            raise arguments.wrong_type("dataset", "a Ray Dataset", dataset)
        ordered = Dataset.copy(dataset, _deep_copy=True)
        ordered.context.execution_options.preserve_order = True  # The later of two rows wins a tie.
        blocks = [block for bundle in ordered.iter_internal_ref_bundles() for block in bundle.block_refs]
        describe = ray.remote(_describe)
        described = _gather([describe.remote(block) for block in blocks])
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

        return Executor(lambda tasks: _gather([start(task) for task in tasks]), self._count_workers(), self.task_bytes)
