"""A plain model of a table whose columns change. Each field has a number for life, and rows are kept by those."""

import itertools
from dataclasses import dataclass, field, replace
from datetime import date, timedelta
from decimal import Decimal

import pyarrow as pa

MONEY = pa.decimal128(24, 2)
# Each promotion, with what it does to a value. None of these chains depends on the way that a value took.
PROMOTIONS = {
    pa.int32(): [(pa.int64(), int), (pa.string(), str)],
    pa.int64(): [(pa.string(), str), (MONEY, lambda value: Decimal(value).quantize(Decimal("0.01")))],
    pa.float32(): [(pa.float64(), float)],
    pa.date32(): [(pa.string(), date.isoformat)],
}
NEW_TYPES = [pa.int32(), pa.int32(), pa.int64(), pa.float32(), pa.date32(), pa.string()]
NAMES = ["a", "b", "c", "d", "e"]  # Few, so that they come back.
FIXED = ("id", "ts", "city")


@dataclass(frozen=True)
class Field:
    number: int
    name: str
    type: pa.DataType | str  # Or "struct", "list" or "map", each of records with these members.
    members: tuple["Field", ...] = ()

    def arrow(self):
        if not isinstance(self.type, str):
            return self.type
        record = pa.struct([(member.name, member.arrow()) for member in self.members])
        return {"struct": record, "list": pa.list_(record), "map": pa.map_(pa.string(), record)}[self.type]

    def records(self, value, change):
        """The value, with `change` applied to each record in it."""
        if value is None or self.type == "struct":
            return value if value is None else change(value)
        if self.type == "list":
            return [change(item) for item in value]
        return [(key, change(item)) for key, item in value]

    def named(self, value):
        if not self.members:
            return value
        return self.records(value, lambda record: {m.name: m.named(record.get(m.number)) for m in self.members})

    def converted(self, value, number, convert):
        if self.number == number:
            return value if value is None else convert(value)
        if not self.members:
            return value
        return self.records(
            value, lambda record: {m.number: m.converted(record.get(m.number), number, convert) for m in self.members}
        )

    def draw(self, rng):
        if self.members:
            records = [{member.number: member.draw(rng) for member in self.members} for _ in range(2)]
            return {"struct": records[0], "list": records, "map": list(zip("xy", records, strict=True))}[self.type]
        number = rng.randrange(1000)
        forms = {
            pa.string(): str(number),
            pa.date32(): date(2025, 1, 1) + timedelta(number),
            MONEY: Decimal(number * 100).scaleb(-2),
        }
        plain = number / 4 if pa.types.is_floating(self.type) else number
        return None if number % 9 == 0 else forms.get(self.type, plain)

    def walk(self, path=""):
        """Each record, with the path that leads to its members."""
        if self.members:
            yield self, path
            for member in self.members:
                inner = {"list": "element.", "map": "value."}.get(member.type, "")
                yield from member.walk(f"{path}{member.name}.{inner}")

    def edited(self, record, members):
        if self.number == record.number:
            return replace(self, members=tuple(members))
        return replace(self, members=tuple(member.edited(record, members) for member in self.members))


@dataclass
class Model:
    rng: object
    numbers: object = field(default_factory=itertools.count)
    rows: dict = field(default_factory=dict)
    ts: int = 0

    def __post_init__(self):
        def make(name, kind, *members):
            return Field(next(self.numbers), name, kind, members)

        def record(name, kind):
            return make(name, kind, make("a", pa.int32()), make("b", pa.string()))

        fixed = map(make, FIXED, (pa.int64(), pa.int64(), pa.string()))
        plain = make("a", pa.int32()), make("b", pa.int32()), make("c", pa.string())
        self.root = make("", "struct", *fixed, *plain, record("s", "struct"), record("l", "list"), record("m", "map"))

    @property
    def schema(self):
        return pa.schema(self.root.arrow())

    def named(self, rows=None):
        return [self.root.named(row) for row in (self.rows.values() if rows is None else rows)]

    def upsert(self, keys):
        """The rows to write."""
        self.ts += 1
        numbers = {member.name: member.number for member in self.root.members}
        for key in keys:
            fixed = zip(FIXED, (key, self.ts, ("lima", "oslo")[key % 2]), strict=True)
            self.rows[key] = self.root.draw(self.rng) | {numbers[name]: value for name, value in fixed}
        return pa.Table.from_pylist(self.named(self.rows[key] for key in keys), self.schema)

    def alter(self, table):
        """Makes one change at random, here and in the table. Says which."""
        rng = self.rng
        record, path = rng.choice([(self.root, ""), *self.root.walk()])
        members = list(record.members)
        at = rng.choice([place for place, member in enumerate(members) if member.name not in FIXED])
        member, free = members[at], [name for name in NAMES if name not in {each.name for each in members}]
        verb, column = rng.choice(["rename", "rename", "drop", "add", "add", "type", "move"]), path + member.name

        if verb == "rename" and free:
            members[at] = replace(member, name=rng.choice(free))
            table.rename_column(column, members[at].name)
        elif verb == "drop" and not member.members and len(members) > 1:
            del members[at]
            table.drop_column(column)
        elif verb == "add" and free:
            members.insert(at + 1, added := Field(next(self.numbers), rng.choice(free), rng.choice(NEW_TYPES)))
            table.add_column(path + added.name, added.type, after=member.name)
        elif verb == "type" and not member.members and member.type in PROMOTIONS:
            kind, convert = rng.choice(PROMOTIONS[member.type])
            members[at] = replace(member, type=kind)
            table.set_column_type(column, kind)
            self.rows = {key: self.root.converted(row, member.number, convert) for key, row in self.rows.items()}
        else:
            members.insert(0, members.pop(at))
            table.move_column(column, first=True)
        self.root = self.root.edited(record, members)
        return f"{verb} {column}"
