"""The actions of ALTER TABLE that add, drop, rename and change columns."""

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, TypeAlias

import pyarrow as pa
from sqlglot import exp

from .._columns import Action, Change
from .._records import Commit
from .._table import HudiTable
from .columns import arrow_type_of
from .syntax import constant, refuse
from .words import Words

if TYPE_CHECKING:
    from . import alter

# A change, and the expression of its comment, which may be a parameter.
_Step: TypeAlias = tuple[Change, exp.Expr | None]

_AFTER_TYPE = (",", "COMMENT", "FIRST", "AFTER", "NOT", "NULL", "DEFAULT", "USING")


def _path(words: Words) -> str:
    return ".".join(words.path())


def _type(words: Words) -> pa.DataType:
    return arrow_type_of(words.text(*_AFTER_TYPE, of_type=True))


def _comment(words: Words) -> exp.Expr | None:
    return words.value(",", "FIRST", "AFTER") if words.take("COMMENT") else None


def _placed(words: Words, change: Change) -> Change:
    if words.take("FIRST"):
        return replace(change, first=True)
    return replace(change, after=_path(words)) if words.take("AFTER") else change


def _listed(words: Words, step: Callable[[Words], _Step]) -> list[_Step]:
    """With commas between, and in parentheses or not."""
    is_enclosed = words.take("(")
    steps = [step(words)]
    while words.take(","):
        steps.append(step(words))
    if is_enclosed:
        words.expect(")")
    return steps


def _new_column(words: Words) -> _Step:
    change = Change(Action.ADD, _path(words), type=_type(words))
    if words.sees("NOT", "NULL"):
        raise refuse("NOT NULL on a new column")
    if words.sees("DEFAULT"):
        raise refuse("DEFAULT on a column")
    words.take("NULL")
    comment = _comment(words)
    return _placed(words, change), comment


def _changed_column(words: Words, may_rename: bool) -> list[_Step]:
    """Any of `column TYPE type`, `COMMENT text` and `FIRST`; and Hive's `column name type`."""
    column = _path(words)
    steps: list[_Step] = []
    new_name = None
    if words.take("TYPE") or words.take("SET", "DATA", "TYPE"):
        steps.append((Change(Action.SET_TYPE, column, type=_type(words)), None))
    elif may_rename and not any(map(words.sees, ("COMMENT", "FIRST", "AFTER"))):
        new_name = words.name()
        steps.append((Change(Action.SET_TYPE, column, type=_type(words)), None))

    if comment := _comment(words):
        steps.append((Change(Action.SET_COMMENT, column), comment))
    move = _placed(words, Change(Action.MOVE, column))
    if move.first or move.after:
        steps.append((move, None))
    if new_name is not None:
        steps.append((Change(Action.RENAME, column, new_name=new_name), None))

    if not steps:
        raise refuse("DEFAULT on a column") if "DEFAULT" in words.outline() else words.error("TYPE, COMMENT or a place")
    return steps


def _steps(words: Words) -> list[_Step]:
    if words.sees("REPLACE"):
        raise refuse("REPLACE COLUMNS, which would leave every column null,")
    verb = next(word for word in ("ADD", "DROP", "RENAME", "ALTER", "CHANGE") if words.take(word))
    _ = words.take("COLUMN") or words.take("COLUMNS")

    if verb == "ADD":
        return _listed(words, _new_column)
    if verb == "DROP":
        if_exists = words.take("IF", "EXISTS")
        return _listed(words, lambda words: (Change(Action.DROP, _path(words), if_exists=if_exists), None))
    if verb == "RENAME":
        column = _path(words)
        words.expect("TO")
        return [(Change(Action.RENAME, column, new_name=words.name()), None)]
    return _changed_column(words, may_rename=verb == "CHANGE")


def parse(words: Words) -> "alter.Action":
    steps = _steps(words)

    def run(table: HudiTable) -> Commit:
        return table._alter_columns(
            change if comment is None else replace(change, comment=constant(comment.unnest(), "COMMENT"))
            for change, comment in steps
        )

    return run
