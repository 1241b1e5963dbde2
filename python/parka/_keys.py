"""Lets a plain list of keys stand for a table of the key columns."""

import os
from collections.abc import Callable, Iterable, Iterator, KeysView, Sequence
from typing import Any, TypeAlias
from uuid import UUID

import pyarrow as pa

from ._data import Data
from ._errors import BadInputError
from ._objects import from_objects
from ._uuids import is_uuid

Keys: TypeAlias = Data | Iterable[Any]
"""Data with the key columns, or a list of keys. A key of several columns is a tuple."""
KeyColumns: TypeAlias = Callable[[], tuple[Sequence[str], Callable[[], pa.Schema]]]

_COLLECTIONS = (list, tuple, set, frozenset, range, KeysView, Iterator)
_FILE_SUFFIXES = (".parquet", ".csv", ".tsv", ".json", ".jsonl", ".ndjson")


def _listed(keys: Any) -> list[Any] | None:
    """The items of `keys`, or None if it is a table or a single path."""
    if isinstance(keys, pa.Array | pa.ChunkedArray):
        return list(keys.to_pylist())
    # A series or an array has one dimension; a frame has two.
    if len(getattr(keys, "shape", ())) == 1:
        return list(keys.to_list() if hasattr(keys, "to_list") else keys.tolist())
    if hasattr(keys, "__arrow_c_stream__") or not isinstance(keys, _COLLECTIONS):
        return None
    items = list(keys)
    for key in items:
        if isinstance(key, str) and key.endswith(_FILE_SUFFIXES) and os.path.isfile(key):
            raise BadInputError(f"{key!r} could be a key or a file; give files as pathlib.Path, or keys as a table")
    return items


def _as_row(key: Any, names: Sequence[str]) -> Sequence[Any]:
    if isinstance(key, dict) and set(key) == set(names):
        return [key[name] for name in names]
    row = key if isinstance(key, tuple | list) else [key]
    if isinstance(key, dict) or len(row) != len(names):
        raise BadInputError(f"{key!r} is no key of this table, whose key is ({', '.join(names)})")
    return row


def _key_table(keys: list[Any], names: Sequence[str], schema: Callable[[], pa.Schema]) -> pa.Table:
    if not names:
        raise BadInputError("the table has no record key")
    first = keys[0] if keys and isinstance(keys[0], dict) else {}
    if len(first) == len(names) and any(isinstance(name, str) and not name.isidentifier() for name in first):
        names = list(first)  # These may be original names, which the library matches.
    rows = [_as_row(key, names) for key in keys]
    columns = {}
    for position, name in enumerate(names):
        if ("." in name or not rows) and name not in schema().names:
            raise BadInputError(f"the key field {name} is no top-level column, so give the keys as a table")
        # The library converts to the column's type, and refuses what would lose anything.
        values = [row[position] for row in rows]
        columns[name] = from_objects(name, values) if rows else pa.nulls(0, schema().field(name).type)
    return pa.table(columns)


def as_data(keys: Any, key_columns: KeyColumns) -> Any:
    """`keys` as data to write. `key_columns` gives the key's names and a way to read the schema, if needed."""
    items = _listed(keys)
    if items is None:
        return keys
    if items and all(isinstance(item, os.PathLike) for item in items):
        return items
    return _key_table(items, *key_columns())


def one_or_many(keys: Any, key_columns: KeyColumns) -> Any:
    """As `as_data`, but takes a lone key too. Text is a key, and so is a tuple where keys are composite."""
    if isinstance(keys, tuple) and keys and not any(isinstance(part, tuple | list | dict) for part in keys):
        names, schema = key_columns()
        return _key_table([keys] if len(names) > 1 else list(keys), names, schema)
    many = isinstance(keys, Iterable | os.PathLike) or hasattr(keys, "__arrow_c_stream__")
    if many and not isinstance(keys, str | bytes | dict):
        return as_data(keys, key_columns)
    return _key_table([keys], *key_columns())


def as_texts(keys: Any, key_columns: KeyColumns) -> tuple[bytes, ...] | None:
    """A string, integer or UUID, or a list of them, as text if that is the key's type.

    Building an Arrow array would make pyarrow import pandas, which takes many times as long as a lookup.
    """
    items = keys if isinstance(keys, list) else [keys]
    kinds = set(map(type, items))
    if kinds not in ({str}, {int}, {UUID}) or any("\0" in str(item) for item in items):
        return None
    names, load_schema = key_columns()
    schema = load_schema()
    if len(names) != 1 or names[0] not in schema.names:
        return None
    kind = schema.field(names[0]).type
    if not (pa.types.is_integer(kind) if kinds == {int} else pa.types.is_string(kind) or is_uuid(kind)):
        return None
    return tuple(str(item).encode(errors="surrogatepass") for item in items)
