"""Arithmetic on dates, timestamps and intervals. The cases are those of Spark's `ResolveBinaryArithmetic`."""

from ...._errors import BadInputError
from .. import types
from ..callbacks import failure_over
from ..casts import by_duckdb, cast, native
from ..coercion import coerced, wider_type
from ..registry import Call
from ..types import BIGINT, BOOLEAN, CALENDAR_INTERVAL, DATE, INT, STRING, TIMESTAMP, TIMESTAMP_NTZ, VOID, Kind, Type
from ..values import Value, constant, each, failure, let, over_items, sql, string
from .intervals import amount, divided, is_interval, multiplied, negated, of_amount, parts, tried
from .time_texts import first_of
from .time_zones import DAY, fixed_offset, micros, of_micros, on_wall_clock, session_zone, wall_clock

_DAYS = types.interval("day", "day")


def is_temporal(value: Value) -> bool:
    """Whether arithmetic with it belongs here."""
    return is_interval(value) or native(value).kind in types.DATETIMES


def plus_days(what: str, start: Value, days: Value, operator: str = "+") -> Value:
    """Spark takes no BIGINT for the days, and text only as a constant."""
    if days.type == STRING and days.is_constant:
        wrong = failure_over([days], string(f"the days of {what} must be a whole number"), INT)
        template = "CASE WHEN {0} IS NOT NULL THEN coalesce({1}, {2}) END"
        days = let([days], lambda text: sql(template, INT, text, cast(text, INT, tries=True), wrong))
    if native(days).kind not in (Kind.TINYINT, Kind.SMALLINT, Kind.INT, Kind.VOID):
        raise BadInputError(f"the days of {what} must be int, not {days.type}; write a CAST")
    return sql(f"{{0}} {operator} {{1}}", DATE, coerced(start, DATE, f"the date of {what}"), cast(days, INT))


def _plus_on_wall_clock(start: Value, count: Value, unit: str) -> Value:
    template = f"{{0}} + to_{unit}(CAST({{1}} AS INTEGER))"
    return start if count.known == 0 else on_wall_clock(start, lambda local: sql(template, TIMESTAMP_NTZ, local, count))


def plus_parts(start: Value, months: Value, days: Value, time: Value) -> Value:
    """Months and days move a timestamp on the wall clock, and then the microseconds pass."""

    def add(first: Value, month_count: Value, day_count: Value, passing: Value) -> Value:
        moved = _plus_on_wall_clock(_plus_on_wall_clock(first, month_count, "months"), day_count, "days")
        return moved if passing.known == 0 else of_micros(sql("{0} + {1}", BIGINT, micros(moved), passing), start.type)

    return let([start, months, days, time], add)


def _timestamp_plus(start: Value, step: Value) -> Value:
    if start.type == TIMESTAMP_NTZ:
        return sql("{0} + {1}", TIMESTAMP_NTZ, start, step)
    if step.kind == Kind.DAY_TIME and fixed_offset(session_zone()) is not None:
        return of_micros(sql("{0} + {1}", BIGINT, micros(start), micros(step)), TIMESTAMP)
    return let([start, step], lambda time, once: plus_parts(time, *parts(once)))


def _date_plus_calendar_interval(start: Value, step: Value) -> Value:
    by_days = sql("CAST({0} + {1} AS DATE)", DATE, start, step)
    by_time = cast(_timestamp_plus(cast(start, TIMESTAMP), step), DATE)
    return sql("CASE WHEN {0} = 0 THEN {1} ELSE {2} END", DATE, parts(step)[2], by_days, by_time)


def _plus_interval(start: Value, step: Value) -> Value | None:
    if start.kind in types.TIMESTAMPS:
        return _timestamp_plus(start, step)
    if start.type == STRING and step.kind != Kind.YEAR_MONTH:
        return cast(_timestamp_plus(cast(start, TIMESTAMP), step), STRING)
    if start.type != DATE:
        return None

    if step.type == _DAYS:
        return sql("{0} + CAST({1} // {2} AS INTEGER)", DATE, start, amount(step), DAY)
    if step.kind == Kind.YEAR_MONTH:
        return sql("CAST({0} + {1} AS DATE)", DATE, start, step)
    if step.kind == Kind.DAY_TIME:
        return _timestamp_plus(cast(start, TIMESTAMP), step)
    return let([start, step], _date_plus_calendar_interval)


def _between_intervals(name: str, left: Value, right: Value) -> Value | None:
    kind = wider_type(left.type, right.type)
    if kind is None or (kind == CALENDAR_INTERVAL and left.type != right.type):
        return None
    left, right = cast(left, kind), cast(right, kind)
    if kind == CALENDAR_INTERVAL:
        return None if name == "div" else sql(f"{{0}} {name} {{1}}", kind, left, right)
    if name == "div":
        return sql("{0} // nullif({1}, 0)", BIGINT, amount(left), amount(right))
    return of_amount(sql(f"{{0}} {name} {{1}}", BIGINT, amount(left), amount(right)), kind)


def _are_intervals(left: Value, right: Value) -> bool:
    return all(is_interval(side) or side.type == VOID for side in (left, right))


def _sum(left: Value, right: Value) -> Value | None:
    if _are_intervals(left, right):
        return _between_intervals("+", left, right)
    for start, step in ((left, right), (right, left)):
        if is_interval(step):
            return _plus_interval(start, step)
    start, days = (left, right) if left.type == DATE else (right, left)
    return plus_days("+", start, days) if start.type == DATE and days.type != STRING else None


def _difference(left: Value, right: Value) -> Value | None:
    kinds = {left.kind, right.kind}
    if _are_intervals(left, right):
        return _between_intervals("-", left, right)
    if is_interval(right):
        return _plus_interval(left, negated(right))
    if not kinds.isdisjoint(types.TIMESTAMPS):
        if not kinds <= {*types.DATETIMES, Kind.VOID}:
            return None
        # Spark subtracts wall-clock times, so a day on which the clocks change still has 24 hours.
        kind = TIMESTAMP_NTZ if Kind.TIMESTAMP_NTZ in kinds else TIMESTAMP
        ends = (micros(wall_clock(cast(side, kind))) for side in (left, right))
        return of_amount(sql("{0} - {1}", BIGINT, *ends), types.DAY_TIME)
    if right.type == DATE:
        return of_amount(sql("({0} - {1}) * {2}", BIGINT, coerced(left, DATE, "the left side of -"), right, DAY), _DAYS)
    return plus_days("-", left, right, "-") if left.type == DATE and right.type != STRING else None


def _computed(name: str, left: Value, right: Value, tries: bool) -> Value:
    result = None
    if name in ("+", "-"):
        # Whether Spark takes text beside a computed interval depends on the order of its analyzer's rules.
        if STRING in (left.type, right.type) and any(is_interval(side) and not side.is_cheap for side in (left, right)):
            raise BadInputError(f"text {name} a computed interval needs a CAST of the text to TIMESTAMP")
        result = _sum(left, right) if name == "+" else _difference(left, right)
    elif name == "*" and (is_interval(left) or is_interval(right)):
        result = multiplied(left, right) if is_interval(left) else multiplied(right, left)
    elif name == "/" and is_interval(left):
        result = divided(left, right, tries)
    elif name == "div" and _are_intervals(left, right):
        result = _between_intervals(name, left, right)
    if result is None:
        raise BadInputError(f"{left.type} {name} {right.type} cannot be computed; write a CAST")
    return result


def _keeping_nanoseconds(call: Call, name: str, start: Value, step: Value) -> Value:
    moved = time_arithmetic(call, name, native(start), step)
    return sql("{0} + to_microseconds({1} - {2})", start.type, start, micros(moved), micros(native(start)))


def time_arithmetic(call: Call, name: str, left: Value, right: Value) -> Value:
    """`name` is the operator. If the call is one of `try_add` and its kin, a failure gives null."""
    if name in ("+", "-") and left.type.has_nanoseconds and is_interval(right):
        return let([left, right], lambda start, step: _keeping_nanoseconds(call, name, start, step))
    if name == "+" and right.type.has_nanoseconds and is_interval(left):
        return time_arithmetic(call, name, right, left)

    left, right = native(left), native(right)
    if any(side.kind == Kind.FOREIGN and side.type != CALENDAR_INTERVAL for side in (left, right)):
        return call.context.by_duckdb(f"{{0}} {'//' if name == 'div' else name} {{1}}", left, right)
    if call.name.startswith("try_") and STRING not in (left.type, right.type):
        return tried([left, right], lambda *sides: _computed(name, sides[0], sides[1], True))
    return _computed(name, left, right, call.name.startswith("try_"))


def _steps(start: Value, stop: Value, months: Value, days: Value, time: Value) -> Value:
    """Each element is counted from the start, so that a short month does not shorten those after it."""
    shortest_step = sql("({0} * 28 + {1}) * {2} + {3}", BIGINT, months, days, DAY, time)
    span = sql("{0} - {1}", BIGINT, micros(stop), micros(start))

    def elements(step: Value, length: Value) -> Value:
        def element(number: Value) -> Value:
            counts = (one if one.known == 0 else sql("{0} * {1}", BIGINT, one, number) for one in (months, days, time))
            return plus_parts(start, *counts)

        numbers = sql("range(if({1} = 0, 1, {0} // {1} + 2))", types.array(BIGINT), length, step)
        template = "if({2} < 0, {0} >= {1}, {0} <= {1})"
        found = over_items("list_filter", each(numbers, element), lambda at: sql(template, BOOLEAN, at, stop, step))
        is_mixed = sql("least({0}, {1}, {2}) < 0 AND greatest({0}, {1}, {2}) > 0", BOOLEAN, months, days, time)
        return first_of(
            found.type,
            (sql("{0} IS NULL OR {1} IS NULL", BOOLEAN, step, length), constant(None, found.type)),
            (is_mixed, failure("sequence takes no step whose parts differ in sign", found.type)),
            (sql("{1} = 0 OR sign({0}) = sign({1})", BOOLEAN, step, length), found),
            (constant(True, BOOLEAN), failure("the step of sequence does not lead to its end", found.type)),
        )

    return let([shortest_step, span], elements)


def _date_steps(start: Value, stop: Value, step: Value) -> Value:
    months, days, time = parts(step)
    # Whole days and months need no time zone.
    kind: Type = TIMESTAMP_NTZ if step.kind == Kind.YEAR_MONTH or step.type == _DAYS else TIMESTAMP
    times = let([cast(start, kind), cast(stop, kind), months, days, time], _steps)
    dates = each(times, lambda at: by_duckdb(wall_clock(at), DATE))
    too_short = failure("a sequence of dates needs a step of at least a day", dates.type)
    template = "CASE WHEN {0} = 0 AND {1} = 0 AND {2} - {3} IS NOT NULL THEN {4} ELSE {5} END"
    return sql(template, dates.type, months, days, stop, start, too_short, dates)


def time_sequence(call: Call, start: Value, stop: Value, step: Value | None) -> Value:
    """Of dates or timestamps. Without a step, it goes a day at a time toward the end."""
    kind = wider_type(native(start).type, native(stop).type, with_strings=False)
    if kind is None or kind.kind not in types.DATETIMES or (step and not is_interval(step)):
        raise BadInputError(f"{call.name} takes two dates or timestamps, and an interval")

    def between(first: Value, last: Value, *given: Value) -> Value:
        def by(interval: Value) -> Value:
            return _date_steps(first, last, interval) if kind == DATE else let([first, last, *parts(interval)], _steps)

        return let(given or [sql("to_days(if({0} <= {1}, 1, -1))", _DAYS, first, last)], by)

    return let([cast(start, kind), cast(stop, kind), *([step] if step else [])], between)
