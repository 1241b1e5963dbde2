"""The digits that Java 8 to 17, on which Spark 3.5 runs, print for a double or a float.

They are the shortest that read back as the same number, except for large numbers, subnormal ones and small powers of
two. There Java prints 2e23 as 1.9999999999999998E23, and Spark's casts to text and to decimals show those digits.
"""

import math
from decimal import Decimal
from fractions import Fraction


def _of_integer(number: int, spare_bits: int) -> Decimal:
    """Java drops only as many digits as the bits beyond the type's precision surely fill."""
    dropped = len(str(1 << spare_bits)) - 1 if spare_bits > 1 else 0
    return Decimal(f"{(number + 10**dropped // 2) // 10**dropped}e{dropped}")


def _register_bits(rest: int, unit: int) -> int | None:
    """The width of the integers in which Java generates the digits, or None if it takes unbounded ones."""

    def estimate(number: int) -> int:
        fives = math.gcd(number, 5**400)
        return (number // fives).bit_length() + (fives.bit_length() if fives > 1 else 0)

    needed = max(estimate(rest), estimate(10 * unit) - 1)
    return 32 if needed < 32 else 64 if needed < 64 else None


def _wrapped(number: int, bits: int | None) -> int:
    return number if bits is None else (number + (1 << (bits - 1))) % (1 << bits) - (1 << (bits - 1))


def _generated(number: Fraction, margin: Fraction, exponent: int) -> Decimal:
    """Adds digits, from that of 10 ** `exponent` down, until they are within `margin` of the number."""
    scaled, near = number / Fraction(10) ** exponent, margin / Fraction(10) ** exponent
    unit = math.lcm(scaled.denominator, near.denominator)
    rest, slack = int(scaled * unit), int(near * unit)
    bits, digits, place = _register_bits(rest, unit), 0, exponent + 1

    may_cut = may_raise = False
    while not (may_cut or may_raise):
        digit, rest = divmod(rest, unit)
        digits, rest, slack, place = 10 * digits + digit, 10 * rest, _wrapped(10 * slack, bits), place - 1
        excess = _wrapped(rest + slack, bits) - 10 * unit
        may_cut = slack <= 0 or rest < slack
        may_raise = slack <= 0 or excess > 0 or (excess == 0 and bits is None)
        if place == exponent and not -3 <= exponent - (digit == 0 and not may_raise) < 8:
            may_cut = may_raise = False  # The form with an exponent has a second digit.

    is_nearer_above = 2 * rest > 10 * unit or (2 * rest == 10 * unit and digits % 2 == 1)
    return Decimal(f"{digits + (may_raise and (is_nearer_above or not may_cut))}e{place}")


def java_digits(number: float, is_float: bool = False) -> Decimal:
    """The number must be finite."""
    if number <= 0:
        return java_digits(-number, is_float).copy_negate() if number else Decimal(0)
    precision, least_power = (24, -126) if is_float else (53, -1022)
    half, next_power = math.frexp(number)
    power = next_power - 1
    if number.is_integer() and power <= 62:
        return _of_integer(int(number), power - precision - 1)

    margin = Fraction(2) ** (max(power, least_power) - precision - (half == 0.5))
    # Java's estimate of the logarithm may be one too high, and the digits depend on that.
    exponent = math.floor((2 * half - 1.5) * 0.289529654 + 0.176091259 + power * 0.301029995663981)
    return _generated(Fraction(number), margin, exponent)


def java_text(number: float, is_float: bool = False) -> str:
    """The number must be finite, and not zero."""
    exact = java_digits(number, is_float)
    if -3 <= exact.adjusted() < 7:
        whole, _, fraction = f"{exact:f}".partition(".")
        return f"{whole}.{fraction.rstrip('0') or 0}"
    digits = "".join(map(str, exact.as_tuple().digits)).rstrip("0")
    return f"{'-' * (number < 0)}{digits[0]}.{digits[1:] or 0}E{exact.adjusted()}"
