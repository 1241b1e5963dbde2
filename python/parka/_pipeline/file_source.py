"""A file as a hop's source. Its checkpoint is a digest of its bytes, and only its present version can be read."""

import hashlib
import json
import os
import stat
import time
from collections.abc import Iterator
from contextlib import contextmanager

import pyarrow as pa

from .. import _arguments as arguments
from .._errors import BadInputError, CommitConflictError, ParkaError, StorageError
from .._files import read_files
from .._rows import View
from .change import loosened
from .difference import reader
from .hop import Hop, place
from .source import Source
from .spool import Spool

_QUIET_SECONDS = 0.25  # A file that changed just now may be half written.
_COARSEST_CLOCK_SECONDS = 2  # Within one tick of a file system's clock, a file can change and keep its times.
_MOST_READS = 20


def _version(checkpoint: str) -> str:
    return str(json.loads(checkpoint)["to"])


class FileSource(Source):
    def __init__(self, hop: Hop, name: str) -> None:
        super().__init__(hop, name)
        self._hop, self._options = hop, hop.inputs[name].get("file_options")
        self._path = os.fspath(hop.inputs[name]["file"])
        self._known: tuple[tuple[int, ...], str] | None = None  # The file's signature, and its digest then.
        self._loaded: tuple[str, Spool] | None = None

    @property
    def place(self) -> str:
        return place(self._path)

    def close(self) -> None:
        self._loaded = None

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except ParkaError:
            raise
        except OSError as error:
            kind = BadInputError if isinstance(error, FileNotFoundError) else StorageError
            raise kind(f"cannot read its source {self._path}: {error.strerror}") from None

    def _signature(self) -> tuple[int, ...]:
        with self._reading():
            found = os.stat(self._path)
        if not stat.S_ISREG(found.st_mode):
            raise BadInputError(f"its source {self._path} is no plain file; ingest a folder in a hop of its own")
        return found.st_ctime_ns, found.st_mtime_ns, found.st_size, found.st_ino

    def _digest(self) -> str:
        signature = self._signature()
        if self._known is not None and self._known[0] == signature:
            return self._known[1]

        age_seconds = time.time() - signature[0] / 1e9
        time.sleep(min(max(_QUIET_SECONDS - age_seconds, 0), _QUIET_SECONDS))
        with self._reading(), open(self._path, "rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()[:32]
        self._known = (signature, digest) if age_seconds > _COARSEST_CLOCK_SECONDS else None
        return digest

    def _version_of(self, digest: str) -> str:
        """Other options make other rows of the same bytes."""
        options = repr(sorted(arguments.file_pairs(self._options))).encode()
        return f"{digest}-{hashlib.sha256(options).hexdigest()[:8]}"

    def _parse(self) -> Spool:
        limits = {"memory_limit": self._hop.memory_limit, "threads": self._hop.threads}
        files = read_files(self._path, file_options=self._options, **limits)  # type: ignore[arg-type]
        schema = loosened(files.schema)
        return Spool(schema, reader(schema, files))

    def _load(self) -> tuple[str, Spool]:
        """Keeps the rows, so that every pass of a step sees the same ones."""
        for _ in range(_MOST_READS):
            signature, version = self._signature(), self._version_of(self._digest())
            if self._loaded is not None and self._loaded[0] == version:
                return self._loaded
            try:
                rows = self._parse()
            except ParkaError:
                if self._signature() == signature:
                    raise
                continue
            if self._signature() == signature:
                self._loaded = version, rows
                return self._loaded
        raise CommitConflictError(f"its source {self._path} keeps changing while it is read")

    def _rows(self, checkpoint: str) -> Spool:
        version, rows = self._loaded if self._loaded and self._loaded[0] == _version(checkpoint) else self._load()
        if version != _version(checkpoint):
            raise CommitConflictError(f"its source {self._path} changed during the step")
        return rows

    def exists(self) -> bool:
        self._signature()
        return True

    def reach(self, start: str | None, upto: str | None = None) -> str:
        if start is not None and json.loads(start)["source"] != "file":
            raise BadInputError(f"its source {self.name} was a table, and is a file now; run it with --rebuild")
        last = None if start is None else _version(start)
        version = _version(upto) if upto else last if last == self._version_of(self._digest()) else self._load()[0]
        return json.dumps({"source": "file", "from": last, "to": version})

    def is_same(self, first: str, second: str) -> bool:
        return _version(first) == _version(second)

    def schema_at(self, checkpoint: str) -> pa.Schema:
        """An earlier version's columns are not known, so they count as others."""
        if self._loaded is not None and self._loaded[0] != _version(checkpoint):
            return pa.schema([])
        return self._rows(checkpoint).schema

    def snapshot(self, checkpoint: str, condition: str | None = None) -> View:
        return self._rows(checkpoint).view()

    def estimate_rows(self, checkpoint: str) -> int:
        return self._rows(checkpoint).num_rows

    def why_untold(self, checkpoint: str) -> str | None:
        """A step after a change of the file is computed whole. That is no reason to call the hop so."""
        return None if len(self._hop.inputs) > 1 else "its source is a file"

    def lag(self, checkpoint: str | None) -> tuple[int, float]:
        if checkpoint is not None and _version(checkpoint) == self._version_of(self._digest()):
            return 0, 0.0
        return 1, round(max(time.time() - self._signature()[0] / 1e9, 0), 3)
