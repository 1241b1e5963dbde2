"""A table's CHECK and NOT NULL constraints."""

import json

from . import _arguments as arguments
from . import _native

CHECK_PREFIX = "parka.constraint."


class Constraints:
    """The part of `HudiTable` that says which rows it refuses."""

    _handle: "_native.Table"

    @property
    def constraints(self) -> dict[str, str]:
        """The condition of each CHECK constraint, by its name."""
        conditions: dict[str, str] = json.loads(_native.table_outline(self._handle))["constraints"]
        return conditions

    def add_constraint(self, name: str, condition: str) -> None:
        """Makes every parka write refuse a row for which `condition`, in SQL, is false.

        It checks the stored rows first, and raises `BadInputError` for one that does not pass. Other writers may go on
        meanwhile.
        """
        if not isinstance(condition, str):
            raise arguments.wrong_type("condition", "SQL text", condition)
        _native.table_constrain(self._handle, arguments.text("name", name), arguments.text("condition", condition))

    def drop_constraint(self, name: str, *, if_exists: bool = False) -> None:
        """Removes a CHECK constraint. A name that the table lacks is an error, unless `if_exists`."""
        _native.table_drop_constraint(self._handle, arguments.text("name", name), if_exists)

    def set_not_null(self, column: str) -> None:
        """As `add_constraint`, for a column or a struct's member such as "address.city" that may not be null."""
        _native.table_constrain(self._handle, arguments.text("column", column), None)

    def drop_not_null(self, column: str) -> None:
        """Lets a column be null, whether `set_not_null` or the table's schema forbade that."""
        _native.table_drop_not_null(self._handle, arguments.text("column", column))
