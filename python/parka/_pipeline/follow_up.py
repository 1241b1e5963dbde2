"""Retries what failed after a hop's commit, such as a catalog that is down, as src/service/follow_up.h does."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager

from .._errors import ParkaError, service_listener
from .._monitor import Job, Part, pause_seconds
from .._table import HudiTable
from .hop import Hop

_log = logging.getLogger("parka")


class FollowUp:
    def __init__(self, hop: Hop, job: Job) -> None:
        self._hop, self._job = hop, job
        self._heard: list[str] = []
        self._failures, self._due = 0, 0.0

    @contextmanager
    def listening(self) -> Iterator[None]:
        """Takes the failures that would otherwise be a ServiceWarning."""
        token = service_listener.set(self._heard.append)
        try:
            yield
        finally:
            service_listener.reset(token)

    def settle(self) -> None:
        """Takes stock after a commit."""
        if not self._heard:
            self._failures = 0
            self._job.succeeded(Part.SERVICES)
            return
        self._failures += 1
        self._due = time.monotonic() + pause_seconds(self._failures)
        self._job.failed(Part.SERVICES)
        _log.warning("hop %s: %s", self._hop.name, self._hop._hidden("; ".join(self._heard)))
        self._heard.clear()

    def retry(self, table: HudiTable) -> None:
        if not self._failures or time.monotonic() < self._due:
            return
        try:
            table.maintain()
        except ParkaError as error:
            self._heard.append(str(error))
        self.settle()
