"""The table services and the health checks."""

import json
from enum import IntEnum
from typing import Literal

from . import _arguments as arguments
from . import _native
from ._arguments import Names, Time
from ._errors import BadInputError
from ._executor import Executor, bound
from ._filters import Filter, filter_text
from ._records import Erasure, Finding, Step


class _Service(IntEnum):
    MAINTAIN = 0
    COMPACT = 1
    COMPACT_LOGS = 2
    CLUSTER = 3
    CLEAN = 4
    ARCHIVE = 5
    SAVEPOINT = 6
    DROP_SAVEPOINT = 7
    RESTORE = 8
    ROLLBACK = 9
    BUILD_INDEX = 10
    DROP_INDEX = 11
    ROLLBACK_PENDING = 12
    REPAIR_LOCK = 13
    REPAIR_FUTURE = 14
    REPAIR_MISSING = 15


def _findings(report: str) -> list[Finding]:
    return [Finding._from_json(entry) for entry in json.loads(report)["findings"]]


class Upkeep:
    """The part of `HudiTable` that looks after the table.

    Each service returns its steps, so an empty list if there was nothing to do. With `dry_run` it changes nothing.
    With an `executor`, compaction and clustering run as its tasks.
    """

    _handle: "_native.Table"

    def compact(
        self,
        *,
        logs: bool = False,
        schedule_only: bool = False,
        dry_run: bool = False,
        executor: Executor | None = None,
    ) -> list[Step]:
        """Finishes pending compactions, then merges every log into its base file.

        `logs` merges each file group's logs into one instead. `schedule_only` leaves the plan for a later call.
        """
        if logs and schedule_only:
            raise BadInputError("logs cannot go with schedule_only")
        return self._run(
            _Service.COMPACT_LOGS if logs else _Service.COMPACT, dry_run, schedule_only=schedule_only, executor=executor
        )

    def cluster(
        self, sort_by: Names | None = None, *, dry_run: bool = False, executor: Executor | None = None
    ) -> list[Step]:
        """Merges small file groups, or with `sort_by` rewrites every partition in that order."""
        return self._run(_Service.CLUSTER, dry_run, sort_by=arguments.field_list("sort_by", sort_by), executor=executor)

    def clean(self, retain_commits: int | None = None, *, orphans: bool = False, dry_run: bool = False) -> list[Step]:
        """Deletes the files that no retained commit needs. `retain_commits` takes the place of the table's policy.

        `orphans` deletes the data files that no commit owns instead, and no history.
        """
        commits = 0 if retain_commits is None else arguments.count("retain_commits", retain_commits, 1, 31)
        return self._run(_Service.CLEAN, dry_run, retain_commits=commits, orphans=orphans)

    def archive(self, *, dry_run: bool = False) -> list[Step]:
        """Moves old instants out of the active timeline."""
        return self._run(_Service.ARCHIVE, dry_run)

    def maintain(self, *, dry_run: bool = False, executor: Executor | None = None) -> list[Step]:
        """Rolls back dead writes, and runs the services that are due. Writers may go on meanwhile."""
        return self._run(_Service.MAINTAIN, dry_run, executor=executor)

    def savepoint(self, timestamp: Time | None = None, *, drop: bool = False, dry_run: bool = False) -> list[Step]:
        """Keeps the files of the commit at `timestamp`, or of the latest, from being cleaned. `drop` undoes that."""
        service = _Service.DROP_SAVEPOINT if drop else _Service.SAVEPOINT
        return self._run(service, dry_run, timestamp=arguments.time("timestamp", timestamp))

    def hold(self, name: str, timestamp: Time | None) -> None:
        """Keeps parka from cleaning the snapshot at a checkpoint or completion time, and the changes after it.

        The hold is stored with the table until one of the same name replaces it, or None ends it.
        """
        _native.table_hold(self._handle, arguments.text("name", name), arguments.time("timestamp", timestamp))

    def restore(self, timestamp: Time | None = None, *, dry_run: bool = False) -> list[Step]:
        """Discards, for good, every commit that completed after the one at `timestamp`, or the latest savepoint's."""
        return self._run(_Service.RESTORE, dry_run, timestamp=arguments.time("timestamp", timestamp))

    def rollback(self, instant: Time | None = None, *, pending: bool = False, dry_run: bool = False) -> list[Step]:
        """Undoes a pending instant or the latest commit; by default, every pending write that shows no sign of life.

        With `pending` it does nothing to an instant that has completed.
        """
        service = _Service.ROLLBACK_PENDING if pending else _Service.ROLLBACK
        return self._run(service, dry_run, timestamp=arguments.time("instant", instant))

    def repair(self, what: Literal["lock", "future", "missing"], *, dry_run: bool = False) -> list[Step]:
        """Mends what `doctor` finds: a stale lock, instants from the future, or live files that are gone for good."""
        services = {"lock": _Service.REPAIR_LOCK, "future": _Service.REPAIR_FUTURE, "missing": _Service.REPAIR_MISSING}
        return self._run(_Service(arguments.choice("what", what, services)), dry_run)

    def erase(self, filter: Filter, *, dry_run: bool = False) -> Erasure:
        """Deletes the rows that match, and removes their bytes from history, logs, indexes and tombstones, for good.

        The snapshots that had them end. If a hold or a savepoint is in the way, it names that and changes nothing.
        """
        condition = filter_text(filter)
        if condition is None:
            raise BadInputError("erase needs a filter")
        return Erasure._from_json(json.loads(_native.table_erase(self._handle, condition, dry_run)))

    def build_index(self, names: Names | None = None, *, dry_run: bool = False) -> list[Step]:
        """Builds the metadata table anew from the data files: the indexes that it has, and those named.

        They are `files`, `column_stats`, `partition_stats` and `record_index`. A table that has none gets the first
        three, unless some are named.
        """
        return self._run(_Service.BUILD_INDEX, dry_run, indexes=arguments.field_list("names", names))

    def drop_index(self, names: Names | None = None, *, dry_run: bool = False) -> list[Step]:
        """Drops the named indexes and those that need them; by default, the whole metadata table."""
        indexes = arguments.field_list("names", names)
        if names is not None and indexes is None:
            raise BadInputError("names is empty; leave it out to drop the whole metadata table")
        return self._run(_Service.DROP_INDEX, dry_run, indexes=indexes)

    def _run(
        self,
        service: _Service,
        dry_run: bool,
        *,
        schedule_only: bool = False,
        timestamp: bytes | None = None,
        sort_by: bytes | None = None,
        retain_commits: int = 0,
        orphans: bool = False,
        indexes: bytes | None = None,
        executor: Executor | None = None,
    ) -> list[Step]:
        with bound(executor) as runner:
            steps = _native.table_service(
                self._handle,
                service,
                dry_run,
                schedule_only,
                timestamp,
                sort_by,
                retain_commits,
                orphans,
                runner,
                indexes,
            )
        return [Step._from_json(step) for step in json.loads(steps)]

    def doctor(self) -> list[Finding]:
        """What stops the table, slows it down or wastes space, each with the command that fixes it. Reads no rows."""
        return _findings(_native.table_doctor(self._handle))

    def verify(self) -> list[Finding]:
        """Reads every file, and returns the damage: files that differ from their commits, and repeated keys."""
        return _findings(_native.table_verify(self._handle))

    def report(self) -> str:
        """An HTML page that draws the timeline and the file groups, and needs no other file."""
        return _native.table_report(self._handle)
