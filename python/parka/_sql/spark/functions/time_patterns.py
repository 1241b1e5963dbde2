"""Spark's patterns for dates and times, such as `yyyy-MM-dd'T'HH:mm`. They are those of Java's `DateTimeFormatter`."""

import re
from dataclasses import dataclass

from ...._errors import BadInputError
from ...syntax import refuse

DEFAULT_PATTERN = "yyyy-MM-dd HH:mm:ss"


@dataclass(frozen=True)
class Letter:
    """How often a letter may be repeated. Every other count is refused."""

    field: str
    prints: tuple[int, ...]
    reads: tuple[int, ...] = ()


def _up_to(most: int) -> tuple[int, ...]:
    return tuple(range(1, most + 1))


PATTERN_LETTERS = {
    "G": Letter("era", _up_to(4)),
    "y": Letter("year", _up_to(6), _up_to(6)),
    "Q": Letter("quarter", _up_to(4)),
    "q": Letter("quarter", _up_to(4)),
    "M": Letter("month", _up_to(4), _up_to(4)),
    "L": Letter("month", _up_to(4), _up_to(4)),
    "D": Letter("day of the year", _up_to(3), _up_to(3)),
    "d": Letter("day", (1, 2), (1, 2)),
    "E": Letter("day of the week", _up_to(4)),
    "F": Letter("week of the month", ()),  # Its meaning depends on the version of Java.
    "a": Letter("half of the day", (1,), (1,)),
    "H": Letter("hour", (1, 2), (1, 2)),
    "k": Letter("hour", (1, 2), (1, 2)),
    "h": Letter("hour", (1, 2), (1, 2)),
    "K": Letter("hour", (1, 2), (1, 2)),
    "m": Letter("minute", (1, 2), (1, 2)),
    "s": Letter("second", (1, 2), (1, 2)),
    "S": Letter("fraction", _up_to(9), _up_to(9)),
    "V": Letter("zone", (2,)),
    "z": Letter("zone", _up_to(3)),
    "O": Letter("offset", (1, 4)),
    "X": Letter("offset", _up_to(5), _up_to(5)),
    "x": Letter("offset", _up_to(5), (2, 3)),
    "Z": Letter("offset", _up_to(5), (1, 2, 3, 5)),
}


@dataclass(frozen=True)
class Piece:
    """A run of one letter, a bracket of an optional section, or text that stands for itself."""

    text: str
    is_literal: bool = False

    @property
    def letter(self) -> str:
        """Or the bracket. Empty for a literal."""
        return "" if self.is_literal else self.text[0]

    @property
    def field(self) -> str:
        return PATTERN_LETTERS[self.letter].field if self.letter.isalpha() else ""


OPEN, CLOSE = Piece("["), Piece("]")
_PIECE = re.compile(r"([a-zA-Z])\1*|'((?:[^']|'')*)'(?!')|.", re.DOTALL)


def _check_letters(run: str, reading: bool) -> None:
    letter = PATTERN_LETTERS.get(run[0])
    if letter is None and run[0] in "YWwuec":
        raise BadInputError(f"Spark has no pattern letter '{run[0]}'; write 'y' for the year, and EXTRACT for weeks")
    if letter is None or len(run) not in (letter.reads if reading else letter.prints):
        raise refuse(f"'{run}' in a pattern that {'reads' if reading else 'prints'} a time")


def pieces(pattern: str, reading: bool) -> list[Piece]:
    """The brackets in the result are balanced, since the pattern's end closes those that are open."""
    found, depth = [], 0
    for match in _PIECE.finditer(pattern):
        text = match[0]
        depth += (text == "[") - (text == "]")
        if depth < 0 or text in ("'", "{", "}", "#"):
            raise BadInputError(f"the pattern {pattern!r} has a stray {text}; text in single quotes stands for itself")
        if match[1]:
            _check_letters(text, reading)
        if match[2] is not None:
            found.append(Piece(match[2].replace("''", "'") or "'", is_literal=True))
        else:
            found.append(Piece(text, is_literal=not match[1] and text not in "[]"))
    return found + [CLOSE] * depth
