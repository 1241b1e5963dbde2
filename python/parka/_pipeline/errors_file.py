"""The last error of each hop. It is kept beside the pipeline's file, since a hop may fail before it has a table."""

import json
import logging
import os
import tempfile
from pathlib import Path
from threading import Lock

_log = logging.getLogger("parka")


class LastErrors:
    """Without a `file`, they last as long as this object."""

    def __init__(self, file: Path | None) -> None:
        self._file, self._lock = file, Lock()
        self._errors: dict[str, str] = {}

    def _refresh(self) -> None:
        if self._file is None:
            return
        try:
            stored = json.loads(self._file.read_text(encoding="utf-8"))
        except (OSError, ValueError):
            stored = None
        self._errors = stored if isinstance(stored, dict) else {}

    def get(self, hop: str) -> str | None:
        with self._lock:
            self._refresh()
            return self._errors.get(hop)

    def set(self, hop: str, message: str | None) -> None:
        with self._lock:
            self._refresh()
            if self._errors.get(hop) == message:
                return
            others = {name: text for name, text in self._errors.items() if name != hop}
            self._errors = others if message is None else others | {hop: message}
            try:
                self._store()
            except OSError as error:
                _log.warning("cannot note the hop's error for `parka pipeline status`: %s", error)

    def _store(self) -> None:
        if self._file is None:
            return
        if not self._errors:
            self._file.unlink(missing_ok=True)
            return
        # An error may quote a row, so the file is for its owner alone, as a temporary one is.
        descriptor, unfinished = tempfile.mkstemp(prefix=f"{self._file.name}.", dir=self._file.parent)
        with open(descriptor, "w", encoding="utf-8") as file:
            json.dump(self._errors, file)
        os.replace(unfinished, self._file)
