"""The table services and the health checks."""

import json
from enum import IntEnum
from typing import Literal

from . import _arguments as arguments
from . import _native
from ._arguments import Names, Time
from ._errors import BadInputError, warn_of_service
from ._executor import Executor, bound
from ._filters import Filter, filter_text
from ._records import Erasure, Finding, Index, Step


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
    CREATE_INDEX = 16


def _findings(report: str) -> list[Finding]:
    return [Finding._from_json(entry) for entry in json.loads(report)["findings"]]


class Upkeep:
    """The part of `HudiTable` that looks after the table."""

    _handle: "_native.Table"

    def compact(
        self,
        *,
        logs: bool = False,
        schedule_only: bool = False,
        dry_run: bool = False,
        executor: Executor | None = None,
    ) -> list[Step]:
        """Finishes pending compactions, and then merges each file group's logs into a new base file.

        With `logs` it merges each file group's logs into one log instead. With `schedule_only` it stores the plan, and
        leaves the work for a later call.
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
        """Deletes the files of the history that the table's clean policy no longer keeps.

        `retain_commits` overrides the policy for this call, and keeps that many commits. With `orphans` it deletes no
        history, but only the data files that belong to no commit.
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
        """Keeps the snapshot of the commit at `timestamp`, or of the latest commit, from being cleaned.

        `restore` can then go back to it, however old it is. With `drop`, the savepoint is removed.
        """
        service = _Service.DROP_SAVEPOINT if drop else _Service.SAVEPOINT
        return self._run(service, dry_run, timestamp=arguments.time("timestamp", timestamp))

    def hold(self, name: str, timestamp: Time | None) -> None:
        """Keeps the snapshot at `timestamp`, and every change after it, from being cleaned by parka.

        `timestamp` is a checkpoint or a completion time. The hold is stored with the table under `name`, until another
        call with that name moves it, or ends it by giving None.
        """
        _native.table_hold(self._handle, arguments.text("name", name), arguments.time("timestamp", timestamp))

    def restore(self, timestamp: Time | None = None, *, dry_run: bool = False) -> list[Step]:
        """Discards every commit that completed after the one at `timestamp`. This cannot be undone.

        Without `timestamp` it goes back to the latest savepoint.
        """
        return self._run(_Service.RESTORE, dry_run, timestamp=arguments.time("timestamp", timestamp))

    def rollback(self, instant: Time | None = None, *, pending: bool = False, dry_run: bool = False) -> list[Step]:
        """Undoes `instant`, which must be pending or be the latest commit.

        Without `instant` it undoes every pending write that has no live heartbeat. With `pending` it does nothing to an
        instant that has completed in the meantime.
        """
        service = _Service.ROLLBACK_PENDING if pending else _Service.ROLLBACK
        return self._run(service, dry_run, timestamp=arguments.time("instant", instant))

    def repair(self, what: Literal["lock", "future", "missing"], *, dry_run: bool = False) -> list[Step]:
        """Repairs something that `doctor` has found.

        "lock" removes a stale lock. "future" rewrites the commits whose times are ahead of the clock. "missing" gives
        up the changes in files that are lost, so that the table can be read again.
        """
        services = {"lock": _Service.REPAIR_LOCK, "future": _Service.REPAIR_FUTURE, "missing": _Service.REPAIR_MISSING}
        return self._run(_Service(arguments.choice("what", what, services)), dry_run)

    def erase(self, filter: Filter, *, dry_run: bool = False) -> Erasure:
        """Deletes the rows that match, and removes their bytes from history, logs, indexes and tombstones.

        This cannot be undone, and the snapshots that had the rows can no longer be read. If a hold, a savepoint or
        another engine's pending write is in the way, it raises `BadInputError`, and changes nothing.
        """
        condition = filter_text(filter)
        if condition is None:
            raise BadInputError("erase needs a filter")
        return Erasure._from_json(json.loads(_native.table_erase(self._handle, condition, dry_run)))

    def publish(self, formats: Names | None = None, catalog: str | None = None, name: str | None = None) -> None:
        """Keeps the table's own files readable as an "iceberg" table, a "delta" table or both, from now on.

        With `catalog`, a URI, it also keeps the table registered there under `name`, which is "database.table". What
        you leave out stays as it is, so a call with no arguments only catches up, as after a write by Spark. A catalog
        that is down is a `ServiceWarning`, and the next write tries it again.
        """
        chosen = None if formats is None else arguments.field_list("formats", formats) or b""
        uri = None if catalog is None else arguments.text("catalog", catalog)
        self._publish(chosen, uri, None if name is None else arguments.text("name", name), drop=False)

    def unpublish(self) -> None:
        """Removes the table's Iceberg and Delta views, and its entries in the catalog. The table itself stays."""
        self._publish(None, None, None, drop=True)

    def _publish(self, formats: bytes | None, catalog: bytes | None, name: bytes | None, drop: bool) -> None:
        if warning := _native.table_publish(self._handle, formats, catalog, name, drop):
            warn_of_service(warning)

    def iceberg_metadata(self) -> str:
        """The URI of the Iceberg view's current metadata file. The Delta view is the table's own folder."""
        return _native.table_iceberg_metadata(self._handle)

    def indexes(self) -> list[Index]:
        """The indexes of the metadata table."""
        return [Index._from_json(entry) for entry in json.loads(_native.table_indexes(self._handle))]

    def create_index(self, name: str, column: str, *, dry_run: bool = False) -> list[Step]:
        """Makes a secondary index of the column, which filters with `=` and `IN` then use.

        It also builds the metadata table and the record index, if the table lacks them. The index is stored as
        `secondary_index_<name>`, and `drop_index` takes either name.
        """
        name_text, column_text = arguments.text("name", name), arguments.text("column", column)
        return self._run(_Service.CREATE_INDEX, dry_run, indexes=name_text, column=column_text)

    def build_index(self, names: Names | None = None, *, dry_run: bool = False) -> list[Step]:
        """Builds the metadata table again from the data files, with the indexes that it has and those in `names`.

        The indexes are `files`, `column_stats`, `partition_stats`, `record_index` and `bloom_filters`. A table that has
        none gets the first three, unless you name some.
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
        column: bytes | None = None,
        executor: Executor | None = None,
    ) -> list[Step]:
        with bound(executor) as runner:
            steps, warning = _native.table_service(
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
                column,
            )
        if warning:
            warn_of_service(warning.decode(errors="backslashreplace"))
        return [Step._from_json(step) for step in json.loads(steps)]

    def doctor(self) -> list[Finding]:
        """Finds what blocks the table, slows it down or wastes space, without reading any row.

        Each finding has the command that fixes it, if there is one. An empty list means that all is well.
        """
        return _findings(_native.table_doctor(self._handle))

    def verify(self) -> list[Finding]:
        """Reads every file, and returns the damage: files that differ from their commits, and repeated keys."""
        return _findings(_native.table_verify(self._handle))

    def report(self) -> str:
        """An HTML page that draws the timeline and the file groups, and needs no other file."""
        return _native.table_report(self._handle)
