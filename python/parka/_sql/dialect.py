"""Spark's queries in DuckDB's SQL. sqlglot translates, once the places where the two still differ are mended."""

from sqlglot import ErrorLevel, exp
from sqlglot.errors import UnsupportedError as UntranslatableError

from .._errors import UnsupportedError
from .functions import as_in_spark
from .syntax import refuse, spelt

_FOREIGN: dict[type, str] = {
    exp.QueryTransform: "TRANSFORM",
    exp.Lock: "FOR UPDATE",
    exp.Version: "time travel on anything but a Hudi table",
    exp.Parameter: "a variable",
}


def _mend_like(like: exp.Like | exp.ILike) -> None:
    pattern = like.expression
    plain = pattern.is_string and "\\" not in pattern.name
    if not (plain or isinstance(like.parent, exp.Escape) or isinstance(pattern, exp.Any | exp.All)):
        escaped = like.replace(exp.Escape(expression=exp.Literal.string("\\")))
        escaped.set("this", like)


def _mend_values(values: exp.Values) -> None:
    alias = values.args.get("alias") or exp.TableAlias(this=exp.to_identifier("values", True))
    if not alias.columns:
        count = len(values.expressions[0].expressions)
        alias.set("columns", [exp.to_identifier(f"col{number + 1}") for number in range(count)])
    values.set("alias", alias)


def _name_columns(select: exp.Select) -> None:
    """DuckDB would name them after the translation."""
    for column in list(select.expressions):
        if isinstance(column.unnest(), exp.Column) or column.is_star:
            continue
        if not isinstance(column, exp.Alias | exp.Aliases) and not column.find(exp.Explode, exp.Inline):
            inner = column.this if isinstance(column, exp.Cast) else column
            name = inner.name if isinstance(inner, exp.Column | exp.Dot) else spelt(column)
            named = column.replace(exp.Alias(alias=exp.to_identifier(name, True)))
            named.set("this", column)


def _mend(node: exp.Expr) -> None:
    if type(node) in _FOREIGN:
        raise refuse(_FOREIGN[type(node)])
    parent, key, index = node.parent, node.arg_key, node.index
    assert parent is not None and key is not None
    match node:
        case exp.Like() | exp.ILike():
            _mend_like(node)
        case exp.Values():
            _mend_values(node)
        case exp.DataType() if node.is_type(exp.DType.DECIMAL) and not node.expressions:
            node.set("expressions", [exp.DataTypeParam(this=exp.Literal.number(digits)) for digits in (10, 0)])
        case exp.Select():
            node.set("hint", None)
        case _ if (mended := as_in_spark(node)) is not node:
            parent.set(key, mended, index)


def translate(tree: exp.Expr) -> str:
    holder = exp.Paren(this=tree.copy())
    for select in list(holder.find_all(exp.Select)):
        _name_columns(select)
    for node in reversed(list(holder.this.walk())):
        _mend(node)
    try:
        text: str = holder.this.pop().sql(
            "duckdb", copy=False, unsupported_level=ErrorLevel.RAISE, identify=True, comments=False
        )
    except UntranslatableError as error:
        raise UnsupportedError(f"DuckDB cannot run this: {error}") from None
    return text
