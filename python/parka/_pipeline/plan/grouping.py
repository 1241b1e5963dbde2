"""Translates aggregate functions into the cells that a group stores, and into expressions of those."""

from dataclasses import replace

from .aggregate import Aggregate
from .cells import Cell, Count, Greatest, Least, Recomputed, Total
from .columns import Column, Expression
from .operator import Operator
from .tree import Context, Node, arguments

ORDER_FREE = frozenset(
    [
        *("count", "count_star", "count_if", "countif", "min", "max", "bool_and", "bool_or", "bit_and", "bit_or"),
        *("bit_xor", "median", "quantile", "quantile_cont", "quantile_disc", "histogram"),
    ]
)
"""Aggregates whose value does not depend on the order of their rows."""


def is_exact(column_type: str) -> bool:
    """Whether sums of it are."""
    return column_type.startswith("DECIMAL") or Column(0, "", column_type).is_integer or column_type == "HUGEINT"


class Grouping:
    """Collects the cells of one aggregate."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._cells: dict[tuple[type[Cell], Expression, Expression | None], Cell] = {}
        self.size = self._cell(Count, Expression.of("1"), None, "count(*)", "BIGINT")

    def _cell(
        self, kind: type[Cell], argument: Expression, only: Expression | None, label: str, type_name: str
    ) -> Column:
        if (kind, argument, only) not in self._cells:
            self._cells[kind, argument, only] = kind(self._context.new_column(label, type_name), argument, only)
        return self._cells[kind, argument, only].column

    def _count(self, argument: Expression, only: Expression | None) -> Column:
        return self._cell(Count, argument, only, f"count({argument.sql})", "BIGINT")

    def _total(self, argument: Expression, only: Expression | None) -> Column:
        [type_name] = self._context.types([replace(argument, sql=f"sum({argument.sql})")])
        return self._cell(Total, argument, only, f"sum({argument.sql})", type_name)

    def _recomputed(self, call: Expression, type_name: str) -> Expression:
        column = self._cell(Recomputed, call, None, call.sql, type_name)
        given = ", ".join(f"CAST(NULL AS {each.type}) AS {each}" for each in call.uses) or "1"
        of_nothing = f"SELECT CAST({call.sql} AS VARCHAR) FROM (SELECT {given}) WHERE false"
        if (text := self._context.duck.execute(of_nothing)[0][0]) is None:
            return Expression.of(str(column), column)
        literal = "'" + text.replace("'", "''") + "'"
        return Expression.of(f"coalesce({column}, CAST({literal} AS {type_name}))", column)

    def result(self, node: Node) -> Expression:
        """The value of an aggregate function. Where all cells are null, it is its value over no rows."""
        context, name = self._context, node["function_name"].lower()
        call, given = context.expression(node), list(map(context.expression, arguments(node)))
        only = node["filter"] and context.expression(node["filter"])
        [result_type] = context.types([call])
        if node["distinct"] or node["export_state"] or len(given) > 1 or node["order_bys"]["orders"]:
            return self._recomputed(call, result_type)

        if name in ("count", "count_star"):
            count = self._count(given[0] if given else Expression.of("1"), only)
            return Expression.of(f"coalesce({count}, 0)", count)
        if name in ("min", "max") and not result_type.endswith("]") and not result_type.startswith(("STRUCT", "MAP")):
            extreme = self._cell(Least if name == "min" else Greatest, given[0], only, call.sql, result_type)
            return Expression.of(str(extreme), extreme)
        if name not in ("sum", "avg", "mean") or not is_exact(context.types(given)[0]):
            return self._recomputed(call, result_type)

        count, total = self._count(given[0], only), self._total(given[0], only)
        value = str(total) if name == "sum" else _mean(total, count)
        return Expression.of(f"CASE WHEN {count} > 0 THEN {value} END", count, total)

    def aggregate(self, source: Operator, keys: list[Column], number: int) -> Aggregate:
        cells = list(self._cells.values())
        return Aggregate(source, keys, self.size, cells, number)


def _mean(total: Column, count: Column) -> str:
    """A quotient of two integers, so that it is rounded only once."""
    scale = total.type.partition(",")[2].rstrip(")") or 0
    return f"CAST(replace(CAST({total} AS VARCHAR), '.', '') AS HUGEINT) / ({count} * 1e{scale})"
