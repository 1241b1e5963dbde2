"""A hop that mirrors a PostgreSQL database. Its table is the lake."""

import json
import logging
from collections.abc import Callable
from threading import Event

from .._errors import TableNotFoundError
from .._mirror import mirror, mirror_status
from .._monitor import OwnJob
from .._records import Commit
from .stage import HopStatus, Stage

_log = logging.getLogger("parka")


class Mirrored(Stage):
    def target(self) -> None:
        return None

    def run(self, once: bool, stop: Event, on_commit: Callable[[Commit], None], on_health: Callable[[], None]) -> None:
        hop = self.hop
        mirror(
            hop.source["postgres"],
            hop.table,
            **{key: value for key, value in hop.source.items() if key != "postgres"},
            commit_every=hop.commit_every or "10s",
            once=once,
            publish=hop.publish,
            options=hop.options,
            storage_options=hop.storage_options,
            memory_limit=hop.memory_limit,
            threads=hop.threads,
            stop=stop.is_set,
            on_commit=on_commit,
            on_notice=lambda text: _log.warning("hop %s: %s", hop.name, hop._hidden(text)),
            metrics=OwnJob(self.job),
        )
        on_health()

    def report(self, status: HopStatus) -> None:
        hop = self.hop
        status.strategy, status.lag_unit = "mirror", "bytes"
        try:
            found = mirror_status(hop.source["postgres"], hop.table, storage_options=hop.storage_options)
        except TableNotFoundError:
            return

        status.checkpoint, status.lag = json.dumps({"source": "postgres", "to": found.lsn}), found.lag_bytes
        failed = (f"{table.table}: {table.reason}" for table in found.tables if table.state in ("blocked", "stopped"))
        if trouble := found.problem or next(failed, None):
            status.last_error = hop._hidden(trouble)
        elif found.running:
            status.state, status.last_error = "running", None
