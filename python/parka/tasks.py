"""Reads, writes and services as tasks, for any pool of processes or machines. `parka.ray` is built on this."""

from __future__ import annotations

from dataclasses import dataclass, field

import pyarrow as pa

from . import _arguments as arguments
from . import _native
from ._arguments import Location, Names, Options
from ._data import ArrowStream, write_input
from ._executor import Executor, Task, as_tasks, bound
from ._records import Commit
from ._rows import Scan
from ._table import Checkpoints, Mode, TableType, _commit, _Mode, load_mode

__all__ = ["Executor", "Task", "Worker", "delete_keys", "split", "write_hudi"]


@dataclass(frozen=True)
class Worker:
    """Runs tasks in this process.

    The arguments are those of `HudiTable`. Where `options` differ from those of the driver, these win.
    """

    options: Options | None = field(default=None, repr=False)
    storage_options: Options | None = field(default=None, repr=False)
    memory_limit: str | int | None = None
    threads: int | None = None

    def _settings(self) -> arguments.OpenOptions:
        return arguments.open_options(self.options, self.storage_options, self.memory_limit, self.threads)

    def run(self, task: Task, rows: ArrowStream | None = None) -> bytes:
        """Runs a task of a write or a table service, and returns its result.

        If the task has a `part`, give the rows of that part of the input as `rows`.
        """
        if rows is None:
            return _native.task_run(task.data, self._settings())
        with write_input(rows, None) as part:
            return _native.task_run(task.data, self._settings(), part)

    def scan(self, task: Task) -> Scan:
        """The rows of a task that `split` made."""
        settings = self._settings()
        return Scan(_native.task_scan(task.data, settings), settings.storage_options)


def split(scan: Scan, count: int) -> list[Task]:
    """Splits a scan into at most `count` tasks of similar size, which together give the scan's rows."""
    if not isinstance(scan, Scan):
        raise arguments.wrong_type("scan", "a scan", scan)
    return as_tasks(_native.scan_split(scan._handle, arguments.count("count", count, 1, 63)))


def write_hudi(
    uri: Location,
    schema: pa.Schema,
    num_parts: int,
    executor: Executor,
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
) -> Commit:
    """Does what `parka.write_hudi` does, in one commit, with tasks that `executor` runs.

    The rows do not pass through this process. They are in `num_parts` parts, each with the columns of `schema`, and the
    executor gives each task the part that the task names.
    """
    code = load_mode(mode, partial)
    layout = arguments.layout(record_key, ordering_fields, partition_by, table_type, cdc, publish)
    settings = arguments.open_options(options, storage_options, None, None)
    return _write(uri, schema, num_parts, executor, code, layout, settings, checkpoint)


def delete_keys(
    uri: Location,
    schema: pa.Schema,
    num_parts: int,
    executor: Executor,
    options: Options | None = None,
    storage_options: Options | None = None,
    *,
    checkpoint: Checkpoints | None = None,
) -> Commit:
    """Does what `HudiTable.delete_keys` does, with tasks. The keys are in parts, as the rows of `write_hudi` are."""
    layout = arguments.layout(None, None, None, None, False, None)
    settings = arguments.open_options(options, storage_options, None, None)
    return _write(uri, schema, num_parts, executor, _Mode.DELETE_KEYS, layout, settings, checkpoint)


def _write(
    uri: Location,
    schema: pa.Schema,
    num_parts: int,
    executor: Executor,
    code: int,
    layout: arguments.Layout,
    settings: arguments.OpenOptions,
    checkpoint: Checkpoints | None,
) -> Commit:
    checkpoints = arguments.pairs("checkpoint", checkpoint)
    if not isinstance(schema, pa.Schema):
        raise arguments.wrong_type("schema", "an Arrow schema", schema)
    if executor is None:
        raise arguments.wrong_type("executor", "a parka.tasks.Executor", executor)
    with (
        bound(executor, arguments.count("num_parts", num_parts, 0, 31)) as runner,
        write_input(pa.Table.from_batches([], schema), None) as declared,
    ):
        location = arguments.location("uri", uri)
        return _commit(_native.write(location, layout, settings, declared, code, checkpoints, runner))
