"""ALTER TABLE, whose actions sqlglot parses only in part, and so are read word by word.

Each family of actions is a module with a function `parse(words) -> Action`, and a line in `_FAMILIES`. What no family
claims is left to sqlglot.
"""

import re
from collections.abc import Callable
from importlib import import_module
from typing import TypeAlias

from sqlglot import exp

from .._records import Commit
from .._table import HudiTable
from .words import Words

Action: TypeAlias = Callable[[HudiTable], Commit | None]

# The first pattern that matches the words after the table's name decides. They are in upper case, with one space
# between any two tokens, and with `?` for whatever is quoted.
_FAMILIES = {
    "alter_constraints": r"(ADD|DROP) CONSTRAINT\b|(ALTER|CHANGE) .* (SET|DROP) NOT NULL$",
    "alter_settings": r"(UN)?SET TBLPROPERTIES\b",
    "alter_columns": r"(ADD|DROP|RENAME|REPLACE) COLUMNS?\b|(ALTER|CHANGE)\b",
}


def parse(text: str) -> exp.Expr | None:
    """A Command whose expressions are the table and then the action's values, and whose meta has the action."""
    words = Words(text)
    if not words.take("ALTER", "TABLE"):
        return None

    table = words.table()
    family = next((name for name, pattern in _FAMILIES.items() if re.match(pattern, words.outline())), None)
    if family is None:
        return None

    action: Action = import_module(f"{__package__}.{family}").parse(words)
    words.end()
    statement = exp.Command(this="ALTER TABLE", expression=exp.Tuple(expressions=[table, *words.values]))
    statement.expression.meta["action"] = action
    return statement
