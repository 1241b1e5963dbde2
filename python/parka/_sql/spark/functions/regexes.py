"""Functions of regular expressions. DuckDB runs a constant pattern, and Python the rows that RE2 would get wrong."""

import re
from collections.abc import Callable

from ...._errors import BadInputError, UnsupportedError
from .. import types
from ..callbacks import callback
from ..coercion import ANY
from ..regex import matching
from ..regex.translation import Regex, replacement_parts, translated
from ..registry import Call, apply, function
from ..types import BOOLEAN, INT, STRING
from ..values import Value, constant, each, failure, let, sql, string
from .nested_parts import when
from .text_arguments import SURROGATE_PAIR, java_length, matches, settled, strictly_text

_TEXTS = types.array(STRING)
_LAST_GROUP_IN_DUCKDB = 9
_WHOLE_MATCH, _FIRST_GROUP, _NO_LIMIT = (constant(number, INT) for number in (0, 1, -1))

# Builds the result from the text and the pattern's translation, or gives None if DuckDB cannot compute it.
_InDuckDB = Callable[[Value, Regex], Value | None]


def _by_either_engine(call: Call, value: Value, pattern: Value, fast: _InDuckDB, slow: Callable[..., Value]) -> Value:
    """`slow` gets the text and the pattern."""
    pattern = settled(call, pattern)
    regex = translated(pattern.known) if isinstance(pattern.known, str) else None
    result = fast(value, regex) if regex and regex.re2 is not None else None
    if regex is None or result is None:
        return slow(value, pattern)
    if not regex.odd_texts:
        return result

    def guarded(text: Value) -> Value:
        usual = fast(text, regex)
        assert usual is not None
        return when(matches(text, "|".join(sorted(regex.odd_texts))), slow(text, pattern), usual)

    return let([value], guarded)


def _re2(regex: Regex) -> Value:
    assert regex.re2 is not None
    return string(regex.re2)


@callback([STRING, STRING], INT)
def _regex_position(text: str, pattern: str) -> int:
    found = next(matching.find_all(translated(pattern), text), None)
    return 0 if found is None else len(text[: found.start()].encode("utf-16-le")) // 2 + 1


@function("rlike regexp regexp_like", STRING)
def _rlike(call: Call, value: Value, pattern: Value) -> Value:
    return _by_either_engine(
        call,
        value,
        pattern,
        lambda text, regex: sql("regexp_matches({0}, {1})", BOOLEAN, text, _re2(regex)),
        lambda *operands: sql("{0} > 0", BOOLEAN, _regex_position(*operands)),
    )


@function("regexp_instr", STRING, STRING, INT)
def _regexp_instr(call: Call, value: Value, pattern: Value, group: Value | None = None) -> Value:
    """Spark passes over the group, unless it is null."""

    def fast(text: Value, regex: Regex) -> Value:
        def position(once: Value) -> Value:
            before = sql("regexp_extract({0}, {1}, 1)", STRING, once, string(rf"\A((?s:.*?))(?:{regex.re2})"))
            found = sql("regexp_matches({0}, {1})", BOOLEAN, once, _re2(regex))
            return sql("CASE WHEN NOT {0} THEN 0 ELSE {1} + 1 END", INT, found, java_length(before))

        return let([text], position)

    result = _by_either_engine(call, value, pattern, fast, _regex_position)
    return sql("CASE WHEN {0} IS NOT NULL THEN {1} END", INT, group, result) if group else result


def _group_of(regex: Regex, found: re.Match[str], group: int) -> str:
    regex.check_group(group)
    return found[group] or ""


@callback([STRING, STRING, INT], STRING)
def _regex_extract(text: str, pattern: str, group: int) -> str:
    regex = translated(pattern)
    return next((_group_of(regex, found, group) for found in matching.find_all(regex, text)), "")


@callback([STRING, STRING, INT], _TEXTS)
def _regex_extract_all(text: str, pattern: str, group: int) -> list[str]:
    regex = translated(pattern)
    return [_group_of(regex, found, group) for found in matching.find_all(regex, text)]


def _is_plain_group(regex: Regex, number: object) -> bool:
    """Any other is left to Python, which like Spark objects to it only in a row that matches."""
    return number in range(min(regex.groups, _LAST_GROUP_IN_DUCKDB) + 1) and number not in regex.stale_groups


@function("regexp_extract", STRING, STRING, INT)
def _regexp_extract(call: Call, value: Value, pattern: Value, group: Value = _FIRST_GROUP) -> Value:
    def fast(text: Value, regex: Regex) -> Value | None:
        is_plain = _is_plain_group(regex, group.known)
        return sql("regexp_extract({0}, {1}, {2})", STRING, text, _re2(regex), group) if is_plain else None

    return _by_either_engine(call, value, pattern, fast, lambda *operands: _regex_extract(*operands, group))


@function("regexp_extract_all", STRING, STRING, INT)
def _regexp_extract_all(call: Call, value: Value, pattern: Value, group: Value = _FIRST_GROUP) -> Value:
    def fast(text: Value, regex: Regex) -> Value | None:
        if regex.can_be_empty or not _is_plain_group(regex, group.known):
            return None
        found = sql("regexp_extract_all({0}, {1}, {2})", _TEXTS, text, _re2(regex), group)
        return each(found, lambda item: sql("coalesce({0}, '')", STRING, item)) if group.known else found

    return _by_either_engine(call, value, pattern, fast, lambda *operands: _regex_extract_all(*operands, group))


@function("regexp_count", STRING)
def _regexp_count(call: Call, value: Value, pattern: Value) -> Value:
    return sql("CAST(len({0}) AS INTEGER)", INT, _regexp_extract_all(call, value, pattern, _WHOLE_MATCH))


@function("regexp_substr", STRING)
def _regexp_substr(call: Call, value: Value, pattern: Value) -> Value:
    return sql("CASE WHEN {0} != '' THEN {0} END", STRING, _regexp_extract(call, value, pattern, _WHOLE_MATCH))


@callback([STRING, STRING, STRING], STRING)
def _regex_replace(text: str, pattern: str, replacement: str) -> str:
    return matching.replace_all(translated(pattern), text, replacement)


def _rewrite_for_re2(regex: Regex, replacement: str) -> str | None:
    try:
        parts = replacement_parts(regex, replacement)
    except (BadInputError, UnsupportedError):
        return None  # Python raises it again, for a row that matches.
    if not all(isinstance(part, str) or _is_plain_group(regex, part) for part in parts):
        return None
    return "".join(part.replace("\\", "\\\\") if isinstance(part, str) else f"\\{part}" for part in parts)


def _replaced(call: Call, value: Value, pattern: Value, replacement: Value) -> Value:
    def fast(text: Value, regex: Regex) -> Value | None:
        # RE2 allows no empty match straight after another match, as Java does.
        if regex.can_be_empty and not regex.is_at_start and replacement.known != "":
            return None

        def in_duckdb(whole: Value, rewrite: Value) -> Value:
            if regex.literal and isinstance(rewrite.known, str) and "\\" not in rewrite.known:
                return sql("replace({0}, {1}, {2})", STRING, whole, string(regex.literal), rewrite)
            return sql("regexp_replace({0}, {1}, {2}, 'g')", STRING, whole, _re2(regex), rewrite)

        def by_row(whole: Value, new: Value) -> Value:
            slow = _regex_replace(whole, string(regex.written), new)
            return when(matches(new, r"[$\\]"), slow, in_duckdb(whole, new))

        if not isinstance(replacement.known, str):
            return let([text, replacement], by_row)
        rewrite = _rewrite_for_re2(regex, replacement.known)
        return None if rewrite is None else in_duckdb(text, string(rewrite))

    return _by_either_engine(call, value, pattern, fast, lambda *operands: _regex_replace(*operands, replacement))


@function("regexp_replace", STRING, STRING, STRING, INT)
def _regexp_replace(call: Call, value: Value, pattern: Value, replacement: Value, start: Value | None = None) -> Value:
    position, replacement = call.constant(start, "a position") if start else 1, settled(call, replacement)
    if position == 1:
        return _replaced(call, value, pattern, replacement)
    if position is not None and position < 1:
        raise BadInputError(f"regexp_replace counts positions from 1, so it cannot start at {position}")

    def from_position(text: Value) -> Value:
        kept = sql("left({0}, {1} - 1)", STRING, text, constant(position, INT))
        rest = sql("substring({0}, {1})", STRING, text, constant(position, INT))
        is_past_end = sql("{0} = '' AND ({1} || {2}) IS NOT NULL", BOOLEAN, rest, pattern, replacement)
        result = when(is_past_end, text, sql("{0} || {1}", STRING, kept, _replaced(call, rest, pattern, replacement)))
        error = failure("regexp_replace cannot start after a character beyond U+FFFF, such as an emoji", STRING)
        return when(matches(kept, SURROGATE_PAIR), error, result)

    return let([value], from_position)


@callback([STRING, STRING, INT], _TEXTS)
def _regex_split(text: str, pattern: str, limit: int) -> list[str]:
    return matching.split(translated(pattern), text, limit)


@function("split", STRING, STRING, INT)
def _split(call: Call, value: Value, pattern: Value, limit: Value = _NO_LIMIT) -> Value:
    def fast(text: Value, regex: Regex) -> Value | None:
        if not isinstance(limit.known, int):
            return None
        if regex.literal:
            pieces = sql("string_split({0}, {1})", _TEXTS, text, string(regex.literal))
            with_rest = "CASE WHEN len({0}) > {1} THEN {0}[1:{1} - 1] || [concat_ws({2}, {0}[{1}:])] ELSE {0} END"
            return sql(with_rest, _TEXTS, pieces, limit, string(regex.literal)) if limit.known > 0 else pieces
        if limit.known > 0:
            return None
        if not regex.written:
            return sql("CASE WHEN {0} = '' THEN [''] ELSE string_split({0}, '') END", _TEXTS, text)
        return None if regex.can_be_empty else sql("string_split_regex({0}, {1})", _TEXTS, text, _re2(regex))

    return _by_either_engine(call, value, pattern, fast, lambda *operands: _regex_split(*operands, limit))


@function("str_to_map", ANY)
def _str_to_map(call: Call, text: Value, between_pairs: Value | None = None, within_pair: Value | None = None) -> Value:
    outer, inner = strictly_text(call, between_pairs or string(",")), strictly_text(call, within_pair or string(":"))

    def entry(pair: Value) -> Value:
        halves, kind = _split(call, pair, inner, constant(2, INT)), types.struct([("key", STRING), ("value", STRING)])
        return sql('struct_pack("key" := {0}[1], "value" := {0}[2])', kind, halves)

    entries = each(_split(call, strictly_text(call, text), outer), entry)
    return apply("map_from_entries", call, sql("CASE WHEN {0} IS NOT NULL THEN {1} END", entries.type, inner, entries))
