"""Reads a timestamp from text by a pattern.

Spark has two parsers. What Java's strict `DateTimeFormatter` rejects is null, unless the `SimpleDateFormat` of Spark 2
would have read it: then the query fails, so that '2024-1-2' or a trailing time is not lost without a word.
"""

from dataclasses import dataclass

from .. import types
from ..callbacks import failure_over
from ..casts import cast
from ..coercion import ANY
from ..registry import Call, function
from ..types import BIGINT, BOOLEAN, DATE, STRING, TIMESTAMP, TIMESTAMP_NTZ, Kind, Type
from ..values import Value, let, member, null, slots, sql, string
from .time_makers import is_date, without_cast
from .time_pattern_expressions import END, SHORT_MONTHS, check_readable, escaped, old_expression, strict_expression
from .time_patterns import DEFAULT_PATTERN, Piece, pieces
from .time_texts import NOW, matches
from .time_zones import HOUR, MINUTE, SECOND, instant, micros, of_micros, relabelled

_HOURS = {"H": (0, 23, 24), "k": (1, 24, 24), "h": (1, 12, 12), "K": (0, 11, 12)}  # The least, the most and the cycle.
_CODES = {"yyyy": "%Y", "MM": "%m", "dd": "%d", "HH": "%H", "mm": "%M", "ss": "%S", "SSS": "%g", "SSSSSS": "%f"}
_DEFAULT = string(DEFAULT_PATTERN)


@dataclass(frozen=True)
class _Groups:
    """The text of each field in a match. It is empty for a field whose optional section is absent."""

    parts: list[Piece]
    found: Value
    is_old: bool

    def run(self, field: str) -> str:
        return next((piece.text for piece in self.parts if piece.field == field), "")

    def text(self, field: str) -> Value:
        names = self.found.type.names
        return member(self.found, names.index(field)) if field in names else string("")

    def number(self, field: str, default: int, template: str = "TRY_CAST({0} AS BIGINT)") -> Value:
        if not self.run(field):
            return sql("{0}", BIGINT, default)
        return sql(f"CASE WHEN {{0}} = '' THEN {{1}} ELSE {template} END", BIGINT, self.text(field), default)

    def year(self) -> Value:
        if not self.is_old:
            in_century = "CAST({0} AS BIGINT) + 2000"
            signed = "nullif(TRY_CAST({0} AS BIGINT), CASE WHEN {0} LIKE '-%' THEN 0 END)"  # There is no year -0.
            return self.number("year", 1970, in_century if self.run("year") == "yy" else signed)
        # Only its being valid and its leap day matter. Spark 2 has Julius Caesar's leap years until 1582.
        template = (
            "CASE WHEN {0} BETWEEN {1} AND 1581 THEN 2000 + {0} % 4 WHEN {0} BETWEEN 1582 AND 294246 THEN {0} END"
        )
        return sql(template, BIGINT, self.number("year", 1970), int(len(self.run("year")) > 2))

    def month(self) -> Value:
        if len(self.run("month")) > 2:
            return self.number("month", 1, f"list_position({SHORT_MONTHS}, lower(left({{0}}, 3)))")
        return self.number("month", 1)

    def date(self, year: Value, month: Value, day: Value) -> Value:
        plain = sql(
            "CASE WHEN {0} THEN make_date({1}, {2}, {3}) END", DATE, is_date(year, month, day), year, month, day
        )
        if not self.run("day of the year"):
            return plain
        number = self.number("day of the year", 1)
        counted = sql(
            "CASE WHEN {1} <= 366 THEN make_date({0}, 1, 1) + CAST({1} - 1 AS INTEGER) END", DATE, year, number
        )
        agrees = "year({0}) = {1} AND ({2} = '' OR month({0}) = {3}) AND ({4} = '' OR day({0}) = {5})"
        operands = counted, year, self.text("month"), month, self.text("day"), day, self.text("day of the year"), plain
        return sql(f"CASE WHEN {{6}} = '' THEN {{7}} WHEN {agrees} THEN {{0}} END", DATE, *operands)

    def hour(self) -> Value:
        least, most, cycle = _HOURS[self.run("hour")[:1] or "K"]
        valid = (
            f"CASE WHEN TRY_CAST({{0}} AS BIGINT) BETWEEN {least} AND {most} THEN CAST({{0}} AS BIGINT) % {cycle} END"
        )
        hour, half = self.number("hour", 0, valid), self.number("half of the day", 0, "if(lower({0}) = 'pm', 12, 0)")
        if cycle == 12 or not self.run("half of the day"):
            return sql("{0} + {1}", BIGINT, hour, half)
        template = "CASE WHEN {2} = '' THEN {1} WHEN {3} = '' OR {0} // 12 * 12 = {1} THEN {0} END"
        return sql(template, BIGINT, hour, half, self.text("hour"), self.text("half of the day"))

    def time_of_day(self) -> Value:
        def below(limit: int) -> str:
            return f"CASE WHEN TRY_CAST({{0}} AS BIGINT) < {limit} THEN CAST({{0}} AS BIGINT) END"

        minute, second = self.number("minute", 0, below(60)), self.number("second", 0, below(60))
        fraction = self.number("fraction", 0, below(1000) if self.is_old else "CAST(rpad({0}, 6, '0') AS BIGINT)")
        template = f"{{0}} * CAST({HOUR} AS BIGINT) + {{1}} * {MINUTE} + {{2}} * {SECOND} + {{3}}"
        return sql(template, BIGINT, self.hour(), minute, second, fraction)

    def local(self) -> Value:
        """Null if the text did not match, or a field is out of its range."""
        day = let([self.year(), self.month(), self.number("day", 1)], self.date)
        time = of_micros(sql("{0} + {1}", BIGINT, micros(day), self.time_of_day()), TIMESTAMP_NTZ)
        return sql("CASE WHEN {0} != '' THEN {1} END", TIMESTAMP_NTZ, self.text("end"), time)

    def offset(self) -> Value:
        """In microseconds. Null beyond 18 hours."""
        digits = sql("CAST(rpad(replace({0}[2:], ':', ''), 6, '0') AS BIGINT)", BIGINT, self.text("offset"))
        size = f"{{0}} // 10000 * {HOUR} + {{0}} // 100 % 100 * {MINUTE} + {{0}} % 100 * {SECOND}"
        template = f"CASE WHEN {{0}} <= 180000 THEN if({{1}} LIKE '-%', -1, 1) * ({size}) END"
        return sql(template, BIGINT, digits, self.text("offset"))

    def result(self, kind: Type) -> Value:
        if not self.run("offset") or self.is_old:
            return instant(self.local()) if kind == TIMESTAMP else self.local()

        def placed(local: Value) -> Value:
            if kind == TIMESTAMP_NTZ:
                return sql("CASE WHEN {0} IS NOT NULL THEN {1} END", kind, self.offset(), local)
            at_offset = of_micros(sql("{0} - {1}", BIGINT, micros(local), self.offset()), kind)
            return sql("CASE WHEN {0} = '' THEN {1} ELSE {2} END", kind, self.text("offset"), instant(local), at_offset)

        return let([self.local()], placed)


def _by_groups(text: Value, parts: list[Piece], expression: str, kind: Type, is_old: bool) -> Value:
    names = [*(piece.field for piece in parts if piece.field), "end"]
    groups = types.struct((name, STRING) for name in names)
    found = sql(f"regexp_extract({{0}} || '{END}', {{1}}, {names})", groups, text, string(expression))
    return let([found], lambda once: _Groups(parts, once, is_old).result(kind))


def _by_strptime(text: Value, parts: list[Piece], kind: Type) -> Value | None:
    """A quicker way for the usual patterns. It gives null for any text that it is not sure of."""
    if Piece("yyyy") not in parts or not all(piece.is_literal or piece.text in _CODES for piece in parts):
        return None
    shape = "".join(escaped(piece.text) if piece.is_literal else rf"\d{{{len(piece.text)}}}" for piece in parts)
    codes = "".join(piece.text.replace("%", "%%") if piece.is_literal else _CODES[piece.text] for piece in parts)
    local = sql(
        "CASE WHEN {0} THEN try_strptime({1}, {2}) END", TIMESTAMP_NTZ, matches(text, shape), text, string(codes)
    )
    return instant(local) if kind == TIMESTAMP else local


def parsed(text: Value, pattern: str, kind: Type) -> Value:
    """`kind` is either kind of timestamp. The fields that the pattern lacks are those of 1970-01-01 00:00:00."""
    parts = pieces(pattern, reading=True)
    check_readable(parts, pattern)

    def read(once: Value) -> Value:
        ways = [_by_strptime(once, parts, kind), _by_groups(once, parts, strict_expression(parts), kind, False)]
        if old := old_expression(parts):
            advice = string(f"' does not quite fit the pattern '{pattern}'; write a pattern for all of the text")
            # Spark 2 also read the digits of other scripts.
            in_ascii = sql(r"regexp_replace({0}, '[^\P{{Nd}}0-9]', '1', 'g')", STRING, once)
            nearly = sql("{0} IS NOT NULL", BOOLEAN, _by_groups(in_ascii, parts, old, TIMESTAMP_NTZ, True))
            wrong = failure_over([text], sql("'''' || {0} || {1}", STRING, once, advice), kind)
            ways.append(sql("CASE WHEN {0} THEN {1} END", kind, nearly, wrong))
        found = [way for way in ways if way]
        return sql(f"coalesce({slots(len(found))})", kind, *found)

    return let([text], read)


def _by_pattern(call: Call, value: Value, pattern: Value, kind: Type) -> Value:
    """Only text needs the pattern. Of a date or a timestamp, Spark keeps the microseconds whatever the kind."""
    value = without_cast(call, value, STRING, *types.DATETIMES)
    if value.type != STRING:
        time = cast(value, TIMESTAMP) if value.type == DATE else value
        return time if time.type == kind else relabelled(time, kind)
    text = call.constant(pattern, "a pattern")
    return null(kind) if text is None else parsed(value, text, kind)


_TEXT_OR_TIME = (Kind.STRING, *types.DATETIMES)


@function("to_date", _TEXT_OR_TIME, STRING)
def _to_date(call: Call, value: Value, pattern: Value | None = None) -> Value:
    return cast(_by_pattern(call, value, pattern, TIMESTAMP) if pattern else value, DATE)


@function("to_timestamp to_timestamp_ltz try_to_timestamp", (*_TEXT_OR_TIME, *types.NUMBERS), STRING)
def _to_timestamp(call: Call, value: Value, pattern: Value | None = None) -> Value:
    return _by_pattern(call, value, pattern, TIMESTAMP) if pattern else cast(value, TIMESTAMP)


@function("to_timestamp_ntz", _TEXT_OR_TIME, STRING)
def _to_timestamp_ntz(call: Call, value: Value, pattern: Value | None = None) -> Value:
    return _by_pattern(call, value, pattern, TIMESTAMP_NTZ) if pattern else cast(value, TIMESTAMP_NTZ)


@function("to_unix_timestamp", ANY, STRING)
def _to_unix_timestamp(call: Call, value: Value, pattern: Value = _DEFAULT) -> Value:
    """Unlike `unix_seconds`, it rounds toward zero."""
    return sql("{0} // {1}", BIGINT, micros(_by_pattern(call, value, pattern, TIMESTAMP)), SECOND)


@function("unix_timestamp", ANY, STRING)
def _unix_timestamp(call: Call, value: Value = NOW, pattern: Value = _DEFAULT) -> Value:
    return _to_unix_timestamp(call, value, pattern)
