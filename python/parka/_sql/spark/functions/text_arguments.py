"""What the functions of text share: how they take their arguments, and how they tell odd rows."""

from ...._errors import BadInputError
from ..casts import cast, native
from ..coercion import Wanted, coerced
from ..registry import Call
from ..types import BINARY, BOOLEAN, INT, STRING, VOID
from ..values import Value, constant, sql, string

TEXT_OR_BYTES: Wanted = (STRING, BINARY)
# Java counts each of these characters as two, and some functions of Spark's then cut them in half.
SURROGATE_PAIR = r"[\x{10000}-\x{10FFFF}]"


def settled(call: Call, value: Value) -> Value:
    """A constant text or integer with its Python value at hand. Any other value is returned as it is."""
    return constant(call.constant(value, "an argument"), value.type) if value.is_constant else value


def strictly_text(call: Call, value: Value) -> Value:
    """For the functions whose arguments Spark does not cast."""
    if native(value).type not in (STRING, VOID):
        raise BadInputError(f"{call.name} takes strings, not {value.type}; write a CAST")
    return cast(value, STRING)


def all_text_or_all_bytes(call: Call, *values: Value) -> list[Value]:
    if all(value.type == BINARY for value in values):
        return list(values)
    return [coerced(value, STRING, f"an argument of {call.name}") for value in values]


def matches(text: Value, pattern: str) -> Value:
    """Whether a pattern in RE2's syntax is found in the text."""
    return sql("regexp_matches({0}, {1})", BOOLEAN, text, string(pattern))


def is_ascii(text: Value) -> Value:
    return sql("strlen({0}) = length({0})", BOOLEAN, text)


def java_length(text: Value) -> Value:
    return sql("CAST(length(regexp_replace({0}, {1}, '..', 'g')) AS INTEGER)", INT, text, string(SURROGATE_PAIR))
