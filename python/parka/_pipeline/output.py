"""The one place where a step's rows reach the hop's table.

On their way, those that did not change are left out, the expectations are checked, and history makes versions of them.
"""

import logging
import re
from collections.abc import Callable
from dataclasses import asdict, replace
from datetime import datetime
from itertools import chain
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from .. import _arguments as arguments
from .._errors import BadInputError
from .._records import Commit, HopCommit
from .._table import HudiTable, _commit, _Mode, write_hudi
from .change import loosened
from .definition import DERIVED
from .difference import difference, reader
from .edits import Edits, Identity, as_input, checked, conformed
from .history import COLUMNS, VALID_FROM, History
from .hop import Hop
from .spool import Spool
from .transform import Recompute

if TYPE_CHECKING:
    from .duck import Duck
    from .expectations import Expectations, Verdict

_log = logging.getLogger("parka")


def _names(value: arguments.Names | None) -> list[str]:
    return [name.strip() for name in (arguments.field_list("a field", value) or b"").decode().split(",") if name]


def _rows(count: int) -> str:
    return f"{count:,} row{'s' * (count != 1)}"


class Output:
    """`layout` and `settings` are the arguments with which the table is made. `new_duck` makes a connection."""

    def __init__(
        self, hop: Hop, layout: dict[str, Any], settings: dict[str, Any], new_duck: Callable[[], "Duck"]
    ) -> None:
        self._hop, self._layout, self._settings, self._new_duck = hop, layout, settings, new_duck
        self._limits = arguments.open_options(hop.options, None, hop.memory_limit, hop.threads)
        self._connection: Duck | None = None
        self._history = History(self._duck, self._limits) if hop.history else None
        self._delivery: Callable[[HudiTable], None] | None = None
        self.expectations: Expectations | None = None
        if hop.history:
            self._layout = layout | {"record_key": [*_names(hop.record_key), VALID_FROM]}
        if hop.expectations:
            from . import expectations

            self.expectations = expectations.Expectations(hop, self._duck)

    def _duck(self) -> "Duck":
        """Not the query's own, which is busy while it gives its rows."""
        self._connection = self._connection or self._new_duck()
        return self._connection

    def close(self) -> None:
        if self._connection is not None:
            self._connection.close()
        self._connection = None

    def _stored_identity(self, target: HudiTable | None) -> Identity:
        if target is None:
            return Identity(_names(self._layout["record_key"]), _names(self._hop.partition_by))

        outline = target._outline()
        for name, stated in self._layout.items():
            given = _names(stated) if name in ("record_key", "ordering_fields", "partition_by") else stated
            if stated and str(given).lower() != str(outline[name]).lower():
                raise BadInputError(
                    f"its {name} is {given}, but the table was made with {outline[name]}; a rebuild cannot change "
                    "that, so delete the table or name another"
                )
        return Identity.of(outline)

    def identity(self, target: HudiTable | None) -> Identity:
        """What tells the rows of the hop's answer apart."""
        stored = self._stored_identity(target)
        if self._history is None:
            return stored
        partition = [name for name in stored.partition if name.lower() not in COLUMNS]
        return replace(stored, key=stored.key[:-1], partition=partition)

    def answer_schema(self, target: HudiTable) -> pa.Schema:
        """The answer's columns, as far as its table tells them."""
        return pa.schema(each for each in loosened(target.schema) if self._history is None or each.name not in COLUMNS)

    def needs_whole(self, target: HudiTable) -> bool:
        """Whether the next step has to compute the whole answer, even if no source has moved."""
        return self.expectations is not None and self.expectations.is_quarantine_behind(target)

    def _net(self, edits: Edits, identity: Identity) -> Edits:
        """Leaves out the rows that would leave only to enter again. A function may give other types each time."""
        schema, rest = loosened(edits.schema), iter(edits.leaving)
        leaving = Spool(schema)
        for batch in rest:
            if loosened(batch.schema) != schema:
                return replace(edits, leaving=chain(leaving, [batch], rest))
            leaving.add(conformed(batch, schema))

        if not leaving.num_rows or schema.names != edits.schema.names:
            return replace(edits, leaving=leaving)
        entering = (conformed(checked(batch, identity.key), schema) for batch in edits.entering)
        return difference(reader(schema, leaving), reader(schema, entering), identity.fields, self._limits)

    def _store(self, target: HudiTable | None, edits: Edits, checkpoints: dict[str, str], restarts: bool) -> Commit:
        identity = self._stored_identity(target)
        if target is None or (target.latest_commit() is None and target.schema.names == edits.schema.names):
            rows, settings = as_input(edits, identity, False), self._layout | self._settings
            settings["options"] = {**(settings["options"] or {}), DERIVED: "true"}
            return write_hudi(self._hop.table, rows, "append", **settings, checkpoint=checkpoints)

        if edits.kind != "changes":
            rows = as_input(edits, identity, False)
            return target.overwrite(
                rows, checkpoint=checkpoints, only_changes=True, replace_schema=edits.has_new_columns
            )
        if not identity.key:
            return target.append(as_input(edits, identity, False), checkpoint=checkpoints)
        mode = _Mode.UPSERT | _Mode.UNIQUE_KEYS | (_Mode.RESTARTS_CHECKPOINTS if restarts else 0)
        return _commit(target._write(as_input(edits, identity, True), mode, checkpoints, None))

    def _judged(self, target: HudiTable | None, edits: Edits, identity: Identity) -> "Verdict | None":
        if self.expectations is None:
            return None
        try:
            return self.expectations.judge(target, edits, identity)
        except pa.ArrowException as error:
            if edits.kind != "changes":
                raise BadInputError(f"its rows do not all have the same types: {error}") from None
            raise Recompute("its old rows have other types than its new ones") from None

    def write(
        self,
        target: HudiTable | None,
        edits: Edits,
        identity: Identity,
        checkpoints: dict[str, str],
        time: Callable[[], datetime],
    ) -> Commit:
        """Makes the step's one commit, or raises Recompute. `time` gives that of the sources' last commit."""
        is_build = edits.kind == "build"
        verdict = self._judged(target, edits, identity)
        if verdict is not None:
            edits, checkpoints = verdict.edits, checkpoints | verdict.note

        if self._history is not None:
            stamp, stamp_note = self._history.stamp(target, time())
            edits, checkpoints = self._history.versions(target, edits, identity, stamp), checkpoints | stamp_note
        elif edits.kind == "changes" and identity.key and not edits.is_net:
            edits = self._net(edits, identity)

        try:
            commit = self._store(target, edits, checkpoints, restarts=is_build)
        except BadInputError as error:
            # The writer's advice is for a caller who chose the kind of write.
            error.args = (re.sub(r" is repeated in the input\b.*", " is repeated in its rows", str(error)),)
            raise
        if verdict is None:
            return commit
        self._delivery = verdict.deliver
        for each in self._hop.expectations:
            if each.on_failure == "warn" and (count := verdict.failed[each.name]):
                _log.warning("hop %s: %s failed the expectation %s", self._hop.name, _rows(count), each.name)
        return HopCommit(**asdict(commit), failed=verdict.failed, failing=verdict.failing)

    def deliver(self, target: HudiTable) -> None:
        """After a commit, brings the quarantine up to it."""
        delivery, self._delivery = self._delivery, None
        if delivery is not None:
            delivery(target)
