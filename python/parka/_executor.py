"""How the library hands tasks to whoever can run them elsewhere."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple, cast

from . import _arguments as arguments
from . import _native
from ._errors import CommitUnknownError, ParkaError, StorageError, status_of


class Task(NamedTuple):
    """Work for a `Worker`. It holds no storage options, and may be run more than once."""

    data: bytes
    part: int | None
    """The part of the input whose rows it needs."""
    input_bytes: int
    """About what it reads from storage."""

    def __repr__(self) -> str:
        """Its data has the table's properties, which may hold secrets."""
        return f"Task(data=<{len(self.data)} bytes>, part={self.part}, input_bytes={self.input_bytes})"


@dataclass(frozen=True)
class Executor:
    """Gets tasks run elsewhere, such as in a pool of processes.

    `run` is a function that takes a list of independent tasks, has a `Worker` run each, and returns their results in
    any order. `workers` is how many tasks can run at once. `task_bytes` is about the most that one task should read;
    the default is 256 MB.
    """

    run: Callable[[list[Task]], Iterable[bytes]]
    workers: int = 1
    task_bytes: str | int | None = None


def as_tasks(listed: list[_native.Task]) -> list[Task]:
    return [Task(data, part if part >= 0 else None, input_bytes) for data, part, input_bytes in listed]


@contextmanager
def bound(executor: Executor | None, num_parts: int = 0) -> Iterator[_native.Executor | None]:
    """A task's failure goes into the library, which may retry the write, and comes out as the cause of its error."""
    if executor is None:
        yield None
        return
    if not isinstance(executor, Executor):
        raise arguments.wrong_type("executor", "a parka.tasks.Executor", executor)
    causes: list[Exception] = []

    def run(listed: list[_native.Task]) -> tuple[int, bytes, tuple[bytes, ...]]:
        causes.clear()
        try:
            return 0, b"", tuple(bytes(memoryview(result)) for result in executor.run(as_tasks(listed)))
        except Exception as error:
            causes.append(error)
            # No task commits, so a commit in doubt is one that the executor made elsewhere.
            is_ours = isinstance(error, ParkaError) and not isinstance(error, CommitUnknownError)
            failure = cast(ParkaError, error) if is_ours else StorageError(f"a task failed: {error!r}")
            return status_of(failure), str(failure).replace("\0", " ").encode(errors="replace"), ()

    task_bytes = 0 if executor.task_bytes is None else arguments.size("task_bytes", executor.task_bytes)
    try:
        yield run, num_parts, arguments.count("workers", executor.workers, 1, 31), task_bytes
    except ParkaError as error:
        if causes:
            raise error from causes.pop()
        raise
