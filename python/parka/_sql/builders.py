"""The statements behind `HudiTable.update` and `HudiTable.merge`."""

import re
from collections.abc import Mapping
from typing import Any

from sqlglot import exp

from .._arguments import wrong_type
from .._errors import BadInputError
from .._filters import Filter, filter_text
from .._records import Commit
from .._statements import Clause, TableMerger, Updates
from .._table import HudiTable
from .session import Session
from .standard import expression
from .syntax import fill, literal

_TARGET, _SOURCE = "$target", "$source"
_QUOTED_NAME = r'"(?:[^"]|"")+"|`(?:[^`]|``)+`'
_COLUMN_PARTS = ("this", "table", "db", "catalog")
_IN_FILTERS = (
    *(exp.Column, exp.Identifier, exp.Literal, exp.HexString, exp.Boolean, exp.Null, exp.Neg, exp.Paren),
    *(exp.EQ, exp.NEQ, exp.LT, exp.LTE, exp.GT, exp.GTE, exp.In, exp.Between, exp.Like, exp.Is),
    *(exp.And, exp.Or, exp.Not),
)


def _table(name: str, alias: str) -> exp.Table:
    return exp.Table(this=exp.to_identifier(name, True), alias=exp.TableAlias(this=exp.to_identifier(alias, True)))


def _column(name: object) -> exp.Column:
    """Dots lead into a struct. Quotes or backticks, which delta-rs wants around some names, may be left out."""
    if not isinstance(name, str):
        raise wrong_type("a column's name", "a string", name)
    parts = [
        part[1:-1].replace(part[0] * 2, part[0]) if re.fullmatch(_QUOTED_NAME, part) else part
        for part in re.findall(rf"(?:^|\.)((?:{_QUOTED_NAME})(?=\.|$)|[^.]*)", name)
    ]
    if len(parts) > len(_COLUMN_PARTS):
        raise BadInputError(f"'{name}' lies too deep to be set by itself; set a struct that holds it")
    return exp.Column(
        **{at: exp.to_identifier(part, True) for at, part in zip(_COLUMN_PARTS, parts[::-1], strict=False)}
    )


def _pairs(what: str, values: object) -> list[tuple[exp.Column, Any]]:
    if not isinstance(values, Mapping):
        raise wrong_type(what, "a dict", values)
    return [(_column(name), value) for name, value in values.items()]


def _setting(updates: Updates) -> list[exp.Expr]:
    return [exp.EQ(this=column, expression=expression(text)) for column, text in _pairs("updates", updates)]


def _run(statement: exp.Expr, tables: dict[str, Any], parameters: Mapping[str, Any] | None) -> Commit:
    fill(statement, parameters or {})
    settings = tables[_TARGET]._settings
    memory_limit, threads = settings.memory_limit_bytes or None, settings.threads or None
    session = Session(tables, memory_limit=memory_limit, threads=threads, standard=True)
    commit = session.execute(statement).commit
    assert commit is not None
    return commit


def _goes_beyond_filters(predicate: str) -> bool:
    """Whether it has a function, arithmetic or the like. If not, what the library says against it stands."""
    try:
        nodes = list(expression(predicate).walk())
    except BadInputError:
        return False
    in_constants = {id(part) for node in nodes if _is_typed_constant(node) for part in node.walk()}
    return not all(isinstance(node, _IN_FILTERS) or id(node) in in_constants for node in nodes)


def _is_typed_constant(node: exp.Expr) -> bool:
    return isinstance(node, exp.Cast | exp.Interval) and not node.find(exp.Column, exp.Placeholder)


def _is_filter(table: HudiTable, predicate: Filter) -> bool:
    try:
        table.read_snapshot(filter=predicate)
    except BadInputError:
        if not isinstance(predicate, str) or not _goes_beyond_filters(predicate):
            raise
        return False
    return True


def delete(table: HudiTable, predicate: str) -> Commit | None:
    """None if the predicate is a filter, and so the library's to apply or refuse."""
    if _is_filter(table, predicate):
        return None
    statement = exp.Delete(this=_table(_TARGET, _TARGET), where=exp.Where(this=expression(predicate)))
    return _run(statement, {_TARGET: table}, None)


def update(
    table: HudiTable,
    updates: Updates,
    new_values: Mapping[str, Any],
    predicate: Filter | None,
    parameters: Mapping[str, Any] | None,
) -> Commit:
    constants = [exp.EQ(this=column, expression=literal(value)) for column, value in _pairs("new_values", new_values)]
    statement = exp.Update(this=_table(_TARGET, _TARGET), expressions=_setting(updates) + constants)
    if predicate is not None:
        condition = (filter_text(predicate) or b"").decode()
        if not condition.strip():
            raise BadInputError("the predicate is empty; to update every row, leave it out")
        # The library applies whatever it can, so that those are just the rows that `filter=` and `delete` take.
        if _is_filter(table, predicate):
            statement.meta["filter"] = condition
        else:
            statement.set("where", exp.Where(this=expression(condition)))
    return _run(statement, {_TARGET: table}, parameters)


def _action(clause: Clause) -> exp.Expr:
    if clause.action == "delete":
        return exp.var("DELETE")
    if clause.updates is None:
        star = exp.Star(except_=[_column(name) for name in clause.excepted or ()])
        return exp.Update(expressions=[star]) if clause.action == "update" else exp.Insert(this=star)
    pairs = _setting(clause.updates)
    if clause.action == "update":
        return exp.Update(expressions=pairs)
    names, values = ([pair.args[side] for pair in pairs] for side in ("this", "expression"))
    return exp.Insert(this=exp.Tuple(expressions=names), expression=exp.Tuple(expressions=values))


def merge(merger: TableMerger, parameters: Mapping[str, Any] | None) -> Commit:
    whens = [
        exp.When(
            matched=clause.when == "matched",
            source=clause.when == "not matched by source",
            condition=None if clause.predicate is None else expression(clause.predicate),
            then=_action(clause),
        )
        for clause in merger._clauses
    ]
    statement = exp.Merge(
        this=_table(_TARGET, merger._target_alias),
        using=_table(_SOURCE, merger._source_alias),
        on=expression(merger._predicate),
        whens=exp.Whens(expressions=whens),
    )
    statement.meta["merge_schema"] = merger._merge_schema
    return _run(statement, {_TARGET: merger._table, _SOURCE: merger._source}, parameters)
