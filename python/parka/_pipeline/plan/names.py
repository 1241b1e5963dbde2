"""Resolves the names in a query, so that each column has a name of its own and nothing else depends on scope.

WITH queries become subqueries, stars become columns, USING becomes ON, and an alias becomes its expression. Each table
in FROM then defines its columns in its list of aliases. None of this has to be trusted: the query is kept incrementally
only if DuckDB makes the same plan of the result as of the original.
"""

import copy
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import count

from ..volatile import objects_in
from .columns import Column, NotIncremental
from .tree import Context, Node, identity, integer_of, reference, rewritten, without

WIDTH = "parka_width"
"""In an item of a select list that does not give exactly one column: how many it does."""
SHARED = "parka_shared"
"""In a subquery that was a WITH query: a number that its other uses have too."""


@dataclass(frozen=True)
class _Visible:
    """A column of FROM. One that USING has merged has no table, and its sides are hidden from bare names."""

    table: str
    name: str
    columns: tuple[Column, ...]
    is_hidden: bool = False


@dataclass(frozen=True)
class _Scope:
    visible: list[_Visible]
    outer: "_Scope | None"

    def find(self, path: list[str]) -> tuple[_Visible, list[str]] | None:
        """The column that a dotted name starts with, and the members of structs that follow."""
        first, *rest = (part.lower() for part in path)
        for each in self.visible:
            if rest and (each.table.lower(), each.name.lower()) == (first, rest[0]):
                return each, path[2:]
        return next(
            ((each, path[1:]) for each in self.visible if not each.is_hidden and each.name.lower() == first), None
        )

    def find_outward(self, path: list[str]) -> tuple[_Visible, list[str]] | None:
        return self.find(path) or (self.outer.find_outward(path) if self.outer else None)


def _inlined(tree: Node, named: Mapping[str, Node], numbers: Iterator[int]) -> Node:
    if isinstance(tree, list):
        return [_inlined(child, named, numbers) for child in tree]
    if not isinstance(tree, dict):
        return tree
    if tree.get("type") == "RECURSIVE_CTE_NODE":
        raise NotIncremental("it is recursive")

    if tree.get("type") == "BASE_TABLE" and (query := named.get(".".join(tree["qualified_name"]["path"]).lower())):
        renamed = tree["column_name_alias"]
        own = {
            "alias": tree["alias"] or tree["table_name"],
            "column_name_alias": renamed + query["aliases"][len(renamed) :],
        }
        return own | {"type": "SUBQUERY", "subquery": {"node": copy.deepcopy(query["node"])}, SHARED: query["number"]}

    for entry in tree.get("cte_map", {}).get("map", ()):
        node = _inlined(entry["value"]["query_node"], named, numbers)
        named = {
            **named,
            entry["key"].lower(): {"node": node, "aliases": entry["value"]["aliases"], "number": next(numbers)},
        }
    return {key: {"map": []} if key == "cte_map" else _inlined(child, named, numbers) for key, child in tree.items()}


def position_of(node: Node) -> int | None:
    """The item of the select list that a number in GROUP BY or ORDER BY stands for, from 0."""
    number = integer_of(node)
    return None if number is None else number - 1


def groups_of(select: Node) -> list[Node]:
    """The expressions of GROUP BY, with the items that it names by position."""
    items, groups = select["select_list"], select["group_expressions"]
    if any(WIDTH in item for item in items) and any(position_of(group) is not None for group in groups):
        raise NotIncremental("it groups by position in a select list that spreads a struct")
    return [group if (place := position_of(group)) is None else items[place] for group in groups]


def _bare_name(node: Node) -> str | None:
    return node["column_names"][0].lower() if node["class"] == "COLUMN_REF" and len(node["column_names"]) == 1 else None


class _Resolver:
    """Changes a tree in place."""

    def __init__(self, context: Context) -> None:
        self._context, self._tables = context, count()

    # Expressions.

    def _value(self, found: _Visible, members: list[str]) -> Node:
        if len(found.columns) > 1:
            return self._context.parsed(f"coalesce({', '.join(map(str, found.columns))})")
        return reference(found.columns[0], *members)

    def _expression(self, tree: Node, scope: _Scope, aliases: Mapping[str, Node] | None = None) -> Node:
        """A name is that of a column, or else an alias, or else a column further out, or else a lambda's parameter."""

        def resolved(node: Node) -> Node | None:
            if node["class"] == "STAR":
                raise NotIncremental("it has COLUMNS, or a star within an expression")
            if node["class"] == "COLLATE":
                raise NotIncremental("it has a collation")

            if node["class"] == "SUBQUERY":
                query = copy.deepcopy(node["subquery"])
                self.query(query["node"], scope)
                return node | {"subquery": query, "child": rewritten(node["child"], resolved)}
            if node["class"] == "FUNCTION":
                return self._unchained(node, scope, resolved)
            if node["class"] != "COLUMN_REF":
                return None

            path = node["column_names"]
            if not scope.find(path) and aliases and _bare_name(node) in aliases:
                return aliases[path[0].lower()]
            found = scope.find_outward(path)
            return found and self._value(*found)

        return rewritten(tree, resolved)

    def _unchained(self, call: Node, scope: _Scope, resolved: Callable[[Node], Node | None]) -> Node | None:
        """`name.lower()` is `lower(name)`."""
        *path, name = call["qualified_name"]["path"]
        if not path or not scope.find_outward(path):
            return None
        first = {"name": "", "expression": reference(*path)}
        plain = {
            "qualified_name": {"path": [name]},
            "schema": "",
            "catalog": "",
            "arguments": [first, *call["arguments"]],
        }
        return rewritten(call | plain, resolved)

    def _names_of(self, item: Node, table: Node) -> list[str]:
        return self._context.duck.bind(self._context.select([item], table))[0]

    # FROM.

    def _defined(self, table: Node, own_name: str, names: list[str]) -> list[_Visible]:
        name, renamed = table["alias"] or own_name, table["column_name_alias"]
        names = renamed + names[len(renamed) :]
        columns = [self._context.new_column(f"{name}.{each}" if name else each) for each in names]
        table |= {"alias": f"_t{next(self._tables)}", "column_name_alias": list(map(str, columns))}
        return [_Visible(name, each, (column,)) for each, column in zip(names, columns, strict=True)]

    def _table(self, table: Node, scope: _Scope | None, join: Node | None = None) -> list[_Visible]:
        """`join` is the one whose right side it is."""
        match table["type"]:
            case "BASE_TABLE" if not table.get("at_clause"):
                return self._defined(table, table["table_name"], self._context.source_of(table).schema.names)
            case "SUBQUERY":
                return self._defined(table, "", self.query(table["subquery"]["node"], scope))
            case "TABLE_FUNCTION":
                table["function"] = self._expression(table["function"], _Scope([], scope))
                alone = table | {"alias": "alone"}
                whole = (
                    join
                    | {
                        "right": alone,
                        "ref_type": "CROSS",
                        "join_type": "INNER",
                        "condition": None,
                        "using_columns": [],
                    }
                    if join
                    else alone
                )
                names = self._names_of(self._context.parsed("alone.*"), whole)
                return self._defined(table, table["function"]["function_name"], names)
            case "JOIN":
                return self._join(table, scope)
            case "EMPTY":
                return []
        raise NotIncremental("it has a PIVOT, or another kind of table that parka does not follow")

    def _join(self, join: Node, scope: _Scope | None) -> list[_Visible]:
        if join["ref_type"] not in ("REGULAR", "CROSS", "NATURAL"):
            raise NotIncremental("it has an ASOF or POSITIONAL join")
        left = self._table(join["left"], scope)
        right = self._table(join["right"], _Scope(left, scope), join)
        join["condition"] = self._expression(join["condition"], _Scope(left + right, scope))

        shared = join["using_columns"]
        if join["ref_type"] == "NATURAL":
            shared = [each.name for each in left if not each.is_hidden and _Scope(right, None).find([each.name])]
        visible = self._merged(join, left, right, shared) if shared else left + right
        return left if join["join_type"] in ("SEMI", "ANTI") else visible

    def _merged(self, join: Node, left: list[_Visible], right: list[_Visible], names: list[str]) -> list[_Visible]:
        visible, tests = left + right, []
        for name in names:
            first, second = (
                {each.name.lower(): each for each in side if not each.is_hidden}[name.lower()] for side in (left, right)
            )
            tests.append(" = ".join(self._context.expression(self._value(each, [])).sql for each in (first, second)))
            shown = {"RIGHT": second.columns, "FULL": first.columns + second.columns}.get(
                join["join_type"], first.columns
            )

            visible.insert(visible.index(first), _Visible("", first.name, shown))
            visible = [replace(each, is_hidden=True) if each is first or each is second else each for each in visible]

        join |= {"ref_type": "REGULAR", "using_columns": [], "condition": self._context.parsed(" AND ".join(tests))}
        return visible

    # SELECT.

    def _star(self, star: Node, scope: _Scope, table: Node) -> Iterator[tuple[Node, list[str]]]:
        if star["columns"] or star["expr"]:
            raise NotIncremental("it has COLUMNS, or a star within an expression")
        owner = star["relation_name"].lower()
        chosen = [each for each in scope.visible if (each.table.lower() == owner if owner else not each.is_hidden)]
        if not chosen and (struct := scope.find([owner])):
            item = star | {"relation_name": str(struct[0].columns[0])}
            yield item, self._names_of(item, table)

        excluded = {("", name.lower()) for name in star["exclude_list"]}
        excluded |= {(each["table"].lower(), each["column"].lower()) for each in star["qualified_exclude_list"]}
        replaced = {each["key"].lower(): each["value"] for each in star["replace_list"]}
        renamed = {each["key"]["column"].lower(): each["value"] for each in star["rename_list"]}
        for each in chosen:
            name = each.name.lower()
            if not excluded & {("", name), (each.table.lower(), name)}:
                value = self._expression(replaced[name], scope) if name in replaced else self._value(each, [])
                yield value | {"alias": ""}, [renamed.get(name, each.name)]

    def _items(self, select: Node, scope: _Scope, aliases: dict[str, Node]) -> Iterator[tuple[Node, list[str]]]:
        for item in select["select_list"]:
            if item["class"] == "STAR":
                yield from self._star(item, scope, select["from_table"])
                continue

            value = self._expression(item, scope, aliases)
            if item["alias"]:
                aliases[item["alias"].lower()] = value
            if item["class"] == "FUNCTION" and item["function_name"].lower() == "unnest":
                yield value, self._names_of(value, select["from_table"])
            else:
                yield value, [item["alias"] or item.get("column_names", [""])[-1]]

    def _groups(self, select: Node, scope: _Scope, aliases: Mapping[str, Node]) -> None:
        items, context = select["select_list"], self._context
        if select["aggregate_handling"] == "FORCE_AGGREGATES":
            # By position, since the parser would drop an expression that is there twice, and ALL does not.
            groups = [
                context.parsed(str(place))
                for place, item in enumerate(items, 1)
                if context.uses(item) and not context.has_aggregate(item)
            ]
            select |= {
                "aggregate_handling": "STANDARD_HANDLING",
                "group_sets": [list(range(len(groups)))] * bool(groups),
            }
        else:
            groups = [
                self._expression(group, scope, aliases) if position_of(group) is None else group
                for group in select["group_expressions"]
            ]
        select["group_expressions"] = [group | {"alias": ""} for group in groups]

    def _having(self, select: Node, scope: _Scope, aliases: Mapping[str, Node]) -> Node:
        """Outside aggregates, an alias hides a column by which the query does not group."""
        grouped = set(map(identity, groups_of(select)))

        def resolved(node: Node) -> Node | None:
            if node["class"] not in ("COLUMN_REF", "SUBQUERY") and not self._context.is_aggregate(node):
                return None
            value = self._expression(node, scope, aliases)
            return value if identity(value) in grouped else aliases.get(_bare_name(node) or "", value)

        return rewritten(select["having"], resolved)

    def _modifiers(self, query: Node, names: list[str], scope: _Scope, aliases: Mapping[str, Node]) -> None:
        """A name of the output becomes its position."""
        places = {name.lower(): place for place, name in reversed(list(enumerate(names, 1)))}

        def resolved(node: Node) -> Node:
            if (name := _bare_name(node)) in places:
                return self._context.parsed(str(places[name]))
            return node if node["class"] == "STAR" else self._expression(node, scope, aliases)

        query["modifiers"] = rewritten(query["modifiers"], resolved)

    def query(self, query: Node, outer: _Scope | None) -> list[str]:
        """Gives the names of its columns."""
        if query["type"] == "SET_OPERATION_NODE":
            names, *_ = [self.query(branch, outer) for branch in query["children"]]
            self._modifiers(query, names, _Scope([], None), {})
            return names
        if query["from_table"]["type"] == "EXPRESSION_LIST":
            return self._context.duck.bind(self._context.duck.spelling(query))[0]

        scope = _Scope(self._table(query["from_table"], outer), outer)
        aliases: dict[str, Node] = {}
        items = list(self._items(query, scope, aliases))
        query["select_list"] = [item if len(names) == 1 else item | {WIDTH: len(names)} for item, names in items]
        self._groups(query, scope, aliases)
        query["having"] = self._having(query, scope, aliases)
        for clause in ("where_clause", "qualify"):
            query[clause] = self._expression(query[clause], scope, aliases)

        names = [name for _, names in items for name in names]
        self._modifiers(query, names, scope, aliases)
        return names


def _bare(plan: Node) -> Node:
    """Without the names that only label things."""
    labels = ("alias", "names", "parameter_names", "input_table_names", "bound_columns", "ctename")
    return without(plan, "query_location", "correlated_columns", *labels)


def resolve(context: Context, tree: Node, bound: Node) -> Node:
    """The query's tree with its names resolved. `bound` is DuckDB's plan of the SQL."""
    duck, query = context.duck, _inlined(tree, {}, count())
    if any(SHARED in node or node.get("type") == "EXPRESSION_LIST" for node in objects_in(query)):
        bound = duck.plan(duck.spelling(query))  # Spelled out, WITH and VALUES get more operators.

    _Resolver(context).query(query, None)
    if bound is None or _bare(duck.plan(duck.spelling(query))) != _bare(bound):
        raise NotIncremental("parka cannot follow how DuckDB resolves its names")
    return query
