"""The bits of integers, and numbers in other bases."""

from itertools import takewhile
from string import ascii_uppercase

from ...._errors import BadInputError
from .. import types
from ..callbacks import callback
from ..casts import cast, native
from ..coercion import ANY, INTEGRAL, unified
from ..registry import Call, function, template
from ..types import BIGINT, BINARY, INT, STRING, Kind, Type
from ..values import Value, constant, failure, let, sql, string

_OPERATORS = {"&": "{0} & {1}", "|": "{0} | {1}", "^": "xor({0}, {1})"}
_DIGITS = "0123456789" + ascii_uppercase
_DIGIT_VALUES = {form: number for number, digit in enumerate(_DIGITS) for form in (digit, digit.lower())}
_READ_BY_DUCKDB = {2: ("0b", "[01]{1,63}"), 10: ("", "[0-9]{1,18}"), 16: ("0x", "[[:xdigit:]]{1,15}")}
_ALL_BITS = (1 << 64) - 1


def _width(kind: Type) -> int:
    return kind.limits[1].bit_length() + 1


def integer(value: Value, name: str) -> Value:
    """For the functions that cast nothing to an integer."""
    value = native(value)
    if value.kind not in (*types.INTEGERS, Kind.VOID):
        raise BadInputError(f"{name} takes integers, not {value.type}")
    return cast(value, INT) if value.kind == Kind.VOID else value


@function("& | ^", ANY)
def _bitwise(call: Call, left: Value, right: Value) -> Value:
    operands = [integer(each, call.name) for each in unified([left, right], call.name)]
    return sql(f"CAST({_OPERATORS[call.name]} AS {{type}})", operands[0].type, *operands)


@function("~", ANY)
def _complement(call: Call, value: Value) -> Value:
    number = integer(value, call.name)
    return sql("~ {0}", number.type, number)


@function("bit_count", ANY)
def _bit_count(call: Call, value: Value) -> Value:
    """Spark counts in a BIGINT, so -1 of any type has 64 bits."""
    number = value if value.kind == Kind.BOOLEAN else integer(value, call.name)
    return sql("CAST(bit_count({0}) AS INTEGER)", INT, cast(number, BIGINT))


@function("bit_get getbit", INTEGRAL, INT)
def _bit_get(call: Call, number: Value, position: Value) -> Value:
    last = _width(number.type) - 1
    outside = failure(f"{call.name} needs a position from 0 to {last} in {number.type}", types.TINYINT)
    text = (
        "CASE WHEN {0} IS NULL THEN NULL WHEN {1} NOT BETWEEN 0 AND {2} THEN {3}"
        " ELSE CAST((CAST({0} AS BIGINT) >> {1}) & 1 AS TINYINT) END"
    )
    return sql(text, types.TINYINT, number, position, last, outside)


@function("shiftleft shiftright shiftrightunsigned", (INT, BIGINT), INT)
def _shift(call: Call, number: Value, distance: Value) -> Value:
    """Java takes the distance modulo the width, and drops the bits that leave. DuckDB would fail for those."""
    width = _width(number.type)
    steps = sql("{0} & {1}", INT, distance, width - 1)
    if call.name == "shiftright":
        return sql("CAST({0} >> {1} AS {type})", number.type, number, steps)

    wide = BIGINT if number.type == INT else types.HUGEINT
    mask, sign_bit = constant((1 << width) - 1, wide), constant(1 << (width - 1), wide)
    moved = "{0} * (CAST(1 AS {type}) << {1})" if call.name == "shiftleft" else "({0} & {2}) >> {1}"
    wrapped = sql(f"((({moved}) + {{3}}) & {{2}}) - {{3}}", wide, number, steps, mask, sign_bit)
    return sql("CAST({0} AS {type})", number.type, wrapped)


template("bin", [BIGINT], STRING, "bin({0})")
template("hex", [(BIGINT, BINARY, STRING)], STRING, "hex({0})")
template("unhex", [STRING], BINARY, "CASE WHEN regexp_full_match({0}, '[[:xdigit:]]*') THEN unhex({0}) END")


@callback([STRING, INT, INT], STRING)
def _in_base(text: str, source: int, target: int) -> str | None:
    """The number is read up to its first bad digit, into 64 bits with no sign. A negative target gives it a sign."""
    text = text.strip(" ")
    if not (text and 2 <= source <= len(_DIGITS) and 2 <= abs(target) <= len(_DIGITS)):
        return None
    is_negative, number = text.startswith("-"), 0
    values = (_DIGIT_VALUES.get(digit, source) for digit in text.removeprefix("-"))
    for digit in takewhile(lambda value: value < source, values):
        number = min(number * source + digit, _ALL_BITS)

    has_sign_bit = number > BIGINT.limits[1]
    if target > 0 and is_negative:
        number = _ALL_BITS if has_sign_bit else -number & _ALL_BITS
    elif target < 0 and has_sign_bit:
        number, is_negative = -number & _ALL_BITS, True

    digits = ""
    while number or not digits:
        number, digit = divmod(number, abs(target))
        digits = _DIGITS[digit] + digits
    return "-" * (is_negative and target < 0) + digits


@function("conv", STRING, INT)
def _conv(_: Call, text: Value, source: Value, target: Value) -> Value:
    if source.known not in _READ_BY_DUCKDB or target.known not in range(2, len(_DIGITS) + 1):
        return _in_base(text, source, target)
    prefix, pattern = map(string, _READ_BY_DUCKDB[source.known])
    usual = "CASE WHEN regexp_full_match({0}, {1}) THEN to_base(CAST({2} || {0} AS BIGINT), {3}) ELSE {4} END"
    return let([text], lambda once: sql(usual, STRING, once, pattern, prefix, target, _in_base(once, source, target)))
