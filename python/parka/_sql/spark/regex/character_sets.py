"""Sets of characters as sorted ranges. Written out in full, a set means the same to every engine."""

import unicodedata
from dataclasses import dataclass
from functools import cache
from itertools import groupby

LAST_CODE_POINT = 0x10FFFF


@dataclass(frozen=True)
class CharacterSet:
    ranges: tuple[tuple[int, int], ...] = ()  # Each has its first and its last code point, and no two touch.

    def __or__(self, other: "CharacterSet") -> "CharacterSet":
        merged: list[tuple[int, int]] = []
        for first, last in sorted(self.ranges + other.ranges):
            if merged and first <= merged[-1][1] + 1:
                merged[-1] = (merged[-1][0], max(merged[-1][1], last))
            else:
                merged.append((first, last))
        return CharacterSet(tuple(merged))

    def __invert__(self) -> "CharacterSet":
        starts = [0, *(last + 1 for _, last in self.ranges)]
        ends = [*(first - 1 for first, _ in self.ranges), LAST_CODE_POINT]
        return CharacterSet(tuple((first, last) for first, last in zip(starts, ends, strict=True) if first <= last))

    def __and__(self, other: "CharacterSet") -> "CharacterSet":
        return ~(~self | ~other)

    def in_both_cases(self) -> "CharacterSet":
        """Java's flag `i` knows only the letters of ASCII."""
        letters = (self & POSIX["Alpha"]).ranges
        return self | CharacterSet(tuple((first ^ 32, last ^ 32) for first, last in letters))

    @property
    def only_member(self) -> str | None:
        return chr(self.ranges[0][0]) if len(self.ranges) == 1 and len(set(self.ranges[0])) == 1 else None

    def pattern(self) -> str:
        """In a syntax that RE2 and Python share."""
        # No text holds a surrogate, and no pattern can.
        ranges = (self & ~span(0xD800, 0xDFFF)).ranges
        if not ranges:
            return rf"[^\x00-{chr(LAST_CODE_POINT)}]"
        if self.only_member:
            return _escaped(ranges[0][0])
        outside = (~self & ~span(0xD800, 0xDFFF)).ranges
        is_negated = ranges[-1][1] == LAST_CODE_POINT and bool(outside)
        items = ("-".join(map(_escaped, dict.fromkeys(ends))) for ends in (outside if is_negated else ranges))
        return f"[{'^' * is_negated}{''.join(items)}]"


def _escaped(code: int) -> str:
    return chr(code) if code > 127 or chr(code).isalnum() else rf"\x{code:02x}"


def span(first: int, last: int) -> CharacterSet:
    return CharacterSet(((first, last),))


def _between(*ends: str) -> CharacterSet:
    """Each argument is one character, or the two that start and end a range."""
    return CharacterSet(tuple((ord(each[0]), ord(each[-1])) for each in ends)) | CharacterSet()


EVERYTHING = span(0, LAST_CODE_POINT)
NEWLINE = _between("\n")
LINE_ENDS = _between("\n", "\r", "\x85", "\u2028\u2029")
POSIX = {
    "ASCII": span(0, 127),
    "Alnum": _between("az", "AZ", "09"),
    "Alpha": _between("az", "AZ"),
    "Blank": _between(" ", "\t"),
    "Cntrl": _between("\0\x1f", "\x7f"),
    "Digit": _between("09"),
    "Graph": _between("!~"),
    "Lower": _between("az"),
    "Print": _between(" ~"),
    "Punct": _between("!/", ":@", "[`", "{~"),
    "Space": _between(" ", "\t\r"),
    "Upper": _between("AZ"),
    "XDigit": _between("af", "AF", "09"),
}
BY_ESCAPE = {
    "d": POSIX["Digit"],
    "h": _between(" ", "\t", "\xa0", "\u1680", "\u180e", "\u2000\u200a", "\u202f", "\u205f", "\u3000"),
    "s": POSIX["Space"],
    "v": LINE_ENDS | _between("\x0b\x0c"),
    "w": POSIX["Alnum"] | _between("_"),
}


@cache
def _runs_of_categories() -> list[tuple[str, int, int]]:
    runs, first = [], 0
    for name, members in groupby(map(unicodedata.category, map(chr, range(LAST_CODE_POINT + 1)))):
        count = len(list(members))
        runs.append((name, first, first + count - 1))
        first += count
    return runs


def categories(*names: str) -> CharacterSet:
    """Unicode's general categories, such as `L` or `Nd`. The set is empty for a name that is none."""
    found = tuple((first, last) for name, first, last in _runs_of_categories() if name in names or name[0] in names)
    return CharacterSet(found) | CharacterSet()
