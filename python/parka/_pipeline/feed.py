"""A hop that reads Kafka or a folder."""

import logging
import os
from collections.abc import Callable
from threading import Event

from .._errors import CommitConflictError
from .._ingest import ingest, ingest_lag, ingest_status
from .._monitor import OwnJob
from .._records import Commit
from .stage import HopStatus, Stage

_log = logging.getLogger("parka")


class Feed(Stage):
    def _checkpoint(self) -> str | None:
        source, target = self.hop.source, self.target()
        if target is None:
            return None
        if "kafka" in source:
            return target.checkpoint(f"kafka:{source['topic']}")
        folder = os.fspath(source["folder"])
        path = folder.rstrip("/") if "://" in folder else os.path.realpath(folder)
        return target.checkpoint(f"folder:{path}") or target.checkpoint("folder")

    def run(self, once: bool, stop: Event, on_commit: Callable[[Commit], None], on_health: Callable[[], None]) -> None:
        while True:
            start = self._checkpoint()
            try:
                self._ingest(once, stop, on_commit)
                break
            except CommitConflictError:
                if self._checkpoint() == start:  # Otherwise another runner may have been quicker.
                    raise
        on_health()

    def _ingest(self, once: bool, stop: Event, on_commit: Callable[[Commit], None]) -> None:
        hop = self.hop
        ingest(
            hop.table,
            **hop.source,
            **self._layout(),
            **self._settings(),
            commit_every=hop.commit_every or "30s",
            once=once,
            on_error=hop.on_error,
            quarantine=hop.quarantine,
            stop=stop.is_set,
            on_commit=on_commit,
            on_notice=lambda text: _log.warning("hop %s: %s", hop.name, hop._hidden(text)),
            metrics=OwnJob(self.job),
        )

    def report(self, status: HopStatus) -> None:
        source, status.checkpoint = self.hop.source, self._checkpoint()
        status.strategy, status.lag_unit = "ingest", "messages" if "kafka" in source else "files"
        where = {key: source[key] for key in ("kafka", "topic", "folder", "kafka_options") if key in source}
        where["storage_options"] = self.hop.storage_options
        if self.target() is None:
            status.lag = ingest_lag(self.hop.table, **where)
            return

        # The table knows even where the pipeline's own folder cannot be written, or is on another machine.
        [found] = ingest_status(self.hop.table, **where)
        status.lag = found.lag
        if found.state == "running":
            status.last_error = None
        elif found.state == "stopped":
            status.last_error = status.last_error or found.cause
        if found.state != "idle":
            status.state = found.state
