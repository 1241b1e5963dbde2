"""What Java's anchors and word boundaries mean, spelt out for each engine."""

from dataclasses import dataclass
from functools import cache

from .character_sets import LINE_ENDS, NEWLINE, categories

# Python looks behind only by a fixed distance, so a word boundary counts no more than this many accents on one letter.
MOST_ACCENTS = 3
_NOT_WITHIN_CRLF = r"(?!(?<=\r)\n)"


@dataclass(frozen=True)
class Anchor:
    re2: str
    python: str
    odd_texts: str | None = None  # An RE2 pattern that finds the texts for which `re2` would be wrong.


START = Anchor(r"\A", r"\A")
END = Anchor(r"\z", r"\Z")


def _line_ends(flags: str) -> tuple[str, str]:
    """The characters that end a line, and a test that passes unless it stands in the middle of a line's end."""
    return (NEWLINE.pattern(), "") if "d" in flags else (LINE_ENDS.pattern(), _NOT_WITHIN_CRLF)


def line_start(flags: str) -> Anchor:
    """With the flag `m`. No line starts at the end of the text."""
    ends, is_whole = _line_ends(flags)
    return Anchor("(?m:^)", rf"(?:\A|(?<={ends}){is_whole})(?!\Z)", rf"{(LINE_ENDS & ~NEWLINE).pattern()}|(?:\A|\n)\z")


def line_end(flags: str) -> Anchor:
    """With the flag `m`."""
    ends, is_whole = _line_ends(flags)
    return Anchor("(?m:$)", rf"(?={ends}|\Z){is_whole}", (LINE_ENDS & ~NEWLINE).pattern())


def last_line_end(flags: str) -> Anchor:
    """The end of the text, or the place before a line's end that closes it."""
    ends, is_whole = _line_ends(flags)
    closing = ends if "d" in flags else rf"\r\n|{ends}"
    return Anchor(r"\z", rf"(?=(?:{closing})?\Z){is_whole}", rf"{ends}\z")


@cache
def word_boundary(is_negated: bool) -> Anchor:
    """Up to version 18, Java's words have letters and digits of any script, with their accents. RE2's are ASCII."""
    numerals, accent = categories("Nl", "No").pattern()[1:-1], categories("Mn").pattern()
    word, base = rf"[^\W{numerals}]", rf"[^\W_{numerals}]"
    accented = "|".join(f"(?<={base}{accent}{{{count}}})" for count in range(1, MOST_ACCENTS + 1))
    boundary = (
        f"(?<=_)(?={accent})|(?!{accent})(?:(?:(?<={word})|{accented})(?!{word})|(?!(?<={word})|{accented})(?={word}))"
    )
    return Anchor(r"\B" if is_negated else r"\b", f"(?{'!' if is_negated else ':'}{boundary})", r"[^\x00-\x7f]")
