"""Translates FROM and WHERE."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from ..._duckdb import quoted
from .columns import Column, Expression, NotIncremental, listed
from .join_order import inner_joins
from .joins import AntiJoin, Condition, LeftJoin, SemiJoin, full_join
from .leaves import Constant, Scan
from .linear import Item, Lateral
from .names import SHARED
from .operator import Operator
from .subqueries import has_subquery, is_semi_join
from .tree import Node, conjuncts

if TYPE_CHECKING:
    from .translate import Translator

_ONE_SIDED: dict[str, Callable[[Operator, Operator, Condition], Operator]] = {
    "LEFT": LeftJoin,
    "RIGHT": LeftJoin,
    "SEMI": SemiJoin,
    "ANTI": AntiJoin,
}


class Tables:
    def __init__(self, translator: "Translator") -> None:
        self._translator, self._build, self._context = translator, translator.build, translator.context
        self._shared: dict[int, tuple[Operator, list[Column]]] = {}

    def _scan(self, table: Node, columns: list[Column]) -> Operator:
        span = self._context.source_of(table)
        name = span.source.name
        if columns[0].type:
            raise NotIncremental("it refers to a subquery by its alias")
        for column, type_name in zip(columns, self._context.duck.bind(f"FROM {quoted(name)}")[1], strict=True):
            column.type = str(type_name)
        names = dict(zip(columns, span.schema.names, strict=True))
        return Scan(name, names, span.source.record_key(), span.source.estimate_rows(span.end))

    def _subquery(self, table: Node, columns: list[Column]) -> Operator:
        query = table["subquery"]["node"]
        if self._context.uses(query):
            raise NotIncremental("a subquery in its FROM is correlated")
        if SHARED not in table:
            return self._translator.query(query, columns)

        # All uses of a WITH query must see the same rows, down to the last digit of a sum.
        if table[SHARED] not in self._shared:
            self._shared[table[SHARED]] = self._translator.relation(query)
        rows, own = self._shared[table[SHARED]]
        for original, column in zip(own, columns, strict=True):
            original.label = column.label
        copies = [
            Item(Expression.of(str(original), original), [column])
            for original, column in zip(own, columns, strict=True)
        ]
        return self._build.projected(rows, copies, passes_on=False)

    def _function(self, table: Node, columns: list[Column]) -> Expression:
        """The call as it stands in FROM."""
        if has_subquery(table["function"]):
            raise NotIncremental("a table function of it has a subquery")
        call = self._context.select([self._context.parsed("1")], table).removeprefix("SELECT 1 FROM ")
        uses = self._context.uses(table)
        types = self._context.types([Expression(listed(columns), uses)], f", {call}")
        for column, type_name in zip(columns, types, strict=True):
            column.type = type_name
        return Expression(call, uses)

    def _outer_join(self, join: Node) -> Operator:
        left, right, conditions = (
            self.translate(join["left"], []),
            self.translate(join["right"], []),
            conjuncts(join["condition"]),
        )
        if has_subquery(conditions):
            raise NotIncremental("the condition of an outer, semi or anti join has a subquery")
        if join["join_type"] == "FULL":
            return full_join(*self._build.keyed(left, right, conditions))
        if join["join_type"] == "RIGHT":
            left, right = right, left

        of_right = [each for each in conditions if self._context.uses(each) <= right.offers]
        right = self._build.filtered(right, of_right)
        return _ONE_SIDED[join["join_type"]](
            *self._build.keyed(left, right, [c for c in conditions if c not in of_right])
        )

    def _gather(self, table: Node, conditions: list[Node]) -> list[Operator]:
        """The tables that inner joins bring together. Their conditions are added to the others."""
        if table["type"] == "EMPTY":
            return [Constant("SELECT 1", [])]
        if table["type"] != "JOIN":
            columns = self._context.named(table["column_name_alias"])
            if table["type"] != "TABLE_FUNCTION":
                return [(self._scan if table["type"] == "BASE_TABLE" else self._subquery)(table, columns)]
            if self._context.uses(table):
                raise NotIncremental("it has an outer join with a table function of another table's columns")
            return [Constant(f"FROM {self._function(table, columns).sql}", columns)]
        if table["join_type"] != "INNER":
            return [self._outer_join(table)]

        conditions += conjuncts(table["condition"])
        left, right = self._gather(table["left"], conditions), table["right"]
        if right["type"] != "TABLE_FUNCTION" or not (uses := self._context.uses(right)):
            return left + self._gather(right, conditions)

        owner = next((each for each in left if uses <= each.offers), None)
        if owner is None:
            raise NotIncremental("a table function of it takes the columns of several tables")
        columns = self._context.named(right["column_name_alias"])
        return [Lateral(each, self._function(right, columns), columns) if each is owner else each for each in left]

    def _restricted(self, table: Operator, conditions: list[Node]) -> Operator:
        """Applies the conditions that are about this table alone, and takes them out of the list."""
        own = [each for each in conditions if self._context.uses(each) <= table.offers]
        plain, semi_joins = [each for each in own if not has_subquery(each)], list(filter(is_semi_join, own))
        conditions[:] = [each for each in conditions if each not in plain + semi_joins]

        table = self._build.filtered(table, plain)
        for condition in semi_joins:
            table = self._translator.subqueries.filtered(table, condition)
        return table

    def translate(self, table: Node, conditions: list[Node]) -> Operator:
        conditions = list(conditions)
        tables = [self._restricted(each, conditions) for each in self._gather(table, conditions)]
        plain, keys = [each for each in conditions if not has_subquery(each)], []
        for first in range(len(tables)):
            for second in range(first):
                between = [each for each in plain if self._build.sides(each, tables[first], tables[second])]
                tables[first], tables[second], found = self._build.keyed(tables[first], tables[second], between)
                keys += found.keys
                plain = [each for each in plain if each not in between]

        rows = inner_joins(tables, keys, list(map(self._context.expression, plain)))
        for condition in filter(has_subquery, conditions):
            rows = self._translator.subqueries.filtered(rows, condition)
        return rows
