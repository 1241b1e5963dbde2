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
    """A write, and how many rows it changed. Given as a time, it means the table just after that write.

    `num_late` counts the rows that were dropped because a stored row, or an earlier row of the input, had a greater
    ordering value. `num_moved` counts the rows that changed their partition, each of which also counts as a delete and
    an insert. A count is None where the writer did not record it.

    Tables before version 8 do not record completion. There, `completion_time` only keeps the commits in order.
    """

    requested_time: str
    completion_time: str | None
    num_inserts: int | None
    num_updates: int | None
    num_deletes: int | None
    num_late: int | None
    num_moved: int | None = field(default=0, kw_only=True)


@dataclass(frozen=True)
class HopCommit(Commit):
    """A commit of a hop that has expectations.

    By each one's name, `failed` counts the rows that this commit found to fail it, and `failing` all that fail it now.
    """

    failed: dict[str, int] = field(hash=False)
    failing: dict[str, int] = field(hash=False)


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
class Index(_Record):
    """An index of the metadata table.

    `type` is `secondary_index` for a secondary index, `column_stats` or `bloom_filters` for one of Spark's expression
    indexes, and otherwise the name again. Only those two kinds have a `column`, and only the second an `expression`.
    """

    name: str
    type: str
    column: str | None
    expression: str | None


@dataclass(frozen=True)
class Step(_Record):
    """One thing that a table service did, or in a dry run would do.

    `instant` is the step's own instant on the timeline, if it has one. `file_groups`, `files` and `bytes` count what it
    merged, deleted or kept. `instants` lists the instants that it archived or discarded, and `indexes` the indexes that
    it built or dropped.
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

    `rows` counts the live rows that it deleted, and `instant` is the commit that did so, if one was needed. `kept_rows`
    counts the live rows that stay, because only other versions of their keys matched. The other counts are of what it
    removed, and `metadata_table` says whether it built that again.

    `ended_commits` has the requested times of the commits whose snapshots can no longer be read. In a dry run,
    `obstacles` says what is in the way. `remains` says what it found and cannot remove.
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
    """Something that is wrong with a table, as `doctor` or `verify` reports it.

    `fix` is a shell command that puts it right, if there is one. `count` says how many instants, files or keys it is
    about, and `items` lists the first 100 of them.
    """

    kind: str
    message: str
    fix: str | None
    count: int
    bytes: int
    items: list[str]
