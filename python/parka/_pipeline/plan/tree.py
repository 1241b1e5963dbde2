"""DuckDB's parse trees, and what the stages of planning share."""

import json
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from typing import Any

from ..duck import Duck
from ..source import Span
from ..transform import Spans
from ..volatile import objects_in
from .columns import Column, Expression, listed, uses_of

Node = Any


def reference(*path: Column | str) -> Node:
    return {"class": "COLUMN_REF", "type": "COLUMN_REF", "alias": "", "column_names": list(map(str, path))}


def integer_of(node: Node) -> int | None:
    is_integer = node["class"] == "CONSTANT" and node["literal"]["kind"] == "INTEGER"
    return int(node["literal"]["text"]) if is_integer else None


def arguments(call: Node) -> list[Node]:
    return [argument["expression"] for argument in call["arguments"]]


def expressions_in(tree: Node) -> Iterator[Node]:
    """Each before those within it, and without those in the queries of subqueries."""
    if isinstance(tree, list):
        for child in tree:
            yield from expressions_in(child)
    elif isinstance(tree, dict):
        if "class" in tree:
            yield tree
        yield from expressions_in([child for key, child in tree.items() if key != "subquery"])


def rewritten(tree: Node, replace: Callable[[Node], Node | None]) -> Node:
    """A copy, in which each outermost expression for which `replace` gives another is that."""
    if isinstance(tree, list):
        return [rewritten(child, replace) for child in tree]
    if not isinstance(tree, dict):
        return tree
    if "class" in tree and (other := replace(tree)) is not None:
        return other | {"alias": tree["alias"]}
    return {key: child if key == "subquery" else rewritten(child, replace) for key, child in tree.items()}


def without(tree: Node, *keys: str) -> Node:
    if isinstance(tree, list):
        return [without(child, *keys) for child in tree]
    if isinstance(tree, dict):
        return {key: without(child, *keys) for key, child in tree.items() if not key.startswith(keys)}
    return tree


def identity(tree: Node) -> str:
    """Equal for two expressions that are the same."""
    return json.dumps(without(tree, "query_location", "alias"), sort_keys=True)


def conjuncts(condition: Node | None) -> list[Node]:
    """Conditions that all hold just where it does. What every branch of an OR demands is among them."""
    if condition is None:
        return []
    if condition["type"] == "CONJUNCTION_AND":
        return [part for child in condition["children"] for part in conjuncts(child)]
    if condition["type"] != "CONJUNCTION_OR":
        return [condition]
    first, *others = ({identity(part): part for part in conjuncts(child)} for child in condition["children"])
    return [*(part for key, part in first.items() if all(key in other for other in others)), condition]


def reads_source(tree: Node) -> bool:
    return any(node.get("type") == "BASE_TABLE" for node in objects_in(tree))


def is_subquery(node: Node) -> bool:
    """One that reads no source is an expression like any other."""
    return node["class"] == "SUBQUERY" and reads_source(node["subquery"])


class Context:
    """Makes the columns of one plan, and asks DuckDB what it cannot see in a tree."""

    def __init__(self, duck: Duck, spans: Spans) -> None:
        self.duck, self.spans = duck, spans
        self._columns: dict[str, Column] = {}

    def new_column(self, label: str, type_name: str = "") -> Column:
        column = Column(len(self._columns), label, type_name)
        self._columns[str(column)] = column
        return column

    def columns(self) -> list[Column]:
        return list(self._columns.values())

    def source_of(self, table: Node) -> Span:
        return {name.lower(): span for name, span in self.spans.items()}[table["table_name"].lower()]

    def named(self, names: Iterable[str]) -> list[Column]:
        return [self._columns[name] for name in names if name in self._columns]

    def uses(self, tree: Node) -> frozenset[Column]:
        """The columns that a tree with resolved names refers to, and does not itself define."""
        nodes = list(objects_in(tree))
        used = [node["column_names"][0] for node in nodes if node.get("class") == "COLUMN_REF"]
        used += [node["relation_name"] for node in nodes if node.get("class") == "STAR"]
        defined = (name for node in nodes for name in node.get("column_name_alias", ()))
        return frozenset(self.named(used)).difference(self.named(defined))

    def parsed(self, expression: str) -> Node:
        return self.duck.syntax(f"SELECT {expression}")["statements"][0]["node"]["select_list"][0]

    @cached_property
    def _bare_select(self) -> Node:
        return self.duck.syntax("SELECT 1")["statements"][0]["node"]

    def select(self, items: list[Node], table: Node | None = None) -> str:
        return self.duck.spelling(self._bare_select | {"select_list": items} | ({"from_table": table} if table else {}))

    def expression(self, node: Node) -> Expression:
        if node["class"] == "COLUMN_REF" and (columns := self.named([".".join(node["column_names"])])):
            return Expression.of(str(columns[0]), columns[0])
        return Expression(self.select([node | {"alias": ""}]).removeprefix("SELECT "), self.uses(node))

    def types(self, expressions: list[Expression], joined: str = "") -> list[str]:
        """DuckDB's, for each column that they give. `joined` is more for the query's FROM."""
        if (columns := [each.column for each in expressions]) and all(columns):
            return [column.type for column in columns if column]
        given = listed(f"CAST(NULL AS {column.type}) AS {column}" for column in sorted(uses_of(expressions)))
        query = f"SELECT {listed(each.sql for each in expressions)} FROM (SELECT {given}) AS given{joined}"
        return list(map(str, self.duck.bind(query)[1]))

    def is_aggregate(self, node: Node) -> bool:
        return node["class"] == "FUNCTION" and self.duck.kind_of(node["function_name"]) == "aggregate"

    def has_aggregate(self, tree: Node) -> bool:
        return any(map(self.is_aggregate, expressions_in(tree)))

    def unnests(self, tree: Node) -> bool:
        calls = (node for node in expressions_in(tree) if node["class"] == "FUNCTION")
        return any(self.duck.kind_of(call["function_name"]) == "unnest" for call in calls)
