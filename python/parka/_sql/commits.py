"""Commits a statement's rows, and runs the statement again if another writer changed what it read."""

import random
import time
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

import pyarrow as pa

from .. import _arguments as arguments
from .. import _native
from .._data import write_input
from .._errors import CommitConflictError, HistoryCleanedError, SchemaMismatchError
from .._records import Commit
from .._rows import Scan
from .._table import HudiTable, _commit

_RETRIES = "hoodie.write.num.retries.on.conflict.failures"
_DEFAULT_RETRIES = "100"
_Outcome = TypeVar("_Outcome")
_LONGEST_WAIT_SECONDS = 0.25
_LONG_ATTEMPT_SECONDS = 5
_LOSSES_BEFORE_A_TURN = 3


def option(table: HudiTable, outline: Any, name: str, default: str) -> str:
    """A writer's option: the handle's, or else the one that the table stores."""
    given = dict(table._settings.options).get(name.encode())
    return given.decode() if given else str(outline["properties"].get(f"parka.option.{name}", default))


def write(
    table: HudiTable,
    rows: pa.RecordBatchReader,
    mode: int,
    unchanged_since: Scan | None = None,
    partitions: Iterable[str] = (),
) -> Commit:
    read_set = None if unchanged_since is None else unchanged_since._handle
    with write_input(rows, None) as given:
        return _commit(_native.table_change(table._handle, given, mode, read_set, arguments.names("paths", partitions)))


def until_committed(table: HudiTable, attempt: Callable[[], _Outcome]) -> _Outcome:
    """A statement that keeps losing makes other writers wait, so that it is sure to finish."""
    try:
        return _retry(table, attempt)
    finally:
        _native.table_end_turn(table._handle)


def _retry(table: HudiTable, attempt: Callable[[], _Outcome]) -> _Outcome:
    """A failure is final if the table has not changed since the attempt began."""
    before = table._outline()
    retries = int(option(table, before, _RETRIES, _DEFAULT_RETRIES))
    for losses in range(retries):
        started = time.monotonic()
        try:
            return attempt()
        except (CommitConflictError, HistoryCleanedError, SchemaMismatchError) as error:
            moved = "columns" if isinstance(error, SchemaMismatchError) else "latest_commit"
            if table._outline()[moved] == before[moved]:
                raise
        seconds = time.monotonic() - started
        if seconds >= _LONG_ATTEMPT_SECONDS or losses + 1 >= _LOSSES_BEFORE_A_TURN:
            _native.table_take_turn(table._handle, int(seconds * 1000))
        time.sleep(random.SystemRandom().uniform(0, min(0.005 * 2 ** min(losses, 10), _LONGEST_WAIT_SECONDS)))
        before = table._outline()
    return attempt()
