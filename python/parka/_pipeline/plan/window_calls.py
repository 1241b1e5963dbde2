"""Translates window functions, so that each gives the same values whenever it gets the same rows."""

from .columns import Column, Expression, NotIncremental
from .grouping import ORDER_FREE, is_exact
from .tree import Context, Node, arguments, reference
from .window import TIE_BREAKERS, Call

_BY_PEERS = frozenset(["rank", "dense_rank", "rank_dense", "percent_rank", "cume_dist"])
_BY_POSITION = frozenset(["row_number", "ntile", "lag", "lead"])
_BY_ORDER_IN_FRAME = frozenset(
    [
        *("first_value", "last_value", "nth_value", "first", "last", "any_value", "arbitrary", "list", "array_agg"),
        *("string_agg", "group_concat", "listagg", "arg_min", "arg_max", "argmin", "argmax", "min_by", "max_by"),
    ]
)
_SUMS = frozenset(["sum", "avg", "mean"])
_ROUNDED = _SUMS | {
    *("fsum", "favg", "product", "stddev", "stddev_pop", "stddev_samp", "variance", "var_pop", "var_samp"),
    *("covar_pop", "covar_samp", "corr"),
}


def _with_tie_breakers(call: Node) -> Node:
    name, last = call["function_name"].lower(), {"type": "ORDER_DEFAULT", "null_order": "ORDER_DEFAULT"}
    ties = [last | {"expression": reference(TIE_BREAKERS)}]
    counts_rows = any(call[bound].endswith("_ROWS") for bound in ("start", "end"))
    is_ordered = name in _BY_POSITION | _BY_ORDER_IN_FRAME

    if name in _BY_PEERS or not (is_ordered or counts_rows):
        return call
    if call["exclude_clause"] not in ("NO_OTHER", "CURRENT_ROW") or (is_ordered and call["distinct"]):
        raise NotIncremental(f"parka cannot break the ties of its window function {name}")

    # More of ORDER BY would change which rows a frame of RANGE or GROUPS has, so there the function orders its own.
    changed = {}
    if name in _BY_POSITION or counts_rows:
        changed["orders"] = call["orders"] + ties
    if is_ordered and (call["arg_orders"] or not changed):
        changed["arg_orders"] = call["arg_orders"] + call["orders"] + ties
    return call | changed


def window_call(context: Context, call: Node, column: Column) -> Call:
    """Also gives the column its type."""
    name = call["function_name"].lower()
    if name not in _BY_PEERS | _BY_POSITION | _BY_ORDER_IN_FRAME | _ROUNDED | ORDER_FREE:
        raise NotIncremental(f"its window function {name} may give another value each time")

    expression = context.expression(_with_tie_breakers(call))
    [column.type] = context.types([Expression(expression.sql.replace(TIE_BREAKERS, "NULL"), expression.uses)])
    is_exact_sum = name in _SUMS and is_exact(context.types([context.expression(arguments(call)[0])])[0])
    return Call(expression, column, is_rounded=name in _ROUNDED and not is_exact_sum)
