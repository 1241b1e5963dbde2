"""Reads the characters of a Java pattern: plain ones, escapes and classes in brackets."""

import re

from ...._errors import BadInputError, UnsupportedError
from ...syntax import refuse
from .character_sets import BY_ESCAPE, LAST_CODE_POINT, POSIX, CharacterSet, categories, span

_CONTROLS = {"a": 7, "t": 9, "n": 10, "f": 12, "r": 13, "e": 27}
_IGNORED_IN_COMMENTS_MODE = re.compile(r"(?:[ \t-\r]|#[^\n\r]*)*")


def _without_quotes(pattern: str) -> str:
    def escaped(found: re.Match[str]) -> str:
        return found[0] if found[1] is None else "".join(rf"\x{{{ord(letter):x}}}" for letter in found[1])

    return re.sub(r"\\Q(.*?)(?:\\E|\Z)|\\.", escaped, pattern, flags=re.DOTALL)


class Reader:
    def __init__(self, pattern: str) -> None:
        self._written, self._text, self._position = pattern, _without_quotes(pattern), 0
        self.flags = ""  # The letters of those that are on.

    def malformed(self, fault: str) -> BadInputError:
        return BadInputError(f"the regular expression '{self._written}' has {fault}")

    def unsupported(self, construct: str) -> UnsupportedError:
        return refuse(f"{construct} in the regular expression '{self._written}'")

    def sees(self, expected: str) -> re.Match[str] | None:
        """Matches one of Python's patterns against what comes next."""
        if "x" in self.flags and (ignored := _IGNORED_IN_COMMENTS_MODE.match(self._text, self._position)):
            self._position = ignored.end()
        return re.compile(expected, re.DOTALL | re.ASCII).match(self._text, self._position)

    def take(self, expected: str) -> re.Match[str] | None:
        if found := self.sees(expected):
            self._position = found.end()
        return found

    def give_back(self, count: int) -> None:
        self._position -= count

    def _code_point(self) -> int:
        if found := self.take(r"\\u([Dd][89ABab][\dA-Fa-f]{2})\\u([Dd][C-Fc-f][\dA-Fa-f]{2})"):
            return ord(bytes.fromhex(found[1] + found[2]).decode("utf-16-be"))
        if found := self.take(r"\\(?:u([\dA-Fa-f]{4})|x([\dA-Fa-f]{2})|x\{([\dA-Fa-f]{1,8})\})"):
            code = int(found[1] or found[2] or found[3], 16)
            if code > LAST_CODE_POINT:
                raise self.malformed(f"no character at {found[0]}")
            return code
        if found := self.take(r"\\0([0-3][0-7]{2}|[0-7]{1,2})"):
            return int(found[1], 8)
        if found := self.take(r"\\c([!-\[\]-~])"):
            return ord(found[1]) ^ 64
        if found := self.take(r"\\([atnfre])"):
            return _CONTROLS[found[1]]
        if found := self.take(r"\\[^A-Za-z\d]|[^\\]"):
            return ord(found[0][-1])
        if found := self.take(r"\\[GNX]"):
            raise self.unsupported(found[0])
        found = self.take(r"\\.?")
        raise self.malformed(f"a bad escape, {found[0]}" if found else "a [ that is not closed")

    def _property(self, name: str) -> CharacterSet:
        if name in POSIX:
            return self._cased(POSIX[name])
        name = re.sub("^(Is|gc=|general_category=)", "", name)
        is_any_case = name == "LC" or ("i" in self.flags and name in ("Lu", "Ll", "Lt"))
        members = categories("Lu", "Ll", "Lt") if is_any_case else categories(name)
        if not members.ranges:
            raise self.unsupported(rf"\p{{{name}}}, which is no general category of Unicode's nor a POSIX class,")
        return members

    def _named_set(self) -> CharacterSet | None:
        if found := self.take(r"\\([dhswvDHSWV])"):
            members = BY_ESCAPE[found[1].lower()]
        elif found := self.take(r"\\([pP])(?:\{([^}]+)\}|([A-Z]))"):
            members = self._property(found[2] or found[3])
        else:
            return None
        return ~members if found[1].isupper() else members

    def _cased(self, members: CharacterSet) -> CharacterSet:
        return members.in_both_cases() if "i" in self.flags else members

    def _class_item(self) -> CharacterSet:
        if self.take(r"\["):
            return self._class()
        if self.sees(r"\\v-"):
            raise self.unsupported(r"\v before a dash")
        if members := self._named_set():
            return members
        first = last = self._code_point()
        if self.take(r"-(?![\[\]])"):
            last = self._code_point()
        if last < first:
            raise self.malformed("a range of characters that runs backwards")
        return self._cased(span(first, last))

    def _class(self) -> CharacterSet:
        """What follows an opening bracket. `&&` intersects all that is before it with all that comes after."""
        if "x" in self.flags and re.match(r"(?:\\.|[^\]\\])*?[\s#]", self._text[self._position :], re.DOTALL):
            raise self.unsupported("a space or a # within brackets, under the flag x,")
        is_negated, operands = self.take(r"\^"), list[CharacterSet]()
        while not operands or self.take("&&"):
            if self.sees(r"[&\]]" if operands else "&&"):
                raise self.unsupported("&& without a set on each side")
            members = self._class_item()
            while not self.sees(r"&&|\]"):
                if operands and self.sees("&"):
                    raise self.unsupported("& after &&")
                members |= self._class_item()
            operands.append(members & operands[-1] if operands else members)
        self.take(r"\]")
        return ~operands[-1] if is_negated else operands[-1]

    def characters(self) -> CharacterSet:
        """Those that the next item matches, if it matches exactly one."""
        if self.take(r"\["):
            return self._class()
        if members := self._named_set():
            return members
        code = self._code_point()
        return self._cased(span(code, code))
