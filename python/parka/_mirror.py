"""Keeps a lake equal to a PostgreSQL database."""

import json
import logging
import threading
from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum
from typing import Any, Literal, NamedTuple

from . import _arguments as arguments
from . import _native
from ._arguments import Location, Names, Options
from ._ingest import Interval, milliseconds
from ._logs import log_commit
from ._monitor import Metrics, job_of
from ._records import Commit


@dataclass(frozen=True)
class MirrorCommit(Commit):
    """A commit of a mirror. `table` is the source's name, and `folder` the place in the lake that was written.

    That table now has every transaction before `lsn`. `num_records` counts the changes, or the rows of a copy.
    """

    table: str
    folder: str
    lsn: str
    num_records: int
    is_copy: bool
    is_changelog: bool


@dataclass(frozen=True)
class MirrorTable:
    """One table of a mirror. `reason` says why it is in any other state than "mirrored", and what mends that."""

    table: str
    folder: str
    state: Literal["copying", "mirrored", "skipped", "blocked", "stopped", "dropped", "unselected"]
    reason: str | None
    lsn: str | None


@dataclass(frozen=True)
class MirrorTotals:
    """What one call of `mirror` or `mirror_resync` did, and where it left the tables."""

    num_commits: int
    num_records: int
    lsn: str
    tables: list[MirrorTable]


@dataclass(frozen=True)
class MirrorStatus:
    """How a mirror is doing. It has `stopped` if there is a `problem` with the whole, or a table is not followed.

    `commit_time` is that of the last source transaction that the lake has. `lag_bytes` is the WAL that it has yet to
    read, and `retained_wal_bytes` what the server keeps for it.
    """

    database: str
    slot: str
    running: bool
    stopped: bool
    problem: str | None
    lsn: str
    commit_time: str | None
    lag_bytes: int | None
    retained_wal_bytes: int | None
    tables: list[MirrorTable]


@dataclass(frozen=True)
class TableComparison:
    """One table of a `MirrorVerification`. The counts of rows are None if it was not compared.

    `differences` has up to 100 keys, each of which is "missing" from the copy, "extra" there, or "different".
    """

    table: str
    state: str
    source_rows: int | None
    copy_rows: int | None
    differences: dict[str, Literal["missing", "extra", "different"]]
    more_differences: bool
    problem: str | None


@dataclass(frozen=True)
class MirrorVerification:
    """Whether source and copy were `equal` at `lsn`. As a condition it is true only then."""

    equal: bool
    lsn: str
    tables: list[TableComparison]

    def __bool__(self) -> bool:
        return self.equal


@dataclass(frozen=True)
class MirrorSnapshot:
    """One source transaction, as all the tables of a lake have it.

    `commits` gives each table's folder the time to read it as of, or None if that table has been left behind.
    """

    lsn: str
    commit_time: str | None
    commits: dict[str, str | None]


class _Action(IntEnum):
    """parka_mirror_action."""

    RUN = 0
    STATUS = 1
    VERIFY = 2
    RESYNC = 3
    DROP = 4


class MirrorOptions(NamedTuple):
    action: int
    tables: bytes | None = None
    exclude: bytes | None = None
    publish: bytes | None = None
    catalog: bytes | None = None
    changelog: bool = False
    resync: bytes | None = None
    commit_every_ms: int = 0
    once: bool = False


def _listed(what: str, given: Names | None) -> bytes | None:
    if given is None:
        return None
    return b",".join(arguments.text(what, item) for item in ([given] if isinstance(given, str) else given))


def _act(
    uri: str,
    lake: Location,
    settings: arguments.OpenOptions,
    options: MirrorOptions,
    stop: Callable[[], object] = bool,
    on_commit: Callable[[MirrorCommit], object] | None = None,
    on_notice: Callable[[str], object] | None = None,
    job: object = None,
) -> dict[str, Any]:
    def committed(
        made: "_native.Commit", table: str, folder: str, lsn: str, records: int, is_copy: bool, is_changelog: bool
    ) -> None:
        requested, completion, inserts, updates, deletes, late, moved, _ = made
        counts = (inserts, updates, deletes, late if late >= 0 else None)
        commit = MirrorCommit(
            requested, completion or None, *counts, table, folder, lsn, records, is_copy, is_changelog, num_moved=moved
        )
        if on_commit:
            on_commit(commit)
        else:
            log_commit(folder, commit)

    def noticed(message: bytes) -> None:
        (on_notice or logging.getLogger("parka").warning)(message.decode(errors="backslashreplace"))

    places = arguments.text("uri", uri), arguments.location("lake", lake)
    report: dict[str, Any] = json.loads(_native.mirror(*places, settings, options, stop, committed, noticed, job))
    return report


def _with_tables(report: dict[str, Any]) -> dict[str, Any]:
    return report | {"tables": [MirrorTable(**table) for table in report["tables"]]}


def mirror(
    uri: str,
    lake: Location,
    *,
    tables: Names | None = None,
    exclude: Names | None = None,
    commit_every: Interval = "10s",
    once: bool = False,
    changelog: bool = False,
    publish: Names | None = None,
    catalog: str | None = None,
    options: Options | None = None,
    storage_options: Options | None = None,
    memory_limit: str | int | None = None,
    threads: int | None = None,
    stop: threading.Event | Callable[[], object] | None = None,
    on_commit: Callable[[MirrorCommit], object] | None = None,
    on_notice: Callable[[str], object] | None = None,
    metrics: Metrics = None,
) -> MirrorTotals:
    """Keeps a table in the folder `lake` equal to each table of the PostgreSQL database at `uri`.

    `tables` and `exclude` are patterns such as "public.*", and `exclude` also takes columns. They are stored with the
    mirror, as are `changelog`, `publish` and `catalog`; None keeps what is stored. docs/mirror.md describes them all.

    It runs until `stop` is set or returns true, or with `once` until it has all that the source had at the start. With
    `once`, a table that has stopped is a `CommitConflictError`. Without it, the other tables go on, and a lost
    connection is retried. The callbacks and `metrics` are as for `ingest`.
    """
    chosen = MirrorOptions(
        _Action.RUN,
        _listed("tables", tables),
        _listed("exclude", exclude),
        _listed("publish", publish),
        None if catalog is None else arguments.text("catalog", catalog),
        changelog,
        commit_every_ms=milliseconds("commit_every", commit_every),
        once=once,
    )
    settings = arguments.open_options(options, storage_options, memory_limit, threads)
    is_stopped = stop.is_set if isinstance(stop, threading.Event) else stop or bool
    with job_of(metrics, arguments.location("lake", lake)) as job:
        report = _act(uri, lake, settings, chosen, is_stopped, on_commit, on_notice, job.handle)
    return MirrorTotals(**_with_tables(report))


def mirror_status(uri: str, lake: Location, *, storage_options: Options | None = None) -> MirrorStatus:
    """Says how the mirror in `lake` is doing, whichever process runs it. Changes nothing."""
    settings = arguments.open_options(None, storage_options, None, 1)
    return MirrorStatus(**_with_tables(_act(uri, lake, settings, MirrorOptions(_Action.STATUS))))


def mirror_verify(
    uri: str,
    lake: Location,
    *,
    storage_options: Options | None = None,
    memory_limit: str | int | None = None,
    threads: int | None = None,
) -> MirrorVerification:
    """Compares every value of source and copy at one transaction, while both go on changing.

    If no mirror is running, this first brings the copy up to that transaction.
    """
    settings = arguments.open_options(None, storage_options, memory_limit, threads)
    report = _act(uri, lake, settings, MirrorOptions(_Action.VERIFY))
    tables = [
        TableComparison(**table | {"differences": {each["key"]: each["kind"] for each in table["differences"]}})
        for table in report["tables"]
    ]
    return MirrorVerification(report["equal"], report["lsn"], tables)


def mirror_resync(
    uri: str,
    lake: Location,
    tables: Names,
    *,
    options: Options | None = None,
    storage_options: Options | None = None,
    memory_limit: str | int | None = None,
    threads: int | None = None,
) -> MirrorTotals:
    """Copies the tables that match again, or has the running mirror do so, and waits for that.

    The pattern "*" also replaces a replication slot that is lost.
    """
    settings = arguments.open_options(options, storage_options, memory_limit, threads)
    chosen = MirrorOptions(_Action.RESYNC, resync=_listed("tables", tables))
    return MirrorTotals(**_with_tables(_act(uri, lake, settings, chosen)))


def mirror_drop(uri: str, lake: Location, *, storage_options: Options | None = None) -> None:
    """Removes the mirror's replication slot and publication from the server. The copies stay."""
    _act(uri, lake, arguments.open_options(None, storage_options, None, 1), MirrorOptions(_Action.DROP))


def mirror_snapshot(lake: Location, *, storage_options: Options | None = None) -> MirrorSnapshot:
    """The latest source transaction that all the tables in `lake` have reached. Does not connect to the server."""
    settings = arguments.open_options(None, storage_options, None, 1)
    return MirrorSnapshot(**json.loads(_native.mirror_snapshot(arguments.location("lake", lake), settings)))
