"""Applies a hop's expectations to a step: what reaches its table, what reaches the quarantine, and the counts."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import chain

from .._table import HudiTable
from .duck import Duck
from .edits import Edits, Identity
from .history import IS_CURRENT
from .hop import Hop
from .notes import note, read_note
from .quarantine import Delivery, Quarantine
from .screening import Screen, Sorted
from .stored_rows import KeySet
from .transform import Recompute

_NOTE = "pipeline.expectations"


@dataclass(frozen=True)
class Verdict:
    """`failed` counts the rows that the step found to fail each expectation, and `failing` all that fail it now."""

    edits: Edits
    failed: dict[str, int]
    failing: dict[str, int]
    note: dict[str, str]
    deliver: Delivery | None


class Expectations:
    def __init__(self, hop: Hop, duck: Callable[[], Duck]) -> None:
        self._hop, self._duck = hop, duck
        self._quarantined = [each.name for each in hop.expectations if each.on_failure == "quarantine"]
        self._quarantine = Quarantine(hop) if self._quarantined else None

    def failing(self, target: HudiTable | None) -> dict[str, int]:
        stored = (read_note(target, _NOTE) or {}).get("failing", {})
        return {each.name: stored.get(each.name, 0) for each in self._hop.expectations}

    def is_quarantine_behind(self, target: HudiTable) -> bool:
        if self._quarantine is None:
            return False
        return bool((read_note(target, _NOTE) or {}).get("quarantine") != self._quarantine.version())

    def _check_absent(self, target: HudiTable, identity: Identity, leaving: Sorted) -> None:
        """A sum of floats that is computed again may fail a check that the stored one passed."""
        if not leaving.kept_out.num_rows:
            return
        keys = KeySet(self._duck(), identity, leaving.kept_out.schema, leaving.kept_out)
        if keys.find(target, IS_CURRENT if self._hop.history else None).num_rows:
            raise Recompute("a row that was kept out of its table has the key of a stored one")

    def _plan_quarantine(
        self, target: HudiTable | None, identity: Identity, is_whole: bool, leaving: Sorted, entering: Sorted
    ) -> tuple[str | None, Delivery | None]:
        if self._quarantine is None:
            return None, None
        stored = (read_note(target, _NOTE) or {}).get("failing", {})
        has_rows = any(stored.get(name, True) for name in self._quarantined)
        if is_whole:
            stays_empty = target is not None and not has_rows and not self.is_quarantine_behind(target)
            return self._quarantine.plan_whole(entering.quarantined, stays_empty)

        keys = None
        if has_rows and leaving.passed.num_rows + leaving.kept_out.num_rows:
            keys = KeySet(self._duck(), identity, leaving.passed.schema, chain(leaving.passed, leaving.kept_out))
        return self._quarantine.plan_changes(keys, leaving.quarantined.num_rows, entering.quarantined)

    def judge(self, target: HudiTable | None, edits: Edits, identity: Identity) -> Verdict:
        """Reads all the step's rows, since the counts go into the commit. May raise Recompute."""
        passed, leaving, entering = Screen(self._duck(), self._hop.expectations, edits.schema, identity).apply(edits)
        is_whole, before = edits.kind != "changes", self.failing(target)
        if target is not None:
            self._check_absent(target, identity, leaving)

        failed = {name: entering.failures[name] for name in before}
        failing = {name: max(count - leaving.failures[name], 0) + failed[name] for name, count in before.items()}
        if is_whole:
            failing = dict(failed)
        if edits.kind == "all":  # Most of those had failed before.
            failed = {name: max(count - before[name], 0) for name, count in failing.items()}

        version, deliver = self._plan_quarantine(target, identity, is_whole, leaving, entering)
        details = {"failed": failed, "failing": failing, "quarantine": version}
        return Verdict(passed, failed, failing, note(target, _NOTE, details), deliver)
