"""The operators and functions that mean something else in standard SQL, as delta-rs reads it, than in Spark.

Python's `update`, `merge` and `delete` look here first. The everyday ones get delta-rs's meaning,
and the rest are refused.
"""

from collections.abc import Callable
from functools import partial

from ...._errors import UnsupportedError
from .. import types
from ..casts import cast, native
from ..coercion import ANY, common_type
from ..registry import STANDARD_ENTRIES, Call, apply, function
from ..types import BIGINT, DOUBLE, INT, STRING, Kind
from ..values import Value, failure, let, sql, string

standard = partial(function, table=STANDARD_ENTRIES)

_DIFFERENT = """
array_position array_prepend array_remove array_sort cardinality date_format decode element_at encode from_unixtime
initcap overlay regexp_count regexp_instr to_char trunc
"""
_DIFFERENT_WITH_A_PATTERN = "to_date to_timestamp"


def _refusal(what: str) -> UnsupportedError:
    return UnsupportedError(f"{what} means one thing in delta-rs and another in Spark; for Spark's, use parka.sql")


@standard(_DIFFERENT, ANY)
def _different(call: Call, *_: Value) -> Value:
    raise _refusal(call.name)


@standard(_DIFFERENT_WITH_A_PATTERN, ANY)
def _parse_time(call: Call, value: Value, *patterns: Value) -> Value:
    if patterns:
        raise _refusal(f"{call.name} with a pattern")
    return _or_failure(value, lambda once: apply(call.name, call, once))


def _or_failure(value: Value, convert: Callable[[Value], Value]) -> Value:
    """Spark makes null of what it cannot convert, and standard SQL fails."""

    def checked(once: Value) -> Value:
        result = convert(once)
        message = sql("concat({0}, ' is no ', {1})", STRING, cast(once, STRING), string(str(result.type)))
        template = "CASE WHEN {0} IS NOT NULL THEN coalesce({1}, {2}) END"
        return sql(template, result.type, once, result, failure(message, result.type))

    return let([value], checked)


@standard("cast", ANY)
def _cast(call: Call, value: Value, like: Value) -> Value:
    may_fail = like.kind != Kind.STRING and native(value).kind in (Kind.STRING, *types.NUMBERS)
    convert = partial(cast, kind=like.type)
    return _or_failure(value, convert) if may_fail else apply("cast", call, value, like)


@standard("/ %", ANY)
def _divide(call: Call, left: Value, right: Value) -> Value:
    """The quotient of two integers is an integer, and only a floating-point number can be divided by zero."""
    left, right = native(left), native(right)
    kinds = {left.kind, right.kind}
    if not kinds <= set(types.NUMBERS):
        return apply(call.name, call, left, right)
    if call.name == "/" and not kinds.isdisjoint(types.FLOATS):
        return sql("{0} / {1}", DOUBLE, cast(left, DOUBLE), cast(right, DOUBLE))

    by_zero = failure("division by zero", right.type)
    divisor = sql("CASE WHEN {0} = 0 THEN {1} ELSE {0} END", right.type, right, by_zero)
    if call.name == "/" and kinds <= set(types.INTEGERS):
        return cast(apply("div", call, left, divisor), common_type([left.type, right.type], "/"))
    return apply(call.name, call, left, divisor)


@standard("[]", ANY)
def _item(call: Call, whole: Value, key: Value) -> Value:
    """An array's items count from 1."""
    if whole.kind != Kind.ARRAY:
        return apply("[]", call, whole, key)
    return apply("try_element_at", call, whole, sql("nullif({0}, 0)", INT, cast(key, INT)))


@standard("concat", ANY)
def _concat(call: Call, *parts: Value) -> Value:
    """It passes over nulls, unlike `||`."""
    if any(part.kind in (*types.NESTED, Kind.BINARY) for part in parts):
        raise _refusal("concat of anything but text")
    return apply("concat_ws", call, string(""), *(cast(part, STRING) for part in parts))


@standard("log", DOUBLE)
def _log(call: Call, first: Value, number: Value | None = None) -> Value:
    return apply("log10", call, first) if number is None else apply("log", call, first, number)


@standard("substr substring", STRING, BIGINT)
def _substring(_: Call, text: Value, start: Value, length: Value | None = None) -> Value:
    """A start before the text counts towards the length. In Spark it counts from the end."""
    if length is None:
        return sql("CASE WHEN {1} < 1 THEN {0} ELSE substring({0}, {1}) END", STRING, text, start)
    template = (
        "CASE WHEN {2} < 0 THEN {3} WHEN {1} >= 1 THEN substring({0}, {1}, {2}) "
        "WHEN {1} + {2} > 1 THEN left({0}, {1} + {2} - 1) WHEN {1} + {2} <= 1 THEN left({0}, 0) END"
    )
    return sql(template, STRING, text, start, length, failure("the length of a substring is negative", STRING))


@standard("left right", STRING, BIGINT)
def _end_of_text(call: Call, text: Value, length: Value) -> Value:
    """A negative length gives all but that many characters."""
    return sql(f'"{call.name}"({{0}}, {{1}})', STRING, text, length)


@standard("regexp_replace", STRING)
def _regexp_replace(call: Call, text: Value, pattern: Value, new: Value, flags: Value | None = None) -> Value:
    """It replaces the first match, unless the flags have `g`. A group is written `\\1`."""
    if "$" in (call.constant(new, "a replacement") or ""):
        raise _refusal("$ in the replacement of regexp_replace")
    return sql("regexp_replace({0}, {1}, {2}, {3})", STRING, text, pattern, new, flags or string(""))


@standard("extract date_part datepart", ANY)
def _field_of_time(call: Call, field: Value, time: Value) -> Value:
    """Sunday is day 0, and seconds are whole."""
    name, part = str(call.constant(field, "a field")).lower(), apply(call.name, call, field, time)
    if name == "dow":
        return sql("{0} - 1", INT, part)
    return cast(part, INT) if name in ("second", "seconds") else part
