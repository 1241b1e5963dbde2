"""The one bridge to DuckDB, which SQL statements and pipelines share."""

from .connection import Connection
from .database import Database
from .source import Pushdown, as_source

__all__ = ["Connection", "Database", "Pushdown", "as_source", "quoted"]


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'
