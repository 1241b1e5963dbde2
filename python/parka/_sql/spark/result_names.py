"""The name of a result that has no alias. Spark names it by printing its expression in a form of its own."""

from sqlglot import exp

from ..syntax import SPARK
from .values import Value

_OPERATORS = (exp.Add, exp.Sub, exp.Mul, exp.Div, exp.Mod, exp.And, exp.Or, exp.EQ, exp.LT, exp.LTE, exp.GT, exp.GTE)


def _as_spark_prints(node: exp.Expr) -> exp.Expr:
    """Its operands have been rewritten already."""
    match node:
        case exp.Paren():
            return node.unnest().copy()
        case exp.Column() if not node.is_star:
            return exp.Var(this=node.name)
        case exp.Literal():
            return exp.Var(this=node.name or "''")
        case exp.Boolean():
            return exp.Var(this=str(node.this).lower())
        case exp.Star() if isinstance(node.parent, exp.Anonymous) and node.parent.name.lower() == "count":
            return exp.Var(this="1")
        case exp.Query():
            return exp.Var(this="scalarsubquery()")
        case _ if isinstance(node, _OPERATORS):
            return exp.Var(this=f"({_text(node)})")
    return node


def _text(node: exp.Expr) -> str:
    return node.sql(SPARK, comments=False, normalize_functions="lower")


def printed(node: exp.Expr) -> str:
    holder = exp.Tuple(expressions=[node.copy()])
    for part in reversed(list(holder.bfs())[1:]):
        part.replace(_as_spark_prints(part))
    return _text(holder.expressions[0])


def default_name(node: exp.Expr, value: Value) -> str:
    inner = node.unnest()
    while isinstance(inner, exp.Cast):
        inner = inner.this.unnest()
    if isinstance(inner, exp.Column | exp.Dot):
        return inner.name
    is_column_by_keyword = isinstance(inner, exp.Func) and value.name
    return value.name if is_column_by_keyword and value.name else printed(node)
