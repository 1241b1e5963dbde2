"""Turns a pattern for times into regular expressions, with a group for each field and a last one for `END`."""

from collections.abc import Sequence

from ...._errors import BadInputError
from ...syntax import refuse
from .time_patterns import CLOSE, OPEN, Piece

_MONTHS = [
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
]
SHORT_MONTHS = [name[:3] for name in _MONTHS]
_SIXTY = r"[0-5]\d"
_AFTER_OFFSET_HOURS = (f"(?:{_SIXTY})?", _SIXTY, f":{_SIXTY}", f"{_SIXTY}(?:{_SIXTY})?", f":{_SIXTY}(?::{_SIXTY})?")
END = "$"  # Put after the text, so that a group shows whether the expression got to its end.


def escaped(text: str) -> str:
    return "".join(character if character.isalnum() else rf"\x{{{ord(character):x}}}" for character in text)


def _is_number(piece: Piece) -> bool:
    is_word = piece.field in ("", "offset", "half of the day") or (piece.field == "month" and len(piece.text) > 2)
    return not is_word


def _has_fixed_width(piece: Piece) -> bool:
    return _is_number(piece) and len(piece.text) == {"D": 3, "S": 1}.get(piece.letter, 2)


def _may_start_with_digit(rest: Sequence[Piece]) -> bool:
    depth, skipped_depth = 0, None
    for piece in rest:
        depth += (piece == OPEN) - (piece == CLOSE)
        if skipped_depth is not None and depth >= skipped_depth:
            continue
        skipped_depth = None
        if piece in (OPEN, CLOSE):
            continue
        if _is_number(piece) or piece.text[0].isdecimal():
            return True
        if depth <= 0:
            return False
        skipped_depth = depth  # This section starts otherwise, but it may be absent.
    return False


def check_readable(parts: list[Piece], pattern: str) -> None:
    """Java takes as much as it can for each piece and never goes back, where a regular expression would."""
    fields = [piece.field for piece in parts if piece.field]
    if len(set(fields)) < len(fields):
        raise refuse(f"reading by the pattern {pattern!r}, which has a field twice,")
    if "S" in pattern and "''" in pattern:
        raise refuse(f"reading by the pattern {pattern!r}, which has both S and '',")

    depth = 0
    for position, piece in enumerate(parts):
        rest, depth = parts[position + 1 :], depth + (piece == OPEN) - (piece == CLOSE)
        if piece == CLOSE and depth and rest[0] not in (OPEN, CLOSE):
            raise refuse(f"reading by the pattern {pattern!r}, whose optional section goes on after an inner one,")
        if piece.field == "offset" or (_is_number(piece) and not _has_fixed_width(piece)):
            # Java leaves digits for the numbers of fixed width that follow at once.
            while piece.field not in ("offset", "fraction") and rest and _has_fixed_width(rest[0]):
                rest = rest[1:]
            if _may_start_with_digit(rest):
                raise BadInputError(f"in the pattern {pattern!r}, '{piece.text}' would take the digits that follow it")


def _strict_field(piece: Piece) -> str:
    count = len(piece.text)
    if piece.field == "offset":
        later = _AFTER_OFFSET_HOURS[1 if piece.letter == "Z" and count < 4 else count - 1]
        return ("Z|" if piece.letter == "X" or count == 5 else "") + rf"[+-]\d\d{later}"
    if not _is_number(piece):
        return "am|pm" if piece.letter == "a" else "|".join(_MONTHS if count == 4 else SHORT_MONTHS)
    if _has_fixed_width(piece):
        return rf"\d{{{count}}}"
    if piece.letter == "y":
        return rf"-?\d{{{count},19}}" if count < 4 else rf"\d{{{count}}}|\+\d{{{count + 1},19}}|-\d{{{count},19}}"
    return rf"\d{{1,{count}}}" if piece.letter == "S" else r"\d{2,3}" if piece.text == "DD" else r"\d{1,19}"


def strict_expression(parts: list[Piece]) -> str:
    """What follows an optional section is made optional too, so that its failure cannot undo the section's match."""
    text, depth, tails = "(?i)^", 0, 0
    for piece in parts:
        depth += (piece == OPEN) - (piece == CLOSE)
        if piece in (OPEN, CLOSE):
            text += "(?:" if piece == OPEN else ")?" if depth else ")?(?:"
            tails += depth == 0
        else:
            text += escaped(piece.text) if piece.is_literal else f"({_strict_field(piece)})"
    return rf"{text}({escaped(END)})\z" + ")?" * tails


def _old_field(piece: Piece, following: Piece | None) -> str:
    """Spark 2 skips blanks before a field, and heeds a number's width only if another number follows at once."""
    count = len(piece.text)
    if _is_number(piece):
        return rf"([ \t\d]{{{count}}})" if following and _is_number(following) else r"[ \t]*(\d+)"
    if piece.letter == "X":
        return rf"[ \t]*(Z|[+-]\d\d{_AFTER_OFFSET_HOURS[count - 1] if count > 1 else ''})"
    if piece.letter == "Z":
        return rf"[ \t]*([+-]\d\d{_SIXTY}|[a-zA-Z]{{3}})"
    return f"((?i:{'am|pm' if piece.letter == 'a' else '|'.join(_MONTHS + SHORT_MONTHS)}))"


def old_expression(parts: list[Piece]) -> str | None:
    """None if Spark 2 did not have the pattern's letters. It has no optional sections, and ignores what is left."""
    if any(piece.letter == "x" or piece.text.startswith("XXXX") for piece in parts if piece.field):
        return None
    pairs = zip(parts, [*parts[1:], None], strict=False)
    text = "".join(_old_field(piece, following) if piece.field else escaped(piece.text) for piece, following in pairs)
    return rf"(?s)^{text}.*({escaped(END)})\z"
