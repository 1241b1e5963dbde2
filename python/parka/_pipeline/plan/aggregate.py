"""GROUP BY, and DISTINCT, which is GROUP BY without aggregates.

The groups are stored (../groups.py). So a change is added to a group without reading its rows, and the old row of a
group is the very one that was given out, even if its aggregates depend on the order of their input.
"""

import re
from collections.abc import Iterable, Iterator

from ..change import DELETED
from ..groups import ID, GroupEdits
from .cells import Additive, Cell, Extreme, Total
from .columns import Column, NotIncremental, all_of, group_by, listed, union_all, weighted
from .lookup import look_up
from .operator import Delta, Operator, Search
from .probe import Probe, matching, same_values
from .step import Step, Table

_STORED_AS_IT_IS = re.compile(
    r"BOOLEAN|(TINY|SMALL|BIG)INT|INTEGER|FLOAT|DOUBLE|DECIMAL\(\d+,\d+\)|VARCHAR|BLOB"
    r"|DATE|TIMESTAMP( WITH TIME ZONE)?"
)


class Aggregate(Operator):
    """`size` is the column of the cell that counts a group's rows. `number` tells a plan's aggregates apart."""

    def __init__(self, source: Operator, keys: list[Column], size: Column, cells: list[Cell], number: int) -> None:
        self._values = [cell.column for cell in cells]
        super().__init__([source], [*keys, *self._values])
        self.source, self.number, self._keys, self._cells = source, number, keys, cells
        self._names = {column: f"c{place}" for place, column in enumerate([*keys, *self._values])}
        self._size = size
        # Without GROUP BY there is one group, even if it has no rows.
        self._exists = f"{self._size} > 0" if keys else "true"
        if odd := [column.type for column in self._names if re.search(r"UNION\(|VARIANT", column.type)]:
            raise NotIncremental(f"its groups have a value of the type {odd[0]}")

    # The algebra.

    def _computed(self, rows: str, cells: list[Cell]) -> str:
        values = (f"{cell.of_rows()} AS {cell.column}" for cell in cells)
        return f"SELECT {listed([*self._keys, *values])} FROM ({rows}) {group_by(self._keys)}"

    def _changes_by_group(self, step: Step) -> Table | None:
        """Rows that came and went cancel in a sum by themselves, but would make other cells stale."""
        is_additive = all(isinstance(cell, Additive) for cell in self._cells)
        delta = step.changes(self.source) if is_additive else step.net_changes(self.source)
        if delta is None:
            return None

        facts = [f"{sql} AS {name}" for cell in self._cells for name, sql in cell.of_changes().items()]
        matters = " OR ".join(f"{column} <> 0" for column in self._values) if is_additive else "true"
        grouped = f"SELECT {listed([*self._keys, *facts])} FROM ({delta.sql}) {group_by(self._keys)}"
        table = step.store(f"FROM ({grouped}) WHERE {matters}")
        return table if table.num_rows else None

    def _same_group(self, first: str, second: str) -> str:
        return all_of(key.sql(f"{first}.", f"{second}.") for key in same_values(self._keys))

    def _update(self, step: Step) -> Table | None:
        """The touched groups. Each has its stored ID, or null if it is new, its new cells, and its old as `was...`."""
        if (changes := self._changes_by_group(step)) is None:
            return None

        stored = self._stored(step, Probe.of(changes.sql, same_values(self._keys)), list(self._names))
        stale = [condition for cell in self._cells if (condition := cell.is_stale())]
        items = [
            f"old.{ID}",
            *(f"coalesce(old.{key}, change.{key}) AS {key}" for key in self._keys),
            *(f"old.{column} AS was{column}" for column in self._values),
            *(f"{cell.updated()} AS {cell.column}" for cell in self._cells),
            f"({' OR '.join(f'({each})' for each in stale) or 'false'}) IS TRUE AS is_stale",
        ]
        pairs = f"{changes.name} AS change LEFT JOIN ({stored}) AS old ON {self._same_group('change', 'old')}"
        updated = step.store(f"SELECT {listed(items)} FROM {pairs}")
        return self._reread(step, updated) if stale else updated

    def _reread(self, step: Step, updated: Table) -> Table:
        """Computes the stale cells from their groups' rows."""
        stale = step.store(f"SELECT {listed(self._keys)} FROM {updated.name} WHERE is_stale AND {self._exists}")
        if not stale.num_rows:
            return updated

        cells, probe = [cell for cell in self._cells if cell.is_stale()], Probe.of(stale.sql, same_values(self._keys))
        fresh = self._computed(matching(self.source.rows(step, probe), probe), cells)
        chosen = (f"CASE WHEN is_stale THEN fresh.{c.column} ELSE g.{c.column} END AS {c.column}" for c in cells)
        pairs = f"{updated.name} AS g LEFT JOIN ({fresh}) AS fresh ON {self._same_group('g', 'fresh')}"
        return step.store(f"SELECT g.* REPLACE ({listed(chosen)}) FROM {pairs}")

    def _touched(self, step: Step) -> Table | None:
        return step.once((self, "touched"), lambda: self._update(step))

    def changes(self, step: Step) -> Delta | None:
        """Δ = the touched groups as they are now - those groups as they were stored"""
        if (touched := self._touched(step)) is None:
            return None
        old_cells = (f"was{column} AS {column}" for column in self._values)
        old = f"SELECT {listed([*self._keys, *old_cells])} FROM {touched.name} WHERE {ID} IS NOT NULL"
        new = f"{touched.sql} WHERE {self._exists}"
        return Delta(union_all([weighted(new, self.columns), weighted(old, self.columns, -1)]))

    def rows(self, step: Step, probe: Probe | None) -> str:
        if step.groups is None:
            return f"SELECT {listed(self.columns)} FROM {self._built(step).name}"

        served = probe and probe.on(self._keys)
        stored = self._stored(step, served, self.columns)
        if (touched := self._touched(step)) is None:
            return matching(f"SELECT {listed(self.columns)} FROM ({stored})", probe, served)
        kept = f"SELECT {listed(self.columns)} FROM ({stored}) AS old ANTI JOIN {touched.name} USING ({ID})"
        return matching(union_all([kept, f"SELECT {listed(self.columns)} {touched.sql} WHERE {self._exists}"]), probe)

    # The stored groups.

    def _built(self, step: Step) -> Table:
        """All groups, in the order of their keys, so that the statistics of stored pages can find one."""
        order = f"ORDER BY {listed(self._keys)}" if self._keys else ""
        return step.once(
            (self, "built"), lambda: step.store(f"{self._computed(self.source.rows(step, None), self._cells)} {order}")
        )

    def _stored(self, step: Step, probe: Probe | None, columns: list[Column]) -> str:
        """Groups as they were before the step, among them all that match."""
        assert step.groups is not None
        groups, names = step.groups[self.number], {column: self._names[column] for column in columns}
        found, served = groups.snapshot(None), None
        if probe is not None:
            found, served = look_up(step, groups.snapshot, {**names, Column(-1, ID): ID}, probe)

        items = [ID, *(f"CAST({name} AS {column.type}) AS {column}" for column, name in names.items())]
        return matching(f"SELECT {listed(items)} FROM {step.attach(found)}", probe, served)

    def _for_storing(self) -> str:
        """A type that tables lack is stored as text."""
        totals = {cell.column for cell in self._cells if isinstance(cell, Total)}

        def stored_type(column: Column) -> str:
            if _STORED_AS_IT_IS.fullmatch(column.type):
                return column.type
            return "DECIMAL(38, 0)" if column in totals else "VARCHAR"

        return listed(f"CAST({column} AS {stored_type(column)}) AS {name}" for column, name in self._names.items())

    def group_edits(self, step: Step) -> GroupEdits | None:
        """What the step has to do to the stored groups, once the hop has committed."""
        if step.groups is None:
            built = self._built(step)
            return GroupEdits(f"SELECT rowid AS {ID}, {self._for_storing()} {built.sql}", built.num_rows)
        if (touched := self._touched(step)) is None:
            return None

        first = step.groups[self.number].next_id
        rows = (
            f"SELECT coalesce({ID}, {first} + rowid) AS {ID}, {self._for_storing()}, "
            f"NOT ({self._exists}) AS {DELETED} {touched.sql}"
        )
        return GroupEdits(rows, first + touched.num_rows)

    # Planning and explaining.

    def reads(self) -> set[Column]:
        return {*self._keys, *(column for cell in self._cells for column in cell.reads())}

    def estimate_rows(self) -> int:
        return self.source.estimate_rows() // 2 if self._keys else 1

    def unique_key(self) -> frozenset[Column]:
        return frozenset(self._keys)

    def is_stored(self) -> bool:
        return True

    def describe(self) -> str:
        def labels(cells: Iterable[Cell]) -> str:
            return ", ".join(cell.column.label for cell in cells)

        extremes = [cell for cell in self._cells if isinstance(cell, Extreme)]
        others = [cell for cell in self._cells if not isinstance(cell, Additive | Extreme)]
        ways = [f"adds and subtracts {labels(cell for cell in self._cells if isinstance(cell, Additive))}"]
        if others:
            ways.append(f"reads each touched group for {labels(others + extremes)}")
        elif extremes:
            ways.append(f"reads a group only if its {labels(extremes)} goes")
        return f"{f'Group by {listed(self._keys)}' if self._keys else 'One group'}: {'; '.join(ways)}"

    def probed(self) -> Iterable[tuple[Operator, list[Column]]]:
        return [(self.source, self._keys)] if any(cell.is_stale() for cell in self._cells) else []

    def searches(self, columns: list[Column]) -> Iterator[Search]:
        return iter(())
