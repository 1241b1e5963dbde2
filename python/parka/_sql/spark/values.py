"""A translated expression, and the means to build one from others."""

import re
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from datetime import date
from decimal import Decimal
from enum import Enum
from itertools import count
from string import Formatter
from typing import Any

from ..._duckdb import quoted
from . import types
from .types import Kind, Type


class _Unknown(Enum):
    UNKNOWN = "only DuckDB can tell"


UNKNOWN = _Unknown.UNKNOWN


@dataclass(frozen=True)
class Value:
    """`sql` needs no parentheses around it, and DuckDB gives it exactly the type `type.duckdb`."""

    sql: str
    type: Type
    known: Any = UNKNOWN  # The Python value of a constant, where that is at hand.
    is_literal: bool = False  # Spark types some operations by the digits of a number that is written out.
    is_constant: bool = False  # The same for every row.
    is_cheap: bool = False  # A column, a variable or a plain constant, which may be repeated.
    name: str | None = None  # A column's, or that of `value AS name`.

    @property
    def kind(self) -> Kind:
        return self.type.kind

    def typed(self, kind: Type) -> "Value":
        """The same value under another Spark type that DuckDB holds alike."""
        return replace(self, type=kind)


def _string_sql(text: str) -> str:
    pieces = ["'" + piece.replace("'", "''") + "'" for piece in text.split("\0")]
    return pieces[0] if len(pieces) == 1 else f"({' || chr(0) || '.join(pieces)})"


def constant(known: bool | int | float | Decimal | str | bytes | date | None, kind: Type) -> Value:
    """`known` must be a value of the type."""
    if known is None:
        text = "NULL" if kind == types.VOID else f"CAST(NULL AS {kind.duckdb})"
    elif isinstance(known, bool):
        text = str(known).lower()
    elif isinstance(known, bytes):
        text = f"unhex('{known.hex()}')"
    elif kind == types.STRING:
        text = _string_sql(str(known))
    elif kind == types.INT and isinstance(known, int) and known >= 0:
        text = str(known)
    else:
        text = f"CAST({_string_sql(f'{known:f}' if isinstance(known, Decimal) else str(known))} AS {kind.duckdb})"
    return Value(text, kind, known, is_constant=True, is_cheap=True)


def string(text: str) -> Value:
    return constant(text, types.STRING)


def listed(texts: Iterable[str]) -> str:
    """DuckDB's SQL for what follows IN."""
    return f"({', '.join(map(_string_sql, texts)) or 'NULL'})"


def null(kind: Type) -> Value:
    return constant(None, kind)


def failure(message: str | Value, kind: Type) -> Value:
    """Fails the query for each row that reaches it."""
    text = string(message) if isinstance(message, str) else message
    return Value(f"CAST(error({text.sql}) AS {kind.duckdb})", kind)


_UNNAMED = count()
_NAMED_VARIABLE = re.compile(r'"\$v(\d+)_\d+"')


def _lambda(kinds: Iterable[Type], body: Callable[..., Value]) -> Value:
    """The variables are named by how many lambdas the body nests.

    So an inner one never hides an outer one, and equal expressions get equal text, which GROUP BY relies on.
    """
    variables = [Value(f'"$unnamed{next(_UNNAMED)}"', kind, is_cheap=True) for kind in kinds]
    result = body(*variables)
    height = 1 + max(map(int, _NAMED_VARIABLE.findall(result.sql)), default=0)
    names, text = [f'"$v{height}_{number}"' for number in range(len(variables))], result.sql
    for variable, name in zip(variables, names, strict=True):
        text = text.replace(variable.sql, name)
    return Value(f"lambda {', '.join(names)}: {text}", result.type)


def let(values: Iterable[Value], body: Callable[..., Value]) -> Value:
    """Calls `body` with cheap stand-ins for the values, so that each is computed once however often it is used."""
    given = list(values)
    costly = [value for value in given if not value.is_cheap]
    if not costly:
        return body(*given)

    def with_variables(*variables: Value) -> Value:
        unused = iter(variables)
        return body(*(value if value.is_cheap else next(unused) for value in given))

    function = _lambda((value.type for value in costly), with_variables)
    return Value(f"invoke({function.sql}, {', '.join(value.sql for value in costly)})", function.type)


def over_items(function: str, items: Value, body: Callable[..., Value], *, with_position: bool = False) -> Value:
    """DuckDB's `list_transform` or `list_filter`. The body gets an item, and on request its BIGINT position from 1."""
    kinds = [items.type.element, types.BIGINT] if with_position else [items.type.element]
    applied = _lambda(kinds, body)
    kind = types.array(applied.type) if function == "list_transform" else items.type
    return Value(f"{function}({items.sql}, {applied.sql})", kind)


def each(items: Value, body: Callable[[Value], Value]) -> Value:
    return over_items("list_transform", items, body)


def fold(items: Value, start: Value, body: Callable[[Value, Value], Value]) -> Value:
    """The body gets the result so far and an item, and keeps the type of `start`."""
    step = _lambda([start.type, items.type.element], body)
    return Value(f"list_reduce({items.sql}, {step.sql}, {start.sql})", start.type)


def sql(template: str, kind: Type, *operands: Value | int) -> Value:
    """Fills `{0}`, `{1}` and so on. `{type}` is DuckDB's name for the result's type.

    An operand that is used twice, or beside a lambda of the template's own, is computed once beforehand. The template
    must not hold a user's text: pass that as an operand, through `string`.
    """
    values = [Value(f"({each})", types.INT, is_cheap=True) if isinstance(each, int) else each for each in operands]
    uses = Counter(name for _, name, _, _ in Formatter().parse(template))
    most_uses = 0 if "lambda " in template else 1
    shared = [position for position in range(len(values)) if uses[str(position)] > most_uses]

    def filled(*stand_ins: Value) -> Value:
        texts = [value.sql for value in values]
        for position, stand_in in zip(shared, stand_ins, strict=True):
            texts[position] = stand_in.sql
        return Value(f"({template.format(*texts, type=kind.duckdb)})", kind)

    result = let((values[position] for position in shared), filled)
    return replace(result, is_constant=all(each.is_constant for each in operands if isinstance(each, Value)))


def slots(number: int, separator: str = ", ", first: int = 0) -> str:
    """Places in a template for that many operands."""
    return separator.join(f"{{{position}}}" for position in range(first, first + number))


def member(whole: Value, position: int) -> Value:
    """Of a struct, counted from 0."""
    name, kind = whole.type.members[position]
    text = f"struct_extract({whole.sql}, {_string_sql(name)})"
    return Value(text, kind, is_constant=whole.is_constant, is_cheap=whole.is_cheap, name=name)


def packed(members: Iterable[tuple[str, Value]]) -> Value:
    """A struct that is not null."""
    pairs = list(members)
    text = ", ".join(f"{quoted(name)} := {value.sql}" for name, value in pairs)
    kind = types.struct((name, value.type) for name, value in pairs)
    return Value(f"struct_pack({text})", kind, is_constant=all(value.is_constant for _, value in pairs))
