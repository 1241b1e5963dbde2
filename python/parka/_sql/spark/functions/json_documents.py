"""JSON as Spark's library, Jackson, reads and copies it, and the tests for where DuckDB would do otherwise.

Jackson takes single quotes, passes over what follows the first value, and prints a fraction as a Java double. DuckDB
takes a comma before a closing bracket, and NaN. So DuckDB reads only strict JSON, and Python the rest.
"""

import json
import math
import re
from dataclasses import dataclass
from typing import TypeAlias

from .. import types
from ..callbacks import callback
from ..types import BOOLEAN, STRING
from ..values import Value, constant, let, sql, string
from .java_digits import java_text
from .nested_parts import when
from .text_arguments import SURROGATE_PAIR, matches

# Each of these may also be found within a string, which only sends the row the slow way.
_ONLY_DUCKDB_READS = r"(?:^|[,:\[])\s*[-+]?(?i:nan|inf|infinity)\s*(?:[,\]}]|$)|,\s*[\]}]"
SCIENTIFIC_IN_JAVA = r"-?(?:\d+(?:\.\d+)?[eE]|\d{8,}\.|0\.000)"
_JAVA_COPIES_OTHERWISE = rf"(?:^|[\[,:]){SCIENTIFIC_IN_JAVA}|{SURROGATE_PAIR}"

STRINGS = re.compile(r""""(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+'""", re.DOTALL)
_STRINGS_AND_INFINITIES = re.compile(rf"{STRINGS.pattern}|[+-]INF|\+Infinity", re.DOTALL)
_IN_DOUBLE_QUOTES = {"\\'": "'", '"': '\\"'}
SURROGATE = re.compile("[\ud800-\udfff]")


@dataclass(frozen=True)
class Number:
    text: str  # As it was written, so that no digit is lost.


@dataclass(frozen=True)
class Object:
    members: list[tuple[str, "Node"]]  # A name may come twice.


Node: TypeAlias = Object | list["Node"] | str | Number | bool | None


def _standard_token(found: re.Match[str]) -> str:
    token = found[0]
    if token[0] in "+-":
        return "Infinity" if token[0] == "+" else "-Infinity"
    inside = re.sub(r'\\.|"', lambda escape: _IN_DOUBLE_QUOTES.get(escape[0], escape[0]), token[1:-1], flags=re.DOTALL)
    return f'"{inside}"'


def _no_number(word: str) -> Number:
    raise json.JSONDecodeError(f"{word} is no number", word, 0)


# The functions of paths take control characters within strings, and `from_json` takes NaN and the infinities.
FOR_PATHS, FOR_SCHEMAS = (
    json.JSONDecoder(
        object_pairs_hook=Object, parse_float=Number, parse_int=Number, parse_constant=words, strict=strict
    )
    for words, strict in ((_no_number, False), (Number, True))
)


def parsed(text: str, decoder: json.JSONDecoder) -> Node:
    """The first value of the text. Raises `JSONDecodeError`."""
    if "'" in text or "+I" in text or "-INF" in text:
        text = _STRINGS_AND_INFINITIES.sub(_standard_token, text)
    text = text.lstrip(" \t\r\n")
    try:
        result: tuple[Node, int] = decoder.raw_decode(text)
    except RecursionError:  # Jackson gives up at about the same depth.
        raise json.JSONDecodeError("too deep", text, len(text)) from None
    node, end = result
    runs_on = r"[^ \t\r\n]" if isinstance(node, Number) else r"\w"
    if not isinstance(node, Object | list | str) and re.match(runs_on, text[end : end + 1]):
        raise json.JSONDecodeError("a word or a number runs on", text, end)
    return node


def _number_text(text: str) -> str:
    if text.lstrip("-").isdecimal():
        return "0" if text == "-0" else text
    number = float(text)
    if not math.isfinite(number):
        return f'"{json.dumps(number)}"'
    return java_text(number) if number else repr(number)


def _string_text(text: str, escapes_pairs: bool) -> str:
    def in_capitals(found: re.Match[str]) -> str:
        escapes = json.dumps(found[0])[1:-1] if found[0][0] != "\\" else found[0]
        return escapes.upper().replace("U", "u") if len(escapes) > 2 else escapes

    wide = "|[\ud800-\udfff\U00010000-\U0010ffff]" if escapes_pairs else ""
    return re.sub(rf"\\u....|\\.{wide}", in_capitals, json.dumps(text, ensure_ascii=False))


def written(node: Node, escapes_pairs: bool = True) -> str:
    """Jackson escapes the characters beyond U+FFFF when it writes bytes, but not when it writes a string."""
    match node:
        case Object():
            pairs = [f"{written(name, escapes_pairs)}:{written(part, escapes_pairs)}" for name, part in node.members]
            return f"{{{','.join(pairs)}}}"
        case list():
            return f"[{','.join([written(item, escapes_pairs) for item in node])}]"
        case str():
            return _string_text(node, escapes_pairs)
        case Number():
            return _number_text(node.text)
    return json.dumps(node)


def is_strict(text: Value) -> Value:
    """Whether DuckDB and Jackson both read it."""
    return sql("json_valid({0}) AND NOT {1}", BOOLEAN, text, matches(text, _ONLY_DUCKDB_READS))


def starts(part: Value, characters: str) -> Value:
    """The first character of a value that DuckDB wrote tells its kind."""
    tests = " OR ".join(f"prefix({{0}}, {{{number}}})" for number in range(1, len(characters) + 1))
    return sql(tests, BOOLEAN, part, *map(string, characters))


def extracted(text: Value, path: Value) -> Value:
    """The JSON at a path of DuckDB's."""
    return sql("CAST(json_extract({0}, {1}) AS VARCHAR)", STRING, text, path)


def items_of(array: Value) -> Value:
    return sql("CAST(json_extract({0}, '$[*]') AS VARCHAR[])", types.array(STRING), array)


def names_of(whole: Value) -> Value:
    return sql("json_keys({0})", types.array(STRING), whole)


def members_of(whole: Value) -> Value:
    """In the order of `names_of`."""
    return sql("CAST(json_extract({0}, '$.*') AS VARCHAR[])", types.array(STRING), whole)


def repeats(names: Value, name: str) -> Value:
    template = "list_position({0}, {1}) + list_position(list_reverse({0}), {1}) <= len({0})"
    return sql(template, BOOLEAN, names, string(name))


def unquoted(part: Value) -> Value:
    return sql("json_extract_string({0}, '$')", STRING, part)


@callback([STRING, BOOLEAN], STRING)
def _json_copy(text: str, escapes_pairs: bool) -> str:
    return written(parsed(text, FOR_PATHS), escapes_pairs)


def copied(value: Value, escapes_pairs: bool = True) -> Value:
    """JSON that DuckDB wrote, as Jackson would have written it."""

    def rewritten(part: Value) -> Value:
        return when(matches(part, _JAVA_COPIES_OTHERWISE), _json_copy(part, constant(escapes_pairs, BOOLEAN)), part)

    return let([value], rewritten)


def as_text(value: Value) -> Value:
    """A string's own characters, or any other value as JSON."""
    return let([value], lambda part: when(starts(part, '"'), unquoted(part), copied(part)))
