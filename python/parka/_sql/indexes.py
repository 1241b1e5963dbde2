"""CREATE INDEX, DROP INDEX and SHOW INDEXES, which are read word by word."""

from collections.abc import Callable
from typing import TypeAlias

from sqlglot import exp

from .._errors import BadInputError
from .._result import Result, of_nothing, of_rows
from .._table import HudiTable
from . import reports
from .syntax import refuse
from .words import Words

_Action: TypeAlias = Callable[[HudiTable], Result]
_PREFIXES = ("", "secondary_index_", "expr_index_")
_RECORD_INDEX = "record_index"


def _stored_name(table: HudiTable, name: str) -> str | None:
    """As in Spark, an index goes by the name that it was given and by the one that is shown."""
    stored = {index.name.lower(): index.name for index in table.indexes()}
    return next((stored[full] for prefix in _PREFIXES if (full := prefix + name.lower()) in stored), None)


def _on_table(words: Words) -> exp.Table:
    words.expect("ON")
    words.take("TABLE")
    return words.table()


def _create_record_index(table: HudiTable, columns: list[str]) -> None:
    key = table._outline()["record_key"]
    if sorted(column.lower() for column in columns) != sorted(column.lower() for column in key):
        raise BadInputError(f"record_index is the index of the record key, which is ({', '.join(key)})")
    table.build_index(_RECORD_INDEX)


def _create(words: Words) -> tuple[exp.Table, _Action]:
    may_exist = words.take("IF", "NOT", "EXISTS")
    name, target = words.name(), _on_table(words)
    kind = words.name().lower() if words.take("USING") else None
    if kind not in (None, "secondary_index", _RECORD_INDEX):
        raise refuse(f"CREATE INDEX ... USING {kind}")

    words.expect("(")
    columns = [".".join(words.path())]
    while words.take(","):
        columns.append(".".join(words.path()))
    words.expect(")")
    if words.sees("OPTIONS"):
        raise refuse("CREATE INDEX with OPTIONS")

    def create(table: HudiTable) -> Result:
        if stored := _stored_name(table, name):
            if not may_exist:
                raise BadInputError(f"the table already has the index {stored}")
        elif _RECORD_INDEX in (name.lower(), kind):
            _create_record_index(table, columns)
        elif len(columns) > 1:
            raise BadInputError("a secondary index has one column")
        else:
            table.create_index(name, columns[0])
        return of_nothing()

    return target, create


def _drop(words: Words) -> tuple[exp.Table, _Action]:
    may_be_absent = words.take("IF", "EXISTS")
    name = words.name()

    def drop(table: HudiTable) -> Result:
        if stored := _stored_name(table, name):
            table.drop_index(stored)
        elif not may_be_absent:
            raise BadInputError(f"the table has no index '{name}'; SHOW INDEXES lists those that it has")
        return of_nothing()

    return _on_table(words), drop


def _show(table: HudiTable) -> Result:
    rows = ([index.name, index.type, index.column or ""] for index in table.indexes() if index.name != "files")
    return of_rows(reports.columns("index_name index_type col_name"), rows)


def parse(verb: str, rest: str) -> exp.Expr | None:
    """A Command whose one expression is the table, and whose meta has the action.

    The first word comes apart, since sqlglot would take all that follows SHOW for one token.
    """
    words = Words(rest)
    if verb == "CREATE" and words.take("INDEX"):
        table, action = _create(words)
    elif verb == "DROP" and words.take("INDEX"):
        table, action = _drop(words)
    elif verb == "SHOW" and (words.take("INDEXES") or words.take("INDEX")):
        if not words.take("IN"):
            words.expect("FROM")
        words.take("TABLE")
        table, action = words.table(), _show
    else:
        return None

    words.end()
    statement = exp.Command(this="INDEX", expression=exp.Tuple(expressions=[table]))
    statement.expression.meta["action"] = action
    return statement
