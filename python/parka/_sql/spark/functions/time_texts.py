"""Dates and timestamps as text, where no pattern is given: how Spark's casts read them and print them.

The grammar is that of Spark's `stringToDate` and `parseTimestampString`. Python reads constants. In a column, DuckDB
reads the usual forms, on which it agrees with Spark, and only the rare forms reach Python.
"""

import re
from contextvars import ContextVar
from datetime import UTC, date, datetime, timedelta
from typing import Any

from .. import types
from ..callbacks import callback
from ..types import BIGINT, BOOLEAN, DATE, INT, STRING, TIMESTAMP, TIMESTAMP_NTZ, Type
from ..values import Value, constant, failure, let, member, null, sql, string
from .time_zones import (
    DAY,
    HOUR,
    MINUTE,
    SECOND,
    SESSION_ZONE,
    duckdb_zone,
    instant,
    of_micros,
    offset_around,
    wall_clock,
)

BLANKS = "".join(map(chr, [*range(0x21), 0x7F]))  # What Spark trims from the text of a cast.
_BLANKS = r"[\x00-\x20\x7f]*"

# Python and DuckDB read these expressions alike.
_DATE = r"([+-]?\d{4,7})(?:-(\d\d?)(?:-(\d\d?)(?:[ T].*)?)?)?"
_CLOCK = r"(\d\d?)(?::(\d\d?)(?::(\d\d?)(?:\.(\d*))?([^\d].*)?)?)?"
_TIMESTAMP = rf"([+-]?\d{{4,6}})(?:-(\d\d?)(?:-(\d\d?)(?:[ T]{_CLOCK})?)?)?"
_TIME_ALONE = rf"T?{_CLOCK}"
_USUAL_DATE = r"\d{4}-\d\d-\d\d([ T].*)?"
_USUAL_MINUTE = r"\d{4}-\d\d?-\d\d?[ T]([01]?\d|2[0-3]):[0-5]\d"
_USUAL_TIMESTAMP = rf"\d{{4}}-\d\d?-\d\d?|{_USUAL_MINUTE}:[0-5]\d(\.\d+)?|{_USUAL_MINUTE}"
_USUAL_WITH_ZONE = rf"{_USUAL_MINUTE}:[0-5]\d(\.\d+)?(Z| UTC|[+-](0\d|1[0-7])(:?[0-5]\d)?)"
_FLAGS = re.ASCII | re.DOTALL

_EPOCH = datetime(1970, 1, 1)
_DAYS_IN_400_YEARS = 146_097
_DAYS_FROM_TODAY = {"yesterday": -1, "today": 0, "tomorrow": 1}
_PARSED = types.struct([("micros", BIGINT), ("zone", STRING), ("is_today", BOOLEAN)])


def _days_since_1970(year: str, month: str | None, day: str | None) -> int | None:
    """Python's years end at 9999, but the calendar repeats every 400."""
    cycles, within = divmod(int(year) - 2000, 400)
    try:
        return (datetime(2000 + within, int(month or 1), int(day or 1)) - _EPOCH).days + cycles * _DAYS_IN_400_YEARS
    except ValueError:
        return None


def _read_date(text: str) -> int | None:
    found = re.fullmatch(_DATE, text.strip(BLANKS), _FLAGS)
    days = _days_since_1970(*found.groups()) if found else None
    return days if days is not None and abs(days) < 1 << 31 else None


def _read_timestamp(text: str) -> dict[str, Any] | None:
    """The members of `_PARSED`. A time of day alone is counted from the start of today."""
    text = text.strip(BLANKS)
    if found := re.fullmatch(_TIMESTAMP, text, _FLAGS):
        days, is_today = _days_since_1970(*found.groups()[:3]), False
    elif not text.isdecimal() and (found := re.fullmatch(_TIME_ALONE, text, _FLAGS)):
        days, is_today = 0, True
    else:
        return None

    *clock, fraction, written_zone = found.groups()[-5:]
    hour, minute, second = (int(part or 0) for part in clock)
    zone = written_zone and written_zone.strip(BLANKS[:-1])
    if days is None or (zone and not duckdb_zone(zone)) or hour > 23 or minute > 59 or second > 59:
        return None
    count = days * DAY + hour * HOUR + minute * MINUTE + second * SECOND + int((fraction or "")[:6].ljust(6, "0"))
    return {"micros": count, "zone": zone, "is_today": is_today} if abs(count) < 1 << 63 else None


def _special_word(text: str) -> str | None:
    """Spark knows these words in a constant only. It checks a zone that follows one, and then ignores it."""
    found = re.fullmatch(r"([a-zA-Z]+)[ \t]*(.*)", text.strip(BLANKS[:-1]))
    word = found[1].lower() if found else ""
    if not found or word not in ("epoch", "now", *_DAYS_FROM_TODAY):
        return None
    return word if not found[2] or (word != "now" and duckdb_zone(found[2])) else None


_rare_date = callback([STRING], INT)(_read_date)
_rare_timestamp = callback([STRING], _PARSED)(_read_timestamp)
_word_of_constant = callback([STRING], STRING)(_special_word)

NOW = Value("now()", TIMESTAMP, is_constant=True, is_cheap=True)
# False in a materialized view, which could otherwise cast no text to a timestamp.
HAS_CLOCK = ContextVar("has_clock", default=True)


def _special_time(word: str, kind: Type) -> Value:
    if word == "epoch":
        return constant("1970-01-01 00:00:00+00" if kind == TIMESTAMP else "1970-01-01", kind)
    if word == "now" and kind != DATE:
        return NOW if kind == TIMESTAMP else wall_clock(NOW)
    day = sql("CAST({0} AS DATE) + {1}", DATE, wall_clock(NOW), _DAYS_FROM_TODAY.get(word, 0))
    midnight = sql("CAST({0} AS TIMESTAMP)", TIMESTAMP_NTZ, day)
    return day if kind == DATE else instant(midnight) if kind == TIMESTAMP else midnight


def _of_parsed(count: Value, zone: Value, is_today: Value) -> Value:
    now = NOW if HAS_CLOCK.get() else failure("a time of day without a date would depend on the present", TIMESTAMP)
    midnight = sql("CASE WHEN {0} THEN epoch_us(CAST({1} AS DATE)) ELSE 0 END", BIGINT, is_today, wall_clock(now, zone))
    return instant(of_micros(sql("{0} + {1}", BIGINT, midnight, count), TIMESTAMP_NTZ), zone)


def read_constant(text: str, kind: Type) -> Value:
    """Where it can be, the result is a plain constant, which is quick to bind and can be pushed into a scan."""
    if word := _special_word(text):
        return _special_time(word, kind)
    if kind == DATE:
        days = _read_date(text)
        if days is not None and date.min.toordinal() <= _EPOCH.toordinal() + days <= date.max.toordinal():
            return constant(_EPOCH.date() + timedelta(days), DATE)
        return null(DATE) if days is None else sql("make_date({0})", DATE, constant(days, INT))

    parsed = _read_timestamp(text)
    if parsed is None or (parsed["is_today"] and kind == TIMESTAMP_NTZ):
        return null(kind)
    zone = parsed["zone"] or SESSION_ZONE.get()
    offset = offset_around(zone, parsed["micros"]) if kind == TIMESTAMP else 0
    if parsed["is_today"]:
        return _of_parsed(constant(parsed["micros"], BIGINT), string(zone), constant(True, BOOLEAN))
    if offset is None:
        return instant(of_micros(constant(parsed["micros"], BIGINT), TIMESTAMP_NTZ), string(zone))

    count = parsed["micros"] - offset
    try:
        return constant(_EPOCH.replace(tzinfo=UTC if kind == TIMESTAMP else None) + timedelta(microseconds=count), kind)
    except OverflowError:
        return of_micros(constant(count, BIGINT), kind)


def matches(text: Value, expression: str) -> Value:
    return sql("regexp_full_match({0}, {1})", BOOLEAN, text, string(f"(?s){expression}"))


def first_of(kind: Type, *branches: tuple[Value, Value]) -> Value:
    """The result of the first branch whose condition holds, or null."""
    template = " ".join(f"WHEN {{{2 * number}}} THEN {{{2 * number + 1}}}" for number in range(len(branches)))
    return sql(f"CASE {template} END", kind, *(part for branch in branches for part in branch))


def _date_of_row(text: Value) -> Value:
    usual = sql("TRY_CAST(left({0}, 10) AS DATE)", DATE, text)
    rare = sql("make_date({0})", DATE, _rare_date(text))
    return first_of(DATE, (matches(text, _USUAL_DATE), usual), (matches(text, _BLANKS + _DATE + _BLANKS), rare))


def _timestamp_of_row(text: Value, kind: Type) -> Value:
    def rare(parsed: Value) -> Value:
        count, zone, is_today = (member(parsed, position) for position in range(3))
        if kind == TIMESTAMP_NTZ:
            return sql("CASE WHEN NOT {0} THEN {1} END", kind, is_today, of_micros(count, kind))
        own_zone = sql("coalesce({0}, {1})", STRING, zone, string(SESSION_ZONE.get()))
        return let([own_zone], lambda name: _of_parsed(count, name, is_today))

    # DuckDB's cast to a timestamp without a zone passes over an offset, as Spark's does.
    local = sql("TRY_CAST({0} AS TIMESTAMP)", TIMESTAMP_NTZ, text)
    return first_of(
        kind,
        (matches(text, _USUAL_TIMESTAMP), instant(local) if kind == TIMESTAMP else local),
        (matches(text, _USUAL_WITH_ZONE), sql("TRY_CAST({0} AS {type})", kind, text)),
        (matches(text, f"{_BLANKS}(?:{_TIMESTAMP}|{_TIME_ALONE}){_BLANKS}"), let([_rare_timestamp(text)], rare)),
    )


def read(text: Value, kind: Type) -> Value:
    """Null for text that is no date or timestamp."""
    if isinstance(text.known, str):
        return read_constant(text.known, kind)

    def of_row(once: Value) -> Value:
        plain = _date_of_row(once) if kind == DATE else _timestamp_of_row(once, kind)
        if not text.is_constant:
            return plain
        word = _word_of_constant(once)
        words = ("epoch", "now", *_DAYS_FROM_TODAY)
        special = [(sql("{0} = {1}", BOOLEAN, word, string(each)), _special_time(each, kind)) for each in words]
        return first_of(kind, *special, (constant(True, BOOLEAN), plain))

    return let([text], of_row)


def has_plain_year(local: Value) -> Value:
    """Whether DuckDB prints its year as Java does."""
    return sql("{0} >= DATE '0001-01-01' AND {0} < DATE '10000-01-01'", BOOLEAN, local)


def padded_year(year: Value, width: int) -> Value:
    """From four digits on, Java puts a plus before a year that is longer than was asked for."""
    plus = f"WHEN {{0}} >= {10**width} THEN '+' " if width >= 4 else ""
    return sql(f"CASE WHEN {{0}} < 0 THEN '-' {plus}ELSE '' END || printf('%0{width}d', abs({{0}}))", STRING, year)


def printed(time: Value) -> Value:
    def of_local(local: Value) -> Value:
        clock = "" if local.type == DATE else " || ' ' || CAST(CAST({0} AS TIME) AS VARCHAR)"
        rest = sql(f"printf('-%02d-%02d', month({{0}}), day({{0}})){clock}", STRING, local)
        template = "CASE WHEN {0} THEN CAST({1} AS VARCHAR) ELSE {2} || {3} END"
        return sql(
            template, STRING, has_plain_year(local), local, padded_year(sql("year({0})", BIGINT, local), 4), rest
        )

    return let([time if time.type == DATE else wall_clock(time)], of_local)
