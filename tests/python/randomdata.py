"""Seeded random Arrow tables: nested schemas, and values shaped to reach each encoding's special cases."""

import decimal
import random
import struct

import pyarrow as pa

MAX_DEPTH = 3
HUDI_TYPES = [
    pa.bool_(),
    pa.int32(),
    pa.int64(),
    pa.float32(),
    pa.float64(),
    pa.string(),
    pa.string(),
    pa.binary(),
    pa.binary(1),
    pa.binary(5),
    pa.binary(16),
    pa.binary(40),
    pa.date32(),
    pa.time32("ms"),
    pa.time64("us"),
    pa.timestamp("ms", "UTC"),
    pa.timestamp("us", "UTC"),
    pa.timestamp("us"),
    pa.decimal128(4, 1),
    pa.decimal128(9, 2),
    pa.decimal128(15, 2),
    pa.decimal128(18, 0),
    pa.decimal128(25, 7),
    pa.decimal128(38, 10),
]
WIDENED = {
    pa.int8(): pa.int32(),
    pa.int16(): pa.int32(),
    pa.uint8(): pa.int32(),
    pa.uint16(): pa.int32(),
    pa.uint32(): pa.int64(),
    pa.uint64(): pa.decimal128(20, 0),
}
OTHER_TYPES = [*WIDENED, pa.timestamp("ns"), pa.timestamp("ns", "UTC"), pa.time64("ns")]
PER_SECOND = {"ms": 10**3, "us": 10**6, "ns": 10**9}


def random_table(seed, rows, hudi_types_only=False):
    """A table of one to six columns. It holds no NaN, so that `Table.equals` can judge it."""
    rng = random.Random(seed)
    leaves = HUDI_TYPES if hudi_types_only else HUDI_TYPES + OTHER_TYPES
    key_types = [pa.string()] if hudi_types_only else [pa.string(), pa.int32(), pa.int64()]

    def field(name, depth):
        shape = rng.random() if depth < MAX_DEPTH else 1
        if shape < 0.14:
            type_ = pa.list_(field("element", depth + 1))
        elif shape < 0.28:
            type_ = pa.struct([field(f"m{i}", depth + 1) for i in range(rng.randint(1, 3))])
        elif shape < 0.36:
            type_ = pa.map_(rng.choice(key_types), field("value", depth + 1))
        else:
            type_ = rng.choice(leaves)
        return pa.field(name, type_, nullable=rng.random() < 0.75)

    schema = pa.schema([field(f"c{i}", 0) for i in range(rng.randint(1, 6))])
    makers = [_field_maker(rng, f) for f in schema]
    return pa.table(
        [pa.array([make() for _ in range(rows)], f.type) for f, make in zip(schema, makers, strict=True)], schema
    )


def widened(type_):
    """The type in which parka holds values of `type_`."""

    def widen(field):
        return field.with_type(widened(field.type))

    if pa.types.is_map(type_):
        return pa.map_(widen(type_.key_field), widen(type_.item_field))
    if pa.types.is_list(type_):
        return pa.list_(widen(type_.value_field))
    if pa.types.is_struct(type_):
        return pa.struct([widen(f) for f in type_])
    return pa.float32() if type_ == pa.float16() else WIDENED.get(type_, type_)


def _field_maker(rng, field):
    make = _value_maker(rng, field.type)
    null_share = rng.choice([0, 0, 0.01, 0.2, 0.5, 0.97, 1]) if field.nullable else 0
    is_null = _in_runs(rng, lambda: rng.random() < null_share, rng.choice([1, 1, 40]))
    return lambda: None if is_null() else make()


def _in_runs(rng, make, mean_length):
    value = make()

    def next_value():
        nonlocal value
        if rng.random() * mean_length < 1:
            value = make()
        return value

    return next_value


def _value_maker(rng, type_):
    if pa.types.is_struct(type_):
        members = {f.name: _field_maker(rng, f) for f in type_}
        return lambda: {name: make() for name, make in members.items()}
    if pa.types.is_map(type_):
        key, item = _leaf_maker(rng, type_.key_type), _field_maker(rng, type_.item_field)
        return lambda: list({key(): item() for _ in range(rng.randint(0, 3))}.items())
    if pa.types.is_list(type_):
        element, longest = _field_maker(rng, type_.value_field), rng.choice([1, 3, 7])
        return lambda: [element() for _ in range(rng.randint(0, longest))]
    make = _leaf_maker(rng, type_)
    if rng.random() < 0.5:
        return make
    choices = [make() for _ in range(rng.choice([1, 2, 7, 300]))]
    return _in_runs(rng, lambda: rng.choice(choices), rng.choice([1, 30]))


def _leaf_maker(rng, type_):
    if pa.types.is_boolean(type_):
        return lambda: rng.random() < 0.5
    if pa.types.is_floating(type_):
        edges = [0.0, -0.0, float("inf"), float("-inf")]
        single = struct.Struct("f")
        narrow = (lambda x: single.unpack(single.pack(x))[0]) if type_ == pa.float32() else float
        return lambda: rng.choice(edges) if rng.random() < 0.02 else narrow(rng.uniform(-1e6, 1e6))
    if pa.types.is_fixed_size_binary(type_):
        return lambda: rng.randbytes(type_.byte_width)
    if type_ in (pa.string(), pa.binary()):
        return _bytes_maker(rng, type_)
    if pa.types.is_decimal(type_):
        unscaled = _integer_maker(rng, 1 - 10**type_.precision, 10**type_.precision - 1)
        return lambda: decimal.Decimal(f"{unscaled()}e-{type_.scale}")
    return _integer_maker(rng, *_integer_range(type_))


def _bytes_maker(rng, type_):
    longest = rng.choice([1, 8, 20, 70, 300])
    prefix = rng.choice(["", "", "key-", "a long prefix that every value shares/" * 2])
    if type_ == pa.binary():
        return lambda: prefix.encode() + rng.randbytes(rng.randint(0, longest))
    return lambda: prefix + "".join(rng.choices("abcdefgh 01é語", k=rng.randint(0, longest)))


def _integer_range(type_):
    if pa.types.is_date(type_):
        return -700_000, 2_900_000
    if pa.types.is_time(type_):
        return 0, 86_400 * PER_SECOND[type_.unit] - 1
    if pa.types.is_timestamp(type_):
        return -(2**32) * PER_SECOND[type_.unit], 2**32 * PER_SECOND[type_.unit]
    if pa.types.is_unsigned_integer(type_):
        return 0, 2**type_.bit_width - 1
    return -(2 ** (type_.bit_width - 1)), 2 ** (type_.bit_width - 1) - 1


def _integer_maker(rng, low, high):
    """Values over the whole range with its ends, or a walk whose steps have a random number of bits."""
    if rng.random() < 0.4:
        return lambda: rng.choice([low, high]) if rng.random() < 0.02 else rng.randint(low, high)
    bits, value = rng.randint(0, (high - low).bit_length()), rng.randint(low, high)

    def walk():
        nonlocal value
        value = low + (value - low + 1 + rng.getrandbits(bits)) % (high - low + 1)
        return value

    return walk
