"""What SQL and pipelines both need of DuckDB: a database, and queries that can be stopped."""

import atexit
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager, suppress
from functools import cache
from threading import Thread
from typing import Any, TypeVar

import duckdb

_T = TypeVar("_T")
_TICK_SECONDS = 0.1


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _spill_folder() -> str:
    """One that DuckDB made itself would show the spilled rows to every user of the machine."""
    folder, owner = tempfile.mkdtemp(prefix="parka-"), os.getpid()

    @atexit.register
    def remove() -> None:
        if os.getpid() == owner:  # A forked child inherits this call.
            shutil.rmtree(folder, ignore_errors=True)

    return folder


@cache
def _database(
    _process: int, memory_limit_bytes: int, threads: int, setup: str, autoloads: bool
) -> duckdb.DuckDBPyConnection:
    config: dict[str, Any] = {
        "autoinstall_known_extensions": False,
        "python_enable_replacements": False,
        "temp_directory": _spill_folder(),
    }
    if not autoloads:
        config["autoload_known_extensions"] = False
    if memory_limit_bytes:
        config["memory_limit"] = f"{memory_limit_bytes}B"
    if threads:
        config["threads"] = threads
    database = duckdb.connect(config=config)
    database.execute(setup).fetchall() if isinstance(setup, str) else setup(database)
    return database


def connect(memory_limit_bytes: int, threads: int, setup: str, *, autoloads: bool) -> duckdb.DuckDBPyConnection:
    """A new connection to the database that all calls with these arguments share, and on which `setup` has run.

    A forked child has none of its parent's threads, so it gets a database of its own.
    """
    return _database(os.getpid(), memory_limit_bytes, threads, setup, autoloads).cursor()


def compute(connection: duckdb.DuckDBPyConnection, work: Callable[[], _T], on_tick: Callable[[], object]) -> _T:
    """Runs `work` until it ends, or until a signal's handler or `on_tick` raises.

    On another thread, since DuckDB can miss a Ctrl-C on its own, or wait for ever for its workers after one. That is
    not an executor's, which takes no work once the main thread has ended.
    """
    result: Future[_T] = Future()

    def run() -> None:
        try:
            if result.set_running_or_notify_cancel():
                result.set_result(work())
        except BaseException as error:
            result.set_exception(error)

    try:
        Thread(target=run).start()
        while wait([result], _TICK_SECONDS).not_done:
            on_tick()
    except BaseException:
        result.cancel()
        while not result.done():  # An interrupt may come before the query begins.
            connection.interrupt()
            wait([result], _TICK_SECONDS)
        raise
    return result.result()


@contextmanager
def stopped_if_left(connection: duckdb.DuckDBPyConnection) -> Iterator[None]:
    """Freeing a reader waits for DuckDB's workers, which go on until they are told to stop."""
    try:
        yield
    except BaseException:
        with suppress(duckdb.ConnectionException):
            connection.interrupt()
        raise
