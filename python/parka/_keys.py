"""Lets a plain list of keys stand for a table of the key columns."""

import os
from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias

import pyarrow as pa

from ._data import Data
from ._errors import BadInputError

Keys: TypeAlias = Data | Iterable[Any]

_FILE_SUFFIXES = (".parquet", ".csv", ".tsv", ".json", ".jsonl", ".ndjson")


def listed_keys(keys: Any) -> list[Any] | None:
    """The values in `keys`, or None if it is a table or paths."""
    if isinstance(keys, pa.Array | pa.ChunkedArray):
        return list(keys.to_pylist())
    # A series or an array has one dimension; a frame has two.
    if len(getattr(keys, "shape", ())) == 1:
        return list(keys.to_list() if hasattr(keys, "to_list") else keys.tolist())
    if not isinstance(keys, list | tuple | set | frozenset | range):
        return None
    if keys and all(isinstance(key, os.PathLike) for key in keys):
        return None
    for key in keys:
        if isinstance(key, str) and key.endswith(_FILE_SUFFIXES) and os.path.isfile(key):
            raise BadInputError(f"{key!r} could be a key or a file; give files as pathlib.Path, or keys as a table")
    return list(keys)


def _as_row(key: Any, names: Sequence[str]) -> Sequence[Any]:
    if isinstance(key, dict) and set(key) == set(names):
        return [key[name] for name in names]
    row = key if isinstance(key, tuple | list) else [key]
    if isinstance(key, dict) or len(row) != len(names):
        raise BadInputError(f"{key!r} is no key of this table, whose key is ({', '.join(names)})")
    return row


def key_table(keys: list[Any], names: Sequence[str], schema: pa.Schema) -> pa.Table:
    if not names:
        raise BadInputError("the table has no record key")
    rows = [_as_row(key, names) for key in keys]
    columns = {}
    for position, name in enumerate(names):
        if name not in schema.names:
            raise BadInputError(f"the key field {name} is no top-level column, so give the keys as a table")
        try:
            # The library converts to the column's type, and refuses what would lose anything.
            columns[name] = pa.array([row[position] for row in rows], None if rows else schema.field(name).type)
        except (pa.ArrowException, OverflowError) as error:
            raise BadInputError(f"key column {name}: {error}") from error
    return pa.table(columns)
