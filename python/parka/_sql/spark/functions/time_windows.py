"""`window`, which gives the spans of one length that hold a timestamp. They are counted from 1970 in UTC."""

from ...._errors import BadInputError
from .. import types
from ..coercion import ANY_TIMESTAMP
from ..registry import Call, Role, function
from ..types import BIGINT, STRING, Kind
from ..values import Value, each, let, member, packed, sql
from .interval_texts import read_units
from .time_zones import DAY, micros, of_micros, relabelled


def _length(call: Call, value: Value) -> int:
    text = call.constant(value, "a length")
    found = read_units(text or "")
    if found is None or found[0][0]:
        raise BadInputError(f"window takes lengths of up to weeks, such as '10 minutes', not '{text}'")
    _, days, time = found[0]
    return days * DAY + time


@function("window", ANY_TIMESTAMP, STRING, role=Role.GENERATOR)
def _window(call: Call, time: Value, width: Value, slide: Value | None = None, shift: Value | None = None) -> Value:
    length, step, origin = _length(call, width), _length(call, slide or width), _length(call, shift) if shift else 0
    if not abs(origin) < step <= length:
        raise BadInputError("a window must slide by at most its length, and by more than its start is shifted")

    def row(start: Value) -> Value:
        end = sql("{0} + {1}", BIGINT, start, length)
        return packed(
            [("window", packed([("start", of_micros(start, time.type)), ("end", of_micros(end, time.type))]))]
        )

    def windows(count: Value) -> Value:
        latest = sql("{0} - (({0} - {1}) % {2} + {2}) % {2}", BIGINT, count, origin, step)
        return each(sql("range({0}, {1} - {2}, {3})", types.array(BIGINT), latest, count, length, -step), row)

    return let([micros(time)], windows)


@function("window_time", Kind.STRUCT)
def _window_time(_: Call, window: Value) -> Value:
    """The last microsecond of a window."""
    if window.type.names != ("start", "end") or window.type.parts[1].kind not in types.TIMESTAMPS:
        raise BadInputError(f"window_time takes a column that window made, not {window.type}")
    end = member(window, 1)
    return relabelled(end, end.type, -1)
