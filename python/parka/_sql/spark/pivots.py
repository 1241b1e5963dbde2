"""Translates PIVOT, which turns a column's values into columns, and UNPIVOT, which turns columns into rows."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

from sqlglot import exp

from ..._errors import BadInputError
from ..syntax import allow_only, refuse, sql_text
from . import calls, types
from .casts import cast
from .coercion import unified
from .expressions import Expressions
from .registry import Call, Role
from .result_names import printed
from .rows import Relation
from .scope import Column
from .types import Kind
from .values import Value, member, packed, slots, sql, string

if TYPE_CHECKING:
    from .translator import Translator

# What sqlglot records of the dialect, which says nothing of the statement.
_DIALECT_PARTS = ("columns", "pivot_column_naming", "identify_pivot_strings", "prefixed_pivot_columns")
_PICKS_A_ROW = ("first", "first_value", "last", "last_value", "any_value")
_NULL_OF_NO_ROWS = ("min", "max", "min_by", "max_by", "sum", "avg", "mean", *_PICKS_A_ROW)


def _listed(node: exp.Expr) -> list[exp.Expr]:
    return node.expressions if isinstance(node, exp.Tuple) else [node.unnest()]


def _without_alias(node: exp.Expr) -> exp.Expr:
    return node.this if isinstance(node, exp.Alias) else node


def _columns_outside(inner: Expressions, source: Relation, nodes: Iterable[exp.Expr]) -> list[Column]:
    """The source's columns that none of the nodes reads."""
    found = (inner.scope.find([part.name for part in c.parts]) for node in nodes for c in node.find_all(exp.Column))
    read = {each[0].sql for each in found if each}
    return [column for column in source.columns if not column.needs_table and column.value.sql not in read]


def _aggregates(inner: Expressions, nodes: list[exp.Expr]) -> list[Value]:
    """A combination with no rows is null in Spark, provided that every aggregate is a number or a boolean.

    With another type among them, Spark aggregates nulls in place of the other rows. That differs from null for `count`
    and its kin, which are then refused, and it makes `first` and `last` pass over nulls.
    """
    values = [inner.value(node) for node in nodes]
    used = [[call for call in node.find_all(exp.Anonymous) if calls.has_role(call, Role.AGGREGATE)] for node in nodes]
    if not all(used):
        raise BadInputError(f"PIVOT needs aggregates, and {sql_text(nodes[used.index([])])} is none")
    if all(value.kind in (*types.NUMBERS, Kind.BOOLEAN) for value in values):
        return values

    for node in nodes:
        if not isinstance(node, exp.Anonymous) or node.name.lower() not in _NULL_OF_NO_ROWS:
            raise refuse(f"{sql_text(node)} in a PIVOT whose results are not all numbers")
    picking = (exp.IgnoreNulls(this=node.copy()) if node.name.lower() in _PICKS_A_ROW else node for node in nodes)
    return [inner.value(node) for node in picking]


def _value_name(translator: Translator, node: exp.Expr, value: Value) -> str:
    name = node.alias if isinstance(node, exp.Alias) else translator.evaluate(cast(value, types.STRING))
    return "null" if name is None else str(name)


def _pivot(translator: Translator, inner: Expressions, source: Relation, node: exp.Expr) -> Relation:
    [choices] = node.args["fields"]
    groups = _columns_outside(inner, source, [choices.this, *node.expressions])
    key, aggregates = inner.value(choices.this), _aggregates(inner, [*map(_without_alias, node.expressions)])

    # First a row for each group and key, and then a row for each group.
    keys = [*groups, Column("$key", key)]
    results = [Column(f"${number}", value) for number, value in enumerate(aggregates)]
    positions = ", ".join(str(number + 1) for number in range(len(keys)))
    by_key = translator.projection(keys + results, f"FROM {source.sql} GROUP BY {positions}")
    partial = by_key.as_relation(translator.new_alias())
    columns, key = partial.columns[: len(groups)], partial.columns[len(groups)].value

    suffixes = [f"_{each.alias or printed(each)}" for each in node.expressions]
    for choice in choices.expressions:
        value = translator.expressions().value(_without_alias(choice))
        pick = Call("PIVOT", translator, condition=inner.operator("<=>", key, cast(value, key.type)))
        for suffix, result in zip(suffixes, partial.columns[len(keys) :], strict=True):
            name = _value_name(translator, choice, value) + suffix * (len(suffixes) > 1)
            columns.append(Column(name, pick.aggregate("any_value", result.value.type, result.value)))
    grouping = f"GROUP BY {', '.join(column.value.sql for column in columns[: len(groups)])}" if groups else ""
    return translator.projection(columns, f"FROM {partial.sql} {grouping}").as_relation(translator.new_alias())


def _unpivot(translator: Translator, inner: Expressions, source: Relation, node: exp.Expr) -> Relation:
    [choices], value_names = node.args["fields"], [name.name for name in _listed(node.expressions[0])]
    sets = [_listed(_without_alias(choice)) for choice in choices.expressions]
    if any(len(columns) != len(value_names) for columns in sets):
        raise BadInputError(f"each choice of UNPIVOT needs {len(value_names)} columns")
    labels = [
        string(choice.alias or "_".join(column.name for column in columns))
        for choice, columns in zip(choices.expressions, sets, strict=True)
    ]
    values = [unified([*map(inner.value, each)], "UNPIVOT", with_strings=False) for each in zip(*sets, strict=True)]

    rows = [packed((str(n), cell) for n, cell in enumerate(row)) for row in zip(labels, *values, strict=True)]
    row = Value(f"unnest({sql(f'[{slots(len(rows))}]', types.array(rows[0].type), *rows).sql})", rows[0].type)
    made = [Column(name, member(row, position)) for position, name in enumerate([choices.this.name, *value_names])]
    kept = _columns_outside(inner, source, choices.expressions)
    result = translator.projection(kept + made, f"FROM {source.sql}").as_relation(translator.new_alias())
    if node.args.get("include_nulls"):
        return result
    has_value = " OR ".join(f"{column.value.sql} IS NOT NULL" for column in result.columns[-len(value_names) :])
    filtered = translator.projection(result.columns, f"FROM {result.sql} WHERE {has_value}")
    return filtered.as_relation(translator.new_alias())


def pivoted(translator: Translator, inner: Expressions, source: Relation, node: exp.Expr) -> Relation:
    """`inner` sees the source's columns."""
    word = "UNPIVOT" if node.args.get("unpivot") else "PIVOT"
    allow_only(node, word, "expressions", "fields", "unpivot", "include_nulls", "alias", *_DIALECT_PARTS)
    if len(node.args["fields"]) != 1 or not node.args["fields"][0].expressions:
        raise BadInputError(f"{word} needs one FOR ... IN with a list")
    return (_unpivot if word == "UNPIVOT" else _pivot)(translator, inner, source, node)
