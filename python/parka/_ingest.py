"""Streams a Kafka topic, or the files that arrive in a folder, into a table."""

import json
import logging
import os
import re
import threading
from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta
from typing import Literal, NamedTuple, TypeAlias

from . import _arguments as arguments
from . import _native
from ._arguments import Location, Names, Options, Pairs
from ._errors import BadInputError
from ._logs import log_commit
from ._monitor import Metrics, job_of
from ._records import Commit

Interval: TypeAlias = str | float | timedelta
"""A length of time: text such as "500ms" or "30s", seconds, or a `timedelta`."""

_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}


@dataclass(frozen=True)
class IngestCommit(Commit):
    """A commit of an ingest. `lag` counts the messages or files that still wait."""

    num_records: int
    num_quarantined: int
    lag: int
    checkpoint: str


@dataclass(frozen=True)
class IngestTotals:
    """What one call of `ingest` did. `num_records` includes the quarantined ones."""

    num_commits: int
    num_records: int
    num_quarantined: int
    lag: int


@dataclass(frozen=True)
class IngestStatus:
    """How an ingest of a table is doing. `name` is that of its checkpoint.

    `state` is "running", "idle" if it ended as it was asked to, "stopped" by an error, or "killed". One that has
    stopped has `stopped_at`, in UTC, and a `cause`. `lag` counts the "messages" or "files" (`lag_unit`) that wait.
    """

    name: str
    state: Literal["running", "idle", "stopped", "killed"]
    stopped_at: str | None
    cause: str | None
    lag: int | None
    lag_unit: str | None


class Source(NamedTuple):
    kafka: bytes | None
    topic: bytes | None
    kafka_options: Pairs
    folder: bytes | None
    format: bytes | None = None
    file_options: Pairs = ()
    name: bytes | None = None
    commit_every_ms: int = 0
    once: bool = False
    skip_lost: bool = False
    on_error: int = 0
    quarantine: bytes | None = None
    schema_registry: bytes | None = None
    unavailable_value: bytes | None = None
    retry_quarantine: bool = False

    def __repr__(self) -> str:
        """Kafka's options may hold secrets."""
        return "<parka source>"


def milliseconds(what: str, value: Interval) -> int:
    seconds = value.total_seconds() if isinstance(value, timedelta) else value
    if isinstance(value, str) and (match := re.fullmatch(r"(\d+(?:\.\d+)?)(ms|[smhd])", value)):
        seconds = float(match[1]) * _SECONDS[match[2]]
    if isinstance(seconds, bool) or not isinstance(seconds, int | float) or not 0.001 <= seconds < 1e12:
        raise BadInputError(f"{what} must be a time such as '500ms', '30s', '1m' or '2h', or seconds, not {value!r}")
    return round(seconds * 1000)


def _text(what: str, value: str | None) -> bytes | None:
    return None if value is None else arguments.text(what, value)


def _source(
    kafka: Names | None, topic: str | None, kafka_options: Options | None, folder: Location | None, name: str | None
) -> Source:
    return Source(
        None if kafka is None else b",".join(arguments.names("kafka", kafka)),
        _text("topic", topic),
        arguments.pairs("kafka_options", kafka_options),
        None if folder is None else arguments.location("folder", folder),
        name=_text("name", name),
    )


def _never() -> bool:
    return False


def ingest(
    uri: Location,
    *,
    kafka: Names | None = None,
    topic: str | None = None,
    folder: Location | None = None,
    format: str | None = None,
    schema_registry: str | None = None,
    unavailable_value: str | None = None,
    kafka_options: Options | None = None,
    file_options: Options | None = None,
    name: str | None = None,
    commit_every: Interval = "30s",
    once: bool = False,
    on_error: Literal["stop", "quarantine"] = "stop",
    quarantine: Location | None = None,
    retry_quarantine: bool = False,
    skip_lost: bool = False,
    record_key: Names | None = None,
    ordering_fields: Names | None = None,
    partition_by: Names | None = None,
    table_type: Literal["cow", "mor"] | None = None,
    cdc: bool = False,
    options: Options | None = None,
    storage_options: Options | None = None,
    memory_limit: str | int | None = None,
    threads: int | None = None,
    stop: threading.Event | Callable[[], object] | None = None,
    on_commit: Callable[[IngestCommit], object] | None = None,
    on_notice: Callable[[str], object] | None = None,
    publish: Names | None = None,
    metrics: Metrics = None,
) -> IngestTotals:
    """Puts each record of a Kafka topic, or of the files under a folder, into the table at `uri` exactly once.

    Give either `kafka` (the brokers) and `topic`, or `folder`. The ingest goes on from the checkpoint that the table
    has under `name`, and creates a missing table from the first rows. A bad record stops it, unless `on_error` sends
    such records to the table `quarantine`. docs/ingest.md describes every setting.

    It runs until `stop` is set or returns true, or with `once` until it has caught up. It then commits what it has
    read, and does the same after Ctrl-C or an exception in a callback. `on_commit` is called after each commit.
    `on_notice` gets messages such as that a broker is down. By default both go to the logger "parka". Without `once`,
    a lost connection is retried. `metrics` serves the ingest's metrics and health (docs/monitoring.md).

    With `retry_quarantine` it tries the source's bad records again, and returns. If `once` is also given, it catches up
    with the source before it returns.
    """
    source = _source(kafka, topic, kafka_options, folder, name)._replace(
        format=_text("format", format),
        schema_registry=_text("schema_registry", schema_registry),
        unavailable_value=_text("unavailable_value", unavailable_value),
        file_options=arguments.file_pairs(file_options),
        commit_every_ms=milliseconds("commit_every", commit_every),
        once=once,
        retry_quarantine=retry_quarantine,
        skip_lost=skip_lost,
        on_error=arguments.choice("on_error", on_error, {"stop": 0, "quarantine": 1}),
        quarantine=None if quarantine is None else arguments.location("quarantine", quarantine),
    )

    location = arguments.location("uri", uri)

    def committed(made: "_native.Commit", records: int, quarantined: int, lag: int, checkpoint: str) -> None:
        requested, completion, inserts, updates, deletes, late, moved, _ = made
        counts = (inserts, updates, deletes, late if late >= 0 else None, records, quarantined, lag)
        commit = IngestCommit(requested, completion or None, *counts, checkpoint, num_moved=moved)
        if on_commit:
            on_commit(commit)
        else:
            log_commit(os.fsdecode(location), commit)

    def noticed(message: bytes) -> None:
        (on_notice or logging.getLogger("parka").warning)(message.decode(errors="backslashreplace"))

    with job_of(metrics, location) as job:
        totals = _native.ingest(
            location,
            arguments.layout(record_key, ordering_fields, partition_by, table_type, cdc, publish),
            arguments.open_options(options, storage_options, memory_limit, threads),
            source,
            stop.is_set if isinstance(stop, threading.Event) else stop or _never,
            committed,
            noticed,
            job.handle,
        )
    return IngestTotals(*totals)


def ingest_lag(
    uri: Location,
    *,
    kafka: Names | None = None,
    topic: str | None = None,
    folder: Location | None = None,
    kafka_options: Options | None = None,
    name: str | None = None,
    storage_options: Options | None = None,
) -> int:
    """How many Kafka offsets, or files, `ingest` has yet to commit to the table at `uri`. Changes nothing."""
    settings = arguments.open_options(None, storage_options, None, 1)
    source = _source(kafka, topic, kafka_options, folder, name)
    return _native.ingest_lag(arguments.location("uri", uri), settings, source, _never)


def ingest_status(
    uri: Location,
    *,
    kafka: Names | None = None,
    topic: str | None = None,
    folder: Location | None = None,
    kafka_options: Options | None = None,
    name: str | None = None,
    storage_options: Options | None = None,
) -> list[IngestStatus]:
    """Says of each ingest of the table at `uri` whether it is running, in any process, or has stopped.

    With a source, the list has that source's ingest alone, and its lag. Changes nothing.
    """
    settings = arguments.open_options(None, storage_options, None, 1)
    source = _source(kafka, topic, kafka_options, folder, name)
    found = _native.ingest_status(arguments.location("uri", uri), settings, source, _never)
    return [IngestStatus(**each) for each in json.loads(found)]
