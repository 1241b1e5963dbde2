"""The fields of dates, timestamps and intervals, and the functions that cut a time down to one."""

from collections.abc import Callable, Mapping
from functools import partial

from ...._errors import BadInputError
from .. import types
from ..casts import cast
from ..coercion import ANY, ANY_TIMESTAMP, coerced
from ..registry import Call, function, template
from ..types import BIGINT, BOOLEAN, CALENDAR_INTERVAL, DATE, INT, STRING, TIMESTAMP, TIMESTAMP_NTZ, TINYINT, Type
from ..values import Value, let, listed, null, sql
from .intervals import amount, is_interval, parts
from .time_texts import first_of
from .time_zones import DAY, HOUR, MINUTE, instant, on_wall_clock, relabelled, wall_clock

_SECONDS = types.decimal(8, 6)
_AS_SECONDS = "CAST(CAST({0} AS DECIMAL(8,0)) * 0.000001 AS {type})"
_OF_DATE = {
    "year": "year({0})",
    "yearofweek": "isoyear({0})",
    "quarter": "quarter({0})",
    "month": "month({0})",
    "week": "week({0})",
    "day": "day({0})",
    "dayofweek": "dayofweek({0}) + 1",
    "dayofweek_iso": "isodow({0})",
    "doy": "dayofyear({0})",
}
_OTHER_NAMES = {
    "year": "y years yr yrs",
    "quarter": "qtr",
    "month": "mon mons months",
    "week": "w weeks",
    "day": "d days",
    "dayofweek": "dow",
    "dayofweek_iso": "dow_iso",
    "hour": "h hours hr hrs",
    "minute": "m min mins minutes",
    "second": "s sec seconds secs",
}
_FIELD_NAMES = {name: field for field, names in _OTHER_NAMES.items() for name in names.split()}
_DATE_UNITS = {"week": "week", "month": "month mon mm", "quarter": "quarter", "year": "year yyyy yy"}
_CLOCK_UNITS = {"minute": "minute", "hour": "hour", "day": "day dd"}
_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")

for _names, _text in {
    "year": _OF_DATE["year"],
    "quarter": _OF_DATE["quarter"],
    "month": _OF_DATE["month"],
    "weekofyear": _OF_DATE["week"],
    "day dayofmonth": _OF_DATE["day"],
    "dayofweek": _OF_DATE["dayofweek"],
    "weekday": "isodow({0}) - 1",
    "dayofyear": _OF_DATE["doy"],
}.items():
    template(_names, [DATE], INT, f"CAST({_text} AS INTEGER)")
template("last_day", [DATE], DATE, "last_day({0})")


def _clock(call: Call, time: Value) -> Value:
    return time if time.type == types.TIME else wall_clock(coerced(time, ANY_TIMESTAMP, f"the time of {call.name}"))


@function("hour minute second", ANY)
def _clock_field(call: Call, time: Value) -> Value:
    return sql(f"CAST({call.name}({{0}}) AS INTEGER)", INT, _clock(call, time))


def _interval_field(value: Value, field: str) -> Value | None:
    fields: tuple[str, ...] = types.YEAR_MONTH_FIELDS + types.DAY_TIME_FIELDS
    if value.type == CALENDAR_INTERVAL:
        months, days, time = parts(value)
    else:
        fields = fields[fields.index(value.type.names[0]) : fields.index(value.type.names[1]) + 1]
        months, days, time = amount(value), None, amount(value)
    if field not in fields:
        return None

    if field in types.YEAR_MONTH_FIELDS:
        text, kind = ("{0} // 12", INT) if field == "year" else ("{0} % 12", TINYINT)
        return sql(f"CAST({text} AS {{type}})", kind, months)
    if field == "day":
        return sql("CAST({0} + {1} // {2} AS INTEGER)", INT, days or 0, time, DAY)
    if field == "second":
        return sql(_AS_SECONDS, _SECONDS, sql("{0} % {1}", BIGINT, time, MINUTE))
    larger, unit = (DAY, HOUR) if field == "hour" else (HOUR, MINUTE)
    return sql("CAST({0} % {1} // {2} AS TINYINT)", TINYINT, time, larger, unit)


@function("extract date_part datepart", STRING, ANY)
def _extract(call: Call, name: Value, source: Value) -> Value:
    written = call.constant(name, "a field")
    if written is None:
        return null(types.DOUBLE)

    field, result = _FIELD_NAMES.get(written.lower(), written.lower()), None
    if is_interval(source):
        result = _interval_field(source, field)
    elif field in _OF_DATE:
        result = sql(f"CAST({_OF_DATE[field]} AS INTEGER)", INT, coerced(source, DATE, f"the date of {call.name}"))
    elif field in ("hour", "minute"):
        result = sql(f"CAST({field}({{0}}) AS INTEGER)", INT, _clock(call, source))
    elif field == "second":
        result = sql(_AS_SECONDS, _SECONDS, sql("microsecond({0})", BIGINT, _clock(call, source)))
    if result is None:
        raise BadInputError(f"{source.type} has no field '{written}'")
    return result


def _by_word(word: Value, value: Value, kind: Type, choices: Mapping[str, Callable[[Value], Value]]) -> Value:
    """Applies the choice whose key lists the word, in any case. Another word gives null."""

    def of_row(lower: Value, once: Value) -> Value:
        tests = (sql(f"{{0}} IN {listed(names.split())}", BOOLEAN, lower) for names in choices)
        return first_of(kind, *zip(tests, (choice(once) for choice in choices.values()), strict=True))

    for names, choice in choices.items():
        if isinstance(word.known, str) and word.known.lower() in names.split():
            return choice(value)
    return let([sql("lower({0})", STRING, word), value], of_row)


def _start_of(unit: str, local: Value) -> Value:
    return sql(f"date_trunc('{unit}', {{0}})", TIMESTAMP_NTZ, local)


@function("trunc", DATE, STRING)
def _trunc(_: Call, day: Value, unit: Value) -> Value:
    def cut(to: str, value: Value) -> Value:
        return cast(_start_of(to, value), DATE)

    return _by_word(unit, day, DATE, {names: partial(cut, to) for to, names in _DATE_UNITS.items()})


@function("date_trunc", STRING, TIMESTAMP)
def _date_trunc(_: Call, unit: Value, time: Value) -> Value:
    def cut(to: str, value: Value) -> Value:
        if to in _DATE_UNITS:
            return instant(_start_of(to, wall_clock(value)))
        if to in _CLOCK_UNITS:
            return on_wall_clock(value, partial(_start_of, to))
        return relabelled(_start_of(to, relabelled(value, TIMESTAMP_NTZ)), TIMESTAMP)  # No zone shifts by less.

    units = _DATE_UNITS | _CLOCK_UNITS | {to: to for to in ("second", "millisecond", "microsecond")}
    return _by_word(unit, time, TIMESTAMP, {names: partial(cut, to) for to, names in units.items()})


@function("next_day", DATE, STRING)
def _next_day(_: Call, day: Value, weekday: Value) -> Value:
    def following(number: int, start: Value) -> Value:
        return sql("{0} + CAST(({1} - isodow({0}) + 6) % 7 + 1 AS INTEGER)", DATE, start, number)

    choices = {f"{name[:2]} {name[:3]} {name}": partial(following, at) for at, name in enumerate(_WEEKDAYS, 1)}
    return _by_word(weekday, day, DATE, choices)
