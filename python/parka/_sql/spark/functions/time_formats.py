"""Prints a timestamp by a pattern. Whatever has a code of `strftime` is left to that."""

from itertools import groupby

from ...syntax import refuse
from ..casts import cast
from ..registry import Call, function
from ..types import BIGINT, STRING, TIMESTAMP
from ..values import Value, let, null, slots, sql, string
from .time_patterns import CLOSE, DEFAULT_PATTERN, OPEN, Piece, pieces
from .time_texts import has_plain_year, padded_year
from .time_zones import SECOND, SESSION_ZONE, micros, wall_clock

# By letter, the code for each count.
_CODES = {
    "M": ("%-m", "%m", "%b", "%B"),
    "L": ("%-m", "%m", "%b", "%B"),
    "d": ("%-d", "%d"),
    "E": ("%a", "%a", "%a", "%A"),
    "a": ("%p",),
    "H": ("%-H", "%H"),
    "h": ("%-I", "%I"),
    "m": ("%-M", "%M"),
    "s": ("%-S", "%S"),
}
_OTHER_CODES = {"SSS": "%g", "SSSSSS": "%f"}
_CODES_OF_PLAIN_YEARS = {"yyyy": "%Y", "yy": "%y"}
_NUMBERS = {
    "D": "dayofyear({0})",
    "k": "(hour({0}) + 23) % 24 + 1",
    "K": "hour({0}) % 12",
    "Q": "quarter({0})",
    "q": "quarter({0})",
}
_SAME_AS = {"Z": "xx", "ZZ": "xx", "ZZZ": "xx", "ZZZZ": "OOOO", "ZZZZZ": "XXXXX"}


def _offset(run: str, seconds: Value) -> Value:
    letter, count = run[0], len(run)
    colon = ":" if letter == "O" or count in (3, 5) else ""
    hours = f"printf('%{'' if run == 'O' else '02'}d', abs({{0}}) // 3600)"
    minutes, rest = (f"printf('{colon}%02d', abs({{0}}) {part})" for part in ("// 60 % 60", "% 60"))
    shows_seconds = letter == "O" or count >= 4
    shown = "{0}" if shows_seconds else "{0} // 60"
    if count == 1:
        minutes = f"if({shown} % {3600 if shows_seconds else 60} = 0, '', {minutes})"
    rest = f"if({{0}} % 60 = 0, '', {rest})" if shows_seconds else "''"

    text = f"if({shown} < 0, '-', '+') || {hours} || {minutes} || {rest}"
    if letter == "O":
        return sql(f"'GMT' || if({{0}} = 0, '', {text})", STRING, seconds)
    return sql(f"if({shown} = 0, 'Z', {text})" if letter == "X" else text, STRING, seconds)


def _zone_name(run: str) -> Value:
    """Other names depend on Java's own tables, or on how it rewrites an offset."""
    zone = SESSION_ZONE.get()
    if run == "VV" and (zone == "UTC" or "/" in zone):
        return string(zone)
    if run != "VV" and zone in ("UTC", "Etc/UTC"):
        return string("UTC")
    raise refuse(f"'{run}' in a pattern, in the time zone {zone},")


def _year(count: int, local: Value, has_era: bool) -> Value:
    year = sql("if(year({0}) > 0, year({0}), 1 - year({0}))" if has_era else "year({0})", BIGINT, local)
    return sql("printf('%02d', abs({0}) % 100)", STRING, year) if count == 2 else padded_year(year, count)


def _field(run: str, time: Value, local: Value, has_era: bool) -> Value:
    """Of those that have no code."""
    letter, count = run[0], len(run)
    if letter == "y":
        return _year(count, local, has_era)
    if letter == "G":
        names = "'Anno Domini', 'Before Christ'" if count == 4 else "'AD', 'BC'"
        return sql(f"if(year({{0}}) > 0, {names})", STRING, local)
    if letter in "Qq" and count > 2:
        text = "'Q' || quarter({0})" if count == 3 else "['1st', '2nd', '3rd', '4th'][quarter({0})] || ' quarter'"
        return sql(text, STRING, local)
    if letter in _NUMBERS:
        return sql(f"printf('%0{count}d', {_NUMBERS[letter]})", STRING, local)
    if letter == "S":
        return sql("rpad(strftime({0}, '%f'), {1}, '0')", STRING, local, count)
    if letter in "Vz":
        return _zone_name(run)
    return _offset(_SAME_AS.get(run, run), sql("({0} - {1}) // {2}", BIGINT, micros(local), micros(time), SECOND))


def _joined(parts: list[Piece], time: Value, local: Value, more_codes: dict[str, str]) -> Value:
    def code(piece: Piece) -> str | None:
        if piece.is_literal:
            return piece.text.replace("%", "%%")
        return _CODES[piece.letter][len(piece.text) - 1] if piece.letter in _CODES else more_codes.get(piece.text)

    texts, has_era = [], any(piece.field == "era" for piece in parts)
    for has_code, run in groupby(parts, lambda piece: code(piece) is not None):
        if has_code:
            texts.append(sql("strftime({0}, {1})", STRING, local, string("".join(code(each) or "" for each in run))))
        else:
            texts += (_field(piece.text, time, local, has_era) for piece in run)
    return sql(slots(len(texts), " || "), STRING, *texts) if texts else string("")


def formatted(time: Value, pattern: str) -> Value:
    """Of a TIMESTAMP, in the session's zone. It has every field, so each optional section is printed."""
    parts = [piece for piece in pieces(pattern, reading=False) if piece not in (OPEN, CLOSE)]

    def printed(once: Value, local: Value) -> Value:
        usual, rare = (_joined(parts, once, local, _OTHER_CODES | more) for more in (_CODES_OF_PLAIN_YEARS, {}))
        template = "CASE WHEN {0} THEN {1} WHEN {2} IS NOT NULL THEN {3} END"
        return sql(template, STRING, has_plain_year(local), usual, local, rare)

    return let([time], lambda once: let([once, wall_clock(once)], printed))


@function("date_format", TIMESTAMP, STRING)
def _date_format(call: Call, time: Value, pattern: Value) -> Value:
    text = call.constant(pattern, "a pattern")
    return null(STRING) if text is None else formatted(time, text)


_DEFAULT = string(DEFAULT_PATTERN)


@function("from_unixtime", BIGINT, STRING)
def _from_unixtime(call: Call, seconds: Value, pattern: Value = _DEFAULT) -> Value:
    return _date_format(call, cast(seconds, TIMESTAMP), pattern)
