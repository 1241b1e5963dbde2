"""Translates the subqueries of expressions into joins."""

from typing import TYPE_CHECKING

from .columns import Column, Expression, NotIncremental
from .grouping import Grouping
from .joins import AntiJoin, Condition, InnerJoin, LeftJoin, SemiJoin, SubqueryJoin
from .linear import Item
from .names import WIDTH
from .operator import Operator
from .tree import Node, conjuncts, expressions_in, is_subquery, reference, rewritten

if TYPE_CHECKING:
    from .translate import Translator

_EVERY_PAIR = Condition([], [])


def has_subquery(tree: Node) -> bool:
    return any(map(is_subquery, expressions_in(tree)))


def _negated(condition: Node) -> Node | None:
    return condition["children"][0] if condition["type"] == "OPERATOR_NOT" else None


def is_semi_join(condition: Node) -> bool:
    """Whether it is EXISTS, NOT EXISTS or IN. NOT IN is no anti join, since a null on either side makes it null."""
    node = _negated(condition) or condition
    if not is_subquery(node) or node["subquery_type"] == "SCALAR":
        return False
    is_in = node is condition and node["comparison_type"] == "COMPARE_EQUAL" and not has_subquery(node["child"])
    return bool(node["subquery_type"] == "EXISTS" or is_in)


class Subqueries:
    def __init__(self, translator: "Translator") -> None:
        self._translator, self._build, self._context = translator, translator.build, translator.context

    def _opened(self, node: Node) -> tuple[Operator, list[Node], list[Node]]:
        """A subquery as rows that do not depend on the outer query, the conditions that do, and what it selects."""
        query = node["subquery"]["node"]
        if not self._context.uses(query):
            rows, columns = self._translator.relation(query)
            return rows, [], list(map(reference, columns))

        if query["type"] != "SELECT_NODE" or query["group_expressions"] or query["having"] or query["qualify"]:
            raise NotIncremental("a correlated subquery of it has GROUP BY, QUALIFY or a set operation")
        harmless = ("ORDER_MODIFIER", "DISTINCT_MODIFIER") if node["subquery_type"] != "SCALAR" else ("ORDER_MODIFIER",)
        if any(each["type"] not in harmless or each.get("distinct_on_targets") for each in query["modifiers"]):
            raise NotIncremental("a correlated subquery of it has LIMIT or DISTINCT")

        items, conditions = query["select_list"], conjuncts(query["where_clause"])
        outer = self._context.uses(query)
        linking = [each for each in conditions if self._context.uses(each) & outer]
        is_row_wise = not any(each["class"] == "WINDOW" or WIDTH in each for each in expressions_in(items))
        if has_subquery([linking, items]) or self._context.unnests(items) or not is_row_wise:
            raise NotIncremental("a correlated subquery of it has a window, unnest or another such subquery")
        if self._context.has_aggregate(items) and node["subquery_type"] != "SCALAR":
            raise NotIncremental("a correlated subquery of it aggregates within EXISTS or IN")

        own = [each for each in conditions if not self._context.uses(each) & outer]
        return self._translator.tables.translate(query["from_table"], own), linking, items

    def _equalities(self, operand: Node, items: list[Node]) -> list[Node]:
        """Those of `operand IN (SELECT items)`."""
        operands = [operand] if len(items) == 1 else [each["expression"] for each in operand["arguments"]]
        equality = self._context.parsed("x = y")
        return [equality | {"left": first, "right": second} for first, second in zip(operands, items, strict=True)]

    def filtered(self, source: Operator, condition: Node) -> Operator:
        node = _negated(condition) or condition
        is_keyless = is_semi_join(condition) and not node["child"] and not self._context.uses(node)
        if not is_semi_join(condition) or is_keyless:
            source, condition = self.attached(source, condition)
            return self._build.filtered(source, [condition])

        rows, linking, items = self._opened(node)
        if node["subquery_type"] == "ANY":
            linking = [*linking, *self._equalities(node["child"], items)]
        return (SemiJoin if node is condition else AntiJoin)(*self._build.keyed(source, rows, linking))

    def attached(self, source: Operator, tree: Node) -> tuple[Operator, Node]:
        """The source with a column for each subquery in the tree, and the tree with those columns in their place."""

        def replaced(node: Node) -> Node | None:
            nonlocal source
            if not is_subquery(node):
                return None
            source, column = self._joined(source, node | {"child": rewritten(node["child"], replaced)})
            return reference(column)

        tree = rewritten(tree, replaced)
        return source, tree

    def _joined(self, source: Operator, node: Node) -> tuple[Operator, Column]:
        kind, query = node["subquery_type"], node["subquery"]["node"]
        if kind == "ANY" and node["comparison_type"] != "COMPARE_EQUAL":
            raise NotIncremental("it compares with ANY or ALL by something other than equality")
        rows, linking, items = self._opened(node)
        if kind != "EXISTS" and len(items) != 1:
            raise NotIncremental("it compares several columns with a subquery, other than by a plain IN")

        if self._context.uses(query):
            if self._context.has_aggregate(items):
                return self._aggregated(source, rows, linking, items[0])
            return self._row_by_row(source, rows, linking, node, items[0])
        if kind == "ANY":
            return self._membership(source, rows, node["child"], items[0])
        if kind == "EXISTS":
            return self._summary(source, rows, "count(*) > 0")

        selected = self._context.expression(items[0])
        if self._translator.has_one_row(query) and selected.column:
            return InnerJoin(source, rows, _EVERY_PAIR), selected.column
        only = f"CASE WHEN count(*) > 1 THEN error('a subquery gave several rows') ELSE min({selected.sql}) END"
        return self._summary(source, rows, only)

    def _results(self, grouping: Grouping, item: Node) -> tuple[list[Item], Node]:
        """What to project from the cells for each aggregate in the item, and the item in terms of that."""
        results: list[Item] = []

        def replaced(node: Node) -> Node | None:
            if not self._context.is_aggregate(node):
                return None
            results.append(Item(grouping.result(node), [self._context.new_column(self._context.expression(node).sql)]))
            return reference(results[-1].columns[0])

        return results, rewritten(item, replaced)

    def _computed(self, source: Operator, results: list[Item], item: Node) -> tuple[Operator, Column]:
        source, [column] = self._build.with_columns(
            self._build.projected(source, results), [self._context.expression(item)]
        )
        return source, column

    def _summary(self, source: Operator, rows: Operator, expression: str) -> tuple[Operator, Column]:
        """Joins one value about all the rows. It is computed before the join, which so changes only if it does."""
        grouping = Grouping(self._context)
        results, item = self._results(grouping, self._context.parsed(expression))
        summary, column = self._computed(self._build.grouped(rows, [], grouping), results, item)
        return InnerJoin(source, summary, _EVERY_PAIR), column

    def _aggregated(self, source: Operator, rows: Operator, linking: list[Node], item: Node) -> tuple[Operator, Column]:
        """`(SELECT f(x) FROM R WHERE R.k = k)` is a left join with `SELECT k, f(x) FROM R GROUP BY k`."""
        calls = [node for node in expressions_in(item) if self._context.is_aggregate(node)]
        source, rows, condition = self._build.keyed(source, rows, linking)
        if condition.others or not self._context.uses(calls) <= rows.offers:
            raise NotIncremental("a subquery of it aggregates, and is correlated by more than equalities")
        if not all(key.left.compares_plainly(key.right) for key in condition.keys):
            raise NotIncremental("a subquery of it aggregates, and is correlated by columns of different types")

        grouping = Grouping(self._context)
        results, item = self._results(grouping, item)
        groups = self._build.grouped(rows, [key.right for key in condition.keys], grouping)
        return self._computed(LeftJoin(source, groups, condition), results, item)

    def _row_by_row(
        self, source: Operator, rows: Operator, linking: list[Node], node: Node, item: Node
    ) -> tuple[Operator, Column]:
        prefix, selected = Expression.of(""), self._context.expression(item)
        column = self._context.new_column("subquery", "BOOLEAN")
        if node["subquery_type"] == "EXISTS":
            prefix, selected = Expression.of("EXISTS"), Expression.of("1")
        elif node["subquery_type"] == "ANY":
            operand = self._context.expression(node["child"])
            prefix = Expression(f"({operand.sql}) IN", operand.uses)
        else:
            [column.type] = self._context.types([selected])
        return SubqueryJoin(*self._build.keyed(source, rows, linking), prefix, selected, column), column

    def _membership(self, source: Operator, rows: Operator, operand: Node, item: Node) -> tuple[Operator, Column]:
        """`x IN R` is true if a row equals x. Otherwise it is null if R has a null, or has rows and x is null."""
        sought, value = self._context.expression(operand), self._context.expression(item)
        exists = {"subquery_type": "EXISTS"}
        source, found = self._row_by_row(source, rows, self._equalities(operand, [item]), exists, item)
        source, contents = self._summary(source, rows, f"CASE WHEN count(*) > 0 THEN count({value.sql}) < count(*) END")

        sql = (
            f"CASE WHEN {found} THEN true WHEN {contents} IS NULL THEN false "
            f"WHEN NOT {contents} AND ({sought.sql}) IS NOT NULL THEN false END"
        )
        source, [column] = self._build.with_columns(source, [Expression.of(sql, found, contents, *sought.uses)])
        return source, column
