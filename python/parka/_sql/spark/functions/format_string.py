"""`format_string` and `printf`, whose formats are those of Java's `Formatter`."""

import re
from dataclasses import dataclass
from decimal import ROUND_HALF_UP, Context, Decimal

from ...._errors import BadInputError
from .. import types
from ..callbacks import callback
from ..casts import by_duckdb, cast, native
from ..coercion import ANY
from ..registry import Call, apply, function
from ..types import BOOLEAN, DOUBLE, INT, STRING, Kind
from ..values import Value, constant, let, null, slots, sql, string
from .java_digits import java_digits
from .nested_parts import checked, present, when
from .number_casts import is_short
from .text_arguments import SURROGATE_PAIR, java_length, matches

_SPECIFIER = re.compile(r"%(?:(\d{1,6})\$)?([-#+ 0,(<]*)(\d{1,6})?(?:\.(\d{1,3}))?(.?)|[^%]+", re.ASCII | re.DOTALL)
_FLAGS = {"s": "-", "b": "-", "c": "-", "d": "-+ 0,(", "x": "-#0", "o": "-#0", "f": "-+ 0,(", "e": "-+ 0("}
_KINDS = {
    "s": (Kind.STRING, Kind.BOOLEAN, Kind.FOREIGN, *types.NUMBERS),
    "b": tuple(Kind),
    "c": (Kind.TINYINT, Kind.SMALLINT, Kind.INT),
    **dict.fromkeys("dxo", types.INTEGERS),
    **dict.fromkeys("fe", types.FLOATS),
}
_USUAL_PRECISION = 6
_MOST_DIGITS_IN_DUCKDB = 14


@dataclass(frozen=True)
class Specifier:
    argument: int  # Counted from 0.
    flags: str
    width: int
    precision: int | None
    letter: str  # In lower case.
    is_upper: bool


def _is_valid(specifier: Specifier) -> bool:
    flags = set(specifier.flags)
    return (
        len(flags) == len(specifier.flags)
        and flags <= set(_FLAGS[specifier.letter])
        and not (flags >= set("+ ") or flags >= set("-0"))
        and bool(specifier.width or flags.isdisjoint("-0"))
        and (specifier.precision is None or specifier.letter in "sbfe")
    )


def parsed_format(call: Call, text: str, arguments: int) -> list[str | Specifier]:
    pieces: list[str | Specifier] = []
    unnumbered, argument = 0, -1
    for found in _SPECIFIER.finditer(text):
        number, flags, width, precision, letter = found.groups()
        if letter is None or found[0] in ("%%", "%n"):
            pieces.append({"%%": "%", "%n": "\n"}.get(found[0], found[0]))
            continue
        if not letter or letter not in "sSbBcCdxXofeE":
            raise call.refuse(f"with '{found[0]}' in its format")

        if "<" not in flags:
            argument = int(number) - 1 if number else unnumbered
            unnumbered += not number
        if not 0 <= argument < arguments or (number and not int(number)):
            raise BadInputError(f"{call.name} has no argument for {found[0]}")
        digits = None if precision is None else int(precision)
        specifier = Specifier(
            argument, flags.replace("<", "", 1), int(width or 0), digits, letter.lower(), letter.isupper()
        )
        if not _is_valid(specifier):
            raise BadInputError(f"the flags, width and precision of {found[0]} do not go together")
        pieces.append(specifier)
    return pieces


@callback([DOUBLE, INT, BOOLEAN], STRING)
def _rounded_digits(number: float, precision: int, is_scientific: bool) -> str:
    """Java rounds the digits that it would print, half up."""
    digits = java_digits(number)
    if not is_scientific:
        return f"{digits.quantize(Decimal(1).scaleb(-precision), context=Context(2000, ROUND_HALF_UP)):f}"
    rounded = Context(precision + 1, ROUND_HALF_UP).plus(digits)
    mantissa = f"{rounded:.{precision}e}".partition("e")[0]
    return f"{mantissa}e{rounded.adjusted() if number else 0:+03d}"


def _magnitude(specifier: Specifier, number: Value) -> Value:
    """The digits of a finite number, without its sign."""
    if specifier.letter == "d":
        return sql("ltrim(CAST({0} AS VARCHAR), '-')", STRING, number)
    precision = _USUAL_PRECISION if specifier.precision is None else specifier.precision

    def digits(size: Value) -> Value:
        slow = _rounded_digits(size, constant(precision, INT), constant(specifier.letter == "e", BOOLEAN))
        if specifier.letter == "e" or precision > _MOST_DIGITS_IN_DUCKDB:
            return slow
        return when(is_short(size, precision), by_duckdb(cast(size, types.decimal(18, precision)), STRING), slow)

    return let([sql("abs(CAST({0} AS DOUBLE))", DOUBLE, number)], digits)


def _grouped(digits: Value) -> Value:
    whole = r"ltrim(reverse(regexp_replace(reverse(split_part({0}, '.', 1)), '...', '\0,', 'g')), ',')"
    return sql(rf"{whole} || regexp_extract({{0}}, '\..*')", STRING, digits)


def _with_zeros(specifier: Specifier, before: Value, digits: Value, after: Value) -> Value:
    width = specifier.width if "0" in specifier.flags else 0
    zeros = "repeat('0', {3} - length({0} || {1} || {2})) || " * bool(width)
    return sql(f"{{0}} || {zeros}{{1}} || {{2}}", STRING, before, digits, after, width)


def _signed(specifier: Specifier, number: Value) -> Value:
    is_integer, flags = specifier.letter == "d", specifier.flags
    is_negative = sql("{0} < 0" if is_integer else "signbit({0})", BOOLEAN, number)
    plus = string("+" if "+" in flags else " " if " " in flags else "")
    before = when(is_negative, string("(" if "(" in flags else "-"), plus)
    after = when(is_negative, string(")"), string("")) if "(" in flags else string("")
    digits = _magnitude(specifier, number)
    finite = _with_zeros(specifier, before, _grouped(digits) if "," in flags else digits, after)
    if is_integer:
        return finite
    infinite = sql("{0} || 'Infinity' || {1}", STRING, before, after)
    return when(
        sql("isnan({0})", BOOLEAN, number), string("NaN"), when(sql("isinf({0})", BOOLEAN, number), infinite, finite)
    )


def _unsigned(specifier: Specifier, number: Value) -> Value:
    bits = sql(
        f"CAST(CAST({{0}} AS HUGEINT) & {2 * number.type.limits[1] + 1} AS UBIGINT)", types.foreign("UBIGINT"), number
    )
    digits = sql(f"printf('%{specifier.letter}', {{0}})", STRING, bits)
    radix = ("0x" if specifier.letter == "x" else "0") if "#" in specifier.flags else ""
    return _with_zeros(specifier, string(radix), digits, string(""))


def _cut(text: Value, precision: int | None) -> Value:
    if precision is None:
        return text
    message = "format_string cannot cut a text that has a character beyond U+FFFF, such as an emoji"
    return let(
        [sql("left({0}, {1})", STRING, text, precision)],
        lambda kept: checked(matches(kept, SURROGATE_PAIR), message, kept),
    )


def _converted(specifier: Specifier, value: Value) -> Value:
    """Null where Java prints the word for it."""
    if specifier.letter == "b":
        truth = sql("coalesce({0}, false)", BOOLEAN, value) if value.type == BOOLEAN else present(value)
        return _cut(cast(truth, STRING), specifier.precision)
    if value.kind == Kind.VOID:
        return null(STRING)
    if specifier.letter == "s":
        return _cut(cast(value, STRING), specifier.precision)
    if specifier.letter == "c":
        return sql("chr({0})", STRING, value)
    return _unsigned(specifier, value) if specifier.letter in "xo" else _signed(specifier, value)


def _formatted(call: Call, specifier: Specifier, value: Value) -> Value:
    if value.kind not in (Kind.VOID, *_KINDS[specifier.letter]):
        wanted = "STRING" if specifier.letter == "s" else "DOUBLE" if specifier.letter in "fe" else "INT"
        raise BadInputError(f"%{specifier.letter} in {call.name} cannot print {value.type}; cast it to {wanted}")
    text = sql("coalesce({0}, {1})", STRING, _converted(specifier, value), string("null"[: specifier.precision]))
    if specifier.is_upper:
        text = apply("upper", call, text)
    if not specifier.width:
        return text

    def padded(once: Value) -> Value:
        spaces = sql("repeat(' ', {0} - {1})", STRING, specifier.width, java_length(once))
        return sql("{0} || {1}" if "-" in specifier.flags else "{1} || {0}", STRING, once, spaces)

    return let([text], padded)


@function("format_string printf", STRING, ANY)
def _format_string(call: Call, form: Value, *arguments: Value) -> Value:
    text = call.constant(form, "a format")
    if text is None:
        return sql(f"CAST(NULL AS VARCHAR) || concat('', {slots(1 + len(arguments))})", STRING, form, *arguments)
    pieces = parsed_format(call, text, len(arguments)) or [""]

    def joined(*values: Value) -> Value:
        texts = [
            string(each) if isinstance(each, str) else _formatted(call, each, values[each.argument]) for each in pieces
        ]
        return sql(slots(len(texts), " || "), STRING, *texts)

    return let(map(native, arguments), joined)
