"""Metrics and a health check for work that runs unattended."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from enum import IntEnum
from typing import Self, TypeAlias

from . import _arguments as arguments
from . import _native
from ._errors import BadInputError, CommitConflictError, ParkaError, StorageError, status_of
from ._records import Commit

_log = logging.getLogger("parka")


class Monitor:
    """Gathers the metrics and the health of the calls that take it as `metrics`. Several may share one.

    With `address`, which is "HOST:PORT", it serves them as /metrics and /health until it is closed. Port 0 takes a free
    one, and the attribute `address` then says which.
    """

    def __init__(self, address: str | None = None) -> None:
        given = None if address is None else arguments.text("the address of the metrics", address)
        handle, self.address = _native.monitor_new(given)
        self._handle: object | None = handle
        if self.address is not None:
            _log.info("Serving http://%s/metrics and /health", self.address, extra={"parka": {"address": self.address}})

    def _opened(self) -> object:
        if (handle := self._handle) is None:
            raise BadInputError("the monitor is closed")
        return handle

    def metrics(self) -> str:
        """What /metrics serves, in Prometheus's text format."""
        return _native.monitor_metrics(self._opened())

    def is_healthy(self) -> bool:
        """False if something has stopped, or has been failing for 10 seconds."""
        return _native.monitor_is_healthy(self._opened())

    def close(self) -> None:
        """Stops the server, once the calls that use the monitor have returned. A `with` block does so at its end."""
        self._handle = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class Gauge(IntEnum):
    """Of parka_gauge, those that Python sets."""

    LAG_COMMITS = 2
    LAG_SECONDS = 4


class Part(IntEnum):
    """parka_job_part."""

    SOURCE = 0
    STORAGE = 1
    SERVICES = 2


class Job:
    """An ingest's or a hop's share of a monitor. Without a monitor it takes the same reports, and drops them."""

    def __init__(self, monitor: Monitor | None = None, name: bytes = b"") -> None:
        self.handle = None if monitor is None else _native.monitor_job(monitor._opened(), name)

    def set(self, gauge: Gauge, value: float) -> None:
        _native.job_set(self.handle, gauge, value)

    def committed(self, commit: Commit, seconds: float) -> None:
        counts = commit.num_inserts or 0, commit.num_updates or 0, commit.num_deletes or 0, commit.num_late or 0
        _native.job_committed(self.handle, *counts, seconds)

    def expectation(self, name: str, failed: int, failing: int) -> None:
        _native.job_expectation(self.handle, name.encode(), failed, failing)

    def failed(self, part: Part) -> None:
        _native.job_outcome(self.handle, part, False)

    def succeeded(self, part: Part) -> None:
        _native.job_outcome(self.handle, part, True)

    def stopped(self) -> None:
        _native.job_stopped(self.handle)

    def close(self) -> None:
        """A traceback may keep this object alive, and must not keep the server's port with it."""
        self.handle = None


Metrics: TypeAlias = str | Monitor | None
"""Where metrics go: an address such as "127.0.0.1:9464" to serve them at during the call, or a `Monitor`."""


@contextmanager
def monitor_of(metrics: Metrics) -> Iterator[Monitor | None]:
    with ExitStack() as stack:
        yield metrics if metrics is None or isinstance(metrics, Monitor) else stack.enter_context(Monitor(metrics))


class OwnJob(Monitor):
    """Passes as `metrics` a job whose caller may try again after an error, and so says itself when it has stopped."""

    def __init__(self, job: Job) -> None:
        self.job = job


@contextmanager
def job_of(metrics: Metrics, name: bytes) -> Iterator[Job]:
    """The job of one call, which has stopped if the call raises an error."""
    if isinstance(metrics, OwnJob):
        yield metrics.job
        return
    with monitor_of(metrics) as monitor, closing(Job(monitor, name)) as job:
        try:
            yield job
        except Exception:
            job.stopped()
            raise


def may_pass(error: ParkaError) -> bool:
    """Whether trying again may help, with nothing changed."""
    if isinstance(error, CommitConflictError):
        return True
    message = str(error).encode(errors="backslashreplace")
    return isinstance(error, StorageError) and _native.error_is_temporary(status_of(error), message)


def pause_seconds(failures: int) -> int:
    """Before the next try, as in src/monitor/retry.c."""
    return min(1 << min(failures - 1, 5), 30)
