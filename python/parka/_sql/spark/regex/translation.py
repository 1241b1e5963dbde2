"""Translates a whole pattern of Java's, and the text that replaces its matches.

RE2 is fast, but has no look-around or back-references, and its anchors differ at some line ends. Python's `re`
backtracks as Java does. So a pattern is written for both, with a test for the texts that only Python gets right.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache

from ...._errors import BadInputError
from . import anchors
from .character_sets import BY_ESCAPE, EVERYTHING, LINE_ENDS, NEWLINE, CharacterSet, categories
from .reader import Reader

_UNBOUNDED = 2**31 - 1
_MOST_REPEATS_IN_RE2 = 1000
_DEEPEST_NESTING = 100


@dataclass(frozen=True)
class _Piece:
    re2: str | None  # None if RE2 has nothing that means the same.
    python: str
    shortest: int = 0  # Of its matches, in characters.
    longest: int = 0
    literal: str | None = None  # The one text that it matches.
    is_at_start: bool = False  # Whether it matches only where the text starts.

    def inside(self, before: str, after: str) -> "_Piece":
        re2 = None if self.re2 is None else before + self.re2 + after
        return replace(self, re2=re2, python=before + self.python + after)


def _joined(pieces: Sequence[_Piece], separator: str) -> tuple[str | None, str]:
    re2 = [piece.re2 for piece in pieces if piece.re2 is not None]
    return separator.join(re2) if len(re2) == len(pieces) else None, separator.join(piece.python for piece in pieces)


def _in_turn(pieces: Sequence[_Piece]) -> _Piece:
    literals = [piece.literal for piece in pieces if piece.literal is not None]
    return _Piece(
        *_joined(pieces, ""),
        sum(piece.shortest for piece in pieces),
        sum(piece.longest for piece in pieces),
        "".join(literals) if len(literals) == len(pieces) else None,
        any(piece.is_at_start for piece in pieces[:1]),
    )


def _one_of(pieces: Sequence[_Piece]) -> _Piece:
    if len(pieces) == 1:
        return pieces[0]
    shortest, longest = min(piece.shortest for piece in pieces), max(piece.longest for piece in pieces)
    return _Piece(*_joined(pieces, "|"), shortest, longest, None, all(piece.is_at_start for piece in pieces))


@dataclass
class Regex:
    written: str
    python: re.Pattern[str] = field(init=False)
    re2: str | None = None
    odd_texts: set[str] = field(default_factory=set)  # RE2 patterns. Where one is found, `re2` may be wrong.
    literal: str | None = None
    can_be_empty: bool = False
    is_at_start: bool = False
    groups: int = 0
    names: dict[str, int] = field(default_factory=dict)
    # When Java backtracks, it leaves in these groups what a failed attempt captured.
    stale_groups: set[int] = field(default_factory=set)
    refused_texts: dict[str, str] = field(default_factory=dict)  # Python's patterns, each with a description.

    def check_group(self, number: int) -> None:
        if not 0 <= number <= self.groups:
            raise BadInputError(f"the regular expression '{self.written}' has no group {number}")
        if number in self.stale_groups:
            construct = f"reading group {number}, which is within a look-around, an atomic group or a repeated one,"
            raise Reader(self.written).unsupported(construct)


class _Translator:
    def __init__(self, pattern: str) -> None:
        self._reader, self._regex = Reader(pattern), Regex(pattern)
        self._depth = 0
        self._closed_groups: set[int] = set()
        self._referenced_groups: set[int] = set()
        self._sets_with_pairs = 0  # How many so far hold a character that Java counts as two.

    def _set(self, members: CharacterSet) -> _Piece:
        self._sets_with_pairs += any(last >= 0x10000 or first <= 0xDFFF <= last for first, last in members.ranges)
        text, only = members.pattern(), members.only_member
        return _Piece(text, text, 1, 1, None if only and "\ud800" <= only <= "\udfff" else only)

    def _anchor(self, anchor: anchors.Anchor) -> _Piece:
        if anchor.odd_texts:
            self._regex.odd_texts.add(anchor.odd_texts)
        return _Piece(anchor.re2, anchor.python, is_at_start=anchor == anchors.START)

    def _anchor_named(self, name: str) -> _Piece:
        flags = self._reader.flags
        if name in (r"\b", r"\B"):
            many_accents = f"{categories('Mn').pattern()}{{{anchors.MOST_ACCENTS + 1}}}"
            self._regex.refused_texts[many_accents] = f"more than {anchors.MOST_ACCENTS} accents on one letter"
            return self._anchor(anchors.word_boundary(name == r"\B"))
        if "m" in flags and name in ("^", "$"):
            return self._anchor(anchors.line_start(flags) if name == "^" else anchors.line_end(flags))
        if name in ("$", r"\Z"):
            return self._anchor(anchors.last_line_end(flags))
        return self._anchor(anchors.END if name == r"\z" else anchors.START)

    def _reference(self, found: re.Match[str]) -> _Piece:
        """A number takes as many digits as still name a group."""
        digits = found[1] or ""
        while len(digits) > 1 and int(digits) > self._regex.groups:
            digits = digits[:-1]
            self._reader.give_back(1)
        number = int(digits) if digits else self._regex.names.get(found[2])
        if number not in self._closed_groups:
            raise self._reader.unsupported(f"{found[0]}, which names no group that is closed before it,")
        self._referenced_groups.add(number)
        return _Piece(None, f"(?{'ai' if 'i' in self._reader.flags else ''}:(?P=g{number}))", 0, _UNBOUNDED)

    def _set_flags(self, found: re.Match[str]) -> None:
        flags = set(self._reader.flags + found[1]) - set(found[2] or "")
        if flags & set("cU") or flags >= set("iu"):
            raise self._reader.unsupported(f"the flag {min(flags & set('cuU'))}")
        self._reader.flags = "".join(flags)

    def _rest_of_group(self, outer_flags: str) -> list[_Piece]:
        self._depth += 1
        if self._depth > _DEEPEST_NESTING:
            raise self._reader.unsupported(f"a nesting of more than {_DEEPEST_NESTING} groups")
        choices = self._alternatives()
        if not self._reader.take(r"\)"):
            raise self._reader.malformed("a ( that is not closed")
        self._depth, self._reader.flags = self._depth - 1, outer_flags
        return choices

    def _capture(self, name: str | None) -> _Piece:
        self._regex.groups += 1
        number = self._regex.groups
        if name and self._regex.names.setdefault(name, number) != number:
            raise self._reader.malformed(f"two groups named {name}")
        body = _one_of(self._rest_of_group(self._reader.flags))
        self._closed_groups.add(number)
        return replace(body.inside("(", ")"), python=f"(?P<g{number}>{body.python})")

    def _mark_stale(self, first_group: int) -> None:
        self._regex.stale_groups.update(range(first_group, self._regex.groups + 1))

    def _look_around(self, kind: str) -> _Piece:
        """Or an atomic group."""
        first_group, sets_with_pairs = self._regex.groups + 1, self._sets_with_pairs
        choices = self._rest_of_group(self._reader.flags)
        self._mark_stale(first_group)
        if not kind.startswith("<"):
            body = replace(_one_of(choices), re2=None).inside(f"(?{kind}", ")")
            return body if kind == ">" else _Piece(None, body.python)

        if any(choice.shortest != choice.longest for choice in choices):
            raise self._reader.unsupported("a look-behind of varying length")
        if self._sets_with_pairs > sets_with_pairs:
            self._regex.refused_texts["[\U00010000-\U0010ffff]"] = "a character beyond U+FFFF, such as an emoji"
        tests = ("|" if kind == "<=" else "").join(f"(?{kind}{choice.python})" for choice in choices)
        return _Piece(None, f"(?:{tests})")

    def _atom(self) -> _Piece:
        reader = self._reader
        if found := reader.take(r"\((?:\?<([A-Za-z][A-Za-z\d]*)>|(?!\?))"):
            return self._capture(found[1])
        if found := reader.take(r"\(\?(<?[=!]|>)"):
            return self._look_around(found[1])
        if found := reader.take(r"\(\?([cdimsuUx]*)(?:-([cdimsuUx]*))?:"):
            outer_flags = reader.flags
            self._set_flags(found)
            return _one_of(self._rest_of_group(outer_flags)).inside("(?:", ")")
        if reader.sees(r"\("):
            raise reader.malformed("a group of an unknown kind")
        if found := reader.take(r"[*+?{]"):
            raise reader.malformed(rf"a {found[0]} that repeats nothing; write \{found[0]} for the character")
        if found := reader.take(r"[$^]|\\[AbBzZ]"):
            return self._anchor_named(found[0])
        if found := reader.take(r"\\(?:([1-9]\d{0,8})|k<(\w+)>)"):
            return self._reference(found)
        if reader.take(r"\\R"):
            if reader.sees("[*+?{]"):
                raise reader.unsupported(r"a repeated \R, for which [\r\n]+ may do,")
            return _one_of([_Piece(r"\r\n", r"\r\n", 2, 2), self._set(BY_ESCAPE["v"])]).inside("(?:", ")")
        if reader.take(r"\."):
            return self._set(EVERYTHING if "s" in reader.flags else ~(NEWLINE if "d" in reader.flags else LINE_ENDS))
        return self._set(reader.characters())

    def _counts(self) -> tuple[int, int] | None:
        if found := self._reader.take("[*+?]"):
            return int(found[0] == "+"), 1 if found[0] == "?" else _UNBOUNDED
        found = self._reader.take(r"\{(\d{1,9})(,(\d{0,9}))?\}")
        if found is None:
            return None
        least = int(found[1])
        most = int(found[3] or _UNBOUNDED) if found[2] else least
        if most < least:
            raise self._reader.malformed(f"counts that run backwards, {found[0]}")
        return least, most

    def _repeated_atom(self) -> _Piece:
        first_group = self._regex.groups + 1
        atom = self._atom()
        counts = self._counts()
        if counts is None:
            return atom

        least, most = counts
        is_lazy = bool(self._reader.take(r"\?"))
        is_possessive = not is_lazy and self._reader.take(r"\+")
        if atom.shortest == 0 and counts != (0, 1):
            # The engines differ in when they stop repeating an empty match.
            raise self._reader.unsupported("repeating something that may be empty")
        if atom.shortest == atom.longest and counts != (0, 1):
            self._mark_stale(first_group + atom.python.startswith("(?P<"))

        bounds = f"{{{least},{'' if most == _UNBOUNDED else most}}}" + "?" * is_lazy
        piece = atom.inside("(?:", ")" + bounds)
        if is_possessive:
            self._mark_stale(first_group)
            piece = replace(atom, re2=None).inside("(?>(?>", f"){bounds})")
        fits_re2 = max(least, most % _UNBOUNDED) <= _MOST_REPEATS_IN_RE2
        return _Piece(piece.re2 if fits_re2 else None, piece.python, atom.shortest * least, atom.longest * most)

    def _alternatives(self) -> list[_Piece]:
        choices: list[list[_Piece]] = [[]]
        while not self._reader.sees(r"\)|\Z"):
            if self._reader.take(r"\|"):
                choices.append([])
            elif found := self._reader.take(r"\(\?([cdimsuUx]*)(?:-([cdimsuUx]*))?\)"):
                self._set_flags(found)
            else:
                choices[-1].append(self._repeated_atom())
        return [_in_turn(pieces) for pieces in choices]

    def whole(self) -> Regex:
        piece, regex = _one_of(self._alternatives()), self._regex
        if self._reader.sees(r"\)"):
            raise self._reader.malformed("a ) that closes nothing")
        for number in self._referenced_groups:
            regex.check_group(number)
        regex.python, regex.re2, regex.literal = re.compile(piece.python), piece.re2, piece.literal
        regex.can_be_empty, regex.is_at_start = piece.shortest == 0, piece.is_at_start
        return regex


@lru_cache(maxsize=1024)
def translated(pattern: str) -> Regex:
    try:
        return _Translator(pattern).whole()
    except (RecursionError, OverflowError, re.error):
        raise Reader(pattern).unsupported("such a depth or length") from None


def replacement_parts(regex: Regex, replacement: str) -> list[str | int]:
    """Plain characters, and the numbers of groups. A number takes as many digits as still name a group."""
    parts: list[str | int] = []
    for found in re.finditer(r"\$(\d+)|\$\{(\w+)\}|\\(.)|(.)", replacement, re.DOTALL | re.ASCII):
        digits, name, escaped, plain = found.groups()
        if plain in ("$", "\\") or (name and name not in regex.names):
            raise BadInputError(rf"the replacement '{replacement}' has a stray $ or \; put a \ before the character")
        if digits:
            size = 1
            while size < len(digits) and int(digits[: size + 1]) <= regex.groups:
                size += 1
            parts += [int(digits[:size]), *digits[size:]]
        else:
            parts.append(regex.names[name] if name else escaped or plain)
    for part in parts:
        if isinstance(part, int):
            regex.check_group(part)
    return parts
