"""Changes of a table's columns."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from enum import IntEnum

import pyarrow as pa

from . import _arguments as arguments
from . import _native
from ._arguments import Names
from ._records import Commit


class Action(IntEnum):
    ADD = 0
    DROP = 1
    RENAME = 2
    SET_TYPE = 3
    SET_COMMENT = 4
    MOVE = 5


def _optional_text(what: str, value: str | None) -> bytes | None:
    return None if value is None else arguments.text(what, value)


@dataclass(frozen=True)
class Change:
    """A parka_column_change."""

    action: Action
    column: str
    new_name: str | None = None
    type: pa.DataType | str | None = None
    comment: str | None = None
    after: str | None = None
    first: bool = False
    if_exists: bool = False

    def encode(self) -> tuple[object, ...]:
        type_text, arrow_type = None, None
        if isinstance(self.type, pa.DataType):
            arrow_type = pa.schema([pa.field("type", self.type)]).__arrow_c_schema__()
        elif isinstance(self.type, str):
            type_text = arguments.text("type", self.type)
        elif self.action in (Action.ADD, Action.SET_TYPE):
            raise arguments.wrong_type("type", "a pyarrow type, or its name", self.type)

        return (
            self.action,
            arguments.text("column", self.column),
            _optional_text("new_name", self.new_name),
            type_text,
            arrow_type,
            _optional_text("comment", self.comment),
            _optional_text("after", self.after),
            self.first,
            self.if_exists,
        )


class Columns:
    """The part of `HudiTable` that changes its columns."""

    _handle: _native.Table

    def _alter_columns(self, changes: Iterable[Change]) -> Commit:
        from ._table import _commit

        return _commit(_native.table_alter_columns(self._handle, tuple(change.encode() for change in changes)))

    def add_column(
        self,
        column: str,
        type: pa.DataType | str,
        *,
        comment: str | None = None,
        first: bool = False,
        after: str | None = None,
    ) -> Commit:
        """Adds a column, which is null in the stored rows. It goes last, unless `first` or `after` says otherwise.

        Here and in the other changes of columns, dots lead into a column, as in "driver.name", "stops.element.lat" and
        "tags.value". None of them rewrites a data file.
        """
        return self._alter_columns([Change(Action.ADD, column, type=type, comment=comment, after=after, first=first)])

    def drop_column(self, columns: Names) -> Commit:
        """Drops a column, or several. Time travel still shows their values."""
        names = [name.decode() for name in arguments.names("columns", columns)]
        return self._alter_columns(Change(Action.DROP, name) for name in names)

    def rename_column(self, column: str, new_name: str) -> Commit:
        """Renames a column, which keeps its values. `new_name` is without the path."""
        return self._alter_columns([Change(Action.RENAME, column, new_name=new_name)])

    def set_column_type(self, column: str, type: pa.DataType | str) -> Commit:
        """Promotes a column to another type. `SchemaMismatchError` if Hudi or a stored value does not allow that."""
        return self._alter_columns([Change(Action.SET_TYPE, column, type=type)])

    def set_column_comment(self, column: str, comment: str | None) -> Commit:
        """Sets a column's comment, or with None removes it."""
        return self._alter_columns([Change(Action.SET_COMMENT, column, comment=comment)])

    def move_column(self, column: str, *, first: bool = False, after: str | None = None) -> Commit:
        """Moves a column to the `first` place in the table or in its struct, or `after` a neighbour."""
        return self._alter_columns([Change(Action.MOVE, column, after=after, first=first)])
