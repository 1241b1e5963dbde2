"""Upper, lower and title case, as Java has them.

DuckDB maps each letter to one other. So does Java, except for the few letters that are picked out here.
"""

import re

from .. import types
from ..callbacks import callback
from ..registry import Call, function
from ..types import BOOLEAN, STRING
from ..values import Value, each, let, sql, string
from .nested_parts import when
from .text_arguments import SURROGATE_PAIR, is_ascii, matches

# Ligatures and letters with accents whose capital is written as several characters. The common one, ß, is replaced.
_LONG_CAPITALS = r"[\x{149}\x{1F0}\x{390}\x{3B0}\x{587}\x{1E96}-\x{1E9A}\x{1F50}-\x{1FFC}\x{FB00}-\x{FB17}]"
# These are their own title case: ß, Georgian letters, and what Java holds as two halves.
_WITHOUT_TITLE_CASE = rf"[ß\x{{10D0}}-\x{{10FF}}]|{SURROGATE_PAIR}"

# A word as Java's BreakIterator finds it, in which punctuation may join two letters or two digits.
_MARKS = "\u0300-\u036f"
_LETTERS, _DIGITS = rf"(?:[^\W\d_\u3040-\u30ff\u4e00-\u9fa5][{_MARKS}]*)+", rf"(?:\d[{_MARKS}]*)+"
_WORD = re.compile(rf"(?:{_LETTERS}(?:[-_\u2010-\u2015\u00ad\u2027\"'.]{_LETTERS})*+|{_DIGITS}(?:[\"',.]{_DIGITS})*+)+")


@callback([STRING], STRING)
def _full_upper(text: str) -> str:
    return text.upper()


@callback([STRING], STRING)
def _lower_with_sigma(text: str) -> str:
    """A sigma has a form of its own as the last of several cased letters in a word."""

    def with_final_sigma(found: re.Match[str]) -> str:
        word = found[0]
        cased = [place for place, letter in enumerate(word) if letter.islower() or letter.isupper() or letter.istitle()]
        is_final = len(cased) > 1 and word[cased[-1]] == "Σ"
        return f"{word[: cased[-1]]}ς{word[cased[-1] + 1 :]}" if is_final else word

    return _WORD.sub(with_final_sigma, text).replace("Σ", "\N{GREEK SMALL LETTER SIGMA}").lower()


@function("upper ucase", STRING)
def _upper(_: Call, value: Value) -> Value:
    def mapped(text: Value) -> Value:
        simple = sql("upper(replace({0}, 'ß', 'SS'))", STRING, text)
        general = when(matches(text, _LONG_CAPITALS), _full_upper(text), simple)
        return when(is_ascii(text), sql("upper({0})", STRING, text), general)

    return let([value], mapped)


@function("lower lcase", STRING)
def lower(_: Call, value: Value) -> Value:
    def mapped(text: Value) -> Value:
        simple = sql("lower(replace({0}, 'İ', {1}))", STRING, text, string("İ".lower()))
        general = when(sql("contains({0}, 'Σ')", BOOLEAN, text), _lower_with_sigma(text), simple)
        return when(is_ascii(text), sql("lower({0})", STRING, text), general)

    return let([value], mapped)


@function("initcap", STRING)
def _initcap(call: Call, value: Value) -> Value:
    """Only a space starts a new word."""

    def title_case(letter: Value) -> Value:
        general = when(
            matches(letter, _WITHOUT_TITLE_CASE), letter, sql("translate(upper({0}), 'ǄǇǊǱ', 'ǅǈǋǲ')", STRING, letter)
        )
        return when(sql("strlen({0}) < 2", BOOLEAN, letter), sql("upper({0})", STRING, letter), general)

    def capitalized(word: Value) -> Value:
        return sql("{0} || substring({1}, 2)", STRING, let([sql("left({0}, 1)", STRING, word)], title_case), word)

    words = each(sql("string_split({0}, ' ')", types.array(STRING), lower(call, value)), capitalized)
    return sql("CASE WHEN {0} IS NOT NULL THEN concat_ws(' ', {0}) END", STRING, words)
