"""Functions that measure, join, pad and rewrite text."""

from ...._errors import BadInputError
from .. import types
from ..callbacks import callback
from ..coercion import ANY
from ..registry import Call, function, template
from ..types import BIGINT, BINARY, BOOLEAN, INT, STRING, Kind
from ..values import Value, constant, each, failure, let, over_items, slots, sql, string
from .arrays import concatenated, reversed_array
from .nested_parts import when
from .text_arguments import (
    SURROGATE_PAIR,
    TEXT_OR_BYTES,
    all_text_or_all_bytes,
    is_ascii,
    matches,
    settled,
    strictly_text,
)

_TEXTS = types.array(STRING)


@function("octet_length", TEXT_OR_BYTES)
def _octet_length(_: Call, value: Value) -> Value:
    return sql(f"CAST({'strlen' if value.type == STRING else 'octet_length'}({{0}}) AS INTEGER)", INT, value)


@function("bit_length", TEXT_OR_BYTES)
def _bit_length(call: Call, value: Value) -> Value:
    return sql("{0} * 8", INT, _octet_length(call, value))


@function("length len char_length character_length", TEXT_OR_BYTES)
def length(call: Call, value: Value) -> Value:
    return sql("CAST(length({0}) AS INTEGER)", INT, value) if value.type == STRING else _octet_length(call, value)


@function("concat ||", ANY)
def _concat(call: Call, *parts: Value) -> Value:
    if not parts:
        return string("")
    if any((part.type.nearest or part.type).kind == Kind.ARRAY for part in parts):
        return concatenated(call, list(parts))
    ready = all_text_or_all_bytes(call, *parts)
    return sql(f"CAST({slots(len(ready), ' || ')} AS {{type}})", ready[0].type, *ready)


@function("concat_ws", STRING, (STRING, _TEXTS))
def _concat_ws(_: Call, separator: Value, *parts: Value) -> Value:
    return sql(f"concat_ws({slots(1 + max(len(parts), 1))})", STRING, separator, *parts or [string("")])


@function("reverse", (STRING, Kind.ARRAY))
def _reverse(_: Call, value: Value) -> Value:
    if value.kind == Kind.ARRAY:
        return reversed_array(value)

    def by_code_point(text: Value) -> Value:
        # DuckDB's `reverse` would keep a letter and its accents together.
        slow = sql("concat_ws('', list_reverse(string_split({0}, '')))", STRING, text)
        return when(sql("NOT {0}", BOOLEAN, is_ascii(text)), slow, sql("reverse({0})", STRING, text))

    return let([value], by_code_point)


@function("trim ltrim rtrim", STRING)
def _trim(call: Call, first: Value, second: Value | None = None) -> Value:
    """With two arguments, the characters to take off come first."""
    text, characters = (second, first) if second else (first, string(" "))
    return sql(f"{call.name}({{0}}, {{1}})", STRING, text, characters)


@function("btrim", STRING)
def _btrim(_: Call, text: Value, characters: Value | None = None) -> Value:
    return sql("trim({0}, {1})", STRING, text, characters or string(" "))


def _padded_text(side: str, text: Value, size: Value, filler: Value) -> Value:
    if isinstance(filler.known, str) and filler.known:
        return sql(f"{side}({{0}}, {{1}}, {{2}})", STRING, text, size, filler)
    cut = "left({0}, CASE WHEN {1} < 0 THEN 0 ELSE {1} END)"
    return sql(f"CASE WHEN {{2}} = '' THEN {cut} ELSE {side}({{0}}, {{1}}, {{2}}) END", STRING, text, size, filler)


@function("lpad rpad", ANY, INT, ANY)
def _pad(call: Call, value: Value, size: Value, filler: Value | None = None) -> Value:
    usual = constant(b"\0", BINARY) if value.type == BINARY else string(" ")
    value, filler = all_text_or_all_bytes(call, value, filler or usual)
    if value.type == STRING:
        return _padded_text(call.name, value, size, filler)

    def padded_bytes(data: Value, count: Value, pad: Value) -> Value:
        digits, pad_digits = (sql("hex({0})", STRING, each) for each in (data, pad))
        result = _padded_text(call.name, digits, sql("{0} * 2", INT, count), pad_digits)
        is_negative = sql("{0} < 0 AND {1} IS NOT NULL AND {2} IS NOT NULL", BOOLEAN, count, data, pad)
        error = failure(f"{call.name} of binary values needs a length of 0 or more", BINARY)
        return when(is_negative, error, sql("unhex({0})", BINARY, result))

    return let([value, size, filler], padded_bytes)


template("repeat", [STRING, INT], STRING, "repeat({0}, {1})")
template("space", [INT], STRING, "repeat(' ', {0})")
template("ascii", [STRING], INT, "ascii({0})")
template("chr char", [BIGINT], STRING, "CASE WHEN {0} < 0 THEN '' ELSE chr(CAST({0} & 255 AS INTEGER)) END")


@function("elt", INT, ANY)
def _elt(call: Call, position: Value, first: Value, *others: Value) -> Value:
    choices = all_text_or_all_bytes(call, first, *others)
    branches = " ".join(f"WHEN {{0}} = {number} THEN {{{number}}}" for number in range(1, len(choices) + 1))
    return sql(f"CASE {branches} END", choices[0].type, position, *choices)


@function("replace", STRING)
def _replace(_: Call, text: Value, old: Value, new: Value | None = None) -> Value:
    return sql("replace({0}, {1}, {2})", STRING, text, old, new or string(""))


@callback([STRING, STRING, STRING], STRING)
def _translate_with_nul(text: str, old: str, new: str) -> str:
    pairs = zip(old, new.ljust(len(old), "\0"), strict=False)
    return text.translate({ord(letter): other.strip("\0") for letter, other in reversed(list(pairs))})


@function("translate", STRING)
def _translate(call: Call, text: Value, old: Value, new: Value) -> Value:
    """Spark takes a NUL among the new characters to mean that the old one is dropped."""

    def plain(*operands: Value) -> Value:
        return sql("translate({0}, {1}, {2})", STRING, *operands)

    def checked(*operands: Value) -> Value:
        has_nul = sql("contains({0}, chr(0))", BOOLEAN, operands[2])
        return when(has_nul, _translate_with_nul(*operands), plain(*operands))

    new = settled(call, new)
    is_plain = isinstance(new.known, str) and "\0" not in new.known
    return plain(text, old, new) if is_plain else let([text, old, new], checked)


@function("levenshtein", STRING, STRING, INT)
def _levenshtein(_: Call, left: Value, right: Value, limit: Value | None = None) -> Value:
    distance = sql("CAST(levenshtein({0}, {1}) AS INTEGER)", INT, left, right)
    if limit is None:
        return distance
    # Spark takes a null for 0 in some plans, and gives null in others.
    error = failure("the threshold of levenshtein cannot be null", INT)
    template = "CASE WHEN {0} <= {1} THEN {0} WHEN {0} > {1} THEN -1 WHEN {0} IS NOT NULL THEN {2} END"
    return sql(template, INT, distance, limit, error)


_ALPHABET = "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
_SOUNDS = "0123012-02245501262301-202"  # By letter. A 0 parts two equal sounds, and a dash does not.


@function("soundex", ANY)
def _soundex(call: Call, value: Value) -> Value:
    def coded(text: Value) -> Value:
        letters = sql("upper(regexp_replace({0}, '[^A-Za-z]', 'A', 'g'))", STRING, text)
        sounds = sql(f"translate({{0}}, '{_ALPHABET}', '{_SOUNDS}')", STRING, letters)
        runs = sql(
            "regexp_extract_all(left({0}, 1) || replace({0}[2:], '-', ''), '-|0+|1+|2+|3+|4+|5+|6+')", _TEXTS, sounds
        )
        digits = each(sql("{0}[2:]", _TEXTS, runs), lambda run: sql("left({0}, 1)", STRING, run))
        code = sql("rpad(upper(left({0}, 1)) || replace(concat_ws('', {1}), '0', ''), 4, '0')", STRING, text, digits)
        return when(matches(text, "^[A-Za-z]"), code, text)

    return let([strictly_text(call, value)], coded)


@function("luhn_check", STRING)
def _luhn_check(_: Call, value: Value) -> Value:
    def weighted(digit: Value, position: Value) -> Value:
        return sql("strpos(CASE WHEN {1} % 2 = 1 THEN '123456789' ELSE '516273849' END, {0})", BIGINT, digit, position)

    def checked(text: Value) -> Value:
        digits = sql("string_split(reverse({0}), '')", _TEXTS, text)
        terms = over_items("list_transform", digits, weighted, with_position=True)
        result = sql("{0} AND list_sum({1}) % 10 = 0", BOOLEAN, matches(text, "^[0-9]+$"), terms)
        error = failure("luhn_check takes only the digits 0 to 9", BOOLEAN)
        return when(matches(text, r"^\p{Nd}*[^\P{Nd}0-9]\p{Nd}*$"), error, result)

    return let([value], checked)


def _mask_character(call: Call, value: Value) -> str | None:
    character: str | None = call.constant(strictly_text(call, value), "a character")
    if character is not None and (len(character) != 1 or ord(character) > 0xFFFF):
        raise BadInputError(f"mask puts one character in the place of another, not '{character}'")
    return character


@function("mask", ANY)
def _mask(call: Call, value: Value, *given: Value) -> Value:
    """The further arguments stand in for capitals, small letters, digits and all else. A null keeps them."""
    if len(given) > 4:
        raise BadInputError(f"mask takes 1 to 5 arguments, not {1 + len(given)}")
    usual = ["X", "x", "n", None]
    upper, lower, digit, other = [_mask_character(call, each) for each in given] + usual[len(given) :]

    def masked(letter: Value) -> Value:
        result = string(other) if other else letter
        for category, stand_in in (("Lu", upper), ("Ll", lower), ("Nd", digit)):
            result = when(matches(letter, rf"\p{{{category}}}"), string(stand_in) if stand_in else letter, result)
        return when(matches(letter, SURROGATE_PAIR), string(other * 2) if other else letter, result)

    letters = each(sql("string_split({0}, '')", _TEXTS, strictly_text(call, value)), masked)
    return sql("CASE WHEN {0} IS NOT NULL THEN concat_ws('', {0}) END", STRING, letters)
