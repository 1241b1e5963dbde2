"""Keeps the inputs of joins in DuckDB between the steps of a running hop, where they are small enough.

A step then searches a filtered or joined input at once, and not the tables beneath it. Each is a table with weights, to
which every step appends the input's change. Nothing depends on them: they are dropped unless the step commits.
"""

from collections import Counter
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

from ..duck import Duck
from .columns import WEIGHT, copies, listed, netted, weighted
from .operator import Operator
from .probe import Probe, matching

if TYPE_CHECKING:
    from .step import Step

STEPS_TO_EARN = 2
"""Filling one costs up to a whole step, so it waits until that many steps have searched the input."""
_MOST_ROWS = 4_000_000  # Every search scans them.
_MOST_VALUES = 32_000_000
_BYTES_PER_VALUE = 64  # Some 16, so that they take a quarter of a memory limit.
_FEW_ROWS = 100_000


@dataclass
class _Kept:
    table: str
    num_rows: int
    num_appended: int = 0


class Caches:
    def __init__(self, duck: Duck) -> None:
        self._duck = duck
        self._kept: dict[Operator, _Kept] = {}
        self._searches: Counter[Operator] = Counter()
        self._too_large: set[Operator] = set()
        limit_bytes = duck.database.memory_limit_bytes
        self._most_values = min(limit_bytes // _BYTES_PER_VALUE, _MOST_VALUES) if limit_bytes else _MOST_VALUES

    def clear(self) -> None:
        for operator in list(self._kept):
            self._drop(operator)

    def _drop(self, operator: Operator) -> None:
        self._searches[operator] = 0
        self._duck.execute(f"DROP TABLE IF EXISTS {self._kept.pop(operator).table}")

    def _most_rows(self, step: "Step", operator: Operator, probe: Probe) -> int:
        """A table's own index beats a scan of more than a few rows."""
        searches = list(operator.searches([key.left for key in probe.keys]))
        is_one_table = len(searches) == 1 and all(len(each.inputs) <= 1 for each in operator.walk())
        if is_one_table and searches[0].columns:
            source = step.spans[searches[0].source].source
            if set(source.record_key()) == set(searches[0].columns):
                return _FEW_ROWS if operator.estimate_rows() <= _FEW_ROWS else 0

        used = sum(kept.num_rows * len(each.columns) for each, kept in self._kept.items())
        most = min((self._most_values - used) // max(len(operator.columns), 1), _MOST_ROWS)
        return 0 if not operator.inputs and operator.estimate_rows() > most else most

    def _fill(self, step: "Step", operator: Operator, probe: Probe) -> None:
        """With the output after the step."""
        self._too_large.add(operator)
        if (most := self._most_rows(step, operator, probe)) <= 0:
            return

        rows = weighted(operator.rows(step, None), operator.columns)
        kept = self._kept[operator] = _Kept(step.new_name(), 0)
        [(kept.num_rows,)] = step.execute(f"{rows} LIMIT {most + 1}", f"CREATE TEMP TABLE {kept.table} AS ")
        if kept.num_rows > most:
            self._drop(operator)
        else:
            self._too_large.remove(operator)

    def _bring_up(self, step: "Step", operator: Operator, probe: Probe | None) -> None:
        if (kept := self._kept.get(operator)) is None:
            self._searches[operator] += 1
            if probe and self._searches[operator] > STEPS_TO_EARN and operator not in self._too_large:
                self._fill(step, operator, probe)
            return

        if (delta := step.net_changes(operator)) is not None:
            changes = f"SELECT {listed(operator.columns)}, {WEIGHT} FROM ({delta.sql})"
            kept.num_appended += step.execute(changes, f"INSERT INTO {kept.table} ")[0][0]
        if kept.num_appended > max(kept.num_rows, _FEW_ROWS):
            self._drop(operator)

    def rows(self, step: "Step", operator: Operator, probe: Probe) -> str | None:
        """As `operator.rows`, or None if the operator's output is not kept."""
        step.once((operator, "cached"), lambda: self._bring_up(step, operator, probe))
        if (kept := self._kept.get(operator)) is None:
            return None
        step.note_size(kept.table, 0)  # It only ever meets a probe, and then the optimizer has nothing to choose.
        return copies(netted(matching(f"FROM {kept.table}", probe), operator.columns), operator.columns)

    def finish(self, step: "Step") -> None:
        """Also brings those up to date that the step did not search."""
        for operator in list(self._kept):
            step.once((operator, "cached"), partial(self._bring_up, step, operator, None))
