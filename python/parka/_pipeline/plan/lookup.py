"""Serves a probe from a stored table, by a filter that the table's keys, indexes or statistics can answer."""

import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass

from ..._errors import BadInputError
from ..._filters import column_text, literal_text
from ..._rows import View
from .columns import Column
from .probe import Equality, Probe
from .step import Step, buffered

_MOST_LISTED_ROWS = 200_000
_BARE = re.compile(r"U?(TINYINT|SMALLINT|INTEGER|BIGINT)|BOOLEAN|DECIMAL\(\d+,\d+\)")
_QUOTED = ("VARCHAR", "DATE", "UUID", "TIMESTAMP", "TIMESTAMP WITH TIME ZONE")


@dataclass(frozen=True)
class Values:
    """What a probe has for one of its keys. `literals` is None if a filter cannot list them."""

    count: int
    has_null: bool
    literals: str | None


def _values(key: Equality, texts: set[str | None], is_cut: bool) -> Values:
    present = [text for text in texts if text is not None]
    if is_cut:
        return Values(max(len(present), 1), key.matches_null, None)

    has_null = key.matches_null and None in texts
    is_bare = _BARE.fullmatch(key.left.type)
    if present and not (key.left.compares_plainly(key.right) and (is_bare or key.left.type in _QUOTED)):
        return Values(len(present), has_null, None)
    return Values(len(present), has_null, ", ".join(present if is_bare else map(literal_text, present)))


def values_of(step: Step, probe: Probe) -> dict[Equality, Values]:
    def ask() -> dict[Equality, Values]:
        texts = f"{', '.join(f'CAST({key.right} AS VARCHAR)' for key in probe.keys)} FROM ({probe.values})"
        is_small = step.is_small(probe.values)
        rows = step.execute(f"SELECT {texts}" if is_small else f"SELECT DISTINCT {texts} LIMIT {_MOST_LISTED_ROWS}")
        is_cut = not is_small and len(rows) == _MOST_LISTED_ROWS
        return {key: _values(key, {row[place] for row in rows}, is_cut) for place, key in enumerate(probe.keys)}

    return step.once(probe, ask)


def _condition(name: str, values: Values) -> str:
    column = column_text([name])
    return " OR ".join(
        [f"{column} IN ({values.literals})"] * bool(values.literals) + [f"{column} IS NULL"] * values.has_null
    )


def look_up(
    step: Step,
    snapshot: Callable[[str | None], View],
    names: Mapping[Column, str],
    probe: Probe,
    is_indexed: Callable[[str], object] = lambda _: False,
) -> tuple[View, Probe | None]:
    """Rows of a table, among them all that match, and the part of the probe that they match for sure.

    `snapshot` reads the table under a filter, and `names` has its name for each column to read.
    """
    whole, values, wanted = snapshot(None), values_of(step, probe), list(dict.fromkeys(names.values()))
    if any(not each.count and not each.has_null for each in values.values()):
        return View(whole.schema_of(wanted), lambda _: (), 0), probe

    def can_list(key: Equality) -> bool:
        is_rounded = getattr(whole.schema.field(names[key.left]).type, "unit", None) == "ns"
        return values[key].literals is not None and not is_rounded

    if listable := list(filter(can_list, probe.keys)):
        # Each column of a filter is decoded for all the rows that statistics leave, so one is enough.
        best = max(listable, key=lambda key: (values[key].count, key.left.is_integer))
        keys = [key for key in listable if key is best or is_indexed(names[key.left])]
        condition = " AND ".join(f"({_condition(names[key.left], values[key])})" for key in keys)
        with suppress(BadInputError):  # Filters have no literal for a few values, such as an infinite date.
            return buffered(snapshot(condition), wanted), Probe(probe.values, (best,))
    return View(whole.schema_of(wanted), whole.scan), None
