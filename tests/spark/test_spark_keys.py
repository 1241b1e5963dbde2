"""Keys, partition paths and ordering values of every kind are what Spark makes of the same rows."""

from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import parka
from spark_judge import WRITE
from trip_rows import TRIPS, flagged, trips

HIVE_STYLE = {WRITE + "hive_style_partitioning": "true"}
URL_ENCODED = {WRITE + "partitionpath.urlencode": "true"}
NOON = datetime(2024, 1, 2, 12, tzinfo=UTC)

# Six values for each column that serves as a key or a partition field.
COLUMNS = {
    "small": (pa.int32(), [-(2**31), -1, 0, 7, 10, 2**31 - 1]),
    "large": (pa.int64(), [-(2**63), -1, 0, 9, 10, 2**63 - 1]),
    "text": (pa.string(), ["a", "A", " a b ", "x:1,y:2", "🧥", "\uff5e"]),
    "day": (pa.date32(), [date(1901, 1, 1), date(1969, 12, 31), *(date(2024, 2, day) for day in (1, 9, 10, 29))]),
    "cents": (pa.decimal128(12, 8), [Decimal(v).quantize(Decimal("1e-8")) for v in (0, "1e-8", "1e-6", -1.5, 10, 999)]),
    "single": (pa.float32(), [2.0**-20, 0.5, -1.0, 1e7, 9999999.0, 2.0**40]),
    "real": (pa.float64(), [0.1, -0.001, 0.0001, 1e7, 123456.789, 1e100]),
    "moment": (pa.timestamp("us", "UTC"), [NOON + timedelta(microseconds=n) for n in (-(2**51), 0, 1, 1000, 10**6, 7)]),
    "gaps": (pa.string(), [None, "", "x", None, "", "x"]),
    "flag": (pa.bool_(), [True, False, None, True, False, None]),
    "place": (pa.string(), ["São Paulo", "a/b", "50% #1: [x]=y?", "São Paulo", None, 'it\'s "{*}" ^\\']),
    "region": (pa.string(), ["eu/north", "us/west coast", "eu/north", "eu/süd", "eu/süd", "us/west coast"]),
    "year": (pa.int32(), [2023, 2024, None, 2023, 2024, -1]),
}
# Ordering columns, each growing with the time of a write.
CLOCKS = {
    "by_int": (pa.int32(), lambda ts: ts),
    "by_long": (pa.int64(), lambda ts: ts << 40),
    "by_text": (pa.string(), lambda ts: f"v{ts}"),
    "by_day": (pa.date32(), lambda ts: NOON.date() + timedelta(ts)),
    "by_moment": (pa.timestamp("us", "UTC"), lambda ts: NOON + timedelta(ts)),
    "by_cents": (pa.decimal128(9, 2), lambda ts: ts + Decimal("0.25")),
    "by_single": (pa.float32(), lambda ts: ts / 4),
    "by_real": (pa.float64(), lambda ts: ts / 3),
    "era": (pa.int32(), lambda ts: ts // 20),
}
INNER = pa.struct({"code": pa.int64(), "zone": pa.string(), "at": pa.int64()})
SCHEMA = pa.schema(
    [("n", pa.int32()), ("inner", INNER), *((name, type_) for name, (type_, _) in (COLUMNS | CLOCKS).items())]
)

LAYOUTS = [
    ("small", "", "by_int", {}),
    ("large", "place", "by_long", URL_ENCODED),
    ("text", "region", "by_text", {WRITE + "partitionpath.urlencode": "false"}),
    ("day", "gaps", "by_day", HIVE_STYLE),
    ("cents", "day", "by_cents", {}),
    ("single", "flag", "by_single", {}),
    ("real", "", "by_real", {}),
    ("moment", "", "by_moment", {}),
    ("large", "year,place", "", HIVE_STYLE | URL_ENCODED),
    ("text", "flag,year,gaps", "era,by_text", {}),
    ("gaps,small,flag,day,cents,real,moment", "", "by_long", {}),
    ("inner.code", "inner.zone", "inner.at", HIVE_STYLE),
    ("text,gaps", "cents", "", URL_ENCODED),
]


def rows_at(ts):
    clocks = {name: clock(ts) for name, (_, clock) in CLOCKS.items()}
    return [
        {"n": n, "inner": {"code": n, "zone": "ab"[n % 2], "at": ts}}
        | {name: values[n] for name, (_, values) in COLUMNS.items()}
        | clocks
        for n in range(6)
    ]


def spellings(table):
    columns = ["n", "_hoodie_record_key", "_hoodie_partition_path"]
    stored = {}
    for file in table.files("*.parquet"):
        for row in pq.ParquetFile(file).read(columns).to_pylist():
            stored[row.pop("n")] = (*row.values(), str(file.parent.relative_to(table.path)))
    return stored


@pytest.mark.parametrize(("key", "partition", "ordering", "options"), LAYOUTS)
def test_keys_and_paths_are_spelt_as_spark_spells_them(new_table, key, partition, ordering, options):
    # This index trusts the key range and the filter in each file's footer.
    options = (options or {}) | {"hoodie.index.type": "BLOOM"}
    ours, sparks = (new_table(SCHEMA, "mor", key, partition, ordering, options) for _ in range(2))
    ours.append(rows_at(10))
    sparks.spark_upsert(rows_at(10))
    assert spellings(ours) == spellings(sparks)

    for table in (ours, sparks):
        table.upsert(rows_at(20)[:4])
        table.upsert(rows_at(15)[2:3] + rows_at(15)[4:])
        # Deletes with and without an ordering value meet in one log.
        unordered = rows_at(0)[0] | dict.fromkeys(CLOCKS)
        unordered["inner"]["at"] = None
        table.upsert(flagged([unordered, rows_at(25)[3]]))
    sparks.check_reader("parka")
    # hudi-rs 0.5 refuses several ordering fields, and nested partitions.
    if "," not in ordering and "." not in partition:
        ours.check_reader("hudi-rs")

    ours.spark_upsert(rows_at(18)[1:3] + rows_at(30)[3:])
    ours.check()


def test_parka_refuses_keys_that_it_would_spell_otherwise(new_table):
    """Spark's bulk insert spells a timestamp as a date and time, and its upsert as a number."""
    table = new_table(SCHEMA, key="moment", partition="", ordering="")
    table.spark_write(rows_at(10), "bulk_insert")
    table.record(put=rows_at(10))
    with pytest.raises(parka.UnsupportedError, match="spelt a key"):
        table.upsert(rows_at(20))
    table.check_reader("parka")


@pytest.mark.parametrize("storage", ["cow", "mor"])
def test_a_table_without_a_key_takes_appends_from_both(new_table, storage):
    table = new_table(TRIPS, storage, key="", ordering="")
    table.append(trips(range(9), 10))
    table.append(trips(range(9), 20))
    table.check_reader("hudi-rs")
    table.spark_write(trips(range(9), 30), "insert")
    table.record(put=trips(range(9), 30))
    table.append(trips(range(3), 40))
    table.check()
    assert len(set(table.read("spark")["_hoodie_record_key"].to_pylist())) == 30
