"""The table of those rows of a hop's answer that fail an expectation with `on_failure = "quarantine"`.

It has no key, since a null or a repeated key may be just what is wrong with a row.

No commit can span two tables. So the hop's own commit comes first, and names the version that the quarantine is about
to get. If a kill leaves the two apart, the next step computes the whole answer, and sets the quarantine right.
"""

import json
import os
import uuid
from collections.abc import Callable
from contextlib import suppress
from itertools import chain
from typing import Any

import pyarrow as pa

from .. import _arguments as arguments
from .. import _native
from .._errors import BadInputError, CommitConflictError, TableNotFoundError
from .._table import HudiTable, write_hudi
from .change import loosened, snapshot
from .edits import conformed
from .hop import Hop, place
from .lineage import relative
from .spool import Spool
from .stored_rows import KeySet
from .transform import Recompute

_VERSION = "pipeline.quarantine"

Delivery = Callable[[HudiTable], None]
"""Writes the quarantine, once the hop's table has its commit."""


class Quarantine:
    def __init__(self, hop: Hop) -> None:
        self._uri = os.fspath(hop.quarantine_table)
        self._owner = relative(place(hop.table), place(self._uri))
        self._settings: dict[str, Any] = {
            name: getattr(hop, name) for name in ("storage_options", "memory_limit", "threads")
        }
        self._handle: HudiTable | None = None

    def _table(self) -> HudiTable | None:
        if self._handle is None:
            with suppress(TableNotFoundError):
                self._handle = HudiTable(self._uri, **self._settings)
        return self._handle

    def version(self) -> str | None:
        """None until it has had a row."""
        try:
            table = self._table()
            stored = None if table is None else table.checkpoint(_VERSION)
        except TableNotFoundError:  # It was deleted, and is made again.
            table = stored = self._handle = None

        is_ours = stored is not None and json.loads(stored)["source"] == self._owner
        if not is_ours and table is not None and table.latest_commit() is not None:
            raise BadInputError(f"its quarantine {self._uri} has rows that this hop did not put there; name another")
        return None if stored is None else str(json.loads(stored)["to"])

    def _delivery(self, rows: Spool, replaces: bool) -> tuple[str, Delivery]:
        version, seen = uuid.uuid4().hex, self.version()

        def deliver(target: HudiTable) -> None:
            limits = arguments.open_options(None, self._settings["storage_options"], None, 1)
            _native.table_protect(target._handle, arguments.location("quarantine", self._uri), limits)
            reader, table = pa.RecordBatchReader.from_batches(rows.schema, iter(rows)), self._table()
            if self.version() != seen:
                return  # Another runner has written it. The next step finds out whether that was right.

            with suppress(CommitConflictError):
                checkpoint = {_VERSION: json.dumps({"source": self._owner, "from": seen, "to": version})}
                if table is None:
                    write_hudi(self._uri, reader, "append", **self._settings, checkpoint=checkpoint)
                elif replaces:
                    table.overwrite(reader, checkpoint=checkpoint, replace_schema=True, only_changes=True)
                else:
                    table.append(reader, checkpoint=checkpoint)

        return version, deliver

    def plan_whole(self, rows: Spool, stays_empty: bool) -> tuple[str | None, Delivery | None]:
        """Gives the version that it will have, and what makes it so."""
        if not rows.num_rows and (stays_empty or self.version() is None):
            return self.version(), None
        return self._delivery(rows, replaces=True)

    def plan_changes(
        self, leaving_keys: KeySet | None, num_leaving: int, entering: Spool
    ) -> tuple[str | None, Delivery | None]:
        """`leaving_keys` are those of all rows that leave the answer, of which `num_leaving` were quarantined."""
        table = self._table()
        found = 0 if table is None or leaving_keys is None else leaving_keys.find(table).num_rows
        if found != num_leaving:
            raise Recompute("a row in its quarantine shares its key with another row")

        if table is not None and leaving_keys is not None and found:
            staying = leaving_keys.select(snapshot(table, loosened(table.schema), None).batches(), "ANTI")
            rows = Spool(entering.schema, (conformed(batch, entering.schema) for batch in chain(staying, entering)))
            return self._delivery(rows, replaces=True)
        return self._delivery(entering, replaces=False) if entering.num_rows else (self.version(), None)
