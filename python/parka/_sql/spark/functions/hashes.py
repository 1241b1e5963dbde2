"""`hash`, which is MurmurHash3 of 32 bits, and `xxhash64`. Each value's hash is the seed for the next value."""

import struct
from collections.abc import Callable
from dataclasses import dataclass

from ...._errors import BadInputError
from .. import types
from ..callbacks import callback
from ..casts import by_duckdb, cast, native
from ..coercion import ANY
from ..registry import Call, function
from ..types import BIGINT, BINARY, INT, STRING, Kind
from ..values import Value, constant, each, fold, let, member, sql
from .decimals import is_wide, unscaled
from .intervals import amount
from .time_zones import micros

_UNSIGNED = types.foreign("UBIGINT")  # It holds a hash, and the product of two numbers of 32 bits.
_SEED = constant(42, _UNSIGNED)
_LOW_BITS = (1 << 32) - 1
_ALL_BITS = (1 << 64) - 1


def _word(template: str, *operands: Value | int) -> Value:
    """The low 32 bits of an unsigned computation."""
    ready = [constant(each, _UNSIGNED) if isinstance(each, int) else each for each in (*operands, _LOW_BITS)]
    return sql(f"CAST(({template}) & {{{len(operands)}}} AS UBIGINT)", _UNSIGNED, *ready)


def _low_word(number: Value) -> Value:
    return sql(f"CAST(CAST({{0}} AS BIGINT) & {_LOW_BITS} AS UBIGINT)", _UNSIGNED, number)


def _rotated(word: Value, bits: int) -> Value:
    return _word("({0} * {1}) | ({0} >> {2})", word, 1 << bits, 32 - bits)


def _murmur_step(state: Value, word: Value) -> Value:
    mixed = _word("{0} * {1}", _rotated(_word("{0} * {1}", word, 0xCC9E2D51), 15), 0x1B873593)
    return _word("{0} * {1} + {2}", _rotated(_word("xor({0}, {1})", state, mixed), 13), 5, 0xE6546B64)


def _murmur_end(state: Value, size: Value | int) -> Value:
    state = _word("xor({0}, {1})", state, size)
    for shift, factor in ((16, 0x85EBCA6B), (13, 0xC2B2AE35), (16, 1)):
        state = _word("xor({0}, {0} >> {1}) * {2}", state, shift, factor)
    return state


def _murmur_of_integer(number: Value, size: int, seed: Value) -> Value:
    state = _murmur_step(seed, _low_word(number))
    if size == 8:
        state = _murmur_step(state, _low_word(sql("{0} >> 32", BIGINT, number)))
    return _murmur_end(state, size)


def _murmur_of_bytes(data: Value, seed: Value) -> Value:
    """Spark departs from the usual algorithm: each byte after the last whole word counts as a word, with its sign."""

    def word(digits: Value) -> Value:
        little_endian = "CAST('0x' || {0}[7:8] || {0}[5:6] || {0}[3:4] || {0}[1:2] AS BIGINT)"
        template = f"CASE WHEN strlen({{0}}) = 8 THEN {little_endian} ELSE xor({little_endian}, 128) - 128 END"
        return _low_word(sql(template, BIGINT, digits))

    pieces = sql("regexp_extract_all(hex({0}), '.{{8}}|..')", types.array(STRING), data)
    return _murmur_end(
        fold(each(pieces, word), seed, _murmur_step), sql("CAST(octet_length({0}) AS UBIGINT)", _UNSIGNED, data)
    )


_PRIMES = (0x9E3779B185EBCA87, 0xC2B2AE3D27D4EB4F, 0x165667B19E3779F9, 0x85EBCA77C2B2AE63, 0x27D4EB2F165667C5)


def _rotated_long(number: int, bits: int) -> int:
    number &= _ALL_BITS
    return (number << bits | number >> (64 - bits)) & _ALL_BITS


def _xx_round(state: int, word: int) -> int:
    return _rotated_long(state + word * _PRIMES[1], 31) * _PRIMES[0] & _ALL_BITS


def _xxhash(data: bytes, seed: int) -> int:
    """XXH64, as its specification has it."""
    first, second, third, fourth, fifth = _PRIMES
    stripes_end, longs_end, ints_end = (len(data) // size * size for size in (32, 8, 4))
    state = seed + fifth
    if stripes_end:
        lanes = [seed + first + second, seed + second, seed, seed - first]
        for stripe in struct.iter_unpack("<4Q", data[:stripes_end]):
            lanes = list(map(_xx_round, lanes, stripe))
        state = sum(map(_rotated_long, lanes, (1, 7, 12, 18)))
        for lane in lanes:
            state = (state ^ _xx_round(0, lane)) * first + fourth

    state += len(data)
    for (word,) in struct.iter_unpack("<Q", data[stripes_end:longs_end]):
        state = _rotated_long(state ^ _xx_round(0, word), 27) * first + fourth
    for (word,) in struct.iter_unpack("<I", data[longs_end:ints_end]):
        state = _rotated_long(state ^ word * first, 23) * second + third
    for byte in data[ints_end:]:
        state = _rotated_long(state ^ byte * fifth, 11) * first

    for shift, factor in ((33, second), (29, third), (32, 1)):
        state &= _ALL_BITS
        state = (state ^ state >> shift) * factor
    return state


@callback([BINARY, _UNSIGNED], _UNSIGNED)
def _xxhash_of_bytes(data: bytes, seed: int) -> int:
    return _xxhash(data, seed)


@callback([BIGINT, INT, _UNSIGNED], _UNSIGNED)
def _xxhash_of_integer(number: int, size: int, seed: int) -> int:
    return _xxhash(number.to_bytes(size, "little", signed=True), seed)


@callback([STRING], BINARY)
def _big_integer_bytes(digits: str) -> bytes:
    """As Java's `BigInteger.toByteArray`."""
    number = int(digits)
    return number.to_bytes(max(number, ~number).bit_length() // 8 + 1, "big", signed=True)


def _as_integer(value: Value) -> tuple[Value, int]:
    """The integer that Spark hashes for a value, and its size in bytes."""
    if value.kind in types.FLOATS:
        # All zeros hash alike, and so do all NaNs.
        normal = "CASE WHEN isnan({0}) THEN CAST('nan' AS {type}) WHEN {0} = 0 THEN abs({0}) ELSE {0} END"
        kind, size = (INT, 4) if value.kind == Kind.FLOAT else (BIGINT, 8)
        return sql("CAST(CAST({0} AS BIT) AS {type})", kind, sql(normal, value.type, value)), size
    if value.kind == Kind.DECIMAL:
        return by_duckdb(unscaled(value), BIGINT), 8
    if value.kind == Kind.DATE:
        return sql("{0} - DATE '1970-01-01'", BIGINT, value), 4
    if value.kind in types.TIMESTAMPS:
        return micros(value), 8
    if value.kind in types.INTERVALS:
        return amount(value), 4 if value.kind == Kind.YEAR_MONTH else 8
    if value.kind not in (*types.INTEGERS, Kind.BOOLEAN):
        raise BadInputError(f"{value.type} cannot be hashed")
    return cast(value, BIGINT), 8 if value.type == BIGINT else 4


@dataclass(frozen=True)
class _Algorithm:
    of_integer: Callable[[Value, int, Value], Value]
    of_bytes: Callable[[Value, Value], Value]

    def _of_present(self, value: Value, seed: Value) -> Value:
        if value.kind == Kind.STRUCT:
            return self.of_all([member(value, position) for position in range(len(value.type.parts))], seed)
        if value.kind == Kind.ARRAY:
            return fold(value, seed, lambda state, item: self.of_all([item], state))
        if value.kind in (Kind.STRING, Kind.BINARY):
            return self.of_bytes(cast(value, BINARY), seed)
        if value.kind == Kind.DECIMAL and is_wide(value.type):
            return self.of_bytes(_big_integer_bytes(by_duckdb(unscaled(value), STRING)), seed)
        return self.of_integer(*_as_integer(value), seed)

    def of_all(self, values: list[Value], seed: Value) -> Value:
        """A null leaves the hash as it is."""

        def step(value: Value, state: Value) -> Value:
            template = "CASE WHEN {0} IS NULL THEN {1} ELSE {2} END"
            return sql(template, _UNSIGNED, value, state, self._of_present(value, state))

        for value in values:
            seed = let([cast(value, INT) if value.kind == Kind.VOID else native(value), seed], step)
        return seed


_MURMUR = _Algorithm(_murmur_of_integer, _murmur_of_bytes)
_XXHASH = _Algorithm(_xxhash_of_integer, _xxhash_of_bytes)


@function("hash xxhash64", ANY)
def _hash(call: Call, first: Value, *others: Value) -> Value:
    algorithm, kind = (_MURMUR, INT) if call.name == "hash" else (_XXHASH, BIGINT)
    sign_bit = constant(-kind.limits[0], types.HUGEINT)
    return sql("CAST(xor({0}, {1}) - {1} AS {type})", kind, algorithm.of_all([first, *others], _SEED), sign_bit)
