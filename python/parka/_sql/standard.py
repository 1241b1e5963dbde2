"""Reads the standard SQL of Python's `update` and `merge`, in which a filter's literals mean what they do there.

The parser knows only Spark's quoting, so the text is first rewritten to that.

| Standard SQL | Spark |
|---|---|
| "Name" and `Name` are columns | "Name" is a string |
| 'it''s' has a quote | It is two strings, joined without one |
| A backslash is a plain character | It starts an escape |
"""

import re
from datetime import timedelta
from decimal import Decimal

from sqlglot import exp

from .._arguments import wrong_type
from .._errors import BadInputError
from . import syntax
from .tokens import WRITTEN_WITH_FROM

_TOKEN = re.compile(
    r"""(?P<comment> --[^\n]* | /\*.*?\*/ )
      | \b INTERVAL \s* ' (?P<duration> [-+]?P[^']* ) '
      | (?: \b R )? ' (?P<string> (?: [^'] | '' )*+ ) '
      | " (?P<name> (?: [^"] | "" )*+ ) "
      | (?P<backticked> ` (?: [^`] | `` )*+ ` )
      | (?P<unclosed> ['"`] )""",
    re.VERBOSE | re.DOTALL | re.IGNORECASE,
)
_DURATION = re.compile(r"([-+]?)P(?:(\d+)D)?(?:T(?:(\d+)H)?(?:(\d+)M)?(?:(\d+(?:\.\d+)?)S)?)?", re.IGNORECASE)
_UNIT_SECONDS = (86_400, 3600, 60, 1)


def _duration(text: str) -> timedelta:
    """Of ISO 8601, as in PT90S."""
    parts = _DURATION.fullmatch(text)
    amounts = parts.groups()[1:] if parts else ()
    micros = sum(
        Decimal(amount or 0) * seconds * 10**6 for amount, seconds in zip(amounts, _UNIT_SECONDS, strict=False)
    )
    if not parts or not any(amounts) or micros >= 2**63 or micros % 1:
        raise BadInputError(f"INTERVAL '{text}' is no duration of whole microseconds, such as 'P1DT2H3M4.5S'")
    return timedelta(microseconds=int(-micros if parts[1] == "-" else micros))


def _as_in_spark(token: re.Match[str]) -> str:
    match token.lastgroup:
        case "comment":
            return " "
        case "duration":
            return syntax.sql_text(syntax.literal(_duration(token["duration"])))
        case "string":
            return "'" + token["string"].replace("\\", "\\\\").replace("''", "\\'") + "'"
        case "name":
            return "`" + token["name"].replace('""', '"').replace("`", "``") + "`"
        case "unclosed":
            raise BadInputError(f"syntax error: a quote ({token[0]}) is never closed")
    return token[0]


def expression(text: object) -> exp.Expr:
    if not isinstance(text, str):
        raise wrong_type("an expression", "SQL text", text)
    tree = syntax.expression(_TOKEN.sub(_as_in_spark, text))
    for call in tree.find_all(exp.Anonymous):
        # Spark takes the characters to trim first.
        if call.name.lower() in ("trim", "ltrim", "rtrim") and WRITTEN_WITH_FROM not in call.meta:
            call.set("expressions", call.expressions[::-1])
    return tree
