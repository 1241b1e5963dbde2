"""Puts operators on top of others, from the pieces of a tree with resolved names."""

from collections.abc import Iterable
from itertools import count

from .aggregate import Aggregate
from .columns import Column, Expression
from .grouping import Grouping
from .joins import Condition
from .linear import Filter, Item, Project
from .operator import Operator
from .probe import Equality
from .tree import Context, Node

_EQUALITIES = ("COMPARE_EQUAL", "COMPARE_NOT_DISTINCT_FROM")


class Builder:
    def __init__(self, context: Context) -> None:
        self.context = context
        self._aggregates = count()

    def projected(self, source: Operator, items: list[Item], passes_on: bool = True) -> Operator:
        """Also gives the new columns their types."""
        if not items:
            return source
        types = self.context.types([item.expression for item in items])
        for column, type_name in zip((column for item in items for column in item.columns), types, strict=True):
            column.type = type_name
        return Project(source, items, passes_on)

    def with_columns(self, source: Operator, expressions: Iterable[Expression]) -> tuple[Operator, list[Column]]:
        """The source with a column for each expression, unless that is a column already."""
        expressions = list(expressions)
        new = {each: self.context.new_column(each.sql) for each in dict.fromkeys(expressions) if not each.column}
        source = self.projected(source, [Item(each, [column]) for each, column in new.items()])
        return source, [each.column or new[each] for each in expressions]

    def filtered(self, source: Operator, conditions: list[Node]) -> Operator:
        return Filter(source, list(map(self.context.expression, conditions))) if conditions else source

    def grouped(self, source: Operator, keys: list[Column], grouping: Grouping | None = None) -> Aggregate:
        return (grouping or Grouping(self.context)).aggregate(source, list(dict.fromkeys(keys)), next(self._aggregates))

    def sides(self, condition: Node, left: Operator, right: Operator) -> tuple[Node, Node] | None:
        """If it is an equality of an expression of each, those two."""
        if condition["type"] not in _EQUALITIES:
            return None
        for first, second in ((condition["left"], condition["right"]), (condition["right"], condition["left"])):
            of_left, of_right = self.context.uses(first), self.context.uses(second)
            if of_left and of_right and of_left <= left.offers and of_right <= right.offers:
                return first, second
        return None

    def keyed(self, left: Operator, right: Operator, conditions: list[Node]) -> tuple[Operator, Operator, Condition]:
        """The inputs of a join, each with a column for its side of each equality, and the join's condition."""
        keys, others = [], []
        for condition in conditions:
            if (sides := self.sides(condition, left, right)) is None:
                others.append(self.context.expression(condition))
                continue
            left, [first] = self.with_columns(left, [self.context.expression(sides[0])])
            right, [second] = self.with_columns(right, [self.context.expression(sides[1])])
            keys.append(Equality(first, second, matches_null=condition["type"] != "COMPARE_EQUAL"))
        return left, right, Condition(keys, others)
