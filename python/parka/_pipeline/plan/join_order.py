"""Chooses the tree of a query's inner joins.

The largest table is the root, and each other table hangs from one that has its key, as in a snowflake schema. A change
to a small table is so joined to the other small ones, and filtered by them, before the large one is searched.
"""

from dataclasses import dataclass, field
from itertools import combinations

from .columns import OUT_OF_REACH, Column, Expression, NotIncremental
from .joins import Condition, InnerJoin
from .operator import Operator
from .probe import Equality


@dataclass
class _Classes:
    """Sets of columns that are equal to each other."""

    _of: dict[Column, frozenset[Column]] = field(default_factory=dict)

    def unite(self, key: Equality) -> bool:
        """False if the equality follows from those so far. One with a cast, or that matches nulls, never does."""
        if key.matches_null or not key.left.compares_plainly(key.right):
            return True
        left, right = (self._of.get(column, frozenset([column])) for column in (key.left, key.right))
        self._of |= dict.fromkeys(left | right, left | right)
        return left != right

    def pairs(self) -> list[Equality]:
        classes = dict.fromkeys(self._of[column] for column in sorted(self._of))
        return [Equality(*pair) for members in classes for pair in combinations(sorted(members), 2)]


class _Builder:
    def __init__(self, tables: list[Operator], keys: list[Equality], others: list[Expression]) -> None:
        implied = _Classes()
        for key in keys:
            implied.unite(key)
        self._keys, self._others, self._enforced = keys + implied.pairs(), others, _Classes()
        self._waiting = sorted(tables, key=lambda table: -table.estimate_rows())

    def _between(self, left: Operator, right: Operator) -> list[Equality]:
        both_ways = (each for key in self._keys for each in (key, key.flipped()))
        return [key for key in both_ways if key.left in left.offers and key.right in right.offers]

    def _has_key_of(self, left: Operator, right: Operator) -> bool:
        return bool(right.unique_key()) and right.unique_key() <= {key.right for key in self._between(left, right)}

    def _join(self, left: Operator, right: Operator) -> Operator:
        keys = list(filter(self._enforced.unite, self._between(left, right)))
        ready = [each for each in self._others if each.uses <= left.offers | right.offers]
        self._others = [each for each in self._others if each not in ready]
        return InnerJoin(left, right, Condition(keys, ready))

    def _snowflake(self, root: Operator) -> Operator:
        self._waiting.remove(root)
        while child := next((table for table in self._waiting if self._has_key_of(root, table)), None):
            root = self._join(root, self._snowflake(child))
        return root

    def build(self) -> Operator:
        tree = self._snowflake(self._waiting[0])
        while self._waiting:
            linked = next((table for table in self._waiting if self._between(tree, table)), self._waiting[0])
            tree = self._join(tree, self._snowflake(linked))
        if self._others:
            raise NotIncremental(OUT_OF_REACH)
        return tree


def inner_joins(tables: list[Operator], keys: list[Equality], others: list[Expression]) -> Operator:
    """Each key compares two of the tables, and each of the `others` uses columns of several."""
    return _Builder(tables, keys, others).build()
