"""The names that an expression can see."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from ..._errors import BadInputError
from .values import Value


@dataclass(frozen=True)
class Column:
    name: str
    value: Value
    table: str = ""  # The alias that may stand before the name.
    needs_table: bool = False  # One side's copy of a column of USING, which `*` and the bare name pass over.


class Scope:
    """One layer of names. What it lacks is looked up in `outer`."""

    def __init__(self, columns: Sequence[Column] = (), outer: "Scope | None" = None, *, outputs: bool = False) -> None:
        self.columns: list[Column] = []
        self.outer = outer
        self.outputs = outputs  # Whether these are the query's own results, which an aggregate's argument cannot be.
        self._by_name: dict[str, list[Column]] = {}
        for column in columns:
            self.add(column)

    def add(self, column: Column) -> None:
        self.columns.append(column)
        self._by_name.setdefault(column.name.lower(), []).append(column)

    def named(self, name: str) -> Sequence[Column]:
        """Those of this layer, of whichever table."""
        return self._by_name.get(name.lower(), ())

    def for_aggregate(self) -> "Scope":
        return self.outer if self.outputs and self.outer else self

    def _own(self, parts: Sequence[str]) -> tuple[list[Column], int]:
        """The columns that a dotted name may start with, and how many of its parts that takes."""
        for length in (2, 3)[: len(parts) - 1]:  # The second is `database.table.column`.
            table, name = parts[length - 2].lower(), parts[length - 1]
            if found := [column for column in self.named(name) if column.table.lower() == table]:
                return found, length
        return [column for column in self.named(parts[0]) if not column.needs_table], 1

    def find(self, parts: Sequence[str]) -> tuple[Value, Sequence[str]] | None:
        """A column, and the rest of the dotted name, which leads into it."""
        found, length = self._own(parts)
        if not found:
            return self.outer.find(parts) if self.outer else None
        if len({column.value.sql for column in found}) > 1:
            choices = " or ".join(".".join(filter(None, (column.table, column.name))) for column in found)
            raise BadInputError(f"the name '{'.'.join(parts[:length])}' is ambiguous: it may be {choices}")
        return replace(found[0].value, name=parts[length - 1]), parts[length:]

    def unknown(self, parts: Sequence[str]) -> BadInputError:
        names: list[str] = []
        layer: Scope | None = self
        while layer:
            names += (column.name for column in layer.columns)
            layer = layer.outer
        known = f"; there are {', '.join(dict.fromkeys(names))}" if names else ""
        return BadInputError(f"there is no column '{'.'.join(parts)}'{known}")
