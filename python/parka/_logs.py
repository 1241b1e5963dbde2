"""Log lines in the form of cli/unattended.c."""

import json
import logging
from dataclasses import asdict
from datetime import UTC, datetime
from typing import Literal

from . import _arguments as arguments
from ._records import Commit
from ._terminal import one_line

_log = logging.getLogger("parka")


class LogFormatter(logging.Formatter):
    """Formats the records of the logger "parka" as the command does: one line each, with its time in UTC.

    With "json" a line is an object of `time`, `level` and `message`, and for a commit also its counts.
    """

    def __init__(self, format: Literal["text", "json"] = "text") -> None:
        super().__init__()
        self._is_json = arguments.choice("format", format, {"text": 0, "json": 1})

    def format(self, record: logging.LogRecord) -> str:
        """The record's line."""
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
        level, message = record.levelname.lower(), one_line(super().format(record).rstrip("\n"))
        if not self._is_json:
            return f"{time} {level}: {message}"
        return json.dumps({"time": time, "level": level, "message": message, **getattr(record, "parka", {})})


def log_commit(name: str, commit: Commit) -> None:
    """`name` is the hop's, or that of an ingest's table or a mirror's copy."""
    fields = {key: value for key, value in asdict(commit).items() if key != "checkpoint"}
    counts = {"inserted": commit.num_inserts, "updated": commit.num_updates, "deleted": commit.num_deletes}
    counts |= {"late": commit.num_late or 0, "moved": commit.num_moved, "quarantined": fields.get("num_quarantined", 0)}
    counts |= {f"failed {expectation}": count for expectation, count in fields.get("failed", {}).items()}
    shown = ", ".join(f"{count:,} {word}" for word, count in counts.items() if count) or "no row changed"
    place = f" in {fields['folder']}" if fields.get("folder", name) != name else ""  # A mirror's hop has many tables.
    _log.info(
        "%s: committed %s%s: %s", name, commit.requested_time, place, shown, extra={"parka": {"name": name, **fields}}
    )
