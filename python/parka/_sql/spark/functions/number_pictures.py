"""`to_char` and `to_number`, whose formats picture a number, as 'S$9,999.00' does.

A 9 is a digit that may be missing, and a 0 starts a run of digits that must be there. S is a sign, MI a minus sign,
and PR puts a negative number in angle brackets. G and D stand for the comma and the point.
"""

import re
from dataclasses import dataclass
from functools import cache

from ...._errors import BadInputError
from .. import types
from ..callbacks import callback
from ..casts import by_duckdb
from ..registry import Call, function
from ..types import BOOLEAN, STRING, Kind
from ..values import Value, constant, string

_PICTURE = re.compile(r"(S|MI)?(\$)?([09]+(?:,[09]+)*)?(\.)?([09]*)(S|MI|PR)?")
_SIGNS = {"S": "[+-]?", "MI": "-?", "PR": ">?", "": ""}
_JAVA_SPACE = r"\t-\r\x1c-\x20\u1680\u2000-\u2006\u2008-\u200a\u2028\u2029\u205f\u3000"


@dataclass(frozen=True)
class _Picture:
    leading_sign: str
    dollar: str
    whole: str
    point: str
    fraction: str
    trailing_sign: str

    @property
    def whole_digits(self) -> int:
        return len(self.whole.replace(",", ""))


@cache
def _picture(text: str) -> _Picture:
    found = _PICTURE.fullmatch(text.upper().replace("G", ",").replace("D", "."))
    if not found or not (found[3] or found[5]) or (found[1] and found[1] == found[6]):
        raise BadInputError(
            f"'{text}' is no number format: it has S or MI, $, digits such as 9,990.00, and S, MI or PR"
        )
    return _Picture(*found.groups(""))


def _fits(digits: str, whole: str) -> bool:
    """Whether the groups of digits are those of the picture, counted from the right."""
    given, wanted = digits.split(",")[::-1], whole.split(",")[::-1]
    given += [""] * (len(wanted) - len(given))
    return len(given) == len(wanted) and all(
        len(group) == len(run) if run.startswith("0") else len(group) <= len(run)
        for group, run in zip(given, wanted, strict=False)
    )


@callback([STRING, STRING, BOOLEAN], STRING)
def _read_by_picture(text: str, form: str, tries: bool) -> str | None:
    picture, digits = _picture(form), rf"[\d,{_JAVA_SPACE}]*"
    dollar = r"(?:\$|\Z)" if picture.dollar else ""  # Spark misses no dollar sign at the end of the text.
    pattern = (
        f"({'<?' * (picture.trailing_sign == 'PR')})({_SIGNS[picture.leading_sign]}){dollar}"
        f"({digits})(?:({re.escape(picture.point)})({digits if picture.fraction else ''}))?"
        f"({_SIGNS[picture.trailing_sign]})"
    )
    if found := re.fullmatch(pattern, text):
        opening, leading, whole, point, fraction, trailing = (
            re.sub(f"[{_JAVA_SPACE}]", "", part) for part in found.groups("")
        )
        # If neither has anything before the point, Spark reads whole digits against the picture's fraction.
        runs = picture.whole or ("" if point else "9" * len(picture.fraction))
        has_room = _fits(whole, runs) and len(fraction) <= len(picture.fraction) and "," not in fraction
        if has_room and bool(opening) == (trailing == ">"):
            if not (whole.strip(",") or picture.fraction):
                raise BadInputError(f"'{text}' has no digits")  # Spark fails here even in try_to_number.
            sign = "-" * ((leading == "-") != (trailing in ("-", ">")))
            return sign + "".join(
                digit if digit == "." else str(int(digit)) for digit in f"0{whole}.{fraction}".replace(",", "")
            )
    if tries:
        return None
    raise BadInputError(f"'{text}' does not match the number format '{form}'")


def _without_lone_point(text: str) -> str:
    return re.sub(r"\.(?= |$)", " ", text)


def _with_sign(text: str, sign: str) -> str:
    """The sign stands before any spaces that end the text."""
    text = _without_lone_point(text)
    return (text.rstrip(" ") + sign).ljust(len(text) + 1)


def _padded(text: str) -> str:
    """Adds a space, before any signs that end the text."""
    kept = text.rstrip("+-<")
    return f"{kept} {text[len(kept) :]}"


def _with_picture_sign(text: str, sign: str, is_negative: bool) -> str:
    if sign == "S" or (sign == "MI" and is_negative):
        return _with_sign(text, "-" if is_negative else "+")
    if sign == "PR":
        return _with_sign(text, ">") if is_negative else _without_lone_point(text) + "  "
    return text + " " * (sign == "MI")


@callback([STRING, STRING], STRING)
def _print_by_picture(number: str, form: str) -> str:
    """A number with too many digits on either side of the point is printed as # signs."""
    picture, is_negative = _picture(form), number.startswith("-")
    whole, _, fraction = number.partition(".")
    whole, fraction = whole.lstrip("-0"), fraction.rstrip("0")
    if len(whole) > picture.whole_digits or len(fraction) > len(picture.fraction):
        whole, fraction = "#" * picture.whole_digits, "#" * len(picture.fraction)

    text = "<" * (is_negative and picture.trailing_sign == "PR")
    text = _with_picture_sign(text, picture.leading_sign, is_negative) + picture.dollar
    digits = iter(whole.rjust(picture.whole_digits))
    for position, run in enumerate(picture.whole.split(",")):
        if position:
            text = f"{text}," if text[-1].isdigit() else _padded(text)
        for digit in (next(digits) for _ in run):
            text = text + digit if digit != " " else f"{text}0" if run.startswith("0") else _padded(text)
    if picture.point:
        text = f"{re.sub(' $', '0', text)}.{fraction.ljust(len(picture.fraction), '0')}"
    return _without_lone_point(_with_picture_sign(text, picture.trailing_sign, is_negative))


@function("to_number try_to_number", STRING)
def _to_number(call: Call, text: Value, form: Value) -> Value:
    known = call.constant(form, "a format")
    if known is None:
        raise call.refuse("with a null format")
    picture = _picture(known)
    precision = picture.whole_digits + len(picture.fraction)
    if precision > types.MAX_PRECISION:
        raise BadInputError(f"the number format '{known}' has more than 38 digits")
    digits = _read_by_picture(text, string(known), constant(call.name == "try_to_number", BOOLEAN))
    return by_duckdb(digits, types.decimal(precision, len(picture.fraction)))


@function("to_char to_varchar", Kind.DECIMAL, STRING)
def _to_char(call: Call, number: Value, form: Value) -> Value:
    known = call.constant(form, "a format")
    if known is not None:
        _picture(known)
    return _print_by_picture(by_duckdb(number, STRING), constant(known, STRING))
