"""Numbers as Spark types them by the way they are written."""

from dataclasses import replace
from decimal import Decimal

from sqlglot import exp

from ..._errors import BadInputError
from . import types
from .types import Type
from .values import Value, constant


def _exact(number: Decimal) -> Value:
    _, digits, exponent = number.as_tuple()
    assert isinstance(exponent, int)
    scale = max(-exponent, 0)
    precision = max(len(digits) + max(exponent, 0), scale)
    if precision > types.MAX_PRECISION:
        raise BadInputError(f"the number {number} has more than 38 digits")
    return constant(number if number else abs(number), types.decimal(precision, scale))


def _number(text: str, suffix: Type | None) -> Value:
    if suffix is None and text.lstrip("-").isdecimal():
        fitting = (kind for kind in (types.INT, types.BIGINT) if kind.limits[0] <= int(text) <= kind.limits[1])
        kind = next(fitting, None)
        return constant(int(text), kind) if kind else _exact(Decimal(text))
    if suffix is None and "e" not in text.lower():
        return _exact(Decimal(text))

    kind = suffix or types.DOUBLE
    if kind.kind in types.FLOATS and abs(float(text)) <= (
        3.4028235e38 if kind == types.FLOAT else 1.7976931348623157e308
    ):
        return replace(constant(text, kind), known=float(text))
    if kind.kind in types.INTEGERS and text.lstrip("-").isdecimal() and kind.limits[0] <= int(text) <= kind.limits[1]:
        return constant(int(text), kind)
    raise BadInputError(f"the number {text} does not fit {kind}")


def _has_suffix(node: exp.Expr) -> bool:
    """sqlglot parses `1L` as a cast, of a number whose place in the text is longer than its digits."""
    if not (isinstance(node, exp.Cast) and isinstance(node.this, exp.Literal) and not node.this.is_string):
        return False
    place = node.this.meta
    return not node.to.is_type("decimal") and place.get("end", 0) - place.get("start", 0) >= len(node.this.name)


def number_literal(node: exp.Expr) -> Value | None:
    """A minus sign belongs to the number, so that the least integer of each type can be written."""
    sign, node = ("-", node.this) if isinstance(node, exp.Neg) else ("", node)
    suffix = None
    if _has_suffix(node):
        suffix, node = types.of_syntax(node.args["to"]), node.this
    if not isinstance(node, exp.Literal) or node.is_string:
        return None
    try:
        return replace(_number(sign + node.name, suffix), is_literal=True)
    except (ValueError, ArithmeticError):
        raise BadInputError(f"{node.name} is not a number") from None
