"""The functions that move a date or a timestamp by some units, and those that count the units between two."""

from ...._errors import BadInputError
from ..coercion import ANY, ANY_TIMESTAMP, coerced
from ..registry import Call, function
from ..types import BIGINT, BOOLEAN, DATE, DOUBLE, INT, STRING, TIMESTAMP, TIMESTAMP_NTZ
from ..values import Value, constant, let, sql
from .time_arithmetic import plus_days, plus_parts
from .time_zones import DAY, HOUR, MINUTE, SECOND, instant, micros, wall_clock

_MONTHS = {"year": 12, "quarter": 3, "month": 1}
_DAYS = {"week": 7, "day": 1, "dayofyear": 1}
_MICROS = {"hour": HOUR, "minute": MINUTE, "second": SECOND, "millisecond": 1000, "microsecond": 1}
_TRUE = constant(True, BOOLEAN)


def _unit(call: Call, word: Value) -> str:
    unit = str(call.constant(word, "a unit")).lower()
    if unit not in _MONTHS | _DAYS | _MICROS:
        raise BadInputError(f"the unit of {call.name} must be one of {', '.join(_MONTHS | _DAYS | _MICROS)}")
    return unit


@function("timestampadd", STRING, INT, ANY_TIMESTAMP)
def _timestampadd(call: Call, word: Value, count: Value, start: Value) -> Value:
    unit = _unit(call, word)
    months, days, time = (
        sql("CAST({0} AS BIGINT) * {1}", BIGINT, count, sizes[unit]) if unit in sizes else constant(0, BIGINT)
        for sizes in (_MONTHS, _DAYS, _MICROS)
    )
    return plus_parts(start, months, days, time)


def _whole_months(start: Value, end: Value) -> Value:
    """As Java counts them: the last day counts only if its time of day has been reached."""
    last_day = sql(
        "CAST({1} AS DATE) + CASE"
        " WHEN CAST({1} AS DATE) > CAST({0} AS DATE) AND CAST({1} AS TIME) < CAST({0} AS TIME) THEN -1"
        " WHEN CAST({1} AS DATE) < CAST({0} AS DATE) AND CAST({1} AS TIME) > CAST({0} AS TIME) THEN 1 ELSE 0 END",
        DATE,
        start,
        end,
    )
    template = "(((year({1}) - year({0})) * 12 + month({1}) - month({0})) * 32 + day({1}) - day({0})) // 32"
    return sql(template, BIGINT, start, last_day)


@function("timestampdiff", STRING, TIMESTAMP)
def _timestampdiff(call: Call, word: Value, start: Value, end: Value) -> Value:
    unit, ends = _unit(call, word), [wall_clock(start), wall_clock(end)]
    if unit == "dayofyear":
        raise BadInputError(f"{call.name} cannot count in dayofyear")
    if unit in _MONTHS:
        return sql("{0} // {1}", BIGINT, let(ends, _whole_months), _MONTHS[unit])
    return sql("({1} - {0}) // {2}", BIGINT, *map(micros, ends), _MICROS.get(unit) or _DAYS[unit] * DAY)


@function("date_add dateadd", ANY)
def _date_add(call: Call, first: Value, second: Value, third: Value | None = None) -> Value:
    """With three arguments it is `timestampadd`."""
    if third is None:
        return plus_days(call.name, first, second)
    count = coerced(second, INT, f"the count of {call.name}")
    return _timestampadd(call, first, count, coerced(third, ANY_TIMESTAMP, f"the time of {call.name}"))


@function("date_sub", ANY)
def _date_sub(call: Call, start: Value, days: Value) -> Value:
    return plus_days(call.name, start, days, "-")


@function("date_diff datediff", ANY)
def _date_diff(call: Call, first: Value, second: Value, third: Value | None = None) -> Value:
    """With three arguments it is `timestampdiff`, and the end comes last."""
    what = f"each time of {call.name}"
    if third is None:
        return sql("CAST({0} - {1} AS INTEGER)", INT, coerced(first, DATE, what), coerced(second, DATE, what))
    return _timestampdiff(call, first, coerced(second, TIMESTAMP, what), coerced(third, TIMESTAMP, what))


@function("add_months", DATE, INT)
def _add_months(_: Call, start: Value, months: Value) -> Value:
    return sql("CAST({0} + to_months({1}) AS DATE)", DATE, start, months)


@function("months_between", TIMESTAMP, TIMESTAMP, BOOLEAN)
def _months_between(_: Call, end: Value, start: Value, rounds: Value = _TRUE) -> Value:
    """Whole months if the days are the same or both the last. Otherwise the rest counts in months of 31 days."""

    def day_of(time: Value) -> Value:
        return sql("CAST({0} AS DATE)", DATE, wall_clock(time))

    def seconds_into_month(time: Value, day: Value) -> Value:
        midnight = instant(sql("CAST({0} AS TIMESTAMP)", TIMESTAMP_NTZ, day))
        return sql("day({0}) * 86400 + ({1} - {2}) // {3}", BIGINT, day, micros(time), micros(midnight), SECOND)

    def between(last: Value, first: Value, last_day: Value, first_day: Value) -> Value:
        whole = sql("(year({0}) - year({1})) * 12 + month({0}) - month({1})", BIGINT, last_day, first_day)
        is_whole = sql(
            "day({0}) = day({1}) OR ({0} = last_day({0}) AND {1} = last_day({1}))", BOOLEAN, last_day, first_day
        )
        seconds = seconds_into_month(last, last_day), seconds_into_month(first, first_day)
        return sql("{0} + CAST(if({1}, 0, {2} - {3}) AS DOUBLE) / (31 * 86400)", DOUBLE, whole, is_whole, *seconds)

    exact = let([end, start], lambda last, first: let([last, first, day_of(last), day_of(first)], between))
    return sql("CASE WHEN {1} THEN floor({0} * 1e8 + 0.5) / 1e8 WHEN NOT {1} THEN {0} END", DOUBLE, exact, rounds)
