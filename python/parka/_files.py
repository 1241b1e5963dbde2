"""Plain files, through the codecs that tables use."""

import os
import sys
from collections.abc import Mapping
from typing import Literal

from . import _arguments as arguments
from . import _native
from ._arguments import Input, Location, OpenOptions, Options
from ._data import Data, Paths, as_stream, file_input, relayed
from ._errors import BadInputError
from ._rows import Rows, Scan

_FORMATS = {"table": 0, "csv": 1, "jsonl": 2, "parquet": 3}
_SUFFIXES = {b".csv": "csv", b".jsonl": "jsonl", b".ndjson": "jsonl", b".json": "jsonl", b".parquet": "parquet"}


class Files(Rows):
    def __init__(
        self,
        files: Input,
        options: OpenOptions,
        table: "_native.Table | None" = None,
        uses: tuple[tuple[bytes, ...], ...] = (),
    ) -> None:
        self._files, self._options, self._table, self._uses = files, options, table, uses
        stream = _native.files_read(files, options, table, uses)
        super().__init__(_native.stream_schema(stream))
        self._original_names = [_native.stream_original_name(stream, at) for at in range(len(self.schema))]
        # Finding the types of text reads all of it, so the first pass takes over this stream.
        self._unread = [stream]

    def _pipe(self) -> bytes | None:
        for path in self._files.paths or ():
            if path == b"-" or (os.path.exists(path) and not (os.path.isfile(path) or os.path.isdir(path))):
                return path
        return None

    def _check_rereadable(self) -> None:
        if pipe := self._pipe():
            raise BadInputError(f"{os.fsdecode(pipe)} is a pipe, which can be read only once")

    def _open(self) -> object:
        if self._unread:
            return self._unread.pop()
        self._check_rereadable()
        return _native.files_read(self._files, self._options, self._table, self._uses)

    def _bound_for(self, table: "_native.Table | None", columns: Mapping[int, str]) -> "Files":
        """With the columns at these positions read for those of the table, or else for the key of a new one."""
        if not columns:
            return self
        self._check_rereadable()
        uses = ((self.schema.names[at], self._original_names[at], column) for at, column in columns.items())
        return Files(self._files, self._options, table, tuple(arguments.names("columns", use) for use in uses))


def read_files(
    paths: Paths,
    *,
    file_options: Options | None = None,
    memory_limit: str | int | None = None,
    threads: int | None = None,
) -> Rows:
    """Reads Parquet, CSV, TSV or JSON files, or folders of them, in order, as a write to a new table would."""
    return Files(file_input(paths, file_options), arguments.open_options(None, None, memory_limit, threads))


def export(
    data: Data,
    path: Location,
    *,
    format: Literal["table", "csv", "jsonl", "parquet"] | None = None,
    compression: str | None = None,
    limit: int | None = None,
    escape_formulas: bool = False,
    storage_options: Options | None = None,
) -> int:
    """Writes rows to a file, which appears whole or not at all, and returns how many. "-" is standard output.

    The format defaults to what the name's suffix says. `compression` is for Parquet: none, snappy, gzip, zstd or
    lz4_raw. `escape_formulas` is for CSV: an apostrophe goes before text that a spreadsheet would compute.
    `storage_options` are for a file on S3. A scan brings those of its table.
    """
    target = arguments.location("path", path)
    format_name = format or ("table" if target == b"-" else _SUFFIXES.get(os.path.splitext(target)[1].lower()))
    if format_name is None:
        raise BadInputError(f"cannot tell the format of {path} from its name; pass format=")
    format_code = arguments.choice("format", format_name, _FORMATS)
    codec = None if compression is None else arguments.text("compression", compression)
    most_rows = -1 if limit is None else arguments.count("limit", limit, 0, 63)
    source = as_stream(data)
    storage = arguments.pairs("storage_options", storage_options)
    if storage_options is None and isinstance(source, Scan):
        storage = source._storage_options
    if source is None:
        source = Files(file_input(data, None), arguments.open_options(None, storage_options, None, None))
    if target == b"-":
        sys.stdout.flush()
    with relayed(source) as stream:
        return _native.stream_export(stream, target, format_code, codec, most_rows, escape_formulas, storage)
