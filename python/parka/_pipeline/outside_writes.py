"""Notices that something other than the hop has changed the hop's table.

A step writes only what changed in its answer, so such a change would otherwise stay in the table for good.
"""

import json

from .. import _native
from .._records import Instant
from .._table import HudiTable
from .change import SERVICES, loosened, schema_at
from .definition import NAME

_DELETES = ("DELETE", "DELETE_PARTITION")


def _last_step(table: HudiTable, archived: bool) -> str | None:
    """Its completion time. Later commits carry the hop's checkpoint on, but only a step sets it."""
    return max(json.loads(_native.table_checkpoint_history(table._handle, NAME.encode(), archived)), default=None)


def _is_change(table: HudiTable, instant: Instant, last_step: str) -> bool:
    if instant.operation is None or instant.operation in SERVICES:
        return False
    if instant.operation == "ALTER_SCHEMA":  # It may have set only a comment.
        return schema_at(table, last_step) != loosened(table.schema)
    replaces_files = instant.action == "replacecommit"
    return replaces_files or any((instant.num_inserts, instant.num_updates, instant.num_deletes))


def outside_writes(table: HudiTable) -> list[Instant]:
    """The commits since the hop's last step that changed rows or columns."""
    for archived in (False, True):
        timeline = table.timeline(archived)  # First, so that another runner's step is not taken for one of them.
        if (last_step := _last_step(table, archived)) is not None:
            later = (instant for instant in timeline if (instant.completion_time or "") > last_step)
            return [instant for instant in later if _is_change(table, instant, last_step)]
    return []


def needing_rebuild(writes: list[Instant], has_history: bool) -> Instant | None:
    """The first that does. Old versions may be deleted from a history, which is how they are erased."""
    return next((write for write in writes if not (has_history and write.operation in _DELETES)), None)
