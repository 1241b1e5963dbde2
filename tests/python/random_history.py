"""A seeded run of random writes, made both to a table and to the model."""

import random
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from decimal import Decimal

import pyarrow as pa
from history_model import Model
from random_filters import passing, random_filter
from rowsets import FLAG, rows_of

import parka

KEYS = {
    "int": {"id": pa.int64()},
    "narrow": {"id": pa.int32()},
    "string": {"name": pa.string()},
    "composite": {"id": pa.int32(), "name": pa.string()},
}
ORDERINGS = [
    {},
    {},
    {"ts": pa.int64()},
    {"ts": pa.int64()},
    {"ts": pa.int32()},
    {"ts": pa.timestamp("us")},
    {"ts": pa.string()},
    {"ts": pa.float64()},
    {"ts": pa.date32(), "seq": pa.int64()},
]
PARTITIONS = [{}, {"city": pa.string()}, {"city": pa.string()}, {"city": pa.string(), "zone": pa.int32()}]
PAYLOAD = {
    "n": pa.int32(),
    "x": pa.float32(),
    "note": pa.string(),
    "price": pa.decimal128(7, 2),
    "ok": pa.bool_(),
    "tags": pa.list_(pa.int32()),
    "point": pa.struct({"a": pa.int32(), "b": pa.string()}),
}
WIDER = {
    "n": pa.int64(),
    "x": pa.float64(),
    "price": pa.decimal128(20, 3),
    "tags": pa.list_(pa.int64()),
    "point": pa.struct({"a": pa.int64(), "b": pa.string(), "c": pa.date32()}),
    "added": pa.string(),
    "counts": pa.map_(pa.string(), pa.int64()),
}
CDC_MODES = [None, "DATA_BEFORE_AFTER", "DATA_BEFORE", "OP_KEY_ONLY"]


def nth_value(kind, n):
    """The values of each type rise with `n`."""
    if pa.types.is_struct(kind):
        return {member.name: nth_value(member.type, n + i) if (n + i) % 5 else None for i, member in enumerate(kind)}
    if pa.types.is_map(kind):
        return [(f"k{i}", n) for i in range(n % 3)]
    if pa.types.is_list(kind):
        return list(range(n, n + n % 4))
    if pa.types.is_integer(kind):
        return n - 2
    makers = {
        pa.types.is_floating: lambda: (n - 2) / 4,
        pa.types.is_decimal: lambda: Decimal(n - 2) / 4,
        pa.types.is_boolean: lambda: n % 2 == 0,
        pa.types.is_string: lambda: f"é{n:04}'" + "-" * (n % 3),
        pa.types.is_date: lambda: date(1969, 12, 30) + timedelta(n),
        pa.types.is_timestamp: lambda: datetime(2024, 1, 1) + timedelta(microseconds=n),
    }
    return next(make() for fits, make in makers.items() if fits(kind))


@dataclass
class Step:
    commit: parka.Commit
    schema: pa.Schema
    rows: list
    changes: list


class History:
    """The seed's low digits walk through table types, CDC modes and keys, so that a few seeds cover them all."""

    INDEX = "SIMPLE"  # Unless the options choose one. The model has a key for each partition.

    def __init__(self, folder, seed, version=9, more_options=None):
        self.rng = rng = random.Random(seed)
        self.mor, cdc, self.key = seed % 2, CDC_MODES[seed // 2 % 4], list(KEYS.values())[seed // 8 % 4]
        self.ordering, self.partition = rng.choice(ORDERINGS), rng.choice(PARTITIONS)
        self.ordering = dict(list(self.ordering.items())[: 1 if version < 9 else None])
        self.columns = self.key | self.ordering | self.partition | PAYLOAD
        self.identity = [*self.key, *self.partition]
        self.num_keys, self.spread = rng.choice([6, 40, 120]), rng.choice([4, 1000])
        self.padding = "." * rng.choice([0, 0, 0, 4000])  # Enough to spill, and to fill several row groups.
        options = {
            "hoodie.logfile.data.block.format": rng.choice(["parquet", "avro"]),
            "hoodie.parquet.max.file.size": rng.choice(
                [3000 + (30 + len(self.padding) // 10) * self.num_keys, "120MB"]
            ),
            "hoodie.parquet.small.file.limit": rng.choice(["0", "0", "6KB", "100MB"]),
            "hoodie.write.table.version": version,
            "hoodie.parquet.page.size": rng.choice([64, 512, "1MB"]),
            "hoodie.parquet.compression.codec": rng.choice(["snappy", "zstd", "none"]),
            "hoodie.datasource.write.hive_style_partitioning": rng.random() < 0.5,
        } | ({"hoodie.table.cdc.supplemental.logging.mode": cdc} if cdc else {})
        options |= more_options or {}
        if self.INDEX and not any("index" in name and "column.stats" not in name for name in options):
            options["hoodie.index.type"] = self.INDEX
        self.folder, self.steps, self.clock = folder, [], 0
        layout = [list(self.key), list(self.ordering), list(self.partition), "mor" if self.mor else "cow", bool(cdc)]
        self.table = parka.HudiTable.create(folder, self.schema, *layout, options)
        self.model = Model(self.identity, list(self.ordering))
        self.homes = {}  # For each key that is or was stored: its partition.
        print(layout, options)

    @property
    def schema(self):
        return pa.schema(self.columns)

    def reopen(self):
        limit, threads = self.rng.choice(["16KB", "256KB", "4MB", None]), self.rng.choice([1, 2, 5])
        self.table = parka.HudiTable(self.folder, memory_limit=limit, threads=threads)

    def payload_value(self, kind):
        odd = self.rng.random()
        if odd < 0.03 and pa.types.is_floating(kind):
            return float("nan")
        if odd >= 0.15 and pa.types.is_string(kind):
            return nth_value(kind, self.rng.randrange(self.spread)) + self.padding
        return None if odd < 0.15 else nth_value(kind, self.rng.randrange(self.spread))

    def random_row(self):
        rng, n = self.rng, self.rng.randrange(self.num_keys)
        row = {name: nth_value(self.columns[name], n // (i + 1)) for i, name in enumerate(self.key)}
        home = n if rng.random() < 0.9 else n + 1
        row |= {name: nth_value(kind, home % 3) if home % 7 else None for name, kind in self.partition.items()}
        row |= {name: nth_value(self.columns[name], self.clock + rng.randrange(5)) for name in self.ordering}
        stored = self.model.rows.get(self.model.key(row))
        for name in (name for name in self.columns if name not in row):  # Updates often leave most columns as they are.
            same = stored and name not in self.changing and name != "point"
            row[name] = stored.get(name) if same else self.payload_value(self.columns[name])
        return row

    def random_rows(self):
        self.changing = self.rng.sample(list(self.columns), self.rng.choice([1, 3, len(self.columns)]))
        rows = [self.random_row() for _ in range(self.rng.choice([1, 3, self.num_keys // 3, 2 * self.num_keys]))]
        return sorted(rows, key=lambda row: row[self.identity[0]]) if self.rng.random() < 0.5 else rows

    def stream(self, rows, schema=None):
        table = pa.Table.from_pylist(rows, schema or self.schema)
        return table.to_reader(max_chunksize=self.rng.choice([7, 100, 10000]))

    def upsert(self, rows=None):
        rows = rows or self.random_rows()
        self.model.upsert(rows)
        return self.table.upsert(self.stream(rows))

    def upsert_with_flags(self):
        rows = [row | {FLAG: self.rng.choice([True, False, None])} for row in self.random_rows()]
        for row in rows:
            if row[FLAG] and self.rng.random() < 0.2:
                row.update(dict.fromkeys(self.ordering))
        self.model.upsert(rows)
        return self.table.upsert(self.stream(rows, self.schema.append(pa.field(FLAG, pa.bool_()))))

    def grow_schema(self):
        name = self.rng.choice(list(WIDER))
        self.columns[name] = WIDER[name]
        # A column of nulls fits any type, so it takes values to widen one.
        values = (nth_value(WIDER[name], n) for n in range(1, 100))
        value = next(value for value in values if value and "None" not in repr(value))
        rows = [row | {name: value} for row in self.random_rows()]
        return self.rng.choice([self.upsert, self.append] if self.with_new_keys(rows) else [self.upsert])(rows)

    def with_new_keys(self, rows):
        rows = {self.model.key(row): row for row in rows}
        return [row for key, row in rows.items() if key not in self.model.rows]

    def append(self, rows=None):
        fresh = self.with_new_keys(rows or self.random_rows())
        self.model.remove(map(self.model.key, fresh))  # An append is not held back by tombstones.
        self.model.upsert(fresh)
        return self.table.append(self.stream(fresh))

    def delete_keys(self):
        names = self.rng.choice([self.identity, list(self.key)])
        keys = {tuple(row[name] for name in names): row for row in self.random_rows()[: self.num_keys // 2]}
        self.model.remove(key for key in [*self.model.rows, *self.model.tombstones] if key[: len(names)] in keys)
        return self.table.delete_keys(self.stream(list(keys.values()), pa.schema(map(self.schema.field, names))))

    def delete_where(self):
        rows = list(self.model.rows.values())
        condition = random_filter(self.rng, self.schema, rows)
        self.model.remove(map(self.model.key, passing(rows, self.schema, condition)))
        return self.table.delete(condition)

    def overwrite(self):
        rows, only_partitions = self.random_rows(), self.rng.random() < 0.7
        partitions = {self.model.key(row)[len(self.key) :] for row in rows}
        self.model.overwrite(rows, lambda key: not only_partitions or key[len(self.key) :] in partitions)
        return self.table.overwrite(self.stream(rows), only_partitions)

    def drop_partition(self):
        if not (self.partition and self.model.rows):
            return self.upsert()
        victim = self.rng.choice(list(self.model.rows))
        self.model.empty(lambda key: key[len(self.key) :] == victim[len(self.key) :])
        return self.table.drop_partitions(self.homes[victim])

    def note_homes(self):
        for row in rows_of(self.table.read_snapshot(columns=self.identity, meta=True)):
            self.homes[self.model.key(row)] = row["_hoodie_partition_path"]

    def step(self):
        writes = [self.upsert] * 5 + [self.upsert_with_flags] * 5 + [self.append, self.grow_schema] * 2
        write = self.rng.choice(
            [*writes, self.delete_keys, self.delete_keys, self.delete_where, self.overwrite, self.drop_partition]
        )
        if self.rng.random() < 0.3:
            self.reopen()
        self.clock += self.rng.random() < 0.4
        self.model.begin()
        commit = write()
        print(write.__name__, commit)
        self.note_homes()
        self.steps.append(Step(commit, self.schema, list(self.model.rows.values()), self.model.changes))
        return self.steps[-1]
