"""What a hop stores in its commits beside its sources' checkpoints.

A note is a checkpoint whose position never moves, so it lands with the rows and every later commit carries it on.
"""

import json
from typing import Any

from .._table import HudiTable


def details_of(note: str | None) -> Any:
    return None if note is None else json.loads(note).get("details")


def read_note(table: HudiTable | None, name: str) -> Any:
    return None if table is None else details_of(table.checkpoint(name))


def note(table: HudiTable | None, name: str, details: object) -> dict[str, str]:
    """For the `checkpoint` of the next write to `table`."""
    is_first = table is None or table.checkpoint(name) is None
    return {name: json.dumps({"source": "note", "from": None if is_first else "1", "to": "1", "details": details})}
