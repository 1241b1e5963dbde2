"""Functions that take parts out of JSON text. A text that is no JSON gives null."""

import json
from collections.abc import Sequence

from ...._errors import BadInputError
from .. import types
from ..callbacks import callback
from ..casts import cast
from ..coercion import ANY
from ..registry import Call, Role, function
from ..types import BOOLEAN, DOUBLE, INT, STRING, Kind
from ..values import Value, each, let, packed, slots, sql, string
from . import json_documents as documents
from .json_documents import SURROGATE, Node, Object, as_text, is_strict
from .json_paths import Step, Wildcard, found_at, steps_of
from .nested_parts import array_of, exactly, present, when, without_nulls
from .text_arguments import matches, settled, strictly_text

_TEXTS = types.array(STRING)


def _node(text: str) -> Node:
    try:
        return documents.parsed(text, documents.FOR_PATHS)
    except json.JSONDecodeError:
        return None


@callback([STRING, STRING], STRING)
def _json_at_path(text: str, path: str) -> str | None:
    steps = steps_of(path)
    try:
        found = None if steps is None else found_at(documents.parsed(text, documents.FOR_PATHS), steps)
    except json.JSONDecodeError:
        return None
    if found is None or not SURROGATE.search(found):
        return found
    return None  # Jackson cannot write half of a pair.


def _duckdb_path(steps: Sequence[Step]) -> Value:
    return string("$" + "".join(f"[{step}]" if isinstance(step, int) else f'."{step}"' for step in steps))


def _found(text: Value, steps: Sequence[Step]) -> Value:
    """As JSON. A member that is null counts as missing, but an item of an array does not."""
    part = documents.extracted(text, _duckdb_path(steps)) if steps else text
    return sql("CASE WHEN {0} != 'null' THEN {0} END", STRING, part) if steps and isinstance(steps[-1], str) else part


def _repeats_a_name(text: Value, steps: Sequence[Step]) -> Value:
    """DuckDB looks only at the first member with a name. Spark goes on to the next if it finds nothing there."""
    tests = []
    for position, step in enumerate(steps):
        if isinstance(step, str):
            names = sql("json_keys({0}, {1})", _TEXTS, text, _duckdb_path(steps[:position]))
            tests.append(documents.repeats(names, step))
    return sql(f"coalesce({slots(len(tests), ' OR ') or 'false'}, false)", BOOLEAN, *tests)


def _at_plain_path(text: Value, steps: Sequence[Step], slow: Value) -> Value:
    def result(part: Value) -> Value:
        number = sql("TRY_CAST({0} AS DOUBLE)", DOUBLE, part)
        is_fraction = sql("{0} AND isfinite({1})", BOOLEAN, matches(part, f"^{documents.SCIENTIFIC_IN_JAVA}"), number)
        found = when(is_fraction, cast(number, STRING), as_text(part))
        return when(present(part), found, when(_repeats_a_name(text, steps), slow))

    return let([_found(text, steps) if steps else documents.extracted(text, string("$"))], result)


def _at_wildcard(text: Value, before: Sequence[Step], after: Sequence[Step], slow: Value) -> Value:
    """Several finds make an array, and a single one stands alone."""

    def result(items: Value) -> Value:
        finds = without_nulls(each(items, lambda item: _found(item, after)))
        copies = each(finds, lambda part: documents.copied(part, escapes_pairs=False))
        joined = sql("CASE WHEN len({0}) > 1 THEN '[' || concat_ws(',', {0}) || ']' ELSE {0}[1] END", STRING, copies)
        repeats = each(items, lambda item: _repeats_a_name(item, after))
        return when(
            sql("{0} OR list_contains({1}, true)", BOOLEAN, _repeats_a_name(text, before), repeats), slow, joined
        )

    return let([documents.items_of(documents.extracted(text, _duckdb_path(before)))], result)


def _is_plain(step: Step) -> bool:
    """Whether it can be written in a path of DuckDB's."""
    return isinstance(step, int) or (isinstance(step, str) and step != "*" and set(step).isdisjoint('"\\\0'))


@function("get_json_object", ANY)
def _get_json_object(call: Call, document: Value, path: Value) -> Value:
    path = settled(call, strictly_text(call, path))
    steps = steps_of(path.known) if isinstance(path.known, str) else None

    def found(text: Value) -> Value:
        slow = _json_at_path(text, path)
        if steps is None:
            return slow
        others = [position for position, step in enumerate(steps) if not _is_plain(step)]
        if not others:
            return when(is_strict(text), _at_plain_path(text, steps, slow), slow)
        before, after = steps[: others[0]], steps[others[0] + 1 :]
        if len(others) > 1 or steps[others[0]] != Wildcard.ITEMS or (before and isinstance(before[-1], int)):
            return slow
        return when(is_strict(text), _at_wildcard(text, before, after, slow), slow)

    document = strictly_text(call, document)
    return found(document) if steps is None else let([document], found)


@callback([STRING, STRING], STRING)
def _json_last_member(text: str, wanted: str) -> str | None:
    node = _node(text)
    parts = (
        [part for name, part in node.members if name == wanted and part is not None] if isinstance(node, Object) else []
    )
    if not parts:
        return None
    found = parts[-1] if isinstance(parts[-1], str) else documents.written(parts[-1])
    if SURROGATE.search(found):
        raise BadInputError(f"json_tuple found half of a surrogate pair in the member '{wanted}'")
    return found


@function("json_tuple", ANY, role=Role.GENERATOR)
def _json_tuple(call: Call, document: Value, first: Value, *others: Value) -> Value:
    def row(text: Value, *wanted: Value) -> Value:
        def with_members(names: Value, members: Value) -> Value:
            is_plain = sql("len({0}) = list_unique({0})", BOOLEAN, names)
            cells = []
            for number, name in enumerate(wanted):
                part = sql("{0}[list_position({1}, {2})]", STRING, members, names, name)
                fast = as_text(sql("CASE WHEN {0} != 'null' THEN {0} END", STRING, part))
                cells.append((f"c{number}", when(is_plain, fast, _json_last_member(text, name))))
            return packed(cells)

        strict = when(is_strict(text), text)
        return let([strict], lambda once: let([documents.names_of(once), documents.members_of(once)], with_members))

    only = let([exactly(call, each, "each argument", Kind.STRING) for each in (document, first, *others)], row)
    return array_of([only], only.type)


@callback([STRING], INT)
def _json_item_count(text: str) -> int | None:
    node = _node(text)
    return len(node) if isinstance(node, list) else None


@function("json_array_length", ANY)
def _json_array_length(call: Call, document: Value) -> Value:
    def count(text: Value) -> Value:
        fast = when(matches(text, r"^\s*\["), sql("CAST(json_array_length({0}) AS INTEGER)", INT, text))
        return when(is_strict(text), fast, _json_item_count(text))

    return let([strictly_text(call, document)], count)


@callback([STRING], _TEXTS)
def _json_member_names(text: str) -> list[str] | None:
    node = _node(text)
    return [SURROGATE.sub("?", name) for name, _ in node.members] if isinstance(node, Object) else None


@function("json_object_keys", ANY)
def _json_object_keys(call: Call, document: Value) -> Value:
    def names(text: Value) -> Value:
        return when(is_strict(text), when(matches(text, r"^\s*\{"), documents.names_of(text)), _json_member_names(text))

    return let([strictly_text(call, document)], names)
