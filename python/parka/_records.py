"""What a table reports about its commits, files, services and health."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any, Self


@dataclass(frozen=True)
class _Record:
    @classmethod
    def _from_json(cls, members: Mapping[str, Any]) -> Self:
        return cls(**{member.name: members[member.name] for member in fields(cls)})


@dataclass(frozen=True)
class Commit(_Record):
    """A write and the rows that it changed. As a time, it means the table as it stood when the write completed.

    `num_late` counts the rows that lost to a stored row or to an earlier one in the batch. `num_moved` counts the rows
    that changed their partition, each of which is also a delete and an insert. A count is None where the writer did not
    record it. On a table too old to record completion, that time only keeps the order of the commits.
    """

    requested_time: str
    completion_time: str | None
    num_inserts: int | None
    num_updates: int | None
    num_deletes: int | None
    num_late: int | None
    num_moved: int | None = field(default=0, kw_only=True)


@dataclass(frozen=True)
class Instant(Commit):
    """An entry of the timeline: a write or a table service, finished or not."""

    action: str
    state: str
    archived: bool
    operation: str | None
    files: int | None
    bytes: int | None


@dataclass(frozen=True)
class FileSlice(_Record):
    """One version of a file group: a base file and the logs that follow it. Names are relative to the partition."""

    partition: str
    file_id: str
    base_instant: str
    base_file: str | None
    base_bytes: int
    log_files: list[str]
    log_bytes: int


@dataclass(frozen=True)
class Step(_Record):
    """One thing that a table service did, or in a dry run would do.

    `instant` is the step's own on the timeline, if it has one. The counts are of what it merged, deleted or kept, and
    `instants` are those that it archived or discarded, and `indexes` those that it built or dropped.
    """

    service: str
    instant: str | None
    file_groups: int
    files: int
    bytes: int
    instants: list[str]
    indexes: list[str]


@dataclass(frozen=True)
class Erasure(_Record):
    """What `erase` did, or in a dry run would do.

    `instant` is its commit, if it needed one. `rows` were deleted, and `kept_rows` stay because their key matched only
    in another version. The other counts are of what it removed. `ended_commits` are the requested times of those whose
    snapshots end. `obstacles` says what is in the way of a dry run, and `remains` what it cannot remove.
    """

    instant: str | None
    rows: int
    kept_rows: int
    tombstones: int
    file_groups: int
    files: int
    bytes: int
    metadata_table: bool
    ended_commits: list[str]
    obstacles: list[str]
    remains: list[str]


@dataclass(frozen=True)
class Finding(_Record):
    """Something wrong with a table. `fix` is a shell command, and `items` the first 100 instants, paths or keys."""

    kind: str
    message: str
    fix: str | None
    count: int
    bytes: int
    items: list[str]
