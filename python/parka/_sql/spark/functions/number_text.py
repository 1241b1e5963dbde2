"""Casts between text and numbers or booleans. Spark reads and prints numbers much as Java does, and DuckDB does not."""

from decimal import Decimal

from .. import types
from ..callbacks import callback
from ..casts import by_duckdb, cast_rule
from ..types import BOOLEAN, DOUBLE, STRING, Kind, Type
from ..values import Value, constant, failure, let, sql, string
from .java_digits import java_text

_BLANKS = r"[\x00-\x20]*"  # What Java trims.
_BLANKS_OR_DELETE = r"[\x00-\x20\x7f]*"  # What Spark trims from integers and booleans.
_PLAIN = r"[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)"
_SCIENTIFIC = rf"{_PLAIN}(?:[eE][+-]?[0-9]+)?"
_IN_ANY_SCRIPT = _SCIENTIFIC.replace("[0-9]", r"\p{Nd}")
_HEXADECIMAL = r"[+-]?0[xX](?:[[:xdigit:]]+\.?[[:xdigit:]]*|\.[[:xdigit:]]+)[pP][+-]?[0-9]+[fFdD]?"


def _matches(text: Value, pattern: str) -> Value:
    return sql("regexp_full_match({0}, {1})", BOOLEAN, text, string(pattern))


def _read(text: Value, kind: Type, usual: str, padded: str, groups: str, otherwise: Value | None = None) -> Value:
    """Text that matches `usual` is cast as it is. Of text that matches `padded`, the `groups` are cast."""
    cleaned = sql("regexp_replace({0}, {1}, {2})", STRING, text, string(f"^{padded}$"), string(groups))
    return sql(
        "CASE WHEN {0} THEN {1} WHEN {2} THEN {3} ELSE {4} END",
        kind,
        *(_matches(text, usual), by_duckdb(text, kind, tries=True)),
        *(_matches(text, padded), by_duckdb(cleaned, kind, tries=True)),
        otherwise or constant(None, kind),
    )


@cast_rule([Kind.STRING], types.INTEGERS)
def _text_to_integer(value: Value, kind: Type, tries: bool) -> Value:
    """CAST drops a fraction, and so reads even '.' as 0. TRY_CAST takes none."""
    digits = "([0-9]+)" if tries else r"(?:([0-9]+)(?:\.[0-9]*)?|\.[0-9]*)"
    padded = f"{_BLANKS_OR_DELETE}([+-]?){digits}{_BLANKS_OR_DELETE}"
    return let([value], lambda text: _read(text, kind, "-?[0-9]+", padded, r"\10\2"))


@cast_rule([Kind.STRING], types.FLOATS)
def _text_to_float(value: Value, kind: Type, _: bool) -> Value:
    padded = f"{_BLANKS}(?:({_SCIENTIFIC})[fFdD]?|((?i:[+-]?inf(?:inity)?|nan))|[+-](NaN)){_BLANKS}"
    refusal = failure("a cast of hexadecimal text such as '0x1p3' to a floating-point number is not supported", kind)

    def read(text: Value) -> Value:
        if isinstance(text.known, str) and "x" not in text.known.lower():
            # Without the refusal DuckDB computes this once, and can push a comparison with it into the scan.
            return _read(text, kind, _SCIENTIFIC, padded, r"\1\2\3")
        otherwise = sql("CASE WHEN {0} THEN {1} END", kind, _matches(text, _BLANKS + _HEXADECIMAL + _BLANKS), refusal)
        return _read(text, kind, _SCIENTIFIC, padded, r"\1\2\3", otherwise)

    return let([value], read)


@callback([STRING], STRING)
def _without_exponent(text: str) -> str | None:
    """DuckDB gives null for some numbers with an exponent that do fit, such as 123456e-3 in DECIMAL(6,3)."""
    mantissa, _, power = text.lower().partition("e")
    if len(power) > 100 or abs(int(power or 0)) >= 1 << 31:
        return None
    number = Decimal(f"{mantissa}e{int(power or 0)}")
    if number.adjusted() >= types.MAX_PRECISION:
        return None
    return "0" if number.adjusted() < -2 * types.MAX_PRECISION else f"{number:f}"


@cast_rule([Kind.STRING], [Kind.DECIMAL])
def _text_to_decimal(value: Value, kind: Type, _: bool) -> Value:
    def read(text: Value) -> Value:
        plain = _without_exponent(sql("regexp_extract({0}, {1})", STRING, text, string(_IN_ANY_SCRIPT)))
        is_number = _matches(text, _BLANKS + _IN_ANY_SCRIPT + _BLANKS)
        otherwise = sql("CASE WHEN {0} THEN TRY_CAST({1} AS {type}) END", kind, is_number, plain)
        return _read(text, kind, _PLAIN, f"{_BLANKS}({_PLAIN}){_BLANKS}", r"\1", otherwise)

    return let([value], read)


@cast_rule([Kind.STRING], [Kind.BOOLEAN])
def _text_to_boolean(value: Value, kind: Type, _: bool) -> Value:
    def read(text: Value) -> Value:
        words = ("t|true|y|yes|1", "f|false|n|no|0")
        tests = (_matches(text, f"{_BLANKS_OR_DELETE}(?:{each}){_BLANKS_OR_DELETE}") for each in words)
        return sql("CASE WHEN {0} THEN true WHEN {1} THEN false END", kind, *tests)

    return let([sql("lower({0})", STRING, value)], read)


cast_rule((*types.INTEGERS, Kind.BOOLEAN), [Kind.STRING])(by_duckdb)


@cast_rule([Kind.DECIMAL], [Kind.STRING])
def _decimal_to_text(value: Value, _: Type, tries: bool) -> Value:
    """CAST prints a number below a millionth with an exponent, if its scale is above 6: zero is 0E-8."""

    def printed(number: Value) -> Value:
        plain = by_duckdb(number, STRING)
        if number.type.precision == number.type.scale:
            plain = sql(r"regexp_replace({0}, '^(-?)\.', '\10.')", STRING, plain)
        if tries or number.type.scale <= 6:
            return plain

        digits = sql(
            "CASE WHEN {0} = 0.0 THEN '0' ELSE ltrim({1}, '-0.') END", STRING, by_duckdb(number, DOUBLE), plain
        )
        small = sql("rtrim({0}[1] || '.' || {0}[2:], '.') || 'E' || (length({0}) - {1})", STRING, digits, scale + 1)
        limit = constant(Decimal("1e-6"), number.type)
        template = "CASE WHEN abs({0}) >= {1} THEN {2} WHEN sign({0}) < 0 THEN '-' || {3} ELSE {4} END"
        return sql(template, STRING, number, limit, plain, small, small)

    scale = value.type.scale
    return let([value], printed)


@callback([DOUBLE, BOOLEAN], STRING)
def _java_text(number: float, is_float: bool) -> str:
    return java_text(number, is_float)


def _with_exponent(text: Value) -> Value:
    """Turns DuckDB's 12000000.0, 0.00012 or 1.2e-05 into Java's 1.2E7, 1.2E-4 or 1.2E-5."""
    digits = sql("trim(replace(split_part({0}, 'e', 1), '.', ''), '-0')", STRING, text)
    exponent = sql(
        "CASE WHEN contains({0}, 'e') THEN CAST(split_part({0}, 'e', 2) AS BIGINT)"
        " WHEN starts_with(ltrim({0}, '-'), '0') THEN -4 ELSE strpos(ltrim({0}, '-'), '.') - 2 END",
        types.BIGINT,
        text,
    )
    mantissa = sql("{0}[1] || '.' || CASE WHEN length({0}) = 1 THEN '0' ELSE {0}[2:] END", STRING, digits)
    return sql("CASE WHEN {0}[1] = '-' THEN '-' ELSE '' END || {1} || 'E' || {2}", STRING, text, mantissa, exponent)


@cast_rule(types.FLOATS, [Kind.STRING])
def _float_to_text(value: Value, _: Type, __: bool) -> Value:
    is_float = value.kind == Kind.FLOAT
    # The numbers for which DuckDB's digits are not Java's. For a float midway between two texts, DuckDB adds a digit.
    is_odd = "abs({0}) >= 16777216 OR abs({0}) < 1.2e-38" if is_float else "abs({0}) >= 9e15 OR abs({0}) < 2.3e-308"
    is_odd += " OR (abs({0}) < 1e-3 AND pow(2, round(log2(abs({0})))) = abs({0}))"
    is_odd += " OR length(trim(replace(split_part({1}, 'e', 1), '.', ''), '-0')) > 8" * is_float
    template = (
        "CASE WHEN {0} = 0 THEN {1} WHEN isnan({0}) THEN 'NaN'"
        " WHEN isinf({0}) THEN CASE WHEN {0} > 0 THEN 'Infinity' ELSE '-Infinity' END"
        f" WHEN {is_odd} THEN {{2}} WHEN abs({{0}}) >= 1e-3 AND abs({{0}}) < 1e7 THEN {{1}} ELSE {{3}} END"
    )

    def printed(number: Value, text: Value) -> Value:
        by_java = _java_text(number, constant(is_float, BOOLEAN))
        return sql(template, STRING, number, text, by_java, _with_exponent(text))

    return let(
        [value], lambda once: let([by_duckdb(once, DOUBLE) if is_float else once, by_duckdb(once, STRING)], printed)
    )
