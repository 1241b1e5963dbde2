"""Translates a query with resolved names into operators, clause by clause in the order in which SQL applies them."""

from dataclasses import dataclass, replace

from .columns import Column, Expression, NotIncremental, listed
from .grouping import ORDER_FREE, Grouping
from .joins import AntiJoin, Condition, SemiJoin
from .leaves import Constant
from .linear import Filter, Item, UnionAll
from .names import WIDTH, groups_of, position_of
from .operator import Operator
from .probe import Equality
from .relations import Builder
from .subqueries import Subqueries
from .tables import Tables
from .tree import Context, Node, conjuncts, expressions_in, identity, integer_of, reads_source, reference, rewritten
from .window import TIE_BREAKERS, Call, Window
from .window_calls import window_call


@dataclass(frozen=True)
class _Clauses:
    """What a SELECT evaluates after WHERE. `sorting` has the expressions of its ORDER BY and DISTINCT ON."""

    having: Node | None
    qualify: Node | None
    items: list[Node]
    sorting: list[Node]

    def all(self) -> list[Node]:
        return [self.having, self.qualify, self.items, self.sorting]


def _modifier(query: Node, kind: str) -> Node | None:
    return next((each for each in query["modifiers"] if each["type"] == f"{kind}_MODIFIER"), None)


def _width(query: Node) -> int:
    if query["type"] != "SELECT_NODE":
        return _width(query["children"][0])
    if query["from_table"]["type"] == "EXPRESSION_LIST":
        return len(query["from_table"]["values"][0])
    return sum(item.get(WIDTH, 1) for item in query["select_list"])


class Translator:
    def __init__(self, context: Context) -> None:
        self.context, self.build = context, Builder(context)
        self.tables, self.subqueries = Tables(self), Subqueries(self)
        self._has_sorted = False  # Whether a subquery so far had an ORDER BY, which operators do not keep.

    def has_one_row(self, query: Node) -> bool:
        if query["type"] != "SELECT_NODE" or any(
            query[key] for key in ("group_expressions", "having", "qualify", "modifiers")
        ):
            return False
        return self.context.has_aggregate(query["select_list"]) and not self.context.unnests(query["select_list"])

    def relation(self, query: Node) -> tuple[Operator, list[Column]]:
        columns = [self.context.new_column("") for _ in range(_width(query))]
        return self.query(query, columns), columns

    def query(self, query: Node, outputs: list[Column]) -> Operator:
        """Also gives the outputs their types."""
        if not reads_source(query):
            self._take_types(query, outputs)
            return Constant(f"FROM ({self.context.duck.spelling(query)}) AS constant({listed(outputs)})", outputs)

        distinct, limit, order = (_modifier(query, kind) for kind in ("DISTINCT", "LIMIT", "ORDER"))
        targets = distinct["distinct_on_targets"] if distinct else []
        orders = self._orders(order, len(outputs)) if order and (targets or limit) else []
        sorting = [*targets, *(each["expression"] for each in orders)]

        unlisted = [each for each in sorting if position_of(each) is None]
        extra = [self.context.new_column("") for _ in unlisted]
        if query["type"] == "SELECT_NODE":
            rows = self._select(query, outputs, unlisted, extra)
        else:
            rows = self._set_operation(query, outputs)

        waiting = iter(extra)
        keys = [
            reference(next(waiting) if (place := position_of(each)) is None else outputs[place]) for each in sorting
        ]
        orders = [each | {"expression": key} for each, key in zip(orders, keys[len(targets) :], strict=True)]
        if targets:
            rows = self._numbered(rows, keys[: len(targets)], orders, "= 1")
        elif distinct:
            rows = self.build.grouped(rows, outputs)
        if limit:
            rows = self._limited(rows, orders, limit)
        self._has_sorted |= order is not None
        return rows

    def _take_types(self, query: Node, outputs: list[Column]) -> None:
        for column, type_name in zip(
            outputs, self.context.duck.bind(self.context.duck.spelling(query))[1], strict=True
        ):
            column.type = str(type_name)

    # ORDER BY, DISTINCT ON and LIMIT.

    def _orders(self, modifier: Node, width: int) -> list[Node]:
        first = modifier["orders"][0]
        if first["expression"]["class"] != "STAR":
            return list(modifier["orders"])
        return [first | {"expression": self.context.parsed(str(place + 1))} for place in range(width)]

    def _numbered(self, rows: Operator, partition: list[Node], orders: list[Node], test: str) -> Operator:
        call = self.context.parsed("row_number() OVER ()") | {"partitions": partition, "orders": orders}
        rows, number = self._windows(rows, call)
        column = self.context.expression(number)
        return Filter(rows, [replace(column, sql=f"{column.sql} {test}")])

    def _limited(self, rows: Operator, orders: list[Node], limit: Node) -> Operator:
        if not rows.is_stored():
            raise NotIncremental("it has a LIMIT over rows that are not grouped")
        count, offset = (
            limit["limit"] and integer_of(limit["limit"]),
            integer_of(limit["offset"]) if limit["offset"] else 0,
        )
        if count is None or offset is None or limit["limit_type"] != "ROW_COUNT":
            raise NotIncremental("its LIMIT is no plain number")
        return self._numbered(rows, [], orders, f"BETWEEN {offset + 1} AND {offset + count}")

    # Set operations.

    def _branch(self, query: Node, outputs: list[Column]) -> Operator:
        rows, own = self.relation(query)
        items = [
            Item(
                Expression.of(str(given) if given.type == column.type else f"CAST({given} AS {column.type})", given),
                [column],
            )
            for given, column in zip(own, outputs, strict=True)
        ]
        return self.build.projected(rows, items, passes_on=False)

    def _set_operation(self, query: Node, outputs: list[Column]) -> Operator:
        kind, (first, *others) = query["setop_type"], query["children"]
        if kind == "UNION_BY_NAME" or (kind != "UNION" and query["setop_all"]):
            raise NotIncremental("it has UNION BY NAME, INTERSECT ALL or EXCEPT ALL")
        self._take_types(query, outputs)

        rows = self._branch(first, outputs)
        if kind == "UNION":
            rows = UnionAll([rows, *(self._branch(each, outputs) for each in others)], outputs)
            return rows if query["setop_all"] else self.build.grouped(rows, outputs)
        for other in others:
            twins = [self.context.new_column(column.label, column.type) for column in outputs]
            condition = Condition([Equality(*pair, matches_null=True) for pair in zip(outputs, twins, strict=True)], [])
            rows = (SemiJoin if kind == "INTERSECT" else AntiJoin)(rows, self._branch(other, twins), condition)
        return self.build.grouped(rows, outputs)

    # SELECT.

    def _select(self, query: Node, outputs: list[Column], sorting: list[Node], extra: list[Column]) -> Operator:
        """Gives the outputs, and an `extra` column for each expression of `sorting`."""
        rows = self.tables.translate(query["from_table"], conjuncts(query["where_clause"]))
        clauses = _Clauses(query["having"], query["qualify"], query["select_list"], sorting)
        if (
            query["group_expressions"]
            or query["having"]
            or self.context.has_aggregate([clauses.all(), query["modifiers"]])
        ):
            rows, clauses = self._aggregate(rows, query, clauses)
        for condition in conjuncts(clauses.having):
            rows = self.subqueries.filtered(rows, condition)

        rows, rest = self.subqueries.attached(rows, [clauses.qualify, clauses.items + clauses.sorting])
        rows, (qualify, values) = self._windows(rows, rest)
        rows = self.build.filtered(rows, conjuncts(qualify))

        widths = [item.get(WIDTH, 1) for item in query["select_list"]] + [1] * len(sorting)
        columns, items = iter(outputs + extra), []
        for node, width in zip(values, widths, strict=True):
            items.append(
                Item(self.context.expression(node), [next(columns) for _ in range(width)], self.context.unnests(node))
            )
            items[-1].columns[0].label = items[-1].columns[0].label or items[-1].expression.sql
        return self.build.projected(rows, items)

    def _aggregate(self, rows: Operator, query: Node, clauses: _Clauses) -> tuple[Operator, _Clauses]:
        """The groups, and the clauses in terms of their columns."""
        context, groups = self.context, groups_of(query)
        if len(query["group_sets"]) > 1:
            raise NotIncremental("it has grouping sets")
        if context.unnests(groups):
            raise NotIncremental("it groups by unnest")
        calls = {identity(node): node for node in expressions_in(clauses.all()) if context.is_aggregate(node)}
        by_order = (call for call in calls.values() if not call["order_bys"]["orders"])
        if self._has_sorted and any(
            call["function_name"].lower() not in ORDER_FREE | {"sum", "avg"} for call in by_order
        ):
            raise NotIncremental("it sorts before it aggregates")

        rows, (evaluated, aggregated) = self.subqueries.attached(rows, [groups, list(calls.values())])
        rows, keys = self.build.with_columns(rows, map(context.expression, evaluated))
        grouping = Grouping(context)
        results = [
            Item(grouping.result(call), [context.new_column(context.expression(call).sql)]) for call in aggregated
        ]
        rows = self.build.projected(self.build.grouped(rows, keys, grouping), results)

        columns = dict(
            zip([*map(identity, groups), *calls], [*keys, *(item.columns[0] for item in results)], strict=True)
        )

        def replaced(node: Node) -> Node | None:
            if node["type"] == "GROUPING_FUNCTION":
                raise NotIncremental("it has grouping sets")
            column = columns.get(identity(node))
            return column and reference(column)

        return rows, _Clauses(*rewritten(clauses.all(), replaced))

    def _windows(self, rows: Operator, tree: Node) -> tuple[Operator, Node]:
        """The rows with a column for each window function in the tree, and the tree with those in their place."""
        context = self.context
        nodes = {identity(node): node for node in expressions_in(tree) if node["class"] == "WINDOW"}
        columns = {key: context.new_column(context.expression(node).sql) for key, node in nodes.items()}

        # By partition, and then by order. Rounded values come last, since no other function may break ties by them.
        windows: dict[tuple[Column, ...], dict[str, list[Call]]] = {}
        partitions: dict[str, list[Column]] = {}
        for key, node in nodes.items():
            if (by := identity(node["partitions"])) not in partitions:
                rows, partitions[by] = self.build.with_columns(rows, map(context.expression, node["partitions"]))
            call = window_call(context, node, columns[key])
            if self._has_sorted and TIE_BREAKERS in call.expression.sql and not node["orders"]:
                raise NotIncremental("it numbers rows in the order of a subquery")
            layers = windows.setdefault(tuple(sorted(set(partitions[by]))), {})
            layers.setdefault("" if call.is_rounded else identity(node["orders"]), []).append(call)

        for partition, layers in sorted(windows.items(), key=lambda each: "" in each[1]):
            if not partition and not rows.is_stored():
                raise NotIncremental("it has a window function without PARTITION BY, over rows that are not grouped")
            rows = Window(
                rows, list(partition), [layers[order] for order in sorted(layers, key=lambda order: not order)]
            )

        return rows, rewritten(
            tree, lambda node: reference(columns[identity(node)]) if node["class"] == "WINDOW" else None
        )
