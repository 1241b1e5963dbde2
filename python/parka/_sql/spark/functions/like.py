"""LIKE and ILIKE."""

import re
from dataclasses import replace

from ...._errors import BadInputError
from ..registry import Call, function
from ..types import BOOLEAN, STRING
from ..values import Value, failure, let, null, sql, string
from .letter_case import lower
from .nested_parts import when
from .text_arguments import matches, settled


def _misplaced(escape: str) -> str:
    return f"in a pattern of LIKE, the escape character {escape} can stand only before %, _ or itself"


def _with_constant(text: Value, pattern: str, escape: str) -> Value:
    """DuckDB turns a LIKE without ESCAPE into a search for a prefix or a part, so it gets one wherever possible."""
    pieces, needs_escape = [], False
    for found in re.finditer(f"{re.escape(escape)}(.?)|.", pattern, re.DOTALL):
        escaped = found[1]
        if escaped not in (None, "%", "_", escape):
            raise BadInputError(f"{_misplaced(escape)}: '{pattern}'")
        letter, is_escaped_wildcard = escaped or found[0], escaped in ("%", "_")
        pieces.append((letter, is_escaped_wildcard or letter == "\\"))
        needs_escape |= is_escaped_wildcard

    if not needs_escape:
        return sql("{0} LIKE {1}", BOOLEAN, text, string("".join(letter for letter, _ in pieces)))
    rewritten = "".join("\\" * is_special + letter for letter, is_special in pieces)
    return sql(r"{0} LIKE {1} ESCAPE '\'", BOOLEAN, text, string(rewritten))


def _with_column(call: Call, text: Value, pattern: Value, escape: str) -> Value:
    if escape in "%_\0" or not escape.isascii():
        raise call.refuse(f"with the escape character {escape} and a pattern that is not a constant")
    mark = rf"\x{{{ord(escape):x}}}"
    is_valid = matches(pattern, f"^(?:[^{mark}]|{mark}[%_{mark}])*$")
    is_wrong = sql(
        "contains({0}, {1}) AND {2} IS NOT NULL AND NOT {3}", BOOLEAN, pattern, string(escape), text, is_valid
    )
    result = sql("{0} LIKE {1} ESCAPE {2}", BOOLEAN, text, pattern, string(escape))
    return when(is_wrong, failure(_misplaced(escape), BOOLEAN), result)


@function("like ilike", STRING)
def _like(call: Call, text: Value, pattern: Value, escape: Value | None = None) -> Value:
    mark = call.constant(escape, "an escape character") if escape else "\\"
    if mark is None or len(mark) != 1:
        raise BadInputError("ESCAPE takes one character")
    if call.name == "ilike":
        is_plain = isinstance(pattern.known, str) and pattern.known.isascii()
        lowered = lower(call, pattern)
        text = lower(call, text)
        pattern = string(pattern.known.lower()) if is_plain else replace(lowered, is_constant=pattern.is_constant)

    pattern = settled(call, pattern)
    if pattern.known is None:
        return sql("{0} LIKE {1}", BOOLEAN, text, null(STRING))
    if isinstance(pattern.known, str):
        return _with_constant(text, pattern.known, mark)
    return let([text, pattern], lambda *operands: _with_column(call, operands[0], operands[1], mark))
