"""DuckDB's databases. One is slow to start, so the process keeps one for each choice of settings."""

import atexit
import os
import shutil
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from threading import Lock
from typing import Any

import duckdb


@dataclass(frozen=True)
class Database:
    """Equal values name the same database. A limit of 0 leaves DuckDB's default.

    `set_up` runs once, when the database is made. The macros, functions and global settings that it creates are there
    for every connection.
    """

    memory_limit_bytes: int
    threads: int
    set_up: Callable[[duckdb.DuckDBPyConnection], object] | None = None
    loads_extensions: bool = True

    def cursor(self) -> duckdb.DuckDBPyConnection:
        """A forked child has none of its parent's threads, so it gets a database and a lock of its own."""
        with _opening.setdefault(os.getpid(), Lock()):
            return _open(os.getpid(), self).cursor()

    def define(self, name: str, create: Callable[[duckdb.DuckDBPyConnection], object]) -> None:
        """Sets up more, for every connection, unless that was done under this name before."""
        with _opening.setdefault(os.getpid(), Lock()):
            if (os.getpid(), self, name) not in _defined:
                create(_open(os.getpid(), self))
                _defined.add((os.getpid(), self, name))


_opening: "dict[int, Lock]" = {}  # By process id.
_defined: set[tuple[int, Database, str]] = set()


def _spill_folder() -> str:
    """One that DuckDB made itself would show the spilled rows to every user of the machine."""
    folder, owner = tempfile.mkdtemp(prefix="parka-"), os.getpid()

    @atexit.register
    def remove() -> None:
        if os.getpid() == owner:  # A forked child inherits this call.
            shutil.rmtree(folder, ignore_errors=True)

    return folder


@cache
def _open(_process: int, settings: Database) -> duckdb.DuckDBPyConnection:
    config: dict[str, Any] = {
        "autoinstall_known_extensions": False,
        "python_enable_replacements": False,
        "temp_directory": _spill_folder(),
    }
    if not settings.loads_extensions:
        config["autoload_known_extensions"] = False
    if settings.memory_limit_bytes:
        config["memory_limit"] = f"{settings.memory_limit_bytes}B"
    if settings.threads:
        config["threads"] = settings.threads

    database = duckdb.connect(config=config)
    if settings.set_up:
        settings.set_up(database)
    return database
