"""Every type, through both engines' writers and all three readers."""

import json
import re
from datetime import UTC, date, datetime, time
from decimal import Decimal
from random import Random

import pyarrow as pa
import pytest

from judged_table import STORAGES
from support import edit_properties
from trip_rows import TRIPS, churn, trips

STOP = pa.struct({"toll": pa.decimal128(5, 2), "tags": pa.list_(pa.string())})
SAMPLES = {
    "flag": (pa.bool_(), [True, False]),
    "small": (pa.int32(), [-(2**31), 0, 2**31 - 1]),
    "large": (pa.int64(), [-(2**63), 2**53 + 1, 2**63 - 1]),
    "single": (pa.float32(), [-0.0, 1.5, float("nan"), float("inf")]),
    "real": (pa.float64(), [-0.0, 0.1, 5e-324, float("nan"), float("-inf")]),
    # Spark's rewrite would multiply these two by their scale, were they stored as Parquet integers.
    "cents": (pa.decimal128(9, 2), [Decimal("-9999999.99"), Decimal("0.00"), Decimal("1.50")]),
    "micros": (pa.decimal128(18, 6), [Decimal("999999999999.999999"), Decimal("-0.000001")]),
    "huge": (pa.decimal128(38, 10), [Decimal(f"-{'9' * 28}.{'9' * 10}"), Decimal("1.0000000001")]),
    "text": (pa.string(), ["", "nul\0byte", "🧥 парка", "x" * 300]),
    "blob": (pa.binary(), [b"", b"#HUDI#", bytes(range(256))]),
    "day": (pa.date32(), [date(1901, 1, 1), date(1969, 12, 31), date(9999, 12, 31)]),
    "moment": (pa.timestamp("us", "UTC"), [datetime(1969, 12, 31, 23, 59, 59, 999999, UTC)]),
    "from_millis": (pa.timestamp("ms", "UTC"), [datetime(2024, 2, 29, 1, 2, 3, 4000, UTC)]),
    "wall_clock": (pa.timestamp("us"), [datetime(1950, 6, 1), datetime(2024, 3, 10, 2, 30, 0, 123456)]),
    "numbers": (pa.list_(pa.int32()), [[], [1], [3, 2, 1]]),
    "grid": (pa.list_(pa.list_(pa.int64())), [[], [[]], [[1, 2], [], [3]]]),
    "counts": (pa.map_(pa.string(), pa.int64()), [[], [("a", None)], [("b", 1), ("a", 2)]]),
    "stop": (STOP, [{"toll": None, "tags": None}, {"toll": Decimal("1.25"), "tags": ["a", "b"]}]),
    "route": (pa.list_(STOP), [[], [{"toll": Decimal("-2.00"), "tags": []}, {"toll": None, "tags": ["c"]}]]),
    "places": (pa.map_(pa.string(), STOP), [[], [("home", {"toll": Decimal("3.00"), "tags": ["d"]}), ("away", None)]]),
}
# Spark reads these, but cannot write them with its default settings.
READ_ONLY_SAMPLES = {
    "holes": (pa.list_(pa.string()), [[None], ["a", None, "b"]]),
    "digest": (pa.binary(3), [b"abc", b"\0\0\0"]),
    "sure": (pa.list_(pa.field("element", pa.struct([pa.field("x", pa.int32(), False)]), False)), [[], [{"x": 1}]]),
}
# parka gives no new column these types, but keeps those of a table that was made from an Avro schema.
AVRO_ONLY_SAMPLES = {
    "suit": (pa.string(), ["CLUBS", "HEARTS"]),
    "token": (pa.string(), ["00000000-0000-4000-8000-000000000005"]),
    "millis": (pa.timestamp("ms", "UTC"), [datetime(1969, 1, 1, 1, 1, 1, 1000, UTC)]),
    "local_millis": (pa.timestamp("ms"), [datetime(2024, 3, 10, 2, 30, 0, 999000)]),
}
AVRO_TYPES = {
    "suit": {"type": "enum", "name": "suit", "symbols": ["HEARTS", "CLUBS"]},
    "token": {"type": "string", "logicalType": "uuid"},
    "millis": {"type": "long", "logicalType": "timestamp-millis"},
    "local_millis": {"type": "long", "logicalType": "local-timestamp-millis"},
}


def typed(samples):
    """A schema with these columns, and a maker of its rows."""

    def make_rows(numbers, ts):
        pick = Random(ts).choice
        return [row | {name: pick([*samples[name][1], None]) for name in samples} for row in trips(numbers, ts)]

    return pa.schema([*TRIPS, *((name, type_) for name, (type_, _) in samples.items())]), make_rows


@pytest.mark.parametrize("storage", STORAGES)
def test_every_type_survives_both_writers(new_table, storage):
    schema, make_rows = typed(SAMPLES)
    table = new_table(schema, storage, partition="", options={"hoodie.parquet.page.size": "128"})
    churn(table, make_rows)
    table.check("spark by rows")

    table.spark_upsert(make_rows(range(50, 90, 3), 50))
    table.check_reader("parka")
    if storage != "cow":
        table.spark_compact()
    table.upsert(make_rows(range(0, 100, 7), 60))
    table.delete(make_rows([1, 53], 0))
    table.check("spark by rows")


@pytest.mark.parametrize("storage", STORAGES)
def test_spark_reads_types_that_it_does_not_write(new_table, storage):
    schema, make_rows = typed(READ_ONLY_SAMPLES)
    table = new_table(schema.set(0, schema.field("id").with_nullable(False)), storage, partition="")
    churn(table, make_rows)
    table.check("spark by rows")


@pytest.mark.parametrize("storage", STORAGES)
def test_hudi_rs_reads_every_type_that_it_has(new_table, storage):
    # Spark 3.5 has no time of day, and refuses a Parquet column of one.
    samples = SAMPLES | READ_ONLY_SAMPLES | {"time_of_day": (pa.time64("us"), [time(0), time(23, 59, 59, 999999)])}
    del samples["wall_clock"]  # hudi-rs 0.5 panics on a timestamp without a zone.
    schema, make_rows = typed(samples)
    table = new_table(schema, storage)
    churn(table, make_rows)
    table.check_reader("hudi-rs")


@pytest.mark.parametrize("storage", ["mor", "mor-avro"])
def test_types_that_only_an_avro_schema_can_declare(new_table, storage):
    schema, make_rows = typed(AVRO_ONLY_SAMPLES)
    table = new_table(schema, storage, partition="")
    record = json.loads(table.parka.describe()["properties"]["hoodie.table.create.schema"])
    for field in record["fields"][len(TRIPS) :]:
        field["type"] = ["null", AVRO_TYPES[field["name"]]]
    edit_properties(table.path, lambda text: re.sub("(?<=create.schema=).*", json.dumps(record), text))
    assert table.parka.schema.field("millis").type.unit == "ms"

    churn(table, make_rows)
    table.check("spark by rows")
    table.spark_compact()
    table.check_reader("parka")


@pytest.mark.parametrize("codec", ["uncompressed", "snappy", "gzip", "zstd"])
def test_files_of_many_patched_pages_are_read_and_filtered(new_table, codec):
    options = {"hoodie.parquet.compression.codec": codec, "hoodie.parquet.page.size": "1024"}
    table = new_table(TRIPS, partition="", options=options)
    table.append(trips(range(5000), 10))
    table.upsert(trips(range(1000, 5200, 350), 20, rider="new to the dictionary"))
    table.delete(trips([0, 2500, 2501, 4999], 0))
    table.upsert(trips([3000], 30, fare=-1.0))
    table.check("spark by rows", "hudi-rs")
    # Spark skips pages by their statistics.
    found = table.spark.read(table.path, where="fare < 0 OR id = 2502 OR rider = 'new to the dictionary' AND id < 1400")
    assert sorted(found["id"].to_pylist()) == [1000, 1350, 2502, 3000]


@pytest.mark.parametrize("storage", STORAGES)
def test_added_and_widened_columns(new_table, storage):
    table = new_table(pa.schema([*TRIPS, ("stops", pa.int32()), ("km", pa.float32())]), storage)
    table.append(trips(range(12), 10, stops=1, km=0.5))
    table.upsert(trips([0, 1], 20, stops=2, km=1.5))
    table.schema = pa.schema([*TRIPS, ("stops", pa.int64()), ("km", pa.float64()), ("note", pa.string())])
    wide = {"stops": 2**40, "km": 0.1, "note": "added"}
    table.upsert(trips([3, 30], 30, **wide))
    table.check("spark by rows")
    if storage == "cow":  # hudi-rs 0.5 refuses a log from before a widening.
        table.check_reader("hudi-rs")

    table.schema = table.schema.append(pa.field("tip", pa.float64()))
    table.spark_upsert(trips([4, 31], 40, tip=2.5, **wide))
    table.upsert(trips([2, 7], 50, tip=1.0, **wide))
    table.check()


@pytest.mark.parametrize("storage", STORAGES)
def test_added_and_widened_members(new_table, storage):
    table = new_table(TRIPS.append(pa.field("car", pa.struct({"seats": pa.int32()}))), storage)
    table.append(trips(range(12), 10, car={"seats": 4}))
    table.upsert(trips([0, 1], 20, car={"seats": 5}))
    table.schema = TRIPS.append(pa.field("car", pa.struct({"seats": pa.int64(), "make": pa.string()})))
    table.upsert(trips([3, 30], 30, car={"seats": 2**41, "make": "Saab"}))
    table.check_reader("spark by rows")  # Hudi refuses to vectorize a nested type that has changed.
