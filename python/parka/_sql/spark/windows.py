"""Translates what follows OVER."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from sqlglot import exp

from ..._errors import BadInputError
from ..syntax import allow_only
from . import types
from .casts import cast
from .registry import SortKey

if TYPE_CHECKING:
    from .expressions import Expressions


def _parts(inner: Expressions, window: exp.Expr, seen: tuple[str, ...] = ()) -> dict[str, Any]:
    """Its own, over those of the named window that it refers to."""
    allow_only(window, "OVER", "this", "partition_by", "order", "spec", "alias", "over")
    own = {part: value for part, value in window.args.items() if value}
    if not (name := window.alias.lower()):
        return own
    named = next((each for each in inner.windows if each.name.lower() == name), None)
    if named is None or name in seen:
        raise BadInputError(f"there is no window '{window.alias}'")
    return _parts(inner, named, (*seen, name)) | own


def _bound(inner: Expressions, spec: exp.Expr, end: str, order: list[SortKey]) -> str:
    distance, side = spec.args.get(end) or "CURRENT ROW", spec.text(f"{end}_side").upper()
    if isinstance(distance, str):
        return f"{distance.upper()} {side}"
    value = inner.value(distance)
    if spec.text("kind").upper() == "RANGE" and order and value.kind in types.NUMBERS:
        # Spark counts days on a date, and otherwise casts the distance to the key's type.
        key = order[0].value.type
        value = cast(value, types.INT if key == types.DATE else key)
        if key.kind == types.Kind.DECIMAL and value.is_constant and inner.statement.evaluate(value) is None:
            raise BadInputError(f"the distance in RANGE does not fit in {key}, the type of the key; write a CAST")
    return f"{value.sql} {side}"


def window_sql(inner: Expressions, window: exp.Expr) -> str:
    parts, clauses = _parts(inner, window), []
    if keys := parts.get("partition_by"):
        clauses.append(f"PARTITION BY {', '.join(inner.value(key).sql for key in keys)}")
    order = [inner.sort_key(key) for key in parts["order"].expressions] if "order" in parts else []
    if order:
        clauses.append(f"ORDER BY {', '.join(key.sql for key in order)}")
    if spec := parts.get("spec"):
        allow_only(spec, "a window's frame", "kind", "start", "start_side", "end", "end_side")
        bounds = " AND ".join(_bound(inner, spec, end, order) for end in ("start", "end"))
        clauses.append(f"{spec.text('kind').upper()} BETWEEN {bounds}")
    return " ".join(clauses)
