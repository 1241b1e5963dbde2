"""Tells whether a hop's query is the one that made its table's rows.

A digest of the query is stored as a second checkpoint. Since that too is checked at each commit, a runner of an older
query cannot write after a rebuild.
"""

import ast
import hashlib
import inspect
import json
import re
import textwrap
from collections.abc import Callable
from typing import Any

from .._table import HudiTable
from .hop import Hop

NAME = "pipeline.definition"
DERIVED = "parka.pipeline.derived"
"""The option with which a hop makes its table, which says whose it is until the first commit does."""
_TOKEN = re.compile(r"""(?:'[^']*'|"[^"]*"|--[^\n]*|\w+|\S)""")


def _of_sql(sql: str) -> str:
    """Without its layout and line comments, unless it has quoting that only a parser could follow."""
    if any(mark in sql for mark in ("$", "\\", "/*")):
        return sql.strip()
    return " ".join(token for token in _TOKEN.findall(sql) if not token.startswith("--"))


def _of_function(function: Callable[..., Any]) -> str:
    """Its code without layout and comments, or where the code is not to be had, its name."""
    if inspect.isfunction(function) and function.__name__ != "<lambda>":
        try:
            return ast.unparse(ast.parse(textwrap.dedent(inspect.getsource(function))))
        except (OSError, SyntaxError):
            pass
    return str(getattr(function, "__name__", type(function).__name__))


def is_of_hop(table: HudiTable) -> bool:
    return table.checkpoint(NAME) is not None


class Definition:
    def __init__(self, hop: Hop) -> None:
        if hop.function is None:
            text = _of_sql(hop.sql or "")
        else:
            text = _of_function(hop.function) if hop.version is None else hop.version
        # These too decide which rows the table has.
        text += "".join(f"\nexpect {[each.name, _of_sql(each.check), each.on_failure]}" for each in hop.expectations)
        text += "\nhistory" * hop.history + f"\nzone {hop.time_zone}" * (hop.time_zone is not None)
        self._digest = hashlib.sha256(f"{hop.name}\n{text}".encode()).hexdigest()[:32]

    def checkpoints(self, is_first: bool) -> dict[str, str]:
        return {NAME: json.dumps({"source": "query", "from": None if is_first else self._digest, "to": self._digest})}

    def made(self, table: HudiTable) -> bool:
        stored = table.checkpoint(NAME)
        return stored is not None and json.loads(stored)["to"] == self._digest
