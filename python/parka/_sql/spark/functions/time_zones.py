"""Time zones: their names as Java reads them, and the way between an instant and what a wall clock shows.

Every calculation with dates and times of day is done on wall-clock times, which are TIMESTAMP_NTZ values. DuckDB's own
functions of instants are slow, and take the later instant of a repeated hour where Java takes the earlier.
"""

import re
from collections.abc import Callable
from contextvars import ContextVar
from functools import cache, lru_cache

import duckdb

from ...._errors import BadInputError
from ..callbacks import callback
from ..types import BIGINT, BOOLEAN, STRING, TIMESTAMP, TIMESTAMP_NTZ, Type
from ..values import Value, constant, failure, let, slots, sql, string

SECOND = 1_000_000
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR

# The zone of the statement that this thread is translating, as the user named it. Casts need it, and have no `Call`.
SESSION_ZONE: ContextVar[str] = ContextVar("session_zone")

_OFFSET = re.compile(r"(?:UTC|GMT|UT)?([+-])(\d\d?|\d{4}|\d{6}|\d\d?:\d\d?|\d\d?:\d\d:\d\d)", re.ASCII)
_FIXED_HOURS = {"Z": 0, "UT": 0, "UTC": 0, "GMT": 0, "Etc/UTC": 0, "Etc/GMT": 0, "EST": -5, "MST": -7, "HST": -10}
_BLOCK_DAYS = 4096
_CALM_DAYS = 2  # No zone is as far as this from UTC, or changes its clocks and changes them back within a day.
_LIKE_A_REGION = r"UTC|[A-Z][a-z]+/[A-Z][a-z].*"


def offset_seconds(name: str) -> int | None:
    """Of a zone that is a fixed offset from UTC."""
    if name in _FIXED_HOURS:
        return _FIXED_HOURS[name] * 3600
    found = _OFFSET.fullmatch(name)
    if not found:
        return None
    parts = found[2].split(":") if ":" in found[2] else re.findall("..?", found[2])
    hours, minutes, seconds = [*map(int, parts), 0, 0][:3]
    total = hours * 3600 + minutes * 60 + seconds
    if minutes > 59 or seconds > 59 or total > 18 * 3600:
        return None
    return -total if found[1] == "-" else total


@cache
def _regions() -> frozenset[str]:
    with duckdb.connect() as database:
        return frozenset(name for (name,) in database.execute("SELECT name FROM pg_timezone_names()").fetchall())


def duckdb_zone(name: str) -> str | None:
    """DuckDB's name for a zone of Spark's, if it is one. DuckDB itself would drop the minutes of 'UTC+05:30'."""
    offset = offset_seconds(name)
    if offset is None:
        return name if name and name in _regions() else None
    hours, rest = divmod(abs(offset), 3600)
    if not rest and -12 * 3600 <= offset <= 14 * 3600:
        return f"Etc/GMT{-offset // 3600:+}" if offset else "UTC"  # These names have the opposite sign.
    return f"GMT{'-' if offset < 0 else '+'}{hours:02}:{rest // 60:02}" + (f":{rest % 60:02}" if rest % 60 else "")


@lru_cache(64)
def _daily_offsets(region: str, block: int) -> list[int]:
    """Of a block of days, and of some more on either side."""
    query = (
        f"SELECT epoch_us(timezone(?, make_timestamptz(day * {DAY}))) - day * {DAY}"
        " FROM range(?, ?) AS days(day) ORDER BY day"
    )
    days = [block * _BLOCK_DAYS - _CALM_DAYS, (block + 1) * _BLOCK_DAYS + _CALM_DAYS + 1]
    with duckdb.connect() as database:
        return [offset for (offset,) in database.execute(query, [region, *days]).fetchall()]


def offset_around(name: str, count: int) -> int | None:
    """A zone's offset in microseconds, unless its clocks change within a few days of this time."""
    if (seconds := offset_seconds(name)) is not None:
        return seconds * SECOND
    if name not in _regions() or abs(count) >= 1 << 62:
        return None
    block, day = divmod(count // DAY, _BLOCK_DAYS)
    offsets = set(_daily_offsets(name, block)[day : day + 2 * _CALM_DAYS + 2])
    return offsets.pop() if len(offsets) == 1 else None


_checked_zone = callback([STRING], STRING)(duckdb_zone)


def _zone_for_duckdb(zone: Value) -> Value:
    if isinstance(zone.known, str):
        if name := duckdb_zone(zone.known):
            return string(name)
        raise BadInputError(f"there is no time zone '{zone.known}'")

    def checked(name: Value) -> Value:
        unknown = failure(sql("'there is no time zone ''' || {0} || ''''", STRING, name), STRING)
        template = "CASE WHEN regexp_full_match({0}, {1}) THEN {0} WHEN {0} IS NOT NULL THEN coalesce({2}, {3}) END"
        return sql(template, STRING, name, string(_LIKE_A_REGION), _checked_zone(name), unknown)

    return let([zone], checked)


def session_zone() -> Value:
    return string(SESSION_ZONE.get())


def fixed_offset(zone: Value) -> int | None:
    """In microseconds, if the zone is known to have just one."""
    seconds = offset_seconds(zone.known) if isinstance(zone.known, str) else None
    return None if seconds is None else seconds * SECOND


def micros(value: Value) -> Value:
    """Of a timestamp since 1970, or of a day-time interval."""
    return sql("epoch_us({0})", BIGINT, value)


def of_micros(count: Value, kind: Type) -> Value:
    return sql("make_timestamptz({0})" if kind == TIMESTAMP else "make_timestamp({0})", kind, count)


def relabelled(time: Value, kind: Type, shift: int = 0) -> Value:
    """The same count of microseconds, plus `shift`, as either kind of timestamp."""
    return of_micros(sql("{0} + {1}", BIGINT, micros(time), shift) if shift else micros(time), kind)


def wall_clock(time: Value, zone: Value | None = None) -> Value:
    """What clocks show at an instant, by default in the session's zone. A wall-clock time stays as it is."""
    if time.type == TIMESTAMP_NTZ:
        return time
    zone = zone or session_zone()
    if (offset := fixed_offset(zone)) is not None:
        return relabelled(time, TIMESTAMP_NTZ, offset)
    return sql("timezone({0}, {1})", TIMESTAMP_NTZ, _zone_for_duckdb(zone), time)


def is_calm(time: Value) -> Value:
    """Whether the session's clocks are not changed within a few days of an instant."""

    def over_days(once: Value) -> Value:
        near = (relabelled(once, TIMESTAMP, days * DAY) for days in range(-_CALM_DAYS, _CALM_DAYS + 1))
        offsets = [sql("{0} - {1}", BIGINT, micros(wall_clock(each)), micros(each)) for each in near]
        return sql(f"len(list_distinct([{slots(len(offsets))}])) = 1", BOOLEAN, *offsets)

    return constant(True, BOOLEAN) if fixed_offset(session_zone()) is not None else let([time], over_days)


def instant(local: Value, zone: Value | None = None) -> Value:
    """The first instant at which clocks show this. A time that they skip moves forward by the length of the gap."""
    zone = zone or session_zone()
    if (offset := fixed_offset(zone)) is not None:
        return relabelled(local, TIMESTAMP, -offset)

    def earliest(time: Value, name: Value) -> Value:
        latest = sql("timezone({0}, {1})", TIMESTAMP, name, time)
        day_before = sql("timezone({0}, {1} - INTERVAL 1 DAY)", TIMESTAMP, name, time)
        by_former_offset = relabelled(day_before, TIMESTAMP, DAY)
        template = "CASE WHEN {0} >= {1} THEN {1} WHEN timezone({2}, {0}) = {3} THEN {0} ELSE {1} END"
        return sql(template, TIMESTAMP, by_former_offset, latest, name, time)

    return let([local, _zone_for_duckdb(zone)], earliest)


def on_wall_clock(time: Value, change: Callable[[Value], Value]) -> Value:
    """Changes a timestamp's wall-clock time. Within a repeated hour it keeps its offset from UTC, if it can.

    `change` may become the body of a lambda, so whatever else it uses must be cheap.
    """
    if time.type == TIMESTAMP_NTZ:
        return change(time)
    if fixed_offset(session_zone()) is not None:
        return instant(change(wall_clock(time)))

    def placed(start: Value, before: Value, after: Value) -> Value:
        def choose(same_offset: Value) -> Value:
            template = "CASE WHEN {0} = {1} THEN {2} ELSE {3} END"
            return sql(template, TIMESTAMP, wall_clock(same_offset), after, same_offset, instant(after))

        moved = sql("{0} + ({1} - {2})", BIGINT, micros(start), micros(after), micros(before))
        return let([of_micros(moved, TIMESTAMP)], choose)

    def changed(start: Value) -> Value:
        return let([wall_clock(start)], lambda before: let([change(before)], lambda new: placed(start, before, new)))

    return let([time], changed)
