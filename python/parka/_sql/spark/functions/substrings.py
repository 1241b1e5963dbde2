"""Functions that find a part of a text or of a binary value, or cut one out."""

from ...._errors import BadInputError
from .. import types
from ..callbacks import callback
from ..coercion import ANY
from ..registry import Call, function, template
from ..types import BINARY, BOOLEAN, INT, STRING
from ..values import Value, constant, failure, let, sql
from .nested_parts import when
from .strings import length
from .text_arguments import TEXT_OR_BYTES, all_text_or_all_bytes, settled

_TO_THE_END = constant(INT.limits[1], INT)
_TESTS = {"contains": "contains", "startswith": "prefix", "endswith": "suffix"}


def _not_negative(count: Value) -> Value:
    if isinstance(count.known, int):
        return constant(max(count.known, 0), INT)
    return sql("CASE WHEN {0} < 0 THEN 0 ELSE {0} END", INT, count)


@function("substring substr", TEXT_OR_BYTES, INT)
def _substring(_: Call, value: Value, start: Value, count: Value = _TO_THE_END) -> Value:
    """A negative start counts from the end, and 0 is taken for 1."""
    if isinstance(start.known, int):
        start = constant(start.known or 1, INT)
    else:
        start = sql("CASE WHEN {0} = 0 THEN 1 ELSE {0} END", INT, start)
    if value.type == STRING:
        return sql("substring({0}, {1}, {2})", STRING, value, start, _not_negative(count))

    def of_bytes(data: Value, position: Value) -> Value:
        before = sql("CASE WHEN {1} < 0 THEN octet_length({0}) + {1} ELSE {1} - 1 END", types.BIGINT, data, position)
        part = "array_slice({0}, greatest({1}, 0) + 1, greatest({1} + {2}, 0))"
        return sql(f"CASE WHEN {{1}} + {{2}} IS NOT NULL THEN {part} END", BINARY, data, before, _not_negative(count))

    return let([value, start], of_bytes)


@function("left", TEXT_OR_BYTES, INT)
def _left(call: Call, value: Value, count: Value) -> Value:
    return _substring(call, value, constant(1, INT), count)


@function("right", STRING, INT)
def _right(_: Call, text: Value, count: Value) -> Value:
    return sql("right({0}, {1})", STRING, text, _not_negative(count))


@function("overlay", TEXT_OR_BYTES, TEXT_OR_BYTES, INT)
def _overlay(call: Call, value: Value, patch: Value, start: Value, count: Value | None = None) -> Value:
    if value.type != patch.type:
        raise BadInputError("overlay cannot mix string with binary; write a CAST")

    def patched(whole: Value, new: Value, position: Value, given: Value) -> Value:
        replaced = sql("CASE WHEN {0} < 0 THEN {1} ELSE {0} END", INT, given, length(call, new))
        before = _left(call, whole, sql("{0} - 1", INT, position))
        after = _substring(call, whole, sql("{0} + {1}", INT, position, replaced))
        return sql("CAST({0} || {1} || {2} AS {type})", whole.type, before, new, after)

    return let([value, patch, start, count or constant(-1, INT)], patched)


@function("contains startswith endswith", ANY)
def _has_part(call: Call, whole: Value, part: Value) -> Value:
    operands = all_text_or_all_bytes(call, whole, part)
    if operands[0].type == BINARY:
        # A comma after each byte's digits keeps a match from starting within a byte.
        operands = [sql(r"regexp_replace(hex({0}), '..', '\0,', 'g')", STRING, each) for each in operands]
    return sql(f"{_TESTS[call.name]}({{0}}, {{1}})", BOOLEAN, *operands)


template("instr", [STRING, STRING], INT, "CAST(instr({0}, {1}) AS INTEGER)")


@function("locate position", STRING, STRING, INT)
def _locate(_: Call, part: Value, text: Value, start: Value | None = None) -> Value:
    if start is None or start.known == 1:
        return sql("CAST(instr({0}, {1}) AS INTEGER)", INT, text, part)
    found = "CAST(coalesce(nullif(instr(substring({1}, {2}), {0}), 0) + {2} - 1, 0) AS INTEGER)"
    edges = "WHEN {2} IS NULL THEN 0 WHEN {0} IS NULL OR {1} IS NULL THEN NULL WHEN {2} < 1 THEN 0 WHEN {0} = '' THEN 1"
    return sql(f"CASE {edges} ELSE {found} END", INT, part, text, start)


@function("find_in_set", STRING)
def _find_in_set(_: Call, word: Value, words: Value) -> Value:
    position = "CAST(coalesce(list_position(string_split({1}, ','), {0}), 0) AS INTEGER)"
    return sql(f"CASE WHEN {{0}} IS NOT NULL AND {{1}} IS NOT NULL THEN {position} END", INT, word, words)


@function("split_part", STRING, STRING, INT)
def _split_part(_: Call, text: Value, separator: Value, number: Value) -> Value:
    if isinstance(separator.known, str) and separator.known and isinstance(number.known, int) and number.known:
        return sql("split_part({0}, {1}, {2})", STRING, text, separator, number)
    error = failure("split_part counts the parts from 1, or from -1 at the end, not from 0", STRING)
    edges = "WHEN {0} IS NULL OR {1} IS NULL OR {2} IS NULL THEN NULL WHEN {2} = 0 THEN {3}"
    unsplit = "WHEN {1} = '' THEN CASE WHEN {2} IN (1, -1) THEN {0} ELSE '' END"
    return sql(
        f"CASE {edges} {unsplit} ELSE split_part({{0}}, {{1}}, {{2}}) END", STRING, text, separator, number, error
    )


@callback([STRING, STRING, INT], STRING)
def _substring_index_with_overlaps(text: str, separator: str, count: int) -> str:
    places = [place for place in range(len(text)) if text.startswith(separator, place)]
    if not separator or not count:
        return ""
    if abs(count) > len(places):
        return text
    return text[: places[count - 1]] if count > 0 else text[places[count] + len(separator) :]


@function("substring_index", STRING, STRING, INT)
def _substring_index(call: Call, value: Value, separator: Value, number: Value) -> Value:
    """Spark counts separators that overlap, as the two of '::' in ':::', which a split would not."""

    def outer_parts(text: Value, mark: Value, count: Value) -> Value:
        parts = sql("string_split({0}, {1})", types.array(STRING), text, mark)
        kept = sql(
            "CASE WHEN {1} >= 0 THEN {0}[1:{1}] ELSE {0}[greatest({1}, -len({0})):] END", parts.type, parts, count
        )
        is_given = "{0} IS NOT NULL AND {1} IS NOT NULL"
        result = sql(f"CASE WHEN {is_given} THEN concat_ws({{2}}, {{3}}) END", STRING, text, count, mark, kept)
        if isinstance(mark.known, str) and mark.known:
            word = mark.known
            overlaps = [word[:shift] + word for shift in range(1, len(word)) if word.startswith(word[shift:])]
            tests = [sql("contains({0}, {1})", BOOLEAN, text, constant(each, STRING)) for each in overlaps]
        else:
            tests = [sql("{0} = '' OR contains({0}[2:], left({0}, 1))", BOOLEAN, mark)]
        for test in tests:
            result = when(test, _substring_index_with_overlaps(text, mark, count), result)
        return result

    return let([value, settled(call, separator), number], outer_parts)
