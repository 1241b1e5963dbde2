"""Functions that make a date or a timestamp from its fields, a count since 1970, the clock or another zone."""

from ...._errors import BadInputError
from .. import types
from ..casts import cast, native
from ..coercion import ANY, coerced
from ..registry import Call, function, template
from ..types import BIGINT, BOOLEAN, DATE, INT, STRING, TIMESTAMP, TIMESTAMP_NTZ, VOID, Kind, Type
from ..values import Value, failure, let, sql
from .intervals import scaled_decimal, seconds_as_micros
from .time_casts import floored
from .time_texts import NOW
from .time_zones import HOUR, MINUTE, SECOND, instant, micros, of_micros, relabelled, session_zone, wall_clock

_SECONDS = types.decimal(16, 6)
_MICROS = {"seconds": SECOND, "millis": 1000, "micros": 1}


def without_cast(call: Call, value: Value, default: Type, *others: Kind) -> Value:
    """For the few functions whose argument Spark never casts."""
    value = native(value)
    if value.kind not in (default.kind, Kind.VOID, *others):
        raise BadInputError(f"{call.name} takes {default}, not {value.type}; write a CAST")
    return cast(value, default) if value.type == VOID else value


def is_date(year: Value, month: Value, day: Value) -> Value:
    """DuckDB's `make_date` fails on any other, and catching its failures is slow."""
    is_leap = "{0} % 4 = 0 AND ({0} % 100 != 0 OR {0} % 400 = 0)"
    length = f"CASE WHEN {{1}} = 2 THEN if({is_leap}, 29, 28) WHEN {{1}} IN (4, 6, 9, 11) THEN 30 ELSE 31 END"
    text = f"{{0}} BETWEEN -999999999 AND 999999999 AND {{1}} BETWEEN 1 AND 12 AND {{2}} BETWEEN 1 AND {length}"
    return sql(text, BOOLEAN, year, month, day)


@function("make_date", INT)
def _make_date(_: Call, year: Value, month: Value, day: Value) -> Value:
    def make(*fields: Value) -> Value:
        return sql("CASE WHEN {0} THEN make_date({1}, {2}, {3}) END", DATE, is_date(*fields), *fields)

    return let([year, month, day], make)


def _local_time(year: Value, month: Value, day: Value, hour: Value, minute: Value, seconds: Value) -> Value:
    """Second 60 is the start of the next minute."""
    is_time = sql(
        "{0} BETWEEN 0 AND 23 AND {1} BETWEEN 0 AND 59 AND {2} BETWEEN 0 AND 60", BOOLEAN, hour, minute, seconds
    )
    midnight = micros(sql("make_date({0}, {1}, {2})", DATE, year, month, day))
    text = "{0} + {1} * {2} + CAST({3} AS BIGINT) * {4} + {5}"
    time = of_micros(sql(text, BIGINT, midnight, hour, HOUR, minute, MINUTE, seconds_as_micros(seconds)), TIMESTAMP_NTZ)
    return sql("CASE WHEN {0} AND {1} THEN {2} END", TIMESTAMP_NTZ, is_date(year, month, day), is_time, time)


@function("make_timestamp make_timestamp_ltz make_timestamp_ntz", *[INT] * 5, _SECONDS, STRING)
def _make_timestamp(call: Call, *given: Value) -> Value:
    has_zone = call.name != "make_timestamp_ntz"
    if not 6 <= len(given) <= 6 + has_zone:
        raise BadInputError(f"{call.name} takes {'6 to 7' if has_zone else '6'} arguments, not {len(given)}")
    local = let(given[:6], _local_time)
    return instant(local, *given[6:]) if has_zone else local


template("date_from_unix_date", [INT], DATE, "make_date({0})")


@function("unix_date", ANY)
def _unix_date(call: Call, day: Value) -> Value:
    return sql("CAST({0} - DATE '1970-01-01' AS INTEGER)", INT, without_cast(call, day, DATE))


@function("unix_seconds unix_millis unix_micros", ANY)
def _unix_count(call: Call, time: Value) -> Value:
    return floored(micros(without_cast(call, time, TIMESTAMP)), _MICROS[call.name.removeprefix("unix_")])


@function("timestamp_millis timestamp_micros", ANY)
def _timestamp_of_count(call: Call, count: Value) -> Value:
    whole, unit = without_cast(call, count, BIGINT, *types.INTEGERS), _MICROS[call.name.removeprefix("timestamp_")]
    return of_micros(sql("CAST({0} AS BIGINT) * {1}", BIGINT, whole, unit), TIMESTAMP)


@function("timestamp_seconds", ANY)
def _timestamp_seconds(call: Call, count: Value) -> Value:
    def exact(number: Value) -> Value:
        too_fine = failure("timestamp_seconds takes no fraction of a microsecond", BIGINT)
        text = "CASE WHEN trunc({0}, 6) != {0} THEN {1} ELSE {2} END"
        return of_micros(sql(text, BIGINT, number, too_fine, scaled_decimal(number, 6)), TIMESTAMP)

    seconds = without_cast(call, count, BIGINT, *types.NUMBERS)
    return let([seconds], exact) if seconds.type.scale > 6 else cast(seconds, TIMESTAMP)


@function("now current_timestamp", ANY)
def _now(_: Call) -> Value:
    return NOW


@function("localtimestamp", ANY)
def _local_now(_: Call) -> Value:
    return wall_clock(NOW)


@function("current_date curdate", ANY)
def _today(_: Call) -> Value:
    return cast(NOW, DATE)


@function("current_timezone", ANY)
def _current_timezone(_: Call) -> Value:
    return session_zone()


@function("from_utc_timestamp", TIMESTAMP, STRING)
def _from_utc(_: Call, time: Value, zone: Value) -> Value:
    return relabelled(wall_clock(time, zone), TIMESTAMP)


@function("to_utc_timestamp", TIMESTAMP, STRING)
def _to_utc(_: Call, time: Value, zone: Value) -> Value:
    return instant(relabelled(time, TIMESTAMP_NTZ), zone)


@function("convert_timezone", ANY)
def _convert_timezone(call: Call, first: Value, second: Value, third: Value | None = None) -> Value:
    """The first of the two zones may be left out, and is then the session's."""
    *zones, time = (first, second, third) if third else (session_zone(), first, second)
    source, target = (coerced(zone, STRING, f"a zone of {call.name}") for zone in zones)
    return wall_clock(instant(coerced(time, TIMESTAMP_NTZ, f"the time of {call.name}"), source), target)
