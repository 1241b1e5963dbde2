"""Spark's expressions in DuckDB's SQL. sqlglot translates; this mends what it can only get right with types at hand."""

from sqlglot import ErrorLevel, exp
from sqlglot.errors import UnsupportedError as UntranslatableError

from .._errors import UnsupportedError
from .syntax import refuse, spelt

# Spark cuts a fraction off where DuckDB rounds, and counts an array's elements from 0. DuckDB settles `typeof`, and the
# choice among a macro's forms, before it runs a query.
MACROS = r"""
CREATE MACRO parka_without_fraction(text) AS regexp_replace(text, '^(\s*[-+]?)(\d*)\.\d*\s*$', '\10\2');
CREATE MACRO parka_whole(x) AS CASE
    WHEN typeof(x) IN ('FLOAT', 'DOUBLE') THEN TRY_CAST(trunc(TRY_CAST(x AS DOUBLE)) AS BIGINT)
    WHEN typeof(x) = 'VARCHAR' OR starts_with(typeof(x), 'DECIMAL')
        THEN TRY_CAST(parka_without_fraction(CAST(x AS VARCHAR)) AS BIGINT)
    WHEN starts_with(typeof(x), 'TIMESTAMP') THEN CAST(floor(epoch(TRY_CAST(x AS TIMESTAMPTZ))) AS BIGINT)
    ELSE TRY_CAST(x AS BIGINT) END;
CREATE MACRO parka_at(x, position) AS list_extract(x, CASE WHEN position >= 0 THEN position + 1 END);
CREATE MACRO parka_element(x, key VARCHAR) AS x[key], (x, position BIGINT) AS parka_at(x, position);
"""

_INTEGERS = (exp.DType.TINYINT, exp.DType.SMALLINT, exp.DType.INT, exp.DType.BIGINT)
_FOREIGN: dict[type, str] = {
    exp.QueryTransform: "TRANSFORM",
    exp.Lock: "FOR UPDATE",
    exp.Version: "time travel on anything but a Hudi table",
    exp.Parameter: "a variable",
}


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _mend_cast(cast: exp.Cast) -> None:
    if cast.to.is_type(*_INTEGERS) and not cast.this.is_int:
        cast.set("this", exp.Anonymous(this="parka_whole", expressions=[cast.this]))


def _mend_like(like: exp.Like | exp.ILike) -> None:
    pattern = like.expression
    plain = pattern.is_string and "\\" not in pattern.name
    if not (plain or isinstance(like.parent, exp.Escape) or isinstance(pattern, exp.Any | exp.All)):
        escaped = like.replace(exp.Escape(expression=exp.Literal.string("\\")))
        escaped.set("this", like)


def _mend_subscript(bracket: exp.Bracket) -> None:
    (index,) = bracket.expressions
    if not index.is_string:
        macro = "parka_at" if index.is_int else "parka_element"
        bracket.replace(exp.Anonymous(this=macro, expressions=[bracket.this, index]))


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
    match node:
        case exp.Cast():
            _mend_cast(node)
        case exp.Like() | exp.ILike():
            _mend_like(node)
        case exp.Values():
            _mend_values(node)
        case exp.DataType() if node.is_type(exp.DType.DECIMAL) and not node.expressions:
            node.set("expressions", [exp.DataTypeParam(this=exp.Literal.number(digits)) for digits in (10, 0)])
        case exp.Bracket() if len(node.expressions) == 1 and not any(map(node.args.get, ("offset", "source_offset"))):
            _mend_subscript(node)
        case exp.Select():
            node.set("hint", None)


def translate(tree: exp.Expr) -> str:
    holder = exp.Paren(this=tree.copy())
    for select in list(holder.find_all(exp.Select)):
        _name_columns(select)
    for node in reversed(list(holder.walk())):
        _mend(node)
    try:
        text: str = holder.this.pop().sql("duckdb", unsupported_level=ErrorLevel.RAISE, identify=True, comments=False)
    except UntranslatableError as error:
        raise UnsupportedError(f"DuckDB cannot run this: {error}") from None
    return text
