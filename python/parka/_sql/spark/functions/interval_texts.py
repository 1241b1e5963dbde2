"""Intervals as text: their literals, and their casts from and to strings.

There are two notations. One lists units, as in `1 day 2 hours`. In the other the type names the fields, as in
`'1 02:30' DAY TO MINUTE`.
"""

import re
from collections.abc import Callable
from decimal import Decimal

from sqlglot import exp

from ...._errors import BadInputError
from ...syntax import refuse, sql_text
from .. import types
from ..callbacks import callback
from ..casts import CALENDAR_RULES, cast_rule
from ..types import BIGINT, CALENDAR_INTERVAL, STRING, Kind, Type
from ..values import Value, failure, let, member, sql, string
from .intervals import UNITS, amount, multiplied, of_amount, of_parts, parts
from .time_texts import BLANKS
from .time_zones import DAY, HOUR, MINUTE, SECOND

_FIELDS = types.YEAR_MONTH_FIELDS + types.DAY_TIME_FIELDS
# Each unit's field, which of months, days and microseconds it adds to, and how many.
_LISTED_UNITS = {
    "year": ("year", 0, 12),
    "month": ("month", 0, 1),
    "week": ("day", 1, 7),
    "day": ("day", 1, 1),
    "hour": ("hour", 2, HOUR),
    "minute": ("minute", 2, MINUTE),
    "second": ("second", 2, SECOND),
    "millisecond": ("second", 2, 1000),
    "microsecond": ("second", 2, 1),
}
_TERM = re.compile(
    rf"([+-]?)\s*(\d{{1,19}}(?:\.\d{{0,9}})?|\.\d{{1,9}})\s+({'|'.join(_LISTED_UNITS)})s?(?:\s+|\Z)", re.ASCII
)
_SEPARATORS = {"month": "-", "hour": " ", "minute": ":", "second": ":"}
_MOST_DIGITS = {"year": 19, "month": 19, "day": 9, "hour": 10, "minute": 12, "second": 13}
_PARTS = types.struct([("months", BIGINT), ("days", BIGINT), ("micros", BIGINT)])


def _fits(count: int, bits: int) -> bool:
    return -(1 << (bits - 1)) <= count < 1 << (bits - 1)


def _fields(kind: Type) -> tuple[str, ...]:
    return _FIELDS[_FIELDS.index(kind.names[0]) : _FIELDS.index(kind.names[1]) + 1]


def read_units(text: str) -> tuple[list[int], list[str]] | None:
    """The months, days and microseconds, and the fields that were named."""
    rest, totals, fields = re.sub(r"^interval\s+", "", text.strip(BLANKS).lower()), [0, 0, 0], []
    while term := _TERM.match(rest):
        field, position, size = _LISTED_UNITS[term[3]]
        totals[position] += int(Decimal(term[1] + term[2]) * size)
        has_fraction = Decimal(term[2]) % 1 != 0
        if (has_fraction and term[3] != "second") or not _fits(totals[position], 64 if position == 2 else 32):
            return None
        fields.append(field)
        rest = rest[term.end() :]
    return (totals, fields) if fields and not rest else None


def _read_calendar_interval(text: str) -> dict[str, int] | None:
    found = read_units(text)
    return dict(zip(_PARTS.names, found[0], strict=True)) if found else None


def _read_fields(text: str, first: str, last: str) -> int | None:
    """The interval's amount. The text may be a whole literal of the same type."""
    kind = types.interval(first, last)
    fields, text, sign = _fields(kind), text.strip(BLANKS), 1
    type_name = r"\s+".join(str(kind).split()[1:])
    if whole := re.fullmatch(rf"interval\s+([+-]?)'(.*)'\s+{type_name}", text, re.IGNORECASE | re.ASCII):
        text, sign = whole[2], -1 if whole[1] == "-" else 1

    later = "".join(rf"{_SEPARATORS[field]}(\d{{1,{19 if field == 'month' else 2}}})" for field in fields[1:])
    fraction = r"(?:\.(\d{1,9}))?" if last == "second" else "()"
    found = re.fullmatch(rf"([+-]?)(\d{{1,{_MOST_DIGITS[first]}}}){later}{fraction}", text, re.ASCII)
    if not found:
        return None
    counts = [int(digits) * UNITS[field] for digits, field in zip(found.groups()[1:-1], fields, strict=True)]
    if any(count >= UNITS[larger] for count, larger in zip(counts[1:], fields, strict=False)):
        return None
    total = sum(counts) + int((found.groups()[-1] or "")[:6].ljust(6, "0"))
    total *= -sign if found[1] == "-" else sign
    return total if _fits(total, 32 if kind.kind == Kind.YEAR_MONTH else 64) else None


_fields_of_row = callback([STRING, STRING, STRING], BIGINT)(_read_fields)
_calendar_interval_of_row = callback([STRING], _PARTS)(_read_calendar_interval)


def _constant(count: int, kind: Type) -> Value:
    if kind.kind == Kind.YEAR_MONTH:
        text = f"to_months({count})"
    else:
        days = abs(count) // DAY * (-1 if count < 0 else 1)
        text = f"(to_days({days}) + to_microseconds({count - days * DAY}))"
    return Value(text, kind, is_constant=True, is_cheap=True)


def _of_units(text: str) -> Value:
    found = read_units(text)
    if found is None:
        raise BadInputError(f"'{text}' is not an interval, or is too long for one")
    (months, days, time), fields = found[0], sorted(found[1], key=_FIELDS.index)
    if fields[0] in types.YEAR_MONTH_FIELDS and fields[-1] in types.DAY_TIME_FIELDS:
        raise BadInputError(f"the interval '{text}' mixes months with days or times; add them one by one")
    if not _fits(days * DAY + time, 64):
        raise BadInputError(f"the interval '{text}' is too long")
    return _constant(months + days * DAY + time, types.interval(fields[0], fields[-1]))


def interval_literal(node: exp.Interval, translate: Callable[[exp.Expr], Value]) -> Value:
    """The tokens of `INTERVAL 1 DAY 2 HOURS` have already been joined into one string."""
    unit, written, sign = node.args.get("unit"), node.this, ""
    if isinstance(written, exp.Neg | exp.Pos) and isinstance(written.this, exp.Literal):
        written, sign = written.this, "-" if isinstance(written, exp.Neg) else ""
    is_written_out = isinstance(written, exp.Literal)

    if isinstance(unit, exp.IntervalSpan) and is_written_out:
        kind = types.interval(unit.this.name.lower(), unit.expression.name.lower())
        count = _read_fields(f"interval {sign}'{written.name.strip()}' {str(kind).partition(' ')[2]}", *kind.names)
        if count is None or len(_fields(kind)) == 1:
            raise BadInputError(f"'{written.name}' is not an {kind}")
        return _constant(count, kind)
    if is_written_out:
        number = f"{sign}{written.name}".removeprefix("--")
        return _of_units(f"{number} {unit.name}" if unit else number)
    if not isinstance(unit, exp.Var):
        raise refuse(f"the interval {sql_text(node)}")
    # Spark has no `INTERVAL n DAY` for a column or a parameter. DuckDB has, and the meaning is plain.
    one, count_of_units = _of_units(f"1 {unit.name}"), translate(written)
    product = multiplied(one, count_of_units)
    return product.typed(one.type) if count_of_units.kind in types.INTEGERS else product


@cast_rule([Kind.STRING], types.INTERVALS)
def _from_text(value: Value, kind: Type, tries: bool) -> Value:
    """Unlike Spark's other casts from text, this one fails on what it cannot read."""

    def read(text: Value) -> Value:
        count = _fields_of_row(text, *map(string, kind.names))
        wrong = failure(sql("'''' || {0} || {1}", STRING, text, string(f"' is not an {kind}")), BIGINT)
        return (
            count if tries else sql("CASE WHEN {0} IS NOT NULL THEN coalesce({1}, {2}) END", BIGINT, text, count, wrong)
        )

    known = _read_fields(value.known, *kind.names) if isinstance(value.known, str) else None
    return of_amount(let([value], read), kind) if known is None else _constant(known, kind)


def _fraction(count: Value) -> Value:
    """Of a second, with its point and without zeros at the end."""
    return sql("rtrim(rtrim(printf('.%06d', abs({0} % 1000000)), '0'), '.')", STRING, count)


@cast_rule(types.INTERVALS, [Kind.STRING])
def _to_text(value: Value, _: Type, __: bool) -> Value:
    fields = _fields(value.type)

    def printed(count: Value) -> Value:
        layout = "".join(
            (_SEPARATORS[field] if position else "") + ("%02d" if field in _FIELDS[3:] else "%d")
            for position, field in enumerate(fields)
        )
        within = ["", *(f" % {UNITS[larger]}" for larger in fields[:-1])]
        numbers = (f"abs({{0}}{rest} // {UNITS[field]})" for rest, field in zip(within, fields, strict=True))
        fraction = _fraction(count) if fields[-1] == "second" else string("")
        template = (
            f"'INTERVAL ''' || if({{0}} < 0, '-', '') || printf('{layout}', {', '.join(numbers)}) || {{1}} || {{2}}"
        )
        return sql(template, STRING, count, fraction, string("' " + str(value.type).partition(" ")[2].upper()))

    return let([amount(value)], printed)


def _calendar_from_text(value: Value, _: Type, __: bool) -> Value:
    return let([_calendar_interval_of_row(value)], lambda read: of_parts(*(member(read, at) for at in range(3))))


def _calendar_to_text(value: Value, _: Type, __: bool) -> Value:
    def printed(months: Value, days: Value, time: Value) -> Value:
        counts = {
            "years": "{0} // 12",
            "months": "{0} % 12",
            "days": "{1}",
            "hours": f"{{2}} // {HOUR}",
            "minutes": f"{{2}} % {HOUR} // {MINUTE}",
        }
        terms = [f"nullif({count}, 0) || ' {unit}'" for unit, count in counts.items()]
        seconds = f"if({{2}} < 0, '-', '') || abs({{2}} % {MINUTE} // {SECOND}) || {{3}} || ' seconds'"
        terms.append(f"CASE WHEN {{2}} % {MINUTE} != 0 OR ({{0}} = 0 AND {{1}} = 0 AND {{2}} = 0) THEN {seconds} END")
        return sql(f"nullif(concat_ws(' ', {', '.join(terms)}), '')", STRING, months, days, time, _fraction(time))

    return let([value], lambda whole: let(parts(whole), printed))


CALENDAR_RULES[STRING, CALENDAR_INTERVAL] = _calendar_from_text
CALENDAR_RULES[CALENDAR_INTERVAL, STRING] = _calendar_to_text
